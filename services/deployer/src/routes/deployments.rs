//! Starting and reading deployments.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use client::Client;
use client::provisioner::{self, PROVISIONS};
use serde::Deserialize;
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, check_name};
use shared_models::{
    DeployRequest, DeployResponse, DeploymentId, Operation, OperationId, OperationKind, OwnerId, Page, PlaybookBundle,
    ProblemType, ProvisionId, ProvisionResponse, ProvisionState,
};
use utoipa::IntoParams;

use super::{owner_of, playbooks, start_all};
use crate::cluster::swarm;
use crate::standing::report::{self, Snapshot};
use crate::standing::{self, declare};
use crate::store::{DEPLOYMENTS, NewDeployment};
use crate::task::{Action, Task};

/// Deploy to a provision
///
/// The operation's `subject` is the deployment's id.
#[utoipa::path(post, path = "/v1/deployments", request_body = DeployRequest,
    responses((status = 202, description = "The operation that runs it", body = Operation)))]
pub async fn create_deployment(
    State(core): State<Core>,
    caller: Caller,
    Json(mut request): Json<DeployRequest>,
) -> Result<Response> {
    let provision = deployable(&core, &caller, request.provision_id).await?;
    let mut action = Action::take(&mut request).map_err(Problem::invalid)?;
    request.name.iter().chain(&request.suggested_name).try_for_each(|name| check_name(name))?;
    if request.new_machines_only && !action.is_per_machine() {
        return Err(Problem::invalid("newMachinesOnly is for playbooks and scripts"));
    }
    if request.new_machines_only && request.once {
        return Err(Problem::invalid("give either once or newMachinesOnly"));
    }
    if request.once && !action.is_per_machine() {
        return Err(Problem::invalid("once is for playbooks and scripts: new machines always join a cluster"));
    }
    if provision.deploy_parameters.is_empty() && !matches!(action, Action::Lifecycle(_)) {
        return Err(Problem::conflict(format!("{} has no machines to deploy to", provision.name)));
    }
    let stored_name = fetch_contents(&core, &caller, provision.object.owner, &mut action).await?;
    let DeployRequest { name, suggested_name, source, machines, timeout_seconds, connect_timeout_seconds, .. } =
        request;
    let stands = !request.once && !matches!(&action, Action::Playbook(run) if run.check);
    let usual_name = match &action {
        Action::Playbook(_) => "playbook",
        Action::Script(_) => "script",
        Action::Swarm(_) => &provision.name,
        Action::Kubernetes(_) => "kubernetes",
        _ => "lifecycle",
    };
    let source = source.or_else(|| stored_name.as_ref().map(|name| format!("stored as {name}")));
    let mut task = Task { machines, source, timeout_seconds, connect_timeout_seconds, ..Task::new(action) };
    task.check(&provision.deploy_parameters).map_err(Problem::invalid)?;

    let mut tx = core.db.begin().await?;
    report::lock(&mut tx, provision.object.id).await?;
    let all = standing::load(&core, &mut tx, provision.object.id).await?;
    let name = name.unwrap_or_else(|| {
        let usual = suggested_name.or(stored_name).unwrap_or_else(|| usual_name.to_owned());
        let name = declare::default_name(&usual, &task, &all);
        let note =
            format!("this is named {name}, as another program stands as {usual}; to replace that, give its name");
        task.note = (name != usual).then_some(note);
        name
    });
    if let Action::Swarm(settings) = &task.action {
        swarm::check_stack_name(&name, settings).map_err(Problem::invalid)?;
    }
    let mut deployment =
        NewDeployment { new_machines_only: request.new_machines_only, ..NewDeployment::new(name, task) };
    if stands {
        deployment = declare::declare(deployment, &all, &provision.deploy_parameters);
    }
    if deployment.pending {
        declare::drop_failed(&mut tx, provision.object.id, &deployment).await?;
    }
    start_all(&core, tx, &caller, OperationKind::Deploy, &provision, &[deployment]).await
}

/// The provision, if the caller may deploy to it now.
pub async fn deployable(core: &Core, caller: &Caller, id: ProvisionId) -> Result<ProvisionResponse> {
    let owner = owner_of(core, caller, id, Access::Act).await?;
    let provision = core.peers(owner, caller.actor()).call(PROVISIONS.get(id)).await?;
    let busy = match provision.state {
        ProvisionState::Ready | ProvisionState::Failed => return Ok(provision),
        ProvisionState::Applying => "is being applied; deploy when that has ended",
        ProvisionState::Destroying => "is being destroyed",
        _ => "is busy",
    };
    Err(Problem::conflict(format!("{} {busy}", provision.name))
        .of_type(ProblemType::Busy)
        .with("operationId", provision.operation_id))
}

/// Answers 409 if `operation` is still at work on `what`.
pub fn ensure_idle(what: &str, operation: Option<OperationId>) -> Result<()> {
    let Some(operation) = operation else { return Ok(()) };
    let detail = format!("{what} is in use by the operation {operation}; wait for that, or cancel it");
    Err(Problem::conflict(detail).of_type(ProblemType::Busy).with("operationId", operation))
}

/// Puts a stored playbook's or script's text into `action`, and returns its name.
async fn fetch_contents(core: &Core, caller: &Caller, owner: OwnerId, action: &mut Action) -> Result<Option<String>> {
    match action {
        Action::Playbook(run) => {
            let (name, folder) = match (run.playbook_id, run.contents.take(), run.folder.take()) {
                (Some(id), None, None) => {
                    playbooks::open(core, owner, id).await.map(|(name, files)| (Some(name), files))?
                }
                (None, Some(contents), None) => (None, PlaybookBundle::single(contents)),
                (None, None, Some(folder)) => (None, folder),
                _ => return Err(Problem::invalid("give one of playbookId, contents and folder")),
            };
            run.folder = Some(folder);
            Ok(name)
        }
        Action::Script(run) => match (run.script_id, &run.contents) {
            (Some(id), None) => {
                let script = core.peers(owner, caller.actor()).call(provisioner::script_source(id)).await?;
                run.contents = script.contents;
                Ok(Some(script.name))
            }
            (None, Some(_)) => Ok(None),
            _ => Err(Problem::invalid("give either scriptId or contents")),
        },
        _ => Ok(None),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct DeploymentFilter {
    /// Only the deployments to this provision.
    provision_id: Option<ProvisionId>,
}

/// List deployments
#[utoipa::path(get, path = "/v1/deployments", params(ListQuery, DeploymentFilter),
    responses((status = 200, description = "A page of deployments, without their results", body = Page<DeployResponse>)))]
pub async fn list_deployments(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
    Query(filter): Query<DeploymentFilter>,
) -> Result<Json<Page<DeployResponse>>> {
    let page = DEPLOYMENTS.list_where(&core.db, &caller, &query, |sql| {
        if let Some(provision) = filter.provision_id {
            sql.push(" AND provision_id = ").push_bind(provision);
        }
    });
    page.await.map(Json)
}

/// Read a deployment, with its results on each machine
#[utoipa::path(get, path = "/v1/deployments/{id}", params(("id" = DeploymentId, Path)),
    responses((status = 200, description = "The deployment", body = DeployResponse)))]
pub async fn get_deployment(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<DeploymentId>,
) -> Result<Json<DeployResponse>> {
    let deployment: DeployResponse = DEPLOYMENTS.get(&core.db, &caller, id, Access::Read).await?;
    let results = sqlx::query_as("SELECT * FROM host_results WHERE deployment_id = $1 ORDER BY started_at, machine");
    let results = results.bind(id).fetch_all(&core.db).await?;
    let files =
        sqlx::query_as("SELECT number, path, size_bytes FROM fetched_files WHERE deployment_id = $1 ORDER BY path");
    Ok(Json(DeployResponse { results, files: files.bind(id).fetch_all(&core.db).await?, ..deployment }))
}

/// Forget a deployment
///
/// Its results and files go, and machines that come later no longer get it. Nothing is undone on any machine.
#[utoipa::path(delete, path = "/v1/deployments/{id}", params(("id" = DeploymentId, Path)),
    responses((status = 204, description = "It is forgotten")))]
pub async fn delete_deployment(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<DeploymentId>,
) -> Result<StatusCode> {
    let DeployResponse { object, provision_id, .. } = DEPLOYMENTS.get(&core.db, &caller, id, Access::Act).await?;
    let snapshot = Snapshot::take(&core, object.owner, provision_id).await.ok();
    let mut tx = core.db.begin().await?;
    report::lock(&mut tx, provision_id).await?;
    DEPLOYMENTS.lock::<DeployResponse>(&mut tx, &caller, id).await?;
    let unfinished = "SELECT operation_id FROM deployments WHERE $1 IN (id, origin_id) AND finished_at IS NULL LIMIT 1";
    ensure_idle("this deployment", sqlx::query_scalar(unfinished).bind(id).fetch_optional(&mut *tx).await?)?;
    // The record of a script's repeat is also what keeps it from being run again.
    let is_needed = "SELECT series <> id::text AND kind = 'script' AND machine_ids <> '{}'
                         AND NOT EXISTS (SELECT FROM deployments WHERE id = this.origin_id AND NOT (standing OR pending))
                     FROM deployments this WHERE id = $1";
    if sqlx::query_scalar(is_needed).bind(id).fetch_one(&mut *tx).await? {
        return Err(Problem::conflict(
            "this deployment is in use: it records which new machines have had their script",
        )
        .of_type(ProblemType::InUse));
    }
    sqlx::query("DELETE FROM deployments WHERE id = $1").bind(id).execute(&mut *tx).await?;
    report::update(&core, &mut tx, provision_id, snapshot.as_ref()).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}
