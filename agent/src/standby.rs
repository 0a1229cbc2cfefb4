//! JVMs that are started before their job has come.
//!
//! They wait for their setup, so they have loaded nothing but the JDK and furrow. A job can have
//! them if it would have started them in just the same way.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use furrow_protocol::{FORK_NUMBER, Launch};

use crate::class_service::Desk;
use crate::command::{setup, users_flags};
use crate::jvm::Jvm;
use crate::launcher::{Kind, Launcher};

/// Flags that make a starting JVM load no class and read no file.
const INERT_FLAGS: [&str; 17] = [
    "--add-exports=",
    "--add-opens=",
    "--enable-native-access=",
    "--enable-preview",
    "-D",
    "-XX:+",
    "-XX:-",
    "-XX:ErrorFile=",
    "-XX:HeapDumpPath=",
    "-XX:Max",
    "-XX:TieredStopAtLevel=",
    "-Xms",
    "-Xmx",
    "-Xss",
    "-da",
    "-ea",
    "-server",
];
/// The JDK's own properties can name a class, such as a class loader or a security manager.
const JDK_PROPERTIES: [&str; 5] = ["-Djava.", "-Djavax.", "-Djdk.", "-Dsun.", "-Dcom.sun."];
const INERT_PROPERTIES: [&str; 4] = [
    "-Djava.awt.headless=",
    "-Djava.io.tmpdir=",
    "-Djava.net.preferIP",
    "-Dsun.jnu.encoding=",
];

pub struct Standby {
    /// What started them.
    pub(crate) launcher: Arc<Launcher>,
    kind: Kind,
    /// Only JVMs that are reset have one.
    desk: Option<Desk>,
    paths: Vec<PathBuf>,
    stamps: Vec<Option<Stamp>>,
    /// By the fork number that each was started with.
    jvms: BTreeMap<usize, Jvm>,
}

/// What a starting JVM may have learnt of a path. It looks into a folder only as it needs a class.
#[derive(PartialEq)]
struct Stamp {
    real_path: PathBuf,
    inode: u64,
    modified: Option<SystemTime>,
}

impl Standby {
    /// One JVM for each worker.
    pub(crate) fn start(launcher: Arc<Launcher>, kind: Kind) -> Option<Self> {
        let launch = &launcher.job.suites[kind.suite].launch;
        if !launch.module_path.is_empty() || !are_inert(&users_flags(launch)) {
            return None;
        }
        let rewriter = launcher.rewriter(kind.suite);
        let opened = rewriter.class_path().roots().iter();
        let named = launch.class_path.iter().chain(&launch.provider_path);
        let mut paths = Vec::from_iter(named.map(|it| launch.working_dir.join(it)));
        paths.extend(opened.map(|it| it.path().to_owned()));
        paths.push(launch.working_dir.clone());
        let desk = launcher.desk(kind.suite);
        let start = |number| Some((number, launcher.start_at(desk.clone(), kind, number).ok()?));
        Some(Self {
            jvms: (1..=launcher.workers).map(start).collect::<Option<_>>()?,
            stamps: stamps(&paths),
            paths,
            desk,
            kind,
            launcher,
        })
    }

    /// Whether the jars and folders are still the ones that the JVMs were started with.
    pub(crate) fn is_current(&self) -> bool {
        self.stamps == stamps(&self.paths)
    }

    /// Makes the JVMs those of another job, if one of its suites can use them.
    pub(crate) fn pass_to(mut self, heir: &Arc<Launcher>) -> Option<Self> {
        let (old, was) = (&self.launcher, self.kind.suite);
        let fits = |&suite: &usize| {
            starts_alike(&old.job.suites[was].launch, &heir.job.suites[suite].launch)
                && old.isolation(was).0 == heir.isolation(suite).0
                && old.observes(was) == heir.observes(suite)
                // An archive's jar would hide a class of JUnit's that the project has since replaced.
                && old.archive(was).map(|it| &it.jar) == heir.archive(suite).map(|it| &it.jar)
        };
        self.kind.suite = (0..heir.job.suites.len()).find(fits)?;
        if let Some(desk) = &self.desk {
            desk.replace(heir.rewriter(self.kind.suite));
        }
        self.launcher = heir.clone();
        self.jvms.retain(|_, jvm| jvm.is_alive());
        (!self.jvms.is_empty()).then_some(self)
    }

    pub(crate) fn take(&mut self, fork_number: usize) -> Option<(Kind, Jvm)> {
        let suite = &self.launcher.job.suites[self.kind.suite];
        let mut jvm = match knows_its_number(&suite.launch) {
            true => self.jvms.remove(&fork_number)?,
            false => self.jvms.pop_first()?.1,
        };
        let resets = self.desk.as_ref().map(|it| it.resets);
        jvm.replace_setup(setup(&suite.launch, &suite.framework, fork_number, resets));
        Some((self.kind, jvm))
    }
}

fn are_inert(flags: &[String]) -> bool {
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        let is_among = |list: &[&str]| list.iter().any(|it| flag.starts_with(it));
        if matches!(flag.as_str(), "--add-opens" | "--add-exports") {
            flags.next();
        } else if !is_among(&INERT_FLAGS)
            || is_among(&JDK_PROPERTIES) && !is_among(&INERT_PROPERTIES)
        {
            return false;
        }
    }
    true
}

/// Properties and assertions come with the setup, so they may differ.
fn starts_alike(old: &Launch, new: &Launch) -> bool {
    let Launch {
        java,
        java_version: _,
        jvm_args,
        class_path,
        provider_path,
        module_path,
        working_dir,
        environment,
        properties: _,
        assertions: _,
    } = old;
    (java, jvm_args, working_dir, environment)
        == (&new.java, &new.jvm_args, &new.working_dir, &new.environment)
        && [class_path, provider_path, module_path]
            == [&new.class_path, &new.provider_path, &new.module_path]
}

fn knows_its_number(launch: &Launch) -> bool {
    let mut texts = launch
        .jvm_args
        .iter()
        .chain(launch.environment.values().flatten());
    texts.any(|it| it.contains(FORK_NUMBER))
        || launch.working_dir.to_string_lossy().contains(FORK_NUMBER)
}

fn stamps(paths: &[PathBuf]) -> Vec<Option<Stamp>> {
    let stamp = |path: &PathBuf| {
        let metadata = path.metadata().ok()?;
        Some(Stamp {
            real_path: path.canonicalize().ok()?,
            inode: metadata.ino(),
            modified: metadata.modified().ok().filter(|_| metadata.is_file()),
        })
    };
    paths.iter().map(stamp).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_that_could_run_the_users_code_rule_a_standby_out() {
        let accepts = |flags: &str| are_inert(&Vec::from_iter(flags.split(' ').map(str::to_owned)));
        assert!(accepts(
            "-Xmx1g -Duser.home=/h --add-opens a/b=c -Djava.io.tmpdir=/t -ea"
        ));
        for flags in [
            "-javaagent:a.jar",
            "-Xmx1g -agentpath:a.so",
            "--add-opens a/b=c @flags",
            "-Djava.system.class.loader=Mine",
            "-Djava.security.manager=Mine",
            "-Xbootclasspath/a:a.jar",
            "-XX:Flags=file",
        ] {
            assert!(!accepts(flags), "{flags}");
        }
    }
}
