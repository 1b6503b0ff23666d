//! What the deployer will be told of a provision once a decision is carried out, as far as that is known before.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Map, Value, json};
use shared_models::DeployParameter;
use topology::{Context, Evaluated, Expr, Kind, Machine, Resource, Scope};

use crate::decide::{Decision, PlannedValues};
use crate::engine::World;
use crate::report;

/// Stands for a value that changes, where the deployer only compares it with the present one.
const UNKNOWN: &str = "known after apply";

#[derive(Default)]
pub struct Forecast {
    pub machines: Vec<DeployParameter>,
    /// Null where they are not known yet.
    pub outputs: Map<String, Value>,
    pub software: Value,
}

/// [`PlannedValues`] that also know which servers get other addresses.
struct Values<'a> {
    world: &'a World<'a>,
    planned: PlannedValues<'a>,
    readdressed: BTreeSet<&'a str>,
}

impl Scope for Values<'_> {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        let is_address = Kind::Server.spec().derived.is_some_and(|(fields, _)| fields.contains(&name));
        if self.readdressed.contains(resource) && is_address {
            return Evaluated::unknown();
        }
        self.planned.attribute(resource, name)
    }

    fn context(&self, context: Context) -> Evaluated {
        let world = self.world;
        match world.provision.filter(|_| context == Context::PrivateKey) {
            Some(provision) => {
                world.app.core.sealer.open::<String>(&provision.private_key).map(Evaluated::known).unwrap_or_default()
            }
            None => self.planned.context(context),
        }
    }
}

/// Takes the diffs out of `decision`.
pub fn forecast(world: &World<'_>, decision: &mut Decision) -> Forecast {
    let topology = &world.plan.topology;
    let leaving: HashSet<String> = decision.leaving_machines().into_iter().collect();
    let readdressed = readdressed(world, decision);
    let mut present: BTreeMap<_, _> = report::machines(world).into_iter().map(|it| (it.name.clone(), it)).collect();
    let mut machines = Vec::new();
    for (name, machine) in &topology.machines {
        let diff = decision.diffs.get(&machine.server).filter(|diff| diff.kept().is_some());
        let (Some(diff), Some(mut kept)) = (diff, present.remove(name).filter(|it| !leaving.contains(&it.machine_id)))
        else {
            machines.push(new_machine(name, machine));
            continue;
        };
        if readdressed.contains(machine.server.as_str()) {
            kept.address = Some(UNKNOWN.to_owned());
        }
        if diff.changes("flavor") {
            kept.flavor = Some(UNKNOWN.to_owned());
        }
        machines.push(kept);
    }

    let values = Values {
        world,
        planned: PlannedValues { inputs: world, diffs: std::mem::take(&mut decision.diffs) },
        readdressed,
    };
    let value = |expr: &Expr| expr.evaluate(&values).ok()?.value;
    let outputs = topology.outputs.iter().filter(|(_, output)| !report::reads_private_key(&output.value));
    let outputs = outputs.map(|(name, output)| (name.clone(), value(&output.value).unwrap_or_default()));
    let mut software = topology.software.clone();
    for expr in software.expressions_mut() {
        if let Some(known) = value(expr) {
            *expr = Expr::Value(known);
        }
    }
    Forecast { machines, outputs: outputs.collect(), software: json!(software) }
}

fn new_machine(name: &str, machine: &Machine) -> DeployParameter {
    DeployParameter {
        machine_id: format!("{name}, {UNKNOWN}"),
        name: name.to_owned(),
        node: machine.node.clone(),
        role: machine.role.clone(),
        server_id: None,
        flavor: None,
        address: None,
        floating_address: None,
        fixed_addresses: Vec::new(),
        port: 0,
        user: None,
        key_pair: None,
        jump_host: None,
    }
}

/// The servers whose ports change, or to which a floating address is bound or no longer is.
fn readdressed<'a>(world: &'a World<'_>, decision: &Decision) -> BTreeSet<&'a str> {
    let topology = &world.plan.topology;
    let is_floating = |kind| matches!(kind, Kind::FloatingIp | Kind::FloatingIpAssociation);
    // The ports and servers that are touched.
    let mut touched = BTreeSet::new();
    for (path, diff) in &decision.diffs {
        let resource = &topology.resources[path];
        let is_rebound = diff.kept().is_none() || ["port_id", "server_id"].iter().any(|name| diff.changes(name));
        if is_floating(resource.kind) && is_rebound {
            touched.extend(references(resource, &["port_id", "server_id"]));
        } else if diff.changes("ports") || diff.changes("fixed_ips") {
            touched.insert(path.clone());
        }
    }
    for removal in decision.removals.values().filter(|it| is_floating(it.record.kind)) {
        touched.extend(removal.record.depends_on.iter().cloned());
    }
    let is_touched = |path: &&str| {
        let ports = topology.resources.get(*path).map(|server| references(server, &["ports"])).unwrap_or_default();
        touched.contains(*path) || ports.iter().any(|port| touched.contains(port))
    };
    topology.machines.values().map(|machine| machine.server.as_str()).filter(is_touched).collect()
}

/// The resources that these attributes read.
fn references(resource: &Resource, attributes: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for expr in attributes.iter().filter_map(|name| resource.attributes.get(*name)) {
        expr.walk(&mut |part| {
            if let Expr::Attribute { resource, .. } = part {
                found.push(resource.clone());
            }
        });
    }
    found
}
