//! Docker Swarm: install, form, deploy, scale and drain.

use std::fmt::Write;

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, json};
use shared_models::{DeployParameter, DeploymentKind, SwarmRun};
use topology::software::Software;

use super::containers::{self, TEMPLATE};
use super::ports::{self, Between};
use super::{Node, check_advertise, check_range, enrol, execute, flag, label, mtu, on_each, stack};
use crate::ansible::check_paths;
use crate::mask::Mask;
use crate::run::{OnFailure, Run, all};
use crate::software::software;
use crate::ssh::Program;
use crate::task::check_environment;

const KIND: DeploymentKind = DeploymentKind::Swarm;
const PORTS: [Between; 4] = [
    Between { port: 2377, protocol: "tcp", managers_only: true },
    Between { port: 7946, protocol: "tcp", managers_only: false },
    Between { port: 7946, protocol: "udp", managers_only: false },
    Between { port: 4789, protocol: "udp", managers_only: false },
];

/// Says what is wrong with these settings.
pub fn check(settings: &SwarmRun) -> Result<(), String> {
    check_advertise(settings.advertise.as_deref())?;
    check_range("addressPool", settings.address_pool.as_deref())?;
    check_paths(settings.files.keys())?;
    let mut variables = settings.variables.iter().chain(&settings.secret_variables);
    check_environment(variables.clone())?;
    if settings.registry_mirror.as_ref().is_some_and(|url| !url.starts_with("https://") && !url.starts_with("http://"))
    {
        return Err("registryMirror must be an http or https URL".into());
    }
    match &settings.compose {
        Some(compose) if compose.trim().is_empty() => Err("the Compose file is empty".into()),
        Some(_) if settings.cluster_only => Err("give either compose or clusterOnly".into()),
        None if !settings.files.is_empty() || variables.next().is_some() => {
            Err("files and variables are for a Compose file, and there is none".into())
        }
        _ => Ok(()),
    }
}

/// Refuses a Compose file under the name of the stack that a lifecycle deployment replaces or removes.
pub fn check_stack_name(name: &str, settings: &SwarmRun) -> Result<(), String> {
    if settings.compose.is_some() && name == TEMPLATE {
        return Err(format!(
            "the stack name {TEMPLATE} is kept for the template's own containers; choose another (command line: pass --name)"
        ));
    }
    Ok(())
}

pub fn hide_secrets(mask: &Mask, settings: &SwarmRun) {
    let passwords = settings.registries.iter().map(|login| &login.password);
    settings.secret_variables.values().chain(passwords).for_each(|secret| mask.add(secret));
}

/// Forms the Swarm, and deploys the Compose file or else the template's containers.
pub async fn deploy(run: &Run<'_>, settings: &SwarmRun) -> anyhow::Result<()> {
    hide_secrets(&run.mask, settings);
    run.check_host_keys(&Vec::from_iter(run.fleet.machines())).await?;
    let nodes = super::nodes(run, KIND, settings.advertise.as_deref()).await?;
    ports::check_between(run, &nodes, &PORTS)?;
    let mtu = mtu::least(run, &nodes).await?;
    let mirrors = settings.registry_mirror.as_ref().map(|mirror| json!([mirror]).to_string());
    let install =
        Program::system(concat!(include_str!("scripts/packages.sh"), include_str!("scripts/install-docker.sh")))
            .variable("OFFLINE", flag(settings.offline))
            .variable("MIRRORS", mirrors.unwrap_or_default())
            .variable("MTU", mtu.to_string());
    on_each(run, &nodes, "install Docker", &install).await?;
    let leader = form(run, settings, &nodes, mtu).await?;

    let software = software(&run.fleet.access)?;
    let (stack, compose) = match &settings.compose {
        // Of a deployment's name, only the dot is not allowed in a stack's.
        Some(compose) => (run.name.replace('.', "-"), compose.clone()),
        None if settings.cluster_only => return Ok(()),
        None if software.containers.is_empty() => return remove_containers(run).await,
        None => {
            let labels =
                Program::system(include_str!("scripts/label-nodes.sh")).variable("LABELS", labels(&nodes, &software));
            execute(run, leader, "label the nodes", labels).await?;
            (TEMPLATE.to_owned(), containers::compose(&software)?)
        }
    };
    let login = |login: &shared_models::RegistryLogin| {
        let is_hub = matches!(login.server.as_str(), "docker.io" | "index.docker.io");
        let server = if is_hub { "https://index.docker.io/v1/" } else { &login.server };
        (server.to_owned(), json!({"auth": STANDARD.encode(format!("{}:{}", login.username, login.password))}))
    };
    // The Compose file's variables may have any name, so the script's own travel as files.
    let keep_existing = run.task.machine_ids.is_some() && settings.compose.is_some();
    let options = format!("{stack} {} {}\n", if settings.offline { "never" } else { "always" }, flag(keep_existing));
    let networks = match mtu::compose_override(&compose, mtu) {
        Ok(networks) => networks,
        // Docker says whether the file is sound.
        Err(error) => {
            run.warn(&format!("the stack's networks are not fitted to the machines' MTU of {mtu}: {error}")).await?;
            None
        }
    };
    let program = Program::system(include_str!("scripts/deploy-stack.sh"))
        .variables(settings.variables.iter().chain(&settings.secret_variables))
        .file("options", options)
        .file("docker/config.json", json!({"auths": Map::from_iter(settings.registries.iter().map(login))}).to_string())
        .file("stack/.runnel-networks.json", networks.unwrap_or_default())
        .file("stack/.runnel-compose.yaml", compose);
    let program =
        settings.files.iter().fold(program, |program, (path, text)| program.file(&format!("stack/{path}"), &**text));
    let before = stack::Status::read(&run.query(leader, &stack::inspection(Some(&stack))).await?)?;
    execute(run, leader, "deploy the stack", program).await?;
    let running = stack::await_replicas(run, leader, Some(&stack), None, &before).await?;
    for (service, port, protocol) in running.published() {
        ports::check_published(run, &nodes, &format!("the service {service}"), port, protocol).await?;
    }
    Ok(())
}

/// Takes the containers of an earlier template off the provision's Swarm, if it has one.
pub async fn remove_containers(run: &Run<'_>) -> anyhow::Result<()> {
    let managers = super::managers(&run.job.core, run.provision_id(), KIND, run.fleet.machines()).await?;
    let Some(manager) = managers.first() else { return Ok(()) };
    if stack::Status::read(&run.query(manager, &stack::inspection(Some(TEMPLATE))).await?)?.services().is_empty() {
        return Ok(());
    }
    execute(run, manager, "remove the template's containers", Program::system(&format!("docker stack rm {TEMPLATE}")))
        .await
}

/// Starts the Swarm on its first manager, and has the others join. Returns that manager.
async fn form<'a>(
    run: &Run<'_>,
    settings: &SwarmRun,
    nodes: &[Node<'a>],
    mtu: u32,
) -> anyhow::Result<&'a DeployParameter> {
    let (leader, others) = nodes.split_first().context("the provision has no machines")?;
    let on = |node: &Node<'_>, script: &str| {
        Program::system(script)
            .variable("ADDRESS", node.address.to_string())
            .variable("KNOWN", flag(node.known))
            .variable("LEADER", std::net::SocketAddr::new(leader.address, 2377).to_string())
    };
    let start = on(leader, include_str!("scripts/start-swarm.sh"))
        .variable("POOL", settings.address_pool.clone().unwrap_or_default());
    execute(run, leader.machine, "start the Swarm", start).await?;
    enrol(run, KIND, leader).await?;
    if mtu < mtu::ETHERNET {
        let fit = Program::system(include_str!("scripts/fit-ingress.sh")).variable("MTU", mtu.to_string());
        execute(run, leader.machine, "fit the ingress network", fit).await?;
    }

    let facts =
        Program::system("docker swarm join-token -q worker; docker swarm join-token -q manager; docker node ls -q");
    let facts = run.query(leader.machine, &facts).await?;
    let [worker_token, manager_token, members @ ..] = &Vec::from_iter(facts.lines())[..] else {
        anyhow::bail!("{} gave no tokens to join the Swarm with", leader.machine.name);
    };
    [worker_token, manager_token].into_iter().for_each(|token| run.mask.add(token));
    let join = |node| {
        let node: &Node<'_> = node;
        let join = on(node, include_str!("scripts/join-swarm.sh"))
            .variable("TOKEN", if node.manager { *manager_token } else { *worker_token })
            .variable("MEMBERS", members.join(" "));
        async move {
            execute(run, node.machine, "join the Swarm", join).await?;
            enrol(run, KIND, node).await
        }
    };
    all(others.iter().map(join)).await?;

    let identify = Program::system("docker info --format '{{.Swarm.NodeID}}'");
    let ids = all(nodes.iter().map(|node| run.query(node.machine, &identify))).await?;
    let role = |node: &Node<'_>| if node.manager { "manager" } else { "worker" };
    let lines =
        nodes.iter().zip(ids).map(|(node, id)| format!("{} {} {}\n", id.trim(), label(&node.machine.name), role(node)));
    let name = Program::system(include_str!("scripts/name-nodes.sh")).variable("NODES", lines.collect::<String>());
    execute(run, leader.machine, "name the nodes", name).await?;
    Ok(leader.machine)
}

/// A line for each node: its machine's label, and the `--label-add`s that say which containers it runs.
fn labels(nodes: &[Node<'_>], software: &Software) -> String {
    let mut lines = String::new();
    for node in nodes {
        lines += &label(&node.machine.name);
        for (name, container) in &software.containers {
            let runs = containers::placement(container).contains_key(node.machine.name.as_str());
            let _ = write!(lines, " --label-add={}={runs}", containers::placement_label(name));
        }
        lines.push('\n');
    }
    lines
}

/// Gives a service another number of replicas, and waits for them.
pub async fn scale(run: &Run<'_>, service: &str, replicas: u32) -> anyhow::Result<()> {
    let managers = super::managers(&run.job.core, run.provision_id(), KIND, run.fleet.machines()).await?;
    let manager = *managers.first().context("the provision has no Swarm")?;
    let before = stack::Status::read(&run.query(manager, &stack::inspection(None)).await?)?;
    let program = Program::system(r#"docker service scale --detach -- "$SCALE""#)
        .variable("SCALE", format!("{service}={replicas}"));
    execute(run, manager, "scale the service", program).await?;
    stack::await_replicas(run, manager, None, Some(service), &before).await.map(drop)
}

/// Moves the tasks off `leaving`, and removes those nodes. One that is dead is removed all the same.
pub async fn drain(
    run: &Run<'_>,
    manager: &DeployParameter,
    leaving: &[&DeployParameter],
    on_failure: OnFailure,
) -> anyhow::Result<()> {
    let labels = Vec::from_iter(leaving.iter().map(|machine| label(&machine.name))).join(" ");
    let script = |text| Program::system(text).variable("MACHINES", &labels);
    let drained = execute(run, manager, "drain Swarm nodes", script(include_str!("scripts/drain-swarm.sh"))).await;
    on_failure.handle(run, drained).await?;
    on_failure.handle(run, all(leaving.iter().map(|machine| leave(run, machine))).await).await?;
    let remove = r#"for machine in $MACHINES; do docker node ls -q --filter "node.label=runnel.machine=$machine" | xargs -r docker node rm --force; done"#;
    on_failure.handle(run, execute(run, manager, "remove Swarm nodes", script(remove)).await).await
}

async fn leave(run: &Run<'_>, machine: &DeployParameter) -> anyhow::Result<()> {
    let step = "leave the Swarm";
    if !run.reach_or_warn(machine, step).await? {
        return Ok(());
    }
    let script =
        r#"[ "$(docker info --format '{{.Swarm.LocalNodeState}}')" = inactive ] || docker swarm leave --force"#;
    execute(run, machine, step, Program::system(script)).await
}
