//! Changes what methods return or write, and checks that no dependence was missed.

mod campaign;
mod observer;
mod oracle;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use anyhow::Result;
use furrow_bytecode::ClassFile;
use serde::Deserialize;

use self::campaign::Trial;
use self::oracle::Effect;
use crate::mutant::Mutant;
use crate::project::Project;
use crate::subject::{Subject, class_file};
use crate::{Bench, furrow, process};

#[derive(clap::Args)]
pub struct Options {
    /// How many mutants of each project must change another class's results
    #[arg(long, default_value = "60", value_name = "N")]
    mutants: usize,
    /// How many tests, each of another class, run for each mutant
    #[arg(long, default_value = "3", value_name = "N")]
    tests: usize,
    #[arg(long, default_value = "1")]
    seed: u64,
    /// The analyses to check. With no value, effects are only observed
    #[arg(long, num_args = 0..=1, value_delimiter = ',', default_value = "vta,0cfa,ob,obr")]
    analysis: Vec<String>,
}

/// For a dependent class and a mutated one, the first mutant and effect that showed the pair.
type Pairs<'a> = BTreeMap<(&'a str, &'a str), (&'a Mutant, &'a Effect)>;

#[derive(Deserialize)]
struct Answer {
    /// The analysis that was used, which is a coarser one if the budget ran out.
    analysis: String,
    depends: BTreeMap<String, BTreeSet<String>>,
}

/// Returns whether no analysis missed a pair.
pub fn run(bench: &Bench, projects: &[Project], options: &Options) -> Result<bool> {
    let (mut rows, mut misses) = (Vec::new(), Vec::new());
    for project in projects {
        let subject = Subject::open(bench, project)?;
        let trials = campaign::run(bench, &subject, options)?;
        let pairs = pairs(&trials);
        let effective = trials.iter().filter(|it| !it.effects.is_empty()).count();
        let in_main = |class| class_file(&subject.classes, class).exists();
        let mut row = vec![project.name.clone()];
        row.extend(
            [
                trials.len(),
                effective,
                pairs.len(),
                pairs.keys().filter(|(class, _)| in_main(class)).count(),
                without_direct_reference(&subject, &pairs)?,
            ]
            .map(|count| count.to_string()),
        );
        for analysis in &options.analysis {
            let answer = analyse(bench, &subject, analysis)?;
            let found = |from, to| answer.depends.get(from).is_some_and(|it| it.contains(to));
            let missed = Vec::from_iter(pairs.iter().filter(|((from, to), _)| !found(*from, *to)));
            row.push(if answer.analysis == *analysis {
                missed.len().to_string()
            } else {
                format!("{} (fell back to {})", missed.len(), answer.analysis)
            });
            let describe = |(_, &(mutant, effect))| describe(analysis, mutant, effect);
            misses.extend(missed.into_iter().map(describe));
        }
        rows.push(row);
    }

    let mut head = vec![
        "Project",
        "Mutants run",
        "With an effect",
        "Pairs",
        "Among main classes",
        "Missed by direct references",
    ];
    head.extend(options.analysis.iter().map(String::as_str));
    println!("| {} |\n|{}", head.join(" | "), " --- |".repeat(head.len()));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
    for miss in &misses {
        println!("\n{miss}");
    }
    Ok(misses.is_empty())
}

fn pairs(trials: &[Trial]) -> Pairs<'_> {
    let mut pairs = Pairs::new();
    for Trial { mutant, effects } in trials {
        for effect in effects {
            let pair = (effect.class.as_str(), mutant.class.as_str());
            pairs.entry(pair).or_insert((mutant, effect));
        }
    }
    pairs
}

fn analyse(bench: &Bench, subject: &Subject, analysis: &str) -> Result<Answer> {
    // A cache would answer for the furrow that was checked before.
    let home = subject.folder.join("effects-home");
    process::remove_folder(&home)?;
    let mut deps = Command::new(&bench.furrow);
    deps.env("FURROW_HOME", home);
    deps.args(["deps", "--json", "--with-tests", "--analysis", analysis]);
    let log = subject.folder.join(format!("deps-{analysis}.log"));
    Ok(furrow::answer(&mut subject.locate(deps), &log)?.0)
}

/// How many pairs an analysis would miss that took only the classes that a class file names. That
/// it is not 0 shows that the check can fail.
fn without_direct_reference(subject: &Subject, pairs: &Pairs) -> Result<usize> {
    let mut missed = 0;
    for (from, to) in pairs.keys() {
        let bytes =
            fs::read(class_file(&subject.tests, from)).or_else(|_| subject.original(from))?;
        let to = to.replace('.', "/");
        let is_named = (ClassFile::parse(&bytes)?.pool.type_names()).any(|name| name == to);
        missed += usize::from(!is_named);
    }
    Ok(missed)
}

fn describe(analysis: &str, mutant: &Mutant, effect: &Effect) -> String {
    let mut text = format!(
        "- {analysis} misses `{}` on `{}`: {effect}\n  - Mutant: `{mutant}`\n  - Test: `{} {}`",
        effect.class, mutant.class, effect.test.class, effect.test.id
    );
    for method in &effect.chain {
        text += &format!("\n    - `{method}`");
    }
    text
}
