//! Count the classes that each JVM loads, with and without partitioning.

use anyhow::Result;

use crate::Bench;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Options {}

pub fn run(_bench: &Bench, _projects: &[Project], _options: &Options) -> Result<bool> {
    anyhow::bail!("not built")
}
