//! Knowing a digest grants nothing.

use furrow_coordinator::Badge;
use furrow_protocol::{Digest, MAX_JOB_BYTES, MAX_JOB_ENTRIES, OutputFile};

use crate::bench::*;

crate::on_every_store!(
    a_token_can_use_only_what_it_uploaded,
    sizes_must_be_true_and_within_the_limits,
    an_agent_can_fetch_only_from_its_job,
    an_agent_can_name_only_its_own_outputs,
);

async fn a_token_can_use_only_what_it_uploaded(bench: Bench) {
    let contents = ["a", "b", "c"];
    bench.upload(OWNER, &contents).await;
    let listed = bench.list(OWNER, &contents).await.unwrap();
    bench.files.check_listings(OWNER, &[listed]).await.unwrap();

    assert_eq!(bench.missing(STRANGER, &contents).await.len(), 3);
    bench.upload(STRANGER, &["b"]).await;
    expect_missing(bench.list(STRANGER, &contents).await, &digests(&["a", "c"]));
    let check = async || bench.files.check_listings(STRANGER, &[listed]).await;
    expect_missing(check().await, &[listed]);
    bench.upload(STRANGER, &contents).await;
    expect_missing(check().await, &[listed]);
    bench.list(STRANGER, &contents).await.unwrap();
    check().await.unwrap();
    // A file is not a listing, whatever it holds.
    let unchecked = [listing(&["secret"])];
    bench.upload(STRANGER, &unchecked).await;
    let checked = (bench.files.check_listings(STRANGER, &digests(&unchecked))).await;
    expect_missing(checked, &digests(&unchecked));
}

async fn sizes_must_be_true_and_within_the_limits(bench: Bench) {
    bench.upload(OWNER, &["abc", "d"]).await;
    let body = String::from_utf8(listing(&["abc"])).unwrap();
    let body = body.replace(r#""size":3"#, r#""size":2"#).into_bytes();
    let put = async |token| {
        (bench
            .files
            .put_listing(token, Digest::of(&body), body.clone()))
        .await
    };
    expect_error(put(OWNER).await, "has 3 bytes, not 2");
    expect_missing(put(STRANGER).await, &digests(&["abc"]));

    let first = bench.list(OWNER, &["abc"]).await.unwrap();
    let second = bench.list(OWNER, &["d"]).await.unwrap();
    let check = async |listings: &[Digest]| bench.files.check_listings(OWNER, listings).await;
    check(&[]).await.unwrap();
    expect_error(check(&[first, first]).await, "twice");
    for (column, limit, fault) in [
        ("file_bytes", MAX_JOB_BYTES, "bytes of files in a job"),
        ("entries", MAX_JOB_ENTRIES as u64, "entries in a job"),
    ] {
        let sql = format!("UPDATE listings SET {column} = {limit}");
        bench.execute(&sql).await;
        check(&[first]).await.unwrap();
        expect_error(check(&[first, second]).await, fault);
    }
}

async fn an_agent_can_fetch_only_from_its_job(bench: Bench) {
    bench.upload(OWNER, &["mine", "theirs", "unlisted"]).await;
    let mine = bench.list(OWNER, &["mine"]).await.unwrap();
    let theirs = bench.list(OWNER, &["theirs"]).await.unwrap();
    let (worker, other) = (bench.start(&[mine]).await, bench.start(&[theirs]).await);
    assert_eq!(bench.fetch(&worker, &[mine]).await.unwrap().len(), 1);
    let foreign = digests(&["theirs", "unlisted", "unknown"]);
    for digest in foreign.into_iter().chain([theirs]) {
        expect_error(bench.fetch(&worker, &[mine, digest]).await, "no such file");
    }
    let fetched = bench.files.fetch(&worker.badge, other.job, &[theirs]).await;
    expect_error(fetched, "no such shift");
    bench.end(&worker, Vec::new()).await;
    expect_error(bench.fetch(&worker, &[mine]).await, "no such shift");
}

async fn an_agent_can_name_only_its_own_outputs(bench: Bench) {
    let files = &bench.files;
    bench.upload(OWNER, &["input"]).await;
    let listed = bench.list(OWNER, &["input"]).await.unwrap();
    let (worker, other) = (bench.start(&[listed]).await, bench.start(&[]).await);
    for (agent, content) in [(&worker, "mine"), (&other, "theirs")] {
        let upload = files.upload_outputs(&agent.badge, agent.job).await;
        send(upload.unwrap(), &[content]).await;
    }
    let (badge, job) = (&worker.badge, worker.job);
    expect_error(
        files.upload_outputs(badge, other.job).await,
        "no such shift",
    );
    let named = ["mine", "theirs", "input"].map(output);
    let checked = files.check_outputs(badge, job, &named).await;
    expect_missing(checked, &digests(&["theirs", "input"]));
    let (agent, token, key) = (badge.agent, badge.token, "a guess".to_owned());
    let checked = (files.check_outputs(&Badge { agent, token, key }, job, &named)).await;
    expect_error(checked, "no such shift");
    let untrue = [OutputFile {
        size: 1,
        ..output("mine")
    }];
    expect_error(files.check_outputs(badge, job, &untrue).await, "not 1");

    let mine = output("mine");
    expect_error(files.output(job, mine.digest).await, "no such file");
    bench.end(&worker, vec![mine.clone()]).await;
    // The agent may not have heard that its shift ended.
    files.check_outputs(badge, job, &named[..1]).await.unwrap();
    let download = files.output(job, mine.digest).await.unwrap();
    assert_eq!(receive(download).await.unwrap(), b"mine");
    expect_error(files.output(other.job, mine.digest).await, "no such file");
    expect_error(files.output(job, named[2].digest).await, "no such file");
}
