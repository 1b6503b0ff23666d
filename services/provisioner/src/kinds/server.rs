//! Servers.

mod power;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use openstack::{Api, Class};
use serde_json::{Value, json};
use shared_models::ResourceState;
use topology::Kind;
use topology::diff::Difference;
use topology::kind::Values;

use super::cascade::{Cascade, ServerVolumes, attached_volumes};
use super::rest::{MARKER_KEY, POLICY_KEY, Rest, own_metadata};
use super::server_update::{act, detach_all_but, update};
use super::{Desired, Draft, Driver, Health, Scope, is_set, links, storage, vanished};
use crate::cloud::{Site, View, object_in};
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::Record;
use crate::marker::Marker;

pub(super) const SERVERS: Rest = Rest::new(Kind::Server);

/// From this microversion on, a create takes tags, and a provision's servers can be listed by one.
const TAGS_AT_CREATE: u32 = 52;
const MOST_USER_DATA: usize = 65_535;

/// The user data as Nova takes it, if there is any.
pub(super) fn encoded_user_data(values: &Values) -> Option<String> {
    let metadata = values.get("boot_metadata").unwrap_or(&Value::Null);
    Some(BASE64.encode(topology::function::heat::with_metadata(values.given("user_data")?, metadata)))
}

/// Nova and Cinder take only text as metadata.
pub(super) fn metadata_as_text(values: &mut Values) {
    for value in values.get_mut("metadata").and_then(Value::as_object_mut).into_iter().flat_map(Values::values_mut) {
        if !value.is_string() {
            *value = value.to_string().into();
        }
    }
}

/// The template's metadata, with the marker.
pub(super) fn marked_metadata(desired: &Desired<'_>) -> Values {
    let mut metadata = desired.values.map("metadata");
    metadata.insert(MARKER_KEY.into(), desired.marker.to_string().into());
    metadata
}

/// The template's tags, with the one that the provision's servers share.
pub(super) fn marked_tags(desired: &Desired<'_>) -> Value {
    desired.values.texts("tags").into_iter().chain([desired.marker.prefix.as_str()]).collect()
}

pub(super) async fn flavor_id(site: &Site, values: &Values) -> Result<String> {
    let name = values.text("flavor");
    let flavor =
        site.read_flavor(name).await?.ok_or_else(|| Fault::refused(format!("the cloud has no flavor `{name}`")))?;
    Ok(flavor.id)
}

fn block_device(site: &Site, device: &Value) -> Value {
    let mut fields = device.as_object().cloned().unwrap_or_default();
    // A volume of ours goes by its own row and policy. Nova would take it along even when the server is only replaced.
    if site.ledger.with_id(device.text("volume_id")).is_some_and(|volume| !volume.borrowed) {
        fields.remove("delete_on_termination");
    }
    let (source, destination) = match fields.remove("volume_id") {
        Some(volume) => {
            fields.insert("uuid".into(), volume);
            ("volume", "volume")
        }
        None => ("blank", "local"),
    };
    fields.extend([("source_type".into(), source.into()), ("destination_type".into(), destination.into())]);
    fields.entry("boot_index").or_insert((-1).into());
    fields.into()
}

/// Nova refuses a mapping that does not say what boots, even where `imageRef` does.
fn block_devices(site: &Site, values: &Values) -> Value {
    let mut devices: Vec<_> = values.items("block_devices").iter().map(|device| block_device(site, device)).collect();
    let has_no_root = !devices.is_empty() && devices.iter().all(|device| device["boot_index"] != 0);
    if let Some(image) = values.given("image").filter(|_| has_no_root) {
        let root = json!({
            "uuid": image, "source_type": "image", "destination_type": "local", "boot_index": 0,
            "delete_on_termination": true,
        });
        devices.insert(0, root);
    }
    devices.into()
}

/// A soft-deleted server waits for the operator to reclaim it, and serves no more.
fn exists(server: &Value) -> bool {
    !matches!(server.text("status"), "DELETED" | "SOFT_DELETED")
}

fn is_shelved(server: &Value) -> bool {
    server.text("status").starts_with("SHELVED")
}

/// Nova's lists leave out why a server has failed, and it stores that a moment after the status.
async fn add_fault(site: &Site, server: &mut Value) -> Result<()> {
    for tries in 0..4 {
        if server["status"] != "ERROR" || !server["fault"].is_null() {
            break;
        }
        site.back_off(tries).await?;
        server["fault"] = SERVERS.read(&site.view(), server.text("id")).await?.unwrap_or_default()["fault"].take();
    }
    Ok(())
}

pub struct Server;

impl Server {
    async fn request(site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let values = desired.values;
        let (version, flavor) = (site.client.compute_version().await?, flavor_id(site, values).await?);
        let mut server = values.pick(&["name", "description", "key_name", "availability_zone", "config_drive"]);
        server.entry("name").or_insert(desired.default_name.into());
        let ports: Vec<_> = values.items("ports").iter().map(|port| json!({"port": port})).collect();
        let networks = if ports.is_empty() { (version >= 37).then(|| json!("auto")) } else { Some(ports.into()) };
        let list = |name, each: &dyn Fn(&Value) -> Value| {
            values.contains_key(name).then(|| values.items(name).iter().map(each).collect())
        };
        let has_tags = version >= TAGS_AT_CREATE || values.contains_key("tags");
        let optional = [
            ("flavorRef", Some(flavor.into())),
            ("imageRef", Some(values.text("image").into())),
            ("metadata", Some(marked_metadata(desired).into())),
            ("networks", networks),
            ("tags", has_tags.then(|| marked_tags(desired))),
            ("security_groups", list("security_groups", &|group| json!({"name": group}))),
            ("block_device_mapping_v2", Some(block_devices(site, values))),
            ("user_data", encoded_user_data(&super::deployment::boot_values(desired)).map(Value::from)),
            ("adminPass", values.get("admin_pass").cloned()),
            ("OS-DCF:diskConfig", values.get("disk_config").cloned()),
        ];
        let is_sent = |value: &Value| value.as_array().is_none_or(|items| !items.is_empty());
        server.extend(optional.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.filter(is_sent)?))));
        let mut request = json!({"server": server});
        if let Some(hints) = values.get("scheduler_hints") {
            request["os:scheduler_hints"] = hints.clone();
        }
        Ok(request)
    }
}

#[async_trait]
impl Driver for Server {
    fn kind(&self) -> Kind {
        Kind::Server
    }

    fn cascade(&self) -> Option<&'static dyn Cascade> {
        Some(&ServerVolumes)
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        let wanted = draft.wanted;
        if !is_set(wanted, "image") && !is_set(wanted, "block_devices") {
            return Err(Fault::refused("needs an `image`, or a volume to boot from"));
        }
        let has_ports = wanted.unknown.contains("ports") || !wanted.values.items("ports").is_empty();
        if has_ports && !wanted.values.items("security_groups").is_empty() {
            return Err(Fault::refused("Nova ignores `security_groups` on a server with ports; set them on the ports"));
        }
        let size = encoded_user_data(&wanted.values).unwrap_or_default().len();
        if size > MOST_USER_DATA {
            return Err(Fault::refused(format!(
                "`user_data` is {size} bytes once encoded; Nova takes {MOST_USER_DATA}"
            )));
        }
        // An empty list leaves the choice to Nova, and what Nova chose is no drift.
        for name in ["ports", "security_groups"] {
            if wanted.values.items(name).is_empty() {
                wanted.values.remove(name);
            }
        }
        metadata_as_text(&mut wanted.values);
        Ok(())
    }

    async fn usage(&self, site: &Site, values: &Values) -> Result<Vec<(&'static str, u64)>> {
        let flavor = site.read_flavor(values.text("flavor")).await?;
        let (cores, ram) = flavor.map_or((0, 0), |flavor| (flavor.vcpus.into(), flavor.ram_mib));
        Ok(vec![("instances", 1), ("cores", cores), ("ramMib", ram)])
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        // One that we are deleting is not gone until it has let go of its ports and volumes.
        let is_being_removed = view.ledger.with_id(id).is_some_and(|record| record.state == ResourceState::Deleting);
        Ok(SERVERS
            .read(view, id)
            .await?
            .filter(|server| exists(server) || is_being_removed && self.is_soft_deleted(server)))
    }

    fn is_soft_deleted(&self, object: &Value) -> bool {
        object["status"] == "SOFT_DELETED"
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        if !self.is_soft_deleted(object) {
            return SERVERS.delete(site, object).await;
        }
        match act(site, object.text("id"), "forceDelete", Value::Null).await {
            Err(fault) if fault.class == Class::NotFound => Ok(()),
            result => result,
        }
    }

    async fn list(&self, view: &View<'_>, _: Scope) -> Result<Arc<Vec<Value>>> {
        let has_tags = view.client.compute_version().await? >= TAGS_AT_CREATE;
        let query: Vec<_> = view.prefix.iter().filter(|_| has_tags).map(|prefix| ("tags", prefix.as_str())).collect();
        let all = SERVERS.list_where(view, &query).await?;
        Ok(if all.iter().all(exists) { all } else { Arc::new(all.iter().filter(|s| exists(s)).cloned().collect()) })
    }

    async fn failed_request(&self, view: &View<'_>, id: &str) -> Option<String> {
        // The failure is the news: this read may neither replace it nor hold it up for long.
        let path = format!("servers/{id}/os-instance-actions");
        let read = view.get(Api::Compute, &path, "");
        let actions = tokio::time::timeout(Duration::from_secs(10), read).await.ok()?.ok()??;
        // Nova lists the newest first.
        actions["instanceActions"][0]["request_id"].as_str().map(str::to_owned)
    }

    async fn enrich(&self, view: &View<'_>, object: &mut Value, _: &Values) -> Result<()> {
        // Nova binds a server's ports late in its build, and unbinds them if that fails.
        if matches!(object.text("status"), "BUILD" | "ERROR") {
            return add_fault(view, object).await;
        }
        let mut ports = view.ports_of(object.text("id")).await?;
        ports.sort_by(|a, b| a.text("id").cmp(b.text("id")));
        let groups: std::collections::BTreeSet<_> =
            ports.iter().flat_map(|port| port.texts("security_groups")).collect();
        object["security_group_ids"] = json!(groups);
        object["ports"] = ports.iter().map(|port| port["id"].clone()).collect();
        // Before microversion 2.47 a server has only its flavor's id.
        if let Some(id) = object["flavor"].given("id").map(str::to_owned) {
            object["flavor"] = match view.read_flavor(&id).await? {
                Some(it) => {
                    json!({"id": id, "original_name": it.name, "vcpus": it.vcpus, "ram": it.ram_mib, "disk": it.disk_gib})
                }
                None => json!({"id": id, "original_name": null}),
            };
        }
        Ok(())
    }

    fn health(&self, object: &Value) -> Health {
        match object.text("status") {
            "ERROR" => {
                Health::Failed(format!("ERROR: {}", object["fault"].given("message").unwrap_or("no reason given")))
            }
            _ if object.given("OS-EXT-STS:task_state").is_some() => Health::Busy,
            "ACTIVE" | "SHUTOFF" | "SHELVED" | "SHELVED_OFFLOADED" | "PAUSED" | "SUSPENDED" | "RESCUE" => Health::Ready,
            _ => Health::Busy,
        }
    }

    fn check_links(&self, cloud: &CloudFacts, record: &Record) -> Result<()> {
        links::check(cloud, record)
    }

    fn mounts(&self) -> Option<links::Mounts> {
        Some(links::Mounts { kind: Kind::Volume, ends: None })
    }

    fn source_image<'a>(&self, object: &'a Value) -> Option<&'a str> {
        object["image"].given("id")
    }

    /// These are how Nova's `NoValidHost` and `MaxRetriesExceeded` start. A fault has no code that tells them from others.
    fn found_no_host(&self, object: &Value) -> bool {
        let fault = object["fault"].text("message");
        ["No valid host", "Exceeded maximum number of retries"].iter().any(|words| fault.contains(words))
    }

    fn has_ports(&self) -> bool {
        true
    }

    /// Nova sets the task state before it answers a delete, so a server that failed earlier does not look like this.
    fn has_failed_to_delete(&self, object: &Value) -> bool {
        object["status"] == "ERROR" && object.given("OS-EXT-STS:task_state").is_none()
    }

    fn can_be_marked(&self, object: &Value) -> bool {
        self.health(object) == Health::Ready && !is_shelved(object)
    }

    fn can_release(&self) -> bool {
        true
    }

    /// The image of a server that boots from a volume is made of snapshots, whose volumes Cinder does not delete.
    fn snapshot_rests_on(&self, applied: &Values) -> Option<Kind> {
        (!applied.contains_key("image")).then_some(Kind::Volume)
    }

    fn snapshot_obstacle(&self, object: &Value) -> Option<&'static str> {
        match object.text("status") {
            "ERROR" => Some("Nova takes none of a server in ERROR; mend it, or change the policy"),
            _ if is_shelved(object) => Some("Nova takes none of a shelved server; unshelve it first"),
            _ => None,
        }
    }

    fn has_been_ready(&self, object: &Value) -> bool {
        self.health(object) == Health::Ready || object.given("OS-SRV-USG:launched_at").is_some()
    }

    fn was_put_to_use(&self, object: &Value, applied: &Values) -> bool {
        let was_asked_for =
            |volume: &Value| applied.items("block_devices").iter().any(|device| device["volume_id"] == volume["id"]);
        !attached_volumes(object).iter().all(was_asked_for)
    }

    fn actual(&self, _: &CloudFacts, object: &Value, _: &Values, _: &Values) -> Values {
        let mut fields = object.pick(&["name", "description", "tags", "metadata", "ports"]);
        if let Some(Value::Array(tags)) = fields.get_mut("tags") {
            tags.retain(|tag| !crate::marker::is_prefix(tag.as_str().unwrap_or_default()));
        }
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            metadata.retain(|key, _| !key.starts_with("runnel:"));
        }
        fields.extend(object["flavor"].given("original_name").map(|name| ("flavor".into(), name.into())));
        fields.extend(object.get("security_group_ids").map(|groups| ("security_groups".into(), groups.clone())));
        fields
    }

    /// Nova accepts a resize to a smaller root disk, and then fails it.
    fn cannot_change(&self, cloud: &CloudFacts, object: &Value, change: &Difference) -> Result<bool> {
        let is_resize = change.attribute.name == "flavor" && object["image"].given("id").is_some();
        let (true, Some(from), Some(Value::String(to))) = (is_resize, change.from.as_str(), &change.to) else {
            return Ok(false);
        };
        let now = cloud.flavor(from)?.map_or(object["flavor"].number("disk"), |flavor| flavor.disk_gib);
        Ok(cloud.flavor(to)?.is_some_and(|flavor| flavor.disk_gib < now))
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        // A predecessor's volumes and ports come free a moment after it has gone.
        for volume in desired.values.items("block_devices").iter().filter_map(|device| device.given("volume_id")) {
            storage::check_free(site, volume).await?;
        }
        match site.client.urgently().post(Api::Compute, SERVERS.path, &Self::request(site, desired).await?).await {
            Ok(reply) => Ok(object_in(reply, "server")?.pick(&["id"]).into()),
            Err(error) if error.status == Some(409) => Err(Fault { class: Class::InUse, ..error.into() }),
            Err(error) => Err(error.into()),
        }
    }

    async fn settle(&self, site: &Site, object: Value, desired: &Desired<'_>) -> Result<Value> {
        let id = object.text("id");
        let asks =
            |server: &Value| server["status"] == "VERIFY_RESIZE" && server.given("OS-EXT-STS:task_state").is_none();
        let is_idle = |server: &Value| asks(server) || self.health(server) != Health::Busy;
        let mut tries = 0;
        loop {
            let mut server = site
                .wait(Kind::Server, id, desired.timeout, is_idle)
                .await?
                .ok_or_else(|| vanished(Kind::Server, id))?;
            add_fault(site, &mut server).await?;
            if !asks(&server) {
                return Ok(server);
            }
            // Refused when the cloud, or an earlier try, has just confirmed it.
            if let Err(fault) = act(site, id, "confirmResize", Value::Null).await {
                tries += 1;
                if tries > 8 {
                    return Err(fault);
                }
                site.back_off(tries).await?;
            }
        }
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        update(site, object, changes, desired).await.map(|()| None)
    }

    async fn release(&self, site: &Site, id: &str, keep: &Values, timeout: Duration) -> Result<()> {
        detach_all_but(site, id, &keep.texts("ports"), timeout).await
    }

    async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        let mut metadata = object.map("metadata");
        metadata.retain(|key, _| key != MARKER_KEY && key != POLICY_KEY);
        metadata.extend([own_metadata(marker)]);
        let at = SERVERS.at(object.text("id"));
        if object.get("tags").is_some() {
            let own = object.texts("tags").into_iter().filter(|tag| !crate::marker::is_prefix(tag));
            let tags: Vec<_> = own.chain(marker.map(|marker| marker.prefix.as_str())).collect();
            site.client.put(Api::Compute, &format!("{at}/tags"), &json!({"tags": tags})).await?;
        }
        site.client.put(Api::Compute, &format!("{at}/metadata"), &json!({"metadata": metadata})).await?;
        Ok(())
    }

    async fn snapshot(&self, site: &Site, object: &Value, name: &str, timeout: Duration) -> Result<String> {
        let find = || async { Ok(site.client.list(Api::Image, "images", "images", &[("name", name)]).await?) };
        let start = act(site, object.text("id"), "createImage", json!({"name": name}));
        storage::save_copy(site, name, "active", timeout, find, start).await
    }
}
