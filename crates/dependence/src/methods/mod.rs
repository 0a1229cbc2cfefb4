//! Method-level test dependence: which classes can change the results of which.

mod body;
mod catalog;
mod chain;
mod flow;
mod influence;
mod lower;
mod meter;
mod program;
mod rules;
mod solver;
mod types;

use std::collections::BTreeSet;
use std::time::Duration;

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};

use self::meter::Meter;
use self::program::Program;
use self::rules::{ALWAYS, Fact, Rule, Rules};
use self::solver::Solver;
use crate::Project;

/// From the coarsest to the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Configuration {
    Vta,
    #[serde(rename = "0cfa")]
    ZeroCfa,
    Ob,
    Obr,
}

/// What supplies the objects that flow into the classes under test.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entries {
    /// Every method of the test classes.
    Tests,
    /// Every public or protected method, with any arguments.
    Public,
    /// The `main` methods of these classes, by index.
    Mains(Vec<usize>),
}

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub time: Duration,
    pub bytes: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it would take too long")]
    OutOfTime,
    #[error("it would take too much memory")]
    OutOfMemory,
    #[error("{0} has no main method")]
    NoMain(String),
}

pub struct Dependence {
    /// For each class of the project, the others that it depends on.
    pub depends: Vec<FixedBitSet>,
    pub assumptions: Assumptions,
}

/// Where the analysis could not see, and so assumed the worst. Each list is sorted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assumptions {
    /// The methods that use reflection, as in [`Step::method`].
    pub reflection: Vec<String>,
    /// The binary names of classes that are used, and are not on the class path.
    pub missing_classes: Vec<String>,
    /// The methods that are native, or whose code cannot be read.
    pub opaque_methods: Vec<String>,
    /// Whether some variables had so many objects that they were taken to hold any of their type.
    pub is_blurred: bool,
}

/// One link of a chain from a method of one class to a method of another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Such as `com.acme.Cart.add(Item, int)`.
    pub method: String,
    /// How the step before depends on this one.
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The first step: a method that can be called on the class.
    Callable,
    /// The step before uses what this one returns.
    Result,
    /// This one may throw at the step before.
    Throw,
    /// This one writes the named place, which the step before reads or hands out.
    Heap(String),
    /// This one decides whether, and with what, the step before is called.
    Control,
    /// Reflection or native code in the step before may do anything with this one.
    Reflection,
}

pub fn analyse(
    project: &Project,
    configuration: Configuration,
    entries: &Entries,
    budget: Budget,
) -> Result<Dependence, Error> {
    let meter = Meter::start(budget);
    let files = Vec::from_iter(project.classes.iter().map(|it| it.parse()));
    let solver = Solver::solve(
        Program::new(project, &files),
        configuration,
        entries,
        &meter,
    )?;
    meter.check(solver.bytes() + solver.edges.len() * 2 * size_of::<Rule>())?;
    let influence = influence::state(&solver);
    let assumptions = Assumptions::of(&solver);
    drop(solver);

    let rules = Rules::new(influence.meanings.len(), influence.rules);
    let [tested, asked] = first_facts(project);
    let count = project.classes.len() as Fact;
    let mut depends = rules.follow_each(tested..tested + count, asked..asked + count, &meter)?;
    for (class, row) in depends.iter_mut().enumerate() {
        row.remove(class);
    }
    Ok(Dependence {
        depends,
        assumptions,
    })
}

/// A short chain by which one class depends on another, if it does.
pub fn why(
    project: &Project,
    configuration: Configuration,
    entries: &Entries,
    budget: Budget,
    [from, to]: [usize; 2],
) -> Result<Option<Vec<Step>>, Error> {
    let meter = Meter::start(budget);
    let files = Vec::from_iter(project.classes.iter().map(|it| it.parse()));
    let solver = Solver::solve(
        Program::new(project, &files),
        configuration,
        entries,
        &meter,
    )?;
    let mut influence = influence::state(&solver);
    let rules = Rules::new(
        influence.meanings.len(),
        std::mem::take(&mut influence.rules),
    );
    let [tested, asked] = first_facts(project);
    let ends = [tested + from as Fact, asked + to as Fact];
    let way = rules.derivation(ends, |it| chain::is_detour(&influence, it), &meter)?;
    Ok(way.map(|it| chain::chain(&solver, &influence, &it, types::of_class(to))))
}

/// That the first class is under test, and that the class under test depends on it.
fn first_facts(project: &Project) -> [Fact; 2] {
    [ALWAYS + 1, ALWAYS + 1 + project.classes.len() as Fact]
}

impl Assumptions {
    fn of(solver: &Solver) -> Self {
        let program = &solver.program;
        let sorted =
            |names: &mut dyn Iterator<Item = String>| Vec::from_iter(BTreeSet::from_iter(names));
        Self {
            reflection: sorted(&mut program.reflective.iter().map(|&it| program.describe(it))),
            missing_classes: sorted(&mut program.types.missing()),
            opaque_methods: sorted(&mut program.opaque.iter().map(|&it| program.describe(it))),
            is_blurred: solver.is_blurred(),
        }
    }
}
