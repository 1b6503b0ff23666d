//! Server groups.

use serde_json::{Value, json};

use super::{Context, SERVER};
use crate::api::{Failure, Fields, Reply, Result, among};
use crate::cloud::Cloud;
use crate::store::Kind;

pub const SERVER_GROUP: Kind = Kind::new("server_group", "InstanceGroup", &["tenant_id"]);

fn view(cloud: &Cloud, context: &Context, group: &Value) -> Value {
    let members: Vec<_> = cloud.store.having(SERVER, "_group", group.id()).map(|server| server.id()).collect();
    let mut shown = json!({"id": group["id"], "name": group["name"], "members": members, "project_id": group["tenant_id"], "user_id": group["user_id"]});
    shown.merge(&match context.version {
        64.. => json!({"policy": group["policy"], "rules": group["rules"]}),
        _ => json!({"policies": [group["policy"]], "metadata": {}}),
    });
    shown
}

pub(super) fn route(cloud: &mut Cloud, context: &Context, path: &[&str]) -> Result {
    let caller = context.caller;
    match (context.method(), path) {
        ("GET", []) => {
            let number = |name| context.request.param(name).and_then(|number| number.parse().ok());
            let groups = cloud.store.having(SERVER_GROUP, "tenant_id", &caller.project);
            let groups = groups.skip(number("offset").unwrap_or(0)).take(number("limit").unwrap_or(1000));
            Ok(Reply::ok(json!({"server_groups": groups.map(|group| view(cloud, context, group)).collect::<Vec<_>>()})))
        }
        ("GET", [id]) => {
            Ok(Reply::ok(json!({"server_group": view(cloud, context, &*cloud.owned(caller, SERVER_GROUP, id)?)})))
        }
        ("POST", []) => {
            let asked = context.request.object("server_group")?;
            asked.only(if context.version >= 64 { "name policy rules" } else { "name policies" })?;
            let policy = asked.given("policy").or(asked["policies"][0].as_str()).unwrap_or_default();
            if !among("affinity anti-affinity soft-affinity soft-anti-affinity", policy) {
                return Err(Failure::invalid(format!("Invalid input for field/attribute policy. Value: {policy}.")));
            }
            asked["rules"].only(if policy == "anti-affinity" { "max_server_per_host" } else { "" })?;
            cloud.reserve(&caller.project, "server_groups", 1)?;
            let group = json!({
                "id": cloud.new_id(), "name": asked.required("name")?, "policy": policy, "tenant_id": caller.project,
                "user_id": caller.user, "rules": asked.get("rules").unwrap_or(&json!({})),
            });
            let group = cloud.store.put(SERVER_GROUP, group);
            Ok(Reply::ok(json!({"server_group": view(cloud, context, &group)})))
        }
        ("DELETE", [id]) => {
            cloud.owned(caller, SERVER_GROUP, id)?;
            cloud.store.remove(SERVER_GROUP, id);
            Ok(Reply::empty(204))
        }
        _ => Err(Failure::no_route()),
    }
}
