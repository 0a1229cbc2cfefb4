//! Gives each class of a run a report file of its own, and clears away what earlier runs left there.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use furrow_protocol::Suite;

use crate::xml::Document;
use crate::{Error, Result};

/// Leaves room for a number and the extension in a file name of 255 bytes.
const STEM_BYTES: usize = 244;

#[derive(Default)]
pub struct ReportFiles {
    /// The file names that this run has given out, by canonical folder.
    taken: HashMap<PathBuf, HashSet<String>>,
}

pub struct ReportFile {
    path: PathBuf,
    pub suffix: Option<String>,
}

impl ReportFiles {
    /// Returns a file for each class, by suite; none for a suite that wants no reports.
    ///
    /// Old reports go now rather than at the end, so that none outlives a run that is killed.
    pub fn prepare(&mut self, suites: &[Suite]) -> Result<Vec<Vec<ReportFile>>> {
        let mut new: HashMap<PathBuf, HashSet<String>> = HashMap::new();
        let mut files = Vec::new();
        for suite in suites {
            let Some(folder) = suite
                .reports_dir
                .as_ref()
                .filter(|_| !suite.classes.is_empty())
            else {
                files.push(Vec::new());
                continue;
            };
            let folder = fs::create_dir_all(folder)
                .and_then(|()| fs::canonicalize(folder))
                .map_err(at(folder))?;
            let suffix = suite.report_suffix.clone().filter(|s| !s.trim().is_empty());
            let taken = self.taken.entry(folder.clone()).or_default();
            let new = new.entry(folder.clone()).or_default();
            let claim = |class: &str| {
                let name = claim_name(taken, class, suffix.as_deref());
                let path = folder.join(&name);
                new.insert(name);
                ReportFile {
                    path,
                    suffix: suffix.clone(),
                }
            };
            files.push(
                suite
                    .classes
                    .iter()
                    .map(|class| class.name.as_str())
                    .map(claim)
                    .collect(),
            );
        }
        for (folder, names) in &new {
            remove_stale(folder, names, &self.taken[folder])?;
        }
        Ok(files)
    }
}

impl ReportFile {
    /// A reader sees the whole report or none of it.
    pub fn write(&self, document: &Document) -> Result<()> {
        let write = || {
            let folder = self.path.parent().expect("a report's path has a folder");
            // A test may have deleted the folder.
            if !folder.is_dir() {
                fs::create_dir_all(folder)?;
            }
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder)?;
            let mut out = BufWriter::with_capacity(64 * 1024, &mut file);
            document.write(&mut out)?;
            out.flush()?;
            drop(out);
            file.persist(&self.path)?;
            Ok(())
        };
        write().map_err(at(&self.path))
    }
}

/// Surefire's name for the report, with a number if another class of the run has that name.
fn claim_name(taken: &mut HashSet<String>, class: &str, suffix: Option<&str>) -> String {
    let stem = match suffix {
        Some(suffix) => format!("TEST-{class}-{suffix}"),
        None => format!("TEST-{class}"),
    };
    let stem = stem.replace(
        |c: char| c.is_control() || r#"()&\/:*?"<>|"#.contains(c),
        "_",
    );
    let stem = &stem[..stem.floor_char_boundary(STEM_BYTES)];
    let mut name = format!("{stem}.xml");
    let mut number = 1;
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}-{number}.xml");
    }
    name
}

/// Surefire may give a nested class a file of its own, which its outer class's report replaces.
fn remove_stale(folder: &Path, new: &HashSet<String>, taken: &HashSet<String>) -> Result<()> {
    for entry in fs::read_dir(folder).map_err(at(folder))? {
        let entry = entry.map_err(at(folder))?;
        let Ok(name) = entry.file_name().into_string() else {
            continue;
        };
        let is_replaced = || {
            !taken.contains(&name) && outer_name(&name).is_some_and(|outer| new.contains(&outer))
        };
        if new.contains(&name) || is_replaced() {
            match fs::remove_file(entry.path()) {
                // Another run got there first.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                removed => removed.map_err(at(&entry.path()))?,
            }
        }
    }
    Ok(())
}

/// `TEST-Outer-suffix.xml` for `TEST-Outer$Nested-suffix.xml`.
fn outer_name(name: &str) -> Option<String> {
    let (outer, nested) = name.split_once('$')?;
    Some(format!("{outer}{}", &nested[nested.find(['-', '.'])?..]))
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Report {
        path: path.to_owned(),
        cause,
    }
}
