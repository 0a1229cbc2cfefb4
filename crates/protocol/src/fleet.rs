//! Agents, as they introduce themselves and as people see them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The header that carries [`Welcome::key`], beside the bearer token.
pub const AGENT_KEY_HEADER: &str = "furrow-agent-key";

/// What an agent offers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Hello {
    /// Its [`PROTOCOL_VERSION`](crate::PROTOCOL_VERSION). No version may rename this field.
    pub protocol: u32,
    /// For people. It need not be unique.
    pub name: String,
    /// How many classes it runs at once.
    pub slots: u32,
    /// The feature releases of its JDKs.
    pub jdks: BTreeSet<u32>,
    pub labels: BTreeSet<String>,
}

/// Tells agents apart that share a token.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Welcome {
    pub id: i64,
    pub key: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AgentStatus {
    pub id: i64,
    pub name: String,
    pub state: AgentState,
    pub slots: u32,
    pub jdks: BTreeSet<u32>,
    pub labels: BTreeSet<String>,
    /// The job that it works on.
    pub job: Option<i64>,
    #[schema(format = DateTime)]
    pub seen_at: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    Idle,
    Busy,
    /// It ends the classes that it runs, and then is drained.
    Draining,
    /// It gets no work.
    Drained,
    /// It has not been heard from.
    Lost,
}
