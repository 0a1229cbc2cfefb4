//! What the command line, the coordinator and agents say to each other.
//!
//! A [`Submission`] goes in, agents work [`Shift`]s on it, in which they take [`Lease`]s and return
//! [`Attempt`]s, and [`Event`]s come out.

mod causes;
mod chains;
mod files;
mod fleet;
mod job;
mod lease;
mod result;
mod shift;
mod status;
mod submission;
mod survey;

pub use causes::*;
pub use chains::*;
pub use files::*;
pub use fleet::*;
pub use job::*;
pub use lease::*;
pub use result::*;
pub use shift::*;
pub use status::*;
pub use submission::*;
pub use survey::*;

/// An agent and its coordinator must have the same one.
pub const PROTOCOL_VERSION: u32 = 2;
