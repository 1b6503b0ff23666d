//! The rows of offerings and launches, and who may have which.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use service::{Access, Caller, Core, Problem, Result, Sealed, Table};
use shared_models::{
    CloudId, Diagnostic, ExpiryRequest, HourlyCost, KeyPairId, LaunchId, OfferedDeployment, OfferingId, OfferingLimits,
    OperationId, OwnedObject, OwnerId, ProvisionId, Question, TemplateBundle, UserId,
};
use sqlx::PgExecutor;
use sqlx::types::Json;

use crate::accounts::teams::visible_owners;

/// `holders` has a user for each launch that counts. One that failed before it made anything takes nobody's place.
pub const OFFERINGS: Table = Table::new("offerings", "offering").columns(
    "*, (SELECT t.name FROM teams t WHERE t.id = owner_id) AS team,
     (SELECT summary FROM offering_versions v WHERE (v.offering_id, v.number) = (offerings.id, version)),
     ARRAY(SELECT user_id FROM launches l
           WHERE l.offering_id = offerings.id AND (l.provision_id IS NOT NULL OR l.failure IS NULL)) AS holders",
);

pub const LAUNCHES: Table = Table::new(
    "(SELECT l.*, f.name AS offering, f.version AS newest_version, f.limits, v.summary, u.username,
             o.id IS NOT NULL AND o.finished_at IS NULL AS is_busy, o.error
      FROM launches l JOIN offerings f ON f.id = l.offering_id JOIN users u ON u.id = l.user_id
      JOIN offering_versions v ON (v.offering_id, v.number) = (f.id, l.version)
      LEFT JOIN operations o ON o.id = l.operation_id) launches",
    "launch",
);

/// What is stored in the clear of one version.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub questions: Vec<Question>,
    pub cost: Option<HourlyCost>,
    /// With hidden ones masked.
    pub parameters: Map<String, Value>,
    pub deployments: Vec<String>,
    pub reveal: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

/// What is stored sealed of one version.
#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub template: TemplateBundle,
    pub parameters: Map<String, Value>,
    pub deployments: Vec<OfferedDeployment>,
}

impl Definition {
    pub async fn load(core: &Core, offering: OfferingId, version: i32) -> Result<Self> {
        let query =
            sqlx::query_scalar("SELECT definition FROM offering_versions WHERE (offering_id, number) = ($1, $2)");
        let sealed: Sealed = query.bind(offering).bind(version).fetch_one(&core.db).await?;
        Ok(core.sealer.open(&sealed)?)
    }
}

#[derive(sqlx::FromRow)]
pub struct OfferingRow {
    #[sqlx(flatten)]
    pub object: OwnedObject<OfferingId>,
    pub name: String,
    pub team: Option<String>,
    pub cloud_id: CloudId,
    pub version: i32,
    pub description: Option<String>,
    #[sqlx(json)]
    pub limits: OfferingLimits,
    pub open: bool,
    #[sqlx(json)]
    pub summary: Summary,
    pub holders: Vec<uuid::Uuid>,
}

impl OfferingRow {
    /// An offering of any team that the caller is in, in whatever role.
    pub async fn find(core: &Core, caller: &Caller, id: OfferingId) -> Result<Self> {
        let offering: Option<Self> = OFFERINGS.by_id(&core.db, id).await?;
        offering.filter(|it| is_visible(caller, it.object.owner)).ok_or_else(|| OFFERINGS.not_found(id))
    }

    /// The same, for a caller who may change it.
    pub async fn find_to_change(core: &Core, caller: &Caller, id: OfferingId) -> Result<Self> {
        let offering = Self::find(core, caller, id).await?;
        caller.require(offering.object.owner, Access::Act).map(|()| offering)
    }

    pub fn held_by(&self, user: Option<UserId>) -> usize {
        self.holders.iter().filter(|holder| Some(UserId(**holder)) == user).count()
    }
}

fn is_visible(caller: &Caller, owner: OwnerId) -> bool {
    visible_owners(caller).is_none_or(|owners| owners.contains(&owner))
}

/// Refuses all but the owner's launchers and operators.
pub fn require_launcher(caller: &Caller, owner: OwnerId) -> Result<()> {
    match caller.launcher_teams().contains(&owner) {
        true => caller.require_full_token(),
        false => caller.require(owner, Access::Act),
    }
}

/// What a launch's latest operation does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Task {
    Launch,
    Update,
    Power,
    Destroy,
}

#[derive(sqlx::FromRow)]
pub struct LaunchRow {
    #[sqlx(flatten)]
    pub object: OwnedObject<LaunchId>,
    pub name: String,
    pub offering_id: OfferingId,
    pub offering: String,
    pub user_id: UserId,
    pub username: String,
    pub version: i32,
    pub newest_version: i32,
    pub deployed_version: Option<i32>,
    #[sqlx(json)]
    pub limits: OfferingLimits,
    #[sqlx(json)]
    pub summary: Summary,
    pub answers: Sealed,
    pub key_pair_id: Option<KeyPairId>,
    pub provision_id: Option<ProvisionId>,
    pub operation_id: Option<OperationId>,
    pub task: Task,
    pub is_busy: bool,
    pub failure: Option<String>,
    /// The operation's own, which may tell of the cloud.
    pub error: Option<String>,
    pub cost: Option<Json<HourlyCost>>,
    pub expires_at: DateTime<Utc>,
}

impl LaunchRow {
    /// The caller's own launch, or any of a team whose objects they may read.
    pub async fn find(core: &Core, caller: &Caller, id: LaunchId) -> Result<Self> {
        let launch = Self::load(&core.db, id).await?.filter(|launch| {
            let owner = launch.object.owner;
            caller.may(owner, Access::Read) || is_visible(caller, owner) && caller.actor() == Some(launch.user_id)
        });
        launch.ok_or_else(|| LAUNCHES.not_found(id))
    }

    /// The same, for a caller who may change it.
    pub async fn find_to_change(core: &Core, caller: &Caller, id: LaunchId) -> Result<Self> {
        let launch = Self::find(core, caller, id).await?;
        launch.require_change(caller).map(|()| launch)
    }

    pub async fn load(db: impl PgExecutor<'_>, id: LaunchId) -> Result<Option<Self>> {
        LAUNCHES.by_id(db, id).await
    }

    pub fn require_change(&self, caller: &Caller) -> Result<()> {
        match caller.actor() == Some(self.user_id) {
            true => require_launcher(caller, self.object.owner),
            false => caller.require(self.object.owner, Access::Act),
        }
    }

    pub fn answers(&self, core: &Core) -> Result<Map<String, Value>> {
        Ok(core.sealer.open(&self.answers)?)
    }

    /// Its provision, or the refusal for a launch that has none.
    pub fn require_provision(&self) -> Result<ProvisionId> {
        self.provision_id.ok_or_else(|| match self.is_busy {
            true => self.busy(),
            false => Problem::conflict(format!("{} failed before anything was made; launch it again", self.name)),
        })
    }

    pub fn busy(&self) -> Problem {
        Problem::conflict(format!("{} is busy; wait until that has ended", self.name))
            .of_type(shared_models::ProblemType::Busy)
    }

    pub fn expiry(&self, at: DateTime<Utc>) -> ExpiryRequest {
        ExpiryRequest { at: Some(at), in_seconds: None, then: self.limits.then }
    }

    pub fn extendable_until(&self) -> DateTime<Utc> {
        let longest = self.limits.max_lifetime_seconds.unwrap_or(self.limits.lifetime_seconds);
        self.object.created_at + TimeDelta::seconds(longest.into())
    }
}
