//! `POST /servers/{id}/action`.

use serde_json::{Value, json};

use super::server::{LAUNCHED_AT, TASK, at_rest, check_labels, ports, require, view};
use super::{Context, SERVER, boot, console, flavor, key_pair};
use crate::api::{Failure, Fields, Reply, Result};
use crate::cloud::Cloud;
use crate::store::CONTENTS;
use crate::{image, network};

/// Actions that only change the status: their name, the statuses they start from, their task and where they end.
const SIMPLE: &[(&str, &str, &str, &str)] = &[
    ("os-stop", "ACTIVE ERROR", "powering-off", "SHUTOFF"),
    ("os-start", "SHUTOFF", "powering-on", "ACTIVE"),
    ("pause", "ACTIVE", "pausing", "PAUSED"),
    ("unpause", "PAUSED", "unpausing", "ACTIVE"),
    ("suspend", "ACTIVE", "suspending", "SUSPENDED"),
    ("resume", "SUSPENDED", "resuming", "ACTIVE"),
    ("shelve", "ACTIVE SHUTOFF PAUSED SUSPENDED", "shelving", "SHELVED_OFFLOADED"),
    ("unshelve", "SHELVED_OFFLOADED", "unshelving", "ACTIVE"),
];

/// Marks the server busy with `task`, and leaves it in `status` with `changes` when that is done.
fn start(cloud: &mut Cloud, server: &Value, task: &'static str, status: &str, mut changes: Value) {
    let id = server.id().to_owned();
    cloud.store.patch(SERVER, &id, json!({TASK: task}));
    changes.merge(&at_rest(status));
    cloud.later(cloud.config.action_time, move |cloud| {
        // A delete may have overtaken it.
        if cloud.store.get(SERVER, &id).is_some_and(|server| server[TASK] == task) {
            cloud.store.patch(SERVER, &id, changes);
        }
    });
}

fn sized(flavor: &Value) -> Value {
    json!({"_flavor": flavor, "_vcpus": flavor["vcpus"], "_ram": flavor["ram"]})
}

pub(super) fn act(cloud: &mut Cloud, context: &Context, server: &Value) -> Result {
    let (action, asked) =
        context.request.body.entries().next().ok_or_else(|| Failure::invalid("Malformed request body"))?;
    match action.as_str() {
        "resize" => resize(cloud, server, asked)?,
        "confirmResize" => {
            require(server, action, "VERIFY_RESIZE")?;
            start(cloud, server, "resize_confirming", server.text("_status_before"), json!({}));
            return Ok(Reply::empty(204));
        }
        "revertResize" => {
            require(server, action, "VERIFY_RESIZE")?;
            start(cloud, server, "resize_reverting", server.text("_status_before"), sized(&server["_flavor_before"]));
        }
        "rebuild" => return rebuild(cloud, context, server, asked),
        "os-getConsoleOutput" => return console::read(server, asked),
        "reboot" => reboot(cloud, server, asked)?,
        "createImage" => return snapshot(cloud, context, server, asked),
        "changePassword" => {
            asked.required("adminPass")?;
            require(server, action, "ACTIVE")?;
        }
        "lock" | "unlock" => cloud.store.patch(SERVER, server.id(), json!({"locked": action == "lock"})),
        "os-resetState" => {
            context.caller.require_admin("os_compute_api:os-admin-actions:reset_state")?;
            let state = asked.text("state");
            if !["active", "error"].contains(&state) {
                return Err(Failure::invalid(format!("'{state}' is not one of ['active', 'error']")));
            }
            cloud.store.patch(SERVER, server.id(), at_rest(&state.to_uppercase()));
        }
        "addSecurityGroup" | "removeSecurityGroup" => {
            regroup(cloud, context, server, asked, action == "addSecurityGroup")?
        }
        _ => {
            let known = SIMPLE.iter().find(|(name, ..)| name == action);
            let (_, from, task, to) =
                known.ok_or_else(|| Failure::invalid(format!("There is no such action: {action}")))?;
            require(server, action, from)?;
            let boots = matches!(action.as_str(), "os-start" | "unshelve");
            start(cloud, server, task, to, if boots { restarted(server) } else { json!({}) });
        }
    }
    Ok(Reply::empty(202))
}

fn restarted(server: &Value) -> Value {
    json!({console::RESTARTS: server.number(console::RESTARTS).unwrap_or(0) + 1})
}

fn reboot(cloud: &mut Cloud, server: &Value, asked: &Value) -> Result<()> {
    let from = match asked.required("type")?.to_uppercase().as_str() {
        "SOFT" => "ACTIVE",
        "HARD" if server.flag(console::HOSTLESS) => "",
        "HARD" => "ACTIVE SHUTOFF PAUSED SUSPENDED ERROR",
        other => return Err(Failure::invalid(format!("'{other}' is not one of ['HARD', 'SOFT']"))),
    };
    require(server, "reboot", from)?;
    start(cloud, server, "rebooting", "ACTIVE", restarted(server));
    Ok(())
}

fn resize(cloud: &mut Cloud, server: &Value, asked: &Value) -> Result<()> {
    require(server, "resize", "ACTIVE SHUTOFF")?;
    let (old, new) = (&server["_flavor"], flavor::referred(cloud, asked)?);
    if old["id"] == new["id"] {
        return Err(Failure::invalid("When resizing, instances must change flavor!"));
    }
    if server["image"].is_object() && new["disk"] == 0 && old["disk"] != 0 {
        return Err(Failure::invalid("Unable to resize disk down: Resize to zero disk flavor is not allowed."));
    }
    for (quota, field) in [("cores", "vcpus"), ("ram", "ram")] {
        cloud.reserve(
            server.text("tenant_id"),
            quota,
            new.number(field).unwrap_or(0) - old.number(field).unwrap_or(0),
        )?;
    }
    cloud.store.patch(
        SERVER,
        server.id(),
        json!({"status": "RESIZE", "_status_before": server["status"], "_flavor_before": old}),
    );
    if server["image"].is_object() && new.number("disk") < old.number("disk") {
        // The API accepts this; the hypervisor then gives up and leaves the server as it was.
        start(cloud, server, "resize_migrating", server.text("status"), json!({}));
    } else {
        start(cloud, server, "resize_migrating", "VERIFY_RESIZE", sized(&new));
    }
    Ok(())
}

fn rebuild(cloud: &mut Cloud, context: &Context, server: &Value, asked: &Value) -> Result {
    let steps = [
        (1, "imageRef name metadata adminPass preserve_ephemeral OS-DCF:diskConfig"),
        (19, "description"),
        (54, "key_name"),
        (57, "user_data"),
    ];
    asked.only(&context.fields(&steps))?;
    check_labels(asked)?;
    boot::check_user_data(asked)?;
    // Nova rebuilds a server in ERROR only if it has once run.
    require(server, "rebuild", if server[LAUNCHED_AT].is_null() { "" } else { "ACTIVE SHUTOFF ERROR" })?;
    let image = image::usable(cloud, context.caller, asked.required("imageRef")?)?;
    if !server["image"].is_object() {
        return Err(Failure::invalid("Unable to rebuild with a different image for a volume-backed server."));
    }
    boot::check_fit(context.caller, &server["_flavor"], &image)?;
    let mut changes = json!({
        "status": "REBUILD", "image": {"id": image.id(), "links": []}, "_distribution": image["os_distro"], "_disk": cloud.next_number(),
        CONTENTS: image[CONTENTS],
    });
    for (field, stored) in [
        ("name", "name"),
        ("description", "description"),
        ("metadata", "metadata"),
        ("key_name", "key_name"),
        ("user_data", "_user_data"),
    ] {
        if let Some(value) = asked.get(field) {
            changes[stored] = value.clone();
        }
    }
    if let Some(name) = asked.given("key_name") {
        let key = key_pair::named(cloud, &context.caller.user, name).map_err(Failure::into_invalid)?;
        changes["_public_key"] = key["public_key"].clone();
    } else if asked.get("key_name").is_some() {
        changes["_public_key"] = Value::Null;
    }
    cloud.store.patch(SERVER, server.id(), changes);
    start(cloud, server, "rebuilding", if server["status"] == "SHUTOFF" { "SHUTOFF" } else { "ACTIVE" }, json!({}));
    Ok(Reply::new(202, json!({"server": view(cloud, context.version, &*cloud.get(SERVER, server.id())?)})))
}

fn snapshot(cloud: &mut Cloud, context: &Context, server: &Value, asked: &Value) -> Result {
    require(server, "createImage", "ACTIVE SHUTOFF PAUSED SUSPENDED")?;
    check_labels(asked)?;
    let mut fields = asked.get("metadata").cloned().unwrap_or(json!({}));
    fields.merge(&json!({
        "name": asked.required("name")?, "status": "queued", "visibility": "private", "image_type": "snapshot",
        "image_location": "snapshot", "instance_uuid": server.id(), "min_disk": server["_flavor"]["disk"],
        "os_distro": server.text("_distribution"), CONTENTS: server[CONTENTS],
    }));
    let id = image::add(cloud, server.text("tenant_id"), &fields).id().to_owned();
    start(cloud, server, "image_uploading", server.text("status"), json!({}));
    let reply = match context.version {
        45.. => Reply::new(202, json!({"image_id": id})),
        _ => Reply::empty(202).with_header("location", format!("{}/images/{id}", cloud.root("image"))),
    };
    let server = server.id().to_owned();
    cloud.later(cloud.config.action_time, move |cloud| match cloud.store.get(SERVER, &server) {
        Some(_) => cloud.store.patch(image::IMAGE, &id, json!({"status": "active"})),
        // Deleting the server too early loses the snapshot.
        None => cloud.store.remove(image::IMAGE, &id),
    });
    Ok(reply)
}

fn regroup(cloud: &mut Cloud, context: &Context, server: &Value, asked: &Value, add: bool) -> Result<()> {
    let name = asked.required("name")?;
    let group = json!(boot::group_id(cloud, server.text("tenant_id"), name)?);
    let ports = ports(cloud, server);
    if !add && !ports.iter().any(|port| port.items("security_groups").contains(&group)) {
        return Err(Failure::new(
            404,
            "NotFound",
            format!("Security group {name} not associated with the instance {}", server.id()),
        ));
    }
    for port in ports {
        let others = port.items("security_groups").iter().filter(|other| **other != group);
        let groups: Vec<_> = others.chain(add.then_some(&group)).collect();
        network::update_port(cloud, context.caller, &port, &json!({"security_groups": groups}))?;
    }
    Ok(())
}
