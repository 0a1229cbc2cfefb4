//! The reading end of a pipe from a JVM.

use std::io;
use std::os::fd::OwnedFd;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

const CHUNK_BYTES: usize = 1 << 16;

/// Its end is never waited for, since a test's child process may hold it open.
pub struct Inflow {
    receiver: Receiver,
    is_closed: bool,
    /// What has been read and not yet taken.
    pub bytes: Vec<u8>,
}

impl Inflow {
    /// The pipe, and the end to hand to the JVM.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        let inflow = Self {
            receiver: Receiver::from_owned_fd(reader.into())?,
            is_closed: false,
            bytes: Vec::new(),
        };
        Ok((inflow, writer.into()))
    }

    /// Waits for more bytes, for ever if the pipe is closed. Cancelling it loses nothing.
    pub async fn fill(&mut self) {
        if !self.is_closed {
            self.bytes.reserve(CHUNK_BYTES);
            self.is_closed = !matches!(self.receiver.read_buf(&mut self.bytes).await, Ok(1..));
        }
        if self.is_closed {
            std::future::pending::<()>().await;
        }
    }

    /// Reads what has been written by now. A pipe holds no more than one chunk.
    pub fn drain(&mut self) {
        self.bytes.reserve(CHUNK_BYTES);
        // Straight from the descriptor: the runtime may not have seen that it is ready.
        let _ = rustix::io::read(
            &self.receiver,
            rustix::buffer::spare_capacity(&mut self.bytes),
        );
    }
}
