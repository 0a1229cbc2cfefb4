//! The walk-through in docs/rest.md, and what only a coordinator's own process can show.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Farm, Server};
use crate::support::{Corpus, succeed};

const PAGE: &str = include_str!("../../../docs/rest.md");

/// The page's fenced blocks of one language, joined.
fn blocks(language: &str) -> String {
    let fenced = PAGE.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|it| it.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn the_walk_through_prints_what_the_page_shows() {
    let corpus = Corpus::compile(&["farm/rest"], 17, "junit5");
    let tools = corpus.java_home.join("bin");
    let mut jar = Command::new(tools.join("jar"));
    jar.args(["--create", "--file", "shop-tests.jar", "-C", "classes", "."]);
    succeed(jar.current_dir(&corpus.dir));
    let lib = corpus.path("lib");
    fs::create_dir(&lib).unwrap();
    for jar in corpus.class_path.split(':').skip(1).map(Path::new) {
        fs::copy(jar, lib.join(jar.file_name().unwrap())).unwrap();
    }
    let farm = Farm::start();
    let _agent = farm.agent(&[]);

    let mut shell = Command::new("bash");
    shell.args(["-euo", "pipefail", "-c", &blocks("sh")]);
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    shell.current_dir(&corpus.dir).env("PATH", path);
    shell.env("no_proxy", "*").env("FURROW_FARM", &farm.url);
    shell.env("FURROW_TOKEN", &farm.tokens.submit);
    let output = shell.output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaints}");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), blocks("text"));
}

#[test]
fn the_log_holds_no_secret_and_sigterm_ends_it_well() {
    let mut farm = Farm::empty();
    let mut command = farm.coordinator_command(&[]);
    command.env("FURROW_LOG", "trace");
    command.env("FURROW_AGENT_TOKEN", "a-seeded-agent-token\n");
    farm.adopt_coordinator(Server::coordinator(command));
    let hello = serde_json::json!({ "protocol": furrow_protocol::PROTOCOL_VERSION, "slots": 1, "jdks": [17] });
    let register = farm.call("POST", "/agents").json(&hello);
    let welcome = register.clone().token("a-seeded-agent-token").send();
    let welcome = welcome.expect_status(201).json();
    register.token("a-mistyped-token").send().expect_status(401);
    let misplaced = format!("/tokens/{}", farm.tokens.read);
    farm.call("DELETE", &misplaced).send().expect_status(400);

    let coordinator = &mut farm.coordinators[0];
    coordinator.signal(Signal::TERM);
    assert!(coordinator.wait().success());
    let log = coordinator.log();
    assert!(log.contains("request served"), "{log}");
    let (_, login) = farm.database_url.split_once("://").unwrap();
    let (password, _) = login.split_once(':').unwrap().1.split_once('@').unwrap();
    for secret in [
        &farm.tokens.admin,
        &farm.tokens.read,
        "a-seeded-agent-token",
        "a-mistyped-token",
        welcome["key"].as_str().unwrap(),
        password,
    ] {
        assert!(!log.contains(secret), "{secret}");
    }
}
