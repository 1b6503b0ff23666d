//! Stored scripts.

use axum::{extract::State, http::StatusCode, response::Response};
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Sealed, Table, check_name};
use shared_models::{OwnedObject, OwnerId, Page, Script, ScriptId, ScriptRequest};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::app::App;

const SCRIPTS: Table =
    Table::new("scripts", "script").columns("id, owner_id, name, size_bytes, created_at, updated_at");
const CONTENTS: Table = SCRIPTS.columns("contents");
const SIZE_LIMIT: i32 = 1 << 20;

#[derive(sqlx::FromRow)]
struct Row {
    #[sqlx(flatten)]
    object: OwnedObject<ScriptId>,
    name: String,
    #[sqlx(try_from = "i32")]
    size_bytes: u32,
}

impl From<Row> for Script {
    fn from(Row { object, name, size_bytes }: Row) -> Self {
        Self { object, name, size_bytes, contents: None }
    }
}

/// The text of an owner's script.
pub async fn text(core: &Core, owner: OwnerId, id: ScriptId) -> Result<String> {
    let (sealed,): (Sealed,) = CONTENTS.owned_by(&core.db, owner, id).await?;
    Ok(core.sealer.open(&sealed)?)
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_script, list_scripts))
        .routes(routes!(get_script, delete_script))
        .routes(routes!(get_script_source))
}

/// A script that was saved on Windows, as a shell can run it.
fn runnable(contents: &str) -> String {
    let text = user_text::without_bom(contents);
    let windows = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    if windows { text.replace("\r\n", "\n") } else { text.to_owned() }
}

/// Store a script
///
/// Windows line endings become Unix ones.
#[utoipa::path(post, path = "/v1/scripts", tag = "scripts", request_body = ScriptRequest,
    responses((status = CREATED, description = "The script, without its text", body = Script)))]
async fn create_script(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<ScriptRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    check_name(&request.name)?;
    let contents = runnable(&request.contents);
    if contents.trim().is_empty() || contents.contains('\0') {
        return Err(Problem::invalid("a script must be text, and not empty"));
    }
    let size = i32::try_from(contents.len()).ok().filter(|size| *size <= SIZE_LIMIT);
    let size = size.ok_or_else(|| Problem::invalid(format!("a script may be at most {} MiB", SIZE_LIMIT >> 20)))?;
    let mut tx = core.db.begin().await?;
    let row: Row = sqlx::query_as(
        "INSERT INTO scripts (id, owner_id, name, size_bytes, contents) VALUES ($1, $2, $3, $4, $5) RETURNING *",
    )
    .bind(ScriptId::generate())
    .bind(owner)
    .bind(&request.name)
    .bind(size)
    .bind(core.sealer.seal(&contents)?)
    .fetch_one(&mut *tx)
    .await
    .map_err(|error| SCRIPTS.name_taken(&request.name, error))?;
    caller.commit(tx, StatusCode::CREATED, &Script::from(row)).await
}

/// List scripts
#[utoipa::path(get, path = "/v1/scripts", tag = "scripts", params(ListQuery),
    responses((status = OK, description = "One page", body = Page<Script>)))]
async fn list_scripts(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Script>>> {
    let Page { items, next } = SCRIPTS.list::<Row>(&core.db, &caller, &query).await?;
    Ok(Json(Page { items: items.into_iter().map(Script::from).collect(), next }))
}

/// Read a script
#[utoipa::path(get, path = "/v1/scripts/{id}", tag = "scripts", params(("id" = ScriptId, Path)),
    responses((status = OK, description = "The script, without its text", body = Script)))]
async fn get_script(State(core): State<Core>, caller: Caller, Path(id): Path<ScriptId>) -> Result<Json<Script>> {
    Ok(Json(SCRIPTS.get::<Row>(&core.db, &caller, id, Access::Read).await?.into()))
}

/// Read a script's text
///
/// It may hold secrets, so only its owner may, and the read is logged.
#[utoipa::path(get, path = "/v1/scripts/{id}/source", tag = "scripts", params(("id" = ScriptId, Path)),
    responses((status = OK, description = "The script with its text", body = Script)))]
async fn get_script_source(State(core): State<Core>, caller: Caller, Path(id): Path<ScriptId>) -> Result<Json<Script>> {
    let row: Row = SCRIPTS.get(&core.db, &caller, id, Access::Act).await?;
    core.reveal(&caller, row.object.owner, id, &format!("text of script {}", row.name)).await?;
    Ok(Json(Script { contents: Some(text(&core, row.object.owner, id).await?), ..row.into() }))
}

/// Delete a script
#[utoipa::path(delete, path = "/v1/scripts/{id}", tag = "scripts", params(("id" = ScriptId, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_script(State(core): State<Core>, caller: Caller, Path(id): Path<ScriptId>) -> Result<StatusCode> {
    SCRIPTS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
