//! Farms of real processes: Postgres, coordinators, agents and the command line.

#[path = "../support/mod.rs"]
mod support;

mod harness;
mod harness_http;
mod harness_server;
