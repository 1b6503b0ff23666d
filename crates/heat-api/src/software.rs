//! Software configs and deployments that a client makes outside any stack, for an agent that asks this API for them.

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use chrono::Utc;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::DocumentKind::{self, Config, Deployment};
use crate::error::{Error, Result};
use crate::session::{Body, Session, time};

type Fields = Map<String, Value>;

pub fn routes() -> Router {
    let one = |kind| get(move |session| show(session, kind)).delete(move |session| delete(session, kind));
    Router::new()
        .route("/software_configs", get(|session| list(session, Config)).post(create_config))
        .route("/software_configs/{document}", one(Config))
        .route("/software_deployments", get(|session| list(session, Deployment)).post(create_deployment))
        .route("/software_deployments/{document}", one(Deployment).put(update_deployment))
        .route("/software_deployments/metadata/{server}", get(metadata))
}

async fn all(session: &Session, kind: DocumentKind) -> Result<Vec<Value>> {
    session.require_secrets()?;
    Ok(session.backend.documents(kind, None).await?)
}

async fn find(session: &Session, kind: DocumentKind, id: &str) -> Result<(Uuid, Value)> {
    session.require_secrets()?;
    let unknown = || Error::no_such(if kind == Config { "Software Config" } else { "Software Deployment" }, id);
    let id = id.parse().map_err(|_| unknown())?;
    Ok((id, session.backend.documents(kind, Some(id)).await?.pop().ok_or_else(unknown)?))
}

/// Stores `document` with each of its fields that `given` has a value for replaced.
async fn store(
    session: &Session,
    kind: DocumentKind,
    id: Uuid,
    mut document: Value,
    given: &Fields,
) -> Result<Json<Value>> {
    for (name, field) in document.as_object_mut().into_iter().flatten() {
        let Some(value) = given.get(name).filter(|it| !it.is_null() && name != "id" && !name.ends_with("_time")) else {
            continue;
        };
        if !field.is_null() && std::mem::discriminant(field) != std::mem::discriminant(value) {
            return Err(Error::bad_request(format_args!("`{name}` has the wrong type")));
        }
        *field = value.clone();
    }
    if kind == Deployment {
        find(session, Config, document["config_id"].as_str().unwrap_or_default()).await?;
    }
    session.backend.set_document(kind, id, Some(&document)).await?;
    Ok(Json(json!({kind.name(): document})))
}

async fn create_config(session: Session, Body(given): Body<Fields>) -> Result<Json<Value>> {
    let id = Uuid::now_v7();
    let blank = json!({
        "id": id, "name": "", "group": "Heat::Ungrouped", "config": null, "inputs": [], "outputs": [], "options": {},
        "creation_time": time(Utc::now()),
    });
    store(&session, Config, id, blank, &given).await
}

async fn create_deployment(session: Session, Body(given): Body<Fields>) -> Result<Json<Value>> {
    if !given.get("server_id").is_some_and(Value::is_string) {
        return Err(Error::bad_request("A deployment needs a `server_id`."));
    }
    let id = Uuid::now_v7();
    let blank = json!({
        "id": id, "server_id": "", "config_id": "", "action": "INIT", "status": "COMPLETE", "status_reason": "",
        "input_values": {}, "output_values": null, "creation_time": time(Utc::now()), "updated_time": null,
    });
    store(&session, Deployment, id, blank, &given).await
}

async fn update_deployment(session: Session, Body(mut given): Body<Fields>) -> Result<Json<Value>> {
    let (id, mut deployment) = find(&session, Deployment, session.part("document")).await?;
    deployment["updated_time"] = time(Utc::now()).into();
    given.remove("server_id");
    store(&session, Deployment, id, deployment, &given).await
}

async fn list(session: Session, kind: DocumentKind) -> Result<Json<Value>> {
    let mut documents = all(&session, kind).await?;
    documents.retain(|it| kind == Config || session.admits("server_id", it["server_id"].as_str().unwrap_or_default()));
    if let Some(marker) = session.value("marker") {
        documents.retain(|document| document["id"].as_str() > Some(&marker));
    }
    documents.truncate(session.number("limit")?.unwrap_or(usize::MAX));
    Ok(Json(json!({format!("{}s", kind.name()): documents})))
}

async fn show(session: Session, kind: DocumentKind) -> Result<Json<Value>> {
    Ok(Json(json!({kind.name(): find(&session, kind, session.part("document")).await?.1})))
}

async fn delete(session: Session, kind: DocumentKind) -> Result<StatusCode> {
    let (id, document) = find(&session, kind, session.part("document")).await?;
    if all(&session, Deployment).await?.iter().any(|deployment| deployment["config_id"] == document["id"]) {
        return Err(Error::bad_request(format_args!(
            "Software config with id {id} can not be deleted as it is referenced."
        )));
    }
    session.backend.set_document(kind, id, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The configs that are deployed to a server, by name.
async fn metadata(session: Session) -> Result<Json<Value>> {
    let (deployments, mut configs) = (all(&session, Deployment).await?, all(&session, Config).await?);
    let is_for =
        |it: &Value, config: &Value| it["server_id"] == session.part("server") && it["config_id"] == config["id"];
    configs.retain(|config| deployments.iter().any(|deployment| is_for(deployment, config)));
    configs.sort_by_cached_key(|config| config["name"].to_string());
    Ok(Json(json!({"metadata": configs})))
}
