//! Plans that a client has uploaded: v0.0's actions, and revision B's posted plans.
//!
//! They arrive in pieces and name no cloud of ours, so they wait here, and become Runnel's plans when they are
//! provisioned. Those plans and their provision have the action's name.

use drip::plan::{Files, Plan};
use service::{Access, ListQuery, Result, Sealed, Table};
use shared_models::{CloudId, KeyPairId, OwnerId, ScriptId};
use uuid::Uuid;

use super::session::{Scope, Session};
use super::{compute, new_name, parse_id};

const ACTIONS: Table = Table::new("drip_actions", "action");

/// An uploaded plan, with what v0.0 has bound to it.
#[derive(sqlx::FromRow)]
pub struct Action {
    pub id: Uuid,
    #[sqlx(rename = "owner_id")]
    pub owner: OwnerId,
    pub name: String,
    files: Sealed,
    pub cloud_id: Option<CloudId>,
    pub key_pair_ids: Vec<KeyPairId>,
    pub script_id: Option<ScriptId>,
}

impl Action {
    /// Stores the files of a plan, and gives the new action's id.
    pub async fn create(session: &Session, files: &Files, cloud: Option<CloudId>, keys: &[Uuid]) -> Result<Uuid> {
        let insert = "INSERT INTO drip_actions (id, owner_id, name, files, cloud_id, key_pair_ids)
                      VALUES ($1, $2, $3, $4, $5, $6) RETURNING id";
        let insert =
            sqlx::query_scalar(insert).bind(Uuid::now_v7()).bind(session.caller.acting_owner()?).bind(new_name());
        Ok(insert.bind(session.core.sealer.seal(files)?).bind(cloud).bind(keys).fetch_one(&session.core.db).await?)
    }

    pub async fn get(session: &Session, id: Uuid, access: Access) -> Result<Self> {
        ACTIONS.get(&session.core.db, &session.caller, id, access).await
    }

    /// The action that a request names, for its owner to use.
    pub async fn to_use(session: &Session, id: &str) -> Result<Self> {
        Self::get(session, parse_id(id, "action")?, Access::Act).await
    }

    /// The action behind one of `owner`'s provisions or plans, which the user has been allowed to read.
    pub async fn named(session: &Session, owner: OwnerId, name: &str) -> Result<Option<Self>> {
        ACTIONS.named(&session.core.db, owner, name).await
    }

    /// The id, the owner and the name of each.
    pub async fn list(session: &Session, scope: Scope) -> Result<Vec<(Uuid, OwnerId, String)>> {
        let mut query = ListQuery { all: session.lists_all(scope), limit: Some(1000), ..ListQuery::default() };
        let (table, mut all) = (ACTIONS.columns("id, owner_id, name"), Vec::new());
        loop {
            let page = table.list::<(Uuid, OwnerId, String)>(&session.core.db, &session.caller, &query).await?;
            all.extend(page.items);
            query.cursor = page.next.and_then(|cursor| cursor.parse().ok());
            if query.cursor.is_none() {
                return Ok(all);
            }
        }
    }

    pub async fn plan(&self, session: &Session) -> Result<Plan> {
        let files: Files = session.core.sealer.open(&self.files)?;
        compute(move || Plan::read(&files)).await
    }

    /// Adds a level-1 document, if the plan can be read with it.
    pub async fn add_part(session: &Session, id: Uuid, name: &str, text: String) -> Result<()> {
        let mut tx = session.core.db.begin().await?;
        let action: Self = ACTIONS.lock(&mut tx, &session.caller, id).await?;
        let mut files: Files = session.core.sealer.open(&action.files)?;
        files.add(name, text);
        let files = compute(move || Plan::read(&files).map(|_| files)).await?;
        let update = sqlx::query("UPDATE drip_actions SET files = $2, updated_at = now() WHERE id = $1");
        update.bind(id).bind(session.core.sealer.seal(&files)?).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// Replaces its keys or its script.
    pub async fn bind(&self, session: &Session, keys: Option<&[KeyPairId]>, script: Option<ScriptId>) -> Result<()> {
        let update = "UPDATE drip_actions SET key_pair_ids = coalesce($2, key_pair_ids),
                      script_id = coalesce($3, script_id), updated_at = now() WHERE id = $1";
        sqlx::query(update).bind(self.id).bind(keys).bind(script).execute(&session.core.db).await?;
        Ok(())
    }

    pub async fn delete(&self, session: &Session) -> Result<()> {
        ACTIONS.delete(&session.core.db, &session.caller, self.id).await
    }
}
