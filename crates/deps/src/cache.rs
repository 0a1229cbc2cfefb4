//! Keeps the results of method-level analyses on disk, by a digest of all that they came from.

use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use furrow_bytecode::{ClassPath, RootCache};
use furrow_dependence::Project;
use furrow_dependence::methods::{Assumptions, Configuration, Entries};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use crate::relation::Relation;

const LIMIT_BYTES: u64 = 256 << 20;

/// It can be done without, so trouble with its folder is no error.
pub struct Cache {
    folder: PathBuf,
    limit_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Found {
    pub relation: Relation,
    pub assumptions: Assumptions,
}

/// A digest of all but the configuration.
#[derive(Clone, Copy)]
pub(crate) struct Inputs(u128);

impl Inputs {
    /// Nothing if this build of furrow cannot be told from another. Memory counts, since an
    /// analysis that is short of it blurs its result.
    pub fn new(project: &Project, entries: &Entries, memory: usize) -> Option<Self> {
        let digest = &mut Xxh3::new();
        let sources = &project.sources;
        stamp(&std::env::current_exe().ok()?)?.hash(digest);
        (project.digest(), entries, memory, sources.java_version).hash(digest);
        let cache = RootCache::default();
        for root in ClassPath::open(&sources.libraries, sources.java_version, &cache).roots() {
            root.digest().hash(digest);
            if root.digest().is_none() {
                let mut names = Vec::from_iter(root.class_names());
                names.sort_unstable();
                for name in names {
                    (name, root.read(name).ok()).hash(digest);
                }
            }
        }
        if let Some(home) = &sources.java_home {
            let files = ["release", "lib/modules", "lib/rt.jar", "jre/lib/rt.jar"];
            (home, files.map(|it| stamp(&home.join(it)))).hash(digest);
        }
        Some(Self(digest.digest128()))
    }

    /// Being seeded, it does not fit a sound file under another name.
    fn checksum(self, configuration: Configuration, bytes: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(bytes, self.0 as u64 ^ configuration as u64).to_le_bytes()
    }
}

fn stamp(file: &Path) -> Option<(SystemTime, u64)> {
    let about = file.metadata().ok()?;
    Some((about.modified().ok()?, about.len()))
}

impl Cache {
    pub fn in_home(home: &Path) -> Self {
        Self {
            folder: home.join("deps"),
            limit_bytes: LIMIT_BYTES,
        }
    }

    pub(crate) fn get(&self, inputs: Inputs, configuration: Configuration) -> Option<Found> {
        let path = self.path(inputs, configuration);
        let bytes = fs::read(&path).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        if *checksum != inputs.checksum(configuration, body) {
            return None;
        }
        let _ = File::open(path).and_then(|it| it.set_modified(SystemTime::now()));
        postcard::from_bytes(body).ok()
    }

    pub(crate) fn put(&self, inputs: Inputs, configuration: Configuration, found: &Found) {
        let save = || {
            let body = postcard::to_vec(found).map_err(io::Error::other)?;
            fs::create_dir_all(&self.folder)?;
            let mut file = NamedTempFile::new_in(&self.folder)?;
            file.write_all(&inputs.checksum(configuration, &body))?;
            file.write_all(&body)?;
            file.persist(self.path(inputs, configuration))?;
            self.trim()
        };
        let _ = save();
    }

    fn path(&self, inputs: Inputs, configuration: Configuration) -> PathBuf {
        (self.folder).join(format!("{:032x}-{configuration:?}", inputs.0))
    }

    /// Keeps the files that were used last. What a killed writer left goes in its turn.
    fn trim(&self) -> io::Result<()> {
        let paths = fs::read_dir(&self.folder)?.flatten().map(|it| it.path());
        let mut files = Vec::from_iter(paths.filter_map(|it| Some((stamp(&it)?, it))));
        files.sort_unstable();
        let mut total = 0;
        for ((_, size), path) in files.into_iter().rev() {
            total += size;
            if total > self.limit_bytes {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const OBR: Configuration = Configuration::Obr;

    fn found() -> Found {
        Found {
            relation: Relation::closure(&[vec![1], vec![2], vec![]], 3),
            assumptions: Assumptions::default(),
        }
    }

    #[test]
    fn a_damaged_or_misplaced_file_is_a_miss() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::in_home(home.path());
        cache.put(Inputs(1), OBR, &found());
        assert_eq!(
            cache.get(Inputs(1), OBR).unwrap().relation,
            found().relation
        );

        let path = cache.path(Inputs(1), OBR);
        let sound = fs::read(&path).unwrap();
        for at in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &sound[..at]] {
                fs::write(&path, damaged).unwrap();
                assert!(cache.get(Inputs(1), OBR).is_none());
            }
        }
        fs::write(cache.path(Inputs(1), Configuration::Vta), sound).unwrap();
        assert!(cache.get(Inputs(1), Configuration::Vta).is_none());
    }

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let home = tempfile::tempdir().unwrap();
        let mut cache = Cache::in_home(home.path());
        for key in [1, 2] {
            cache.put(Inputs(key), OBR, &found());
            let file = File::open(cache.path(Inputs(key), OBR)).unwrap();
            cache.limit_bytes = 2 * file.metadata().unwrap().len();
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64);
            file.set_modified(long_ago).unwrap();
        }
        cache.get(Inputs(1), OBR).unwrap();
        cache.put(Inputs(3), OBR, &found());
        let kept = [1, 2, 3].map(|key| cache.get(Inputs(key), OBR).is_some());
        assert_eq!(kept, [true, false, true]);
    }

    #[test]
    fn a_reader_never_meets_a_half_written_file() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::in_home(home.path());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..50 {
                        cache.put(Inputs(1), OBR, &found());
                        assert!(cache.get(Inputs(1), OBR).is_some());
                    }
                });
            }
        });
    }
}
