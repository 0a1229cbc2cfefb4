//! `--changed`: leaves out the classes that no change affects, and records every run for that.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::mpsc;
use std::thread::JoinHandle;

use furrow_bytecode::RootCache;
use furrow_changes::{Comparison, Record, Records, Settings, World};
use furrow_protocol::{Event, Isolation, Job, Suite, TestClass, chains};
use furrow_report::Reporter;

use crate::error::Error;

/// Where a project's records are, and what all of its suites run under.
#[derive(Clone)]
pub struct Ledger {
    home: Box<Path>,
    project: String,
    isolation: Isolation,
    /// Describes the farm, if tests run on one.
    farm: Option<String>,
}

/// What `--changed` made of one suite.
pub struct Choice {
    /// It has no classes.
    suite: Suite,
    /// Each with the number of its tests.
    unchanged: Vec<(String, usize)>,
    /// Each with the reason.
    affected: Vec<(String, String)>,
    changed_classes: Vec<String>,
}

/// Writes the records of a job, beside its tests.
pub struct Recording {
    events: mpsc::Sender<Event>,
    writer: JoinHandle<std::io::Result<()>>,
}

impl Ledger {
    pub fn new(home: &Path, project: &str, isolation: Isolation, farm: Option<String>) -> Self {
        Self {
            home: home.into(),
            project: project.to_owned(),
            isolation,
            farm,
        }
    }

    /// Leaves in each suite the classes that must run.
    pub fn choose(&self, suites: &mut [Suite]) -> Vec<Choice> {
        let roots = RootCache::default();
        Vec::from_iter(suites.iter_mut().map(|it| self.choose_in(it, &roots)))
    }

    fn choose_in(&self, suite: &mut Suite, roots: &RootCache) -> Choice {
        let (settings, records) = self.open(suite);
        let mut comparison = Comparison::new(World::of_launch(&suite.launch, roots), &settings);
        let (mut unchanged, mut affected) = (Vec::new(), Vec::new());
        // A chain runs in a JVM that is not observed.
        let chained = chains(&suite.classes).unwrap_or_default();
        let chained = HashSet::<usize>::from_iter(chained.into_iter().flatten());
        for (place, class) in std::mem::take(&mut suite.classes).into_iter().enumerate() {
            let why = match records.get(&class.name) {
                _ if chained.contains(&place) => "it is part of a chain".to_owned(),
                None => "it has not passed here yet".to_owned(),
                Some(Record::Open(why)) => why,
                Some(Record::Passed(pass)) => match comparison.change(&class, &pass) {
                    Some(why) => why,
                    None if pass.tests == 0 => continue,
                    None => {
                        unchanged.push((class.name, pass.tests));
                        continue;
                    }
                },
            };
            affected.push((class.name.clone(), why));
            suite.classes.push(class);
        }
        suite.observes = true;
        Choice {
            suite: Suite {
                classes: Vec::new(),
                ..suite.clone()
            },
            unchanged,
            affected,
            changed_classes: comparison.changed_classes.into_iter().collect(),
        }
    }

    pub fn record(&self, job: &Job) -> Recording {
        let (events, inbox) = mpsc::channel();
        let (ledger, suites) = (self.clone(), job.suites.clone());
        let writer = std::thread::spawn(move || {
            let opened = Vec::from_iter(suites.iter().map(|suite| {
                let classes = suite.classes.iter().map(|it| (it.name.as_str(), it));
                let classes = HashMap::<&str, &TestClass>::from_iter(classes);
                (ledger.open(suite), classes)
            }));
            let write = |event: Event| {
                let find = |suite: usize, class: &str| {
                    let ((settings, records), classes) = opened.get(suite)?;
                    Some((*classes.get(class)?, settings, records))
                };
                match event {
                    // A failure counts when it is first seen, in case the run ends before its verdict.
                    Event::Confirming(result) | Event::Finished(result) => {
                        let (class, settings, records) = find(result.suite, &result.class)?;
                        records
                            .put(&class.name, &Record::of(&result, class, settings)?)
                            .err()
                    }
                    Event::NoTests {
                        suite,
                        class,
                        inputs,
                    } => {
                        let (class, settings, records) = find(suite, &class)?;
                        let record = Record::of_pass(inputs.as_deref(), 0, class, settings)?;
                        records.put(&class.name, &record).err()
                    }
                    _ => None,
                }
            };
            // One error must not keep a later failure from dropping its class's pass.
            let first_error = inbox.into_iter().filter_map(write).reduce(|it, _| it);
            first_error.map_or(Ok(()), Err)
        });
        Recording { events, writer }
    }

    fn open(&self, suite: &Suite) -> (Settings, Records) {
        let binary = std::env::current_exe().and_then(|it| it.metadata());
        let size = binary.map_or(0, |it| it.len());
        let version = format!("{} {size}", env!("CARGO_PKG_VERSION"));
        (
            Settings::new(suite, self.isolation, self.farm.as_deref(), &version),
            Records::new(&self.home, &self.project, suite),
        )
    }
}

impl Choice {
    pub fn report(self, reporter: &mut Reporter) -> Result<(), Error> {
        for (class, why) in &self.affected {
            reporter.affected(&self.suite, class, why);
        }
        reporter.changed_classes(self.changed_classes);
        Ok(reporter.unchanged(&self.suite, &self.unchanged)?)
    }

    pub fn skips_any(&self) -> bool {
        !self.unchanged.is_empty()
    }
}

impl Recording {
    pub fn note(&self, event: &Event) {
        self.events
            .send(event.clone())
            .expect("the writer does not panic");
    }

    pub fn finish(self, reporter: &mut Reporter) {
        drop(self.events);
        if let Err(error) = self.writer.join().expect("the writer does not panic") {
            reporter.warn(&format!("cannot record results for --changed: {error}"));
        }
    }
}
