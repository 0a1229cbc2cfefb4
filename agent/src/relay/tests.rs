use std::convert::Infallible;

use furrow_protocol::{Lock, TestClass};

use super::*;

const PACE: Pace = Pace {
    heartbeat: Duration::from_millis(10),
    silence_limit: Some(Duration::from_millis(50)),
};

/// Answers the first report with these leases, and no other at all.
struct Fading(Mutex<Option<Vec<Lease>>>);

impl Link for Fading {
    type Error = Infallible;

    async fn report(&self, _: Report) -> Result<Orders, Infallible> {
        let Some(leases) = self.0.lock().unwrap().take() else {
            return std::future::pending().await;
        };
        Ok(Orders {
            leases,
            course: Course::Continue,
            survey: None,
        })
    }
}

fn lease(unit: u32, worker: Option<usize>) -> Lease {
    Lease {
        id: LeaseId { unit, attempt: 1 },
        suite: 0,
        class: TestClass::default(),
        followers: Vec::new(),
        worker,
        mode: Mode::Usual,
        alone: false,
        avoid: Vec::new(),
        timeout: None,
        is_brief: false,
    }
}

#[tokio::test]
async fn a_worker_takes_the_lease_of_another_only_once_it_has_asked_in_vain() {
    let relay = Relay::default();
    let batches = [(0, 2), (1, 2), (2, 1), (3, 2)];
    (relay.state()).hand_out(batches.map(|(unit, it)| lease(unit, Some(it))).into());
    let unit = async |worker| relay.next(worker, None, Some(0)).await.unwrap().id.unit;
    assert_eq!([unit(1).await, unit(2).await], [2, 0]);
    let ask = async {
        let report = relay.state().report().unwrap();
        assert_eq!(report.idle_workers, [1]);
        relay.state().hand_out(Vec::new());
    };
    assert_eq!(tokio::join!(biased; unit(1), ask).0, 1);
}

#[tokio::test]
async fn silence_ends_a_shift_only_if_it_has_a_lock_of_the_whole_job() {
    for scope in [LockScope::Host, LockScope::Job] {
        let (relay, mut lease) = (Relay::default(), lease(0, None));
        let name = "database".to_owned();
        lease.class.locks.push(Lock { name, scope });
        let link = Fading(Some(vec![lease]).into());
        let running = timeout(Duration::from_secs(2), relay.run(&link, PACE, drop));
        let (taken, ended) = tokio::join!(biased; relay.next(1, None, None), running);
        assert!(taken.is_some());
        match scope {
            LockScope::Host => assert!(ended.is_err()),
            LockScope::Job => assert!(matches!(ended, Ok(Err(Error::Host { .. })))),
        }
    }
}
