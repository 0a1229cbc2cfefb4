//! The things that have been chosen so far.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};

use crate::Reason;
use crate::bounds::Bounds;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

pub struct Load<'a> {
    pub bounds: &'a Bounds<'a>,
    /// By canonical path. The first reason stands.
    pub chosen: BTreeMap<PathBuf, (Metadata, Reason)>,
}

/// How a path leads to its end.
pub struct Way {
    /// The links that it follows, and the folders that it leaves again by `..`.
    pub through: Vec<PathBuf>,
    pub end: PathBuf,
}

impl Load<'_> {
    /// Takes one file, link or folder, without what it leads to or holds. Anything else is no error:
    /// a socket cannot travel, and a JVM passes over what does not exist.
    pub fn add(&mut self, real: &Path, reason: Reason) {
        if !self.chosen.contains_key(real)
            && !self.bounds.withholds(real)
            && let Ok(about) = real.symlink_metadata()
            && (about.is_file() || about.is_dir() || about.is_symlink())
            && real.parent().is_some()
        {
            self.chosen.insert(real.to_owned(), (about, reason));
        }
    }

    /// Takes the end of a path, and what it needs to get there.
    pub fn add_way(&mut self, way: &Way, reason: Reason) {
        for step in way.through.iter().chain([&way.end]) {
            self.add(step, reason);
        }
    }

    /// Whether this, or something under it, has been chosen.
    pub fn has(&self, real: &Path) -> bool {
        let from = (Bound::Included(real), Bound::Unbounded);
        let next = self.chosen.range::<Path, _>(from).next();
        next.is_some_and(|(path, _)| path.starts_with(real))
    }
}

/// Resolves a path as the kernel does, but goes on where a part does not exist.
pub fn trace(path: &Path) -> Way {
    let mut way = Way {
        through: Vec::new(),
        end: PathBuf::new(),
    };
    let mut rest = std::path::absolute(path).unwrap_or_default();
    let mut links = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else {
            return way;
        };
        let mut next = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                way.through.push(way.end.clone());
                way.end.pop();
            }
            part => way.end.push(part),
        }
        if links < MAX_LINKS
            && let Ok(target) = fs::read_link(&way.end)
        {
            links += 1;
            way.through.push(way.end.clone());
            way.end.pop();
            next = target.join(next);
        }
        rest = next;
    }
}
