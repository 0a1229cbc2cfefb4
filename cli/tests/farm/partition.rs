//! Partitioning on a farm.

use crate::faults_suite::Suite;
use crate::harness::{Farm, metric};

#[test]
fn an_agent_surveys_a_suite_beside_its_tests_unless_the_order_is_another() {
    let (farm, suite) = (Farm::start(), Suite::plain(60));
    let _agent = farm.agent(&["--workers", "2"]);
    for (order, partitions) in [("longest", 0.0), ("dependence", 1.0)] {
        let flags = ["--order", order, "--jvm-arg=-Dpause=150"];
        let run = farm.run(&suite.corpus, &flags).expect_clean();
        assert_eq!(run.list("classes").len(), 60);
        let counted = metric(&farm.coordinators[0], "furrow_partitions_total");
        assert_eq!(counted, partitions);
    }
    assert_eq!(
        farm.query("SELECT job_id, suite FROM surveys"),
        [["2", "0"]]
    );
}
