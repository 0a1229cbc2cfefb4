//! The flags of `furrow agent`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::value_parser;
use furrow_client::Connection;
use furrow_protocol::MAX_WORKERS;

#[derive(clap::Args, Debug)]
#[group(id = "agent")]
pub struct Arguments {
    #[command(flatten)]
    pub(crate) connection: Connection,
    /// How many classes to run at once [default: the number of cores]
    #[arg(long, value_name = "N", env = "FURROW_WORKERS", value_parser = value_parser!(u32).range(1..=MAX_WORKERS as i64))]
    pub(crate) workers: Option<u32>,
    /// What people see the agent as [default: the host's name]
    #[arg(long, env = "FURROW_AGENT_NAME")]
    pub(crate) name: Option<String>,
    /// Something that jobs may require, such as docker
    #[arg(long, env = "FURROW_AGENT_LABELS", value_delimiter = ',')]
    pub(crate) label: Vec<String>,
    /// A JDK to offer [default: those in JAVA_HOME, on the PATH and in /usr/lib/jvm]
    #[arg(long, value_name = "DIR", env = "FURROW_JAVA_HOME")]
    pub(crate) java_home: Vec<PathBuf>,
    /// How much to keep on disk between jobs
    #[arg(long, value_name = "SIZE", env = "FURROW_CACHE_SIZE", default_value = "10g", value_parser = parse_size)]
    pub(crate) cache_size: u64,
    /// How to keep jobs from the token, the caches and each other
    #[arg(
        long,
        value_name = "HOW",
        env = "FURROW_CONFINE",
        default_value = "auto"
    )]
    pub(crate) confine: Confine,
    /// Who runs jobs if the agent is root [default: nobody in a sandbox, else an id without an account]
    #[arg(long, value_name = "NAME|UID[:GID]", env = "FURROW_JOB_USER")]
    pub(crate) job_user: Option<String>,
    /// If jobs cannot be confined, run them with the agent's own rights
    #[arg(long, env = "FURROW_TRUST_JOBS", value_parser = BoolishValueParser::new())]
    pub(crate) trust_jobs: bool,
    /// A folder, file or socket that jobs need, such as Docker's. A sandbox shows it read-only
    #[arg(
        long,
        value_name = "PATH",
        env = "FURROW_EXPOSE",
        value_delimiter = ':'
    )]
    pub(crate) expose: Vec<PathBuf>,
    /// A variable for jobs. Without a value, it has the agent's own
    #[arg(long, value_name = "NAME[=VALUE]", env = "FURROW_JOB_ENV")]
    pub(crate) job_env: Vec<String>,
    /// Serve /metrics and /healthz here
    #[arg(long, value_name = "ADDR", env = "FURROW_METRICS_LISTEN")]
    pub(crate) metrics_listen: Option<SocketAddr>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confine {
    /// A sandbox if one can be had, and otherwise another user
    Auto,
    /// A bubblewrap sandbox
    Sandbox,
    /// Another user. The agent must be root
    User,
}

fn parse_size(text: &str) -> Result<u64, String> {
    furrow_agent::parse_size(text).ok_or_else(|| "give a size such as 500m or 10g".to_owned())
}
