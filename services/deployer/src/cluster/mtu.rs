//! Fits the networks that a cluster gets to the machines' own.
//!
//! A cloud's tenant networks often carry less than Ethernet's 1,500 bytes. Docker assumes that much, so small replies
//! pass and large ones hang.

use anyhow::Context;
use serde_json::{Map, Value, json};

use super::Node;
use crate::run::{Run, all};
use crate::ssh::Program;

pub const ETHERNET: u32 = 1500;
const OPTION: &str = "com.docker.network.driver.mtu";

/// The least MTU among the nodes, and no more than Ethernet's.
pub async fn least(run: &Run<'_>, nodes: &[Node<'_>]) -> anyhow::Result<u32> {
    let mtus = all(nodes.iter().map(|node| of_node(run, node))).await?;
    Ok(mtus.into_iter().fold(ETHERNET, u32::min))
}

async fn of_node(run: &Run<'_>, node: &Node<'_>) -> anyhow::Result<u32> {
    let program = Program::system(include_str!("scripts/mtu.sh")).variable("ADDRESS", node.address.to_string());
    let printed = run.query(node.machine, &program).await?;
    let mtus = printed.split_whitespace().map(str::parse).collect::<Result<Vec<u32>, _>>();
    Ok(mtus.with_context(|| format!("{} gave no MTU", node.machine.name))?.into_iter().fold(ETHERNET, u32::min))
}

/// A second Compose file that gives `mtu` to each network of `compose` that states none. Docker takes the overlay's
/// own headers off that. None where Docker's default fits.
pub fn compose_override(compose: &str, mtu: u32) -> anyhow::Result<Option<String>> {
    if mtu >= ETHERNET {
        return Ok(None);
    }
    let budget = serde_saphyr::budget! { max_nodes: 200_000, max_total_scalar_bytes: 8 << 20 };
    let document: Value = serde_saphyr::from_str_with_options(compose, serde_saphyr::options! { budget: budget })
        .map_err(|error| anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default()))?;
    let mut networks = document["networks"].as_object().cloned().unwrap_or_default();
    networks.entry("default").or_insert(Value::Null);
    // A later file's network replaces the earlier one's whole, so each is repeated with all its settings.
    let fitted: Map<String, Value> =
        networks.into_iter().filter_map(|(name, network)| Some((name, with_mtu(network, mtu)?))).collect();
    let mut file = json!({"services": {}, "networks": fitted});
    if let Some(version) = document.get("version") {
        file["version"] = version.clone();
    }
    Ok(Some(file.to_string()))
}

fn with_mtu(mut network: Value, mtu: u32) -> Option<Value> {
    let is_map = |value: &Value| value.is_null() || value.is_object();
    let is_external = !network["external"].is_null() && network["external"] != false;
    let is_dockers = network["driver"].as_str().is_none_or(|driver| ["overlay", "bridge"].contains(&driver));
    let is_open = is_map(&network) && is_map(&network["driver_opts"]) && network["driver_opts"][OPTION].is_null();
    (is_open && is_dockers && !is_external).then(|| {
        network["driver_opts"][OPTION] = mtu.to_string().into();
        network
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_network_that_the_stack_makes_gets_the_mtu_unless_it_states_one() {
        let compose = "version: '3.8'\nnetworks:\n  back: {internal: true, driver_opts: {encrypted: ''}}\n  front:\n  \
                       site: {external: true}\n  own: {driver_opts: {com.docker.network.driver.mtu: 1200}}\n";
        let fitted: Value = serde_json::from_str(&compose_override(compose, 1442).unwrap().unwrap()).unwrap();
        let plain = json!({"driver_opts": {OPTION: "1442"}});
        let back = json!({"internal": true, "driver_opts": {"encrypted": "", OPTION: "1442"}});
        assert_eq!(fitted["networks"], json!({"back": back, "front": plain, "default": plain}));
        assert_eq!(fitted["version"], "3.8");
        assert_eq!(compose_override(compose, 1500).unwrap(), None);
    }
}
