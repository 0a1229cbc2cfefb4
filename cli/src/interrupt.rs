//! Ctrl-C, and the signal with which a CI server asks for the same.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::error::Status;

#[derive(Clone)]
pub struct Interrupt(watch::Receiver<bool>);

impl Interrupt {
    /// Needs a runtime. A second signal ends the process at once.
    pub fn listen() -> io::Result<Self> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let (sender, receiver) = watch::channel(false);
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                if sender.send_replace(true) {
                    std::process::exit(Status::Interrupted as i32);
                }
            }
        });
        Ok(Self(receiver))
    }

    pub fn has_come(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn comes(mut self) {
        // The sender lasts as long as the runtime.
        let _ = self.0.wait_for(|&has_come| has_come).await;
    }
}
