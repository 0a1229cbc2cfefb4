//! Method-level test dependence: which classes can change the results of which.

use std::time::Duration;

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};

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
    _project: &Project,
    _configuration: Configuration,
    _entries: &Entries,
    _budget: Budget,
) -> Result<Dependence, Error> {
    Err(Error::OutOfTime)
}

impl Dependence {
    /// A shortest chain by which one class depends on another, if it does.
    pub fn why(&self, _from: usize, _to: usize) -> Option<Vec<Step>> {
        None
    }
}
