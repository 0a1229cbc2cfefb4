use furrow_protocol::Digest;

use super::*;

const NOW: i64 = 1_000_000;

fn demand(job: i64, seconds: i64, workers: usize) -> Demand {
    Demand {
        job,
        waiting_us: seconds * 1_000_000,
        workers,
        room: 100,
        served_at_ms: NOW,
        ..Demand::default()
    }
}

fn idle(id: i64) -> Member {
    Member {
        id,
        slots: 1,
        ..Member::default()
    }
}

fn busy(id: i64, job: i64, for_seconds: i64) -> Member {
    let since_ms = NOW - 1000 * for_seconds;
    let terms = Terms {
        number: 1,
        agent_name: String::new(),
        badge: Digest::of(b""),
        fork_numbers: vec![1],
        working_since_ms: Some(since_ms),
        tenure_ms: 1000,
        leaving_since_ms: None,
        progress_at_ms: NOW,
        patience_ms: 0,
        trails: Default::default(),
    };
    Member {
        shift: Some((job, terms)),
        ..idle(id)
    }
}

fn jobs_given(mut demands: Vec<Demand>, agents: i64) -> Vec<i64> {
    let fleet = Vec::from_iter((0..agents).map(idle));
    let free = Vec::from_iter(fleet.iter().map(|it| (it, None)));
    let placements = place(&mut demands, &free, NOW);
    placements.iter().map(|it| it.job).collect()
}

#[test]
fn equal_jobs_share_free_agents_and_the_smaller_goes_first() {
    let demands = vec![demand(1, 900, 0), demand(2, 5, 0)];
    assert_eq!(jobs_given(demands, 5), [2, 1, 2, 1, 2]);
}

#[test]
fn priority_wins_until_a_job_is_starved() {
    let mut demands = vec![demand(1, 900, 3), demand(2, 5, 0)];
    demands[0].priority = 1;
    assert_eq!(jobs_given(demands.clone(), 2), [1, 1]);
    demands[1].served_at_ms = NOW - 61_000;
    assert_eq!(jobs_given(demands, 2), [2, 1]);
}

#[test]
fn a_job_gets_the_agent_that_is_warm_for_it() {
    let mut demands = [demand(1, 1, 0)];
    (demands[0].project, demands[0].room) = ("shop".to_owned(), 1);
    let (cold, warm) = (idle(1), idle(2));
    let placements = place(&mut demands, &[(&cold, None), (&warm, Some("shop"))], NOW);
    assert_eq!(Vec::from_iter(placements.iter().map(|it| it.agent)), [1]);
}

#[test]
fn the_only_agent_goes_to_a_much_smaller_job_but_not_to_an_equal_one() {
    let fleet = [busy(7, 1, 5)];
    let beside = |seconds| dismissals(vec![demand(1, 900, 1), demand(2, seconds, 0)], &fleet, NOW);
    assert_eq!(beside(5), [(1, 7)]);
    assert_eq!(beside(800), []);
}

#[test]
fn a_newcomer_gets_half_the_fleet_counting_agents_that_are_free() {
    let mut fleet = Vec::from_iter((0..8).map(|id| busy(id, 1, 5)));
    let demands = || vec![demand(1, 900, 8), demand(2, 900, 0)];
    assert_eq!(dismissals(demands(), &fleet, NOW).len(), 4);
    fleet.extend((8..12).map(idle));
    assert_eq!(dismissals(demands(), &fleet, NOW).len(), 2);
}

#[test]
fn a_starved_job_takes_a_last_agent_after_a_turn() {
    let mut demands = vec![demand(1, 900, 1), demand(2, 900, 0)];
    (demands[0].priority, demands[1].served_at_ms) = (9, NOW - 61_000);
    assert_eq!(dismissals(demands.clone(), &[busy(7, 1, 5)], NOW), []);
    let mut fetching = busy(7, 1, 31);
    fetching.shift.as_mut().unwrap().1.working_since_ms = None;
    assert_eq!(dismissals(demands.clone(), &[fetching], NOW), []);
    assert_eq!(dismissals(demands, &[busy(7, 1, 31)], NOW), [(1, 7)]);
}

#[test]
fn an_unmatched_job_names_what_is_lacking() {
    let mut wanting = demand(1, 1, 0);
    wanting.needs.jdks.insert(21);
    wanting.needs.labels.insert("docker".to_owned());
    let reason = |fleet: &[Member]| match obstacle(&wanting, fleet) {
        Obstacle::NoAgent(text) => text,
        _ => panic!("an agent matches"),
    };
    let (mut new, mut docker) = (idle(1), idle(2));
    new.abilities.jdks.insert(21);
    docker.abilities.labels.insert("docker".to_owned());
    assert_eq!(
        reason(&[]),
        "an agent with JDK 21 and the label docker: none is connected"
    );
    assert!(reason(std::slice::from_ref(&new)).ends_with("none has the label docker"));
    assert!(reason(&[new, docker]).ends_with("no one agent has all of that"));
}
