//! What travels.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use furrow_protocol::{Digest, EntryKind};
use furrow_shipment::{Error, Pattern, Reason, project_key};

use crate::workspace::Workspace;

const NOTHING: [&str; 0] = [];

fn kind_of(space: &Workspace, name: &str) -> (EntryKind, Reason) {
    let mut items = space.pack().items.into_iter();
    let item = items
        .find(|it| space.short(&it.entry.path) == name)
        .unwrap();
    (item.entry.kind, item.reason)
}

#[test]
fn the_repository_travels_without_what_git_ignores() {
    let mut space = Workspace::new();
    for name in [
        "data/é b.csv",
        ".env",
        "cart/key.pem",
        "cart/test.pem",
        "home/furrow.db",
    ] {
        space.write(&format!("repo/{name}"), name);
    }
    space.write("repo/notes.txt", "mine");
    space.write("repo/.git/info/exclude", "notes.txt\n");
    space.write("beside.txt", "");
    space.git(&["add", "--force", "cart/test.pem"]);
    fs::create_dir(space.path("repo/local")).unwrap();
    assert_eq!(
        space.extras(),
        ["repo/cart/test.pem", "repo/data/é b.csv", "repo/local"]
    );

    space.root = Some(space.path("repo/cart"));
    assert_eq!(space.extras(), ["repo/cart/test.pem"]);
}

#[test]
fn without_a_repository_the_outermost_build_travels_and_its_ignore_files_count() {
    let space = Workspace::new();
    fs::remove_dir_all(space.path("repo/.git")).unwrap();
    space.write("repo/pom.xml", "<project/>");
    space.write("repo/cart/.env", "secret");
    space.write("beside.txt", "");
    assert_eq!(space.extras(), ["repo/pom.xml"]);
}

#[test]
fn a_project_that_a_repository_ignores_stands_alone() {
    let space = Workspace::new();
    space.write("repo/.gitignore", "cart\n");
    space.write("repo/other.txt", "");
    space.write("repo/cart/data.txt", "");
    assert_eq!(space.extras(), ["repo/cart/data.txt"]);
}

#[test]
fn build_outputs_travel_without_what_earlier_runs_left() {
    let mut space = Workspace::new();
    for name in [
        "generated/x.json",
        "test-classes/site/index.html",
        "jacoco.exec",
        "site/index.html",
        "surefire-reports/TEST-A.xml",
    ] {
        space.write(&format!("repo/cart/target/{name}"), name);
    }
    space.write("repo/cart/hs_err_pid12.log", "");
    space.write("repo/cart/reports/TEST-A.xml", "");
    space.suite.reports_dir = Some(space.path("repo/cart/reports"));
    space.write("repo/other/pom.xml", "");
    space.write("repo/other/target/other.jar", "");
    assert_eq!(
        space.extras(),
        [
            "repo/cart/reports",
            "repo/cart/target/generated/x.json",
            "repo/cart/target/site",
            "repo/cart/target/surefire-reports",
            "repo/cart/target/test-classes/site/index.html",
            "repo/other/pom.xml",
        ]
    );
    let generated = kind_of(&space, "repo/cart/target/generated/x.json");
    assert_eq!(generated.1, Reason::BuildOutput);
}

#[test]
fn a_jar_travels_with_the_links_to_it_and_what_its_manifest_names() {
    let mut space = Workspace::new();
    let manifest = "Manifest-Version: 1.0\r\nClass-Path: ../b%20c.jar absent.jar /\r\n\r\n";
    space.jar("store/a/a.jar", &[("META-INF/MANIFEST.MF", manifest)]);
    space.jar("store/b c.jar", &[]);
    space.jar("store/unused.jar", &[]);
    space.link("m2", "store");
    let jar = space.path("m2/a/a.jar");
    space.suite.launch.provider_path.push(jar);
    assert_eq!(space.extras(), ["m2", "store/a/a.jar", "store/b c.jar"]);
    let target = "store".to_owned();
    assert_eq!(kind_of(&space, "m2").0, EntryKind::Link { target });
}

#[test]
fn files_that_jvm_settings_name_travel() {
    let mut space = Workspace::new();
    for name in [
        "agent.jar",
        "options.cfg",
        "data/a",
        "patch/A.class",
        "nested",
        "late",
        "unnamed",
    ] {
        space.write(&format!("out/{name}"), name);
    }
    space.write("repo/cart/trust.pem", "trusted");
    space.write("out/args", "# comment\r\n\"-Dx=../../out/nested\"\r\n");
    space.flags(&[
        "-javaagent:@@/out/agent.jar=config=@@/out/options.cfg,quiet=true",
        "-Ddata=@@/out/data",
        "-Dstore=trust.pem",
        "--patch-module",
        "m=@@/out/patch",
        "@../../out/args",
    ]);
    let late = space.path("out/late").display().to_string();
    space
        .suite
        .launch
        .properties
        .insert("late".to_owned(), late);
    let named = [
        "agent.jar",
        "args",
        "data/a",
        "late",
        "nested",
        "options.cfg",
        "patch/A.class",
    ];
    let mut wanted = named.map(|it| format!("out/{it}")).to_vec();
    wanted.push("repo/cart/trust.pem".to_owned());
    assert_eq!(space.extras(), wanted);
}

#[test]
fn a_setting_never_sends_a_whole_tree_of_the_machine() {
    let mut space = Workspace::new();
    for name in [
        "scratch/a",
        "m2/a.jar",
        "jdk/bin/java",
        "jdk/lib/cacerts",
        "repo/cart/.env",
    ] {
        space.write(name, name);
    }
    (0..1001).for_each(|number| drop(space.write(&format!("large/{number}"), "")));
    space.suite.launch.java = space.path("jdk/bin/java");
    space.flags(&[
        "-Da=/",
        "-Db=/tmp",
        "-Dc=/bin/sh",
        "-Dd=/dev/null",
        "-De=@@/jdk/lib/cacerts",
        "-Df=@@/repo/cart",
        "-Dg=@@/large",
        &format!("-Dh={}", std::env::home_dir().unwrap().display()),
        "-Djava.io.tmpdir=@@/scratch",
        "-DlocalRepository=@@/m2",
    ]);
    assert_eq!(space.extras(), ["large", "m2", "scratch"]);
    assert!(space.pack().warnings[0].contains("large, which travels empty"));

    space.suite.launch.class_path.push("/".into());
    assert!(matches!(space.try_pack(), Err(Error::TooWide(_))));
}

#[test]
fn a_link_does_not_take_its_end_along() {
    let mut space = Workspace::new();
    space.write("outside/secret", "secret");
    space.link("repo/cart/file", "../../outside/secret");
    space.link("repo/cart/folder", space.path("outside"));
    space.link("repo/cart/loop", "loop");
    space.flags(&["-Da=file", "-Db=folder/secret", "-Dc=loop"]);
    assert_eq!(
        space.extras(),
        ["repo/cart/file", "repo/cart/folder", "repo/cart/loop"]
    );
    assert_eq!(space.pack().warnings.len(), 2);

    space.send = vec!["repo/cart/file"];
    assert_eq!(space.extras()[0], "outside/secret");
}

#[test]
fn send_and_withhold_take_paths_and_globs() {
    let mut space = Workspace::new();
    for name in ["a.pem", "deep/b.pem", "local/x/y", "big/video", "local/z"] {
        space.write(&format!("repo/{name}"), name);
    }
    space.send = vec!["repo/*.pem", "repo/local"];
    space.withhold = vec!["repo/big", "**/z"];
    assert_eq!(
        space.extras(),
        ["repo/a.pem", "repo/deep", "repo/local/x/y"]
    );
    space.send = vec!["repo/*.absent"];
    assert!(matches!(space.try_pack(), Err(Error::Pattern { .. })));
}

#[test]
fn a_projects_own_patterns_cannot_leave_it() {
    let space = Workspace::new();
    space.link("repo/way", space.path("."));
    let confined = |text| Pattern::confined(&space.path("repo"), text).is_ok();
    assert!(confined("cart/**/*.pem"));
    for text in [
        "../x",
        "/etc/*",
        "way",
        "way/*",
        ".git/config",
        "cart/../..",
    ] {
        assert!(!confined(text), "{text}");
    }
}

#[test]
fn an_edit_shows_even_if_it_keeps_the_size_and_the_time() {
    let space = Workspace::new();
    let script = space.write("repo/run.sh", "one");
    fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
    // A younger file would not be cached.
    std::thread::sleep(Duration::from_millis(3100));
    let file = |contents: &str| EntryKind::File {
        digest: Digest::of(contents.as_bytes()),
        size: 3,
        executable: true,
    };
    assert_eq!(kind_of(&space, "repo/run.sh").0, file("one"));
    assert_eq!(kind_of(&space, "repo/run.sh").0, file("one"));
    let modified = script.metadata().unwrap().modified().unwrap();
    fs::write(&script, "two").unwrap();
    File::open(&script).unwrap().set_modified(modified).unwrap();
    assert_eq!(kind_of(&space, "repo/run.sh").0, file("two"));
}

#[test]
fn a_new_file_changes_few_listings() {
    let space = Workspace::new();
    (0..2000).for_each(|number| drop(space.write(&format!("repo/data/{number}"), "")));
    let listings = || HashSet::<_>::from_iter(space.pack().listings().iter().map(|it| it.digest));
    let before = listings();
    space.write("repo/data/0a", "");
    assert!(before.len() >= 5);
    assert!((1..=3).contains(&listings().difference(&before).count()));
}

#[test]
fn a_file_over_the_limit_is_named_before_it_is_read() {
    let mut space = Workspace::new();
    let file = File::create(space.path("repo/huge")).unwrap();
    file.set_len(furrow_protocol::MAX_FILE_BYTES + 1).unwrap();
    let error = space.try_pack().err().unwrap().to_string();
    assert!(error.contains("repo/huge is larger than"), "{error}");
    space.withhold = vec!["repo/huge"];
    assert_eq!(space.extras(), NOTHING);
}

#[test]
fn a_projects_key_does_not_depend_on_where_it_is_checked_out() {
    let space = Workspace::new();
    let module = space.path("repo/cart");
    assert_eq!(project_key(&module), "cart");
    space.git(&[
        "remote",
        "add",
        "origin",
        "https://ci:secret@git.example/acme/shop.git",
    ]);
    assert_eq!(project_key(&module), "acme/shop/cart");
    let pom = "\u{feff}<project xmlns='x'><parent><groupId>com.acme</groupId>\
        <artifactId>shop</artifactId></parent><artifactId> cart </artifactId></project>";
    space.write("repo/cart/pom.xml", pom);
    assert_eq!(project_key(&module), "com.acme:cart");
}

#[test]
fn a_data_folder_that_a_setting_names_travels_with_its_ignored_files() {
    let mut space = Workspace::new();
    space.write("repo/cart/.gitignore", "testdata\ndata/*\n!data/README\n");
    for name in [
        "testdata/a",
        "data/b",
        "data/README",
        ".env",
        "work/.env",
        "work/x",
    ] {
        space.write(&format!("repo/cart/{name}"), name);
    }
    let launch = &mut space.suite.launch;
    launch.properties.insert("top".into(), "..".into());
    for word in ["testdata", "data"] {
        space.flags(&[&format!("-Dprofile={word}")]);
        assert!(matches!(space.try_pack(), Err(Error::Ambiguous(_))));
    }
    space.flags(&[
        "-Dwords=./testdata",
        "-Dfixtures=@@/repo/cart/data",
        "-Dhere=.",
    ]);
    let sent = [
        ".gitignore",
        "data/README",
        "data/b",
        "testdata/a",
        "work/x",
    ];
    assert_eq!(space.extras(), sent.map(|it| format!("repo/cart/{it}")));
    assert_eq!(space.pack().warnings, NOTHING);

    space.suite.launch.working_dir = space.path("repo/cart/work");
    space.flags(&["-Dhere=@@/repo/cart/work"]);
    assert!(!space.extras().iter().any(|it| it.ends_with(".env")));
}

#[test]
fn a_named_folder_that_leaves_files_here_is_warned_of() {
    let mut space = Workspace::new();
    for number in 0..1002 {
        space.write(&format!("repo/cart/local/{number}"), "");
        space.write(&format!("repo/cart/data/{number}.pem"), "");
    }
    for name in [
        "cart/src/test/resources/key.pem",
        "core/pom.xml",
        "core/.env",
    ] {
        space.write(&format!("repo/{name}"), name);
    }
    space.flags(&["-Da=local", "-Db=./data", "-Dc=src", "-Dd=../core"]);
    let sent = [
        "cart/data",
        "cart/local",
        "cart/src/test/resources",
        "core/pom.xml",
    ];
    assert_eq!(space.extras(), sent.map(|it| format!("repo/{it}")));
    assert_eq!(space.pack().warnings.len(), 4);
    space.send = vec!["repo/cart/local", "repo/**/*.pem"];
    space.withhold = vec!["repo/core/.env"];
    assert_eq!(space.pack().warnings, NOTHING);
}

#[test]
fn of_the_variables_only_path_names_no_files() {
    let mut space = Workspace::new();
    for name in ["LD_LIBRARY_PATH", "PATH", "TESTDATA_PATH"] {
        let folder = space.write(&format!("{name}/file"), "").with_file_name("");
        let value = Some(format!("/usr/lib:{}", folder.display()));
        space.suite.launch.environment.insert(name.into(), value);
    }
    assert_eq!(
        space.extras(),
        ["LD_LIBRARY_PATH/file", "TESTDATA_PATH/file"]
    );
}
