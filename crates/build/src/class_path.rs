//! Suites from a bare class path, with no build tool.

use std::fs;
use std::path::{Path, PathBuf};

use furrow_bytecode::{ClassPath, RootCache};
use furrow_protocol::{Framework, Launch, Provider, Suite, TestClass};

use crate::jdk::{Jdk, locale_for};
use crate::launcher::{JUPITER_API, PLATFORM_ENGINE, missing_platform_jars};
use crate::scan::{Scan, check_class_versions, check_jars};
use crate::selection::{DEFAULT_EXCLUDES, DEFAULT_INCLUDES, Start};
use crate::{Error, Options, Result, Selection};

/// Splits a class path as `java` does: `dir/*` stands for the jars in `dir`, and an empty entry for
/// the current folder.
pub fn split_class_path(class_path: &str) -> Vec<PathBuf> {
    let expand = |entry: &str| match entry.strip_suffix('*') {
        Some("") => jars_in(Path::new(".")),
        Some(folder) if folder.ends_with('/') => jars_in(Path::new(folder)),
        _ => vec![PathBuf::from(if entry.is_empty() { "." } else { entry })],
    };
    class_path.split(':').flat_map(expand).collect()
}

fn jars_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut jars: Vec<_> = files.map(|file| file.path()).collect();
    jars.retain(|file| {
        file.extension()
            .is_some_and(|end| end == "jar" || end == "JAR")
    });
    jars.sort();
    jars
}

/// The suite of the classes in `tests`, which has no classes if none is selected. Relative paths
/// start at the current folder.
pub fn from_class_path(
    class_path: Vec<PathBuf>,
    tests: &[PathBuf],
    working_dir: &Path,
    options: &Options,
) -> Result<Suite> {
    let mut class_path = class_path
        .iter()
        .map(|path| absolute(path))
        .collect::<Result<Vec<_>>>()?;
    let tests = tests
        .iter()
        .map(|path| existing(path))
        .collect::<Result<Vec<_>>>()?;
    let working_dir = existing(working_dir)?;
    for root in &tests {
        if !class_path
            .iter()
            .any(|entry| entry.canonicalize().is_ok_and(|entry| entry == *root))
        {
            class_path.push(root.clone());
        }
    }
    let jdk = match &options.java_home {
        Some(home) => Jdk::in_home(home, "--java-home")?,
        None => Jdk::from_environment()?,
    };
    check_jars(&class_path)?;

    let scan = Scan::open(&tests, &jdk)?;
    let libraries = ClassPath::open(&class_path, jdk.version, &RootCache::default());
    let provider = choose_provider(&libraries, &scan, options)?;
    let classes = select(&scan, provider, options)?;
    for folder in class_path.iter().filter(|entry| entry.is_dir()) {
        check_class_versions(folder, &jdk, options)?;
    }
    let provider_path = if provider == Provider::Platform && !classes.is_empty() {
        missing_platform_jars(&libraries, &scan, options)?
    } else {
        Vec::new()
    };

    let paths = class_path.iter().chain([&working_dir, &options.home]);
    let locale = locale_for(paths.map(PathBuf::as_path));
    let environment = locale.map(|(name, value)| (name.to_owned(), Some(value.to_owned())));
    Ok(Suite {
        launch: Launch {
            java: jdk.java,
            java_version: jdk.version,
            class_path,
            provider_path,
            working_dir,
            environment: environment.into_iter().collect(),
            assertions: true,
            ..Launch::default()
        },
        framework: Framework {
            provider,
            ..Framework::default()
        },
        classes,
        build_forks: 1,
        ..Suite::default()
    })
}

pub(crate) fn select(scan: &Scan, provider: Provider, options: &Options) -> Result<Vec<TestClass>> {
    match &options.test {
        Some(selection) => scan.select(selection, provider),
        None => {
            let by_name =
                Selection::from_lists(&DEFAULT_INCLUDES, &DEFAULT_EXCLUDES, Start::AnyPackage)?;
            scan.select(&by_name, provider)
        }
    }
}

pub(crate) fn choose_provider(
    libraries: &ClassPath,
    scan: &Scan,
    options: &Options,
) -> Result<Provider> {
    let has = |class| libraries.find(class).is_some();
    if has("org/testng/TestNG") && !has("org/junit/support/testng/engine/TestNGTestEngine") {
        scan.refuse_testng(options)?;
    }
    if has(JUPITER_API) || has(PLATFORM_ENGINE) {
        return Ok(Provider::Platform);
    }
    let provider = if has("org/junit/runner/JUnitCore") {
        Provider::Junit4
    } else {
        Provider::Junit3
    };
    // Annotations whose classes are absent vanish, and their tests would go unseen.
    let absent = match provider {
        Provider::Junit4 => "org.junit.jupiter",
        _ => "org.junit",
    };
    if scan.mentions(&[&format!("L{}/", absent.replace('.', "/"))])? {
        let reason = format!("the tests use {absent}, which is not on the class path");
        options.refuse("junit", reason)?;
    }
    Ok(provider)
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::io(format!("find {}", path.display())))
}

pub(crate) fn existing(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .map_err(|_| Error::Missing(path.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_the_jars_of_a_folder() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["b.jar", "a.JAR", "notes.txt"] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        let split = split_class_path(&format!(
            "classes::{}/*:absent/*:x*",
            folder.path().display()
        ));
        let jar = |name| folder.path().join(name);
        assert_eq!(
            split,
            [
                "classes".into(),
                ".".into(),
                jar("a.JAR"),
                jar("b.jar"),
                "x*".into()
            ]
        );
    }
}
