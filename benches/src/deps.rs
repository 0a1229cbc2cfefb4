//! Count pairs and cycles under each analysis, and time them beside jdeps.

use anyhow::Result;

use crate::Bench;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Options {}

pub fn run(_bench: &Bench, _projects: &[Project], _options: &Options) -> Result<bool> {
    anyhow::bail!("not built")
}
