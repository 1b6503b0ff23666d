//! Deployments, their tasks and a Swarm's services as text.

use shared_models::{
    AnsibleOutput, ClusterService, DeployResponse, DeploymentKind, SoftwareDeploymentResult, SoftwareState,
    StandingDeployment, StepState,
};

use super::paragraphs;
use crate::output::{count, table, word};

fn section(title: &str, texts: &[&str]) -> String {
    let texts = texts.iter().map(|text| text.trim_end()).filter(|text| !text.is_empty());
    let body: String = texts.map(|text| format!("{text}\n")).collect();
    if body.is_empty() { body } else { format!("--- {title}\n{body}\n") }
}

/// What a script printed, or any step that failed, and then a line for each step on each machine.
pub fn results(deployment: &DeployResponse) -> String {
    let is_playbook = deployment.kind == DeploymentKind::Playbook;
    let shown = (deployment.results.iter()).filter(|result| {
        deployment.kind == DeploymentKind::Script || !is_playbook && result.state != StepState::Succeeded
    });
    let outputs: String = shown
        .map(|result| section(&format!("{}: {}", result.machine, result.step), &[&result.stdout, &result.stderr]))
        .collect();
    let rows = deployment.results.iter().map(|result| {
        let detail = match result.exit_status {
            _ if is_playbook => result.stdout.trim().to_owned(),
            Some(status) if status != 0 => format!("exit status {status}"),
            _ => String::new(),
        };
        [result.machine.clone(), result.step.clone(), word(&result.state), detail]
    });
    let rows = if deployment.results.is_empty() {
        String::new()
    } else {
        table(&["machine", "step", "state", ""], rows) + "\n"
    };
    let files = match deployment.files.len() {
        0 => String::new(),
        fetched => format!(" It fetched {}, which `runnel files` downloads.", count(fetched, "file")),
    };
    format!(
        "{outputs}{rows}Deployment {} ({}): {}.{files}",
        deployment.name,
        deployment.object.id,
        word(&deployment.state)
    )
}

/// A line for each standing deployment, and then one for each machine on which one is not current.
pub fn standing(all: &[StandingDeployment]) -> String {
    if all.is_empty() {
        return "No standing deployments.".to_owned();
    }
    let rows = all.iter().map(|standing| {
        let current = standing.machines.iter().filter(|machine| machine.state == SoftwareState::Current).count();
        let current = format!("{current} of {}", standing.machines.len());
        let again = if standing.new_machines_only { "on new machines" } else { "on changes" };
        [standing.name.clone(), word(&standing.kind), selection(standing), again.into(), word(&standing.state), current]
    });
    let mut behind = Vec::new();
    for standing in all {
        for machine in standing.machines.iter().filter(|machine| machine.state != SoftwareState::Current) {
            let why = machine.error.clone().unwrap_or_default();
            behind.push([machine.machine.clone(), standing.name.clone(), word(&machine.state), why]);
        }
    }
    let behind = if behind.is_empty() { String::new() } else { table(&["machine", "deployment", "state", ""], behind) };
    paragraphs([table(&["deployment", "kind", "for", "runs", "state", "current"], rows), behind])
}

fn selection(standing: &StandingDeployment) -> String {
    let mut parts = vec![if standing.selection.is_empty() { "all".to_owned() } else { standing.selection.join(",") }];
    parts.extend(standing.limit.iter().map(|limit| format!("--limit {limit}")));
    for (option, tags) in [("--tags", &standing.tags), ("--skip-tags", &standing.skip_tags)] {
        parts.extend((!tags.is_empty()).then(|| format!("{option} {}", tags.join(","))));
    }
    parts.join(" ")
}

/// A line for each task on each host; with `verbose`, what each printed first.
pub fn tasks(outputs: &[AnsibleOutput], verbose: bool) -> String {
    let printed = |output: &AnsibleOutput| {
        let result = &output.result;
        let rounds = result.results.iter().flat_map(|round| [&round.msg, &round.stdout, &round.stderr]);
        let texts =
            [&result.msg, &result.stdout, &result.stderr].into_iter().chain(rounds).filter_map(Option::as_deref);
        section(&format!("{}: {}", output.host, output.task), &Vec::from_iter(texts))
    };
    let rows = outputs
        .iter()
        .map(|output| [output.host.clone(), output.task.clone(), word(&output.verdict), word(&output.location)]);
    outputs.iter().filter(|_| verbose).map(printed).collect::<String>()
        + &table(&["machine", "task", "verdict", "place"], rows)
}

pub fn of_agents(results: &[SoftwareDeploymentResult], verbose: bool) -> String {
    let shown = results.iter().filter(|result| verbose || result.error.is_some());
    let logs: String = shown.map(|result| section(&result.path, &[&result.stdout, &result.stderr])).collect();
    let rows = results.iter().map(|result| {
        let [server, action, error] =
            [&result.server, &result.action, &result.error].map(|it| it.clone().unwrap_or_default());
        [server, result.path.clone(), action, result.state.clone(), error]
    });
    logs + &table(&["machine", "deployment", "action", "state", ""], rows)
}

pub fn services(services: &[ClusterService]) -> String {
    let rows = services.iter().map(|service| {
        let nodes =
            Vec::from_iter(service.tasks.iter().map(|task| task.error.as_deref().unwrap_or(&task.node))).join(", ");
        let replicas = format!("{}/{}", service.running, service.desired);
        [service.name.clone(), replicas, service.image.clone(), service.ports.join(", "), nodes]
    });
    table(&["name", "replicas", "image", "ports", "on"], rows)
}
