use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, ErrorKind};

use furrow_protocol::Digest;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot keep files in {location}: {reason}")]
    Open { location: String, reason: String },
    #[error(transparent)]
    Coordinator(#[from] furrow_coordinator::Error),
    #[error("upload the missing {what} first")]
    Missing {
        what: &'static str,
        digests: Vec<Digest>,
    },
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error(
        "the farm's store has lost a file of this job: submit it again, which uploads the file"
    )]
    Lost,
    #[error("the farm's store for files is full")]
    Full,
    #[error("the upload took too long")]
    TooSlow,
    /// The cause names paths and hosts, so it is for the log only.
    #[error("the farm's store for files failed")]
    Store(#[source] object_store::Error),
}

impl Error {
    pub(crate) fn too_many(what: &str, limit: impl Display) -> Self {
        Self::TooLarge(format!("the limit on {what} is {limit}"))
    }

    pub(crate) fn wrong_size(digest: Digest, claimed: u64, size: u64) -> Self {
        Self::Invalid(format!("the file {digest} has {size} bytes, not {claimed}"))
    }

    pub(crate) fn wrong_digest(claimed: Digest, digest: Digest) -> Self {
        Self::Invalid(format!(
            "what was sent as {claimed} has the SHA-256 {digest}"
        ))
    }

    pub(crate) fn unless_all_held(
        what: &'static str,
        named: BTreeSet<Digest>,
        is_held: impl Fn(&Digest) -> bool,
    ) -> Result<(), Self> {
        let digests: Vec<_> = named.into_iter().filter(|it| !is_held(it)).collect();
        match digests.is_empty() {
            true => Ok(()),
            false => Err(Self::Missing { what, digests }),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        furrow_coordinator::Error::Database(error).into()
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        let first: &(dyn std::error::Error + 'static) = &error;
        let is_full = std::iter::successors(Some(first), |&it| it.source())
            .filter_map(|it| it.downcast_ref().map(io::Error::kind))
            .any(|it| matches!(it, ErrorKind::StorageFull | ErrorKind::QuotaExceeded));
        match is_full {
            true => Self::Full,
            false => Self::Store(error),
        }
    }
}
