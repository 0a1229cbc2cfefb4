//! Starts a job's JVMs, and keeps what they share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use furrow_bytecode::{ClassPath, RootCache};
use furrow_protocol::{Isolation, Job, Launch};
use furrow_reset::{Rewriter, is_kept_agent};
use tokio::sync::mpsc;

use crate::archive::Archive;
use crate::class_service::{Desk, Tray};
use crate::command::{JavaCommand, users_flags};
use crate::home::{Home, REWRITTEN};
use crate::host::{Meter, jvms_that_fit};
use crate::jvm::Jvm;
use crate::{Error, class_service};

/// A smaller job would spend longer on making an archive than a JVM for each class would take.
const CLASSES_WORTH_AN_ARCHIVE: usize = 10;
/// For each worker.
const CLASSES_WORTH_A_SPARE: usize = 10;
/// The Java agent's hooks are written for the JDK's classes from this release on.
const FIRST_OBSERVED_JAVA: u32 = 17;

/// What decides whether one JVM can stand in for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub suite: usize,
    /// It has only the user's flags, whatever the job's isolation.
    pub is_plain: bool,
    /// It will not live long enough for the optimizing compiler to pay.
    pub is_brief: bool,
}

impl Kind {
    pub fn usual(suite: usize, is_brief: bool) -> Self {
        Self {
            suite,
            is_plain: false,
            is_brief,
        }
    }
}

pub struct Launcher {
    pub job: Arc<Job>,
    /// The job's workers, or as many as fit into memory.
    pub workers: usize,
    /// Whether memory also allows each worker a JVM that waits.
    allows_spares: bool,
    has_idle_cores: bool,
    pub meter: Arc<Meter>,
    pub home: Home,
    pub runner_jar: PathBuf,
    reset_jar: PathBuf,
    suites: Vec<Shared>,
    suite_sizes: Vec<usize>,
    roots: Arc<RootCache>,
    /// Differs between builds of furrow, so that none trusts another's rewriting.
    version: u64,
    /// Takes the suites whose archive has yet to be made.
    untrained: mpsc::UnboundedSender<usize>,
}

struct Shared {
    /// Why its JVMs cannot be reset, if they cannot.
    obstacle: Option<String>,
    /// It lasts as long as one of the suite's JVMs does.
    rewriter: Mutex<Weak<Rewriter>>,
    archive: OnceLock<Option<Archive>>,
}

impl Shared {
    fn new(launch: &Launch) -> Self {
        let flags = users_flags(launch);
        let mut agents = flags.iter().filter_map(|it| it.strip_prefix("-javaagent:"));
        let unknown = agents
            .find(|it| !is_kept_agent(it))
            .and_then(|it| it.split('=').next());
        Self {
            obstacle: unknown.map(|jar| format!("the state of the agent {jar} cannot be reset")),
            rewriter: Mutex::default(),
            archive: OnceLock::new(),
        }
    }
}

impl Launcher {
    /// It takes over the open jars and the meter of a `predecessor`, whose JVMs it may get.
    pub fn new(
        home: Home,
        job: Arc<Job>,
        suite_sizes: Vec<usize>,
        untrained: mpsc::UnboundedSender<usize>,
        predecessor: Option<&Self>,
    ) -> io::Result<Self> {
        let fit = jvms_that_fit(job.suites.iter().map(|suite| &suite.launch));
        let workers = job.workers.min(fit).max(1);
        // A sandbox does not show the binary at its own path.
        let binary = match cfg!(target_os = "linux") {
            true => std::fs::metadata("/proc/self/exe")?,
            false => std::env::current_exe()?.metadata()?,
        };
        let roots = predecessor.map_or_else(Arc::default, |it| it.roots.clone());
        roots.forget_folders();
        let mut version = DefaultHasher::new();
        (binary.len(), binary.modified()?).hash(&mut version);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            workers,
            allows_spares: fit >= 2 * workers,
            // On a farm, cores beyond an agent's workers are likely to be other agents'.
            has_idle_cores: home.is_own() && cores > workers,
            meter: predecessor.map_or_else(Arc::default, |it| it.meter.clone()),
            runner_jar: furrow_jvm::RUNNER.install(&home.dir)?,
            reset_jar: furrow_jvm::RESET.install(&home.dir)?,
            home,
            suites: job
                .suites
                .iter()
                .map(|it| Shared::new(&it.launch))
                .collect(),
            suite_sizes,
            roots,
            version: version.finish(),
            untrained,
            job,
        })
    }

    /// Returns at once. The JVM boots while the caller does other things.
    pub fn start(&self, kind: Kind, fork_number: usize) -> Result<Jvm, Error> {
        let desk = (!kind.is_plain).then(|| self.desk(kind.suite)).flatten();
        self.start_at(desk, kind, fork_number)
    }

    /// What a JVM of the suite needs, if it is to be reset or observed.
    pub fn desk(&self, suite: usize) -> Option<Desk> {
        let resets = self.isolation(suite).0 == Isolation::Reset;
        let working_dir = &self.job.suites[suite].launch.working_dir;
        let desk = || Desk::new(self.rewriter(suite), resets, working_dir, &self.home.dir);
        self.observes(suite).then(desk)
    }

    /// Observing needs the Java agent, which slows a JVM's start. A reset has that anyway.
    pub fn observes(&self, suite: usize) -> bool {
        let asked = &self.job.suites[suite];
        match self.isolation(suite).0 {
            Isolation::Reset => true,
            Isolation::Fork => asked.observes && asked.launch.java_version >= FIRST_OBSERVED_JAVA,
            Isolation::None => false,
        }
    }

    pub fn start_at(
        &self,
        desk: Option<Desk>,
        kind: Kind,
        fork_number: usize,
    ) -> Result<Jvm, Error> {
        let suite = &self.job.suites[kind.suite];
        let mut command = JavaCommand::new(&suite.launch, &self.runner_jar, fork_number);
        let additions = match kind.is_plain {
            true => Ok(()),
            false => self.add_own_parts(&mut command, kind, desk),
        };
        let prepared =
            additions.and_then(|()| command.finish(&suite.framework, &self.home.scratch));
        Jvm::spawn(
            prepared.map_err(Error::host("prepare a JVM"))?,
            self.meter.clone(),
        )
    }

    /// Whether a worker that has used up so many JVMs of a kind should have the next one waiting. A
    /// spare that is never needed is free only on an idle core.
    pub fn wants_spare(&self, kind: Kind, used_up: usize) -> bool {
        let is_large = self.suite_sizes[kind.suite] >= CLASSES_WORTH_A_SPARE * self.workers;
        let may_need_one = used_up > 0 || is_large && !kind.is_plain;
        self.allows_spares && (used_up >= 2 || self.has_idle_cores && may_need_one)
    }

    /// A JVM that is fit for a long life can lead a short one too, but only over a few classes does
    /// its compiler cost less than a new JVM.
    pub fn serves(&self, started: Kind, wanted: Kind) -> bool {
        let is_small = self.suite_sizes[wanted.suite] < CLASSES_WORTH_A_SPARE;
        let is_brief = started.is_brief || is_small && wanted.is_brief;
        Kind {
            is_brief,
            ..started
        } == wanted
    }

    /// How the suite's classes are kept apart, and why if that is not as the job asks.
    pub fn isolation(&self, suite: usize) -> (Isolation, Option<&String>) {
        match (self.job.isolation, &self.suites[suite].obstacle) {
            (Isolation::Reset, Some(obstacle)) => (Isolation::Fork, Some(obstacle)),
            (isolation, _) => (isolation, None),
        }
    }

    fn add_own_parts(
        &self,
        command: &mut JavaCommand,
        kind: Kind,
        desk: Option<Desk>,
    ) -> io::Result<()> {
        let suite = kind.suite;
        let chooses_compiler = |flag: &String| flag.contains("Tiered") || flag.contains("JVMCI");
        if kind.is_brief
            && !users_flags(&self.job.suites[suite].launch)
                .iter()
                .any(chooses_compiler)
        {
            // On its own the first flag would also cut the code cache to a fifth.
            command.add_flags(
                ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m"].map(str::to_owned),
            );
        }
        command.add_flags([self.boot_class_path()]);
        let java_version = self.job.suites[suite].launch.java_version;
        if let Some(archive) = self.archive(suite)
            && let Some(flags) = archive.flags(java_version)
        {
            command.add_flags(flags);
            command.own_class_path.push(archive.jar.clone());
        }
        if let Some(desk) = desk {
            let home = self.home.clone();
            let tray = Tray::default();
            let (requests, replies) = command.add_agent(&self.reset_jar, &desk, tray.clone())?;
            // The runtime waits for such a task as it shuts down, so the cache is saved before the exit.
            tokio::task::spawn_blocking(move || {
                let _until_closed = class_service::serve(requests, replies, &desk, &tray);
                // Without the cache the next run is only slower.
                let _ = desk
                    .rewriter()
                    .save(|file, contents| home.keep(REWRITTEN, file, contents));
            });
        }
        Ok(())
    }

    /// Only reset needs it, but an archive fits only the boot class path that it was made with.
    pub fn boot_class_path(&self) -> String {
        format!("-Xbootclasspath/a:{}", self.reset_jar.display())
    }

    pub fn archive(&self, suite: usize) -> Option<&Archive> {
        let find = || {
            let (launch, rewriter) = (&self.job.suites[suite].launch, self.rewriter(suite));
            let own_jars = [&*self.runner_jar, &self.reset_jar];
            let archive = Archive::of(launch, rewriter.class_path(), &own_jars, &self.home.dir)?;
            let classes: usize = self.suite_sizes.iter().sum();
            if classes >= CLASSES_WORTH_AN_ARCHIVE && archive.is_untried() {
                let _ = self.untrained.send(suite);
            }
            Some(archive)
        };
        self.suites[suite].archive.get_or_init(find).as_ref()
    }

    pub fn rewriter(&self, suite: usize) -> Arc<Rewriter> {
        let mut known = self.suites[suite]
            .rewriter
            .lock()
            .expect("no panic while locked");
        known.upgrade().unwrap_or_else(|| {
            let launch = &self.job.suites[suite].launch;
            let own = std::slice::from_ref(&self.runner_jar);
            let paths = [
                &launch.module_path[..],
                own,
                &launch.class_path,
                &launch.provider_path,
            ]
            .concat();
            let paths = Vec::from_iter(paths.iter().map(|it| launch.working_dir.join(it)));
            let class_path = ClassPath::open(&paths, launch.java_version, &self.roots);
            let rewriter = Arc::new(Rewriter::new(
                class_path,
                self.home.dir.join(REWRITTEN),
                self.version,
            ));
            *known = Arc::downgrade(&rewriter);
            rewriter
        })
    }
}
