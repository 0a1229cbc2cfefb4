//! The one binary.

mod changed;
mod constraints;
mod deps;
mod error;
mod farm;
mod interrupt;
mod local;
mod opening;
mod plan;
mod run;
mod settings;
mod shard;
mod source;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::error::{Error, Status};
use crate::settings::{RunArguments, home};

const EXIT_STATUS: &str = "Exit status: 0 all passed, 1 a test failed, 2 bad usage or input, 3 the host or the farm failed, 130 interrupted or cancelled.";

/// Runs JVM tests with the verdicts of a fresh JVM for each class, at the speed of a shared one.
#[derive(Parser)]
#[command(name = "furrow", version)]
enum Command {
    /// Build a Maven project, or take a class path, and run its tests
    #[command(after_help = EXIT_STATUS)]
    Run(Box<RunArguments>),
    /// Show how a project's classes depend on each other
    Deps(Box<deps::DepsArguments>),
    /// Show how the test classes would be shared among workers
    Plan(Box<plan::PlanArguments>),
    /// Show a job on a farm, or list the latest
    Status(farm::StatusArguments),
    /// Give a job's output, reports and exit status, as its run would have
    #[command(after_help = EXIT_STATUS)]
    Wait(farm::WaitArguments),
    /// Stop a job
    Cancel(farm::CancelArguments),
    /// Run a job's failed classes again, from the same files
    #[command(after_help = EXIT_STATUS)]
    Rerun(farm::RerunArguments),
    /// List a farm's agents
    Agents(farm::AgentsArguments),
    /// Let an agent finish the classes that it runs, and give it no more
    Drain(farm::DrainArguments),
    /// Make, list and revoke a farm's tokens
    #[command(subcommand)]
    Token(farm::TokenCommand),
    /// Serve a farm's API, and share its jobs among agents
    Coordinator(furrow_api::Arguments),
    /// Run a farm's jobs on this machine
    Agent(furrow_daemon::Arguments),
    /// An agent's confined child, which runs one job's JVMs
    #[command(hide = true)]
    Host,
    /// A coordinator's child, which reads uploaded jars
    #[command(hide = true)]
    Scan,
}

fn main() -> ExitCode {
    let status = match Command::parse() {
        Command::Run(arguments) => {
            // SAFETY: No thread has been started.
            #[allow(unsafe_code, reason = "it changes the environment")]
            let access = unsafe { farm::Access::take(&arguments.connection) };
            run::run(*arguments, access)
        }
        Command::Deps(arguments) => deps::deps(*arguments),
        Command::Plan(arguments) => {
            // SAFETY: No thread has been started.
            #[allow(unsafe_code, reason = "it hides the token from the build")]
            let access = unsafe { farm::Access::take(&Default::default()) };
            plan::plan(*arguments, access)
        }
        Command::Status(arguments) => block_on(farm::status(arguments)),
        Command::Wait(arguments) => block_on(farm::wait(arguments)),
        Command::Cancel(arguments) => block_on(farm::cancel(arguments)),
        Command::Rerun(arguments) => block_on(farm::rerun(arguments)),
        Command::Agents(arguments) => complete(farm::agents(arguments)),
        Command::Drain(arguments) => complete(farm::drain(arguments)),
        Command::Token(command) => complete(farm::token(command)),
        Command::Coordinator(arguments) => {
            start_logging();
            home().and_then(|home| complete(furrow_api::serve(arguments, home)))
        }
        Command::Agent(arguments) => {
            start_logging();
            home().and_then(|home| complete(furrow_daemon::run(arguments, home)))
        }
        Command::Host => return furrow_daemon::host(),
        Command::Scan => return furrow_api::scan(),
    };
    let status = status.unwrap_or_else(|error| {
        // There is nowhere left to report a failure of standard error.
        let _ = writeln!(
            std::io::stderr(),
            "error: {}",
            furrow_report::printable_lines(&error.to_string())
        );
        error.status()
    });
    ExitCode::from(status as u8)
}

fn block_on(command: impl Future<Output = Result<Status, Error>>) -> Result<Status, Error> {
    let runtime = tokio::runtime::Runtime::new().map_err(Error::Runtime)?;
    runtime.block_on(command)
}

/// For a command that has no verdict to give.
fn complete<E: Into<Error>>(command: impl Future<Output = Result<(), E>>) -> Result<Status, Error> {
    block_on(async { command.await.map(|()| Status::Passed).map_err(Into::into) })
}

/// Lines for people on a terminal, and JSON elsewhere.
fn start_logging() {
    let filter = std::env::var("FURROW_LOG").ok().filter(|it| !it.is_empty());
    let filter = EnvFilter::new(filter.as_deref().unwrap_or("warn,furrow=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter);
    let logs = logs.with_writer(std::io::stderr).log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logs.init();
    } else {
        logs.json().flatten_event(true).init();
    }
}
