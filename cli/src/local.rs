//! Runs a job in this process, with a coordinator on the local history and one agent.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use furrow_agent::Agent;
use furrow_coordinator::Coordinator;
use furrow_protocol::{ClassKey, Event, Job, ShiftEnd, Suite, Trouble, Usage};

use crate::error::Error;
use crate::interrupt::Interrupt;

/// Gives what the JVMs cost, also if the job was cut short.
pub async fn run_job(
    coordinator: &Coordinator,
    home: &Path,
    job: Arc<Job>,
    interrupt: &Interrupt,
    mut report: impl FnMut(Event) -> Result<(), Error>,
) -> Result<(Usage, Result<(), furrow_agent::Error>), Error> {
    let suite_sizes = job.suites.iter().map(|it| it.classes.len()).collect();
    let mut agent = Agent::new(home, job.clone(), suite_sizes)?;
    let (run, mut events) = coordinator.run_here(Job::clone(&job)).await?;
    let run = Arc::new(run);
    let reported = async {
        let serving = agent.serve(run.clone(), &run.shift, std::future::pending());
        let mut serving = std::pin::pin!(serving);
        let mut interrupted = std::pin::pin!(interrupt.clone().comes());
        let served = loop {
            tokio::select! {
                served = &mut serving => break served,
                () = &mut interrupted => break Ok(()),
                Some(event) = events.recv() => report(event)?,
            }
        };
        while let Ok(event) = events.try_recv() {
            report(event)?;
        }
        Ok::<_, Error>(served)
    }
    .await;
    let usage = agent.usage();
    let end = ShiftEnd {
        usage,
        trouble: match &reported {
            Ok(served) => served.as_ref().err().map(Trouble::from),
            Err(error) => Some(Trouble::Host(error.to_string())),
        },
        ..ShiftEnd::default()
    };
    run.close(end).await?;
    Ok((usage, reported?))
}

/// Leaves only the classes that are in `failed`, and the suites that have any.
pub fn retain_failed(suites: &mut Vec<Suite>, failed: Vec<ClassKey>) {
    let failed = HashSet::<_>::from_iter(failed);
    for suite in suites.iter_mut() {
        suite.classes.retain(|class| {
            failed.contains(&ClassKey {
                module: suite.module.clone(),
                execution: suite.execution.clone(),
                class: class.name.clone(),
            })
        });
    }
    suites.retain(|suite| !suite.classes.is_empty());
}
