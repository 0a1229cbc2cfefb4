//! A workspace, and the confined processes that work in it.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use furrow_protocol::{Briefing, Job, Trouble};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::channel::{self, Assignment, FromHost, Line, Outbox, ToHost};
use crate::confinement::Site;
use crate::jdks::{Jdks, java_in};
use crate::remap::{remap, remap_resources};
use crate::shelf::{self, Shelf};
use crate::shift::{Stop, blocking};
use crate::tree::Tree;
use crate::workspace::{HOME, TMP, Workspace};
use crate::{premises, sandbox, warden};

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The binary is the warden's standard output, so that no sandbox has to show it.
const PASSED_BINARY: &str = "/proc/self/fd/1";
const PROBE_LIMIT: Duration = Duration::from_secs(30);
const EXIT_LIMIT: Duration = Duration::from_secs(10);
const LAST_WORDS_BYTES: u64 = 2000;

/// Dropping it ends its processes, but only [`Cell::close`] waits for that and removes its files.
pub struct Cell {
    pub workspace: Arc<Workspace>,
    pub tree: Arc<Tree>,
    pub shelf: Shelf,
    site: Arc<Site>,

    processes: Processes,
}

struct Processes {
    warden: Child,
    outbox: Outbox,
    inbox: mpsc::Receiver<FromHost>,
    /// The warden ends them all when this closes.
    line: Option<Line>,
}

impl Cell {
    /// The tree's files must be in the cache. `shelf` names the submitter's.
    pub async fn open(site: &Arc<Site>, shelf: &str, tree: Arc<Tree>) -> Result<Self, Stop> {
        let sandbox = site.confinement.sandbox.as_ref();
        sandbox
            .map_or(Ok(()), |it| it.check(&tree))
            .map_err(Trouble::Job)?;
        let workspace = Arc::new(Workspace {
            root: site.premises.new_workspace(),
            owner: site.confinement.user.as_ref().map(|it| it.owner),
            is_remapped: sandbox.is_none(),
        });
        let started = async {
            if sandbox.is_none() && workspace.owner.is_some() {
                site.premises.note_use_by_user()?;
            }
            let (copy, files, cache) = (workspace.clone(), tree.clone(), site.cache.clone());
            blocking(move || copy.create(&files, |it| cache.path(it))).await?;
            let shelf = Shelf::open(site.premises.shelves().join(shelf), workspace.owner)?;
            Ok((Processes::start(site, &workspace, &shelf)?, shelf))
        };
        match started.await {
            Ok((processes, shelf)) => Ok(Self {
                workspace,
                tree,
                shelf,
                site: site.clone(),

                processes,
            }),
            Err(cause) => {
                let _ = site.premises.discard(&workspace.root).await;
                Err(Stop::host("set up a workspace")(cause))
            }
        }
    }

    /// Gives those of the paths that a job could use.
    pub async fn probe(site: &Arc<Site>, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>, String> {
        let opened = Self::open(site, "probe", Arc::default()).await;
        let mut cell = opened.map_err(|it| it.to_string())?;
        cell.send(&ToHost::Probe(paths));
        let answer = cell.receive(PROBE_LIMIT).await;
        let shelf = cell.shelf.dir.clone();
        cell.close(true).await;
        let _ = std::fs::remove_dir_all(shelf);
        match answer {
            Ok(FromHost::Readable(paths)) => Ok(paths),
            Ok(_) => Err(Stop::out_of_turn().to_string()),
            Err(stop) => Err(stop.to_string()),
        }
    }

    /// Whether the processes are there, and would see these files in place of the present ones.
    pub fn can_change_to(&mut self, tree: &Tree) -> bool {
        let mut changes = self.tree.beyond(tree).chain(tree.beyond(&self.tree));
        let sandbox = self.site.confinement.sandbox.as_ref();
        // A standby that is still starting may have opened a jar that it has not yet taken note of.
        let is_unseen =
            |path: &str| path.ends_with(".jar") || sandbox.is_some_and(|it| it.covers(path));
        matches!(self.processes.warden.try_wait(), Ok(None))
            && !changes.any(|(path, _)| is_unseen(path))
    }

    pub async fn change_to(&mut self, tree: Arc<Tree>) -> io::Result<()> {
        let from = std::mem::replace(&mut self.tree, tree.clone());
        let (workspace, cache) = (self.workspace.clone(), self.site.cache.clone());
        blocking(move || workspace.change(&from, &tree, &|it| cache.path(it))).await
    }

    /// Makes the paths that the build wrote into its resources lead into the workspace.
    pub async fn remap_resources(&mut self, job: &Job) -> io::Result<()> {
        if !self.workspace.is_remapped {
            return Ok(());
        }
        let (job, tree, root) = (job.clone(), self.tree.clone(), self.workspace.prefix());
        let cache = self.site.cache.clone();
        let remapped = blocking(move || remap_resources(&job, &tree, &root, &cache)).await?;
        self.change_to(remapped.into()).await
    }

    /// The job as it is to run here: with this host's JDKs, and with folders of its own.
    pub fn assignment(
        &self,
        briefing: &Briefing,
        jdks: &Jdks,
        workers: usize,
    ) -> Result<Assignment, Stop> {
        let (mut job, prefix) = (briefing.submission.job.clone(), self.workspace.prefix());
        job.workers = workers;
        // A JVM takes these from the system, whatever its environment says.
        let mut flags = vec![format!("-Duser.home={prefix}{HOME}")];
        if self.workspace.is_remapped {
            remap(&mut job, &self.tree, &prefix);
            flags.push(format!("-Djava.io.tmpdir={prefix}{TMP}"));
        }
        if self
            .site
            .confinement
            .user
            .as_ref()
            .is_some_and(|it| !it.has_account)
        {
            flags.push("-Duser.name=furrow".to_owned());
        }
        let path = self
            .site
            .environment
            .get("PATH")
            .map_or(SYSTEM_PATH, String::as_str);
        for launch in job.suites.iter_mut().map(|it| &mut it.launch) {
            let version = launch.java_version;
            let jdk = jdks.get(&version);
            let jdk =
                jdk.ok_or_else(|| Trouble::Host(format!("the agent has no JDK {version}")))?;
            launch.java = java_in(jdk);
            launch.jvm_args.splice(..0, flags.iter().cloned());
            let jdk = jdk.display();
            let environment = &mut launch.environment;
            environment.insert("JAVA_HOME".to_owned(), Some(jdk.to_string()));
            environment
                .entry("PATH".to_owned())
                .or_insert(Some(format!("{jdk}/bin:{path}")));
        }
        Ok(Assignment {
            job,
            suite_sizes: briefing.suite_sizes.clone(),
            shelf: match self.workspace.is_remapped {
                true => self.shelf.dir.clone(),
                false => sandbox::SHELF.into(),
            },
            scratch: (prefix + HOME).into(),
        })
    }

    pub fn send(&self, message: &ToHost) {
        self.processes.outbox.send(message);
    }

    pub fn outbox(&self) -> Outbox {
        self.processes.outbox.clone()
    }

    pub async fn receive(&mut self, limit: Duration) -> Result<FromHost, Stop> {
        let fault = match timeout(limit, self.processes.inbox.recv()).await {
            Ok(Some(message)) => return Ok(message),
            Ok(None) => format!("ended: {}", self.processes.last_words().await),
            Err(_) => format!("said nothing for {} s", limit.as_secs()),
        };
        Err(Trouble::Host(format!("the process that runs the JVMs {fault}")).into())
    }

    /// Says whether all its processes are known to be gone.
    pub async fn stop(&mut self) -> bool {
        self.processes.stop().await
    }

    /// With `waits`, the disk space is free again when this returns.
    pub async fn close(mut self, waits: bool) {
        self.stop().await;
        if let Some(user) = &self.site.confinement.user
            && let Some(since) = self.site.premises.used_by_user_since()
        {
            let litter = user.litter(since);
            blocking(move || litter.iter().for_each(|it| premises::remove(it))).await;
            self.site.premises.note_sweep();
        }
        let removal = self.site.premises.discard(&self.workspace.root);
        if waits {
            let _ = removal.await;
        }
    }
}

impl Processes {
    fn start(site: &Site, workspace: &Workspace, shelf: &Shelf) -> io::Result<Self> {
        let mut line = match &site.confinement.sandbox {
            Some(sandbox) => sandbox.command_line(workspace, &shelf.dir)?,
            None => Vec::new(),
        };
        line.extend([PASSED_BINARY, "host"].map(Into::into));
        let (socket, their_socket) = UnixStream::pair()?;
        let prefix = workspace.prefix();
        let warden = Command::new(&line[0])
            .args(&line[1..])
            .env_clear()
            .envs([("PATH", SYSTEM_PATH), ("LANG", "C.UTF-8")])
            .env("HOME", format!("{prefix}{HOME}"))
            .env("TMPDIR", format!("{prefix}{TMP}"))
            .envs(&site.environment)
            .env(
                warden::ORDERS_VARIABLE,
                serde_json::to_string(&workspace.owner)?,
            )
            .current_dir("/")
            // A signal to the agent's group must not take the warden before it has done its work.
            .process_group(0)
            .stdin(OwnedFd::from(their_socket))
            .stdout(File::open(warden::OWN_BINARY)?)
            .stderr(Stdio::piped())
            .spawn()?;

        let (to_inbox, inbox) = mpsc::channel(1);
        let shelf = shelf.dir.clone();
        let (outbox, line) = channel::open(socket, move |message, attachment, outbox| {
            let FromHost::Keep { name } = message else {
                return to_inbox.blocking_send(message).is_ok();
            };
            let kept = shelf::keep(&shelf, &name, &attachment);
            outbox.send(&ToHost::Kept(kept.is_ok()));
            true
        })?;
        Ok(Self {
            warden,
            outbox,
            inbox,
            line: Some(line),
        })
    }

    async fn stop(&mut self) -> bool {
        self.line = None;
        let ended = timeout(EXIT_LIMIT, self.warden.wait()).await;
        if ended.is_err() {
            tracing::warn!("a job's processes did not end when they were killed");
            let _ = self.warden.start_kill();
        }
        // A warden that a signal ended has not seen to the others.
        matches!(ended, Ok(Ok(status)) if status.code().is_some())
    }

    async fn last_words(&mut self) -> String {
        let mut said = Vec::new();
        if self.stop().await
            && let Some(stderr) = self.warden.stderr.take()
        {
            let _ = timeout(
                EXIT_LIMIT,
                stderr.take(LAST_WORDS_BYTES).read_to_end(&mut said),
            )
            .await;
        }
        match String::from_utf8_lossy(&said).trim() {
            "" => "it was killed".to_owned(),
            said => said.to_owned(),
        }
    }
}
