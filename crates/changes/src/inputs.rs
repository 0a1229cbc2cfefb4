//! What one run of a test class used.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

/// Comes first, since an agent may be of another version than the command line. It must change
/// with the format, and with the way that any digest is taken.
const FORMAT: u8 = 2;
/// More would burden a farm's database.
const MAX_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// What the class did that cannot be observed. Reads like "starts a process".
    pub(crate) doubt: Option<String>,
    /// The launch's working folder. On a farm it shows where the job's paths were moved to.
    pub(crate) working_dir: PathBuf,
    /// See `World::jars`.
    pub(crate) jars: Vec<u64>,
    /// See `World::overlaps`.
    pub(crate) overlaps: u64,
    pub(crate) classes: Vec<UsedClass>,
    pub(crate) facts: Vec<(Fact, u64)>,
    /// The names of the environment variables that it read.
    pub(crate) variables: Vec<String>,
    pub(crate) lists_variables: bool,
}

/// A class of the project, by the digests of those parts of its print that mattered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UsedClass {
    pub name: String,
    pub shape: u64,
    /// It is a supertype of a class that also inherits from outside the project, or is one itself.
    pub meets_outsiders: bool,
    /// Present if it was reflected on.
    pub outline: Option<u64>,
    /// Present if the test could see its line numbers.
    pub file: Option<u64>,
    pub methods: Vec<u64>,
}

/// A question about the world, whose answer has a digest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Fact {
    /// Whether the project has a class of this internal name.
    Class(String),
    Resource(String),
    File(PathBuf, Aspect),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Aspect {
    /// A file's bytes, or the names in a folder.
    Contents,
    /// Whether it is there, and as what.
    Kind,
    Size,
}

impl Inputs {
    pub(crate) fn doubtful(reason: &str) -> Self {
        Self {
            doubt: Some(reason.to_owned()),
            ..Self::default()
        }
    }

    pub fn encode(&self) -> String {
        match postcard::to_vec(&(FORMAT, self)) {
            Ok(bytes) if bytes.len() <= MAX_BYTES => BASE64_STANDARD.encode(bytes),
            Ok(_) => Self::doubtful("uses too much to record").encode(),
            Err(_) => Self::doubtful("uses a path that is not UTF-8").encode(),
        }
    }

    /// `None` if the text is damaged, or from another version.
    pub fn decode(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        postcard::from_bytes(bytes.strip_prefix(&[FORMAT])?).ok()
    }
}
