//! `/v1/launches`: making one within the limits, and reading them.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use client::{Client, planner, provisioner};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value};
use service::token::digest;
use service::{Caller, Core, Json, ListQuery, Path, Problem, Query, Result};
use shared_models::{
    KeyPairId, KeyPairRequest, Launch, LaunchId, LaunchRequest, OfferingId, OwnerId, Page, Severity, UserId,
    ValidationRequest,
};
use sqlx::PgConnection;
use topology::HIDDEN;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::job::{self, Target, Work};
use super::store::{Definition, LAUNCHES, LaunchRow, OfferingRow, Task, require_launcher};
use super::{catalog, questions, upkeep, view};
use crate::accounts::user_of;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(create_launch, list_launches))
        .routes(routes!(get_launch))
        .routes(routes!(get_launch_secrets))
}

/// Launch an offering
///
/// Read the launch until its `state` is no longer `launching`. A limit that has been reached is a 409.
#[utoipa::path(post, path = "/v1/launches", request_body = LaunchRequest,
    responses((status = ACCEPTED, description = "The launch", body = Launch)))]
async fn create_launch(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<LaunchRequest>,
) -> Result<Response> {
    let (user, offering) = (user_of(&caller)?, OfferingRow::find(&core, &caller, request.offering_id).await?);
    let owner = offering.object.owner;
    require_launcher(&caller, owner)?;
    check_room(&offering, user)?;
    checked_answers(&core, &offering, &request.parameters).await?;
    let key = store_key(&core, &caller, owner, &request.public_key).await?;
    let stored = async {
        let mut tx = core.db.begin().await?;
        let launch = insert(&core, &mut tx, &caller, owner, &request, key).await?;
        caller.commit(tx, StatusCode::ACCEPTED, &view::describe(&core, &caller, launch, None)?).await
    };
    let reply = stored.await;
    if reply.is_err() {
        upkeep::delete_key(&core, owner, key).await;
    }
    reply
}

/// A value for each question, within its bounds and the template's own constraints. The template is checked without
/// the fixed parameters, so that no message can quote one.
pub async fn checked_answers(
    core: &Core,
    offering: &OfferingRow,
    given: &Map<String, Value>,
) -> Result<Map<String, Value>> {
    let answers = questions::answers(&offering.summary.questions, given).map_err(Problem::invalid)?;
    if given.is_empty() {
        return Ok(answers);
    }
    let template = Some(Definition::load(core, offering.object.id, offering.version).await?.template);
    let request =
        ValidationRequest { template, parameters: answers.clone(), partial: true, ..ValidationRequest::default() };
    let verdict = core.peers(offering.object.owner, None).call(planner::validate(&request)).await?;
    let is_about_an_answer = |message: &str| answers.keys().any(|name| message.contains(&format!("`{name}`")));
    match verdict.diagnostics.into_iter().find(|it| it.severity == Severity::Error && is_about_an_answer(&it.message)) {
        Some(fault) => Err(Problem::invalid(fault.message)),
        None => Ok(answers),
    }
}

fn check_room(offering: &OfferingRow, user: UserId) -> Result<()> {
    let (name, limits) = (&offering.name, offering.limits);
    if !offering.open {
        return Err(Problem::conflict(format!("{name} is closed to new launches")));
    }
    if offering.held_by(Some(user)) >= limits.per_person as usize {
        return Err(Problem::conflict(format!(
            "{name} allows each person {}, and you have reached that; destroy one of yours first",
            limits.per_person
        )));
    }
    match limits.total.filter(|total| offering.holders.len() >= *total as usize) {
        Some(total) => Err(Problem::conflict(format!("{name} allows {total} in all, and all are taken"))),
        None => Ok(()),
    }
}

/// Stores a launcher's key as one of the team's, which is how a provision takes keys.
pub async fn store_key(core: &Core, caller: &Caller, owner: OwnerId, public_key: &str) -> Result<KeyPairId> {
    let request = KeyPairRequest {
        name: format!("launch-{}", hex::encode(rand::random::<[u8; 8]>())),
        public_key: Some(public_key.to_owned()),
        labels: [(upkeep::KEY_LABEL.to_owned(), "true".to_owned())].into(),
        ..KeyPairRequest::default()
    };
    let key = core.peers_for(owner, caller).call(provisioner::create_key_pair(&request)).await?;
    Ok(key.object.id)
}

/// Launches of one offering take turns here, which is what holds the limits when many come at once.
async fn insert(
    core: &Core,
    tx: &mut PgConnection,
    caller: &Caller,
    owner: OwnerId,
    request: &LaunchRequest,
    key: KeyPairId,
) -> Result<LaunchRow> {
    let (id, user) = (LaunchId::generate(), user_of(caller)?);
    let offering = catalog::lock(tx, owner, request.offering_id).await?;
    check_room(&offering, user)?;
    let answers = questions::answers(&offering.summary.questions, &request.parameters).map_err(Problem::invalid)?;
    let failed =
        "DELETE FROM launches WHERE (offering_id, user_id) = ($1, $2) AND provision_id IS NULL AND failure IS NOT NULL";
    sqlx::query(failed).bind(request.offering_id).bind(user).execute(&mut *tx).await?;
    let name = free_name(tx, &offering, user).await?;
    sqlx::query(
        "INSERT INTO launches (id, owner_id, name, offering_id, user_id, version, answers, key_pair_id, task, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'launch', now() + make_interval(secs => $9))",
    )
    .bind(id)
    .bind(owner)
    .bind(name)
    .bind(request.offering_id)
    .bind(user)
    .bind(offering.version)
    .bind(core.sealer.seal(&answers)?)
    .bind(key)
    .bind(f64::from(offering.limits.lifetime_seconds))
    .execute(&mut *tx)
    .await?;
    let launch = LAUNCHES.owned_by(&mut *tx, owner, id).await?;
    let target = Target { version: offering.version, answers, key: Some(key), allow_data_loss: false };
    job::enqueue(core, tx, caller, &launch, Task::Launch, Work::Apply(target)).await?;
    LAUNCHES.owned_by(tx, owner, id).await
}

/// A person's launches of an offering get the same names each time, by which they find the volumes that they retained.
/// The digest keeps those from anyone who later has the same username.
async fn free_name(tx: &mut PgConnection, offering: &OfferingRow, user: UserId) -> Result<String> {
    let username: String =
        sqlx::query_scalar("SELECT username FROM users WHERE id = $1").bind(user).fetch_one(&mut *tx).await?;
    let username = username.split(['@', '+']).next().unwrap_or_default();
    let stem = format!(
        "{:.20}-{username:.16}-{}",
        offering.name,
        hex::encode(&digest(&format!("{} {user}", offering.name))[..4])
    );
    let taken = "SELECT name FROM launches WHERE owner_id = $1 AND starts_with(name, $2)
                 UNION SELECT name FROM provisions WHERE owner_id = $1 AND starts_with(name, $2)";
    let taken: Vec<String> = sqlx::query_scalar(taken).bind(offering.object.owner).bind(&stem).fetch_all(tx).await?;
    let mut names = [stem.clone()].into_iter().chain((2..taken.len() + 2).map(|number| format!("{stem}-{number}")));
    Ok(names.find(|name| !taken.contains(name)).unwrap_or_default())
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only the launches of this offering.
    offering_id: Option<OfferingId>,
}

/// List launches
///
/// A launcher gets only their own. With `all`, those in every team that you are in.
#[utoipa::path(get, path = "/v1/launches", params(ListQuery, Filter),
    responses((status = OK, description = "One page", body = Page<Launch>)))]
async fn list_launches(
    State(core): State<Core>,
    caller: Caller,
    Query(mut query): Query<ListQuery>,
    Query(filter): Query<Filter>,
) -> Result<Json<Page<Launch>>> {
    query.all |= filter.offering_id.is_some();
    let page = LAUNCHES.list_among(&core.db, catalog::listed_owners(&caller, &query), &query, |sql| {
        if let Some(owners) = caller.readable_owners() {
            sql.push(" AND (owner_id = ANY(")
                .push_bind(owners)
                .push(") OR user_id = ")
                .push_bind(caller.actor())
                .push(")");
        }
        if let Some(offering) = filter.offering_id {
            sql.push(" AND offering_id = ").push_bind(offering);
        }
    });
    let Page::<LaunchRow> { items, next } = page.await?;
    let reads: Vec<_> = items.into_iter().map(|launch| view::read(&core, &caller, launch)).collect();
    Ok(Json(Page { items: stream::iter(reads).buffered(4).try_collect().await?, next }))
}

/// Read a launch
#[utoipa::path(get, path = "/v1/launches/{id}", params(("id" = LaunchId, Path)),
    responses((status = OK, description = "The launch", body = Launch)))]
async fn get_launch(State(core): State<Core>, caller: Caller, Path(id): Path<LaunchId>) -> Result<Json<Launch>> {
    view::read(&core, &caller, LaunchRow::find(&core, &caller, id).await?).await.map(Json)
}

/// Read a launch's secrets
///
/// These are the sensitive outputs that its offering reveals. The read is logged.
#[utoipa::path(get, path = "/v1/launches/{id}/secrets", params(("id" = LaunchId, Path)),
    responses((status = OK, description = "Each output by name", body = Object)))]
async fn get_launch_secrets(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<LaunchId>,
) -> Result<Json<Map<String, Value>>> {
    let launch = LaunchRow::find_to_change(&core, &caller, id).await?;
    let provision = launch.require_provision()?;
    // Until a version has been applied whole, the outputs may be another's, with other secrets under the same names.
    if launch.is_busy && launch.task != Task::Power || launch.deployed_version != Some(launch.version) {
        return Err(Problem::conflict(format!("{} has not been launched or updated whole", launch.name)));
    }
    let mut outputs = core.peers_for(launch.object.owner, &caller).call(provisioner::reveal_outputs(provision)).await?;
    outputs.retain(|name, _| launch.summary.reveal.contains(name));
    // An output that is revealed by mistake must not give away what was fixed and hidden.
    let fixed = Definition::load(&core, launch.offering_id, launch.version).await?.parameters;
    let hidden =
        fixed.iter().filter(|(name, _)| launch.summary.parameters.get(*name).is_some_and(|shown| shown == HIDDEN));
    let hidden: Vec<String> =
        hidden.map(|(_, value)| questions::as_text(value)).filter(|text| !text.is_empty()).collect();
    for value in outputs.values_mut().filter(|value| holds_any(value, &hidden)) {
        *value = HIDDEN.into();
    }
    Ok(Json(outputs))
}

fn holds_any(value: &Value, secrets: &[String]) -> bool {
    let text = questions::as_text(value);
    secrets.iter().any(|secret| text.contains(secret))
        || match value {
            Value::Array(items) => items.iter().any(|item| holds_any(item, secrets)),
            Value::Object(members) => members.values().any(|member| holds_any(member, secrets)),
            _ => false,
        }
}
