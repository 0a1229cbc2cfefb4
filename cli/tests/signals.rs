//! Interrupting, killing and suspending a run, and running two at once.

mod support;

use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use support::{Corpus, Run, eventually, is_running};

/// Starts a run, and gives it with the ids of its JVM and that JVM's child once they are waiting.
fn waiting_run() -> (Corpus, Child, Vec<i32>) {
    let corpus = Corpus::compile(&["confirm/slow"], 17, "junit5");
    let mut command = corpus.command(&["--workers", "1"]);
    let furrow = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the test starts", || corpus.path("pids").exists());
    let pids = fs::read_to_string(corpus.path("pids")).unwrap();
    let pids = pids.split(' ').map(|it| it.parse().unwrap()).collect();
    (corpus, furrow, pids)
}

fn send(process: i32, signal: Signal) {
    kill_process(Pid::from_raw(process).unwrap(), signal).unwrap();
}

#[test]
fn ctrl_c_writes_the_reports_and_leaves_no_process() {
    let (corpus, furrow, pids) = waiting_run();
    eventually("the first class is reported", || {
        corpus.path("reports/TEST-confirm.AaQuickTest.xml").exists()
    });
    send(furrow.id() as i32, Signal::INT);
    let run = Run::from(furrow.wait_with_output().unwrap()).expect_status(130);
    assert_eq!(run.outcomes()["confirm.AaQuickTest"], "passed");
    assert_eq!(
        run.by_class("unfinished", "stage")["confirm.WaitingTest"],
        "running"
    );
    assert!(corpus.report("confirm.WaitingTest").contains("<error"));
    eventually("the processes end", || {
        !pids.iter().any(|&it| is_running(it))
    });
}

#[test]
fn killing_furrow_leaves_no_process_and_a_usable_history() {
    let (corpus, mut furrow, pids) = waiting_run();
    furrow.kill().unwrap();
    furrow.wait().unwrap();
    eventually("the processes end", || {
        !pids.iter().any(|&it| is_running(it))
    });
    fs::write(corpus.path("go"), "").unwrap();
    assert_eq!(corpus.run(&[]).expect_clean().outcomes().len(), 2);
}

#[test]
fn a_suspended_host_costs_a_retry() {
    let (corpus, furrow, pids) = waiting_run();
    let everything = [furrow.id() as i32, pids[0]];
    everything.iter().for_each(|&it| send(it, Signal::STOP));
    sleep(Duration::from_secs(7));
    fs::write(corpus.path("go"), "").unwrap();
    everything.iter().for_each(|&it| send(it, Signal::CONT));
    let run = Run::from(furrow.wait_with_output().unwrap()).expect_clean();
    assert_eq!(run.jvms_used(), 2, "{}", run.text);
}

#[test]
fn runs_that_share_a_new_home_do_not_disturb_each_other() {
    let corpus = Corpus::compile(&["reset/common"], 17, "junit5");
    let alone = corpus
        .run(&["--list"])
        .expect_status(0)
        .list("classes")
        .len();
    corpus.forget_history();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                assert_eq!(
                    corpus
                        .run(&["--workers", "1"])
                        .expect_clean()
                        .outcomes()
                        .len(),
                    alone
                )
            });
        }
    });
}
