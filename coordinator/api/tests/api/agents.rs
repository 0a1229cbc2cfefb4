//! What an agent can reach, and what it cannot.

use furrow_protocol::*;
use futures_util::future::join_all;
use serde_json::json;

use crate::actor::{Agent, complete, hello, submission};
use crate::replica::{ADMIN, AGENT, Expect, POSTGRES, Solo};

#[tokio::test]
async fn an_agent_cannot_touch_the_work_of_another_with_the_same_token() {
    let farm = Solo::start(&["--lease", "5m"]).await;
    let mut first = submission(&["ATest"]);
    first.listings = vec![farm.upload(ADMIN, b"private").await];
    let job = farm.submit(ADMIN, &first).await;
    let owner = Agent::register(&farm).await;
    let shift: Shift = owner.ask_for_work().value(200).await;
    let idle = Report {
        idle: vec![None],
        ..Report::default()
    };
    let orders: Orders = (owner.on_shift(&shift, "reports").json(&idle))
        .value(200)
        .await;
    let result = Report {
        finished: vec![complete(&orders.leases[0])],
        ..Report::default()
    };
    let wanted = json!({ "digests": [Digest::of(b"private")] });

    let other_job = farm.submit(ADMIN, &submission(&["BTest"])).await;
    let other = Agent::register(&farm).await;
    assert_eq!(
        other.ask_for_work().value::<Shift>(200).await.job,
        other_job
    );
    let impostor = Agent {
        replica: &farm,
        welcome: Welcome {
            id: owner.welcome.id,
            key: other.welcome.key.clone(),
        },
    };
    for intruder in [&other, &impostor] {
        let output = format!("PUT /jobs/{job}/outputs/{}", Digest::of(b"planted"));
        for request in [
            intruder.call(&format!("GET /jobs/{job}")),
            intruder
                .call(&format!("POST /jobs/{job}/files"))
                .json(&wanted),
            intruder.call(&output).body("planted"),
        ] {
            request.problem(404, "").await;
        }
    }
    let report = |agent: &Agent| agent.on_shift(&shift, "reports").json(&result);
    let end = |agent: &Agent| agent.on_shift(&shift, "end").json(&ShiftEnd::default());
    report(&impostor).problem(404, "agent").await;
    end(&impostor).problem(404, "agent").await;
    // To a real agent, the shift of another looks like one of its own that is over.
    let orders: Orders = report(&other).value(200).await;
    assert_eq!((orders.course, orders.leases.len()), (Course::Abort, 0));
    end(&other).reply(204).await;
    impostor.ask_for_work().problem(404, "agent").await;
    impostor.call("DELETE ").problem(404, "agent").await;
    // Knowing the digest does not help it from inside its own job either.
    let request = other.call(&format!("POST /jobs/{other_job}/files"));
    request.json(&wanted).problem(404, "").await;

    let status = || farm.call(ADMIN, &format!("GET /jobs/{job}"));
    assert_eq!(status().value::<JobStatus>(200).await.classes.passed, 0);
    let request = owner.call(&format!("POST /jobs/{job}/files")).json(&wanted);
    let bytes = request.reply(200).await.bytes().await.unwrap();
    assert!(bytes.ends_with(b"private"));
    report(&owner).reply(200).await;
    assert_eq!(status().value::<JobStatus>(200).await.classes.passed, 1);
}

#[tokio::test]
async fn a_key_works_only_with_the_token_that_registered_it() {
    let farm = Solo::start(&[]).await;
    let Welcome { id, key } = Agent::register(&farm).await.welcome;
    let (_, other) = farm.new_token("agent").await;
    let leave = |secret| farm.call(secret, &format!("DELETE /agents/{id}"));
    leave(AGENT).problem(400, AGENT_KEY_HEADER).await;
    (leave(&other).header(AGENT_KEY_HEADER, &key))
        .problem(404, "agent")
        .await;
    leave(AGENT).header(AGENT_KEY_HEADER, &key).reply(204).await;
}

#[tokio::test]
async fn another_protocol_is_refused_whatever_else_it_says() {
    let farm = Solo::start(&[]).await;
    let hello = json!({ "slots": { "small": 2 }, "protocol": 977 });
    let request = farm.call(AGENT, "POST /agents").json(&hello);
    let problem = request.problem(400, "protocol").await;
    assert!(problem.detail.contains("977"), "{problem:?}");
}

#[tokio::test]
async fn an_admin_drains_an_agent_and_lets_it_work_again() {
    let farm = Solo::start(&[]).await;
    let id = Agent::register(&farm).await.welcome.id;
    for (method, state) in [("PUT", AgentState::Drained), ("DELETE", AgentState::Idle)] {
        let request = farm.call(ADMIN, &format!("{method} /agents/{id}/drain"));
        request.reply(204).await;
        let agents: Page<AgentStatus> = farm.call(ADMIN, "GET /agents").value(200).await;
        assert_eq!(agents.items[0].state, state);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_agents_register_at_once() {
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
    let database = POSTGRES.new_database();
    let farm = Solo::start(&["--database-url", &database]).await;
    // A slow machine may ask some to try again, which real agents do.
    let register = async |_| {
        let request = || farm.call(AGENT, "POST /agents").json(&hello()).send();
        while request().await.unwrap().status() == 503 {}
    };
    join_all((0..1000).map(register)).await;
    let request = farm.call(ADMIN, "GET /agents?limit=1000");
    let agents: Page<AgentStatus> = request.value(200).await;
    assert_eq!(agents.items.len(), 1000);
}
