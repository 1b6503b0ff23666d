//! The variables and the group that the Infrastructure Manager gives its playbooks.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use shared_models::DeployParameter;
use shared_models::internal::ProvisionAccess;
use topology::software::HostName;

use crate::software::field;

/// Adds them to an inventory, for the machines to which the plan gives host names.
pub fn add_variables(inventory: &mut Value, access: &ProvisionAccess) {
    let names: BTreeMap<String, HostName> = field(access, "names");
    let Some(master) = names.values().min_by_key(|name| (!name.is_public, name.number)) else { return };
    let machines: BTreeMap<_, _> = access.provision.deploy_parameters.iter().map(|it| (&*it.name, it)).collect();
    let mut shared = name_variables("IM_MASTER", &master.private);
    shared.insert("IM_INFRASTRUCTURE_ID".to_owned(), json!(access.provision.object.id));
    let mut members = Map::new();
    for (host, variables) in inventory["all"]["hosts"].as_object_mut().into_iter().flatten() {
        let machine = variables["runnel_machine"].as_str().and_then(|name| machines.get(name));
        let Some((machine, name)) = machine.and_then(|machine| Some((machine, names.get(&machine.name)?))) else {
            continue;
        };
        extend(variables, machine_variables(machine, name));
        members.insert(host.clone(), Value::Null);
        let node = machine.node.to_uppercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let count = shared.entry(format!("IM_{node}_NUM_VMS")).or_insert(json!(0));
        *count = json!(count.as_u64().unwrap_or_default() + 1);
    }
    extend(&mut inventory["all"]["vars"], shared);
    inventory["all"]["children"]["allnowindows"]["hosts"] = members.into();
}

fn extend(variables: &mut Value, more: Map<String, Value>) {
    if let Value::Object(variables) = variables {
        variables.extend(more);
    }
}

fn name_variables(prefix: &str, full_name: &str) -> Map<String, Value> {
    let (host, domain) = full_name.split_once('.').unwrap_or((full_name, ""));
    let each = [("HOSTNAME", host), ("DOMAIN", domain), ("FQDN", full_name)];
    each.into_iter().map(|(part, value)| (format!("{prefix}_{part}"), value.into())).collect()
}

fn machine_variables(machine: &DeployParameter, name: &HostName) -> Map<String, Value> {
    let (private, public) = (machine.fixed_addresses.first(), public_address(machine, name));
    let known = [
        ("IM_NODE_PRIVATE_IP", json!(private)),
        ("IM_NODE_PUBLIC_IP", json!(public)),
        ("IM_NODE_NET_0_IP", json!(private)),
        ("IM_NODE_NET_1_IP", json!(public)),
        ("IM_NODE_NUM", json!(name.number)),
        ("IM_NODE_VMID", json!(machine.server_id)),
        ("IM_NODE_USER", json!(machine.user)),
        ("IM_NODE_CLOUD_TYPE", json!("OpenStack")),
    ];
    let mut variables = name_variables("IM_NODE", &name.private);
    variables.extend(name_variables("IM_NODE_NET_0", &name.private));
    variables.extend(name.public.iter().flat_map(|public| name_variables("IM_NODE_NET_1", public)));
    variables.extend(known.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)));
    variables
}

/// Where a site has no floating addresses, a public machine is reached at its fixed one.
pub fn public_address<'m>(machine: &'m DeployParameter, name: &HostName) -> Option<&'m String> {
    machine.floating_address.as_ref().or(machine.fixed_addresses.first().filter(|_| name.is_public))
}
