//! Stored playbooks.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Sealed, Table, check_name};
use shared_models::{OwnerId, Page, PlaybookBundle, PlaybookId, PlaybookRepresentation, PlaybookRequest};

use crate::ansible::Project;

const PLAYBOOKS: Table =
    Table::new("playbooks", "playbook").columns("id, owner_id, created_at, updated_at, name, entry, paths");

/// The name and the files of one of `owner`'s playbooks.
pub async fn open(core: &Core, owner: OwnerId, id: PlaybookId) -> Result<(String, PlaybookBundle)> {
    let table = PLAYBOOKS.columns("name, files");
    let (name, files): (String, Sealed) = table.owned_by(&core.db, owner, id).await?;
    Ok((name, core.sealer.open(&files)?))
}

/// Store a playbook
#[utoipa::path(post, path = "/v1/playbooks", request_body = PlaybookRequest,
    responses((status = 201, description = "The playbook", body = PlaybookRepresentation)))]
pub async fn create_playbook(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<PlaybookRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    check_name(&request.name)?;
    let files = match (request.contents, request.folder) {
        (Some(contents), None) => PlaybookBundle::single(contents),
        (None, Some(folder)) => folder,
        _ => return Err(Problem::invalid("give either contents or folder")),
    };
    let project = Project::read(&files).map_err(Problem::invalid)?;
    let mut tx = core.db.begin().await?;
    let insert = "INSERT INTO playbooks (id, owner_id, name, entry, paths, files) VALUES ($1, $2, $3, $4, $5, $6)
                  RETURNING id, owner_id, created_at, updated_at, name, entry, paths";
    let playbook: PlaybookRepresentation = sqlx::query_as(insert)
        .bind(PlaybookId::generate())
        .bind(owner)
        .bind(&request.name)
        .bind(&project.entry)
        .bind(Vec::from_iter(project.files.keys().cloned()))
        .bind(core.sealer.seal(&files)?)
        .fetch_one(&mut *tx)
        .await
        .map_err(|error| PLAYBOOKS.name_taken(&request.name, error))?;
    caller.commit(tx, StatusCode::CREATED, &playbook).await
}

/// List playbooks
#[utoipa::path(get, path = "/v1/playbooks", params(ListQuery),
    responses((status = 200, description = "A page of playbooks", body = Page<PlaybookRepresentation>)))]
pub async fn list_playbooks(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<PlaybookRepresentation>>> {
    PLAYBOOKS.list(&core.db, &caller, &query).await.map(Json)
}

/// Read a playbook's description
#[utoipa::path(get, path = "/v1/playbooks/{id}", params(("id" = PlaybookId, Path)),
    responses((status = 200, description = "The playbook", body = PlaybookRepresentation)))]
pub async fn get_playbook(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<PlaybookId>,
) -> Result<Json<PlaybookRepresentation>> {
    PLAYBOOKS.get(&core.db, &caller, id, Access::Read).await.map(Json)
}

/// Read a playbook's files
///
/// They may hold secrets, so this is for the owner alone, and is logged.
#[utoipa::path(get, path = "/v1/playbooks/{id}/source", params(("id" = PlaybookId, Path)),
    responses((status = 200, description = "The files, as they were stored", body = PlaybookBundle)))]
pub async fn get_playbook_source(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<PlaybookId>,
) -> Result<Json<PlaybookBundle>> {
    let playbook: PlaybookRepresentation = PLAYBOOKS.get(&core.db, &caller, id, Access::Act).await?;
    core.reveal(&caller, playbook.object.owner, id, &format!("files of playbook {}", playbook.name)).await?;
    Ok(Json(open(&core, playbook.object.owner, id).await?.1))
}

/// Delete a playbook
#[utoipa::path(delete, path = "/v1/playbooks/{id}", params(("id" = PlaybookId, Path)),
    responses((status = 204, description = "It is deleted")))]
pub async fn delete_playbook(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<PlaybookId>,
) -> Result<StatusCode> {
    PLAYBOOKS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
