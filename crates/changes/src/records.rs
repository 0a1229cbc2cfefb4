//! Keeps how each test class last ended, in a file of its own, so that runs need no lock.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use furrow_protocol::{ClassResult, Outcome, Suite, TestClass};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use crate::inputs::Fact;
use crate::{Inputs, Settings, digest};

/// Its number must change with the format of a record.
const FOLDER: &str = "passes/2";

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    Passed(Box<Pass>),
    /// The class must run, for this reason.
    Open(String),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub tests: usize,
    pub(crate) settings: BTreeMap<String, u64>,
    pub(crate) inputs: Inputs,
}

impl Record {
    /// `None` if the result says nothing of the class as a whole, so that its record stands.
    pub fn of(result: &ClassResult, class: &TestClass, settings: &Settings) -> Option<Self> {
        let why = match result.outcome {
            Outcome::Failed => "it failed last time",
            _ if result.finding.is_some() => "it passed only at a later attempt",
            _ => {
                let (inputs, tests) = (result.run.inputs.as_deref(), result.run.tests.len());
                return Self::of_pass(inputs, tests, class, settings);
            }
        };
        Some(Self::Open(why.to_owned()))
    }

    /// As [`Self::of`], for a run in which nothing failed.
    pub fn of_pass(
        inputs: Option<&str>,
        tests: usize,
        class: &TestClass,
        settings: &Settings,
    ) -> Option<Self> {
        if !class.include.is_empty() {
            return None;
        }
        Some(match inputs.and_then(Inputs::decode) {
            None => Self::Open("it last ran in a JVM that was not observed".to_owned()),
            Some(Inputs {
                doubt: Some(doubt), ..
            }) => Self::Open(format!("it {doubt}")),
            Some(mut inputs) => {
                bring_home(&mut inputs, &settings.working_dir);
                Self::Passed(Box::new(Pass {
                    tests,
                    settings: settings.digests(class, &inputs.variables, inputs.lists_variables),
                    inputs,
                }))
            }
        })
    }
}

/// An agent that cannot show a job's files where they were puts them all under one folder.
fn bring_home(inputs: &mut Inputs, working_dir: &Path) {
    let depth = working_dir.components().count().saturating_sub(1);
    let Some(workspace) = inputs.working_dir.ancestors().nth(depth) else {
        return;
    };
    for (fact, _) in &mut inputs.facts {
        if let Fact::File(path, _) = fact
            && let Ok(inside) = path.strip_prefix(workspace)
        {
            *path = Path::new("/").join(inside);
        }
    }
}

/// Those of one suite.
pub struct Records {
    dir: PathBuf,
}

impl Records {
    pub fn new(home: &Path, project: &str, suite: &Suite) -> Self {
        let key = digest((project, &suite.module, &suite.execution));
        let dir = home.join(format!("{FOLDER}/{key:016x}"));
        Self { dir }
    }

    /// A damaged record is as good as none.
    pub fn get(&self, class: &str) -> Option<Record> {
        let file = fs::read(self.path(class)).ok()?;
        let (seal, body) = file.split_first_chunk()?;
        let body = Some(body).filter(|it| xxh3_64(it).to_be_bytes() == *seal)?;
        postcard::from_bytes(body).ok()
    }

    pub fn put(&self, class: &str, record: &Record) -> io::Result<()> {
        let (path, body) = (self.path(class), postcard::to_vec(record));
        let body = body.map_err(io::Error::other)?;
        let file = [&xxh3_64(&body).to_be_bytes()[..], &body].concat();
        match fs::read(&path) {
            Ok(old) if old == file => return Ok(()),
            // An old pass must go even if the disk has no room for what follows it.
            Ok(_) => drop(fs::remove_file(&path)),
            Err(_) => fs::create_dir_all(&self.dir)?,
        }
        let mut whole = NamedTempFile::new_in(&self.dir)?;
        whole.write_all(&file)?;
        Ok(whole.persist(path).map(drop)?)
    }

    fn path(&self, class: &str) -> PathBuf {
        self.dir.join(format!("{:016x}", digest(class)))
    }
}
