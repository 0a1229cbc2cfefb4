//! Requests that are malformed, too large, too many or too slow.

use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::actor::{Agent, submission};
use crate::replica::{ADMIN, AGENT, Expect, POSTGRES, Replica, Solo};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

async fn send_raw(farm: &Replica, text: &str) -> TcpStream {
    let address = farm.url.strip_prefix("http://").unwrap();
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(text.as_bytes()).await.unwrap();
    socket
}

/// Announces a submission of `length` bytes, and sends none of them.
async fn announce(farm: &Replica, secret: &str, length: usize) -> TcpStream {
    let head = format!(
        "POST /api/v1/jobs HTTP/1.1\r\nHost: farm\r\nAuthorization: Bearer {secret}\r\n\
         Content-Length: {length}\r\n\r\n"
    );
    send_raw(farm, &head).await
}

async fn status_line(mut socket: TcpStream) -> String {
    let mut start = [0; 12];
    socket.read_exact(&mut start).await.unwrap();
    String::from_utf8(start.into()).unwrap()
}

#[tokio::test]
async fn a_malformed_request_gets_a_problem_that_names_the_cause() {
    let farm = Solo::start(&["--database-url", &POSTGRES.new_database()]).await;
    for (request, status, cause) in [
        ("GET /nothing", 404, "/api/v1/nothing"),
        ("PATCH /jobs", 405, "PATCH"),
        ("GET /jobs/seven", 400, "seven"),
        ("GET /jobs/9223372036854775808", 400, "9223372036854775808"),
        ("GET /jobs/9223372036854775807", 404, "job"),
        ("GET /jobs/%ff", 400, "UTF-8"),
        ("GET /jobs?state=bored", 400, "bored"),
        ("GET /jobs?limit=0", 400, "limit"),
        ("GET /jobs?limit=99999999999999999999", 400, "limit"),
        ("GET /jobs?project=a%00b", 400, "NUL"),
        ("GET /jobs?cursor=99999999999999999999", 422, "cursor"),
        (
            "GET /jobs/1/events?after=18446744073709551615",
            400,
            "after",
        ),
        ("GET /tests", 400, "class"),
        ("GET /tests?class=A&cursor=x", 422, "cursor"),
    ] {
        farm.call(ADMIN, request).problem(status, cause).await;
    }
    farm.anonymous("POST /healthz").problem(405, "POST").await;
    let reply = farm.call(ADMIN, "PATCH /tokens").reply(405).await;
    assert_eq!(reply.headers()["allow"], "POST,GET,HEAD");

    let post = || farm.call(ADMIN, "POST /tokens");
    post().body("{").problem(400, "line 1").await;
    post().body(r#"{"role":"king"}"#).problem(422, "king").await;
    let nul = json!({ "role": "read", "name": "a\0" });
    post().json(&nul).problem(422, "name").await;
    let encoded = |encoding| {
        post()
            .header("Content-Encoding", encoding)
            .body("not packed")
    };
    encoded("br").problem(415, "gzip").await;
    encoded("gzip").problem(400, "gzip").await;
    post()
        .body("\u{feff}{\"role\":\"read\"}\r\n")
        .reply(201)
        .await;

    let mut job = submission(&["ATest"]);
    job.label = "a\0".to_owned();
    farm.call(ADMIN, "POST /jobs")
        .json(&job)
        .problem(422, "label")
        .await;
}

#[tokio::test]
async fn a_size_limit_applies_after_gunzip() {
    let farm = Solo::start(&[]).await;
    let post = |size: usize| {
        let mut body = br#"{"role":"read"}"#.to_vec();
        body.resize(size, b' ');
        let request = farm.call(ADMIN, "POST /tokens").body(gzip(&body));
        request.header("Content-Encoding", "gzip")
    };
    post(1 << 20).reply(201).await;
    post((1 << 20) + 1).problem(413, "1048576").await;

    let mut large = serde_json::to_vec(&submission(&["ATest"])).unwrap();
    large.resize(3 << 20, b' ');
    farm.call(ADMIN, "POST /jobs").body(large).reply(201).await;
}

#[tokio::test]
async fn a_refusal_does_not_wait_for_the_body() {
    let farm = Solo::start(&[]).await;
    for (secret, length, status) in [
        ("unknown", 10, "401"),
        (AGENT, 10, "403"),
        (ADMIN, (64 << 20) + 1, "413"),
    ] {
        let line = status_line(announce(&farm, secret, length).await).await;
        assert_eq!(line, format!("HTTP/1.1 {status}"));
    }
    let head = format!("GET /healthz HTTP/1.1\r\nX: {}", "x".repeat(64 << 10));
    let line = status_line(send_raw(&farm, &head[..64 << 10]).await).await;
    assert_eq!(line, "HTTP/1.1 431");
}

#[tokio::test]
async fn a_request_that_stalls_is_given_up() {
    let farm = Solo::start(&[]).await;
    let silent = send_raw(&farm, "").await;
    let in_head = send_raw(&farm, "GET /healthz HTTP/1.1\r\nHo").await;
    let in_body = announce(&farm, ADMIN, 10).await;
    let packed_head = format!(
        "POST /api/v1/files HTTP/1.1\r\nHost: farm\r\nAuthorization: Bearer {ADMIN}\r\n\
         Content-Type: multipart/form-data; boundary=x\r\nContent-Encoding: gzip\r\n\
         Content-Length: 10\r\n\r\n"
    );
    let in_packed_form = send_raw(&farm, &packed_head).await;
    let given_up = async {
        for socket in [in_body, in_packed_form] {
            assert_eq!(status_line(socket).await, "HTTP/1.1 408");
        }
        for mut socket in [silent, in_head] {
            socket.read_to_end(&mut Vec::new()).await.unwrap();
        }
    };
    let outcome = tokio::time::timeout(Duration::from_secs(60), given_up).await;
    outcome.expect("each is closed after 30 seconds");
}

/// Sends until the first 429, and gives how many got through.
async fn exhaust(request: impl Fn() -> reqwest::RequestBuilder) -> usize {
    for count in 0..200 {
        let reply = request().send().await.unwrap();
        if reply.status() == 429 {
            assert_eq!(reply.headers()["retry-after"], "1");
            return count;
        }
    }
    panic!("there is no limit");
}

#[tokio::test]
async fn each_token_and_each_agent_has_its_own_rate() {
    let farm = Solo::start(&["--rate-limit", "1"]).await;
    let (_, read) = farm.new_token("read").await;
    assert!(exhaust(|| farm.call(&read, "GET /jobs")).await >= 5);
    farm.call(ADMIN, "GET /jobs").reply(200).await;

    let (eager, calm) = (Agent::register(&farm).await, Agent::register(&farm).await);
    assert!(exhaust(|| eager.call("GET /jobs/1")).await >= 5);
    calm.call("DELETE ").reply(204).await;

    tokio::time::sleep(Duration::from_secs(1)).await;
    farm.call(&read, "GET /jobs").reply(200).await;
}

#[tokio::test]
async fn a_token_has_only_so_many_streams_and_gets_them_back() {
    let farm = Solo::start(&["--stream-limit", "1"]).await;
    let job = farm.submit(ADMIN, &submission(&["ATest"])).await;
    let stream = |secret| farm.call(secret, &format!("GET /jobs/{job}/events"));
    let open = stream(ADMIN).reply(200).await;
    stream(ADMIN).problem(429, "streams").await;
    let wait = farm.call(ADMIN, &format!("GET /jobs/{job}?wait=1"));
    wait.problem(429, "streams").await;
    let (_, read) = farm.new_token("read").await;
    stream(&read).reply(200).await;

    drop(open);
    let reopened = async {
        while stream(ADMIN).send().await.unwrap().status() == 429 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let outcome = tokio::time::timeout(Duration::from_secs(30), reopened).await;
    outcome.expect("a closed stream no longer counts");
}
