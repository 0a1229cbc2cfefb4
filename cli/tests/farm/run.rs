//! `furrow run --farm` beside a local run.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Farm, Server};
use crate::support::{Corpus, Run, eventually, files_under};

pub fn verdicts() -> Corpus {
    Corpus::compile(&["farm/verdicts"], 17, "junit5")
}

/// The parts of a run's JSON that do not depend on how long it took, or how it was started.
pub fn results(run: &Run) -> Vec<Value> {
    let mut results = ["outcome", "end", "tests", "failed", "skipped"]
        .map(|it| run.json[it].clone())
        .to_vec();
    for entry in run.list("classes").iter().chain(run.list("failures")) {
        let mut entry = entry.as_object().unwrap().clone();
        entry.retain(|name, _| name != "seconds" && name != "rerun");
        results.push(entry.into());
    }
    results
}

/// Every node of the XML reports, without times. The reports are removed.
pub fn take_reports(corpus: &Corpus) -> Vec<String> {
    let mut nodes = Vec::new();
    for file in files_under(&corpus.path("reports")) {
        nodes.push(file.display().to_string());
        let xml = fs::read_to_string(&file).unwrap();
        for node in roxmltree::Document::parse(&xml).unwrap().descendants() {
            let attributes = node
                .attributes()
                .filter(|it| !it.name().starts_with("time"));
            let attributes = Vec::from_iter(attributes.map(|it| (it.name(), it.value())));
            nodes.push(format!(
                "{:?} {attributes:?} {:?}",
                node.tag_name(),
                node.text()
            ));
        }
        fs::remove_file(file).unwrap();
    }
    nodes
}

/// A run in the background, once a class of it has its verdict.
fn under_way(farm: &Farm, corpus: &Corpus, arguments: &[&str]) -> Server {
    let slow = ["--test", "Sound*", "--jvm-arg=-Dpause=1500"];
    let run = Server::spawn(farm.run_command(corpus, &[&slow, arguments].concat()));
    eventually("a class passed", || run.log().contains("PASS"));
    run
}

#[test]
fn a_farm_gives_the_results_reports_and_status_of_a_local_run() {
    let (farm, corpus) = (Farm::start(), verdicts());
    let _agent = farm.agent(&[]);
    let local = corpus.run(&["--workers", "1"]).expect_status(1);
    let local_reports = take_reports(&corpus);
    let remote = farm.run(&corpus, &[]).expect_status(1);
    assert_eq!(results(&remote), results(&local));
    assert_eq!(take_reports(&corpus), local_reports);
    assert!(
        remote.text.contains("said <this> & that"),
        "{}",
        remote.text
    );

    corpus.forget_history();
    let failed = farm.run(&corpus, &["--failed"]).expect_status(1);
    assert_eq!(
        failed.outcomes(),
        [("verdicts.BrokenTest", "failed")].into()
    );
    farm.run(&corpus, &["--test", "Sound1Test#absent"])
        .expect_status(2);
    let refused = farm
        .run(&corpus, &["--jvm-arg=-XX:+NoSuchFlag"])
        .expect_status(2);
    assert!(refused.text.contains("NoSuchFlag"), "{}", refused.text);
}

#[test]
fn tests_get_the_submitters_locale_and_only_the_variables_that_are_named() {
    let (farm, corpus) = (
        Farm::start(),
        Corpus::compile(&["farm/surroundings"], 17, "junit5"),
    );
    let mut agent = farm.agent_command(&[]);
    agent.env("TZ", "America/Lima").env("LC_ALL", "C.UTF-8");
    let _agent = Server::agent(agent);
    let seen_by = |mut command: std::process::Command| {
        command.args(["--env", "NAMED", "--fetch", "seen"]);
        command.env("FURROW_TOKEN", &farm.tokens.submit);
        command.envs([
            ("TZ", "Asia/Tokyo"),
            ("LC_ALL", "C"),
            ("NAMED", "1"),
            ("UNNAMED", "2"),
        ]);
        command.env("JAVA_TOOL_OPTIONS", "-Duser.language=tr -Duser.country=CY");
        command.arg("--jvm-arg=-Duser.country=TR");
        Run::of(&mut command).expect_status(0);
        let seen = fs::read_to_string(corpus.path("seen/facts.txt")).unwrap();
        fs::remove_dir_all(corpus.path("seen")).unwrap();
        seen
    };
    let common = "locale tr_TR\nzone Asia/Tokyo\ncharset US-ASCII\ntoken null\nnamed 1\n";
    assert_eq!(
        seen_by(farm.run_command(&corpus, &[])),
        format!("{common}unnamed null\n")
    );
    assert!(!corpus.path("litter.txt").exists());
    assert_eq!(seen_by(corpus.command(&[])), format!("{common}unnamed 2\n"));
}

#[test]
fn a_run_outlives_its_coordinator_or_says_how_to_pick_the_job_up() {
    let (mut farm, corpus) = (Farm::start(), verdicts());
    let _agent = farm.agent(&[]);
    let mut patient = under_way(&farm, &corpus, &[]);
    farm.coordinators[0].restart();
    let patient = patient.finish().expect_status(0);
    assert_eq!(patient.json["tests"], 3);
    assert_eq!(
        patient.text.matches("PASS [").count(),
        3,
        "{}",
        patient.text
    );

    let mut hasty = under_way(&farm, &corpus, &["--patience", "1s"]);
    farm.coordinators[0].kill();
    let hasty = hasty.finish().expect_status(3);
    assert_eq!(hasty.json["outcome"], "unfinished");
    assert!(
        hasty.text.contains("furrow wait 2 --farm"),
        "{}",
        hasty.text
    );
    farm.coordinators[0].restart();
    let waited = Run::of(&mut farm.command(&["wait", "2", "--json"])).expect_status(0);
    assert_eq!(results(&waited), results(&patient));
}

#[test]
fn a_job_that_no_agent_matches_says_why_and_an_interrupt_cancels_it() {
    let (farm, mut corpus) = (Farm::start(), verdicts());
    let _agent = farm.agent(&[]);
    let library = corpus.path("testcontainers-1.20.jar");
    fs::copy(corpus.class_path.split(':').nth(1).unwrap(), &library).unwrap();
    corpus.class_path += &format!(":{}", library.display());
    for (id, flags, lack) in [
        (1, &[][..], "docker"),
        (2, &["--docker=false", "--jdk", "99"], "99"),
    ] {
        let mut run = Server::spawn(farm.run_command(&corpus, flags));
        let says_why = |line: &str| line.contains("Waiting") && line.contains(lack);
        eventually("it said why", || run.log().lines().any(says_why));
        run.signal(Signal::INT);
        assert_eq!(run.finish().expect_status(130).json["end"], "interrupted");
        assert_eq!(
            farm.get(&format!("/jobs/{id}?wait=30"))["state"],
            "cancelled"
        );
    }
    farm.run(&corpus, &["--docker=false", "--test", "Sound1Test"])
        .expect_status(0);
}

#[test]
fn a_wrong_address_or_token_is_one_clear_error() {
    let (farm, corpus) = (Farm::start(), verdicts());
    let refusal = |command: &mut std::process::Command, status, words| {
        let run = Run::of(command).expect_status(status);
        assert!(run.text.contains(words), "{}", run.text);
        assert_eq!(run.json["outcome"], "unfinished");
    };
    let command = || farm.run_command(&corpus, &[]);
    refusal(command().env_remove("FURROW_TOKEN"), 2, "FURROW_TOKEN");
    refusal(
        command().env("FURROW_TOKEN", "not a token at all"),
        2,
        "401",
    );
    refusal(command().env("FURROW_TOKEN", &farm.tokens.read), 2, "403");
    let closed = format!("http://127.0.0.1:{}", furrow_testbed::free_port());
    let began = std::time::Instant::now();
    let mut away = corpus.command(&["--farm", &closed, "--patience", "1s"]);
    refusal(away.env("FURROW_TOKEN", "any"), 3, &closed);
    assert!(began.elapsed() < Duration::from_secs(9));

    for (text, words) in [
        (format!("farm = '{}'", farm.url), "only --farm"),
        (
            "[farm]\nsend = ['../*']".to_owned(),
            "leads out of the project",
        ),
        ("[farm]\nenv = ['HOME']".to_owned(), "only --env"),
    ] {
        fs::write(corpus.path("furrow.toml"), text).unwrap();
        let run = Run::of(&mut command()).expect_status(2);
        assert!(run.text.contains(words), "{}", run.text);
    }
    assert_eq!(farm.get("/jobs")["items"], serde_json::json!([]));
}
