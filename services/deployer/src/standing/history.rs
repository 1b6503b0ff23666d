//! How each series of deployments last went on each machine.

use std::collections::{HashMap, HashSet};

use shared_models::{DeploymentId, DeploymentKind, OperationState, ProvisionId, StepState};
use sqlx::PgConnection;

/// The latest deployment of a series that was meant for a machine.
#[derive(Clone)]
pub struct Attempt {
    pub deployment: DeploymentId,
    pub outcome: Outcome,
    pub error: Option<String>,
    /// The digest of what it read. None if it reads nothing, or is older than that record.
    pub inputs: Option<String>,
    /// It is the deployment that began the series.
    pub is_first: bool,
    /// The series' first deployment was meant for this machine too.
    pub was_in_first: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Running,
    Succeeded,
    Failed,
    /// A step began, and nobody saw its end.
    Unknown,
    /// The deployment failed on another machine, and left this one unfinished.
    Unfinished,
}

/// By series and machine id.
#[derive(Default)]
pub struct History(HashMap<String, HashMap<String, Attempt>>);

#[derive(sqlx::FromRow)]
struct Row {
    id: DeploymentId,
    series: String,
    machine_id: String,
    kind: DeploymentKind,
    state: OperationState,
    error: Option<String>,
    inputs: Option<String>,
    was_in_first: bool,
}

/// The worst step of a deployment on a machine.
#[derive(sqlx::FromRow)]
struct WorstStep {
    deployment_id: DeploymentId,
    machine_id: String,
    state: StepState,
    error: Option<String>,
}

impl History {
    pub async fn load(db: &mut PgConnection, provision: ProvisionId, series: &[&str]) -> sqlx::Result<Self> {
        let latest = "SELECT DISTINCT ON (series, machine_id) id, series, machine_id, kind, state, error, inputs,
                          bool_or(id::text = series) OVER (PARTITION BY series, machine_id) AS was_in_first
                      FROM deployments, unnest(machine_ids) AS machine_id
                      WHERE provision_id = $1 AND series = ANY($2) ORDER BY series, machine_id, id DESC";
        let rows: Vec<Row> = sqlx::query_as(latest).bind(provision).bind(series).fetch_all(&mut *db).await?;
        let unsuccessful = rows.iter().filter(|row| row.state != OperationState::Succeeded).map(|row| row.id);
        let unsuccessful = Vec::from_iter(HashSet::<DeploymentId>::from_iter(unsuccessful));
        let worst = "SELECT DISTINCT ON (deployment_id, machine_id)
                         deployment_id, machine_id, state, step || ' ' || error AS error
                     FROM host_results WHERE deployment_id = ANY($1)
                     ORDER BY deployment_id, machine_id, state <> 'unknown', state IN ('succeeded', 'skipped'), started_at";
        let steps: Vec<WorstStep> = sqlx::query_as(worst).bind(unsuccessful).fetch_all(db).await?;
        let with_failure: HashSet<DeploymentId> =
            steps.iter().filter(|step| !step.went_well()).map(|step| step.deployment_id).collect();
        let steps: HashMap<_, _> =
            steps.iter().map(|step| ((step.deployment_id, step.machine_id.as_str()), step)).collect();

        let mut history = Self::default();
        for row in &rows {
            let step = steps.get(&(row.id, row.machine_id.as_str())).copied();
            let outcome = outcome(row, step, &with_failure);
            let error = step.and_then(|step| step.error.clone()).or_else(|| row.error.clone());
            let attempt = Attempt {
                deployment: row.id,
                outcome,
                error: error.filter(|_| matches!(outcome, Outcome::Failed | Outcome::Unknown)),
                inputs: row.inputs.clone(),
                is_first: row.id.to_string() == row.series,
                was_in_first: row.was_in_first,
            };
            history.0.entry(row.series.clone()).or_default().insert(row.machine_id.clone(), attempt);
        }
        Ok(history)
    }

    pub fn get(&self, series: &str, machine_id: &str) -> Option<&Attempt> {
        self.0.get(series)?.get(machine_id)
    }
}

impl WorstStep {
    fn went_well(&self) -> bool {
        matches!(self.state, StepState::Succeeded | StepState::Skipped)
    }
}

fn outcome(row: &Row, step: Option<&WorstStep>, with_failure: &HashSet<DeploymentId>) -> Outcome {
    match (row.state, step) {
        (OperationState::Succeeded, _) => Outcome::Succeeded,
        (OperationState::Queued | OperationState::Running, _) => Outcome::Running,
        (_, Some(step)) if step.state == StepState::Unknown => Outcome::Unknown,
        (_, Some(step)) if !step.went_well() => Outcome::Failed,
        (_, Some(_)) if row.kind == DeploymentKind::Script => Outcome::Succeeded,
        // No machine is to blame, as with a playbook that cannot be read, so none is known to be complete.
        _ if !with_failure.contains(&row.id) => Outcome::Failed,
        (_, Some(_)) if row.kind == DeploymentKind::Playbook => Outcome::Succeeded,
        _ => Outcome::Unfinished,
    }
}
