//! Stored SSH key pairs.

mod material;

use axum::{extract::State, http::StatusCode, response::Response};
use service::{Access, Caller, Core, Json, ListQuery, Path, Problem, Query, Result, Sealed, Table, check_name};
use shared_models::{Key, KeyPair, KeyPairId, KeyPairRequest, KeyType, Labels, OwnedObject, OwnerId, Page};
use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::material::{generate, public_half};
use crate::{app::App, labels};

const KEY_PAIRS: Table = Table::new("key_pairs", "key pair");

#[derive(sqlx::FromRow)]
struct Row {
    #[sqlx(flatten)]
    object: OwnedObject<KeyPairId>,
    name: String,
    public_key: String,
    fingerprint: String,
    private_key: Option<Sealed>,
    #[sqlx(json)]
    labels: Labels,
}

impl Row {
    fn private_key(&self, core: &Core) -> Result<String> {
        let lacking = || Problem::invalid(format!("the key pair {} was stored without its private key", self.name));
        Ok(core.sealer.open(self.private_key.as_ref().ok_or_else(lacking)?)?)
    }
}

impl From<Row> for KeyPair {
    fn from(row: Row) -> Self {
        Self {
            object: row.object,
            public_key: Key { name: row.name.clone(), key_type: KeyType::Public, key: row.public_key },
            name: row.name,
            fingerprint: row.fingerprint,
            has_private_key: row.private_key.is_some(),
            labels: row.labels,
        }
    }
}

/// The id and the private key of an owner's pair; a 422 if there is no such pair, or it is only a public key.
pub async fn login_key(core: &Core, owner: OwnerId, name: &str) -> Result<(KeyPairId, String)> {
    let row: Option<Row> = KEY_PAIRS.named(&core.db, owner, name).await?;
    let row = row.ok_or_else(|| {
        Problem::invalid(format!("there is no key pair {name}; add it first (command line: `runnel key add`)"))
    })?;
    Ok((row.object.id, row.private_key(core)?))
}

/// As [`login_key`], without the id.
pub async fn private_by_name(core: &Core, owner: OwnerId, name: &str) -> Result<String> {
    Ok(login_key(core, owner, name).await?.1)
}

/// The public key's line of an owner's pair.
pub async fn public_by_id(core: &Core, owner: OwnerId, id: KeyPairId) -> Result<String> {
    Ok(KEY_PAIRS.owned_by::<Row>(&core.db, owner, id).await?.public_key)
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_key_pair, list_key_pairs))
        .routes(routes!(get_key_pair, delete_key_pair))
        .routes(routes!(get_key_pair_private_key))
}

/// Store or generate a key pair
#[utoipa::path(post, path = "/v1/key-pairs", tag = "key pairs", request_body = KeyPairRequest,
    responses((status = CREATED, description = "The pair, without its private key", body = KeyPair)))]
async fn create_key_pair(
    State(core): State<Core>,
    caller: Caller,
    Json(request): Json<KeyPairRequest>,
) -> Result<Response> {
    let owner = caller.acting_owner()?;
    let KeyPairRequest { name, public_key, private_key, labels } = request;
    check_name(&name)?;
    // Checking a large RSA key takes a while.
    let material = tokio::task::spawn_blocking(move || material::read(public_key.as_deref(), private_key.as_deref()));
    let material = material.await?.map_err(Problem::invalid)?;
    let mut tx = core.db.begin().await?;
    let row: Row = sqlx::query_as(
        "INSERT INTO key_pairs (id, owner_id, name, public_key, fingerprint, private_key, labels)
         VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *",
    )
    .bind(KeyPairId::generate())
    .bind(owner)
    .bind(&name)
    .bind(material.public)
    .bind(material.fingerprint)
    .bind(material.private.map(|key| core.sealer.seal(&key)).transpose()?)
    .bind(labels::checked(labels)?)
    .fetch_one(&mut *tx)
    .await
    .map_err(|error| KEY_PAIRS.name_taken(&name, error))?;
    caller.commit(tx, StatusCode::CREATED, &KeyPair::from(row)).await
}

/// List key pairs
#[utoipa::path(get, path = "/v1/key-pairs", tag = "key pairs", params(ListQuery),
    responses((status = OK, description = "One page", body = Page<KeyPair>)))]
async fn list_key_pairs(
    State(core): State<Core>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<KeyPair>>> {
    let Page { items, next } = KEY_PAIRS.list::<Row>(&core.db, &caller, &query).await?;
    Ok(Json(Page { items: items.into_iter().map(KeyPair::from).collect(), next }))
}

/// Read a key pair
#[utoipa::path(get, path = "/v1/key-pairs/{id}", tag = "key pairs", params(("id" = KeyPairId, Path)),
    responses((status = OK, description = "The pair, without its private key", body = KeyPair)))]
async fn get_key_pair(State(core): State<Core>, caller: Caller, Path(id): Path<KeyPairId>) -> Result<Json<KeyPair>> {
    Ok(Json(KEY_PAIRS.get::<Row>(&core.db, &caller, id, Access::Read).await?.into()))
}

/// Read a pair's private key
///
/// Only its owner may, and the read is logged.
#[utoipa::path(get, path = "/v1/key-pairs/{id}/private-key", tag = "key pairs", params(("id" = KeyPairId, Path)),
    responses((status = OK, description = "The private key", body = Key)))]
async fn get_key_pair_private_key(
    State(core): State<Core>,
    caller: Caller,
    Path(id): Path<KeyPairId>,
) -> Result<Json<Key>> {
    let row: Row = KEY_PAIRS.get(&core.db, &caller, id, Access::Act).await?;
    let key = row.private_key(&core)?;
    core.reveal(&caller, row.object.owner, id, &format!("private key of key pair {}", row.name)).await?;
    Ok(Json(Key { name: row.name, key_type: KeyType::Private, key }))
}

/// Delete a key pair
#[utoipa::path(delete, path = "/v1/key-pairs/{id}", tag = "key pairs", params(("id" = KeyPairId, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_key_pair(State(core): State<Core>, caller: Caller, Path(id): Path<KeyPairId>) -> Result<StatusCode> {
    KEY_PAIRS.delete(&core.db, &caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
