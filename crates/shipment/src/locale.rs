//! Gives a JVM on an agent the locale, encoding and time zone that it would have had here.
//!
//! The agent may lack this machine's locale. So the JVM runs under `C.UTF-8`, in which every path
//! opens, and flags set the rest.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use furrow_protocol::{Digest, Launch, OPTION_VARIABLES};
use walkdir::WalkDir;

use crate::mentions::all_flags;
use crate::{Error, Result, save_cache};

const LOCALE_VARIABLES: [&str; 5] = ["LANG", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "LOCPATH"];
/// Each also stands for its `.format` and `.display` forms.
const CARRIED: [&str; 7] = [
    "file.encoding",
    "user.country",
    "user.language",
    "user.region",
    "user.script",
    "user.timezone",
    "user.variant",
];
/// From this release on, the default encoding does not follow the locale.
const UTF8_BY_DEFAULT: u32 = 18;
/// From this release on, a JVM does not read `/etc/timezone`.
const LOCALTIME_ONLY: u32 = 25;

/// `jdk` is the release that the agent will use. The user's own flags come later, and so win.
pub fn carry_locale(launch: &mut Launch, jdk: u32, home: &Path) -> Result<()> {
    let mut properties = local_properties(launch, home)?;
    if (jdk >= UTF8_BY_DEFAULT) != (launch.java_version >= UTF8_BY_DEFAULT) {
        let native = properties.get("native.encoding").cloned();
        let encoding = native.filter(|_| jdk < UTF8_BY_DEFAULT);
        properties.remove("file.encoding");
        properties.extend(encoding.map(|it| ("file.encoding".to_owned(), it)));
    }
    properties.retain(|name, value| is_carried(name) && !value.is_empty());
    let flags = properties.iter();
    let flags = flags.map(|(name, value)| format!("-D{name}={value}"));
    launch.jvm_args.splice(0..0, flags);

    let zone = time_zone(launch.java_version);
    for (name, value) in [("LC_ALL", "C.UTF-8".to_owned()), ("TZ", zone)] {
        let variable = launch.environment.entry(name.to_owned());
        variable.or_insert(Some(value));
    }
    Ok(())
}

fn is_carried(name: &str) -> bool {
    let base = name
        .trim_end_matches(".format")
        .trim_end_matches(".display");
    CARRIED.contains(&base)
}

/// Asks the JVM once for each set of settings that could change its answer.
fn local_properties(launch: &Launch, home: &Path) -> Result<BTreeMap<String, String>> {
    let variable = |name: &str| match launch.environment.get(name) {
        Some(value) => value.as_ref().map(OsString::from),
        None => env::var_os(name),
    };
    let mut with_inherited = launch.clone();
    for name in OPTION_VARIABLES {
        let value = with_inherited.environment.entry(name.to_owned());
        value.or_insert_with(|| env::var(name).ok());
    }
    let mut flags = all_flags(&with_inherited);
    flags.retain(|flag| {
        let definition = flag.strip_prefix("-D").and_then(|it| it.split_once('='));
        definition.is_some_and(|(name, _)| is_carried(name))
    });

    let mut java = Command::new(&launch.java);
    java.args(["-Xint", "-XshowSettings:properties"]);
    java.args(flags).arg("-version").stdin(Stdio::null());
    for name in LOCALE_VARIABLES.iter().chain(&OPTION_VARIABLES) {
        match variable(name).filter(|_| LOCALE_VARIABLES.contains(name)) {
            Some(value) => java.env(name, value),
            None => java.env_remove(name),
        };
    }
    // A new JDK or a newly installed locale changes the answer too.
    let installed = [&launch.java, Path::new("/usr/lib/locale")];
    let installed = installed.map(|it| it.metadata().and_then(|it| it.modified()).ok());
    let key = Digest::of(format!("{java:?} {installed:?}").as_bytes());
    let cache = home.join("locales").join(key.to_string());
    if let Ok(known) = serde_json::from_slice(&fs::read(&cache).unwrap_or_default()) {
        return Ok(known);
    }

    let fault = |cause: String| Error::Locale {
        java: launch.java.clone(),
        cause,
    };
    let output = java.output().map_err(|it| fault(it.to_string()))?;
    let said = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(fault(said.trim().to_owned()));
    }
    let pairs = said.lines().filter_map(|it| it.trim().split_once(" = "));
    let pairs = pairs.filter(|(name, _)| is_carried(name) || *name == "native.encoding");
    let properties = BTreeMap::from_iter(pairs.map(|(name, value)| (name.into(), value.into())));
    save_cache(&cache, &serde_json::to_vec(&properties).unwrap_or_default());
    Ok(properties)
}

/// Looks where a JVM does. Any JVM knows a zone by its name, whatever its machine has.
fn time_zone(java_version: u32) -> String {
    const LOCALTIME: &str = "/etc/localtime";
    let name_in = |path: &Path| Some(path.to_str()?.split_once("zoneinfo/")?.1.to_owned());
    let from_variable = || env::var("TZ").ok().filter(|it| !it.is_empty());
    let from_debian = || {
        let text = fs::read_to_string("/etc/timezone").ok()?;
        let zone = text.lines().next().filter(|it| !it.is_empty())?;
        (java_version < LOCALTIME_ONLY).then(|| zone.to_owned())
    };
    let from_link = || name_in(&fs::read_link(LOCALTIME).ok()?);
    let from_contents = || {
        let contents = fs::read(LOCALTIME).ok()?;
        let zones = WalkDir::new("/usr/share/zoneinfo").sort_by_file_name();
        let mut zones = zones.into_iter().flatten();
        let same = zones.find(|it| fs::read(it.path()).is_ok_and(|it| it == contents));
        name_in(same?.path())
    };
    let zone = from_variable().or_else(from_debian).or_else(from_link);
    zone.or_else(from_contents).unwrap_or("GMT".to_owned())
}
