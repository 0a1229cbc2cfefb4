//! `furrow run` on a farm.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use furrow_protocol::{ClassKey, Event, Job, JobState, JobStatus, Suite};
use furrow_report::{Reporter, count};
use furrow_shipment::project_key;

use super::follow::{Destination, Followed, follow};
use super::parcel::{Packer, Parcel};
use super::receipt::Receipt;
use super::table::size;
use super::upload::{Answer, Upload};
use super::{Access, Error, Farm, Result};
use crate::interrupt::Interrupt;
use crate::settings::{RunArguments, TimeLimit, absolute};

/// How long an interrupted run tries to leave no job behind.
const PARTING_LIMIT: Duration = Duration::from_secs(5);
/// A larger upload is announced.
const NOTABLE_BYTES: u64 = 5_000_000;

pub struct FarmRun<'a> {
    pub project: String,
    /// A dry run needs none.
    farm: Result<Farm>,
    packer: Packer<'a>,
    home: PathBuf,
    interrupt: &'a Interrupt,
    rerun: (Vec<String>, Vec<String>),
    destination: Destination,
    warned: HashSet<String>,
}

impl<'a> FarmRun<'a> {
    /// A wrong address or token shows here, before the build.
    pub async fn open(
        arguments: &'a RunArguments,
        access: Access,
        home: PathBuf,
        interrupt: &'a Interrupt,
    ) -> std::result::Result<Self, crate::error::Error> {
        let settings = &arguments.farm;
        let (here, dir) = (absolute(".".as_ref())?, absolute(&arguments.dir)?);
        let project = settings
            .project
            .clone()
            .unwrap_or_else(|| project_key(&dir));
        let token_file = access.token_file.as_deref();
        let packer = Packer::new(settings, [here, dir, home.clone()], token_file)?;
        let mut farm = access
            .farm
            .unwrap_or_else(|| Farm::open(&arguments.connection));
        if arguments.failed || !(arguments.dry_run || arguments.list) {
            let patience = settings.patience.map(TimeLimit::or_for_ever);
            let reached = farm?;
            let hasty = reached.hasty(patience.unwrap_or(Duration::MAX));
            tokio::select! {
                answer = hasty.missing(Vec::new()) => drop(answer?),
                () = interrupt.clone().comes() => return Err(crate::error::Error::Interrupted),
            }
            farm = Ok(reached.patient(patience));
        }
        let words = crate::run::report_settings(arguments, false);
        Ok(Self {
            project,
            farm,
            packer,
            home,
            interrupt,
            rerun: (words.rerun_prefix, words.rerun_suffix),
            destination: Destination::default(),
            warned: HashSet::new(),
        })
    }

    fn farm(&self) -> Result<Farm> {
        let farm = self.farm.as_ref().cloned();
        farm.map_err(|cause| Error::Usage(cause.to_string()))
    }

    pub async fn failed_classes(&self) -> Result<Vec<ClassKey>> {
        let query = [("project", self.project.as_str())];
        self.farm()?.get("/failed-classes", &query).await
    }

    /// Whether files that tests wrote, in any job so far, never reached the farm.
    pub fn lacks_outputs(&self) -> bool {
        self.destination.lacks_outputs
    }

    /// Says whether no class failed.
    pub async fn run(
        &mut self,
        job: Job,
        reporter: &mut Reporter,
        listener: impl Fn(&Event),
    ) -> std::result::Result<bool, crate::error::Error> {
        let parcel = self.pack(job, reporter)?;
        let Some(status) = self.submit(&parcel, reporter).await? else {
            return Ok(false);
        };
        let farm = self.farm()?;
        let job = Followed {
            id: status.id,
            job: parcel.submission.job,
            is_replay: false,
        };
        self.destination
            .outputs
            .allow(&parcel.shipment.outputs, parcel.packed_at);
        let followed = follow(
            &farm,
            job,
            reporter,
            &mut self.destination,
            self.interrupt,
            listener,
        )
        .await;
        if matches!(followed, Ok(None) | Err(crate::error::Error::Report(_))) {
            farm.abandon(status.id, reporter).await;
        }
        Ok(followed?.is_some_and(|state| state != JobState::Failed))
    }

    /// Gives `None` if it was interrupted, and left no job.
    pub async fn detach(&mut self, job: Job, reporter: &mut Reporter) -> Result<Option<JobStatus>> {
        let parcel = self.pack(job, reporter)?;
        let Some(status) = self.submit(&parcel, reporter).await? else {
            return Ok(None);
        };
        if self.interrupt.has_come() {
            self.farm()?.abandon(status.id, reporter).await;
            return Ok(None);
        }
        Ok(Some(status))
    }

    pub fn pack(&mut self, job: Job, reporter: &mut Reporter) -> Result<Parcel> {
        const SHOWN: usize = 5;
        let parcel = self.packer.pack(job)?;
        let warnings = parcel.shipment.warnings.iter();
        let new = Vec::from_iter(warnings.filter(|it| self.warned.insert(it.to_string())));
        new.iter().take(SHOWN).for_each(|it| reporter.warn(it));
        if new.len() > SHOWN {
            reporter.warn(&format!("and {} more like these", new.len() - SHOWN));
        }
        Ok(parcel)
    }

    /// Gives `None` if it was interrupted before there was a job.
    async fn submit(&self, parcel: &Parcel, reporter: &mut Reporter) -> Result<Option<JobStatus>> {
        let farm = self.farm()?;
        let interrupted = || self.interrupt.clone().comes();
        let mut upload = Upload::new(&farm, &parcel.submission, parcel.shipment.listings())?;
        let status = loop {
            if self.interrupt.has_come() {
                return Ok(None);
            }
            // The answer may bring the id of a job, which is needed to cancel it.
            let too_late = async {
                interrupted().await;
                tokio::time::sleep(PARTING_LIMIT).await;
            };
            let listings = tokio::select! {
                answer = upload.offer() => match answer? {
                    Answer::Accepted(status) => break *status,
                    Answer::Lacks(listings) => listings,
                },
                () = too_late => return Ok(None),
            };
            let sending = async {
                let files = upload.ask_ahead(&listings).await?;
                let bytes = files.iter().map(|it| it.size).sum();
                if bytes > NOTABLE_BYTES {
                    let amount = format!("{}, {}", count(files.len(), "file"), size(bytes));
                    reporter.note("Uploading", &amount);
                }
                upload.send_files(&files).await?;
                upload.send_listings(&listings).await
            };
            tokio::select! {
                sent = sending => sent?,
                () = interrupted() => {}
            }
        };
        let suites: &[Suite] = &parcel.submission.job.suites;
        let receipt = Receipt {
            report_folders: suites
                .iter()
                .flat_map(|it| it.reports_dir.clone())
                .collect(),
            outputs: parcel.shipment.outputs.clone(),
            packed_at: Some(parcel.packed_at),
            rerun: self.rerun.clone(),
        };
        receipt.save(&self.home, &farm, &status);
        let (files, bytes) = upload.sent();
        let all = count(parcel.shipment.items.len(), "file");
        let text = format!(
            "job {}; uploaded {files} of {all}, {} in all",
            status.id,
            size(bytes)
        );
        reporter.note("Submitted", &text);
        Ok(Some(status))
    }
}

impl Farm {
    /// Cancels a job whose results nobody will read.
    pub(super) async fn abandon(&self, job: i64, reporter: &mut Reporter) {
        let cancelled = tokio::time::timeout(PARTING_LIMIT, self.cancel(job)).await;
        if !matches!(cancelled, Ok(Ok(_))) {
            reporter.warn(&format!(
                "job {job} may still run; end it with furrow cancel {job}"
            ));
        }
    }
}
