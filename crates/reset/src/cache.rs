//! Keeps rewritten library classes on disk, one file for each jar's digest.
//!
//! A rewrite depends on the classes that it consulted, which may be in other jars. Each entry lists
//! them, and counts only on a class path where they are all the same.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use furrow_bytecode::{ClassPath, Root};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Rewritten;

pub struct Cache {
    dir: PathBuf,
    version: u64,
    jars: Mutex<FxHashMap<u64, CachedJar>>,
}

#[derive(Default)]
struct CachedJar {
    /// By the digest of the bytes that were rewritten.
    entries: FxHashMap<u64, Entry>,
    has_news: bool,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    consulted: Vec<(String, Origin)>,
    rewritten: Rewritten,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Origin {
    Missing,
    Jar { checksum: u32 },
}

impl Cache {
    pub fn new(dir: PathBuf, version: u64) -> Self {
        let jars = Mutex::default();
        Self { dir, version, jars }
    }

    pub fn get(&self, root: &Root, bytes: &[u8], class_path: &ClassPath) -> Option<Rewritten> {
        self.with_jar(root, |jar| {
            let entry = jar.entries.get(&xxh3_64(bytes))?;
            let mut consulted = entry.consulted.iter();
            let holds = consulted.all(|(class, was)| origin(class_path, class) == Some(*was));
            holds.then(|| entry.rewritten.clone())
        })
    }

    pub fn put(
        &self,
        root: &Root,
        bytes: &[u8],
        class_path: &ClassPath,
        consulted: BTreeSet<String>,
        rewritten: &Rewritten,
    ) {
        self.with_jar(root, |jar| {
            let consulted = consulted.into_iter();
            let consulted = consulted.map(|class| origin(class_path, &class).map(|it| (class, it)));
            let entry = Entry {
                consulted: consulted.collect::<Option<_>>()?,
                rewritten: rewritten.clone(),
            };
            jar.has_news = true;
            jar.entries.insert(xxh3_64(bytes), entry)
        });
    }

    /// Of two runs that save at once, one's additions are made again later.
    pub fn save(&self, write: impl Fn(&str, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut jars = self.jars.lock().expect("no panic while locked");
        for (digest, jar) in jars.iter_mut().filter(|(_, jar)| jar.has_news) {
            let body = postcard::to_vec(&jar.entries).map_err(io::Error::other)?;
            write(
                &file_name(*digest),
                &[&self.seal(&body)[..], &body].concat(),
            )?;
            jar.has_news = false;
        }
        Ok(())
    }

    fn with_jar<T>(&self, root: &Root, act: impl FnOnce(&mut CachedJar) -> Option<T>) -> Option<T> {
        let digest = root.digest()?;
        let mut jars = self.jars.lock().expect("no panic while locked");
        act(jars
            .entry(digest)
            .or_insert_with(|| self.load(digest).unwrap_or_default()))
    }

    fn load(&self, digest: u64) -> Option<CachedJar> {
        let file = std::fs::read(self.dir.join(file_name(digest))).ok()?;
        let (_, body) = file
            .split_first_chunk()
            .filter(|(seal, body)| **seal == self.seal(body))?;
        Some(CachedJar {
            entries: postcard::from_bytes(body).ok()?,
            has_news: false,
        })
    }

    /// Tells a file that is damaged, or from another version, from one that can be used.
    fn seal(&self, body: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(body, self.version).to_be_bytes()
    }
}

fn file_name(digest: u64) -> String {
    format!("{digest:016x}")
}

/// `None` for a class in a folder, where it may change at any time.
fn origin(class_path: &ClassPath, class: &str) -> Option<Origin> {
    match class_path.find(class) {
        Some(root) => root
            .checksum(class)
            .map(|checksum| Origin::Jar { checksum }),
        None => Some(Origin::Missing),
    }
}
