//! Runs `furrow run --json` and reads its answer.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::process::{self, Finished};

#[derive(Deserialize)]
pub struct Summary {
    pub test_phase_seconds: f64,
    pub jvms_used: usize,
    pub median_pause_seconds: Option<f64>,
    pub classes: Vec<Class>,
    /// The whole command's time, measured from outside.
    #[serde(skip)]
    pub command_seconds: f64,
    #[serde(skip)]
    pub own_peak_rss_kib: Option<u64>,
}

#[derive(Deserialize)]
pub struct Class {
    pub name: String,
    /// `passed`, `failed` or `skipped`.
    pub outcome: String,
    pub failed: usize,
    pub tests: usize,
    pub seconds: f64,
}

impl Class {
    pub fn passed(&self) -> bool {
        self.outcome == "passed"
    }
}

/// Failing tests are a result. Any other failure is an error.
pub fn run(command: &mut Command, log: &Path) -> Result<Summary> {
    let (summary, finished) = answer(command, log)?;
    Ok(Summary {
        command_seconds: finished.seconds,
        own_peak_rss_kib: finished.peak_rss_kib,
        ..summary
    })
}

/// The same for any furrow command that prints JSON.
pub fn answer<T: DeserializeOwned>(command: &mut Command, log: &Path) -> Result<(T, Finished)> {
    let finished = process::run(command, log)?;
    let (status, log) = (finished.status, log.display());
    ensure!(
        matches!(status.code(), Some(0 | 1)),
        "furrow ended with {status}: see {log}"
    );
    let json: String = finished
        .lines
        .iter()
        .map(|(_, line)| line.as_str())
        .collect();
    let answer = serde_json::from_str(&json)
        .with_context(|| format!("cannot read furrow's JSON: see {log}"))?;
    Ok((answer, finished))
}
