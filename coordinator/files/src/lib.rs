//! Keeps a farm's files by digest.
//!
//! The bytes of each upload go into one new object, whose name is never used again. Rows say where
//! each file is in it, and are written last. So a bad upload cannot touch a good file, thousands of
//! small files cost one write, and removing an old object cannot race with a new upload.
//!
//! Whoever comes to rely on a row first marks it as used and then reads it. Retention removes only
//! rows that have gone unused for the [`GRACE`] time, so it needs no lock.

mod download;
mod error;
mod listing;
mod location;
mod metrics;
mod objects;
mod retention;
mod rows;
mod upload;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use furrow_coordinator::{Badge, Coordinator};
use furrow_protocol::{
    Digest, MAX_JOB_BYTES, MAX_JOB_ENTRIES, MAX_JOB_LISTINGS, MAX_OUTPUTS, OutputFile,
};

pub use crate::download::Download;
pub use crate::error::Error;
use crate::listing::Listing;
pub use crate::listing::MAX_LISTING_BYTES;
pub use crate::location::Location;
use crate::metrics::Metrics;
use crate::objects::Objects;
pub use crate::retention::Swept;
use crate::rows::{Holder, Rows};
pub use crate::upload::Upload;

/// How long something that no job needs stays after it was last marked as used. Marks are renewed
/// only once they are half as old, so a use is good for at least half of this.
pub const GRACE: Duration = Duration::from_secs(6 * 60 * 60);

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Files {
    coordinator: Coordinator,
    rows: Rows,
    objects: Objects,
    metrics: Metrics,
    /// The job whose files were last searched for damage. It is held during a search.
    audited: Arc<tokio::sync::Mutex<Option<i64>>>,
}

impl Files {
    /// Fails unless the location is the one that the database's other coordinators use.
    pub async fn open(coordinator: Coordinator, location: &Location) -> Result<Self> {
        let rows = Rows::new(coordinator.clone());
        Ok(Self {
            objects: Objects::open(location, &rows).await?,
            metrics: Metrics::register(coordinator.registry()),
            audited: Arc::default(),
            rows,
            coordinator,
        })
    }

    /// Those of the files that this token has not uploaded, whoever else has.
    pub async fn missing(&self, token: i64, digests: &[Digest]) -> Result<Vec<Digest>> {
        let wanted: BTreeSet<_> = digests.iter().copied().collect();
        let held = self.rows.use_files(&Holder::token(token), &wanted).await?;
        let missing = Vec::from_iter(wanted.into_iter().filter(|it| !held.contains_key(it)));
        self.metrics.count_lookups(held.len(), missing.len());
        Ok(missing)
    }

    /// Begins an upload of files that the token may then name in listings.
    pub async fn upload(&self, token: i64) -> Result<Upload> {
        Upload::begin(self.clone(), Holder::token(token)).await
    }

    /// Begins an upload of files that the agent may then name as outputs of the job that it is on.
    pub async fn upload_outputs(&self, badge: &Badge, job: i64) -> Result<Upload> {
        self.coordinator.check_shift(badge, job).await?;
        Upload::begin(self.clone(), Holder::agent(badge.agent, job)).await
    }

    /// Keeps a listing, if the token has uploaded all the files that it names.
    pub async fn put_listing(&self, token: i64, digest: Digest, body: Vec<u8>) -> Result<()> {
        let listing = Listing::parse(digest, body)?;
        let named = listing.files.keys().copied().collect();
        let sizes = self.rows.use_files(&Holder::token(token), &named).await?;
        Error::unless_all_held("files", named, |it| sizes.contains_key(it))?;
        let mut files = listing.files.iter();
        if let Some((digest, size)) = files.find(|(digest, size)| sizes[digest] != **size) {
            return Err(Error::wrong_size(*digest, *size, sizes[digest]));
        }
        self.rows.add_listing(token, &listing).await?;
        self.metrics.uploaded.inc_by(listing.body.len() as u64);
        Ok(())
    }

    /// Fails unless the token may submit a job with these listings.
    pub async fn check_listings(&self, token: i64, listings: &[Digest]) -> Result<()> {
        if listings.len() > MAX_JOB_LISTINGS {
            return Err(Error::too_many("listings in a job", MAX_JOB_LISTINGS));
        }
        let mut seen = HashSet::new();
        if let Some(twice) = listings.iter().find(|it| !seen.insert(*it)) {
            let fault = format!("the job names the listing {twice} twice");
            return Err(Error::Invalid(fault));
        }
        let named = listings.iter().copied().collect();
        let held = self.rows.use_listings(token, &named).await?;
        Error::unless_all_held("listings", named, |it| held.contains_key(it))?;
        if held.values().map(|it| it.entries).sum::<usize>() > MAX_JOB_ENTRIES {
            return Err(Error::too_many("entries in a job", MAX_JOB_ENTRIES));
        }
        if held.values().map(|it| it.file_bytes).sum::<u64>() > MAX_JOB_BYTES {
            return Err(Error::too_many("bytes of files in a job", MAX_JOB_BYTES));
        }
        Ok(())
    }

    /// Fails unless the agent itself uploaded these for the job. It passes after the shift too.
    pub async fn check_outputs(&self, badge: &Badge, job: i64, files: &[OutputFile]) -> Result<()> {
        if files.len() > MAX_OUTPUTS {
            return Err(Error::too_many("outputs of a shift", MAX_OUTPUTS));
        }
        let named = files.iter().map(|it| it.digest).collect();
        let holder = Holder::agent(badge.agent, job);
        let sizes = self.rows.use_files(&holder, &named).await?;
        let is_right = |file: &&OutputFile| sizes.get(&file.digest) == Some(&file.size);
        let Some(wrong) = files.iter().find(|it| !is_right(it)) else {
            return Ok(());
        };
        // Only the agent itself may learn what it has uploaded.
        self.coordinator.check_shift(badge, job).await?;
        Error::unless_all_held("outputs", named, |it| sizes.contains_key(it))?;
        let size = sizes[&wrong.digest];
        Err(Error::wrong_size(wrong.digest, wrong.size, size))
    }
}
