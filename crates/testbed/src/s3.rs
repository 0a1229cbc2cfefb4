//! A private S3-compatible server: SeaweedFS.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::{free_port, secret};

const BUCKET: &str = "furrow";
const KEY_ID: &str = "furrow";
const REGION: &str = "us-east-1";

/// Runs the server until its own input ends, as it does when this process dies in any way. Then
/// the folder, `$0`, goes, and the sockets that the server insists on making elsewhere.
const KEEPER: &str = r#"
trap '' HUP INT TERM
weed "$@" </dev/null &
read -r _
kill -s KILL $!
wait
rm -rf "$0" $SOCKETS
"#;

/// A server on loopback with one bucket. It and its files are gone when this is dropped, or when
/// the process dies.
pub struct S3 {
    dir: TempDir,
    endpoint: String,
    key: String,
    keeper: Child,
}

impl S3 {
    pub fn start() -> Self {
        let version = Command::new("weed").arg("version").output();
        version.expect("the tests need SeaweedFS, which scripts/test installs");
        let dir = TempDir::with_prefix("furrow-s3-").unwrap();
        let (key, port) = (secret(), free_port());
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER]).arg(dir.path()).args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.raftHashicorp",
            "-master.electionTimeout=1s",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=100",
            "-volume.minFreeSpace=0",
            "-filer.localSocket=filer.sock",
            "-s3",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
        ]);
        let mut sockets = Vec::new();
        for part in ["master", "volume", "filer", "s3"] {
            let (http, grpc) = (if part == "s3" { port } else { free_port() }, free_port());
            keeper.arg(format!("-{part}.port={http}"));
            keeper.arg(format!("-{part}.port.grpc={grpc}"));
            sockets.push(format!("/tmp/seaweedfs-{part}-grpc-{grpc}.sock"));
        }
        let keeper = (keeper.env_clear())
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", dir.path())
            .env("SOCKETS", sockets.join(" "))
            .env("AWS_ACCESS_KEY_ID", KEY_ID)
            .env("AWS_SECRET_ACCESS_KEY", &key)
            .current_dir(dir.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(dir.path().join("log")).unwrap())
            .process_group(0)
            .spawn()
            .unwrap();
        let server = Self {
            dir,
            endpoint: format!("http://127.0.0.1:{port}"),
            key,
            keeper,
        };
        server.put_once_it_serves(BUCKET, "");
        // The first object with content waits for the volumes.
        server.put_once_it_serves(&format!("{BUCKET}/ready"), "yes");
        server
    }

    /// For `--files`.
    pub fn url(&self) -> String {
        format!("s3://{BUCKET}/files")
    }

    /// With these, a client asks no other address for anything.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.endpoint.clone()),
            ("AWS_ALLOW_HTTP", "true".to_owned()),
            ("AWS_REGION", REGION.to_owned()),
            ("AWS_ACCESS_KEY_ID", KEY_ID.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", self.key.clone()),
        ]
    }

    fn put_once_it_serves(&self, path: &str, body: &str) {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--fail", "--noproxy", "*"]);
        curl.args(["--aws-sigv4", &format!("aws:amz:{REGION}:s3")]);
        curl.args(["--user", &format!("{KEY_ID}:{}", self.key)]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl.args(["--max-time", "60", "--request", "PUT", "--data", body]);
        curl.arg(format!("{}/{path}", self.endpoint));
        let deadline = Instant::now() + Duration::from_secs(120);
        while !curl.output().expect("curl is installed").status.success() {
            let log = || fs::read_to_string(self.dir.path().join("log")).unwrap();
            let is_in_time = Instant::now() < deadline;
            assert!(is_in_time, "SeaweedFS did not start:\n{}", log());
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.keeper.wait();
    }
}
