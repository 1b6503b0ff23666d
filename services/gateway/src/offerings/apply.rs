//! Makes a launch what it is to be: plans and applies its template, sets its expiry, and installs its software.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};
use serde_json::Value;
use service::{Job, Result, ServiceName};
use shared_models::{
    CloudId, DeployRequest, LifecycleRun, Operation, PlanRequest, PlanResponse, Preview, PreviewRequest, ProvisionId,
    ProvisionRequest, RetainedObject, StandingDeployment,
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
