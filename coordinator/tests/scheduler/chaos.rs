//! Many agents on two replicas, whose calls are lost, repeated and overtaken at random.

use std::time::Duration;

use furrow_protocol::*;
use futures_util::future::join_all;

use crate::rig::{Hand, Rig, replica, run, submission};

on_both_databases!(each_class_gets_exactly_one_verdict);

const CLASSES: usize = 300;

async fn each_class_gets_exactly_one_verdict(rig: Rig) {
    let replicas = [
        rig.farm.clone(),
        replica(&rig.url, Duration::from_secs(600)).await,
    ];
    let name = |number| format!("{}{number}", if number % 10 == 0 { "Bad" } else { "Test" });
    // The second run has history, and so batches.
    for run in 0..2 {
        let job = rig.submit(submission((0..CLASSES).map(name))).await;
        let agent = async |seed| {
            let (mut random, mut badge) = (fastrand::Rng::with_seed(seed), rig.agent(2).await);
            loop {
                let farm = replicas[random.usize(..2)].clone();
                let shift = farm.next_shift(&badge, ShiftRequest::default()).await;
                if let Some(shift) = shift.unwrap() {
                    let hand = Hand { farm, badge, shift };
                    work_unreliably(&hand, &mut random).await;
                    badge = hand.badge;
                }
            }
        };
        let events = tokio::select! {
            events = rig.events(job, 0) => events,
            _ = join_all((0..6).map(|seed| agent(10 * run + seed))) => unreachable!(),
        };
        let verdicts = events.into_iter().filter_map(|(_, event)| match event {
            Event::Finished(result) => Some((result.class, result.outcome == Outcome::Failed)),
            _ => None,
        });
        let expected = (0..CLASSES).map(|number| (name(number), number % 10 == 0));
        let (mut verdicts, mut expected) = (Vec::from_iter(verdicts), Vec::from_iter(expected));
        verdicts.sort();
        expected.sort();
        assert_eq!(verdicts, expected);
        assert_eq!(rig.state(job).await, JobState::Failed);
    }
    let results = rig.count("SELECT COUNT(*) FROM test_results").await;
    assert_eq!(results, 2 * CLASSES as i64);
    assert_eq!(rig.count("SELECT COUNT(*) FROM inquiries").await, 0);
}

async fn work_unreliably(hand: &Hand, random: &mut fastrand::Rng) {
    let (mut held, mut sent) = (Vec::<Lease>::new(), Vec::<Report>::new());
    while random.u32(..30) > 0 {
        let finished = held.extract_if(.., |_| random.bool());
        let report = Report {
            finished: finished.map(|it| run(&it)).collect(),
            holding: held.iter().map(|it| it.id).collect(),
            idle: vec![None; 2usize.saturating_sub(held.len())],
            ..Report::default()
        };
        sent.push(report.clone());
        let stale = sent[random.usize(..sent.len())].clone();
        let orders = match random.u32(..4) {
            0 => tokio::join!(hand.report(stale), hand.report(report)).1,
            _ => hand.report(report).await,
        };
        if orders.course != Course::Continue {
            break;
        }
        if random.u32(..5) > 0 {
            held.extend(orders.leases);
        }
    }
    hand.end(None).await;
}
