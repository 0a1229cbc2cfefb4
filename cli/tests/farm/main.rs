//! Farms of real processes: Postgres, coordinators, agents and the command line.

#[path = "../maven_project/mod.rs"]
mod maven_project;
#[path = "../support/mod.rs"]
mod support;

mod agent_caches;
mod agent_confinement;
mod agent_life;
mod agent_support;
mod causes;
mod changed;
mod commands;
mod commands_scripted;
mod constraints;
mod deployment_cluster;
mod deployment_compose;
mod deployment_container;
mod deployment_kubernetes;
mod deps;
mod faults;
mod faults_checks;
mod faults_disk;
mod faults_proxy;
mod faults_rig;
mod faults_scheduling;
mod faults_suite;
mod files;
mod files_bundle;
mod harness;
mod harness_http;
mod harness_server;
mod monitoring;
mod partition;
mod rest;
mod rows;
mod run;
mod run_files;
