//! What is another provision's, or was changed behind the rows, is not lost in passing.

use openstack::Api;
use sandbox::Verdict;
use serde_json::{Value, json};

use super::{assert_says, losses, machine, volume};
use crate::harness::{eventually, text};
use crate::provisioner::rig::{Rig, edited};

fn plug(server: &str, volume: &str) -> Value {
    json!({"kind": "volume_attachment", "server_id": server, "volume_id": volume})
}

impl Rig {
    /// Makes it stand for another provision of the same owner, and returns the name of the one before.
    fn turn_to(&mut self, name: &str) -> String {
        std::mem::replace(&mut self.name, name.into())
    }
}

#[tokio::test]
async fn a_policy_that_restored_rows_do_not_know_still_retains() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&json!({"disk": volume(1)})).await;
    // As an apply has left it that the backup does not have.
    let at = format!("volumes/{}/metadata", rig.id("disk").await);
    rig.hand.post(Api::Volume, &at, &json!({"metadata": {"runnel:deletion_policy": "retain"}})).await.unwrap();
    rig.destroy().await;
    assert_eq!((rig.count("volume"), rig.retained().await.len()), (1, 1));
}

#[tokio::test]
async fn swapping_a_volume_that_is_not_the_provisions_own_needs_consent_and_a_detach_does_not() {
    let rig = Rig::on_sandbox().await;
    let (full, empty) = (rig.volume_by_hand(1).await, rig.volume_by_hand(1).await);
    let with = |path: &str, id: &str| edited(&machine(), json!({path: plug("@web", id)}));
    rig.apply(&with("plug", &full)).await;
    for swapped in [with("plug", &empty), with("other", &empty)] {
        assert_eq!(losses(&rig.preview(&swapped).await.ok()), [format!("plug {full} retained")]);
        assert_says(&rig.request(&swapped, json!({})).await.refused(422), &full);
    }
    for harmless in [machine(), with("other", &full)] {
        assert!(losses(&rig.preview(&harmless).await.ok()).is_empty());
    }
    rig.succeeded(&rig.request(&with("plug", &empty), json!({"allowDataLoss": true})).await.ok()).await;
    rig.destroy().await;
}

#[tokio::test]
async fn no_delete_ends_another_provisions_link_and_a_broken_link_is_drift() {
    let mut rig = Rig::on_sandbox().await;
    let routing = json!({
        "router": {"kind": "router", "external_gateway_info": {"network_id": "public"}},
        "link": {"kind": "router_interface", "router_id": "@router", "subnet_id": "@subnet"},
    });
    rig.apply(&edited(&machine(), routing)).await;
    let (web, port) = (rig.id("web").await, rig.id("port").await);
    let attached = json!({"disk": volume(1), "plug": plug(&web, "@disk")});
    let bound = json!({"address": {"kind": "floating_ip", "floating_network_id": "public", "port_id": port}});
    for (theirs, path) in [(attached, "disk"), (bound, "address")] {
        let ours = rig.turn_to("theirs");
        rig.apply(&theirs).await;
        let id = rig.id(path).await;
        rig.turn_to(&ours);
        let refusal = rig.failed(&rig.begin_destroy().await).await;
        assert_says(&refusal, "another provision has");
        assert_says(&refusal, &id);
    }
    assert_eq!(rig.count("server"), 1);

    rig.remove(Api::Network, &format!("ports/{port}")).await;
    rig.turn_to("theirs");
    assert_eq!(text(&rig.drift(false).await["changes"][0], "path"), "address");
}

#[tokio::test]
async fn a_volume_that_another_provision_attaches_in_mid_apply_holds_its_server_back() {
    let mut rig = Rig::on_sandbox().await;
    rig.apply(&machine()).await;
    let web = rig.id("web").await;
    // Old resources go after the new ones work, so the server outlasts this create.
    rig.sandbox().intercept(|call| match call.is_write() && call.path.ends_with("/security-groups") {
        true => Verdict::HoldHanging,
        false => Verdict::Pass,
    });
    let next = edited(&machine(), json!({"web": null, "firewall": {"kind": "security_group"}}));
    let operation = rig.request(&next, json!({"allowDataLoss": true})).await.ok();
    eventually("the apply has decided", async || {
        rig.sandbox()
            .calls()
            .iter()
            .any(|call| call.is_write() && call.path.ends_with("/security-groups"))
            .then_some(())
    })
    .await;

    let ours = rig.turn_to("theirs");
    rig.apply(&json!({"disk": volume(1), "plug": plug(&web, "@disk")})).await;
    let disk = rig.id("disk").await;
    rig.turn_to(&ours);
    rig.sandbox().intercept(|_| Verdict::Pass);
    rig.sandbox().release_held();
    assert_says(&rig.failed(&operation).await, &format!("another provision has attached the volume {disk}"));
    assert_eq!(rig.count("server"), 1);
}

#[tokio::test]
async fn a_cloud_in_use_names_each_of_its_provisions_once() {
    let mut rig = Rig::on_sandbox().await;
    for name in ["first", "second"] {
        rig.turn_to(name);
        rig.apply(&json!({"disk": volume(1)})).await;
    }
    let refusal = rig.client.delete(&format!("/v1/credentials/{}", rig.cloud_id)).await;
    let named = ["first", "second"].map(|name| json!({"kind": "provision", "name": name}));
    assert_eq!((refusal.status, &refusal.body["usedBy"]), (409, &json!(named)));
}
