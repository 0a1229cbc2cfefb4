//! Which agent works on which job.

use std::time::Duration;

use furrow_coordinator::Error;
use furrow_protocol::*;

use crate::rig::{Hand, Rig, numbered, page, run, submission};

on_both_databases!(
    fork_numbers_are_unique_and_the_lowest_free,
    a_large_job_makes_way_for_a_small_one,
    an_unmatched_job_says_why_and_ends,
    a_drained_agent_leaves_its_shift,
    another_protocol_is_refused,
    a_long_class_does_not_wait_for_a_worker_of_its_suite,
);

async fn until_told_to_leave(hand: &Hand) {
    for _ in 0..300 {
        if hand.report(Report::default()).await.course == Course::Leave {
            return hand.end(None).await;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("the shift goes on");
}

async fn fork_numbers_are_unique_and_the_lowest_free(rig: Rig) {
    let mut submission = numbered(50);
    submission.job.workers = 5;
    rig.submit(submission).await;
    let (first, second) = (rig.hand(3).await, rig.hand(3).await);
    assert_eq!(first.shift.fork_numbers, [1, 2, 3]);
    assert_eq!(second.shift.fork_numbers, [4, 5]);
    first.end(None).await;
    assert_eq!(rig.hand(2).await.shift.fork_numbers, [1, 2]);
}

async fn a_large_job_makes_way_for_a_small_one(rig: Rig) {
    let large = rig.submit(numbered(500)).await;
    let hand = rig.hand(2).await;
    hand.next(Vec::new()).await;
    let small = rig.submit(numbered(2)).await;
    until_told_to_leave(&hand).await;
    let hand = rig.employ(hand.badge).await;
    hand.work().await;
    assert_eq!(rig.state(small).await, JobState::Passed);
    assert_eq!(rig.employ(hand.badge).await.shift.job, large);
}

async fn an_unmatched_job_says_why_and_ends(rig: Rig) {
    rig.agent(1).await;
    let mut submission = numbered(1);
    submission.requires.insert("docker".to_owned());
    let job = rig.submit(submission).await;
    let why = "an agent with JDK 17 and the label docker: none has the label docker";
    let status = rig.farm.status(job).await.unwrap();
    assert_eq!(status.waiting_for.as_deref(), Some(why));
    rig.expire_quickly().await;
    let status = rig.farm.wait(job, Duration::from_secs(60)).await.unwrap();
    assert_eq!(status.state, JobState::Error);
    assert!(
        status
            .error
            .unwrap()
            .starts_with("it waited 3s for an agent")
    );
}

async fn a_drained_agent_leaves_its_shift(rig: Rig) {
    let job = rig.submit(numbered(5)).await;
    let hand = rig.hand(1).await;
    let state = async || rig.farm.agents(page(9, None)).await.unwrap().items[0].state;
    assert_eq!(state().await, AgentState::Busy);
    rig.farm.set_draining(hand.badge.agent, true).await.unwrap();
    assert_eq!(state().await, AgentState::Draining);
    until_told_to_leave(&hand).await;
    assert_eq!(state().await, AgentState::Drained);
    let why = rig.farm.status(job).await.unwrap().waiting_for.unwrap();
    assert!(why.ends_with("all such agents are drained"), "{why}");
    rig.farm
        .set_draining(hand.badge.agent, false)
        .await
        .unwrap();
    assert_eq!(rig.employ(hand.badge).await.shift.job, job);
}

async fn another_protocol_is_refused(rig: Rig) {
    let hello = Hello {
        protocol: PROTOCOL_VERSION + 1,
        ..Hello::default()
    };
    let refusal = rig.farm.register(5, hello).await;
    assert!(matches!(refusal, Err(Error::Protocol { .. })));
}

async fn a_long_class_does_not_wait_for_a_worker_of_its_suite(rig: Rig) {
    let mut both = numbered(4);
    both.job.suites.extend(submission(["Long"]).job.suites);
    both.job.suites[1].module = "other".to_owned();
    let first_for_a_warm_worker = async || {
        rig.submit(both.clone()).await;
        let hand = rig.hand(2).await;
        let warm = Report {
            idle: vec![Some(0)],
            ..Report::default()
        };
        let mut leases = hand.report(warm).await.leases;
        let first = leases[0].class.name.clone();
        while !leases.is_empty() {
            let mut done = Vec::from_iter(leases.iter().map(run));
            if leases[0].suite == 1 {
                done[0].attempt.run.duration = Duration::from_secs(60);
            }
            leases = hand.next(done).await.leases;
        }
        hand.end(None).await;
        first
    };
    assert_eq!(first_for_a_warm_worker().await, "Test0");
    assert_eq!(first_for_a_warm_worker().await, "Long");
}
