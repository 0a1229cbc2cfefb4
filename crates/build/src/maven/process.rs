//! A running Maven, and the two named pipes to the extension inside it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use furrow_jvm::ProcessGroup;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::fs::{CWD, Mode, mkfifoat};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::messages::Message;
use super::output::failure_in;
use crate::{Error, Result};

pub const CHANNEL_VARIABLE: &str = "FURROW_MAVEN_CHANNEL";
const ECHO_INTERVAL: Duration = Duration::from_millis(50);

pub struct Process {
    events: BufReader<File>,
    orders: File,
    killer: MavenKiller,
    folder: TempDir,
}

/// Ends a Maven build, and all that it started, from any thread.
#[derive(Clone, Debug)]
pub struct MavenKiller {
    group: Arc<ProcessGroup>,
    was_used: Arc<AtomicBool>,
}

impl MavenKiller {
    pub fn kill(&self) {
        self.was_used.store(true, Ordering::SeqCst);
        self.group.kill();
    }
}

impl Process {
    pub fn start(command: Command, verbose: bool) -> Result<Self> {
        let action = format!("start {}", command.get_program().display());
        Self::spawn(command, verbose).map_err(Error::io(action))
    }

    fn spawn(mut command: Command, verbose: bool) -> io::Result<Self> {
        let folder = TempDir::with_prefix("furrow-maven-")?;
        let events = named_pipe(folder.path(), "events")?;
        let orders = named_pipe(folder.path(), "orders")?;
        // A file and not a pipe, so that a server that Maven leaves running holds nothing up.
        let log_path = folder.path().join("log");
        let log = File::create(&log_path)?;
        let echoed = verbose.then(|| File::open(&log_path)).transpose()?;
        let group = ProcessGroup::new()?;
        group.adopt(&mut command);
        let child = command
            .env(CHANNEL_VARIABLE, folder.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;

        let mut last_words = events.try_clone()?;
        thread::spawn(move || {
            let success = wait(child, echoed).unwrap_or(false);
            // The empty line ends any message that Maven died in the middle of.
            let message = format!(
                "\n{}\n",
                serde_json::json!({"exited": {"success": success}})
            );
            last_words.write_all(message.as_bytes())
        });
        let killer = MavenKiller {
            group: Arc::new(group),
            was_used: Arc::default(),
        };
        Ok(Self {
            events: BufReader::new(events),
            orders,
            killer,
            folder,
        })
    }

    pub fn killer(&self) -> MavenKiller {
        self.killer.clone()
    }

    pub fn receive(&mut self) -> Result<Message> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            self.events
                .read_until(b'\n', &mut line)
                .map_err(Error::io("hear from Maven"))?;
        }
        if self.killer.was_used.load(Ordering::SeqCst) {
            return Err(Error::Killed);
        }
        serde_json::from_slice(&line).map_err(misunderstood)
    }

    /// Lets the build go on, or fails the step that it is at.
    pub fn release(&mut self, may_go_on: bool) -> Result<()> {
        self.send(if may_go_on { "proceed" } else { "stop" }, &[])
    }

    pub fn ask<T: DeserializeOwned>(&mut self, order: &str, arguments: &[String]) -> Result<T> {
        self.send(order, arguments)?;
        match self.receive()? {
            Message::Answer(answer) => serde_json::from_value(answer).map_err(misunderstood),
            Message::Refusal(reason) => Err(Error::Setting(format!(
                "Maven could not {}: {reason}",
                order.replace('-', " ")
            ))),
            _ => Err(self.failure(false)),
        }
    }

    fn send(&mut self, order: &str, arguments: &[String]) -> Result<()> {
        let mut line = order.to_owned();
        for argument in arguments {
            line.push(' ');
            line.extend(utf8_percent_encode(argument, NON_ALPHANUMERIC));
        }
        line.push('\n');
        self.orders
            .write_all(line.as_bytes())
            .map_err(Error::io("talk to Maven"))
    }

    /// The error that Maven's output tells of, once it has exited.
    pub fn failure(&self, after_tests: bool) -> Error {
        match fs::read(self.folder.path().join("log")) {
            Ok(log) => Error::Build {
                output: failure_in(&String::from_utf8_lossy(&log)),
                after_tests,
            },
            Err(cause) => Error::io("read the output of the Maven build, which failed")(cause),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.killer.kill();
    }
}

/// Opens it both ways, so that opening never waits for Maven.
fn named_pipe(folder: &Path, name: &str) -> io::Result<File> {
    let path = folder.join(name);
    mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
    OpenOptions::new().read(true).write(true).open(path)
}

/// Whether the child succeeded. Meanwhile, what it adds to `echoed` is copied to standard error.
fn wait(mut child: Child, echoed: Option<File>) -> io::Result<bool> {
    if let Some(mut log) = echoed {
        loop {
            let has_exited = child.try_wait()?.is_some();
            if io::copy(&mut log, &mut io::stderr()).is_err() || has_exited {
                break;
            }
            thread::sleep(ECHO_INTERVAL);
        }
    }
    Ok(child.wait()?.success())
}

fn misunderstood(cause: serde_json::Error) -> Error {
    Error::io("understand Maven")(cause.into())
}
