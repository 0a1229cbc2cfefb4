//! Lost, late and repeated calls, and agents that fail.

use std::time::Duration;

use furrow_coordinator::{Badge, Error};
use furrow_protocol::*;

use crate::rig::{Rig, ids, numbered, run, submission};

on_both_databases!(
    a_lost_reply_is_sent_again_and_a_repeated_result_counts_once,
    a_silent_agent_loses_its_leases_and_its_late_result_is_ignored,
    a_class_that_fails_every_agent_ends_as_an_error,
    a_job_that_every_agent_fails_ends_with_the_reason,
    a_leaving_agent_gives_back_what_it_has_not_begun,
    an_agent_cannot_touch_another_with_the_same_token,
    a_cancelled_job_aborts_its_shifts,
    a_jvm_that_cannot_start_ends_the_job,
    a_job_that_one_agent_cannot_start_goes_to_another,
);

fn trouble() -> Option<Trouble> {
    Some(Trouble::Host("the disk is full".to_owned()))
}

async fn a_lost_reply_is_sent_again_and_a_repeated_result_counts_once(rig: Rig) {
    let job = rig.submit(numbered(2)).await;
    let hand = rig.hand(1).await;
    let first = hand.next(Vec::new()).await;
    assert_eq!(ids(&hand.next(Vec::new()).await), ids(&first));
    let result = vec![run(&first.leases[0])];
    let second = hand.next(result.clone()).await;
    assert_eq!(ids(&hand.next(result).await), ids(&second));
    let last = hand.next(vec![run(&second.leases[0])]).await;
    assert_eq!(last.course, Course::Leave);
    assert_eq!(
        rig.state(job).await,
        JobState::Running,
        "outputs may follow"
    );
    hand.end(None).await;
    hand.end(None).await;

    let status = rig.farm.status(job).await.unwrap();
    assert_eq!((status.state, status.tests.passed), (JobState::Passed, 2));
    assert_eq!(rig.count("SELECT COUNT(*) FROM attempts").await, 2);
}

async fn a_silent_agent_loses_its_leases_and_its_late_result_is_ignored(rig: Rig) {
    let job = rig.submit(submission(["BadTest"])).await;
    let paused = rig.hand(1).await;
    let mut late = run(&paused.next(Vec::new()).await.leases[0]);
    late.attempt.run.tests[0].status = Status::Passed;
    rig.expire_quickly().await;

    let other = rig.hand(1).await;
    assert_eq!(ids(&other.next(Vec::new()).await), [(0, 2)]);
    assert_eq!(paused.next(vec![late.clone()]).await.course, Course::Abort);
    other.next(vec![late]).await;
    other.work().await;
    assert_eq!(rig.state(job).await, JobState::Failed);
    let notice = |(_, event): &(u64, Event)| matches!(event, Event::Notice { text } if text.contains("pi stopped answering"));
    let events = rig.events(job, 0).await;
    assert!(events.iter().any(notice));
    let last = &events.last().unwrap().1;
    assert!(matches!(last, Event::Ended { outputs_are_whole, .. } if !outputs_are_whole));
}

async fn a_class_that_fails_every_agent_ends_as_an_error(rig: Rig) {
    let job = rig.submit(submission(["Poison", "Innocent"])).await;
    for _ in 0..4 {
        let hand = rig.hand(2).await;
        let ask = Report {
            idle: vec![None; 2],
            ..Report::default()
        };
        let leases = hand.report(ask).await.leases;
        let poison = leases.iter().filter(|it| it.class.name == "Poison");
        let begin = Report {
            started: poison.map(|it| it.id).collect(),
            holding: leases.iter().map(|it| it.id).collect(),
            ..Report::default()
        };
        hand.report(begin).await;
        hand.end(trouble()).await;
    }
    rig.hand(1).await.work().await;
    let status = rig.farm.status(job).await.unwrap();
    assert_eq!(status.state, JobState::Error);
    assert_eq!((status.classes.passed, status.classes.failed), (1, 1));
}

async fn a_job_that_every_agent_fails_ends_with_the_reason(rig: Rig) {
    let job = rig.submit(numbered(1)).await;
    let mut badge = rig.agent(1).await;
    for _ in 0..5 {
        let hand = rig.employ(badge).await;
        hand.end(trouble()).await;
        badge = hand.badge;
    }
    rig.expire_quickly().await;
    let status = rig.farm.wait(job, Duration::from_secs(60)).await.unwrap();
    assert_eq!(status.state, JobState::Error);
    assert!(status.error.unwrap().contains("the disk is full"));
}

async fn a_leaving_agent_gives_back_what_it_has_not_begun(rig: Rig) {
    let job = rig.submit(numbered(1)).await;
    for attempt in 1..=6 {
        let hand = rig.hand(1).await;
        assert_eq!(ids(&hand.next(Vec::new()).await), [(0, attempt)]);
        let leave = Report {
            is_leaving: true,
            ..Report::default()
        };
        assert_eq!(hand.report(leave).await.course, Course::Leave);
        hand.end(None).await;
    }
    rig.hand(1).await.work().await;
    assert_eq!(rig.state(job).await, JobState::Passed);
}

async fn an_agent_cannot_touch_another_with_the_same_token(rig: Rig) {
    let job = rig.submit(numbered(2)).await;
    let (victim, other) = (rig.hand(1).await, rig.hand(1).await);
    let lease = victim.next(Vec::new()).await.leases.remove(0);
    other.next(vec![run(&lease)]).await;
    assert_eq!(rig.count("SELECT COUNT(*) FROM attempts").await, 0);

    let forged = Badge {
        agent: victim.badge.agent,
        ..other.badge
    };
    let report = rig.farm.report(&forged, job, 1, Report::default()).await;
    assert!(matches!(report, Err(Error::NotFound(_))));
    assert!(rig.farm.briefing(&forged, job).await.is_err());
    assert!(rig.farm.deregister(&forged).await.is_err());
    assert!(rig.farm.briefing(&rig.agent(1).await, job).await.is_err());
    let briefing = rig.farm.briefing(&victim.badge, job).await.unwrap();
    assert_eq!(briefing.suite_sizes, [2]);
}

async fn a_cancelled_job_aborts_its_shifts(rig: Rig) {
    let job = rig.submit(numbered(1)).await;
    let hand = rig.hand(1).await;
    let lease = hand.next(Vec::new()).await.leases.remove(0);
    let cancelled = rig.farm.cancel(job).await.unwrap();
    assert_eq!(cancelled.state, JobState::Cancelled);
    assert_eq!(hand.next(vec![run(&lease)]).await.course, Course::Abort);
    hand.end(None).await;
    assert_eq!(rig.state(job).await, JobState::Cancelled);
    assert_eq!(rig.count("SELECT COUNT(*) FROM shifts").await, 0);
}

async fn a_jvm_that_cannot_start_ends_the_job(rig: Rig) {
    let job = rig.submit(numbered(3)).await;
    let why = Trouble::Job("no flag -XX:Fast\0".to_owned());
    rig.hand(1).await.end(Some(why)).await;
    let status = rig.farm.wait(job, Duration::from_secs(60)).await.unwrap();
    assert_eq!(status.state, JobState::Invalid);
    assert!(status.error.unwrap().starts_with("no flag -XX:Fast"));
}

async fn a_job_that_one_agent_cannot_start_goes_to_another(rig: Rig) {
    let job = rig.submit(numbered(3)).await;
    let (small, large) = (rig.hand(1).await, rig.hand(1).await);
    small.next(Vec::new()).await;
    let why = Trouble::Job("no room for the heap".to_owned());
    small.end(Some(why)).await;
    large.work().await;
    assert_eq!(rig.state(job).await, JobState::Passed);
}
