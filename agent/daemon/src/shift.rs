//! One shift: the job's files come, its classes run in a cell, and its outputs go back.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs, io};

use furrow_protocol::{Briefing, Course, Digest, Entry, Mode, Report, Shift, ShiftEnd, Trouble};
use futures_util::{StreamExt, TryStreamExt, stream};
use globset::GlobSet;
use tokio::sync::watch;

use crate::cell::Cell;
use crate::channel::{FromHost, Opening, ToHost};
use crate::farm::Farm;
use crate::service::Means;
use crate::standby::{Precedent, Standby};
use crate::tree::Tree;
use crate::{disk, outputs, transfer};

/// It may have a class data archive to make.
const READY_LIMIT: Duration = Duration::from_secs(300);
const SHORTEST_SILENCE_LIMIT: Duration = Duration::from_secs(10);
const UPLOADS_AT_ONCE: usize = 4;

/// Why a shift ends before its work does.
#[derive(Debug)]
pub enum Stop {
    /// The coordinator or a signal has called it off before any class began.
    Leave,
    /// Nothing more of it counts.
    Abort,
    Trouble(Trouble),
}

pub struct Work<'a> {
    means: &'a Means,
    farm: &'a Farm,
    shift: &'a Shift,
    cell: Option<Cell>,
    end: ShiftEnd,
    /// As they came, before anything was remapped.
    job: Option<(Briefing, Arc<Tree>)>,
    opening: Option<Opening>,
}

impl<'a> Work<'a> {
    pub fn new(means: &'a Means, farm: &'a Farm, shift: &'a Shift) -> Self {
        Self {
            means,
            farm,
            shift,
            cell: None,
            end: ShiftEnd::default(),
            job: None,
            opening: None,
        }
    }

    /// Gives what cut it short, if anything did, and otherwise what it ran classes of.
    pub async fn run(mut self, standby: Option<Standby>) -> Result<Option<Precedent>, Stop> {
        let stop = self.work(standby).await.err();
        if let Some(cell) = &mut self.cell {
            cell.stop().await;
        }
        self.end.trouble = match &stop {
            Some(Stop::Trouble(trouble)) => Some(trouble.clone()),
            _ => None,
        };
        if let Err(error) = self.farm.end(self.shift, &self.end).await {
            tracing::warn!(%error, "cannot end the shift, so it is left to expire");
        }
        let Some(cell) = self.cell else {
            return stop.map_or(Ok(None), Err);
        };
        cell.close(self.end.trouble.is_some()).await;
        match (stop, self.job.zip(self.opening)) {
            (Some(stop), _) => Err(stop),
            (None, Some(((briefing, tree), opening))) => Ok(Some(Precedent {
                briefing,
                tree,
                opening,
            })),
            (None, None) => Ok(None),
        }
    }

    async fn work(&mut self, standby: Option<Standby>) -> Result<(), Stop> {
        let (means, farm, shift) = (self.means, self.farm, self.shift);
        let (called_off, is_called_off) = watch::channel(false);
        let watching = async {
            let stop = tokio::select! {
                stop = heartbeats(farm, shift, true) => stop,
                () = means.drained() => Stop::Leave,
            };
            called_off.send_replace(true);
            stop
        };
        let mut preparing = Box::pin(self.prepare(standby, is_called_off));
        let globs = tokio::select! {
            prepared = &mut preparing => prepared?,
            stop = watching => {
                // A copy that is under way has to end before its folder can go.
                let copied = async { Ok((&mut preparing).await) };
                if kept_alive(farm, shift, copied).await.is_err() {
                    let _ = preparing.await;
                }
                return Err(stop);
            }
        };
        drop(preparing);

        let served = self.serve().await;
        if matches!(served, Ok(()) | Err(Stop::Trouble(Trouble::Job(_)))) {
            kept_alive(farm, shift, self.return_outputs(globs)).await?;
        }
        served
    }

    /// Leaves a cell that is ready to serve. Gives the globs of the job's outputs.
    async fn prepare(
        &mut self,
        standby: Option<Standby>,
        mut is_called_off: watch::Receiver<bool>,
    ) -> Result<GlobSet, Stop> {
        let means = self.means;
        let mut awaited = None;
        if let Some(standby) = standby {
            awaited = Some((standby.submitter, standby.project.clone()));
            self.cell = standby.into_cell().await;
        }
        let had_standby = self.cell.is_some();
        let (briefing, tree) = unless(&mut is_called_off, self.learn()).await?;
        let globs = outputs::compile(&briefing.submission.outputs);
        let globs = globs.map_err(|it| Trouble::Job(format!("an output is no glob: {it}")))?;

        let is_awaited =
            awaited == Some((briefing.submitter, briefing.submission.job.project.clone()));
        let mut is_furnished = false;
        if let Some(cell) = &mut self.cell
            && is_awaited
            && cell.can_change_to(&tree)
        {
            let contents = tree.contents_beyond(&cell.tree);
            let present = tree.contents_beyond(&Tree::default()).len() - contents.len();
            means.count_lookups(present, 0);
            let fetched = fetch(means, self.farm, self.shift, contents);
            unless(&mut is_called_off, fetched).await?;
            is_furnished = cell.change_to(tree.clone()).await.is_ok();
        }
        let cell = match self.cell.take() {
            Some(cell) if is_furnished => cell,
            unfit => {
                if let Some(cell) = unfit {
                    cell.close(false).await;
                }
                let contents = tree.contents_beyond(&Tree::default());
                unless(
                    &mut is_called_off,
                    fetch(means, self.farm, self.shift, contents),
                )
                .await?;
                means.open_cell(briefing.submitter, tree.clone()).await?
            }
        };
        let cell = self.cell.insert(cell);
        let remapped = cell.remap_resources(&briefing.submission.job).await;
        remapped.map_err(Stop::host("remap the job's resources"))?;
        let assignment = cell.assignment(&briefing, &means.jdks, self.shift.fork_numbers.len())?;
        cell.send(&ToHost::Prepare(assignment));
        self.job = Some((briefing, tree));
        match unless(&mut is_called_off, cell.receive(READY_LIMIT)).await? {
            FromHost::Ready { has_standby } if had_standby => {
                let result = if has_standby { "used" } else { "discarded" };
                means.metrics.standby.with_label_values(&[result]).inc();
                Ok(globs)
            }
            FromHost::Ready { .. } => Ok(globs),
            FromHost::Done {
                trouble: Some(trouble),
                ..
            } => Err(trouble.into()),
            _ => Err(Stop::out_of_turn()),
        }
    }

    async fn learn(&self) -> Result<(Briefing, Arc<Tree>), Stop> {
        let briefing = self.farm.briefing(self.shift).await?;
        let listings = briefing.submission.listings.clone();
        fetch(self.means, self.farm, self.shift, listings.clone()).await?;
        let cache = self.means.site.cache.clone();
        let read = move || -> Result<Tree, Stop> {
            let mut tree = Tree::default();
            for listing in listings {
                let bytes = fs::read(cache.path(listing)).map_err(Stop::host("read a listing"))?;
                let entries: Vec<Entry> = serde_json::from_slice(&bytes)
                    .map_err(|it| Trouble::Job(format!("the listing {listing} is none: {it}")))?;
                let added = entries.into_iter().try_for_each(|it| tree.add(it));
                added.map_err(Trouble::Job)?;
            }
            Ok(tree)
        };
        Ok((briefing, blocking(read).await?.into()))
    }

    /// Carries the host's reports to the coordinator, and its orders back.
    async fn serve(&mut self) -> Result<(), Stop> {
        let (means, shift) = (self.means, self.shift);
        let cell = self.cell.as_mut().expect("the cell is ready");
        let check_disk = |report: &Report| disk::check(means.site.premises.disks(), report);
        let silence_limit = (5 * shift.heartbeat).max(SHORTEST_SILENCE_LIMIT);
        cell.send(&ToHost::Serve(shift.clone()));
        let outbox = cell.outbox();
        let leaving = async {
            means.drained().await;
            outbox.send(&ToHost::Leave);
            std::future::pending().await
        };
        let relaying = async {
            loop {
                let report = match cell.receive(silence_limit).await? {
                    FromHost::Report(report) => report,
                    FromHost::Done { usage, trouble } => {
                        self.end.usage = usage;
                        check_disk(&Report::default())?;
                        return trouble.map_or(Ok(()), |it| Err(it.into()));
                    }
                    _ => return Err(Stop::out_of_turn()),
                };
                check_disk(&report)?;
                // A large one may take longer than a lease to travel.
                let sent = async { Ok(self.farm.report(shift, &report).await?) };
                let orders = kept_alive(self.farm, shift, sent).await?;
                disk::attempts(&report).for_each(|it| means.metrics.count(it));
                if orders.course == Course::Abort {
                    return Err(Stop::Abort);
                }
                let first = orders.leases.iter().find(|it| it.mode == Mode::Usual);
                self.opening = self.opening.or(first.map(|lease| Opening {
                    suite: lease.suite,
                    is_brief: lease.is_brief,
                }));
                cell.send(&ToHost::Orders(orders));
            }
        };
        tokio::select! {
            relayed = relaying => relayed,
            never = leaving => never,
        }
    }

    async fn return_outputs(&mut self, globs: GlobSet) -> Result<(), Stop> {
        let cell = self.cell.as_mut().expect("the cell has served");
        if !cell.stop().await {
            return Err(Trouble::Host("the job's processes could not be ended".to_owned()).into());
        }
        let (workspace, tree) = (cell.workspace.clone(), cell.tree.clone());
        let (outputs, omitted) =
            blocking(move || outputs::collect(&workspace, &tree, &globs)).await;
        let upload = |it| transfer::upload(self.farm, self.shift.job, &cell.workspace.root, it);
        let uploads = stream::iter(&outputs)
            .map(upload)
            .buffer_unordered(UPLOADS_AT_ONCE);
        uploads.try_collect::<()>().await?;
        (self.end.outputs, self.end.omitted_outputs) = (outputs, omitted);
        Ok(())
    }
}

async fn fetch(
    means: &Means,
    farm: &Farm,
    shift: &Shift,
    digests: Vec<Digest>,
) -> Result<(), Stop> {
    let count = digests.len();
    let missed = transfer::fetch(farm, shift.job, &means.site.cache, digests).await?;
    means.count_lookups(count - missed, missed);
    Ok(())
}

async fn kept_alive<T>(
    farm: &Farm,
    shift: &Shift,
    step: impl Future<Output = Result<T, Stop>>,
) -> Result<T, Stop> {
    tokio::select! {
        done = step => done,
        stop = heartbeats(farm, shift, false) => Err(stop),
    }
}

/// Returns only when the shift should stop. Leases in the answers are ones that the host has.
async fn heartbeats(farm: &Farm, shift: &Shift, may_leave: bool) -> Stop {
    let report = Report::default();
    loop {
        tokio::time::sleep(shift.heartbeat).await;
        match farm.report(shift, &report).await.map(|it| it.course) {
            Ok(Course::Abort) => return Stop::Abort,
            Ok(Course::Leave) if may_leave => return Stop::Leave,
            Ok(_) => {}
            Err(error) => return error.into(),
        }
    }
}

async fn unless<T>(
    is_called_off: &mut watch::Receiver<bool>,
    step: impl Future<Output = Result<T, Stop>>,
) -> Result<T, Stop> {
    tokio::select! {
        done = step => done,
        _ = is_called_off.wait_for(|&it| it) => Err(Stop::Leave),
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.expect("work on files does not panic")
}

impl Stop {
    pub fn host(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::InvalidFilename => {
                Trouble::Job(format!("cannot {action}: {cause}")).into()
            }
            _ => Trouble::Host(format!("cannot {action}: {cause}")).into(),
        }
    }

    pub fn out_of_turn() -> Self {
        Trouble::Host("the process that runs the JVMs spoke out of turn".to_owned()).into()
    }
}

impl From<Trouble> for Stop {
    fn from(trouble: Trouble) -> Self {
        Self::Trouble(trouble)
    }
}

impl From<furrow_client::Error> for Stop {
    fn from(error: furrow_client::Error) -> Self {
        match error.status() {
            // The coordinator no longer knows the shift, the agent or its token.
            Some(401 | 404) => Self::Abort,
            // The farm has lost one of the job's files.
            Some(410) => Trouble::Job(error.to_string()).into(),
            _ => Trouble::Host(error.to_string()).into(),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Leave => "it was called off",
            Self::Abort => "it was cancelled, or had expired",
            Self::Trouble(Trouble::Job(reason) | Trouble::Host(reason)) => reason,
        })
    }
}
