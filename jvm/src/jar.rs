//! The jars inside the binary.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

macro_rules! embedded {
    ($name:literal) => {
        Jar {
            name: $name,
            bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".jar")),
        }
    };
}

/// Drives JUnit. Goes on a test JVM's class path.
pub static RUNNER: Jar = embedded!("runner");
/// Resets a JVM between classes. Goes on the boot class path, and is a Java agent.
pub static RESET: Jar = embedded!("reset");
/// Captures Surefire's settings. Goes on `maven.ext.class.path`.
pub static MAVEN_EXTENSION: Jar = embedded!("maven");

pub struct Jar {
    name: &'static str,
    bytes: &'static [u8],
}

impl Jar {
    /// Writes the jar under `home` unless it is there, and returns its path.
    ///
    /// The name holds a digest, so any number of runs, of any versions,
    /// can share a home.
    pub fn install(&self, home: &Path) -> io::Result<PathBuf> {
        let digest = xxh3_64(self.bytes);
        let path = home.join(format!("jars/furrow-{}-{digest:016x}.jar", self.name));
        write_once(&path, self.bytes)?;
        Ok(path)
    }
}

/// Makes a file appear whole, unless it is there. Replacing a jar would change its time, which
/// voids the class data archives that name it.
pub fn write_once(path: &Path, contents: &[u8]) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let dir = path.with_file_name("");
    std::fs::create_dir_all(&dir)?;
    let mut file = NamedTempFile::new_in(&dir)?;
    file.write_all(contents)?;
    // It is never written again, so a power cut must not leave it half written.
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failed) if !path.exists() => Err(failed.error),
        _ => Ok(()),
    }
}
