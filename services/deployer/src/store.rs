//! The rows of deployments.

use service::{Caller, Core, NewOperation, Result, Sealed, ServiceName, Table};
use shared_models::{
    DeploymentId, DeploymentKind, Operation, OperationKind, PlaybookId, ProvisionId, ProvisionResponse, ScriptId,
};
use sqlx::{PgConnection, PgPool};

use crate::task::{Action, Task};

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
    /// It becomes the standing deployment of its name when it has succeeded.
    pub pending: bool,
    pub new_machines_only: bool,
    pub series: String,
    pub origin: Option<DeploymentId>,
}

impl NewDeployment {
    /// One that later machines do not get, and that starts a series of its own.
    pub fn new(name: impl Into<String>, task: Task) -> Self {
        let id = DeploymentId::generate();
        Self {
            id,
            name: name.into(),
            task,
            pending: false,
            new_machines_only: false,
            series: id.to_string(),
            origin: None,
        }
    }

    /// The stored playbook that a user has asked to run.
    fn playbook(&self) -> Option<PlaybookId> {
        match &self.task.action {
            Action::Playbook(run) if self.task.machine_ids.is_none() => run.playbook_id,
            _ => None,
        }
    }

    /// The stored script that new machines will get.
    fn script(&self) -> Option<ScriptId> {
        match &self.task.action {
            Action::Script(run) if self.pending => run.script_id,
            _ => None,
        }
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
    kind: OperationKind,
    provision: &ProvisionResponse,
    deployments: &[NewDeployment],
) -> Result<Operation> {
    let (subject, name) = match deployments {
        [only] if kind == OperationKind::Deploy => (only.id.0, &only.name),
        _ => (provision.object.id.0, &provision.name),
    };
    let new = NewOperation::new(ServiceName::Deployer, kind, provision.object.owner, subject, name);
    let (actor, parent, token_name) = (caller.actor(), caller.operation(), caller.token_name());
    let operation = core.enqueue(tx, NewOperation { actor, parent, token_name, ..new }).await?;
    let is_repeat = "SELECT EXISTS (SELECT FROM deployments WHERE operation_id = $1)";
    if sqlx::query_scalar(is_repeat).bind(operation.object.id).fetch_one(&mut *tx).await? {
        return Ok(operation);
    }
    for deployment in deployments {
        sqlx::query(
            "INSERT INTO deployments
                 (id, owner_id, provision_id, operation_id, playbook_id, script_id, origin_id, name, kind, standing,
                  pending, new_machines_only, series, task)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, false, $10, $11, $12, $13)",
        )
        .bind(deployment.id)
        .bind(provision.object.owner)
        .bind(provision.object.id)
        .bind(operation.object.id)
        .bind(deployment.playbook())
        .bind(deployment.script())
        .bind(deployment.origin)
        .bind(&deployment.name)
        .bind(deployment.task.action.kind())
        .bind(deployment.pending)
        .bind(deployment.new_machines_only)
        .bind(&deployment.series)
        .bind(core.sealer.seal(&deployment.task)?)
        .execute(&mut *tx)
        .await?;
    }
    Ok(operation)
}

/// The tasks of the deployments that new machines get, oldest first.
pub async fn standing_tasks(db: &PgPool, provision: ProvisionId) -> sqlx::Result<Vec<Sealed>> {
    let query = "SELECT task FROM deployments WHERE provision_id = $1 AND standing ORDER BY id";
    sqlx::query_scalar(query).bind(provision).fetch_all(db).await
}

/// The tasks of all of a provision's deployments of one kind, however they ended.
pub async fn tasks(db: &PgPool, provision: ProvisionId, kind: DeploymentKind) -> sqlx::Result<Vec<Sealed>> {
    let query = "SELECT task FROM deployments WHERE provision_id = $1 AND kind = $2";
    sqlx::query_scalar(query).bind(provision).bind(kind).fetch_all(db).await
}

/// The ids of the machines that a queued repeat must now leave alone: a later version of its name has come to them,
/// or another deployment has run the same script there.
pub async fn overtaken(db: &PgPool, id: DeploymentId) -> sqlx::Result<Vec<String>> {
    let query = "SELECT unnest(other.machine_ids) FROM deployments this JOIN deployments other USING (provision_id, kind, name)
                 WHERE this.id = $1 AND other.id > this.origin_id AND (other.standing OR other.pending)
                   AND other.created_at > this.created_at
                 UNION SELECT result.machine_id FROM deployments this JOIN deployments other USING (provision_id, series)
                     JOIN host_results result ON result.deployment_id = other.id
                 WHERE this.id = $1 AND this.kind = 'script' AND other.id <> $1
                   AND result.state IN ('succeeded', 'unknown') AND result.finished_at > this.created_at";
    sqlx::query_scalar(query).bind(id).fetch_all(db).await
}
