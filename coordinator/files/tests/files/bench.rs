//! A coordinator with a store, and what a submitter and an agent would do with it.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use furrow_coordinator::{Badge, Coordinator, Origin, Settings};
use furrow_files::{Download, Error, Files, Location, Upload};
use furrow_protocol::*;
use furrow_testbed::{Postgres, S3, secret};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use tempfile::TempDir;

static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);
static BUCKET: LazyLock<S3> = LazyLock::new(S3::start);

pub const OWNER: i64 = 1;
pub const STRANGER: i64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Sqlite,
    Postgres,
    S3,
}

pub struct Bench {
    pub coordinator: Coordinator,
    pub files: Files,
    pub location: Location,
    /// The same objects, for a test to look at or damage.
    pub store: Arc<dyn ObjectStore>,
    pub kind: Kind,
    pub dir: TempDir,
    database_url: String,
}

/// An agent that is on a job.
pub struct Worker {
    pub badge: Badge,
    pub job: i64,
    shift: u32,
}

impl Bench {
    pub async fn new(kind: Kind) -> Self {
        let dir = TempDir::with_prefix("furrow files é ").unwrap();
        let database_url = new_database(kind, &dir);
        let location = new_location(kind, &dir);
        let coordinator = connect(&database_url).await;
        let files = Files::open(coordinator.clone(), &location).await.unwrap();
        let supervisor = coordinator.clone();
        tokio::spawn(async move { supervisor.supervise().await });
        Self {
            store: direct(&location),
            coordinator,
            files,
            location,
            kind,
            dir,
            database_url,
        }
    }

    pub async fn replica(&self, location: &Location) -> Result<Files, Error> {
        Files::open(connect(&self.database_url).await, location).await
    }

    /// In one request.
    pub async fn upload(&self, token: i64, contents: &[impl AsRef<[u8]>]) {
        send(self.files.upload(token).await.unwrap(), contents).await;
    }

    pub async fn missing(&self, token: i64, contents: &[impl AsRef<[u8]>]) -> BTreeSet<Digest> {
        let missing = self.files.missing(token, &digests(contents)).await;
        missing.unwrap().into_iter().collect()
    }

    pub async fn list(&self, token: i64, contents: &[impl AsRef<[u8]>]) -> Result<Digest, Error> {
        let body = listing(contents);
        let digest = Digest::of(&body);
        self.files.put_listing(token, digest, body).await?;
        Ok(digest)
    }

    /// Submits a job with these listings, and puts a new agent on it.
    pub async fn start(&self, listings: &[Digest]) -> Worker {
        self.files.check_listings(OWNER, listings).await.unwrap();
        let labels = BTreeSet::from([secret()]);
        let mut suite = Suite::default();
        suite.launch.java_version = 17;
        suite.classes.push(TestClass {
            name: "CartTest".into(),
            ..TestClass::default()
        });
        let mut submission = Submission {
            listings: listings.into(),
            requires: labels.clone(),
            ..Submission::default()
        };
        (submission.job.project, submission.job.suites) = ("shop".into(), vec![suite]);
        let origin = Origin {
            submitter: OWNER,
            idempotency_key: None,
        };
        self.coordinator.submit(submission, origin).await.unwrap();
        let hello = Hello {
            protocol: PROTOCOL_VERSION,
            name: "agent".into(),
            slots: 1,
            jdks: [17].into(),
            labels,
        };
        let Welcome { id, key } = self.coordinator.register(9, hello).await.unwrap();
        let (agent, token) = (id, 9);
        let badge = Badge { agent, token, key };
        let shift = self.coordinator.next_shift(&badge, ShiftRequest::default());
        let Shift { job, number, .. } = shift.await.unwrap().expect("the job gets its agent");
        let shift = number;
        Worker { badge, job, shift }
    }

    /// Ends the shift and the job.
    pub async fn end(&self, worker: &Worker, outputs: Vec<OutputFile>) {
        let end = ShiftEnd {
            outputs,
            trouble: Some(Trouble::Job("it is only a test".into())),
            ..ShiftEnd::default()
        };
        let ended = (self.coordinator).end_shift(&worker.badge, worker.job, worker.shift, end);
        ended.await.unwrap();
        let status = self.coordinator.wait(worker.job, Duration::from_secs(30));
        assert!(status.await.unwrap().state.has_ended());
    }

    pub async fn fetch(&self, worker: &Worker, digests: &[Digest]) -> Result<Vec<Vec<u8>>, Error> {
        let download = self.files.fetch(&worker.badge, worker.job, digests).await?;
        let joined = receive(download).await?;
        let (mut rest, mut files) = (&joined[..], Vec::new());
        while let Some((size, after)) = rest.split_first_chunk() {
            let (file, after) = after.split_at(u64::from_be_bytes(*size) as usize);
            files.push(file.to_vec());
            rest = after;
        }
        Ok(files)
    }

    /// All but the marker, oldest first.
    pub async fn objects(&self) -> Vec<Path> {
        let listed = self.store.list(None).map_ok(|it| it.location);
        let mut objects: Vec<_> = listed.try_collect().await.unwrap();
        objects.retain(|it| it.filename() != Some("marker"));
        objects.sort();
        objects
    }

    /// What is discarded goes in the background.
    pub async fn expect_objects(&self, count: usize) {
        let mut left = 0;
        for _ in 0..600 {
            left = self.objects().await.len() + self.partial_uploads().await;
            if left == count {
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("the store holds {left} objects, not {count}");
    }

    async fn partial_uploads(&self) -> usize {
        let Location::Folder(folder) = &self.location else {
            return 0;
        };
        let entries = std::fs::read_dir(folder.join(self.farm().await)).unwrap();
        let names = entries.map(|it| it.unwrap().file_name().into_string().unwrap());
        names.filter(|it| it.contains('#')).count()
    }

    pub async fn farm(&self) -> String {
        let name = sqlx::query_scalar("SELECT name FROM file_store");
        name.fetch_one(self.coordinator.pool()).await.unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        let query = sqlx::query(sqlx::AssertSqlSafe(sql));
        query.execute(self.coordinator.pool()).await.unwrap();
    }
}

pub fn new_database(kind: Kind, dir: &TempDir) -> String {
    match kind {
        Kind::Sqlite => format!("sqlite:{}/{}.db", dir.path().display(), secret()),
        Kind::Postgres | Kind::S3 => POSTGRES.new_database(),
    }
}

pub fn new_location(kind: Kind, dir: &TempDir) -> Location {
    if kind != Kind::S3 {
        return Location::Folder(dir.path().join(secret()));
    }
    let Ok(Location::Bucket { bucket, .. }) = BUCKET.url().parse() else {
        panic!("the URL names a bucket");
    };
    let variables = BUCKET.environment().into_iter();
    Location::Bucket {
        bucket,
        prefix: format!("farms/{}", secret()),
        variables: variables.map(|(name, it)| (name.into(), it)).collect(),
    }
}

pub async fn connect(url: &str) -> Coordinator {
    // The tests' agents send no heartbeats.
    let settings = Settings {
        lease: Duration::from_secs(600),
        ..Settings::default()
    };
    Coordinator::connect(url, settings).await.unwrap()
}

pub fn direct(location: &Location) -> Arc<dyn ObjectStore> {
    match location {
        Location::Folder(folder) => Arc::new(LocalFileSystem::new_with_prefix(folder).unwrap()),
        Location::Bucket {
            bucket,
            prefix,
            variables,
        } => {
            let mut builder = AmazonS3Builder::new().with_bucket_name(bucket);
            for (name, value) in variables {
                builder = builder.with_config(name.to_lowercase().parse().unwrap(), value);
            }
            Arc::new(PrefixStore::new(builder.build().unwrap(), prefix.as_str()))
        }
    }
}

pub fn digests(contents: &[impl AsRef<[u8]>]) -> Vec<Digest> {
    contents.iter().map(|it| Digest::of(it.as_ref())).collect()
}

pub fn listing(contents: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let entries = contents.iter().enumerate().map(|(number, it)| Entry {
        path: format!("/shop/{number}"),
        kind: EntryKind::File {
            digest: Digest::of(it.as_ref()),
            size: it.as_ref().len() as u64,
            executable: false,
        },
    });
    serde_json::to_vec(&Vec::from_iter(entries)).unwrap()
}

/// Bytes that differ from place to place, so that a part out of order shows.
pub fn noise(seed: u64, size: usize) -> Vec<u8> {
    let block: Vec<u8> = (0..313)
        .flat_map(|it| {
            Digest::of(format!("{seed} {it}").as_bytes())
                .to_string()
                .into_bytes()
        })
        .collect();
    let mut bytes = block.repeat(size / block.len() + 1);
    bytes.truncate(size);
    bytes
}

pub fn chunks(bytes: &[u8]) -> stream::BoxStream<'_, Result<Bytes, Error>> {
    stream::iter(bytes.chunks(100_000))
        .map(|it| Ok(Bytes::copy_from_slice(it)))
        .boxed()
}

pub async fn send(mut upload: Upload, contents: &[impl AsRef<[u8]>]) {
    for content in contents.iter().map(AsRef::as_ref) {
        let added = upload.add(Digest::of(content), chunks(content));
        added.await.unwrap();
    }
    upload.finish().await.unwrap();
}

pub async fn receive(mut download: Download) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while let Some(chunk) = download.chunks.next().await {
        let is_complete = bytes.len() as u64 == download.length;
        assert!(chunk.is_ok() || !is_complete, "the error came too late");
        bytes.extend_from_slice(&chunk?);
    }
    assert_eq!(bytes.len() as u64, download.length);
    Ok(bytes)
}

pub fn output(content: &str) -> OutputFile {
    OutputFile {
        path: "/shop/jacoco.exec".into(),
        digest: Digest::of(content.as_bytes()),
        size: content.len() as u64,
    }
}

#[track_caller]
pub fn expect_missing<T>(result: Result<T, Error>, expected: &[Digest]) {
    match result.map(drop) {
        Err(Error::Missing { digests, .. }) => {
            assert_eq!(BTreeSet::from_iter(&digests), BTreeSet::from_iter(expected));
        }
        other => panic!("nothing is missing: {other:?}"),
    }
}

#[track_caller]
pub fn expect_error<T>(result: Result<T, Error>, part: &str) {
    let error = result.map(drop).unwrap_err().to_string();
    assert!(error.contains(part), "{error}");
}
