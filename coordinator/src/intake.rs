//! Checks, plans and queues jobs.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use furrow_protocol::{
    Digest, JobStatus, MAX_JOB_LISTINGS, MAX_PRIORITY, MAX_WORKERS, PROTOCOL_VERSION, Submission,
};

use crate::constraints::{check_locks, retain_with_forerunners};
use crate::plan::Plan;
use crate::roster::Roster;
use crate::store::Provenance;
use crate::{Coordinator, Error, Result};

pub const MAX_LABELS: usize = 100;
/// Names are parts of keys, and Postgres limits a key to about 2,700 bytes.
pub const MAX_NAME_BYTES: usize = 250;
pub const MAX_CLASS_BYTES: usize = 1000;
const MAX_TITLE_BYTES: usize = 500;
const MAX_SUITES: usize = 10_000;
const MAX_CLASSES: usize = 200_000;
const MAX_OUTPUT_GLOBS: usize = 50_000;
const MAX_RETRIES: usize = 100;
const MAX_QUEUED_JOBS: i64 = 2_000;

#[derive(Clone, Debug)]
pub struct Origin {
    /// A token's id.
    pub submitter: i64,
    /// A request that repeats one of the submitter's gets the job that the first one made.
    pub idempotency_key: Option<String>,
}

#[derive(Debug)]
pub struct Submitted {
    pub status: JobStatus,
    pub is_new: bool,
}

enum Occasion {
    Plain,
    Derived(Digest),
    Rerun(i64),
}

impl Coordinator {
    /// The caller must have checked that the submitter may use the listings.
    pub async fn submit(&self, submission: Submission, origin: Origin) -> Result<Submitted> {
        self.admit(submission, origin, Occasion::Plain).await
    }

    /// As [`Self::submit`], where the same request need not give the same submission each time. Its
    /// digest then decides whether an idempotency key is repeated or misused.
    pub async fn submit_derived(
        &self,
        submission: Submission,
        origin: Origin,
        request: Digest,
    ) -> Result<Submitted> {
        self.admit(submission, origin, Occasion::Derived(request))
            .await
    }

    /// Submits the classes of an ended job that failed, or that got no verdict, with those that
    /// they must follow.
    pub async fn rerun(&self, job: i64, origin: Origin) -> Result<Submitted> {
        let refuse = |why: &str| Err(Error::Conflict(format!("job {job} {why}")));
        if !self.store.status(job).await?.state.has_ended() {
            return refuse("has not ended");
        }
        let roster = self.store.roster(job).await?;
        if roster.submitter.is_none() {
            return refuse("was a local run, whose files the farm does not have");
        }
        let place = |unit: usize| roster.plan.order.get(unit).map(|it| (it.suite, it.class));
        let cleared = self.store.cleared_units(job).await?;
        let cleared = HashSet::<_>::from_iter(cleared.into_iter().filter_map(place));
        let mut submission = roster.submission;
        for (index, suite) in submission.job.suites.iter_mut().enumerate() {
            retain_with_forerunners(&mut suite.classes, |it| !cleared.contains(&(index, it)));
        }
        submission.job.suites.retain(|it| !it.classes.is_empty());
        if submission.job.suites.is_empty() {
            return refuse("has no failure");
        }
        self.admit(submission, origin, Occasion::Rerun(job)).await
    }

    async fn admit(
        &self,
        mut submission: Submission,
        origin: Origin,
        occasion: Occasion,
    ) -> Result<Submitted> {
        check(&submission)?;
        if let Some(key) = &origin.idempotency_key {
            check_text("the idempotency key", key, MAX_NAME_BYTES)?;
        }
        if submission.job.workers == 0 {
            submission.job.workers = MAX_WORKERS;
        }
        let (queued, slots) = self.store.load().await?;
        if queued >= MAX_QUEUED_JOBS {
            let full = format!("the queue is full, with {MAX_QUEUED_JOBS} jobs");
            return Err(Error::Busy(full));
        }
        let job = &submission.job;
        let workers = job.workers.min(slots as usize).max(1);
        let plan = Plan::new(job, workers, &self.store.history(&job.project).await?);
        let spec = serde_json::to_string(&submission)?;
        let (request, rerun_of) = match occasion {
            Occasion::Plain => (Digest::of(spec.as_bytes()), None),
            Occasion::Derived(request) => (request, None),
            Occasion::Rerun(job) => (Digest::of(&job.to_be_bytes()), Some(job)),
        };
        let provenance = Provenance {
            idempotency_key: origin.idempotency_key,
            request,
            rerun_of,
        };
        let mut roster = Roster::new(0, Some(origin.submitter), submission, plan)?;
        let added = self.store.add_job(&mut roster, spec, provenance);
        let (is_new, job) = (self.metrics.time("submit", added).await?, roster.id);
        if is_new {
            let (project, classes) = (&roster.job().project, roster.plan.order.len());
            tracing::info!(job, project, classes, "job submitted");
            self.desks.remember(Arc::new(roster));
            self.lobby.wake();
        }
        let status = self.status(job).await?;
        Ok(Submitted { status, is_new })
    }
}

fn check(submission: &Submission) -> Result<()> {
    let job = &submission.job;
    if let Some(needed) = submission
        .needs_protocol
        .filter(|&it| it > PROTOCOL_VERSION)
    {
        return Err(Error::Invalid(format!(
            "the job needs protocol version {needed}, and this coordinator has version {PROTOCOL_VERSION}"
        )));
    }
    if job.project.is_empty() {
        return Err(Error::Invalid("the job names no project".to_owned()));
    }
    if submission.priority.unsigned_abs() > MAX_PRIORITY.unsigned_abs() {
        let range = format!("the priority must be from -{MAX_PRIORITY} to {MAX_PRIORITY}");
        return Err(Error::Invalid(range));
    }
    check_text("the project", &job.project, MAX_TITLE_BYTES)?;
    check_text("the job's label", &submission.label, MAX_TITLE_BYTES)?;
    check_count("workers", job.workers, 0..=MAX_WORKERS)?;
    check_count("suites", job.suites.len(), 1..=MAX_SUITES)?;
    let classes = job.suites.iter().map(|it| it.classes.len()).sum();
    check_count("classes", classes, 1..=MAX_CLASSES)?;
    check_count("listings", submission.listings.len(), 0..=MAX_JOB_LISTINGS)?;
    check_count("outputs", submission.outputs.len(), 0..=MAX_OUTPUT_GLOBS)?;
    check_count("labels", submission.requires.len(), 0..=MAX_LABELS)?;
    for label in &submission.requires {
        check_text("a required label", label, MAX_NAME_BYTES)?;
    }
    for suite in &job.suites {
        check_text("a module", &suite.module, MAX_NAME_BYTES)?;
        check_text("an execution", &suite.execution, MAX_NAME_BYTES)?;
        check_count("retries", suite.retries as usize, 0..=MAX_RETRIES)?;
        if suite.launch.java_version < 8 {
            let version = "a suite's java_version must be 8 or more";
            return Err(Error::Invalid(version.to_owned()));
        }
        for class in &suite.classes {
            check_text("a class's name", &class.name, MAX_CLASS_BYTES)?;
            check_locks(class)?;
        }
    }
    Ok(())
}

pub fn check_text(what: &str, text: &str, max_bytes: usize) -> Result<()> {
    let fault = if text.len() > max_bytes {
        format!("is longer than {max_bytes} bytes")
    } else if text.contains('\0') {
        "holds a NUL character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("{what} {fault}")))
}

pub fn check_count(what: &str, count: usize, allowed: RangeInclusive<usize>) -> Result<()> {
    if allowed.contains(&count) {
        return Ok(());
    }
    let (least, most) = allowed.into_inner();
    Err(Error::Invalid(format!(
        "the number of {what} must be from {least} to {most}, and is {count}"
    )))
}
