//! What a job leaves behind.

use std::time::Duration;

use furrow_coordinator::{Error, JobFilter, TestQuery};
use furrow_protocol::*;

use crate::rig::{Rig, numbered, origin, page, run, submission};

on_both_databases!(
    events_are_numbered_and_resume_anywhere,
    a_key_makes_one_job,
    a_rerun_has_the_failed_classes,
    lists_are_filtered_and_paged,
    short_classes_are_leased_together,
    any_text_and_number_is_stored_and_secrets_are_not,
    retention_removes_ended_jobs_whole,
);

async fn finished(rig: &Rig, submission: Submission) -> i64 {
    let job = rig.submit(submission).await;
    rig.hand(1).await.work().await;
    job
}

async fn events_are_numbered_and_resume_anywhere(rig: Rig) {
    finished(&rig, numbered(20)).await;
    let job = rig.submit(numbered(20)).await;
    let work = async { rig.hand(1).await.work().await };
    let (live, _) = tokio::join!(rig.events(job, 0), work);
    let numbers = |events: &[(u64, Event)]| Vec::from_iter(events.iter().map(|it| it.0));
    assert_eq!(numbers(&live), Vec::from_iter(1..=22));
    assert!(matches!(live[0].1, Event::Planned { .. }));
    assert!(matches!(live[21].1, Event::Ended { state, .. } if state == JobState::Passed));
    for after in [3, 21, 22, u64::MAX] {
        let rest = Vec::from_iter((1..=22).filter(|&it| it > after));
        assert_eq!(numbers(&rig.events(job, after).await), rest);
    }
}

async fn a_key_makes_one_job(rig: Rig) {
    let submit = |classes| rig.farm.submit(numbered(classes), origin(Some("build-7")));
    let (one, other) = tokio::try_join!(submit(1), submit(1)).unwrap();
    assert_eq!(one.status.id, other.status.id);
    assert_ne!(one.is_new, other.is_new);
    assert!(matches!(submit(2).await, Err(Error::Invalid(_))));

    let request = Digest::of(b"some jars");
    let derive = |classes| {
        rig.farm
            .submit_derived(numbered(classes), origin(Some("8")), request)
    };
    assert!(derive(1).await.unwrap().is_new);
    assert!(!derive(2).await.unwrap().is_new);
}

async fn a_rerun_has_the_failed_classes(rig: Rig) {
    let job = rig.submit(submission(["A", "BadTest", "C"])).await;
    let rerun = |job| rig.farm.rerun(job, origin(None));
    assert!(matches!(rerun(job).await, Err(Error::Conflict(_))));
    rig.hand(1).await.work().await;
    let again = rerun(job).await.unwrap().status;
    assert_eq!((again.planned, again.rerun_of), (1, Some(job)));
    let again = rig.farm.submission(again.id).await.unwrap();
    assert_eq!(again.job.suites[0].classes[0].name, "BadTest");
    let failed = rig.farm.failed_classes("shop").await.unwrap();
    assert_eq!(
        Vec::from_iter(failed.iter().map(|it| &it.class)),
        ["BadTest"]
    );
}

async fn lists_are_filtered_and_paged(rig: Rig) {
    let mut failed = Vec::new();
    for _ in 0..3 {
        finished(&rig, submission(["A"])).await;
        failed.insert(0, finished(&rig, submission(["A", "BadTest"])).await);
    }
    let filter = JobFilter {
        state: Some(JobState::Failed),
        project: Some("shop".to_owned()),
        label: None,
    };
    let first = rig.farm.jobs(&filter, page(2, None)).await.unwrap();
    let second = rig.farm.jobs(&filter, page(2, first.next)).await.unwrap();
    let both = first.items.iter().chain(&second.items);
    assert_eq!(Vec::from_iter(both.map(|it| it.id)), failed);
    assert_eq!(second.next, None);

    let query = TestQuery {
        class: "BadTest".to_owned(),
        status: Some(Status::Failed),
        ..TestQuery::default()
    };
    let first = rig.farm.tests(&query, page(1, None)).await.unwrap();
    let rest = rig.farm.tests(&query, page(9, first.next)).await.unwrap();
    let both = first.items.iter().chain(&rest.items);
    assert_eq!(Vec::from_iter(both.map(|it| it.job)), failed);
    let cursor = Some("x".to_owned());
    assert!(rig.farm.tests(&query, page(1, cursor)).await.is_err());
}

async fn short_classes_are_leased_together(rig: Rig) {
    let batches = async |fail_fast| {
        let mut submission = numbered(40);
        submission.job.fail_fast = fail_fast;
        rig.submit(submission).await;
        rig.hand(1).await.work().await
    };
    assert_eq!(batches(false).await, [1, 8, 8, 8, 7, 4, 2, 1, 1]);
    assert_eq!(batches(false).await, [20, 10, 5, 2, 1, 1, 1]);
    assert_eq!(batches(true).await, [1; 40]);
}

async fn any_text_and_number_is_stored_and_secrets_are_not(rig: Rig) {
    let mut submission = numbered(1);
    let launch = &mut submission.job.suites[0].launch;
    launch.jvm_args = vec!["-Ddb.password=hunter22".to_owned()];
    let options = "-Dregion=north-sea -Dapi.key=open-sesame -Dcache.key=baskets".to_owned();
    launch.environment = [("JAVA_TOOL_OPTIONS".to_owned(), Some(options))].into();
    let job = rig.submit(submission).await;
    let hand = rig.hand(1).await;
    let mut done = run(&hand.next(Vec::new()).await.leases[0]);
    done.attempt.metrics.peak_rss_bytes = Some(u64::MAX);
    done.attempt.run.duration = Duration::from_micros(u64::MAX);
    let test = &mut done.attempt.run.tests[0];
    test.name = "'); \0 \"é\u{2028}\n open-sesame".repeat(500);
    test.output.stdout = "baskets with hunter22".to_owned();
    hand.next(vec![done]).await;
    hand.end(None).await;

    let shown = (rig.events(job, 0).await, rig.farm.submission(job).await);
    let shown = format!("{shown:?}");
    assert!(shown.contains("baskets with ***") && shown.contains("-Ddb.password=***"));
    for hidden in ["hunter22", "north-sea", "open-sesame"] {
        assert!(!shown.contains(hidden), "{hidden}");
    }
    let stored = "SELECT COUNT(*) FROM test_results WHERE name LIKE '''); _ \"é%'";
    assert_eq!(rig.count(stored).await, 1);
}

async fn retention_removes_ended_jobs_whole(rig: Rig) {
    let ended = finished(&rig, numbered(3)).await;
    let waiting = rig.submit(numbered(1)).await;
    let remove = |age| rig.farm.remove_jobs_older_than(age);
    assert_eq!(remove(Duration::from_secs(600)).await.unwrap(), 0);
    tokio::time::sleep(Duration::from_millis(5)).await;
    assert_eq!(remove(Duration::ZERO).await.unwrap(), 1);
    assert!(rig.farm.status(ended).await.is_err());
    assert_eq!(rig.state(waiting).await, JobState::Queued);
    let left = "SELECT COUNT(*) FROM (SELECT job_id FROM units UNION SELECT job_id FROM attempts
        UNION SELECT job_id FROM test_results UNION SELECT job_id FROM event_pages
        UNION SELECT job_id FROM job_specs) AS jobs";
    assert_eq!(rig.count(left).await, 1);
}
