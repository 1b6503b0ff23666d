//! The routes that set a provision's timers.

use axum::extract::State;
use chrono::TimeDelta;
use service::{Caller, Core, Json, Path, Problem, Result};
use shared_models::{ExpiryAction, ExpiryRequest, Hours, ProblemType, ProvisionId, ProvisionResponse};
use sqlx::PgTransaction;

use super::hours::Timetable;
use crate::health;
use crate::store;
use crate::store::provisions::{PROVISIONS, Provision};

/// How long before an expiry notice is given, unless half of the time that is left is less.
const NOTICE: TimeDelta = TimeDelta::days(1);
const LONGEST_LIFE: TimeDelta = TimeDelta::days(100 * 365);

/// A provision that is in a cloud, locked.
async fn lock(core: &Core, caller: &Caller, id: ProvisionId) -> Result<(PgTransaction<'static>, Provision)> {
    let mut tx = core.db.begin().await?;
    let provision: Provision = PROVISIONS.lock(&mut tx, caller, id).await?;
    provision.cloud_id.ok_or_else(|| provision.has_no_plan())?;
    Ok((tx, provision))
}

async fn commit(core: &Core, mut tx: PgTransaction<'_>, provision: &Provision) -> Result<Json<ProvisionResponse>> {
    let after: Provision = PROVISIONS.owned_by(&mut *tx, provision.object.owner, provision.id()).await?;
    tx.commit().await?;
    let mut shown = after.into();
    health::complete(&core.db, std::slice::from_mut(&mut shown)).await?;
    Ok(Json(shown))
}

/// Set or extend a provision's expiry
///
/// Notice is given a day before, or halfway if that is later. With `then: destroy`, this request is the consent to lose
/// all that the provision owns by then.
#[utoipa::path(put, path = "/v1/provisions/{id}/expiry", params(("id" = ProvisionId, Path)), request_body = ExpiryRequest,
    responses((status = OK, description = "The provision", body = ProvisionResponse)))]
pub async fn set_expiry(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Json(request): Json<ExpiryRequest>,
) -> Result<Json<ProvisionResponse>> {
    let now = store::now(&core).await?;
    let (mut tx, provision) = lock(&core, &caller, id).await?;
    provision.check_not_held()?;
    let at = match (request.at, request.in_seconds) {
        (Some(at), None) => at,
        (None, Some(seconds)) => now + TimeDelta::seconds(seconds.into()),
        _ => return Err(Problem::invalid("give either `at` or `inSeconds`")),
    };
    if at <= now || at - now > LONGEST_LIFE {
        return Err(Problem::invalid("an expiry must be in the future, and within a hundred years"));
    }
    if request.then == ExpiryAction::Destroy && provision.protected {
        let detail = format!("{} is protected, so no timer destroys it; lift that, or have it shelved", provision.name);
        return Err(Problem::conflict(detail).of_type(ProblemType::Protected));
    }
    let update = sqlx::query(
        "UPDATE provisions SET expires_at = $2, expiry_action = $3, expiry_notice_at = $4, expired = false,
             updated_at = now() WHERE id = $1",
    );
    update.bind(id).bind(at).bind(request.then).bind(at - NOTICE.min((at - now) / 2)).execute(&mut *tx).await?;
    commit(&core, tx, &provision).await
}

/// End a provision's expiry
///
/// Machines that it has shelved stay so until they are started.
#[utoipa::path(delete, path = "/v1/provisions/{id}/expiry", params(("id" = ProvisionId, Path)),
    responses((status = OK, description = "The provision", body = ProvisionResponse)))]
pub async fn delete_expiry(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<ProvisionResponse>> {
    let (mut tx, provision) = lock(&core, &caller, id).await?;
    super::clear_expiry(&mut tx, id).await?;
    commit(&core, tx, &provision).await
}

/// Set the hours that a provision keeps
///
/// They count at once: outside them, its machines are shelved or stopped now.
#[utoipa::path(put, path = "/v1/provisions/{id}/hours", params(("id" = ProvisionId, Path)), request_body = Hours,
    responses((status = OK, description = "The provision", body = ProvisionResponse)))]
pub async fn set_hours(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Json(mut hours): Json<Hours>,
) -> Result<Json<ProvisionResponse>> {
    let (mut tx, provision) = lock(&core, &caller, id).await?;
    provision.check_not_held()?;
    Timetable::new(&hours).map_err(Problem::invalid)?;
    hours.days.sort();
    hours.days.dedup();
    let update = "UPDATE provisions SET hours = $2, hours_change_at = now(), updated_at = now() WHERE id = $1";
    sqlx::query(update).bind(id).bind(sqlx::types::Json(&hours)).execute(&mut *tx).await?;
    commit(&core, tx, &provision).await
}

/// End the hours that a provision keeps
///
/// Its machines stay as they are.
#[utoipa::path(delete, path = "/v1/provisions/{id}/hours", params(("id" = ProvisionId, Path)),
    responses((status = OK, description = "The provision", body = ProvisionResponse)))]
pub async fn delete_hours(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<ProvisionResponse>> {
    let (mut tx, provision) = lock(&core, &caller, id).await?;
    let update = "UPDATE provisions SET hours = NULL, hours_change_at = NULL, updated_at = now() WHERE id = $1";
    sqlx::query(update).bind(id).execute(&mut *tx).await?;
    commit(&core, tx, &provision).await
}
