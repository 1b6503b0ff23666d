//! The calls that are saved, and that nothing goes unnoticed for it.

use openstack::Api;
use sandbox::{Call, Verdict};
use serde_json::json;

use super::rig::{Rig, edited};
use super::scenarios::shop;
use crate::harness::eventually;

fn two_subnets() -> serde_json::Value {
    json!({
        "net": {"kind": "network"},
        "front": {"kind": "subnet", "network_id": "@net", "cidr": "10.1.0.0/24"},
        "back": {"kind": "subnet", "network_id": "@net", "cidr": "10.2.0.0/24"},
    })
}

#[tokio::test]
async fn a_network_takes_its_subnets_along() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&two_subnets()).await;
    let network = rig.id("net").await;
    rig.sandbox().clear_calls();
    let destroy = rig.begin_destroy().await;
    rig.succeeded(&destroy).await;
    let deleted: Vec<_> = rig.sandbox().writes().into_iter().map(|call| call.path).collect();
    assert_eq!(deleted, [format!("/network/v2.0/networks/{network}")]);
    let events = rig.events(&destroy).await;
    assert!(["front: deleted", "back: deleted"].iter().all(|told| events.contains(&told.to_string())), "{events:?}");
    assert_eq!(rig.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_destroy_lists_each_kind_once_and_copes_with_what_is_gone() {
    let rig = Rig::on_sandbox().await;
    let idle = json!({
        "back": two_subnets()["back"], "other": {"kind": "network"}, "spare": {"kind": "router"}, "rules": shop()["group"],
    });
    rig.apply(&edited(&shop(), idle)).await;
    let gone = [
        ("subnets", "back"),
        ("security-groups", "rules"),
        ("networks", "other"),
        ("routers", "spare"),
        ("floatingips", "address"),
    ];
    for (collection, path) in gone {
        rig.remove(Api::Network, &format!("{collection}/{}", rig.id(path).await)).await;
    }
    rig.remove(Api::Compute, &format!("servers/{}", rig.id("web").await)).await;
    rig.sandbox().clear_calls();
    rig.destroy().await;
    let calls = rig.sandbox().calls();
    let mut reads: Vec<_> = calls.iter().take_while(|call| !call.is_write()).map(|call| call.path.as_str()).collect();
    let sent = reads.len();
    reads.sort_unstable();
    reads.dedup();
    assert_eq!(reads.len(), sent, "{reads:?}");
    assert_eq!(rig.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_subnet_that_goes_alone_is_deleted_by_itself() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&two_subnets()).await;
    rig.apply(&edited(&two_subnets(), json!({"back": null}))).await;
    assert_eq!(["network", "subnet"].map(|kind| rig.count(kind)), [1, 1]);
}

#[tokio::test]
async fn a_group_that_only_gains_rules_is_not_read_back() {
    let rig = Rig::on_sandbox().await;
    let resources = edited(&json!({"group": shop()["group"]}), json!({"group": {"prune": "none"}}));
    rig.apply(&resources).await;
    let group = rig.id("group").await;
    assert!(!rig.sandbox().calls().iter().any(|call| call.method == "GET" && call.path.ends_with(&group)));
    rig.assert_settled(&resources).await;
}

#[tokio::test]
async fn an_apply_with_no_change_reads_each_thing_once_and_looks_no_name_up() {
    let rig = Rig::on_sandbox().await;
    let rule = |port| json!({"protocol": "tcp", "port_range_min": port, "port_range_max": port});
    let group = json!({"prune": "none", "rules": Vec::from_iter((8000..8010).map(rule))});
    let resources = edited(&shop(), json!({"group": group}));
    rig.apply(&resources).await;
    rig.sandbox().clear_calls();
    rig.apply(&resources).await;
    let mut read: Vec<_> =
        rig.sandbox().calls().iter().map(|call| call.path.split('/').nth(3).unwrap().to_owned()).collect();
    read.sort();
    assert_eq!(
        read,
        [
            "floatingips",
            "networks",
            "os-keypairs",
            "ports",
            "ports",
            "routers",
            "security-groups",
            "servers",
            "subnets"
        ]
    );
}

#[tokio::test]
async fn the_names_that_new_resources_give_are_looked_up_together() {
    let rig = Rig::on_sandbox().await;
    let is_look_up = |call: &Call| ["/flavors", "/images", "/networks"].iter().any(|part| call.path.contains(part));
    rig.sandbox().intercept(move |call| if is_look_up(call) { Verdict::HoldHanging } else { Verdict::Pass });
    let resources = shop();
    tokio::select! {
        _ = rig.preview(&resources) => panic!("the preview needed no look-up"),
        () = eventually("three are under way", async || (rig.sandbox().pending() == 3).then_some(())) => {}
    }
}

#[tokio::test]
async fn many_siblings_are_shared_between_two_bulk_calls() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&(0..20).map(|index| (format!("net{index}"), json!({"kind": "network"}))).collect()).await;
    let posts = rig.sandbox().writes().len();
    assert!((2..=6).contains(&posts), "{posts} calls");
}

#[tokio::test]
async fn an_apply_with_no_change_still_brings_the_outputs_up_to_date() {
    let rig = Rig::on_sandbox().await;
    let resources = edited(&shop(), json!({"outputs": {"power": "@web.status"}}));
    rig.apply(&resources).await;
    rig.server_action("web", "os-stop", "SHUTOFF").await;
    rig.assert_settled(&resources).await;
    assert_eq!(rig.client.get(&rig.at("/outputs").await).await.ok(), json!({"power": "SHUTOFF"}));
}

#[tokio::test]
async fn an_old_preview_with_no_change_is_not_believed() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&two_subnets()).await;
    let preview = rig.preview(&two_subnets()).await.ok();
    rig.remove(Api::Network, &format!("subnets/{}", rig.id("back").await)).await;
    sqlx::query("UPDATE previews SET created_at = now() - interval '1 minute'").execute(&rig.core.db).await.unwrap();
    let refusal = rig.client.post("/v1/provisions", json!({"previewId": preview["id"]})).await.refused(409);
    assert!(refusal.contains("would also create back"), "{refusal}");
}

#[tokio::test]
async fn a_subnet_whose_network_would_not_go_can_be_had_back_as_it_is() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&two_subnets()).await;
    let stranger = rig.by_hand("port", json!({"network_id": rig.id("net").await})).await;
    let error = rig.failed(&rig.begin_destroy().await).await;
    assert!(error.contains(&format!("net: it is held by the port {stranger}")), "{error}");
    rig.apply_as(&two_subnets(), &[]).await;
}

#[tokio::test]
async fn a_subnet_that_a_stranger_adds_during_the_destroy_is_not_taken_along() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&edited(&two_subnets(), json!({"port": {"kind": "port", "network_id": "@net"}}))).await;
    let network = rig.id("net").await;
    let is_port_delete = |call: &Call| call.method == "DELETE" && call.path.contains("/ports/");
    rig.sandbox().intercept(move |call| if is_port_delete(call) { Verdict::HoldHanging } else { Verdict::Pass });
    let destroy = rig.begin_destroy().await;
    eventually("the port's delete is held", async || (rig.sandbox().pending() == 1).then_some(())).await;
    let theirs = rig.by_hand("subnet", json!({"network_id": network, "cidr": "10.3.0.0/24", "ip_version": 4})).await;
    rig.sandbox().release_held();
    let error = rig.failed(&destroy).await;
    assert!(error.contains(&format!("net: it is held by the subnet {theirs}")), "{error}");
}

#[tokio::test]
async fn a_small_provision_does_not_read_the_other_ports_of_its_project() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&shop()).await;
    let theirs = rig.by_hand("port", json!({"network_id": rig.id("net").await})).await;
    rig.sandbox().clear_calls();
    assert_eq!(rig.changes(&edited(&shop(), json!({"second": shop()["port"]}))).await, ["create second"]);
    let lists: Vec<_> = rig.sandbox().calls().into_iter().filter(|call| call.path.ends_with("/ports")).collect();
    assert!(!lists.is_empty());
    for call in lists {
        let reply = rig.hand.get(Api::Network, &format!("ports?{}", call.query)).await.unwrap();
        assert!(!reply.to_string().contains(&theirs), "{}", call.query);
    }
}
