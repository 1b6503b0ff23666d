//! Manila.

use serde_json::{Value, json};

use super::Table;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result, among};
use crate::cloud::Cloud;
use crate::store::{Kind, public};

pub const SHARE: Kind = Kind::new("share", "Share", &["tenant_id", "share_network_id"]);
const RULE: Kind = Kind::new("share_rule", "Access rule", &["share_id"]);
const NETWORK: Kind = Kind::new("share_network", "Share network", &["tenant_id"]);

const SHARES: Table = Table {
    kind: SHARE,
    defaults: || {
        json!({
            "name": null, "description": null, "metadata": {}, "is_public": false, "share_network_id": null,
            "availability_zone": "nova", "status": "creating",
        })
    },
    required: "share_proto size",
    mutable: "display_name display_description is_public",
    fixed: "name description metadata share_proto size share_type share_network_id snapshot_id",
};
const NETWORKS: Table = Table {
    kind: NETWORK,
    defaults: || json!({"name": null, "description": null, "neutron_net_id": null, "neutron_subnet_id": null}),
    required: "",
    mutable: "name description",
    fixed: "neutron_net_id neutron_subnet_id",
};

/// Gives a row its passing state now, and a moment later its lasting one, or with none removes it.
fn pass(cloud: &mut Cloud, kind: Kind, id: &str, now: Value, then: Option<Value>) {
    cloud.store.patch(kind, id, now);
    let id = id.to_owned();
    cloud.later(cloud.config.action_time, move |cloud| match then {
        Some(then) => cloud.store.patch(kind, &id, then),
        None => {
            cloud.store.remove_all(RULE, "share_id", &id);
            cloud.store.remove(kind, &id);
        }
    });
}

fn act(cloud: &mut Cloud, share: &Value, body: &Value) -> Result {
    if share["status"] != "available" {
        return Err(Failure::invalid(format!("Invalid share: its status is {}.", share["status"])));
    }
    match body.entries().next().map(|(action, asked)| (action.as_str(), asked)) {
        Some(("extend", asked)) if asked.number("new_size") > share.number("size") => {
            let grown = json!({"status": "available", "size": asked["new_size"]});
            pass(cloud, SHARE, share.id(), json!({"status": "extending"}), Some(grown));
        }
        Some(("allow_access", asked)) => {
            if cloud.store.having(RULE, "share_id", share.id()).any(|rule| rule["access_to"] == asked["access_to"]) {
                return Err(Failure::invalid(format!("Share access {} exists.", asked["access_to"])));
            }
            let mut rule = json!({"id": cloud.new_id(), "share_id": share.id(), "access_level": "rw"});
            rule.merge(asked);
            let rule = cloud.store.put(RULE, rule);
            pass(cloud, RULE, rule.id(), json!({"state": "queued_to_apply"}), Some(json!({"state": "active"})));
            return Ok(Reply::ok(json!({"access": public(&*cloud.get(RULE, rule.id())?)})));
        }
        Some(("deny_access", asked)) => {
            let rule = cloud.get(RULE, asked.required("access_id")?)?;
            pass(cloud, RULE, rule.id(), json!({"state": "queued_to_deny"}), None);
        }
        _ => return Err(Failure::invalid("The action, or its argument, is not valid.")),
    }
    Ok(Reply::empty(202))
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    let (table, one, rest) = match path {
        ["limits"] => {
            let (most, used) = (cloud.limit(&caller.project, "shares"), cloud.used(&caller.project, "shares"));
            return Ok(Reply::ok(json!({"limits": {"absolute": {"maxTotalShares": most, "totalSharesUsed": used}}})));
        }
        ["share-access-rules"] => {
            let share = cloud.owned(caller, SHARE, request.param("share_id").unwrap_or_default());
            let rules = cloud.store.find(RULE, "share_id", share.map_err(Failure::into_invalid)?.id());
            return Ok(Reply::ok(json!({"access_list": rules.iter().map(|rule| public(rule)).collect::<Value>()})));
        }
        ["shares", rest @ ..] => (SHARES, "share", rest),
        ["share-networks", rest @ ..] => (NETWORKS, "share_network", rest),
        _ => return Err(Failure::no_route()),
    };
    let (kind, is_share) = (table.kind, one == "share");
    let shown = |row: &Value| Ok(Reply::ok(json!({one: public(row)})));
    let (row, rest) = match (request.method.as_str(), rest) {
        ("GET", ["detail"]) => {
            let page = table.page(cloud, caller, request, |_| true)?;
            return Ok(Reply::ok(page.linked(cloud, request, &format!("{one}s"), public)));
        }
        ("POST", []) => {
            let row = table.made(cloud, caller, request.object(one)?)?;
            if is_share {
                cloud.reserve(&caller.project, "shares", 1)?;
                pass(cloud, kind, row.id(), json!({}), Some(json!({"status": "available"})));
            }
            return shown(&cloud.store.put(kind, row));
        }
        (_, [id, rest @ ..]) => (cloud.owned(caller, kind, id)?, rest),
        _ => return Err(Failure::no_route()),
    };
    match (request.method.as_str(), rest) {
        ("GET", []) => shown(&row),
        ("PUT", []) => {
            let mut row = table.edited(&row, request.object(one)?)?;
            for name in ["name", "description"] {
                if let Some(text) = row.as_object_mut().and_then(|row| row.shift_remove(&format!("display_{name}"))) {
                    row[name] = text;
                }
            }
            shown(&cloud.store.put(kind, row))
        }
        ("DELETE", []) if !is_share && cloud.store.count(SHARE, "share_network_id", row.id()) > 0 => {
            Err(Failure::conflict("InUse", "The share network has shares."))
        }
        ("DELETE", []) if is_share && !among("available error", row.text("status")) => {
            Err(Failure::new(403, "Forbidden", "Invalid share: Share status must be one of ('available', 'error')."))
        }
        ("DELETE", []) => {
            pass(cloud, kind, row.id(), json!({"status": "deleting"}), None);
            Ok(Reply::empty(202))
        }
        ("PUT", ["metadata"]) if is_share => {
            cloud.store.patch(kind, row.id(), json!({"metadata": request.object("metadata")?}));
            Ok(Reply::ok(request.body.clone()))
        }
        ("GET", ["export_locations"]) if is_share => Ok(Reply::ok(
            json!({"export_locations": [{"path": format!("198.18.0.2:/{}", row.id()), "preferred": true}]}),
        )),
        ("POST", ["action"]) if is_share => act(cloud, &row, &request.body),
        _ => Err(Failure::no_route()),
    }
}
