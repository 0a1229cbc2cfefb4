//! Agents that run nothing, with their jobs and results.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use furrow_coordinator::{Badge, Coordinator, Origin, Settings};
use furrow_protocol::{
    Attempt, ClassRun, Completion, Course, Ending, Hello, Job, JobState, Launch, Lease, Output,
    PROTOCOL_VERSION, Report, Shift, ShiftEnd, ShiftRequest, Status, Submission, Suite, Survey,
    TestClass, TestResult, VmMetrics, Welcome,
};
use tokio::task::JoinSet;

use crate::process;

const JDK: u32 = 17;

/// What came of a job in simulated time.
pub struct Simulation {
    pub makespan: Duration,
    /// For each agent, its leases in the order that it ran them.
    pub agents: Vec<Vec<Lease>>,
}

struct Agent {
    badge: Badge,
    shift: Shift,
    held: Vec<Lease>,
    ran: Vec<Lease>,
}

/// Of two that are due at once, the first kind comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Call {
    Results,
    Survey { suite: usize },
}

pub fn hello() -> Hello {
    Hello {
        protocol: PROTOCOL_VERSION,
        name: "simulated".to_owned(),
        slots: 1,
        jdks: [JDK].into(),
        ..Hello::default()
    }
}

pub fn suite(module: &str, classes: impl Iterator<Item = String>) -> Suite {
    let class = |name| TestClass {
        name,
        ..TestClass::default()
    };
    Suite {
        module: module.to_owned(),
        classes: classes.map(class).collect(),
        launch: Launch {
            java_version: JDK,
            ..Launch::default()
        },
        ..Suite::default()
    }
}

pub fn submission(project: &str, suites: Vec<Suite>) -> Submission {
    let job = Job {
        project: project.to_owned(),
        suites,
        ..Job::default()
    };
    Submission {
        job,
        ..Submission::default()
    }
}

/// Passes the leases, each with one test and with metrics, and asks for more.
pub fn report(leases: &[Lease], duration: impl Fn(&Lease) -> Duration) -> Report {
    let pass = |lease: &Lease| {
        let test = TestResult {
            class: lease.class.name.clone(),
            name: "passes".to_owned(),
            display_name: None,
            method: Some("passes".to_owned()),
            status: Status::Passed,
            duration: duration(lease),
            problem: None,
            output: Output::default(),
        };
        let attempt = Attempt {
            run: ClassRun {
                duration: test.duration,
                tests: vec![test],
                ending: Ending::Completed,
                started: SystemTime::now(),
                output: Output::default(),
                leads: Vec::new(),
                inputs: None,
            },
            retirement: None,
            distrust: None,
            predecessors: Vec::new(),
            neighbours: Vec::new(),
            metrics: VmMetrics {
                cpu: Some(Duration::ZERO),
                peak_rss_bytes: Some(100 << 20),
                collections: Some(0),
                code_bytes: Some(4 << 20),
            },
        };
        Completion {
            followers: Vec::new(),
            lease: lease.id,
            mode: lease.mode.clone(),
            attempt,
        }
    };
    Report {
        started: leases.iter().map(|it| it.id).collect(),
        finished: leases.iter().map(pass).collect(),
        idle: vec![leases.last().map(|it| it.suite)],
        ..Report::default()
    }
}

/// A coordinator without history, whose leases outlast a simulation.
pub async fn farm(home: &Path) -> Result<Coordinator> {
    process::empty_folder(home)?;
    let settings = Settings {
        lease: Duration::from_secs(3600),
        ..Settings::default()
    };
    let farm = Coordinator::unflushed(home, settings).await?;
    tokio::spawn(farm.clone().supervise());
    Ok(farm)
}

/// The agent whose classes would end first reports next. Calls and JVMs take no time. A survey that
/// is asked for comes as soon as each agent has a class, if it is among `surveys`.
pub async fn simulate(
    farm: &Coordinator,
    submission: &Submission,
    agents: usize,
    duration: impl Fn(&Lease) -> Duration,
    surveys: &[Survey],
) -> Result<Simulation> {
    let (job, mut crew) = start(farm, submission, agents).await?;
    let first_call = |agent| Reverse((Duration::ZERO, Call::Results, agent));
    let mut due = BinaryHeap::from_iter((0..crew.len()).map(first_call));
    let mut makespan = Duration::ZERO;
    while let Some(Reverse((now, call, number))) = due.pop() {
        let agent = &mut crew[number];
        let (badge, shift) = (&agent.badge, agent.shift.number);
        if let Call::Survey { suite } = call {
            let report = Report {
                holding: agent.held.iter().map(|it| it.id).collect(),
                survey: surveys.iter().find(|it| it.suite == suite).cloned(),
                ..Report::default()
            };
            farm.report(badge, job, shift, report).await?;
            continue;
        }
        let orders = (farm.report(badge, job, shift, report(&agent.held, &duration))).await?;
        agent.ran.append(&mut agent.held);
        (agent.held, makespan) = (orders.leases, now);
        if let Some(order) = orders.survey {
            due.push(Reverse((now, Call::Survey { suite: order.suite }, number)));
        }
        if orders.course == Course::Continue {
            let busy: Duration = agent.held.iter().map(&duration).sum();
            due.push(Reverse((now + busy, Call::Results, number)));
        } else {
            (farm.end_shift(badge, job, shift, ShiftEnd::default())).await?;
            farm.deregister(badge).await?;
        }
    }
    let state = farm.status(job).await?.state;
    ensure!(state == JobState::Passed, "the job is {state:?}");
    let agents = crew.into_iter().map(|it| it.ran).collect();
    Ok(Simulation { makespan, agents })
}

/// Submits the job, and waits until each agent has a shift on it.
async fn start(
    farm: &Coordinator,
    submission: &Submission,
    agents: usize,
) -> Result<(i64, Vec<Agent>)> {
    let classes = submission.job.suites.iter().map(|it| it.classes.len());
    let mut joining = JoinSet::new();
    for _ in 0..agents.min(classes.sum()) {
        let Welcome { id, key } = farm.register(1, hello()).await?;
        let (farm, agent, token) = (farm.clone(), id, 1);
        joining.spawn(async move {
            let badge = Badge { agent, token, key };
            let shift = farm.next_shift(&badge, ShiftRequest::default()).await?;
            anyhow::Ok(Agent {
                badge,
                shift: shift.context("an agent got no shift")?,
                held: Vec::new(),
                ran: Vec::new(),
            })
        });
    }
    let origin = Origin {
        submitter: 1,
        idempotency_key: None,
    };
    let job = farm.submit(submission.clone(), origin).await?.status.id;
    Ok((job, Result::from_iter(joining.join_all().await)?))
}
