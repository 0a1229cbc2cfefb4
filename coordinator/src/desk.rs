//! Gathers the requests for each job, so that all that arrive during one transaction share the next.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::roster::Roster;
use crate::round::{Answer, Changes, Request};
use crate::{Coordinator, Error, Result};

const MAX_BATCH: usize = 256;
/// A connection may hang without ever failing.
const ROUND_LIMIT: Duration = Duration::from_secs(60);

type Waiting = (Request, oneshot::Sender<Result<Answer>>);

#[derive(Default)]
pub struct Desks {
    /// A job is here while a task serves it.
    lines: Mutex<HashMap<i64, Vec<Waiting>>>,
    rosters: Mutex<HashMap<i64, Arc<Roster>>>,
}

impl Desks {
    pub fn remember(&self, roster: Arc<Roster>) {
        lock(&self.rosters).insert(roster.id, roster);
    }

    /// Forgets the jobs that other replicas have ended.
    pub fn retain(&self, is_queued: impl Fn(i64) -> bool) {
        lock(&self.rosters).retain(|&job, _| is_queued(job));
    }

    /// Without any, the task that serves the job must end.
    fn next_batch(&self, job: i64) -> Option<Vec<Waiting>> {
        let mut lines = lock(&self.lines);
        let line = lines.get_mut(&job)?;
        if line.is_empty() {
            lines.remove(&job);
            return None;
        }
        Some(line.drain(..line.len().min(MAX_BATCH)).collect())
    }
}

impl Coordinator {
    /// The answer comes once the request's effects are committed. It is carried out even if nobody
    /// waits for that.
    pub(crate) fn ask(
        &self,
        job: i64,
        request: Request,
    ) -> impl Future<Output = Result<Answer>> + use<> {
        let (sender, answer) = oneshot::channel();
        match lock(&self.desks.lines).entry(job) {
            Entry::Occupied(mut line) => line.get_mut().push((request, sender)),
            Entry::Vacant(line) => {
                line.insert(vec![(request, sender)]);
                tokio::spawn(self.clone().serve_desk(job));
            }
        }
        let dropped = || Error::Busy("the coordinator dropped the request".to_owned());
        async move { answer.await.unwrap_or_else(|_| Err(dropped())) }
    }

    /// Of a job that is in the queue.
    pub(crate) async fn roster(&self, job: i64) -> Result<Option<Arc<Roster>>> {
        if let Some(roster) = lock(&self.desks.rosters).get(&job) {
            return Ok(Some(roster.clone()));
        }
        if !self.store.is_queued(job).await? {
            return Ok(None);
        }
        let roster = Arc::new(self.store.roster(job).await?);
        self.desks.remember(roster.clone());
        Ok(Some(roster))
    }

    /// Carries out the requests in one transaction.
    pub(crate) async fn round(
        &self,
        roster: &Roster,
        requests: Vec<Request>,
    ) -> Result<(Vec<Answer>, Changes)> {
        let round = self.store.round(roster, requests, self.settings.lease);
        let (answers, changes) = self.metrics.time("round", round).await?;
        self.metrics.count(&changes);
        if let Some((state, error)) = &changes.ending {
            tracing::info!(job = roster.id, ?state, error, "job ended");
            lock(&self.desks.rosters).remove(&roster.id);
        }
        if !changes.events.is_empty() {
            let _or_nobody_follows = self.news.send(roster.id);
        }
        if !changes.closed.is_empty() || !changes.inquiries.is_empty() {
            self.lobby.wake();
        }
        Ok((answers, changes))
    }

    async fn serve_desk(self, job: i64) {
        while let Some(batch) = self.desks.next_batch(job) {
            let (requests, senders): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            // A task of its own, so that not even a panic leaves the line unserved.
            let round = self.clone().answer(job, requests);
            let answers = match tokio::spawn(tokio::time::timeout(ROUND_LIMIT, round)).await {
                Ok(Ok(answers)) => answers.map_err(|error| error.to_string()),
                Ok(Err(_)) => Err("the database does not answer".to_owned()),
                Err(panic) => Err(panic.to_string()),
            };
            match answers {
                Ok(answers) => {
                    for (sender, answer) in senders.into_iter().zip(answers) {
                        let _or_caller_left = sender.send(Ok(answer));
                    }
                }
                Err(error) => {
                    tracing::warn!(job, error, "requests were not carried out");
                    for sender in senders {
                        let _or_caller_left = sender.send(Err(Error::Busy(error.clone())));
                    }
                }
            }
        }
    }

    async fn answer(self, job: i64, requests: Vec<Request>) -> Result<Vec<Answer>> {
        match self.roster(job).await? {
            Some(roster) => Ok(self.round(&roster, requests).await?.0),
            None => Ok(requests.iter().map(|_| Answer::Nothing).collect()),
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic while locked")
}
