//! Keeps classes that have a lock in common from running at once.
//!
//! Locks are taken in one order, and only by a worker that then waits for nothing else, so there
//! is no deadlock.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use furrow_protocol::{Lock, LockScope, TestClass};
use tokio::sync::OwnedMutexGuard;
use tokio::time::sleep;

use crate::Error;

/// Longer names count as the same if they begin alike. A socket's address has room for little more.
pub const MAX_LOCK_NAME_BYTES: usize = 80;

const POLL: Duration = Duration::from_millis(20);
/// A holder that is killed frees its lock a moment before its JVM frees the port.
const HANDOVER: Duration = Duration::from_millis(200);
const OVERTAKE: Duration = Duration::from_secs(3);
/// A shorter wait is not worth a word.
const PATIENCE: Duration = Duration::from_secs(5);
/// For each lock. A notice also shows the coordinator that the shift is not stuck.
const BETWEEN_NOTICES: Duration = Duration::from_secs(120);

/// The locks of one shift.
pub struct Locks {
    queues: Mutex<HashMap<Lock, Arc<Queue>>>,
    notify: Box<dyn Fn(String) + Send + Sync>,
}

#[derive(Default)]
struct Queue {
    turn: Arc<tokio::sync::Mutex<()>>,
    last_notice: Mutex<Option<Instant>>,
}

/// Dropping it frees the locks.
pub struct Held {
    _claims: Vec<Claim>,
}

struct Claim {
    _on_host: Option<OwnedFd>,
    _in_shift: OwnedMutexGuard<()>,
}

impl Locks {
    /// `notify` tells the user of a long wait.
    pub fn new(notify: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self {
            queues: Mutex::default(),
            notify: Box::new(notify),
        }
    }

    /// Waits for all the locks of these classes. The caller must hold none.
    pub async fn take(&self, classes: &[&TestClass]) -> Result<Held, Error> {
        let mut wanted = BTreeMap::new();
        for class in classes {
            for Lock { name, scope } in &class.locks {
                let name = name[..name.floor_char_boundary(MAX_LOCK_NAME_BYTES)].to_owned();
                let scope = *scope;
                wanted.entry(Lock { name, scope }).or_insert(&class.name);
            }
        }
        let mut claims = Vec::new();
        for (lock, class) in wanted {
            let queue = self.queue(&lock);
            claims.push(tokio::select! {
                claim = queue.claim(&lock) => claim.map_err(Error::host("take a lock"))?,
                never = self.tell_of_wait(&queue, &lock, class) => never,
            });
        }
        Ok(Held { _claims: claims })
    }

    fn queue(&self, lock: &Lock) -> Arc<Queue> {
        let mut queues = self.queues.lock().expect("no panic while locked");
        queues.entry(lock.clone()).or_default().clone()
    }

    async fn tell_of_wait(&self, queue: &Queue, lock: &Lock, class: &str) -> Claim {
        let since = Instant::now();
        loop {
            sleep(PATIENCE).await;
            let mut last = queue.last_notice.lock().expect("no panic while locked");
            if last.is_none_or(|it| it.elapsed() >= BETWEEN_NOTICES) {
                *last = Some(Instant::now());
                let (seconds, name) = (since.elapsed().as_secs(), &lock.name);
                (self.notify)(format!(
                    "{class} has waited {seconds} s for the lock {name}, which another class on its host holds"
                ));
            }
        }
    }
}

impl Queue {
    /// The coordinator keeps a job's lock from its other agents.
    async fn claim(&self, lock: &Lock) -> io::Result<Claim> {
        let in_shift = self.turn.clone().lock_owned().await;
        let on_host = match lock.scope {
            LockScope::Job => None,
            LockScope::Host => {
                let since = Instant::now();
                let held = tokio::select! {
                    held = wait_in_line(&lock.name) => held?,
                    held = pass_a_sleeper(&lock.name) => held?,
                };
                if since.elapsed() >= POLL {
                    sleep(HANDOVER).await;
                }
                Some(held)
            }
        };
        Ok(Claim {
            _on_host: on_host,
            _in_shift: in_shift,
        })
    }
}

/// Whoever is next in line says so, or a job that frees a lock would at once take it back.
async fn wait_in_line(name: &str) -> io::Result<OwnedFd> {
    let _place = occupy("furrow-next", name).await?;
    occupy("furrow-lock", name).await
}

/// The next in line may have been suspended, as by Ctrl-Z.
async fn pass_a_sleeper(name: &str) -> io::Result<OwnedFd> {
    loop {
        sleep(OVERTAKE).await;
        if let Some(held) = try_occupy("furrow-lock", name)? {
            return Ok(held);
        }
    }
}

async fn occupy(prefix: &str, name: &str) -> io::Result<OwnedFd> {
    loop {
        match try_occupy(prefix, name)? {
            Some(held) => return Ok(held),
            None => sleep(POLL).await,
        }
    }
}

/// An abstract socket's name reaches as far as a port does, whatever the user or the sandbox. It
/// goes with its process, and there is no folder for a job to plant links in or to fill.
#[cfg(target_os = "linux")]
fn try_occupy(prefix: &str, name: &str) -> io::Result<Option<OwnedFd>> {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};

    let address = SocketAddr::from_abstract_name(format!("{prefix}/{name}"))?;
    match UnixDatagram::bind_addr(&address) {
        Ok(socket) => {
            socket.shutdown(std::net::Shutdown::Both)?;
            Ok(Some(socket.into()))
        }
        Err(taken) if taken.kind() == io::ErrorKind::AddrInUse => Ok(None),
        Err(error) => Err(error),
    }
}

/// Only local runs come here, since an agent needs Linux.
#[cfg(not(target_os = "linux"))]
fn try_occupy(prefix: &str, name: &str) -> io::Result<Option<OwnedFd>> {
    let name = String::from_iter(name.bytes().map(|it| format!("{it:02x}")));
    let path = std::env::temp_dir().join(format!("{prefix}-{name}"));
    let file = std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file.into())),
        Err(std::fs::TryLockError::WouldBlock) => Ok(None),
        Err(std::fs::TryLockError::Error(error)) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use tokio::task::JoinSet;
    use tokio::time::timeout;

    use super::*;

    const MOMENT: Duration = Duration::from_millis(500);
    const AGES: Duration = Duration::from_secs(60);

    fn class(scope: LockScope, names: &[&str]) -> TestClass {
        let lock = |name| Lock {
            name: format!("{}-{name}", std::process::id()),
            scope,
        };
        TestClass {
            locks: names.iter().map(lock).collect(),
            ..TestClass::default()
        }
    }

    async fn is_free(locks: &Locks, class: &TestClass) -> bool {
        let taken = timeout(MOMENT, locks.take(&[class])).await;
        taken.map(Result::unwrap).is_ok()
    }

    #[tokio::test]
    async fn only_a_hosts_lock_holds_in_another_job() {
        let (one, other) = (Locks::new(drop), Locks::new(drop));
        for scope in [LockScope::Host, LockScope::Job] {
            let class = class(scope, &["../a\0b", &"é".repeat(500), &"é".repeat(501)]);
            let held = one.take(&[&class, &class]).await.unwrap();
            assert!(!is_free(&one, &class).await);
            assert_eq!(is_free(&other, &class).await, scope == LockScope::Job);
            drop(held);
            assert!(is_free(&other, &class).await && is_free(&one, &class).await);
        }
    }

    #[tokio::test]
    async fn locks_named_in_opposite_orders_do_not_deadlock() {
        let mut jobs = JoinSet::new();
        for names in [["x", "y"], ["y", "z"], ["z", "x"], ["y", "x"]] {
            jobs.spawn(async move {
                let (locks, class) = (Locks::new(drop), class(LockScope::Host, &names));
                for _ in 0..3 {
                    let _held = locks.take(&[&class]).await.unwrap();
                    sleep(POLL).await;
                }
            });
        }
        assert!(timeout(AGES, jobs.join_all()).await.is_ok());
    }

    #[tokio::test]
    async fn a_waiter_that_is_suspended_does_not_block_a_free_lock() {
        let class = class(LockScope::Host, &["asleep"]);
        let _place = occupy("furrow-next", &class.locks[0].name).await.unwrap();
        let locks = Locks::new(drop);
        assert!(timeout(AGES, locks.take(&[&class])).await.unwrap().is_ok());
    }

    #[tokio::test]
    async fn a_job_that_waits_goes_before_the_holders_next_class() {
        let (busy, other) = (Locks::new(drop), Locks::new(drop));
        let class = class(LockScope::Host, &["fair"]);
        let classes = [&class];
        let held = busy.take(&classes).await.unwrap();
        let mut waiting = std::pin::pin!(other.take(&classes));
        assert!(timeout(MOMENT, &mut waiting).await.is_err());
        drop(held);
        assert!(!is_free(&busy, &class).await);
        assert!(timeout(AGES, waiting).await.unwrap().is_ok());
    }
}
