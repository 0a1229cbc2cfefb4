//! Bytes go in and come out, and a bad upload changes nothing.

use furrow_files::{Error, Files};
use furrow_protocol::Digest;
use futures_util::{StreamExt, future, stream};
use object_store::ObjectStoreExt;

use crate::bench::*;

crate::on_every_store!(
    files_of_any_size_come_back_in_the_order_asked,
    thousands_of_small_files_make_one_object,
    a_wrong_upload_leaves_nothing_and_replaces_nothing,
    an_upload_that_breaks_off_leaves_nothing,
    racing_uploads_keep_one_copy,
    replicas_must_share_their_store,
    replicas_that_start_together_agree,
);

async fn files_of_any_size_come_back_in_the_order_asked(bench: Bench) {
    // Exactly one part, more than two, and more than is read at once.
    let contents = [0, 1, 8 << 20, 17 << 20, 3 << 20, 2 << 20].map(|it| noise(it, it as usize));
    for content in &contents[..4] {
        bench.upload(OWNER, &[content]).await;
    }
    bench.upload(OWNER, &contents[4..]).await;
    let listed = bench.list(OWNER, &contents).await.unwrap();
    let worker = bench.start(&[listed]).await;
    let mut wanted = Vec::from_iter([3, 0, 5, 1, 1, 4, 2, 0].map(|it| contents[it].clone()));
    wanted.insert(3, listing(&contents));
    assert!(bench.fetch(&worker, &digests(&wanted)).await.unwrap() == wanted);
    assert!(bench.fetch(&worker, &[]).await.unwrap().is_empty());
}

async fn thousands_of_small_files_make_one_object(bench: Bench) {
    let contents = Vec::from_iter((0..10_000).map(|it| format!("{it:>1000}").into_bytes()));
    assert_eq!(bench.missing(OWNER, &contents).await.len(), contents.len());
    bench.upload(OWNER, &contents).await;
    assert!(bench.missing(OWNER, &contents).await.is_empty());
    assert_eq!(bench.objects().await.len(), 1);
    let mut listings = Vec::new();
    for part in contents.chunks(500) {
        listings.push(bench.list(OWNER, part).await.unwrap());
    }
    let worker = bench.start(&listings).await;
    for part in contents.chunks(1000) {
        assert!(bench.fetch(&worker, &digests(part)).await.unwrap() == part);
    }
}

async fn a_wrong_upload_leaves_nothing_and_replaces_nothing(bench: Bench) {
    bench.upload(OWNER, &["right"]).await;
    for (token, size) in [(OWNER, 5), (STRANGER, 9 << 20)] {
        let mut upload = bench.files.upload(token).await.unwrap();
        let sound = upload.add(Digest::of(b"sound"), chunks(b"sound"));
        sound.await.unwrap();
        let wrong = noise(1, size);
        let added = upload.add(Digest::of(b"right"), chunks(&wrong)).await;
        expect_error(added, "has the SHA-256");
    }
    bench.expect_objects(1).await;
    assert_eq!(bench.missing(STRANGER, &["right", "sound"]).await.len(), 2);
    let listed = bench.list(OWNER, &["right"]).await.unwrap();
    let worker = bench.start(&[listed]).await;
    let fetched = bench.fetch(&worker, &digests(&["right"])).await;
    assert_eq!(fetched.unwrap(), [b"right"]);
}

async fn an_upload_that_breaks_off_leaves_nothing(bench: Bench) {
    let content = noise(1, 9 << 20);
    let mut upload = bench.files.upload(OWNER).await.unwrap();
    let broken = chunks(&content).chain(stream::iter([Err(Error::TooSlow)]));
    assert!(upload.add(Digest::of(&content), broken).await.is_err());
    drop(upload);
    bench.expect_objects(0).await;
    assert_eq!(bench.missing(OWNER, &[content]).await.len(), 1);
}

async fn racing_uploads_keep_one_copy(bench: Bench) {
    let contents = Vec::from_iter((0..200).map(|it| it.to_string()));
    let uploads = (1..=8).map(|token| {
        let (bench, mut contents) = (&bench, contents.clone());
        contents.rotate_left(token as usize * 20);
        async move {
            bench.upload(token, &contents).await;
            assert!(bench.missing(token, &contents).await.is_empty());
        }
    });
    future::join_all(uploads).await;
    bench.expect_objects(1).await;
}

async fn replicas_must_share_their_store(bench: Bench) {
    bench.upload(OWNER, &["a"]).await;
    let listed = bench.list(OWNER, &["a"]).await.unwrap();
    let worker = bench.start(&[listed]).await;
    let replica = bench.replica(&bench.location).await.unwrap();
    let fetched = (replica.fetch(&worker.badge, worker.job, &digests(&["a"]))).await;
    assert!(receive(fetched.unwrap()).await.unwrap().ends_with(b"a"));

    let elsewhere = new_location(bench.kind, &bench.dir);
    let marker = format!("{}/marker", bench.farm().await);
    let advice = format!("make an empty {marker}");
    expect_error(bench.replica(&elsewhere).await, &advice);
    let (store, marker) = (direct(&elsewhere), marker.into());
    store.put(&marker, "".into()).await.unwrap();
    bench.replica(&elsewhere).await.unwrap();
}

async fn replicas_that_start_together_agree(bench: Bench) {
    let url = new_database(bench.kind, &bench.dir);
    let location = new_location(bench.kind, &bench.dir);
    let mut opens = Vec::new();
    for _ in 0..3 {
        opens.push(Files::open(connect(&url).await, &location));
    }
    future::try_join_all(opens).await.unwrap();
    assert_eq!(direct(&location).list(None).count().await, 1);
}
