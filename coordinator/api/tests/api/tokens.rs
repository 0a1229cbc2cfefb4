//! The life of tokens, with replicas on each database.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use furrow_api::Seeds;
use furrow_protocol::{Role, Token};
use furrow_testbed::Postgres;
use futures_util::future::join_all;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::actor::submission;
use crate::replica::{ADMIN, AGENT, Expect, POSTGRES, Replica, Solo, seeds};

/// The oldest that a replica's knowledge of tokens can be, and a little more.
const MAX_AGE: Duration = Duration::from_millis(1600);

/// What the replicas of one farm share.
struct Site {
    home: TempDir,
    database: Option<String>,
}

impl Site {
    fn on_each_database() -> [Self; 2] {
        [None, Some(POSTGRES.new_database())].map(|database| Self {
            home: TempDir::new().unwrap(),
            database,
        })
    }

    /// Each starts in a task of its own, since it may block on SQLite's lock.
    async fn replica(&self, seeds: Seeds) -> Replica {
        let (home, database) = (self.home.path().to_owned(), self.database.clone());
        let starting = tokio::spawn(async move {
            let flags = Vec::from_iter(database.iter().flat_map(|it| ["--database-url", it]));
            Replica::start(&home, seeds, &flags).await.unwrap()
        });
        starting.await.unwrap()
    }
}

#[tokio::test]
async fn replicas_agree_on_new_and_revoked_tokens() {
    for site in Site::on_each_database() {
        let (here, there) = (site.replica(seeds()).await, site.replica(seeds()).await);
        let job = there.submit(ADMIN, &submission(&["ATest"])).await;
        let (id, secret) = here.new_token("read").await;
        let follow = format!("GET /jobs/{job}/events");
        let far_stream = there.call(&secret, &follow).reply(200).await;
        let near_stream = here.call(&secret, &follow).reply(200).await;
        let wait = there.call(&secret, &format!("GET /jobs/{job}?wait=60"));

        let revocation = async {
            sleep(Duration::from_millis(200)).await;
            here.revoke(id).await;
            here.call(&secret, "GET /jobs")
                .problem(401, "revoked")
                .await;
            sleep(MAX_AGE).await;
            there
                .call(&secret, "GET /jobs")
                .problem(401, "revoked")
                .await;
        };
        tokio::join!(wait.problem(401, "revoked"), revocation);
        for stream in [near_stream, far_stream] {
            let text = timeout(Duration::from_secs(10), stream.text()).await;
            assert!(!text.unwrap().unwrap().contains("ended"));
        }

        there.revoke(id).await;
        let reply = there.call(ADMIN, "GET /tokens").reply(200).await;
        let text = reply.text().await.unwrap();
        assert!(!text.contains("secret") && !text.contains(&secret));
        let tokens: Vec<Token> = serde_json::from_str(&text).unwrap();
        let revoked = tokens.iter().filter(|it| it.revoked_at.is_some());
        assert!(revoked.map(|it| it.id).eq([id]));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_new_value_of_a_variable_retires_the_old_for_good() {
    const NEWER: &str = "a-newer-admin-token";
    let newer = || Seeds {
        admin: Some(NEWER.to_owned()),
        ..seeds()
    };
    for site in Site::on_each_database() {
        let together = join_all((0..3).map(|_| site.replica(seeds()))).await;
        let tokens: Vec<Token> = together[0].call(ADMIN, "GET /tokens").value(200).await;
        assert!(
            tokens
                .iter()
                .map(|it| it.role)
                .eq([Role::Admin, Role::Agent])
        );
        together[0].revoke(tokens[1].id).await;

        // The second is a replica that restarts before it has been given the new value.
        for seeds in [newer(), seeds()] {
            let replica = site.replica(seeds).await;
            replica.call(NEWER, "GET /tokens").reply(200).await;
            replica.call(ADMIN, "GET /tokens").reply(401).await;
            replica.call(AGENT, "POST /agents").reply(401).await;
        }
        assert!(!site.home.path().join("admin-token").exists());
    }
}

#[tokio::test]
async fn a_farm_without_an_admin_gets_one_in_a_private_file() {
    for site in Site::on_each_database() {
        let file = site.home.path().join("admin-token");
        site.replica(Seeds::default()).await.stop().await;
        let secret = fs::read_to_string(&file).unwrap();
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        let restarted = site.replica(Seeds::default()).await;
        let tokens: Vec<Token> = restarted
            .call(secret.trim(), "GET /tokens")
            .value(200)
            .await;
        assert_eq!(tokens.len(), 1);
    }
}

#[tokio::test]
async fn weak_or_confused_seeds_are_refused() {
    let home = TempDir::new().unwrap();
    Replica::start(home.path(), seeds(), &[])
        .await
        .unwrap()
        .stop()
        .await;
    for (admin, agent, cause) in [
        (
            Some("short"),
            None,
            "FURROW_ADMIN_TOKEN must have at least 16",
        ),
        (None, Some("has spaces in the middle"), "FURROW_AGENT_TOKEN"),
        (Some(ADMIN), Some(ADMIN), "must differ"),
        (None, Some(ADMIN), "another role"),
    ] {
        let [admin, agent] = [admin, agent].map(|it| it.map(str::to_owned));
        let outcome = Replica::start(home.path(), Seeds { admin, agent }, &[]).await;
        let error = outcome.err().unwrap();
        assert!(
            error.is_usage() && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[tokio::test]
async fn the_database_holds_no_secret() {
    let database = POSTGRES.new_database();
    let farm = Solo::start(&["--database-url", &database]).await;
    let (_, made) = farm.new_token("read").await;
    let rows = POSTGRES.query(&database, "SELECT * FROM tokens");
    assert_eq!(rows.len(), 3);
    let text = rows.concat().concat();
    assert!([ADMIN, AGENT, &made].iter().all(|it| !text.contains(it)));
}

#[tokio::test(flavor = "multi_thread")]
async fn without_the_database_nobody_is_let_in_or_called_a_stranger() {
    let postgres = Postgres::start();
    let farm = Solo::start(&["--database-url", &postgres.url()]).await;
    farm.anonymous("GET /readyz").reply(200).await;
    postgres.crash();
    sleep(MAX_AGE).await;
    tokio::join!(
        farm.call(ADMIN, "GET /jobs").problem(503, "database"),
        farm.call("unknown", "GET /jobs").problem(503, "database"),
        farm.anonymous("GET /readyz").problem(503, "database"),
        farm.anonymous("GET /healthz").reply(200),
        farm.anonymous("GET /metrics").reply(200),
    );
    postgres.resume();
    let recovery = async {
        while farm.call(ADMIN, "GET /jobs").send().await.unwrap().status() == 503 {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(Duration::from_secs(60), recovery).await.unwrap();
    farm.call(ADMIN, "GET /jobs").reply(200).await;
}

#[tokio::test]
async fn strangers_cannot_load_the_database() {
    let database = POSTGRES.new_database();
    let (_, name) = database.rsplit_once('/').unwrap();
    POSTGRES.query(
        &database,
        &format!("ALTER DATABASE {name} SET log_statement = 'all'"),
    );
    let farm = Solo::start(&["--database-url", &database]).await;
    let queries = || POSTGRES.log().matches("FROM tokens").count() as f64;

    let (began, before) = (Instant::now(), queries());
    for round in 0..5 {
        let guess = |number| {
            farm.call(&format!("guess-{round}-{number}"), "GET /jobs")
                .reply(401)
        };
        join_all((0..100).map(guess)).await;
    }
    let made = queries() - before;
    let allowed = 20.0 * began.elapsed().as_secs_f64() + 2.0;
    assert!((1.0..=allowed).contains(&made), "{made} > {allowed}");
}
