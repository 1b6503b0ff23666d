//! Routers: their gateways, interfaces and routes.

use serde_json::{Value, json};

use super::{Collection, Edit, FLOATING_IP, NETWORK, PORT, SUBNET, address, bad_request, port, revise, visible};
use crate::api::{Caller, Failure, Fields, Reply, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, Row};

pub const ROUTER: Kind = Kind::new("router", "Router", &["tenant_id", "name", "description", "tags"]);

const GATEWAY: &str = "network:router_gateway";

pub(super) const COLLECTION: Collection = Collection {
    kind: ROUTER,
    singular: "router",
    defaults: || {
        json!({
            "name": "", "status": "ACTIVE", "admin_state_up": true, "external_gateway_info": null, "routes": [],
            "ha": false, "distributed": false, "availability_zone_hints": [], "availability_zones": [], "flavor_id": null,
        })
    },
    mutable: "name admin_state_up external_gateway_info routes ha distributed",
    fixed: "availability_zone_hints",
    privileged: "ha distributed",
    complete,
    dismantle,
};

fn ports(cloud: &Cloud, router: &Value) -> Vec<Row> {
    cloud.store.find(PORT, "device_id", router.id())
}

fn complete(cloud: &mut Cloud, edit: &Edit, router: &mut Value) -> Result<()> {
    if edit.old.is_none() && edit.sets("routes") {
        return Err(Failure::invalid("Attribute 'routes' not allowed in POST"));
    }
    if edit.sets("external_gateway_info") {
        router["external_gateway_info"] = set_gateway(cloud, edit, router)?;
    }
    if edit.sets("routes") { check_routes(cloud, router, router.items("routes")) } else { Ok(()) }
}

fn set_gateway(cloud: &mut Cloud, edit: &Edit, router: &Value) -> Result<Value> {
    let wanted = &router["external_gateway_info"];
    wanted.only("network_id enable_snat external_fixed_ips")?;
    if wanted["enable_snat"] == false
        || (wanted.get("enable_snat").is_some() && edit.old.is_some())
        || wanted.get("external_fixed_ips").is_some()
    {
        edit.caller.require_admin("router:external_gateway_info:enable_snat or external_fixed_ips")?;
    }
    let mut current = ports(cloud, router).into_iter().find(|port| port["device_owner"] == GATEWAY);
    if let Some(old) =
        current.take_if(|port| port["network_id"] != wanted["network_id"] || wanted.get("external_fixed_ips").is_some())
    {
        if old["network_id"] != wanted["network_id"] && cloud.store.count(FLOATING_IP, "router_id", router.id()) > 0 {
            let message = format!(
                "Gateway cannot be updated for router {}, since a gateway to external network {} is required by one or more floating IPs.",
                router.id(),
                old.text("network_id")
            );
            return Err(Failure::conflict("RouterExternalGatewayInUseByFloatingIp", message));
        }
        cloud.store.remove(PORT, old.id());
    }
    let Some(network) = wanted.given("network_id") else { return Ok(Value::Null) };
    if !visible(cloud, edit.caller, NETWORK, network)?.flag("router:external") {
        return Err(bad_request(format!("Bad router request: Network {network} is not an external network.")));
    }
    let port = match current {
        Some(port) => port,
        None => {
            for subnet in cloud.store.find(SUBNET, "network_id", network) {
                check_no_overlap(cloud, router, &subnet)?;
            }
            let mut asked = json!({"network_id": network, "device_id": router.id(), "device_owner": GATEWAY});
            if !wanted.items("external_fixed_ips").is_empty() {
                asked["fixed_ips"] = wanted["external_fixed_ips"].clone();
            }
            port::create_internal(cloud, "", &asked)?
        }
    };
    Ok(
        json!({"network_id": network, "external_fixed_ips": port["fixed_ips"], "enable_snat": wanted["enable_snat"] != false}),
    )
}

fn attached_subnets(cloud: &Cloud, router: &Value) -> Vec<Row> {
    let ports = ports(cloud, router);
    ports
        .iter()
        .flat_map(|port| port.items("fixed_ips"))
        .filter_map(|fixed| cloud.store.get(SUBNET, fixed.text("subnet_id")))
        .collect()
}

fn check_no_overlap(cloud: &Cloud, router: &Value, subnet: &Value) -> Result<()> {
    let range = address::parse_range(subnet.text("cidr"))?;
    for other in attached_subnets(cloud, router) {
        if other.id() == subnet.id() {
            return Err(bad_request(format!(
                "Bad router request: Router already has a port on subnet {}.",
                subnet.id()
            )));
        }
        if address::overlap(range, address::parse_range(other.text("cidr"))?) {
            let message = format!(
                "Bad router request: Cidr {range} of subnet {} overlaps with cidr {} of subnet {}.",
                subnet.id(),
                other.text("cidr"),
                other.id()
            );
            return Err(bad_request(message));
        }
    }
    Ok(())
}

fn check_routes(cloud: &Cloud, router: &Value, routes: &[Value]) -> Result<()> {
    let (subnets, ports) = (attached_subnets(cloud, router), ports(cloud, router));
    for (index, route) in routes.iter().enumerate() {
        let nexthop = route.text("nexthop");
        address::parse_range(route.text("destination"))?;
        address::parse(nexthop)?;
        let reason = if routes[..index].contains(route) {
            return Err(Failure::invalid(format!("Invalid input for routes. Reason: Duplicate hostroute {route}.")));
        } else if !subnets.iter().any(|subnet| address::holds(subnet, nexthop)) {
            "the nexthop is not connected with router"
        } else if ports.iter().flat_map(|port| port.items("fixed_ips")).any(|fixed| fixed["ip_address"] == nexthop) {
            "the nexthop is used by router"
        } else {
            continue;
        };
        return Err(Failure::new(400, "InvalidRoutes", format!("Invalid format for routes: {route}, {reason}")));
    }
    Ok(())
}

fn dismantle(cloud: &mut Cloud, router: &Value) -> Result<()> {
    if ports(cloud, router).iter().any(|port| port["device_owner"] != GATEWAY) {
        return Err(Failure::conflict("RouterInUse", format!("Router {} still has ports", router.id())));
    }
    cloud.store.remove_all(PORT, "device_id", router.id());
    Ok(())
}

pub(super) fn act(cloud: &mut Cloud, caller: &Caller, router: &Value, action: &str, body: &Value) -> Result {
    let port = match action {
        "add_router_interface" => add_interface(cloud, caller, router, body)?,
        "remove_router_interface" => remove_interface(cloud, router, body)?,
        "add_extraroutes" | "remove_extraroutes" => {
            let named = body["router"].items("routes");
            let mut routes: Vec<_> =
                router.items("routes").iter().filter(|route| !named.contains(route)).cloned().collect();
            if action == "add_extraroutes" {
                check_routes(cloud, router, named)?;
                routes.extend_from_slice(named);
            }
            revise(cloud, ROUTER, router.id(), json!({"routes": routes}));
            return Ok(Reply::ok(
                json!({"router": COLLECTION.show(cloud, caller, &*cloud.get(ROUTER, router.id())?, &[])}),
            ));
        }
        _ => return Err(Failure::no_route()),
    };
    revise(cloud, ROUTER, router.id(), json!({}));
    Ok(Reply::ok(json!({
        "id": router.id(), "tenant_id": router["tenant_id"], "port_id": port.id(), "network_id": port["network_id"],
        "subnet_id": port["_subnets"][0], "subnet_ids": port["_subnets"],
    })))
}

fn add_interface(cloud: &mut Cloud, caller: &Caller, router: &Value, body: &Value) -> Result<Row> {
    let owner = match (router.flag("distributed"), router.flag("ha")) {
        (true, _) => "network:router_interface_distributed",
        (_, true) => "network:ha_router_replicated_interface",
        _ => "network:router_interface",
    };
    let port = match (body.given("subnet_id"), body.given("port_id")) {
        (Some(subnet), None) => {
            let subnet = visible(cloud, caller, SUBNET, subnet)?;
            let no_gateway = || bad_request("Bad router request: Subnet for router interface must have a gateway IP.");
            let fixed =
                json!({"subnet_id": subnet.id(), "ip_address": subnet.given("gateway_ip").ok_or_else(no_gateway)?});
            check_no_overlap(cloud, router, &subnet)?;
            cloud.reserve(router.text("tenant_id"), "port", 1)?;
            let asked = json!({"network_id": subnet["network_id"], "fixed_ips": [fixed], "device_owner": owner});
            port::create_internal(cloud, router.text("tenant_id"), &asked)?
        }
        (None, Some(port)) => {
            let port = visible(cloud, caller, PORT, port)?;
            if let Some(device) = port.given("device_id") {
                let message = format!(
                    "Unable to complete operation on port {}. Port already has an attached device {device}.",
                    port.id()
                );
                return Err(Failure::conflict("PortInUse", message));
            }
            if port.items("fixed_ips").is_empty() {
                return Err(bad_request("Bad router request: Router port must have at least one fixed IP."));
            }
            for fixed in port.items("fixed_ips") {
                check_no_overlap(cloud, router, &*cloud.get(SUBNET, fixed.text("subnet_id"))?)?;
            }
            port
        }
        _ => return Err(bad_request("Bad router request: Either subnet_id or port_id must be specified.")),
    };
    revise(
        cloud,
        PORT,
        port.id(),
        json!({"device_id": router.id(), "device_owner": owner, "_router_of": port["_subnets"]}),
    );
    Ok(port)
}

/// The port goes too, even one that the user made.
fn remove_interface(cloud: &mut Cloud, router: &Value, body: &Value) -> Result<Row> {
    let id = router.id();
    let mut interfaces = ports(cloud, router).into_iter().filter(|port| port["device_owner"] != GATEWAY);
    let port = match (body.given("port_id"), body.given("subnet_id")) {
        (Some(wanted), _) => interfaces.find(|port| port.id() == wanted).ok_or_else(|| {
            Failure::new(
                404,
                "RouterInterfaceNotFound",
                format!("Router {id} does not have an interface with id {wanted}"),
            )
        })?,
        (None, Some(subnet)) => {
            cloud.get(SUBNET, subnet)?;
            interfaces.find(|port| port.items("_subnets").contains(&json!(subnet))).ok_or_else(|| {
                Failure::new(
                    404,
                    "RouterInterfaceNotFoundForSubnet",
                    format!("Router {id} has no interface on subnet {subnet}"),
                )
            })?
        }
        (None, None) => return Err(bad_request("Bad router request: Either subnet_id or port_id must be specified.")),
    };
    for fixed in port.items("fixed_ips") {
        let subnet = cloud.get(SUBNET, fixed.text("subnet_id"))?;
        let in_use = |kind, by| {
            let message = format!(
                "Router interface for subnet {} on router {id} cannot be deleted, as it is required by one or more {by}.",
                subnet.id()
            );
            Err(Failure::conflict(kind, message))
        };
        if cloud
            .store
            .having(FLOATING_IP, "router_id", id)
            .any(|floating| address::holds(&subnet, floating.text("fixed_ip_address")))
        {
            return in_use("RouterInterfaceInUseByFloatingIP", "floating IPs");
        }
        if router.items("routes").iter().any(|route| address::holds(&subnet, route.text("nexthop"))) {
            return in_use("RouterInterfaceInUseByRoute", "routes");
        }
    }
    cloud.store.remove(PORT, port.id());
    Ok(port)
}
