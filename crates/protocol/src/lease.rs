//! What an agent is asked to do, and what it answers.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::{DurationMicroSeconds, serde_as};
use utoipa::ToSchema;

use crate::{ClassRun, Lock, TestClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct LeaseId {
    /// The class's place in its job, from 0.
    pub unit: u32,
    /// Counts the unit's leases from 1. Only the latest has a say.
    pub attempt: u32,
}

/// The right, and the duty, to run one class, or one chain of classes, once.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Lease {
    pub id: LeaseId,
    pub suite: usize,
    pub class: TestClass,
    /// The rest of the class's chain, in order. A chain runs in one plain JVM of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub followers: Vec<TestClass>,
    /// The fork number of the worker whose lane it is from. Another takes it only rather than idle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<usize>,
    pub mode: Mode,
    /// Nothing else of the job may run on the host meanwhile.
    pub alone: bool,
    /// Names of classes that must not run at the same time as this one.
    pub avoid: Vec<String>,
    #[serde_as(as = "Option<DurationMicroSeconds>")]
    #[serde(rename = "timeout_us")]
    #[schema(value_type = Option<u64>)]
    pub timeout: Option<Duration>,
    /// Earlier runs show that the suite's JVMs will have only seconds of work.
    pub is_brief: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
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
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Neighbour {
    pub suite: usize,
    pub class: TestClass,
    /// The rest of its chain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub followers: Vec<TestClass>,
    /// Neighbours with the same worker ran one after another.
    pub worker: usize,
    /// How long it had been running when the other class began.
    #[serde_as(as = "DurationMicroSeconds")]
    #[serde(rename = "head_start_us")]
    #[schema(value_type = u64)]
    pub head_start: Duration,
}

impl Lease {
    /// Those of every class that it runs, the company of a replay included.
    pub fn locks(&self) -> BTreeSet<&Lock> {
        let own = std::iter::once(&self.class).chain(&self.followers);
        let classes = own.chain(self.mode.company());
        classes.flat_map(|it| &it.locks).collect()
    }
}

impl Mode {
    /// The classes that run only to restage a failure.
    pub fn company(&self) -> Vec<&TestClass> {
        match self {
            Self::Usual | Self::Fresh => Vec::new(),
            Self::After(classes) => classes.iter().collect(),
            Self::Beside(neighbours) => (neighbours.iter())
                .flat_map(|it| std::iter::once(&it.class).chain(&it.followers))
                .collect(),
        }
    }
}

/// What came of a lease.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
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
    pub metrics: VmMetrics,
}

/// What one run of a class cost its JVM. What could not be measured is absent.
#[serde_as]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct VmMetrics {
    /// Of all the JVM's threads.
    #[serde_as(as = "Option<DurationMicroSeconds>")]
    #[serde(rename = "cpu_us")]
    #[schema(value_type = Option<u64>)]
    pub cpu: Option<Duration>,
    /// The largest resident size that the JVM had reached when the class ended.
    pub peak_rss_bytes: Option<u64>,
    /// Garbage collections during the class.
    pub collections: Option<u32>,
    /// The code that the JVM had compiled when the class ended.
    pub code_bytes: Option<u64>,
}
