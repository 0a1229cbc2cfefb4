//! Results that are kept in the work folder, so that a benchmark goes on where it stopped.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The value in `file`, which `make` supplies if there is none.
pub fn value<T: Serialize + DeserializeOwned>(
    file: &Path,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if let Some(value) = rows(file)?.pop() {
        return Ok(value);
    }
    let value = make()?;
    append(file, &value)?;
    Ok(value)
}

/// All that was appended to `file`, which need not exist.
pub fn rows<T: DeserializeOwned>(file: &Path) -> Result<Vec<T>> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    let text = fs::read_to_string(file)?;
    let rows: Result<_, _> = text.lines().map(serde_json::from_str).collect();
    rows.with_context(|| format!("cannot read {}", file.display()))
}

pub fn append(file: &Path, row: &impl Serialize) -> Result<()> {
    let line = serde_json::to_string(row)? + "\n";
    let mut file = File::options().create(true).append(true).open(file)?;
    Ok(file.write_all(line.as_bytes())?)
}
