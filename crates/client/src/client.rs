//! Requests, and their repeats.

use std::time::{Duration, Instant};

use bytes::Bytes;
use furrow_protocol::ProblemDetails;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, HeaderMap, HeaderValue};
use reqwest::{Method, Request, RequestBuilder, Response, redirect};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::connection::{is_loopback, token};
use crate::{Connection, Error};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// A coordinator that says nothing for this long is taken to be gone.
const SILENCE_LIMIT: Duration = Duration::from_secs(20);
/// An upload gets a second more for each of these.
const SLOWEST_BYTES_A_SECOND: u64 = 20_000;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    address: String,
}

impl Client {
    /// Takes the token from the environment.
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        connection.url()?;
        Self::with_token(connection, &token()?)
    }

    pub fn with_token(connection: &Connection, token: &str) -> Result<Self, Error> {
        let url = connection.url()?;
        let token = token.trim_start_matches('\u{feff}').trim();
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Error::Settings("the token holds a control character".to_owned()))?;
        bearer.set_sensitive(true);
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("furrow/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(redirect::Policy::none())
            .pool_idle_timeout(SILENCE_LIMIT)
            .connect_timeout(CONNECT_LIMIT);
        if let Some(roots) = connection.roots(&url)? {
            builder = builder.tls_certs_only(roots);
        }
        if is_loopback(&url) {
            builder = builder.no_proxy();
        }
        Ok(Self {
            http: builder.build()?,
            address: url.as_str().trim_end_matches('/').to_owned(),
        })
    }

    /// The farm's URL, without a slash at its end.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// `path` is what follows `/api/v1`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/api/v1{path}", self.address);
        self.http.request(method, url)
    }

    /// Repeats the request until it is answered, or has been failing for as long as `patience`.
    ///
    /// A request without a time limit of its own waits 20 s for the answer to begin, and longer
    /// for a large body. A streamed body needs a `Content-Length` for that.
    pub async fn send(
        &self,
        patience: Duration,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Response, Error> {
        let mut backoff = Backoff::new(patience);
        loop {
            match self.once(request()).await {
                Ok(response) => return Ok(response),
                Err(error) => backoff.after(error).await?,
            }
        }
    }

    /// As [`send`](Self::send), but it also repeats a request whose answer breaks off.
    pub async fn json<T: DeserializeOwned>(
        &self,
        patience: Duration,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<T, Error> {
        let mut backoff = Backoff::new(patience);
        let body = loop {
            let attempt = self.once(request());
            match async { whole_body(attempt.await?).await }.await {
                Ok(body) => break body,
                Err(error) => backoff.after(error).await?,
            }
        };
        serde_json::from_slice(&body).map_err(|it| Error::Garbled(it.to_string()))
    }

    /// One try. Only a status of success gives a response.
    pub async fn once(&self, request: RequestBuilder) -> Result<Response, Error> {
        let request = request.build()?;
        let limit = request.timeout().copied();
        let limit = limit.unwrap_or_else(|| time_to_answer(&request));
        let response = within(limit, self.http.execute(request)).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        // A proxy in between answers in a form of its own.
        let body = whole_body(response).await?;
        Err(Error::from_problem(ProblemDetails {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            ..serde_json::from_slice(&body).unwrap_or_default()
        }))
    }
}

/// The next piece of a body, or `None` at its end. A long silence is an error.
pub async fn next_chunk(response: &mut Response) -> Result<Option<Bytes>, Error> {
    within(SILENCE_LIMIT, response.chunk()).await
}

/// The pauses between tries: from 50 ms up to 1 s, with jitter.
pub struct Backoff {
    patience: Duration,
    pause: Duration,
    failing_since: Option<Instant>,
}

impl Backoff {
    pub fn new(patience: Duration) -> Self {
        Self {
            patience,
            pause: Duration::from_millis(50),
            failing_since: None,
        }
    }

    /// Pauses if another try is worth it, and otherwise gives the error back.
    pub async fn after(&mut self, error: Error) -> Result<(), Error> {
        let since = self.failing_since.get_or_insert_with(Instant::now);
        if !matches!(error, Error::Unavailable(_)) || since.elapsed() >= self.patience {
            return Err(error);
        }
        tokio::time::sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.pause = (self.pause * 2).min(Duration::from_secs(1));
        Ok(())
    }
}

async fn whole_body(mut response: Response) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = next_chunk(&mut response).await? {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, Error> {
    let silent = |_| Error::Unavailable(format!("no answer for {} s", limit.as_secs()));
    Ok(timeout(limit, step).await.map_err(silent)??)
}

fn time_to_answer(request: &Request) -> Duration {
    let held = request.body().and_then(|it| it.as_bytes());
    let header = request.headers().get(CONTENT_LENGTH);
    let declared = header.and_then(|it| it.to_str().ok()?.parse().ok());
    let size = declared.or(held.map(|it| it.len() as u64)).unwrap_or(0);
    SILENCE_LIMIT + Duration::from_secs(size / SLOWEST_BYTES_A_SECOND)
}
