//! What the tests of agents share.

use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::harness::{Farm, Server, is_root, metric};
use crate::support::{Corpus, eventually};

pub const WITH_METRICS: [&str; 2] = ["--metrics-listen", "127.0.0.1:0"];

/// Only root can run jobs as another user.
pub fn confinements() -> &'static [&'static str] {
    if is_root() {
        &["sandbox", "user"]
    } else {
        &["sandbox"]
    }
}

pub fn confined_corpus() -> Corpus {
    Corpus::compile(&["farm/confined"], 17, "junit5")
}

pub fn confined_agent(farm: &Farm, confinement: &str) -> Command {
    farm.agent_command(&[&WITH_METRICS[..], &["--confine", confinement]].concat())
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Waits until the agent has put away so many shifts, and has asked for its next standby.
pub fn wait_for_shifts(agent: &Server, count: u32) {
    let ended = || metric(agent, "furrow_agent_shifts_total") >= count.into();
    eventually("the agent ended its shift", ended);
}

/// A run of `HeldTest`, which goes on until its connection is dropped.
pub struct Held {
    pub run: Server,
    gate: TcpListener,
}

impl Held {
    pub fn start(farm: &Farm, corpus: &Corpus) -> Self {
        let gate = TcpListener::bind("127.0.0.1:0").unwrap();
        gate.set_nonblocking(true).unwrap();
        let flag = format!("--jvm-arg=-Dgate={}", gate.local_addr().unwrap().port());
        let arguments = ["--test", "HeldTest", "--fetch", "out", &flag];
        let run = Server::spawn(farm.run_command(corpus, &arguments));
        Self { run, gate }
    }

    pub fn wait_for_test(&self) -> TcpStream {
        let connection = std::cell::OnceCell::new();
        let accepted = || {
            self.gate
                .accept()
                .is_ok_and(|(it, _)| connection.set(it).is_ok())
        };
        eventually("the test began", accepted);
        connection.into_inner().unwrap()
    }
}
