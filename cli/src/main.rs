//! The one binary.

mod error;
mod interrupt;
mod local;
mod run;
mod settings;
mod source;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::settings::RunArguments;

/// Runs JVM tests with the verdicts of a fresh JVM for each class, at the speed of a shared one.
#[derive(Parser)]
#[command(name = "furrow", version)]
enum Command {
    /// Build a Maven project, or take a class path, and run its tests
    #[command(
        after_help = "Exit status: 0 all passed, 1 a test failed, 2 bad usage or input, 3 the host failed, 130 interrupted."
    )]
    Run(RunArguments),
}

fn main() -> ExitCode {
    let Command::Run(arguments) = Command::parse();
    let status = run::run(arguments).unwrap_or_else(|error| {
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
