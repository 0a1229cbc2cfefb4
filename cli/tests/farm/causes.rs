//! Failures by cause, on a farm.

use serde_json::Value;

use crate::harness::Farm;
use crate::support::{Corpus, Run};

/// Rerun commands depend on how the job was asked for.
fn causes(document: &Value) -> Value {
    let mut causes = document["causes"].clone();
    for cause in causes.as_array_mut().unwrap() {
        cause["first"]["rerun"].take();
    }
    causes
}

#[test]
fn a_run_a_wait_and_rest_blame_what_a_local_run_does() {
    let (farm, corpus) = (Farm::start(), Corpus::compile(&["causes"], 17, "junit5"));
    let _agent = farm.agent(&[]);
    let faults = ["--jvm-arg=-Dbreak.Cart=true"];
    let expected = causes(&corpus.run(&faults).expect_status(1).json);
    assert_eq!(expected[0]["cause"], "shop.Cart");

    let remote = farm.run(&corpus, &faults).expect_status(1);
    assert_eq!(causes(&remote.json), expected);
    let job = farm.get("/jobs")["items"][0]["id"].to_string();
    let mut wait = farm.command(&["wait", &job, "--json"]);
    let waited = Run::of(wait.current_dir(&corpus.dir)).expect_status(1);
    assert_eq!(causes(&waited.json), expected);
    assert!(waited.text.contains("CAUSE shop.Cart"), "{}", waited.text);
    assert_eq!(causes(&farm.get(&format!("/jobs/{job}/summary"))), expected);
}
