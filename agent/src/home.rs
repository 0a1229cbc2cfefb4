//! Where an agent finds its jars and caches, and who writes them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

pub const ARCHIVES: &str = "archives";
pub const REWRITTEN: &str = "rewritten";

/// Writes cache files for an agent that may only read them.
pub trait Keeper: Send + Sync {
    /// Returns once the file is in place. `name` is its path in the home.
    fn keep(&self, name: &str, contents: &[u8]) -> io::Result<()>;
}

#[derive(Clone)]
pub struct Home {
    pub(crate) dir: PathBuf,
    /// A folder for temporary files.
    pub(crate) scratch: PathBuf,
    keeper: Option<Arc<dyn Keeper>>,
}

impl Home {
    pub fn writable(dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
            scratch: dir.to_owned(),
            keeper: None,
        }
    }

    /// furrow's jars must be in `dir` already.
    pub fn kept_by(keeper: Arc<dyn Keeper>, dir: PathBuf, scratch: PathBuf) -> Self {
        Self {
            dir,
            scratch,
            keeper: Some(keeper),
        }
    }

    /// False on a farm.
    pub(crate) fn is_own(&self) -> bool {
        self.keeper.is_none()
    }

    pub fn keep(&self, folder: &str, file: &str, contents: &[u8]) -> io::Result<()> {
        if let Some(keeper) = &self.keeper {
            return keeper.keep(&format!("{folder}/{file}"), contents);
        }
        let dir = self.dir.join(folder);
        let path = dir.join(file);
        if folder == ARCHIVES {
            return furrow_jvm::write_once(&path, contents);
        }
        std::fs::create_dir_all(&dir)?;
        let mut whole = NamedTempFile::new_in(dir)?;
        whole.write_all(contents)?;
        Ok(whole.persist(path).map(drop)?)
    }
}
