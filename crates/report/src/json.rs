//! The document that `--json` prints. Scripts rely on these names.

use furrow_protocol::Outcome;
use serde::Serialize;

use crate::ledger::{self, ClassId, FindingKind, Ledger, Stage, SuiteName};
use crate::summary::Summary;
use crate::{End, Settings, Verdict, explain, text};

#[derive(Serialize)]
struct Run<'a> {
    outcome: Verdict,
    end: &'static str,
    error: Option<&'a str>,
    tests: usize,
    failed: usize,
    skipped: usize,
    seconds: f64,
    build_seconds: f64,
    test_phase_seconds: f64,
    jvms_used: u64,
    isolation_misses: usize,
    peak_rss_bytes: Option<u64>,
    mean_code_bytes: Option<u64>,
    median_pause_seconds: Option<f64>,
    causes: Vec<Cause<'a>>,
    classes: Vec<Class<'a>>,
    failures: Vec<Failure<'a>>,
    findings: Vec<Finding<'a>>,
    retirements: Vec<Retirement<'a>>,
    unfinished: Vec<Unfinished<'a>>,
}

#[derive(Serialize)]
pub struct Name<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub suite: &'a SuiteName,
}

#[derive(Serialize)]
struct Class<'a> {
    #[serde(flatten)]
    name: Name<'a>,
    outcome: Outcome,
    tests: usize,
    failed: usize,
    skipped: usize,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip_reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<&'a str>,
}

#[derive(Serialize)]
struct Cause<'a> {
    cause: &'a str,
    reasons: &'a [String],
    alternatives: &'a [&'a str],
    failed: usize,
    first: Failure<'a>,
    classes: Vec<Name<'a>>,
}

#[derive(Serialize)]
struct Failure<'a> {
    #[serde(flatten)]
    name: Name<'a>,
    test_class: &'a str,
    test: &'a str,
    exception: &'a str,
    message: &'a str,
    rerun: String,
}

#[derive(Serialize)]
struct Finding<'a> {
    #[serde(flatten)]
    name: Name<'a>,
    kind: FindingKind,
    related: &'a [String],
    description: &'a str,
}

#[derive(Serialize)]
struct Retirement<'a> {
    #[serde(flatten)]
    name: Name<'a>,
    reason: &'a str,
}

#[derive(Serialize)]
struct Unfinished<'a> {
    #[serde(flatten)]
    name: Name<'a>,
    stage: Stage,
}

pub fn run(summary: &Summary) -> String {
    let (ledger, settings) = (summary.ledger, summary.settings);
    let (tests, usage) = (ledger.test_tally(), ledger.usage());
    let (end, error) = match summary.end {
        End::Complete => ("complete", None),
        End::FailedFast => ("failed_fast", None),
        End::Interrupted => ("interrupted", None),
        End::Aborted(error) => ("aborted", Some(error.as_str())),
    };
    let findings = ledger.findings.iter();
    document(&Run {
        outcome: ledger.verdict(summary.end),
        end,
        error,
        tests: tests.total(),
        failed: tests.failed,
        skipped: tests.skipped,
        seconds: summary.duration.as_secs_f64(),
        build_seconds: summary.build_time().as_secs_f64(),
        test_phase_seconds: ledger.test_phase().as_secs_f64(),
        jvms_used: usage.jvms_used,
        isolation_misses: findings
            .clone()
            .filter(|f| f.kind == FindingKind::IsolationMiss)
            .count(),
        peak_rss_bytes: usage.peak_rss_bytes,
        mean_code_bytes: None,
        median_pause_seconds: usage.median_pause.map(|pause| pause.as_secs_f64()),
        causes: causes(summary),
        classes: classes(ledger),
        failures: failures(ledger, settings),
        findings: findings
            .map(|finding| Finding {
                name: name(ledger, &finding.class),
                kind: finding.kind,
                related: &finding.related,
                description: &finding.description,
            })
            .collect(),
        retirements: (ledger.retirements.iter())
            .map(|(class, reason)| Retirement {
                name: name(ledger, class),
                reason,
            })
            .collect(),
        unfinished: (ledger.unfinished.iter())
            .map(|class| Unfinished {
                name: name(ledger, &class.class),
                stage: class.stage,
            })
            .collect(),
    })
}

fn name<'a>(ledger: &'a Ledger, class: &'a ClassId) -> Name<'a> {
    Name {
        name: &class.name,
        suite: &ledger.suites[class.suite],
    }
}

fn classes(ledger: &Ledger) -> Vec<Class<'_>> {
    (ledger.classes.iter())
        .map(|(id, class)| Class {
            name: name(ledger, id),
            outcome: class.outcome,
            tests: class.tests.total(),
            failed: class.tests.failed,
            skipped: class.tests.skipped,
            seconds: class.duration.as_secs_f64(),
            skip_reason: class.is_unchanged.then_some("unchanged"),
            why: ledger.reasons.get(id).map(String::as_str),
        })
        .collect()
}

fn failures<'a>(ledger: &'a Ledger, settings: &Settings) -> Vec<Failure<'a>> {
    (ledger.classes.iter())
        .flat_map(|(id, class)| class.failures.iter().map(move |failure| (id, failure)))
        .map(|(id, failure)| Failure::new(name(ledger, id), failure, settings))
        .collect()
}

fn causes<'a>(summary: &'a Summary) -> Vec<Cause<'a>> {
    let ledger = summary.ledger;
    let causes = summary.causes.iter().map(|cause| {
        let (id, first) = cause.members[0];
        Cause {
            cause: cause.class,
            reasons: &cause.reasons,
            alternatives: &cause.alternatives,
            failed: cause.failed_tests(),
            first: Failure::new(name(ledger, id), &first.failures[0], summary.settings),
            classes: cause.members.iter().map(|it| name(ledger, it.0)).collect(),
        }
    });
    causes.collect()
}

impl<'a> Failure<'a> {
    fn new(name: Name<'a>, failure: &'a ledger::Failure, settings: &Settings) -> Self {
        Self {
            name,
            test_class: &failure.class,
            test: &failure.name,
            exception: &failure.kind,
            message: &failure.message,
            rerun: explain::rerun_command(settings, &failure.pattern),
        }
    }
}

/// JSON lets some control characters stand raw in strings, but this may be read on a terminal.
pub fn document(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("the documents' keys are all strings");
    text::escape(&json, |c| c != '\n' && text::is_unprintable(c)).into_owned() + "\n"
}
