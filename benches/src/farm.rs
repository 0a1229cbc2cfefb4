//! A farm of real processes on this machine.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use furrow_client::{Client, Connection};
use furrow_jvm::ProcessGroup;
use furrow_testbed::{Postgres, secret};

use crate::{Bench, process};

pub struct Farm {
    pub url: String,
    pub admin_token: String,
    pub agent_token: String,
    servers: Vec<Child>,
    group: ProcessGroup,
    pub postgres: Postgres,
}

impl Farm {
    /// A coordinator on a new Postgres, and agents with one slot each. Their homes and logs replace
    /// what is in `folder`.
    pub fn start(bench: &Bench, folder: &Path, agents: usize) -> Result<Self> {
        process::empty_folder(folder)?;
        let mut farm = Self {
            url: String::new(),
            admin_token: secret(),
            agent_token: secret(),
            servers: Vec::new(),
            group: ProcessGroup::new()?,
            postgres: Postgres::start(),
        };
        let mut coordinator = Command::new(&bench.furrow);
        coordinator
            .args(["coordinator", "--listen", "127.0.0.1:0"])
            .env("FURROW_DATABASE_URL", farm.postgres.url())
            .env("FURROW_ADMIN_TOKEN", &farm.admin_token)
            .env("FURROW_AGENT_TOKEN", &farm.agent_token);
        farm.url = farm.serve(coordinator, &folder.join("coordinator"), "listening on ")?;
        for number in 1..=agents {
            let mut agent = Command::new(&bench.furrow);
            agent
                .args(["agent", "--workers", "1", "--farm", &farm.url])
                .env("FURROW_TOKEN", &farm.agent_token);
            let home = folder.join(format!("agent-{number}"));
            farm.serve(agent, &home, "registered as ")?;
        }
        Ok(farm)
    }

    /// Sends a `furrow run` here.
    pub fn receive(&self, run: &mut Command) {
        run.env("FURROW_FARM", &self.url)
            .env("FURROW_TOKEN", &self.admin_token);
    }

    pub fn client(&self, token: &str) -> Result<Client> {
        let connection = Connection {
            farm: Some(self.url.clone()),
            ..Connection::default()
        };
        Ok(Client::with_token(&connection, token)?)
    }

    /// The one number that the query gives.
    pub fn number(&self, sql: &str) -> Result<f64> {
        let rows = self.postgres.query(&self.postgres.url(), sql);
        (rows.concat().concat().parse()).with_context(|| format!("no number from {sql}"))
    }

    /// Waits for the line that starts with `ready`, and gives the rest of it.
    fn serve(&mut self, mut command: Command, home: &Path, ready: &str) -> Result<String> {
        let log = home.with_extension("log");
        command
            .env("FURROW_HOME", home)
            .stdout(Stdio::piped())
            .stderr(File::create(&log)?);
        self.group.adopt(&mut command);
        let server = self.servers.push_mut(command.spawn()?);
        let lines = BufReader::new(server.stdout.as_mut().expect("piped above")).lines();
        let said = |line: String| line.strip_prefix(ready).map(str::to_owned);
        let rest = lines.map_while(Result::ok).find_map(said);
        rest.with_context(|| format!("a server did not start: see {}", log.display()))
    }
}

impl Drop for Farm {
    fn drop(&mut self) {
        self.group.kill();
        for server in &mut self.servers {
            let _ = server.wait();
        }
    }
}
