//! `furrow plan`.

use crate::error::{Error, Status};

#[derive(clap::Args)]
pub struct PlanArguments {}

pub fn plan(_arguments: PlanArguments) -> Result<Status, Error> {
    Err(Error::Usage("not built"))
}
