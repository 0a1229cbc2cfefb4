//! A place where classes run one at a time, with the JVM in use and a spare.

use std::sync::Arc;
use std::time::Duration;

use furrow_protocol::{Attempt, Ending, Isolation, Outcome, TestClass, VmMetrics};

use tokio::sync::watch;

use crate::Error;
use crate::command::users_flags;
use crate::jvm::Jvm;
use crate::launcher::{Kind, Launcher};
use crate::recorder::Recorder;

/// How long shutdown hooks may take. An agent such as JaCoCo writes its data in one.
const EXIT_GRACE: Duration = Duration::from_secs(5);
const EXIT_GRACE_WITH_AGENT: Duration = Duration::from_secs(30);

pub struct Seat {
    launcher: Arc<Launcher>,
    pub fork_number: usize,
    /// Changes as each test begins.
    pub test_started: watch::Sender<()>,
    shared: Option<(Kind, Jvm)>,
    pub spare: Option<(Kind, Jvm)>,
    /// The last kind of JVM that was used up, and how many of them were in a row.
    used_up: Option<(Kind, usize)>,
}

impl Seat {
    pub fn new(launcher: Arc<Launcher>, fork_number: usize) -> Self {
        Self {
            launcher,
            fork_number,
            test_started: watch::Sender::default(),
            shared: None,
            spare: None,
            used_up: None,
        }
    }

    /// A new seat for the same job.
    pub fn another(&self, fork_number: usize) -> Self {
        Self::new(self.launcher.clone(), fork_number)
    }

    pub fn time_limit(&self, suite: usize) -> Option<Duration> {
        self.launcher.job.suites[suite].timeout
    }

    /// The suite that it could run soonest.
    pub fn warm_suite(&self) -> Option<usize> {
        self.shared
            .as_ref()
            .or(self.spare.as_ref())
            .map(|(kind, _)| kind.suite)
    }

    /// Runs the class as the job's isolation says.
    pub async fn run(
        &mut self,
        kind: Kind,
        class: &TestClass,
        limit: Option<Duration>,
    ) -> Result<Attempt, Error> {
        if let (Isolation::Fork, obstacle) = self.launcher.isolation(kind.suite) {
            let retirement = obstacle.cloned();
            return Ok(Attempt {
                retirement,
                ..self.run_once(kind, &[class], limit).await?.remove(0)
            });
        }
        let mut jvm = match take_usable(&mut self.shared, kind, &self.launcher) {
            Some(jvm) => jvm,
            None => {
                self.close().await;
                self.new_jvm(kind).await?
            }
        };
        let mut attempt = run_in(&mut jvm, class, limit).await;
        attempt.retirement = match &attempt.run.ending {
            Ending::Completed => attempt.distrust.clone().or(attempt.retirement),
            Ending::Died { how } => Some(how.clone()),
            Ending::TimedOut { .. } => Some("ran past the time limit".to_owned()),
            Ending::Lost { reason } => Some(reason.clone()),
        };
        match attempt.retirement {
            Some(_) => self.use_up(kind, jvm).await,
            None => self.shared = Some((kind, jvm)),
        }
        Ok(attempt)
    }

    /// Runs the classes in order, in one plain JVM of their own. `limit` is for each.
    pub async fn run_fresh(
        &mut self,
        suite: usize,
        classes: &[&TestClass],
        limit: Option<Duration>,
    ) -> Result<Vec<Attempt>, Error> {
        let kind = Kind {
            suite,
            is_plain: true,
            is_brief: false,
        };
        self.run_once(kind, classes, limit).await
    }

    /// Ends the JVM that classes have shared.
    pub async fn close(&mut self) {
        if let Some((kind, jvm)) = self.shared.take() {
            self.end(kind, jvm).await;
        }
    }

    async fn run_once(
        &mut self,
        kind: Kind,
        classes: &[&TestClass],
        limit: Option<Duration>,
    ) -> Result<Vec<Attempt>, Error> {
        let mut jvm = self.new_jvm(kind).await?;
        let (mut attempts, mut gone) = (Vec::new(), None::<Ending>);
        for class in classes {
            if let Some(ending) = &gone {
                attempts.push(not_run(class, ending.clone()));
                continue;
            }
            let attempt = run_in(&mut jvm, class, limit).await;
            gone = ending_of_followers(class, &attempt.run.ending);
            attempts.push(Attempt {
                retirement: None,
                ..attempt
            });
        }
        self.use_up(kind, jvm).await;
        Ok(attempts)
    }

    async fn new_jvm(&mut self, kind: Kind) -> Result<Jvm, Error> {
        let start = || self.launcher.start(kind, self.fork_number);
        let mut jvm = take_usable(&mut self.spare, kind, &self.launcher).map_or_else(start, Ok)?;
        jvm.boot().await?;
        jvm.test_started = self.test_started.clone();
        if self.launcher.wants_spare(kind, self.used_up_count(kind)) {
            self.spare = Some((kind, start()?));
        } else {
            // One that will serve no class of the suite only takes up memory.
            self.spare
                .take_if(|(spare, _)| spare.suite != kind.suite || spare.is_plain == kind.is_plain);
        }
        Ok(jvm)
    }

    async fn use_up(&mut self, kind: Kind, jvm: Jvm) {
        self.used_up = Some((kind, self.used_up_count(kind) + 1));
        self.end(kind, jvm).await;
    }

    fn used_up_count(&self, kind: Kind) -> usize {
        self.used_up
            .filter(|(last, _)| *last == kind)
            .map_or(0, |(_, count)| count)
    }

    async fn end(&self, kind: Kind, jvm: Jvm) {
        let flags = users_flags(&self.launcher.job.suites[kind.suite].launch);
        let has_agent = flags
            .iter()
            .any(|it| it.starts_with("-javaagent:") || it.starts_with("-agent"));
        jvm.close(if has_agent {
            EXIT_GRACE_WITH_AGENT
        } else {
            EXIT_GRACE
        })
        .await;
    }
}

/// A chain in running order. Most classes have no followers.
pub fn members<'a>(first: &'a TestClass, followers: &'a [TestClass]) -> Vec<&'a TestClass> {
    std::iter::once(first).chain(followers).collect()
}

/// `None` if the JVM can go on. Another JVM would lack what the chain has done so far.
fn ending_of_followers(class: &TestClass, ending: &Ending) -> Option<Ending> {
    let what = match ending {
        Ending::Completed => return None,
        Ending::Lost { .. } => return Some(ending.clone()),
        Ending::Died { how } => how,
        Ending::TimedOut { .. } => "ran past the time limit",
    };
    let name = &class.name;
    let how = format!("{what} in {name}, earlier in the chain, so this class did not run");
    Some(Ending::Died { how })
}

fn not_run(class: &TestClass, ending: Ending) -> Attempt {
    Attempt {
        run: Recorder::new(&class.name).finish(ending),
        retirement: None,
        distrust: None,
        predecessors: Vec::new(),
        neighbours: Vec::new(),
        metrics: VmMetrics::default(),
    }
}

fn take_usable(held: &mut Option<(Kind, Jvm)>, wanted: Kind, launcher: &Launcher) -> Option<Jvm> {
    Some(
        held.take_if(|(kind, jvm)| launcher.serves(*kind, wanted) && jvm.is_alive())?
            .1,
    )
}

async fn run_in(jvm: &mut Jvm, class: &TestClass, limit: Option<Duration>) -> Attempt {
    let earlier = jvm.history.len();
    let (run, end) = jvm.run(class, limit).await;
    let kept = if run.outcome() == Outcome::Failed {
        earlier
    } else {
        0
    };
    Attempt {
        run,
        retirement: end.retirement,
        distrust: end.distrust,
        predecessors: jvm.history[..kept].to_vec(),
        neighbours: Vec::new(),
        metrics: jvm.last_metrics,
    }
}
