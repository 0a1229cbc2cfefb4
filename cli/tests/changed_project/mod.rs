//! Copies of the sources under `fixtures/changed`, which a test edits and compiles again.

#![allow(dead_code, reason = "each test file uses a part of this")]

use std::collections::BTreeMap;
use std::fs;

use tempfile::TempDir;

use crate::support::{Corpus, Run, files_under, fixture};

pub struct Shop {
    pub corpus: Corpus,
    sources: TempDir,
    release: u32,
    profiles: &'static str,
}

impl Shop {
    pub fn new(folders: &[&str], release: u32, profiles: &'static str) -> Self {
        let sources = TempDir::new().unwrap();
        for folder in folders.iter().map(|it| fixture(&format!("changed/{it}"))) {
            for file in files_under(&folder) {
                let copy = sources.path().join(file.strip_prefix(&folder).unwrap());
                fs::create_dir_all(copy.with_file_name("")).unwrap();
                fs::copy(file, copy).unwrap();
            }
        }
        Self {
            corpus: Corpus::compile(&[sources.path().to_str().unwrap()], release, profiles),
            sources,
            release,
            profiles,
        }
    }

    /// Replaces each text in the one source that has it, and then every class file and resource.
    #[track_caller]
    pub fn edit(&self, edits: &[(&str, &str)]) {
        let sources = files_under(self.sources.path());
        for (from, to) in edits {
            let texts = sources
                .iter()
                .map(|it| (it, fs::read_to_string(it).unwrap()));
            let found = Vec::from_iter(texts.filter(|(_, text)| text.contains(from)));
            assert_eq!(found.len(), 1, "{from}");
            fs::write(found[0].0, found[0].1.replace(from, to)).unwrap();
        }
        let folder = self.sources.path().to_str().unwrap();
        let built = Corpus::compile(&[folder], self.release, self.profiles);
        fs::remove_dir_all(self.corpus.path("classes")).unwrap();
        fs::rename(built.path("classes"), self.corpus.path("classes")).unwrap();
    }

    /// `file` is in the working folder.
    pub fn write(&self, file: &str, text: &str) {
        let path = self.corpus.path(file);
        fs::create_dir_all(path.with_file_name("")).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn changed(&self, arguments: &[&str]) -> Run {
        self.corpus.run(&[&["--changed"], arguments].concat())
    }
}

/// The classes that ran, without their package, and why. Every other must have been skipped.
#[track_caller]
pub fn reasons(run: &Run) -> BTreeMap<&str, &str> {
    let mut reasons = BTreeMap::new();
    for class in run.list("classes") {
        let name = class["name"].as_str().unwrap().rsplit('.').next().unwrap();
        match class["why"].as_str() {
            Some(why) => drop(reasons.insert(name, why)),
            None => assert!(
                class["outcome"] == "skipped" && class["skip_reason"] == "unchanged",
                "{class}"
            ),
        }
    }
    reasons
}

#[track_caller]
pub fn expect_reasons(run: &Run, expected: &[(&str, &str)]) {
    let expected = BTreeMap::from_iter(expected.iter().copied());
    assert_eq!(reasons(run), expected, "{}", run.text);
}
