//! What a guest's agent polls and posts to, in the forms that Heat's own agents speak.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use service::{Access, Caller, Core, Json, Path, Problem, Query, Result};
use shared_models::{Page, ProvisionId, SoftwareDeploymentResult};
use topology::Kind;
use topology::kind::Values;
use utoipa::IntoParams;

use super::{issuer, of_kind};
use crate::json::Fields;
use crate::kinds::deployment::{DELETED, DELETION_ASKED, RESULT, config_for, logs, masked};
use crate::kinds::{Health, driver};
use crate::ledger::Record;
use crate::store::provisions::{PROVISIONS, Provision};
use crate::store::signals::{self, Signal};

/// Heat's agents keep a signal just below this.
const LARGEST: usize = 1 << 20;
/// The end of each log that is kept.
const LOG_CHARACTERS: usize = 32 << 10;
const OUTPUT_MEMORY: usize = 1 << 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Poll {
    /// Which generation of the server asks; any if absent.
    server: Option<u64>,
}

/// Read the configs that a server's agent is to run
///
/// This is what `os-collect-config` polls. The token is the only credential.
#[utoipa::path(get, path = "/v1/signals/{token}/metadata", tag = "provisions", params(("token" = String, Path), Poll), security(()),
    responses((status = OK, description = "The metadata, as Heat gives it", body = Object)))]
pub async fn get_agent_metadata(
    State(core): State<Core>,
    Path(token): Path<String>,
    Query(poll): Query<Poll>,
) -> Result<Json<Value>> {
    let (provision, agent) = issuer(&core, Kind::Agent, &token).await?;
    let mut records = of_kind(&core, provision, Kind::SoftwareDeployment, Some(&agent.key.path)).await?;
    records.retain(|it| {
        it.details.applied.text("agent_id") == agent.id()
            && poll.server.is_none_or(|serial| it.details.observed["server_serial"] == serial)
    });
    records.dedup_by(|older, newer| older.key.path == newer.key.path);
    let mut configs = Vec::new();
    for record in &records {
        let details = &record.details;
        let is_going = details.applied.texts("actions").contains(&"DELETE") && {
            let heard = signals::heard(&core, record.id().parse().unwrap_or_default()).await?;
            heard.iter().any(|signal| signal.id == DELETION_ASKED && signal.succeeded)
        };
        let deletion = is_going.then(|| config_for(&details.applied, &details.generated, "DELETE"));
        configs.extend(deletion.or_else(|| details.observed.get("published").cloned()));
    }
    configs.sort_by(|one, other| one.text("name").cmp(other.text("name")));
    Ok(Json(json!({"deployments": configs})))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Answer {
    /// `DELETE` for the result of that action.
    action: Option<String>,
}

/// It starts at a whole line, since the rest of a secret that was cut in two could not be masked.
fn end_of(text: &str, characters: usize) -> String {
    match text.char_indices().rev().nth(characters) {
        Some((cut, _)) => text[cut..].split_once('\n').unwrap_or_default().1.to_owned(),
        None => text.to_owned(),
    }
}

fn read(body: &[u8], config: &Values, id: &str) -> Result<Signal> {
    let too_large = |what: &str| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("{what} at most 1 MiB"));
    if body.len() > LARGEST {
        return Err(too_large("a deployment's signal has"));
    }
    let sent = if body.trim_ascii().is_empty() { Ok(Values::new()) } else { serde_json::from_slice(body) };
    let sent = sent.map_err(|error| Problem::bad_request(format!("a signal is a JSON object: {error}")))?;
    let declared = config.items("outputs");
    let outputs = Value::from(sent.pick(&declared.iter().map(|output| output.text("name")).collect::<Vec<_>>()));
    if topology::function::size::of(&outputs) > OUTPUT_MEMORY || topology::function::size::depth(&outputs) > 32 {
        return Err(too_large("a deployment's outputs nest 32 deep and take"));
    }
    let code = sent.get("deploy_status_code").filter(|code| !code.is_null());
    let code = code.map(|code| code.as_i64().or_else(|| code.as_str()?.trim().parse().ok()).unwrap_or(-1));
    let is_error = |output: &&Value| {
        output.is_true("error_output") && topology::function::heat::python::truthy(&outputs[output.text("name")])
    };
    let reason = match (code.filter(|code| *code != 0), declared.iter().find(is_error)) {
        (Some(code), _) => Some(format!("it exited with status {code}")),
        (None, Some(output)) => Some(format!("it set the error output `{}`", output.text("name"))),
        (None, None) => None,
    };
    let [stdout, stderr] = ["deploy_stdout", "deploy_stderr"].map(|name| end_of(sent.text(name), LOG_CHARACTERS));
    // Whole lines, so that a hidden input in one is still found and masked.
    let last = stderr.lines().rfind(|line| !line.trim().is_empty()).filter(|line| line.len() < 500);
    let said = last.map(|line| format!(": {line}")).unwrap_or_default();
    Ok(Signal {
        id: id.to_owned(),
        succeeded: reason.is_none(),
        reason: reason.map(|reason| reason + &said).unwrap_or_default(),
        data: json!({"deploy_stdout": stdout, "deploy_stderr": stderr, "deploy_status_code": code, "outputs": outputs}),
    })
}

/// Report the result of a software deployment
///
/// The body has `deploy_status_code`, `deploy_stdout`, `deploy_stderr` and each output. The token is the only credential.
#[utoipa::path(post, path = "/v1/signals/{token}/deployment", tag = "provisions", params(("token" = String, Path), Answer),
    request_body = Option<Object>, security(()), responses((status = NO_CONTENT, description = "Heard")))]
pub async fn signal_deployment(
    State(core): State<Core>,
    Path(token): Path<String>,
    Query(answer): Query<Answer>,
    body: Bytes,
) -> Result<StatusCode> {
    let (provision, record) = issuer(&core, Kind::SoftwareDeployment, &token).await?;
    let id = if answer.action.as_deref() == Some("DELETE") { DELETED } else { RESULT };
    let signal = read(&body, &record.details.applied.map("config"), id)?;
    signals::hear(&core, provision, record.id().parse().unwrap_or_default(), &signal).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the results of a provision's software deployments
///
/// These are the deployments of a Heat template, which the guests' own agents run.
#[utoipa::path(get, path = "/v1/provisions/{id}/software-deployments", tag = "provisions", params(("id" = ProvisionId, Path)),
    responses((status = OK, description = "All of them", body = Page<SoftwareDeploymentResult>)))]
pub async fn list_software_deployments(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<ProvisionId>,
) -> Result<Json<Page<SoftwareDeploymentResult>>> {
    PROVISIONS.get::<Provision>(&core.db, &caller, id, Access::Read).await?;
    let mut records = of_kind(&core, id, Kind::SoftwareDeployment, None).await?;
    records.dedup_by(|older, newer| older.key.path == newer.key.path);
    let servers = sqlx::query_as("SELECT resource_id, path FROM resources WHERE provision_id = $1 AND kind = 'server'");
    let servers: Vec<(Option<String>, String)> = servers.bind(id).fetch_all(&core.db).await?;
    let shown = |record: Record| {
        let details = &record.details;
        let object = &details.observed;
        let [stdout, stderr] = logs(&record);
        let (state, error) = match driver(record.kind).health(object) {
            Health::Ready => ("succeeded", None),
            Health::Busy => ("running", None),
            Health::Failed(reason) => ("failed", Some(masked(&record, &reason))),
        };
        let server = servers.iter().find(|(id, _)| id.as_deref() == details.applied.given("server_id"));
        SoftwareDeploymentResult {
            path: record.key.path.clone(),
            server: server.map(|(_, path)| path.clone()),
            action: object.given("action").map(str::to_owned),
            state: state.to_owned(),
            error,
            status_code: object["deploy_status_code"].as_i64(),
            stdout,
            stderr,
        }
    };
    Ok(Json(Page { items: records.into_iter().map(shown).collect(), next: None }))
}
