//! A farm that can be broken in each of the ways that farms break.

use std::fs;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use furrow_testbed::{Postgres, secret};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::faults_disk::Disk;
use crate::faults_proxy::{Mischief, Proxy};
use crate::faults_suite::Suite;
use crate::harness::{Call, Farm, Server};

const LEASE: &str = "3s";
const AGENTS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillAgent,
    KillJvms,
    KillCoordinator,
    KillAllCoordinators,
    CrashPostgres,
    PauseAgentPastLease,
    DropReply,
    RepeatRequest,
    RepeatRequestLate,
    CutConnections,
    FillAgentDisk,
    FillCoordinatorDisk,
}

impl Fault {
    pub const ALL: [Self; 12] = [
        Self::KillAgent,
        Self::KillJvms,
        Self::KillCoordinator,
        Self::KillAllCoordinators,
        Self::CrashPostgres,
        Self::PauseAgentPastLease,
        Self::DropReply,
        Self::RepeatRequest,
        Self::RepeatRequestLate,
        Self::CutConnections,
        Self::FillAgentDisk,
        Self::FillCoordinatorDisk,
    ];
}

/// Two replicas behind a proxy, and agents, with the files of each on a small disk.
pub struct Rig {
    agents: Vec<(Server, Disk)>,
    pub proxy: Proxy,
    /// Its address is the proxy's.
    pub farm: Farm,
    files: Disk,
    /// What gets uploaded to the full disk.
    upload: Suite,
    rng: Rng,
}

impl Rig {
    pub fn start(rng: Rng) -> Self {
        let mut farm = Farm::empty_on(Arc::new(Postgres::start()));
        let files = Disk::mount(&farm.path("files"), 64);
        for _ in 0..2 {
            let command = farm.coordinator_command(&["--lease", LEASE]);
            farm.adopt_coordinator(Server::coordinator(files.enter(&command)));
        }
        let proxy = Proxy::start(farm.coordinators.iter().map(Server::url));
        farm.url = proxy.url();
        let start_agent = |_| {
            let home = farm.new_home("disk");
            let disk = Disk::mount(&home, 256);
            let mut command = farm.agent_command(&["--confine", "sandbox"]);
            let agent = Server::agent(disk.enter(command.env("FURROW_HOME", home)));
            (agent, disk)
        };
        Self {
            agents: (0..AGENTS).map(start_agent).collect(),
            proxy,
            farm,
            files,
            upload: Suite::plain(1),
            rng,
        }
    }

    /// The JSON at a path under `/api/v1`, past the proxy.
    pub fn observe(&self, path: &str) -> Value {
        let url = format!("{}/api/v1{path}", self.farm.coordinators[0].url());
        let call = Call::new("GET", &url).token(&self.farm.tokens.read);
        let answer = || Some(call.clone().send()).filter(|it| it.status == 200);
        wait_for(&format!("an answer at {path}"), answer).json()
    }

    pub fn has_ended(&self, job: i64) -> bool {
        !self.observe(&format!("/jobs/{job}"))["ended_at"].is_null()
    }

    /// Causes the fault and then lifts it. Says whether it met the job at work.
    pub fn inject(&mut self, fault: Fault, job: i64) -> bool {
        let Some(victim) = self.pick_agent_at_work(job) else {
            return false;
        };
        let outage = Duration::from_millis(self.rng.u64(..1500));
        let (agent, disk) = &mut self.agents[victim];
        match fault {
            Fault::KillAgent => {
                agent.kill();
                sleep(outage);
                agent.restart();
            }
            Fault::KillJvms => return signal(&agent.jvms(), Signal::KILL) > 0,
            Fault::KillCoordinator => {
                let which = self.rng.usize(..2);
                crash_coordinators(&mut self.farm.coordinators[which..=which], outage);
            }
            // The longest of these outages outlast a lease.
            Fault::KillAllCoordinators => {
                crash_coordinators(&mut self.farm.coordinators, outage * 3)
            }
            Fault::CrashPostgres => {
                self.farm.postgres.crash();
                sleep(outage * 3);
                self.farm.postgres.resume();
            }
            Fault::PauseAgentPastLease => self.pause_past_lease(victim, job),
            Fault::DropReply => return self.mistreat_report(Mischief::DropReply, job),
            Fault::RepeatRequest => return self.mistreat_report(Mischief::Repeat, job),
            Fault::RepeatRequestLate => return self.mistreat_report(Mischief::Echo, job),
            Fault::CutConnections => return self.proxy.cut_connections() > 0,
            Fault::FillAgentDisk => {
                disk.fill();
                // A JVM that is under way writes next to nothing, but a new one needs files.
                signal(&agent.jvms(), Signal::KILL);
                sleep(Duration::from_secs(1) + outage);
                disk.free();
            }
            Fault::FillCoordinatorDisk => self.submit_to_full_disk(),
        }
        true
    }

    /// Gives none if the job ends first.
    fn pick_agent_at_work(&mut self, job: i64) -> Option<usize> {
        let candidates = wait_for("an agent at work", || {
            let at_work = self.agents_on(job);
            let is_busy =
                |agent: &Server| at_work.contains(&agent.id()) && !agent.jvms().is_empty();
            let busy: Vec<_> = (0..AGENTS)
                .filter(|&it| is_busy(&self.agents[it].0))
                .collect();
            (!busy.is_empty() || self.has_ended(job)).then_some(busy)
        });
        self.rng.choice(candidates)
    }

    fn agents_on(&self, job: i64) -> Vec<i64> {
        let page = self.observe("/agents?limit=500");
        let agents = page["items"].as_array().unwrap().iter();
        let at_work = agents.filter(|it| it["job"] == job);
        at_work.map(|it| it["id"].as_i64().unwrap()).collect()
    }

    fn pause_past_lease(&self, victim: usize, job: i64) {
        let (agent, _) = &self.agents[victim];
        agent.signal(Signal::STOP);
        let children = agent.descendants();
        signal(&children, Signal::STOP);
        let has_expired = || (!self.agents_on(job).contains(&agent.id())).then_some(());
        wait_for("the end of a paused agent's shift", has_expired);
        signal(&children, Signal::CONT);
        agent.signal(Signal::CONT);
    }

    /// Sets several traps, since some reports are mere heartbeats.
    fn mistreat_report(&self, mischief: Mischief, job: i64) -> bool {
        let traps = [(); 4].map(|()| self.proxy.trap("/reports", mischief));
        let have_sprung = || traps.iter().all(|it| it.has_sprung());
        wait_for("reports", || {
            (have_sprung() || self.has_ended(job)).then_some(())
        });
        have_sprung()
    }

    /// The client may wait for space or give up, but what it left must not spoil the next try.
    fn submit_to_full_disk(&self) {
        let corpus = &self.upload.corpus;
        fs::write(corpus.path("classes/new.txt"), secret().repeat(1000)).unwrap();
        let refusals = self.proxy.refusals_for_space();
        self.files.fill();
        let mut client = Server::spawn(self.farm.run_command(corpus, &[]));
        wait_for("a refusal for lack of space", || {
            (self.proxy.refusals_for_space() > refusals).then_some(())
        });
        self.files.free();
        let mut run = client.finish();
        if run.status == 3 {
            assert!(run.json["outcome"] != "passed", "{}", run.text);
            run = self.farm.run(corpus, &[]);
        }
        assert_eq!(run.expect_clean().json["tests"], 1);
    }

    /// Nothing but the faults may end a process.
    pub fn assert_all_alive(&mut self) {
        let agents = self.agents.iter_mut().map(|(agent, _)| agent);
        for server in agents.chain(&mut self.farm.coordinators) {
            assert!(server.is_running(), "{} died", server.home().display());
            assert!(!server.log().contains("panicked"), "{}", server.log());
        }
    }
}

fn crash_coordinators(coordinators: &mut [Server], outage: Duration) {
    coordinators.iter_mut().for_each(Server::kill);
    sleep(outage);
    coordinators.iter_mut().for_each(Server::respawn);
    coordinators.iter_mut().for_each(Server::wait_until_ready);
}

/// Says how many of them were still there.
fn signal(processes: &[i32], signal: Signal) -> usize {
    let send = |process: i32| kill_process(Pid::from_raw(process).unwrap(), signal);
    processes.iter().filter(|&&it| send(it).is_ok()).count()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        sleep(Duration::from_millis(100));
    }
}
