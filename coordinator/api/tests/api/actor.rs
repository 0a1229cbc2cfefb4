//! Plays a submitter and an agent.

use std::time::{Duration, SystemTime};

use furrow_protocol::*;
use reqwest::RequestBuilder;
use serde_json::json;

use crate::replica::{AGENT, Expect, Replica};

pub fn submission(classes: &[&str]) -> Submission {
    let class = |name: &&str| TestClass {
        name: (*name).to_owned(),
        ..TestClass::default()
    };
    let suite = Suite {
        launch: Launch {
            java_version: 17,
            working_dir: "/shop".into(),
            ..Launch::default()
        },
        classes: classes.iter().map(class).collect(),
        ..Suite::default()
    };
    let job = Job {
        project: "shop".to_owned(),
        suites: vec![suite],
        isolation: Isolation::Fork,
        ..Job::default()
    };
    Submission {
        job,
        ..Submission::default()
    }
}

impl Replica {
    pub async fn submit(&self, secret: &str, submission: &Submission) -> i64 {
        let request = self.call(secret, "POST /jobs").json(submission);
        request.value::<JobStatus>(201).await.id
    }

    /// Uploads a file and a listing of it, and gives the listing's digest.
    pub async fn upload(&self, secret: &str, content: &'static [u8]) -> Digest {
        let digest = Digest::of(content);
        let request = self.call(secret, &format!("PUT /files/{digest}"));
        request.body(content).reply(204).await;
        let file = json!({ "digest": digest, "size": content.len() });
        let listing = json!([{ "path": "/shop/data", "kind": { "file": file } }]).to_string();
        let digest = Digest::of(listing.as_bytes());
        let request = self.call(secret, &format!("PUT /listings/{digest}"));
        request.body(listing).reply(204).await;
        digest
    }
}

pub struct Agent<'a> {
    pub replica: &'a Replica,
    pub welcome: Welcome,
}

pub fn hello() -> Hello {
    Hello {
        protocol: PROTOCOL_VERSION,
        name: "actor".to_owned(),
        slots: 1,
        jdks: [17].into(),
        ..Hello::default()
    }
}

impl<'a> Agent<'a> {
    pub async fn register(replica: &'a Replica) -> Self {
        let request = replica.call(AGENT, "POST /agents").json(&hello());
        let welcome = request.value(201).await;
        Self { replica, welcome }
    }

    /// `request` reads like `POST /shifts`, with a path under the agent's own.
    pub fn call(&self, request: &str) -> RequestBuilder {
        let request = request.replacen(' ', &format!(" /agents/{}", self.welcome.id), 1);
        (self.replica.call(AGENT, &request)).header(AGENT_KEY_HEADER, &self.welcome.key)
    }

    pub fn ask_for_work(&self) -> RequestBuilder {
        self.call("POST /shifts").json(&ShiftRequest::default())
    }

    pub fn on_shift(&self, shift: &Shift, what: &str) -> RequestBuilder {
        let Shift { job, number, .. } = shift;
        self.call(&format!("POST /jobs/{job}/shifts/{number}/{what}"))
    }

    /// Works one shift to its end. A class fails if its name starts with `Broken`.
    pub async fn work(&self) {
        let shift: Shift = self.ask_for_work().value(200).await;
        let mut leases = Vec::<Lease>::new();
        loop {
            let report = Report {
                started: leases.iter().map(|it| it.id).collect(),
                finished: leases.iter().map(complete).collect(),
                idle: vec![None],
                ..Report::default()
            };
            let request = self.on_shift(&shift, "reports").json(&report);
            let orders: Orders = request.value(200).await;
            if orders.course != Course::Continue {
                break;
            }
            leases = orders.leases;
        }
        let request = self.on_shift(&shift, "end").json(&ShiftEnd::default());
        request.reply(204).await;
    }
}

pub fn complete(lease: &Lease) -> Completion {
    let is_broken = lease.class.name.starts_with("Broken");
    let test = TestResult {
        class: lease.class.name.clone(),
        name: "works".to_owned(),
        display_name: None,
        method: None,
        status: if is_broken {
            Status::Failed
        } else {
            Status::Passed
        },
        duration: Duration::from_millis(1),
        problem: is_broken.then(Problem::default),
        output: Output::default(),
    };
    let run = ClassRun {
        tests: vec![test],
        ending: Ending::Completed,
        started: SystemTime::now(),
        duration: Duration::from_millis(1),
        output: Output::default(),
        leads: Vec::new(),
        inputs: None,
    };
    Completion {
        lease: lease.id,
        followers: Vec::new(),
        mode: lease.mode.clone(),
        attempt: Attempt {
            run,
            retirement: None,
            distrust: None,
            predecessors: Vec::new(),
            neighbours: Vec::new(),
            metrics: VmMetrics::default(),
        },
    }
}
