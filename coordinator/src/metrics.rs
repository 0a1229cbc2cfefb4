//! What Prometheus sees of the scheduler. Gauges are of the whole farm, and counters of one replica.

use furrow_protocol::{AgentState, Event, JobState, Status};
use prometheus::core::Collector;
use prometheus::{
    Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry, exponential_buckets,
};

use crate::agents::state_of;
use crate::fleet::{Demand, Member};
use crate::round::Changes;
use crate::store::word;
use crate::{Error, Result};

const AGENT_STATES: [AgentState; 5] = {
    use AgentState::*;
    [Idle, Busy, Draining, Drained, Lost]
};
const ENDINGS: [JobState; 6] = {
    use JobState::*;
    [Passed, Failed, NoTests, Cancelled, Invalid, Error]
};
const STATUSES: [Status; 4] = {
    use Status::*;
    [Passed, Skipped, Failed, Errored]
};
const VERDICTS: [&str; 5] = ["passed", "failed", "skipped", "empty", "lost"];

pub struct Metrics {
    pub registry: Registry,
    queue_depth: IntGauge,
    oldest_wait: Gauge,
    wait: Histogram,
    jobs_running: IntGauge,
    jobs: IntCounterVec,
    units: IntCounterVec,
    tests: IntCounterVec,
    lease_expiries: IntCounter,
    retirements: IntCounter,
    partitions: IntCounter,
    peak_rss: Histogram,
    agents: IntGaugeVec,
    database_duration: HistogramVec,
    database_errors: IntCounter,
}

impl Metrics {
    pub fn new() -> Self {
        let registry = Registry::new();
        // A series that is there from the start shows its first increase.
        let counters = |name, help, label, values: &[String]| {
            let counters = add(
                &registry,
                IntCounterVec::new(Opts::new(name, help), &[label]),
            );
            for value in values {
                counters.with_label_values(&[value]);
            }
            counters
        };
        let spread = |name, help, least, count| {
            let buckets = exponential_buckets(least, 2.0, count).expect("the buckets are valid");
            HistogramOpts::new(name, help).buckets(buckets)
        };
        let histogram = |options| add(&registry, Histogram::with_opts(options));
        let counter = |name, help| add(&registry, IntCounter::new(name, help));
        let gauge = |name, help| add(&registry, IntGauge::new(name, help));
        let oldest_wait = Gauge::new(
            "furrow_queue_oldest_wait_seconds",
            "The longest that a job with waiting units has been without an agent.",
        );
        let agents = Opts::new("furrow_agents", "Agents, by state.");
        let database_duration = spread(
            "furrow_database_duration_seconds",
            "How long work on the database took.",
            0.0005,
            16,
        );
        Self {
            queue_depth: gauge("furrow_queue_depth", "Units that wait for a lease."),
            oldest_wait: add(&registry, oldest_wait),
            wait: histogram(spread(
                "furrow_queue_wait_seconds",
                "The time from a job's submission to its first lease.",
                0.025,
                18,
            )),
            jobs_running: gauge("furrow_jobs_running", "Jobs that have not ended."),
            jobs: counters(
                "furrow_jobs_total",
                "Jobs that ended, by state.",
                "state",
                &ENDINGS.map(word),
            ),
            units: counters(
                "furrow_units_total",
                "Units that got a verdict.",
                "outcome",
                &VERDICTS.map(str::to_owned),
            ),
            tests: counters(
                "furrow_tests_total",
                "Tests whose result counted.",
                "status",
                &STATUSES.map(word),
            ),
            lease_expiries: counter(
                "furrow_lease_expiries_total",
                "Leases taken back from agents that fell silent or made no progress.",
            ),
            retirements: counter(
                "furrow_jvm_retirements_total",
                "Shared JVMs that were given up after a class.",
            ),
            partitions: counter(
                "furrow_partitions_total",
                "Times that a suite's waiting classes were partitioned by dependence.",
            ),
            peak_rss: histogram(spread(
                "furrow_jvm_peak_rss_bytes",
                "The largest resident size of a test JVM, at the end of each attempt.",
                f64::from(32 << 20),
                11,
            )),
            agents: add(&registry, IntGaugeVec::new(agents, &["state"])),
            database_duration: add(
                &registry,
                HistogramVec::new(database_duration, &["operation"]),
            ),
            database_errors: counter(
                "furrow_database_errors_total",
                "Failed work on the database.",
            ),
            registry,
        }
    }

    pub async fn time<T>(
        &self,
        operation: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let _timer = (self.database_duration.with_label_values(&[operation])).start_timer();
        let result = work.await;
        if matches!(result, Err(Error::Database(_))) {
            self.database_errors.inc();
        }
        result
    }

    /// For changes that are committed.
    pub fn count(&self, changes: &Changes) {
        for attempt in &changes.attempts {
            if let Some(verdict) = attempt.verdict {
                self.units.with_label_values(&[verdict]).inc();
            }
            if let Some(bytes) = attempt.metrics.peak_rss_bytes {
                self.peak_rss.observe(bytes as f64);
            }
        }
        let mut tests = STATUSES.map(|_| 0);
        for event in &changes.events {
            match event {
                Event::Finished(result) => {
                    (result.run.tests.iter()).for_each(|it| tests[it.status as usize] += 1);
                }
                Event::Retired { .. } => self.retirements.inc(),
                Event::Ended { state, .. } => self.jobs.with_label_values(&[word(state)]).inc(),
                _ => {}
            }
        }
        for status in STATUSES.into_iter().filter(|&it| tests[it as usize] > 0) {
            (self.tests.with_label_values(&[word(status)])).inc_by(tests[status as usize]);
        }
        self.lease_expiries.inc_by(changes.expired_leases);
        self.partitions.inc_by(changes.has_partitioned.into());
        if let Some(ms) = changes.waited_ms {
            self.wait.observe(ms as f64 / 1000.0);
        }
    }

    pub fn show(&self, demands: &[Demand], fleet: &[Member], now_ms: i64) {
        let depth: usize = demands.iter().map(|it| it.waiting).sum();
        self.queue_depth.set(depth as i64);
        self.jobs_running.set(demands.len() as i64);
        let unserved = demands
            .iter()
            .filter(|it| it.workers == 0 && it.waiting > 0);
        let longest_ms = unserved.map(|it| now_ms - it.served_at_ms).max();
        (self.oldest_wait).set(longest_ms.unwrap_or_default() as f64 / 1000.0);
        for state in AGENT_STATES {
            let count = fleet.iter().filter(|it| state_of(it) == state).count();
            (self.agents.with_label_values(&[word(state)])).set(count as i64);
        }
    }
}

fn add<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("the name is valid");
    let registered = registry.register(Box::new(metric.clone()));
    registered.expect("the name is new");
    metric
}
