//! Changes that must not cost data.

use openstack::Api;
use serde_json::json;

use super::{server, shop};
use crate::harness::{eventually, text};
use crate::provisioner::everything::KEYS;
use crate::provisioner::rig::{Cloud, Rig, edited, summary};

pub async fn a_retired_image_changes_nothing(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let resources = edited(&shop(), json!({"web": {"image": "ubuntu-22.04-old"}}));
    rig.apply(&resources).await;
    let old = text(&rig.object(Api::Compute, "servers", "web").await["image"], "id");
    match &rig.cloud {
        Cloud::Sandbox(sandbox) => {
            sandbox.retire_image(&old).unwrap();
            sandbox.edit_image("ubuntu-22.04", json!({"name": "ubuntu-22.04-old"})).unwrap();
        }
        Cloud::Lab(lab) => {
            lab.openstack("admin", &["image", "set", "--hidden", "--name", "retired", &old]);
            lab.openstack("admin", &["image", "set", "--name", "ubuntu-22.04-old", "ubuntu-22.04"]);
        }
    }
    rig.assert_settled(&resources).await;
    let mut grown = edited(
        &resources,
        json!({"web": {"name": "renamed"}, "second-port": resources["port"], "second": server("@second-port")}),
    );
    grown["second"]["image"] = "ubuntu-22.04-old".into();
    rig.apply_as(&grown, &["create second", "create second-port", "update web: name"]).await;
    assert_eq!(rig.object(Api::Compute, "servers", "web").await["image"]["id"], old);
    assert_ne!(rig.object(Api::Compute, "servers", "second").await["image"]["id"], old);
    rig.destroy_cleanly().await;
}

pub async fn an_edit_that_wipes_a_disk_needs_consent(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let base = edited(&shop(), json!({"disk": {"kind": "volume", "size": 2}}));
    rig.apply(&base).await;
    let before = rig.writes();
    for (edit, changes) in [
        (json!({"web": {"image": "ubuntu-24.04"}}), &["update web: image !!"][..]),
        (json!({"web": {"user_data": "#!/bin/true"}}), &["replace web: user_data !!"]),
        (json!({"key": {"public_key": KEYS[1]}}), &["replace key: name public_key !", "replace web: key_name !!"]),
        (json!({"web": {"flavor": "m1.tiny"}}), &["replace web: flavor !!"]),
        (json!({"web": null}), &["delete web !!"]),
        (json!({"disk": {"size": 1}}), &["replace disk: size !!"]),
    ] {
        let resources = edited(&base, edit);
        assert_eq!(rig.changes(&resources).await, changes);
        assert!(rig.request(&resources, json!({})).await.refused(422).contains("this would lose data"));
    }
    rig.client.patch(&rig.at("").await, json!({"protected": true})).await.ok();
    let rebuilt = edited(&base, json!({"web": {"image": "ubuntu-24.04"}}));
    assert!(rig.request(&rebuilt, json!({"allowDataLoss": true})).await.refused(409).contains("web loses its disks"));
    assert!(rig.client.delete(&rig.at("").await).await.refused(409).contains("protected"));
    assert_eq!(rig.writes(), before);

    rig.client.patch(&rig.at("").await, json!({"protected": false})).await.ok();
    let machine = rig.provision().await["deployParameters"][0].take();
    rig.apply(&rebuilt).await;
    let now = rig.provision().await["deployParameters"][0].take();
    assert!(
        now["serverId"] == machine["serverId"] && now["machineId"] != machine["machineId"],
        "a rebuilt machine is a new one"
    );
    rig.destroy_cleanly().await;
}

pub async fn interfaces_come_and_go_in_place(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    rig.apply(&shop()).await;
    let id = rig.id("web").await;
    let two = edited(&shop(), json!({"second": shop()["port"], "web": {"ports": ["@port", "@second"]}}));
    rig.apply_as(&two, &["create second", "update web: ports !"]).await;
    assert_eq!(rig.changes(&edited(&two, json!({"web": {"ports": ["@second", "@port"]}}))).await, [""; 0]);

    rig.hand.delete(Api::Compute, &format!("servers/{id}/os-interface/{}", rig.id("second").await)).await.unwrap();
    let is_loose = async || (rig.object(Api::Network, "ports", "second").await["device_id"] == "").then_some(());
    eventually("the port is detached", is_loose).await;
    rig.apply_as(&two, &["update web: ports !"]).await;
    rig.apply_as(&shop(), &["delete second !", "update web: ports !"]).await;
    assert_eq!(rig.id("web").await, id);
    rig.destroy_cleanly().await;
}

pub async fn what_was_removed_by_hand_is_restored(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let route = json!({"kind": "route", "router_id": "@router", "destination": "10.9.0.0/24", "nexthop": "10.1.0.200"});
    let resources = edited(&shop(), json!({"route": route, "router": {"exclusive": true}}));
    rig.apply(&resources).await;
    let router = format!("routers/{}", rig.id("router").await);
    rig.hand.put(Api::Network, &router, &json!({"router": {"routes": []}})).await.unwrap();
    rig.remove(Api::Compute, &format!("servers/{}", rig.id("web").await)).await;
    assert_eq!(summary(&rig.drift(false).await["changes"]), ["create route", "create web"]);
    rig.apply_as(&resources, &["create route", "create web"]).await;

    let routes = json!([{"destination": "10.9.0.0/24", "nexthop": "10.1.0.200"}, {"destination": "10.8.0.0/24", "nexthop": "10.1.0.9"}]);
    rig.hand.put(Api::Network, &router, &json!({"router": {"routes": routes}})).await.unwrap();
    rig.apply_as(&resources, &["update router: exclusive !"]).await;
    assert_eq!(rig.object(Api::Network, "routers", "router").await["routes"], json!([routes[0]]));
    rig.destroy_cleanly().await;
}

pub async fn repair_leaves_stopped_and_shelved_servers_asleep(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    rig.apply(&shop()).await;
    for (action, status) in [("os-stop", "SHUTOFF"), ("shelve", "SHELVED")] {
        rig.server_action("web", action, status).await;
        assert_eq!(rig.drift(false).await["changes"], json!([]), "being asleep is no drift");
        rig.hand
            .put(Api::Compute, &format!("servers/{}", rig.id("web").await), &json!({"server": {"description": "x"}}))
            .await
            .unwrap();
        rig.hand
            .put(Api::Network, &format!("ports/{}", rig.id("port").await), &json!({"port": {"security_groups": []}}))
            .await
            .unwrap();
        assert_eq!(summary(&rig.drift(true).await["repaired"]), ["update port: security_groups"]);
        assert!(text(&rig.object(Api::Compute, "servers", "web").await, "status").starts_with(status));
    }
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_volume_grown_by_hand_is_reported_but_never_repaired() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&json!({"disk": {"kind": "volume", "size": 1}})).await;
    let id = rig.id("disk").await;
    rig.hand.post(Api::Volume, &format!("volumes/{id}/action"), &json!({"os-extend": {"new_size": 5}})).await.unwrap();
    let report = rig.drift(true).await;
    assert_eq!(
        (summary(&report["changes"]), &report["repaired"]),
        (vec!["replace disk: size !!".to_owned()], &json!([]))
    );
    assert_eq!(rig.id("disk").await, id);
}

#[tokio::test]
async fn the_snapshot_policy_saves_a_volume_and_a_server_once() {
    let mut rig = Rig::on_sandbox().await;
    let policy = json!({"_removal": "snapshot"});
    let resources =
        edited(&shop(), json!({"web": policy, "disk": {"kind": "volume", "size": 1, "_removal": "snapshot"}}));
    rig.apply(&resources).await;
    assert_eq!(
        rig.changes(&edited(&resources, json!({"web": null, "disk": null}))).await,
        ["delete disk !!", "delete web !!"]
    );
    rig.sandbox().intercept(|call| match call.method == "POST" && !call.is_login() {
        true => sandbox::Verdict::HangAfter,
        false => sandbox::Verdict::Pass,
    });
    let destroy = rig.begin_destroy().await;
    eventually("both copies are begun", async || (rig.count("backup") + rig.count("image") == 2).then_some(())).await;
    rig.crash().await;
    rig.succeeded(&destroy).await;
    let kinds: Vec<_> = rig.sandbox().inventory().iter().map(|item| item.kind).collect();
    assert_eq!(kinds, ["backup", "image"]);
}
