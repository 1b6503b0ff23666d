//! What a provision yields: outputs, the way to each machine, and what each machine admits.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Map, Value};
use shared_models::internal::Ingress;
use shared_models::{DeployParameter, JumpHost, SiteJumpHost};
use topology::software::Software;
use topology::{Budget, EvalError, Evaluated, Expr, Kind, Machine, Topology};

use crate::addresses;
use crate::decide::Inputs;
use crate::engine::World;
use crate::json::Fields;
use crate::ledger::{Ledger, Record};
use crate::store::power::ActualPower;
use crate::store::provisions::Provision;
use crate::values::ActualValues;

/// The metadata key by which a simulated cloud, which cannot have port 22, says where a server's SSH listens.
const PORT_KEY: &str = "runnel:ssh_port";

/// Each output that can be evaluated, and why each of the others cannot.
pub fn outputs(topology: &Topology, facts: &ActualValues<'_>) -> (Vec<(String, Evaluated)>, Vec<String>) {
    let (mut problems, mut budget) = (Vec::new(), Budget::for_outputs());
    let each = topology.outputs.iter().map(|(name, output)| {
        let evaluated =
            budget.evaluate(&output.value, facts).map_err(|error| problems.push(format!("the output {name}: {error}")));
        (name.clone(), evaluated.unwrap_or_default())
    });
    (each.collect(), problems)
}

/// Replaces each input of the software by its value, where that is known, and gives the sensitive values among them.
///
/// An input that fails stays as it is, for the deployer to report. Inputs that are too large together are an error.
pub fn fill_inputs(software: &mut Software, facts: &ActualValues<'_>) -> Result<Vec<Value>, EvalError> {
    let (mut inputs, mut secrets, mut hidden) = (Budget::for_software(), Budget::for_software(), Vec::new());
    for expr in software.expressions_mut() {
        let evaluated = match inputs.evaluate(expr, facts) {
            Err(error) if inputs.is_exceeded() => return Err(error),
            // What fails may still have a secret in it.
            other => other.unwrap_or(Evaluated { value: None, sensitive: true }),
        };
        // A secret may be shown apart from the text that it was joined into, so each part counts too.
        let mut parts = Vec::new();
        expr.walk(&mut |part| parts.push(part));
        for part in parts.into_iter().filter(|_| evaluated.sensitive) {
            match secrets.evaluate(part, facts) {
                Err(error) if secrets.is_exceeded() => return Err(error),
                other => hidden.extend(other.ok().filter(|it| it.sensitive).and_then(|it| it.value)),
            }
        }
        if let Some(value) = evaluated.value {
            *expr = Expr::Value(value);
        }
    }
    Ok(hidden)
}

pub fn reads_private_key(expr: &topology::Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| found |= *part == topology::Expr::Context(topology::Context::PrivateKey));
    found
}

/// The outputs with sensitive ones masked, and null for any that is not known.
pub fn masked(outputs: &[(String, Evaluated)]) -> Map<String, Value> {
    outputs.iter().map(|(name, output)| (name.clone(), output.shown().unwrap_or_default())).collect()
}

/// Whether the cloud as just read gives the outputs, the machines and the security rules that are on record.
pub fn is_up_to_date(world: &World<'_>, provision: &Provision) -> bool {
    let stored = Ledger::default();
    world.stored.values().for_each(|record| stored.put(record.clone()));
    let topology = &world.plan.topology;
    let (now, problems) = outputs(topology, &world.actual_values());
    problems.is_empty()
        && now == outputs(topology, &ActualValues { ledger: &stored, ..world.actual_values() }).0
        && machines(world) == *provision.machines
        && power(world) == *provision.actual_power
        && ingress(topology, &world.ledger) == ingress(topology, &stored)
}

fn parameter(name: &str, machine: &Machine, facts: &ActualValues<'_>, budget: &mut Budget) -> Option<DeployParameter> {
    let server = facts.ledger.current(&machine.server)?;
    let (floating_address, fixed_addresses) =
        (addresses::floating(facts.ledger, &server), addresses::fixed(facts.ledger, &server));
    let stated = machine
        .address
        .as_ref()
        .and_then(|address| Some(budget.evaluate(address, facts).ok()?.value?.as_str()?.to_owned()));
    let published_port = server.details.observed["metadata"].text(PORT_KEY).parse().ok();
    Some(DeployParameter {
        machine_id: server.machine_id(),
        name: name.to_owned(),
        node: machine.node.clone(),
        server_id: server.id.clone(),
        flavor: server.details.applied.given("flavor").map(str::to_owned),
        address: stated.or(floating_address.clone()).or(fixed_addresses.first().cloned()),
        floating_address,
        fixed_addresses,
        port: machine.port.or(published_port).unwrap_or(22),
        user: machine.user.clone(),
        role: machine.role.clone(),
        key_pair: machine.key_pair.clone(),
        jump_host: None,
    })
}

/// The machines that exist. One without a floating address is reached through one that has, on the same cloud, or
/// else through its site's own jump host.
pub fn machines(world: &World<'_>) -> Vec<DeployParameter> {
    let (topology, facts) = (&world.plan.topology, &world.actual_values());
    let of_template = topology.workload.site.get("jumpHost").map(|host| SiteJumpHost::deserialize(host).ok());
    let site_jump_host =
        |server: &Record| of_template.clone().unwrap_or_else(|| world.site_of(server).cloud.site.jump_host.clone());
    let mut budget = Budget::new("the machines' addresses", topology::OUTPUT_BYTES);
    let with_server = |(name, machine): (&String, &Machine)| {
        Some((
            parameter(name, machine, facts, &mut budget)?,
            facts.ledger.current(&machine.server)?,
            machine.address.is_some(),
        ))
    };
    let all: Vec<_> = topology.machines.iter().filter_map(with_server).collect();
    let mut gateways = BTreeMap::new();
    for (machine, server, _) in all.iter().filter(|(machine, ..)| machine.floating_address.is_some()) {
        if let (Some(address), Some(user)) = (machine.address.clone(), machine.user.clone()) {
            let (machine_id, key_pair) = (Some(machine.machine_id.clone()), machine.key_pair.clone());
            gateways.entry(server.cloud).or_insert(JumpHost {
                machine_id,
                address,
                port: machine.port,
                user,
                key_pair,
            });
        }
    }
    let of_site = |host: SiteJumpHost| JumpHost {
        machine_id: None,
        address: host.address,
        port: host.port.unwrap_or(22),
        user: host.user,
        key_pair: Some(host.key_pair),
    };
    let reach = |(machine, server, is_stated): (DeployParameter, std::sync::Arc<Record>, bool)| {
        let sibling = gateways.get(&server.cloud).filter(|_| machine.floating_address.is_none() && !is_stated);
        DeployParameter { jump_host: site_jump_host(&server).map(of_site).or(sibling.cloned()), ..machine }
    };
    all.into_iter().map(reach).collect()
}

/// The power of each machine that exists.
pub fn power(inputs: &Inputs<'_>) -> Vec<ActualPower> {
    let one = |(name, machine): (&String, &Machine)| {
        let power = inputs.ledger.current(&machine.server)?.power()?;
        Some(ActualPower { name: name.clone(), server: machine.server.clone(), power })
    };
    inputs.plan.topology.machines.iter().filter_map(one).collect()
}

/// What a server's ports admit; none where that is not known, as with a borrowed group or no port security.
fn admitted(ledger: &Ledger, single_rules: &[Value], server: &Record) -> Option<Vec<Ingress>> {
    let ports = server.details.applied.texts("ports");
    let mut rules = Vec::new();
    for port in ports.iter().map(|port| ledger.with_id(port)) {
        let port = port.filter(|port| port.details.observed["port_security_enabled"] != false)?;
        for id in port.details.observed.texts("security_groups") {
            rules.extend(ledger.with_id(id)?.details.observed.items("security_group_rules").iter().cloned());
            rules.extend(single_rules.iter().filter(|rule| rule["security_group_id"] == id).cloned());
        }
    }
    let ingress = |rule: &Value| {
        let meaning = topology::kind::Rule::of(rule.as_object()?, "").body();
        let port = |name| u16::try_from(meaning.get(name)?.as_u64()?).ok();
        let source = meaning.given("remote_ip_prefix").unwrap_or("0.0.0.0/0").to_owned();
        (meaning["direction"] == "ingress" && meaning["ethertype"] == "IPv4").then(|| Ingress {
            protocol: meaning.given("protocol").map(str::to_owned),
            ports: port("port_range_min").zip(port("port_range_max")),
            source: meaning.pick(&["remote_group_id", "remote_address_group_id"]).is_empty().then_some(source),
        })
    };
    // Neutron gives a group's rules in no fixed order.
    (!ports.is_empty()).then(|| Vec::from_iter(rules.iter().filter_map(ingress).collect::<BTreeSet<_>>()))
}

/// What each machine admits, by its name.
pub fn ingress(topology: &Topology, ledger: &Ledger) -> BTreeMap<String, Vec<Ingress>> {
    let rules = ledger.all().into_iter().filter(|record| record.kind == Kind::SecurityGroupRule);
    let rules: Vec<_> = rules.map(|record| Value::clone(&record.details.observed)).collect();
    let each = |(name, machine): (&String, &Machine)| {
        Some((name.clone(), admitted(ledger, &rules, &*ledger.current(&machine.server)?)?))
    };
    topology.machines.iter().filter_map(each).collect()
}
