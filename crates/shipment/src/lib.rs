//! Decides what a job takes to a farm, and what comes back.
//!
//! Files are listed at their canonical paths, together with the links on the way to them, so that an
//! agent can rebuild what the tests would have seen.

mod bounds;
mod consent;
mod digests;
mod error;
mod identity;
mod landing;
mod listing;
mod load;
mod locale;
mod mentions;
mod outputs;
mod pack;
mod pattern;
mod project;

use std::path::{Path, PathBuf};

use furrow_protocol::{Entry, EntryKind, Suite};
use serde::Serialize;

pub use error::{Doubt, Error, Unconsented};
pub use identity::project_key;
pub use listing::Listing;
pub use locale::carry_locale;
pub use outputs::{Merge, OutputRule, Outputs};
pub use pack::pack;
pub use pattern::Pattern;

type Result<T> = std::result::Result<T, Error>;

pub struct Request<'a> {
    pub suites: &'a [Suite],
    /// The folder that the run was given.
    pub project: &'a Path,
    /// The folder whose files travel, in place of the repository's.
    pub root: Option<&'a Path>,
    /// furrow's home, which holds the cache of digests.
    pub home: &'a Path,
    pub send: &'a [Pattern],
    /// It wins over every reason to travel.
    pub withhold: &'a [Pattern],
    pub fetch: &'a [Pattern],
}

pub struct Shipment {
    /// Sorted by path.
    pub items: Vec<Item>,
    pub outputs: Vec<OutputRule>,
    /// What the tests may miss on an agent.
    pub warnings: Vec<String>,
}

pub struct Item {
    pub entry: Entry,
    pub reason: Reason,
}

/// Why something travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ClassPath,
    BuildOutput,
    /// A JVM argument, a property or a variable of the build names it.
    JvmArgument,
    Project,
    /// A [`Request::send`] pattern matches it.
    Named,
}

impl Shipment {
    pub fn listings(&self) -> Vec<Listing<'_>> {
        listing::cut(&self.items)
    }

    pub fn bytes(&self) -> u64 {
        self.items.iter().map(Item::size).sum()
    }
}

impl Item {
    pub fn size(&self) -> u64 {
        match self.entry.kind {
            EntryKind::File { size, .. } => size,
            EntryKind::Folder | EntryKind::Link { .. } => 0,
        }
    }
}

/// Writes a private file whole or not at all, for what can be done without.
pub fn save_cache(path: &Path, bytes: &[u8]) {
    let save = || {
        let folder = path.with_file_name("");
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        std::io::Write::write_all(&mut file, bytes)?;
        std::io::Result::Ok(file.persist(path)?)
    };
    drop(save());
}

/// The path with every link resolved, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    load::trace(path).end
}
