//! A provision's one status, from its state, its last drift check, its machines' power and the deployer's report.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use shared_models::{
    Condition, Health, MachinePower, OutputRead, Power, ProvisionId, ProvisionResponse, ProvisionState, ProvisionStatus,
};
use sqlx::PgPool;
use sqlx::types::Json;

use crate::store::power::{self, ActualPower, WantedPower};

const STATUSES: [ProvisionStatus; 13] = [
    ProvisionStatus::Destroying,
    ProvisionStatus::Applying,
    ProvisionStatus::Failed,
    ProvisionStatus::Cancelled,
    ProvisionStatus::Deploying,
    ProvisionStatus::SoftwareFailed,
    ProvisionStatus::Drifted,
    ProvisionStatus::Stale,
    ProvisionStatus::Stopped,
    ProvisionStatus::SoftwareMissing,
    ProvisionStatus::SoftwareStale,
    ProvisionStatus::CheckFailed,
    ProvisionStatus::Ready,
];
/// The time between counts for the metrics. Where a count is slow, it grows to a minute.
const COUNT_INTERVAL: Duration = Duration::from_secs(5);
/// How many machines a message names.
const NAMED_MACHINES: usize = 5;

const EVIDENCE: &str = "
    SELECT p.id, p.state, p.wanted_power, p.actual_power, coalesce(jsonb_array_length(p.drift -> 'changes'), 0) AS drifted,
        r.conditions AS software,
        (SELECT coalesce(jsonb_agg(jsonb_build_object('provisionId', base.id, 'provision', base.name, 'output', output,
                    'stale', base.output_digests IS NOT NULL AND base.output_digests ->> output IS DISTINCT FROM digest)
                    ORDER BY base.name, output), '[]')
         FROM output_reads JOIN provisions base ON base.id = base_id WHERE provision_id = p.id) AS reads,
        ARRAY(SELECT DISTINCT reader.name FROM output_reads JOIN provisions reader ON reader.id = provision_id
              WHERE base_id = p.id ORDER BY 1) AS read_by,
        p.state = 'failed' AND EXISTS (SELECT FROM operations WHERE id = p.operation_id AND state = 'cancelled') AS was_cancelled,
        CASE WHEN r.provision_id IS NOT NULL THEN r.basis IS DISTINCT FROM software_basis(p) ELSE false END AS is_unassessed,
        CASE WHEN r.provision_id IS NULL THEN EXISTS (SELECT FROM plans WHERE id = p.plan_id AND summary -> 'hasSoftware' = 'true')
            ELSE false END AS is_undeployed,
        (SELECT name FROM deployments WHERE provision_id = p.id AND finished_at IS NULL ORDER BY id LIMIT 1) AS deploying,
        (SELECT error FROM (SELECT kind, state, error, created_at FROM operations
                            WHERE subject = p.id AND kind IN ('drift', 'apply') AND state IN ('succeeded', 'failed')
                            ORDER BY id DESC LIMIT 1) last
         WHERE kind = 'drift' AND state = 'failed'
           AND (p.drift IS NULL OR (p.drift ->> 'checkedAt')::timestamptz < created_at)) AS check_error
    FROM provisions p LEFT JOIN software_reports r ON r.provision_id = p.id";

/// What is on record about one provision.
#[derive(sqlx::FromRow)]
struct Evidence {
    id: ProvisionId,
    state: ProvisionState,
    was_cancelled: bool,
    wanted_power: Json<WantedPower>,
    actual_power: Json<Vec<ActualPower>>,
    reads: Json<Vec<OutputRead>>,
    read_by: Vec<String>,
    /// How many resources the last check found changed.
    drifted: i32,
    software: Option<Json<Vec<Condition>>>,
    /// The provision has changed since the deployer's report.
    is_unassessed: bool,
    /// Its template has software, and the deployer has no report.
    is_undeployed: bool,
    /// The name of an unfinished deployment.
    deploying: Option<String>,
    check_error: Option<String>,
}

/// The health of a provision of which only the state is known.
pub fn of_state(state: ProvisionState) -> Health {
    let status = match state {
        ProvisionState::Ready => ProvisionStatus::Ready,
        ProvisionState::Applying => ProvisionStatus::Applying,
        ProvisionState::Destroying => ProvisionStatus::Destroying,
        _ => ProvisionStatus::Failed,
    };
    Health { status, conditions: Vec::new() }
}

impl Evidence {
    fn health(self) -> Health {
        let mut health = of_state(self.state);
        // While resources are being changed, what was found before says little.
        if matches!(health.status, ProvisionStatus::Applying | ProvisionStatus::Destroying) {
            return health;
        }
        if self.was_cancelled && health.status == ProvisionStatus::Failed {
            health.status = ProvisionStatus::Cancelled;
        }
        let is_unassessed = self.is_unassessed && self.state == ProvisionState::Ready;
        let drifted = match self.drifted {
            0 => None,
            1 => Some("1 resource differs from the plan".to_owned()),
            count => Some(format!("{count} resources differ from the plan")),
        };
        let found = [
            (ProvisionStatus::Deploying, self.deploying.map(|name| format!("the deployment {name} has not finished"))),
            (ProvisionStatus::Drifted, drifted),
            (
                ProvisionStatus::SoftwareMissing,
                self.is_undeployed.then(|| "the template's software has not been deployed".to_owned()),
            ),
            (
                ProvisionStatus::SoftwareStale,
                is_unassessed.then(|| "the software has not been checked since the last change".to_owned()),
            ),
            (
                ProvisionStatus::CheckFailed,
                self.check_error.map(|error| format!("the last drift check failed: {error}")),
            ),
        ];
        health.conditions = self.software.map(|conditions| conditions.0).unwrap_or_default();
        health
            .conditions
            .extend(found.into_iter().filter_map(|(status, message)| Some(Condition::new(status, message?))));
        health.conditions.extend(self.reads.iter().filter(|read| read.stale).map(|read| {
            let message = format!("the output {} of {} has changed since the last apply", read.output, read.provision);
            Condition::new(ProvisionStatus::Stale, message)
        }));
        health.conditions.extend(of_power(&power::of_machines(&self.wanted_power, &self.actual_power)));
        health.conditions.sort_by_key(|condition| condition.status);
        health.status = health.conditions.iter().map(|condition| condition.status).fold(health.status, Ord::min);
        health
    }
}

/// Says which machines are not running, and which run although they should not.
pub fn of_power(machines: &[MachinePower]) -> Vec<Condition> {
    let mut by_state: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut awake = Vec::new();
    for MachinePower { name, wanted, actual, .. } in machines {
        match (wanted, actual) {
            (Power::Running, Power::Running) => {}
            (_, Power::Running) => awake.push(name.as_str()),
            (Power::Running, _) => by_state.entry("not running".into()).or_default().push(name),
            _ => by_state.entry(actual.to_string()).or_default().push(name),
        }
    }
    let asleep = (!by_state.is_empty()).then(|| Condition {
        status: ProvisionStatus::Stopped,
        message: Vec::from_iter(by_state.iter().map(|(state, names)| sentence(names, state))).join("; "),
        machines: machines.iter().filter(|it| it.actual != Power::Running).map(|it| it.name.clone()).collect(),
    });
    let awake = (!awake.is_empty())
        .then(|| Condition::new(ProvisionStatus::Drifted, sentence(&awake, "running, and should not be")));
    awake.into_iter().chain(asleep).collect()
}

fn sentence(machines: &[&str], state: &str) -> String {
    let named = machines[..machines.len().min(NAMED_MACHINES)].join(", ");
    match machines.len() {
        1 => format!("{named} is {state}"),
        ..=NAMED_MACHINES => format!("{named} are {state}"),
        count => format!("{named} and {} more are {state}", count - NAMED_MACHINES),
    }
}

/// Gives each of these provisions its whole health.
pub async fn complete(db: &PgPool, provisions: &mut [ProvisionResponse]) -> sqlx::Result<()> {
    let ids = Vec::from_iter(provisions.iter().map(|provision| provision.object.id));
    let query = sqlx::query_as(sqlx::AssertSqlSafe(format!("{EVIDENCE} WHERE p.id = ANY($1)")));
    let all: Vec<Evidence> = query.bind(ids).fetch_all(db).await?;
    let mut by_id: HashMap<_, _> = all.into_iter().map(|evidence| (evidence.id, evidence)).collect();
    for provision in provisions {
        if let Some(evidence) = by_id.remove(&provision.object.id) {
            (provision.reads, provision.read_by) = (evidence.reads.0.clone(), evidence.read_by.clone());
            // The state may have moved since it was read, and the status must not contradict it.
            provision.health = Evidence { state: provision.state, ..evidence }.health();
        }
    }
    Ok(())
}

/// Counts the provisions of each status for the metrics, for as long as the service runs.
pub async fn count_forever(db: PgPool) {
    loop {
        let began = Instant::now();
        match sqlx::query_as::<_, Evidence>(EVIDENCE).fetch_all(&db).await {
            Ok(all) => count(&Vec::from_iter(all.into_iter().map(|evidence| evidence.health().status))),
            Err(error) => tracing::warn!("cannot count the provisions: {error}"),
        }
        tokio::time::sleep(COUNT_INTERVAL.max(began.elapsed() * 100).min(COUNT_INTERVAL * 12)).await;
    }
}

fn count(found: &[ProvisionStatus]) {
    for status in STATUSES {
        let label = serde_json::json!(status).as_str().unwrap_or_default().to_owned();
        let count = found.iter().filter(|found| **found == status).count();
        metrics::gauge!("runnel_provisions", "status" => label).set(count as f64);
    }
}
