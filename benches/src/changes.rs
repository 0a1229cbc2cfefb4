//! Check and time `--changed` on mutants and on a history of commits, beside Ekstazi.

use anyhow::Result;

use crate::Bench;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Options {}

pub fn run(_bench: &Bench, _projects: &[Project], _options: &Options) -> Result<bool> {
    anyhow::bail!("not built")
}
