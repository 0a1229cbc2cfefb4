//! The JDKs that this host can offer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use furrow_build::Jdk;

use crate::Error;

/// The home of a JDK, without links, for each feature release.
pub type Jdks = BTreeMap<u32, PathBuf>;

/// The named ones, or else all that are found. Of two with one release, the first counts.
pub fn find(named: &[PathBuf]) -> Result<Jdks, Error> {
    let mut jdks = Jdks::new();
    for home in named {
        let (version, home) = inspect(&java_in(home)).map_err(Error::Settings)?;
        jdks.entry(version).or_insert(home);
    }
    if !named.is_empty() {
        return Ok(jdks);
    }
    let installed = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten();
    let mut installed = Vec::from_iter(installed.map(|it| java_in(&it.path())));
    installed.sort();
    let path = env::var_os("PATH").unwrap_or_default();
    let chosen = env::var_os("JAVA_HOME").map(|it| java_in(it.as_ref()));
    let on_path = env::split_paths(&path).map(|it| it.join("java"));
    let found = chosen.into_iter().chain(on_path).chain(installed);
    for (version, home) in found.flat_map(|java| inspect(&java)) {
        jdks.entry(version).or_insert(home);
    }
    Ok(jdks)
}

pub fn java_in(home: &Path) -> PathBuf {
    home.join("bin/java")
}

fn inspect(java: &Path) -> Result<(u32, PathBuf), String> {
    let jdk = Jdk::of_executable(java, "--java-home").map_err(|it| it.to_string())?;
    let real = jdk.java.canonicalize().unwrap_or_default();
    // In JDK 8 the runtime is a folder of the JDK. A version manager's script is in neither.
    let mut homes = real.ancestors().skip(2).take(2);
    let home = homes.find(|it| it.join("release").is_file() && it.to_str().is_some());
    let home = home.ok_or_else(|| format!("{} is not inside a JDK", java.display()))?;
    Ok((jdk.version, home.to_owned()))
}
