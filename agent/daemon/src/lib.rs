//! Joins a host to a farm, and confines the jobs that it gets.
//!
//! The daemon holds the token, and neither parses nor runs submitted code. For that it starts a
//! *cell*: a workspace with the job's files, and confined processes that have no token.

mod arguments;
mod cache;
mod cell;
mod channel;
mod confinement;
mod disk;
mod farm;
mod host;
mod jdks;
mod job_user;
mod linux;
mod metrics;
mod outputs;
mod premises;
mod remap;
mod sandbox;
mod service;
mod shelf;
mod shift;
mod standby;
mod transfer;
mod tree;
mod warden;
mod workspace;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

pub use crate::arguments::Arguments;
use crate::service::Service;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error(transparent)]
    Farm(#[from] furrow_client::Error),
    #[error("cannot {action}: {cause}")]
    Host { action: String, cause: io::Error },
    #[error("stopped by a second signal")]
    Killed,
}

impl Error {
    /// Whether the agent's settings are at fault, and not its host or the farm.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Settings(_) => true,
            Self::Farm(error) => error.is_usage(),
            Self::Host { .. } | Self::Killed => false,
        }
    }

    fn host(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        let action = action.into();
        move |cause| Self::Host { action, cause }
    }
}

/// Works for the farm until a signal has drained the agent, or the farm turns it away.
pub async fn run(arguments: Arguments, home: PathBuf) -> Result<(), Error> {
    let listen = |kind| signal(kind).map_err(Error::host("listen for signals"));
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut next_signal = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let (drain, is_draining) = watch::channel(false);
    let signals = async {
        next_signal().await;
        tracing::info!("draining: running classes will finish, unless a second signal comes");
        drain.send_replace(true);
        next_signal().await;
    };
    let service = Service::open(arguments, &home, is_draining).await?;
    tokio::select! {
        ended = service.run() => ended,
        () = signals => Err(Error::Killed),
    }
}

/// The processes of a cell, which the daemon starts as `furrow host`.
pub fn host() -> ExitCode {
    let ended = match std::env::var(warden::ORDERS_VARIABLE) {
        Ok(orders) => warden::run(&orders),
        Err(_) => host::run(),
    };
    ended.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
