//! Gives out a job's files, verified as they go, and forgets those that the store has lost.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::{BufMut, Bytes};
use furrow_coordinator::Badge;
use furrow_protocol::{Digest, Digester};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt, future};

use crate::rows::Piece;
use crate::{Error, Files, Result};

/// Files are read into memory together up to this size. A larger one is streamed.
const BATCH_BYTES: u64 = 4 << 20;
const READS_AT_ONCE: usize = 16;

type Chunks = BoxStream<'static, Result<Bytes>>;

/// The chunks come to `length` bytes only if every file was sound. Otherwise they end in an error.
pub struct Download {
    pub length: u64,
    pub chunks: Chunks,
}

#[derive(Clone, Copy)]
enum Framing {
    Bare,
    /// Each file comes after its size, as eight big-endian bytes.
    Sized,
}

impl Framing {
    fn header(self, piece: &Piece) -> Vec<u8> {
        match self {
            Self::Bare => Vec::new(),
            Self::Sized => piece.size.to_be_bytes().into(),
        }
    }
}

impl Files {
    /// Listings and files of the job that the agent is on, each after its size.
    pub async fn fetch(&self, badge: &Badge, job: i64, digests: &[Digest]) -> Result<Download> {
        self.coordinator.check_shift(badge, job).await?;
        self.inputs(job, digests).await
    }

    /// The same for the coordinator's own use.
    pub async fn inputs(&self, job: i64, digests: &[Digest]) -> Result<Download> {
        let wanted = digests.iter().copied().collect();
        let found = self.rows.inputs(job, &wanted).await?;
        let mut pieces = Vec::new();
        for digest in digests {
            match found.get(digest).ok_or_else(not_in_job)? {
                Some(piece) => pieces.push(piece.clone()),
                None => return Err(self.after_loss(job).await),
            }
        }
        self.download(job, pieces, Framing::Sized).await
    }

    /// A file that the job's tests wrote.
    pub async fn output(&self, job: i64, digest: Digest) -> Result<Download> {
        let piece = self.rows.output(job, digest).await?;
        let piece = piece.ok_or_else(not_in_job)?.ok_or(Error::Lost)?;
        self.download(job, vec![piece], Framing::Bare).await
    }

    async fn download(&self, job: i64, pieces: Vec<Piece>, framing: Framing) -> Result<Download> {
        let framed = |piece: &Piece| framing.header(piece).len() as u64 + piece.size;
        let length = pieces.iter().map(framed).sum();
        let (reader, files) = (self.clone(), self.clone());
        let mut chunks = stream::iter(batches(pieces))
            .then(move |batch| reader.clone().read(batch, framing))
            .try_flatten()
            .then(move |chunk| files.clone().account_for(chunk, job))
            .boxed()
            .fuse();
        // Until the first chunk has gone out, a failure can still be told properly.
        let first = chunks.try_next().await?;
        let chunks = stream::iter(first.map(Ok)).chain(chunks).boxed();
        Ok(Download { length, chunks })
    }

    async fn account_for(self, chunk: Result<Bytes>, job: i64) -> Result<Bytes> {
        match &chunk {
            Ok(bytes) => self.metrics.downloaded.inc_by(bytes.len() as u64),
            Err(Error::Lost) => return Err(self.after_loss(job).await),
            Err(_) => {}
        }
        chunk
    }

    async fn read(self, batch: Vec<Piece>, framing: Framing) -> Result<Chunks> {
        if let [piece] = &batch[..]
            && let Some(object) = piece.object.clone().filter(|_| piece.size > BATCH_BYTES)
        {
            let header = framing.header(piece);
            return self.stream(object, piece.clone(), header).await;
        }
        let contents = self.load(&batch).await?;
        let mut joined = Vec::new();
        for piece in &batch {
            joined.extend(framing.header(piece));
            if piece.size > 0 {
                joined.put_slice(contents.get(&piece.digest).ok_or(Error::Lost)?);
            }
        }
        Ok(stream::iter([Ok(joined.into())]).boxed())
    }

    /// Leaves out what is lost.
    async fn load(&self, batch: &[Piece]) -> Result<HashMap<Digest, Bytes>> {
        let mut listings = BTreeSet::new();
        let mut by_object: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for piece in batch.iter().filter(|it| it.size > 0) {
            match &piece.object {
                Some(object) => by_object.entry(object).or_default().push(piece),
                None => drop(listings.insert(piece.digest)),
            }
        }
        let mut contents = self.rows.listing_bodies(&listings).await?;
        let reads = by_object.iter();
        let reads: Vec<_> =
            (reads.map(|(object, pieces)| self.load_from(object, pieces))).collect();
        let mut reads = stream::iter(reads).buffer_unordered(READS_AT_ONCE);
        while let Some(read) = reads.try_next().await? {
            contents.extend(read);
        }
        Ok(contents)
    }

    async fn load_from(&self, object: &str, pieces: &[&Piece]) -> Result<Vec<(Digest, Bytes)>> {
        let ranges: Vec<_> = pieces.iter().map(|it| it.range()).collect();
        let read = match self.objects.read(object, &ranges).await {
            Err(Error::Lost) => Vec::new(),
            read => read?,
        };
        let digests: Vec<_> = read.iter().map(|it| Digest::of(it)).collect();
        if !digests.iter().eq(pieces.iter().map(|it| &it.digest)) {
            self.forget(object).await?;
            return Ok(Vec::new());
        }
        // A slice would keep alive all that lay between the ranges.
        let copies = read.iter().map(|it| Bytes::copy_from_slice(it));
        Ok(digests.into_iter().zip(copies).collect())
    }

    /// Stays one chunk behind the store, so that a file is never complete unless it is right.
    async fn stream(self, object: String, piece: Piece, header: Vec<u8>) -> Result<Chunks> {
        let chunks = match self.objects.stream(&object, piece.range()).await {
            Err(Error::Lost) => {
                self.forget(&object).await?;
                return Err(Error::Lost);
            }
            opened => opened?,
        };
        let start = Some((chunks, Digester::default(), Bytes::from(header)));
        let verified = stream::try_unfold(start, move |state| {
            let (files, object) = (self.clone(), object.clone());
            async move {
                let Some((mut chunks, mut digester, held)) = state else {
                    return Ok(None);
                };
                if let Some(next) = chunks.try_next().await? {
                    digester.update(&next);
                    return Ok(Some((held, Some((chunks, digester, next)))));
                }
                if digester.finish() != piece.digest {
                    files.forget(&object).await?;
                    return Err(Error::Lost);
                }
                Ok(Some((held, None)))
            }
        });
        Ok(verified.boxed())
    }

    async fn forget(&self, object: &str) -> Result<()> {
        tracing::error!(
            object,
            "an object is gone or damaged; its files are forgotten"
        );
        self.rows.forget(object).await
    }

    /// Losses seldom come alone. Finding all of the job's now lets one new submission mend them.
    async fn after_loss(&self, job: i64) -> Error {
        // It goes on if the agent hangs up.
        let audit = tokio::spawn(self.clone().audit(job)).await;
        audit.ok().and_then(Result::err).unwrap_or(Error::Lost)
    }

    async fn audit(self, job: i64) -> Result<()> {
        let mut audited = self.audited.lock().await;
        // Each of the job's agents is about to meet the same loss.
        if *audited != Some(job) {
            self.read_all(job).await?;
            *audited = Some(job);
        }
        self.rows.revoke_incomplete_listings(job).await
    }

    async fn read_all(&self, job: i64) -> Result<()> {
        for batch in batches(self.rows.all_inputs(job).await?) {
            let read = stream::once(self.clone().read(batch, Framing::Bare)).try_flatten();
            match read.try_for_each(|_| future::ok(())).await {
                Ok(()) | Err(Error::Lost) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// In order. A batch is over [`BATCH_BYTES`] only if it has one piece.
fn batches(pieces: Vec<Piece>) -> Vec<Vec<Piece>> {
    let mut batches: Vec<Vec<Piece>> = Vec::new();
    let mut bytes = 0;
    for piece in pieces {
        bytes += piece.size;
        match batches.last_mut() {
            Some(batch) if bytes <= BATCH_BYTES => batch.push(piece),
            _ => {
                bytes = piece.size;
                batches.push(vec![piece]);
            }
        }
    }
    batches
}

fn not_in_job() -> Error {
    furrow_coordinator::Error::NotFound("file in this job").into()
}
