//! What would run where if a plan were applied.

use service::Core;
use shared_models::internal::{Declaration, ForecastRequest};
use shared_models::{DeploymentKind, PlannedRun};
use sqlx::PgConnection;

use crate::standing::{Assessed, Trigger, assess};
use crate::{cluster, lifecycle, software};

/// The runs in their order: what is stopped before the apply, and what is deployed after it.
pub async fn forecast(
    core: &Core,
    db: &mut PgConnection,
    request: &ForecastRequest,
) -> anyhow::Result<Vec<PlannedRun>> {
    let ForecastRequest { machines, next } = request;
    let stays = |id: &String| next.machines.iter().any(|machine| machine.machine_id == *id);
    let leaving = Vec::from_iter(machines.iter().map(|machine| machine.machine_id.clone()).filter(|id| !stays(id)));
    let drain = |name, machines| PlannedRun { name, kind: DeploymentKind::Drain, machines, needs_deploy: false };

    let mut runs = Vec::new();
    let records = lifecycle::load(core, &mut *db, next.id).await?;
    for step in lifecycle::due_removals(records, machines, &software::read(&next.software)?, &leaving) {
        runs.push(drain(step.name, vec![step.machine]));
    }
    let members = cluster::members_among(&mut *db, next.id, &leaving).await?;
    let members = machines.iter().filter(|machine| members.contains(&machine.machine_id));
    runs.push(drain("leave the cluster".to_owned(), members.map(|machine| machine.name.clone()).collect()));
    for assessed in assess(core, db, next).await? {
        runs.extend(runs_of(&assessed, next));
    }
    runs.retain(|run| !run.machines.is_empty());
    Ok(runs)
}

fn runs_of(assessed: &Assessed, provision: &Declaration) -> Vec<PlannedRun> {
    let kind = assessed.standing.kind();
    let deployment = assessed.run_for(Trigger::Apply);
    if kind != DeploymentKind::Lifecycle {
        let Some(deployment) = deployment else { return Vec::new() };
        let machines = deployment.task.targets(&provision.machines).into_iter().map(|machine| machine.name.clone());
        return vec![PlannedRun { name: deployment.name, kind, machines: machines.collect(), needs_deploy: false }];
    }
    let run =
        |name: &str, machines| PlannedRun { name: name.to_owned(), kind, machines, needs_deploy: deployment.is_none() };
    let mut runs = Vec::from_iter(assessed.due.iter().map(|step| run(&step.name, vec![step.machine.clone()])));
    if assessed.is_shared_part_due {
        let machines = provision.machines.iter().map(|machine| machine.name.clone()).collect();
        runs.push(run(
            if provision.software["names"].is_null() { "the template's cluster" } else { "host names" },
            machines,
        ));
    }
    runs
}
