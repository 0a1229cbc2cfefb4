//! Whatever breaks during a run, no result is lost or counted twice, and red does not turn green.

use std::collections::BTreeMap;
use std::time::Instant;

use fastrand::Rng;

use crate::faults_checks::check;
use crate::faults_proxy::Mischief;
use crate::faults_rig::{Fault, Rig, wait_for};
use crate::faults_suite::Suite;
use crate::harness::Server;

/// The calls that come only once or twice in a run, and so would escape a fault at a random time.
const RARE_CALLS: [&str; 4] = ["/jobs", "/files", "/shifts", "/end"];

#[test]
fn each_kind_of_fault_leaves_the_results_intact() {
    weather(1, Fault::ALL.len());
}

#[test]
#[ignore = "it takes many minutes: run scripts/soak"]
fn soak() {
    let setting = |name: &str| std::env::var(name).unwrap().parse::<u64>().unwrap();
    weather(setting("SOAK_SEED"), setting("SOAK_FAULTS") as usize);
}

/// Runs the suite, red and green by turns, until that many faults have met it at work. The seed fixes
/// the suite and the order of faults, but not what each one happens to interrupt.
fn weather(seed: u64, faults: usize) {
    let mut rng = Rng::with_seed(seed);
    let mut plan: Vec<_> = Fault::ALL.into_iter().cycle().take(faults).collect();
    rng.shuffle(&mut plan);
    let mut storm = Storm {
        suite: Suite::large(&mut rng),
        rig: Rig::start(rng.fork()),
        rng,
        plan,
        landed: BTreeMap::new(),
        rare_calls: 0,
        began: Instant::now(),
    };
    let (mut runs, mut given_up) = (0, 0);
    while !storm.plan.is_empty() {
        runs += 1;
        given_up += storm.run(runs);
    }

    let seconds = storm.began.elapsed().as_secs();
    println!("seed {seed}: {faults} faults over {runs} runs of 10,000 tests, in {seconds} s");
    for (fault, count) in &storm.landed {
        println!("{count:>6} {fault:?}");
    }
    println!("{:>6} other calls dropped or repeated", storm.rare_calls);
    let cut_short = storm.rig.farm.query(
        "SELECT count(*), ending FROM attempts WHERE ending NOT IN ('passed', 'failed') GROUP BY 2",
    );
    for row in &cut_short {
        println!("{:>6} attempts ended as `{}`", row[0], row[1]);
    }
    println!("{given_up:>6} classes given up, and reported as such");
    assert!(!cut_short.is_empty(), "the faults disturbed nothing");
    assert!(
        given_up <= 1 + faults / 50,
        "too many classes were given up"
    );
}

struct Storm {
    rig: Rig,
    suite: Suite,
    rng: Rng,
    /// The faults to come, from the back.
    plan: Vec<Fault>,
    landed: BTreeMap<Fault, usize>,
    rare_calls: usize,
    began: Instant,
}

impl Storm {
    /// Gives the number of classes that were given up.
    fn run(&mut self, number: usize) -> usize {
        let is_red = number % 2 == 1;
        let traps = RARE_CALLS.map(|path| {
            let mischief = [Mischief::DropReply, Mischief::Repeat, Mischief::Echo];
            self.rig
                .proxy
                .trap(path, self.rng.choice(mischief).unwrap())
        });
        let (label, red) = (format!("run-{number}"), format!("--jvm-arg=-Dred={is_red}"));
        let flags = ["--label", &label, &red, "--jvm-arg=-Dpause=200"];
        let mut client = Server::spawn(self.rig.farm.run_command(&self.suite.corpus, &flags));
        let jobs = format!("/jobs?label={label}");
        let job = wait_for("the job", || {
            assert!(client.is_running(), "{}", client.log());
            self.rig.observe(&jobs)["items"][0]["id"].as_i64()
        });

        while self.await_a_verdict(job) {
            let Some(&fault) = self.plan.last() else {
                continue;
            };
            println!("{:>7.1} s: {fault:?}", self.began.elapsed().as_secs_f64());
            if self.rig.inject(fault, job) {
                self.plan.pop();
                *self.landed.entry(fault).or_default() += 1;
            }
            self.rig.assert_all_alive();
        }

        let run = client.finish();
        self.rare_calls += traps.iter().filter(|it| it.has_sprung()).count();
        self.rig.assert_all_alive();
        let submitted = self.rig.observe(&jobs);
        assert_eq!(submitted["items"].as_array().unwrap().len(), 1);
        let reports = self.suite.corpus.path("reports");
        let expected = self.suite.expected(is_red);
        let given_up = check(&self.rig.farm, job, &run, &reports, expected);
        std::fs::remove_dir_all(reports).unwrap();
        println!("run {number} is right, with exit status {}", run.status);
        given_up
    }

    /// Waits until one more class has a verdict, which shows that work is under way. False if the job
    /// ends instead.
    fn await_a_verdict(&self, job: i64) -> bool {
        let status = || self.rig.observe(&format!("/jobs/{job}"));
        let before = status();
        wait_for("the job to move on", || {
            let now = status();
            let is_running = now["ended_at"].is_null();
            (!is_running || now["classes"] != before["classes"]).then_some(is_running)
        })
    }
}
