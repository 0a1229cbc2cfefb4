//! The commands beside `run`.

use std::fs;
use std::process::Command;

use crate::harness::{Farm, Server};
use crate::run::{results, take_reports, verdicts};
use crate::support::{Corpus, Run, eventually, files_under};

/// The command as the user who submitted `corpus` would give it.
fn at_home(farm: &Farm, corpus: &Corpus, arguments: &[&str]) -> Run {
    Run::of(
        farm.command(arguments)
            .env("FURROW_HOME", corpus.path("home")),
    )
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn wait_gives_what_the_run_would_have_and_rerun_repeats_the_failures() {
    let (farm, corpus) = (Farm::start(), verdicts());
    let _agent = farm.agent(&[]);
    let run = farm.run(&corpus, &[]).expect_status(1);
    let reports = take_reports(&corpus);

    let mut detach = farm.command(&[
        "run",
        "--detach",
        "--label",
        "main\u{1b}[2J",
        "--priority",
        "-3",
    ]);
    detach.args([
        "--classpath",
        &corpus.class_path,
        "--tests",
        "classes",
        "--reports",
        "reports",
    ]);
    detach
        .current_dir(corpus.dir.path())
        .env("FURROW_HOME", corpus.path("home"));
    assert_eq!(printed(detach.env("JAVA_HOME", &corpus.java_home)), "2\n");
    let waited = at_home(&farm, &corpus, &["wait", "2", "--json"]).expect_status(1);
    assert_eq!(results(&waited), results(&run));
    assert_eq!(take_reports(&corpus), reports);

    let status = printed(&mut farm.command(&["status", "2"]));
    for words in [
        "failed",
        "-3",
        "main\\u001b[2J",
        "3 passed, 1 failed, 1 skipped",
    ] {
        assert!(status.contains(words), "{status}");
    }
    let again = at_home(&farm, &corpus, &["rerun", "2", "--json"]).expect_status(1);
    assert_eq!(again.outcomes(), [("verdicts.BrokenTest", "failed")].into());
    assert!(corpus.report("verdicts.BrokenTest").contains("<failure"));
    let latest = printed(&mut farm.command(&["status", "--limit", "2"]));
    let ids = latest.lines().map(|it| it.split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(ids), ["ID", "3", "2"]);
    Run::of(&mut farm.command(&["wait", "99"])).expect_status(2);
}

#[test]
fn wait_for_somebody_elses_job_writes_only_where_it_is_told_to() {
    let (farm, corpus) = (
        Farm::start(),
        Corpus::compile(&["farm/surroundings"], 17, "junit5"),
    );
    let _agent = farm.agent(&[]);
    farm.run(&corpus, &["--detach", "--fetch", "seen/*"])
        .expect_status(0);
    let run = Run::of(&mut farm.command(&["wait", "1"])).expect_status(0);
    assert!(
        run.text.contains("--reports") && run.text.contains("--outputs"),
        "{}",
        run.text
    );
    assert!(!corpus.path("reports").exists() && !corpus.path("seen").exists());

    let told = ["wait", "1", "--reports", "mine", "--outputs", "mine"];
    Run::of(&mut farm.command(&told)).expect_status(0);
    let written = files_under(&farm.path("mine"));
    assert!(written[0].ends_with("mine/TEST-surroundings.SurroundingsTest.xml"));
    assert!(written[1].ends_with("seen/facts.txt"), "{written:?}");

    at_home(&farm, &corpus, &["wait", "1"]).expect_status(0);
    assert!(corpus.path("seen/facts.txt").exists());
}

#[test]
fn a_cancelled_job_is_never_green() {
    let (farm, corpus) = (Farm::start(), verdicts());
    let mut run = Server::spawn(farm.run_command(&corpus, &[]));
    eventually("it was submitted", || run.log().contains("job 1"));
    printed(&mut farm.command(&["cancel", "1"]));
    let run = run.finish().expect_status(130);
    assert!(run.text.contains("job 1 was cancelled"), "{}", run.text);
    let waited = Run::of(&mut farm.command(&["wait", "1", "--json"])).expect_status(130);
    assert_eq!(waited.json["outcome"], "unfinished");
    assert_eq!(waited.list("unfinished").len(), 5);
}

#[test]
fn an_admin_makes_and_revokes_tokens_and_drains_agents() {
    let farm = Farm::start();
    let as_admin = |arguments: &[&str]| {
        printed(
            farm.command(arguments)
                .env("FURROW_TOKEN", &farm.tokens.admin),
        )
    };
    let token = as_admin(&[
        "token",
        "create",
        "--role",
        "read",
        "--name",
        "wall display",
    ]);
    assert_eq!(token.lines().count(), 1);
    fs::write(farm.path("token"), token.replace('\n', "\r\n")).unwrap();
    let list_agents = || {
        let mut command = farm.command(&["agents", "--json"]);
        Run::of(
            command
                .env_remove("FURROW_TOKEN")
                .env("FURROW_TOKEN_FILE", "token"),
        )
    };

    let agent = farm.agent(&["--label", "gpu"]);
    let id = agent.id().to_string();
    assert!(as_admin(&["agents"]).contains("gpu"));
    Run::of(&mut farm.command(&["drain", &id])).expect_status(2);
    as_admin(&["drain", &id]);
    assert_eq!(list_agents().json[0]["state"], "drained");
    as_admin(&["drain", &id, "--undo"]);
    assert_eq!(list_agents().json[0]["state"], "idle");

    let tokens = as_admin(&["token", "list"]);
    assert!(!tokens.contains(token.trim()));
    let row = tokens
        .lines()
        .find(|it| it.contains("wall display"))
        .unwrap();
    as_admin(&["token", "revoke", row.split(' ').next().unwrap()]);
    eventually("the token was refused", || list_agents().status == 2);
}
