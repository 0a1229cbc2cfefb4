//! Turns a launch into the command that starts a runner.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use command_fds::CommandFdExt;
use furrow_protocol::{FORK_NUMBER, Framework, Launch};
use tokio::net::unix::pipe::Sender;

use crate::class_service::{Desk, Tray};
use crate::pipe::Inflow;
use crate::wire;

/// furrow's own flags are added first, so that the user's win.
pub struct JavaCommand<'a> {
    launch: &'a Launch,
    fork_number: usize,
    command: Command,
    /// What goes before the project's class path.
    pub own_class_path: Vec<PathBuf>,
    resets: bool,
    tray: Option<Tray>,
}

/// A command that is ready to start, and the ends of its pipes that stay here.
pub struct Prepared {
    pub command: Command,
    pub pipes: Pipes,
    pub resets: bool,
    /// Present if the JVM is observed.
    pub tray: Option<Tray>,
    pub setup: Vec<u8>,
}

pub struct Pipes {
    /// Closing it tells the runner to exit.
    pub commands: Option<Sender>,
    pub events: Inflow,
    pub stdout: Inflow,
    pub stderr: Inflow,
}

impl<'a> JavaCommand<'a> {
    pub fn new(launch: &'a Launch, runner_jar: &Path, fork_number: usize) -> Self {
        Self {
            launch,
            fork_number,
            command: Command::new(&launch.java),
            own_class_path: vec![runner_jar.to_owned()],
            resets: false,
            tray: None,
        }
    }

    pub fn add_flags(&mut self, flags: impl IntoIterator<Item = String>) {
        self.command.args(flags);
    }

    /// The jar must be on the boot class path too. Gives the class service's two pipes.
    pub fn add_agent(
        &mut self,
        jar: &Path,
        desk: &Desk,
        tray: Tray,
    ) -> io::Result<(io::PipeReader, io::PipeWriter)> {
        let (requests, jvm_requests) = io::pipe()?;
        let (jvm_replies, replies) = io::pipe()?;
        let pipes = [jvm_requests.into(), jvm_replies.into()].map(|it| self.inherit(it));
        (self.resets, self.tray) = (desk.resets, Some(tray));
        let (jar, pipes) = (jar.display(), pipes.join(","));
        self.add_flags([format!("-javaagent:{jar}={pipes},{}", self.resets)]);
        if self.resets {
            self.add_flags([
                // Code that earlier classes made hot would otherwise throw without message or trace.
                "-XX:-OmitStackTraceInFastThrow".to_owned(),
                // Earlier classes take up some heap, so what follows a shortage here means nothing.
                "-XX:+ExitOnOutOfMemoryError".to_owned(),
            ]);
        }
        Ok((requests, replies))
    }

    /// `scratch` is a folder to keep a nameless file in.
    pub fn finish(mut self, framework: &Framework, scratch: &Path) -> io::Result<Prepared> {
        let launch = self.launch;
        let class_path = self.class_path_file(scratch)?;
        let class_path = format!("@{}", self.inherit(class_path.into()));
        // Results stay off the standard descriptors, which belong to the tests.
        let (jvm_commands, commands) = io::pipe()?;
        let (events, jvm_events) = Inflow::new()?;
        let (stdout, jvm_stdout) = Inflow::new()?;
        let (stderr, jvm_stderr) = Inflow::new()?;
        let runner_pipes = [jvm_commands.into(), jvm_events].map(|it| self.inherit(it));

        let Self {
            mut command,
            fork_number,
            resets,
            tray,
            ..
        } = self;
        let expand = |text: &str| with_number(text, fork_number);
        command.args(launch.jvm_args.iter().map(|it| expand(it)));
        command
            .args([&class_path, "furrow.runner.Main"])
            .args(runner_pipes);
        command
            .stdin(Stdio::null())
            .stdout(jvm_stdout)
            .stderr(jvm_stderr);
        let working_dir = expand(&launch.working_dir.to_string_lossy());
        std::fs::create_dir_all(&working_dir)?;
        command.current_dir(working_dir);
        for (name, value) in &launch.environment {
            match value {
                Some(value) => command.env(name, expand(value)),
                None => command.env_remove(name),
            };
        }

        let commands = Some(Sender::from_owned_fd(commands.into())?);
        Ok(Prepared {
            command,
            pipes: Pipes {
                commands,
                events,
                stdout,
                stderr,
            },
            resets,
            setup: setup(
                launch,
                framework,
                fork_number,
                tray.is_some().then_some(resets),
            ),
            tray,
        })
    }

    /// A class path can be longer than a command line.
    fn class_path_file(&self, scratch: &Path) -> io::Result<File> {
        let Launch {
            class_path,
            provider_path,
            ..
        } = self.launch;
        let path = join(&[&self.own_class_path[..], class_path, provider_path].concat());
        let escaped = path
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n");
        let mut file = tempfile::tempfile_in(scratch)?;
        writeln!(file, "-cp \"{escaped}\"")?;
        file.rewind()?;
        Ok(file)
    }

    /// Gives the path by which the JVM can open the descriptor.
    fn inherit(&mut self, descriptor: OwnedFd) -> String {
        let path = format!("/dev/fd/{}", descriptor.as_raw_fd());
        self.command.preserved_fds(vec![descriptor]);
        path
    }
}

/// The first thing to tell the runner. `resets` is absent if the JVM lacks furrow's Java agent.
pub fn setup(
    launch: &Launch,
    framework: &Framework,
    fork_number: usize,
    resets: Option<bool>,
) -> Vec<u8> {
    let mut properties = BTreeMap::from([("java.class.path".to_owned(), join(&launch.class_path))]);
    for (key, value) in &launch.properties {
        properties.insert(key.clone(), with_number(value, fork_number));
    }
    wire::setup(resets, launch.assertions, &properties, framework)
}

fn with_number(text: &str, fork_number: usize) -> String {
    text.replace(FORK_NUMBER, &fork_number.to_string())
}

/// The flags that the user gives a JVM, on its command line or through its environment.
pub fn users_flags(launch: &Launch) -> Vec<String> {
    launch.flags(|name| std::env::var(name).ok())
}

fn join(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|it| it.to_string_lossy())).join(":")
}
