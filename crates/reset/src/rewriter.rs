//! Decides what to do with each class that a JVM loads.

use std::io;
use std::path::PathBuf;

use furrow_bytecode::{ClassError, ClassFile, ClassPath, Root};

use crate::cache::Cache;
use crate::guards::{rewrite_resident, rewrite_visitor};
use crate::hierarchy::{Hierarchy, Summaries};
use crate::kept::{is_kept_jar, is_made_by_kept_library};
use crate::{Doubt, Rewritten, dotted};

/// Serves any number of JVMs that have one class path.
pub struct Rewriter {
    summaries: Summaries,
    cache: Cache,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loader {
    Application,
    Other,
}

impl Rewriter {
    /// Rewritten library classes are kept in `cache_dir`. `version` must differ between builds of
    /// furrow that rewrite differently.
    pub fn new(class_path: ClassPath, cache_dir: PathBuf, version: u64) -> Self {
        Self {
            summaries: Summaries::new(class_path),
            cache: Cache::new(cache_dir, version),
        }
    }

    pub fn class_path(&self) -> &ClassPath {
        &self.summaries.class_path
    }

    /// `bytes` is the class as the agents before furrow left it.
    pub fn rewrite(&self, bytes: &[u8], loader: Loader) -> Rewritten {
        // The JVM refuses such a class itself, as it would without furrow.
        let Ok(class) = ClassFile::parse(bytes) else {
            return Rewritten::default();
        };
        let root = self.summaries.class_path.find(class.name);
        let rewritten = match root.filter(|_| loader == Loader::Application) {
            Some(root) => self.resident(&class, bytes, root),
            None => self.visitor(&class, loader),
        };
        rewritten.unwrap_or_else(|error| {
            let reason = format!("cannot rewrite {}: {error}", dotted(class.name));
            Rewritten {
                doubt: Some(Doubt::Distrust(reason)),
                ..Rewritten::default()
            }
        })
    }

    /// Stores the library classes that were rewritten since the last call. `write` is to make a
    /// file of that name and contents appear whole in the cache's folder.
    pub fn save(&self, write: impl Fn(&str, &[u8]) -> io::Result<()>) -> io::Result<()> {
        self.cache.save(write)
    }

    fn resident(
        &self,
        class: &ClassFile,
        bytes: &[u8],
        root: &Root,
    ) -> Result<Rewritten, ClassError> {
        if self.summaries.is_kept(class.name) {
            return Ok(Rewritten {
                whole_jar_is_kept: is_kept_jar(root),
                ..Rewritten::default()
            });
        }
        let class_path = &self.summaries.class_path;
        if let Some(cached) = self.cache.get(root, bytes, class_path) {
            return Ok(cached);
        }
        let mut hierarchy = Hierarchy::new(&self.summaries);
        let on_disk = hierarchy.summary(class.name);
        let on_disk = on_disk.ok_or(ClassError::Malformed("its file cannot be read"))?;
        let rewritten = rewrite_resident(class, on_disk, &mut hierarchy)?;
        self.cache
            .put(root, bytes, class_path, hierarchy.consulted, &rewritten);
        Ok(rewritten)
    }

    fn visitor(&self, class: &ClassFile, loader: Loader) -> Result<Rewritten, ClassError> {
        let mut rewritten = rewrite_visitor(class, &mut Hierarchy::new(&self.summaries))?;
        // Another loader goes away with the test that made it. This one would keep the class.
        if loader == Loader::Application && !is_made_by_kept_library(class.name) {
            let reason = format!("defined {} at run time", dotted(class.name));
            rewritten.doubt = Some(Doubt::Retire(reason));
        }
        Ok(rewritten)
    }
}
