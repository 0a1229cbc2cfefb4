//! Finds the JUnit Platform launcher and engines that a bare class path lacks.

use std::path::{Path, PathBuf};
use std::{env, fs};

use furrow_bytecode::{ClassFile, ClassPath, Root};
use tempfile::NamedTempFile;

use crate::scan::Scan;
use crate::{Error, Options, Result, maven};

pub(crate) const JUPITER_API: &str = "org/junit/jupiter/api/Test";
pub(crate) const PLATFORM_ENGINE: &str = "org/junit/platform/engine/TestEngine";
const PLATFORM_COMMONS: &str = "org/junit/platform/commons/util/Preconditions";
const LAUNCHER: &str = "org/junit/platform/launcher/core/LauncherFactory";
const JUPITER_ENGINE: &str = "org/junit/jupiter/engine/JupiterTestEngine";
const VINTAGE_ENGINE: &str = "org/junit/vintage/engine/VintageTestEngine";
const JUNIT4_TESTS: [&str; 3] = [
    "org/junit/Test;",
    "org/junit/runner/RunWith;",
    "junit/framework/TestCase",
];

/// A jar of JUnit 5 or later.
pub(crate) struct JunitJar {
    /// `platform`, `jupiter` or `vintage`.
    project: &'static str,
    part: &'static str,
    version: String,
}

impl JunitJar {
    /// `release` is the version of any jar of the same release. The Platform of JUnit 5 is 1.x.
    pub fn new(project: &'static str, part: &'static str, release: &str) -> Self {
        let version = match (project, release.split_once('.')) {
            ("platform", Some(("5", rest))) => format!("1.{rest}"),
            ("jupiter" | "vintage", Some(("1", rest))) => format!("5.{rest}"),
            _ => release.to_owned(),
        };
        Self {
            project,
            part,
            version,
        }
    }

    pub fn coordinates(&self) -> String {
        format!(
            "org.junit.{}:{}:{}",
            self.project,
            self.artifact(),
            self.version
        )
    }

    fn artifact(&self) -> String {
        format!("junit-{}-{}", self.project, self.part)
    }

    fn file_name(&self) -> String {
        format!("{}-{}.jar", self.artifact(), self.version)
    }

    fn in_repository(&self, repository: &Path) -> PathBuf {
        let folder = format!(
            "org/junit/{}/{}/{}",
            self.project,
            self.artifact(),
            self.version
        );
        repository.join(folder).join(self.file_name())
    }
}

/// Each comes with the jar of the class path whose version it matches.
pub(crate) fn lacking_jars<'a>(
    libraries: &'a ClassPath,
    scan: &Scan,
) -> Result<Vec<(JunitJar, &'a Path)>> {
    let lacks = |class| libraries.find(class).is_none();
    let needs_vintage =
        lacks(VINTAGE_ENGINE) && !lacks("org/junit/Test") && scan.mentions(&JUNIT4_TESTS)?;
    // Each jar, whether it is needed, and the classes whose jars it has to match.
    let platform = [PLATFORM_ENGINE, PLATFORM_COMMONS, JUPITER_API];
    let jupiter = [JUPITER_API, PLATFORM_ENGINE, PLATFORM_COMMONS];
    let parts = [
        ("platform", "launcher", lacks(LAUNCHER), platform),
        ("platform", "engine", lacks(PLATFORM_ENGINE), platform),
        ("platform", "commons", lacks(PLATFORM_COMMONS), platform),
        (
            "jupiter",
            "engine",
            lacks(JUPITER_ENGINE) && !lacks(JUPITER_API),
            jupiter,
        ),
        ("vintage", "engine", needs_vintage, platform),
    ];

    let needed = parts.into_iter().filter(|(_, _, is_needed, _)| *is_needed);
    let jars = needed.map(|(project, part, _, peers)| {
        let peer = peers.into_iter().find_map(|class| libraries.find(class));
        let peer = peer.expect("the Platform was chosen for one of these");
        let release = version_of(peer).ok_or_else(|| Error::NoLauncher {
            jar: format!("junit-{project}-{part}"),
            reason: format!(
                "add the one that matches {}, whose version is unknown",
                peer.path().display()
            ),
        })?;
        Ok((JunitJar::new(project, part, &release), peer.path()))
    });
    jars.collect()
}

/// Finds or fetches the jars that the class path lacks.
pub(crate) fn missing_platform_jars(
    libraries: &ClassPath,
    scan: &Scan,
    options: &Options,
) -> Result<Vec<PathBuf>> {
    let cache = options.home.join("junit");
    let (mut found, mut absent) = (Vec::new(), Vec::new());
    for (jar, peer) in lacking_jars(libraries, scan)? {
        match find_locally(&jar, peer, &cache) {
            Some(file) => found.push(file),
            None => absent.push(jar),
        }
    }
    if !absent.is_empty() {
        found.extend(fetch(&absent, &cache, options)?);
    }
    Ok(found)
}

fn find_locally(jar: &JunitJar, peer: &Path, cache: &Path) -> Option<PathBuf> {
    // A peer in a repository is at org/junit/PROJECT/ARTIFACT/VERSION/FILE.
    let repositories = [
        peer.ancestors().nth(6).map(Path::to_owned),
        env::home_dir().map(|home| home.join(".m2/repository")),
    ];
    let in_repositories = repositories
        .into_iter()
        .flatten()
        .map(|root| jar.in_repository(&root));
    let mut places = [
        peer.with_file_name(jar.file_name()),
        cache.join(jar.file_name()),
    ]
    .into_iter()
    .chain(in_repositories);
    places.find(|file| file.is_file())
}

/// Has Maven resolve the jars, and copies them to the cache: its repository may be anywhere.
fn fetch(jars: &[JunitJar], cache: &Path, options: &Options) -> Result<Vec<PathBuf>> {
    let coordinates: Vec<_> = jars.iter().map(JunitJar::coordinates).collect();
    let failed = |reason: String| Error::NoLauncher {
        jar: coordinates.join(" and "),
        reason,
    };
    let resolved = maven::resolve(&coordinates, options)
        .map_err(|error| failed(format!("add it, since it could not be fetched. {error}")))?;
    let keep = |jar: &JunitJar| {
        let source = resolved.iter().find(|file| file.ends_with(jar.file_name()));
        let source =
            source.ok_or_else(|| failed(format!("Maven did not find {}", jar.file_name())))?;
        let kept = cache.join(jar.file_name());
        copy_whole(source, &kept, cache).map_err(Error::io(format!("write {}", kept.display())))?;
        Ok(kept)
    };
    jars.iter().map(keep).collect()
}

/// Another run never sees half a file.
fn copy_whole(source: &Path, target: &Path, folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let copy = NamedTempFile::new_in(folder)?;
    fs::copy(source, copy.path())?;
    copy.persist(target)?;
    Ok(())
}

fn version_of(jar: &Root) -> Option<String> {
    module_version(jar).or_else(|| version_in_name(jar.path().file_stem()?.to_str()?))
}

/// JUnit's jars have had a module descriptor since 5.5, and it survives renaming.
fn module_version(jar: &Root) -> Option<String> {
    let bytes = jar.read("module-info").ok()?;
    let descriptor = ClassFile::parse(&bytes).ok()?;
    let module = descriptor
        .attributes
        .iter()
        .find(|attribute| attribute.name == "Module")?;
    // The version follows the name and the flags (JVMS 4.7.25).
    let index = u16::from_be_bytes(module.data.get(4..6)?.try_into().ok()?);
    descriptor.pool.text(index).ok().map(str::to_owned)
}

fn version_in_name(stem: &str) -> Option<String> {
    let mut endings = stem.match_indices('-').map(|(at, _)| &stem[at + 1..]);
    endings
        .find(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_of_one_release_correspond() {
        let version = |project, release| JunitJar::new(project, "engine", release).version;
        assert_eq!(version("platform", "5.10.2"), "1.10.2");
        assert_eq!(version("vintage", "1.10.2"), "5.10.2");
        assert_eq!(version("jupiter", "5.10.2"), "5.10.2");
        assert_eq!(version("platform", "6.0.0-RC1"), "6.0.0-RC1");
    }

    #[test]
    fn a_version_starts_at_the_first_digit_after_a_hyphen() {
        assert_eq!(
            version_in_name("junit-jupiter-api-5.4.0-M1").as_deref(),
            Some("5.4.0-M1")
        );
        assert_eq!(version_in_name("junit5-api"), None);
    }
}
