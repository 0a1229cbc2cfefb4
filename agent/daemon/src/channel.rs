//! What the daemon and a cell's host say to each other, over a socket.
//!
//! A message is JSON and then an attachment, each after its length as four big-endian bytes.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use furrow_protocol::{Job, Orders, Report, Shift, Trouble, Usage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAX_PART_BYTES: u32 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub enum ToHost {
    /// Asks which of these a job could open.
    Probe(Vec<PathBuf>),
    /// A job like this one may come. No answer is due.
    StandBy(Assignment, Opening),
    /// This job has come. The answer is `Ready` or `Done`.
    Prepare(Assignment),
    Serve(Shift),
    Orders(Orders),
    Leave,
    /// Whether the file of the last `Keep` is in place.
    Kept(bool),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromHost {
    Readable(Vec<PathBuf>),
    Ready {
        has_standby: bool,
    },
    Report(Report),
    /// Asks for the attachment to be put on the shelf.
    Keep {
        name: String,
    },
    Done {
        usage: Usage,
        trouble: Option<Trouble>,
    },
}

/// A job, with paths as the cell sees them.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub job: Job,
    pub suite_sizes: Vec<usize>,
    pub shelf: PathBuf,
    pub scratch: PathBuf,
}

/// The kind of JVM that a shift needed first.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Opening {
    pub suite: usize,
    pub is_brief: bool,
}

/// Sends without waiting, so that a peer which has stopped reading holds nothing up.
#[derive(Clone)]
pub struct Outbox(mpsc::Sender<[Vec<u8>; 2]>);

/// Closes the socket when it is dropped.
pub struct Line(UnixStream);

/// `receive` is called on a thread of its own, until it says `false` or the socket closes.
pub fn open<In: DeserializeOwned>(
    socket: UnixStream,
    mut receive: impl FnMut(In, Vec<u8>, &Outbox) -> bool + Send + 'static,
) -> io::Result<(Outbox, Line)> {
    let (mut reader, mut writer) = (BufReader::new(socket.try_clone()?), socket.try_clone()?);
    let (sender, unsent) = mpsc::channel::<[Vec<u8>; 2]>();
    let outbox = Outbox(sender.clone());
    thread::Builder::new().spawn(move || {
        let mut parts = unsent.into_iter().flatten();
        parts.try_for_each(|part| write_part(&mut writer, &part))
    })?;
    thread::Builder::new().spawn(move || {
        while let Ok((message, attachment)) = read_message(&mut reader)
            && receive(message, attachment, &outbox)
        {}
    })?;
    Ok((Outbox(sender), Line(socket)))
}

impl Outbox {
    pub fn send(&self, message: &impl Serialize) {
        self.send_with(message, Vec::new());
    }

    /// A peer that is gone shows at the receiving end.
    pub fn send_with(&self, message: &impl Serialize, attachment: Vec<u8>) {
        let json = serde_json::to_vec(message).expect("an agent's paths are text");
        let _ = self.0.send([json, attachment]);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

fn write_part(writer: &mut impl Write, part: &[u8]) -> io::Result<()> {
    writer.write_all(&(part.len() as u32).to_be_bytes())?;
    writer.write_all(part)
}

fn read_message<T: DeserializeOwned>(reader: &mut impl Read) -> io::Result<(T, Vec<u8>)> {
    let message = serde_json::from_slice(&read_part(reader)?)?;
    Ok((message, read_part(reader)?))
}

fn read_part(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    reader.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length);
    if length > MAX_PART_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut part = vec![0; length as usize];
    reader.read_exact(&mut part)?;
    Ok(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_read_whole_or_not_at_all() {
        let mut bytes = Vec::new();
        write_part(&mut bytes, br#"{"Keep":{"name":"a"}}"#).unwrap();
        write_part(&mut bytes, b"contents").unwrap();
        let (message, attachment) = read_message(&mut &bytes[..]).unwrap();
        assert!(matches!(message, FromHost::Keep { name } if name == "a"));
        assert_eq!(attachment, b"contents");
        for cut in 0..bytes.len() {
            assert!(read_message::<FromHost>(&mut &bytes[..cut]).is_err());
        }
    }

    #[test]
    fn a_huge_length_is_refused_before_its_bytes_come() {
        let error = read_part(&mut &b"stray text"[..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
    }
}
