//! The first process of a cell. It starts the host, and leaves no descendant behind.
//!
//! Tests cannot end it: it is either a sandbox's first process, or root.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

use crate::job_user::Owner;
use crate::linux;

/// Makes `furrow host` a warden. It holds, as JSON, who the host is to be if not the same user.
pub const ORDERS_VARIABLE: &str = "FURROW_WARDEN";
/// This leads to the running binary even after an upgrade has replaced it.
pub const OWN_BINARY: &str = "/proc/self/exe";

pub fn run(orders: &str) -> io::Result<()> {
    linux::seal_process()?;
    linux::hold_descendants()?;
    let mut command = Command::new(OWN_BINARY);
    command.arg0("furrow").arg("host");
    command.env_remove(ORDERS_VARIABLE).stdout(Stdio::null());
    if let Some(Owner { uid, gid }) = serde_json::from_str(orders)? {
        command.uid(uid).gid(gid);
    }
    let host = Pid::from_child(&command.spawn()?);
    thread::Builder::new().spawn(|| {
        wait_for_hangup();
        kill_children();
    })?;
    let status = loop {
        match retry_on_intr(|| wait(WaitOptions::empty()))? {
            Some((process, status)) if process == host => break status,
            _an_orphan => {}
        }
    };
    // The children of each that dies come here in turn.
    while let Ok(reaped) = wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            kill_children();
            thread::sleep(Duration::from_millis(1));
        }
    }
    match status.terminating_signal() {
        Some(signal) => Err(io::Error::other(format!("it died of signal {signal}"))),
        None => Ok(()),
    }
}

/// The standard input is the socket to the daemon, which closes however the daemon ends.
fn wait_for_hangup() {
    let socket = io::stdin();
    let _ = retry_on_intr(|| poll(&mut [PollFd::new(&socket, PollFlags::empty())], None));
}

fn kill_children() {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
    for child in processes.filter(|&it| parent_of(it) == Some(getpid())) {
        let _ = kill_process(child, Signal::KILL);
    }
}

fn parent_of(process: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{}/stat", process.as_raw_pid())).ok()?;
    // A process chooses its own name, which may hold anything.
    let stat = String::from_utf8_lossy(&stat);
    let (_, after_name) = stat.rsplit_once(')')?;
    Pid::from_raw(after_name.split_whitespace().nth(1)?.parse().ok()?)
}
