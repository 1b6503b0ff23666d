//! `GET /servers/{id}/os-instance-actions`: which requests have acted on a server.

use serde_json::{Value, json};

use super::SERVER;
use crate::api::{Fields, Reply, Request};
use crate::cloud::Cloud;

/// Notes an accepted request on its server, if it created or acted on one. Of Nova's actions, these are kept.
pub fn record(cloud: &mut Cloud, request: &Request, reply: &Reply, request_id: &str) {
    if request.method != "POST" || reply.status >= 300 {
        return;
    }
    let segments = request.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let (id, action) = match segments.as_slice() {
        [.., "servers"] => (reply.body["server"].text("id"), "create"),
        [.., "servers", id, "action"] => match request.body.entries().next().map(|(name, _)| name.as_str()) {
            Some(name @ ("resize" | "confirmResize" | "revertResize" | "rebuild" | "reboot")) => (*id, name),
            Some("os-stop") => (*id, "stop"),
            Some("os-start") => (*id, "start"),
            _ => return,
        },
        _ => return,
    };
    let Some(server) = cloud.store.get(SERVER, id) else { return };
    let mut actions = vec![json!({"action": action, "instance_uuid": id, "request_id": request_id})];
    actions.extend(server.items("_actions").iter().cloned());
    cloud.store.patch(SERVER, id, json!({"_actions": actions}));
}

/// The newest comes first.
pub(super) fn list(server: &Value) -> Reply {
    Reply::ok(json!({"instanceActions": server.items("_actions")}))
}
