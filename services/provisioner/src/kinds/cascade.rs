//! Objects that the cloud deletes along with another.

use async_trait::async_trait;
use openstack::Api;
use serde_json::{Value, json};
use topology::Kind;

use crate::cloud::Site;
use crate::fault::{OrGone, Result};
use crate::json::Fields;

/// The microversion from which Nova lets an attachment's `delete_on_termination` be changed.
const EDITABLE_ATTACHMENTS: u32 = 85;

/// What the deletion of one kind of object takes along.
#[async_trait]
pub trait Cascade: Sync {
    /// The kind of what is taken along.
    fn kind(&self) -> Kind;

    /// The ids of all of that kind that this object has, as the cloud reports it.
    fn attached<'a>(&self, object: &'a Value) -> Vec<&'a str>;

    /// The ids of the objects that would go with this one, as the cloud reports it.
    fn ids<'a>(&self, object: &'a Value) -> Vec<&'a str>;

    /// Whether the cloud can be told to leave them.
    async fn can_spare(&self, site: &Site) -> Result<bool>;

    /// Tells the cloud to leave `other` when the object with this id is deleted.
    async fn spare(&self, site: &Site, id: &str, other: &str) -> Result<()>;
}

/// The volumes that Nova says a server has.
pub(super) fn attached_volumes(server: &Value) -> &[Value] {
    server.items("os-extended-volumes:volumes_attached")
}

/// A server's volumes that have `delete_on_termination`.
pub(super) struct ServerVolumes;

#[async_trait]
impl Cascade for ServerVolumes {
    fn kind(&self) -> Kind {
        Kind::Volume
    }

    fn attached<'a>(&self, server: &'a Value) -> Vec<&'a str> {
        attached_volumes(server).iter().map(|volume| volume.text("id")).collect()
    }

    fn ids<'a>(&self, server: &'a Value) -> Vec<&'a str> {
        let going_along = attached_volumes(server).iter().filter(|volume| volume.is_true("delete_on_termination"));
        going_along.map(|volume| volume.text("id")).collect()
    }

    async fn can_spare(&self, site: &Site) -> Result<bool> {
        Ok(site.client.with_compute_up_to(EDITABLE_ATTACHMENTS).compute_version().await? == EDITABLE_ATTACHMENTS)
    }

    async fn spare(&self, site: &Site, server: &str, volume: &str) -> Result<()> {
        let path = format!("servers/{server}/os-volume_attachments/{volume}");
        let body = json!({"volumeAttachment": {"volumeId": volume, "delete_on_termination": false}});
        let client = site.client.with_compute_up_to(EDITABLE_ATTACHMENTS);
        client.put(Api::Compute, &path, &body).await.or_gone().map(drop)
    }
}
