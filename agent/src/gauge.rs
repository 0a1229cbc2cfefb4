//! Measures a JVM from outside, so that it costs the JVM nothing: through Linux's `/proc`, and the
//! counters that HotSpot keeps in a file for `jstat`.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use furrow_protocol::VmMetrics;

const COUNTERS_MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
/// HotSpot's limit for `-XX:PerfDataMemorySize`.
const MAX_COUNTERS_BYTES: u64 = 2 << 20;

#[derive(Default)]
pub struct Gauge {
    /// `Some(None)` for a JVM that keeps none, as under `-XX:-UsePerfData`.
    counters: Option<Option<Counters>>,
    cpu: Duration,
    collections: u64,
}

struct Counters {
    file: File,
    places: Places,
}

/// Offsets of 64-bit counters.
#[derive(Debug, Default, PartialEq, Eq)]
struct Places {
    /// One for each collector.
    collections: Vec<u64>,
    code_bytes: Vec<u64>,
}

impl Gauge {
    /// Time and collections count from the last reading.
    pub fn read(&mut self, process: u32) -> VmMetrics {
        let counters = self.counters.get_or_insert_with(|| Counters::of(process));
        let counters = counters.as_ref();
        let collections = counters.and_then(|it| it.sum(&it.places.collections));
        let collections = collections
            .map(|now| now.saturating_sub(std::mem::replace(&mut self.collections, now)));
        VmMetrics {
            cpu: cpu(process).map(|now| now.saturating_sub(std::mem::replace(&mut self.cpu, now))),
            peak_rss_bytes: peak_rss(process),
            collections: collections.and_then(|it| it.try_into().ok()),
            code_bytes: counters.and_then(|it| it.sum(&it.places.code_bytes)),
        }
    }
}

fn cpu(process: u32) -> Option<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    // The user's and the system's ticks are the 12th and 13th fields after the name.
    let fields = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    let ticks: u64 = fields.map(|it| it.parse::<u64>().ok()).sum::<Option<_>>()?;
    let per_second = rustix::param::clock_ticks_per_second();
    Some(Duration::from_millis(1000 * ticks / per_second))
}

fn peak_rss(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

impl Counters {
    fn of(process: u32) -> Option<Self> {
        let maps = fs::read_to_string(format!("/proc/{process}/maps")).ok()?;
        let line = maps.lines().find(|it| it.contains("/hsperfdata_"))?;
        let path = &line[line.find('/')?..];
        let about = fs::symlink_metadata(path).ok()?;
        if !about.is_file() || about.len() > MAX_COUNTERS_BYTES {
            return None;
        }
        let (file, mut bytes) = (File::open(path).ok()?, vec![0; about.len() as usize]);
        file.read_exact_at(&mut bytes, 0).ok()?;
        let places = Places::find(&bytes)?;
        Some(Self { file, places })
    }

    fn sum(&self, places: &[u64]) -> Option<u64> {
        let value = |&place| {
            let mut bytes = [0; 8];
            self.file.read_exact_at(&mut bytes, place).ok()?;
            Some(u64::from_ne_bytes(bytes))
        };
        let values = places.iter().map(value);
        values.reduce(|sum, value| sum?.checked_add(value?))?
    }
}

impl Places {
    /// The layout is that of `PerfDataPrologue` and `PerfDataEntry` in HotSpot's `perfMemory.hpp`.
    fn find(bytes: &[u8]) -> Option<Self> {
        let number =
            |at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let mut places = Self::default();
        let mut entry = number(24).filter(|_| bytes.starts_with(&COUNTERS_MAGIC))?;
        for _ in 0..number(28)? {
            let name = bytes.get(entry + number(entry + 4)?..)?;
            let name = name.split(|&it| it == 0).next()?;
            let place = (entry + number(entry + 16)?) as u64;
            if name == b"sun.ci.nmethodSize" {
                places.code_bytes.push(place);
            } else if name.starts_with(b"sun.gc.collector.") && name.ends_with(b".invocations") {
                places.collections.push(place);
            }
            entry += number(entry).filter(|&length| length > 0)?;
        }
        Some(places)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_file_of_counters_is_read_or_refused(words in prop::collection::vec(0..96u32, 0..64)) {
            let words = words.iter().flat_map(|it| it.to_ne_bytes());
            let bytes = Vec::from_iter(COUNTERS_MAGIC.into_iter().chain(words));
            prop_assert!(Places::find(&bytes).is_none_or(|it| it == Places::default()));
        }
    }
}
