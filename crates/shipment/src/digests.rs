//! Turns the chosen paths into entries, hashing only the files that have changed.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Metadata};
use std::num::NonZeroUsize;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use furrow_protocol::{
    Digest, Entry, EntryKind, MAX_FILE_BYTES, MAX_JOB_BYTES, MAX_JOB_ENTRIES, check_path,
};
use serde::{Deserialize, Serialize};

use crate::{Error, Item, Reason, Request, Result, real_path, save_cache};

/// A file this young could change again without a new time, where the file system's clock is coarse.
const SETTLING_SECONDS: i64 = 2;

/// What changes whenever a file does. Nobody can set a `ctime` back.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

type Known = HashMap<String, (Stamp, Digest)>;

pub fn itemize(
    chosen: BTreeMap<PathBuf, (Metadata, Reason)>,
    request: &Request,
    warnings: &mut Vec<String>,
) -> Result<Vec<Item>> {
    let mut listed = Vec::new();
    let mut chosen = chosen.into_iter().peekable();
    while let Some((path, (about, reason))) = chosen.next() {
        if chosen.peek().is_some_and(|it| it.0.starts_with(&path)) {
            continue;
        }
        match path.to_str().filter(|it| check_path(it).is_ok()) {
            Some(text) => listed.push((text.to_owned(), about, reason)),
            None => warnings.push(format!(
                "{} stays here, since its path is not UTF-8 or is too long",
                path.display()
            )),
        }
    }
    listed.sort_by(|one, other| one.0.cmp(&other.0));
    let files = listed.iter().filter(|it| it.1.is_file());
    let files = Vec::from_iter(files.map(|(path, about, _)| (path.as_str(), Stamp::of(about))));
    check_limits(listed.len(), &files)?;
    let digests = digests(&files, request)?;

    let item = |(path, about, reason): (String, Metadata, Reason)| {
        let kind = if about.is_file() {
            EntryKind::File {
                digest: digests[&path].1,
                size: about.len(),
                executable: about.mode() & 0o100 != 0,
            }
        } else if about.is_dir() {
            EntryKind::Folder
        } else {
            let target = fs::read_link(&path).map_err(Error::reading(path.as_ref()))?;
            let target = target.to_string_lossy().into_owned();
            EntryKind::Link { target }
        };
        let entry = Entry { path, kind };
        Ok(Item { entry, reason })
    };
    listed.into_iter().map(item).collect()
}

fn check_limits(entries: usize, files: &[(&str, Stamp)]) -> Result<()> {
    let bytes: u64 = files.iter().map(|it| it.1.size).sum();
    let fault = match files.iter().find(|it| it.1.size > MAX_FILE_BYTES) {
        Some((path, _)) => format!("{path} is larger than {} GiB", MAX_FILE_BYTES >> 30),
        None if entries > MAX_JOB_ENTRIES => {
            format!("the job has {entries} files, and a farm takes {MAX_JOB_ENTRIES}")
        }
        None if bytes > MAX_JOB_BYTES => {
            format!("the job's files are over {} GiB", MAX_JOB_BYTES >> 30)
        }
        None => return Ok(()),
    };
    Err(Error::TooLarge(fault))
}

fn digests(files: &[(&str, Stamp)], request: &Request) -> Result<Known> {
    let project = real_path(request.project);
    let name = Digest::of(project.as_os_str().as_encoded_bytes()).to_string();
    let cache = request.home.join("digests").join(name);
    let saved = fs::read(&cache).unwrap_or_default();
    let mut known: Known = postcard::from_bytes(&saved).unwrap_or_default();
    let is_new = |(path, stamp): &&(&str, Stamp)| known.get(*path).is_none_or(|it| it.0 != *stamp);
    let new = Vec::from_iter(files.iter().filter(is_new));
    if new.is_empty() {
        return Ok(known);
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let settled = now.map_or(0, |it| it.as_secs() as i64) - SETTLING_SECONDS;
    known.extend(hash_all(new)?);

    // Another batch of the same build may need the files that this one lacks.
    let is_worth_keeping = |(path, (stamp, _)): &(&String, &(Stamp, Digest))| {
        let is_in_job = files
            .binary_search_by_key(&path.as_str(), |it| it.0)
            .is_ok();
        stamp.changed.0 < settled && (is_in_job || Path::new(path).exists())
    };
    let kept = HashMap::<_, _>::from_iter(known.iter().filter(is_worth_keeping));
    save_cache(&cache, &postcard::to_vec(&kept).unwrap_or_default());
    Ok(known)
}

fn hash_all(files: Vec<&(&str, Stamp)>) -> Result<Known> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = cores.min(files.len());
    let queue = Mutex::new(files.into_iter());
    let work = || -> Result<Known> {
        let next = || queue.lock().expect("taking a file does not panic").next();
        let hashed = std::iter::from_fn(next).map(|(path, stamp)| {
            let digest = Digest::of_file(path.as_ref()).map_err(Error::reading(path.as_ref()))?;
            Ok((path.to_string(), (*stamp, digest)))
        });
        hashed.collect()
    };
    thread::scope(|scope| {
        let mut known = Known::new();
        for thread in Vec::from_iter((0..threads).map(|_| scope.spawn(work))) {
            known.extend(thread.join().expect("hashing does not panic")?);
        }
        Ok(known)
    })
}

impl Stamp {
    fn of(about: &Metadata) -> Self {
        Self {
            size: about.len(),
            inode: about.ino(),
            modified: (about.mtime(), about.mtime_nsec()),
            changed: (about.ctime(), about.ctime_nsec()),
        }
    }
}
