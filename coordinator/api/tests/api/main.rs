//! Coordinators in this process, called over HTTP. The agents speak the protocol but start no JVM.

mod access;
mod actor;
mod agents;
mod extremes;
mod jobs;
mod limits;
mod replica;
mod serving;
mod tokens;
