//! Good requests with one value made extreme. Random requests seldom get as far as the database.

use furrow_protocol::*;
use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use crate::actor::{Agent, complete, hello, submission};
use crate::replica::{ADMIN, AGENT, Expect, POSTGRES, Replica, Solo};

/// For each leaf of `sample`, its JSON pointer with each value to try there.
fn changes(sample: &impl Serialize) -> Vec<(String, Value)> {
    // It does not compress, and so is too long for a key of an index.
    let noise = String::from_iter((0..200).map(|it| Digest::of(&[it]).to_string()));
    let texts = [json!("a\0"), json!(noise)];
    let numbers = [json!(u32::MAX), json!(i64::MAX), json!(u64::MAX)];
    let mut found = Vec::new();
    let mut pending = vec![(String::new(), json!(sample))];
    while let Some((pointer, value)) = pending.pop() {
        let under = |key: String, child| (format!("{pointer}/{key}"), child);
        let here = |value: &Value| (pointer.clone(), value.clone());
        match value {
            Value::Object(members) => {
                pending.extend(members.into_iter().map(|it| under(it.0, it.1)))
            }
            Value::Array(items) => {
                pending.extend((0..).zip(items).map(|it| under(it.0.to_string(), it.1)));
            }
            Value::String(_) => found.extend(texts.iter().map(here)),
            Value::Number(_) => found.extend(numbers.iter().map(here)),
            Value::Null => found.extend(texts.iter().chain(&numbers).map(here)),
            Value::Bool(_) => {}
        }
    }
    found
}

/// Gives whether the changed request was accepted.
async fn send(request: RequestBuilder, sample: &impl Serialize, change: &(String, Value)) -> bool {
    let mut body = json!(sample);
    *body.pointer_mut(&change.0).unwrap() = change.1.clone();
    let reply = request.json(&body).send().await.unwrap();
    let (status, text) = (reply.status(), reply.text().await.unwrap());
    assert!(
        !status.is_server_error(),
        "{:.100}: {text}",
        format!("{change:?}")
    );
    status.is_success()
}

/// What was accepted must not spoil what is read later.
async fn read_everything(farm: &Replica) {
    let jobs: Page<JobStatus> = farm.call(ADMIN, "GET /jobs?limit=1000").value(200).await;
    for JobStatus { id, .. } in jobs.items {
        farm.call(ADMIN, &format!("POST /jobs/{id}/cancel"))
            .reply(200)
            .await;
        for part in ["?wait=60", "/submission", "/events", "/summary", "/reports"] {
            let reply = farm
                .call(ADMIN, &format!("GET /jobs/{id}{part}"))
                .reply(200)
                .await;
            reply.bytes().await.unwrap();
        }
    }
    for request in ["GET /agents?limit=1000", "GET /tests?class=Test0"] {
        farm.call(ADMIN, request).reply(200).await;
    }
}

async fn farm() -> Solo {
    Solo::start(&["--database-url", &POSTGRES.new_database(), "--lease", "5m"]).await
}

#[tokio::test]
async fn no_value_in_a_submission_or_a_greeting_breaks_the_coordinator() {
    let farm = farm().await;
    let mut job = submission(&["Test0"]);
    job.outputs.push("/shop/*.log".to_owned());
    job.requires.insert("docker".to_owned());
    let mut accepted = 0;
    for change in changes(&job) {
        accepted += u32::from(send(farm.call(ADMIN, "POST /jobs"), &job, &change).await);
    }
    assert!(accepted > 0);
    let mut hello = hello();
    hello.labels.insert("gpu".to_owned());
    for change in changes(&hello) {
        send(farm.call(AGENT, "POST /agents"), &hello, &change).await;
    }
    read_everything(&farm).await;
}

#[tokio::test]
async fn no_value_from_an_agent_on_a_shift_breaks_the_coordinator() {
    let farm = farm().await;
    let names = Vec::from_iter((0..400).map(|it| format!("Test{it}")));
    farm.submit(
        ADMIN,
        &submission(&Vec::from_iter(names.iter().map(String::as_str))),
    )
    .await;
    let agent = Agent::register(&farm).await;
    let shift: Shift = agent.ask_for_work().value(200).await;
    let idle = Report {
        idle: vec![None],
        ..Report::default()
    };
    let next_report = async || {
        let orders: Orders = agent
            .on_shift(&shift, "reports")
            .json(&idle)
            .value(200)
            .await;
        let mut completion = complete(&orders.leases[0]);
        completion.attempt.run.tests[0].problem = Some(Problem::default());
        Report {
            started: vec![completion.lease],
            finished: vec![completion],
            ..idle.clone()
        }
    };
    let mut accepted = 0;
    for change in changes(&next_report().await) {
        let request = agent.on_shift(&shift, "reports");
        accepted += u32::from(send(request, &next_report().await, &change).await);
    }
    assert!(accepted > 20, "{accepted}");

    let wish = ShiftRequest::default();
    for change in changes(&wish) {
        send(agent.call("POST /shifts"), &wish, &change).await;
    }
    agent.call("DELETE ").reply(204).await;
    let end = ShiftEnd {
        trouble: Some(Trouble::Host(String::new())),
        ..ShiftEnd::default()
    };
    for change in changes(&end) {
        let agent = Agent::register(&farm).await;
        farm.submit(ADMIN, &submission(&["Test0"])).await;
        let shift: Shift = agent.ask_for_work().value(200).await;
        send(agent.on_shift(&shift, "end"), &end, &change).await;
        agent.call("DELETE ").reply(204).await;
    }
    read_everything(&farm).await;
}
