//! Submits a job, and uploads what the farm says that it lacks.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use furrow_client::{Backoff, Method, RequestBuilder};
use furrow_protocol::{Digest, EntryKind, JobStatus, Submission};
use furrow_shipment::{Item, Listing};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use serde::{Deserialize, Serialize};

use super::{Error, Farm, IDEMPOTENCY_KEY, Result, random_word};

const AT_ONCE: usize = 6;
/// A larger file has a request of its own, and is never held in memory.
const SMALL_FILE_BYTES: u64 = 1 << 20;
const BATCH_BYTES: u64 = 8 << 20;
const BATCH_FILES: usize = 2000;
const DIGESTS_A_QUESTION: usize = 10_000;
/// With more listings than this missing, one question about all their files saves a refusal of each.
const OPTIMISTIC_LISTINGS: usize = 4;
/// A farm may drop an old file between two requests, but not again and again.
const ROUNDS: usize = 3;

pub struct Upload<'a> {
    farm: &'a Farm,
    listings: Vec<Listing<'a>>,
    submission: Bytes,
    key: String,
    rounds: usize,
    files: Mutex<HashSet<Digest>>,
    bytes: AtomicU64,
}

pub enum Answer {
    Accepted(Box<JobStatus>),
    Lacks(HashSet<Digest>),
}

#[derive(Serialize, Deserialize)]
struct Digests {
    digests: Vec<Digest>,
}

#[derive(Clone, Copy)]
pub struct File<'a> {
    path: &'a str,
    digest: Digest,
    pub size: u64,
}

impl Farm {
    /// Those of the digests that this token has to upload.
    pub(super) async fn missing(&self, digests: Vec<Digest>) -> Result<Vec<Digest>> {
        let question = Digests { digests };
        let request = || self.client.request(Method::POST, "/files/missing");
        let answer = self
            .client
            .json(self.patience, || request().json(&question));
        let Digests { digests } = answer.await?;
        Ok(digests)
    }
}

impl<'a> Upload<'a> {
    pub fn new(
        farm: &'a Farm,
        submission: &Submission,
        listings: Vec<Listing<'a>>,
    ) -> Result<Self> {
        let submission = Submission {
            listings: listings.iter().map(|it| it.digest).collect(),
            ..submission.clone()
        };
        let json = serde_json::to_vec(&submission);
        let json = json.map_err(|it| Error::Usage(format!("the job cannot be sent: {it}")))?;
        Ok(Self {
            farm,
            listings,
            submission: gzip(&json),
            key: random_word(),
            rounds: 0,
            files: Mutex::default(),
            bytes: AtomicU64::new(0),
        })
    }

    /// How many files were sent, and how many bytes the bodies of all requests had.
    pub fn sent(&self) -> (usize, u64) {
        let files = self.files.lock().expect("nothing panics with the lock");
        (files.len(), self.bytes.load(Ordering::Relaxed))
    }

    pub async fn offer(&mut self) -> Result<Answer> {
        self.rounds += 1;
        let request = || {
            let request = self.gzipped(Method::POST, "/jobs", &self.submission);
            request.header(IDEMPOTENCY_KEY, &self.key)
        };
        match self.farm.client.json(self.farm.patience, request).await {
            Ok(status) => Ok(Answer::Accepted(status)),
            Err(error) => Ok(Answer::Lacks(lacking(error, self.rounds)?)),
        }
    }

    /// The files to send before these listings, if it pays to ask.
    pub async fn ask_ahead(&self, listings: &HashSet<Digest>) -> Result<Vec<File<'a>>> {
        if listings.len() <= OPTIMISTIC_LISTINGS {
            return Ok(Vec::new());
        }
        let listings = self
            .listings
            .iter()
            .filter(|it| listings.contains(&it.digest));
        let mut files = distinct_files(listings.flat_map(|it| it.items));
        let mut missing = HashSet::new();
        for files in files.chunks(DIGESTS_A_QUESTION) {
            self.count(files.len() as u64 * size_of::<Digest>() as u64 * 2);
            let digests = files.iter().map(|it| it.digest).collect();
            missing.extend(self.farm.missing(digests).await?);
        }
        files.retain(|it| missing.contains(&it.digest));
        Ok(files)
    }

    pub async fn send_listings(&self, digests: &HashSet<Digest>) -> Result<()> {
        let listings = self
            .listings
            .iter()
            .filter(|it| digests.contains(&it.digest));
        several_at_once(listings.map(|it| self.send_listing(it))).await
    }

    async fn send_listing(&self, listing: &Listing<'a>) -> Result<()> {
        let (path, body) = (format!("/listings/{}", listing.digest), gzip(&listing.json));
        let request = || self.gzipped(Method::PUT, &path, &body);
        let mut round = 1;
        while let Err(error) = self.farm.client.send(self.farm.patience, request).await {
            let missing = lacking(error, round)?;
            let mut files = distinct_files(listing.items);
            files.retain(|it| missing.contains(&it.digest));
            self.send_files(&files).await?;
            round += 1;
        }
        Ok(())
    }

    pub async fn send_files(&self, files: &[File<'a>]) -> Result<()> {
        let mut requests: Vec<Vec<File>> = Vec::new();
        let (mut batch, mut batch_bytes) = (Vec::new(), 0);
        for &file in files {
            if file.size > SMALL_FILE_BYTES {
                requests.push(vec![file]);
                continue;
            }
            batch.push(file);
            batch_bytes += file.size;
            if batch_bytes >= BATCH_BYTES || batch.len() == BATCH_FILES {
                requests.push(std::mem::take(&mut batch));
                batch_bytes = 0;
            }
        }
        requests.push(batch);
        let send = async |files: &Vec<File<'a>>| match files[..] {
            [] => Ok(()),
            [file] if file.size > SMALL_FILE_BYTES => self.send_large(file).await,
            _ => self.send_batch(files).await,
        };
        several_at_once(requests.iter().map(send)).await?;
        let mut sent = self.files.lock().expect("nothing panics with the lock");
        sent.extend(files.iter().map(|it| it.digest));
        Ok(())
    }

    /// The form is written here, since reqwest's takes quadratic time in the number of parts.
    async fn send_batch(&self, files: &[File<'a>]) -> Result<()> {
        let boundary = random_word();
        let mut form = Vec::new();
        for file in files {
            let contents = std::fs::read(file.path).ok();
            let contents = contents.filter(|it| Digest::of(it) == file.digest);
            let disposition = format!("Content-Disposition: form-data; name=\"{}\"", file.digest);
            form.extend_from_slice(format!("--{boundary}\r\n{disposition}\r\n\r\n").as_bytes());
            form.append(&mut contents.ok_or_else(|| file.changed())?);
            form.extend_from_slice(b"\r\n");
        }
        form.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
        let jars = files.iter().filter(|it| it.path.ends_with(".jar"));
        let is_packed = jars.map(|it| it.size).sum::<u64>() > form.len() as u64 / 2;
        let form = if is_packed { form.into() } else { gzip(&form) };
        let kind = format!("multipart/form-data; boundary={boundary}");
        let request = || {
            let request = self.with_body(Method::POST, "/files", &kind, &form);
            match is_packed {
                true => request,
                false => request.header(CONTENT_ENCODING, "gzip"),
            }
        };
        self.farm.client.send(self.farm.patience, request).await?;
        Ok(())
    }

    async fn send_large(&self, file: File<'a>) -> Result<()> {
        let client = &self.farm.client;
        let mut backoff = Backoff::new(self.farm.patience);
        loop {
            let opened = std::fs::File::open(file.path).ok();
            let opened = opened.filter(|it| it.metadata().is_ok_and(|it| it.len() == file.size));
            let opened = tokio::fs::File::from_std(opened.ok_or_else(|| file.changed())?);
            let pieces = tokio_util::io::ReaderStream::with_capacity(opened, 256 << 10);
            let request = client
                .request(Method::PUT, &format!("/files/{}", file.digest))
                .header(CONTENT_TYPE, "application/octet-stream")
                .header(CONTENT_LENGTH, file.size)
                .body(reqwest::Body::wrap_stream(pieces));
            self.count(file.size);
            match client.once(request).await {
                Ok(_) => return Ok(()),
                Err(error) if error.status() == Some(422) => return Err(file.changed()),
                Err(error) => backoff.after(error).await?,
            }
        }
    }

    fn gzipped(&self, method: Method, path: &str, json: &Bytes) -> RequestBuilder {
        let request = self.with_body(method, path, "application/json", json);
        request.header(CONTENT_ENCODING, "gzip")
    }

    fn with_body(&self, method: Method, path: &str, kind: &str, body: &Bytes) -> RequestBuilder {
        self.count(body.len() as u64);
        let request = self.farm.client.request(method, path);
        request.header(CONTENT_TYPE, kind).body(body.clone())
    }

    fn count(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl File<'_> {
    fn changed(&self) -> Error {
        Error::Changed(self.path.to_owned())
    }
}

/// What the farm wants uploaded first, if that is why it refused.
fn lacking(error: furrow_client::Error, round: usize) -> Result<HashSet<Digest>> {
    match error {
        furrow_client::Error::Refused(problem) if !problem.missing.is_empty() => {
            if round > ROUNDS {
                return Err(Error::garbled("it keeps asking for what it was sent"));
            }
            Ok(HashSet::from_iter(problem.missing))
        }
        error => Err(error.into()),
    }
}

fn distinct_files<'a>(items: impl IntoIterator<Item = &'a Item>) -> Vec<File<'a>> {
    let mut seen = HashSet::new();
    let file = |item: &'a Item| match item.entry.kind {
        EntryKind::File { digest, size, .. } if seen.insert(digest) => {
            let path = &item.entry.path;
            Some(File { path, digest, size })
        }
        _ => None,
    };
    items.into_iter().filter_map(file).collect()
}

async fn several_at_once(
    steps: impl Iterator<Item = impl Future<Output = Result<()>>>,
) -> Result<()> {
    stream::iter(steps)
        .buffer_unordered(AT_ONCE)
        .try_collect()
        .await
}

fn gzip(bytes: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let packed = encoder.write_all(bytes).and_then(|()| encoder.finish());
    packed.expect("writing to memory does not fail").into()
}
