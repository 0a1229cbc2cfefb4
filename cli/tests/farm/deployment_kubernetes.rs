//! The manifests under `deploy`, as a real API server stores them and as processes.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use furrow_testbed::{Postgres, S3, free_port, secret};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::deployment_cluster::{Cluster, certify};
use crate::deployment_container::{Container, Network, items, strings, volume};
use crate::faults_suite::Suite;
use crate::harness::{Call, Server, checkout, text};
use crate::support::{Run, eventually, succeed};

/// The contents of secrets and config maps, by name.
type Settings = BTreeMap<String, BTreeMap<String, String>>;

/// The objects of the namespace.
struct Stored(Value);

impl Stored {
    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        items(&self.0["items"]).filter(move |it| it["kind"] == kind)
    }

    fn spec(&self, kind: &str, name: &str) -> &Value {
        let mut objects = self.all(kind);
        &objects.find(|it| it["metadata"]["name"] == name).unwrap()["spec"]
    }
}

#[test]
fn the_manifests_are_admitted_and_their_pods_run_a_job_as_processes() {
    let cluster = Cluster::start();
    let deploy = format!("--kustomize={}", checkout("deploy").display());
    let apply = ["apply", "--server-side", "--validate=strict", &deploy];
    cluster.kubectl(&apply).expect_status(0);
    let stored = Stored(
        cluster
            .kubectl(&["get", "--output=json", &deploy])
            .expect_status(0)
            .json,
    );
    check_selectors(&stored);
    check_admission(&cluster, &stored);
    drop(cluster);
    run_pods(&stored);
}

/// An API server takes a selector that matches nothing.
fn check_selectors(stored: &Stored) {
    let labels = |name| &stored.spec("Deployment", name)["template"]["metadata"]["labels"];
    for name in ["coordinator", "agent"] {
        let budget = &stored.spec("PodDisruptionBudget", name)["selector"];
        let policy = &stored.spec("NetworkPolicy", name)["podSelector"];
        assert_eq!(
            [&budget["matchLabels"], &policy["matchLabels"]],
            [labels(name); 2]
        );
    }
    assert_eq!(
        &stored.spec("Service", "coordinator")["selector"],
        labels("coordinator")
    );
    let way_out = &stored.spec("NetworkPolicy", "agent")["egress"][0];
    assert_eq!(
        &way_out["to"][0]["podSelector"]["matchLabels"],
        labels("coordinator")
    );
}

/// Agents meet the `baseline` standard of their namespace, and coordinators `restricted` too.
fn check_admission(cluster: &Cluster, stored: &Stored) {
    let pod = |name: &str| {
        let spec = &stored.spec("Deployment", name)["template"]["spec"];
        let metadata = json!({ "name": name, "namespace": "furrow" });
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec })
    };
    let assert_refused = |pod: &Value, cause: &str| {
        let refusal = cluster.try_create(pod).expect_status(1).text;
        assert!(refusal.contains(cause), "{refusal}");
    };
    cluster.try_create(&pod("agent")).expect_status(0);
    let mut misspelled = pod("agent");
    misspelled["spec"]["hostUser"] = json!(false);
    assert_refused(&misspelled, "unknown field");

    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    let label = ["label", "--overwrite", "namespace/furrow", restricted];
    cluster.kubectl(&label).expect_status(0);
    // Admission hears of the label a moment later.
    eventually("agents were refused", || {
        cluster
            .try_create(&pod("agent"))
            .text
            .contains("violates PodSecurity")
    });
    cluster.try_create(&pod("coordinator")).expect_status(0);
}

fn run_pods(stored: &Stored) {
    let (postgres, s3, dir) = (Postgres::start(), S3::start(), TempDir::new().unwrap());
    let host = "coordinator.furrow.svc";
    let authority = certify(dir.path(), &format!("DNS:{host},IP:127.0.0.1"));
    let admin_token = secret();

    // What docs/deployment.md asks an operator for.
    let mut settings = Settings::new();
    settings.insert("agent".into(), [("token".into(), secret())].into());
    let secrets = settings.entry("coordinator".into()).or_default();
    secrets.insert("FURROW_DATABASE_URL".into(), postgres.url());
    secrets.insert("FURROW_ADMIN_TOKEN".into(), admin_token.clone());
    secrets.extend(
        s3.environment()
            .into_iter()
            .map(|(name, value)| (name.into(), value)),
    );
    for map in stored.all("ConfigMap") {
        let data = serde_json::from_value(map["data"].clone()).unwrap();
        settings.insert(text(&map["metadata"]["name"]), data);
    }

    let mut network = Network {
        hosts: vec![host.to_owned()],
        ..Network::default()
    };
    let mut start_replicas = |name: &str, start: fn(_) -> Server| {
        let deployment = stored.spec("Deployment", name);
        let pod = &deployment["template"]["spec"];
        let port = &pod["containers"][0]["ports"][0]["containerPort"];
        let start_replica = |replica| {
            network
                .ports
                .insert(port.as_u64().unwrap() as u16, free_port());
            let volumes = dir.path().join(format!("{name}-{replica}"));
            let command = |spec| {
                container(pod, spec, &settings, &volumes, dir.path()).command(&volumes, &network)
            };
            for spec in items(&pod["initContainers"]) {
                succeed(&mut command(spec));
            }
            let server = start(command(&pod["containers"][0]));
            probe(&pod["containers"][0], &network, &authority);
            server
        };
        Vec::from_iter((0..deployment["replicas"].as_u64().unwrap()).map(start_replica))
    };
    let coordinators = start_replicas("coordinator", Server::coordinator);
    let _agents = start_replicas("agent", Server::agent);

    // The agents talk to the last replica, so the files must pass through the bucket.
    assert!(coordinators.len() > 1);
    let suite = Suite::plain(4);
    let mut run = suite
        .corpus
        .command(&["--farm", &coordinators[0].url(), "--ca-file"]);
    run.arg(&authority).env("FURROW_TOKEN", admin_token);
    assert_eq!(Run::of(&mut run).expect_clean().json["tests"], 4);
    let home = dir.path().join("agent-0/home").metadata().unwrap();
    assert_eq!(
        home.mode() & 0o022,
        0,
        "tests can write in the agent's home"
    );
}

fn container(
    pod: &Value,
    spec: &Value,
    settings: &Settings,
    volumes: &Path,
    certificates: &Path,
) -> Container {
    let image = text(&spec["image"]);
    let target = image.rsplit_once("furrow-").unwrap().1.split(':').next();
    let mut container = Container::of_image(target.unwrap());
    container.arguments = strings(&spec["args"]);
    if let Some(command) = spec.get("command") {
        container.entry_point = strings(command);
    }

    let security = &spec["securityContext"];
    let user = security
        .get("runAsUser")
        .unwrap_or(&pod["securityContext"]["runAsUser"]);
    assert_eq!(*user, container.user);
    assert_eq!(strings(&security["capabilities"]["drop"]), ["ALL"]);
    container.capabilities = strings(&security["capabilities"]["add"]);

    for source in items(&spec["envFrom"]) {
        let reference = source.get("secretRef").unwrap_or(&source["configMapRef"]);
        container
            .environment
            .extend(settings[&text(&reference["name"])].clone());
    }
    for variable in items(&spec["env"]) {
        let value = variable.get("value").map(text).unwrap_or_else(|| {
            let reference = &variable["valueFrom"]["secretKeyRef"];
            settings[&text(&reference["name"])][&text(&reference["key"])].clone()
        });
        container.environment.insert(text(&variable["name"]), value);
    }

    for mount in items(&spec["volumeMounts"]) {
        let source = items(&pod["volumes"])
            .find(|it| it["name"] == mount["name"])
            .unwrap();
        let place = text(&mount["mountPath"]);
        if source["emptyDir"].is_object() {
            let folder = volume(volumes.join(text(&source["name"])), 0, 0o777);
            container.volumes.insert(place, folder);
            continue;
        }
        assert_eq!(source["secret"]["secretName"], "tls");
        let whole =
            json!(["ca.crt", "tls.crt", "tls.key"].map(|it| json!({ "key": it, "path": it })));
        for item in items(source["secret"].get("items").unwrap_or(&whole)) {
            let inside = format!("{place}/{}", text(&item["path"]));
            container
                .files
                .insert(inside, certificates.join(text(&item["key"])));
        }
    }
    container
}

/// Makes the kubelet's calls.
fn probe(container: &Value, network: &Network, authority: &Path) {
    let kinds = ["startupProbe", "livenessProbe", "readinessProbe"];
    for request in kinds.iter().filter_map(|it| container[it].get("httpGet")) {
        let port = items(&container["ports"]).find(|it| it["name"] == request["port"]);
        let (scheme, path) = (
            text(&request["scheme"]).to_lowercase(),
            text(&request["path"]),
        );
        let url = format!(
            "{scheme}://127.0.0.1:{}{path}",
            port.unwrap()["containerPort"]
        );
        let call = Call::new("GET", &network.translate(&url));
        call.curl(&["--cacert", authority.to_str().unwrap()])
            .send()
            .expect_status(200);
    }
}
