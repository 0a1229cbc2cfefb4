//! Tries a project's mutants one by one, and keeps what each changed.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Options;
use super::observer::{Observer, Test};
use super::oracle::{self, Effect};
use crate::mutant::{self, Kind, Mutant};
use crate::subject::{Subject, class_file};
use crate::{Bench, kept, process};

/// A probe's number must fit `sipush`.
const MOST_SITES: usize = i16::MAX as usize;
/// How often the plain and the mutated run must each give the same outcome.
const ROUNDS: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub mutant: Mutant,
    /// One for each other class whose result changed.
    pub effects: Vec<Effect>,
}

/// Goes on until enough mutants have changed another class's results, or none is left.
pub fn run(bench: &Bench, subject: &Subject, options: &Options) -> Result<Vec<Trial>> {
    let folder = subject.folder.join(format!("effects-{}", options.seed));
    fs::create_dir_all(&folder)?;
    let file = folder.join("trials.jsonl");
    let mut trials: Vec<Trial> = kept::rows(&file)?;
    let effective = |trials: &[Trial]| trials.iter().filter(|it| !it.effects.is_empty()).count();
    if effective(&trials) >= options.mutants {
        return Ok(trials);
    }

    let sites = sites(subject, options.seed)?;
    let probed = folder.join("probed");
    write_probed(subject, &sites, &probed)?;
    let mut observer = Observer::new(subject, &folder, &probed)?;
    let coverage: Vec<(Test, Vec<u16>)> = kept::value(&folder.join("coverage.json"), || {
        let mut coverage = Vec::new();
        for class in subject.baseline(bench)?.keys() {
            coverage.extend(observer.cover(class)?);
        }
        ensure!(
            !coverage.is_empty(),
            "no traced test passed: see {}",
            folder.display()
        );
        Ok(coverage)
    })?;
    let mut covering: BTreeMap<u16, Vec<&Test>> = BTreeMap::new();
    for (test, reached) in &coverage {
        for &site in reached {
            covering.entry(site).or_default().push(test);
        }
    }

    for (site, mut tests) in covering.into_iter().skip(trials.len()) {
        if effective(&trials) >= options.mutants {
            break;
        }
        let mutant = &sites[usize::from(site)];
        let mutated = folder.join("Mutated.class");
        let original = subject.original(&mutant.class)?;
        fs::write(
            &mutated,
            mutant::rewrite(&original, &[(site, mutant)], Some(mutant))?,
        )?;
        fastrand::Rng::with_seed(options.seed ^ u64::from(site)).shuffle(&mut tests);
        let mut effects: Vec<Effect> = Vec::new();
        for test in tests.into_iter().take(options.tests) {
            let is_new = |effect: &Effect| {
                effect.class != mutant.class && effects.iter().all(|it| it.class != effect.class)
            };
            let found = observe(&mut observer, test, site, (&mutant.class, &mutated), is_new)?;
            let Some(found) = found else { break };
            effects.extend(found);
        }
        effects.sort_by(|a, b| (&a.class, a.change).cmp(&(&b.class, b.change)));
        effects.dedup_by(|a, b| a.class == b.class);
        eprintln!("{mutant}: changes {} other classes", effects.len());
        let trial = Trial {
            mutant: mutant.clone(),
            effects,
        };
        kept::append(&file, &trial)?;
        trials.push(trial);
    }
    Ok(trials)
}

/// The wanted effects that one test shows, or nothing if it hung or died.
fn observe(
    observer: &mut Observer,
    test: &Test,
    site: u16,
    mutated: (&str, &Path),
    is_wanted: impl Fn(&Effect) -> bool,
) -> Result<Option<Vec<Effect>>> {
    let mut rounds = Vec::new();
    loop {
        // Taking turns keeps a cache of the JDK's, once filled, from looking like an effect.
        let Some(plain) = observer.watch(test, site, None)? else {
            return Ok(None);
        };
        let Some(mutated) = observer.watch(test, site, Some(mutated))? else {
            return Ok(None);
        };
        rounds.push((plain, mutated));
        let mut effects = oracle::effects(test, &rounds);
        effects.retain(&is_wanted);
        if effects.is_empty() || rounds.len() == ROUNDS {
            return Ok(Some(effects));
        }
    }
}

/// Returns and writes, drawn from each class in turn, so that large classes do not crowd out the rest.
fn sites(subject: &Subject, seed: u64) -> Result<Vec<Mutant>> {
    let mut drawn: HashMap<String, usize> = HashMap::new();
    let mut ranked = Vec::new();
    for mutant in subject.mutants(seed)? {
        if mutant.kind != Kind::Branch {
            let rank = drawn.entry(mutant.class.clone()).or_default();
            *rank += 1;
            ranked.push((*rank, mutant));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(ranked
        .into_iter()
        .take(MOST_SITES)
        .map(|(_, mutant)| mutant)
        .collect())
}

/// Copies the main classes, with a probe at each site.
fn write_probed(subject: &Subject, sites: &[Mutant], folder: &Path) -> Result<()> {
    process::copy_folder(&subject.classes, folder)?;
    let mut by_class: HashMap<&str, Vec<_>> = HashMap::new();
    for (number, site) in (0..).zip(sites) {
        by_class
            .entry(&site.class)
            .or_default()
            .push((number, site));
    }
    for (class, probes) in by_class {
        let probed = mutant::rewrite(&subject.original(class)?, &probes, None)?;
        fs::write(class_file(folder, class), probed)?;
    }
    Ok(())
}
