//! Templates and plans.

use serde::de::DeserializeOwned;
use shared_models::internal::InternalPlan;
use shared_models::stack::{Outline, OutlineRequest};
use shared_models::{
    ParameterChange, PlanId, PlanRequest, PlanResponse, TemplateBundle, TemplateId, TemplateRequest,
    TemplateValidation, ToscaRepresentation, ValidationRequest,
};

use crate::Service::Planner;
use crate::{Call, Collection};

pub const TEMPLATES: Collection<TemplateId, ToscaRepresentation> = Collection::new(Planner, "/v1/templates");
pub const PLANS: Collection<PlanId, PlanResponse> = Collection::new(Planner, "/v1/plans");

pub fn create_template(request: &TemplateRequest) -> Call<ToscaRepresentation> {
    Planner.post(TEMPLATES.path, request)
}

pub fn template_source(id: TemplateId) -> Call<TemplateBundle> {
    Planner.get(TEMPLATES.at(id, "/source"))
}

pub fn validate(request: &ValidationRequest) -> Call<TemplateValidation> {
    Planner.post("/v1/validations", request)
}

pub fn plan(request: &PlanRequest) -> Call<PlanResponse> {
    Planner.post(PLANS.path, request)
}

/// For services only, as are those below.
pub fn whole_plan<Topology: DeserializeOwned>(id: PlanId) -> Call<InternalPlan<Topology>> {
    Planner.get(format!("/internal/plans/{id}"))
}

/// What a plan was made from, hidden parameters included.
pub fn plan_request(id: PlanId) -> Call<PlanRequest> {
    Planner.get(format!("/internal/plans/{id}/request"))
}

pub fn changed_parameters(before: PlanId, after: PlanId) -> Call<Vec<ParameterChange>> {
    Planner.get(format!("/internal/plans/{after}/parameters/{before}"))
}

pub fn outline(request: &OutlineRequest) -> Call<Outline> {
    Planner.post("/internal/outlines", request)
}
