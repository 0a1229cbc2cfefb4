//! A partition with its estimates, as JSON and as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use furrow_coordinator::History;
use furrow_dependence::partition::{Findings, Work, costs, expected_loads};
use furrow_protocol::Suite;
use furrow_report::{count, line};
use serde::Serialize;

/// How many shared classes a part names.
const SHARED: usize = 5;
/// The least chance, in fifteenths, at which a test is said to use a class.
const USES: u8 = 8;

/// Suites and classes, by index.
type Classes = Vec<(usize, usize)>;

pub struct Estimates<'a> {
    suites: &'a [Suite],
    findings: &'a [Findings],
    /// By suite and class, the duration and whether it was recorded.
    durations: Vec<Vec<(Duration, bool)>>,
}

#[derive(Serialize)]
pub struct Outline {
    /// `workers` or `shards`.
    of: &'static str,
    parts: Vec<Part>,
    #[serde(flatten)]
    totals: Totals,
    /// What the same workers would come to without a partition.
    #[serde(skip_serializing_if = "Option::is_none")]
    longest_first: Option<Totals>,
}

#[derive(Serialize)]
struct Totals {
    makespan_seconds: f64,
    mean_loaded_classes: f64,
}

#[derive(Serialize)]
struct Part {
    seconds: f64,
    loaded_classes: u64,
    shares: Vec<String>,
    classes: Vec<Class>,
}

#[derive(Serialize)]
struct Class {
    name: String,
    module: String,
    execution: String,
    seconds: f64,
    recorded: bool,
}

impl<'a> Estimates<'a> {
    pub fn new(suites: &'a [Suite], findings: &'a [Findings], history: &History) -> Self {
        let of_suite = |(suite, findings): (&Suite, &Findings)| {
            let work = Vec::from_iter(suite.classes.iter().zip(0..).map(|(class, index)| Work {
                classes: vec![index],
                duration: history.of(suite, &class.name).duration,
            }));
            let recorded = work.iter().map(|it| it.duration.is_some());
            (costs(&findings.survey, &work).into_iter().zip(recorded)).collect()
        };
        Self {
            suites,
            findings,
            durations: suites.iter().zip(findings).map(of_suite).collect(),
        }
    }

    fn parts(&self, parts: &[Classes]) -> Vec<Part> {
        let users = Vec::from_iter(parts.iter().map(|it| self.users(it)));
        let mut all_users = BTreeMap::<_, usize>::new();
        for (&cluster, count) in users.iter().flatten() {
            *all_users.entry(cluster).or_default() += count;
        }
        let part = |(classes, users): (&Classes, BTreeMap<_, usize>)| {
            // What many here use, and few elsewhere, tells this part from the others.
            let mut shared = Vec::from_iter(users.into_iter().filter(|it| it.1 > 1));
            shared.sort_by_key(|&(it, count)| Reverse(count * count * 1000 / all_users[&it]));
            let names = shared
                .iter()
                .map(|&((suite, it), _)| &self.findings[suite].names[it]);
            let shares = names.filter(|it| !it.contains('$')).take(SHARED).cloned();
            let class = |&(suite, class): &(usize, usize)| self.class(suite, class);
            let durations = classes
                .iter()
                .map(|&(suite, it)| self.durations[suite][it].0);
            Part {
                seconds: durations.sum::<Duration>().as_secs_f64(),
                loaded_classes: self.loaded(classes),
                shares: shares.collect(),
                classes: classes.iter().map(class).collect(),
            }
        };
        parts.iter().zip(users).map(part).collect()
    }

    fn class(&self, suite: usize, class: usize) -> Class {
        let ((duration, recorded), suite) = (self.durations[suite][class], &self.suites[suite]);
        Class {
            name: suite.classes[class].name.clone(),
            module: suite.module.clone(),
            execution: suite.execution.clone(),
            seconds: duration.as_secs_f64(),
            recorded,
        }
    }

    /// By suite and cluster, how many of the classes use it.
    fn users(&self, classes: &Classes) -> BTreeMap<(usize, usize), usize> {
        let mut users = BTreeMap::new();
        for &(suite, class) in classes {
            let loads = self.findings[suite].survey.classes[class].loads();
            for load in loads.filter(|it| it.chance >= USES) {
                *users.entry((suite, load.cluster)).or_default() += 1;
            }
        }
        users
    }

    /// Each suite has a JVM of its own.
    fn loaded(&self, classes: &Classes) -> u64 {
        let mut jvms = BTreeMap::<usize, Vec<usize>>::new();
        for &(suite, class) in classes {
            jvms.entry(suite).or_default().push(class);
        }
        let survey = |suite: usize| &self.findings[suite].survey;
        (jvms
            .iter()
            .map(|(&suite, it)| expected_loads(survey(suite), it)))
        .sum()
    }
}

impl Totals {
    fn of(parts: &[Part]) -> Self {
        let busy = parts.iter().filter(|it| !it.classes.is_empty()).count();
        let loaded: u64 = parts.iter().map(|it| it.loaded_classes).sum();
        Self {
            makespan_seconds: parts.iter().map(|it| it.seconds).fold(0.0, f64::max),
            mean_loaded_classes: loaded as f64 / busy.max(1) as f64,
        }
    }
}

impl Outline {
    pub fn of_shards(estimates: &Estimates, shards: &[Classes]) -> Self {
        let parts = estimates.parts(shards);
        Self {
            of: "shards",
            totals: Totals::of(&parts),
            longest_first: None,
            parts,
        }
    }

    pub fn of_workers(estimates: &Estimates, workers: &[Classes], plain: &[Classes]) -> Self {
        Self {
            of: "workers",
            longest_first: Some(Totals::of(&estimates.parts(plain))),
            ..Self::of_shards(estimates, workers)
        }
    }
}

impl Display for Outline {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let all = || self.parts.iter().flat_map(|it| &it.classes);
        let suite = |class: &Class| format!("{} ({})", class.module, class.execution);
        let first_suite = all().next().map(suite);
        let has_several_suites = all().any(|it| Some(suite(it)) != first_suite);
        let title = if self.of == "shards" {
            "Shard"
        } else {
            "Worker"
        };
        for (part, number) in self.parts.iter().zip(1..) {
            let (classes, loads) = (count(part.classes.len(), "class"), part.loaded_classes);
            let seconds = part.seconds;
            writeln!(
                out,
                "{title} {number}: {classes}, {seconds:.2}s, loads about {loads} of the project's"
            )?;
            if !part.shares.is_empty() {
                let names = Vec::from_iter(part.shares.iter().map(|it| line(it)));
                writeln!(out, "  Shares {}", names.join(", "))?;
            }
            for class in &part.classes {
                let time = format!(
                    "{}{:.2}s",
                    if class.recorded { "" } else { "~" },
                    class.seconds
                );
                write!(out, "  {time:>8}  {}", line(&class.name))?;
                if has_several_suites {
                    write!(out, "  in {}", line(&suite(class)))?;
                }
                writeln!(out)?;
            }
            writeln!(out)?;
        }
        writeln!(out, "This plan:     {}", self.totals)?;
        if let Some(plain) = &self.longest_first {
            writeln!(out, "Longest first: {plain}")?;
        }
        if all().any(|it| !it.recorded) {
            writeln!(out, "A time with ~ is a rough guess from class files.")?;
        }
        Ok(())
    }
}

impl Display for Totals {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (seconds, loaded) = (self.makespan_seconds, self.mean_loaded_classes);
        write!(
            out,
            "{seconds:.2}s, and a mean of {loaded:.0} classes loaded"
        )
    }
}
