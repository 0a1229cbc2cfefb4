//! Real JDKs, real jars and the real binary, for the tests of the command line.

#![allow(dead_code, reason = "each test file uses a part of this")]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// The releases that reset is tested on.
pub const JDKS: [u32; 2] = [17, 25];

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .with_file_name("fixtures")
        .join(name)
}

/// The home of a JDK: `JAVA_17_HOME` and the like, or else one that the system has installed.
pub fn jdk(release: u32) -> PathBuf {
    let variable = format!("JAVA_{release}_HOME");
    let is_wanted = |home: &PathBuf| {
        let about = fs::read_to_string(home.join("release")).unwrap_or_default();
        about.contains(&format!("JAVA_VERSION=\"{release}")) && home.join("bin/javac").exists()
    };
    let installed = fs::read_dir("/usr/lib/jvm")
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path());
    let mut homes = std::env::var_os(&variable)
        .map(PathBuf::from)
        .into_iter()
        .chain(installed);
    homes
        .find(is_wanted)
        .unwrap_or_else(|| panic!("the tests need JDK {release}: set {variable}"))
}

/// The class path of these profiles of `fixtures/libraries`, such as `junit5,mockito`.
pub fn libraries(profiles: &str) -> String {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let pom = fixture("libraries/pom.xml");
    let listing = dir.join(format!("{profiles}.classpath"));
    let lock = File::create(dir.join("libraries.lock")).unwrap();
    lock.lock().unwrap();
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let known = fs::read_to_string(&listing).unwrap_or_default();
    if modified(&listing) < modified(&pom) || !known.split(':').all(|jar| Path::new(jar).exists()) {
        succeed(
            Command::new("mvn")
                .args([
                    "-B",
                    "-q",
                    "-P",
                    profiles,
                    "-Dmdep.regenerateFile=true",
                    "-f",
                ])
                .arg(pom)
                .arg("org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath")
                .arg(format!("-Dmdep.outputFile={}", listing.display())),
        );
    }
    fs::read_to_string(listing).unwrap()
}

pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}\n{said}");
    said
}

pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter();
    entries
        .map(|it| it.unwrap().into_path())
        .filter(|it| it.is_file())
        .collect()
}

/// Compiled test classes, with a history of their own that starts empty.
pub struct Corpus {
    pub dir: TempDir,
    pub class_path: String,
    pub java_home: PathBuf,
}

impl Corpus {
    /// Compiles the `.java` files in these fixture folders, and copies the other files beside them.
    pub fn compile(folders: &[&str], release: u32, profiles: &str) -> Self {
        let dir = tempfile::Builder::new()
            .prefix("furrow test ")
            .tempdir()
            .unwrap();
        let classes = dir.path().join("classes");
        let class_path = format!("{}:{}", classes.display(), libraries(profiles));
        let java_home = jdk(release);
        let mut javac = Command::new(java_home.join("bin/javac"));
        javac.args([
            "-J-XX:TieredStopAtLevel=1",
            "-proc:none",
            "-encoding",
            "UTF-8",
            "-cp",
            &class_path,
        ]);
        javac.arg("-d").arg(&classes);
        for folder in folders.iter().map(|it| fixture(it)) {
            for file in files_under(&folder) {
                if file.extension() == Some(OsStr::new("java")) {
                    javac.arg(file);
                } else {
                    let copy = classes.join(file.strip_prefix(&folder).unwrap());
                    fs::create_dir_all(copy.with_file_name("")).unwrap();
                    fs::copy(file, copy).unwrap();
                }
            }
        }
        succeed(&mut javac);
        Self {
            dir,
            class_path,
            java_home,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `furrow run --json` on these classes, in their folder, with reports under `reports`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = furrow(&self.path("home"));
        command.current_dir(self.dir.path());
        command.args([
            "run",
            "--json",
            "--reports",
            "reports",
            "--tests",
            "classes",
        ]);
        command
            .args(["--classpath", &self.class_path, "--java-home"])
            .arg(&self.java_home);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    pub fn report(&self, class: &str) -> String {
        fs::read_to_string(self.path(&format!("reports/TEST-{class}.xml"))).unwrap()
    }

    pub fn forget_history(&self) {
        fs::remove_dir_all(self.path("home")).unwrap();
    }
}

/// The binary, with its state in `home` and none of the caller's settings.
pub fn furrow(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_furrow"));
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("FURROW_") {
            command.env_remove(name);
        }
    }
    command.env("FURROW_HOME", home);
    command
}

/// A finished command.
pub struct Run {
    pub status: i32,
    /// Null unless standard output held JSON.
    pub json: Value,
    /// What it printed for people.
    pub text: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// Passed with nothing for confirmation to find.
    #[track_caller]
    pub fn expect_clean(self) -> Self {
        assert_eq!(self.list("findings"), &[] as &[Value], "{}", self.text);
        self.expect_status(0)
    }

    #[track_caller]
    pub fn list(&self, field: &str) -> &[Value] {
        self.json[field]
            .as_array()
            .unwrap_or_else(|| panic!("no {field} in:\n{}", self.text))
    }

    /// One field of each entry in a list, by the entry's class.
    #[track_caller]
    pub fn by_class(&self, list: &str, field: &str) -> BTreeMap<&str, &str> {
        let entries = self.list(list).iter();
        entries
            .map(|it| (it["name"].as_str().unwrap(), it[field].as_str().unwrap()))
            .collect()
    }

    #[track_caller]
    pub fn outcomes(&self) -> BTreeMap<&str, &str> {
        self.by_class("classes", "outcome")
    }

    pub fn jvms_used(&self) -> u64 {
        self.json["jvms_used"].as_u64().unwrap()
    }
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Self {
        let json = serde_json::from_slice(&output.stdout).unwrap_or(Value::Null);
        let stdout = if json.is_null() {
            output.stdout
        } else {
            Vec::new()
        };
        Self {
            status: output.status.code().unwrap_or(-1),
            json,
            text: String::from_utf8_lossy(&[stdout, output.stderr].concat()).into_owned(),
        }
    }
}

#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..1200 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    panic!("a minute passed before {what}");
}

/// A process that has ended but has not been reaped does not count.
pub fn is_running(process: i32) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/status"));
    status.is_ok_and(|it| !it.contains("State:\tZ"))
}
