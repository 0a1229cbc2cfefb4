//! `--shard`.

use std::str::FromStr;

use furrow_protocol::Suite;

use crate::error::Error;

#[derive(Clone, Copy)]
pub struct Shard {}

impl FromStr for Shard {
    type Err = String;

    fn from_str(_text: &str) -> Result<Self, String> {
        Err("not built".to_owned())
    }
}

impl Shard {
    /// Leaves only this shard's classes.
    pub fn retain(self, _suites: &mut [Suite]) -> Result<(), Error> {
        Ok(())
    }
}
