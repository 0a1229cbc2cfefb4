//! Finds how a project's classes depend on each other.
//!
//! The [`ClassGraph`] says which classes name each other, and is quick enough for every run.
//! [`methods`] says which classes can change each other's results.

pub mod causes;
mod components;
mod graph;
mod hierarchy;
pub mod methods;
pub mod partition;
mod project;
mod sources;

pub use components::components;
pub use graph::ClassGraph;
pub use project::{Project, ProjectClass};
pub use sources::Sources;
