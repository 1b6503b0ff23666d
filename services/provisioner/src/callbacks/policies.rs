//! Signals to scaling policies. A policy is standing consent to lose the members that leave its group, and nothing else.

use axum::extract::State;
use serde_json::json;
use service::{Access, Caller, Core, Json, NewOperation, Path, Problem, Result, ServiceName};
use shared_models::{
    OperationKind, Page, PowerCause, ProvisionId, ScaleRequest, ScalingOutcome, ScalingPolicy, ScalingSignal,
    ScalingSignalRequest,
};
use topology::Kind;

use super::{issuer, of_kind};
use crate::json::Fields;
use crate::kinds::policy::asked_size;
use crate::ledger::Record;
use crate::store::provisions::{PROVISIONS, Provision};

async fn policies(core: &Core, provision: ProvisionId) -> Result<Vec<Record>> {
    let mut records = of_kind(core, provision, Kind::ScalingPolicy, None).await?;
    records.dedup_by(|older, newer| older.key.path == newer.key.path);
    Ok(records)
}

/// List a provision's scaling policies
#[utoipa::path(get, path = "/v1/provisions/{id}/scaling-policies", tag = "provisions", params(("id" = ProvisionId, Path)),
    responses((status = OK, description = "All of them", body = Page<ScalingPolicy>)))]
pub async fn list_scaling_policies(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<Page<ScalingPolicy>>> {
    PROVISIONS.get::<Provision>(&core.db, &caller, id, Access::Read).await?;
    let shown = |record: Record| {
        let policy = &record.details.applied;
        ScalingPolicy {
            group: policy.text("group").to_owned(),
            adjustment_type: policy.text("adjustment_type").to_owned(),
            adjustment: policy.get("adjustment").and_then(|it| it.as_i64()).unwrap_or_default(),
            cooldown_seconds: policy.number("cooldown"),
            path: record.key.path,
        }
    };
    Ok(Json(Page { items: policies(&core, id).await?.into_iter().map(shown).collect(), next: None }))
}

/// Signal a scaling policy
///
/// A signal that comes while the provision is being changed or is asleep, or during the group's cooldown, is dropped.
#[utoipa::path(post, path = "/v1/provisions/{id}/scaling-signals", tag = "provisions", params(("id" = ProvisionId, Path)),
    request_body = ScalingSignalRequest, responses((status = OK, description = "What became of it", body = ScalingSignal)))]
pub async fn signal_policy(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
    Json(request): Json<ScalingSignalRequest>,
) -> Result<axum::response::Response> {
    let provision: Provision = PROVISIONS.get(&core.db, &caller, id, Access::Act).await?;
    let all = policies(&core, id).await?;
    let policy = all.iter().find(|record| record.key.path == request.policy).ok_or_else(|| {
        let paths: Vec<_> = all.iter().map(|record| record.key.path.as_str()).collect();
        let known = if paths.is_empty() { "none".to_owned() } else { paths.join(", ") };
        Problem::invalid(format!("`{}` has no scaling policy `{}`; it has {known}", provision.name, request.policy))
    })?;
    let (tx, answer) = scale(&core, id, policy, Some(&caller)).await?;
    caller.commit(tx, axum::http::StatusCode::OK, &answer).await
}

/// Signal a scaling policy by its URL
///
/// The token is the only credential. Any body is ignored, so that any monitor can call it.
#[utoipa::path(post, path = "/v1/signals/{token}/scaling", tag = "provisions", params(("token" = String, Path)), security(()),
    responses((status = OK, description = "What became of it", body = ScalingSignal)))]
pub async fn signal_policy_by_url(State(core): State<Core>, Path(token): Path<String>) -> Result<Json<ScalingSignal>> {
    let (provision, policy) = issuer(&core, Kind::ScalingPolicy, &token).await?;
    let (tx, answer) = scale(&core, provision, &policy, None).await?;
    tx.commit().await?;
    Ok(Json(answer))
}

/// The gateway's scaling and the cooldown are stored in the one transaction, so a crash leaves both or neither.
async fn scale(
    core: &Core,
    id: ProvisionId,
    policy: &Record,
    caller: Option<&Caller>,
) -> Result<(sqlx::Transaction<'static, sqlx::Postgres>, ScalingSignal)> {
    let (path, policy, mut tx) = (&policy.key.path, &policy.details.applied, core.db.begin().await?);
    let name = policy.text("group");
    sqlx::query("SELECT FROM provisions WHERE id = $1 FOR NO KEY UPDATE").bind(id).execute(&mut *tx).await?;
    let provision: Provision = PROVISIONS.by_id(&mut *tx, id).await?.ok_or_else(|| PROVISIONS.not_found(id))?;
    provision.check_not_held()?;
    let plan = provision.plan(core, &mut *tx, provision.revision).await?.ok_or_else(|| provision.has_no_plan())?;
    let group =
        *plan.topology.workload.groups.get(name).ok_or_else(|| Problem::conflict("the policy's group is gone"))?;
    let asked = asked_size(policy, group.size).clamp(group.min.into(), group.max.unwrap_or(u32::MAX).into());
    let size = u32::try_from(asked).unwrap_or(group.size);

    let state = sqlx::query_as(
        "SELECT EXISTS (SELECT FROM operations WHERE subject = $1 AND finished_at IS NULL AND (exclusive OR kind = $3)),
                EXISTS (SELECT FROM cooldowns JOIN operations ON id = operation_id
                        WHERE provision_id = $1 AND group_path = $2 AND state = 'succeeded'
                            AND extract(epoch FROM now() - finished_at) < seconds)",
    );
    let (is_busy, is_cooling): (bool, bool) =
        state.bind(id).bind(name).bind(OperationKind::Scale).fetch_one(&mut *tx).await?;
    // A new member would run, and no timer would come to stop it.
    let by_timer = provision.wanted_power.values().any(|it| matches!(it.cause, PowerCause::Expiry | PowerCause::Hours));
    let dropped = [
        (provision.expired || by_timer, ScalingOutcome::Asleep),
        (is_busy, ScalingOutcome::Busy),
        (is_cooling, ScalingOutcome::CoolingDown),
        // After a scaling that failed, the plan has the size and the cloud does not.
        (size == group.size && provision.last_good_plan_id == provision.plan_id, ScalingOutcome::Unchanged),
    ];
    if let Some((_, outcome)) = dropped.into_iter().find(|(holds, _)| *holds) {
        return Ok((tx, ScalingSignal { outcome, size: group.size, operation_id: None }));
    }
    refuse_to_resume(&mut tx, &provision).await?;

    let last_good = provision.last_good_plan_id.filter(|good| *good != plan.id);
    let request = ScaleRequest::new(id, name.to_owned(), size);
    let operation = NewOperation {
        actor: caller.and_then(Caller::actor),
        token_name: caller.and_then(Caller::token_name),
        summary: Some(format!("scale {name} to {size}, by the policy {path}")),
        input: json!({"request": request, "base": plan.id, "last_good": last_good}),
        ..NewOperation::new(ServiceName::Gateway, OperationKind::Scale, provision.object.owner, id, &provision.name)
    };
    let operation = core.enqueue(&mut tx, operation).await?.object.id;
    let cooldown = sqlx::query(
        "INSERT INTO cooldowns VALUES ($1, $2, $3, $4)
         ON CONFLICT (provision_id, group_path) DO UPDATE SET operation_id = $3, seconds = $4",
    );
    cooldown
        .bind(id)
        .bind(name)
        .bind(operation)
        .bind(policy.number("cooldown").cast_signed())
        .execute(&mut *tx)
        .await?;
    Ok((tx, ScalingSignal { outcome: ScalingOutcome::Started, size, operation_id: Some(operation) }))
}

/// A scaling applies the whole plan. Where someone's own change has failed or was cancelled, that would carry it on
/// behind their back, or build again what they had begun to destroy.
async fn refuse_to_resume(tx: &mut sqlx::PgConnection, provision: &Provision) -> Result<()> {
    if provision.state == shared_models::ProvisionState::Ready {
        return Ok(());
    }
    let by_policy = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM cooldowns JOIN operations ON parent_id = operation_id WHERE provision_id = $1 AND id = $2)",
    );
    match by_policy.bind(provision.id()).bind(provision.operation_id).fetch_one(tx).await? {
        true => Ok(()),
        false => {
            Err(Problem::conflict("the provision's last change did not finish; it scales again once an apply has"))
        }
    }
}
