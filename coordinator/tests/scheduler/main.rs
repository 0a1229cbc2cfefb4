//! The coordinator's API, with scripted agents. Each test runs on SQLite and on Postgres.

#[macro_use]
mod rig;

mod chaos;
mod constraints;
mod leases;
mod partitions;
mod records;
mod sharing;
mod upgrade;
