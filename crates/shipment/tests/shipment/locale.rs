//! The flags that carry a locale, from a real JVM.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use furrow_protocol::Launch;
use furrow_shipment::carry_locale;

use crate::workspace::Workspace;

#[test]
fn the_jvm_is_asked_once_and_the_users_settings_win() {
    let space = Workspace::new();
    let java = space.write("java", "#!/bin/sh\necho >> \"$0.runs\"\nexec java \"$@\"\n");
    fs::set_permissions(&java, Permissions::from_mode(0o755)).unwrap();
    let variables = [
        ("TZ", "Asia/Tokyo"),
        ("JAVA_TOOL_OPTIONS", "-Duser.country=CH -Dother=1"),
    ];
    let launch = Launch {
        java,
        java_version: 17,
        jvm_args: vec!["-Dfile.encoding=ISO-8859-1".to_owned()],
        environment: variables
            .map(|(name, value)| (name.into(), Some(value.into())))
            .into(),
        ..Launch::default()
    };
    for _ in 0..2 {
        let mut carried = launch.clone();
        carry_locale(&mut carried, 17, &space.path("home")).unwrap();
        let flags = &carried.jvm_args;
        assert!(flags.ends_with(&launch.jvm_args));
        assert!(
            flags.iter().any(|it| it == "-Duser.country=CH"),
            "{flags:?}"
        );
        assert!(flags.iter().any(|it| it.starts_with("-Duser.language=")));
        assert!(
            !flags
                .iter()
                .any(|it| it.contains("other") || it.contains("user.home"))
        );
        assert_eq!(carried.environment["TZ"].as_deref(), Some("Asia/Tokyo"));
    }
    assert_eq!(fs::read_to_string(space.path("java.runs")).unwrap(), "\n");
}
