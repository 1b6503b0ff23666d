//! The rest of a launch's life: power, extension, update and the end; and those for all of an offering's launches.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::{DateTime, TimeDelta, Utc};
use client::{Client, provisioner};
use service::{Access, Caller, Core, Json, Path, Problem, Result};
use shared_models::{
    BulkAction, BulkRequest, BulkResult, Launch, LaunchExtension, LaunchId, LaunchPower, LaunchUpdate, OfferingId,
    Page, Power, PowerAction, PowerRequest, ProblemType, ProvisionResponse,
};
use sqlx::PgConnection;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::job::{self, Target, Work};
use super::store::{LAUNCHES, LaunchRow, OfferingRow, Task};
use super::{launches, view};

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(power_launch))
        .routes(routes!(extend_launch))
        .routes(routes!(update_launch))
        .routes(routes!(destroy_launch))
        .routes(routes!(change_all_launches))
}

/// The launch as it is once no other request is changing it.
async fn lock(tx: &mut PgConnection, launch: &LaunchRow) -> Result<LaunchRow> {
    sqlx::query("SELECT FROM launches WHERE id = $1 FOR NO KEY UPDATE")
        .bind(launch.object.id)
        .execute(&mut *tx)
        .await?;
    LAUNCHES.owned_by(tx, launch.object.owner, launch.object.id).await
}

async fn reply(core: &Core, caller: &Caller, id: LaunchId) -> Result<Json<Launch>> {
    view::read(core, caller, LaunchRow::find(core, caller, id).await?).await.map(Json)
}

/// The provisioner's refusal, without what it may say of the cloud to someone who may not see that.
fn told(caller: &Caller, launch: &LaunchRow, problem: Problem) -> Problem {
    match problem.kind {
        _ if caller.may(launch.object.owner, Access::Read) || problem.status.is_server_error() => problem,
        ProblemType::Busy => launch.busy(),
        _ => Problem::conflict(format!("that cannot be done to {} now; ask one of the team's operators", launch.name)),
    }
}

async fn set_expiry(core: &Core, caller: &Caller, launch: &LaunchRow, at: DateTime<Utc>) -> Result<()> {
    let call = provisioner::set_expiry(launch.require_provision()?, &launch.expiry(at));
    core.peers_for(launch.object.owner, caller).call(call).await.map_err(|problem| told(caller, launch, problem))?;
    let update = sqlx::query("UPDATE launches SET expires_at = $2, updated_at = now() WHERE id = $1");
    update.bind(launch.object.id).bind(at).execute(&core.db).await?;
    Ok(())
}

/// Before machines are started or made: the launch must have time left, and a timer that ends it.
async fn ensure_time_left(
    core: &Core,
    caller: &Caller,
    launch: &LaunchRow,
    provision: Option<&ProvisionResponse>,
) -> Result<()> {
    let Some(end) = view::end(launch, provision) else { return Ok(()) };
    if end <= Utc::now() {
        return Err(Problem::conflict(format!("the lifetime of {} has ended; extend it first", launch.name)));
    }
    match provision.is_some_and(|provision| provision.expiry.is_none()) {
        true => set_expiry(core, caller, launch, end).await,
        false => Ok(()),
    }
}

async fn power(core: &Core, caller: &Caller, launch: &LaunchRow, action: PowerAction) -> Result<()> {
    let id = launch.require_provision()?;
    if launch.is_busy {
        return Err(launch.busy());
    }
    let provision = view::provision(core, launch).await?;
    if !matches!(action, PowerAction::Stop | PowerAction::Shelve) {
        ensure_time_left(core, caller, launch, provision.as_ref()).await?;
    }
    // A reboot has to name its machines.
    let machines = provision.filter(|_| action == PowerAction::Reboot).map(|it| it.power).unwrap_or_default();
    if let Some(asleep) = machines.iter().find(|machine| machine.wanted != Power::Running) {
        return Err(Problem::conflict(format!("{} is {}; start it instead", launch.name, asleep.wanted)));
    }
    let request = PowerRequest { action, machines: machines.into_iter().map(|machine| machine.name).collect() };
    let begun = core.peers_for(launch.object.owner, caller).call(provisioner::power(id, &request)).await;
    let operation = begun.map_err(|problem| told(caller, launch, problem))?;
    // An update or a destroy that has begun meanwhile stays the one that the launch shows.
    let update = "UPDATE launches SET operation_id = $2, task = 'power', updated_at = now(),
                         failure = CASE WHEN deployed_version IS DISTINCT FROM version THEN failure END
                  WHERE id = $1 AND operation_id IS NOT DISTINCT FROM $3";
    sqlx::query(update)
        .bind(launch.object.id)
        .bind(operation.object.id)
        .bind(launch.operation_id)
        .execute(&core.db)
        .await?;
    Ok(())
}

/// Stop, shelve, start or reboot a launch
#[utoipa::path(post, path = "/v1/launches/{id}/power", params(("id" = LaunchId, Path)), request_body = LaunchPower,
    responses((status = ACCEPTED, description = "The launch", body = Launch)))]
async fn power_launch(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<LaunchId>,
    Json(LaunchPower { action }): Json<LaunchPower>,
) -> Result<(StatusCode, Json<Launch>)> {
    power(&core, &caller, &LaunchRow::find_to_change(&core, &caller, id).await?, action).await?;
    Ok((StatusCode::ACCEPTED, reply(&core, &caller, id).await?))
}

/// Extend a launch
///
/// A launcher can go as far as `extendableUntil`. An operator who names the time can go further.
#[utoipa::path(post, path = "/v1/launches/{id}/extend", params(("id" = LaunchId, Path)), request_body = LaunchExtension,
    responses((status = OK, description = "The launch", body = Launch)))]
async fn extend_launch(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<LaunchId>,
    Json(LaunchExtension { seconds }): Json<LaunchExtension>,
) -> Result<Json<Launch>> {
    let launch = LaunchRow::find_to_change(&core, &caller, id).await?;
    if seconds == Some(0) {
        return Err(Problem::invalid("an extension must be more than 0 seconds"));
    }
    if launch.is_busy && launch.task != Task::Power {
        return Err(launch.busy());
    }
    let end = view::end(&launch, view::provision(&core, &launch).await?.as_ref());
    let from = end.ok_or_else(|| Problem::conflict(format!("{} has no end to put off", launch.name)))?.max(Utc::now());
    let wanted = from + TimeDelta::seconds(seconds.unwrap_or(launch.limits.lifetime_seconds).into());
    let limit = launch.extendable_until();
    let at = match seconds {
        Some(_) if wanted <= limit || caller.may(launch.object.owner, Access::Act) => wanted,
        None if from + TimeDelta::seconds(1) <= limit => wanted.min(limit),
        _ => {
            let limit = limit.format("%Y-%m-%d %H:%M UTC");
            return Err(Problem::conflict(format!(
                "{} lets this launch last until {limit}; an operator can give it longer",
                launch.offering
            )));
        }
    };
    set_expiry(&core, &caller, &launch, at).await?;
    reply(&core, &caller, id).await
}

/// Update a launch
///
/// Brings it to the offering's newest version, with other answers or another key, or carries on after a failure.
#[utoipa::path(post, path = "/v1/launches/{id}/update", params(("id" = LaunchId, Path)), request_body = LaunchUpdate,
    responses((status = ACCEPTED, description = "The launch", body = Launch)))]
async fn update_launch(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<LaunchId>,
    Json(change): Json<LaunchUpdate>,
) -> Result<Response> {
    let launch = LaunchRow::find_to_change(&core, &caller, id).await?;
    launch.require_provision()?;
    if launch.is_busy {
        return Err(launch.busy());
    }
    let provision = view::provision(&core, &launch).await?;
    ensure_time_left(&core, &caller, &launch, provision.as_ref()).await?;
    if view::is_stopped(provision.as_ref()) {
        return Err(Problem::conflict(format!("{} is stopped; start it first", launch.name)));
    }
    let offering = OfferingRow::find(&core, &caller, launch.offering_id).await?;
    let (asked, mut given) = (&offering.summary.questions, launch.answers(&core)?);
    // An answer is kept only while it is as secret as it was.
    let was_hidden = |name: &str| launch.summary.questions.iter().any(|old| old.name == name && old.hidden);
    given.retain(|name, _| {
        asked.iter().any(|question| question.name == *name && (question.hidden || !was_hidden(name)))
    });
    given.extend(change.parameters);
    let answers = launches::checked_answers(&core, &offering, &given).await?;
    let key = match &change.public_key {
        Some(key) => Some(launches::store_key(&core, &caller, launch.object.owner, key).await?),
        None => None,
    };
    let mut tx = core.db.begin().await?;
    let (seen, launch) = (launch.operation_id, lock(&mut tx, &launch).await?);
    if launch.operation_id != seen {
        return Err(launch.busy());
    }
    let work = Work::Apply(Target {
        version: offering.version,
        answers,
        key: key.or(launch.key_pair_id),
        allow_data_loss: change.allow_data_loss,
    });
    job::enqueue(&core, &mut tx, &caller, &launch, Task::Update, work).await?;
    let launch = LAUNCHES.owned_by(&mut *tx, launch.object.owner, id).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &view::describe(&core, &caller, launch, provision)?).await
}

async fn destroy(core: &Core, tx: &mut PgConnection, caller: &Caller, launch: &LaunchRow) -> Result<LaunchRow> {
    let launch = lock(tx, launch).await?;
    if launch.is_busy && launch.task == Task::Destroy {
        return Ok(launch);
    }
    let after = launch.operation_id.filter(|_| launch.is_busy);
    if let Some(running) = after {
        core.cancel(tx, running).await?;
    }
    job::enqueue(core, tx, caller, &launch, Task::Destroy, Work::Destroy { after }).await?;
    LAUNCHES.owned_by(tx, launch.object.owner, launch.object.id).await
}

/// Destroy a launch
///
/// Its machines and their data go; what its template retains stays. The launch is a 404 once that is done.
#[utoipa::path(delete, path = "/v1/launches/{id}", params(("id" = LaunchId, Path)),
    responses((status = ACCEPTED, description = "The launch", body = Launch)))]
async fn destroy_launch(State(core): State<Core>, caller: Caller, Path(id): Path<LaunchId>) -> Result<Response> {
    let launch = LaunchRow::find_to_change(&core, &caller, id).await?;
    let mut tx = core.db.begin().await?;
    let launch = destroy(&core, &mut tx, &caller, &launch).await?;
    caller.commit(tx, StatusCode::ACCEPTED, &view::describe(&core, &caller, launch, None)?).await
}

/// Stop, shelve, start or destroy all of an offering's launches
///
/// For the team's operators. One that is refused does not hold the others back.
#[utoipa::path(post, path = "/v1/offerings/{id}/launches", params(("id" = OfferingId, Path)), request_body = BulkRequest,
    responses((status = ACCEPTED, description = "Each launch, in one page", body = Page<BulkResult>)))]
async fn change_all_launches(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<OfferingId>,
    Json(BulkRequest { action }): Json<BulkRequest>,
) -> Result<(StatusCode, Json<Page<BulkResult>>)> {
    OfferingRow::find_to_change(&core, &caller, id).await?;
    let ids = sqlx::query_scalar("SELECT id FROM launches WHERE offering_id = $1 ORDER BY name").bind(id);
    let mut items = Vec::new();
    for launch_id in ids.fetch_all(&core.db).await? {
        let Some(launch) = LaunchRow::load(&core.db, launch_id).await? else { continue };
        let begun = async {
            match action {
                BulkAction::Stop => power(&core, &caller, &launch, PowerAction::Stop).await,
                BulkAction::Shelve => power(&core, &caller, &launch, PowerAction::Shelve).await,
                BulkAction::Start => power(&core, &caller, &launch, PowerAction::Start).await,
                BulkAction::Destroy => {
                    let mut tx = core.db.begin().await?;
                    destroy(&core, &mut tx, &caller, &launch).await?;
                    Ok(tx.commit().await?)
                }
            }
        };
        let error = begun.await.err().map(|problem| problem.detail);
        items.push(BulkResult { launch_id, name: launch.name, error });
    }
    Ok((StatusCode::ACCEPTED, Json(Page { items, next: None })))
}
