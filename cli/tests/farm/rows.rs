//! What people can query after a run.

use crate::harness::Farm;
use crate::support::{Corpus, jdk};

#[test]
fn each_attempt_has_its_jvms_metrics_and_the_documented_queries_run() {
    let farm = Farm::start();
    let homes = [17, 25].map(|release| format!("--java-home={}", jdk(release).display()));
    let _agent = farm.agent(&[&homes[0], &homes[1]]);
    let corpus = Corpus::compile(&["farm/costly"], 17, "junit5");
    for release in ["17", "25"] {
        farm.run(&corpus, &["--jdk", release]).expect_status(0);
    }
    let measured = farm.query(
        "SELECT cpu_us BETWEEN 1e6 AND 1e8, peak_rss_bytes BETWEEN 2e8 AND 2e9,
            collections BETWEEN 3 AND 100, code_bytes BETWEEN 1e5 AND 1e8 FROM attempts",
    );
    assert_eq!(measured, [["t"; 4]; 2]);

    let page = include_str!("../../../docs/database.md");
    let examples = page.split("```sql").nth(1).unwrap();
    let (costly, failing) = examples.split_once(';').unwrap();
    assert_eq!(farm.query(costly)[0][0], "costly.CollectingTest");
    assert!(farm.query(failing.split_once(';').unwrap().0).is_empty());
}
