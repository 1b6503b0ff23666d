//! What the gateway needs to present a plan as one of Heat's stacks.

use axum::extract::State;
use axum::routing::{get, post};
use serde_json::json;
use service::{Core, Internal, Json, Path, Query, Result};
use shared_models::stack::{
    Deferred, Outline, OutlineRequest, OutlineSource, OutputOutline, ResourceOutline, StackOutline,
};
use shared_models::{PlanId, PlanRequest};
use template::Options;
use topology::kind::Identity;
use topology::{Expr, Kind, NothingKnown};
use utoipa_axum::router::OpenApiRouter;

use crate::planning::reading::Source;
use crate::plans;
use crate::request::other_outputs;
use crate::work::compute;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .route("/internal/plans/{id}/request", get(plan_request))
        .route("/internal/outlines", post(create_outline))
}

#[derive(serde::Deserialize)]
struct Purpose {
    /// The files go to a user, so the read is recorded.
    #[serde(default)]
    reveal: bool,
}

async fn plan_request(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<PlanId>,
    Query(Purpose { reveal }): Query<Purpose>,
) -> Result<Json<PlanRequest>> {
    let (request, _) = plans::request(&core, caller.owner(), id).await?;
    if reveal {
        core.reveal(&caller, caller.owner(), id, &format!("template of {}", request.name)).await?;
    }
    Ok(Json(request))
}

async fn create_outline(
    State(core): State<Core>,
    Internal(caller): Internal,
    Json(OutlineRequest { source, project_id }): Json<OutlineRequest>,
) -> Result<Json<Outline>> {
    let (owner, mut options) = (caller.owner(), Options { project_id, outline: true, ..Options::default() });
    let template = match source {
        OutlineSource::Request(request) => {
            (options.name, options.parameters, options.partial) = (request.name, request.parameters, true);
            (options.hidden, options.identities) = (request.hidden_parameters, request.identities.unwrap_or_default());
            request.template.unwrap_or_default()
        }
        OutlineSource::Plan(id) => {
            let ((request, _), choices) =
                (plans::request(&core, owner, id).await?, plans::choices(&core, owner, id).await?);
            (options.name, options.parameters) = (request.name, request.parameters);
            (options.hidden, options.retired) = (request.hidden_parameters, choices.retired);
            options.other_outputs = other_outputs::of_plan(&core, owner, id).await?;
            options.identities = request.identities.unwrap_or_default();
            options.sizes = choices.sizes.into_iter().map(|(group, scaled)| (group, scaled.size)).collect();
            options.history.removed_members = choices.removed_members.unwrap_or_default();
            request.template.unwrap_or_default()
        }
    };
    Ok(Json(compute(owner, move || outline(Source::read(&template, &options))).await?))
}

fn deferred(expr: &Expr) -> Deferred {
    let evaluated = expr.evaluate(&NothingKnown).unwrap_or_default();
    let is_plain = evaluated.value.is_some() && !evaluated.sensitive;
    Deferred { shown: evaluated.shown().unwrap_or_default(), expression: (!is_plain).then(|| json!(expr)) }
}

fn each(values: impl IntoIterator<Item = (String, Expr)>) -> Vec<(String, Deferred)> {
    values.into_iter().map(|(name, value)| (name, deferred(&value))).collect()
}

fn outline(source: Source) -> Outline {
    let clouds = source.clouds().into_iter().map(|name| format!("the cloud {name}"));
    let provisions = source.reading.topology.reads.iter().map(|read| format!("the provision {}", read.provision));
    let foreign = clouds.chain(provisions).collect();
    let template::Reading { outline, topology, diagnostics, .. } = source.reading;
    let resources = outline.resources.into_iter().map(|(path, resource)| {
        let is_local = topology.resources.get(&path).is_none_or(|it| it.kind.identity() == Identity::Local);
        let agent = Some(format!("{path}/agent"))
            .filter(|it| topology.resources.get(it).is_some_and(|it| it.kind == Kind::Agent));
        let reference = deferred(&resource.reference);
        let physical_id = reference.shown.as_str().filter(|_| is_local && reference.expression.is_none());
        ResourceOutline {
            physical_id: outline.stacks.get(&path).map(|stack| stack.id.as_str()).or(physical_id).map(str::to_owned),
            object: (!is_local).then(|| deferred(&Expr::attribute(&path, "show"))),
            agent_url: agent.map(|agent| deferred(&Expr::attribute(agent, "url"))),
            signal_url: is_local.then(|| deferred(&Expr::attribute(&path, "url"))),
            path,
            type_name: resource.type_name,
            description: resource.description,
            properties: each(resource.properties),
            attributes: each(resource.attributes),
            metadata: deferred(&resource.metadata),
            needs: resource.needs,
        }
    });
    let resources = resources.collect();
    let stacks = outline.stacks.into_iter().map(|(path, stack)| {
        let outputs = stack.outputs.into_iter().map(|(name, output)| OutputOutline {
            name,
            value: deferred(&output.value),
            description: output.description,
            error: output.error,
        });
        let (parameters, outputs) = (each(stack.parameters), outputs.collect());
        let (name, id, file, description) = (stack.name, stack.id, stack.file, stack.description);
        (path, StackOutline { name, id, file, description, parameters, outputs })
    });
    Outline { stacks: stacks.collect(), resources, foreign, diagnostics }
}
