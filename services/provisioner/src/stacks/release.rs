//! Makes Heat let go of a stack that a provision has adopted.
//!
//! Each call reads where the stack stands and takes one step, so a release needs no memory and resumes anywhere. The
//! stack is deleted only when Heat has completed an update whose template retains every resource.

use axum::extract::State;
use openstack::Class;
use serde_json::Value;
use service::{Access, Core, Internal, Json, Path};
use shared_models::stack::{LiveResource, ReleaseStep};
use shared_models::{HeatStack, ProvisionId, ProvisionState};
use topology::kind::Identity;

use super::heat::Heat;
use super::matching::cloud_id;
use super::read::is_settled;
use super::retain;
use crate::app::App;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::Record;
use crate::store::provisions::{PROVISIONS, Provision};
use crate::store::records;

pub async fn release(
    State(app): State<App>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
    Json(stack): Json<HeatStack>,
) -> service::Result<Json<ReleaseStep>> {
    let provision: Provision = PROVISIONS.get(&app.core.db, &caller, id, Access::Act).await?;
    let cloud = provision.cloud_id.ok_or_else(|| provision.has_no_plan())?;
    let cloud = app.cloud_of(provision.object.owner, cloud).await?;
    Ok(Json(match step(&app.core, Heat(&cloud.client), &provision, &stack).await {
        // Heat has begun other work since it was read, perhaps on an earlier request of ours.
        Err(fault) if fault.class == Class::InUse => ReleaseStep::Waiting,
        outcome => outcome?,
    }))
}

async fn step(core: &Core, heat: Heat<'_>, provision: &Provision, stack: &HeatStack) -> Result<ReleaseStep> {
    let Some(shown) = heat.show(stack).await? else {
        let lingering = heat.descendants(stack).await?;
        let lift = "UPDATE provisions SET held_by = NULL, updated_at = now() WHERE id = $1 AND held_by = $2";
        sqlx::query(lift).bind(provision.id()).bind(stack.hold()).execute(&core.db).await?;
        return Ok(ReleaseStep::Released { lingering });
    };
    let status = shown.text("stack_status");
    if status.ends_with("_IN_PROGRESS") {
        return Ok(ReleaseStep::Waiting);
    }
    if !is_settled(status) {
        return Err(Fault::refused(format!("the stack is {status}: {}", shown.text("stack_status_reason"))));
    }
    let resources = heat.resources(stack).await?;
    let records = records::load(core, provision.id()).await?;
    check_adopted(provision, stack, &resources, &records)?;
    if heat.abandon(stack).await? {
        return Ok(ReleaseStep::Abandoning);
    }
    let mut template = heat.get(stack, "/template").await?;
    // After any other action the stored template may be that of an update which reached only some resources.
    if retain::retains_all(&template) && matches!(status, "CREATE_COMPLETE" | "UPDATE_COMPLETE") {
        let version = |stack: &Value| stack.pick(&["stack_status", "updated_time"]);
        if heat.show(stack).await?.as_ref().map(version) != Some(version(&shown)) {
            return Ok(ReleaseStep::Waiting);
        }
        heat.delete(stack).await?;
        return Ok(ReleaseStep::Deleting);
    }
    for record in &records {
        if let Some(port) = record.details.applied.get("port_id") {
            retain::pin_port(&mut template, &record.key.path, port);
        }
    }
    let depth = resources.iter().map(|resource| resource.path.matches('/').count()).max().unwrap_or_default();
    heat.update(stack, &retain::update(&template, &heat.get(stack, "/files").await?, depth)?).await?;
    Ok(ReleaseStep::Retaining)
}

/// Refuses unless the provision has all that the stack has now. Heat's update would also replace what has failed.
fn check_adopted(
    provision: &Provision,
    stack: &HeatStack,
    resources: &[LiveResource],
    records: &[Record],
) -> Result<()> {
    if provision.held_by != Some(stack.hold()) || provision.state != ProvisionState::Ready {
        return Err(Fault::refused(format!("{} has not adopted the whole stack", provision.name)));
    }
    for resource in resources {
        let path = &resource.path;
        if !is_settled(&resource.status) {
            return Err(Fault::refused(format!("`{path}` is {} in Heat", resource.status)));
        }
        let mut own = records.iter().filter(|record| record.key.path == *path);
        if !own.any(|it| it.borrowed || it.kind.identity() != Identity::Marked || it.id() == cloud_id(resource)) {
            return Err(Fault::refused(format!("`{path}` has changed in Heat since it was adopted")));
        }
    }
    Ok(())
}
