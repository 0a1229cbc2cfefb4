//! Many agents on two replicas, whose calls are lost, repeated and overtaken at random.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use furrow_protocol::*;
use futures_util::future::join_all;

use crate::rig::{Hand, Rig, constrained, names, replica, run, survey};

on_both_databases!(each_class_gets_exactly_one_verdict_and_no_constraint_breaks);

const CLASSES: usize = 300;

/// What runs now: each lock, with the shift that has it unless it is the whole job's.
#[derive(Default)]
struct Ledger(Mutex<BTreeSet<(Lock, Option<u32>)>>);

fn name(number: usize) -> String {
    let kind = if number.is_multiple_of(10) {
        "Bad"
    } else {
        "Test"
    };
    format!("{kind}{number}")
}

fn random_job(random: &mut Rng) -> Submission {
    let word = |number: usize| {
        let mut word = name(number);
        for _ in 0..2 {
            match random.u32(..40) {
                0..3 if number > 0 => word += &format!("<{}", name(random.usize(..number))),
                3..5 => word += &format!("@port{}", random.u32(..3)),
                5..7 => word += &format!("!database{}", random.u32(..3)),
                _ => {}
            }
        }
        word
    };
    let mut words = Vec::from_iter((0..CLASSES).map(word));
    random.shuffle(&mut words);
    let mut submission = constrained(&words.join(" "));
    let suite = &mut submission.job.suites[0];
    suite.retries = random.u32(..2);
    submission
}

async fn each_class_gets_exactly_one_verdict_and_no_constraint_breaks(rig: Rig) {
    let replicas = [
        rig.farm.clone(),
        replica(&rig.url, Duration::from_secs(600)).await,
    ];
    // The later runs have history, and so batches.
    for run in 0..3 {
        let job = rig.submit(random_job(&mut Rng::with_seed(run))).await;
        let ledger = Ledger::default();
        let agent = async |seed| {
            let (mut random, mut badge) = (Rng::with_seed(seed), rig.agent(2).await);
            loop {
                let farm = replicas[random.usize(..2)].clone();
                let shift = farm.next_shift(&badge, ShiftRequest::default()).await;
                if let Some(shift) = shift.unwrap() {
                    let hand = Hand { farm, badge, shift };
                    work_unreliably(&hand, &mut random, &ledger).await;
                    badge = hand.badge;
                }
            }
        };
        let results = tokio::select! {
            results = rig.results(job) => results,
            _ = join_all((0..6).map(|seed| agent(10 * run + seed))) => unreachable!(),
        };
        let verdicts = (results.into_iter()).map(|it| (it.class, it.outcome == Outcome::Failed));
        let expected = (0..CLASSES).map(|number| (name(number), number % 10 == 0));
        let (mut verdicts, mut expected) = (Vec::from_iter(verdicts), Vec::from_iter(expected));
        verdicts.sort();
        expected.sort();
        assert_eq!(verdicts, expected);
        assert_eq!(rig.state(job).await, JobState::Failed);
    }
    let results = rig.count("SELECT COUNT(*) FROM test_results").await;
    assert_eq!(results, 3 * CLASSES as i64);
    assert_eq!(rig.count("SELECT COUNT(*) FROM inquiries").await, 0);
    assert_eq!(rig.count("SELECT COUNT(*) FROM layouts").await, 0);
    assert!(rig.count("SELECT COUNT(*) FROM surveys").await > 0);
}

async fn work_unreliably(hand: &Hand, random: &mut Rng, ledger: &Ledger) {
    let (mut held, mut sent) = (Vec::<Lease>::new(), Vec::<Report>::new());
    let mut ordered = None;
    while random.u32(..30) > 0 {
        let finished = Vec::from_iter(held.extract_if(.., |_| random.bool()));
        finished.iter().for_each(|it| ledger.end(hand, it));
        let report = Report {
            finished: finished.iter().map(run).collect(),
            holding: held.iter().map(|it| it.id).collect(),
            idle: vec![None; 2usize.saturating_sub(held.len())],
            survey: ordered.take().map(|order| survey(&order, 7)),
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
            orders.leases.iter().for_each(|it| ledger.begin(hand, it));
            held.extend(orders.leases);
            ordered = orders.survey;
        }
    }
    held.iter().for_each(|it| ledger.end(hand, it));
    // A class that kept meeting such agents would rightly end as lost.
    let may_crash = !held.is_empty() && held.iter().all(|it| it.id.attempt <= 3);
    let crash = Trouble::Host("it crashed".to_owned());
    hand.end((may_crash && random.u32(..3) == 0).then_some(crash))
        .await;
}

impl Ledger {
    fn begin(&self, hand: &Hand, lease: &Lease) {
        let mut earlier = Vec::new();
        for class in std::iter::once(&lease.class).chain(&lease.followers) {
            let follows_all = class.after.iter().all(|it| earlier.contains(&it));
            assert!(follows_all, "{} breaks an order", names(lease));
            earlier.push(&class.name);
        }
        assert!(lease.followers.is_empty() || lease.mode == Mode::Fresh);
        for claim in claims(hand, lease) {
            let is_free = self.0.lock().unwrap().insert(claim.clone());
            assert!(is_free, "{} got {claim:?}, which is in use", names(lease));
        }
    }

    fn end(&self, hand: &Hand, lease: &Lease) {
        claims(hand, lease).for_each(|it| assert!(self.0.lock().unwrap().remove(&it)));
    }
}

fn claims(hand: &Hand, lease: &Lease) -> impl Iterator<Item = (Lock, Option<u32>)> {
    let shift = |lock: &Lock| (lock.scope == LockScope::Host).then_some(hand.shift.number);
    (lease.locks().into_iter()).map(move |it| (it.clone(), shift(it)))
}
