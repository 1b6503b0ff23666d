//! `/v1/templates` and `/v1/validations`.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Map, Value};
use service::{
    Access, Caller, Core, Json, ListQuery, Path, Precondition, Problem, Query, Result, Sealed, Table, check_name,
};
use shared_models::{
    Diagnostic, Dialect, KeyValueHolder, OwnedObject, OwnerId, Page, ParameterDescription, TemplateBundle, TemplateId,
    TemplateRequest, TemplateValidation, ToscaRepresentation, ValidationRequest,
};
use sqlx::FromRow;
use sqlx::types::Json as Jsonb;
use template::Options;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::planning::reading::Source;
use crate::work::{compute, refusal};

const TEMPLATES: Table = Table::new("templates", "template").columns(
    "id, owner_id, created_at, updated_at, name, dialect, entry, files, description, resources, parameters, diagnostics",
);
const SOURCES: Table = TEMPLATES.columns("owner_id, name, source");

#[derive(FromRow)]
struct Row {
    #[sqlx(flatten)]
    object: OwnedObject<TemplateId>,
    name: String,
    dialect: Dialect,
    entry: String,
    files: Vec<String>,
    description: Option<String>,
    resources: Jsonb<Map<String, Value>>,
    parameters: Jsonb<Vec<ParameterDescription>>,
    diagnostics: Jsonb<Vec<Diagnostic>>,
}

impl From<Row> for ToscaRepresentation {
    fn from(row: Row) -> Self {
        Self {
            object: row.object,
            resources: KeyValueHolder { key_value: row.resources.0 },
            name: row.name,
            dialect: row.dialect,
            description: row.description,
            entry: row.entry,
            paths: row.files,
            parameters: row.parameters.0,
            diagnostics: row.diagnostics.0,
        }
    }
}

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
        .routes(routes!(create_template, list_templates))
        .routes(routes!(get_template, replace_template, delete_template))
        .routes(routes!(get_template_source))
        .routes(routes!(validate_template))
}

/// Store a template
///
/// It is checked first, with its parameters left open. One with mistakes is a 422 whose `diagnostics` list them all.
#[utoipa::path(post, path = "/v1/templates", tag = "templates", request_body = TemplateRequest,
    responses((status = CREATED, body = ToscaRepresentation, description = "The stored template")))]
async fn create_template(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<TemplateRequest>,
) -> Result<Response> {
    store(core, caller.acting_owner()?, caller, None, request).await
}

/// Replace a template
///
/// It is checked as a new one is. Plans that were made from it keep the files that they were made from.
#[utoipa::path(put, path = "/v1/templates/{id}", tag = "templates", params(("id" = TemplateId, Path), Precondition),
    request_body = TemplateRequest,
    responses((status = OK, body = ToscaRepresentation, description = "The stored template")))]
async fn replace_template(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<TemplateId>,
    Query(precondition): Query<Precondition>,
    Json(request): Json<TemplateRequest>,
) -> Result<Response> {
    let old: Row = TEMPLATES.get(&core.db, &caller, id, Access::Act).await?;
    store(core, old.object.owner, caller, Some((id, precondition)), request).await
}

/// Checks a template, and stores it as a new one or in place of `replaced`.
async fn store(
    core: Core,
    owner: OwnerId,
    caller: Caller,
    replaced: Option<(TemplateId, Precondition)>,
    TemplateRequest { name, template }: TemplateRequest,
) -> Result<Response> {
    check_name(&name)?;
    let sealed = core.sealer.seal(&template)?;
    let files: Vec<String> = template.files.keys().chain(template.binary_files.keys()).cloned().collect();
    let options = Options { partial: true, ..Options::default() };
    let Source { entry, dialect, reading, .. } = compute(owner, move || Source::read(&template, &options)).await?;
    if !reading.is_valid() {
        return Err(refusal(reading.diagnostics));
    }
    let resources: Map<_, _> =
        reading.resources.into_iter().map(|found| (found.name, found.type_name.into())).collect();
    let insert = sqlx::query_as(
        "INSERT INTO templates (id, owner_id, name, dialect, entry, files, description, resources, parameters, diagnostics, source)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
         ON CONFLICT (id) DO UPDATE SET name = $3, dialect = $4, entry = $5, files = $6, description = $7, resources = $8,
             parameters = $9, diagnostics = $10, source = $11, updated_at = now()
         RETURNING *",
    )
    .bind(replaced.map_or_else(TemplateId::generate, |(id, _)| id))
    .bind(owner)
    .bind(&name)
    .bind(dialect)
    .bind(entry)
    .bind(files)
    .bind(reading.description)
    .bind(Jsonb(resources))
    .bind(Jsonb(reading.parameters))
    .bind(Jsonb(reading.diagnostics))
    .bind(sealed);
    let mut tx = core.db.begin().await?;
    if let Some((id, precondition)) = replaced {
        // One that was deleted meanwhile must not come back.
        let old: Row = TEMPLATES.lock(&mut tx, &caller, id).await?;
        precondition.check("template", old.object.updated_at)?;
    }
    let row: Row = insert.fetch_one(&mut *tx).await.map_err(|error| TEMPLATES.name_taken(&name, error))?;
    let status = if replaced.is_some() { StatusCode::OK } else { StatusCode::CREATED };
    caller.commit(tx, status, &ToscaRepresentation::from(row)).await
}

/// List templates
#[utoipa::path(get, path = "/v1/templates", tag = "templates", params(ListQuery),
    responses((status = OK, body = Page<ToscaRepresentation>, description = "A page of templates")))]
async fn list_templates(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<ToscaRepresentation>>> {
    let Page { items, next } = TEMPLATES.list::<Row>(&core.db, &caller, &query).await?;
    Ok(Json(Page { items: items.into_iter().map(Into::into).collect(), next }))
}

/// Get a template
#[utoipa::path(get, path = "/v1/templates/{id}", tag = "templates", params(("id" = TemplateId, Path)),
    responses((status = OK, body = ToscaRepresentation, description = "The template")))]
async fn get_template(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<TemplateId>,
) -> Result<Json<ToscaRepresentation>> {
    Ok(Json(TEMPLATES.get::<Row>(&core.db, &caller, id, Access::Read).await?.into()))
}

/// Get a template's files
///
/// Exactly as they were sent. They may hold secrets, so only the owner gets them, and the read is logged.
#[utoipa::path(get, path = "/v1/templates/{id}/source", tag = "templates", params(("id" = TemplateId, Path)),
    responses((status = OK, body = TemplateBundle, description = "The files")))]
async fn get_template_source(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<TemplateId>,
) -> Result<Json<TemplateBundle>> {
    let (owner, name, source): (_, String, Sealed) = SOURCES.get(&core.db, &caller, id, Access::Act).await?;
    core.reveal(&caller, owner, id, &format!("files of template {name}")).await?;
    Ok(Json(core.sealer.open(&source)?))
}

/// Delete a template
///
/// One that a plan was made from is a 409.
#[utoipa::path(delete, path = "/v1/templates/{id}", tag = "templates", params(("id" = TemplateId, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_template(State(core): State<Core>, caller: Caller, Path(id): Path<TemplateId>) -> Result<StatusCode> {
    TEMPLATES.delete(&core.db, &caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Check a template
///
/// Needs no cloud and stores nothing. A template with mistakes is a 200 too, with `valid` false.
#[utoipa::path(post, path = "/v1/validations", tag = "templates", request_body = ValidationRequest,
    responses((status = OK, body = TemplateValidation, description = "The verdict")))]
async fn validate_template(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<ValidationRequest>,
) -> Result<Json<TemplateValidation>> {
    // Messages quote a template's text, which a viewer may not read.
    let owner = if request.template_id.is_some() { caller.acting_owner()? } else { caller.owner() };
    let template = given(&core, owner, request.template, request.template_id).await?;
    let options =
        Options { parameters: request.parameters, partial: request.partial, offline: true, ..Options::default() };
    let Source { dialect, reading, .. } = compute(owner, move || Source::read(&template, &options)).await?;
    Ok(Json(TemplateValidation {
        valid: reading.is_valid(),
        dialect,
        diagnostics: reading.diagnostics,
        parameters: reading.parameters,
        resources: reading.resources,
        description: reading.description,
        missing_files: reading.missing_files.into_iter().collect(),
    }))
}

/// The template that a request holds, or names among the owner's.
pub async fn given(
    core: &Core,
    owner: OwnerId,
    inline: Option<TemplateBundle>,
    id: Option<TemplateId>,
) -> Result<TemplateBundle> {
    match (inline, id) {
        (Some(template), None) => Ok(template),
        (None, Some(id)) => {
            let (_, _, source): (OwnerId, String, Sealed) = SOURCES.owned_by(&core.db, owner, id).await?;
            Ok(core.sealer.open(&source)?)
        }
        _ => Err(Problem::invalid("give one of `template` and `templateId`")),
    }
}
