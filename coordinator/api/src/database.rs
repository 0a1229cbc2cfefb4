//! Reaches a database that may still be starting.

use std::path::Path;
use std::time::{Duration, Instant};

use furrow_coordinator::{Coordinator, Error, Settings};

use crate::Arguments;

const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);
/// PostgreSQL's classes of error for a broken connection, a lack of resources, and a server that
/// is starting or stopping.
const PASSING_ERROR_CLASSES: [&str; 3] = ["08", "53", "57"];

pub async fn open(arguments: &Arguments, home: &Path) -> Result<Coordinator, Error> {
    let settings = || Settings {
        lease: arguments.lease,
        unmatched_limit: arguments.unmatched_limit,
    };
    let Some(url) = &arguments.database_url else {
        return Coordinator::local(home, settings()).await;
    };
    let began = Instant::now();
    loop {
        match Coordinator::connect(url, settings()).await {
            Err(error) if !is_misconfigured(&error) && began.elapsed() < PATIENCE => {
                tracing::warn!(%error, "waiting for the database");
                tokio::time::sleep(PAUSE).await;
            }
            outcome => return outcome,
        }
    }
}

/// Whether waiting cannot help, as with a wrong password.
pub fn is_misconfigured(error: &Error) -> bool {
    let Error::Open { cause, .. } = error else {
        return false;
    };
    let first: &(dyn std::error::Error + 'static) = cause.as_ref();
    let mut causes = std::iter::successors(Some(first), |&it| it.source());
    !causes.any(|it| it.downcast_ref().is_some_and(may_pass))
}

fn may_pass(error: &sqlx::Error) -> bool {
    match error {
        // rustls reports a certificate that it does not trust as invalid data.
        sqlx::Error::Io(error) => error.kind() != std::io::ErrorKind::InvalidData,
        sqlx::Error::PoolTimedOut => true,
        sqlx::Error::Database(error) => (error.code())
            .is_some_and(|code| PASSING_ERROR_CLASSES.iter().any(|it| code.starts_with(it))),
        _ => false,
    }
}
