//! The Java that furrow embeds, and the processes that run it.

mod group;
mod jar;

pub use group::ProcessGroup;
pub use jar::{Jar, MAVEN_EXTENSION, RESET, RUNNER, write_once};
