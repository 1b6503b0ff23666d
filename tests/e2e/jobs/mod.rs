//! Operations as jobs, with a handler that does as each test tells it.

mod leases;
mod operations;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use service::{Config, Core, Handler, Job, NewEvent, NewOperation, Outcome, Problem, Running, Service, ServiceName};
use shared_models::{EventStatus, Operation, OperationKind, OwnerId};
use sqlx::PgConnection;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use uuid::Uuid;

use crate::harness::{Client, TestDatabase, eventually, text};

// What the puppet does for each kind of operation.
const TALK: OperationKind = OperationKind::Deploy;
const FAIL: OperationKind = OperationKind::Drain;
const PANIC: OperationKind = OperationKind::Settle;
const STUMBLE: OperationKind = OperationKind::Forget;
const PARENT: OperationKind = OperationKind::Up;
const WAIT: OperationKind = OperationKind::Drift;
const QUICK: OperationKind = OperationKind::Destroy;

const SERVICE: ServiceName = ServiceName::Planner;

/// Acts on an operation's kind.
#[derive(Clone, Default)]
struct Puppet {
    /// Every run that has started.
    runs: Arc<Mutex<Vec<Job>>>,
    /// Lets the operations of kind [`WAIT`] end.
    release: CancellationToken,
}

#[service::async_trait]
impl Handler for Puppet {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        self.runs.lock().unwrap().push(job.clone());
        match job.operation.kind {
            TALK => (1..=1200).for_each(|number| job.emit(NewEvent::new(EventStatus::Info, format!("{number}\0")))),
            FAIL => anyhow::bail!("no room"),
            PANIC => panic!("a bug"),
            STUMBLE if job.crashes == 0 => Err(Problem::unavailable("away"))?,
            PARENT => {
                let child = NewOperation::new(SERVICE, WAIT, job.owner(), job.operation.subject_id, "child");
                let mut tx = job.begin().await?;
                let child = job.core.enqueue(&mut tx, NewOperation { parent: Some(job.id()), ..child }).await?;
                tx.commit().await?;
                job.core.await_operation(child.object.id).await?;
            }
            WAIT => {
                job.emit(NewEvent::new(EventStatus::Started, "waiting").about("web"));
                job.cancel.run_until_cancelled(self.release.cancelled()).await;
            }
            _ => {}
        }
        if job.cancel.is_cancelled() {
            return Ok(Outcome::Cancelled);
        }
        let mut tx = job.begin().await?;
        sqlx::query("INSERT INTO effects VALUES ('done')").execute(&mut *tx).await?;
        Ok(job.finish(tx, Outcome::Succeeded(Some(job.input()?))).await?)
    }

    async fn abandon(&self, _: &Job, tx: &mut PgConnection, error: &str) -> anyhow::Result<()> {
        Ok(sqlx::query("INSERT INTO effects VALUES ($1)").bind(error).execute(tx).await.map(drop)?)
    }
}

/// A gateway in this process, a user, and workers on request.
struct Stage {
    gateway: Running,
    ann: Client,
    puppet: Puppet,
    core: Core,
    database: TestDatabase,
}

impl Stage {
    async fn new(adjust: impl FnOnce(&mut Config)) -> Self {
        let database = TestDatabase::create().await;
        let mut config = database.config();
        adjust(&mut config);
        let core = Core::open(config).await.unwrap();
        sqlx::query("CREATE TABLE effects (what text)").execute(&core.db).await.unwrap();
        let gateway = database.run(&core, gateway::start(core.clone(), &[]).await.unwrap()).await;
        Self { ann: database.client(&core, &gateway, "ann").await, gateway, puppet: Puppet::default(), core, database }
    }

    async fn worker(&self) -> Running {
        self.database.run(&self.core, Service::new(SERVICE, OpenApiRouter::new()).handler(self.puppet.clone())).await
    }

    async fn user(&self, name: &str) -> Client {
        self.database.client(&self.core, &self.gateway, name).await
    }

    async fn try_enqueue(&self, user: &Client, kind: OperationKind, subject: Uuid) -> Result<Operation, Problem> {
        let owner: OwnerId = text(&user.get("/v1/me").await.ok(), "id").parse().unwrap();
        let new = NewOperation::new(SERVICE, kind, owner, subject, "shop");
        let mut tx = self.core.db.begin().await?;
        let operation = self.core.enqueue(&mut tx, NewOperation { exclusive: true, input: json!(42), ..new }).await?;
        tx.commit().await?;
        Ok(operation)
    }

    async fn enqueue(&self, kind: OperationKind) -> Value {
        json!(self.try_enqueue(&self.ann, kind, Uuid::now_v7()).await.unwrap())
    }

    /// Waits until this many runs have started, and returns the last of them.
    async fn run(&self, number: usize) -> Job {
        eventually("a run starts", async || self.puppet.runs.lock().unwrap().get(number - 1).cloned()).await
    }

    async fn execute(&self, sql: &'static str) {
        sqlx::query(sql).execute(&self.core.db).await.unwrap();
    }

    async fn effects(&self) -> Vec<String> {
        sqlx::query_scalar("SELECT what FROM effects").fetch_all(&self.core.db).await.unwrap()
    }
}
