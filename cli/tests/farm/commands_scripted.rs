//! `furrow wait` against a coordinator that answers from a script, as no sound one would.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use furrow_protocol::Digest;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Run, files_under, furrow};

const OK: &str = "200 OK";

/// Gives the answers in turn, each on a connection of its own, after those that describe a job of one
/// class. Also gives the paths that were asked for after those, and how many files were written.
fn wait_with(answers: Vec<(&'static str, String)>) -> (Run, Vec<String>, usize) {
    let counts = json!({"passed": 0, "failed": 0, "skipped": 0});
    let status = json!({
        "id": 1, "project": "", "label": "", "priority": 0, "state": "running",
        "submitted_at": "", "planned": 1, "classes": counts, "tests": counts,
    });
    let submission = json!({"job": {"suites": [{"classes": [{"name": "ATest"}]}]}});
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (note, asked) = mpsc::channel();
    std::thread::spawn(move || {
        let mut answers = answers.into_iter();
        for mut connection in listener.incoming().flatten() {
            let lines = BufReader::new(&connection).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
            let path = head.first().and_then(|it| it.split(' ').nth(1));
            let (status, body) = match path.and_then(|it| it.strip_prefix("/api/v1/jobs/1")) {
                Some("") => (OK, status.to_string()),
                Some("/submission") => (OK, submission.to_string()),
                _ => {
                    drop(note.send(path.unwrap_or_default().to_owned()));
                    answers.next().unwrap_or(("404 Not Found", String::new()))
                }
            };
            drop(write!(
                connection,
                "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}"
            ));
        }
    });
    let dir = TempDir::new().unwrap();
    let mut wait = furrow(&dir.path().join("home"));
    wait.args(["wait", "1", "--json", "--farm", &url, "--outputs"]);
    let run = Run::of(wait.arg(dir.path().join("a/b")).env("FURROW_TOKEN", "any"));
    (
        run,
        asked.try_iter().collect(),
        files_under(dir.path()).len(),
    )
}

fn stream(events: &[(u64, &Value)]) -> (&'static str, String) {
    let frames = events.iter();
    let frames = frames.map(|(id, event)| format!("id: {id}\ndata: {event}\n\n"));
    (OK, frames.collect())
}

fn finished(outcome: &str) -> Value {
    let test =
        json!({"class": "ATest", "name": "a", "status": outcome, "duration_us": 1, "output": {}});
    let run = json!({"tests": [test], "ending": "completed", "started_at_us": 0, "duration_us": 1, "output": {}});
    json!({"type": "finished", "suite": 0, "class": "ATest", "outcome": outcome, "run": run})
}

fn ended(state: &str) -> Value {
    json!({"type": "ended", "state": state, "usage": {"jvms_used": 1}, "outputs_are_whole": true})
}

#[test]
fn a_stream_is_resumed_and_a_repeated_event_counts_once() {
    let (passed, end) = (finished("passed"), ended("passed"));
    let (run, asked, _) = wait_with(vec![
        stream(&[(1, &passed)]),
        ("503 Service Unavailable", String::new()),
        stream(&[(1, &passed), (2, &end)]),
    ]);
    assert_eq!(run.expect_status(0).json["tests"], 1);
    assert_eq!(
        asked,
        [0, 1, 1].map(|it| format!("/api/v1/jobs/1/events?after={it}"))
    );
}

#[test]
fn a_run_is_green_only_if_the_results_and_the_state_agree() {
    let (passed, failed) = (finished("passed"), finished("failed"));
    for events in [
        &[(1, &ended("passed"))][..],
        &[(1, &passed)],
        &[(1, &passed), (2, &ended("failed"))],
        &[(1, &passed), (2, &ended("running"))],
        &[(1, &passed), (3, &ended("passed"))],
        &[(1, &failed), (2, &ended("passed"))],
    ] {
        let (run, ..) = wait_with(vec![stream(events)]);
        assert_eq!(
            run.expect_status(3).json["outcome"],
            "unfinished",
            "{events:?}"
        );
    }
}

#[test]
fn an_output_with_a_wrong_digest_or_path_is_not_written() {
    for (path, contents, status) in [("/x", "data", 0), ("/x", "date", 3), ("/../x", "data", 3)] {
        let output =
            json!({"type": "output", "path": path, "size": 4, "digest": Digest::of(b"data")});
        let events = stream(&[
            (1, &finished("passed")),
            (2, &output),
            (3, &ended("passed")),
        ]);
        let (run, _, written) = wait_with(vec![events, (OK, contents.to_owned())]);
        run.expect_status(status);
        assert_eq!(written, usize::from(status == 0));
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let redirect = "307 Temporary Redirect\r\nlocation: /elsewhere";
    let (run, asked, _) = wait_with(vec![(redirect, String::new())]);
    assert!(run.expect_status(3).text.contains("307"));
    assert_eq!(asked.len(), 1);
}
