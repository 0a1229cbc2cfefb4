//! Only what nobody needs, and has not lately asked for, is removed.

use std::time::Duration;

use furrow_files::{Error, GRACE, Location};
use furrow_protocol::Digest;
use object_store::ObjectStoreExt;
use object_store::path::Path;

use crate::bench::*;

const LONG: Duration = Duration::from_secs(1000);

crate::on_every_store!(
    files_stay_as_long_as_a_job_needs_them,
    asking_about_something_keeps_it,
    only_old_abandoned_objects_go,
    sweeps_never_take_what_a_submission_was_promised,
);

/// Makes every row and object older than the grace time.
async fn age(bench: &Bench) {
    for table in ["files", "listings"] {
        let sql = format!("UPDATE {table} SET used_at = 1");
        bench.execute(&sql).await;
    }
    for object in bench.objects().await {
        let name = object.filename().unwrap();
        let old = format!("1-{}", name.split_once('-').unwrap().1);
        if old != name {
            let path = Path::from_iter([bench.farm().await, old.clone()]);
            bench.store.rename(&object, &path).await.unwrap();
            let sql = format!("UPDATE files SET object = '{old}' WHERE object = '{name}'");
            bench.execute(&sql).await;
        }
    }
}

async fn sweep(bench: &Bench, retention: Duration) -> [u64; 4] {
    let swept = bench.files.sweep(retention).await.unwrap();
    [swept.jobs, swept.listings, swept.files, swept.objects]
}

async fn files_stay_as_long_as_a_job_needs_them(bench: Bench) {
    bench.upload(OWNER, &["input", "beside it"]).await;
    bench.upload(OWNER, &["never submitted"]).await;
    bench.list(OWNER, &["never submitted"]).await.unwrap();
    let listed = bench.list(OWNER, &["input"]).await.unwrap();
    let worker = bench.start(&[listed]).await;
    assert_eq!(sweep(&bench, Duration::ZERO).await, [0; 4]);
    age(&bench).await;
    assert_eq!(sweep(&bench, Duration::ZERO).await, [0, 1, 2, 1]);
    let fetched = bench.fetch(&worker, &digests(&["input"])).await;
    assert_eq!(fetched.unwrap(), [b"input"]);

    let upload = bench.files.upload_outputs(&worker.badge, worker.job).await;
    send(upload.unwrap(), &["output"]).await;
    bench.end(&worker, vec![output("output")]).await;
    age(&bench).await;
    assert_eq!(sweep(&bench, LONG).await, [0; 4]);
    let download = bench.files.output(worker.job, Digest::of(b"output")).await;
    assert_eq!(receive(download.unwrap()).await.unwrap(), b"output");

    // The listing outlasts its job by the grace time.
    age(&bench).await;
    assert_eq!(sweep(&bench, Duration::ZERO).await, [1, 0, 1, 1]);
    age(&bench).await;
    assert_eq!(sweep(&bench, Duration::ZERO).await, [0, 1, 1, 1]);
    bench.expect_objects(0).await;
    let left = sqlx::query_scalar::<_, i64>(
        "SELECT (SELECT count(*) FROM file_grants) + (SELECT count(*) FROM listing_grants)
            + (SELECT count(*) FROM listing_files)",
    );
    assert_eq!(left.fetch_one(bench.coordinator.pool()).await.unwrap(), 0);
}

async fn asking_about_something_keeps_it(bench: Bench) {
    let contents = ["looked up", "listed", "uploaded again", "forgotten"];
    bench.upload(OWNER, &contents).await;
    let listings = [bench.list(OWNER, &["listed"]).await.unwrap()];
    age(&bench).await;
    bench.missing(OWNER, &["looked up"]).await;
    bench.files.check_listings(OWNER, &listings).await.unwrap();
    bench.upload(OWNER, &["uploaded again"]).await;
    assert_eq!(sweep(&bench, LONG).await, [0, 0, 1, 0]);
    let missing = Vec::from_iter(bench.missing(OWNER, &contents).await);
    assert_eq!(missing, digests(&["forgotten"]));
}

async fn only_old_abandoned_objects_go(bench: Bench) {
    let (farm, now) = (
        bench.farm().await,
        bench.coordinator.now_ms().await.unwrap(),
    );
    let old = now - GRACE.as_millis() as i64 - 1000;
    let kept = [format!("{farm}/{now}-a"), format!("another farm/{old}-b")];
    for name in kept.iter().chain([&format!("{farm}/{old}-c")]) {
        let path = name.as_str().into();
        bench.store.put(&path, "x".into()).await.unwrap();
    }
    let mut partial = 0;
    if let Location::Folder(root) = &bench.location {
        for began in [old, now] {
            std::fs::write(root.join(format!("{farm}/{began}-d#1")), "x").unwrap();
        }
        partial = 1;
    }
    assert_eq!(sweep(&bench, LONG).await, [0, 0, 0, 1]);
    bench.expect_objects(kept.len() + partial).await;
    for name in kept {
        bench.store.head(&name.into()).await.unwrap();
    }
    bench.replica(&bench.location).await.unwrap();
}

/// Each round, a submitter comes back for old files just as two replicas remove them.
async fn sweeps_never_take_what_a_submission_was_promised(bench: Bench) {
    let replica = bench.replica(&bench.location).await.unwrap();
    for round in 0..6 {
        let contents = Vec::from_iter((0..20).map(|it| format!("{round} {it}").into_bytes()));
        bench.upload(OWNER, &contents).await;
        let listings = [bench.list(OWNER, &contents).await.unwrap()];
        age(&bench).await;
        let submit = async {
            tokio::time::sleep(Duration::from_millis(round * round * 2)).await;
            if let Err(error) = bench.files.check_listings(OWNER, &listings).await {
                assert!(matches!(error, Error::Missing { .. }), "{error}");
                let missing = bench.missing(OWNER, &contents).await;
                let mut lacking = contents.clone();
                lacking.retain(|it| missing.contains(&Digest::of(it)));
                bench.upload(OWNER, &lacking).await;
                bench.list(OWNER, &contents).await.unwrap();
            }
        };
        let (first, second, ()) =
            tokio::join!(bench.files.sweep(LONG), replica.sweep(LONG), submit);
        first.and(second).unwrap();
        let worker = bench.start(&listings).await;
        let fetched = bench.fetch(&worker, &digests(&contents)).await;
        assert_eq!(fetched.unwrap(), contents);
    }
}

/// SQLite has one writer at a time, so only Postgres can be caught like this.
#[tokio::test(flavor = "multi_thread")]
async fn a_sweep_that_meets_a_mark_under_way_spares_the_file() {
    let bench = Bench::new(Kind::Postgres).await;
    bench.upload(OWNER, &["a"]).await;
    age(&bench).await;
    let (pool, now) = (bench.coordinator.pool(), bench.coordinator.now_ms().await);
    let mut marking = pool.begin().await.unwrap();
    let mark = sqlx::query("UPDATE files SET used_at = $1").bind(now.unwrap());
    mark.execute(&mut *marking).await.unwrap();
    let commit_once_the_sweep_waits = async {
        let waiting = "SELECT pid::text FROM pg_stat_activity WHERE datname = current_database()
            AND wait_event_type = 'Lock' AND query LIKE 'DELETE FROM files%'";
        let is_waiting = async || sqlx::query(waiting).fetch_optional(pool).await.unwrap();
        while is_waiting().await.is_none() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        marking.commit().await.unwrap();
    };
    let both = async { tokio::join!(sweep(&bench, LONG), commit_once_the_sweep_waits) };
    let (swept, ()) = tokio::time::timeout(Duration::from_secs(60), both)
        .await
        .unwrap();
    assert_eq!(swept, [0; 4]);
}
