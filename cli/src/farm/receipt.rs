//! What a run remembers of a job, so that `furrow wait` need not take the farm's word for where to
//! write.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use furrow_protocol::{Digest, JobStatus};
use furrow_shipment::{OutputRule, save_cache};
use serde::{Deserialize, Serialize};

use super::Farm;

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    pub report_folders: Vec<PathBuf>,
    pub outputs: Vec<OutputRule>,
    pub packed_at: Option<SystemTime>,
    /// The command that reruns a test: the words before `--test PATTERN`, and those after.
    pub rerun: (Vec<String>, Vec<String>),
}

impl Receipt {
    pub fn load(home: &Path, farm: &Farm, job: &JobStatus) -> Option<Self> {
        serde_json::from_slice(&fs::read(path(home, farm, job)).ok()?).ok()
    }

    /// A job runs just as well without one.
    pub fn save(&self, home: &Path, farm: &Farm, job: &JobStatus) {
        let path = path(home, farm, job);
        let earlier = fs::read_dir(path.with_file_name(""));
        for old in earlier.into_iter().flatten().flatten() {
            let written = old.metadata().and_then(|it| it.modified());
            if written.is_ok_and(|it| it.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                drop(fs::remove_file(old.path()));
            }
        }
        save_cache(&path, &serde_json::to_vec(self).unwrap_or_default());
    }
}

/// A farm with a new database gives out the same ids again.
fn path(home: &Path, farm: &Farm, job: &JobStatus) -> PathBuf {
    let key = format!("{} {} {}", farm.client.address(), job.id, job.submitted_at);
    let name = Digest::of(key.as_bytes()).to_string();
    home.join("receipts").join(name)
}
