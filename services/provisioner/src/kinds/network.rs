//! Networks, subnets and ports.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use openstack::Api;
use serde_json::{Value, json};
use shared_models::ResourceState;
use topology::Kind;
use topology::diff::Difference;
use topology::kind::{Target, Values};

use super::rest::Rest;
use super::{Desired, Draft, Driver, changed, delete_at, is_set, links, names};
use crate::cloud::{Site, View};
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::{Ledger, Record};

const NETWORKS: Rest = Rest::new(Kind::Network);
const PORTS: Rest = Rest::new(Kind::Port);
/// How long Nova may take to detach a port.
const DETACH_TIMEOUT: Duration = Duration::from_secs(180);

/// The ports on a network, but for those that Neutron removes by itself.
async fn blocking_ports(view: &View<'_>, network: &str) -> Result<Vec<(Kind, Value)>> {
    let ports = view.filtered("ports", "network_id", network).await?.into_iter();
    let blocks = |port: &Value| !matches!(port.text("device_owner"), "network:dhcp" | "network:distributed");
    Ok(ports.filter(blocks).map(|port| (Kind::Port, port)).collect())
}

/// Drops `port_security_enabled`, with a warning, on a cloud that has no such thing.
fn check_port_security(cloud: &CloudFacts, draft: &mut Draft<'_>) -> Result<()> {
    if draft.wanted.values.contains_key("port_security_enabled") && !cloud.has_extension("port-security")? {
        draft.wanted.values.remove("port_security_enabled");
        draft.warnings.push("the cloud cannot switch port security, so that setting has no effect".into());
    }
    Ok(())
}

/// Turns `default`, which a cleared list of security groups holds, into that group's id.
pub(super) async fn resolve_default_group(site: &Site, groups: &mut Value, values: &Values) -> Result<()> {
    if *groups == json!(["default"]) {
        let project = values.given("project_id").unwrap_or(&site.project);
        let target = Target::Kind(Kind::SecurityGroup);
        names::candidates(site, target, "default").await?;
        *groups = json!([site.resolve(target, "default", project, None)?]);
    }
    Ok(())
}

pub struct Network;

#[async_trait]
impl Driver for Network {
    fn kind(&self) -> Kind {
        Kind::Network
    }

    fn complete(&self, cloud: &CloudFacts, mut draft: Draft<'_>) -> Result<()> {
        check_port_security(cloud, &mut draft)
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        // Neutron takes a network's subnets along, which only those of ours that are on their way out may be.
        let now = site.read_together(Kind::Network, object.text("id")).await?.unwrap_or_default();
        match now.texts("subnets").into_iter().find(|id| !site.ledger.is_left_to_parent(id)) {
            Some(subnet) => Err(Fault::in_use(format!("the subnet {subnet} is still on it"))),
            None => NETWORKS.delete(site, object).await,
        }
    }

    async fn holders(&self, view: &View<'_>, object: &Value) -> Result<Vec<(Kind, Value)>> {
        let subnets = view.filtered("subnets", "network_id", object.text("id")).await?;
        let mut holders = blocking_ports(view, object.text("id")).await?;
        holders.extend(subnets.into_iter().map(|subnet| (Kind::Subnet, subnet)));
        Ok(holders)
    }
}

pub struct Subnet;

#[async_trait]
impl Driver for Subnet {
    fn kind(&self) -> Kind {
        Kind::Subnet
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        if !is_set(draft.wanted, "cidr") && !is_set(draft.wanted, "subnetpool_id") {
            return Err(Fault::refused("needs `cidr` or `subnetpool_id`"));
        }
        if !is_set(draft.wanted, "ip_version") {
            let version = if draft.wanted.values.text("cidr").contains(':') { 6 } else { 4 };
            draft.wanted.values.insert("ip_version".into(), version.into());
        }
        Ok(())
    }

    async fn translate(&self, _: &Site, fields: &mut Values, _: &Desired<'_>) -> Result<()> {
        if let Some(gateway) = fields.get_mut("gateway_ip").filter(|gateway| **gateway == "") {
            *gateway = Value::Null;
        }
        Ok(())
    }

    async fn holders(&self, view: &View<'_>, object: &Value) -> Result<Vec<(Kind, Value)>> {
        let mut ports = blocking_ports(view, object.text("network_id")).await?;
        ports.retain(|(_, port)| port.items("fixed_ips").iter().any(|fixed| fixed["subnet_id"] == object["id"]));
        Ok(ports)
    }
}

pub struct Port;

#[async_trait]
impl Driver for Port {
    fn kind(&self) -> Kind {
        Kind::Port
    }

    fn check_links(&self, cloud: &CloudFacts, record: &Record) -> Result<()> {
        links::check(cloud, record)
    }

    fn part_of<'a>(&self, object: &'a Value) -> Option<&'a str> {
        object.given("device_id")
    }

    fn complete(&self, cloud: &CloudFacts, mut draft: Draft<'_>) -> Result<()> {
        check_port_security(cloud, &mut draft)?;
        let wanted = draft.wanted;
        // Neutron refuses to switch port security off unless the groups go in the same request.
        if wanted.values.get("port_security_enabled") == Some(&json!(false)) && !is_set(wanted, "security_groups") {
            wanted.values.insert("security_groups".into(), json!([]));
        }
        if is_set(wanted, "network_id") {
            return Ok(());
        }
        if wanted.unknown.contains("fixed_ips") {
            wanted.unknown.insert("network_id".into());
            return Ok(());
        }
        let subnet = wanted.values.items("fixed_ips").iter().find_map(|fixed| fixed.given("subnet_id"));
        let subnet = subnet.ok_or_else(|| Fault::refused("needs `network_id`, or a subnet in `fixed_ips`"))?;
        let network = match cloud.ledger.with_id(subnet) {
            Some(record) => record.details.observed["network_id"].clone(),
            None => cloud.find(Target::Kind(Kind::Subnet), subnet, &cloud.project)?["network_id"].take(),
        };
        wanted.values.insert("network_id".into(), network);
        Ok(())
    }

    /// Neutron leaves a floating address bound to a fixed one that its port has given up.
    fn unbinds(&self, ledger: &Ledger, port: &Record, changes: &[Difference], wanted: &Values) -> Vec<Arc<Record>> {
        if !changed(changes, "fixed_ips") {
            return Vec::new();
        }
        let stays = |held: &&Value| {
            wanted.items("fixed_ips").iter().any(|wanted| match wanted.given("ip_address") {
                Some(address) => held["ip_address"] == address,
                None => wanted["subnet_id"] == held["subnet_id"],
            })
        };
        let held = port.details.observed.items("fixed_ips");
        let kept: Vec<_> = held.iter().filter(stays).map(|fixed| &fixed["ip_address"]).collect();
        let mut bindings = ledger.bindings(port.id());
        bindings.retain(|binding| !kept.contains(&&binding.details.observed["fixed_ip_address"]));
        bindings
    }

    async fn translate(&self, site: &Site, fields: &mut Values, desired: &Desired<'_>) -> Result<()> {
        match fields.get_mut("security_groups") {
            Some(groups) => resolve_default_group(site, groups, desired.values).await,
            None => Ok(()),
        }
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let (id, device) = (object.text("id"), object.text("device_id"));
        // Neutron would delete it from under any server.
        if let Some((_, server)) = self.holders(&site.view(), object).await?.first() {
            return Err(Fault::in_use(format!("the server {} uses it", server.text("id"))));
        }
        let server = site.ledger.with_id(device).filter(|record| record.kind == Kind::Server);
        // A server that stays has to hear from Nova that its interface goes.
        if server.is_some_and(|server| server.state == ResourceState::Ready) {
            delete_at(&site.client, Api::Compute, &format!("servers/{device}/os-interface/{id}")).await?;
            // Nova detaches in the background, and some clouds refuse to delete a port that is still bound.
            site.wait(Kind::Port, id, DETACH_TIMEOUT, |port| port["device_id"] != device).await?;
        }
        PORTS.delete(site, object).await
    }

    async fn holders(&self, view: &View<'_>, object: &Value) -> Result<Vec<(Kind, Value)>> {
        let device = object.text("device_id");
        let is_ours = view.ledger.with_id(device).map_or(view.ledger.has_known(device), |server| !server.borrowed);
        if is_ours || !object.text("device_owner").starts_with("compute:") {
            return Ok(Vec::new());
        }
        let server = super::driver(Kind::Server).read(view, device).await?;
        Ok(server.into_iter().map(|server| (Kind::Server, server)).collect())
    }
}
