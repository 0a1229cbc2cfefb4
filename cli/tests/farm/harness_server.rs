//! A process that runs beside a test.

#![allow(dead_code, reason = "it offers each test more than that test needs")]

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use furrow_jvm::ProcessGroup;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::harness_http::Call;
use crate::support::Run;

const LISTENING: &str = "listening on ";
const REGISTERED: &str = "registered as ";
const PATIENCE: Duration = Duration::from_secs(120);
const LOG_LINES_SHOWN: usize = 30;

/// It is killed when this is dropped or the test process dies. A failing test shows its log.
pub struct Server {
    command: Command,
    /// How the line starts that it prints once it is ready.
    greeting: Option<&'static str>,
    child: Child,
    group: ProcessGroup,
    dir: TempDir,
}

impl Server {
    /// Starts any command, and does not wait for it.
    pub fn spawn(mut command: Command) -> Self {
        let dir = TempDir::new().unwrap();
        let (child, group) = launch(&mut command, &dir);
        Self {
            command,
            greeting: None,
            child,
            group,
            dir,
        }
    }

    /// Starts `furrow coordinator`, and waits until it serves.
    pub fn coordinator(command: Command) -> Self {
        Self::spawn(command).greeted(LISTENING)
    }

    /// Starts `furrow agent`, and waits until it has registered.
    pub fn agent(command: Command) -> Self {
        Self::spawn(command).greeted(REGISTERED)
    }

    fn greeted(mut self, greeting: &'static str) -> Self {
        self.greeting = Some(greeting);
        self.wait_until_ready();
        self
    }

    /// Kills it if need be, starts the same command again, and waits until it is ready. A coordinator
    /// keeps its port, and an agent its home.
    pub fn restart(&mut self) {
        self.respawn();
        self.wait_until_ready();
    }

    /// As [`Self::restart`], without the wait.
    pub fn respawn(&mut self) {
        self.kill();
        (self.child, self.group) = launch(&mut self.command, &self.dir);
    }

    pub fn wait_until_ready(&mut self) {
        if let Some(greeting) = self.greeting {
            self.wait_for_line(greeting);
        }
    }

    /// Waits for a line of standard output that starts so, and gives the rest of it.
    pub fn wait_for_line(&mut self, start: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let is_running = self.is_running();
            if let Some(rest) = self.said(start) {
                return rest;
            }
            assert!(is_running, "it ended before it said `{start}`");
            assert!(Instant::now() < deadline, "it never said `{start}`");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The rest of the last whole line of standard output that starts so.
    pub fn said(&self, start: &str) -> Option<String> {
        let stdout = self.read("stdout");
        let mut lines = stdout.split_inclusive('\n').rev();
        let rest = lines.find_map(|it| it.strip_prefix(start)?.strip_suffix('\n'));
        rest.map(str::to_owned)
    }

    /// A coordinator's address, or that of an agent's metrics.
    pub fn url(&self) -> String {
        let url = self.said(LISTENING).or_else(|| self.said("metrics on "));
        let url = url.expect("it has said where it listens");
        url.trim_end_matches("/metrics").to_owned()
    }

    /// The id that an agent was last given.
    pub fn id(&self) -> i64 {
        self.said(REGISTERED).unwrap().parse().unwrap()
    }

    pub fn metrics(&self) -> String {
        let call = Call::new("GET", &format!("{}/metrics", self.url()));
        call.send().expect_status(200).text()
    }

    /// Its `FURROW_HOME`.
    pub fn home(&self) -> PathBuf {
        let mut variables = self.command.get_envs();
        let home = variables.find(|(name, _)| *name == "FURROW_HOME");
        home.and_then(|(_, value)| value).unwrap().into()
    }

    /// Standard error, over all restarts.
    pub fn log(&self) -> String {
        self.read("stderr")
    }

    pub fn pid(&self) -> i32 {
        Pid::from_child(&self.child).as_raw_pid()
    }

    /// The ids of its children, theirs, and so on.
    pub fn descendants(&self) -> Vec<i32> {
        let parent_of = |process: i32| {
            let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
            let parent = status.lines().find_map(|it| it.strip_prefix("PPid:"))?;
            Some((process, parent.trim().parse::<i32>().ok()?))
        };
        let everyone: Vec<_> = (fs::read_dir("/proc").unwrap().flatten())
            .filter_map(|it| parent_of(it.file_name().to_str()?.parse().ok()?))
            .collect();
        let mut family = vec![self.pid()];
        let mut next = 0;
        while let Some(&elder) = family.get(next) {
            let children = everyone.iter().filter(|(_, parent)| *parent == elder);
            family.extend(children.map(|(process, _)| process));
            next += 1;
        }
        family.split_off(1)
    }

    /// Its descendants that are JVMs.
    pub fn jvms(&self) -> Vec<i32> {
        let name = |process: &i32| fs::read_to_string(format!("/proc/{process}/comm"));
        let mut processes = self.descendants();
        processes.retain(|it| name(it).is_ok_and(|it| it == "java\n"));
        processes
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends a signal to the process alone.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// `kill -9` of the process alone. Its children must end by themselves.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Waits until it ends by itself.
    pub fn wait(&mut self) -> ExitStatus {
        let deadline = Instant::now() + PATIENCE;
        while self.is_running() {
            assert!(Instant::now() < deadline, "it did not end");
            std::thread::sleep(Duration::from_millis(10));
        }
        self.child.wait().unwrap()
    }

    /// Waits until a command such as `furrow run` ends, and gives what it printed.
    pub fn finish(&mut self) -> Run {
        Run::from(Output {
            status: self.wait(),
            stdout: self.read("stdout").into(),
            stderr: self.log().into(),
        })
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.path().join(stream)).unwrap()).into_owned()
    }
}

fn launch(command: &mut Command, dir: &TempDir) -> (Child, ProcessGroup) {
    let group = ProcessGroup::new().unwrap();
    group.adopt(command);
    let mut appending = File::options();
    appending.create(true).append(true);
    command.stdin(Stdio::null());
    command.stdout(File::create(dir.path().join("stdout")).unwrap());
    command.stderr(appending.open(dir.path().join("stderr")).unwrap());
    let child = command.spawn();
    let program = command.get_program().display();
    let child = child.unwrap_or_else(|error| panic!("{program}: {error}"));
    (child, group)
}

impl Drop for Server {
    fn drop(&mut self) {
        self.group.kill();
        let _ = self.child.kill();
        let _ = self.child.wait();
        let log = self.log();
        if std::thread::panicking() && !log.is_empty() {
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            let arguments: Vec<_> = self.command.get_args().take(6).collect();
            eprintln!("---- the log of {arguments:?} ends:\n{}", tail.join("\n"));
        }
    }
}
