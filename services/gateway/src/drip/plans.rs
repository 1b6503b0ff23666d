//! `/planner`.
//!
//! One of DRIP's plans can stand for several of Runnel's, since scaling it, or provisioning it with other credentials,
//! plans it again. They share a generated name, and go by the id of their action or else of the oldest of them.

use std::collections::HashSet;

use axum::response::{IntoResponse, Response};
use client::Client;
use client::planner::{self, PLANS, TEMPLATES};
use client::provisioner::{self, CLOUDS, PROVISIONS};
use drip::credentials::OPENSTACK;
use drip::plan::{Files, Plan};
use drip::yaml;
use serde::Deserialize;
use service::{Access, Json, Path, Problem, Query, Result};
use shared_models::{CloudCredentials, CloudId, OwnerId, PlanId, PlanRequest, PlanResponse};
use topology::Topology;
use uuid::Uuid;

use super::actions::Action;
use super::api::Api;
use super::credentials;
use super::documents::{Format, Text};
use super::provisions;
use super::session::{Scope, Session, found};
use super::{compute, is_generated, new_name, parse_id};
use crate::services::Services;

pub fn add(api: &mut Api) {
    let (path, summary) = ("planner/plan/{tosca_id}", "Make a new plan of a template");
    let (provider, limit) = ("`openstack`, or the id of the credentials to plan for.", "The most machines to use.");
    api.get(path, summary, create).optional_query("preferred_provider", provider).optional_query("max_vm", limit);
    api.post(path, summary, create).optional_query("preferred_provider", provider).optional_query("max_vm", limit);
    api.get("planner/{id}", "Read a plan, with both its levels", read).gives_document();
    api.get("planner/tosca/{id}", "Read the id of a plan's template", read_template_id);
    api.post("planner/post/{name}", "Store a level-0 plan", post_top).takes_yaml();
    api.post("planner/post/{level}/{name}/{id}", "Add a level-1 document to a stored plan", post_part).takes_yaml();
    api.post("planner/vereify_plan", "Say whether a plan names a size and a system", verify).takes_yaml();
}

/// What a plan's id stands for.
pub enum Stored {
    Uploaded(Action),
    Planned(Box<PlanResponse>),
}

impl Stored {
    pub async fn find(session: &Session, id: Uuid, access: Access) -> Result<Self> {
        if let Some(action) = found(Action::get(session, id, access).await)? {
            return Ok(Self::Uploaded(action));
        }
        let plan = Box::new(session.call(PLANS.get(id.into())).await?);
        session.caller.require(plan.object.owner, access)?;
        Ok(Self::Planned(plan))
    }

    /// The name of its provision.
    pub fn name(&self) -> &str {
        match self {
            Self::Uploaded(action) => &action.name,
            Self::Planned(plan) => &plan.name,
        }
    }

    fn owner(&self) -> OwnerId {
        match self {
            Self::Uploaded(action) => action.owner,
            Self::Planned(plan) => plan.object.owner,
        }
    }

    /// The plan to apply on one of these clouds.
    pub async fn for_clouds(&self, session: &Session, clouds: &[CloudCredentials]) -> Result<PlanId> {
        // Scaling moves a provision on to a later plan, which a repeat must not undo.
        if let Self::Planned(plan) = self
            && is_generated(&plan.name)
            && let Some(id) = session.named(PROVISIONS.of_any_kind(), plan.object.owner, &plan.name).await?.pop()
        {
            let made = provisions::get(session, id).await?;
            let is_named = clouds.iter().any(|cloud| Some(cloud.object.id) == made.cloud_id);
            if let Some(current) = made.plan_id.filter(|_| is_named) {
                return Ok(current);
            }
        }
        let request = PlanRequest { name: self.name().to_owned(), ..PlanRequest::default() };
        let plan = match self {
            Self::Planned(plan) if clouds.iter().any(|cloud| cloud.object.id == plan.cloud_id) => {
                return Ok(plan.object.id);
            }
            Self::Planned(plan) => {
                plan_on(session, clouds, PlanRequest { base_plan_id: Some(plan.object.id), ..request }, None).await?
            }
            Self::Uploaded(action) => plan_on(session, clouds, request, Some(&action.plan(session).await?)).await?,
        };
        Ok(plan.object.id)
    }
}

/// Plans on the first of the clouds where that works. An uploaded plan becomes a template for each anew.
pub async fn plan_on(
    session: &Session,
    clouds: &[CloudCredentials],
    request: PlanRequest,
    uploaded: Option<&Plan>,
) -> Result<PlanResponse> {
    let mut first_refusal = None;
    for cloud in clouds {
        let id = cloud.object.id;
        match attempt(session, id, request.clone(), uploaded).await {
            Ok(plan) => return Ok(plan),
            Err(problem) if clouds.len() == 1 => return Err(problem),
            Err(problem) => {
                session.warn(format!("no plan could be made for the credentials {id}: {problem}"));
                first_refusal.get_or_insert(problem);
            }
        }
    }
    Err(first_refusal.unwrap_or_else(|| Problem::bad_request("the request names no credentials")))
}

async fn attempt(
    session: &Session,
    cloud: CloudId,
    mut request: PlanRequest,
    uploaded: Option<&Plan>,
) -> Result<PlanResponse> {
    let mut warnings = Vec::new();
    if let Some(plan) = uploaded.cloned() {
        let catalog = session.call(provisioner::catalog(cloud)).await?;
        let template = compute(move || plan.template(&catalog)).await?;
        request.template = Some(template.bundle);
        warnings.extend(template.warnings);
    }
    request.cloud = Some(cloud.to_string());
    let plan = session.call(planner::plan(&request)).await?;
    warnings.extend(plan.summary.diagnostics.iter().map(ToString::to_string));
    warnings.iter().for_each(|warning| session.warn(warning));
    Ok(plan)
}

/// What DRIP calls a cloud's domain: its region, or its name where it has none.
pub async fn domain(session: &Session, cloud: CloudId) -> Result<Option<String>> {
    let cloud = session.find(CLOUDS.get(cloud)).await?;
    Ok(cloud.map(|cloud| if cloud.region.is_empty() { cloud.name } else { cloud.region }))
}

/// The documents of a plan that the user has read.
pub async fn describe(session: &Session, plan: &PlanResponse) -> Result<Plan> {
    // A plan's summary lacks its address ranges and its containers' images.
    let services = Services::for_owner(&session.core, plan.object.owner, Some(&session.caller));
    let whole = services.call(planner::whole_plan::<Topology>(plan.object.id)).await?;
    let domain = domain(session, plan.cloud_id).await?;
    Ok(Plan::describe(plan, &whole.topology, domain.as_deref().unwrap_or(&plan.summary.cloud)))
}

pub async fn ids(session: &Session, scope: Scope) -> Result<Vec<Uuid>> {
    let (mut ids, mut seen) = (Vec::new(), HashSet::new());
    let actions = Action::list(session, scope).await?;
    let plans = session.list(PLANS.of_any_kind().list(), scope).await?.into_iter().rev();
    for (id, owner, name) in actions.into_iter().chain(plans.map(|plan| (plan.id, plan.owner, plan.name))) {
        ids.extend((!is_generated(&name) || seen.insert((owner, name))).then_some(id));
    }
    Ok(ids)
}

pub async fn delete(session: &Session, id: Uuid) -> Result<()> {
    let stored = Stored::find(session, id, Access::Act).await?;
    let (owner, name) = (stored.owner(), stored.name());
    if !is_generated(name) {
        return session.delete(PLANS.delete(id.into())).await;
    }
    // Registered machines have the plan's name with a suffix.
    let all = session.list(PROVISIONS.of_any_kind().list(), Scope::Readable).await?;
    let users = all.iter().filter(|it| it.owner == owner && it.name.split('.').next() == Some(name));
    if let Some(provision) = users.map(|it| it.id).min() {
        return Err(Problem::conflict(format!("this plan is in use by the provision {provision}")));
    }
    for plan in session.named(PLANS.of_any_kind(), owner, name).await?.into_iter().rev() {
        session.delete(PLANS.delete(plan.into())).await?;
    }
    match &stored {
        Stored::Uploaded(action) => action.delete(session).await,
        Stored::Planned(_) => Ok(()),
    }
}

#[derive(Deserialize)]
struct Preferences {
    preferred_provider: Option<String>,
    /// Revision B's clients send -1 for no limit.
    max_vm: Option<i32>,
}

async fn create(session: Session, Path(id): Path<String>, Query(wanted): Query<Preferences>) -> Result<String> {
    let id: Uuid = parse_id(&id, "template")?;
    let template = session.call(TEMPLATES.of_any_kind().get(id)).await?;
    session.caller.require(template.owner, Access::Act)?;
    let preferred = wanted.preferred_provider.filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case(OPENSTACK));
    let clouds = match preferred.as_deref().and_then(|text| text.parse().ok()) {
        Some(credential) => vec![credentials::find(&session, credential).await?.driven()?],
        None => {
            preferred.iter().for_each(|other| session.warn(format!("Runnel drives only OpenStack, and not {other}")));
            credentials::clouds(&session).await?
        }
    };
    let max_machines = wanted.max_vm.and_then(|most| u32::try_from(most).ok()).filter(|most| *most > 0);
    let request =
        PlanRequest { name: new_name(), template_id: Some(id.into()), max_machines, ..PlanRequest::default() };
    Ok(plan_on(&session, &clouds, request, None).await?.object.id.to_string())
}

async fn read(session: Session, Path(id): Path<String>, Query(format): Query<Format>) -> Result<Response> {
    let plan = match Stored::find(&session, parse_id(&id, "plan")?, Access::Read).await? {
        Stored::Uploaded(action) => action.plan(&session).await?,
        Stored::Planned(plan) => describe(&session, &plan).await?,
    };
    Ok(if format.is_json() { Json(plan.merged()).into_response() } else { yaml::write(&plan.merged()).into_response() })
}

async fn read_template_id(session: Session, Path(id): Path<String>) -> Result<String> {
    let template = match Stored::find(&session, parse_id(&id, "plan")?, Access::Read).await? {
        Stored::Uploaded(_) => None,
        Stored::Planned(plan) => plan.template_id,
    };
    template.map(|id| id.to_string()).ok_or_else(|| Problem::not_found("this plan was not made from a stored template"))
}

/// No route of DRIP's gives the name in the path back, so it is not kept.
async fn post_top(session: Session, Text(text): Text) -> Result<String> {
    let files = Files { top: yaml::unescape(&text).into_owned(), ..Files::default() };
    let files = compute(move || Plan::read(&files).map(|_| files)).await?;
    Ok(Action::create(&session, &files, None, &[]).await?.to_string())
}

async fn post_part(
    session: Session,
    Path((level, name, id)): Path<(String, String, String)>,
    Text(text): Text,
) -> Result<String> {
    if level != "1" {
        return Err(Problem::bad_request("only a document of level 1 can be added to a plan"));
    }
    let id: Uuid = parse_id(&id, "plan")?;
    if let Stored::Planned(_) = Stored::find(&session, id, Access::Act).await? {
        return Err(Problem::conflict("a plan that the planner made never changes; post its documents as a new plan"));
    }
    Action::add_part(&session, id, &name, yaml::unescape(&text).into_owned()).await?;
    Ok(id.to_string())
}

async fn verify(Text(text): Text) -> Result<String> {
    Ok(compute(move || drip::plan::names_machines(&yaml::unescape(&text))).await?.to_string())
}
