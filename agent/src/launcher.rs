//! Starts a job's JVMs.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use command_fds::CommandFdExt;
use furrow_bytecode::{ClassPath, RootCache};
use furrow_protocol::{FORK_NUMBER, Job, Launch};
use furrow_reset::Rewriter;
use tokio::net::unix::pipe::Sender;

use crate::host::{Meter, jvms_that_fit};
use crate::jvm::{Jvm, Pipes};
use crate::pipe::Inflow;
use crate::{Error, class_service, wire};

/// What decides whether one JVM can stand in for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub suite: usize,
    pub resets: bool,
}

pub struct Launcher {
    pub job: Arc<Job>,
    /// The job's workers, or as many as fit into memory.
    pub workers: usize,
    /// Whether memory also allows each worker a JVM that waits.
    pub allows_spares: bool,
    pub meter: Arc<Meter>,
    home: PathBuf,
    runner_jar: PathBuf,
    reset_jar: PathBuf,
    /// Each suite's rewriter lasts as long as one of its JVMs does.
    rewriters: Vec<Mutex<Weak<OnceLock<Rewriter>>>>,
    roots: RootCache,
    /// Differs between builds of furrow, so that none trusts another's rewriting.
    version: u64,
}

impl Launcher {
    pub fn new(home: &Path, job: Arc<Job>) -> io::Result<Self> {
        let fit = jvms_that_fit(job.suites.iter().map(|suite| &suite.launch));
        let workers = job.workers.min(fit).max(1);
        let binary = std::env::current_exe()?.metadata()?;
        let mut version = DefaultHasher::new();
        (binary.len(), binary.modified()?).hash(&mut version);
        Ok(Self {
            workers,
            allows_spares: fit >= 2 * workers,
            meter: Arc::default(),
            home: home.to_owned(),
            runner_jar: furrow_jvm::RUNNER.install(home)?,
            reset_jar: furrow_jvm::RESET.install(home)?,
            rewriters: job.suites.iter().map(|_| Mutex::default()).collect(),
            roots: RootCache::default(),
            version: version.finish(),
            job,
        })
    }

    /// Returns at once. The JVM boots while the caller does other things.
    pub fn start(self: &Arc<Self>, kind: Kind, fork_number: usize) -> Result<Jvm, Error> {
        let suite = &self.job.suites[kind.suite];
        let launch = &suite.launch;
        let expand = |text: &str| text.replace(FORK_NUMBER, &fork_number.to_string());
        let working_dir = PathBuf::from(expand(&launch.working_dir.to_string_lossy()));

        let mut command = Command::new(&launch.java);
        command.current_dir(&working_dir).stdin(Stdio::null());
        for (name, value) in &launch.environment {
            match value {
                Some(value) => command.env(name, expand(value)),
                None => command.env_remove(name),
            };
        }
        let mut properties =
            BTreeMap::from([("java.class.path".to_owned(), join(&launch.class_path))]);
        properties.extend(
            launch
                .properties
                .iter()
                .map(|(key, value)| (key.clone(), expand(value))),
        );
        let setup = wire::setup(
            kind.resets,
            launch.assertions,
            &properties,
            &suite.framework,
        );

        let mut wire_up = || {
            std::fs::create_dir_all(&working_dir)?;
            if kind.resets {
                self.add_reset(&mut command, kind.suite)?;
            }
            command.args(launch.jvm_args.iter().map(|it| expand(it)));
            let class_path = inherit(&mut command, self.class_path_file(launch)?.into());
            add_runner(command.arg(format!("@{class_path}")))
        };
        let pipes = wire_up().map_err(Error::host("prepare a JVM"))?;
        Jvm::spawn(command, kind, pipes, setup, self.meter.clone())
    }

    /// A class path can be longer than a command line. The file has no name, so none is left behind.
    fn class_path_file(&self, launch: &Launch) -> io::Result<File> {
        let own = std::slice::from_ref(&self.runner_jar);
        let path = join(&[own, &launch.class_path, &launch.provider_path].concat());
        let mut file = tempfile::tempfile_in(&self.home)?;
        let escaped = path
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n");
        writeln!(file, "-cp \"{escaped}\"")?;
        file.rewind()?;
        Ok(file)
    }

    fn add_reset(self: &Arc<Self>, command: &mut Command, suite: usize) -> io::Result<()> {
        let (requests, jvm_requests) = io::pipe()?;
        let (jvm_replies, replies) = io::pipe()?;
        let pipes = [jvm_requests.into(), jvm_replies.into()].map(|it| inherit(command, it));
        let jar = self.reset_jar.display();
        command.args([
            format!("-Xbootclasspath/a:{jar}"),
            format!("-javaagent:{jar}={}", pipes.join(",")),
            // Code that earlier classes made hot would otherwise throw without message or trace.
            "-XX:-OmitStackTraceInFastThrow".to_owned(),
        ]);
        let (launcher, shared) = (self.clone(), self.rewriter(suite));
        let service = move || {
            // The JVM takes longer to boot than this takes to list the class path.
            let rewriter = shared.get_or_init(|| launcher.new_rewriter(suite));
            let _until_closed = class_service::serve(requests, replies, rewriter);
            // Without the cache the next run is only slower.
            let _ = rewriter.save();
        };
        // The runtime waits for such a task as it shuts down, so the cache is saved before the exit.
        tokio::task::spawn_blocking(service);
        Ok(())
    }

    fn rewriter(&self, suite: usize) -> Arc<OnceLock<Rewriter>> {
        let mut known = self.rewriters[suite].lock().expect("no panic while locked");
        let rewriter = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&rewriter);
        rewriter
    }

    fn new_rewriter(&self, suite: usize) -> Rewriter {
        let launch = &self.job.suites[suite].launch;
        let paths = [
            &launch.module_path[..],
            &launch.class_path,
            &launch.provider_path,
        ]
        .concat();
        let own = [self.runner_jar.clone()].into_iter();
        let paths = Vec::from_iter(own.chain(paths.iter().map(|it| launch.working_dir.join(it))));
        let class_path = ClassPath::open(&paths, launch.java_version, &self.roots);
        Rewriter::new(class_path, self.home.join("rewritten"), self.version)
    }
}

/// Results stay off the standard descriptors, which belong to the tests.
fn add_runner(command: &mut Command) -> io::Result<Pipes> {
    let (jvm_commands, commands) = io::pipe()?;
    let (events, jvm_events) = Inflow::new()?;
    let (stdout, jvm_stdout) = Inflow::new()?;
    let (stderr, jvm_stderr) = Inflow::new()?;
    let pipes = [jvm_commands.into(), jvm_events].map(|it| inherit(command, it));
    command.arg("furrow.runner.Main").args(pipes);
    command.stdout(jvm_stdout).stderr(jvm_stderr);
    let commands = Some(Sender::from_owned_fd(commands.into())?);
    Ok(Pipes {
        commands,
        events,
        stdout,
        stderr,
    })
}

/// Gives the path by which the JVM can open the descriptor.
fn inherit(command: &mut Command, descriptor: OwnedFd) -> String {
    let path = format!("/dev/fd/{}", descriptor.as_raw_fd());
    command.preserved_fds(vec![descriptor]);
    path
}

fn join(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|it| it.to_string_lossy())).join(":")
}
