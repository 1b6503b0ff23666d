//! The rows of `provisions` and `revisions`.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::{Map, Value};
use service::{Core, Problem, Result, Sealed, Table};
use shared_models::internal::InternalPlan;
use shared_models::{
    CloudId, DeployParameter, DriftReport, DriftSchedule, Expiry, ExpiryAction, Hours, KeyPairId, KeyValueHolder,
    OperationId, OwnedObject, OwnerId, PlanId, ProvisionId, ProvisionResponse, ProvisionState, ScriptId,
};
use sqlx::PgConnection;
use sqlx::types::Json;
use topology::Topology;

use super::power::{self, ActualPower, WantedPower};
use crate::marker::Prefix;

pub type Plan = InternalPlan<Topology>;

/// What an ordinary resource takes of a stored plan.
const BYTES_A_RESOURCE: i32 = 500;

pub const PROVISIONS: Table = Table::new("provisions", "provision")
    .columns("*, ARRAY(SELECT key_pair_id FROM provision_keys WHERE provision_id = id AND installed) AS key_pair_ids")
    .states(&["applying", "ready", "failed", "destroying"]);

#[derive(Clone, sqlx::FromRow)]
pub struct Provision {
    #[sqlx(flatten)]
    pub object: OwnedObject<ProvisionId>,
    pub name: String,
    pub state: ProvisionState,
    pub cloud_id: Option<CloudId>,
    pub prefix: Prefix,
    pub public_key: String,
    /// The empty text once it has been lost with an earlier database.
    pub private_key: Sealed,
    pub revision: i32,
    pub plan_id: Option<PlanId>,
    pub good_revision: Option<i32>,
    pub last_good_plan_id: Option<PlanId>,
    pub operation_id: Option<OperationId>,
    pub protected: bool,
    pub script_id: Option<ScriptId>,
    pub key_pair_ids: Vec<KeyPairId>,
    pub deployed: bool,
    pub outputs: Json<Map<String, Value>>,
    /// With hidden addresses masked.
    pub machines: Json<Vec<DeployParameter>>,
    unmasked_machines: Option<Sealed>,
    pub drift: Option<Json<DriftReport>>,
    pub drift_schedule: Option<Json<DriftSchedule>>,
    pub held_by: Option<String>,
    pub wanted_power: Json<WantedPower>,
    pub actual_power: Json<Vec<ActualPower>>,
    pub expires_at: Option<DateTime<Utc>>,
    pub expiry_action: ExpiryAction,
    pub expired: bool,
    pub expiry_notice_at: Option<DateTime<Utc>>,
    pub hours: Option<Json<Hours>>,
    pub hours_change_at: Option<DateTime<Utc>>,
    pub power_retry_at: Option<DateTime<Utc>>,
}

impl From<Provision> for ProvisionResponse {
    fn from(row: Provision) -> Self {
        Self {
            object: row.object,
            outputs: KeyValueHolder { key_value: row.outputs.0 },
            name: row.name,
            state: row.state,
            health: crate::health::of_state(row.state),
            cloud_id: row.cloud_id,
            plan_id: row.plan_id,
            last_good_plan_id: row.last_good_plan_id,
            operation_id: row.operation_id,
            protected: row.protected,
            script_id: row.script_id,
            key_pair_ids: row.key_pair_ids,
            drift_schedule: row.drift_schedule.map(|schedule| schedule.0),
            drift: row.drift.map(|report| report.0),
            deploy_parameters: row.machines.0,
            power: power::of_machines(&row.wanted_power, &row.actual_power),
            expiry: row.expires_at.map(|at| Expiry { at, then: row.expiry_action, expired: row.expired }),
            hours: row.hours.map(|hours| hours.0),
            hours_change_at: row.hours_change_at,
            held_by: row.held_by,
            reads: Vec::new(),
            read_by: Vec::new(),
        }
    }
}

/// A provision to insert.
pub struct NewProvision<'a> {
    pub owner: OwnerId,
    pub name: &'a str,
    pub cloud: Option<CloudId>,
    /// For a recovery: the prefix that its resources have, and its public key if that was found.
    pub recovered: Option<(Prefix, Option<String>)>,
}

impl NewProvision<'_> {
    /// Inserts it, with a key pair of its own, unless the name is taken.
    pub async fn insert(self, core: &Core, tx: &mut PgConnection) -> Result<Option<Provision>> {
        let id = ProvisionId::generate();
        let (prefix, public_key) = self.recovered.unwrap_or((Prefix::new(core.installation, self.name, id.0), None));
        let (private_key, public_key) = public_key.map_or_else(crate::keys::generate, |key| (String::new(), key));
        let inserted = sqlx::query(
            "INSERT INTO provisions (id, owner_id, name, state, cloud_id, prefix, public_key, private_key)
             VALUES ($1, $2, $3, 'ready', $4, $5, $6, $7) ON CONFLICT (owner_id, name) DO NOTHING",
        )
        .bind(id)
        .bind(self.owner)
        .bind(self.name)
        .bind(self.cloud)
        .bind(prefix)
        .bind(public_key)
        .bind(core.sealer.seal(&private_key)?);
        match inserted.execute(&mut *tx).await?.rows_affected() {
            0 => Ok(None),
            _ => Ok(Some(PROVISIONS.owned_by(tx, self.owner, id).await?)),
        }
    }
}

/// What a provision does with a stored key pair.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyUse {
    Installed,
    Login,
}

impl Provision {
    pub fn id(&self) -> ProvisionId {
        self.object.id
    }

    /// The machines with their real addresses.
    pub fn unmasked_machines(&self, core: &Core) -> Result<Vec<DeployParameter>> {
        Ok(match &self.unmasked_machines {
            Some(sealed) => core.sealer.open(sealed)?,
            None => self.machines.0.clone(),
        })
    }

    /// The plan of a revision that still has it, for the provision's present cloud.
    pub async fn plan(&self, core: &Core, db: impl sqlx::PgExecutor<'_>, revision: i32) -> Result<Option<Plan>> {
        let query = "SELECT plan FROM revisions WHERE provision_id = $1 AND number = $2 AND plan IS NOT NULL";
        let sealed: Option<Sealed> =
            sqlx::query_scalar(query).bind(self.id()).bind(revision).fetch_optional(db).await?;
        let Some(mut plan) = sealed.map(|sealed| core.sealer.open::<Plan>(&sealed)).transpose()? else {
            return Ok(None);
        };
        let (planned, present) = (plan.cloud_id, self.cloud_id.unwrap_or(plan.cloud_id));
        plan.clouds.values_mut().filter(|cloud| **cloud == planned).for_each(|cloud| *cloud = present);
        plan.cloud_id = present;
        Ok(Some(plan))
    }

    /// About how many resources it has or is to have, without opening its plan. Large values count as more.
    pub async fn size(&self, core: &Core) -> Result<usize> {
        let query = sqlx::query_scalar(
            "SELECT greatest((SELECT count(*) FROM resources WHERE provision_id = $1),
                             (SELECT octet_length(plan) / $3 FROM revisions WHERE (provision_id, number) = ($1, $2)))",
        );
        let size: i64 = query.bind(self.id()).bind(self.revision).bind(BYTES_A_RESOURCE).fetch_one(&core.db).await?;
        usize::try_from(size).map_err(Problem::internal)
    }

    /// Whether it was made, or an apply of it began that succeeded, within this time.
    pub async fn was_applied_within(&self, core: &Core, time: Duration) -> Result<bool> {
        let query = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM revisions WHERE provision_id = $1 AND (number = 1 OR state = 'succeeded')
                            AND created_at > now() - make_interval(secs => $2))",
        );
        Ok(query.bind(self.id()).bind(time.as_secs_f64()).fetch_one(&core.db).await?)
    }

    /// The plan last applied; a 409 for registered machines, which have none.
    pub async fn current_plan(&self, core: &Core) -> Result<Plan> {
        self.plan(core, &core.db, self.revision).await?.ok_or_else(|| self.has_no_plan())
    }

    /// Refuses to change the cloud of a provision that something else still manages.
    pub fn check_not_held(&self) -> Result<()> {
        match &self.held_by {
            Some(reason) => Err(Problem::conflict(format!("{} cannot be changed: {reason}", self.name))),
            None => Ok(()),
        }
    }

    pub fn has_no_plan(&self) -> Problem {
        Problem::conflict(format!("{} is a set of registered machines, and follows no plan", self.name))
    }

    /// Makes `plan` the current one, to be applied by `operation`.
    pub async fn add_revision(
        &self,
        core: &Core,
        tx: &mut PgConnection,
        plan: &Plan,
        operation: Option<OperationId>,
    ) -> Result<()> {
        sqlx::query(
            "WITH revised AS (
                 UPDATE provisions SET revision = revision + 1, plan_id = $2, cloud_id = $3, operation_id = $4,
                     state = 'applying', drift = NULL, updated_at = now()
                 WHERE id = $1 RETURNING revision, good_revision
             ), handed_over AS (
                 UPDATE tombstones t SET cloud_id = $3 FROM provisions p, clouds old, clouds new
                 WHERE t.provision_id = $1 AND p.id = $1 AND t.cloud_id = p.cloud_id AND old.id = p.cloud_id AND new.id = $3
                     AND (old.auth_url, old.project_id, old.region) = (new.auth_url, new.project_id, new.region)
             ), pruned AS (
                 UPDATE revisions SET plan = NULL FROM revised
                 WHERE provision_id = $1 AND plan IS NOT NULL AND number IS DISTINCT FROM good_revision)
             INSERT INTO revisions (provision_id, number, plan_id, operation_id, state, plan)
             SELECT $1, revision, $2, $4, 'running', $5 FROM revised",
        )
        .bind(self.id())
        .bind(plan.id)
        .bind(plan.cloud_id)
        .bind(operation)
        .bind(core.sealer.seal(plan)?)
        .execute(tx)
        .await?;
        Ok(())
    }

    /// Sets the key pairs that it installs, or those that it logs in with.
    pub async fn set_keys(&self, tx: &mut PgConnection, keys: &[KeyPairId], purpose: KeyUse) -> Result<()> {
        let installed = purpose == KeyUse::Installed;
        let clear = sqlx::query("DELETE FROM provision_keys WHERE provision_id = $1 AND installed = $2");
        clear.bind(self.id()).bind(installed).execute(&mut *tx).await?;
        let insert = sqlx::query("INSERT INTO provision_keys SELECT DISTINCT $1, unnest($2), $3");
        insert.bind(self.id()).bind(keys).bind(installed).execute(tx).await?;
        Ok(())
    }
}
