//! Finds the class files to analyse, in a Maven build or on a class path.

use std::io::{IsTerminal, Write, stderr};
use std::path::{Path, PathBuf};

use furrow_build::{Jdk, Maven, Options, check_jars, split_class_path};
use furrow_dependence::Sources;

use super::warn;
use crate::error::Error;
use crate::settings::{Settings, or_list};

#[derive(clap::Args)]
pub struct Origin {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Do without a build tool. Its folders are the project, and its jars are libraries
    #[arg(long, value_name = "CP", env = "FURROW_CLASSPATH")]
    classpath: Option<String>,
    /// A folder or jar that holds tests
    #[arg(long, value_name = "DIR_OR_JAR", env = "FURROW_TESTS")]
    tests: Vec<PathBuf>,
    /// A folder or jar of the project. The rest of the class path is then libraries
    #[arg(long, value_name = "DIR_OR_JAR")]
    classes: Vec<PathBuf>,
    /// The JDK that the classes run on [default: the build's]
    #[arg(long, value_name = "DIR", env = "FURROW_JAVA_HOME")]
    java_home: Option<PathBuf>,
    /// Show Maven's output
    #[arg(long, short)]
    verbose: bool,
    /// Arguments for Maven
    #[arg(last = true)]
    maven_args: Vec<String>,
}

impl Origin {
    pub fn sources(mut self, home: &Path) -> Result<Sources, Error> {
        let file = Settings::of_file(&existing(&self.dir)?)?;
        self.classpath = self.classpath.or(file.classpath);
        self.tests = or_list(self.tests, file.tests);
        self.java_home = self.java_home.or(file.java_home);
        let uses_maven = self.classpath.is_none() && self.classes.is_empty();
        if uses_maven && !self.tests.is_empty() {
            Err(Error::Usage("--tests needs --classpath"))
        } else if uses_maven {
            self.build(home)
        } else if !self.maven_args.is_empty() {
            Err(Error::Usage(
                "arguments after `--` go to Maven, which --classpath does not run",
            ))
        } else {
            self.divide_class_path()
        }
    }

    fn build(self, home: &Path) -> Result<Sources, Error> {
        let shows_steps = stderr().is_terminal() && !self.verbose;
        let options = Options {
            home: home.to_owned(),
            java_home: self.java_home,
            maven_args: self.maven_args,
            verbose: self.verbose,
            ..Options::default()
        };
        let show = |step: &str| {
            if shows_steps {
                let _ = write!(stderr(), "\r\x1b[K{}", furrow_report::line(step));
            }
        };
        let compiled = Maven::start(&self.dir, &options)?.compile(show);
        show("");
        let compiled = compiled?;
        let sources = Sources {
            classes: compiled.classes,
            tests: compiled.tests,
            libraries: compiled.libraries,
            ..Sources::default()
        };
        Ok(sources.with_java(&compiled.jdk.java, compiled.jdk.version))
    }

    fn divide_class_path(self) -> Result<Sources, Error> {
        let jdk = match &self.java_home {
            Some(home) => Some(Jdk::in_home(home, "--java-home")?),
            None => Jdk::from_environment()
                .inspect_err(|why| warn(&format!("{why}. Its classes count as missing.")))
                .ok(),
        };
        let all_existing = |paths: &[PathBuf]| -> Result<Vec<_>, Error> {
            paths.iter().map(|it| existing(it)).collect()
        };
        let mut sources = Sources {
            classes: all_existing(&self.classes)?,
            tests: all_existing(&self.tests)?,
            ..Sources::default()
        };
        if let Some(jdk) = jdk {
            sources = sources.with_java(&jdk.java, jdk.version);
        }
        for entry in self.classpath.iter().flat_map(|it| split_class_path(it)) {
            // The JVM passes over what is absent, and builds do list empty modules' folders.
            match existing(&entry) {
                Ok(entry) if sources.classes.contains(&entry) || sources.tests.contains(&entry) => {
                }
                Ok(entry) => sources.libraries.push(entry),
                Err(absent) => warn(&absent.to_string()),
            }
        }
        for list in [&sources.classes, &sources.tests, &sources.libraries] {
            check_jars(list)?;
        }
        Ok(match self.classes.is_empty() {
            true => sources.find_project(),
            false => sources,
        })
    }
}

fn existing(path: &Path) -> Result<PathBuf, Error> {
    (path.canonicalize()).map_err(|_| furrow_build::Error::Missing(path.to_owned()).into())
}
