//! What a job can reach on an agent.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use furrow_testbed::secret;

use crate::agent_support::*;
use crate::harness::{Farm, Server, is_root, wrapped};
use crate::support::{Corpus, Run, files_under, is_running};

const NOBODY: u32 = 65534;

/// Runs a job that leaves things behind, and then one of another submitter that looks for them and
/// for the agent's own. Gives the second run.
fn reach(farm: &Farm, corpus: &Corpus, mut command: Command) -> Run {
    let token = farm.path("token");
    fs::write(&token, &farm.tokens.agent).unwrap();
    set_mode(&token, 0o600);
    if Path::new(command.get_program()).ends_with("setpriv") {
        std::os::unix::fs::chown(&token, Some(NOBODY), None).unwrap();
    }
    command
        .env_remove("FURROW_TOKEN")
        .env("FURROW_TOKEN_FILE", &token);
    let agent = Server::agent(command);
    let (mark, withheld) = (format!("furrow-{}", secret()), corpus.path("withheld"));
    fs::write(&withheld, "stays here").unwrap();
    set_mode(corpus.dir.path(), 0o700);
    let text = |path: &Path| path.display().to_string();
    let mut targets = BTreeMap::from([
        ("token", text(&token)),
        ("withheld", text(&withheld)),
        ("agent", agent.pid().to_string()),
        ("mark", mark.clone()),
    ]);
    let run = |targets: &BTreeMap<&str, String>, class, token: &str| {
        write_targets(corpus, targets);
        let arguments = ["--test", class, "--withhold", "withheld", "--fetch", "out"];
        Run::of(
            farm.run_command(corpus, &arguments)
                .env("FURROW_TOKEN", token),
        )
    };

    run(&targets, "LeaverTest", &farm.tokens.submit).expect_clean();
    assert_eq!(processes_with(&mark), [0; 0]);
    let places = corpus.path("out/places");
    assert_eq!(files_under(&corpus.path("out")), [&*places]);
    let kept = files_under(&agent.home().join("agents/1/files"));
    targets.insert("cached", text(&kept[0]));
    targets.insert("earlier", fs::read_to_string(&places).unwrap());
    let shelved = files_under(&agent.home().join("agents/1/shelves"));
    let jar = shelved.iter().find(|it| text(it).contains("furrow-runner"));
    targets.insert("shelved", text(jar.unwrap()));
    let reached = run(&targets, "ReachTest", &farm.new_token("submit"));
    // Only a job that is trusted leaves this.
    let _ = fs::remove_file(Path::new("/tmp").join(mark));
    reached
}

fn write_targets(corpus: &Corpus, targets: &BTreeMap<&str, String>) {
    let entry = |(key, value)| format!("<entry key='{key}'><![CDATA[{value}]]></entry>");
    let entries = String::from_iter(targets.iter().map(entry));
    let doctype = "<!DOCTYPE properties SYSTEM 'http://java.sun.com/dtd/properties.dtd'>";
    let xml = format!("{doctype}<properties>{entries}</properties>");
    // With a source of the same contents, the resource keeps its paths on every agent.
    fs::write(corpus.path("targets.xml"), &xml).unwrap();
    fs::write(corpus.path("classes/targets.xml"), xml).unwrap();
}

fn processes_with(argument: &str) -> Vec<i32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let processes = entries.filter_map(|it| it.file_name().to_str()?.parse().ok());
    let has_it = |process: &i32| {
        let line = fs::read_to_string(format!("/proc/{process}/cmdline"));
        line.is_ok_and(|it| it.contains(argument)) && is_running(*process)
    };
    processes.filter(has_it).collect()
}

fn open_farm() -> Farm {
    let farm = Farm::start();
    set_mode(&farm.path(""), 0o755);
    farm
}

fn without_bubblewrap(command: Command) -> Command {
    let mut env = Command::new("env");
    env.arg("PATH=/nonexistent");
    wrapped(env, &command)
}

/// The agent, as a user that is not root.
fn unprivileged(command: Command) -> Command {
    if !is_root() {
        return command;
    }
    let mut variables = command.get_envs();
    let (_, home) = variables.find(|(name, _)| *name == "FURROW_HOME").unwrap();
    let home = PathBuf::from(home.unwrap());
    fs::create_dir(&home).unwrap();
    std::os::unix::fs::chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
    // It must start furrow itself, while it can still reach a checkout that is closed to others.
    let path = std::env::var_os("PATH").unwrap();
    let mut programs = std::env::split_paths(&path).map(|it| it.join("setpriv"));
    let mut setpriv = Command::new(programs.find(|it| it.is_file()).unwrap());
    setpriv.args(["--reuid", "--regid"].map(|it| format!("{it}={NOBODY}")));
    setpriv.arg("--clear-groups");
    wrapped(setpriv, &command)
}

#[test]
fn a_confined_job_reaches_no_token_no_other_job_and_no_cache() {
    let (farm, corpus) = (open_farm(), confined_corpus());
    let mut agents = Vec::from_iter(confinements().iter().map(|it| confined_agent(&farm, it)));
    agents.extend(is_root().then(|| unprivileged(confined_agent(&farm, "sandbox"))));
    for agent in agents {
        let run = reach(&farm, &corpus, agent).expect_clean();
        assert_eq!(run.list("classes")[0]["tests"], 8);
    }
}

/// This shows that the tests above would notice.
#[test]
fn a_trusted_job_reaches_them() {
    let (farm, corpus) = (open_farm(), confined_corpus());
    let agent = farm.agent_command(&["--confine", "sandbox", "--trust-jobs"]);
    let run = reach(&farm, &corpus, without_bubblewrap(agent)).expect_status(1);
    // The parent keeps its descriptors from all but root.
    let failed = if is_root() { 8 } else { 7 };
    assert_eq!(run.list("classes")[0]["failed"], failed, "{}", run.text);
}

#[test]
fn what_a_job_left_in_tmp_goes_after_a_crash_too() {
    let (farm, corpus) = (open_farm(), confined_corpus());
    let mut command = farm.agent_command(&["--confine", "user", "--job-user", "tests"]);
    if !is_root() {
        Run::of(&mut command).expect_status(2);
        return;
    }
    // An account that only this agent sees, so that nobody else has files of its.
    let (id, accounts) = (62000 + std::process::id() % 3000, farm.path("passwd"));
    fs::write(&accounts, format!("tests:x:{id}:{id}::/:\n")).unwrap();
    let mut unshare = Command::new("unshare");
    unshare.args([
        "--mount",
        "sh",
        "-c",
        r#"mount --bind "$0" /etc/passwd && exec "$@""#,
    ]);
    unshare.arg(accounts);
    let command = wrapped(unshare, &command);
    let users_file = || {
        let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        std::os::unix::fs::chown(&file, Some(id), None).unwrap();
        file
    };
    let unrelated = users_file();
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let mut agent = Server::agent(command);
    let held = Held::start(&farm, &corpus);
    let _test = held.wait_for_test();
    let litter = users_file();
    agent.restart();
    assert!(unrelated.path().exists() && !litter.path().exists());
}

#[test]
fn an_agent_that_cannot_confine_jobs_refuses_to_start() {
    let farm = open_farm();
    let mut neither = without_bubblewrap(unprivileged(farm.agent_command(&[])));
    let refusal = Run::of(&mut neither).expect_status(2).text;
    for part in ["bubblewrap", "not root", "--trust-jobs"] {
        assert!(refusal.contains(part), "{refusal}");
    }

    let token = farm.path("token");
    fs::write(&token, &farm.tokens.agent).unwrap();
    set_mode(&token, 0o644);
    let mut careless = farm.agent_command(&["--confine", "user"]);
    let refusal = Run::of(careless.env("FURROW_TOKEN_FILE", token)).expect_status(2);
    let reason = if is_root() {
        "could read the token"
    } else {
        "not root"
    };
    assert!(refusal.text.contains(reason), "{}", refusal.text);
    assert_eq!(farm.get("/agents")["items"].as_array().unwrap().len(), 0);
}

#[test]
fn a_job_gets_its_files_and_what_the_operator_exposes() {
    let (farm, corpus) = (open_farm(), confined_corpus());
    let (services, data) = (tempfile::tempdir().unwrap(), corpus.path("data"));
    let socket = services.path().join("socket");
    let _service = UnixListener::bind(&socket).unwrap();
    set_mode(services.path(), 0o755);
    set_mode(&socket, 0o666);
    fs::write(&data, "sent").unwrap();
    // The build filtered the one, and copied the other from the sources.
    for resource in [
        "classes/filtered.properties",
        "classes/copied.properties",
        "copied.properties",
    ] {
        let name = resource.trim_start_matches("classes/");
        fs::write(
            corpus.path(resource),
            format!("#{name}\ndata={}\n", data.display()),
        )
        .unwrap();
    }
    // Another user cannot reach the agent's home now, as it cannot reach root's.
    set_mode(&farm.path(""), 0o700);
    for confinement in confinements() {
        let mut command = confined_agent(&farm, confinement);
        command.arg("--expose").arg(&socket);
        command.args(["--job-env", "CHOSEN", "--job-env"]);
        command.arg(format!("SERVICE={}", socket.display()));
        command.envs([("CHOSEN", "passed on"), ("UNCHOSEN", "kept")]);
        let mut agent = Server::agent(command);
        let flag = format!("--jvm-arg=-Ddata={}", data.display());
        // The second run shows that the first changed only its own copy.
        for _ in 0..2 {
            farm.run(&corpus, &["--test", "GiftsTest", &flag])
                .expect_clean();
        }
        agent.signal(rustix::process::Signal::TERM);
        assert!(agent.wait().success());
    }
}
