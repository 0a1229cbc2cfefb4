//! Runs a class again in the company in which it failed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use furrow_protocol::{Attempt, Lease, MAX_WORKERS, Neighbour, Outcome, TestClass};
use tokio::task::JoinSet;

use crate::Error;
use crate::launcher::Kind;
use crate::locks::Locks;
use crate::seat::{Seat, members};

/// If a neighbour fails instead, the class got to what they share first, which shows nothing.
const RACES: usize = 3;

/// `seat` must be new.
pub async fn run_after(
    mut seat: Seat,
    locks: &Locks,
    predecessors: &[TestClass],
    lease: &Lease,
) -> Result<Vec<Attempt>, Error> {
    let (kind, limit) = (
        Kind::usual(lease.suite, lease.is_brief),
        seat.time_limit(lease.suite),
    );
    for class in predecessors {
        run_locked(&mut seat, locks, kind, &[class], limit).await?;
    }
    let classes = members(&lease.class, &lease.followers);
    let attempts = run_locked(&mut seat, locks, kind, &classes, lease.timeout).await;
    seat.close().await;
    attempts
}

/// `fork_numbers` are the shift's.
pub async fn run_beside(
    seat: &mut Seat,
    locks: &Arc<Locks>,
    fork_numbers: &[usize],
    neighbours: &[Neighbour],
    lease: &Lease,
) -> Result<Vec<Attempt>, Error> {
    for _ in 1..RACES {
        let (attempts, neighbour_failed) =
            race(seat, locks, fork_numbers, neighbours, lease).await?;
        if !neighbour_failed || any_failed(&attempts) {
            return Ok(attempts);
        }
    }
    Ok(race(seat, locks, fork_numbers, neighbours, lease).await?.0)
}

/// Runs one class as usual, or a chain.
async fn run_locked(
    seat: &mut Seat,
    locks: &Locks,
    kind: Kind,
    classes: &[&TestClass],
    limit: Option<Duration>,
) -> Result<Vec<Attempt>, Error> {
    let _held = locks.take(classes).await?;
    match classes {
        [class] => Ok(vec![seat.run(kind, class, limit).await?]),
        chain => seat.run_fresh(kind.suite, chain, limit).await,
    }
}

fn any_failed(attempts: &[Attempt]) -> bool {
    (attempts.iter()).any(|it| it.run.outcome() == Outcome::Failed)
}

/// Also says whether a neighbour failed.
async fn race(
    seat: &mut Seat,
    locks: &Arc<Locks>,
    fork_numbers: &[usize],
    neighbours: &[Neighbour],
    lease: &Lease,
) -> Result<(Vec<Attempt>, bool), Error> {
    let mut by_worker = BTreeMap::<usize, Vec<Neighbour>>::new();
    for neighbour in neighbours {
        by_worker
            .entry(neighbour.worker)
            .or_default()
            .push(neighbour.clone());
    }
    let done = Arc::new(AtomicBool::new(false));
    let (mut others, mut under_way) = (JoinSet::new(), Vec::new());
    let numbers = borrowed_numbers(seat.fork_number, fork_numbers);
    for (number, classes) in numbers.zip(by_worker.into_values()) {
        let other = seat.another(number);
        under_way.push(other.test_started.subscribe());
        others.spawn(keep_running(other, locks.clone(), classes, done.clone()));
    }
    for mut test_started in under_way {
        let _or_gave_up = test_started.changed().await;
    }
    let head_start = neighbours.iter().map(|it| it.head_start).max();
    tokio::time::sleep(head_start.unwrap_or_default()).await;
    let classes = members(&lease.class, &lease.followers);
    let held = locks.take(&classes).await?;
    let attempts = seat.run_fresh(lease.suite, &classes, lease.timeout).await;
    drop(held);
    done.store(true, Ordering::Relaxed);
    let failures = others
        .join_all()
        .await
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    Ok((attempts?, failures.contains(&true)))
}

/// The shift's other numbers are free, since the class runs alone. Beyond them come numbers that
/// no worker has, and that no other worker would borrow.
fn borrowed_numbers(own: usize, fork_numbers: &[usize]) -> impl Iterator<Item = usize> {
    let others = fork_numbers.iter().copied().filter(move |&it| it != own);
    others.chain((1..).map(move |round| round * MAX_WORKERS + own))
}

/// Going round and round makes up for timing that cannot be repeated exactly. The last class runs
/// to its end, so that it cleans up. Says whether any failed.
async fn keep_running(
    mut seat: Seat,
    locks: Arc<Locks>,
    neighbours: Vec<Neighbour>,
    done: Arc<AtomicBool>,
) -> Result<bool, Error> {
    let mut failed = false;
    for neighbour in neighbours.iter().cycle() {
        let (suite, classes) = (
            neighbour.suite,
            members(&neighbour.class, &neighbour.followers),
        );
        let (kind, limit) = (Kind::usual(suite, false), seat.time_limit(suite));
        failed |= any_failed(&run_locked(&mut seat, &locks, kind, &classes, limit).await?);
        // A class may end without having started a test.
        seat.test_started.send_replace(());
        if done.load(Ordering::Relaxed) {
            break;
        }
    }
    seat.close().await;
    Ok(failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_never_get_another_agents_number() {
        let numbers = Vec::from_iter(borrowed_numbers(4, &[3, 4, 7]).take(4));
        assert_eq!(numbers, [3, 7, MAX_WORKERS + 4, 2 * MAX_WORKERS + 4]);
    }
}
