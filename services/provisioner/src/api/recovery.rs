//! The routes for resources that have a marker and no row.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use service::{Access, Caller, Json, Path, Problem, Result};
use shared_models::{CloudId, OrphanList, OwnerId, ProblemType, Recovery, RecoveryRequest};
use tokio_util::sync::CancellationToken;

use super::previews::fetch_plan;
use crate::app::App;
use crate::cloud::Site;
use crate::credentials::CLOUDS;
use crate::engine::{World, recover};
use crate::store::provisions::{NewProvision, PROVISIONS, Provision};
use crate::store::{journal, output_reads, ownership};
use crate::work;

/// A cloud in which every provision's resources are seen.
async fn whole_cloud(app: &App, owner: OwnerId, id: CloudId) -> Result<Site> {
    Ok(Site::open(app, app.cloud_of(owner, id).await?, None, Arc::default(), CancellationToken::new()).await?)
}

/// List a cloud's orphans
///
/// These are the resources that carry this installation's marker and belong to no provision.
#[utoipa::path(get, path = "/v1/credentials/{id}/orphans", params(("id" = CloudId, Path)),
    responses((status = OK, description = "All of them, on one page", body = OrphanList)))]
pub async fn list_orphans(State(app): State<App>, caller: Caller, Path(id): Path<CloudId>) -> Result<Json<OrphanList>> {
    let (_, owner): (CloudId, OwnerId) =
        CLOUDS.columns("id, owner_id").get(&app.core.db, &caller, id, Access::Act).await?;
    Ok(Json(recover::orphans(&whole_cloud(&app, owner, id).await?).await?))
}

/// Recover a provision
///
/// Finds the resources of a provision whose records were lost by their markers, so that it can be managed or
/// destroyed. The cloud is only read.
#[utoipa::path(post, path = "/v1/recoveries", request_body = RecoveryRequest,
    responses((status = CREATED, description = "What was found, and what was not", body = Recovery)))]
pub async fn recover_provision(
    State(app): State<App>,
    caller: Caller,
    Json(request): Json<RecoveryRequest>,
) -> Result<Response> {
    let (core, owner) = (&app.core, caller.acting_owner()?);
    let plan = fetch_plan(core, &caller, owner, request.plan_id).await?;
    let exists = || {
        Problem::conflict(format!("{} exists, so there is nothing to recover", plan.name))
            .of_type(ProblemType::NameTaken)
    };
    if PROVISIONS.named::<Provision>(&core.db, owner, &plan.name).await?.is_some() {
        return Err(exists());
    }
    let (mut found, mut unlisted) = (Vec::new(), Vec::new());
    for cloud in plan.clouds.values().chain([&plan.cloud_id]).collect::<std::collections::BTreeSet<_>>() {
        let (more, warnings) = recover::unrecorded(&whole_cloud(&app, owner, *cloud).await?).await?;
        unlisted.extend(warnings);
        // Two clouds can share a Keystone, and an administrator sees all projects.
        let known: std::collections::HashSet<_> =
            found.iter().map(|it: &recover::Marked| it.object["id"].clone()).collect();
        found.extend(more.into_iter().filter(|it| !known.contains(&it.object["id"])));
    }
    let prefixes: Vec<_> = found.iter().map(|it| it.marker.prefix.as_str()).collect();
    let taken = ownership::prefixes_in_use(core, &prefixes).await?;
    let prefix = recover::choose_prefix(&found, &plan.name, request.marker.as_deref(), &taken)
        .map_err(|fault| unlisted.iter().fold(fault, |fault, warning| fault.about(warning)))?;
    if request.marker.is_none() && !prefix.is_of_installation(core.installation) {
        let detail = format!(
            "{} was made by another installation of Runnel, or by this one before its database was lost. If that one \
             still runs, both would change and delete the same resources. If it is gone, recover with the marker {}",
            plan.name,
            prefix.as_str()
        );
        return Err(Problem::conflict(detail).of_type(ProblemType::OtherInstallation).with("marker", prefix.as_str()));
    }
    found.retain(|it| it.marker.prefix == prefix);
    let public_key = recover::public_key(&plan.topology, &found);
    let new = || NewProvision {
        owner,
        name: &plan.name,
        cloud: Some(plan.cloud_id),
        recovered: Some((prefix.clone(), public_key.clone())),
    };

    // The cloud is read outside any transaction, against a draft of the row that is never committed.
    let draft = new().insert(core, &mut *core.db.begin().await?).await?.ok_or_else(exists)?;
    let world = World::load(&app, owner, Some(&draft), &plan, &CancellationToken::new()).await?;
    let mut lost = recover::rebuild(&world, &prefix, found).await?;
    lost.extend(unlisted);
    lost.extend(
        public_key
            .as_ref()
            .map(|_| "the provision's own private key: Runnel cannot log in with it any more".to_owned()),
    );
    lost.push("its protection, history, deployments and pinned host keys".to_owned());

    let mut tx = core.db.begin().await?;
    let provision = new().insert(core, &mut tx).await?.ok_or_else(exists)?;
    let records = world.ledger.all();
    for record in &records {
        journal::insert(core, &mut tx, &provision, record).await?;
    }
    provision.add_revision(core, &mut tx, &plan, None).await?;
    output_reads::add(core, &mut tx, &provision, &plan.topology.reads).await?;
    let ready = "WITH revision AS (UPDATE revisions SET state = 'succeeded' WHERE provision_id = $1)
                 UPDATE provisions SET state = 'ready' WHERE id = $1";
    sqlx::query(ready).bind(provision.id()).execute(&mut *tx).await?;
    work::store_results(&mut tx, provision.id(), &world).await?;
    let recovery = Recovery { provision_id: provision.id(), recovered: recover::recovered(&records), lost };
    caller.commit(tx, StatusCode::CREATED, &recovery).await
}
