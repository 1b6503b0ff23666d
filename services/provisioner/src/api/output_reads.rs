//! The route that gives the planner the outputs for another provision's template.

use axum::extract::State;
use service::{Access, Core, Internal, Json, Path, Result};
use shared_models::ProvisionId;
use topology::Evaluated;

use crate::ledger::Ledger;
use crate::report;
use crate::store::provisions::{PROVISIONS, Provision};
use crate::store::records;
use crate::values::ActualValues;

/// Each output with its real value. The provision's own private key is not passed on.
#[utoipa::path(get, path = "/internal/provisions/{id}/outputs", params(("id" = ProvisionId, Path)))]
pub async fn give_outputs(
    State(core): State<Core>,
    Internal(caller): Internal,
    Path(id): Path<ProvisionId>,
) -> Result<Json<Vec<(String, Evaluated)>>> {
    let provision: Provision = PROVISIONS.get(&core.db, &caller, id, Access::Act).await?;
    let Some(mut plan) = provision.plan(&core, &core.db, provision.revision).await? else {
        return Ok(Json(Vec::new()));
    };
    plan.topology.outputs.retain(|_, output| !report::reads_private_key(&output.value));
    let ledger = Ledger::default();
    records::load(&core, id).await?.into_iter().for_each(|record| ledger.put(record));
    Ok(Json(report::outputs(&plan.topology, &ActualValues { ledger: &ledger, provision: Some(&provision) }).0))
}
