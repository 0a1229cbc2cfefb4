//! Surveys suites beside the tests, when the coordinator asks.

use std::collections::HashSet;
use std::sync::{Arc, Weak, mpsc};
use std::thread;

use furrow_dependence::partition::survey;
use furrow_protocol::{Job, SurveyOrder};

use crate::relay::Relay;

/// Tests go first, but a survey that comes after them is of no use.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 5;

/// Nothing waits for its thread, which ends after the survey that is under way.
pub struct Surveyor {
    job: Arc<Job>,
    relay: Weak<Relay>,
    orders: Option<mpsc::Sender<SurveyOrder>>,
}

impl Surveyor {
    pub fn new(job: Arc<Job>, relay: &Arc<Relay>) -> Self {
        Self {
            job,
            relay: Arc::downgrade(relay),
            orders: None,
        }
    }

    /// The job does without a survey if the thread does not start, or has panicked.
    pub fn take(&mut self, order: SurveyOrder) {
        let orders = self.orders.get_or_insert_with(|| {
            let (sender, orders) = mpsc::channel();
            let (job, relay) = (self.job.clone(), self.relay.clone());
            let _ = thread::Builder::new().spawn(move || work(&job, &relay, orders));
            sender
        });
        let _ = orders.send(order);
    }
}

fn work(job: &Job, relay: &Weak<Relay>, orders: mpsc::Receiver<SurveyOrder>) {
    // Elsewhere this would hold back the whole process.
    #[cfg(target_os = "linux")]
    let _or_as_it_was = rustix::process::nice(NICENESS);
    let mut done = HashSet::new();
    for order in orders.iter().take_while(|_| relay.strong_count() > 0) {
        if let Some(suite) = job.suites.get(order.suite)
            && done.insert(order.suite)
        {
            let survey = survey(order.suite, &suite.launch, &order.classes);
            if let Some(relay) = relay.upgrade() {
                relay.surveyed(survey);
            }
        }
    }
}
