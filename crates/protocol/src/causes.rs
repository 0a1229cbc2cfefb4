//! Why many classes failed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Failed classes, and the class that they all depend on and that is likeliest to be at fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FailureGroup {
    pub cause: String,
    pub classes: Vec<String>,
}
