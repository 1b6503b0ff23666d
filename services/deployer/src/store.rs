//! The rows of deployments.

use service::{Caller, Core, NewOperation, Result, Sealed, ServiceName, Table};
use shared_models::{DeploymentId, DeploymentKind, Operation, PlaybookId, ProvisionId, ProvisionResponse};
use sqlx::{PgConnection, PgPool};

use crate::task::Task;

pub const DEPLOYMENTS: Table = Table::new("deployments", "deployment")
    .columns(
        "id, owner_id, created_at, updated_at, provision_id, name, kind, state, operation_id, playbook_id, origin_id, \
         standing, error, warnings, finished_at",
    )
    .states(&["queued", "running", "succeeded", "failed", "cancelled"]);

/// A deployment to store.
pub struct NewDeployment {
    pub id: DeploymentId,
    pub name: String,
    pub task: Task,
    pub standing: bool,
    pub series: String,
    pub origin: Option<DeploymentId>,
    pub playbook: Option<PlaybookId>,
}

impl NewDeployment {
    /// One that later machines do not get, and that starts a series of its own.
    pub fn new(name: impl Into<String>, task: Task) -> Self {
        let id = DeploymentId::generate();
        Self { id, name: name.into(), task, standing: false, series: id.to_string(), origin: None, playbook: None }
    }
}

/// A deployment as a job needs it.
#[derive(sqlx::FromRow)]
pub struct Stored {
    pub id: DeploymentId,
    pub provision_id: ProvisionId,
    pub name: String,
    pub task: Sealed,
}

/// Stores `deployments` under one operation, which runs them in order. A `deploy` operation's subject is its one
/// deployment, and any other's is the provision.
pub async fn enqueue(
    core: &Core,
    tx: &mut PgConnection,
    caller: &Caller,
    kind: &str,
    provision: &ProvisionResponse,
    deployments: &[NewDeployment],
) -> Result<Operation> {
    let (subject, name) = match deployments {
        [only] if kind == "deploy" => (only.id.0, &only.name),
        _ => (provision.object.id.0, &provision.name),
    };
    let new = NewOperation::new(ServiceName::Deployer, kind, provision.object.owner, subject, name);
    let operation = core.enqueue(tx, NewOperation { actor: caller.actor(), parent: caller.operation(), ..new }).await?;
    let is_repeat = "SELECT EXISTS (SELECT FROM deployments WHERE operation_id = $1)";
    if sqlx::query_scalar(is_repeat).bind(operation.object.id).fetch_one(&mut *tx).await? {
        return Ok(operation);
    }
    for deployment in deployments {
        sqlx::query(
            "INSERT INTO deployments
                 (id, owner_id, provision_id, operation_id, playbook_id, origin_id, name, kind, standing, series, task)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
        )
        .bind(deployment.id)
        .bind(provision.object.owner)
        .bind(provision.object.id)
        .bind(operation.object.id)
        .bind(deployment.playbook)
        .bind(deployment.origin)
        .bind(&deployment.name)
        .bind(deployment.task.action.kind())
        .bind(deployment.standing)
        .bind(&deployment.series)
        .bind(core.sealer.seal(&deployment.task)?)
        .execute(&mut *tx)
        .await?;
    }
    Ok(operation)
}

/// What machines that come later get, oldest first: the latest success of each kind and name.
pub async fn standing(db: &PgPool, provision: ProvisionId) -> sqlx::Result<Vec<Stored>> {
    // In the order in which each name was first deployed, so that repeating a base layer keeps it first.
    let query = "SELECT id, provision_id, name, task FROM (
                     SELECT DISTINCT ON (kind, name) *, first_value(id) OVER (PARTITION BY kind, name ORDER BY id) AS first
                     FROM deployments
                     WHERE provision_id = $1 AND standing AND state = 'succeeded'
                     ORDER BY kind, name, id DESC) latest
                 ORDER BY first";
    sqlx::query_as(query).bind(provision).fetch_all(db).await
}

/// The tasks of all of a provision's deployments of one kind, however they ended.
pub async fn tasks(db: &PgPool, provision: ProvisionId, kind: DeploymentKind) -> sqlx::Result<Vec<Sealed>> {
    let query = "SELECT task FROM deployments WHERE provision_id = $1 AND kind = $2";
    sqlx::query_scalar(query).bind(provision).bind(kind).fetch_all(db).await
}

/// The ids of the machines that need no more of a series: they have it, or a script's outcome there is unknown.
pub async fn served(db: &PgPool, provision: ProvisionId, series: &str) -> sqlx::Result<Vec<String>> {
    let query =
        "SELECT unnest(machine_ids) FROM deployments WHERE (provision_id, series, state) = ($1, $2, 'succeeded')
                 UNION SELECT r.machine_id FROM deployments d JOIN host_results r ON r.deployment_id = d.id
                 WHERE (d.provision_id, d.series) = ($1, $2)
                   AND (r.state = 'unknown' AND d.kind IN ('script', 'lifecycle')
                        OR r.state = 'succeeded' AND d.kind IN ('script', 'playbook'))";
    sqlx::query_scalar(query).bind(provision).bind(series).fetch_all(db).await
}
