//! Floating addresses and their bindings. An unbound address that the project holds is never picked up.

use std::time::Duration;

use async_trait::async_trait;
use openstack::Api;
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;

use super::rest::Rest;
use super::{Desired, Draft, Driver, is_set, require_one_of};
use crate::cloud::{Site, View, object_in};
use crate::facts::CloudFacts;
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;

const FLOATING_IPS: Rest = Rest::new(Kind::FloatingIp);

/// The port that these attributes bind an address to, or null.
async fn port_to_bind(site: &Site, values: &Values) -> Result<Value> {
    let Some(server) = values.given("server_id") else { return Ok(json!(values.given("port_id"))) };
    if let Some(port) =
        site.ledger.with_id(server).and_then(|ours| ours.details.applied.items("ports").first().cloned())
    {
        return Ok(port);
    }
    let ports = site.view().ports_of(server).await?;
    let first = ports.iter().min_by_key(|port| (port.text("created_at"), port.text("id")));
    first.map(|port| port["id"].clone()).ok_or_else(|| Fault::refused(format!("the server {server} has no port")))
}

async fn is_on_server(view: &View<'_>, address: &Value, server: &str) -> Result<bool> {
    Ok(view.ports_of(server).await?.iter().any(|port| port["id"] == address["port_id"]))
}

async fn unbind(site: &Site, id: &str) -> Result<()> {
    let unbound = json!({"floatingip": {"port_id": null}});
    site.client.put(Api::Network, &FLOATING_IPS.at(id), &unbound).await.or_gone().map(drop)
}

pub struct FloatingIp;

#[async_trait]
impl Driver for FloatingIp {
    fn kind(&self) -> Kind {
        Kind::FloatingIp
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        if is_set(draft.wanted, "port_id") { require_one_of(draft.wanted, ["port_id", "server_id"]) } else { Ok(()) }
    }

    async fn enrich(&self, view: &View<'_>, object: &mut Value, applied: &Values) -> Result<()> {
        if let Some(server) = applied.given("server_id") {
            object["server_id"] = json!(is_on_server(view, object, server).await?.then_some(server));
        }
        Ok(())
    }

    async fn translate(&self, site: &Site, fields: &mut Values, desired: &Desired<'_>) -> Result<()> {
        if ["server_id", "port_id", "fixed_ip_address"].iter().any(|name| fields.contains_key(*name)) {
            fields.remove("server_id");
            fields.insert("port_id".into(), port_to_bind(site, desired.values).await?);
            fields.extend(desired.values.pick(&["fixed_ip_address"]));
        }
        Ok(())
    }

    fn can_release(&self) -> bool {
        true
    }

    async fn release(&self, site: &Site, id: &str, _: &Values, _: Duration) -> Result<()> {
        unbind(site, id).await
    }
}

/// Its id is `<floating ip>:port_id=<port>` or `<floating ip>:server_id=<server>`.
pub struct Association;

impl Association {
    fn describe(id: &str, address: &Value) -> Value {
        let mut object = address.pick(&["floating_ip_address", "fixed_ip_address", "port_id"]);
        object.extend([("id".to_owned(), id.into()), ("floatingip_id".to_owned(), address["id"].clone())]);
        object.into()
    }
}

#[async_trait]
impl Driver for Association {
    fn kind(&self) -> Kind {
        Kind::FloatingIpAssociation
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        require_one_of(draft.wanted, ["port_id", "server_id"])
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        let (floating, target) = id.split_once(':').unwrap_or_default();
        let Some(address) = FLOATING_IPS.read(view, floating).await? else { return Ok(None) };
        let is_bound = match target.split_once('=').unwrap_or_default() {
            ("server_id", server) => is_on_server(view, &address, server).await?,
            (_, port) => address["port_id"] == port,
        };
        Ok(is_bound.then(|| Self::describe(id, &address)))
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let id = desired.values.text("floatingip_id");
        if site.ledger.with_id(id).is_none_or(|record| record.borrowed) {
            let address = FLOATING_IPS.read(&site.view(), id).await?.unwrap_or_default();
            if let Some(port) = address.given("port_id").filter(|port| site.ledger.with_id(port).is_none()) {
                let address = address.text("floating_ip_address");
                return Err(Fault::refused(format!("{address} is borrowed, and in use by the port {port}")));
            }
        }
        let mut fields = desired.values.pick(&["fixed_ip_address"]);
        fields.insert("port_id".into(), port_to_bind(site, desired.values).await?);
        let reply = site.client.put_once(Api::Network, &FLOATING_IPS.at(id), &json!({"floatingip": fields})).await?;
        Ok(Self::describe("", &object_in(reply, "floatingip")?))
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        // By now a successor may have bound the address elsewhere, and that binding is to stay.
        match self.read(&site.view(), object.text("id")).await? {
            Some(binding) => unbind(site, binding.text("floatingip_id")).await,
            None => Ok(()),
        }
    }
}
