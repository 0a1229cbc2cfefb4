//! What can stop a run, and the exit status that each cause gives.

use std::path::PathBuf;

/// Scripts rely on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed = 0,
    Failed = 1,
    BadInput = 2,
    HostFailed = 3,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(&'static str),
    #[error("{}: {cause}", path.display())]
    File {
        path: PathBuf,
        cause: Box<dyn std::error::Error>,
    },
    #[error("no tests found: {0}")]
    NoTests(String),
    #[error(transparent)]
    Build(#[from] furrow_build::Error),
    #[error(transparent)]
    Agent(#[from] furrow_agent::Error),
    #[error(transparent)]
    Coordinator(#[from] furrow_coordinator::Error),
    #[error(transparent)]
    Report(#[from] furrow_report::Error),
    #[error("cannot start: {0}")]
    Runtime(std::io::Error),
}

impl Error {
    pub fn status(&self) -> Status {
        match self {
            Self::Build(error) if error.is_after_tests() => Status::Failed,
            Self::Usage(_) | Self::File { .. } | Self::NoTests(_) | Self::Build(_) => {
                Status::BadInput
            }
            Self::Agent(furrow_agent::Error::Start(_)) => Status::BadInput,
            Self::Agent(_) | Self::Coordinator(_) | Self::Report(_) | Self::Runtime(_) => {
                Status::HostFailed
            }
        }
    }
}
