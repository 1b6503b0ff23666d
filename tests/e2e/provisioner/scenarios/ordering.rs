//! Ordering and races.

use std::time::Duration;

use openstack::Api;
use sandbox::Verdict;
use serde_json::json;

use super::shop;
use crate::provisioner::rig::{Cloud, Rig, edited};

#[tokio::test]
async fn a_floating_address_waits_for_a_slow_router_and_goes_before_it() {
    let rig = Rig::on_sandbox().await;
    rig.sandbox().intercept(|call| {
        match call.path.ends_with("/add_router_interface") || call.path.contains("/floatingips/") {
            true => Verdict::Delay(Duration::from_millis(500)),
            false => Verdict::Pass,
        }
    });
    rig.apply(&shop()).await;
    rig.destroy_cleanly().await;
    let writes = rig.sandbox().writes();
    let sent = |ending: &str| writes.iter().filter(|call| call.path.ends_with(ending)).count();
    assert_eq!((sent("/floatingips"), sent("/remove_router_interface")), (1, 1), "both succeed first time");
}

pub async fn two_provisions_each_get_an_address_and_the_spare_stays(cloud: Cloud) {
    let mut rig = Rig::start(cloud, "demo").await;
    let public = rig.hand.list(Api::Network, "networks", "networks", &[("name", "public")]).await.unwrap();
    let spare =
        format!("floatingips/{}", rig.by_hand("floatingip", json!({"floating_network_id": public[0]["id"]})).await);
    let before = rig.hand.get(Api::Network, &spare).await.unwrap();
    let first = rig.begin(&shop()).await;
    rig.name = "blog".into();
    let second = rig.begin(&shop()).await;
    let mut addresses = vec![before["floatingip"]["floating_ip_address"].clone()];
    for (name, operation) in [("shop", first), ("blog", second)] {
        rig.name = name.into();
        rig.succeeded(&operation).await;
        let address = rig.provision().await["deployParameters"][0]["floatingAddress"].take();
        assert!(address.is_string() && !addresses.contains(&address), "{address} among {addresses:?}");
        addresses.push(address);
    }
    for name in ["shop", "blog"] {
        rig.name = name.into();
        assert_eq!(rig.changes(&shop()).await, [""; 0]);
        rig.destroy().await;
    }
    assert_eq!(rig.hand.get(Api::Network, &spare).await.unwrap(), before);
    rig.remove(Api::Network, &spare).await;
    assert_eq!(rig.leftovers(), [""; 0]);
}

pub async fn a_group_in_use_is_dropped_in_one_run_unless_a_stranger_holds_it(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let two = edited(
        &shop(),
        json!({"extra": {"kind": "security_group"}, "port": {"security_groups": ["@group", "@extra"]}}),
    );
    rig.apply(&two).await;
    rig.apply_as(&shop(), &["delete extra !", "update port: security_groups"]).await;

    let network = rig.by_hand("network", json!({"name": "theirs"})).await;
    let stranger =
        rig.by_hand("port", json!({"network_id": network, "security_groups": [rig.id("group").await]})).await;
    let subnet =
        rig.by_hand("subnet", json!({"network_id": rig.id("net").await, "cidr": "10.2.0.0/24", "ip_version": 4})).await;
    let error = rig.failed(&rig.begin_destroy().await).await;
    assert!(error.contains(&format!("group: it is held by the port {stranger}")), "{error}");
    assert!(error.contains(&format!("net: it is held by the subnet {subnet}")), "{error}");
    for theirs in [format!("ports/{stranger}"), format!("subnets/{subnet}"), format!("networks/{network}")] {
        rig.hand.get(Api::Network, &theirs).await.expect("it was left alone");
        rig.remove(Api::Network, &theirs).await;
    }
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_rolling_update_replaces_one_batch_after_another() {
    let rig = Rig::on_sandbox().await;
    let group = |user_data: &str| {
        let mut resources = edited(&shop(), json!({"web": null}));
        for batch in 0..3 {
            resources[format!("port{batch}")] = resources["port"].clone();
            let rolling = json!({"group": "web", "batch": batch, "pause_seconds": 0});
            let member = format!("web{batch}");
            resources[&member] = super::server(&format!("@port{batch}"));
            resources = edited(&resources, json!({member: {"user_data": user_data, "_rolling": rolling}}));
        }
        resources
    };
    rig.apply(&group("# one")).await;
    rig.sandbox().clear_calls();
    rig.apply(&group("# two")).await;
    let methods: Vec<_> = rig.sandbox().writes().into_iter().map(|call| call.method).collect();
    assert_eq!(methods, ["DELETE", "POST", "DELETE", "POST", "DELETE", "POST"]);
}

#[tokio::test]
async fn two_servers_swap_their_addresses_and_their_ports() {
    let rig = Rig::on_sandbox().await;
    let base = edited(
        &shop(),
        json!({"port2": shop()["port"], "web2": super::server("@port2"), "address2": shop()["address"]}),
    );
    rig.apply(&edited(&base, json!({"address2": {"port_id": "@port2"}}))).await;
    let swapped = edited(
        &base,
        json!({"address": {"port_id": "@port2"}, "web": {"ports": ["@port2"]}, "web2": {"ports": ["@port"]}}),
    );
    let changes =
        ["update address2: port_id !", "update address: port_id !", "update web2: ports !", "update web: ports !"];
    rig.apply_as(&swapped, &changes).await;
}

pub async fn floating_addresses_follow_their_ports_to_a_new_subnet(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let on_subnet = json!([{"subnet_id": "@subnet"}]);
    let before = edited(
        &shop(),
        json!({
            "web": null,
            "port": {"fixed_ips": on_subnet},
            "second": {"kind": "port", "network_id": "@net", "fixed_ips": on_subnet},
            "spare": {"kind": "floating_ip", "floating_network_id": "public"},
            "binding": {"kind": "floating_ip_association", "floatingip_id": "@spare", "port_id": "@second"},
        }),
    );
    rig.apply(&before).await;
    let ids = [rig.id("address").await, rig.id("spare").await];
    let after = edited(&before, json!({"subnet": {"cidr": "10.2.0.0/24"}}));
    rig.apply(&after).await;
    for (path, id) in ["address", "spare"].into_iter().zip(ids) {
        let address = rig.object(Api::Network, "floatingips", path).await;
        assert!(address["id"] == id && address["fixed_ip_address"].as_str().unwrap().starts_with("10.2."), "{address}");
    }
    rig.assert_settled(&after).await;
    rig.destroy_cleanly().await;
}

pub async fn a_pool_and_a_forwarded_port_go_through_their_lives(cloud: Cloud) {
    use crate::provisioner::everything::{Knob, forwarded_and_pooled};

    let rig = Rig::start(cloud, "demo").await;
    let routed = edited(&shop(), json!({"web": null, "port": null, "address": null, "key": null, "group": null}));
    let resources = edited(&routed, forwarded_and_pooled(&[]));
    rig.apply(&resources).await;
    rig.assert_settled(&resources).await;
    assert_eq!(rig.object(Api::Network, "subnets", "pooled").await["cidr"], "10.40.0.0/24");
    let at = format!("floatingips/{}/port_forwardings", rig.id("door").await);
    let forwards = async || rig.hand.list(Api::Network, &at, "port_forwardings", &[]).await.unwrap();
    let ports =
        async || Vec::from_iter(forwards().await.iter().map(|it| json!([it["external_port"], it["internal_port"]])));
    assert_eq!(ports().await, [json!([2222, 22])]);

    let changed = edited(&routed, forwarded_and_pooled(&[Knob::Labels, Knob::Rules]));
    rig.apply_as(&changed, &["replace forward: internal_port !", "update pool: prefixes"]).await;
    assert_eq!(ports().await, [json!([2222, 2022])]);

    let forward = crate::harness::text(&forwards().await[0], "id");
    rig.hand.delete(Api::Network, &format!("{at}/{forward}")).await.unwrap();
    assert_eq!(crate::provisioner::rig::summary(&rig.drift(true).await["repaired"]), ["create forward"]);
    assert_eq!(ports().await, [json!([2222, 2022])]);
    rig.destroy_cleanly().await;
}
