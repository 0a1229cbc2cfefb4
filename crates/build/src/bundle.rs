//! Test classes from jars alone, on a machine that has neither a JDK nor Maven.

use std::path::PathBuf;

use furrow_bytecode::{ClassPath, RootCache};
use furrow_protocol::{Provider, TestClass};

use crate::class_path::{choose_provider, select};
use crate::jdk::Jdk;
use crate::launcher::lacking_jars;
use crate::scan::{Scan, check_jars, newest_release};
use crate::{Error, Options, Result, Selection};

/// A whole class path of jars. It reads no other file than they name, and starts no program.
pub struct Bundle {
    pub tests: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
}

impl Bundle {
    /// The oldest Java release that can load the tests.
    pub fn release_of_tests(&self) -> Result<u32> {
        newest_release(&self.tests)
    }

    /// The oldest that can load every class of the libraries. The tests may not need them all.
    pub fn release_of_libraries(&self) -> Result<u32> {
        newest_release(&self.libraries)
    }

    /// What would run on a JDK of this release: as on a class path, but nothing is fetched.
    pub fn select(
        &self,
        release: u32,
        test: Option<Selection>,
    ) -> Result<(Provider, Vec<TestClass>)> {
        let jdk = Jdk {
            java: "java".into(),
            version: release,
        };
        let options = Options {
            test,
            ..Options::default()
        };
        let class_path = [&self.tests[..], &self.libraries].concat();
        check_jars(&class_path)?;
        let scan = Scan::open(&self.tests, &jdk)?;
        let libraries = ClassPath::open(&class_path, release, &RootCache::default());
        let provider = choose_provider(&libraries, &scan, &options)?;
        let classes = select(&scan, provider, &options)?;
        if provider == Provider::Platform && !classes.is_empty() {
            let lacking = lacking_jars(&libraries, &scan)?;
            let names: Vec<_> = lacking.iter().map(|(jar, _)| jar.coordinates()).collect();
            if !names.is_empty() {
                return Err(Error::NoLauncher {
                    jar: names.join(" and "),
                    reason: "add it, or junit-platform-console-standalone".to_owned(),
                });
            }
        }
        Ok((provider, classes))
    }
}
