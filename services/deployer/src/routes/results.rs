//! Ansible outputs, fetched files and benchmarks.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Sealed, Table};
use shared_models::{
    AnsibleOutput, AnsibleOutputId, Benchmark, BenchmarkId, CloudId, DeployResponse, DeploymentId, Page, ProvisionId,
    Verdict,
};
use sqlx::{Encode, Postgres, QueryBuilder, Type};
use utoipa::IntoParams;

use crate::store::DEPLOYMENTS;

const OUTPUTS: Table = Table::new("ansible_outputs", "Ansible output").oldest_first();
const BENCHMARKS: Table = Table::new("benchmarks", "benchmark");

fn equals<'a, T: Encode<'a, Postgres> + Type<Postgres>>(
    sql: &mut QueryBuilder<Postgres>,
    column: &'static str,
    value: Option<T>,
) {
    if let Some(value) = value {
        sql.push(format_args!(" AND {column} = ")).push_bind(value);
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct OutputFilter {
    deployment_id: Option<DeploymentId>,
    provision_id: Option<ProvisionId>,
    /// A machine's name.
    machine: Option<String>,
    verdict: Option<Verdict>,
    /// Text within the command that the task ran, or within its module's name.
    command: Option<String>,
}

/// Search the results of Ansible tasks
///
/// Oldest first. `name` is the task's.
#[utoipa::path(get, path = "/v1/ansible-outputs", params(ListQuery, OutputFilter),
    responses((status = 200, description = "A page of results", body = Page<AnsibleOutput>)))]
pub async fn list_ansible_outputs(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
    Query(filter): Query<OutputFilter>,
) -> Result<Json<Page<AnsibleOutput>>> {
    let page = OUTPUTS.list_where(&core.db, &caller, &query, |sql| {
        equals(sql, "deployment_id", filter.deployment_id);
        equals(sql, "provision_id", filter.provision_id);
        equals(sql, "host", filter.machine);
        equals(sql, "verdict", filter.verdict);
        if let Some(command) = filter.command {
            sql.push(" AND strpos(command, ").push_bind(command).push(") > 0");
        }
    });
    page.await.map(Json)
}

/// Read one task's result on one host
#[utoipa::path(get, path = "/v1/ansible-outputs/{id}", params(("id" = AnsibleOutputId, Path)),
    responses((status = 200, description = "The result", body = AnsibleOutput)))]
pub async fn get_ansible_output(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<AnsibleOutputId>,
) -> Result<Json<AnsibleOutput>> {
    OUTPUTS.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Delete one task's result on one host
#[utoipa::path(delete, path = "/v1/ansible-outputs/{id}", params(("id" = AnsibleOutputId, Path)),
    responses((status = 204, description = "It is deleted")))]
pub async fn delete_ansible_output(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<AnsibleOutputId>,
) -> Result<StatusCode> {
    OUTPUTS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}

/// Download a file that a playbook has fetched
///
/// It is not masked, so this is for the owner alone, and is logged.
#[utoipa::path(get, path = "/v1/deployments/{id}/files/{number}",
    params(("id" = DeploymentId, Path), ("number" = u16, Path, description = "From the deployment's `files`")),
    responses((status = 200, description = "The file's contents", content_type = "application/octet-stream")))]
pub async fn get_fetched_file(
    State(core): State<Core>,
    caller: Caller,
    Path((id, number)): Path<(DeploymentId, u16)>,
) -> Result<Response> {
    let deployment: DeployResponse = DEPLOYMENTS.get(&core.db, &caller, id, Access::Act).await?;
    let file = sqlx::query_as("SELECT path, contents FROM fetched_files WHERE (deployment_id, number) = ($1, $2)");
    let file: Option<(String, Sealed)> = file.bind(id).bind(i32::from(number)).fetch_optional(&core.db).await?;
    let (path, contents) = file.ok_or_else(|| Problem::not_found(format!("this deployment has no file {number}")))?;
    core.reveal(&caller, deployment.object.owner, id, &format!("file {path} of deployment {}", deployment.name))
        .await?;
    let headers = [(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")];
    Ok((headers, core.sealer.open_bytes(&contents)?).into_response())
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct BenchmarkFilter {
    deployment_id: Option<DeploymentId>,
    cloud_id: Option<CloudId>,
    /// A flavor's name.
    flavor: Option<String>,
}

/// List benchmark results
///
/// `name` is the machine's.
#[utoipa::path(get, path = "/v1/benchmarks", params(ListQuery, BenchmarkFilter),
    responses((status = 200, description = "A page of results", body = Page<Benchmark>)))]
pub async fn list_benchmarks(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
    Query(filter): Query<BenchmarkFilter>,
) -> Result<Json<Page<Benchmark>>> {
    let page = BENCHMARKS.list_where(&core.db, &caller, &query, |sql| {
        equals(sql, "deployment_id", filter.deployment_id);
        equals(sql, "cloud_id", filter.cloud_id);
        equals(sql, "flavor", filter.flavor);
    });
    page.await.map(Json)
}

/// Read a benchmark result
#[utoipa::path(get, path = "/v1/benchmarks/{id}", params(("id" = uuid::Uuid, Path)),
    responses((status = 200, description = "The result", body = Benchmark)))]
pub async fn get_benchmark(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<BenchmarkId>,
) -> Result<Json<Benchmark>> {
    BENCHMARKS.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Delete a benchmark result
#[utoipa::path(delete, path = "/v1/benchmarks/{id}", params(("id" = uuid::Uuid, Path)),
    responses((status = 204, description = "It is deleted")))]
pub async fn delete_benchmark(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<BenchmarkId>,
) -> Result<StatusCode> {
    BENCHMARKS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
