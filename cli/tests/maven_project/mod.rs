//! Copies of the projects under `fixtures/maven`, which a test may build and change.

#![allow(dead_code, reason = "each test file uses a part of this")]

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Run, files_under, fixture, furrow, succeed};

pub struct Project {
    temporary: TempDir,
    pub dir: PathBuf,
}

impl Project {
    /// The copy's path has a space and an accent.
    pub fn copy(name: &str) -> Self {
        let temporary = TempDir::with_prefix("furrow café ").unwrap();
        let fixtures = fixture("maven");
        for file in files_under(&fixtures.join(name))
            .into_iter()
            .chain([fixtures.join("pom.xml")])
        {
            let copy = temporary.path().join(file.strip_prefix(&fixtures).unwrap());
            fs::create_dir_all(copy.with_file_name("")).unwrap();
            fs::copy(file, copy).unwrap();
        }
        let dir = temporary.path().join(name);
        Self { temporary, dir }
    }

    /// `furrow run --json` in the project's folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = furrow(&self.temporary.path().join("home"));
        command
            .current_dir(&self.dir)
            .args(["run", "--json"])
            .args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs Maven alone, with a JVM for each class.
    pub fn run_surefire(&self, arguments: &[&str]) {
        let mut maven = Command::new("mvn");
        maven
            .current_dir(&self.dir)
            .env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1");
        succeed(
            maven
                .args(["--batch-mode", "-DreuseForks=false"])
                .args(arguments),
        );
    }

    pub fn has(&self, file: &str) -> bool {
        self.dir.join(file).exists()
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.dir.join(file);
        fs::create_dir_all(path.with_file_name("")).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let text = self.read(file);
        assert!(text.contains(from), "{file} lacks {from}");
        self.write(file, &text.replacen(from, to, 1));
    }

    /// Each test in the XML reports, as `Class#name` and any outcome but a pass, sorted. The
    /// reports are removed, so that the next call sees only the next run.
    pub fn take_reported_tests(&self) -> Vec<String> {
        let mut tests = Vec::new();
        for file in files_under(&self.dir) {
            if file.to_string_lossy().contains("/surefire-reports/TEST-") {
                let report = fs::read_to_string(&file).unwrap();
                tests.extend(report.split("<testcase").skip(1).map(describe_test_case));
                fs::remove_file(file).unwrap();
            }
        }
        tests.sort();
        tests
    }
}

fn describe_test_case(xml: &str) -> String {
    let attribute = |name| {
        let (_, rest) = xml.split_once(&format!(" {name}=\"")).unwrap();
        rest.split('"').next().unwrap()
    };
    // Versions of Surefire differ in adding the report's suffix to the class, and the class to the name.
    let class = attribute("classname").split('(').next().unwrap();
    let class = class.rsplit('.').next().unwrap();
    let name = attribute("name")
        .trim_start_matches(attribute("classname"))
        .trim_start_matches('.');
    let outcome = ["skipped", "failure", "error"]
        .into_iter()
        .find(|tag| xml.contains(&format!("<{tag}")));
    format!("{class}#{name} {}", outcome.unwrap_or_default())
        .trim_end()
        .to_owned()
}
