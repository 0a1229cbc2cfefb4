//! What one submitter's jobs leave for its later ones: rewritten classes and class data archives.
//!
//! Their names are no cryptographic digests, so submitters share none. A cell can only read its
//! shelf. Its host sends what it wants kept to the daemon.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use furrow_agent::{ARCHIVES, Home, REWRITTEN};
use furrow_jvm::{RESET, RUNNER};

use crate::job_user::Owner;
use crate::premises::{PRIVATE, make_folder};

const KEPT_FOLDERS: [&str; 2] = [ARCHIVES, REWRITTEN];

/// The job's user can read it until this is dropped.
pub struct Shelf {
    pub dir: PathBuf,
}

impl Shelf {
    pub fn open(dir: PathBuf, reader: Option<Owner>) -> io::Result<Self> {
        make_folder(&dir, if reader.is_some() { 0o750 } else { PRIVATE })?;
        let shelf = Self { dir };
        chown(&shelf.dir, None, reader.map(|it| it.gid))?;
        File::open(&shelf.dir)?.set_modified(SystemTime::now())?;
        for folder in KEPT_FOLDERS.into_iter().chain(["jars"]) {
            make_folder(&shelf.dir.join(folder), 0o755)?;
        }
        for jar in [&RUNNER, &RESET] {
            make_readable(&jar.install(&shelf.dir)?)?;
        }
        Ok(shelf)
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        let _ = std::fs::set_permissions(&self.dir, Permissions::from_mode(PRIVATE));
    }
}

/// `name` comes from a cell.
pub fn keep(shelf: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    let is_plain = |file: &str| {
        file.starts_with(|it: char| it.is_ascii_hexdigit())
            && file
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '.')
    };
    let (folder, file) = (name.split_once('/'))
        .filter(|(folder, file)| KEPT_FOLDERS.contains(folder) && is_plain(file))
        .ok_or(io::ErrorKind::InvalidFilename)?;
    Home::writable(shelf).keep(folder, file, contents)?;
    make_readable(&shelf.join(name))
}

fn make_readable(file: &Path) -> io::Result<()> {
    std::fs::set_permissions(file, Permissions::from_mode(0o644))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_can_name_only_cache_files() {
        let home = tempfile::tempdir().unwrap();
        let shelf = Shelf::open(home.path().join("shelf"), None).unwrap();
        keep(&shelf.dir, "archives/0a.jsa", b"kept").unwrap();
        assert_eq!(
            std::fs::read(shelf.dir.join("archives/0a.jsa")).unwrap(),
            b"kept"
        );
        for name in [
            "jars/a.jar",
            "archives/..",
            "archives/a/../../../a",
            "/a",
            "a",
        ] {
            assert!(keep(&shelf.dir, name, b"").is_err(), "{name}");
        }
    }
}
