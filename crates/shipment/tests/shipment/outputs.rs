//! What comes back.

use std::fs;
use std::io::Write;

use furrow_protocol::{Digest, OutputFile};
use furrow_shipment::Outputs;

use crate::workspace::Workspace;

fn outputs(space: &Workspace) -> Outputs {
    let mut outputs = Outputs::default();
    outputs.allow(&space.pack().outputs);
    outputs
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
