//! Works out which of a plan's resources each of a stack's is.

use std::collections::BTreeMap;

use axum::extract::State;
use client::{Client, planner};
use openstack::Api;
use service::{Internal, Json};
use shared_models::stack::{Adoption, AdoptionRequest, LiveResource};
use topology::kind::Identity;
use topology::{Kind, Presence, Resource, Topology};

use super::heat::Heat;
use super::implied;
use crate::app::App;
use crate::fault::Result;
use crate::json::Fields;
use crate::store::provisions::Plan;

pub async fn match_stack(
    State(app): State<App>,
    Internal(caller): Internal,
    Json(request): Json<AdoptionRequest>,
) -> service::Result<Json<Adoption>> {
    let peers = app.core.peers(caller.owner(), caller.actor());
    let plan: Plan = peers.call(planner::whole_plan(request.plan_id)).await?;
    let cloud = app.cloud_of(caller.owner(), plan.cloud_id).await?;
    Ok(Json(adoption(Heat(&cloud.client), &plan.topology, &request.resources).await?))
}

/// Heat knows some objects, such as secrets, by their URLs.
pub fn cloud_id(resource: &LiveResource) -> &str {
    resource.physical_id.rsplit('/').next().unwrap_or_default()
}

async fn adoption(heat: Heat<'_>, topology: &Topology, resources: &[LiveResource]) -> Result<Adoption> {
    let live: BTreeMap<_, _> = resources.iter().map(|resource| (&resource.path, resource)).collect();
    let (mut adoption, mut parts) = (Adoption::default(), Vec::new());
    for LiveResource { path, type_name, .. } in resources.iter().filter(|it| !topology.resources.contains_key(&it.path))
    {
        adoption.obstacles.push(format!("{path}: Heat has this {type_name}, and Runnel makes none of the template"));
    }
    for (path, declared) in topology.resources.iter().filter(|(_, it)| it.presence == Presence::Managed) {
        match (declared.kind.identity(), live.get(path)) {
            (Identity::Local, found) => take_local(heat, path, declared, found.copied(), &mut adoption).await?,
            (Identity::Natural, Some(found)) if declared.kind == Kind::KeyPair => {
                take_key_pair(heat, declared, found, &mut adoption).await?;
            }
            // Heat's ids for these are its own, and Runnel's follow from the attributes.
            (Identity::Natural, _) => drop(adoption.ids.insert(path.clone(), String::new())),
            (_, Some(found)) if !found.physical_id.is_empty() => {
                adoption.ids.insert(path.clone(), cloud_id(found).to_owned());
            }
            _ => parts.push(path.as_str()),
        }
    }
    implied::find(heat.0, topology, &parts, &mut adoption.ids).await?;
    for path in parts.into_iter().filter(|path| !adoption.ids.contains_key(*path)) {
        let kind = topology.resources[path].kind;
        adoption.obstacles.push(format!("{path}: the template makes this {kind}, and the stack has none like it"));
    }
    Ok(adoption)
}

async fn take_local(
    heat: Heat<'_>,
    path: &str,
    declared: &Resource,
    found: Option<&LiveResource>,
    adoption: &mut Adoption,
) -> Result<()> {
    match (declared.kind, found) {
        (Kind::RandomString, Some(found)) => match heat.attribute(found, "value").await? {
            Some(value) => drop(adoption.secrets.insert(path.to_owned(), value)),
            None => adoption.obstacles.push(format!("{path}: Heat does not give the value of this random string")),
        },
        (Kind::WaitCondition, Some(found)) => {
            let name = if found.type_name.starts_with("AWS::") { "Data" } else { "data" };
            adoption.secrets.insert(path.to_owned(), heat.attribute(found, name).await?.unwrap_or_default());
        }
        (Kind::RandomString | Kind::WaitCondition, None) => {
            adoption.obstacles.push(format!("{path}: the template makes this {}, and Heat has none", declared.kind));
        }
        (Kind::SoftwareDeployment, _) => adoption.obstacles.push(format!(
            "{path}: the server's agent asks Heat for this software deployment, and cannot be pointed at Runnel"
        )),
        (kind, _) => {
            match kind {
                Kind::WaitHandle | Kind::ScalingPolicy => {
                    adoption.warnings.push(format!("{path}: it gets a new URL, and Heat's stops working on release"));
                }
                Kind::Agent => adoption.warnings.push(format!(
                    "{path}: it goes on asking Heat, so the server takes no software deployment until it is replaced"
                )),
                _ => {}
            }
            adoption.remade.push(path.to_owned());
        }
    }
    Ok(())
}

async fn take_key_pair(
    heat: Heat<'_>,
    declared: &Resource,
    found: &LiveResource,
    adoption: &mut Adoption,
) -> Result<()> {
    adoption.ids.insert(found.path.clone(), String::new());
    let stated = declared.attributes.get("public_key").map(topology::Expr::constant);
    if stated.is_some_and(|known| known.is_none_or(|key| key.as_str().is_some_and(|key| !key.is_empty()))) {
        return Ok(());
    }
    let half = match heat.attribute(found, "private_key").await? {
        Some(private) => private,
        None => {
            let at = format!("os-keypairs/{}", openstack::segment(&found.physical_id));
            heat.0.get(Api::Compute, &at).await?["keypair"].text("public_key").trim().to_owned()
        }
    };
    adoption.secrets.insert(found.path.clone(), half);
    Ok(())
}
