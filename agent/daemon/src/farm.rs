//! The calls that a registered agent makes.

use std::sync::Arc;
use std::time::Duration;

use furrow_client::{Backoff, Client, Error, Method, RequestBuilder, StatusCode};
use furrow_protocol::{AGENT_KEY_HEADER, Briefing, Hello, Orders, Report};
use furrow_protocol::{Shift, ShiftEnd, ShiftRequest, Welcome};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::metrics::Metrics;

/// How long a shift's results are held for a coordinator that is away.
const SHIFT_PATIENCE: Duration = Duration::from_secs(600);
const FAREWELL_PATIENCE: Duration = Duration::from_secs(2);
/// The coordinator answers within about five seconds.
const IDLE_ANSWER_LIMIT: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_A_SECOND: usize = 20_000;

#[derive(Clone)]
pub struct Farm {
    client: Client,
    metrics: Arc<Metrics>,
    welcome: Welcome,
}

impl Farm {
    /// Tries for as long as the coordinator is away.
    pub async fn join(
        client: &Client,
        metrics: &Arc<Metrics>,
        hello: &Hello,
    ) -> Result<Self, Error> {
        let request = || client.request(Method::POST, "/agents").json(hello);
        let attempt = async || client.json(Duration::ZERO, request).await;
        Ok(Self {
            welcome: persist(metrics, "register", Duration::MAX, attempt).await?,
            client: client.clone(),
            metrics: metrics.clone(),
        })
    }

    pub fn id(&self) -> i64 {
        self.welcome.id
    }

    /// The coordinator gives back the leases of a shift that it has just handed out.
    pub async fn leave(&self) {
        let attempt = async || self.client.once(self.request(Method::DELETE, "")).await;
        let left = persist(&self.metrics, "deregister", FAREWELL_PATIENCE, attempt);
        let _or_found_lost_later = tokio::time::timeout(2 * FAREWELL_PATIENCE, left).await;
    }

    pub async fn next_shift(&self, wish: &ShiftRequest) -> Result<Option<Shift>, Error> {
        let attempt = async || {
            let request = self.request(Method::POST, "/shifts").json(wish);
            let response = self.client.once(request.timeout(IDLE_ANSWER_LIMIT)).await?;
            match response.status() {
                StatusCode::NO_CONTENT => Ok(None),
                _ => Ok(Some(response.json().await?)),
            }
        };
        persist(&self.metrics, "next_shift", Duration::MAX, attempt).await
    }

    pub async fn briefing(&self, shift: &Shift) -> Result<Briefing, Error> {
        let path = format!("/jobs/{}", shift.job);
        self.json("briefing", || self.request(Method::GET, &path))
            .await
    }

    pub async fn report(&self, shift: &Shift, report: &Report) -> Result<Orders, Error> {
        self.json("report", self.about(shift, "reports", report))
            .await
    }

    pub async fn end(&self, shift: &Shift, end: &ShiftEnd) -> Result<(), Error> {
        let request = self.about(shift, "end", end);
        let attempt = async || self.client.once(request()).await.map(drop);
        self.during_shift("end_shift", attempt).await
    }

    /// `path` is what follows the agent's own.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self
            .client
            .request(method, &format!("/agents/{}{path}", self.id()));
        request.header(AGENT_KEY_HEADER, &self.welcome.key)
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub async fn during_shift<T>(
        &self,
        call: &str,
        attempt: impl AsyncFnMut() -> Result<T, Error>,
    ) -> Result<T, Error> {
        persist(&self.metrics, call, SHIFT_PATIENCE, attempt).await
    }

    async fn json<T: DeserializeOwned>(
        &self,
        call: &str,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<T, Error> {
        let attempt = async || self.client.json(Duration::ZERO, &request).await;
        self.during_shift(call, attempt).await
    }

    /// An answer that is lost must be missed while there is still time to ask again.
    fn about(
        &self,
        shift: &Shift,
        action: &str,
        body: &impl Serialize,
    ) -> impl Fn() -> RequestBuilder {
        let path = format!("/jobs/{}/shifts/{}/{action}", shift.job, shift.number);
        let body = serde_json::to_vec(body).expect("reports hold only text and numbers");
        let travel = Duration::from_secs((body.len() / SLOWEST_BYTES_A_SECOND) as u64);
        let limit = (2 * shift.heartbeat).max(Duration::from_secs(2)) + travel;
        move || {
            let request = self.request(Method::POST, &path).timeout(limit);
            request
                .header("content-type", "application/json")
                .body(body.clone())
        }
    }
}

async fn persist<T>(
    metrics: &Metrics,
    call: &str,
    patience: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    let _timer = metrics.requests.with_label_values(&[call]).start_timer();
    let (mut backoff, mut has_failed) = (Backoff::new(patience), false);
    loop {
        let outcome = attempt().await;
        let is_away = matches!(outcome, Err(Error::Unavailable(_)));
        metrics.connected.set((!is_away).into());
        match outcome {
            Err(error) if is_away => {
                if !std::mem::replace(&mut has_failed, true) {
                    tracing::warn!(call, %error, "trying again until the coordinator answers");
                }
                backoff.after(error).await?;
            }
            answer => {
                if has_failed {
                    tracing::info!(call, "the coordinator answers again");
                }
                return answer;
            }
        }
    }
}
