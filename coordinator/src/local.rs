//! A job whose only agent is in the same process.

use std::sync::Arc;
use std::time::Duration;

use furrow_protocol::{
    Digest, Event, Job, JobState, Link, Orders, Report, Shift, ShiftEnd, Submission, Trouble,
};
use tokio::sync::mpsc;

use crate::plan::Plan;
use crate::roster::Roster;
use crate::round::{Answer, Applicant, Caller, Request};
use crate::store::Provenance;
use crate::{Coordinator, Error, Result, millis};

/// A slow reader of events holds the job back, instead of letting results pile up in memory.
const EVENT_BACKLOG: usize = 16;
/// Of each project's local runs, so many stay, for so long at most.
const RUNS_KEPT: i64 = 50;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct LocalRun {
    coordinator: Coordinator,
    roster: Arc<Roster>,
    pub shift: Shift,
    events: mpsc::Sender<Event>,
}

impl Coordinator {
    /// Queues a job that has classes, and opens its one shift. No agent of a farm will get it.
    pub async fn run_here(&self, job: Job) -> Result<(LocalRun, mpsc::Receiver<Event>)> {
        let plan = Plan::new(&job, job.workers, &self.store.history(&job.project).await?);
        let (events, receiver) = mpsc::channel(EVENT_BACKLOG);
        let estimates = plan.estimates();
        let sent = events.try_send(Event::Planned { estimates });
        sent.expect("the channel is new");

        let slots = job.workers;
        let submission = Submission {
            job,
            ..Submission::default()
        };
        let mut roster = Roster::new(0, None, submission, plan)?;
        // The agent has the real values already.
        roster.submission.job.mask();
        // A path that is not UTF-8 has no JSON, and only whoever looks at old runs misses it.
        let spec = serde_json::to_string(&roster.submission).unwrap_or_else(|_| "{}".to_owned());
        let provenance = Provenance {
            idempotency_key: None,
            request: no_digest(),
            rerun_of: None,
        };
        self.store.add_job(&mut roster, spec, provenance).await?;
        let join = Request::Join(Applicant {
            agent: -roster.id,
            name: "local".to_owned(),
            badge: no_digest(),
            slots,
            tenure: Duration::ZERO,
        });
        let Some(Answer::Shift(shift)) = self.round(&roster, vec![join]).await?.0.pop() else {
            return Err(Error::Invalid("the job has no class to run".to_owned()));
        };
        let run = LocalRun {
            coordinator: self.clone(),
            roster: roster.into(),
            shift,
            events,
        };
        Ok((run, receiver))
    }
}

impl LocalRun {
    /// Ends the job, whatever units it has left, and clears away old ones.
    pub async fn close(&self, end: ShiftEnd) -> Result<()> {
        let hidden = |why: &String| Some(self.roster.secrets.hidden(why.clone()));
        let stop = match &end.trouble {
            Some(Trouble::Job(why)) => Request::Stop(JobState::Invalid, hidden(why)),
            Some(Trouble::Host(why)) => Request::Stop(JobState::Error, hidden(why)),
            None => Request::Stop(JobState::Cancelled, None),
        };
        let requests = vec![Request::End(self.caller(), end), stop];
        self.coordinator.round(&self.roster, requests).await?;
        let (store, project) = (&self.coordinator.store, &self.roster.job().project);
        for job in (store.stale_local_jobs(project, RUNS_KEPT, millis(KEPT_FOR))).await? {
            store.remove_job(job).await?;
        }
        Ok(())
    }

    fn caller(&self) -> Caller {
        Caller {
            agent: -self.roster.id,
            badge: no_digest(),
            shift: self.shift.number,
        }
    }
}

impl Link for LocalRun {
    type Error = Error;

    async fn report(&self, report: Report) -> Result<Orders> {
        let requests = vec![Request::Report(self.caller(), report)];
        let (coordinator, roster) = (self.coordinator.clone(), self.roster.clone());
        // The caller's task may block on a terminal, and must not hold the database's lock then.
        let round = tokio::spawn(async move { coordinator.round(&roster, requests).await });
        let (mut answers, changes) = round.await.expect("a round does not panic")?;
        for event in changes.events {
            // The job is about to be dropped if nobody listens.
            let _ = self.events.send(event).await;
        }
        match answers.pop() {
            Some(Answer::Orders(orders)) => Ok(orders),
            _ => Err(Error::Conflict(
                "the job was cancelled from outside".to_owned(),
            )),
        }
    }
}

fn no_digest() -> Digest {
    Digest::of(&[])
}
