//! The two peers built on the minimal runner: tuned forks, and shared JVMs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;
use std::{env, iter, thread};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::process;
use crate::reports::Reports;
use crate::results::Sample;
use crate::tuning::Tuning;

const BASE: &str = include_str!("../java/Runner.java");
const PLATFORM: (&str, &str) = (
    "PlatformRunner",
    include_str!("../java/PlatformRunner.java"),
);
const JUNIT3: (&str, &str) = ("JUnit3Runner", include_str!("../java/JUnit3Runner.java"));

/// `-Xshare:on` makes an archive that cannot be used an error, and not a silent loss of speed.
const TUNING: [&str; 4] = [
    "-Xshare:on",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
];

/// The minimal runner, set up to start JVMs as Surefire does for one project.
#[derive(Clone, Serialize, Deserialize)]
pub struct Runner {
    folder: PathBuf,
    project: PathBuf,
    pub java: PathBuf,
    pub flags: Vec<String>,
    pub main_class: String,
    /// The project's test class path, and the JUnit launcher.
    pub class_path: Vec<PathBuf>,
}

impl Runner {
    /// Learns the JVM, flags and class path by running `surefire`, a `mvn test` command, with
    /// debug output. Then compiles the runner in `folder`.
    pub fn build(mut surefire: Command, folder: &Path) -> Result<Self> {
        let project = surefire
            .get_current_dir()
            .context("Maven has no folder")?
            .to_owned();
        let reports = project.join("target/surefire-reports");
        process::remove_folder(&reports)?;
        process::empty_folder(folder)?;
        let debug =
            process::run(surefire.arg("-X"), &folder.join("maven.log"))?.require_success()?;
        let (java, flags) = (debug.lines.iter())
            .find_map(|(_, line)| forked_jvm(line))
            .with_context(|| format!("Surefire forked no JVM: see {}", debug.log.display()))?;
        let reports = Reports::read(&reports)?;
        let class_path = (reports.0.values())
            .find_map(|report| report.properties.get("surefire.test.class.path"))
            .context("Surefire reported no class path")?;
        let mut class_path: Vec<_> = class_path
            .split_terminator(':')
            .map(PathBuf::from)
            .collect();

        let (main_class, source) = match launcher_for(&class_path) {
            Some(launcher) => {
                class_path.retain(|entry| *entry != launcher);
                class_path.push(launcher);
                PLATFORM
            }
            None => JUNIT3,
        };
        let folder = folder.to_owned();
        let runner = Self {
            folder,
            project,
            java,
            flags,
            main_class: main_class.into(),
            class_path,
        };
        let sources = BTreeMap::from([
            ("Runner".into(), BASE.into()),
            (main_class.into(), source.into()),
        ]);
        runner.compile(&sources, &runner.folder.join("classes"))?;
        Ok(runner)
    }

    /// Whether the tests run on the JUnit Platform, and not on JUnit 3.
    pub fn is_on_platform(&self) -> bool {
        self.main_class == PLATFORM.0
    }

    /// The same runner, for the tests in another folder.
    pub fn for_tests(&self, tests: &Path) -> Self {
        let jars = self
            .class_path
            .iter()
            .filter(|entry| entry.is_file())
            .cloned();
        Self {
            class_path: iter::once(tests.to_owned()).chain(jars).collect(),
            ..self.clone()
        }
    }

    /// Compiles `sources`, by class name, against the class path. A lint warning is an error.
    pub fn compile(&self, sources: &BTreeMap<String, String>, output: &Path) -> Result<()> {
        let folder = self.folder.join("sources");
        process::empty_folder(&folder)?;
        let mut javac = self.tool("javac");
        // Release 8 compiles string concatenation to plain calls, which need no linking at start-up.
        javac.args([
            "--release",
            "8",
            "-proc:none",
            "-Xlint:all,-options,-path",
            "-Werror",
        ]);
        javac
            .arg("-cp")
            .arg(env::join_paths(&self.class_path)?)
            .arg("-d")
            .arg(output);
        for (class, source) in sources {
            let file = format!("{class}.java");
            fs::write(folder.join(&file), source)?;
            javac.arg(file);
        }
        self.set_up(javac.current_dir(folder))
    }

    /// Archives all that a run of `classes` loads: from the JDK, the libraries and the project.
    pub fn archive(&self, classes: &[String]) -> Result<()> {
        // Only jars can be archived. Resources stay in their folders, where tests expect files.
        let packed = self.folder.join("packed");
        let mut jar = self.tool("jar");
        jar.current_dir(&packed)
            .args(["--create", "--no-compress", "--no-manifest", "--file"]);
        jar.arg(self.folder.join("classes.jar"));
        let folders = self
            .plain_class_path()
            .into_iter()
            .filter(|entry| entry.is_dir());
        for folder in folders {
            for entry in WalkDir::new(&folder) {
                let file = entry?.into_path();
                let name = file.strip_prefix(&folder)?;
                let copy = packed.join(name);
                if name
                    .extension()
                    .is_some_and(|extension| extension == "class")
                    && !copy.exists()
                {
                    fs::create_dir_all(copy.with_file_name(""))?;
                    fs::copy(&file, copy)?;
                    jar.arg(name);
                }
            }
        }
        self.set_up(&mut jar)?;

        let list = self.folder.join("loaded.txt");
        let training = [format!("-XX:DumpLoadedClassList={}", list.display())];
        self.run(&training, &self.archived_class_path(), &[classes], 1)?;
        let mut jars = self.archived_class_path();
        jars.retain(|entry| entry.is_file());
        let mut dump = self.tool("java");
        dump.args(["-Xshare:dump", &self.archive_flag()]);
        dump.arg(format!("-XX:SharedClassListFile={}", list.display()));
        self.set_up(dump.arg("-cp").arg(env::join_paths(jars)?))
    }

    /// A JVM for each class. Needs [`Self::archive`].
    pub fn tuned_forks(&self, classes: &[String], workers: usize) -> Result<Sample> {
        let mut flags = TUNING.map(String::from).to_vec();
        flags.push(self.archive_flag());
        let jvms: Vec<_> = classes.chunks(1).collect();
        self.run(&flags, &self.archived_class_path(), &jvms, workers)
    }

    /// A JVM for each worker, all pulling from `classes` in order.
    pub fn shared(&self, classes: &[String], workers: usize, tuning: &Tuning) -> Result<Sample> {
        let class_path = [&tuning.class_path[..], &self.plain_class_path()].concat();
        self.run(&tuning.flags, &class_path, &vec![classes; workers], workers)
    }

    /// Starts a JVM for each list of classes in `jvms`, `workers` at a time.
    fn run(
        &self,
        flags: &[String],
        class_path: &[PathBuf],
        jvms: &[&[String]],
        workers: usize,
    ) -> Result<Sample> {
        let results = self.folder.join("results");
        process::empty_folder(&results)?;
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder.join("jvms.log"))?;
        let queue = Mutex::new(jvms.iter());
        let next = || queue.lock().expect("no worker panics").next();
        let work = || -> Result<()> {
            while let Some(classes) = next() {
                let mut java = self.jvm(flags, class_path)?;
                java.arg(&self.main_class).arg(&results).args(*classes);
                // A JVM that dies shows in the count of tests.
                java.stdin(Stdio::null())
                    .stdout(log.try_clone()?)
                    .stderr(log.try_clone()?)
                    .status()?;
            }
            Ok(())
        };
        let start = Instant::now();
        thread::scope(|scope| {
            let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().expect("no worker panics"))
        })?;
        let test_phase_seconds = start.elapsed().as_secs_f64();

        let mut sample = Sample {
            test_phase_seconds,
            jvms: jvms.len(),
            ..Sample::default()
        };
        for entry in fs::read_dir(results)? {
            if let Some((ran, failed)) = fs::read_to_string(entry?.path())?.split_once(' ') {
                sample.tests += ran.parse::<usize>()?;
                sample.failed += failed.parse::<usize>()?;
            }
        }
        Ok(sample)
    }

    /// A command for a JVM like Surefire's, up to its main class.
    pub fn jvm(&self, flags: &[String], class_path: &[PathBuf]) -> Result<Command> {
        let mut java = Command::new(&self.java);
        java.current_dir(&self.project)
            .args(&self.flags)
            .args(flags);
        java.arg("-ea")
            .arg(format!("-Dbasedir={}", self.project.display()));
        java.arg("-cp").arg(env::join_paths(class_path)?);
        Ok(java)
    }

    /// The class path with the runner's own classes.
    pub fn plain_class_path(&self) -> Vec<PathBuf> {
        [&self.class_path[..], &[self.folder.join("classes")]].concat()
    }

    /// The archived jars must be a prefix of the class path.
    fn archived_class_path(&self) -> Vec<PathBuf> {
        let mut class_path = [&[self.folder.join("classes.jar")], &self.class_path[..]].concat();
        class_path.sort_by_key(|entry| !entry.is_file());
        class_path
    }

    fn archive_flag(&self) -> String {
        format!(
            "-XX:SharedArchiveFile={}",
            self.folder.join("classes.jsa").display()
        )
    }

    fn tool(&self, name: &str) -> Command {
        Command::new(self.java.with_file_name(name))
    }

    fn set_up(&self, tool: &mut Command) -> Result<()> {
        process::run(tool, &self.folder.join("tool.log"))?
            .require_success()
            .map(drop)
    }
}

/// The JVM and its flags, from `Forking command line: sh -c cd DIR && JAVA FLAGS -jar ...`.
fn forked_jvm(line: &str) -> Option<(PathBuf, Vec<String>)> {
    let words = shlex::split(line.split_once("Forking command line: ")?.1)?;
    let mut words = words.into_iter().skip_while(|word| word != "&&").skip(1);
    Some((
        words.next()?.into(),
        words.take_while(|word| word != "-jar").collect(),
    ))
}

/// The launcher that matches the project's JUnit Platform, where Surefire's download put it.
fn launcher_for(class_path: &[PathBuf]) -> Option<PathBuf> {
    const ENGINE: &str = "junit-platform-engine";
    let mut entries = class_path.iter().map(|entry| entry.to_string_lossy());
    let engine = entries.find(|entry| entry.contains(ENGINE))?;
    Some(engine.replace(ENGINE, "junit-platform-launcher").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_forked_jvm_of_surefire_2_and_3() {
        for command in [
            "cd /p && /jdk/bin/java -Xss256k -Da=b -jar /p/booter.jar /p/target",
            "cd '/p q' && '/jdk/bin/java' '-Xss256k' '-Da=b' '-jar' '/p q/booter.jar'",
        ] {
            let line = format!("[DEBUG] Forking command line: /bin/sh -c {command}");
            let flags = vec!["-Xss256k".to_owned(), "-Da=b".to_owned()];
            assert_eq!(forked_jvm(&line), Some(("/jdk/bin/java".into(), flags)));
        }
    }
}
