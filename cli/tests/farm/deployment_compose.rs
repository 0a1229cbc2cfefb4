//! `docker-compose.yml`, as Compose reads it and as processes.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use furrow_testbed::{Postgres, free_port, secret};
use serde_json::Value;
use tempfile::TempDir;

use crate::deployment_container::{Container, Network, items, strings, volume};
use crate::faults_suite::Suite;
use crate::harness::{Call, Server, checkout, text};
use crate::monitoring::Prometheus;
use crate::support::{Run, succeed};

type Secrets = BTreeMap<&'static str, String>;

fn secrets() -> Secrets {
    let names = [
        "POSTGRES_PASSWORD",
        "FURROW_ADMIN_TOKEN",
        "FURROW_AGENT_TOKEN",
        "GRAFANA_PASSWORD",
    ];
    names.map(|name| (name, secret())).into()
}

/// `docker-compose config`, which needs no engine.
fn resolve(secrets: &Secrets) -> Run {
    let mut compose = Command::new("docker-compose");
    compose.env_clear().envs(secrets);
    compose.env("PATH", std::env::var_os("PATH").unwrap());
    compose.arg("--file").arg(checkout("docker-compose.yml"));
    Run::of(compose.args(["--env-file", "/dev/null", "config", "--format", "json"]))
}

fn container(service: &Value, dir: &Path) -> Container {
    assert_eq!(strings(&service["cap_drop"]), ["ALL"]);
    let mut container = Container::of_image(&text(&service["build"]["target"]));
    if !service["command"].is_null() {
        container.arguments = strings(&service["command"]);
    }
    let variables = service["environment"].as_object().unwrap().iter();
    container
        .environment
        .extend(variables.map(|(name, value)| (name.clone(), text(value))));
    container.capabilities = strings(&service["cap_add"]);
    let kept = items(&service["volumes"]).map(|it| (text(&it["target"]), container.user, 0o755));
    let passing = items(&service["tmpfs"]).map(|it| (text(it), 0, 0o1777));
    let mount = |(place, owner, mode): (String, _, _)| {
        let inside = place.split(':').next().unwrap();
        (
            inside.to_owned(),
            volume(dir.join(&inside[1..]), owner, mode),
        )
    };
    container.volumes = kept.chain(passing).map(mount).collect();
    container
}

fn check_health(service: &Value, network: &Network) {
    let test = strings(&service["healthcheck"]["test"]);
    let arguments = test[2..].iter().map(|it| network.translate(it));
    succeed(Command::new(&test[1]).args(arguments).env("no_proxy", "*"));
}

#[test]
fn no_secret_has_a_default() {
    for name in secrets().into_keys() {
        let mut others = secrets();
        others.remove(name);
        let run = resolve(&others);
        assert!(run.status != 0 && run.text.contains(name), "{}", run.text);
    }
}

#[test]
fn services_are_checked_and_published_on_loopback_only() {
    let config = resolve(&secrets()).expect_status(0).json;
    let services = config["services"].as_object().unwrap();
    assert_eq!(services.len(), 5);
    for (name, service) in services {
        assert!(service["healthcheck"]["test"].is_array(), "{name}");
        for port in items(&service["ports"]) {
            assert_eq!(port["host_ip"], "127.0.0.1", "{name}");
        }
        for volume in items(&service["volumes"]).filter(|it| it["type"] == "bind") {
            assert!(Path::new(&text(&volume["source"])).is_file(), "{volume}");
        }
    }
    for network in services["agent"]["networks"].as_object().unwrap().keys() {
        for (name, is_near) in [
            ("coordinator", true),
            ("prometheus", true),
            ("postgres", false),
        ] {
            assert_eq!(
                services[name]["networks"].get(network).is_some(),
                is_near,
                "{name}"
            );
        }
    }
}

#[test]
fn the_services_run_a_job_as_processes() {
    let (secrets, dir) = (secrets(), TempDir::new().unwrap());
    let services = resolve(&secrets).expect_status(0).json["services"].take();

    // What the Postgres image does with its variables.
    let postgres = Postgres::start();
    let [user, password] = ["POSTGRES_USER", "POSTGRES_PASSWORD"]
        .map(|it| text(&services["postgres"]["environment"][it]));
    postgres.query(&postgres.url(), &format!("CREATE DATABASE {user}"));
    postgres.query(
        &postgres.url(),
        &format!("ALTER USER {user} PASSWORD '{password}'"),
    );

    let mut network = Network {
        hosts: services.as_object().unwrap().keys().cloned().collect(),
        ports: [(5432, postgres.port()), (7420, free_port())].into(),
    };
    let start = |name: &str, replica: u64, network: &Network| {
        let volumes = dir.path().join(format!("{name}-{replica}"));
        container(&services[name], &volumes).command(&volumes, network)
    };
    let _coordinator = Server::coordinator(start("coordinator", 0, &network));
    check_health(&services["coordinator"], &network);
    let published = &services["coordinator"]["ports"][0]["target"];
    let url = network.translate(&format!("http://127.0.0.1:{published}"));
    let mut agents = Vec::new();
    for replica in 0..services["agent"]["deploy"]["replicas"].as_u64().unwrap() {
        network.ports.insert(7421, free_port());
        agents.push(Server::agent(start("agent", replica, &network)));
        check_health(&services["agent"], &network);
    }

    let (suite, token) = (Suite::plain(4), &secrets["FURROW_ADMIN_TOKEN"]);
    let mut run = suite.corpus.command(&["--farm", &url]);
    let run = Run::of(run.env("FURROW_TOKEN", token)).expect_clean();
    assert_eq!(run.json["tests"], 4);

    let listed = Call::new("GET", &format!("{url}/api/v1/agents"))
        .token(token)
        .send();
    assert_eq!(items(&listed.json()["items"]).count(), agents.len());
    let metrics: Vec<_> = agents.iter().map(Server::url).collect();
    let prometheus = Prometheus::start(&dir.path().join("prometheus"), &[url], &metrics);
    assert_eq!(prometheus.query("furrow_agent_slots == 2").len(), 2);
}
