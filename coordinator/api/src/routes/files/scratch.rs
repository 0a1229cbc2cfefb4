//! Room on this replica's own disk for the length of a request.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use axum::http::StatusCode;
use furrow_files::GRACE;
use tempfile::TempDir;

use crate::problem::Problem;

pub async fn new_folder(home: PathBuf) -> Result<TempDir, Problem> {
    let made = tokio::task::spawn_blocking(move || folder(&home)).await;
    made.map_err(Problem::internal)?.map_err(trouble)
}

/// It is under `home`, since the system's temporary folder may be memory. This blocks.
pub fn folder(home: &Path) -> io::Result<TempDir> {
    let parent = std::path::absolute(home.join("scratch"))?;
    fs::create_dir_all(&parent)?;
    // A coordinator that was killed has left its folders.
    for entry in fs::read_dir(&parent)?.flatten() {
        let modified = entry.metadata().and_then(|it| it.modified());
        if modified.is_ok_and(|it| it.elapsed().is_ok_and(|age| age > GRACE)) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
    let private = Permissions::from_mode(0o700);
    (tempfile::Builder::new().permissions(private)).tempdir_in(parent)
}

pub fn trouble(cause: io::Error) -> Problem {
    let status = match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => StatusCode::INSUFFICIENT_STORAGE,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    tracing::error!(%cause, "cannot use the scratch folder");
    let detail = format!("the coordinator cannot use its disk: {}", cause.kind());
    Problem::new(status, detail)
}
