//! What comes back.

use std::fs;
use std::io::Write;
use std::time::{Duration, SystemTime};

use furrow_protocol::{Digest, OutputFile};
use furrow_shipment::Outputs;

use crate::workspace::Workspace;

/// A moment that the file system's coarse clock tells from what came before and after.
fn moment() -> SystemTime {
    let now = SystemTime::now();
    std::thread::sleep(Duration::from_millis(50));
    now
}

fn outputs(space: &Workspace) -> Outputs {
    outputs_since(space, moment())
}

fn outputs_since(space: &Workspace, packed: SystemTime) -> Outputs {
    let mut outputs = Outputs::default();
    outputs.allow(&space.pack().outputs, packed);
    outputs
}

/// Each file of a folder, as `name=contents`.
fn held_by(space: &Workspace, folder: &str) -> Vec<String> {
    let files = fs::read_dir(space.path(folder)).unwrap().flatten();
    let mut held = Vec::from_iter(files.map(|it| {
        let contents = fs::read_to_string(it.path()).unwrap();
        format!("{}={contents}", it.file_name().display())
    }));
    held.sort();
    held
}

/// Says whether it was written.
fn receive(outputs: &mut Outputs, space: &Workspace, name: &str, contents: &str) -> bool {
    let output = OutputFile {
        path: space.path(name).display().to_string(),
        digest: Digest::of(contents.as_bytes()),
        size: contents.len() as u64,
    };
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(contents.as_bytes()).unwrap();
    outputs.write(&output, file).is_ok()
}

#[test]
fn only_what_was_asked_for_is_written() {
    let mut space = Workspace::new();
    space.flags(&[
        "-javaagent:@@/org.jacoco.agent-runtime.jar=destfile=a,b-${surefire.forkNumber}.exec,includes=*",
        "-XX:+HeapDumpOnOutOfMemoryError",
        "-XX:HeapDumpPath=target",
    ]);
    space.fetch = vec!["repo/cart/target/shots", "repo/**/*.log"];
    space.link("repo/cart/target/shots/way", space.path("."));
    space.link("repo/linked.log", "cart/pom.xml");
    let mut outputs = outputs(&space);
    let mut is_written = |name| receive(&mut outputs, &space, &format!("repo/{name}"), "new");
    for name in [
        "cart/a,b-12.exec",
        "cart/hs_err_pid7.log",
        "cart/target/java_pid7.hprof",
        "cart/target/shots/a/b.png",
        "x/y.log",
    ] {
        assert!(is_written(name), "{name}");
    }
    for name in [
        "cart/pom.xml",
        "cart/target/shots/../../pom.xml",
        "cart/target/shots/way/x",
        "linked.log",
        ".git/x.log",
        "../x.log",
    ] {
        assert!(!is_written(name), "{name}");
    }
}

#[test]
fn coverage_is_joined_and_other_files_are_kept_apart() {
    let read = |space: &Workspace, name| fs::read_to_string(space.path(name)).unwrap();
    for (options, wanted) in [("", "old12"), ("=append=false", "12")] {
        let mut space = Workspace::new();
        space.flags(&[
            &format!("-javaagent:jacocoagent.jar{options}"),
            "-XX:ErrorFile=crash.txt",
        ]);
        let names = ["repo/cart/jacoco.exec", "repo/cart/crash.txt"];
        names.iter().for_each(|it| drop(space.write(it, "old")));
        assert_eq!(space.extras(), [""; 0]);
        let mut outputs = outputs(&space);
        for name in names {
            assert!(
                ["1", "2"]
                    .iter()
                    .all(|it| receive(&mut outputs, &space, name, it))
            );
        }
        assert_eq!(read(&space, names[0]), wanted);
        assert_eq!(read(&space, names[1]), "1");
        assert_eq!(read(&space, "repo/cart/crash-2.txt"), "2");
    }
}

#[test]
fn no_output_and_no_later_edit_is_lost_and_a_second_wait_changes_nothing() {
    let mut space = Workspace::new();
    space.fetch = vec!["repo/shots"];
    space.write("repo/shots/edited", "old");
    let replaced = space.write("repo/shots/shot.png", "old");
    fs::hard_link(replaced, space.path("backup")).unwrap();
    let packed = moment();
    space.write("repo/shots/edited", "mine");
    for _ in 0..2 {
        let mut outputs = outputs_since(&space, packed);
        for (name, contents) in [
            ("shot.png", "a"),
            ("shot.png", "b"),
            ("shot-2.png", "c"),
            ("edited", "d"),
        ] {
            let name = format!("repo/shots/{name}");
            assert!(receive(&mut outputs, &space, &name, contents));
        }
        let wanted = [
            "edited-2=d",
            "edited=mine",
            "shot-2-2.png=c",
            "shot-2.png=b",
            "shot.png=a",
        ];
        assert_eq!(held_by(&space, "repo/shots"), wanted);
    }
    assert_eq!(fs::read(space.path("backup")).unwrap(), b"old");
}

#[test]
fn coverage_is_added_once_and_never_replaces_that_of_a_later_run() {
    for (append, before, wanted) in [
        (true, "old", &["j.exec=old12"][..]),
        (false, "old", &["j.exec=12"]),
        (true, "later", &["j.exec=later12"]),
        (false, "later", &["j-2.exec=12", "j.exec=later"]),
    ] {
        let mut space = Workspace::new();
        space.flags(&[&format!(
            "-javaagent:jacoco.jar=destfile=../out/j.exec,append={append}"
        )]);
        space.write("repo/out/j.exec", "old");
        let packed = moment();
        if before == "later" {
            space.write("repo/out/j.exec", before);
        }
        // The first wait is cut short.
        for pieces in [&["1"][..], &["1", "2", "2"], &["1", "2"]] {
            let mut outputs = outputs_since(&space, packed);
            for piece in pieces {
                assert!(receive(&mut outputs, &space, "repo/out/j.exec", piece));
            }
        }
        assert_eq!(held_by(&space, "repo/out"), wanted);
    }
}
