//! Follows a run's events, and hands each to the screen, the report files and the ledger.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use furrow_protocol::{ClassResult, Event, Job, MAX_WORKERS, Suite, TestClass, TestResult, Usage};

use crate::class_view::{ClassView, Shown};
use crate::ledger::{ClassId, JobRecord, Ledger, Stage, SuiteName, Unfinished};
use crate::progress::Progress;
use crate::report_files::{ReportFile, ReportFiles};
use crate::screen::{self, Screen};
use crate::selection::{self, Unchanged};
use crate::summary::Summary;
use crate::theme::{Theme, Tone};
use crate::xml::Document;
use crate::{End, Error, Result, Settings, Verdict, causes, explain, json, text};

/// Reports one run: any number of jobs in turn, with a build before and between them.
pub struct Reporter {
    settings: Settings,
    screen: Screen,
    json_out: Box<dyn Write + Send>,
    began: Instant,
    /// Whether a build tool has been heard from.
    built: bool,
    /// Whether the events happened before they were heard, so that the clock says nothing.
    is_replay: bool,
    ledger: Ledger,
    files: ReportFiles,
    job: Option<OpenJob>,
    /// The open job's classes that have not ended.
    pending: BTreeMap<ClassId, Pending>,
    /// Why classes of the next job run.
    reasons: BTreeMap<SuiteName, BTreeMap<String, String>>,
}

struct OpenJob {
    began: Instant,
    /// Where this job's suites start among the ledger's.
    first_suite: usize,
    classes: usize,
}

#[derive(Default)]
struct Pending {
    /// Its place in its suite.
    index: usize,
    estimate: Option<Duration>,
    stage: Stage,
    shown: Shown,
    report: Option<ReportFile>,
}

impl Reporter {
    /// Reports to this process's standard streams. The build's time counts from now.
    pub fn new(settings: Settings) -> Self {
        let screen = if settings.json {
            Screen::stderr()
        } else {
            Screen::stdout()
        };
        Self::on(settings, screen, Box::new(io::stdout()))
    }

    /// Writes plain lines to `text_out`, and the JSON, if it is wanted, to `json_out`.
    pub fn with_writers(
        settings: Settings,
        text_out: impl Write + Send + 'static,
        json_out: impl Write + Send + 'static,
    ) -> Self {
        let screen = Screen::new(Box::new(text_out), None, Theme { colour: false });
        Self::on(settings, screen, Box::new(json_out))
    }

    fn on(settings: Settings, screen: Screen, json_out: Box<dyn Write + Send>) -> Self {
        Self {
            settings,
            screen,
            json_out,
            began: Instant::now(),
            built: false,
            is_replay: false,
            ledger: Ledger::default(),
            files: ReportFiles::default(),
            job: None,
            pending: BTreeMap::new(),
            reasons: BTreeMap::new(),
        }
    }

    /// Says what the build tool is doing, until the next status or job.
    pub fn status(&mut self, status: &str) {
        self.built = true;
        self.screen
            .status(text::line(console::strip_ansi_codes(status).trim()));
    }

    /// Prints a warning that stays. Printing past the reporter would garble its live area.
    pub fn warn(&mut self, warning: &str) {
        for (number, line) in warning.lines().enumerate() {
            let label = if number == 0 { "Warning" } else { "" };
            self.screen.print(
                &self
                    .screen
                    .theme
                    .row(Tone::Warning, label, text::printable(line)),
            );
        }
    }

    /// Prints a line that stays, such as what was uploaded.
    pub fn note(&mut self, label: &str, note: &str) {
        let row = (self.screen.theme).row(Tone::Neutral, label, text::printable(note));
        self.screen.print(&row);
    }

    /// Reports classes that `--changed` leaves out, each with its number of tests when it last
    /// passed. Call it between jobs.
    pub fn unchanged(&mut self, suite: &Suite, classes: &[(String, usize)]) -> Result<()> {
        if classes.is_empty() {
            return Ok(());
        }
        self.end_job(Usage::default());
        let (number, theme) = (self.ledger.suites.len(), self.screen.theme);
        self.ledger.suites.push(SuiteName::of(suite));
        let skipped = Unchanged {
            classes: classes.len(),
            tests: classes.iter().map(|it| it.1).sum(),
        };
        self.ledger.unchanged.classes += skipped.classes;
        self.ledger.unchanged.tests += skipped.tests;
        for (name, _) in classes {
            let id = ClassId {
                suite: number,
                name: name.clone(),
            };
            self.ledger.entry(&id).is_unchanged = true;
            if self.settings.verbose {
                let title = self.ledger.class_title(theme, &id);
                (self.screen).print(&theme.row(Tone::Warning, "UNCHANGED", title));
            }
        }
        let named = classes.iter().map(|(name, _)| TestClass {
            name: name.clone(),
            ..TestClass::default()
        });
        let files = self.files.prepare(&[Suite {
            classes: named.collect(),
            reports_dir: suite.reports_dir.clone(),
            report_suffix: suite.report_suffix.clone(),
            ..Suite::default()
        }])?;
        for (file, (name, _)) in files.iter().flatten().zip(classes) {
            let (tests, suffix) = ([selection::placeholder(name)], file.suffix.as_deref());
            file.write(&Document::new(name, suffix, Duration::ZERO, &tests))?;
        }
        Ok(())
    }

    /// Says why `--changed` runs a class of the next job.
    pub fn affected(&mut self, suite: &Suite, class: &str, why: &str) {
        let reasons = self.reasons.entry(SuiteName::of(suite)).or_default();
        reasons.insert(class.to_owned(), why.to_owned());
    }

    /// Takes the binary names of classes that have changed since the tests passed. A failure is
    /// blamed on those sooner than on others.
    pub fn changed_classes(&mut self, names: impl IntoIterator<Item = String>) {
        let names = names.into_iter().map(|it| text::top_level(&it).to_owned());
        self.ledger.evidence.background.changed.extend(names);
    }

    /// Removes the old reports of the job's classes.
    pub fn begin_job(&mut self, job: &Job) -> Result<()> {
        self.end_job(Usage::default());
        let began = Instant::now();
        let first_suite = self.ledger.suites.len();
        self.ledger
            .suites
            .extend(job.suites.iter().map(SuiteName::of));
        // The classes are owed a result even if their reports cannot be written.
        let (files, prepared) = match self.files.prepare(&job.suites) {
            Ok(files) => (files, Ok(())),
            Err(error) => (Vec::new(), Err(error)),
        };
        let mut files = files.into_iter();
        for (number, suite) in (first_suite..).zip(&job.suites) {
            let mut files = files.next().unwrap_or_default().into_iter();
            for (index, class) in suite.classes.iter().enumerate() {
                let id = ClassId {
                    suite: number,
                    name: class.name.clone(),
                };
                let report = files.next();
                self.pending.entry(id).or_insert(Pending {
                    index,
                    report,
                    ..Pending::default()
                });
            }
        }
        let classes = self.pending.len();
        self.job = Some(OpenJob {
            began,
            first_suite,
            classes,
        });
        prepared?;
        self.show_reasons();

        // A coordinator gives a job that sets no number the most that there can be.
        let workers = if job.workers == MAX_WORKERS {
            0
        } else {
            job.workers
        };
        self.screen
            .show(Some(Progress::new(classes, workers, began)));
        if classes > 0 {
            let workers = match workers {
                0 => "the farm".to_owned(),
                workers => text::count(workers.min(classes), "worker"),
            };
            let plan = format_args!("{} on {workers}", text::count(classes, "class"));
            self.screen
                .print(&self.screen.theme.row(Tone::Good, "Starting", plan));
        }
        Ok(())
    }

    fn show_reasons(&mut self) {
        let (reasons, theme) = (std::mem::take(&mut self.reasons), self.screen.theme);
        let mut titled = Vec::new();
        for id in self.pending.keys() {
            let of_suite = reasons.get(&self.ledger.suites[id.suite]);
            if let Some(why) = of_suite.and_then(|it| it.get(&id.name)) {
                titled.push((self.ledger.class_title(theme, id), why.as_str()));
                self.ledger.reasons.insert(id.top_level(), why.clone());
            }
        }
        if !titled.is_empty() {
            (self.screen).print(&selection::reasons(theme, &titled, self.settings.verbose));
        }
    }

    pub fn event(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Planned { estimates } => self.plan(estimates),
            Event::Started { suite, class } => self.start(self.id(*suite, class)?),
            Event::Confirming(result) => {
                self.confirm(self.id(result.suite, &result.class)?, result)
            }
            Event::Finished(result) => {
                self.conclude(self.id(result.suite, &result.class)?, result)?
            }
            Event::NoTests { suite, class, .. } => {
                let id = self.id(*suite, class)?;
                if let Some(pending) = self.pending.remove(&id) {
                    self.screen
                        .update(|progress| progress.end(&id, pending.estimate, None));
                }
            }
            Event::Retired {
                suite,
                class,
                reason,
            } => {
                let id = self.id(*suite, class)?;
                self.ledger.retirements.push((id, text::line(reason)));
            }
            Event::Notice { text } => self.warn(text),
            // The caller fetches the file, and ends the job.
            Event::Output(_) | Event::Ended { .. } => {}
        }
        Ok(())
    }

    pub fn end_job(&mut self, usage: Usage) {
        self.close_job(usage, None);
    }

    /// Ends a job whose events came from a record. The run then took as long as its jobs did.
    pub fn end_replayed_job(&mut self, usage: Usage, duration: Duration) {
        self.is_replay = true;
        self.close_job(usage, Some(duration));
    }

    fn close_job(&mut self, usage: Usage, duration: Option<Duration>) {
        let Some(job) = self.job.take() else {
            return;
        };
        self.screen.show(None);
        self.ledger.jobs.push(JobRecord {
            duration: duration.unwrap_or_else(|| job.began.elapsed()),
            classes: job.classes,
            usage,
        });
        for (class, Pending { stage, report, .. }) in std::mem::take(&mut self.pending) {
            self.ledger.unfinished.push(Unfinished {
                class,
                stage,
                report,
            });
        }
    }

    /// Prints the summary, and the JSON if it is wanted. Ends a job that is still open.
    pub fn finish(mut self, end: End) -> Result<Verdict> {
        self.end_job(Usage::default());
        self.screen.show(None);
        let reported = self.report_unfinished(&end);
        self.ledger.close();
        let summary = Summary {
            ledger: &self.ledger,
            causes: causes::of(&self.ledger),
            settings: &self.settings,
            end: &end,
            duration: match self.is_replay {
                true => self.ledger.test_phase(),
                false => self.began.elapsed(),
            },
            built: self.built,
        };
        self.screen.print(&summary.page(self.screen.theme));
        if self.settings.json {
            screen::write_document(&mut self.json_out, &json::run(&summary))?;
        }
        reported.map(|()| self.ledger.verdict(&end))
    }

    fn id(&self, suite: usize, class: &str) -> Result<ClassId> {
        match &self.job {
            Some(job) if suite < self.ledger.suites.len() - job.first_suite => Ok(ClassId {
                suite: job.first_suite + suite,
                name: class.to_owned(),
            }),
            _ => Err(Error::UnknownSuite(suite)),
        }
    }

    fn plan(&mut self, estimates: &[Vec<Option<Duration>>]) {
        let Some(job) = &self.job else {
            return;
        };
        for (class, pending) in &mut self.pending {
            let suite = estimates.get(class.suite - job.first_suite);
            pending.estimate = suite.and_then(|suite| *suite.get(pending.index)?);
        }
        let estimates = self.pending.values().map(|pending| pending.estimate);
        self.screen.update(|progress| progress.plan(estimates));
    }

    fn start(&mut self, id: ClassId) {
        // A class that has its verdict may still run as another's predecessor or neighbour.
        let Some(pending) = self.pending.get_mut(&id) else {
            return;
        };
        if pending.stage == Stage::NotStarted {
            pending.stage = Stage::Running;
        }
        let title = self.ledger.class_title(self.screen.theme, &id);
        self.screen
            .update(|progress| progress.start(id, title, pending.estimate, Instant::now()));
    }

    fn confirm(&mut self, id: ClassId, result: &ClassResult) {
        let Some(mut pending) = self.pending.remove(&id) else {
            return;
        };
        pending.stage = Stage::Confirming;
        self.screen.update(|progress| progress.confirm(&id));
        let tests = explain::tests(result);
        self.screen.print(
            &self
                .view(&id, result, &tests)
                .confirming(&mut pending.shown),
        );
        self.pending.insert(id, pending);
    }

    fn conclude(&mut self, id: ClassId, result: &ClassResult) -> Result<()> {
        let mut pending = self.pending.remove(&id).unwrap_or_default();
        let tests = explain::tests(result);
        self.ledger.record(&id, result, &tests);
        let ended = Some((result.outcome, result.run.duration));
        self.screen
            .update(|progress| progress.end(&id, pending.estimate, ended));
        let view = self.view(&id, result, &tests);
        if view.is_notable() || !self.screen.is_live() {
            self.screen.print(&view.finished(&mut pending.shown));
        }
        match &pending.report {
            Some(file) => file.write(&Document::of_result(result, file.suffix.as_deref(), &tests)),
            None => Ok(()),
        }
    }

    fn view<'a>(
        &'a self,
        id: &ClassId,
        result: &'a ClassResult,
        tests: &'a [TestResult],
    ) -> ClassView<'a> {
        ClassView {
            theme: self.screen.theme,
            settings: &self.settings,
            title: self.ledger.class_title(self.screen.theme, id),
            result,
            tests,
        }
    }

    /// Gives each class that was running a report with an error.
    fn report_unfinished(&self, end: &End) -> Result<()> {
        let cause = match end {
            // A failure is on record already, and these classes did nothing wrong.
            End::FailedFast => return Ok(()),
            End::Interrupted => "the run was interrupted",
            End::Complete | End::Aborted(_) => "the run ended",
        };
        for Unfinished {
            class,
            stage,
            report,
        } in &self.ledger.unfinished
        {
            let (file, doing) = match (report, stage) {
                (Some(file), Stage::Running) => (file, "this class was running"),
                (Some(file), Stage::Confirming) => {
                    (file, "a failure of this class was being confirmed")
                }
                _ => continue,
            };
            let error = [explain::class_error(
                &class.name,
                format!("{cause} while {doing}"),
            )];
            file.write(&Document::new(
                &class.name,
                file.suffix.as_deref(),
                Duration::ZERO,
                &error,
            ))?;
        }
        Ok(())
    }
}
