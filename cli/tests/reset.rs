//! Classes are initialized again exactly as a fresh JVM would initialize them.

mod support;

use support::{Corpus, JDKS, Run};

#[test]
fn every_way_to_reach_a_static_finds_it_fresh() {
    for release in JDKS {
        let folders = ["reset/common", "reset/libraries", "reset/java25"];
        let (folders, junit) = if release < 25 {
            (&folders[..2], "junit5")
        } else {
            (&folders[..], "junit6")
        };
        let corpus = Corpus::compile(folders, release, &format!("{junit},mockito,assertions"));
        // The second run starts from the archive that the first made.
        let log = "--jvm-arg=-Xlog:class+load:file=loaded/%p.log";
        std::fs::create_dir(corpus.path("loaded")).unwrap();
        // JDK 17 archives nothing from a jar with a space in its path.
        let home = tempfile::tempdir().unwrap();
        for has_archive in [false, true] {
            let mut command = corpus.command(&["--workers", "1", log]);
            let run = Run::of(command.env("FURROW_HOME", home.path())).expect_clean();
            assert_eq!(run.jvms_used(), 1, "{}", run.text);
            let logs = support::files_under(&corpus.path("loaded")).into_iter();
            let loaded = String::from_iter(logs.map(|it| std::fs::read_to_string(it).unwrap()));
            assert_eq!(
                loaded.contains("JupiterTestEngine source: shared objects file"),
                has_archive
            );
        }
        // The audit shows that the cases ask only what a fresh JVM gives.
        corpus.run(&["--audit"]).expect_clean();
    }
}

#[test]
fn no_class_passes_thanks_to_a_polluter() {
    for release in JDKS {
        let corpus = Corpus::compile(&["reset/mirror"], release, "junit5");
        let shared = corpus
            .run(&["--workers", "1", "--isolation", "none"])
            .expect_status(0);
        // One at a time, since failures in a row would send the rest to fresh JVMs.
        for mirror in shared
            .outcomes()
            .into_keys()
            .filter(|it| it.ends_with("MirrorTest"))
        {
            corpus.forget_history();
            let polluter = if mirror.contains("Relabelled") {
                "Ab*"
            } else {
                "Aa*"
            };
            let run = corpus.run(&["--workers", "1", "--test", polluter, "--test", mirror]);
            assert_eq!(run.expect_status(1).outcomes()[mirror], "failed");
        }
    }
}

#[test]
fn thousands_of_rewritten_library_classes_verify_cold_and_cached() {
    let corpus = Corpus::compile(&["verifier"], 17, "junit5,variety");
    for _ in 0..2 {
        let run = corpus.run(&[]).expect_clean();
        assert_eq!(run.jvms_used(), 1, "{}", run.text);
        assert!(support::files_under(&corpus.path("home/rewritten")).len() >= 6);
    }
}

#[test]
fn a_class_that_a_reset_jvm_cannot_serve_gets_a_fresh_one() {
    let corpus = Corpus::compile(&["reset/distrusted"], 17, "junit5,mockito");
    let arguments = ["--workers", "1", "--jvm-arg=-Xmx64m"];
    let run = corpus.run(&arguments).expect_clean();
    let reasons = run.by_class("retirements", "reason");
    assert!(reasons["reset.AssertionsOffTest"].contains("assertions"));
    assert!(reasons["reset.BuddySettingTest"].contains("net.bytebuddy.experimental"));
    assert_eq!(reasons["reset.HungryTest"], "ran out of memory");
    let run = corpus.run(&arguments).expect_clean();
    assert!(
        !run.by_class("retirements", "reason")
            .contains_key("reset.HungryTest")
    );
}

#[test]
fn an_unknown_java_agent_gets_a_jvm_for_each_class() {
    let corpus = Corpus::compile(&["reset/agent"], 17, "junit5");
    let mut jar = std::process::Command::new(corpus.java_home.join("bin/jar"));
    support::succeed(
        jar.args(["cfm", "agent.jar", "classes/manifest.txt"])
            .current_dir(corpus.dir.path()),
    );
    let run = corpus
        .run(&["--workers", "1", "--jvm-arg=-javaagent:agent.jar=armed"])
        .expect_clean();
    assert_eq!(run.jvms_used(), 2);
    assert!(
        run.text
            .contains("the state of the agent agent.jar cannot be reset")
    );
}
