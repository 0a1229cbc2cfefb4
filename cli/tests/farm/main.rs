//! Farms of real processes: Postgres, coordinators, agents and the command line.

#[path = "../maven_project/mod.rs"]
mod maven_project;
#[path = "../support/mod.rs"]
mod support;

mod commands;
mod harness;
mod harness_http;
mod harness_server;
mod rest;
mod run;
mod run_files;
