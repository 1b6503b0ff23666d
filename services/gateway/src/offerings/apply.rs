//! Makes a launch what it is to be: plans and applies its template, sets its expiry, and installs its software.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};
use client::planner::{self, PLANS};
use client::{Client, deployer, provisioner};
use service::{Job, Result};
use shared_models::{
    CloudId, DeployRequest, DeploymentKind, LifecycleRun, OfferedDeployment, Operation, PlanRequest, PlanResponse,
    PreviewRequest, ProvisionId, ProvisionRequest, RetainedObject,
};
use sqlx::types::Json;

use super::job::{Stop, Target, link_provision, refused, succeed};
use super::publish::hourly_cost;
use super::store::{Definition, LaunchRow, OFFERINGS, OfferingRow, Task};

const MACHINES: &str = "its machines could not be made or set up";
const SOFTWARE: &str = "its software could not be installed";

pub async fn apply(job: &Job, launch: &LaunchRow, target: &Target) -> Result<(), Stop> {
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

    let peers = job.peers();
    if launch.task == Task::Launch {
        // Before the machines are there, so that a launch which fails half way ends on time too.
        let at = launch.expires_at.max(Utc::now() + TimeDelta::seconds(5));
        let set_expiry = provisioner::set_expiry(provision, &launch.expiry(at));
        peers.call(set_expiry).await.map_err(refused("its lifetime could not be set"))?;
    }
    let plan_id =
        sqlx::query_scalar::<_, Option<uuid::Uuid>>("SELECT plan_id FROM provisions WHERE id = $1").bind(provision);
    let plan_id = plan_id.fetch_optional(&job.core.db).await?.flatten().ok_or(Stop::Cancelled)?;
    let plan = peers.call(PLANS.get(plan_id.into())).await?;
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
    let peers = job.peers();
    let planned = peers.call(planner::plan(&request)).await;
    let plan = planned.map_err(refused("it could not be planned with these answers"))?;
    let request = PreviewRequest {
        adopt: if launch.deployed_version.is_none() {
            retained_volumes(job, launch, &plan, offering.cloud_id).await?
        } else {
            BTreeMap::new()
        },
        key_pair_ids: target.key.map(|key| vec![key]),
        ..PreviewRequest::new(plan.object.id)
    };
    let preview = peers.call(provisioner::preview(&request)).await.map_err(refused(MACHINES))?;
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
    peers.call(provisioner::apply(&request)).await.map_err(refused(MACHINES))
}

/// The volumes that this person's earlier launch of the same name left behind: the newest for each path that has
/// none yet, as a first apply may have ended before it took them back.
async fn retained_volumes(
    job: &Job,
    launch: &LaunchRow,
    plan: &PlanResponse,
    cloud: CloudId,
) -> Result<BTreeMap<String, String>> {
    let retained = job.peers().all(provisioner::retained(&plan.name)).await?;
    let made = sqlx::query_scalar("SELECT path FROM resources WHERE provision_id = $1").bind(launch.provision_id);
    let made: Vec<String> = made.fetch_all(&job.core.db).await?;
    let is_lacking = |it: &RetainedObject| {
        !made.contains(&it.path)
            && plan.summary.resources.iter().any(|planned| (&planned.path, &planned.kind) == (&it.path, &it.kind))
    };
    let volumes =
        retained.into_iter().rev().filter(|it| it.kind == "volume" && it.cloud_id == Some(cloud) && is_lacking(it));
    Ok(volumes.map(|it| (it.path, it.resource_id)).collect())
}

/// Runs the offering's deployments that the launch has not had, and ends those that the offering has dropped.
async fn deploy_standing(
    job: &Job,
    launch: &LaunchRow,
    provision: ProvisionId,
    definition: &Definition,
) -> Result<(), Stop> {
    // A deployment that failed stands too, so any version since the last whole one may have left its own.
    let mut earlier = Vec::new();
    for version in launch.deployed_version.unwrap_or(1)..=launch.version {
        earlier.push(Definition::load(&job.core, launch.offering_id, version).await?.deployments);
    }
    let peers = job.peers();
    for standing in peers.call(deployer::standing_deployments(provision)).await.map_err(refused(SOFTWARE))?.items {
        let is_it = |it: &OfferedDeployment| {
            let kind = if it.script.is_some() { DeploymentKind::Script } else { DeploymentKind::Playbook };
            (kind, &it.name) == (standing.kind, &standing.name)
        };
        let is_dropped = earlier.iter().flatten().any(is_it) && !definition.deployments.iter().any(is_it);
        if let Some(id) = standing.id.filter(|_| is_dropped) {
            peers.call(deployer::remove_standing_deployment(id)).await.map_err(refused(SOFTWARE))?;
        }
    }
    let has_had =
        |it: &OfferedDeployment| launch.deployed_version.is_some() && earlier.iter().all(|had| had.contains(it));
    for offered in definition.deployments.iter().filter(|offered| !has_had(offered)).cloned() {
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
    let rest = peers.idempotency_key(job.id().to_string()).call(deployer::update_software(provision)).await;
    match rest.map_err(refused(SOFTWARE))? {
        Some(child) => succeed(job, child, SOFTWARE).await,
        None => Ok(()),
    }
}

async fn deploy(job: &Job, step: &str, request: &DeployRequest) -> Result<(), Stop> {
    let peers = job.peers().idempotency_key(format!("{} {step}.", job.id()));
    succeed(job, peers.call(deployer::deploy(request)).await.map_err(refused(SOFTWARE))?, SOFTWARE).await
}
