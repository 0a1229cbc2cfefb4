//! What the command line, the coordinator and agents say to each other.
//!
//! A [`Job`] goes in, agents take [`Lease`]s and return [`Attempt`]s, and [`Event`]s come out.

mod job;
mod lease;
mod result;

pub use job::*;
pub use lease::*;
pub use result::*;
