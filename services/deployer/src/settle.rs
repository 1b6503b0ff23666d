//! What a provision's new machines are owed: its users' keys, its script and its standing deployments.

use std::collections::HashSet;

use service::Core;
use shared_models::internal::ProvisionAccess;
use shared_models::{DeployParameter, ScriptRun};

use crate::digest;
use crate::store::{self, NewDeployment};
use crate::task::{Action, Task};

const KEYS: &str = "authorized-keys";
const SCRIPT: &str = "provision-script";

/// The deployments that would bring every machine up to date, in order.
pub async fn owed(core: &Core, access: &ProvisionAccess) -> anyhow::Result<Vec<NewDeployment>> {
    let provision = access.provision.object.id;
    let mut wanted = Vec::new();

    let last = "SELECT series FROM deployments WHERE provision_id = $1 AND series LIKE $2 ORDER BY id DESC LIMIT 1";
    let last: Option<String> =
        sqlx::query_scalar(last).bind(provision).bind(format!("{KEYS} %")).fetch_optional(&core.db).await?;
    if !access.authorized_keys.is_empty() || last.is_some() {
        let variables = [("KEYS".to_owned(), access.authorized_keys.join("\n"))].into();
        let keys = script(KEYS, include_str!("authorize-keys.sh"), ScriptRun { variables, ..Default::default() });
        // Another set of keys starts another series, which every machine is owed.
        let set = format!("{KEYS} {}", digest(&access.authorized_keys));
        let series = last.filter(|last| last.starts_with(&set)).unwrap_or_else(|| format!("{set} {}", keys.id));
        wanted.push(NewDeployment { series, ..keys });
    }
    if let Some(contents) = &access.script {
        let as_root = ScriptRun { become_root: true, ..Default::default() };
        wanted.push(NewDeployment { series: SCRIPT.to_owned(), ..script(SCRIPT, contents, as_root) });
    }
    for origin in store::standing(&core.db, provision).await? {
        let mut task: Task = core.sealer.open(&origin.task)?;
        if let Action::Lifecycle(run) = &mut task.action {
            run.force = false;
        }
        let again = NewDeployment::new(origin.name, task);
        wanted.push(NewDeployment { series: origin.id.to_string(), origin: Some(origin.id), ..again });
    }

    let mut owed = Vec::new();
    for mut deployment in wanted {
        let served = store::served(&core.db, provision, &deployment.series).await?;
        let served: HashSet<String> = served.into_iter().collect();
        let ids = |machine: &DeployParameter| Some(machine.machine_id.clone()).filter(|id| !served.contains(id));
        let newcomers = deployment.task.targets(&access.provision.deploy_parameters).into_iter().filter_map(ids);
        let newcomers = Vec::from_iter(newcomers);
        if !newcomers.is_empty() {
            deployment.task.newcomers = Some(newcomers);
            owed.push(deployment);
        }
    }
    Ok(owed)
}

fn script(name: &str, contents: &str, run: ScriptRun) -> NewDeployment {
    NewDeployment::new(name, Task::new(Action::Script(ScriptRun { contents: Some(contents.to_owned()), ..run })))
}
