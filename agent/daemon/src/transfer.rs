//! Brings a job's files here, and takes its outputs back.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use furrow_client::{Error, Method, Response, next_chunk};
use furrow_protocol::{Digest, OutputFile};
use futures_util::stream;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::cache::Cache;
use crate::farm::Farm;
use crate::shift::{Stop, blocking};

const FILES_IN_A_REQUEST: usize = 1000;

/// Gives how many of them were not here.
pub async fn fetch(
    farm: &Farm,
    job: i64,
    cache: &Arc<Cache>,
    digests: Vec<Digest>,
) -> Result<usize, Stop> {
    let missing = async |digests: Vec<Digest>| {
        let cache = cache.clone();
        blocking(move || cache.missing(&digests)).await
    };
    let wanted = missing(digests).await;
    for batch in wanted.chunks(FILES_IN_A_REQUEST) {
        let attempt = async || {
            // What came whole before a break need not come again.
            let digests = missing(batch.to_owned()).await;
            let request = farm.request(Method::POST, &format!("/jobs/{job}/files"));
            let request = request.json(&serde_json::json!({ "digests": digests }));
            let body = reader(farm.client().once(request).await?);
            let cache = cache.clone();
            let stored = blocking(move || store_all(&cache, &digests, body)).await;
            stored.map_or_else(broken_off, |()| Ok(Ok(())))
        };
        let stored = farm.during_shift("fetch", attempt).await?;
        stored.map_err(Stop::host("store the job's files"))?;
    }
    Ok(wanted.len())
}

pub async fn upload(farm: &Farm, job: i64, root: &Path, output: &OutputFile) -> Result<(), Stop> {
    let attempt = async || {
        let file = match tokio::fs::File::open(root.join(&output.path[1..])).await {
            Ok(file) => file,
            Err(cause) => return Ok(Err(cause)),
        };
        let request = farm
            .request(
                Method::PUT,
                &format!("/jobs/{job}/outputs/{}", output.digest),
            )
            .header(CONTENT_TYPE, "application/octet-stream")
            .header(CONTENT_LENGTH, output.size);
        farm.client().once(request.body(file)).await.map(|_| Ok(()))
    };
    let sent = farm.during_shift("upload", attempt).await?;
    sent.map_err(Stop::host("read an output"))
}

/// For a thread that may block. Its errors are all [`io::ErrorKind::ConnectionAborted`].
fn reader(response: Response) -> impl Read + Send + use<> {
    let chunks = stream::try_unfold(response, async |mut response| {
        match next_chunk(&mut response).await {
            Ok(chunk) => Ok(chunk.map(|chunk| (chunk, response))),
            Err(error) => Err(io::Error::new(io::ErrorKind::ConnectionAborted, error)),
        }
    });
    SyncIoBridge::new(StreamReader::new(Box::pin(chunks)))
}

fn store_all(cache: &Cache, digests: &[Digest], mut body: impl Read) -> io::Result<()> {
    for &digest in digests {
        let mut length = [0; 8];
        body.read_exact(&mut length)?;
        if !cache.store(digest, u64::from_be_bytes(length), &mut body)? {
            let fault = format!("the file {digest} came damaged");
            return Err(io::Error::new(io::ErrorKind::ConnectionAborted, fault));
        }
    }
    Ok(())
}

/// Tells what is worth another try from a fault of the disk.
fn broken_off(cause: io::Error) -> Result<io::Result<()>, Error> {
    match cause.kind() {
        io::ErrorKind::ConnectionAborted | io::ErrorKind::UnexpectedEof => {
            Err(Error::Unavailable(cause.to_string()))
        }
        _ => Ok(Err(cause)),
    }
}
