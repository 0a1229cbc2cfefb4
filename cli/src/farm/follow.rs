//! Follows a job on a farm: feeds the reporter, and fetches what the tests wrote.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use furrow_client::{Backoff, Method, next_chunk};
use furrow_protocol::{Digester, Event, Job, JobState, Outcome, OutputFile};
use furrow_report::{Reporter, count, duration_of};
use furrow_shipment::Outputs;
use tokio::sync::mpsc::{self, Sender};
use tokio::time::{Instant, sleep};

use super::events::{News, relay};
use super::{Error, Farm, Result};
use crate::interrupt::Interrupt;

/// After this long without an event, the farm is asked why.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Where a run's outputs go.
#[derive(Default)]
pub struct Destination {
    pub outputs: Outputs,
    /// It takes every output, in place of their own paths.
    pub folder: Option<PathBuf>,
    /// Some never reached the farm.
    pub lacks_outputs: bool,
}

pub struct Followed {
    pub id: i64,
    pub job: Job,
    /// It began before this process did, so only the farm knows how long it took.
    pub is_replay: bool,
}

struct Follower<'a> {
    farm: &'a Farm,
    id: i64,
    is_replay: bool,
    reporter: &'a mut Reporter,
    destination: &'a mut Destination,
    has_failure: bool,
    has_result: bool,
    fetched: HashSet<PathBuf>,
    left: usize,
    /// A file that could not be fetched does not keep the results from being reported.
    fetch_error: Option<Error>,
}

/// Gives the job's state, which its results bear out, or `None` if it was interrupted first.
pub async fn follow(
    farm: &Farm,
    Followed {
        id,
        mut job,
        is_replay,
    }: Followed,
    reporter: &mut Reporter,
    destination: &mut Destination,
    interrupt: &Interrupt,
    listener: impl Fn(&Event),
) -> std::result::Result<Option<JobState>, crate::error::Error> {
    job.mask();
    reporter.begin_job(&job)?;
    let mut follower = Follower {
        farm,
        id,
        is_replay,
        reporter,
        destination,
        has_failure: false,
        has_result: false,
        fetched: HashSet::new(),
        left: 0,
        fetch_error: None,
    };
    let (sender, mut news) = mpsc::channel(256);
    let last_event = Cell::new(Instant::now());
    // All that came before a failure is reported before it is.
    let relaying = async {
        let relayed = tokio::select! {
            relayed = relay(farm, id, &sender) => relayed,
            () = explain_silence(farm, id, &last_event, &sender) => Ok(()),
        };
        drop(sender);
        Ok(relayed)
    };
    let reporting = async {
        let mut ended = None;
        while let Some(news) = news.recv().await {
            match news {
                News::Away(why) => follower.reporter.warn(&format!("{why}; trying again")),
                News::Waiting(why) => follower.reporter.note("Waiting", &why),
                News::Event(event) => {
                    last_event.set(Instant::now());
                    listener(&event);
                    follower.reporter.event(&event)?;
                    ended = follower.take(*event).await;
                    if ended.is_some() {
                        break;
                    }
                }
            }
        }
        Ok::<_, crate::error::Error>(ended)
    };
    let (relayed, ended) = tokio::select! {
        both = async { tokio::try_join!(relaying, reporting) } => both?,
        () = interrupt.clone().comes() => return Ok(None),
    };
    relayed.map_err(|cause| Error::Lost {
        job: id,
        farm: farm.client.address().to_owned(),
        cause,
    })?;
    let state = ended.unwrap_or_else(|| Err(Error::garbled("the job has no end")))?;
    Ok(Some(state))
}

/// Ends only when nobody listens.
async fn explain_silence(farm: &Farm, job: i64, last_event: &Cell<Instant>, news: &Sender<News>) {
    let farm = farm.hasty(Duration::ZERO);
    let mut told = None;
    loop {
        sleep(last_event.get().elapsed().clamp(QUIET, LONGEST_PAUSE)).await;
        if last_event.get().elapsed() < QUIET {
            told = None;
        } else if let Ok(status) = farm.status(job).await
            && status.waiting_for != told
        {
            told = status.waiting_for;
            if let Some(why) = &told
                && news.send(News::Waiting(why.clone())).await.is_err()
            {
                return;
            }
        }
    }
}

impl Follower<'_> {
    /// Gives something at the job's end.
    async fn take(&mut self, event: Event) -> Option<Result<JobState>> {
        match event {
            Event::Finished(result) => {
                self.has_result = true;
                self.has_failure |= result.outcome == Outcome::Failed;
            }
            Event::Output(output) => {
                if let Err(error) = self.fetch(&output).await {
                    self.fetch_error.get_or_insert(error);
                }
            }
            Event::Ended {
                state,
                error,
                usage,
                outputs_are_whole,
            } => {
                self.destination.lacks_outputs |= !outputs_are_whole;
                match self.recorded_duration().await {
                    Some(duration) => self.reporter.end_replayed_job(usage, duration),
                    None => self.reporter.end_job(usage),
                }
                self.tell_of_outputs();
                let judged = self.judge(state, error.unwrap_or_default());
                return Some(judged.and(self.fetch_error.take().map_or(Ok(state), Err)));
            }
            _ => {}
        }
        None
    }

    async fn recorded_duration(&self) -> Option<Duration> {
        if !self.is_replay {
            return None;
        }
        let status = self.farm.hasty(Duration::ZERO).status(self.id).await.ok()?;
        duration_of(&status)
    }

    fn judge(&self, state: JobState, error: String) -> Result<()> {
        match state {
            JobState::Passed if !self.has_failure => Ok(()),
            JobState::NoTests if !self.has_result => Ok(()),
            JobState::Failed if self.has_failure => Ok(()),
            JobState::Cancelled => Err(Error::Cancelled(self.id)),
            JobState::Invalid => Err(Error::Invalid(error)),
            JobState::Error => Err(Error::Unfinished(error)),
            _ => Err(Error::garbled("the job's state and results disagree")),
        }
    }

    fn tell_of_outputs(&mut self) {
        let here = std::env::current_dir().unwrap_or_default();
        match Vec::from_iter(&self.fetched)[..] {
            [] => {}
            [path] => {
                let path = path.strip_prefix(&here).unwrap_or(path);
                self.reporter.note("Fetched", &path.to_string_lossy());
            }
            ref paths => self.reporter.note("Fetched", &count(paths.len(), "file")),
        }
        if self.left > 0 {
            self.reporter.warn(&format!(
                "left {} on the farm, since no run here asked for such a path; see furrow wait {} --outputs DIR",
                count(self.left, "output"),
                self.id
            ));
        }
    }

    async fn fetch(&mut self, output: &OutputFile) -> Result<()> {
        if self.destination.folder.is_none() && !self.destination.outputs.allows(output) {
            self.left += 1;
            return Ok(());
        }
        let unwritable = |cause| Error::Write {
            path: output.path.clone().into(),
            cause,
        };
        let mut backoff = Backoff::new(self.farm.patience);
        let contents = loop {
            let mut contents = tempfile::tempfile().map_err(unwritable)?;
            match self.download(output, &mut contents).await {
                Ok(written) => break written.map(|()| contents).map_err(unwritable)?,
                Err(error) => backoff.after(error).await?,
            }
        };
        let Destination {
            outputs, folder, ..
        } = &mut self.destination;
        let path = match folder {
            Some(folder) => outputs.write_under(folder, output, contents),
            None => outputs.write(output, contents),
        };
        self.fetched.insert(path.map_err(unwritable)?);
        Ok(())
    }

    async fn download(
        &self,
        output: &OutputFile,
        file: &mut File,
    ) -> std::result::Result<io::Result<()>, furrow_client::Error> {
        let client = &self.farm.client;
        let path = format!("/jobs/{}/outputs/{}", self.id, output.digest);
        let mut response = client.once(client.request(Method::GET, &path)).await?;
        let (mut digester, mut size) = (Digester::default(), 0);
        while size <= output.size
            && let Some(chunk) = next_chunk(&mut response).await?
        {
            size += chunk.len() as u64;
            digester.update(&chunk);
            if let Err(cause) = file.write_all(&chunk) {
                return Ok(Err(cause));
            }
        }
        if digester.finish() != output.digest {
            let fault = format!("{} does not have its digest", output.path);
            return Err(furrow_client::Error::Garbled(fault));
        }
        Ok(Ok(()))
    }
}
