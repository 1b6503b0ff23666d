//! Kubernetes with kubeadm: install, form, network, apply and drain.

use anyhow::{Context, anyhow};
use shared_models::{DeployParameter, DeploymentKind, KubernetesRun, PodNetwork};

use super::containers::{self, TEMPLATE};
use super::control_plane::ControlPlane;
use super::kubeadm::Configuration;
use super::ports::{self, Between};
use super::{Node, check_advertise, check_range, enrol, execute, flag, label, mtu, on_each};
use crate::run::{OnFailure, Run, all};
use crate::software::software;
use crate::ssh::Program;

const KIND: DeploymentKind = DeploymentKind::Kubernetes;
const VERSION: &str = "1.34";
const FLANNEL: &str = "https://github.com/flannel-io/flannel/releases/download/v0.27.4/kube-flannel.yml";
const FLANNEL_PORT: u16 = 8472;
const KUBELET_PORT: u16 = 10250;

/// Says what is wrong with these settings.
pub fn check(settings: &KubernetesRun) -> Result<(), String> {
    check_advertise(settings.advertise.as_deref())?;
    check_range("podCidr", settings.pod_cidr.as_deref())?;
    let minor =
        settings.version.as_deref().unwrap_or(VERSION).strip_prefix("1.").and_then(|minor| minor.parse::<u8>().ok());
    if minor.is_none_or(|minor| minor < 31) {
        return Err(format!("version must be a minor version from 1.31 on, such as {VERSION}"));
    }
    if settings.manifest.as_ref().is_some_and(|manifest| manifest.trim().is_empty()) {
        return Err("the manifest is empty".into());
    }
    if settings.manifest.is_some() && settings.cluster_only {
        return Err("give either manifest or clusterOnly".into());
    }
    if settings.pod_network.is_some() && settings.pod_network_manifest.is_some() {
        return Err("give either podNetwork or podNetworkManifest".into());
    }
    if settings.offline && settings.pod_network == Some(PodNetwork::Flannel) {
        return Err("Flannel's manifest is a download; when offline, send it as podNetworkManifest".into());
    }
    Configuration::read(settings).map(drop)
}

/// A script with `kubectl` set up, and `$WAIT` a little shorter than the step's limit, so that it can say why.
fn kubectl(run: &Run<'_>, script: &str) -> Program {
    let wait = super::timeout(run).mul_f32(0.9).as_secs().max(1);
    Program::system(script).variable("KUBECONFIG", "/etc/kubernetes/admin.conf").variable("WAIT", wait.to_string())
}

/// Forms the cluster, and applies the manifest or else the template's containers.
pub async fn deploy(run: &Run<'_>, settings: &KubernetesRun) -> anyhow::Result<()> {
    let configuration = Configuration::read(settings).map_err(|error| anyhow!(error))?;
    run.check_host_keys(&Vec::from_iter(run.fleet.machines())).await?;
    let mut nodes = super::nodes(run, KIND, settings.advertise.as_deref()).await?;
    for node in nodes.iter_mut().skip(1).filter(|node| node.manager) {
        node.manager = false;
        run.warn(&format!("{} joins as a worker: the cluster has one control-plane node", node.machine.name)).await?;
    }
    let usual = if settings.offline { PodNetwork::Routes } else { PodNetwork::Flannel };
    let network = settings.pod_network_manifest.is_none().then(|| settings.pod_network.unwrap_or(usual));
    let mut needed = vec![
        Between { port: configuration.port(), protocol: "tcp", managers_only: true },
        Between { port: KUBELET_PORT, protocol: "tcp", managers_only: false },
    ];
    if network == Some(PodNetwork::Flannel) {
        needed.push(Between { port: FLANNEL_PORT, protocol: "udp", managers_only: false });
    }
    ports::check_between(run, &nodes, &needed)?;
    ports::check_published(run, &nodes[..1], "the kubeconfig", configuration.port(), "tcp").await?;

    let facts = run.query(nodes[0].machine, &Program::system(include_str!("scripts/inspect-control-plane.sh"))).await?;
    let control_plane =
        ControlPlane::read(&facts).with_context(|| format!("cannot inspect {}", nodes[0].machine.name))?;
    control_plane.check_size(&nodes[0].machine.name, &configuration)?;
    // A node must not be newer than its control plane, whatever the default has become since that was installed.
    let version = control_plane.version.as_deref().or(settings.version.as_deref()).unwrap_or(VERSION);
    let install =
        Program::system(concat!(include_str!("scripts/packages.sh"), include_str!("scripts/install-kubernetes.sh")))
            .variable("OFFLINE", flag(settings.offline))
            .variable("CGROUP_DRIVER", configuration.cgroup_driver())
            .variable("VERSION", version);
    on_each(run, &nodes, "install Kubernetes", &install).await?;
    form(run, &configuration, &nodes).await?;
    let control = nodes[0].machine;
    if network == Some(PodNetwork::Routes) {
        route_pods(run, &configuration, &nodes).await?;
    } else {
        let program = kubectl(run, include_str!("scripts/apply-pod-network.sh"))
            .variable("FLANNEL", FLANNEL)
            .variable("POD_RANGE", configuration.range("podSubnet"))
            .file("network.yaml", settings.pod_network_manifest.clone().unwrap_or_default());
        execute(run, control, "set up the pod network", program).await?;
    }
    let names = Vec::from_iter(nodes.iter().map(|node| label(&node.machine.name))).join(" ");
    execute(
        run,
        control,
        "wait for the nodes",
        kubectl(run, include_str!("scripts/await-nodes.sh")).variable("NODES", names),
    )
    .await?;
    apply(run, settings, &nodes).await
}

async fn form(run: &Run<'_>, configuration: &Configuration, nodes: &[Node<'_>]) -> anyhow::Result<()> {
    let (control, workers) = nodes.split_first().context("the provision has no machines")?;
    let outside = [&control.machine.address, &control.machine.floating_address];
    let outside = Vec::from_iter(outside.into_iter().filter_map(Option::as_deref));
    let init = configuration.clone().init(&label(&control.machine.name), control.address, &outside);
    let init = kubectl(run, include_str!("scripts/start-kubernetes.sh"))
        .variable("KNOWN", flag(control.known))
        .file("kubeadm.yaml", init.map_err(|error| anyhow!(error))?);
    execute(run, control.machine, "start the control plane", init).await?;
    enrol(run, KIND, control).await?;
    if workers.is_empty() {
        return Ok(());
    }

    let facts = "kubeadm token create --ttl 1h --print-join-command; sha256sum </etc/kubernetes/pki/ca.crt; kubectl get nodes -o name";
    let facts = run.query(control.machine, &kubectl(run, facts)).await?;
    let after = |option: &str| facts.split_whitespace().skip_while(|word| *word != option).nth(1);
    let join = after("--token").zip(after("--discovery-token-ca-cert-hash")).zip(facts.lines().nth(1));
    let ((token, hash), authority) =
        join.with_context(|| format!("{} gave no token to join with", control.machine.name))?;
    run.mask.add(token);
    let mut joins = Vec::new();
    for node in workers {
        let name = label(&node.machine.name);
        let join = configuration.clone().join(&name, node.address, control.address, token, hash);
        let listed = facts.lines().any(|line| line.strip_prefix("node/") == Some(&name));
        if listed && !node.known {
            // Its name is still held by a machine that it has replaced, or by a join that did not finish.
            let forget = kubectl(run, r#"kubectl delete node "$NODE""#).variable("NODE", &name);
            execute(run, control.machine, &format!("forget the old node {name}"), forget).await?;
        }
        let program = Program::system(include_str!("scripts/join-kubernetes.sh"))
            .variable("AUTHORITY", authority)
            .variable("KNOWN", flag(node.known))
            .variable("LISTED", flag(listed && node.known))
            .file("kubeadm.yaml", join.map_err(|error| anyhow!(error))?);
        joins.push(async move {
            execute(run, node.machine, "join the cluster", program).await?;
            enrol(run, KIND, node).await
        });
    }
    all(joins).await.map(drop)
}

/// Gives each node a bridge for its own pods, and a route to every other node's.
async fn route_pods(run: &Run<'_>, configuration: &Configuration, nodes: &[Node<'_>]) -> anyhow::Result<()> {
    if nodes.len() > 1 && nodes.iter().any(|node| run.fleet.access.ingress.contains_key(&node.machine.name)) {
        let pods = configuration.range("podSubnet");
        run.warn(&format!("routes between pods work only if the machines' ports allow the address pair {pods}"))
            .await?;
    }
    let ranges = run.query(nodes[0].machine, &kubectl(run, include_str!("scripts/pod-ranges.sh"))).await?;
    let mut table = String::new();
    for node in nodes {
        let range = ranges.lines().find_map(|line| line.strip_prefix(&label(&node.machine.name))?.strip_prefix(' '));
        table += &format!(
            "{} {}\n",
            node.address,
            range.with_context(|| format!("{} has no pod range", node.machine.name))?
        );
    }
    let program = Program::system(include_str!("scripts/route-pods.sh"))
        .variable("TABLE", table)
        .variable("MTU", mtu::least(run, nodes).await?.to_string())
        .variable("SERVICE_RANGE", configuration.range("serviceSubnet"));
    let on_node = |node: &Node<'_>| program.clone().variable("ADDRESS", node.address.to_string());
    all(nodes.iter().map(|node| execute(run, node.machine, "set up the pod network", on_node(node)))).await.map(drop)
}

async fn apply(run: &Run<'_>, settings: &KubernetesRun, nodes: &[Node<'_>]) -> anyhow::Result<()> {
    let (control, software) = (nodes[0].machine, software(&run.fleet.access)?);
    let (manifest, prune) = match &settings.manifest {
        Some(manifest) => (manifest.clone(), String::new()),
        None if settings.cluster_only => return Ok(()),
        None if software.containers.is_empty() => {
            let remove = format!("kubectl delete deployments,services --selector runnel/from={TEMPLATE}");
            return run.query(control, &kubectl(run, &remove)).await.map(drop);
        }
        None => {
            let kept = Vec::from_iter(software.containers.keys().map(|name| label(name))).join(",");
            (containers::manifest(&software)?, format!("runnel/from={TEMPLATE},runnel/container notin ({kept})"))
        }
    };
    let program = kubectl(run, include_str!("scripts/apply-manifest.sh"))
        .variable("KEEP_EXISTING", flag(run.task.machine_ids.is_some() && settings.manifest.is_some()))
        .variable("PRUNE", prune)
        .file("manifest.yaml", manifest);
    execute(run, control, "apply the manifest", program).await?;

    let published = r#"kubectl get services --all-namespaces -o go-template='{{range $service := .items}}{{range .spec.ports}}{{if .nodePort}}{{$service.metadata.name}} {{.nodePort}} {{.protocol}}{{"\n"}}{{end}}{{end}}{{end}}'"#;
    for line in run.query(control, &kubectl(run, published)).await?.lines() {
        if let [service, port, protocol] = Vec::from_iter(line.split(' '))[..] {
            ports::check_published(
                run,
                nodes,
                &format!("the service {service}"),
                port.parse()?,
                &protocol.to_lowercase(),
            )
            .await?;
        }
    }
    Ok(())
}

/// Evicts the pods from `leaving`, and removes those nodes. One that is dead is removed all the same.
pub async fn drain(
    run: &Run<'_>,
    control: &DeployParameter,
    leaving: &[&DeployParameter],
    on_failure: OnFailure,
) -> anyhow::Result<()> {
    let names = Vec::from_iter(leaving.iter().map(|machine| label(&machine.name))).join(" ");
    for (step, script) in [
        ("drain Kubernetes nodes", include_str!("scripts/drain-kubernetes.sh")),
        ("remove Kubernetes nodes", "kubectl delete node --ignore-not-found $NODES"),
    ] {
        on_failure
            .handle(run, execute(run, control, step, kubectl(run, script).variable("NODES", &names)).await)
            .await?;
    }
    Ok(())
}

/// kubeadm's `admin.conf`, with the server's address as users reach it.
pub fn for_outside(admin: &str, control: &DeployParameter) -> String {
    let outside = control.floating_address.as_ref().or(control.address.as_ref());
    let rewrite = |line: &str| {
        let (start, server) = line.split_once("server: https://")?;
        let (host, port) = server.rsplit_once(':')?;
        // A name is the user's own controlPlaneEndpoint.
        host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().ok()?;
        let address =
            outside.map(|address| if address.contains(':') { format!("[{address}]") } else { address.clone() })?;
        Some(format!("{start}server: https://{address}:{port}\n"))
    };
    admin.lines().map(|line| rewrite(line).unwrap_or_else(|| format!("{line}\n"))).collect()
}
