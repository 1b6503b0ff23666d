//! The values that a provision's resources give to expressions.

use axum::extract::State;
use serde_json::Value;
use service::{Access, Core, Internal, Json, Path, Result};
use shared_models::stack::Evaluation;
use shared_models::{HeatStack, ProvisionId};
use topology::{Budget, Expr};

use super::heat::Heat;
use crate::app::App;
use crate::fault::OrGone;
use crate::json::Fields;
use crate::ledger::Ledger;
use crate::report;
use crate::store::provisions::{PROVISIONS, Provision};
use crate::store::records;
use crate::values::ActualValues;

async fn ledger_of(core: &Core, id: ProvisionId) -> Result<Ledger> {
    let ledger = Ledger::default();
    records::load(core, id).await?.into_iter().for_each(|record| ledger.put(record));
    Ok(ledger)
}

/// An expression that fails, or whose resource is not there yet, gives null.
pub async fn evaluate(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
    Json(Evaluation { expressions, reveal }): Json<Evaluation>,
) -> Result<Json<Vec<Value>>> {
    let provision: Provision = PROVISIONS.get(&core.db, &caller, id, Access::Act).await?;
    let ledger = ledger_of(&core, id).await?;
    let (mut values, mut budget) = (Vec::new(), Budget::for_outputs());
    for expression in expressions {
        let expression: Expr = serde_json::from_value(expression)?;
        let scope = ActualValues { ledger: &ledger, provision: Some(&provision) };
        values.push(budget.evaluate(&expression, &scope).unwrap_or_default());
    }
    let Some(what) = reveal.filter(|_| values.iter().any(|value| value.sensitive && value.value.is_some())) else {
        return Ok(Json(values.iter().map(|value| value.shown().unwrap_or_default()).collect()));
    };
    core.reveal(&caller, provision.object.owner, id, &format!("{what} of {}", provision.name)).await?;
    Ok(Json(values.into_iter().map(|value| value.value.unwrap_or_default()).collect()))
}

pub async fn compare_outputs(
    State(app): State<App>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
    Json(stack): Json<HeatStack>,
) -> Result<Json<Vec<String>>> {
    let provision: Provision = PROVISIONS.get(&app.core.db, &caller, id, Access::Act).await?;
    let plan = provision.current_plan(&app.core).await?;
    let cloud = app.cloud_of(provision.object.owner, plan.cloud_id).await?;
    let shown = Heat(&cloud.client).get(&stack, "").await.or_gone()?.unwrap_or_default();
    let ledger = ledger_of(&app.core, id).await?;
    let (ours, _) = report::outputs(&plan.topology, &ActualValues { ledger: &ledger, provision: Some(&provision) });
    let differs = |output: &&Value| {
        let own = ours.iter().find(|(name, _)| output["output_key"] == **name);
        own.and_then(|(_, own)| own.value.as_ref()).unwrap_or(&Value::Null) != &output["output_value"]
    };
    let is_whole = super::read::is_settled(shown["stack"].text("stack_status"));
    let outputs = shown["stack"].items("outputs").iter().filter(|_| is_whole);
    Ok(Json(outputs.filter(differs).map(|output| output.text("output_key").to_owned()).collect()))
}
