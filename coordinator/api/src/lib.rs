//! Serves the coordinator over HTTP.
//!
//! A request passes `observe` (metrics, logs, panics), then `guard` (token, role, rate), and only
//! then reaches a handler in `routes`, which holds no logic but the translation to and from HTTP.

mod app;
mod arguments;
mod database;
mod extract;
mod guard;
mod limits;
mod listener;
mod observe;
mod openapi;
mod pace;
mod problem;
mod routes;
mod sealed;
mod server;
mod tokens;

use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

pub use crate::arguments::Arguments;
pub use crate::sealed::scan;
pub use crate::server::Server;
pub use crate::tokens::seed::Seeds;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error(transparent)]
    Coordinator(#[from] furrow_coordinator::Error),
    #[error(transparent)]
    Files(#[from] furrow_files::Error),
    #[error("a background task stopped: {0}")]
    Task(#[from] tokio::task::JoinError),
}

impl Error {
    /// Whether other settings would help, rather than another try.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Usage(_) => true,
            Self::Coordinator(error) => database::is_misconfigured(error),
            Self::Files(error) => !matches!(error, furrow_files::Error::Coordinator(_)),
            Self::Io { .. } | Self::Task(_) => false,
        }
    }

    fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        let action = action.into();
        |cause| Self::Io { action, cause }
    }
}

/// Serves until SIGTERM or SIGINT.
pub async fn serve(arguments: Arguments, home: PathBuf) -> Result<(), Error> {
    allow_more_open_files();
    let mut stop = pin!(stop_signal().map_err(Error::io("listen for signals"))?);
    let server = tokio::select! {
        server = Server::start(arguments, Seeds::from_environment(), home) => server?,
        () = &mut stop => return Ok(()),
    };
    // A closed standard output is no reason to stop a server.
    writeln!(io::stdout(), "listening on {}", server.url()).ok();
    server.run(stop).await
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Each agent holds a connection, and the usual soft limit is 1,024.
fn allow_more_open_files() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
