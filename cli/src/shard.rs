//! `--shard`: parts of a build that machines agree on without speaking to each other.
//!
//! If two of them disagreed, a class could run in no shard. So nothing may count here but names,
//! class files and declared chains: no history, no clock, and no order in which things were found.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use furrow_bytecode::Root;
use furrow_dependence::partition::{Findings, Head, Work, costs, partition_after};
use furrow_dependence::{Project, Sources};
use furrow_protocol::{Digest, Suite, Survey, chains};

use crate::error::Error;
use crate::source::Source;

pub const MAX_SHARDS: usize = 1000;

#[derive(Clone, Copy)]
pub struct Shard {
    /// From 0.
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').map(|(i, n)| (i.parse(), n.parse()));
        match numbers {
            Some((Ok(number @ 1..), Ok(count @ ..=MAX_SHARDS))) if number <= count => Ok(Self {
                index: number - 1,
                count,
            }),
            _ => Err(format!(
                "expected I/N, such as 2/4, with I from 1 to N and N up to {MAX_SHARDS}"
            )),
        }
    }
}

impl Shard {
    /// Leaves only this shard's classes of a batch. Says whether other shards have any, and gives
    /// a line for the log.
    pub fn retain(self, suites: &mut [Suite], source: &Source) -> Result<(bool, String), Error> {
        if source.needs_verdicts() {
            return Err(Error::Usage(
                "Maven's goals go past the tests, so they need verdicts that one shard does not have",
            ));
        }
        let split = Split::new(suites, self.count, source.modules_in_batches().as_deref())?;
        let all: usize = split.shards.iter().map(Vec::len).sum();
        let digest = split.digest(suites);
        for (suite, shards) in suites.iter_mut().zip(split.shards) {
            let mut shards = shards.into_iter();
            suite.classes.retain(|_| shards.next() == Some(self.index));
        }
        let own: usize = suites.iter().map(|it| it.classes.len()).sum();
        let (number, count) = (self.index + 1, self.count);
        let classes = furrow_report::count(all, "class");
        let note = format!("{number}/{count} has {own} of {classes}, in split {digest}");
        Ok((own < all, note))
    }
}

pub struct Split {
    /// By suite and class, the shard from 0.
    pub shards: Vec<Vec<usize>>,
}

impl Split {
    /// Suites that all come at once even each other out. Otherwise `modules_in_batches` has the
    /// build's modules, and each suite is split alone, since batches vary in a parallel build.
    pub fn new(
        suites: &[Suite],
        count: usize,
        modules_in_batches: Option<&[String]>,
    ) -> Result<Self, Error> {
        let mut subjects =
            Result::<Vec<_>, _>::from_iter(suites.iter().zip(0..).map(Subject::new))?;
        // Small pieces come last, to fill the gaps that large ones leave.
        subjects.sort_by_cached_key(|it| {
            let largest = Reverse(it.costs.iter().max().copied());
            (largest, keys(&suites[it.suite]))
        });
        let mut shards = Vec::from_iter(suites.iter().map(|it| vec![0; it.classes.len()]));
        let mut heads = vec![Head::default(); count];
        for subject in subjects {
            let mut first = 0;
            if let Some(modules) = modules_in_batches {
                heads.fill(Head::default());
                let place = modules.partition_point(|it| *it < suites[subject.suite].module);
                first = place * (subject.work.len() % count).max(1);
            }
            let lanes = partition_after(&subject.survey, &subject.work, &heads);
            for (lane, pieces) in lanes.into_iter().enumerate() {
                for piece in pieces {
                    heads[lane].busy += subject.costs[piece];
                    for &class in &subject.work[piece].classes {
                        shards[subject.suite][class] = (first + lane) % count;
                    }
                }
            }
        }
        Ok(Self { shards })
    }

    /// A short name for the split, by which to tell that shards agree.
    pub fn digest(&self, suites: &[Suite]) -> String {
        let mut lines = Vec::new();
        for (suite, shards) in suites.iter().zip(&self.shards) {
            let (module, execution) = (&suite.module, &suite.execution);
            for (class, shard) in suite.classes.iter().zip(shards) {
                lines.push(format!("{module} {execution} {} {shard}\n", class.name));
            }
        }
        lines.sort_unstable();
        Digest::of(lines.concat().as_bytes()).to_string()[..8].to_owned()
    }
}

/// A suite, ready to be split.
struct Subject {
    suite: usize,
    survey: Survey,
    /// Chains and single classes, by their least name.
    work: Vec<Work>,
    costs: Vec<Duration>,
}

impl Subject {
    fn new((suite, index): (&Suite, usize)) -> Result<Self, Error> {
        let names = Vec::from_iter(suite.classes.iter().map(|it| it.name.clone()));
        let project = Project::read(sources_of(suite, &names));
        let survey = Findings::new(&project, &names).survey;

        let mut groups = chains(&suite.classes).map_err(|it| Error::Invalid(it.to_string()))?;
        let mut is_alone = vec![true; names.len()];
        groups.iter().flatten().for_each(|&it| is_alone[it] = false);
        groups.extend(
            (0..names.len())
                .filter(|&it| is_alone[it])
                .map(|it| vec![it]),
        );
        (groups.iter_mut()).for_each(|group| group.sort_by_key(|&it| &names[it]));
        groups.sort_by_key(|group| &names[group[0]]);
        let work = Vec::from_iter(groups.into_iter().map(|classes| Work {
            classes,
            duration: None,
        }));
        Ok(Self {
            suite: index,
            costs: costs(&survey, &work),
            survey,
            work,
        })
    }
}

/// The names of folders must not count, nor whether one without classes is there at all.
fn sources_of(suite: &Suite, tests: &[String]) -> Sources {
    let launch = &suite.launch;
    let has_classes = |path: &PathBuf| {
        Root::open(path, launch.java_version).is_ok_and(|it| it.class_names().next().is_some())
    };
    let entries = launch.module_path.iter().chain(&launch.class_path).cloned();
    let (mut classes, libraries): (Vec<_>, _) = entries.partition(|it| it.is_dir());
    classes.retain(has_classes);
    let all = Sources {
        classes,
        libraries,
        java_version: launch.java_version,
        ..Sources::default()
    };
    let mut sources = all.with_tests(tests.iter().map(String::as_str));
    if !suite.module.is_empty() {
        // A sibling module may be a folder here and a jar elsewhere.
        let own = sources.tests.first().and_then(|it| it.parent());
        (sources.classes).retain(|it| it.is_dir() && it.parent() == own);
    }
    sources
}

/// What tells a suite from the others. Two groups may each have a module of one name.
fn keys(suite: &Suite) -> (&str, &str, Vec<&str>) {
    let mut names = Vec::from_iter(suite.classes.iter().map(|it| it.name.as_str()));
    names.sort_unstable();
    (&suite.module, &suite.execution, names)
}

#[cfg(test)]
mod tests {
    use furrow_protocol::TestClass;

    use super::*;

    /// Its classes have no files, and so equal costs.
    fn suite(module: usize, classes: usize) -> Suite {
        let class = |number| TestClass {
            name: format!("m{module}.T{number}"),
            ..TestClass::default()
        };
        Suite {
            module: format!("m{module:02}"),
            classes: (0..classes).map(class).collect(),
            ..Suite::default()
        }
    }

    fn sizes(split: &Split, count: usize) -> Vec<usize> {
        let size = |shard| {
            split
                .shards
                .concat()
                .iter()
                .filter(|it| **it == shard)
                .count()
        };
        (0..count).map(size).collect()
    }

    #[test]
    fn only_a_shard_that_exists_is_taken() {
        for text in ["1/1", "4/4", "1000/1000"] {
            assert!(text.parse::<Shard>().is_ok(), "{text}");
        }
        for text in [
            "0/4", "5/4", "1/0", "1/1001", "2", "/", "-1/2", "1/2/3", "a/b",
        ] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }

    #[test]
    fn modules_even_each_other_out() {
        let suites = [1, 1, 7, 2, 1, 0, 3, 1].into_iter().enumerate();
        let suites = Vec::from_iter(suites.map(|(module, classes)| suite(module, classes)));
        assert_eq!(sizes(&Split::new(&suites, 4, None).unwrap(), 4), [4; 4]);
    }

    #[test]
    fn small_modules_that_come_in_batches_take_turns() {
        for classes in [1, 2, 5] {
            let suites = Vec::from_iter((0..12).map(|it| suite(it, classes)));
            let modules = Vec::from_iter(suites.iter().map(|it| it.module.clone()));
            let together = Split::new(&suites, 4, Some(&modules)).unwrap();
            assert_eq!(sizes(&together, 4), [3 * classes; 4]);
            for (batch, shards) in suites.chunks(1).zip(together.shards) {
                assert_eq!(
                    Split::new(batch, 4, Some(&modules)).unwrap().shards,
                    [shards]
                );
            }
        }
    }

    #[test]
    fn chains_stay_together_and_the_order_of_finding_changes_nothing() {
        let rng = &mut fastrand::Rng::with_seed(4);
        for _ in 0..40 {
            let mut suites = Vec::from_iter((0..5).map(|it| suite(it, rng.usize(..12))));
            for suite in &mut suites {
                for later in 1..suite.classes.len() {
                    let earlier = suite.classes[rng.usize(..later)].name.clone();
                    (suite.classes[later].after).extend((rng.u8(..4) == 0).then_some(earlier));
                }
            }
            let count = rng.usize(1..9);
            let split = Split::new(&suites, count, None).unwrap();
            for (suite, shards) in suites.iter().zip(&split.shards) {
                for chain in chains(&suite.classes).unwrap() {
                    assert!(chain.iter().all(|&it| shards[it] == shards[chain[0]]));
                }
            }
            let digest = split.digest(&suites);
            rng.shuffle(&mut suites);
            (suites.iter_mut()).for_each(|it| rng.shuffle(&mut it.classes));
            assert_eq!(
                Split::new(&suites, count, None).unwrap().digest(&suites),
                digest
            );
        }
    }
}
