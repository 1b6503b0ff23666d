//! `/v1/schedules`: the optimiser on its own, with nothing stored.

use axum::extract::State;
use schedule::Error;
use service::{Caller, Core, Json, Problem, Result};
use shared_models::{ScheduleRequest, ScheduleResponse};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::gather::Gatherer;
use crate::planning::timing;
use crate::work::compute;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().routes(routes!(create_schedule))
}

/// Schedule a workflow
///
/// Finds the cheapest machines on which a DAX or WfFormat workflow meets a deadline. A deadline that cannot be met is
/// a 422 whose `earliestDeadlineSeconds` can. To provision the machines, plan the workflow as a template.
#[utoipa::path(post, path = "/v1/schedules", tag = "plans", request_body = ScheduleRequest,
    responses((status = OK, body = ScheduleResponse, description = "The schedule")))]
async fn create_schedule(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<ScheduleRequest>,
) -> Result<Json<ScheduleResponse>> {
    let mut machines = match (&request.machines, &request.cloud) {
        (Some(machines), None) => schedule::read_machines(&machines.to_string()).map_err(refusal)?,
        (None, Some(cloud)) => {
            let gatherer = Gatherer::new(&core, &caller, caller.acting_owner()?).await?;
            let site = gatherer.site(gatherer.cloud(cloud)?).await?;
            // As in a plan, pinned CPUs are for what asks for them.
            timing::machines(&site, site.offers().into_iter().filter(|(flavor, _)| !flavor.pinned))
        }
        _ => return Err(Problem::invalid("give one of `machines` and `cloud`")),
    };
    machines.max_machines = request.max_machines.map(|limit| limit as usize).or(machines.max_machines);
    let solve = move || {
        let read = schedule::read_workflow(&request.workflow)?;
        let schedule = timing::solve(&read.workflow, &machines, Some(request.deadline_seconds), request.seed)?;
        Ok(ScheduleResponse { warnings: read.warnings, ..schedule })
    };
    compute(caller.owner(), solve).await?.map(Json).map_err(refusal)
}

fn refusal(error: Error) -> Problem {
    match error {
        Error::Deadline { earliest, .. } => Problem::invalid(error).with("earliestDeadlineSeconds", earliest),
        _ => Problem::invalid(error),
    }
}
