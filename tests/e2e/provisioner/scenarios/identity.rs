//! Comparing and identifying: what is the same thing, and whose it is.

use openstack::Api;
use serde_json::json;

use super::shop;
use crate::harness::text;
use crate::provisioner::everything::KEYS;
use crate::provisioner::rig::{Cloud, Rig, edited, summary};

pub async fn one_rule_has_many_spellings(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let single = |fields| {
        edited(
            &json!({"rule": {"kind": "security_group_rule", "security_group_id": "@group"}}),
            json!({"rule": fields}),
        )["rule"]
            .take()
    };
    let resources = json!({
        "group": {"kind": "security_group", "rules": [
            {"direction": "egress", "remote_ip_prefix": "0.0.0.0/0"},
            {"direction": "egress", "remote_ip_prefix": "::/0"},
            {"protocol": "all", "remote_ip_prefix": "10.0.0.7/8"},
            {"protocol": "ICMP"},
            {"protocol": "icmp", "port_range_min": 0, "remote_ip_prefix": "10.0.0.0/8"},
            {"protocol": 6, "port_range_min": 22, "port_range_max": "22"},
            {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": "0.0.0.0/0"},
            {"protocol": "udp", "port_range_min": 1, "port_range_max": 65535},
        ]},
        "by-number": single(json!({"protocol": "132", "port_range_min": 1, "port_range_max": 65535, "remote_ip_prefix": "0.0.0.0/0"})),
        "egress-again": single(json!({"direction": "egress"})),
    });
    rig.apply(&resources).await;
    rig.assert_settled(&resources).await;
    let rules = rig.object(Api::Network, "security-groups", "group").await["security_group_rules"].take();
    assert_eq!(rules.as_array().unwrap().len(), 8);
    // A rule that admits less than a declared one does not stand in for it.
    let narrow = edited(
        &resources,
        json!({"group": {"rules": [{"protocol": "icmp", "remote_ip_prefix": "10.0.0.0/8"}]}, "egress-again": null}),
    );
    rig.apply(&narrow).await;
    assert!(
        rig.changes(&edited(&narrow, json!({"group": {"rules": [{"protocol": "icmp"}]}}))).await
            == ["update group: rules"]
    );
    rig.destroy_cleanly().await;
}

pub async fn namesakes_do_not_disturb(cloud: Cloud) {
    // An administrator sees every project's `default` group.
    let rig = Rig::start(cloud, "admin").await;
    let theirs = rig.by_hand("security_group", json!({"name": "shared"})).await;
    let port = json!({"kind": "port", "network_id": "@net", "security_groups": ["default", "shared", "@group"]});
    let resources = json!({"net": {"kind": "network", "name": "net"}, "group": {"kind": "security_group", "name": "own"}, "port": port});
    rig.apply(&resources).await;
    let twin = rig.by_hand("security_group", json!({"name": "shared"})).await;
    let namesake = rig.by_hand("network", json!({"name": "net"})).await;
    rig.assert_settled(&resources).await;

    let before = rig.writes();
    let error = rig.request(&edited(&resources, json!({"another": port})), json!({})).await.refused(422);
    assert!(
        error.starts_with("another: `security_groups`") && error.contains(&theirs) && error.contains(&twin),
        "{error}"
    );
    let purged = edited(&resources, json!({"net": {"_presence": "absent"}, "port": null}));
    assert_eq!(rig.changes(&purged).await, ["delete net !", "delete port !"]);
    assert_eq!(rig.writes(), before);
    rig.destroy().await;
    for left in [format!("security-groups/{theirs}"), format!("security-groups/{twin}"), format!("networks/{namesake}")]
    {
        rig.hand.get(Api::Network, &left).await.expect("it was left alone");
        rig.remove(Api::Network, &left).await;
    }
    assert_eq!(rig.leftovers(), [""; 0]);
}

pub async fn a_shared_key_and_a_borrowed_address_outlive_the_provision(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let pair = json!({"keypair": {"name": "mine", "public_key": KEYS[0]}});
    rig.hand.post(Api::Compute, "os-keypairs", &pair).await.unwrap();
    let public = rig.hand.list(Api::Network, "networks", "networks", &[("name", "public")]).await.unwrap();
    let kept =
        format!("floatingips/{}", rig.by_hand("floatingip", json!({"floating_network_id": public[0]["id"]})).await);
    let address = text(&rig.hand.get(Api::Network, &kept).await.unwrap()["floatingip"], "floating_ip_address");
    let binding = json!({"kind": "floating_ip_association", "floatingip_id": address, "server_id": "@web"});
    let resources = edited(&shop(), json!({"key": {"name": "mine"}, "address": null, "binding": binding}));

    let clash = edited(&resources, json!({"key": {"public_key": KEYS[1]}}));
    assert!(rig.preview(&clash).await.refused(422).contains("`mine` exists already, with another key"));
    rig.apply(&resources).await;
    rig.assert_settled(&resources).await;
    assert_eq!(rig.provision().await["deployParameters"][0]["address"], address);
    rig.destroy().await;
    assert!(rig.hand.get(Api::Network, &kept).await.unwrap()["floatingip"]["port_id"].is_null());
    rig.hand.get(Api::Compute, "os-keypairs/mine").await.expect("the key stays");
    rig.remove(Api::Network, &kept).await;
    rig.remove(Api::Compute, "os-keypairs/mine").await;
    assert_eq!(rig.leftovers(), [""; 0]);
}

pub async fn adopted_resources_are_managed_and_retained_ones_let_go(cloud: Cloud) {
    let mut rig = Rig::start(cloud, "demo").await;
    let retain = json!({"_removal": "retain", "description": "ours"});
    let disk = json!({"kind": "volume", "size": 1, "_removal": "retain"});
    let base =
        edited(&shop(), json!({"router": null, "interface": null, "address": null, "web": retain, "disk": disk}));
    rig.apply(&base).await;
    let mut ids = serde_json::Map::new();
    for path in ["net", "subnet", "group", "port", "web", "disk"] {
        ids.insert(path.into(), rig.id(path).await.into());
    }
    rig.name = "thief".into();
    let adopt = async |rig: &Rig, resources| {
        rig.client.post("/v1/previews", json!({"planId": rig.plan(resources).await, "adopt": ids})).await
    };
    assert!(adopt(&rig, &base).await.refused(422).contains("belongs to a provision already"));

    // All that a retained server stands on is retained with it, and none of it keeps a marker.
    rig.name = "shop".into();
    rig.destroy().await;
    assert_eq!((rig.count("server"), rig.count("network"), rig.count("volume")), (1, 1, 1));
    assert_eq!(rig.client.list(&format!("/v1/credentials/{}/orphans", rig.cloud_id)).await.len(), 0);

    rig.name = "heir".into();
    let delete = json!({"_removal": "delete"});
    let resources = edited(&base, json!({"web": delete, "disk": delete, "net": {"name": "inherited"}}));
    let wrong = edited(&resources, json!({"subnet": {"cidr": "10.2.0.0/24"}}));
    assert!(adopt(&rig, &wrong).await.refused(422).contains("its `cidr` differs"));
    let preview = adopt(&rig, &resources).await.ok();
    let changes =
        ["adopt disk", "adopt group", "adopt net: name", "adopt port", "adopt subnet", "adopt web", "create key"];
    assert_eq!(summary(&preview["changes"]), changes);
    rig.succeeded(&rig.client.post("/v1/provisions", json!({"previewId": preview["id"]})).await.ok()).await;
    rig.assert_settled(&resources).await;
    assert_eq!(rig.id("web").await, ids["web"]);
    rig.destroy_cleanly().await;
}

pub async fn a_provision_is_recovered_from_its_markers(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let resources = edited(&shop(), json!({"key": {"public_key": "@@key"}, "disk": {"kind": "volume", "size": 1}}));
    rig.apply(&edited(&resources, json!({"forgotten": {"kind": "port", "network_id": "@net"}}))).await;
    let orphans = async || rig.client.list(&format!("/v1/credentials/{}/orphans", rig.cloud_id)).await;
    assert_eq!(orphans().await.len(), 0);
    let web = rig.id("web").await;
    sqlx::query("DELETE FROM provisions").execute(&rig.core.db).await.unwrap();
    assert_eq!(orphans().await.len(), 10);

    // A new database is a new installation too.
    let mut rig = Rig::start(rig.cloud, "demo").await;
    rig.name = "blog".into();
    let recover =
        async |rig: &Rig| rig.client.post("/v1/recoveries", json!({"planId": rig.plan(&resources).await})).await;
    assert!(recover(&rig).await.refused(422).contains("nothing that carries the marker"));
    rig.name = "shop".into();
    let refusal = recover(&rig).await;
    assert_eq!((refusal.status, &refusal.body["type"]), (409, &json!("urn:runnel:other-installation")));
    let request = json!({"planId": rig.plan(&resources).await, "marker": refusal.body["marker"]});
    let recovery = rig.client.post("/v1/recoveries", request).await.ok();
    assert_eq!(recovery["recovered"]["web"], web);
    let lost = recovery["lost"].to_string();
    assert!(lost.contains("private key") && lost.contains("this port is not in the template"), "{lost}");
    let changes = rig.changes(&resources).await;
    assert!(matches!(&changes[..], [only] if only.starts_with("delete unknown/")), "{changes:?}");
    rig.destroy_cleanly().await;
}
