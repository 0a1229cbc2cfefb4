//! `furrow deps`.

use crate::error::{Error, Status};

#[derive(clap::Args)]
pub struct DepsArguments {}

pub fn deps(_arguments: DepsArguments) -> Result<Status, Error> {
    Err(Error::Usage("not built"))
}
