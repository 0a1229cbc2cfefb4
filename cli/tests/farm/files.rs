//! Files over HTTP, and the store behind them, as an operator meets it.

use std::fs;
use std::process::Command;

use furrow_protocol::Digest;
use furrow_testbed::S3;
use serde_json::{Value, json};

use crate::harness::{Call, Farm, Server, metric, wrapped};
use crate::support::{Corpus, Run, eventually, files_under};

fn put(farm: &Farm, kind: &str, named: &[u8], sent: &[u8]) -> Call {
    let call = farm.call("PUT", &format!("/{kind}/{}", Digest::of(named)));
    call.body("application/octet-stream", sent)
}

fn missing(farm: &Farm, token: &str, contents: &[&[u8]]) -> usize {
    let digests = Vec::from_iter(contents.iter().map(|it| Digest::of(it)));
    let call = farm.call("POST", "/files/missing").token(token);
    let reply = call.json(&json!({ "digests": digests })).send();
    let reply = reply.expect_status(200).json();
    reply["digests"].as_array().unwrap().len()
}

fn listing(path: &str, content: &[u8]) -> Vec<u8> {
    let file = json!({ "digest": Digest::of(content), "size": content.len() });
    (json!([{ "path": path, "kind": { "file": file } }]).to_string()).into()
}

fn peak_kib(server: &Server) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"));
    line.unwrap().trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn curl_uploads_files_and_listings() {
    let farm = Farm::start();
    let admin = &farm.tokens.admin;
    put(&farm, "files", b"a", b"b").send().expect_status(422);
    put(&farm, "files", b"a", b"a").send().expect_status(204);
    assert_eq!(missing(&farm, admin, &[b"a", b"b", b""]), 2);
    assert_eq!(missing(&farm, &farm.tokens.submit, &[b"a"]), 1);

    let listed = listing("/shop/b", b"b");
    let refusal = put(&farm, "listings", &listed, &listed).send();
    let refusal = refusal.expect_status(409).json();
    assert_eq!(refusal["missing"], json!([Digest::of(b"b")]));
    let batch = |parts: &[(&str, &str)]| {
        let add = |call: Call, (named, sent): &(&str, &str)| {
            let part = format!("{}={sent}", Digest::of(named.as_bytes()));
            call.curl(&["--form-string", &part])
        };
        parts.iter().fold(farm.call("POST", "/files"), add).send()
    };
    batch(&[("b", "b"), ("c", "d")]).expect_status(422);
    assert_eq!(missing(&farm, admin, &[b"b"]), 1);
    batch(&[("b", "b"), ("", ""), ("b", "b")]).expect_status(204);
    assert_eq!(missing(&farm, admin, &[b"a", b"b", b""]), 0);
    let accepted = put(&farm, "listings", &listed, &listed).send();
    accepted.expect_status(204);
    let escaping = listing("/shop/../../b", b"b");
    let refusal = put(&farm, "listings", &escaping, &escaping).send();
    assert!(refusal.expect_status(422).text().contains("/shop/../../b"));

    let unframed = farm.call("POST", "/files").json(&Value::Null).send();
    unframed.expect_status(415);
    let hits = r#"furrow_file_lookups_total{result="hit"}"#;
    assert_eq!(metric(&farm.coordinators[0], hits), 4.0);
}

#[test]
fn a_large_file_passes_through_little_memory() {
    let farm = Farm::start();
    let content = vec![7; 200 << 20];
    let before = peak_kib(&farm.coordinators[0]);
    let reply = put(&farm, "files", &content, &content).send();
    reply.expect_status(204);
    let growth = peak_kib(&farm.coordinators[0]) - before;
    assert!(growth < 64 << 10, "{growth} KiB");
}

#[test]
fn a_full_disk_is_told_and_keeps_nothing_of_the_upload() {
    let mut farm = Farm::empty();
    fs::create_dir(farm.path("files")).unwrap();
    let mut small_disk = Command::new("bwrap");
    small_disk.args(["--unshare-pid", "--die-with-parent", "--dev-bind", "/", "/"]);
    small_disk.args(["--proc", "/proc", "--size", "12000000", "--tmpfs"]);
    small_disk.arg(farm.path("files"));
    let command = wrapped(small_disk, &farm.coordinator_command(&[]));
    farm.adopt_coordinator(Server::coordinator(command));
    let upload = |megabytes: usize| {
        let content = vec![0; megabytes * 1_000_000];
        put(&farm, "files", &content, &content).send()
    };
    // One fails in its last part, and one before that.
    for megabytes in [13, 18] {
        assert!(upload(megabytes).expect_status(507).text().contains("full"));
    }
    eventually("the room was free again", || upload(11).status == 204);
    upload(2).expect_status(507);
}

#[test]
fn a_replica_with_another_folder_refuses_to_start() {
    let farm = Farm::start();
    let mut replica = farm.coordinator_command(&[]);
    let refusal = Run::of(replica.env("FURROW_FILES", farm.path("elsewhere")));
    let said = refusal.expect_status(2).text;
    assert!(said.contains("need the same --files"), "{said}");
}

#[test]
fn a_store_that_was_wiped_fails_one_run_and_no_more() {
    let corpus = Corpus::compile(&["farm/verdicts"], 17, "junit5");
    let farm = Farm::start();
    let run = || {
        // A new agent has nothing in its cache.
        let _agent = farm.agent(&[]);
        farm.run(&corpus, &["--test", "Sound1Test"])
    };
    let detached = farm.run(&corpus, &["--test", "Sound1Test", "--detach"]);
    detached.expect_status(0);
    farm.call("POST", "/jobs/1/cancel")
        .send()
        .expect_status(200);
    let mut objects = files_under(&farm.path("files"));
    objects.retain(|it| !it.ends_with("marker"));
    assert!(!objects.is_empty());
    objects.iter().for_each(|it| fs::remove_file(it).unwrap());
    let failed = run();
    assert!(failed.text.contains("submit it again"), "{}", failed.text);
    assert_eq!(failed.json["outcome"], "unfinished");
    run().expect_clean();
}

#[test]
fn replicas_share_a_bucket() {
    let (bucket, mut farm) = (S3::start(), Farm::empty());
    for _ in 0..2 {
        let mut command = farm.coordinator_command(&["--files", &bucket.url()]);
        command.envs(bucket.environment());
        farm.adopt_coordinator(Server::coordinator(command));
    }
    let _agent = farm.agent(&[]);
    farm.url = farm.coordinators[1].url();
    let corpus = Corpus::compile(&["farm/verdicts"], 17, "junit5");
    farm.run(&corpus, &["--test", "Sound1Test"]).expect_clean();
    let bytes = |replica: usize, direction: &str| {
        let series = format!(r#"furrow_file_bytes_total{{direction="{direction}"}}"#);
        metric(&farm.coordinators[replica], &series)
    };
    assert_eq!([bytes(0, "upload"), bytes(1, "download")], [0.0; 2]);
    assert!(bytes(0, "download") >= bytes(1, "upload"));
    assert!(!farm.path("files").exists());
}
