//! Starts the parts of a coordinator, and stops them in order.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum_server::Handle;
use furrow_files::{Files, Location};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::app::{App, Services};
use crate::limits::Allowances;
use crate::listener::{Endpoint, Listener};
use crate::tokens::Tokens;
use crate::{Arguments, Error, Seeds, database, observe, routes};

/// How long requests may take to finish at shutdown. Container engines kill after 10 seconds.
const GRACE: Duration = Duration::from_secs(8);

/// A coordinator whose socket is bound. Connections wait until it is [run](Self::run).
pub struct Server {
    app: App,
    listener: Listener,
    retention: Duration,
}

impl Server {
    pub async fn start(arguments: Arguments, seeds: Seeds, home: PathBuf) -> Result<Self, Error> {
        seeds.check()?;
        let endpoint = Endpoint::new(&arguments).await?;
        let coordinator = database::open(&arguments, &home).await?;
        let location = (arguments.files).unwrap_or_else(|| Location::Folder(home.join("files")));
        let files = Files::open(coordinator.clone(), &location).await?;
        let listener = endpoint.bind()?;
        let tokens = Tokens::new(coordinator.clone());
        tokens.seed(&seeds, &home).await?;
        let services = Services {
            coordinator,
            files,
            home,
            tokens,
            allowances: Allowances::new(arguments.rate_limit, arguments.stream_limit),
            stopping: CancellationToken::new(),
        };
        Ok(Self {
            app: App(Arc::new(services)),
            listener,
            retention: arguments.retention,
        })
    }

    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// Serves until `stop` resolves and the requests under way have been answered.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let app = self.app;
        let durations = observe::register_metrics(app.coordinator.registry());
        let router = routes::router(app.clone(), durations.expect("the metrics are new"));
        let mut chores = start_chores(&app, self.retention);
        tracing::info!(url = self.listener.url(), "serving");

        let handle = Handle::new();
        let mut serving = pin!(self.listener.serve(router, handle.clone()));
        let outcome = tokio::select! {
            outcome = &mut serving => return outcome.map_err(Error::io("serve")),
            // Without any one of them it would look healthy and not work, so it had better restart.
            Some(Err(failure)) = chores.join_next() => Err(failure.into()),
            () = stop => Ok(()),
        };
        tracing::info!("shutting down");
        handle.graceful_shutdown(Some(GRACE));
        app.stopping.cancel();
        serving.await.map_err(Error::io("shut down"))?;
        outcome
    }
}

/// They run until the set is dropped.
fn start_chores(app: &App, retention: Duration) -> JoinSet<()> {
    let mut chores = JoinSet::new();
    let [scheduling, tokens, allowances] = std::array::repeat(app.clone());
    let files = app.files.clone();
    chores.spawn(async move { scheduling.coordinator.clone().supervise().await });
    chores.spawn(async move { tokens.tokens.follow_database().await });
    chores.spawn(async move { allowances.allowances.forget_idle_callers().await });
    chores.spawn(async move { files.retain(retention).await });
    chores
}
