//! Octavia. Every write to a balancer or to one of its descendants locks the balancer until it is carried out.

use serde_json::{Value, json};

use super::Table;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result, Service, among};
use crate::cloud::Cloud;
use crate::network::{self, NETWORK, PORT, SUBNET};
use crate::quota;
use crate::store::{Kind, Row, public};

const LINKS: &[&str] = &["tenant_id", "_balancer", "_parent"];
pub const BALANCER: Kind = Kind::new("load_balancer", "Load Balancer", LINKS);
const LISTENER: Kind = Kind::new("listener", "Listener", LINKS);
const POOL: Kind = Kind::new("pool", "Pool", LINKS);
pub const MEMBER: Kind = Kind::new("pool_member", "Member", LINKS);
const MONITOR: Kind = Kind::new("health_monitor", "Health Monitor", LINKS);
const POLICY: Kind = Kind::new("l7_policy", "L7Policy", LINKS);
const RULE: Kind = Kind::new("l7_rule", "L7Rule", LINKS);
const STATUS: &str = "provisioning_status";

const BALANCERS: Table = Table {
    kind: BALANCER,
    defaults: || json!({"name": "", "description": "", "provider": "amphora", "flavor_id": null, "availability_zone": null}),
    required: "",
    mutable: "name description admin_state_up tags",
    fixed: "vip_subnet_id vip_network_id vip_address provider flavor_id availability_zone",
};
const LISTENERS: Table = Table {
    kind: LISTENER,
    defaults: || {
        json!({
            "name": "", "description": "", "default_pool_id": null, "connection_limit": -1, "allowed_cidrs": null,
            "default_tls_container_ref": null, "sni_container_refs": [],
        })
    },
    required: "loadbalancer_id protocol protocol_port",
    mutable: "name description admin_state_up tags default_pool_id connection_limit allowed_cidrs \
        default_tls_container_ref sni_container_refs",
    fixed: "loadbalancer_id protocol protocol_port",
};
const POOLS: Table = Table {
    kind: POOL,
    defaults: || json!({"name": "", "description": "", "session_persistence": null, "tls_enabled": false}),
    required: "protocol lb_algorithm",
    mutable: "name description admin_state_up tags lb_algorithm session_persistence tls_enabled",
    fixed: "listener_id loadbalancer_id protocol",
};
const MEMBERS: Table = Table {
    kind: MEMBER,
    defaults: || json!({"name": "", "weight": 1, "backup": false, "subnet_id": null, "monitor_address": null, "monitor_port": null}),
    required: "address protocol_port",
    mutable: "name admin_state_up tags weight backup monitor_address monitor_port",
    fixed: "address protocol_port subnet_id",
};
const MONITORS: Table = Table {
    kind: MONITOR,
    defaults: || json!({"name": "", "max_retries_down": 3, "http_method": null, "url_path": null, "expected_codes": null}),
    required: "pool_id type delay timeout max_retries",
    mutable: "name admin_state_up tags delay timeout max_retries max_retries_down http_method url_path expected_codes",
    fixed: "pool_id type",
};
const POLICIES: Table = Table {
    kind: POLICY,
    defaults: || json!({"name": "", "description": "", "redirect_pool_id": null, "redirect_url": null, "position": 1}),
    required: "listener_id action",
    mutable: "name description admin_state_up tags action redirect_pool_id redirect_url position",
    fixed: "listener_id",
};
const RULES: Table = Table {
    kind: RULE,
    defaults: || json!({"key": null, "invert": false}),
    required: "type compare_type value",
    mutable: "admin_state_up tags type compare_type key value invert",
    fixed: "",
};

fn view(cloud: &Cloud, kind: Kind, row: &Value) -> Value {
    let ids = |rows: Vec<Row>| rows.iter().map(|row| json!({"id": row.id()})).collect::<Value>();
    let children = |kind| cloud.store.find(kind, "_parent", row.id());
    let (mut shown, balancers) = (public(row), json!([{"id": row["_balancer"]}]));
    shown.merge(&match kind.name {
        "load_balancer" => json!({"listeners": ids(children(LISTENER)), "pools": ids(children(POOL))}),
        "listener" => json!({"loadbalancers": balancers, "l7policies": ids(children(POLICY))}),
        "pool" => json!({
            "loadbalancers": balancers, "listeners": ids(listeners_of(cloud, row)), "members": ids(children(MEMBER)),
            "healthmonitor_id": children(MONITOR).first().map(|monitor| monitor.id()),
        }),
        "health_monitor" => json!({"pools": [{"id": row["_parent"]}]}),
        "l7_policy" => json!({"rules": ids(children(RULE))}),
        _ => json!({}),
    });
    shown
}

fn listeners_of(cloud: &Cloud, pool: &Value) -> Vec<Row> {
    let listeners = cloud.store.having(LISTENER, "_balancer", pool.text("_balancer"));
    listeners.filter(|listener| listener["default_pool_id"] == pool["id"]).cloned().collect()
}

/// Locks a balancer, and has it finish all that is pending in it a moment later.
fn lock(cloud: &mut Cloud, id: &str) -> Result<()> {
    if cloud.get(BALANCER, id)?[STATUS] != "ACTIVE" {
        return Err(Failure::conflict("Immutable", format!("Load Balancer {id} is immutable and cannot be updated.")));
    }
    cloud.store.patch(BALANCER, id, json!({STATUS: "PENDING_UPDATE"}));
    finish_later(cloud, id);
    Ok(())
}

fn finish_later(cloud: &mut Cloud, id: &str) {
    let id = id.to_owned();
    cloud.later(cloud.config.action_time, move |cloud| {
        for kind in [RULE, POLICY, MONITOR, MEMBER, POOL, LISTENER, BALANCER] {
            for row in cloud.store.find(kind, "_balancer", &id) {
                match row.text(STATUS) {
                    "PENDING_DELETE" => remove(cloud, kind, &row),
                    "ACTIVE" => {}
                    _ => cloud.store.patch(kind, row.id(), json!({STATUS: "ACTIVE"})),
                }
            }
        }
    });
}

fn remove(cloud: &mut Cloud, kind: Kind, row: &Value) {
    for child in [POLICY, RULE, MEMBER, MONITOR] {
        cloud.store.find(child, "_parent", row.id()).iter().for_each(|row| remove(cloud, child, row));
    }
    for listener in listeners_of(cloud, row) {
        cloud.store.patch(LISTENER, listener.id(), json!({"default_pool_id": null}));
    }
    if let Some(port) = cloud.store.get(PORT, row.text("vip_port_id")) {
        network::release(cloud, &port);
    }
    cloud.store.remove(kind, row.id());
}

fn take(row: &mut Value, field: &str) -> Option<String> {
    Some(row.as_object_mut()?.shift_remove(field)?.as_str()?.to_owned())
}

fn place_balancer(cloud: &mut Cloud, caller: &Caller, row: &mut Value) -> Result<()> {
    let subnet = match (row.given("vip_subnet_id"), row.given("vip_network_id")) {
        (Some(subnet), _) => network::visible(cloud, caller, SUBNET, subnet),
        (None, Some(id)) => network::visible(cloud, caller, NETWORK, id).and_then(|_| {
            cloud
                .store
                .find(SUBNET, "network_id", id)
                .pop()
                .ok_or_else(|| Failure::invalid("The network has no subnet."))
        }),
        (None, None) => Err(Failure::invalid("VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id.")),
    };
    let subnet = subnet.map_err(Failure::into_invalid)?;
    let mut fixed = json!({"subnet_id": subnet.id()});
    if let Some(address) = row.given("vip_address") {
        fixed["ip_address"] = address.into();
    }
    let port = json!({
        "name": format!("octavia-lb-{}", row.id()), "network_id": subnet["network_id"], "fixed_ips": [fixed],
        "device_id": format!("lb-{}", row.id()), "device_owner": "Octavia", "security_groups": [],
    });
    let port = network::create_for_server(cloud, &caller.project, &port)?;
    row.merge(&json!({
        "vip_port_id": port.id(), "vip_subnet_id": subnet.id(), "vip_network_id": port["network_id"],
        "vip_address": port["fixed_ips"][0]["ip_address"], "_balancer": row.id(),
    }));
    Ok(())
}

/// Stores a new descendant under its parent, unless it clashes with one that is there.
fn place(cloud: &mut Cloud, caller: &Caller, kind: Kind, row: &mut Value, parent: Option<&Value>) -> Result<()> {
    let listener = take(row, "listener_id").map(|id| cloud.owned(caller, LISTENER, &id)).transpose()?;
    let parent = match (parent, take(row, "loadbalancer_id"), take(row, "pool_id"), &listener) {
        (Some(parent), ..) => Row::new(parent.clone()),
        (_, Some(id), ..) => cloud.owned(caller, BALANCER, &id)?,
        (_, _, Some(id), _) => cloud.owned(caller, POOL, &id)?,
        (.., Some(listener)) if kind.name == POOL.name => cloud.get(BALANCER, listener.text("_balancer"))?,
        (.., Some(listener)) => listener.clone(),
        _ => return Err(Failure::invalid("Must provide at least one of: loadbalancer_id, listener_id")),
    };
    row.merge(&json!({"_parent": parent.id(), "_balancer": parent["_balancer"]}));
    let has_twin = |fields: &[&str]| {
        cloud.store.having(kind, "_parent", parent.id()).any(|other| fields.iter().all(|name| other[name] == row[name]))
    };
    let clash = match kind.name {
        "listener" if has_twin(&["protocol_port"]) => {
            "Another Listener on this Load Balancer is already using that port"
        }
        "pool_member" if has_twin(&["address", "protocol_port"]) => {
            "Another member on this pool is already using that ip"
        }
        "health_monitor" if has_twin(&[]) => "This pool already has a health monitor",
        "pool" if listener.as_ref().is_some_and(|it| !it["default_pool_id"].is_null()) => {
            "This listener already has a default pool"
        }
        _ => "",
    };
    if !clash.is_empty() {
        return Err(Failure::conflict("Duplicate", clash));
    }
    match (kind.name, listener) {
        ("pool", Some(listener)) => cloud.store.patch(LISTENER, listener.id(), json!({"default_pool_id": row.id()})),
        ("l7_policy", Some(listener)) => row["listener_id"] = listener.id().into(),
        ("health_monitor", _) if among("HTTP HTTPS", row.text("type")) => {
            for (name, default) in [("http_method", "GET"), ("url_path", "/"), ("expected_codes", "200")] {
                row[name] = row.given(name).unwrap_or(default).into();
            }
        }
        ("pool_member", _) => cloud.reserve(&caller.project, "member", 1)?,
        _ => {}
    }
    Ok(())
}

fn made(cloud: &mut Cloud, caller: &Caller, table: &Table, asked: &Value) -> Result<Value> {
    let mut row = json!({"admin_state_up": true, "tags": [], "operating_status": "ONLINE", STATUS: "PENDING_CREATE"});
    row.merge(&table.made(cloud, caller, asked)?);
    Ok(row)
}

fn create(cloud: &mut Cloud, caller: &Caller, table: &Table, asked: &Value, parent: Option<&Value>) -> Result<Row> {
    let mut row = made(cloud, caller, table, asked)?;
    if table.kind.name == BALANCER.name {
        cloud.reserve(&caller.project, "load_balancer", 1)?;
        place_balancer(cloud, caller, &mut row)?;
        finish_later(cloud, row.id());
    } else {
        place(cloud, caller, table.kind, &mut row, parent)?;
        lock(cloud, row.text("_balancer"))?;
    }
    Ok(cloud.store.put(table.kind, row))
}

/// Sets several members under one lock. Those that are left out go, unless the request says `additive_only`.
fn put_members(cloud: &mut Cloud, caller: &Caller, request: &Request, pool: &Value) -> Result {
    let mut left = cloud.store.find(MEMBER, "_parent", pool.id());
    for asked in request.body.list("members")? {
        let mut row = made(cloud, caller, &MEMBERS, asked)?;
        match left.iter().position(|it| it["address"] == row["address"] && it["protocol_port"] == row["protocol_port"])
        {
            Some(position) => {
                let old = left.swap_remove(position);
                row.merge(&json!({"id": old.id(), "_parent": pool.id(), "_balancer": pool["_balancer"]}));
                row[STATUS] = "PENDING_UPDATE".into();
            }
            None => place(cloud, caller, MEMBER, &mut row, Some(pool))?,
        }
        cloud.store.put(MEMBER, row);
    }
    for old in left.iter().filter(|_| request.param("additive_only") != Some("true")) {
        cloud.store.patch(MEMBER, old.id(), json!({STATUS: "PENDING_DELETE"}));
    }
    lock(cloud, pool.text("_balancer")).map(|()| Reply::empty(202))
}

fn delete(cloud: &mut Cloud, kind: Kind, row: &Value) -> Result {
    if [LISTENER, POOL].iter().any(|child| cloud.store.count(*child, "_parent", row.id()) > 0) {
        return Err(Failure::invalid(format!("Cannot delete Load Balancer {} with children", row.id())));
    }
    let redirects = |policy: &Row| policy["redirect_pool_id"] == row["id"];
    if cloud.store.having(POLICY, "_balancer", row.text("_balancer")).any(redirects) {
        return Err(Failure::conflict("InUse", format!("Pool {} is in use by an L7 policy", row.id())));
    }
    lock(cloud, row.text("_balancer"))?;
    cloud.store.patch(kind, row.id(), json!({STATUS: "PENDING_DELETE"}));
    Ok(Reply::empty(204))
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    let (table, one, many, parent, rest) = match path {
        ["lbaas", "quotas", project] => {
            let limits = quota::names(Service::LoadBalancer).map(|name| (name, cloud.limit(project, name)));
            return Ok(Reply::ok(json!({"quota": limits.collect::<Value>()})));
        }
        ["lbaas", "flavors"] => return Ok(Reply::ok(json!({"flavors": []}))),
        ["lbaas", "pools", id, many @ "members", rest @ ..] => (MEMBERS, "member", many, Some((POOL, id)), rest),
        ["lbaas", "l7policies", id, many @ "rules", rest @ ..] => (RULES, "rule", many, Some((POLICY, id)), rest),
        ["lbaas", many @ "loadbalancers", rest @ ..] => (BALANCERS, "loadbalancer", many, None, rest),
        ["lbaas", many @ "listeners", rest @ ..] => (LISTENERS, "listener", many, None, rest),
        ["lbaas", many @ "pools", rest @ ..] => (POOLS, "pool", many, None, rest),
        ["lbaas", many @ "healthmonitors", rest @ ..] => (MONITORS, "healthmonitor", many, None, rest),
        ["lbaas", many @ "l7policies", rest @ ..] => (POLICIES, "l7policy", many, None, rest),
        _ => return Err(Failure::no_route()),
    };
    let (kind, parent) = (table.kind, parent.map(|(kind, id)| cloud.owned(caller, kind, id)).transpose()?);
    let (status, row) = match (request.method.as_str(), rest, &parent) {
        ("GET", [], _) => {
            let is_child = |row: &Value| parent.as_ref().is_none_or(|parent| row["_parent"] == parent["id"]);
            let page = table.page(cloud, caller, request, is_child)?;
            return Ok(Reply::ok(page.linked(cloud, request, many, |row| view(cloud, kind, row))));
        }
        ("PUT", [], Some(pool)) if kind.name == MEMBER.name => return put_members(cloud, caller, request, pool),
        ("DELETE", [id], _) => return delete(cloud, kind, &*cloud.owned(caller, kind, id)?),
        ("POST", [], _) => (201, create(cloud, caller, &table, request.object(one)?, parent.as_deref())?),
        ("GET", [id], _) => (200, cloud.owned(caller, kind, id)?),
        ("PUT", [id], _) => {
            let mut row = table.edited(&*cloud.owned(caller, kind, id)?, request.object(one)?)?;
            lock(cloud, row.text("_balancer"))?;
            row[STATUS] = "PENDING_UPDATE".into();
            (200, cloud.store.put(kind, row))
        }
        _ => return Err(Failure::no_route()),
    };
    Ok(Reply::new(status, json!({one: view(cloud, kind, &row)})))
}
