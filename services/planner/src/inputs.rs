//! `/v1/plans/{id}/inputs`: what a plan was given.

use axum::extract::State;
use serde_json::Map;
use service::{Access, Caller, Core, Json, Path, Result};
use shared_models::{OwnerId, PlanId, PlanInputs, PlanRequest};
use template::Options;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::planning::reading::Source;
use crate::plans::{self, PLANS};
use crate::templates;
use crate::work::compute;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().routes(routes!(get_plan_inputs))
}

/// Get a plan's parameters and limits
///
/// For the owner's operators. The values of hidden parameters are left out; `baseParameters` carries them over.
#[utoipa::path(get, path = "/v1/plans/{id}/inputs", tag = "plans", params(("id" = PlanId, Path)),
    responses((status = OK, body = PlanInputs, description = "What the plan was given")))]
async fn get_plan_inputs(State(core): State<Core>, caller: Caller, Path(id): Path<PlanId>) -> Result<Json<PlanInputs>> {
    let (owner,): (OwnerId,) = PLANS.columns("owner_id").get(&core.db, &caller, id, Access::Act).await?;
    let (request, _) = plans::request(&core, owner, id).await?;
    let PlanRequest {
        template,
        template_id,
        parameters: given,
        deadline_seconds,
        budget,
        max_machines,
        hidden_parameters,
        ..
    } = request;
    let stored = template_id.filter(|_| template.is_none());
    let template = templates::given(&core, owner, template, stored).await?;
    let options = Options { partial: true, hidden: hidden_parameters, ..Options::default() };
    let parameters = compute(owner, move || Source::read(&template, &options).reading.parameters).await?;

    // Whatever is not known to be harmless counts as hidden.
    let is_shown = |name: &str| parameters.iter().any(|parameter| parameter.name == name && !parameter.hidden);
    let (values, hidden): (Map<_, _>, Map<_, _>) = given.into_iter().partition(|(name, _)| is_shown(name));
    let hidden = hidden.into_iter().map(|(name, _)| name).collect();
    Ok(Json(PlanInputs { parameters, values, hidden, deadline_seconds, budget, max_machines }))
}
