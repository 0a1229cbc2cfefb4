//! Digests of files and folders.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::inputs::Aspect;
use crate::{ABSENT, digest};

/// A larger file goes by its stamp, since reading it would hold the test up.
const MAX_READ_BYTES: u64 = 64 << 20;
/// Within this time of a change, another may leave a file's stamp as it is.
const CLOCK_STEP: Duration = Duration::from_secs(2);

/// Changes with a file's contents, whatever is done to its time of modification.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: Duration,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            changed: Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32),
        }
    }

    fn has_settled(self) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        now.saturating_sub(self.changed) > CLOCK_STEP
    }
}

/// Reads each file once for as long as it stays the same.
#[derive(Default)]
pub struct Files {
    known: FxHashMap<PathBuf, (Stamp, u64)>,
}

impl Files {
    /// `None` for the contents of a pipe or a device, which reading would use up.
    pub fn digest(&mut self, path: &Path, aspect: Aspect) -> Option<u64> {
        let link = || fs::read_link(path).ok();
        let Ok(metadata) = path.metadata() else {
            return Some(link().map_or(ABSENT, digest));
        };
        let is_file = metadata.is_file();
        match aspect {
            Aspect::Kind => Some(digest((metadata.is_dir(), metadata.mode() & 0o500, link()))),
            Aspect::Size => Some(digest(is_file.then_some(metadata.len()))),
            Aspect::Contents if is_file => Some(self.contents(path, Stamp::of(&metadata))),
            Aspect::Contents => metadata.is_dir().then(|| digest(listing(path).ok())),
        }
    }

    fn contents(&mut self, path: &Path, stamp: Stamp) -> u64 {
        match self.known.get(path) {
            _ if stamp.size > MAX_READ_BYTES => digest(stamp),
            Some(&(known, digest)) if known == stamp => digest,
            _ => {
                let digest = digest(fs::read(path).ok().as_deref().map(xxh3_64));
                if stamp.has_settled() {
                    self.known.insert(path.to_owned(), (stamp, digest));
                }
                digest
            }
        }
    }
}

fn listing(folder: &Path) -> io::Result<Vec<std::ffi::OsString>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok(names)
}
