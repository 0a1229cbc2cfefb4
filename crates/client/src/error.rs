//! Why a call to the farm failed.

use std::error::Error as StdError;
use std::io;
use std::iter::successors;
use std::path::PathBuf;

use furrow_protocol::ProblemDetails;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The address, the token or the certificates cannot be used.
    #[error("{0}")]
    Settings(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// An answer that another try would not change.
    #[error("the farm refused: {}", describe(.0))]
    Refused(ProblemDetails),
    /// The last of the failures that were worth another try.
    #[error("the farm is not available: {0}")]
    Unavailable(String),
    #[error("the farm's answer makes no sense: {0}")]
    Garbled(String),
}

impl Error {
    /// Whether the caller's settings or input are at fault, and not the farm.
    pub fn is_usage(&self) -> bool {
        !matches!(self, Self::Unavailable(_) | Self::Garbled(_))
    }

    /// The HTTP status of a refusal.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(problem) => Some(problem.status),
            _ => None,
        }
    }

    pub(crate) fn from_problem(problem: ProblemDetails) -> Self {
        match problem.status {
            408 | 429 | 500.. => Self::Unavailable(describe(&problem)),
            _ => Self::Refused(problem),
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let causes = || successors(Some(&error as &(dyn StdError + 'static)), |&it| cause(it));
        let root = causes().last().map(ToString::to_string).unwrap_or_default();
        let place = error.url().map(|url| url.origin().ascii_serialization());
        let text = place.map_or_else(|| root.clone(), |place| format!("{place}: {root}"));
        // This is how a TLS handshake is turned down, as opposed to cut off.
        let is_rejection = |it: &(dyn StdError + 'static)| {
            it.downcast_ref::<io::Error>().map(io::Error::kind) == Some(io::ErrorKind::InvalidData)
        };
        if error.is_connect() && causes().any(is_rejection) {
            Self::Settings(format!(
                "{text}; if the farm's certificate is a private one, name its issuer with --ca-file"
            ))
        } else if error.is_builder() {
            Self::Settings(text)
        } else {
            Self::Unavailable(text)
        }
    }
}

/// Unlike `source`, this does not skip the error that an I/O error wraps.
fn cause<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => Some(wrapper.get_ref()?),
        None => error.source(),
    }
}

fn describe(problem: &ProblemDetails) -> String {
    match &*problem.detail {
        "" => format!("{} (HTTP {})", problem.title, problem.status),
        detail => format!("{detail} (HTTP {})", problem.status),
    }
}
