//! Volumes and their attachments.

use std::time::Duration;

use async_trait::async_trait;
use openstack::{Api, Class};
use serde_json::{Value, json};
use tokio::time::Instant;
use topology::Kind;
use topology::diff::Difference;
use topology::kind::Values;

use super::rest::{MARKER_KEY, POLICY_KEY, Rest, own_metadata};
use super::server::{marked_metadata, metadata_as_text};
use super::{Desired, Draft, Driver, Health, changed, delete_at, is_set, links, vanished};
use crate::cloud::{Site, View, object_in};
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::marker::{Marker, ROOM_FOR_TEXT};

const VOLUMES: Rest = Rest::new(Kind::Volume);

/// What Cinder itself keeps among a volume's metadata.
const CINDERS_KEYS: [&str; 3] = ["readonly", "attached_mode", RESTORED_FROM];
/// Cinder sets this key when it restores a backup, which brings all the metadata of the backup's volume with it.
const RESTORED_FROM: &str = "src_backup_id";

/// Fails as "in use" while a volume is attached or on its way. Cinder would say 400, which looks final.
pub(super) async fn check_free(site: &Site, id: &str) -> Result<()> {
    let Some(volume) = VOLUMES.read(&site.view(), id).await? else { return Ok(()) };
    match volume.text("status") {
        "in-use" if volume.is_true("multiattach") => Ok(()),
        status if status == "available" || status == "deleting" || status.starts_with("error") => Ok(()),
        status => {
            let server =
                volume.items("attachments").first().map(|to| format!(" by the server {}", to.text("server_id")));
            Err(Fault::in_use(format!("the volume {id} is {status}{}", server.unwrap_or_default())))
        }
    }
}

/// Runs `start` unless `find` lists a sound copy called `name`, and waits until that copy has the status `done`.
pub(super) async fn save_copy<F: Future<Output = Result<Vec<Value>>>>(
    site: &Site,
    name: &str,
    done: &str,
    timeout: Duration,
    find: impl Fn() -> F,
    start: impl Future<Output = Result<()>>,
) -> Result<String> {
    let is_sound =
        |copy: &Value| copy["name"] == name && !matches!(copy.text("status"), "error" | "killed" | "deleted");
    let (since, mut start, mut tries) = (Instant::now(), Some(start), 0);
    loop {
        match find().await?.into_iter().find(is_sound) {
            Some(copy) if copy["status"] == done => return Ok(copy.text("id").to_owned()),
            Some(copy) if since.elapsed() > timeout => {
                return Err(Fault::refused(format!("the snapshot {name} is still {}", copy.text("status"))));
            }
            Some(_) => start = None,
            None => match start.take() {
                Some(start) => start.await?,
                None => return Err(Fault::refused(format!("the cloud failed to make the snapshot {name}"))),
            },
        }
        site.back_off(tries).await?;
        tries += 1;
    }
}

fn users_metadata(volume: &Value) -> Values {
    let mut metadata = volume.map("metadata");
    metadata.retain(|key, _| key != MARKER_KEY && key != POLICY_KEY && !CINDERS_KEYS.contains(&key.as_str()));
    metadata
}

pub struct Volume;

#[async_trait]
impl Driver for Volume {
    fn kind(&self) -> Kind {
        Kind::Volume
    }

    fn source_image<'a>(&self, object: &'a Value) -> Option<&'a str> {
        object["volume_image_metadata"].given("image_id")
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        if !["size", "snapshot_id", "source_volid", "backup_id"].iter().any(|name| is_set(draft.wanted, name)) {
            return Err(Fault::refused("needs a `size`"));
        }
        metadata_as_text(&mut draft.wanted.values);
        Ok(())
    }

    async fn usage(&self, _: &Site, values: &Values) -> Result<Vec<(&'static str, u64)>> {
        Ok(vec![("volumes", 1), ("volumeGib", values.number("size"))])
    }

    fn marker(&self, object: &Value) -> Option<Marker> {
        match self.has_inherited_marker(object) {
            true => Marker::find(object.text("description")),
            false => VOLUMES.marker_on(object),
        }
    }

    /// Marking a volume replaces its metadata, and so ends this.
    fn has_inherited_marker(&self, object: &Value) -> bool {
        object["metadata"].given(RESTORED_FROM).is_some()
    }

    fn has_been_ready(&self, object: &Value) -> bool {
        let may_be_new = ["", "creating", "downloading", "restoring-backup", "error", "error_restoring", "deleting"];
        !may_be_new.contains(&object.text("status")) || !object.items("attachments").is_empty()
    }

    fn was_put_to_use(&self, object: &Value, _: &Values) -> bool {
        !object.items("attachments").is_empty() || matches!(object.text("status"), "in-use" | "reserved" | "attaching")
    }

    fn actual(&self, _: &CloudFacts, object: &Value, _: &Values, _: &Values) -> Values {
        let mut fields = object.pick(&["name", "description", "size"]);
        if let Some(Value::String(description)) = fields.get_mut("description") {
            *description = Marker::strip(description);
        }
        fields.insert("read_only".into(), object["metadata"].text("readonly").eq_ignore_ascii_case("true").into());
        fields.insert("metadata".into(), users_metadata(object).into());
        fields
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let mut volume = desired.values.clone();
        volume.remove("read_only");
        volume.entry("name").or_insert(desired.default_name.into());
        volume.insert("metadata".into(), marked_metadata(desired).into());
        if volume.contains_key("backup_id") {
            // The restore replaces the metadata, so until the volume is marked again its description has the marker.
            let text: String = desired.values.text("description").chars().take(ROOM_FOR_TEXT).collect();
            volume.insert("description".into(), desired.marker.beside(&text).into());
        }
        if let Some(image) = volume.remove("image") {
            volume.insert("imageRef".into(), image);
        }
        let hints = volume.remove("scheduler_hints");
        let mut request = json!({"volume": volume});
        if let Some(hints) = hints {
            request["OS-SCH-HNT:scheduler_hints"] = hints;
        }
        object_in(site.client.post(Api::Volume, VOLUMES.path, &request).await?, "volume")
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let id = object.text("id");
        let labels = changes.iter().filter(|change| matches!(change.attribute.name, "name" | "description"));
        VOLUMES
            .update(site, object, labels.map(|label| (label.attribute.name.to_owned(), json!(label.to))).collect())
            .await?;
        if changed(changes, "metadata") {
            VOLUMES.set_metadata(site, id, marked_metadata(desired)).await?;
        }
        if changed(changes, "read_only") {
            VOLUMES
                .act(site, id, "os-update_readonly_flag", json!({"readonly": desired.values.is_true("read_only")}))
                .await?;
        }
        if changed(changes, "size") {
            VOLUMES.act(site, id, "os-extend", json!({"new_size": desired.values["size"]})).await?;
        }
        Ok(None)
    }

    async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        let mut metadata = users_metadata(object);
        metadata.extend([own_metadata(marker)]);
        let description = object.text("description");
        if Marker::find(description).is_some() {
            let unmarked = Values::from_iter([("description".to_owned(), Marker::strip(description).into())]);
            VOLUMES.update(site, object, unmarked).await?;
        }
        VOLUMES.set_metadata(site, object.text("id"), metadata).await
    }

    async fn snapshot(&self, site: &Site, object: &Value, name: &str, timeout: Duration) -> Result<String> {
        let find =
            || async { Ok(site.client.list(Api::Volume, "backups/detail", "backups", &[("name", name)]).await?) };
        let body = json!({"backup": {"volume_id": object["id"], "name": name, "force": true}});
        let start = async { Ok(site.client.post(Api::Volume, "backups", &body).await.map(drop)?) };
        save_copy(site, name, "available", timeout, find, start).await
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let id = object.text("id");
        match VOLUMES.delete(site, object).await {
            Err(fault) if fault.class == Class::Refused => match VOLUMES.read(&site.view(), id).await? {
                None => Ok(()),
                Some(volume) if volume["status"] == "deleting" => Ok(()),
                Some(_) => check_free(site, id).await.and(Err(Fault { class: Class::InUse, ..fault })),
            },
            result => result,
        }
    }

    async fn holders(&self, view: &View<'_>, object: &Value) -> Result<Vec<(Kind, Value)>> {
        let volume = VOLUMES.read(view, object.text("id")).await?.unwrap_or_default();
        let mut servers = Vec::new();
        for attachment in volume.items("attachments").iter().filter(|_| volume["status"] == "in-use") {
            servers.extend(super::driver(Kind::Server).read(view, attachment.text("server_id")).await?);
        }
        Ok(servers.into_iter().map(|server| (Kind::Server, server)).collect())
    }
}

/// Its id is `<server>:<volume>`.
pub struct Attachment;

impl Attachment {
    fn at(id: &str) -> String {
        format!("servers/{}", id.replacen(':', "/os-volume_attachments/", 1))
    }
}

#[async_trait]
impl Driver for Attachment {
    fn kind(&self) -> Kind {
        Kind::VolumeAttachment
    }

    fn mounts(&self) -> Option<links::Mounts> {
        Some(links::Mounts { kind: Kind::Volume, ends: Some(("server_id", "volume_id")) })
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        let Some(found) = view.get(Api::Compute, &Self::at(id), "volumeAttachment").await? else { return Ok(None) };
        let (server, volume) = id.split_once(':').unwrap_or_default();
        let disk = VOLUMES.read(view, volume).await?.unwrap_or_default();
        // Shelving a server leaves its volumes reserved, just as they are while they are being attached.
        let is_shelved = disk["status"] == "reserved"
            && (found["device"].is_null()
                || Rest::new(Kind::Server)
                    .read(view, server)
                    .await?
                    .is_some_and(|it| it.text("status").starts_with("SHELVED")));
        Ok(Some(json!({
            "id": id, "server_id": server, "volume_id": volume, "device": found["device"], "status": disk["status"],
            "multiattach": disk["multiattach"], "is_shelved": is_shelved,
        })))
    }

    fn health(&self, object: &Value) -> Health {
        if object["status"] == "in-use" || object.is_true("is_shelved") { Health::Ready } else { Health::Busy }
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let (server, volume) = (desired.values.text("server_id"), desired.values.text("volume_id"));
        // A volume that several servers share is attached to one at a time.
        let _turn = site.queues.turn(volume).await;
        check_free(site, volume).await?;
        let mut fields = desired.values.pick(&["device"]);
        fields.insert("volumeId".into(), volume.into());
        let path = format!("servers/{server}/os-volume_attachments");
        site.client.post(Api::Compute, &path, &json!({"volumeAttachment": fields})).await?;
        Ok(desired.values.clone().into())
    }

    async fn settle(&self, site: &Site, object: Value, desired: &Desired<'_>) -> Result<Value> {
        let is_attached = |attachment: &Value| self.health(attachment) == Health::Ready;
        let failed = || vanished(self.kind(), object.text("id")).about("Nova gave up attaching the volume");
        site.wait(self.kind(), object.text("id"), desired.timeout, is_attached).await?.ok_or_else(failed)
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let volume = object.text("id").split_once(':').unwrap_or_default().1;
        let _turn = site.queues.turn(volume).await;
        let is_shared = object.is_true("multiattach");
        if is_shared && VOLUMES.read(&site.view(), volume).await?.is_some_and(|it| it["status"] == "detaching") {
            return Err(Fault::in_use(format!("the volume {volume} is being detached from another server")));
        }
        match delete_at(&site.client, Api::Compute, &Self::at(object.text("id"))).await {
            // Nova refuses while the volume is on its way in or out.
            Err(fault) if fault.class == Class::Refused => match self.read(&site.view(), object.text("id")).await? {
                Some(now) if now["status"] == "in-use" => Err(fault),
                _ => Err(Fault { class: Class::InUse, ..fault }),
            },
            result => result,
        }
    }
}
