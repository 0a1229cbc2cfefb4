//! Tells when a full disk may have had a say in a result.

use std::path::Path;

use furrow_protocol::{Attempt, Report, Trouble};

const FULL_BYTES: u64 = 1 << 20;
/// With less than this, a test that ran out of space may well have freed it again since.
const TIGHT_BYTES: u64 = 1 << 30;
const NO_SPACE: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

/// Any result counts as spoiled, a pass too, since tests can swallow an error or skip on one.
pub fn check(disks: [&Path; 2], report: &Report) -> Result<(), Trouble> {
    let free = disks.into_iter().filter_map(free_bytes).min();
    match spoils(free.unwrap_or(u64::MAX), report) {
        true => Err(Trouble::Host("the agent's disk is full".to_owned())),
        false => Ok(()),
    }
}

/// Those of a chain's later classes too.
pub fn attempts(report: &Report) -> impl Iterator<Item = &Attempt> {
    (report.finished.iter()).flat_map(|it| std::iter::once(&it.attempt).chain(&it.followers))
}

fn spoils(free: u64, report: &Report) -> bool {
    let tells = |text: &String| NO_SPACE.iter().any(|it| text.contains(it));
    let mut runs = attempts(report).map(|it| &it.run);
    free < FULL_BYTES
        || free < TIGHT_BYTES
            && runs.any(|run| {
                let problems = run.tests.iter().filter_map(|it| it.problem.as_ref());
                problems.flat_map(|it| [&it.message, &it.trace]).any(tells)
            })
}

fn free_bytes(disk: &Path) -> Option<u64> {
    let state = rustix::fs::statvfs(disk).ok()?;
    // Some file systems do not count their files, or their blocks.
    let has_files_left = state.f_files == 0 || state.f_favail > 0;
    let bytes = state.f_bavail.saturating_mul(state.f_frsize);
    (state.f_blocks > 0).then_some(if has_files_left { bytes } else { 0 })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failure(message: &str) -> Report {
        let test = json!({
            "class": "A", "name": "a", "status": "errored", "duration_us": 1, "output": {},
            "problem": { "kind": "java.io.IOException", "message": message, "trace": "" },
        });
        let run = json!({
            "tests": [test], "ending": "completed", "started_at_us": 0, "duration_us": 1, "output": {},
        });
        let attempt = json!({ "run": run, "predecessors": [], "neighbours": [], "metrics": {} });
        let lease = json!({ "unit": 0, "attempt": 1 });
        let finished = json!([{ "lease": lease, "mode": "usual", "attempt": attempt }]);
        serde_json::from_value(json!({ "finished": finished })).unwrap()
    }

    #[test]
    fn a_complaint_about_space_counts_only_on_a_tight_disk() {
        assert!(spoils(0, &Report::default()));
        assert!(spoils(
            FULL_BYTES,
            &failure("/tmp/a: No space left on device")
        ));
        assert!(!spoils(FULL_BYTES, &failure("Stream closed")));
        assert!(!spoils(TIGHT_BYTES, &failure("No space left on device")));
    }
}
