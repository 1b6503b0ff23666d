//! The provisioner's operations.

mod apply;
mod deployer;
pub mod destroy;
pub mod drift;
mod forget;
pub mod power;

use anyhow::bail;
use openstack::Class;
use service::{Caller, Core, Handler, Job, NewOperation, Outcome, Problem, ServiceName};
use shared_models::{Operation, OperationId, OperationKind, ProvisionId, UserId};
use sqlx::PgConnection;
use sqlx::types::Json;

pub use self::apply::{ApplyOptions, Approval, FRESH};
use crate::app::App;
use crate::engine::World;
use crate::fault::Result;
use crate::report;
use crate::store::provisions::{PROVISIONS, Provision};
use crate::store::{self, output_reads};

/// Who asks for an operation, and for what in one line.
#[derive(Default)]
pub struct Requester<'a> {
    actor: Option<UserId>,
    parent: Option<OperationId>,
    token_name: Option<&'a str>,
    summary: String,
}

impl<'a> Requester<'a> {
    pub fn caller(caller: &'a Caller, summary: impl Into<String>) -> Self {
        let (actor, parent, token_name) = (caller.actor(), caller.operation(), caller.token_name());
        Self { actor, parent, token_name, summary: summary.into() }
    }

    pub fn timer(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }
}

/// Enqueues an operation on a provision. Every operation but a read-only drift check is exclusive.
pub async fn enqueue(
    core: &Core,
    tx: &mut PgConnection,
    provision: &Provision,
    (kind, input): (OperationKind, serde_json::Value),
    Requester { actor, parent, token_name, summary }: Requester<'_>,
) -> service::Result<Operation> {
    let exclusive = kind != OperationKind::Drift || input["repair"] == true;
    // An apply is checked by its route, since an import's own has to get through.
    if exclusive && !matches!(kind, OperationKind::Forget | OperationKind::Apply) {
        provision.check_not_held()?;
    }
    let new =
        NewOperation::new(ServiceName::Provisioner, kind, provision.object.owner, provision.id(), &provision.name);
    core.enqueue(tx, NewOperation { actor, parent, token_name, summary: Some(summary), exclusive, input, ..new }).await
}

#[service::async_trait]
impl Handler for App {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        let load = || PROVISIONS.owned_by::<Provision>(&self.core.db, job.owner(), job.operation.subject_id);
        let mut provision = load().await?;
        let admitted = self.admission.of_operation(job, &provision).await;
        if matches!(admitted, Ok(Some(_))) {
            // It may have been protected during the wait.
            provision = load().await?;
        }
        let outcome = match (&admitted, job.operation.kind) {
            (Err(fault), _) => Err(fault.clone()),
            (_, OperationKind::Apply) => apply::run(self, job, &provision).await,
            (_, OperationKind::Destroy) => destroy::run(self, job, &provision).await,
            (_, OperationKind::Drift) => drift::run(self, job, &provision).await,
            (_, OperationKind::Forget) => forget::run(job, &provision).await,
            (_, OperationKind::Power) => power::run(self, job, &provision).await,
            (_, other) => bail!("the operation `{other}` needs a newer Runnel"),
        };
        match outcome {
            Ok(outcome) => Ok(outcome),
            Err(fault) if fault.interrupted => Err(Problem::from(fault).into()),
            Err(fault) => {
                let outcome =
                    if fault.class == Class::Cancelled { Outcome::Cancelled } else { Outcome::Failed(fault.message) };
                let mut tx = job.begin().await?;
                note_failure(job, &mut tx, if outcome == Outcome::Cancelled { "cancelled" } else { "failed" }).await?;
                Ok(job.finish(tx, outcome).await?)
            }
        }
    }

    async fn abandon(&self, job: &Job, tx: &mut PgConnection, _: &str) -> anyhow::Result<()> {
        Ok(note_failure(job, tx, "failed").await?)
    }
}

/// Leaves the provision of an apply or a destroy that did not get through in a state from which another carries on.
async fn note_failure(job: &Job, tx: &mut PgConnection, state: &str) -> sqlx::Result<()> {
    if state == "failed" {
        power::retry_later(job, tx).await?;
    }
    let update = sqlx::query(
        "WITH revision AS (UPDATE revisions SET state = $3 WHERE provision_id = $1 AND operation_id = $2)
         UPDATE provisions SET state = 'failed', updated_at = now()
         WHERE id = $1 AND operation_id = $2 AND state IN ('applying', 'destroying')",
    );
    update.bind(job.operation.subject_id).bind(job.id()).bind(state).execute(tx).await.map(drop)
}

/// Stores the outputs and the machines as they are now, and returns why any output could not be evaluated.
async fn publish(job: &Job, world: &World<'_>) -> Result<Vec<String>> {
    let mut tx = job.begin().await?;
    let problems = store_results(&mut tx, job.operation.subject_id.into(), world).await?;
    tx.commit().await?;
    Ok(problems)
}

/// Like [`publish`], in the caller's transaction.
pub async fn store_results(tx: &mut PgConnection, provision: ProvisionId, world: &World<'_>) -> Result<Vec<String>> {
    let (outputs, problems) = report::outputs(&world.plan.topology, &world.actual_values());
    let machines = report::machines(world);
    let masked: Vec<_> =
        world.ledger.with_secrets(|secrets| machines.iter().map(|machine| secrets.mask_machine(machine)).collect());
    let unmasked = (masked != machines).then(|| world.app.core.sealer.seal(&machines)).transpose()?;
    let digests = world.provision.map(|it| output_reads::digests(&world.app.core, it, &outputs)).transpose()?;
    let update = "UPDATE provisions SET outputs = $2, machines = $3, unmasked_machines = $4, output_digests = $5,
             updated_at = now() WHERE id = $1";
    let update = sqlx::query(update).bind(provision).bind(Json(report::masked(&outputs))).bind(Json(masked));
    update.bind(unmasked).bind(digests.map(Json)).execute(&mut *tx).await?;
    store::power::store_actual(tx, provision, world).await?;
    Ok(problems)
}
