//! The `[constraints]` table of `furrow.toml`.

mod chain;
mod classes;
mod lock;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use furrow_protocol::Suite;
use serde::Deserialize;

use self::chain::Chains;
use self::classes::{Name, check_names};
use self::lock::Locks;
use crate::error::Error;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Constraints {
    #[serde(rename = "chain")]
    chains: Chains,
    #[serde(rename = "lock")]
    locks: Locks,
    #[serde(skip)]
    file: PathBuf,
    #[serde(skip)]
    names_checked: OnceLock<()>,
}

impl Constraints {
    /// Finds the faults that show without a build. `file` is where the table was read.
    pub fn check(&mut self, file: &Path) -> Result<(), Error> {
        self.file = file.to_owned();
        let checked = self.chains.check().and_then(|()| self.locks.check());
        checked.map_err(|fault| self.error(fault))
    }

    /// Marks the classes that it names, and adds those that they must follow. Safe to repeat.
    pub fn apply(&self, suites: &mut [Suite]) -> Result<(), Error> {
        self.mark(suites).map_err(|fault| self.error(fault))
    }

    fn mark(&self, suites: &mut [Suite]) -> Result<(), String> {
        if self.names_checked.set(()).is_ok() {
            let names = Vec::<Name>::from_iter(self.chains.names().chain(self.locks.names()));
            check_names(names, suites, &self.file.with_file_name("."))?;
        }
        for suite in suites {
            self.chains.apply(suite)?;
            self.locks.apply(suite);
        }
        Ok(())
    }

    fn error(&self, fault: String) -> Error {
        Error::File {
            path: self.file.clone(),
            cause: fault.into(),
        }
    }
}
