//! What an agent is asked to do, and what it answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{ClassRun, TestClass};

/// One job's coordinator, as an agent sees it.
pub trait WorkSource: Send + Sync + 'static {
    type Error: std::error::Error + Send + Sync + 'static;

    /// Waits for a lease, or gives `None` once the job has no work left. `warm_suite` is the suite
    /// that the caller already has a JVM for.
    fn claim(
        &self,
        warm_suite: Option<usize>,
    ) -> impl Future<Output = Result<Option<Lease>, Self::Error>> + Send;

    /// The lease's class is about to run.
    fn started(&self, lease: &Lease) -> impl Future<Output = ()> + Send;

    /// Safe to repeat. It does nothing unless the lease is its unit's latest.
    fn complete(
        &self,
        lease: Lease,
        attempt: Attempt,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send;
}

/// The right, and the duty, to run one class once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub unit: i64,
    /// Counts the unit's leases from 1.
    pub attempt: i64,
    pub suite: usize,
    pub class: TestClass,
    pub mode: Mode,
    /// Nothing else of the job may run on the host meanwhile.
    pub alone: bool,
    /// Names of classes that must not run at the same time as this one.
    pub avoid: Vec<String>,
    pub timeout: Option<Duration>,
    /// Earlier runs show that the suite's JVMs will have only seconds of work.
    pub is_brief: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// As the job's isolation says.
    Usual,
    /// In a JVM of its own, with only the user's flags.
    Fresh,
    /// As usual, but starting anew and after these classes.
    After(Vec<TestClass>),
    /// In a JVM of its own, while these run in others.
    Beside(Vec<Neighbour>),
}

/// A class that ran on the same host at the same time as another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Neighbour {
    pub suite: usize,
    pub class: TestClass,
    /// Neighbours with the same worker ran one after another.
    pub worker: usize,
    /// How long it had been running when the other class began.
    pub head_start: Duration,
}

/// What came of a lease.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub run: ClassRun,
    /// Why its shared JVM will run nothing more.
    pub retirement: Option<String>,
    /// Why the class may not have seen what a fresh JVM would show it.
    pub distrust: Option<String>,
    /// The classes that its JVM ran before it. Given only if it failed.
    pub predecessors: Vec<TestClass>,
    /// Given only if it failed.
    pub neighbours: Vec<Neighbour>,
}
