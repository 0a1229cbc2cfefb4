//! What people ask about jobs and tests.

use std::time::Duration;

use furrow_protocol::{
    ClassKey, JobState, JobStatus, OutputFile, Page, Status, Submission, Survey, TestRecord,
};
use tokio::time::Instant;

use crate::fleet::{self, Obstacle};
use crate::intake::check_text;
use crate::round::Request;
use crate::{Coordinator, Error, History, Result, millis};

const MAX_PAGE: u32 = 1000;
const MAX_FILTER_BYTES: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    pub project: Option<String>,
    pub state: Option<JobState>,
    pub label: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct TestQuery {
    /// A class as it was submitted. Its nested classes' tests come with it.
    pub class: String,
    pub project: Option<String>,
    pub name: Option<String>,
    pub status: Option<Status>,
}

#[derive(Clone, Debug)]
pub struct Paging {
    pub limit: u32,
    pub cursor: Option<String>,
}

impl Paging {
    /// The key that the page comes after.
    pub(crate) fn position<const N: usize>(&self, start: [i64; N]) -> Result<[i64; N]> {
        let Some(cursor) = &self.cursor else {
            return Ok(start);
        };
        let parts = Option::<Vec<i64>>::from_iter(cursor.split('.').map(|it| it.parse().ok()));
        let key = parts.and_then(|parts| parts.try_into().ok());
        key.ok_or_else(|| Error::Invalid("the cursor is not one that this list gave".to_owned()))
    }

    /// One more than fits, which shows whether another page follows.
    pub(crate) fn rows(&self) -> i64 {
        i64::from(self.limit.clamp(1, MAX_PAGE)) + 1
    }

    pub(crate) fn page<T, const N: usize>(
        &self,
        rows: impl IntoIterator<Item = ([i64; N], T)>,
    ) -> Page<T> {
        let mut rows = Vec::from_iter(rows.into_iter().take(self.rows() as usize));
        let has_more = rows.len() as i64 == self.rows() && rows.pop().is_some();
        let last = rows.last().filter(|_| has_more);
        Page {
            next: last.map(|(key, _)| key.map(|it| it.to_string()).join(".")),
            items: rows.into_iter().map(|(_, item)| item).collect(),
        }
    }
}

impl Coordinator {
    pub async fn status(&self, job: i64) -> Result<JobStatus> {
        let mut status = self.metrics.time("status", self.store.status(job)).await?;
        if !status.state.has_ended()
            && let Some(demand) = self.store.demand(job).await?
            && demand.workers == 0
            && demand.waiting > 0
        {
            let (Obstacle::Turn(text) | Obstacle::NoAgent(text) | Obstacle::Failures(_, text)) =
                fleet::obstacle(&demand, &self.fleet().await?);
            status.waiting_for = Some(text);
        }
        Ok(status)
    }

    /// Answers when the job has ended, or else after `limit`.
    pub async fn wait(&self, job: i64, limit: Duration) -> Result<JobStatus> {
        let (began, mut news) = (Instant::now(), self.follow(job));
        while began.elapsed() < limit && self.store.is_queued(job).await? {
            news.next().await;
        }
        self.status(job).await
    }

    /// Does nothing to a job that has ended.
    pub async fn cancel(&self, job: i64) -> Result<JobStatus> {
        let stop = Request::Stop(JobState::Cancelled, None);
        self.ask(job, stop).await?;
        self.status(job).await
    }

    /// Masked.
    pub async fn submission(&self, job: i64) -> Result<Submission> {
        let mut submission = self.store.roster(job).await?.submission;
        submission.job.mask();
        Ok(submission)
    }

    /// Newest first.
    pub async fn jobs(&self, filter: &JobFilter, paging: Paging) -> Result<Page<JobStatus>> {
        check_filters(filter.project.iter().chain(&filter.label))?;
        let [before] = paging.position([i64::MAX])?;
        let jobs = self.store.jobs(filter, before, paging.rows());
        let jobs = self.metrics.time("list", jobs).await?;
        Ok(paging.page(jobs.into_iter().map(|it| ([it.id], it))))
    }

    /// Newest first.
    pub async fn tests(&self, query: &TestQuery, paging: Paging) -> Result<Page<TestRecord>> {
        check_filters(
            query
                .project
                .iter()
                .chain(&query.name)
                .chain([&query.class]),
        )?;
        let before = paging.position([i64::MAX; 3])?;
        let tests = self.store.tests(query, before, paging.rows());
        Ok(paging.page(self.metrics.time("list", tests).await?))
    }

    /// The classes that failed when they last ran.
    pub async fn failed_classes(&self, project: &str) -> Result<Vec<ClassKey>> {
        check_text("the project", project, MAX_FILTER_BYTES)?;
        self.store.failed_classes(project).await
    }

    /// What earlier runs showed of the project's classes.
    pub async fn history(&self, project: &str) -> Result<History> {
        check_text("the project", project, MAX_FILTER_BYTES)?;
        self.store.history(project).await
    }

    /// Those that have come, in the order of their suites. A job may end without any.
    pub async fn surveys(&self, job: i64) -> Result<Vec<Survey>> {
        self.store.status(job).await?;
        self.store.surveys(job).await
    }

    pub async fn outputs(&self, job: i64) -> Result<Vec<OutputFile>> {
        self.store.status(job).await?;
        self.store.outputs(job).await
    }

    /// Removes the jobs that ended longer ago, and agents unseen since. Gives the number of jobs.
    pub async fn remove_jobs_older_than(&self, age: Duration) -> Result<u64> {
        let before_ms = self.now_ms().await? - millis(age);
        let jobs = self.store.jobs_ended_before(before_ms).await?;
        for &job in &jobs {
            self.store.remove_job(job).await?;
        }
        self.store.remove_agents_unseen_since(before_ms).await?;
        Ok(jobs.len() as u64)
    }
}

fn check_filters<'a>(mut filters: impl Iterator<Item = &'a String>) -> Result<()> {
    filters.try_for_each(|it| check_text("a filter", it, MAX_FILTER_BYTES))
}
