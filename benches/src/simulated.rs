//! Jobs and results for agents that run nothing.

use std::time::{Duration, SystemTime};

use furrow_protocol::{
    Attempt, ClassRun, Completion, Ending, Hello, Job, Launch, Lease, Output, PROTOCOL_VERSION,
    Report, Status, Submission, Suite, TestClass, TestResult, VmMetrics,
};

const JDK: u32 = 17;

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
