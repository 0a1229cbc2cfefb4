//! The little that is remembered of a run, and the verdict that follows from it.

use std::collections::BTreeMap;
use std::time::Duration;

use furrow_dependence::causes::failed_methods;
use furrow_protocol::{
    ClassResult, Ending, Finding, Lead, Outcome, Status, Suite, TestResult, Usage,
};
use serde::Serialize;

use crate::evidence::Evidence;
use crate::report_files::ReportFile;
use crate::selection::Unchanged;
use crate::theme::{Theme, Tone};
use crate::{End, Verdict, explain, text};

/// How many of a class's failures are remembered. The XML has them all.
const FAILURES_PER_CLASS: usize = 100;
const MESSAGE_BYTES: usize = 500;

#[derive(Default)]
pub struct Ledger {
    /// The suites of all jobs so far.
    pub suites: Vec<SuiteName>,
    /// By top-level class.
    pub classes: BTreeMap<ClassId, ClassRecord>,
    pub findings: Vec<FindingRecord>,
    pub retirements: Vec<(ClassId, String)>,
    /// The classes of ended jobs that have no result.
    pub unfinished: Vec<Unfinished>,
    /// Classes that a host's failure left without a verdict of their own.
    pub lost: usize,
    /// Classes that failed by their own fault.
    failed: usize,
    pub jobs: Vec<JobRecord>,
    pub unchanged: Unchanged,
    /// Why each top-level class runs under `--changed`.
    pub reasons: BTreeMap<ClassId, String>,
    pub evidence: Evidence,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SuiteName {
    pub module: String,
    pub execution: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClassId {
    /// An index into the ledger's suites.
    pub suite: usize,
    pub name: String,
}

pub struct ClassRecord {
    pub outcome: Outcome,
    pub tests: Tally,
    pub duration: Duration,
    pub failures: Vec<Failure>,
    /// Only a class with failures has any.
    pub leads: Vec<Lead>,
    /// The test methods that the leads are for.
    pub failed_methods: usize,
    /// `--changed` left it out.
    pub is_unchanged: bool,
}

pub struct Failure {
    pub class: String,
    pub name: String,
    pub kind: String,
    pub message: String,
    /// What selects it in `--test`.
    pub pattern: String,
}

pub struct FindingRecord {
    pub class: ClassId,
    pub kind: FindingKind,
    pub description: String,
    /// The polluters, neighbours or tests that it names.
    pub related: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    IsolationMiss,
    Collision,
    Unstable,
    Flaky,
    AuditDifference,
}

pub struct Unfinished {
    pub class: ClassId,
    pub stage: Stage,
    pub report: Option<ReportFile>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    NotStarted,
    Running,
    /// It has failed once.
    Confirming,
}

pub struct JobRecord {
    pub duration: Duration,
    pub classes: usize,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Tally {
    pub fn of(tests: &[TestResult]) -> Self {
        let mut tally = Self::default();
        for test in tests {
            tally.count(match test.status {
                Status::Passed => Outcome::Passed,
                Status::Skipped => Outcome::Skipped,
                Status::Failed | Status::Errored => Outcome::Failed,
            });
        }
        tally
    }

    pub fn count(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Passed => self.passed += 1,
            Outcome::Failed => self.failed += 1,
            Outcome::Skipped => self.skipped += 1,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed + other.passed,
            failed: self.failed + other.failed,
            skipped: self.skipped + other.skipped,
        }
    }

    pub fn total(self) -> usize {
        self.passed + self.failed + self.skipped
    }
}

impl ClassId {
    pub fn top_level(&self) -> Self {
        Self {
            suite: self.suite,
            name: text::top_level(&self.name).to_owned(),
        }
    }
}

impl SuiteName {
    pub fn of(suite: &Suite) -> Self {
        Self {
            module: suite.module.clone(),
            execution: suite.execution.clone(),
        }
    }

    /// `module`, or `module@execution` for any but Maven's default execution.
    pub fn label(&self) -> String {
        match self.execution.as_str() {
            "" | "default-test" => text::line(&self.module),
            execution => text::line(&format!("{}@{execution}", self.module)),
        }
    }
}

impl Ledger {
    /// Adds the suite to a printable name, if the run has several.
    pub fn title(&self, theme: Theme, suite: usize, name: String) -> String {
        if self.suites.iter().all(|it| *it == self.suites[0]) {
            return name;
        }
        match self.suites[suite].label() {
            label if label.is_empty() => name,
            label => name + &theme.paint(Tone::Faint, format_args!(" in {label}")),
        }
    }

    pub fn class_title(&self, theme: Theme, class: &ClassId) -> String {
        self.title(theme, class.suite, text::line(&class.name))
    }

    pub fn record(&mut self, class: &ClassId, result: &ClassResult, tests: &[TestResult]) {
        match result.run.ending {
            Ending::Lost { .. } => self.lost += 1,
            _ if result.outcome == Outcome::Failed => self.failed += 1,
            _ => {}
        }
        if let Some(finding) = &result.finding {
            self.findings
                .push(FindingRecord::new(class.clone(), finding));
        }
        if let (Outcome::Passed, Some(inputs)) = (result.outcome, &result.run.inputs) {
            self.evidence.add_pass(inputs);
        }
        let record = self.entry(class);
        let failed_methods = failed_methods(&result.run).len();
        if result.outcome == Outcome::Failed && record.failures.is_empty() && failed_methods > 0 {
            record.leads.clone_from(&result.run.leads);
            record.failed_methods = failed_methods;
        }
        if record.outcome == Outcome::Skipped || result.outcome == Outcome::Failed {
            record.outcome = result.outcome;
        }
        record.tests = record.tests.plus(Tally::of(tests));
        record.duration += result.run.duration;
        let room = FAILURES_PER_CLASS - record.failures.len();
        let failures = tests
            .iter()
            .filter(|test| test.status.is_failure())
            .take(room);
        record
            .failures
            .extend(failures.map(|test| Failure::new(&class.name, test)));
    }

    /// A class counts as skipped until a result says otherwise.
    pub fn entry(&mut self, class: &ClassId) -> &mut ClassRecord {
        self.classes
            .entry(class.top_level())
            .or_insert(ClassRecord {
                outcome: Outcome::Skipped,
                tests: Tally::default(),
                duration: Duration::ZERO,
                failures: Vec::new(),
                leads: Vec::new(),
                failed_methods: 0,
                is_unchanged: false,
            })
    }

    /// Readies what the search for causes needs, if there is anything to explain.
    pub fn close(&mut self) {
        if self.failed > 0 {
            self.evidence.count();
        }
    }

    pub fn verdict(&self, end: &End) -> Verdict {
        match end {
            End::FailedFast if self.failed > 0 => Verdict::Failed,
            End::FailedFast | End::Interrupted | End::Aborted(_) => Verdict::Unfinished,
            End::Complete if self.lost > 0 || !self.unfinished.is_empty() => Verdict::Unfinished,
            End::Complete if self.failed > 0 => Verdict::Failed,
            End::Complete if self.classes.is_empty() => Verdict::NoTests,
            End::Complete => Verdict::Passed,
        }
    }

    pub fn class_tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.classes
            .values()
            .for_each(|class| tally.count(class.outcome));
        tally
    }

    pub fn test_tally(&self) -> Tally {
        let tallies = self.classes.values().map(|class| class.tests);
        tallies.fold(Tally::default(), Tally::plus)
    }

    pub fn test_phase(&self) -> Duration {
        self.jobs.iter().map(|job| job.duration).sum()
    }

    /// Of all jobs together. The pause is the median of their medians, weighted by their classes.
    pub fn usage(&self) -> Usage {
        let mut pauses: Vec<_> = (self.jobs.iter())
            .filter_map(|job| Some(std::iter::repeat_n(job.usage.median_pause?, job.classes)))
            .flatten()
            .collect();
        pauses.sort_unstable();
        Usage {
            jvms_used: self.jobs.iter().map(|job| job.usage.jvms_used).sum(),
            peak_rss_bytes: self
                .jobs
                .iter()
                .filter_map(|job| job.usage.peak_rss_bytes)
                .max(),
            median_pause: pauses.get(pauses.len() / 2).copied(),
        }
    }
}

impl Failure {
    fn new(class: &str, test: &TestResult) -> Self {
        let short = |text: &str| text::clip(text, MESSAGE_BYTES).into_owned();
        let problem = test.problem.as_ref();
        Self {
            class: short(&test.class),
            name: short(&test.name),
            kind: short(problem.map_or("", |problem| &problem.kind)),
            message: short(problem.map_or("", |problem| &problem.message)),
            pattern: explain::pattern(class, test),
        }
    }
}

impl FindingRecord {
    fn new(class: ClassId, finding: &Finding) -> Self {
        let (kind, related) = match finding {
            Finding::IsolationMiss { polluters } => (FindingKind::IsolationMiss, polluters.clone()),
            Finding::Collision { neighbours } => (FindingKind::Collision, neighbours.clone()),
            Finding::Unstable { neighbours } => (FindingKind::Unstable, neighbours.clone()),
            Finding::AuditDifference { tests } => (FindingKind::AuditDifference, tests.clone()),
            Finding::Flaky { failures } => {
                let failures = failures.iter().take(FAILURES_PER_CLASS);
                let mut names: Vec<_> = failures
                    .map(|t| explain::test_name(&t.class, &t.name))
                    .collect();
                names.sort();
                names.dedup();
                (FindingKind::Flaky, names)
            }
        };
        Self {
            class,
            kind,
            description: explain::finding(finding),
            related,
        }
    }
}
