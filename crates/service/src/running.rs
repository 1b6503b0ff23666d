//! What a service crate hands over to be run, and the running thing.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};
use utoipa_axum::router::OpenApiRouter;

use crate::telemetry::METRICS;
use crate::{Core, Handler, ServiceName, http, jobs, openapi};

/// How long a stop waits for requests in flight.
const GRACE: Duration = Duration::from_secs(10);

/// A service's routes and background work.
pub struct Service {
    pub(crate) name: ServiceName,
    pub(crate) routes: Router,
    pub(crate) plain_routes: Router,
    /// The OpenAPI documents in Swagger UI, by path. The first is `/openapi.json`.
    pub(crate) documents: Vec<(&'static str, Value)>,
    handler: Option<Arc<dyn Handler>>,
    tasks: Vec<BoxFuture<'static, ()>>,
}

impl Service {
    /// A service with these routes. Those under `/internal` are left out of its OpenAPI document.
    pub fn new(name: ServiceName, routes: OpenApiRouter) -> Self {
        let (routes, api) = routes.split_for_parts();
        let documents = vec![("/openapi.json", openapi::document(&format!("Runnel {name}"), [api]))];
        Self { name, routes, plain_routes: Router::new(), documents, handler: None, tasks: Vec::new() }
    }

    /// Runs the service's operations with `handler`.
    pub fn handler(self, handler: impl Handler) -> Self {
        Self { handler: Some(Arc::new(handler)), ..self }
    }

    /// Runs `task` in every replica until the service stops, when it is dropped.
    pub fn task(mut self, task: impl Future<Output = ()> + Send + 'static) -> Self {
        self.tasks.push(Box::pin(task));
        self
    }

    /// Adds routes that are not in the OpenAPI document and get no `Idempotency-Key` handling.
    pub fn plain_routes(self, routes: Router) -> Self {
        Self { plain_routes: self.plain_routes.merge(routes), ..self }
    }

    /// Serves an OpenAPI document at `path`, in place of any that is there, and shows it in Swagger UI.
    pub fn document(mut self, path: &'static str, document: Value) -> Self {
        match self.documents.iter_mut().find(|(known, _)| *known == path) {
            Some((_, known)) => *known = document,
            None => self.documents.push((path, document)),
        }
        self
    }

    /// Starts serving on `listener`, and starts the background work.
    pub fn run(mut self, core: &Core, listener: TcpListener) -> anyhow::Result<Running> {
        let address = listener.local_addr()?;
        let stop = core.stopping.child_token();
        let mut tasks = JoinSet::new();
        if let Some(handler) = self.handler.take() {
            tasks.spawn(jobs::work(core.clone(), self.name, handler, stop.clone()));
        }
        self.tasks.push(Box::pin(async {
            loop {
                METRICS.run_upkeep();
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        }));
        for task in std::mem::take(&mut self.tasks) {
            let task = stop.clone().run_until_cancelled_owned(task);
            tasks.spawn(async { task.await.unwrap_or_default() });
        }
        let (serving, stopped) = (http::serve(core, self, listener, stop.clone())?, stop.clone().cancelled_owned());
        tasks.spawn(async {
            tokio::select! {
                () = serving => {}
                () = stopped.then(|()| tokio::time::sleep(GRACE)) => tracing::warn!("stopping with requests unanswered"),
            }
        });
        let stop_timeout = GRACE + Duration::from_secs(core.config.stop_seconds.into());
        Ok(Running { address, stop_timeout, tasks, _close_connections: stop.clone().drop_guard(), stop })
    }
}

/// A service at work. Dropping it is a crash: its jobs end wherever they are, and their leases are left to run out.
pub struct Running {
    /// Where it listens.
    pub address: SocketAddr,
    /// The longest that a stop takes.
    stop_timeout: Duration,
    // Dropped before the guard, so that a crashed worker gets no chance to hand anything back.
    tasks: JoinSet<()>,
    stop: CancellationToken,
    _close_connections: DropGuard,
}

impl Running {
    /// Crashes the service, and returns once its tasks are gone.
    pub async fn crash(mut self) {
        self.tasks.shutdown().await;
    }

    /// Finishes the requests in flight and hands the leases back, so that another process carries on at once.
    pub async fn stop(mut self) {
        self.stop.cancel();
        let drained =
            tokio::time::timeout(self.stop_timeout, async { while self.tasks.join_next().await.is_some() {} });
        if drained.await.is_err() {
            tracing::warn!("stopping with leases not handed back; they will run out");
        }
    }

    /// Waits until one of the service's tasks panics, after which it cannot be trusted to do its work.
    pub async fn broken(&mut self) -> tokio::task::JoinError {
        loop {
            match self.tasks.join_next().await {
                Some(Err(error)) => return error,
                Some(Ok(())) => {}
                None => std::future::pending().await,
            }
        }
    }
}
