//! Chains and locks across agents and jobs.

#[path = "../director/mod.rs"]
mod director;

use std::time::Duration;

use self::director::{CHAIN, Director, verdicts};
use crate::agent_support::{confined_agent, confinements};
use crate::harness::{Farm, Server};
use crate::support::eventually;

/// Long enough for an idle agent to start a class, were it allowed to.
const SILENCE: Duration = Duration::from_secs(4);

/// As differently confined as this user can make them.
fn two_agents(farm: &Farm) -> [Server; 2] {
    [confinements().first(), confinements().last()]
        .map(|it| Server::agent(confined_agent(farm, it.unwrap())))
}

#[test]
fn a_chain_starts_again_when_its_agent_is_killed() {
    let (farm, director) = (Farm::with(&["--lease", "3s"]), Director::new());
    let corpus = director.corpus(&format!("{CHAIN}{}", director.lock("port", "FillTest")));
    let mut doomed = farm.agent(&[]);
    let mut run = Server::spawn(farm.run_command(&corpus, &["--test", "CloseTest"]));
    director.expect("Open").answer("pass");
    let _filling = director.expect("Fill");
    let _heir = farm.agent(&[]);
    doomed.kill();
    for class in ["Open", "Fill", "Close"] {
        let visit = director.expect(class);
        assert!(director.is_held("port"));
        visit.answer("pass");
    }
    let run = run.finish().expect_clean();
    assert_eq!(verdicts(&run), "Close:passed Fill:passed Open:passed");
}

#[test]
fn a_lock_of_either_scope_keeps_two_agents_off_one_port() {
    let (farm, director) = (Farm::start(), Director::new());
    let (_agents, corpus) = (two_agents(&farm), director.corpus(""));
    for scope in ["host", "job"] {
        let lock = director.lock("port", "Port*");
        director.configure(&corpus, &format!("{lock}scope = '{scope}'"));
        let mut run = Server::spawn(farm.run_command(&corpus, &["--test", "Port*"]));
        let first = director.expect("Port");
        assert_eq!(director.is_held("port"), scope == "host");
        assert!(director.visit_within(SILENCE).is_none());
        first.answer("pass");
        (0..3).for_each(|_| director.expect("Port").answer("300"));
        assert_eq!(run.finish().expect_clean().outcomes().len(), 4);
    }
}

#[test]
fn a_hosts_lock_holds_between_two_jobs_and_a_local_run() {
    let (farm, director) = (Farm::with(&["--lease", "3s"]), Director::new());
    let _agents = two_agents(&farm);
    let corpora = [(); 3].map(|()| director.corpus(&director.lock("port", "Port*")));
    let first = Server::spawn(farm.run_command(&corpora[0], &["--test", "Port1Test"]));
    let holding = director.expect("Port1");
    let second = Server::spawn(farm.run_command(&corpora[1], &["--test", "Port2Test"]));
    let local = Server::spawn(corpora[2].command(&["--test", "Port3Test"]));
    for waiting in [&second, &local] {
        let is_shown = || waiting.log().contains("for the lock port-");
        eventually("the wait is shown", is_shown);
    }
    holding.answer("pass");
    (0..2).for_each(|_| director.expect("Port").answer("1000"));
    for mut run in [first, second, local] {
        assert_eq!(run.finish().expect_clean().jvms_used(), 1);
    }
}
