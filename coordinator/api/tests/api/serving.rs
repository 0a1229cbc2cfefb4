//! Starting, TLS, metrics and stopping.

use std::process::Command;
use std::time::{Duration, Instant};

use furrow_protocol::{JobState, JobStatus};
use furrow_testbed::Postgres;
use reqwest::Certificate;
use tempfile::TempDir;

use crate::actor::{Agent, submission};
use crate::replica::{ADMIN, Expect, POSTGRES, Replica, Solo, client, seeds};

async fn refusal(flags: &[&str]) -> String {
    let home = TempDir::new().unwrap();
    let error = Replica::start(home.path(), seeds(), flags)
        .await
        .err()
        .unwrap();
    assert!(error.is_usage(), "{error}");
    error.to_string()
}

#[tokio::test]
async fn it_will_not_take_tokens_in_clear_beyond_loopback() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        assert!(
            refusal(&["--listen", address])
                .await
                .contains("--allow-http")
        );
    }
}

#[tokio::test]
async fn it_serves_tls_to_those_who_trust_its_certificate() {
    let dir = TempDir::new().unwrap();
    let made = Command::new("openssl")
        .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(' '))
        .args("-subj /CN=farm -addext subjectAltName=IP:127.0.0.1".split(' '))
        .args("-addext basicConstraints=CA:FALSE -out cert -keyout key".split(' '))
        .current_dir(&dir)
        .output();
    assert!(made.unwrap().status.success());
    let [cert, key] = ["cert", "key"].map(|it| dir.path().join(it).display().to_string());
    let swapped = refusal(&["--tls-cert", &key, "--tls-key", &cert]).await;
    assert!(swapped.contains(&cert), "{swapped}");

    let mut farm = Solo::start(&["--tls-cert", &cert, "--tls-key", &key]).await;
    let error = farm.call(ADMIN, "GET /jobs").send().await.unwrap_err();
    assert!(error.is_connect(), "{error}");
    let in_clear = farm
        .http
        .get(farm.url.replace("https", "http") + "/healthz");
    assert!(in_clear.send().await.is_err());

    let cert = Certificate::from_pem(&std::fs::read(cert).unwrap()).unwrap();
    farm.replica.http = client().tls_certs_only([cert]).build().unwrap();
    farm.call(ADMIN, "GET /jobs").reply(200).await;
}

#[tokio::test]
async fn a_bad_database_url_is_refused_at_once_without_its_password() {
    let database = POSTGRES.url();
    let (_, place) = database.rsplit_once('@').unwrap();
    for url in [
        format!("postgres://nobody:hunter2@{place}"),
        format!("postgres://nobody@{place}?password=hunter2"),
        format!("postgres://nobody:hunter2/#@{place}"),
        format!("mysql://nobody:hunter2@{place}"),
        "password=hunter2".to_owned(),
    ] {
        let message = refusal(&["--database-url", &url]).await;
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_waits_for_a_database_that_is_not_up_yet() {
    let postgres = Postgres::start();
    postgres.crash();
    let url = postgres.url();
    let starting = tokio::spawn(async move { Solo::start(&["--database-url", &url]).await });
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(!starting.is_finished());
    postgres.resume();
    starting
        .await
        .unwrap()
        .anonymous("GET /readyz")
        .reply(200)
        .await;
}

#[tokio::test]
async fn shutdown_ends_streams_and_waits() {
    let Solo { replica, home } = Solo::start(&[]).await;
    let mut unmatched = submission(&["ATest"]);
    unmatched.requires.insert("gpu".to_owned());
    let job = replica.submit(ADMIN, &unmatched).await;
    let poll = Agent::register(&replica).await.ask_for_work();
    let wait = replica.call(ADMIN, &format!("GET /jobs/{job}?wait=60"));
    let stream = replica.call(ADMIN, &format!("GET /jobs/{job}/events"));
    let stream = stream.reply(200).await;

    let stop = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let began = Instant::now();
        replica.stop().await;
        began.elapsed()
    };
    let (took, _, status, text) = tokio::join!(
        stop,
        poll.reply(204),
        wait.value::<JobStatus>(200),
        stream.text()
    );
    assert!(took < Duration::from_secs(3), "{took:?}");
    assert_eq!(status.state, JobState::Queued);
    assert!(text.unwrap().contains("planned"));
    drop(home);
}

#[tokio::test]
async fn callers_cannot_choose_the_labels_of_metrics() {
    let farm = Solo::start(&[]).await;
    for number in 0..3 {
        farm.anonymous(&format!("BREW{number} /pot{number}"))
            .reply(404)
            .await;
        farm.call(ADMIN, &format!("GET /jobs/{number}"))
            .reply(404)
            .await;
    }
    let text = farm
        .anonymous("GET /metrics")
        .reply(200)
        .await
        .text()
        .await
        .unwrap();
    let counts = (text.lines())
        .filter_map(|it| it.strip_prefix("furrow_http_request_duration_seconds_count"));
    assert_eq!(
        counts.collect::<Vec<_>>(),
        [
            r#"{method="GET",route="/api/v1/jobs/{job}",status="404"} 3"#,
            r#"{method="other",route="other",status="404"} 3"#,
        ]
    );
    assert!(text.contains("furrow_process_resident_memory_bytes "));
}
