//! What an agent keeps between jobs: files, archives and JVMs that wait.

use std::fs;
use std::process::Command;

use crate::agent_support::*;
use crate::harness::{Farm, Server, metric};
use crate::support::{Corpus, Run, eventually, files_under, fixture, succeed};

const USED: &str = r#"furrow_agent_standby_total{result="used"}"#;
const MISSES: &str = r#"furrow_agent_cache_lookups_total{result="miss"}"#;

fn corpus() -> Corpus {
    Corpus::compile(&["farm/standby"], 17, "junit5")
}

/// Renames the edition and its class, so that the old class is gone and the rewriter has a new one.
fn edit(corpus: &Corpus, edition: &str) {
    let source = fs::read_to_string(fixture("farm/standby/Edition.java")).unwrap();
    let source = source
        .replace("first", edition)
        .replace("Edition", &format!("Edition{edition}"));
    fs::remove_dir_all(corpus.path("classes/standby")).unwrap();
    compile(corpus, &source);
}

fn compile(corpus: &Corpus, source: &str) {
    fs::write(corpus.path("Edited.java"), source).unwrap();
    let mut javac = Command::new(corpus.java_home.join("bin/javac"));
    javac.args(["-J-XX:TieredStopAtLevel=1", "-cp", &corpus.class_path, "-d"]);
    succeed(
        javac
            .arg(corpus.path("classes"))
            .arg(corpus.path("Edited.java")),
    );
}

fn wait_for_standby(agent: &Server, shifts: u32) {
    wait_for_shifts(agent, shifts);
    let has_archive = |jvm: &i32| {
        let line = fs::read_to_string(format!("/proc/{jvm}/cmdline"));
        line.is_ok_and(|it| it.contains("SharedArchiveFile"))
    };
    let started = || {
        let jvms = agent.jvms();
        let threads = |jvm| fs::read_dir(format!("/proc/{jvm}/task")).map_or(0, Iterator::count);
        jvms.iter().any(|it| has_archive(it) && threads(it) > 8)
    };
    eventually("a JVM stood by", started);
}

/// Says whether the JVM that ran the tests was older than their job.
fn ran_on_standby(corpus: &Corpus, command: &mut Command, edition: &str) -> bool {
    let uptime = fs::read_to_string("/proc/uptime").unwrap();
    let submitted = uptime.split(' ').next().unwrap().replace('.', "");
    let run = Run::of(command.args(["--fetch", "out"])).expect_clean();
    assert_eq!(
        (run.outcomes().len(), run.jvms_used()),
        (2, 1),
        "{}",
        run.text
    );
    let output = |name| fs::read_to_string(corpus.path("out").join(name)).unwrap();
    assert_eq!(output("edition"), edition);
    let started: u128 = output("started").parse().unwrap();
    fs::remove_dir_all(corpus.path("out")).unwrap();
    started <= submitted.parse().unwrap()
}

#[test]
fn a_standby_runs_the_edited_classes_and_only_its_own_kind_of_job() {
    for confinement in confinements() {
        let (farm, corpus) = (Farm::start(), corpus());
        set_mode(&farm.path(""), 0o755);
        let agent = Server::agent(confined_agent(&farm, confinement));
        let run = |arguments: &[&str]| farm.run_command(&corpus, arguments);
        assert!(!ran_on_standby(&corpus, &mut run(&[]), "first"));

        edit(&corpus, "second");
        wait_for_standby(&agent, 1);
        assert!(ran_on_standby(&corpus, &mut run(&[]), "second"));
        assert_eq!(metric(&agent, USED), 1.0);
        let shelved = files_under(&agent.home().join("agents/1/shelves"));
        let mut archives = shelved
            .iter()
            .filter(|it| it.extension().is_some_and(|it| it == "jsa"));
        assert!(archives.any(|it| it.metadata().unwrap().len() > 0));

        // The standby's archive has JUnit's own class of this name.
        compile(
            &corpus,
            "package org.opentest4j; class TestSkippedException {}",
        );
        wait_for_standby(&agent, 2);
        assert!(!ran_on_standby(&corpus, &mut run(&[]), "second"));
        fs::remove_dir_all(corpus.path("classes/org")).unwrap();

        wait_for_standby(&agent, 3);
        assert!(!ran_on_standby(&corpus, &mut run(&[]), "second"));
        wait_for_standby(&agent, 4);
        let other_flags = ["--jvm-arg=-Xmx200m"];
        assert!(!ran_on_standby(&corpus, &mut run(&other_flags), "second"));

        wait_for_standby(&agent, 5);
        let mut stranger = run(&other_flags);
        stranger.env("FURROW_TOKEN", farm.new_token("submit"));
        assert!(!ran_on_standby(&corpus, &mut stranger, "second"));
        assert_eq!(metric(&agent, USED), 1.0);
    }
}

#[test]
fn the_cache_keeps_to_its_limit_and_survives_a_restart() {
    let (farm, corpus) = (Farm::start(), corpus());
    let mut agent = farm.agent(&WITH_METRICS);
    farm.run(&corpus, &[]).expect_clean();
    let fetched = metric(&agent, MISSES);
    agent.restart();
    let mut cached = files_under(&agent.home().join("agents/1/files"));
    cached.sort_by_key(|it| it.metadata().unwrap().len());
    let jar = cached.last().unwrap();
    fs::write(jar, vec![0; jar.metadata().unwrap().len() as usize]).unwrap();
    farm.run(&corpus, &[]).expect_clean();
    // The damaged jar comes again, as may the first run's reports and their listings.
    assert!((1.0..fetched / 2.0).contains(&metric(&agent, MISSES)));
    drop(agent);

    let agent = farm.agent(&[&WITH_METRICS[..], &["--cache-size", "300k"]].concat());
    for shifts in 1..=2 {
        farm.run(&corpus, &[]).expect_clean();
        wait_for_shifts(&agent, shifts);
        let files = files_under(&agent.home().join("agents/1/files"));
        let bytes: u64 = files.iter().map(|it| it.metadata().unwrap().len()).sum();
        assert!(bytes <= 300 << 10, "{bytes}");
    }
    assert!(metric(&agent, MISSES) > fetched);
}
