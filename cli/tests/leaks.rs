//! State that one class leaves must not reach the next.

mod support;

use support::{Corpus, JDKS};

#[test]
fn the_corpus_passes_in_few_jvms_in_either_order() {
    for release in JDKS {
        let corpus = Corpus::compile(&["leaks/src"], release, "junit5");
        // The first run goes by name, and the second by the durations that the first recorded.
        for _ in 0..2 {
            let run = corpus.run(&["--workers", "1"]).expect_clean();
            assert_eq!(run.outcomes().len(), 88);
            assert!(run.jvms_used() <= 16, "{}", run.text);
        }
    }
}

#[test]
fn the_corpus_leaks_without_a_reset() {
    let corpus = Corpus::compile(&["leaks/src"], 17, "junit5");
    let run = corpus
        .run(&["--workers", "1", "--isolation", "none"])
        .expect_status(1);
    assert!(
        run.outcomes()
            .values()
            .filter(|&&it| it == "failed")
            .count()
            >= 35
    );
    assert_eq!(run.jvms_used(), 1);
}
