//! Ordinary commands that could lose, take or leak something. Those that take a cloud run on the lab too.

mod commands;
pub mod consent;
mod markers;
mod others;
pub mod ownership;
pub mod servers;

use std::time::Duration;

use openstack::Api;
use serde_json::{Value, json};

use crate::harness::{Reply, assert_says, eventually, text};
use crate::provisioner::rig::{Cloud, Rig};

/// Calls a macro with each scenario that both clouds can stage.
#[macro_export]
macro_rules! safety_scenarios {
    ($each:ident) => {
        $each!(consent, a_rollback_keeps_the_volume_that_was_in_service);
        $each!(consent, a_retained_volume_leaves_service_only_with_consent_and_can_come_back);
        $each!(servers, a_volume_that_nova_would_delete_counts_as_deleted);
        $each!(servers, an_adopted_volume_is_retained_although_nova_would_delete_it);
        $each!(servers, a_server_in_error_is_deleted_to_free_its_volume);
        $each!(ownership, a_shared_key_pair_goes_with_its_last_user);
    };
}

macro_rules! on_sandbox {
    ($module:ident, $name:ident) => {
        #[tokio::test]
        async fn $name() {
            let (delete_time, action_time) = (Duration::from_millis(50), Duration::from_millis(50));
            $module::$name(Cloud::simulated(sandbox::Config { delete_time, action_time, ..Default::default() })).await;
        }
    };
}
safety_scenarios!(on_sandbox);

/// One server on a network of its own.
fn machine() -> Value {
    json!({
        "net": {"kind": "network"},
        "subnet": {"kind": "subnet", "network_id": "@net", "cidr": "10.1.0.0/24"},
        "port": {"kind": "port", "network_id": "@net", "fixed_ips": [{"subnet_id": "@subnet"}]},
        "web": {"kind": "server", "flavor": "m1.small", "image": "debian-12", "ports": ["@port"]},
    })
}

fn volume(size: u32) -> Value {
    json!({"kind": "volume", "size": size})
}

/// Attaches `disk` to `web`.
fn attachment() -> Value {
    json!({"kind": "volume_attachment", "server_id": "@web", "volume_id": "@disk"})
}

/// A preview's losses as `path id fate`, in order.
fn losses(preview: &Value) -> Vec<String> {
    let all = preview["changes"].as_array().unwrap().iter().flat_map(|change| change["losses"].as_array().unwrap());
    let mut lines: Vec<_> = all.map(|loss| ["path", "resourceId", "fate"].map(|it| text(loss, it)).join(" ")).collect();
    lines.sort();
    lines
}

impl Rig {
    /// Previews a plan that adopts these ids, by path.
    async fn preview_adopting(&self, resources: &Value, adopt: Value) -> Reply {
        self.client.post("/v1/previews", json!({"planId": self.plan(resources).await, "adopt": adopt})).await
    }

    /// Asks for what a preview showed, with further fields of the request.
    async fn request_previewed(&self, preview: &Value, mut request: Value) -> Reply {
        request["previewId"] = preview["id"].clone();
        self.client.post("/v1/provisions", request).await
    }

    async fn set_protected(&self, protected: bool) {
        self.client.patch(&self.at("").await, json!({"protected": protected})).await.ok();
    }

    async fn forget(&self) {
        self.succeeded(&self.client.post(&self.at("/forget").await, json!({})).await.ok()).await;
    }

    async fn recover(&self, resources: &Value) -> Reply {
        self.client.post("/v1/recoveries", json!({"planId": self.plan(resources).await})).await
    }

    /// What is on record as retained, as `path id`.
    async fn retained(&self) -> Vec<String> {
        let all = self.client.list("/v1/retained").await;
        all.iter().map(|object| format!("{} {}", text(object, "path"), text(object, "resourceId"))).collect()
    }

    /// Waits until the cloud shows a volume with this status, and returns it. It fails at once if the volume is gone.
    async fn volume_becomes(&self, id: &str, status: &str) -> Value {
        eventually(&format!("the volume is {status}"), async || {
            let mut reply = self.hand.get(Api::Volume, &format!("volumes/{id}")).await.expect("the volume exists");
            Some(reply["volume"].take()).filter(|volume| volume["status"] == status)
        })
        .await
    }

    async fn volume_by_hand(&self, size: u32) -> String {
        let made = self.hand.post(Api::Volume, "volumes", &json!({"volume": {"size": size}})).await.unwrap();
        let id = text(&made["volume"], "id");
        self.volume_becomes(&id, "available").await;
        id
    }

    /// Has Nova delete a volume along with a server, and attaches it first if need be.
    async fn tie_by_hand(&self, server: &str, volume: &str) {
        let nova = crate::contract::newest::nova(&self.cloud.login("demo")).await;
        let attachments = format!("/servers/{server}/os-volume_attachments");
        if nova.get(&format!("{attachments}/{volume}")).await.status == 404 {
            nova.post(&attachments, json!({"volumeAttachment": {"volumeId": volume}})).await.ok();
            self.volume_becomes(volume, "in-use").await;
        }
        let tied = json!({"volumeAttachment": {"volumeId": volume, "delete_on_termination": true}});
        nova.put(&format!("{attachments}/{volume}"), tied).await.ok();
    }

    /// Puts a server in ERROR, as an administrator can.
    async fn break_server(&self, path: &str) {
        let at = format!("servers/{}/action", self.id(path).await);
        self.operator().post(Api::Compute, &at, &json!({"os-resetState": {"state": "error"}})).await.unwrap();
    }
}
