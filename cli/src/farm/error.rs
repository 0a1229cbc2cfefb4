//! What can go wrong between the command line and a farm.

use std::io;
use std::path::PathBuf;

use crate::error::Status;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Client(#[from] furrow_client::Error),
    #[error(transparent)]
    Shipment(#[from] furrow_shipment::Error),
    #[error("{0} changed while it was being sent; run again")]
    Changed(String),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error(
        "lost track of job {job}, which may still run: {cause}\nPick it up with: furrow wait {job} --farm {farm}"
    )]
    Lost {
        job: i64,
        farm: String,
        cause: furrow_client::Error,
    },
    #[error("job {0} was cancelled")]
    Cancelled(i64),
    /// The job's own settings kept it from running.
    #[error("{0}")]
    Invalid(String),
    /// The farm could not give every class a verdict.
    #[error("{0}")]
    Unfinished(String),
}

impl Error {
    pub fn status(&self) -> Status {
        match self {
            Self::Client(error) if error.is_usage() => Status::BadInput,
            Self::Usage(_) | Self::Shipment(_) | Self::Changed(_) | Self::Invalid(_) => {
                Status::BadInput
            }
            Self::Cancelled(_) => Status::Interrupted,
            Self::Client(_) | Self::Write { .. } | Self::Lost { .. } | Self::Unfinished(_) => {
                Status::HostFailed
            }
        }
    }

    pub(super) fn garbled(what: impl ToString) -> Self {
        furrow_client::Error::Garbled(what.to_string()).into()
    }
}
