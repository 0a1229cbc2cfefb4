//! Submitting, listing and following jobs.

use furrow_protocol::*;
use reqwest::RequestBuilder;
use serde_json::Value;

use crate::actor::{Agent, submission};
use crate::replica::{ADMIN, Expect, Solo};

async fn events(request: RequestBuilder) -> Vec<(u64, Value)> {
    parse_events(&request.reply(200).await.text().await.unwrap())
}

fn parse_events(stream: &str) -> Vec<(u64, Value)> {
    let values = |name| stream.lines().filter_map(move |it| it.strip_prefix(name));
    let ids = values("id: ").map(|it| it.parse().unwrap());
    ids.zip(values("data: ").map(|it| it.parse().unwrap()))
        .collect()
}

#[tokio::test]
async fn a_key_makes_one_job_for_each_token() {
    let farm = Solo::start(&[]).await;
    let (_, other) = farm.new_token("submit").await;
    let post = |secret, key, class| {
        let request = farm.call(secret, "POST /jobs").json(&submission(&[class]));
        request.header("Idempotency-Key", key)
    };
    let reply = post(ADMIN, "build-7", "ATest").reply(201).await;
    let location = reply.headers()["location"].clone();
    let first: JobStatus = reply.json().await.unwrap();
    assert_eq!(location, format!("/api/v1/jobs/{}", first.id));

    let again: JobStatus = post(ADMIN, "build-7", "ATest").value(200).await;
    assert_eq!(again.id, first.id);
    post(ADMIN, "build-7", "BTest").problem(422, "key").await;
    let theirs: JobStatus = post(&other, "build-7", "ATest").value(201).await;
    assert_ne!(theirs.id, first.id);
    post(ADMIN, "", "ATest")
        .problem(400, "Idempotency-Key")
        .await;
}

#[tokio::test]
async fn a_job_cannot_use_what_another_token_uploaded() {
    let farm = Solo::start(&[]).await;
    let (_, other) = farm.new_token("submit").await;
    let mut job = submission(&["ATest"]);
    job.listings = vec![farm.upload(ADMIN, b"private").await];
    let request = farm.call(&other, "POST /jobs").json(&job);
    assert_eq!(request.problem(409, "").await.missing, job.listings);
}

#[tokio::test]
async fn pages_hold_each_job_once_while_more_arrive() {
    let farm = Solo::start(&[]).await;
    let mut wanted = Vec::new();
    for label in [
        "a&b é", "other", "a&b é", "a&b é", "other", "a&b é", "a&b é",
    ] {
        let mut job = submission(&["ATest"]);
        job.label = label.to_owned();
        let id = farm.submit(ADMIN, &job).await;
        if label != "other" {
            wanted.insert(0, id);
        }
    }
    let (mut seen, mut cursor) = (Vec::new(), None);
    for size in [2, 2, 1] {
        let request = farm.call(ADMIN, "GET /jobs?limit=2&project=shop&state=queued");
        let request = request.query(&[("label", Some("a&b é")), ("cursor", cursor.as_deref())]);
        let page: Page<JobStatus> = request.value(200).await;
        assert_eq!(page.items.len(), size);
        seen.extend(page.items.iter().map(|it| it.id));
        cursor = page.next;
        let mut newer = submission(&["ATest"]);
        newer.label = "a&b é".to_owned();
        farm.submit(ADMIN, &newer).await;
    }
    assert_eq!((seen, cursor), (wanted, None));
}

#[tokio::test]
async fn a_stream_follows_a_job_and_resumes_anywhere() {
    let farm = Solo::start(&[]).await;
    let job = farm.submit(ADMIN, &submission(&["ATest", "BTest"])).await;
    let stream = |query: &str| farm.call(ADMIN, &format!("GET /jobs/{job}/events{query}"));
    let live = stream("").reply(200).await;
    Agent::register(&farm).await.work().await;

    let all = parse_events(&live.text().await.unwrap());
    assert!(all.iter().map(|it| it.0).eq(1..=all.len() as u64));
    assert_eq!(all[0].1["type"], "planned");
    assert_eq!(all.last().unwrap().1["state"], "passed");
    for after in 0..=all.len() {
        assert_eq!(
            events(stream(&format!("?after={after}"))).await,
            all[after..]
        );
        // A browser that reconnects keeps its first URL, and adds the header.
        let resumed = stream("?after=1").header("Last-Event-ID", after);
        assert_eq!(events(resumed).await, all[after..]);
    }
    assert_eq!(events(stream("?after=4000000000")).await, []);
    (farm.call(ADMIN, "GET /jobs/999/events"))
        .problem(404, "job")
        .await;
}

#[tokio::test]
async fn only_the_owner_or_an_admin_cancels_or_reruns() {
    let farm = Solo::start(&[]).await;
    let (_, owner) = farm.new_token("submit").await;
    let (_, other) = farm.new_token("submit").await;
    let job = farm
        .submit(&owner, &submission(&["ATest", "BrokenTest"]))
        .await;
    let act = |secret, job: i64, verb: &str| farm.call(secret, &format!("POST /jobs/{job}/{verb}"));
    let wait = |job: i64| farm.call(&other, &format!("GET /jobs/{job}?wait=600"));
    act(&other, job, "cancel")
        .problem(403, "another token")
        .await;
    act(&owner, job, "rerun").problem(409, "").await;

    let agent = Agent::register(&farm).await;
    let (ended, ()) = tokio::join!(wait(job).value::<JobStatus>(200), agent.work());
    assert_eq!(ended.state, JobState::Failed);
    let request = farm.call(&other, "GET /tests?class=BrokenTest&status=failed");
    let history: Page<TestRecord> = request.value(200).await;
    assert_eq!(history.items.len(), 1);
    let request = farm.call(&other, "GET /failed-classes?project=shop");
    assert_eq!(
        request.value::<Vec<ClassKey>>(200).await[0].class,
        "BrokenTest"
    );

    act(&other, job, "rerun")
        .problem(403, "another token")
        .await;
    for canceller in [&owner, ADMIN] {
        let rerun: JobStatus = act(&owner, job, "rerun").value(201).await;
        assert_eq!((rerun.rerun_of, rerun.planned), (Some(job), 1));
        act(canceller, rerun.id, "cancel").reply(200).await;
        let ended: JobStatus = wait(rerun.id).value(200).await;
        assert_eq!(ended.state, JobState::Cancelled);
    }
}

#[tokio::test]
async fn only_the_agent_on_a_job_sees_its_secrets() {
    const SECRET: &str = "hunter2";
    let farm = Solo::start(&[]).await;
    let mut job = submission(&["BrokenTest"]);
    let launch = &mut job.job.suites[0].launch;
    launch.jvm_args.push(format!("-Dflag.password={SECRET}"));
    (launch.properties).insert("db.password".to_owned(), SECRET.to_owned());
    (launch.environment).insert("API_KEY".to_owned(), Some(SECRET.to_owned()));
    let job = farm.submit(ADMIN, &job).await;
    let text = async |request: RequestBuilder| request.reply(200).await.text().await.unwrap();

    let agent = Agent::register(&farm).await;
    agent.ask_for_work().reply(200).await;
    let briefing = || agent.call(&format!("GET /jobs/{job}"));
    assert_eq!(text(briefing()).await.matches(SECRET).count(), 3);
    agent.work().await;
    briefing().problem(404, "").await;

    for part in ["", "/submission", "/events", "/summary", "/outputs"] {
        let shown = text(farm.call(ADMIN, &format!("GET /jobs/{job}{part}"))).await;
        assert!(!shown.contains(SECRET), "{shown}");
        assert_eq!(shown.matches(MASK).count() == 3, part == "/submission");
    }
}
