//! What goes with a server, and what a server that has failed holds up.

use openstack::Api;
use sandbox::Boot;
use serde_json::json;

use super::{assert_says, attachment, losses, machine, volume};
use crate::harness::{eventually, text};
use crate::provisioner::rig::{Cloud, Rig, edited};

pub async fn a_volume_that_nova_would_delete_counts_as_deleted(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let theirs = rig.volume_by_hand(1).await;
    let mapping = json!([{"volume_id": theirs, "delete_on_termination": true}]);
    let base = edited(&machine(), json!({"web": {"block_devices": mapping, "_removal": "snapshot"}}));
    rig.apply(&base).await;
    let (web, writes) = (rig.id("web").await, rig.writes());
    let replaced = edited(&base, json!({"web": {"user_data": "#!/bin/true", "block_devices": null}}));
    let shown = losses(&rig.preview(&replaced).await.ok());
    assert!(
        shown.contains(&format!("web {theirs} deleted")) && shown.contains(&format!("web {web} snapshotted")),
        "{shown:?}"
    );
    assert_says(&rig.request(&replaced, json!({"consent": {"objects": [web]}})).await.refused(422), &theirs);
    rig.set_protected(true).await;
    rig.request(&replaced, json!({"allowDataLoss": true})).await.refused(409);
    assert_eq!(rig.writes(), writes);

    // A plain destroy consents to the provision's own objects, and to no other.
    rig.set_protected(false).await;
    rig.apply(&edited(&base, json!({"web": {"_removal": "delete"}}))).await;
    rig.destroy().await;
    rig.volume_becomes(&theirs, "available").await;
    rig.remove(Api::Volume, &format!("volumes/{theirs}")).await;
    assert_eq!(rig.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_volume_that_is_attached_after_the_preview_is_not_covered_by_it() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&machine()).await;
    let preview = rig.preview(&edited(&machine(), json!({"web": null}))).await.ok();
    let theirs = rig.volume_by_hand(1).await;
    rig.tie_by_hand(&rig.id("web").await, &theirs).await;
    let reply = rig.request_previewed(&preview, json!({"allowDataLoss": true})).await;
    if reply.status != 409 {
        rig.finished(&reply.ok()).await;
    }
    assert_eq!(rig.count("volume"), 1);
}

pub async fn an_adopted_volume_is_retained_although_nova_would_delete_it(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let disk = rig.volume_by_hand(1).await;
    let images = rig.hand.list(Api::Image, "images", "images", &[("name", "debian-12")]).await.unwrap();
    let mapping = json!([
        {"uuid": images[0]["id"], "source_type": "image", "destination_type": "local", "boot_index": 0},
        {"uuid": disk, "source_type": "volume", "destination_type": "volume", "delete_on_termination": true},
    ]);
    let server = json!({"server": {
        "name": "by-hand", "flavorRef": "2", "imageRef": images[0]["id"], "networks": "none", "block_device_mapping_v2": mapping,
    }});
    let web = text(&rig.hand.post(Api::Compute, "servers", &server).await.unwrap()["server"], "id");
    eventually("the server is up", async || {
        let server = rig.hand.get(Api::Compute, &format!("servers/{web}")).await.unwrap();
        (server["server"]["status"] == "ACTIVE").then_some(())
    })
    .await;

    let resources = json!({
        "web": {"kind": "server", "flavor": "m1.small", "image": "debian-12"},
        "disk": {"kind": "volume", "size": 1, "_removal": "retain"},
    });
    let preview = rig.preview_adopting(&resources, json!({"web": web, "disk": disk})).await.ok();
    rig.succeeded(&rig.request_previewed(&preview, json!({})).await.ok()).await;
    let shown = losses(&rig.client.get(&rig.at("/destroy").await).await.ok());
    assert_eq!(shown, [format!("disk {disk} retained"), format!("web {web} deleted")]);
    rig.destroy().await;
    rig.volume_becomes(&disk, "available").await;
    assert_eq!(rig.retained().await, [format!("disk {disk}")]);
    rig.remove(Api::Volume, &format!("volumes/{disk}")).await;
    assert_eq!(rig.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_retained_server_keeps_a_volume_that_no_template_attached() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&edited(&machine(), json!({"web": {"_removal": "retain"}, "disk": volume(1)}))).await;
    let disk = rig.id("disk").await;
    rig.tie_by_hand(&rig.id("web").await, &disk).await;
    rig.destroy().await;
    assert!(rig.retained().await.contains(&format!("disk {disk}")));
}

pub async fn a_server_in_error_is_deleted_to_free_its_volume(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let resources = edited(&machine(), json!({"disk": volume(1), "plug": attachment()}));
    rig.apply(&resources).await;
    let (disk, broken) = (rig.id("disk").await, rig.id("web").await);
    rig.tie_by_hand(&broken, &disk).await;
    rig.break_server("web").await;
    assert_eq!(losses(&rig.preview(&resources).await.ok()), [format!("web {broken} deleted")]);
    rig.apply(&resources).await;
    let successor = rig.id("web").await;
    assert_ne!(successor, broken);
    assert_eq!(rig.volume_becomes(&disk, "in-use").await["attachments"][0]["server_id"], successor);

    rig.break_server("web").await;
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_wait_ends_once_no_server_is_left_to_signal() {
    let mut rig = Rig::on_sandbox().await;
    rig.sandbox().set_boot("unlucky", Boot::Fail("No valid host was found.".into()));
    let waiting = json!({
        "handle": {"kind": "wait_handle"},
        "ready": {"kind": "wait_condition", "handle": "@handle.url", "timeout": 36_000},
        "web": {"user_data": "@handle.url"},
    });
    // The server fails, or is never made because its port fails.
    let no_port = json!({"port": {"fixed_ips": [{"subnet_id": "@subnet", "ip_address": "10.2.0.9"}]}});
    for (name, edit, cause) in [("unlucky", json!({}), "web"), ("portless", no_port, "port")] {
        rig.name = name.into();
        let apply = rig.begin(&edited(&edited(&machine(), waiting.clone()), edit)).await;
        let error = rig.failed(&apply).await;
        let events = rig.events(&apply).await;
        assert!(events.iter().any(|event| event.starts_with("ready: ") && event.contains(cause)), "{events:#?}");
        assert!(!error.contains("signals came"), "{error}");
    }
}
