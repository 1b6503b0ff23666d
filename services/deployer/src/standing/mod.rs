//! Standing deployments: the software that a provision's machines should have.
//!
//! As with resources, there is a declared state (`declare`), a difference between that and what has run
//! (`assess`), and the runs that close it (`Assessed::run_for`). `report` stores the difference for lists to show.

mod assess;
pub mod declare;
mod history;
mod inputs;
pub mod report;

use service::{Core, Sealed};
use shared_models::{DeploymentId, DeploymentKind, ProvisionId};
use sqlx::PgConnection;

pub use self::assess::{Assessed, Trigger, assess};
pub use self::inputs::inputs;
use crate::task::Task;

/// What a provision has under one kind and name.
pub struct Standing {
    pub name: String,
    /// The latest version.
    pub declared: Version,
    /// What new machines get while `declared` has not succeeded.
    pub earlier: Option<Version>,
}

/// One version of a standing deployment.
pub struct Version {
    /// None for what no deployment has declared, such as the provision's keys.
    pub id: Option<DeploymentId>,
    /// Shared by the deployments that run this version.
    pub series: String,
    pub task: Task,
    pub new_machines_only: bool,
    /// New machines get it without being asked.
    pub is_passed_on: bool,
}

impl Standing {
    pub fn kind(&self) -> DeploymentKind {
        self.declared.task.action.kind()
    }

    /// The version that new machines get.
    pub fn passed_on(&self) -> Option<&Version> {
        Some(&self.declared).filter(|version| version.is_passed_on).or(self.earlier.as_ref())
    }
}

impl Version {
    /// Whether it runs once on each machine, whatever changes around that.
    fn runs_once(&self) -> bool {
        self.new_machines_only || self.task.action.kind() == DeploymentKind::Script
    }
}

#[derive(sqlx::FromRow)]
struct Row {
    id: DeploymentId,
    kind: DeploymentKind,
    name: String,
    standing: bool,
    new_machines_only: bool,
    task: Sealed,
}

/// What users have deployed, in the order in which each name first succeeded, so that a base layer stays first.
pub async fn load(core: &Core, db: &mut PgConnection, provision: ProvisionId) -> anyhow::Result<Vec<Standing>> {
    let query = "SELECT id, kind, name, standing, new_machines_only, task FROM deployments
                 WHERE provision_id = $1 AND (standing OR pending) WINDOW of_name AS (PARTITION BY kind, name)
                 ORDER BY min(standing_since) OVER of_name, min(created_at) OVER of_name, id DESC";
    let rows: Vec<Row> = sqlx::query_as(query).bind(provision).fetch_all(db).await?;
    let mut all: Vec<Standing> = Vec::new();
    for row in rows {
        let version = Version {
            id: Some(row.id),
            series: row.id.to_string(),
            task: core.sealer.open(&row.task)?,
            new_machines_only: row.new_machines_only,
            is_passed_on: row.standing,
        };
        match all.iter_mut().find(|known| known.kind() == row.kind && known.name == row.name) {
            None => all.push(Standing { name: row.name, declared: version, earlier: None }),
            Some(known) if row.standing && known.passed_on().is_none() => known.earlier = Some(version),
            Some(_) => {}
        }
    }
    Ok(all)
}
