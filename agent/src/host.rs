//! The memory that this host has, and what JVMs take of it.

use std::sync::Mutex;
use std::time::Duration;

use furrow_protocol::{Launch, Usage};
use sysinfo::System;

/// Few tests fill a larger heap, and assuming that they do would leave cores idle.
const LIKELY_HEAP_BYTES: u64 = 768 << 20;
const BESIDE_HEAP_BYTES: u64 = 128 << 20;

/// How many JVMs of the hungriest of these kinds fit into the memory that is free now.
pub fn jvms_that_fit<'a>(launches: impl Iterator<Item = &'a Launch>) -> usize {
    // Where memory cannot be measured, it sets no limit.
    let Ok(mut system) = System::new() else {
        return usize::MAX;
    };
    system.refresh_memory();
    // A container's page cache counts as used, but gives way, so go by what is resident.
    let in_container = system
        .cgroup_limits()
        .map(|it| it.total_memory.saturating_sub(it.rss));
    let free = system
        .available_memory()
        .min(in_container.unwrap_or(u64::MAX));
    let heap = launches.map(likely_heap_bytes).max().unwrap_or_default();
    (free / (heap + BESIDE_HEAP_BYTES)) as usize
}

fn likely_heap_bytes(launch: &Launch) -> u64 {
    let size = |flag| {
        let size = launch
            .jvm_args
            .iter()
            .rev()
            .find_map(|it| it.strip_prefix(flag))?;
        parse_size(size)
    };
    let likely = size("-Xmx").map_or(LIKELY_HEAP_BYTES, |it| it.min(LIKELY_HEAP_BYTES));
    likely.max(size("-Xms").unwrap_or_default())
}

/// Reads a size as a JVM does, such as `512m`.
pub fn parse_size(size: &str) -> Option<u64> {
    let digits = size.trim_end_matches(char::is_alphabetic);
    let unit = ["", "k", "m", "g", "t"]
        .iter()
        .position(|it| it.eq_ignore_ascii_case(&size[digits.len()..]))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * unit))
}

/// Adds up what a job's JVMs cost.
#[derive(Default)]
pub struct Meter(Mutex<(Usage, Vec<Duration>)>);

impl Meter {
    pub fn count_jvm(&self) {
        self.update(|usage, _| usage.jvms_used += 1);
    }

    pub fn note_pause(&self, pause: Duration) {
        self.update(|_, pauses| pauses.push(pause));
    }

    pub fn note_peak_rss(&self, peak: Option<u64>) {
        self.update(|usage, _| usage.peak_rss_bytes = usage.peak_rss_bytes.max(peak));
    }

    pub fn usage(&self) -> Usage {
        self.update(|usage, pauses| {
            pauses.sort_unstable();
            let median_pause = pauses.get(pauses.len() / 2).copied();
            Usage {
                median_pause,
                ..*usage
            }
        })
    }

    fn update<T>(&self, change: impl FnOnce(&mut Usage, &mut Vec<Duration>) -> T) -> T {
        let (usage, pauses) = &mut *self.0.lock().expect("no panic while locked");
        change(usage, pauses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heap_follows_the_last_flags() {
        let heap_mb = |flags: &[&str]| {
            let jvm_args = flags.iter().map(|&it| it.to_owned()).collect();
            likely_heap_bytes(&Launch {
                jvm_args,
                ..Launch::default()
            }) >> 20
        };
        assert_eq!(heap_mb(&[]), 768);
        assert_eq!(heap_mb(&["-Xmx1g", "-Xmx25M"]), 25);
        assert_eq!(heap_mb(&["-Xmx8g"]), 768);
        assert_eq!(heap_mb(&["-Xms2g", "-Xmx8g"]), 2048);
        assert_eq!(heap_mb(&["-Xmxlots"]), 768);
    }
}
