//! What a failure points at.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The most suspects in the leads of one run.
pub const MAX_SUSPECTS: usize = 2000;

/// A class of the project that a failed class depends on, and how well it explains the failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Lead {
    /// The binary name of a top-level class.
    pub class: String,
    /// The failed class is named after it.
    pub is_subject: bool,
    /// A stack of one of the failures runs through it.
    pub is_in_trace: bool,
    /// Those of its methods, and of its nested classes', that may be at fault: four numbers for each.
    #[schema(value_type = Vec<Vec<i64>>)]
    pub suspects: Vec<Suspect>,
}

/// A method. All but its id are natural logarithms, in tenths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Numbers", into = "Numbers")]
pub struct Suspect {
    pub id: u32,
    /// Of its share of the project's faults, before any test has run.
    pub prior: i16,
    /// Of the number of tests that are expected to notice a fault in it.
    pub exposure: i16,
    /// Of the chance that one of the failed tests would notice such a fault, as it did.
    pub nearness: i16,
}

type Numbers = (u32, i16, i16, i16);

impl From<Numbers> for Suspect {
    fn from((id, prior, exposure, nearness): Numbers) -> Self {
        Self {
            id,
            prior,
            exposure,
            nearness,
        }
    }
}

impl From<Suspect> for Numbers {
    fn from(it: Suspect) -> Self {
        (it.id, it.prior, it.exposure, it.nearness)
    }
}
