//! How an agent starts, stops, and deals with its own troubles.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::agent_support::*;
use crate::harness::{Farm, Server, metric};
use crate::support::{Run, eventually, files_under, is_running};

fn wait_until_gone(processes: &[i32]) {
    eventually("the job's processes ended", || {
        !processes.iter().any(|&it| is_running(it))
    });
}

#[test]
fn a_signal_lets_the_running_class_finish_and_its_outputs_return() {
    let (farm, corpus) = (Farm::start(), confined_corpus());
    let mut agent = farm.agent(&[]);
    let mut held = Held::start(&farm, &corpus);
    let test = held.wait_for_test();
    agent.signal(Signal::TERM);
    eventually("it began to drain", || agent.log().contains("draining"));
    assert!(agent.is_running());
    drop(test);
    assert!(agent.wait().success());
    held.run.finish().expect_clean();
    assert_eq!(fs::read(corpus.path("out/held")).unwrap(), b"released");
    let agents = farm.get("/agents");
    let agents = agents["items"].as_array().unwrap();
    assert!(agents.iter().all(|it| it["state"] == "lost"), "{agents:?}");
    assert_eq!(files_under(&agent.home().join("agents/1/work")).len(), 0);
}

#[test]
fn nothing_of_a_job_outlives_a_killed_agent() {
    let (farm, corpus) = (Farm::with(&["--lease", "3s"]), confined_corpus());
    let held = Held::start(&farm, &corpus);
    for confinement in confinements() {
        let mut agent = Server::agent(confined_agent(&farm, confinement));
        let _test = held.wait_for_test();
        let processes = agent.descendants();
        agent.kill();
        wait_until_gone(&processes);
        // What it left on disk goes when it is back.
        let work = agent.home().join("agents/1/work");
        assert_ne!(files_under(&work).len(), 0);
        if Some(confinement) == confinements().last() {
            farm.call("POST", "/jobs/1/cancel")
                .send()
                .expect_status(200);
            agent.restart();
            assert_eq!(files_under(&work).len(), 0);
        }
    }
}

#[test]
fn a_second_signal_or_a_cancellation_ends_the_class_at_once() {
    let (farm, corpus) = (Farm::with(&["--lease", "3s"]), confined_corpus());
    let mut agent = farm.agent(&WITH_METRICS);
    let held = Held::start(&farm, &corpus);
    let mut test = held.wait_for_test();
    farm.call("POST", "/jobs/1/cancel")
        .send()
        .expect_status(200);
    wait_for_shifts(&agent, 1);
    assert_eq!(
        metric(&agent, r#"furrow_agent_shifts_total{ending="aborted"}"#),
        1.0
    );
    assert_eq!(test.read(&mut [0]).unwrap(), 0);

    let held = Held::start(&farm, &corpus);
    let _test = held.wait_for_test();
    let processes = agent.descendants();
    agent.signal(Signal::TERM);
    eventually("it began to drain", || agent.log().contains("draining"));
    agent.signal(Signal::INT);
    assert_eq!(agent.wait().code(), Some(3));
    wait_until_gone(&processes);
}

#[test]
fn a_confined_child_that_dies_or_falls_silent_costs_only_a_repeat() {
    let (farm, corpus) = (Farm::start(), confined_corpus());
    let agent = farm.agent(&WITH_METRICS);
    let mut held = Held::start(&farm, &corpus);
    for signal in [Signal::KILL, Signal::STOP] {
        let mut test = held.wait_for_test();
        let status = fs::read_to_string(format!("/proc/{}/status", agent.jvms()[0])).unwrap();
        let parent = status.lines().find_map(|it| it.strip_prefix("PPid:"));
        let host = Pid::from_raw(parent.unwrap().trim().parse().unwrap());
        kill_process(host.unwrap(), signal).unwrap();
        assert_eq!(test.read(&mut [0]).unwrap(), 0);
    }
    drop(held.wait_for_test());
    held.run.finish().expect_status(0);
    let troubles = r#"furrow_agent_shifts_total{ending="host_trouble"}"#;
    assert_eq!(metric(&agent, troubles), 2.0);
}

/// Passes requests on, but never the first few that hold a result. Gives its own address.
fn slow_for_results(farm: &Farm, swallowed: u32) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let target = farm.url.trim_start_matches("http://").to_owned();
    let seen = Arc::new(AtomicU32::new(0));
    let pass_on = move |mut agent: TcpStream| -> io::Result<()> {
        let mut coordinator = TcpStream::connect(&target)?;
        let (mut answers, mut back) = (coordinator.try_clone()?, agent.try_clone()?);
        thread::spawn(move || io::copy(&mut answers, &mut back));
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = agent.read(&mut buffer)? {
            let has_result =
                String::from_utf8_lossy(&buffer[..length]).contains(r#""finished":[{"#);
            if !has_result || seen.fetch_add(1, Ordering::Relaxed) >= swallowed {
                coordinator.write_all(&buffer[..length])?;
            }
        }
        coordinator.shutdown(Shutdown::Both)
    };
    thread::spawn(move || {
        for agent in listener.incoming().flatten() {
            let pass_on = pass_on.clone();
            thread::spawn(move || pass_on(agent));
        }
    });
    address
}

#[test]
fn a_report_that_takes_longer_than_a_lease_does_not_cost_the_shift() {
    let (mut farm, corpus) = (Farm::with(&["--lease", "4s"]), confined_corpus());
    let mut held = Held::start(&farm, &corpus);
    farm.url = slow_for_results(&farm, 3);
    let _agent = farm.agent(&[]);
    drop(held.wait_for_test());
    held.run.finish().expect_clean();
    assert_eq!(
        metric(&farm.coordinators[0], "furrow_lease_expiries_total"),
        0.0
    );
}

#[test]
fn it_registers_anew_when_it_is_forgotten_and_stops_when_it_is_refused() {
    let farm = Farm::start();
    let mut agent = farm.agent(&[]);
    let first = agent.id();
    assert_eq!(
        farm.get("/agents")["items"][0]["jdks"],
        serde_json::json!([17])
    );
    farm.query("DELETE FROM agents");
    eventually("it registered anew", || agent.id() != first);

    let tokens = farm.get("/tokens");
    let mut tokens = tokens.as_array().unwrap().iter();
    let token = &tokens.find(|it| it["role"] == "agent").unwrap()["id"];
    farm.call("DELETE", &format!("/tokens/{token}"))
        .send()
        .expect_status(204);
    assert_eq!(agent.wait().code(), Some(2));

    let mut wrong_role = farm.agent_command(&[]);
    let refusal = Run::of(wrong_role.env("FURROW_TOKEN", &farm.tokens.read)).expect_status(2);
    assert!(refusal.text.contains("HTTP 403"), "{}", refusal.text);
    assert!(!agent.log().contains(&farm.tokens.agent));
}
