//! A coordinator for one test, and calls to it.

use std::ops::Deref;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use clap::Parser;
use furrow_api::{Arguments, Error, Seeds, Server};
use furrow_protocol::{ProblemDetails, Token};
use furrow_testbed::Postgres;
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::json;
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub const ADMIN: &str = "the-admin-token-of-the-tests";
pub const AGENT: &str = "the-agent-token-of-the-tests";

pub static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    arguments: Arguments,
}

pub struct Replica {
    pub url: String,
    pub http: reqwest::Client,
    stop: CancellationToken,
    running: JoinHandle<Result<(), Error>>,
}

/// A replica on SQLite, with a home of its own.
pub struct Solo {
    pub replica: Replica,
    pub home: TempDir,
}

pub fn seeds() -> Seeds {
    Seeds {
        admin: Some(ADMIN.to_owned()),
        agent: Some(AGENT.to_owned()),
    }
}

impl Solo {
    pub async fn start(flags: &[&str]) -> Self {
        let home = TempDir::with_prefix("furrow zoë ").unwrap();
        let replica = Replica::start(home.path(), seeds(), flags).await.unwrap();
        Self { replica, home }
    }
}

impl Deref for Solo {
    type Target = Replica;

    fn deref(&self) -> &Replica {
        &self.replica
    }
}

impl Replica {
    pub async fn start(home: &Path, seeds: Seeds, flags: &[&str]) -> Result<Self, Error> {
        let mut line = [&["furrow"], flags].concat();
        if !flags.contains(&"--listen") {
            line.extend(["--listen", "127.0.0.1:0"]);
        }
        let arguments = Flags::try_parse_from(line).unwrap().arguments;
        let server = Server::start(arguments, seeds, home.to_owned()).await?;
        let stop = CancellationToken::new();
        Ok(Self {
            url: server.url(),
            http: client().build().unwrap(),
            running: tokio::spawn(server.run(stop.clone().cancelled_owned())),
            stop,
        })
    }

    pub async fn stop(self) {
        self.stop.cancel();
        self.running.await.unwrap().unwrap();
    }

    /// `request` reads like `GET /healthz`.
    pub fn anonymous(&self, request: &str) -> RequestBuilder {
        let (method, path) = request.split_once(' ').unwrap();
        let method: Method = method.parse().unwrap();
        self.http.request(method, format!("{}{path}", self.url))
    }

    /// `request` reads like `GET /jobs`, with a path under `/api/v1`.
    pub fn call(&self, secret: &str, request: &str) -> RequestBuilder {
        let request = request.replacen(' ', " /api/v1", 1);
        self.anonymous(&request).bearer_auth(secret)
    }

    pub async fn new_token(&self, role: &str) -> (i64, String) {
        let request = self.call(ADMIN, "POST /tokens");
        let token: Token = request.json(&json!({ "role": role })).value(201).await;
        (token.id, token.secret.unwrap())
    }

    pub async fn revoke(&self, token: i64) {
        let request = self.call(ADMIN, &format!("DELETE /tokens/{token}"));
        request.reply(204).await;
    }
}

pub fn client() -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().no_proxy();
    builder.tls_certs_only([]).timeout(Duration::from_secs(90))
}

/// Sends a request, and insists on a status.
pub trait Expect: Sized {
    async fn reply(self, status: u16) -> Response;

    async fn value<T: DeserializeOwned>(self, status: u16) -> T {
        self.reply(status).await.json().await.unwrap()
    }

    /// Insists on a well-formed problem whose detail holds `cause`.
    async fn problem(self, status: u16, cause: &str) -> ProblemDetails {
        let reply = self.reply(status).await;
        assert_eq!(reply.headers()["content-type"], "application/problem+json");
        let problem: ProblemDetails = reply.json().await.unwrap();
        assert_eq!(problem.status, status);
        assert!(problem.detail.contains(cause), "{problem:?}");
        problem
    }
}

impl Expect for RequestBuilder {
    async fn reply(self, status: u16) -> Response {
        let reply = self.send().await.unwrap();
        let (actual, url) = (reply.status(), reply.url().clone());
        assert_eq!(actual, status, "{url}: {:?}", reply.text().await);
        reply
    }
}
