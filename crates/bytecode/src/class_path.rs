//! Finds classes as the application class loader would.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{ReadError, Root};

pub struct ClassPath {
    roots: Vec<Arc<Root>>,
}

/// Lets class paths that are open at the same time share the roots that they have in common.
#[derive(Default)]
pub struct RootCache {
    roots: Mutex<FxHashMap<(PathBuf, u32), Weak<Root>>>,
}

impl ClassPath {
    /// Opens each path and, right after it, what its manifest links to.
    pub fn open(paths: &[PathBuf], java_version: u32, cache: &RootCache) -> Self {
        let mut pending: Vec<PathBuf> = paths.iter().rev().cloned().collect();
        let mut seen = FxHashSet::default();
        let mut roots = Vec::new();
        while let Some(path) = pending.pop() {
            // The JVM passes over what it cannot open, such as a pom on the class path.
            if let Ok(path) = path.canonicalize()
                && seen.insert(path.clone())
                && let Ok(root) = cache.open(&path, java_version)
            {
                pending.extend(root.links().rev());
                roots.push(root);
            }
        }
        Self { roots }
    }

    pub fn roots(&self) -> &[Arc<Root>] {
        &self.roots
    }

    /// The first root that holds the class with this internal name.
    pub fn find(&self, class: &str) -> Option<&Arc<Root>> {
        self.roots.iter().find(|root| root.contains(class))
    }
}

impl RootCache {
    /// Makes later class paths list each folder anew.
    pub fn forget_folders(&self) {
        let mut roots = self.roots.lock().expect("opening a root does not panic");
        roots.retain(|_, root| root.upgrade().is_some_and(|it| it.digest().is_some()));
    }

    fn open(&self, path: &Path, java_version: u32) -> Result<Arc<Root>, ReadError> {
        let mut roots = self.roots.lock().expect("opening a root does not panic");
        let known = roots.entry((path.to_owned(), java_version)).or_default();
        if let Some(root) = known.upgrade() {
            return Ok(root);
        }
        let root = Arc::new(Root::open(path, java_version)?);
        *known = Arc::downgrade(&root);
        Ok(root)
    }
}
