//! Classes are initialized again exactly as a fresh JVM would initialize them.

mod support;

use support::{Corpus, JDKS};

#[test]
fn every_way_to_reach_a_static_finds_it_fresh() {
    for release in JDKS {
        let folders = ["reset/common", "reset/mockito", "reset/java25"];
        let folders = &folders[..if release < 25 { 2 } else { 3 }];
        let corpus = Corpus::compile(folders, release, "junit5,mockito");
        let run = corpus.run(&["--workers", "1"]).expect_clean();
        assert_eq!(run.jvms_used(), 1, "{}", run.text);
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
