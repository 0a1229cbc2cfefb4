//! Chains and locks.

use std::time::{Duration, Instant};

use furrow_coordinator::Error;
use furrow_protocol::*;

use crate::rig::{Hand, Rig, constrained, names, origin, replica, run, run_with};

on_both_databases!(
    a_chain_runs_again_from_its_start_and_counts_once,
    a_chain_that_fails_every_agent_is_lost_whole,
    a_collision_with_a_chain_is_proved_with_the_whole_chain,
    a_rerun_keeps_what_its_classes_must_follow,
    a_host_gets_other_work_than_a_class_that_would_wait,
    a_job_lock_keeps_no_agent_waiting,
    a_replay_waits_for_the_locks_of_its_company,
    a_silent_agent_keeps_its_lock_until_its_classes_must_have_ended,
    constraints_that_cannot_be_met_are_refused,
    notices_reach_the_user,
);

/// Asks for so many workers' leases.
async fn ask(hand: &Hand, finished: Vec<Completion>, held: &[&Lease], idle: usize) -> Orders {
    let report = Report {
        finished,
        holding: held.iter().map(|it| it.id).collect(),
        idle: vec![None; idle],
        ..Report::default()
    };
    hand.report(report).await
}

fn leased(orders: &Orders) -> Vec<String> {
    orders.leases.iter().map(names).collect()
}

fn neighbour(lease: &Lease) -> Neighbour {
    Neighbour {
        suite: lease.suite,
        class: lease.class.clone(),
        followers: lease.followers.clone(),
        worker: 2,
        head_start: Duration::ZERO,
    }
}

async fn a_chain_runs_again_from_its_start_and_counts_once(rig: Rig) {
    let mut submission = constrained("C<B A B<A");
    submission.job.suites[0].retries = 1;
    let job = rig.submit(submission).await;
    let first = rig.hand(1).await;
    assert_eq!(leased(&first.next(Vec::new()).await), ["A B C"]);
    first.end(Some(Trouble::Host("no disk".to_owned()))).await;

    let second = rig.hand(1).await;
    let lease = second.next(Vec::new()).await.leases.remove(0);
    let mut short = run(&lease);
    short.followers.pop();
    let lease = second.next(vec![short]).await.leases.remove(0);
    let failure = run_with(&lease, |it| it == "B");
    let lease = second.next(vec![failure]).await.leases.remove(0);
    assert_eq!((&*names(&lease), &lease.mode), ("A B C", &Mode::Fresh));
    second.next(vec![run(&lease), run(&lease)]).await;
    second.end(None).await;

    let results = rig.results(job).await;
    let is_flaky = |it: &ClassResult| matches!(it.finding, Some(Finding::Flaky { .. }));
    let seen = Vec::from_iter(results.iter().map(|it| (&*it.class, is_flaky(it))));
    assert_eq!(seen, [("A", false), ("B", true), ("C", false)]);
    assert_eq!(rig.state(job).await, JobState::Passed);
}

async fn a_chain_that_fails_every_agent_is_lost_whole(rig: Rig) {
    let job = rig.submit(constrained("A B<A")).await;
    for _ in 0..4 {
        let hand = rig.hand(1).await;
        assert_eq!(leased(&hand.next(Vec::new()).await), ["A B"]);
        hand.end(Some(Trouble::Host("no disk".to_owned()))).await;
    }
    let endings = Vec::from_iter(rig.results(job).await.into_iter().map(|it| it.run.ending));
    assert!(matches!(
        endings[..],
        [Ending::Lost { .. }, Ending::Lost { .. }]
    ));
    assert_eq!(rig.state(job).await, JobState::Error);
}

async fn a_collision_with_a_chain_is_proved_with_the_whole_chain(rig: Rig) {
    let job = rig.submit(constrained("A B<A Noisy")).await;
    let hand = rig.hand(2).await;
    let [chain, noisy] = &ask(&hand, Vec::new(), &[], 2).await.leases[..] else {
        panic!("each worker gets a lease");
    };
    let mut failure = run_with(chain, |it| it == "B");
    failure.followers[0].neighbours = vec![neighbour(noisy)];
    let mut orders = hand.next(vec![failure, run(noisy)]).await;
    while let [lease] = &orders.leases[..] {
        assert_eq!((&*names(lease), lease.alone), ("A B", true));
        let is_beside = matches!(lease.mode, Mode::Beside(_));
        let done = run_with(lease, |it| it == "B" && is_beside);
        orders = hand.next(vec![done]).await;
    }
    hand.end(None).await;
    let neighbours = vec!["Noisy".to_owned()];
    let last = rig.results(job).await.pop().unwrap();
    assert_eq!(
        (&*last.class, last.finding),
        ("B", Some(Finding::Collision { neighbours }))
    );
    assert_eq!(rig.state(job).await, JobState::Passed);
}

async fn a_rerun_keeps_what_its_classes_must_follow(rig: Rig) {
    let job = rig.submit(constrained("A B<A Bad<B C<Bad D E<D F")).await;
    rig.hand(1).await.work().await;
    rig.farm.rerun(job, origin(None)).await.unwrap();
    let hand = rig.hand(4).await;
    assert_eq!(leased(&ask(&hand, Vec::new(), &[], 4).await), ["A B Bad"]);
}

async fn a_host_gets_other_work_than_a_class_that_would_wait(rig: Rig) {
    rig.submit(constrained("A@port B@port C@port D")).await;
    let one = rig.hand(3).await;
    let first = ask(&one, Vec::new(), &[], 3).await;
    assert_eq!(leased(&first), ["A", "D"]);
    assert_eq!(leased(&rig.hand(1).await.next(Vec::new()).await), ["B"]);
    let next = ask(&one, vec![run(&first.leases[0])], &[&first.leases[1]], 2).await;
    assert_eq!(leased(&next), ["C"]);
}

async fn a_job_lock_keeps_no_agent_waiting(rig: Rig) {
    let job = rig.submit(constrained("A!db B!db C!db D")).await;
    let (one, other) = (rig.hand(1).await, rig.hand(1).await);
    let (first, free) = (one.next(Vec::new()).await, other.next(Vec::new()).await);
    assert_eq!([leased(&first), leased(&free)], [["A"], ["D"]]);
    let orders = other.next(vec![run(&free.leases[0])]).await;
    assert_eq!((orders.leases.len(), orders.course), (0, Course::Leave));
    other.end(None).await;
    one.end(None).await;
    assert_eq!(rig.hand(1).await.work().await, [1, 1, 1]);
    assert_eq!(rig.state(job).await, JobState::Passed);
}

async fn a_replay_waits_for_the_locks_of_its_company(rig: Rig) {
    rig.submit(constrained("A!db B!db Victim")).await;
    let (one, other) = (rig.hand(1).await, rig.hand(1).await);
    let a = one.next(Vec::new()).await.leases.remove(0);
    let victim = other.next(Vec::new()).await.leases.remove(0);
    let b = one.next(vec![run(&a)]).await.leases.remove(0);
    let mut failure = run_with(&victim, |_| true);
    failure.attempt.predecessors = vec![a.class.clone()];
    let confirmation = other.next(vec![failure]).await.leases.remove(0);
    assert_eq!(other.next(vec![run(&confirmation)]).await.leases.len(), 0);
    let replay = one.next(vec![run(&b)]).await.leases.remove(0);
    assert_eq!(replay.mode, Mode::After(vec![a.class]));
}

async fn a_silent_agent_keeps_its_lock_until_its_classes_must_have_ended(rig: Rig) {
    rig.submit(constrained("A!db B!db")).await;
    let (lease, silent) = (Duration::from_millis(1500), rig.hand(1).await);
    let last_heard = Instant::now();
    assert_eq!(leased(&silent.next(Vec::new()).await), ["A"]);
    replica(&rig.url, lease).await;
    loop {
        // On a busy machine this shift may expire too.
        let hand = rig.hand(1).await;
        let mut orders = hand.next(Vec::new()).await;
        while orders.leases.is_empty() && orders.course == Course::Continue {
            tokio::time::sleep(lease / 20).await;
            orders = hand.next(Vec::new()).await;
        }
        if orders.course == Course::Continue {
            assert_eq!(leased(&orders), ["A"]);
            return assert!(last_heard.elapsed() > 2 * lease);
        }
    }
}

async fn constraints_that_cannot_be_met_are_refused(rig: Rig) {
    let mut newer = constrained("A");
    newer.needs_protocol = Some(PROTOCOL_VERSION + 1);
    for (submission, said) in [
        (constrained("A<C B<A C<B D"), "a cycle: A -> B -> C -> A"),
        (constrained("A<Z"), "A must run after Z"),
        (constrained("A@"), "a lock of A has no name"),
        (constrained("A@p\0"), "a lock's name holds a NUL"),
        (
            constrained(&format!("A{}", "@p".repeat(65))),
            "locks of a class",
        ),
        (newer, "needs protocol version"),
    ] {
        let refusal = rig.farm.submit(submission, origin(None)).await;
        assert!(
            matches!(&refusal, Err(Error::Invalid(it)) if it.contains(said)),
            "{refusal:?}"
        );
    }
    assert_eq!(rig.count("SELECT COUNT(*) FROM jobs").await, 0);
}

async fn notices_reach_the_user(rig: Rig) {
    let job = rig.submit(constrained("A@port")).await;
    let hand = rig.hand(1).await;
    let report = Report {
        notices: vec!["é".repeat(3000); 1200],
        ..Report::default()
    };
    hand.report(report).await;
    hand.work().await;
    let events = rig.events(job, 0).await.into_iter();
    let is_cut = |it: &(u64, Event)| matches!(&it.1, Event::Notice { text } if text.len() == 4096);
    assert_eq!(events.filter(is_cut).count(), 1000);
}
