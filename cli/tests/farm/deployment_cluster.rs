//! A real Kubernetes API server on loopback. It has no nodes, so nothing is ever scheduled.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use furrow_testbed::{free_port, secret};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::Server;
use crate::support::{Run, eventually, succeed};

pub struct Cluster {
    port: u16,
    token: String,
    _servers: [Server; 2],
    dir: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let (dir, port, token) = (TempDir::new().unwrap(), free_port(), secret());
        certify(dir.path(), "IP:127.0.0.1");
        fs::write(
            dir.path().join("tokens"),
            format!("{token},admin,1,system:masters"),
        )
        .unwrap();

        let [clients, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = Command::new("etcd");
        etcd.args([
            "--data-dir=etcd",
            "--initial-cluster",
            &format!("default={peers}"),
        ]);
        etcd.args([
            "--listen-client-urls",
            &clients,
            "--advertise-client-urls",
            &clients,
        ]);
        etcd.args([
            "--listen-peer-urls",
            &peers,
            "--initial-advertise-peer-urls",
            &peers,
        ]);
        let mut api = Command::new("kube-apiserver");
        api.args([
            "--etcd-servers",
            &clients,
            "--secure-port",
            &port.to_string(),
        ]);
        api.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=tls.key",
            "--service-account-signing-key-file=tls.key",
        ]);
        let _servers = [etcd, api].map(|mut command| {
            command.current_dir(dir.path());
            Server::spawn(command)
        });
        let cluster = Self {
            port,
            token,
            _servers,
            dir,
        };
        eventually("the API server was ready", || {
            cluster.kubectl(&["get", "--raw=/readyz"]).status == 0
        });
        cluster
    }

    /// A warning is an error, and the user's own clusters are out of sight.
    pub fn kubectl(&self, arguments: &[&str]) -> Run {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .current_dir(self.dir.path())
            .env("HOME", self.dir.path());
        kubectl.args(["--kubeconfig=/dev/null", "--certificate-authority=ca.crt"]);
        kubectl.arg(format!("--server=https://127.0.0.1:{}", self.port));
        kubectl.args(["--token", &self.token, "--warnings-as-errors"]);
        Run::of(kubectl.args(arguments))
    }

    /// Sends an object through validation and admission, without storing it.
    pub fn try_create(&self, object: &Value) -> Run {
        fs::write(self.dir.path().join("object.json"), object.to_string()).unwrap();
        self.kubectl(&[
            "create",
            "--dry-run=server",
            "--validate=strict",
            "--filename=object.json",
        ])
    }
}

/// Writes `tls.key`, `tls.crt` for these names, and the `ca.crt` that vouches for it, and gives the
/// path of the last.
pub fn certify(dir: &Path, names: &str) -> PathBuf {
    let issue = |name: &str, extras: &[&str]| {
        let mut openssl = Command::new("openssl");
        openssl.args([
            "req", "-x509", "-nodes", "-days", "2", "-newkey", "rsa:2048",
        ]);
        openssl.args(["-subj", &format!("/CN={name}")]);
        openssl.args([
            "-keyout",
            &format!("{name}.key"),
            "-out",
            &format!("{name}.crt"),
        ]);
        succeed(openssl.args(extras).current_dir(dir));
    };
    issue("ca", &[]);
    let names = format!("subjectAltName={names}");
    let leaf = "basicConstraints=critical,CA:FALSE";
    issue(
        "tls",
        &[
            "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", &names, "-addext", leaf,
        ],
    );
    // A container's user must read it. The folder keeps others out.
    fs::set_permissions(dir, Permissions::from_mode(0o700)).unwrap();
    fs::set_permissions(dir.join("tls.key"), Permissions::from_mode(0o644)).unwrap();
    dir.join("ca.crt")
}
