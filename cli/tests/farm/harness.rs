//! A farm for one test.

#![allow(dead_code, reason = "it offers each test more than that test needs")]

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use furrow_testbed::{Postgres, free_port, secret};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use crate::harness_http::Call;
pub use crate::harness_server::Server;
use crate::support::{self, Corpus, Run};

/// Farms share a server, each with a database of its own. It ends with the process.
static SHARED_POSTGRES: LazyLock<Arc<Postgres>> = LazyLock::new(|| Arc::new(Postgres::start()));

/// Coordinators on one database and one folder of files. Agents belong to whoever starts them.
pub struct Farm {
    pub coordinators: Vec<Server>,
    /// The first coordinator's, unless a test puts a proxy in its place. Agents and commands use it.
    pub url: String,
    pub tokens: Tokens,
    pub database_url: String,
    pub postgres: Arc<Postgres>,
    names: AtomicU32,
    dir: TempDir,
}

#[derive(Default)]
pub struct Tokens {
    pub admin: String,
    pub submit: String,
    pub read: String,
    pub agent: String,
}

impl Farm {
    /// One coordinator with default settings, a token of each role, and no agent.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// As [`Self::start`], with these flags for the coordinator.
    pub fn with(flags: &[&str]) -> Self {
        let mut farm = Self::empty();
        farm.add_coordinator(flags);
        farm
    }

    /// A database and an admin token, but no coordinator yet.
    pub fn empty() -> Self {
        Self::empty_on(SHARED_POSTGRES.clone())
    }

    /// As [`Self::empty`], on a server that the test may crash.
    pub fn empty_on(postgres: Arc<Postgres>) -> Self {
        Self {
            coordinators: Vec::new(),
            url: String::new(),
            tokens: Tokens {
                admin: secret(),
                ..Tokens::default()
            },
            database_url: postgres.new_database(),
            postgres,
            names: AtomicU32::new(0),
            dir: TempDir::with_prefix("furrow farm ").unwrap(),
        }
    }

    /// A path in the farm's own folder. The coordinators' files are under `files`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The home of a process that is yet to start.
    pub fn new_home(&self, kind: &str) -> PathBuf {
        let number = self.names.fetch_add(1, Ordering::Relaxed);
        self.path(&format!("{kind}-{number}"))
    }

    /// A replica's command. Its settings are in the environment, so `flags` override them.
    pub fn coordinator_command(&self, flags: &[&str]) -> Command {
        let mut command = support::furrow(&self.new_home("coordinator"));
        command.arg("coordinator").args(flags);
        command.env("FURROW_LISTEN", format!("127.0.0.1:{}", free_port()));
        command.env("FURROW_DATABASE_URL", &self.database_url);
        command.env("FURROW_FILES", self.path("files"));
        command.env("FURROW_ADMIN_TOKEN", &self.tokens.admin);
        command
    }

    pub fn add_coordinator(&mut self, flags: &[&str]) {
        self.adopt_coordinator(Server::coordinator(self.coordinator_command(flags)));
    }

    /// The first one gives the farm its address and its tokens.
    pub fn adopt_coordinator(&mut self, coordinator: Server) {
        let url = coordinator.url();
        self.coordinators.push(coordinator);
        if self.url.is_empty() {
            self.url = url;
            self.tokens.submit = self.new_token("submit");
            self.tokens.read = self.new_token("read");
            self.tokens.agent = self.new_token("agent");
        }
    }

    pub fn new_token(&self, role: &str) -> String {
        let call = self.call("POST", "/tokens").json(&json!({ "role": role }));
        let token = call.send().expect_status(201).json();
        token["secret"].as_str().unwrap().to_owned()
    }

    /// An agent's command: a new home, JDK 17, and one worker unless `flags` say otherwise.
    pub fn agent_command(&self, flags: &[&str]) -> Command {
        let mut command = support::furrow(&self.new_home("agent"));
        command.args(["agent", "--farm", &self.url]).args(flags);
        if !flags.contains(&"--workers") {
            command.args(["--workers", "1"]);
        }
        if !flags.contains(&"--java-home") {
            command.arg("--java-home").arg(support::jdk(17));
        }
        command.env("FURROW_TOKEN", &self.tokens.agent);
        command
    }

    /// A registered agent, which is killed when it is dropped.
    #[must_use]
    pub fn agent(&self, flags: &[&str]) -> Server {
        Server::agent(self.agent_command(flags))
    }

    /// `furrow ARGUMENTS --farm URL`, with the submit token.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = support::furrow(&self.path("client"));
        command.current_dir(self.dir.path()).args(arguments);
        self.aim(command)
    }

    /// [`Corpus::command`] on this farm, with the submit token.
    pub fn run_command(&self, corpus: &Corpus, arguments: &[&str]) -> Command {
        self.aim(corpus.command(arguments))
    }

    pub fn run(&self, corpus: &Corpus, arguments: &[&str]) -> Run {
        Run::of(&mut self.run_command(corpus, arguments))
    }

    fn aim(&self, mut command: Command) -> Command {
        command.args(["--farm", &self.url]);
        command.env("FURROW_TOKEN", &self.tokens.submit);
        command
    }

    /// A request for a path under `/api/v1`, with the admin token unless it is given another.
    pub fn call(&self, method: &str, path: &str) -> Call {
        Call::new(method, &format!("{}/api/v1{path}", self.url)).token(&self.tokens.admin)
    }

    /// The JSON at a path under `/api/v1`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path).send().expect_status(200).json()
    }

    /// The rows that `sql` gives in the farm's database.
    pub fn query(&self, sql: &str) -> Vec<Vec<String>> {
        self.postgres.query(&self.database_url, sql)
    }
}

/// The sum of the series at a server's `/metrics` that start with `series`, which is a whole name and
/// perhaps labels: `furrow_jobs_total` or `furrow_jobs_total{state="passed"}`.
#[track_caller]
pub fn metric(server: &Server, series: &str) -> f64 {
    let text = server.metrics();
    let matches = |name: &str| name == series || name.split('{').next() == Some(series);
    let samples = text.lines().filter_map(|line| line.rsplit_once(' '));
    samples
        .filter(|(name, _)| matches(name))
        .map(|(_, value)| value.parse::<f64>().unwrap())
        .sum()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// `command`, with its environment, as the last arguments of `wrapper`.
pub fn wrapped(mut wrapper: Command, command: &Command) -> Command {
    wrapper.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapper.env(name, value),
            None => wrapper.env_remove(name),
        };
    }
    wrapper
}

/// A file of the project.
pub fn checkout(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
