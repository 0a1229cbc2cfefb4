//! What every handler can reach.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use furrow_coordinator::Coordinator;
use furrow_files::Files;
use tokio_util::sync::CancellationToken;

use crate::limits::Allowances;
use crate::tokens::Tokens;

#[derive(Clone)]
pub struct App(pub Arc<Services>);

pub struct Services {
    pub coordinator: Coordinator,
    pub files: Files,
    pub home: PathBuf,
    pub tokens: Tokens,
    pub allowances: Allowances,
    /// Cancelled as shutdown begins. Whatever waits or streams must end then.
    pub stopping: CancellationToken,
}

impl Deref for App {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.0
    }
}
