//! What has gone wrong in a job's shifts, and when that is too much.

use std::collections::BTreeMap;

use furrow_protocol::{JobState, Trouble};
use serde::{Deserialize, Serialize};

/// After so many of its shifts have gone wrong in a row, an agent gets no more of the job.
const MISHAPS_TO_SHUN: u32 = 5;
/// Agents that come and go can each fail a job anew, so there is a limit for all together.
const MAX_SETBACKS: u32 = 20;
/// One agent that cannot start a job may be at fault itself, but hardly so many.
const MAX_REFUSALS: u32 = 3;

/// How a job must end.
type Ending = (JobState, Option<String>);

#[derive(Default, Serialize, Deserialize)]
pub struct Troubles {
    pub last: Option<Trouble>,
    /// By agent, since it last gave a result.
    mishaps: BTreeMap<i64, u32>,
    /// Since any agent last gave a result. Mishaps that come together are one setback.
    setbacks: u32,
    setback_at_ms: i64,
    refusals: u32,
    has_had_result: bool,
}

impl Troubles {
    pub fn shunned(&self) -> Vec<i64> {
        let shunned = (self.mishaps.iter()).filter(|&(_, &count)| count >= MISHAPS_TO_SHUN);
        shunned.map(|(&agent, _)| agent).collect()
    }

    /// The agent has given a result.
    pub fn forgive(&mut self, agent: i64) {
        self.mishaps.remove(&agent);
        (self.setbacks, self.has_had_result) = (0, true);
    }

    /// The agent failed, or was lost.
    pub fn mishap(&mut self, agent: i64, why: &str, now_ms: i64, apart_ms: i64) -> Option<Ending> {
        *self.mishaps.entry(agent).or_default() += 1;
        self.last = Some(Trouble::Host(why.to_owned()));
        if now_ms - self.setback_at_ms > apart_ms {
            (self.setbacks, self.setback_at_ms) = (self.setbacks + 1, now_ms);
        }
        let error = format!("agents failed {MAX_SETBACKS} times in a row; {why}");
        (self.setbacks >= MAX_SETBACKS).then_some((JobState::Error, Some(error)))
    }

    /// The agent cannot run the job as it is.
    pub fn refusal(&mut self, agent: i64, why: String) -> Option<Ending> {
        self.mishaps.insert(agent, MISHAPS_TO_SHUN);
        self.last = Some(Trouble::Job(why.clone()));
        self.refusals += 1;
        let is_hopeless = self.refusals >= MAX_REFUSALS && !self.has_had_result;
        is_hopeless.then_some((JobState::Invalid, Some(why)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_outage_of_many_agents_is_borne_but_not_failures_without_end() {
        let mut troubles = Troubles::default();
        let mut ends = |agent, now_ms| troubles.mishap(agent, "lost", now_ms, 10).is_some();
        assert!(!(0..1000).any(|agent| ends(agent, 100)));
        assert_eq!((2..99).find(|&it| ends(1000 + it, 100 * it)), Some(20));
    }

    #[test]
    fn three_refusals_end_only_a_job_that_has_run_nothing() {
        for has_run in [false, true] {
            let mut troubles = Troubles::default();
            if has_run {
                troubles.forgive(9);
            }
            let ends = [1, 2, 3].map(|agent| troubles.refusal(agent, String::new()).is_some());
            assert_eq!(ends, [false, false, !has_run]);
            assert_eq!(troubles.shunned(), [1, 2, 3]);
        }
    }
}
