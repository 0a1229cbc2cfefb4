//! Farms of real processes: Postgres, coordinators, agents and the command line.

#[path = "../maven_project/mod.rs"]
mod maven_project;
#[path = "../support/mod.rs"]
mod support;

mod commands;
mod commands_scripted;
mod agent_caches;
mod agent_confinement;
mod agent_life;
mod agent_support;
mod files;
mod files_bundle;
mod harness;
mod harness_http;
mod harness_server;
mod rest;
mod run;
mod run_files;
