//! The process in a cell that runs a job's JVMs. Its standard input is a socket to the daemon.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc as blocking};

use furrow_agent::{Agent, Home, Keeper, Standby};
use furrow_protocol::{Link, Orders, Report, Trouble, Usage};
use rustix::fs::Access;
use tokio::sync::{Notify, mpsc};

use crate::channel::{self, Assignment, FromHost, Opening, Outbox, ToHost};
use crate::linux;

/// A job of this size wins back the second that it waits for a class data archive.
const CLASSES_WORTH_A_WAIT: usize = 100;

type Inbox = mpsc::UnboundedReceiver<ToHost>;

struct Daemon {
    outbox: Outbox,
    orders: tokio::sync::Mutex<mpsc::UnboundedReceiver<Orders>>,
    kept: Mutex<blocking::Receiver<bool>>,
    leave: Arc<Notify>,
}

pub fn run() -> io::Result<()> {
    // Tests run as the same user, and must not speak to the daemon in this process's name.
    linux::seal_process()?;
    let (to_inbox, mut inbox) = mpsc::unbounded_channel();
    let (to_orders, orders) = mpsc::unbounded_channel();
    let (to_kept, kept) = blocking::channel();
    let leave = Arc::new(Notify::new());
    let must_leave = leave.clone();
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let (outbox, _line) = channel::open(socket.into(), move |message, _, _| match message {
        ToHost::Orders(orders) => to_orders.send(orders).is_ok(),
        ToHost::Kept(is_kept) => to_kept.send(is_kept).is_ok(),
        ToHost::Leave => {
            must_leave.notify_one();
            true
        }
        other => to_inbox.send(other).is_ok(),
    })?;
    let daemon = Arc::new(Daemon {
        outbox,
        orders: orders.into(),
        kept: kept.into(),
        leave,
    });

    let runtime = tokio::runtime::Runtime::new()?;
    let mut usage = Usage::default();
    let ended = runtime.block_on(work(&daemon, &mut inbox, &mut usage));
    // This waits for the rewritten classes to be handed over.
    drop(runtime);
    let trouble = ended.as_ref().err().map(Trouble::from);
    daemon.outbox.send(&FromHost::Done { usage, trouble });
    while inbox.blocking_recv().is_some() {}
    Ok(())
}

async fn work(
    daemon: &Arc<Daemon>,
    inbox: &mut Inbox,
    usage: &mut Usage,
) -> Result<(), furrow_agent::Error> {
    let mut standby = None;
    let mut next = inbox.recv().await;
    let assignment = loop {
        match next {
            Some(ToHost::Prepare(assignment)) => break assignment,
            Some(ToHost::Probe(paths)) => {
                let readable = paths.into_iter().filter(|it| can_use(it)).collect();
                daemon.outbox.send(&FromHost::Readable(readable));
            }
            Some(ToHost::StandBy(assignment, opening)) => tokio::select! {
                started = stand_by(daemon, assignment, opening) => standby = started,
                message = inbox.recv() => {
                    next = message;
                    continue;
                }
            },
            _ => return Ok(()),
        }
        next = inbox.recv().await;
    };

    let sizes = assignment.suite_sizes.iter().copied().enumerate();
    let largest = sizes.max_by_key(|&(_, size)| size);
    let mut agent = agent(daemon, assignment, standby)?;
    // No test has run here yet, so none can have had a hand in the archive.
    if let Some((suite, CLASSES_WORTH_A_WAIT..)) = largest {
        agent.train(suite).await;
    }
    let has_standby = agent.has_standby();
    daemon.outbox.send(&FromHost::Ready { has_standby });
    let Some(ToHost::Serve(shift)) = inbox.recv().await else {
        return Ok(());
    };
    let served = agent.serve(daemon.clone(), &shift, daemon.leave.notified());
    let served = served.await;
    *usage = agent.usage();
    served
}

/// Without a standby the next job only starts slower, and finds any fault for itself.
async fn stand_by(
    daemon: &Arc<Daemon>,
    assignment: Assignment,
    opening: Opening,
) -> Option<Standby> {
    let agent = agent(daemon, assignment, None).ok()?;
    agent.train(opening.suite).await;
    agent.stand_by(opening.suite, opening.is_brief)
}

fn agent(
    daemon: &Arc<Daemon>,
    assignment: Assignment,
    standby: Option<Standby>,
) -> Result<Agent, furrow_agent::Error> {
    let home = Home::kept_by(daemon.clone(), assignment.shelf, assignment.scratch);
    Agent::confined(home, assignment.job.into(), assignment.suite_sizes, standby)
}

impl Link for Daemon {
    type Error = io::Error;

    async fn report(&self, report: Report) -> io::Result<Orders> {
        let mut orders = self.orders.lock().await;
        self.outbox.send(&FromHost::Report(report));
        let answer = orders.recv().await;
        answer.ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}

impl Keeper for Daemon {
    fn keep(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let kept = self.kept.lock().expect("no panic while locked");
        let name = name.to_owned();
        let message = FromHost::Keep { name };
        self.outbox.send_with(&message, contents.to_owned());
        match kept.recv() {
            Ok(true) => Ok(()),
            _ => Err(io::Error::other("the agent did not keep the file")),
        }
    }
}

/// To connect to a socket is to write to it.
fn can_use(path: &Path) -> bool {
    let is_socket = path.metadata().is_ok_and(|it| it.file_type().is_socket());
    let right = if is_socket {
        Access::WRITE_OK
    } else {
        Access::READ_OK
    };
    rustix::fs::access(path, right).is_ok()
}
