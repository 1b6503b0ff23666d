//! What Heat's API is given to work with: the services, and one cloud's provisions and operations as stacks and actions.

use chrono::{DateTime, Utc};
use client::{Call, Client};
use heat_api::{Action, Backend, DocumentKind, RollBackIf, Selection, Settings, StackRecord, Verb};
use serde_json::{Value, json};
use service::{Caller, Core, NewOperation, Problem, Result, Sealed, ServiceName};
use shared_models::{CloudId, OperationId, OperationKind, OperationState, OwnerId, PlanId, ProvisionId};
use sqlx::AssertSqlSafe;
use sqlx::types::Json;
use uuid::Uuid;

use super::rollback::Watch;
use crate::services::Services;

/// How many bytes of software configs and deployments one cloud may have. A list holds them all at once.
const DOCUMENT_BYTES: i64 = 16 << 20;

/// The actions of the stack `s`, whichever API they were asked through.
const ACTIONS: &str = "
    SELECT o.id, o.id AS operation, o.state, o.error, o.created_at AS started_at, o.finished_at,
        coalesce(noted.verb, CASE
            WHEN o.kind <> 'apply' THEN 'DELETE'
            WHEN EXISTS (SELECT FROM operations parent WHERE parent.id = o.parent_id AND parent.kind = 'rollback') THEN 'ROLLBACK'
            WHEN o.created_at <= s.created_at THEN 'CREATE'
            ELSE 'UPDATE' END) AS verb,
        jsonb_path_query_array(coalesce(o.result, '{}'), '$.changes[*].path') AS drifted
    FROM operations o LEFT JOIN heat_actions noted ON noted.operation_id = o.id
    WHERE o.subject = s.provision_id AND (o.kind IN ('apply', 'destroy', 'forget') OR noted.id IS NOT NULL)
    UNION ALL
    SELECT id, NULL, 'succeeded', NULL, created_at, created_at, verb, '[]' FROM heat_actions
    WHERE provision_id = s.provision_id AND operation_id IS NULL";

/// The stacks of the owner `$1` on the cloud `$2`: the provisions that follow a Heat template, and the deleted stacks.
const STACKS: &str = "
    SELECT coalesce(h.id, p.id) AS id, p.name, p.id AS provision_id, p.plan_id, coalesce(h.settings, '{}') AS settings,
        coalesce(h.created_at, p.created_at) AS created_at, false AS is_deleted, p.state = 'failed' AS has_failed,
        p.revision > 1 AS was_updated
    FROM provisions p JOIN plans ON plans.id = p.plan_id LEFT JOIN heat_stacks h ON h.provision_id = p.id
    WHERE p.owner_id = $1 AND p.cloud_id = $2 AND plans.summary ->> 'dialect' IN ('hot', 'cloudformation')
    UNION ALL
    SELECT id, name, provision_id, plan_id, settings, created_at, true, false, false FROM heat_stacks h
    WHERE owner_id = $1 AND cloud_id = $2 AND NOT EXISTS (SELECT FROM provisions WHERE provisions.id = h.provision_id)";

#[derive(sqlx::FromRow)]
struct Row {
    id: Uuid,
    name: String,
    provision_id: ProvisionId,
    plan_id: PlanId,
    settings: Json<Settings>,
    created_at: DateTime<Utc>,
    is_deleted: bool,
    has_failed: bool,
    was_updated: bool,
    latest: Option<Json<Action>>,
}

impl From<Row> for StackRecord {
    fn from(row: Row) -> Self {
        let Row { id, name, provision_id, plan_id, created_at, is_deleted, .. } = row;
        // Once its operations have been pruned, the provision's own state has to do.
        let latest = row.latest.map_or_else(
            || Action {
                id,
                verb: if row.was_updated { Verb::Update } else { Verb::Create },
                operation: None,
                state: if row.has_failed { OperationState::Failed } else { OperationState::Succeeded },
                error: None,
                drifted: Vec::new(),
                started_at: created_at,
                finished_at: Some(created_at),
            },
            |latest| latest.0,
        );
        Self { id, name, provision_id, plan_id, created_at, is_deleted, settings: row.settings.0, latest }
    }
}

pub struct Store {
    core: Core,
    owner: OwnerId,
    cloud: CloudId,
    /// Absent for the holder of a Keystone token.
    caller: Option<Caller>,
}

impl Store {
    /// Whoever makes one has checked the caller's rights.
    pub fn new(core: &Core, owner: OwnerId, cloud: CloudId, caller: Option<Caller>) -> Self {
        Self { core: core.clone(), owner, cloud, caller }
    }
}

#[service::async_trait]
impl Backend for Store {
    async fn send(&self, request: client::Request) -> Result<Value> {
        Services::for_owner(&self.core, self.owner, self.caller.as_ref()).call(Call::from(request)).await
    }

    async fn stacks(&self, selection: Selection<'_>) -> Result<Vec<StackRecord>> {
        let (name, id, with_deleted) = match selection {
            Selection::Live => (None, None, false),
            Selection::All => (None, None, true),
            Selection::Named(name) => (Some(name), None, false),
            Selection::Id(id) => (None, Some(id), true),
        };
        let select = format!(
            "SELECT s.*, (SELECT to_jsonb(a) FROM ({ACTIONS}) a ORDER BY started_at DESC LIMIT 1) AS latest FROM ({STACKS}) s
             WHERE ($3::text IS NULL OR name = $3) AND ($4::uuid IS NULL OR id = $4) AND ($5 OR NOT is_deleted)
             ORDER BY created_at DESC"
        );
        let select = sqlx::query_as(AssertSqlSafe(select)).bind(self.owner).bind(self.cloud);
        let rows: Vec<Row> = select.bind(name).bind(id).bind(with_deleted).fetch_all(&self.core.db).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    async fn save(&self, stack: &StackRecord) -> Result<bool> {
        let upsert = sqlx::query(
            "INSERT INTO heat_stacks (id, owner_id, cloud_id, name, provision_id, plan_id, settings, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (provision_id) DO UPDATE SET cloud_id = $3, plan_id = $6, settings = $7 WHERE heat_stacks.id = $1",
        );
        let upsert = upsert.bind(stack.id).bind(self.owner).bind(self.cloud).bind(&stack.name).bind(stack.provision_id);
        let upsert = upsert.bind(stack.plan_id).bind(Json(&stack.settings)).bind(stack.created_at);
        Ok(upsert.execute(&self.core.db).await?.rows_affected() > 0)
    }

    async fn history(&self, stack: &StackRecord) -> Result<Vec<Action>> {
        let select = format!(
            "SELECT to_jsonb(a) FROM (SELECT $1::uuid AS provision_id, $2::timestamptz AS created_at) s, LATERAL ({ACTIONS}) a
             ORDER BY started_at"
        );
        let select = sqlx::query_scalar(AssertSqlSafe(select)).bind(stack.provision_id).bind(stack.created_at);
        let actions: Vec<Json<Action>> = select.fetch_all(&self.core.db).await?;
        Ok(actions.into_iter().map(|action| action.0).collect())
    }

    async fn note(&self, stack: &StackRecord, verb: Verb, operation: Option<OperationId>) -> Result<()> {
        let insert = "INSERT INTO heat_actions (id, provision_id, verb, operation_id) VALUES ($1, $2, $3, $4)
                      ON CONFLICT DO NOTHING";
        let insert = sqlx::query(insert).bind(Uuid::now_v7()).bind(stack.provision_id).bind(verb.to_string());
        Ok(insert.bind(operation).execute(&self.core.db).await.map(drop)?)
    }

    async fn roll_back_after(&self, stack: &StackRecord, apply: OperationId, when: RollBackIf) -> Result<()> {
        let operation = NewOperation {
            actor: self.caller.as_ref().and_then(Caller::actor),
            token_name: self.caller.as_ref().and_then(Caller::token_name),
            summary: Some(format!("roll {} back unless its apply succeeds", stack.name)),
            input: json!(Watch { apply, if_cancelled: when == RollBackIf::FailedOrCancelled }),
            ..NewOperation::new(
                ServiceName::Gateway,
                OperationKind::Rollback,
                self.owner,
                stack.provision_id,
                &stack.name,
            )
        };
        let mut tx = self.core.db.begin().await?;
        self.core.enqueue(&mut tx, operation).await?;
        Ok(tx.commit().await?)
    }

    async fn documents(&self, kind: DocumentKind, id: Option<Uuid>) -> Result<Vec<Value>> {
        let select = "SELECT document FROM heat_documents
                      WHERE cloud_id = $1 AND kind = $2 AND ($3::uuid IS NULL OR id = $3) ORDER BY id";
        let select = sqlx::query_scalar(select).bind(self.cloud).bind(kind.name()).bind(id);
        let sealed: Vec<Sealed> = select.fetch_all(&self.core.db).await?;
        sealed.iter().map(|sealed| Ok(self.core.sealer.open(sealed)?)).collect()
    }

    async fn set_document(&self, kind: DocumentKind, id: Uuid, document: Option<&Value>) -> Result<()> {
        let Some(document) = document else {
            let delete = sqlx::query("DELETE FROM heat_documents WHERE id = $1 AND cloud_id = $2");
            return Ok(delete.bind(id).bind(self.cloud).execute(&self.core.db).await.map(drop)?);
        };
        let upsert = sqlx::query(
            "INSERT INTO heat_documents (id, owner_id, cloud_id, kind, document) SELECT $1, $2, $3, $4, $5::bytea
             WHERE length($5::bytea) + (
                 SELECT coalesce(sum(length(document)), 0) FROM heat_documents WHERE cloud_id = $3 AND id <> $1) <= $6
             ON CONFLICT (id) DO UPDATE SET document = excluded.document",
        );
        let upsert = upsert.bind(id).bind(self.owner).bind(self.cloud).bind(kind.name());
        let stored = upsert.bind(self.core.sealer.seal(document)?).bind(DOCUMENT_BYTES).execute(&self.core.db).await?;
        let full =
            || Problem::invalid(format!("a cloud may have {} MiB of configs and deployments", DOCUMENT_BYTES >> 20));
        (stored.rows_affected() > 0).then_some(()).ok_or_else(full)
    }
}

/// Forgets each deleted stack once its operations have been pruned.
pub async fn prune(core: Core) {
    let forgotten = "
        DELETE FROM heat_stacks WHERE id IN (
            SELECT id FROM heat_stacks h WHERE created_at < now() - make_interval(days => $1)
                AND NOT EXISTS (SELECT FROM provisions WHERE provisions.id = h.provision_id)
                AND NOT EXISTS (SELECT FROM operations WHERE subject = h.provision_id)
            LIMIT 100 FOR UPDATE SKIP LOCKED)";
    core.prune_hourly(vec![(forgotten, 1)]).await;
}
