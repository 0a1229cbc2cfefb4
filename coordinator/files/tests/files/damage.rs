//! What the store loses is forgotten, so that one new submission mends it.

use std::collections::BTreeSet;

use furrow_files::{Error, Location};
use object_store::ObjectStoreExt;

use crate::bench::*;

crate::on_every_store!(
    one_failed_fetch_finds_all_the_damage,
    a_large_damaged_file_never_arrives_whole,
    a_listing_that_outlives_its_file_is_revoked,
);

async fn one_failed_fetch_finds_all_the_damage(bench: Bench) {
    let large = |seed| noise(seed, 5 << 20);
    let damaged = [
        noise(1, 9),
        noise(2, 9),
        noise(3, 9),
        large(4),
        large(5),
        large(6),
    ];
    let mut seen = Vec::new();
    for (number, content) in damaged.iter().enumerate() {
        bench.upload(OWNER, &[content]).await;
        let objects = bench.objects().await;
        let object = objects.into_iter().find(|it| !seen.contains(it)).unwrap();
        let replacement = match number % 3 {
            0 => None,
            1 => Some(content[..4].to_vec()),
            _ => Some(noise(0, content.len())),
        };
        match replacement {
            Some(bytes) => drop(bench.store.put(&object, bytes.into()).await.unwrap()),
            None => bench.store.delete(&object).await.unwrap(),
        }
        seen.push(object);
    }
    bench.upload(OWNER, &["sound"]).await;
    let sound = bench.list(OWNER, &["sound"]).await.unwrap();
    let listings = [bench.list(OWNER, &damaged).await.unwrap(), sound];
    let worker = bench.start(&listings).await;
    for _ in 0..2 {
        let fetched = bench.fetch(&worker, &digests(&damaged[..1])).await;
        assert!(matches!(fetched, Err(Error::Lost)));
    }

    let checked = bench.files.check_listings(OWNER, &listings).await;
    expect_missing(checked, &listings[..1]);
    expect_missing(bench.list(OWNER, &damaged).await, &digests(&damaged));
    assert_eq!(bench.missing(OWNER, &["sound"]).await, BTreeSet::new());
    bench.upload(OWNER, &damaged).await;
    bench.list(OWNER, &damaged).await.unwrap();
    let next = bench.start(&listings).await;
    assert!(bench.fetch(&next, &digests(&damaged)).await.unwrap() == damaged);
}

async fn a_large_damaged_file_never_arrives_whole(bench: Bench) {
    let contents = [noise(1, 5 << 20)];
    bench.upload(OWNER, &contents).await;
    let listed = bench.list(OWNER, &contents).await.unwrap();
    let worker = bench.start(&[listed]).await;
    let (object, mut bytes) = (bench.objects().await.remove(0), contents[0].clone());
    *bytes.last_mut().unwrap() ^= 1;
    bench.store.put(&object, bytes.into()).await.unwrap();
    let fetched = bench.fetch(&worker, &digests(&contents)).await;
    assert!(matches!(fetched, Err(Error::Lost)));
    assert_eq!(bench.missing(OWNER, &contents).await.len(), 1);
}

async fn a_listing_that_outlives_its_file_is_revoked(bench: Bench) {
    bench.upload(OWNER, &["a"]).await;
    let listings = [bench.list(OWNER, &["a"]).await.unwrap()];
    bench.execute("DELETE FROM files").await;
    let worker = bench.start(&listings).await;
    let fetched = bench.fetch(&worker, &digests(&["a"])).await;
    assert!(matches!(fetched, Err(Error::Lost)));
    let checked = bench.files.check_listings(OWNER, &listings).await;
    expect_missing(checked, &listings);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_in_trouble_is_not_taken_for_a_loss() {
    let bench = Bench::new(Kind::Sqlite).await;
    bench.upload(OWNER, &["a"]).await;
    let listed = bench.list(OWNER, &["a"]).await.unwrap();
    let worker = bench.start(&[listed]).await;
    let Location::Folder(root) = &bench.location else {
        unreachable!();
    };
    // A link to itself fails even for root, and not as an absence.
    let (folder, aside) = (root.join(bench.farm().await), root.join("aside"));
    std::fs::rename(&folder, &aside).unwrap();
    std::os::unix::fs::symlink(&folder, &folder).unwrap();
    let fetched = bench.fetch(&worker, &digests(&["a"])).await;
    assert!(matches!(fetched, Err(Error::Store(_))));
    std::fs::remove_file(&folder).unwrap();
    std::fs::rename(&aside, &folder).unwrap();
    let fetched = bench.fetch(&worker, &digests(&["a"])).await;
    assert_eq!(fetched.unwrap(), [b"a"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_key_is_an_error_at_the_start() {
    let bench = Bench::new(Kind::S3).await;
    let mut location = bench.location.clone();
    let Location::Bucket { variables, .. } = &mut location else {
        unreachable!();
    };
    variables.push(("AWS_SECRET_ACCESS_KEY".into(), "wrong".into()));
    expect_error(bench.replica(&location).await, "403");
}
