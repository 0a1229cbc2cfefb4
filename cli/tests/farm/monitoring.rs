//! The files under `dashboards`, with a real Prometheus.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use furrow_testbed::free_port;
use serde_json::Value;

use crate::faults_suite::Suite;
use crate::harness::{Call, Farm, Server, checkout};
use crate::support::{eventually, succeed};

pub struct Prometheus {
    url: String,
    _server: Server,
}

impl Prometheus {
    /// Runs the project's configuration, with these addresses in place of the look-ups in DNS.
    pub fn start(dir: &Path, coordinators: &[String], agents: &[String]) -> Self {
        let shipped = fs::read_to_string(checkout("dashboards/prometheus.yml")).unwrap();
        let mut config = shipped.replace("15s", "1s");
        for (name, port, urls) in [("coordinator", 7420, coordinators), ("agent", 7421, agents)] {
            let look_up = format!("dns_sd_configs: [{{ names: [{name}], port: {port}, type: A }}]");
            let targets: Vec<_> = urls.iter().map(|it| it.replace("http://", "")).collect();
            config = config.replace(
                &look_up,
                &format!("static_configs: [{{ targets: {targets:?} }}]"),
            );
        }
        assert!(!config.contains("_sd_configs"), "{config}");
        fs::create_dir_all(dir).unwrap();
        fs::write(dir.join("prometheus.yml"), config).unwrap();
        fs::copy(checkout("dashboards/alerts.yml"), dir.join("alerts.yml")).unwrap();

        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command
            .args(["--web.listen-address", &address])
            .current_dir(dir);
        let prometheus = Self {
            url: format!("http://{address}/api/v1"),
            _server: Server::spawn(command),
        };
        eventually("Prometheus had scraped every target", || {
            prometheus.query("up == 1").len() == coordinators.len() + agents.len()
        });
        prometheus
    }

    /// The series that an expression gives now, or none while Prometheus starts.
    pub fn query(&self, expression: &str) -> Vec<Value> {
        let call = Call::new("POST", &format!("{}/query", self.url));
        let reply = call
            .curl(&["--data-urlencode", &format!("query={expression}")])
            .send();
        if matches!(reply.status, 0 | 503) {
            return Vec::new();
        }
        let answer = reply.expect_status(200).json();
        answer["data"]["result"].as_array().unwrap().clone()
    }
}

/// Each `furrow_name` or `furrow_name{labels}` in a text.
fn selectors(text: &str) -> BTreeSet<&str> {
    let selector = |(start, _)| {
        let rest: &str = &text[start..];
        let is_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
        let name = rest.find(|it| !is_name(it)).unwrap();
        match rest[name..].starts_with('{') {
            true => &rest[..=rest.find('}').unwrap()],
            false => &rest[..name],
        }
    };
    text.match_indices("furrow_").map(selector).collect()
}

#[test]
fn the_rules_pass_their_tests() {
    let promtool = |arguments: &[&str]| {
        succeed(
            Command::new("promtool")
                .args(arguments)
                .current_dir(checkout("dashboards")),
        )
    };
    promtool(&["check", "config", "prometheus.yml"]);
    promtool(&["test", "rules", "alerts.test.yml"]);

    let [rules, tests, manual] = [
        "dashboards/alerts.yml",
        "dashboards/alerts.test.yml",
        "docs/monitoring.md",
    ]
    .map(|it| fs::read_to_string(checkout(it)).unwrap());
    for alert in rules
        .lines()
        .filter_map(|it| it.trim().strip_prefix("- alert: "))
    {
        assert!(tests.contains(alert), "{alert} has no test");
        assert!(manual.contains(alert), "{alert} is not in the manual");
    }
}

#[test]
fn prometheus_finds_what_the_rules_and_the_manual_name() {
    let (farm, suite) = (Farm::start(), Suite::plain(3));
    let mut agent = farm.agent(&["--metrics-listen", "127.0.0.1:0"]);
    agent.wait_for_line("metrics on ");
    farm.run(&suite.corpus, &[]).expect_clean();
    let coordinator = &farm.coordinators[0];
    let prometheus = Prometheus::start(
        &farm.path("prometheus"),
        &[coordinator.url()],
        &[agent.url()],
    );

    let manual = fs::read_to_string(checkout("docs/monitoring.md")).unwrap();
    let documented = selectors(&manual);
    let mut families = BTreeSet::new();
    for metrics in [coordinator.metrics(), agent.metrics()] {
        let file = farm.path("metrics");
        fs::write(&file, &metrics).unwrap();
        let mut promtool = Command::new("promtool");
        succeed(
            promtool
                .args(["check", "metrics"])
                .stdin(File::open(file).unwrap()),
        );
        for line in metrics.lines().filter(|it| !it.starts_with('#')) {
            assert!(line.starts_with("furrow_"), "{line}");
        }
        let types = metrics.lines().filter_map(|it| it.strip_prefix("# TYPE "));
        let names = types.map(|it| it.split(' ').next().unwrap());
        families.extend(names.map(|it| match it.starts_with("furrow_process_") {
            true => "furrow_process_".to_owned(),
            false => it.to_owned(),
        }));
    }
    assert_eq!(documented, families.iter().map(String::as_str).collect());

    let rules = fs::read_to_string(checkout("dashboards/alerts.yml")).unwrap();
    for selector in selectors(&rules) {
        // There has been no server error to count.
        let selector = selector.replace("\"5..\"", "\"2..\"");
        assert!(!prometheus.query(&selector).is_empty(), "no {selector}");
    }
    for fact in [
        r#"furrow_jobs_total{state="passed"} == 1"#,
        r#"furrow_tests_total{status="passed"} == 3"#,
        r#"furrow_agent_attempts_total{outcome="passed"} == 3"#,
        r#"furrow_agents{state="idle"} == 1"#,
        "furrow_queue_depth == 0",
        "furrow_agent_connected == 1",
    ] {
        eventually(fact, || prometheus.query(fact).len() == 1);
    }
    // One is pending until the first scrape.
    eventually("no alert was left", || {
        prometheus.query("ALERTS").is_empty()
    });
}
