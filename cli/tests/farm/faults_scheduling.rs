//! What becomes of work when agents die, and when jobs compete for them.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::time::Instant;

use crate::faults_checks::{check, read_events};
use crate::faults_rig::wait_for;
use crate::faults_suite::Suite;
use crate::harness::{Farm, Server};

/// Each class of a run reports here as it begins, and waits until its [`Arrival`] is dropped.
struct Gate(TcpListener);

struct Arrival {
    class: String,
    fork: String,
    _connection: TcpStream,
}

impl Gate {
    /// Starts `furrow run` in the background.
    fn run(farm: &Farm, suite: &Suite) -> (Self, Server) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let gate = format!("--jvm-arg=-Dgate={}", listener.local_addr().unwrap().port());
        let flags = [&gate, "--jvm-arg=-Dfork=${surefire.forkNumber}"];
        let client = Server::spawn(farm.run_command(&suite.corpus, &flags));
        (Self(listener), client)
    }

    fn poll(&self) -> Option<Arrival> {
        let (connection, _) = self.0.accept().ok()?;
        let line = BufReader::new(&connection).lines().next()?.ok()?;
        let (class, fork) = line.split_once(' ').unwrap();
        Some(Arrival {
            class: class.to_owned(),
            fork: fork.to_owned(),
            _connection: connection,
        })
    }

    fn next(&self) -> Arrival {
        wait_for("a class to begin", || self.poll())
    }
}

/// Checks the farm's only job, and gives the number of classes that were given up.
fn check_only_job(farm: &Farm, suite: &Suite, client: &mut Server) -> usize {
    let (run, reports) = (client.finish(), suite.corpus.path("reports"));
    check(
        farm,
        newest_job(farm),
        &run,
        &reports,
        suite.expected(false),
    )
}

fn newest_job(farm: &Farm) -> i64 {
    farm.get("/jobs")["items"][0]["id"].as_i64().unwrap()
}

#[test]
fn work_on_a_killed_agent_resumes_on_another() {
    let (farm, suite) = (Farm::start(), Suite::plain(1));
    let mut first = farm.agent(&["--name", "doomed"]);
    let (gate, mut client) = Gate::run(&farm, &suite);
    let _interrupted = gate.next();
    let _second = farm.agent(&[]);

    first.kill();
    let killed = Instant::now();
    drop(gate.next());
    println!("the class began again after {:.1?}", killed.elapsed());

    assert_eq!(check_only_job(&farm, &suite, &mut client), 0);
    assert!(client.log().contains("doomed"), "{}", client.log());
}

#[test]
fn a_class_that_kills_every_agent_ends_as_an_error_and_spares_the_rest() {
    let (farm, suite) = (Farm::with(&["--lease", "2s"]), Suite::plain(4));
    let mut agent = farm.agent(&[]);
    let (gate, mut client) = Gate::run(&farm, &suite);
    let mut deaths = 0;
    wait_for("the run to end", || {
        if let Some(_killer) = gate.poll().filter(|it| it.class == "C001Test") {
            deaths += 1;
            agent.restart();
        }
        (!client.is_running()).then_some(())
    });

    assert!((2..10).contains(&deaths), "{deaths} agents died");
    assert_eq!(check_only_job(&farm, &suite, &mut client), 1);
    assert_eq!(client.finish().outcomes()["paced.C001Test"], "failed");
}

#[test]
fn a_small_job_ends_while_a_large_one_runs() {
    let (farm, large, small) = (Farm::start(), Suite::plain(200), Suite::plain(2));
    let _agents = [farm.agent(&[]), farm.agent(&[])];
    let slowly = ["--jvm-arg=-Dpause=1000"];
    let mut client = Server::spawn(farm.run_command(&large.corpus, &slowly));
    wait_for("both agents to be busy", || {
        let page = farm.get("/agents");
        (0..2)
            .all(|it| page["items"][it]["state"] == "busy")
            .then_some(())
    });
    let job = newest_job(&farm);

    assert_eq!(farm.run(&small.corpus, &[]).expect_clean().json["tests"], 2);
    assert_eq!(farm.get(&format!("/jobs/{job}"))["state"], "running");

    let cancel = farm.call("POST", &format!("/jobs/{job}/cancel"));
    cancel.send().expect_status(200);
    assert_ne!(client.finish().status, 0);
    assert_eq!(
        read_events(&farm, job).last().unwrap()["state"],
        "cancelled"
    );
}

#[test]
fn classes_that_run_at_once_have_different_fork_numbers() {
    let (farm, suite) = (Farm::start(), Suite::plain(4));
    let _agents = [(); 2].map(|()| farm.agent(&["--workers", "2"]));
    let (gate, mut client) = Gate::run(&farm, &suite);

    let running = [(); 4].map(|()| gate.next());
    let forks: BTreeSet<_> = running.iter().map(|it| it.fork.as_str()).collect();
    assert_eq!(forks, ["1", "2", "3", "4"].into());

    drop(running);
    assert_eq!(check_only_job(&farm, &suite, &mut client), 0);
}
