//! The signed URLs of scaling policies and software deployments, and their owner's routes for the same.

mod deployments;
mod policies;

use service::{Core, Problem, Result};
use shared_models::ProvisionId;
use topology::Kind;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::kinds::wait::{accepts, handle_of};
use crate::ledger::Record;
use crate::store::records::Row;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(policies::signal_policy_by_url))
        .routes(routes!(policies::list_scaling_policies))
        .routes(routes!(policies::signal_policy))
        .routes(routes!(deployments::get_agent_metadata))
        .routes(routes!(deployments::signal_deployment))
        .routes(routes!(deployments::list_software_deployments))
}

/// The resource of this kind that issued a token, which is the caller's only credential.
async fn issuer(core: &Core, kind: Kind, token: &str) -> Result<(ProvisionId, Record)> {
    let unknown = || Problem::not_found("this signal URL is unknown, or has expired");
    let handle = handle_of(token).ok_or_else(unknown)?;
    let query = sqlx::query_as("SELECT * FROM resources WHERE resource_id = $1 AND kind = $2");
    let row: Option<Row> = query.bind(handle.to_string()).bind(kind.spec().name).fetch_optional(&core.db).await?;
    let row = row.ok_or_else(unknown)?;
    let (provision, record) = (row.provision_id, row.open(core)?);
    if accepts(&record.details.generated, token) { Ok((provision, record)) } else { Err(unknown()) }
}

/// A provision's records of a kind, by path and the newest first. With `beneath`, only those that wait for that path.
async fn of_kind(core: &Core, provision: ProvisionId, kind: Kind, beneath: Option<&str>) -> Result<Vec<Record>> {
    let query = sqlx::query_as(
        "SELECT * FROM resources WHERE provision_id = $1 AND kind = $2 AND ($3::text IS NULL OR $3 = ANY(depends_on))
         ORDER BY path, generation DESC",
    );
    let rows: Vec<Row> = query.bind(provision).bind(kind.spec().name).bind(beneath).fetch_all(&core.db).await?;
    Ok(rows.into_iter().map(|row| row.open(core)).collect::<crate::fault::Result<_>>()?)
}
