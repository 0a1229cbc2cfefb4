//! What the agent tells Prometheus.

use std::net::SocketAddr;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use furrow_protocol::{Attempt, Ending, Outcome};
use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts};
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;

use crate::{Error, linux};

pub struct Metrics {
    registry: Registry,
    pub slots: IntGauge,
    pub busy: IntGauge,
    pub connected: IntGauge,
    pub shifts: IntCounterVec,
    pub cache_lookups: IntCounterVec,
    pub cache_bytes: IntGauge,
    pub standby: IntCounterVec,
    pub requests: HistogramVec,
    attempts: IntCounterVec,
    retirements: IntCounter,
    peak_rss: IntGauge,
}

impl Metrics {
    pub fn new() -> Self {
        Self::register(Registry::new()).expect("the metrics have distinct, valid names")
    }

    pub fn count(&self, attempt: &Attempt) {
        let outcome = match attempt.run.outcome() {
            _ if matches!(attempt.run.ending, Ending::Lost { .. }) => "lost",
            Outcome::Passed => "passed",
            Outcome::Failed => "failed",
            Outcome::Skipped => "skipped",
        };
        self.attempts.with_label_values(&[outcome]).inc();
        self.retirements.inc_by(attempt.retirement.is_some().into());
        if let Some(bytes) = attempt.metrics.peak_rss_bytes {
            self.peak_rss.set(bytes as i64);
        }
    }

    /// Serves in the background, and gives the address that it got.
    pub async fn serve(&self, address: SocketAddr) -> Result<SocketAddr, Error> {
        let refuse = |cause| Error::Settings(format!("cannot listen on {address}: {cause}"));
        let listener = TcpListener::bind(address).await.map_err(refuse)?;
        let address = listener.local_addr().map_err(refuse)?;
        let registry = self.registry.clone();
        let metrics = move || async move {
            let text = TextEncoder::new().encode_to_string(&registry.gather());
            ([(CONTENT_TYPE, TEXT_FORMAT)], text.unwrap_or_default())
        };
        let routes = Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(async || "ok\n"));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(address)
    }

    fn register(registry: Registry) -> prometheus::Result<Self> {
        let options = |name, help| Opts::new(name, help).namespace("furrow_agent");
        let gauge = |name, help| add(&registry, IntGauge::with_opts(options(name, help))?);
        // Each series is there from the start, so that its first increase shows.
        let counters = |name, help, label, values: &[&str]| {
            let counters = IntCounterVec::new(options(name, help), &[label])?;
            for value in values {
                counters.with_label_values(&[value]);
            }
            add(&registry, counters)
        };
        let requests = options(
            "request_duration_seconds",
            "Calls to the coordinator, repeats included.",
        );
        let retirements = options("jvm_retirements_total", "JVMs that could not be reset.");
        linux::measure_process(&registry)?;
        Ok(Self {
            slots: gauge("slots", "How many classes the agent runs at once.")?,
            busy: gauge("busy", "1 during a shift.")?,
            connected: gauge("connected", "1 if the coordinator answered the last call.")?,
            shifts: counters(
                "shifts_total",
                "Shifts, by how they ended.",
                "ending",
                &["completed", "aborted", "job_trouble", "host_trouble"],
            )?,
            cache_lookups: counters(
                "cache_lookups_total",
                "Files that jobs needed, by whether the agent had them.",
                "result",
                &["hit", "miss"],
            )?,
            cache_bytes: gauge("cache_bytes", "The size of all that is kept between jobs.")?,
            standby: counters(
                "standby_total",
                "Standbys, by whether the next job could use their JVMs.",
                "result",
                &["used", "discarded"],
            )?,
            requests: add(
                &registry,
                HistogramVec::new(HistogramOpts::from(requests), &["call"])?,
            )?,
            attempts: counters(
                "attempts_total",
                "Runs of a class, by outcome.",
                "outcome",
                &["passed", "failed", "skipped", "lost"],
            )?,
            retirements: add(&registry, IntCounter::with_opts(retirements)?)?,
            peak_rss: gauge(
                "jvm_peak_rss_bytes",
                "The peak resident size of the JVM that reported last.",
            )?,
            registry,
        })
    }
}

fn add<T: Collector + Clone + 'static>(registry: &Registry, metric: T) -> prometheus::Result<T> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
