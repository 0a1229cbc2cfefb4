//! Reads a multipart body part by part, in bounded memory.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use multer::{Constraints, Field, Multipart, SizeLimit};

use crate::problem::Problem;

/// The parser keeps all that it reads until it finds a part, or the end of a part's headers.
const MAX_UNPARSED_BYTES: usize = 4 << 20;

/// A body of at most `BYTES`, in at most `PARTS` parts.
pub struct Form<const BYTES: u64, const PARTS: usize> {
    parser: Multipart<'static>,
    parts: usize,
    /// What the parser has read since it last gave anything.
    unparsed: Arc<AtomicUsize>,
}

pub struct Part {
    field: Field<'static>,
    unparsed: Arc<AtomicUsize>,
}

impl<S: Sync, const BYTES: u64, const PARTS: usize> FromRequest<S> for Form<BYTES, PARTS> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let kind = request.headers().get(header::CONTENT_TYPE);
        let boundary = kind.and_then(|it| multer::parse_boundary(it.to_str().ok()?).ok());
        let boundary = boundary.ok_or_else(|| {
            let detail = "the body must be multipart/form-data, with a boundary";
            Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail)
        })?;
        if request.body().size_hint().lower() > BYTES {
            return Err(Problem::too_large(BYTES));
        }
        let unparsed = Arc::new(AtomicUsize::new(0));
        let counter = unparsed.clone();
        let counted = request.into_body().into_data_stream().map(move |chunk| {
            let chunk = chunk?;
            match counter.fetch_add(chunk.len(), Relaxed) > MAX_UNPARSED_BYTES {
                true => Err(axum::Error::new("it is not divided into parts")),
                false => Ok(chunk),
            }
        });
        // The parser reads ahead for as long as chunks are ready. It also gives up if it meets the
        // first boundary and the end together, so an empty chunk keeps the two apart.
        let paced = counted.chain(stream::iter([Ok(Bytes::new())]));
        let paced = paced.then(async |chunk| {
            tokio::task::yield_now().await;
            chunk
        });
        let limit = Constraints::new().size_limit(SizeLimit::new().whole_stream(BYTES));
        Ok(Self {
            parser: Multipart::with_constraints(paced, boundary, limit),
            parts: 0,
            unparsed,
        })
    }
}

impl<const BYTES: u64, const PARTS: usize> Form<BYTES, PARTS> {
    pub async fn next(&mut self) -> Result<Option<Part>, Problem> {
        let Some(field) = self.parser.next_field().await.map_err(refusal)? else {
            return Ok(None);
        };
        self.parts += 1;
        if self.parts > PARTS {
            let detail = format!("the body has more than {PARTS} parts");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        self.unparsed.store(0, Relaxed);
        let unparsed = self.unparsed.clone();
        Ok(Some(Part { field, unparsed }))
    }
}

impl Part {
    pub fn name(&self) -> &str {
        self.field.name().unwrap_or_default()
    }

    pub fn file_name(&self) -> Option<&str> {
        self.field.file_name()
    }

    pub fn chunks(self) -> impl Stream<Item = Result<Bytes, Problem>> + Unpin {
        let Self { field, unparsed } = self;
        (field.inspect_ok(move |_| unparsed.store(0, Relaxed))).map_err(refusal)
    }
}

fn refusal(error: multer::Error) -> Problem {
    match error {
        multer::Error::StreamSizeExceeded { limit } => Problem::too_large(limit),
        multer::Error::StreamReadFailed(cause) => match cause.downcast() {
            Ok(inner) => refusal(*inner),
            Err(cause) => Problem::unreadable(&*cause),
        },
        _ => Problem::bad_request(format!("the multipart body is malformed: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use axum::body::Body;
    use axum::response::IntoResponse;

    use super::*;

    const BODY: &[u8] = b"--b\r\nContent-Disposition: form-data; name=\"x\"\r\n\r\n1\r\n--\r\n\
        --b\r\nContent-Disposition: form-data; name=\"y\"\r\n\r\n\r\n--b--\r\n";

    /// Each chunk comes after its number of pauses.
    async fn read<const BYTES: u64, const PARTS: usize>(
        chunks: impl Iterator<Item = (usize, &'static [u8])> + Send + 'static,
    ) -> Result<Vec<(String, Vec<u8>)>, u16> {
        let chunks = stream::iter(chunks).then(|(pauses, chunk)| async move {
            for _ in 0..pauses {
                tokio::task::yield_now().await;
            }
            io::Result::Ok(chunk)
        });
        let request = Request::builder().header("content-type", "multipart/form-data; boundary=b");
        let request = request.body(Body::from_stream(chunks)).unwrap();
        let read = async {
            let mut form = Form::<BYTES, PARTS>::from_request(request, &()).await?;
            let mut parts = Vec::new();
            while let Some(part) = form.next().await? {
                let name = part.name().to_owned();
                let chunks: Vec<_> = part.chunks().try_collect().await?;
                parts.push((name, chunks.concat()));
            }
            Ok::<_, Problem>(parts)
        };
        read.await.map_err(|it| it.into_response().status().into())
    }

    #[tokio::test]
    async fn it_does_not_matter_how_or_when_the_body_arrives() {
        let parts = vec![("x".into(), b"1\r\n--".into()), ("y".into(), Vec::new())];
        for cut in 0..=BODY.len() {
            for pauses in 0..16 {
                let chunks = [(pauses / 4, &BODY[..cut]), (pauses % 4, &BODY[cut..])];
                let chunks = chunks.into_iter().filter(|it| !it.1.is_empty());
                assert_eq!(read::<1000, 2>(chunks).await.as_ref(), Ok(&parts));
            }
        }
    }

    #[tokio::test]
    async fn a_body_that_is_cut_short_or_too_large_is_refused() {
        let start = |length| std::iter::once((0, &BODY[..length]));
        for length in 0..BODY.len() - "\r\n".len() {
            assert_eq!(read::<1000, 2>(start(length)).await, Err(400), "{length}");
        }
        assert_eq!(read::<1000, 1>(start(BODY.len())).await, Err(413));
        assert_eq!(read::<50, 2>(start(BODY.len())).await, Err(413));
        let endless = std::iter::repeat((0, &[b'a'; 1 << 18][..]));
        assert_eq!(read::<{ u64::MAX }, 2>(endless).await, Err(400));
    }
}
