//! Learns how furrow tunes its JVMs, so that a shared JVM can have the same advantages.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The class data archive with what it needs, and the choice of compiler.
const FLAGS: [&str; 4] = [
    "-Xbootclasspath/a:",
    "-XX:ReservedCodeCacheSize=",
    "-XX:SharedArchiveFile=",
    "-XX:TieredStopAtLevel=",
];

#[derive(Default)]
pub struct Tuning {
    pub flags: Vec<String>,
    /// The jars that the archive was made from, which must open the class path.
    pub class_path: Vec<PathBuf>,
}

impl Tuning {
    /// The arguments that have each of furrow's JVMs write its own into `folder`.
    pub fn logging_flags(folder: &Path) -> [String; 3] {
        let file = format!("LogFile={}/%p.log", folder.display());
        ["+UnlockDiagnosticVMOptions", "+LogVMOutput", &file]
            .map(|it| format!("--jvm-arg=-XX:{it}"))
    }

    /// From a JVM that had the archive. The folder's path must have no spaces.
    pub fn read(folder: &Path) -> Result<Self> {
        let logs = fs::read_dir(folder)?.map(|file| fs::read_to_string(file?.path()));
        let logs = logs.collect::<Result<Vec<_>, _>>()?;
        let log = logs
            .iter()
            .find(|log| log.contains("-XX:SharedArchiveFile="));
        let log = log.context("no JVM of furrow's logged a class data archive")?;
        let line = |label| {
            log.split_once(label)
                .and_then(|(_, rest)| rest.lines().next())
                .context(label)
        };
        let is_tuning = |flag: &&str| FLAGS.iter().any(|it| flag.starts_with(it));
        let flags = line("<args>\n")?.split(' ').filter(is_tuning);
        let class_path = line("\njava.class.path=")?.split(':').take(2);
        Ok(Self {
            // An archive that cannot be used is then an error, and not a silent loss of speed.
            flags: flags.chain(["-Xshare:on"]).map(str::to_owned).collect(),
            class_path: class_path.map(PathBuf::from).collect(),
        })
    }
}
