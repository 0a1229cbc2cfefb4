//! The `[constraints]` table of `furrow.toml`.

use furrow_protocol::Suite;
use serde::Deserialize;

use crate::error::Error;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Constraints {}

impl Constraints {
    /// Marks the classes that it names, and adds those that they must follow. Safe to repeat.
    pub fn apply(&self, _suites: &mut [Suite]) -> Result<(), Error> {
        Ok(())
    }
}
