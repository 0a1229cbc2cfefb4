//! The files that travel with a job.
//!
//! A job's files are named in *listings*. A listing is a JSON array of [`Entry`], and is itself kept
//! by digest, so that a resubmission sends only the listings that changed.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::str::FromStr;

use globset::{Glob, GlobBuilder};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha2::{Digest as _, Sha256};
use utoipa::ToSchema;

pub const MAX_PATH_BYTES: usize = 4096;
pub const MAX_FILE_BYTES: u64 = 4 << 30;
/// Of all the files that a job's listings name.
pub const MAX_JOB_BYTES: u64 = 64 << 30;
pub const MAX_JOB_ENTRIES: usize = 1_000_000;
pub const MAX_JOB_LISTINGS: usize = 20_000;
/// How many files one shift may send back.
pub const MAX_OUTPUTS: usize = 10_000;

/// A SHA-256, written as 64 hexadecimal digits.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
    ToSchema,
)]
#[schema(value_type = String, pattern = "^[0-9a-f]{64}$")]
pub struct Digest([u8; 32]);

/// Takes bytes in pieces, and gives their [`Digest`].
#[derive(Clone, Default)]
pub struct Digester(Sha256);

/// One thing in the submitter's file system.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Entry {
    /// As on the submitter's machine. It must pass [`check_path`].
    pub path: String,
    pub kind: EntryKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    File {
        digest: Digest,
        size: u64,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        executable: bool,
    },
    /// Only an empty one has to be listed.
    Folder,
    /// A symbolic link. Nothing may be listed under it.
    Link { target: String },
}

/// A file that tests wrote for the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct OutputFile {
    /// As it would be on the submitter's machine. It must pass [`check_path`].
    pub path: String,
    pub digest: Digest,
    pub size: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("a digest is a SHA-256 in 64 hexadecimal digits")]
pub struct BadDigest;

#[derive(Debug, thiserror::Error)]
#[error("the path {path:?} {fault}")]
pub struct BadPath {
    path: String,
    fault: &'static str,
}

/// A path that passes stays inside any folder that it is put under, as long as no link is followed.
pub fn check_path(path: &str) -> Result<(), BadPath> {
    let fault = match path.strip_prefix('/') {
        _ if path.len() > MAX_PATH_BYTES => "is longer than 4096 bytes",
        _ if path.contains('\0') => "holds a NUL character",
        None => "is not absolute",
        Some(rest) if rest.split('/').any(|it| matches!(it, "" | "." | "..")) => {
            "has a part that is empty, `.` or `..`"
        }
        Some(_) => return Ok(()),
    };
    let path = path[..path.floor_char_boundary(200)].to_owned();
    Err(BadPath { path, fault })
}

/// Reads a glob of a job's outputs: `*` stays within a folder, and `**` does not.
pub fn parse_glob(glob: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(glob).literal_separator(true).build()
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut digester = Digester::default();
        let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
        io::copy(&mut file, &mut digester)?;
        Ok(digester.finish())
    }
}

impl Digester {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl io::Write for Digester {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FromStr for Digest {
    type Err = BadDigest;

    fn from_str(text: &str) -> Result<Self, BadDigest> {
        hex::FromHex::from_hex(text).map(Self).or(Err(BadDigest))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_reads_as_sha256sum_prints_it() {
        let text = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(Digest::of(b"abc").to_string(), text);
        assert_eq!(text.parse::<Digest>().unwrap(), Digest::of(b"abc"));
        assert!(text[1..].parse::<Digest>().is_err());
    }

    #[test]
    fn only_plain_absolute_paths_pass() {
        assert!(check_path("/home/zoë/my shop/..pom").is_ok());
        for path in ["", "/", "a/b", "/a/../b", "/a/.", "/a//b", "/a/", "/a\0"] {
            assert!(check_path(path).is_err(), "{path:?}");
        }
    }
}
