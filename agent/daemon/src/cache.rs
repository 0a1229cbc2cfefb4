//! Jobs' files by digest. They and the shelves share one size limit.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

use furrow_protocol::{Digest, Digester};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

/// What even the smallest file takes on most disks.
const BLOCK_BYTES: u64 = 4096;

pub struct Cache {
    dir: PathBuf,
    shelves: PathBuf,
    files: Mutex<HashMap<Digest, Held>>,
}

#[derive(Clone, Copy)]
struct Held {
    bytes: u64,
    used: SystemTime,
    /// Files are not synced, so one from before this process may have lost to a power cut.
    is_verified: bool,
}

enum Evictable {
    File(Digest),
    Shelf(PathBuf),
}

impl Cache {
    pub fn open(dir: PathBuf, shelves: PathBuf) -> io::Result<Self> {
        let mut files = HashMap::new();
        for entry in fs::read_dir(&dir)? {
            let entry = entry?;
            let Ok(digest) = entry.file_name().to_string_lossy().parse() else {
                fs::remove_file(entry.path())?;
                continue;
            };
            let metadata = entry.metadata()?;
            let held = Held {
                bytes: metadata.len(),
                used: metadata.modified()?,
                is_verified: false,
            };
            files.insert(digest, held);
        }
        Ok(Self {
            dir,
            shelves,
            files: files.into(),
        })
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        self.dir.join(digest.to_string())
    }

    /// Marks the files as used, and gives those that are not here, in order and each once.
    pub fn missing(&self, digests: &[Digest]) -> Vec<Digest> {
        let mut seen = HashSet::new();
        let distinct = digests.iter().copied().filter(|&it| seen.insert(it));
        distinct.filter(|&it| self.touch(it).is_none()).collect()
    }

    /// Takes the next `bytes` bytes. Says `false` if they are not the file that was asked for.
    pub fn store(&self, digest: Digest, bytes: u64, source: impl Read) -> io::Result<bool> {
        let (mut file, mut digester) = (NamedTempFile::new_in(&self.dir)?, Digester::default());
        let (mut source, mut buffer) = (source.take(bytes), vec![0; bytes.min(1 << 16) as usize]);
        while let length @ 1.. = source.read(&mut buffer)? {
            digester.update(&buffer[..length]);
            file.write_all(&buffer[..length])?;
        }
        if digester.finish() != digest {
            return Ok(false);
        }
        file.persist(self.path(digest))?;
        self.note_use(digest, bytes, SystemTime::now());
        Ok(true)
    }

    /// Evicts what was used longest ago. No cell may be open. Gives the size that is left.
    pub fn trim(&self, limit: u64) -> u64 {
        let on_disk = |bytes: u64| bytes.next_multiple_of(BLOCK_BYTES).max(BLOCK_BYTES);
        let mut files = self.files();
        let of_file =
            |(&digest, it): (_, &Held)| (it.used, on_disk(it.bytes), Evictable::File(digest));
        let mut all = Vec::from_iter(files.iter().map(of_file));
        for shelf in fs::read_dir(&self.shelves).into_iter().flatten().flatten() {
            let entries = WalkDir::new(shelf.path()).into_iter().flatten();
            let bytes = entries
                .flat_map(|it| it.metadata())
                .map(|it| on_disk(it.len()));
            let used = shelf.metadata().and_then(|it| it.modified());
            let used = used.unwrap_or(SystemTime::UNIX_EPOCH);
            all.push((used, bytes.sum(), Evictable::Shelf(shelf.path())));
        }
        let mut total = all.iter().map(|(_, bytes, _)| bytes).sum();
        if total > limit {
            all.sort_unstable_by_key(|(used, ..)| *used);
        }
        for (_, bytes, oldest) in all {
            let _or_gone_already = match oldest {
                _ if total <= limit => break,

                Evictable::Shelf(shelf) => fs::remove_dir_all(shelf),
                Evictable::File(digest) => {
                    files.remove(&digest);
                    fs::remove_file(self.path(digest))
                }
            };
            total -= bytes;
        }
        total
    }

    fn touch(&self, digest: Digest) -> Option<()> {
        let (held, path) = (*self.files().get(&digest)?, self.path(digest));
        if !held.is_verified && Digest::of_file(&path).ok()? != digest {
            return None;
        }
        let (file, now) = (File::open(path).ok()?, SystemTime::now());
        file.metadata().ok().filter(|it| it.len() == held.bytes)?;
        // The time on disk carries the order of use over a restart.
        let _ = file.set_modified(now);
        self.note_use(digest, held.bytes, now);
        Some(())
    }

    fn note_use(&self, digest: Digest, bytes: u64, used: SystemTime) {
        let held = Held {
            bytes,
            used,
            is_verified: true,
        };
        self.files().insert(digest, held);
    }

    fn files(&self) -> MutexGuard<'_, HashMap<Digest, Held>> {
        self.files.lock().expect("no panic while locked")
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn open(home: &Path) -> Cache {
        fs::create_dir_all(home.join("files")).unwrap();
        Cache::open(home.join("files"), home.join("shelves")).unwrap()
    }

    fn store(cache: &Cache, text: &str) -> Digest {
        let digest = Digest::of(text.as_bytes());
        assert!(
            cache
                .store(digest, text.len() as u64, text.as_bytes())
                .unwrap()
        );
        digest
    }

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let home = tempfile::tempdir().unwrap();
        let cache = open(home.path());
        let [a, b, c] = ["a", "b", ""].map(|it| store(&cache, it));
        assert_eq!(cache.missing(&[a]), []);
        assert_eq!(cache.trim(2 * BLOCK_BYTES), 2 * BLOCK_BYTES);
        assert_eq!(cache.missing(&[a, b, c, b]), [b]);
        assert!(!cache.path(b).exists());
    }

    #[test]
    fn wrong_or_damaged_contents_are_never_used() {
        let home = tempfile::tempdir().unwrap();
        let cache = open(home.path());
        let [whole, damaged] = ["whole", "damaged"].map(|it| store(&cache, it));
        let wrong = Digest::of(b"right");
        assert!(!cache.store(wrong, 5, &b"wrong"[..]).unwrap());
        fs::write(cache.path(damaged), [0; 7]).unwrap();
        let half_written = home.path().join("files/.tmp1");
        fs::write(&half_written, "half").unwrap();

        let reopened = open(home.path());
        assert_eq!(reopened.missing(&[whole, damaged, wrong]), [damaged, wrong]);
        assert!(!half_written.exists());
    }
}
