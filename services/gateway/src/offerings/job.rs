//! The operation that makes, updates or destroys a launch. Each step is safe to take again after a crash.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use service::{Caller, Core, Handler, Job, NewOperation, Outcome, Problem, Result, ServiceName};
use shared_models::{
    CloudId, DeployRequest, DestroyRequest, KeyPairId, LaunchId, LifecycleRun, Operation, OperationId, OperationKind,
    OperationState, PlanRequest, PlanResponse, Preview, PreviewRequest, ProblemType, ProvisionId, ProvisionRequest,
    RetainedObject, StandingDeployment,
};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::publish::hourly_cost;
use super::store::{Definition, LAUNCHES, LaunchRow, OFFERINGS, OfferingRow, Task};
use super::upkeep;

const MACHINES: &str = "its machines could not be made or set up";
const SOFTWARE: &str = "its software could not be installed";

/// The operation's input.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Apply(Target),
    /// Once the operation that it has cancelled has ended.
    Destroy {
        after: Option<OperationId>,
    },
}

/// What the launch is to be. Its row says so only once the apply has begun, so a refused update leaves no trace.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub version: i32,
    pub answers: Map<String, Value>,
    pub key: Option<KeyPairId>,
    pub allow_data_loss: bool,
}

pub async fn enqueue(
    core: &Core,
    tx: &mut PgConnection,
    caller: &Caller,
    launch: &LaunchRow,
    task: Task,
    work: Work,
) -> Result<()> {
    let (offering, person) = (&launch.offering, &launch.username);
    let summary = match task {
        Task::Launch => format!("launch {offering} for {person}"),
        Task::Destroy => format!("destroy the {offering} of {person}"),
        Task::Update | Task::Power => format!("update the {offering} of {person}"),
    };
    let new = NewOperation {
        actor: caller.actor(),
        token_name: caller.token_name(),
        summary: Some(summary),
        input: serde_json::to_value(work)?,
        ..NewOperation::new(
            ServiceName::Gateway,
            OperationKind::Launch,
            launch.object.owner,
            launch.object.id,
            &launch.name,
        )
    };
    let operation = core.enqueue(tx, new).await?;
    let update = "UPDATE launches SET operation_id = $2, task = $3, updated_at = now() WHERE id = $1";
    sqlx::query(update).bind(launch.object.id).bind(operation.object.id).bind(task).execute(tx).await?;
    Ok(())
}

/// Why the work goes no further.
enum Stop {
    Cancelled,
    /// `told` is for the launcher, and `cause` for those who may see the cloud.
    Failed {
        told: &'static str,
        cause: String,
    },
    /// A part of Runnel is away, or at fault.
    Problem(Problem),
}

impl<E: Into<Problem>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Problem(error.into())
    }
}

/// For `map_err` on a call that another service may refuse.
fn refused(told: &'static str) -> impl Fn(Problem) -> Stop {
    move |problem| {
        let told = match problem.kind {
            _ if problem.status == StatusCode::SERVICE_UNAVAILABLE => return Stop::Problem(problem),
            ProblemType::Quota => "the team's quota has no room for it",
            ProblemType::DataLoss => {
                "nothing was changed, since machines or volumes would lose their data; allow that to go ahead (command line: --allow-data-loss)"
            }
            ProblemType::Protected => "an operator has protected it",
            _ => told,
        };
        let diagnostics = problem.extensions.get("diagnostics").and_then(Value::as_array).into_iter().flatten();
        let errors = diagnostics.filter(|it| it["severity"] == "error").filter_map(|it| it["message"].as_str());
        let errors: Vec<_> = errors.filter(|message| !problem.detail.contains(message)).collect();
        Stop::Failed { told, cause: [vec![problem.detail.as_str()], errors].concat().join("; ") }
    }
}

/// Runs them.
pub struct Launches;

#[service::async_trait]
impl Handler for Launches {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        let work = job.input()?;
        let ended = match (LaunchRow::load(&job.core.db, job.operation.subject_id.into()).await?, work) {
            (Some(launch), Work::Apply(target)) => apply(job, &launch, &target).await,
            (Some(launch), Work::Destroy { after }) => destroy(job, launch.object.id, after).await,
            (None, Work::Apply(_)) => Err(Stop::Cancelled),
            (None, Work::Destroy { .. }) => Ok(()),
        };
        let (failure, outcome) = match ended {
            Ok(()) => (None, Outcome::Succeeded(None)),
            Err(Stop::Cancelled) => (Some("the last change to it was cancelled"), Outcome::Cancelled),
            Err(Stop::Failed { told, cause }) => (Some(told), Outcome::Failed(cause)),
            Err(Stop::Problem(problem)) => return Err(problem.into()),
        };
        let mut tx = job.begin().await?;
        record(job, &mut tx, failure).await?;
        Ok(job.finish(tx, outcome).await?)
    }

    async fn abandon(&self, job: &Job, tx: &mut PgConnection, _error: &str) -> anyhow::Result<()> {
        link_provision(job, tx).await?;
        Ok(record(job, tx, Some("the last change to it could not be finished")).await?)
    }
}

async fn record(job: &Job, tx: &mut PgConnection, failure: Option<&str>) -> sqlx::Result<()> {
    let update = "UPDATE launches SET failure = $3, updated_at = now() WHERE id = $1 AND operation_id = $2";
    sqlx::query(update).bind(job.operation.subject_id).bind(job.id()).bind(failure).execute(tx).await.map(drop)
}

/// Ties the launch to the provision that this operation has applied. From then on, it goes when that does.
async fn link_provision(job: &Job, tx: &mut PgConnection) -> sqlx::Result<bool> {
    let update =
        "UPDATE launches SET provision_id = p.id FROM operations child JOIN provisions p ON p.id = child.subject
                  WHERE launches.id = $1 AND child.parent_id = $2 AND child.kind = 'apply'";
    Ok(sqlx::query(update).bind(job.operation.subject_id).bind(job.id()).execute(tx).await?.rows_affected() > 0)
}

async fn apply(job: &Job, launch: &LaunchRow, target: &Target) -> Result<(), Stop> {
    let definition = Definition::load(&job.core, launch.offering_id, target.version).await?;
    let earlier = sqlx::query_as("SELECT * FROM operations WHERE parent_id = $1 AND kind = 'apply'").bind(job.id());
    let child: Operation = match earlier.fetch_optional(&job.core.db).await? {
        Some(child) => child,
        None => begin_apply(job, launch, target, &definition).await?,
    };
    let provision = ProvisionId::from(child.subject_id);
    let mut tx = job.begin().await?;
    if !link_provision(job, &mut tx).await? && launch.provision_id.is_none() {
        return Err(Stop::Cancelled);
    }
    let update = sqlx::query("UPDATE launches SET version = $2, answers = $3, key_pair_id = $4 WHERE id = $1");
    let answers = job.core.sealer.seal(&target.answers)?;
    update.bind(launch.object.id).bind(target.version).bind(answers).bind(target.key).execute(&mut *tx).await?;
    tx.commit().await?;

    let provisioner = job.peer(ServiceName::Provisioner);
    if launch.task == Task::Launch {
        // Before the machines are there, so that a launch which fails half way ends on time too.
        let at = launch.expires_at.max(Utc::now() + TimeDelta::seconds(5));
        let (path, expiry) = (format!("/v1/provisions/{provision}/expiry"), launch.expiry(at));
        provisioner.put::<Value>(&path, &expiry).await.map_err(refused("its lifetime could not be set"))?;
    }
    let plan_id =
        sqlx::query_scalar::<_, Option<uuid::Uuid>>("SELECT plan_id FROM provisions WHERE id = $1").bind(provision);
    let plan_id = plan_id.fetch_optional(&job.core.db).await?.flatten().ok_or(Stop::Cancelled)?;
    let plan: PlanResponse = job.peer(ServiceName::Planner).get(&format!("/v1/plans/{plan_id}")).await?;
    let cost =
        sqlx::query("UPDATE launches SET cost = $2 WHERE id = $1 AND (SELECT fence($3, $4))").bind(launch.object.id);
    cost.bind(hourly_cost(&plan.summary.cost).map(Json)).bind(job.id()).bind(job.epoch).execute(&job.core.db).await?;
    succeed(job, child, MACHINES).await?;

    if plan.summary.has_software {
        let request = DeployRequest { lifecycle: Some(LifecycleRun::default()), ..DeployRequest::new(provision) };
        deploy(job, "", &request).await?;
    }
    deploy_standing(job, launch, provision, &definition).await?;
    let done = sqlx::query("UPDATE launches SET deployed_version = version WHERE id = $1 AND (SELECT fence($2, $3))");
    done.bind(launch.object.id).bind(job.id()).bind(job.epoch).execute(&job.core.db).await?;
    Ok(())
}

async fn begin_apply(
    job: &Job,
    launch: &LaunchRow,
    target: &Target,
    definition: &Definition,
) -> Result<Operation, Stop> {
    let offering: OfferingRow = OFFERINGS.owned_by(&job.core.db, job.owner(), launch.offering_id).await?;
    let request = PlanRequest {
        name: launch.name.clone(),
        template: Some(definition.template.clone()),
        parameters: definition.parameters.clone().into_iter().chain(target.answers.clone()).collect(),
        // An operator may have moved the provision to other credentials.
        cloud: launch.provision_id.is_none().then(|| offering.cloud_id.to_string()),
        ..PlanRequest::default()
    };
    let planned = job.peer(ServiceName::Planner).post("/v1/plans", &request).await;
    let plan: PlanResponse = planned.map_err(refused("it could not be planned with these answers"))?;
    let provisioner = job.peer(ServiceName::Provisioner);
    let request = PreviewRequest {
        adopt: if launch.provision_id.is_none() {
            retained_volumes(job, &plan, offering.cloud_id).await?
        } else {
            BTreeMap::new()
        },
        key_pair_ids: target.key.map(|key| vec![key]),
        ..PreviewRequest::new(plan.object.id)
    };
    let preview: Preview = provisioner.post("/v1/previews", &request).await.map_err(refused(MACHINES))?;
    if preview.provision_id != launch.provision_id {
        return Err(Stop::Failed {
            told: MACHINES,
            cause: format!("the provision {} is not this launch's", launch.name),
        });
    }
    if job.cancel.is_cancelled() {
        return Err(Stop::Cancelled);
    }
    let request = ProvisionRequest {
        preview_id: Some(preview.object.id),
        allow_data_loss: target.allow_data_loss,
        ..ProvisionRequest::default()
    };
    provisioner.post("/v1/provisions", &request).await.map_err(refused(MACHINES))
}

/// The volumes that this person's earlier launch of the same name left behind: the newest for each path.
async fn retained_volumes(job: &Job, plan: &PlanResponse, cloud: CloudId) -> Result<BTreeMap<String, String>> {
    let retained: Vec<RetainedObject> =
        job.peer(ServiceName::Provisioner).list("/v1/retained", &[("name", &plan.name)]).await?;
    let is_planned = |it: &RetainedObject| {
        plan.summary.resources.iter().any(|planned| (&planned.path, &planned.kind) == (&it.path, &it.kind))
    };
    let volumes =
        retained.into_iter().rev().filter(|it| it.kind == "volume" && it.cloud_id == Some(cloud) && is_planned(it));
    Ok(volumes.map(|it| (it.path, it.resource_id)).collect())
}

/// Runs the offering's deployments that the launch has not had, and ends those that the offering has dropped.
async fn deploy_standing(
    job: &Job,
    launch: &LaunchRow,
    provision: ProvisionId,
    definition: &Definition,
) -> Result<(), Stop> {
    let had = match launch.deployed_version {
        Some(version) => Definition::load(&job.core, launch.offering_id, version).await?.deployments,
        None => Vec::new(),
    };
    let (deployer, path) = (job.peer(ServiceName::Deployer), format!("/v1/provisions/{provision}/software"));
    for standing in
        deployer.get::<shared_models::Page<StandingDeployment>>(&path).await.map_err(refused(SOFTWARE))?.items
    {
        let is_dropped = had.iter().any(|it| it.name == standing.name)
            && definition.deployments.iter().all(|it| it.name != standing.name);
        if let Some(id) = standing.id.filter(|_| is_dropped) {
            deployer.delete::<()>(&format!("/v1/deployments/{id}/standing")).await.map_err(refused(SOFTWARE))?;
        }
    }
    for offered in definition.deployments.iter().filter(|offered| !had.contains(offered)).cloned() {
        let request = DeployRequest {
            name: Some(offered.name.clone()),
            machines: offered.machines,
            playbook: offered.playbook,
            script: offered.script,
            ..DeployRequest::new(provision)
        };
        deploy(job, &offered.name, &request).await?;
    }
    // Whatever an earlier try left failed or stale.
    let rest = deployer.idempotency_key(job.id().to_string()).post::<Option<Operation>>(&path, &()).await;
    match rest.map_err(refused(SOFTWARE))? {
        Some(child) => succeed(job, child, SOFTWARE).await,
        None => Ok(()),
    }
}

async fn deploy(job: &Job, step: &str, request: &DeployRequest) -> Result<(), Stop> {
    let deployer = job.peer(ServiceName::Deployer).idempotency_key(format!("{} {step}.", job.id()));
    succeed(job, deployer.post("/v1/deployments", request).await.map_err(refused(SOFTWARE))?, SOFTWARE).await
}

/// Waits for a child, which hears of a cancel by itself.
async fn succeed(job: &Job, child: Operation, told: &'static str) -> Result<(), Stop> {
    let child = job.core.await_operation(child.object.id).await?;
    match child.state {
        OperationState::Succeeded => Ok(()),
        OperationState::Cancelled => Err(Stop::Cancelled),
        _ => Err(Stop::Failed { told, cause: child.error.unwrap_or_default() }),
    }
}

async fn destroy(job: &Job, id: LaunchId, after: Option<OperationId>) -> Result<(), Stop> {
    const TOLD: &str = "it could not be destroyed";
    if let Some(earlier) = after {
        job.core.await_operation(earlier).await?;
    }
    let Some(launch) = LAUNCHES.by_id::<LaunchRow>(&job.core.db, id).await? else { return Ok(()) };
    if let Some(provision) = launch.provision_id {
        // Its launcher is root there, and can break what stops the software. That must not keep the machines alive.
        let request = DestroyRequest { ignore_drain_failure: true, ..DestroyRequest::default() };
        match job.peer(ServiceName::Provisioner).post(&format!("/v1/provisions/{provision}/destroy"), &request).await {
            Err(problem) if problem.status == StatusCode::NOT_FOUND => {}
            begun => succeed(job, begun.map_err(refused(TOLD))?, TOLD).await?,
        }
    }
    let delete = sqlx::query("DELETE FROM launches WHERE id = $1 AND (SELECT fence($2, $3))");
    delete.bind(id).bind(job.id()).bind(job.epoch).execute(&job.core.db).await?;
    if let Some(key) = launch.key_pair_id {
        upkeep::delete_key(&job.core, job.owner(), key).await;
    }
    Ok(())
}
