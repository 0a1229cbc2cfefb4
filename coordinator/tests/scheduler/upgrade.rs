//! Opening databases, and local runs in them.

use std::time::Duration;

use furrow_coordinator::{Badge, Coordinator, Error, Settings};
use furrow_protocol::{Digest, Event, JobState, Link, Report, ShiftEnd, ShiftRequest};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use sqlx::{AnyConnection, Connection, SqliteConnection};

use crate::rig::{POSTGRES, Rig, numbered, run, submission};

#[tokio::test]
async fn replicas_can_start_together() {
    let url = POSTGRES.new_database();
    let replicas = (0..4).map(|_| Coordinator::connect(&url, Settings::default()));
    for replica in try_join_all(replicas).await.unwrap() {
        assert_eq!(replica.failed_classes("shop").await.unwrap(), []);
    }
}

#[tokio::test]
async fn a_history_of_the_first_format_opens_whole() {
    let home = tempfile::TempDir::new().unwrap();
    let url = format!("sqlite:{}/furrow.db?mode=rwc", home.path().display());
    let mut old = SqliteConnection::connect(&url).await.unwrap();
    let migrator = sqlx::migrate!("../migrations/sqlite");
    migrator.run_to(1, &mut old).await.unwrap();
    let rows = "INSERT INTO jobs VALUES (1, 'shop', 0);
        INSERT INTO units (job_id, suite, class, turn) VALUES (1, 0, 0, 0);
        INSERT INTO class_history VALUES ('shop', '', '', 'CartTest', 7000, 1, 0, NULL);";
    sqlx::raw_sql(rows).execute(&mut old).await.unwrap();
    old.close().await.unwrap();

    let new = Coordinator::local(home.path(), Settings::default()).await;
    let new = new.unwrap();
    assert_eq!(
        new.failed_classes("shop").await.unwrap()[0].class,
        "CartTest"
    );
    let mut job = submission(["CartTest"]).job;
    job.workers = 1;
    let (_run, mut events) = new.run_here(job).await.unwrap();
    let expected = [[Some(Duration::from_millis(7))]];
    assert!(
        matches!(events.recv().await, Some(Event::Planned { estimates }) if estimates == expected)
    );
}

#[tokio::test]
async fn a_project_keeps_its_latest_local_runs() {
    let home = tempfile::TempDir::new().unwrap();
    let local = Coordinator::local(home.path(), Settings::default()).await;
    let (local, mut job) = (local.unwrap(), numbered(1).job);
    job.workers = 1;
    for _ in 0..53 {
        let (run, _events) = local.run_here(job.clone()).await.unwrap();
        run.close(ShiftEnd::default()).await.unwrap();
    }
    assert!(local.status(3).await.is_err());
    assert!(local.status(4).await.is_ok());
}

#[tokio::test]
async fn a_local_run_shows_a_secret_but_stores_none_and_fails_if_cancelled() {
    let home = tempfile::TempDir::new().unwrap();
    let local = Coordinator::local(home.path(), Settings::default()).await;
    let (local, mut job) = (local.unwrap(), numbered(2).job);
    job.workers = 1;
    job.suites[0].launch.jvm_args = vec!["-Dpassword=hunter22".to_owned()];
    let (here, mut events) = local.run_here(job).await.unwrap();
    let report = |finished| {
        here.report(Report {
            finished,
            idle: vec![None],
            ..Report::default()
        })
    };
    let mut done = run(&report(Vec::new()).await.unwrap().leases[0]);
    done.attempt.run.output.stdout = "I know hunter22".to_owned();
    report(vec![done]).await.unwrap();
    let shown = (events.recv().await, events.recv().await);
    assert!(format!("{shown:?}").contains("I know hunter22"));

    local.cancel(1).await.unwrap();
    assert!(report(Vec::new()).await.is_err());
    let stored: Vec<_> = local.events(1, 0).try_collect().await.unwrap();
    assert!(stored[1].1.contains("I know ***"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_ran_before_partitions_goes_on_without_its_agent() {
    let home = tempfile::TempDir::new().unwrap();
    let sqlite = format!("sqlite:{}/farm.db?mode=rwc", home.path().display());
    sqlx::any::install_default_drivers();
    for (url, migrator) in [
        (sqlite, sqlx::migrate!("../migrations/sqlite")),
        (
            POSTGRES.new_database(),
            sqlx::migrate!("../migrations/postgres"),
        ),
    ] {
        let mut old = AnyConnection::connect(&url).await.unwrap();
        migrator.run_direct(Some(4), &mut old, false).await.unwrap();
        let rows = sqlx::raw_sql(include_str!("running_job.sql"));
        rows.execute(&mut old).await.unwrap();
        for sql in [
            "UPDATE agents SET badge_digest = $1",
            "UPDATE shifts SET terms = replace(terms, 'BADGE', $1)",
        ] {
            let sign = sqlx::query(sql).bind(Digest::of(b"5:key").to_string());
            sign.execute(&mut old).await.unwrap();
        }
        old.close().await.unwrap();

        let rig = Rig::open(url, None).await;
        let badge = Badge {
            agent: 1,
            token: 5,
            key: "key".to_owned(),
        };
        let ended = rig.farm.end_shift(&badge, 1, 1, ShiftEnd::default());
        ended.await.unwrap();
        let refusal = rig.farm.next_shift(&badge, ShiftRequest::default()).await;
        assert!(matches!(refusal, Err(Error::NotFound("agent"))));
        rig.hand(1).await.work().await;
        let classes = Vec::from_iter(rig.results(1).await.into_iter().map(|it| it.class));
        assert_eq!(classes, ["A", "B", "C"]);
        assert_eq!(rig.state(1).await, JobState::Passed);
    }
}
