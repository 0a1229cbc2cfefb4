//! Adds to a failed run what class files say of its cause. It does nothing until a class fails.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use furrow_changes::{method_id, methods_run};
use furrow_dependence::causes::Inspector;
use furrow_dependence::{Project, Sources};
use furrow_protocol::{ClassRun, Ending, Isolation, Lease, Mode, Outcome, Suite};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::launcher::Launcher;

/// From a suite's first failure, how long results may wait for its class files to be read.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Leads {
    launcher: Arc<Launcher>,
    /// By suite.
    studies: Mutex<HashMap<usize, Study>>,
    /// What each failed class used, by suite and name. The JVM that confirms a failure is not observed.
    inputs: Mutex<HashMap<(usize, String), String>>,
}

#[derive(Clone)]
struct Study {
    inspector: watch::Receiver<Option<Arc<Inspector>>>,
    deadline: Instant,
}

impl Leads {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self {
            launcher,
            studies: Mutex::default(),
            inputs: Mutex::default(),
        }
    }

    /// `class` is the lease's class or one of its followers.
    pub async fn add_to(&self, run: &mut ClassRun, class: &str, lease: &Lease) {
        let is_replay = matches!(lease.mode, Mode::After(_) | Mode::Beside(_));
        let is_lost = matches!(run.ending, Ending::Lost { .. });
        if run.outcome() != Outcome::Failed || is_replay || is_lost {
            return;
        }
        let mut study = self.study(lease.suite, class);
        let key = (lease.suite, class.to_owned());
        let resets = self.launcher.isolation(lease.suite).0 == Isolation::Reset;
        let inputs = {
            let mut kept = self.inputs.lock().expect("nothing panics while it is held");
            // Such a failure is shown at once, and is no verdict until it is confirmed.
            if resets && lease.mode == Mode::Usual && lease.followers.is_empty() {
                return kept.extend(run.inputs.clone().map(|it| (key, it)));
            }
            kept.get(&key).or(run.inputs.as_ref()).cloned()
        };
        let ready = timeout_at(study.deadline, study.inspector.wait_for(Option::is_some));
        let Some(inspector) = ready.await.ok().and_then(|it| it.ok()?.clone()) else {
            return;
        };
        let failed = run.clone();
        let leads = tokio::task::spawn_blocking(move || {
            let ran = inputs.as_deref().and_then(methods_run);
            inspector.leads(&key.1, &failed, ran.as_deref())
        });
        run.leads = leads.await.unwrap_or_default();
    }

    /// Nothing waits for its thread. If that fails to start, or panics, the suite has no leads.
    fn study(&self, suite: usize, class: &str) -> Study {
        let mut studies = self
            .studies
            .lock()
            .expect("nothing panics while it is held");
        let start = || {
            let (sender, inspector) = watch::channel(None);
            let (job, class) = (self.launcher.job.clone(), class.to_owned());
            let read = move || sender.send(Some(Arc::new(inspect(&job.suites[suite], &class))));
            let _ = std::thread::Builder::new().spawn(move || drop(read()));
            Study {
                inspector,
                deadline: Instant::now() + PATIENCE,
            }
        };
        studies.entry(suite).or_insert_with(start).clone()
    }
}

/// On a farm the suite comes without its classes, so every test counts as part of the run.
fn inspect(suite: &Suite, failed: &str) -> Inspector {
    let selected = HashSet::<_>::from_iter(suite.classes.iter().map(|it| it.name.as_str()));
    let tests = selected.iter().copied().chain([failed]);
    let project = Project::read(Sources::of_launch(&suite.launch).with_tests(tests));
    let is_selected = |class: &str| selected.is_empty() || selected.contains(class);
    Inspector::new(&project, is_selected, method_id)
}
