//! What the store counts for Prometheus.

use prometheus::{IntCounter, IntCounterVec, Opts, Registry};

#[derive(Clone)]
pub struct Metrics {
    pub uploaded: IntCounter,
    pub downloaded: IntCounter,
    hits: IntCounter,
    misses: IntCounter,
}

impl Metrics {
    pub fn register(registry: &Registry) -> Self {
        let counters = |name, help, label, values: [&str; 2]| {
            let family = IntCounterVec::new(Opts::new(name, help), &[label]);
            let family = family.expect("the names are valid");
            let registered = registry.register(Box::new(family.clone()));
            registered.expect("a coordinator opens one store");
            values.map(|value| family.with_label_values(&[value]))
        };
        let [uploaded, downloaded] = counters(
            "furrow_file_bytes_total",
            "Bytes of files and listings that were uploaded or downloaded.",
            "direction",
            ["upload", "download"],
        );
        let [hits, misses] = counters(
            "furrow_file_lookups_total",
            "Files that submitters asked about, by whether they were there already.",
            "result",
            ["hit", "miss"],
        );
        Self {
            uploaded,
            downloaded,
            hits,
            misses,
        }
    }

    pub fn count_lookups(&self, hits: usize, misses: usize) {
        self.hits.inc_by(hits as u64);
        self.misses.inc_by(misses as u64);
    }
}
