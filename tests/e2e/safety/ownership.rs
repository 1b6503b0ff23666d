//! Each object has one owner, and is compared as its cloud compares it.

use openstack::Api;
use serde_json::json;

use super::{assert_says, volume};
use crate::harness::text;
use crate::provisioner::everything::KEYS;
use crate::provisioner::rig::{Cloud, Rig};

pub async fn a_shared_key_pair_goes_with_its_last_user(cloud: Cloud) {
    let mut rig = Rig::start(cloud, "demo").await;
    let resources = json!({"key": {"kind": "key_pair", "name": "team", "public_key": KEYS[0]}});
    for name in ["first", "second", "third"] {
        rig.name = name.into();
        rig.apply(&resources).await;
    }
    rig.name = "first".into();
    rig.destroy().await;
    rig.hand.get(Api::Compute, "os-keypairs/team").await.expect("the key outlasts its maker");
    rig.name = "second".into();
    rig.assert_settled(&resources).await;
    rig.apply(&json!({})).await;
    rig.hand.get(Api::Compute, "os-keypairs/team").await.expect("the key outlasts being dropped");
    rig.name = "third".into();
    rig.assert_settled(&resources).await;
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn no_spelling_of_an_id_gives_an_object_a_second_owner() {
    let mut rig = Rig::on_sandbox().await;
    let resources = json!({"disk": volume(1)});
    rig.apply(&resources).await;
    let (taken, free) = (rig.id("disk").await, rig.volume_by_hand(1).await);
    let writes = rig.writes();
    rig.name = "blog".into();
    for id in [taken.clone(), format!("./{taken}"), format!("{taken}?"), format!("../volumes/{taken}")] {
        rig.preview_adopting(&resources, json!({"disk": id})).await.refused(422);
    }
    let two = json!({"data": volume(1), "logs": volume(1)});
    for id in [free.clone(), format!("./{free}")] {
        rig.preview_adopting(&two, json!({"data": free, "logs": id})).await.refused(422);
    }
    assert_eq!(rig.writes(), writes);
}

#[tokio::test]
async fn of_two_adoptions_at_once_one_wins() {
    let mut rig = Rig::on_sandbox().await;
    let (id, resources) = (rig.volume_by_hand(1).await, json!({"disk": volume(1)}));
    let mut previews = Vec::new();
    for name in ["shop", "blog"] {
        rig.name = name.into();
        previews.push(rig.preview_adopting(&resources, json!({"disk": id})).await.ok());
    }
    let race = previews.iter().map(async |preview| {
        let reply = rig.request_previewed(preview, json!({})).await;
        reply.status == 202 && rig.finished(&reply.body).await["state"] == "succeeded"
    });
    let won = futures::future::join_all(race).await;
    assert_ne!(won[0], won[1]);

    // The loser has nothing to take along, and has left the winner's marker alone.
    let (winner, loser) = if won[0] { ("shop", "blog") } else { ("blog", "shop") };
    rig.name = loser.into();
    if !rig.client.list(&format!("/v1/provisions?name={loser}")).await.is_empty() {
        rig.destroy().await;
    }
    rig.name = winner.into();
    rig.forget().await;
    assert_eq!(rig.recover(&resources).await.ok()["recovered"]["disk"], id);
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn what_another_installation_has_marked_is_taken_only_with_consent() {
    let resources = json!({"disk": volume(1)});
    let mut theirs = Rig::on_sandbox().await;
    theirs.apply(&resources).await;
    let marker = text(&theirs.object(Api::Volume, "volumes", "disk").await["metadata"], "runnel:marker");
    theirs.name = "blog".into();
    theirs.apply(&resources).await;
    let id = theirs.id("disk").await;

    let mut rig = Rig::start(theirs.cloud, "demo").await;
    assert_says(&rig.recover(&resources).await.refused(409), "installation");
    rig.client.post("/v1/recoveries", json!({"planId": rig.plan(&resources).await, "marker": marker})).await.ok();
    rig.destroy().await;

    rig.name = "heir".into();
    assert_says(&rig.preview_adopting(&resources, json!({"disk": id})).await.refused(422), "installation");
    let request = json!({"planId": rig.plan(&resources).await, "adopt": {"disk": id}, "takeOver": true});
    let preview = rig.client.post("/v1/previews", request).await.ok();
    rig.succeeded(&rig.request_previewed(&preview, json!({})).await.ok()).await;

    // Retained, it keeps the marker that holds the other installation off, and its policy too.
    rig.apply(&json!({"disk": {"kind": "volume", "size": 1, "_removal": "retain"}})).await;
    rig.destroy().await;
    let metadata = &rig.volume_becomes(&id, "available").await["metadata"];
    assert_eq!((metadata["runnel:marker"].is_string(), &metadata["runnel:deletion_policy"]), (true, &json!("retain")));
    assert_eq!(rig.count("volume"), 1);
}

#[tokio::test]
async fn a_key_pair_in_one_region_does_not_hide_a_clash_in_another() {
    let regions = vec!["RegionOne".into(), "Far".into()];
    let mut rig = Rig::start(Cloud::simulated(sandbox::Config { regions, ..Default::default() }), "demo").await;
    let login = shared_models::CloudLogin { region: Some("Far".into()), ..rig.cloud.login("demo") };
    let far = rig.client.create("/v1/credentials", json!({"name": "far", "login": login})).await;
    rig.clouds.insert("far".into(), far);
    let pair = json!({"keypair": {"name": "team", "public_key": KEYS[1]}});
    rig.sandbox().call("demo", "POST", "/Far/compute/v2.1/os-keypairs", pair).unwrap();

    let mut resources = json!({"near": {"kind": "key_pair", "name": "team", "public_key": KEYS[0]}});
    rig.apply(&resources).await;
    resources["far"] = json!({"kind": "key_pair", "name": "team", "public_key": KEYS[0], "_cloud": "far"});
    assert_says(&rig.preview(&resources).await.refused(422), "`team` exists already, with another key");
}

#[tokio::test]
async fn a_rule_for_an_address_group_does_not_stand_in_for_one_from_anywhere() {
    let rig = Rig::on_sandbox().await;
    let ssh = json!({"direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22});
    let resources = json!({"group": {"kind": "security_group", "rules": [ssh]}});
    rig.apply(&resources).await;
    let open_rules = || {
        let rules = rig.sandbox().list("security_group_rule").into_iter();
        rules
            .filter(|it| it.json["protocol"] == "tcp" && it.json["remote_address_group_id"].is_null())
            .collect::<Vec<_>>()
    };
    rig.remove(Api::Network, &format!("security-group-rules/{}", open_rules()[0].id)).await;
    let mut narrow = ssh.clone();
    narrow["security_group_id"] = rig.id("group").await.into();
    narrow["remote_address_group_id"] =
        rig.by_hand("address_group", json!({"addresses": ["192.0.2.0/24"]})).await.into();
    rig.by_hand("security_group_rule", narrow).await;

    rig.apply_as(&resources, &["update group: rules"]).await;
    assert_eq!(open_rules().len(), 1);
}
