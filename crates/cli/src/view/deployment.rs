//! Deployments, their tasks and a Swarm's services as text.

use shared_models::{AnsibleOutput, ClusterService, DeployResponse, DeploymentKind, StepState};

use crate::output::{table, word};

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
    format!("{outputs}{rows}Deployment {} ({}): {}.", deployment.name, deployment.object.id, word(&deployment.state))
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

pub fn services(services: &[ClusterService]) -> String {
    let rows = services.iter().map(|service| {
        let nodes =
            Vec::from_iter(service.tasks.iter().map(|task| task.error.as_deref().unwrap_or(&task.node))).join(", ");
        let replicas = format!("{}/{}", service.running, service.desired);
        [service.name.clone(), replicas, service.image.clone(), service.ports.join(", "), nodes]
    });
    table(&["name", "replicas", "image", "ports", "on"], rows)
}
