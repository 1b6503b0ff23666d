//! Changes to a server that keep its id. None of them starts a server that is stopped.

use std::time::Duration;

use openstack::Api;
use serde_json::{Value, json};
use topology::Kind;
use topology::diff::Difference;

use super::network::resolve_default_group;
use super::server::{SERVERS, Server, encoded_user_data, flavor_id, marked_metadata, marked_tags};
use super::{Desired, Driver, changed, delete_at};
use crate::cloud::Site;
use crate::fault::Result;
use crate::json::Fields;

pub(super) async fn act(site: &Site, id: &str, action: &str, body: Value) -> Result<()> {
    site.client.post(Api::Compute, &format!("servers/{id}/action"), &json!({action: body})).await?;
    Ok(())
}

pub(super) async fn detach_all_but(site: &Site, server: &str, keep: &[&str], timeout: Duration) -> Result<()> {
    let attached = site.view().ports_of(server).await?;
    for port in attached.iter().map(|port| port.text("id")).filter(|port| !keep.contains(port)) {
        delete_at(&site.client, Api::Compute, &format!("servers/{server}/os-interface/{port}")).await?;
        site.wait(Kind::Port, port, timeout, |port| port["device_id"] != server).await?;
    }
    Ok(())
}

async fn set_ports(site: &Site, server: &Value, desired: &Desired<'_>) -> Result<()> {
    let (id, wanted) = (server.text("id"), desired.values.texts("ports"));
    detach_all_but(site, id, &wanted, desired.timeout).await?;
    for port in wanted.iter().filter(|port| !server.texts("ports").contains(port)) {
        let body = json!({"interfaceAttachment": {"port_id": port}});
        site.client.post(Api::Compute, &format!("servers/{id}/os-interface"), &body).await?;
    }
    Ok(())
}

/// Sets the groups on the ports that Nova made, as Nova's own actions would one group at a time.
async fn set_groups(site: &Site, server: &Value, desired: &Desired<'_>) -> Result<()> {
    if desired.values.contains_key("ports") {
        return Ok(());
    }
    let mut groups = desired.values.get("security_groups").cloned().unwrap_or(json!(["default"]));
    resolve_default_group(site, &mut groups, desired.values).await?;
    for port in server.texts("ports") {
        site.client.put(Api::Network, &format!("ports/{port}"), &json!({"port": {"security_groups": groups}})).await?;
    }
    Ok(())
}

async fn rebuild(site: &Site, server: &Value, changes: &[Difference], desired: &Desired<'_>) -> Result<()> {
    let image = desired.values.given("image").unwrap_or_else(|| server["image"].text("id"));
    let mut body = json!({"imageRef": image});
    if changed(changes, "user_data") {
        body["user_data"] = json!(encoded_user_data(&super::deployment::boot_values(desired)));
    }
    if changed(changes, "key_name") {
        body["key_name"] = json!(desired.values.given("key_name"));
    }
    // An earlier try, whose reply was lost, has done it already.
    if server["image"]["id"] == image && body.as_object().is_some_and(|fields| fields.len() == 1) {
        return Ok(());
    }
    act(site, server.text("id"), "rebuild", body).await?;
    Server.settle(site, server.clone(), desired).await.map(drop)
}

pub(super) async fn update(site: &Site, server: &Value, changes: &[Difference], desired: &Desired<'_>) -> Result<()> {
    let id = server.text("id");
    let at = SERVERS.at(id);
    let labels = changes.iter().filter(|change| matches!(change.attribute.name, "name" | "description"));
    SERVERS
        .update(site, server, labels.map(|change| (change.attribute.name.to_owned(), json!(change.to))).collect())
        .await?;
    if changed(changes, "tags") {
        site.client.put(Api::Compute, &format!("{at}/tags"), &json!({"tags": marked_tags(desired)})).await?;
    }
    if changed(changes, "metadata") {
        let mut metadata = server.map("metadata");
        metadata.retain(|key, _| key.starts_with("runnel:"));
        metadata.extend(marked_metadata(desired));
        site.client.put(Api::Compute, &format!("{at}/metadata"), &json!({"metadata": metadata})).await?;
    }
    if changed(changes, "ports") {
        set_ports(site, server, desired).await?;
    }
    if changed(changes, "security_groups") {
        set_groups(site, server, desired).await?;
    }
    if ["image", "user_data", "key_name"].iter().any(|name| changed(changes, name)) {
        rebuild(site, server, changes, desired).await?;
    }
    if changed(changes, "admin_pass") {
        act(site, id, "changePassword", json!({"adminPass": desired.values.text("admin_pass")})).await?;
        Server.settle(site, server.clone(), desired).await?;
    }
    if changed(changes, "flavor") {
        act(site, id, "resize", json!({"flavorRef": flavor_id(site, desired.values).await?})).await?;
    }
    Ok(())
}
