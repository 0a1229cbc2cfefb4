//! Takes a class from its first attempt to its verdict. It does no I/O.
//!
//! Only a fresh JVM can fail a class. A failure anywhere else is run again in one, and if it then
//! passes, it counts as passed only when the cause of the first failure has been proved.

mod chain;

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use furrow_protocol::{
    Attempt, ClassRun, Ending, Finding, Mode, Neighbour, Outcome, Output, Status, TestResult,
};
use serde::{Deserialize, Serialize};

pub use self::chain::ChainStep;
use self::chain::Member;
use crate::search::{Progress, Search};

/// How often a class runs again because its host failed it. The user's retries are apart.
const HOST_RETRIES: u32 = 2;

/// How often in a row a class runs again because its agent was lost.
const AGENT_RETRIES: u32 = 3;

/// A hang that is being tracked down gets this long, and ten times what a fresh JVM took.
const PROBE_PATIENCE: Duration = Duration::from_secs(20);

/// The settings that bear on a verdict.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// The user asked for shared JVMs without a reset, and so for their verdicts.
    pub trusts_shared: bool,
    /// furrow runs more classes at once than the build would.
    pub is_crowded: bool,
    pub build_is_serial: bool,
    pub audits: bool,
    pub retries: u32,
}

/// What the attempts so far have shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inquiry {
    stage: Stage,
    lost: u32,
    /// Agents lost since an attempt last ended.
    abandoned: u32,
    /// Of a chain that has run, where they take the place of `stage` and `lost`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    members: Vec<Member>,
    /// How often a class of the chain has failed after it had passed.
    #[serde(default)]
    relapses: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
enum Stage {
    #[default]
    First,
    /// The first attempt said nothing of the class, and a fresh JVM is to replace it.
    Redo,
    /// A failure there is the class's own only if it was `alone`, or would not be in the build.
    Audit {
        shared: ClassRun,
        alone: bool,
    },
    Confirm {
        suspicion: Suspicion,
    },
    Search {
        suspicion: Suspicion,
        fresh: Box<ClassRun>,
        search: Search,
    },
    Retry {
        failures: Vec<TestResult>,
        left: u32,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Suspicion {
    failed: ClassRun,
    /// The companies to look into, the last first.
    leads: Vec<Mode>,
    neighbours: Vec<String>,
}

pub enum Step {
    Again(Inquiry),
    /// Run it again, and meanwhile show this failure.
    Confirm(Inquiry, ClassRun),
    Verdict(Verdict),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    pub run: ClassRun,
    pub finding: Option<Finding>,
}

impl Inquiry {
    /// How the next attempt must run and whether alone, or `None` if the scheduler may choose.
    pub fn demand(&self, rules: Rules) -> Option<(Mode, bool)> {
        Some(match &self.stage {
            Stage::First if self.lost == 0 => return None,
            // Memory is the likely reason for a loss, and fewer JVMs need less.
            Stage::First => (Mode::Fresh, true),
            Stage::Redo => (Mode::Fresh, self.lost > 0),
            Stage::Audit { alone, .. } => (Mode::Fresh, *alone || self.lost > 0),
            Stage::Confirm { .. } | Stage::Retry { .. } => (Mode::Fresh, rules.is_crowded),
            Stage::Search { search, .. } => (search.mode(), rules.is_crowded),
        })
    }

    /// Whether it may be what brings agents down, and must not take other classes with it.
    pub fn is_suspect(&self) -> bool {
        self.abandoned >= 2
    }

    /// Its agent was lost while it ran. `reason` says how.
    pub fn abandon(mut self, reason: &str, now: SystemTime) -> Step {
        self.abandoned += 1;
        if self.abandoned <= AGENT_RETRIES {
            return Step::Again(self);
        }
        let count = self.abandoned;
        let reason = format!("it was on {count} agents in a row as they failed; {reason}");
        let run = ClassRun {
            tests: Vec::new(),
            ending: Ending::Lost { reason },
            started: now,
            duration: Duration::ZERO,
            output: Output::default(),
            leads: Vec::new(),
            inputs: None,
        };
        verdict(run, None)
    }

    /// The time limit of the next attempt, given the suite's.
    pub fn timeout(&self, limit: Option<Duration>) -> Option<Duration> {
        match &self.stage {
            Stage::Search { fresh, .. } => {
                Some((PROBE_PATIENCE + 10 * fresh.duration).min(limit.unwrap_or(Duration::MAX)))
            }
            _ => limit,
        }
    }

    pub fn advance(mut self, mode: &Mode, attempt: Attempt, rules: Rules) -> Step {
        self.abandoned = 0;
        if matches!(attempt.run.ending, Ending::Lost { .. }) {
            self.lost += 1;
            return match self.lost <= HOST_RETRIES {
                true => Step::Again(self),
                false => verdict(attempt.run, None),
            };
        }
        let failed = attempt.run.outcome() == Outcome::Failed;
        let step = match self.stage {
            Stage::First | Stage::Redo => first(mode, attempt, rules),
            Stage::Audit { shared, .. }
                if failed && rules.is_crowded && !attempt.neighbours.is_empty() =>
            {
                again(Stage::Audit {
                    shared,
                    alone: true,
                })
            }
            Stage::Audit { shared, .. } => audit(shared, attempt.run),
            Stage::Confirm { .. } if failed => fail(attempt.run, Vec::new(), rules.retries),
            Stage::Confirm { suspicion } => follow_lead(suspicion, attempt.run, rules),
            Stage::Search { .. } if failed && *mode == Mode::Fresh => {
                fail(attempt.run, Vec::new(), rules.retries)
            }
            Stage::Search {
                suspicion,
                fresh,
                search,
            } => match search.advance(share_a_failure(&suspicion.failed, &attempt.run)) {
                Progress::Continue(search) => again(Stage::Search {
                    suspicion,
                    fresh,
                    search,
                }),
                Progress::Proved(company) => verdict(*fresh, Some(finding(company))),
                Progress::NotReproduced => follow_lead(suspicion, *fresh, rules),
                Progress::Erratic => unstable(suspicion, *fresh, rules),
            },
            Stage::Retry { failures, left } if failed => fail(attempt.run, failures, left),
            Stage::Retry { failures, .. } => {
                verdict(attempt.run, Some(Finding::Flaky { failures }))
            }
        };
        let lost = self.lost;
        match step {
            Step::Again(next) => Step::Again(Self { lost, ..next }),
            Step::Confirm(next, run) => Step::Confirm(Self { lost, ..next }, run),
            verdict => verdict,
        }
    }
}

fn first(mode: &Mode, attempt: Attempt, rules: Rules) -> Step {
    let is_doubtful = *mode == Mode::Usual && !rules.trusts_shared;
    let Attempt {
        run,
        predecessors,
        neighbours,
        distrust,
        ..
    } = attempt;
    // The runner reports no failure from after its distrust began, so any that is here is real.
    if distrust.is_some() && run.outcome() != Outcome::Failed {
        return again(Stage::Redo);
    }
    if run.outcome() != Outcome::Failed {
        return match is_doubtful && rules.audits {
            true => again(Stage::Audit {
                shared: run,
                alone: false,
            }),
            false => verdict(run, None),
        };
    }
    let had_company = rules.is_crowded && !neighbours.is_empty() && !rules.trusts_shared;
    if !is_doubtful && !had_company {
        return fail(run, Vec::new(), rules.retries);
    }
    let mut suspicion = Suspicion {
        failed: run.clone(),
        leads: Vec::new(),
        neighbours: names(&neighbours),
    };
    if had_company && rules.build_is_serial {
        suspicion.leads.push(Mode::Beside(neighbours));
    }
    if is_doubtful {
        suspicion.leads.push(Mode::After(predecessors));
    }
    let stage = Stage::Confirm { suspicion };
    Step::Confirm(at(stage), run)
}

fn audit(shared: ClassRun, fresh: ClassRun) -> Step {
    let statuses = |run: &ClassRun| -> BTreeSet<(String, Status)> {
        run.tests
            .iter()
            .map(|it| (full_name(it), it.status))
            .collect()
    };
    let (before, after) = (statuses(&shared), statuses(&fresh));
    let tests = BTreeSet::from_iter(
        before
            .symmetric_difference(&after)
            .map(|(name, _)| name.clone()),
    );
    if tests.is_empty() {
        return verdict(shared, None);
    }
    Step::Verdict(Verdict {
        outcome: Outcome::Failed,
        run: fresh,
        finding: Some(Finding::AuditDifference {
            tests: tests.into_iter().collect(),
        }),
    })
}

fn follow_lead(mut suspicion: Suspicion, fresh: ClassRun, rules: Rules) -> Step {
    match suspicion.leads.pop() {
        Some(company) => again(Stage::Search {
            suspicion,
            fresh: fresh.into(),
            search: Search::new(company),
        }),
        None => unstable(suspicion, fresh, rules),
    }
}

/// The pass in a fresh JVM counts as a retry, if the user allows one.
fn unstable(suspicion: Suspicion, fresh: ClassRun, rules: Rules) -> Step {
    let Suspicion {
        failed, neighbours, ..
    } = suspicion;
    match rules.retries {
        0 => verdict(failed, Some(Finding::Unstable { neighbours })),
        _ => verdict(
            fresh,
            Some(Finding::Flaky {
                failures: failed.failures().cloned().collect(),
            }),
        ),
    }
}

fn fail(run: ClassRun, mut failures: Vec<TestResult>, retries: u32) -> Step {
    let Some(left) = retries.checked_sub(1) else {
        return verdict(run, None);
    };
    failures.extend(run.failures().cloned());
    again(Stage::Retry { failures, left })
}

fn again(stage: Stage) -> Step {
    Step::Again(at(stage))
}

fn at(stage: Stage) -> Inquiry {
    Inquiry {
        stage,
        ..Inquiry::default()
    }
}

fn verdict(run: ClassRun, finding: Option<Finding>) -> Step {
    let outcome = run.outcome();
    Step::Verdict(Verdict {
        outcome,
        run,
        finding,
    })
}

fn finding(company: Mode) -> Finding {
    match company {
        Mode::Beside(neighbours) => Finding::Collision {
            neighbours: names(&neighbours),
        },
        Mode::After(classes) => Finding::IsolationMiss {
            polluters: classes.into_iter().map(|it| it.name).collect(),
        },
        Mode::Usual | Mode::Fresh => unreachable!("a lead is a company of classes"),
    }
}

fn names(neighbours: &[Neighbour]) -> Vec<String> {
    neighbours.iter().map(|it| it.class.name.clone()).collect()
}

fn full_name(test: &TestResult) -> String {
    format!("{}#{}", test.class, test.name)
}

fn share_a_failure(one: &ClassRun, other: &ClassRun) -> bool {
    let failed = BTreeSet::from_iter(one.failures().map(full_name));
    other.failures().any(|it| failed.contains(&full_name(it)))
}

#[cfg(test)]
mod tests;
