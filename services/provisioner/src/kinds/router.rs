//! Routers, and their gateways, interfaces and routes.

use async_trait::async_trait;
use openstack::{Api, Class};
use serde_json::{Value, json};
use topology::Kind;
use topology::diff::Difference;
use topology::kind::Values;

use super::rest::Rest;
use super::{Desired, Draft, Driver, changed, require_one_of};
use crate::cloud::{Site, View};
use crate::facts::CloudFacts;
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;
use crate::ledger::{Ledger, Record};

const ROUTERS: Rest = Rest::new(Kind::Router);
const GATEWAY: &str = "external_gateway_info";

/// The ports that join a router to subnets, whether it is plain, distributed or highly available.
async fn interface_ports(view: &View<'_>, router: &str) -> Result<Vec<Value>> {
    let owners =
        ["network:router_interface", "network:router_interface_distributed", "network:ha_router_replicated_interface"];
    let mut ports = view.ports_of(router).await?;
    ports.retain(|port| owners.contains(&port.text("device_owner")));
    Ok(ports)
}

fn route_id(router: &str, route: &Value) -> Option<String> {
    let mut values = route.pick(&["destination", "nexthop"]);
    values.insert("router_id".into(), router.into());
    Kind::Route.spec().natural_id(&values)
}

/// The ids under which a port could be a declared interface.
fn interface_ids(router: &str, port: &Value) -> Vec<String> {
    let by_subnet = port.items("fixed_ips").iter().map(|ip| format!("{router}:subnet_id={}", ip.text("subnet_id")));
    by_subnet.chain([format!("{router}:port_id={}", port.text("id"))]).collect()
}

async fn act(site: &Site, router: &str, action: &str, body: &Value) -> Result<Value> {
    Ok(site.client.urgently().put_once(Api::Network, &format!("routers/{router}/{action}"), body).await?)
}

/// Adds or removes one route, leaving the router's others as they are.
async fn edit_routes(site: &Site, router: &str, route: &Value, action: &str) -> Result<()> {
    site.read_extensions().await?;
    if site.has_extension("extraroute-atomic")? {
        return act(site, router, action, &json!({"router": {"routes": [route]}})).await.map(drop);
    }
    let _alone = site.routes.lock().await;
    let now = site.client.get(Api::Network, &ROUTERS.at(router)).await?;
    let mut routes: Vec<_> = now["router"].items("routes").iter().filter(|other| *other != route).collect();
    routes.extend((action == "add_extraroutes").then_some(route));
    site.client.put_once(Api::Network, &ROUTERS.at(router), &json!({"router": {"routes": routes}})).await?;
    Ok(())
}

pub struct Router;

impl Router {
    /// The routes and the interface ports that no resource of the provision stands for.
    fn undeclared<'a>(ledger: &Ledger, router: &'a Value) -> (Vec<&'a Value>, Vec<&'a Value>) {
        let id = router.text("id");
        let is_known = |id: &String| ledger.with_id(id).is_some();
        let routes = router.items("routes").iter().filter(|route| !route_id(id, route).iter().any(is_known));
        let ports = router.items("interfaces").iter().filter(|port| !interface_ids(id, port).iter().any(is_known));
        (routes.collect(), ports.collect())
    }
}

#[async_trait]
impl Driver for Router {
    fn kind(&self) -> Kind {
        Kind::Router
    }

    fn unrecorded_relations(&self, ledger: &Ledger, object: &Value) -> Vec<(Kind, Values)> {
        let addresses = Self::undeclared(ledger, object).1.into_iter().flat_map(|port| port.items("fixed_ips"));
        let interface = |address: &Value| {
            let mut values = address.pick(&["subnet_id"]);
            values.insert("router_id".into(), object["id"].clone());
            (Kind::RouterInterface, values)
        };
        addresses.map(interface).collect()
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        // Only administrators may send or see `ha` and `distributed`, even as false.
        for flag in ["exclusive", "ha", "distributed"] {
            if draft.wanted.values.get(flag) == Some(&json!(false)) {
                draft.wanted.values.remove(flag);
            }
        }
        Ok(())
    }

    fn has_ports(&self) -> bool {
        true
    }

    /// Neutron keeps a gateway for as long as a floating address is reached through it.
    fn is_blocked_by(&self, router: &Record, changes: &[Difference], other: &Record) -> bool {
        let on_gateway = match other.kind {
            Kind::RouterGateway => other.details.applied.text("router_id"),
            Kind::FloatingIp | Kind::FloatingIpAssociation => other.details.observed.text("router_id"),
            _ => return false,
        };
        on_gateway == router.id() && changed(changes, GATEWAY)
    }

    async fn enrich(&self, view: &View<'_>, object: &mut Value, _: &Values) -> Result<()> {
        let ports = interface_ports(view, object.text("id")).await?;
        object["interfaces"] = ports.iter().map(|port| Value::from(port.pick(&["id", "fixed_ips"]))).collect();
        Ok(())
    }

    fn actual(&self, cloud: &CloudFacts, object: &Value, _: &Values, _: &Values) -> Values {
        let mut fields = ROUTERS.unmarked(object);
        let exclusive = match Self::undeclared(&cloud.ledger, object) {
            (routes, ports) if routes.is_empty() && ports.is_empty() => json!(true),
            (routes, ports) => json!({"undeclared routes": routes, "undeclared interfaces": ports}),
        };
        fields.insert("exclusive".into(), exclusive);
        fields
    }

    async fn translate(&self, _: &Site, fields: &mut Values, _: &Desired<'_>) -> Result<()> {
        fields.remove("exclusive");
        Ok(())
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let id = object.text("id");
        if changed(changes, "exclusive") {
            let (routes, ports) = Self::undeclared(&site.ledger, object);
            for route in routes {
                edit_routes(site, id, route, "remove_extraroutes").await?;
            }
            for port in ports {
                act(site, id, "remove_router_interface", &json!({"port_id": port["id"]})).await.or_gone()?;
            }
        }
        let mut fields = ROUTERS.fields_to_update(changes, desired);
        fields.remove("exclusive");
        if let Some(gateway) = fields.get_mut(GATEWAY).filter(|gateway| gateway.is_null()) {
            *gateway = json!({});
        }
        ROUTERS.update(site, object, fields).await.map(|()| None)
    }

    async fn holders(&self, view: &View<'_>, object: &Value) -> Result<Vec<(Kind, Value)>> {
        Ok(interface_ports(view, object.text("id")).await?.into_iter().map(|port| (Kind::Port, port)).collect())
    }
}

/// Its id is `<router>:<network>`.
pub struct Gateway;

#[async_trait]
impl Driver for Gateway {
    fn kind(&self) -> Kind {
        Kind::RouterGateway
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        let (router, network) = id.split_once(':').unwrap_or_default();
        let found = ROUTERS.read(view, router).await?.filter(|found| found[GATEWAY]["network_id"] == network);
        Ok(found.map(|_| json!({"id": id, "router_id": router, "network_id": network})))
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let router = desired.values.text("router_id");
        let now = ROUTERS.read(&site.view(), router).await?.unwrap_or_default();
        let is_ours = site.ledger.with_id(router).is_some_and(|record| !record.borrowed);
        if let Some(other) = now[GATEWAY].given("network_id").filter(|_| !is_ours) {
            return Err(Fault::refused(format!("the router {router} already has a gateway, on the network {other}")));
        }
        let body = json!({"router": {GATEWAY: desired.values.pick(&["network_id"])}});
        site.client.put_once(Api::Network, &ROUTERS.at(router), &body).await?;
        Ok(desired.values.clone().into())
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let body = json!({"router": {GATEWAY: {}}});
        site.client.put(Api::Network, &ROUTERS.at(object.text("router_id")), &body).await.or_gone().map(drop)
    }
}

/// Its id is `<router>:subnet_id=<subnet>` or `<router>:port_id=<port>`.
pub struct Interface;

impl Interface {
    /// The router, and the body that names the subnet or port.
    fn parts(id: &str) -> (&str, Value) {
        let (router, rest) = id.split_once(':').unwrap_or_default();
        let (key, value) = rest.split_once('=').unwrap_or_default();
        (router, json!({key: value}))
    }
}

#[async_trait]
impl Driver for Interface {
    fn kind(&self) -> Kind {
        Kind::RouterInterface
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        require_one_of(draft.wanted, ["subnet_id", "port_id"])
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        let (router, mut object) = Self::parts(id);
        let ports = interface_ports(view, router).await?;
        let is_there = ports.iter().any(|port| interface_ids(router, port).iter().any(|other| other == id));
        (object["id"], object["router_id"]) = (id.into(), router.into());
        Ok(is_there.then_some(object))
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let body = desired.values.pick(&["subnet_id", "port_id"]).into();
        act(site, desired.values.text("router_id"), "add_router_interface", &body).await?;
        Ok(desired.values.clone().into())
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let (router, body) = Self::parts(object.text("id"));
        act(site, router, "remove_router_interface", &body).await.or_gone().map(drop)
    }
}

/// Its id is `<router> <destination> via <next hop>`.
pub struct Route;

#[async_trait]
impl Driver for Route {
    fn kind(&self) -> Kind {
        Kind::Route
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        let (router, _) = id.split_once(' ').unwrap_or_default();
        let found = ROUTERS.read(view, router).await?.unwrap_or_default();
        let route = found.items("routes").iter().find(|route| route_id(router, route).is_some_and(|other| other == id));
        Ok(route.map(|route| {
            json!({"id": id, "router_id": router, "destination": route["destination"], "nexthop": route["nexthop"]})
        }))
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let route = desired.values.pick(&["destination", "nexthop"]).into();
        edit_routes(site, desired.values.text("router_id"), &route, "add_extraroutes").await?;
        Ok(desired.values.clone().into())
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let route = object.pick(&["destination", "nexthop"]).into();
        match edit_routes(site, object.text("router_id"), &route, "remove_extraroutes").await {
            Err(fault) if fault.class == Class::NotFound => Ok(()),
            result => result,
        }
    }
}
