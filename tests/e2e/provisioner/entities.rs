//! Every kind is created, changed, found unchanged, drifted, repaired and deleted. The lab runs this too.

use openstack::Api;
use serde_json::{Value, json};

use super::everything::{Knob, everything};
use super::rig::{Cloud, Rig, summary};
use crate::harness::eventually;

/// Each edit in turn, with the changes that it amounts to.
const EDITS: &[(&[Knob], &[&str])] = &[
    (
        &[Knob::Labels, Knob::Rules, Knob::Flavor, Knob::VolumeSize, Knob::NextHop, Knob::DropGroup, Knob::Identity],
        &[
            "delete extra-group !",
            "replace endpoint: service_id url !",
            "replace grant: role_id !",
            "replace route: nexthop !",
            "replace rule: port_range_min port_range_max !",
            "replace secret: salt",
            "replace service: name type !",
            "update address: description",
            "update group: name rules",
            "update net: name description tags",
            "update project: name description",
            "update role: name",
            "update router: name",
            "update subnet: name dns_nameservers",
            "update user: name password !",
            "update value: value",
            "update volume: name size metadata",
            "update web-port: name security_groups",
            "update web: name tags metadata flavor !",
        ],
    ),
    (
        &[Knob::MovePort, Knob::Image],
        &["replace binding: port_id !", "update db: ports !", "update value: value", "update web: image ports !!"],
    ),
    (
        &[Knob::Key, Knob::NewRouter],
        &[
            "create new-router",
            "delete router !",
            "replace attachment: server_id !",
            "replace binding !",
            "replace db: key_name scheduler_hints !!",
            "replace gateway: router_id !",
            "replace interface: router_id !",
            "replace key: name public_key !",
            "replace route: router_id !",
            "replace together: policy !",
            "update address: port_id !",
        ],
    ),
    (
        &[Knob::Range],
        &[
            "replace binding: port_id !",
            "replace db-port: network_id fixed_ips !",
            "replace interface: subnet_id !",
            "replace route !",
            "replace spare-port: network_id fixed_ips !",
            "replace subnet: cidr !",
            "replace web-port: network_id fixed_ips !",
            "update address: port_id !",
            "update db: ports !",
            "update value: value",
            "update web: ports !",
        ],
    ),
];

/// Changes every object that can be changed, and removes those that cannot.
async fn meddle(rig: &Rig) {
    let hand = &rig.hand;
    for (api, many, one, path, fields) in [
        (Api::Identity, "projects", "project", "project", json!({"description": "meddled"})),
        (Api::Identity, "users", "user", "user", json!({"email": "meddled@example.org"})),
        (Api::Identity, "roles", "role", "role", json!({"name": "meddled"})),
        (Api::Identity, "services", "service", "service", json!({"name": "meddled"})),
        (Api::Identity, "endpoints", "endpoint", "endpoint", json!({"url": "http://localhost:3/"})),
        (Api::Network, "networks", "network", "net", json!({"name": "meddled"})),
        (Api::Network, "subnets", "subnet", "subnet", json!({"name": "meddled"})),
        (Api::Network, "ports", "port", "web-port", json!({"security_groups": []})),
        (Api::Network, "floatingips", "floatingip", "address", json!({"port_id": null})),
        (Api::Network, "floatingips", "floatingip", "loose-address", json!({"port_id": null})),
        (Api::Network, "routers", "router", "new-router", json!({"name": "meddled", "routes": []})),
        (Api::Network, "routers", "router", "new-router", json!({"external_gateway_info": {}})),
        (Api::Compute, "servers", "server", "web", json!({"name": "meddled"})),
        (Api::Volume, "volumes", "volume", "volume", json!({"name": "meddled"})),
    ] {
        let (at, body) = (format!("{many}/{}", rig.id(path).await), json!({one: fields}));
        let reply =
            if api == Api::Identity { hand.patch(api, &at, &body).await } else { hand.put(api, &at, &body).await };
        reply.unwrap();
    }
    let detach = format!("routers/{}/remove_router_interface", rig.id("new-router").await);
    hand.put(Api::Network, &detach, &json!({"subnet_id": rig.id("subnet").await})).await.unwrap();
    let stranger = json!({"security_group_id": rig.id("group").await, "direction": "ingress", "protocol": "udp"});
    hand.post(Api::Network, "security-group-rules", &json!({"security_group_rule": stranger})).await.unwrap();
    rig.remove(Api::Network, &format!("security-group-rules/{}", rig.id("rule").await)).await;
    rig.remove(Api::Identity, &rig.id("grant").await).await;
    rig.remove(Api::Compute, "os-keypairs/key-two").await;
    rig.remove(
        Api::Compute,
        &format!("servers/{}/os-volume_attachments/{}", rig.id("db").await, rig.id("volume").await),
    )
    .await;
    let is_free = async || (rig.object(Api::Volume, "volumes", "volume").await["status"] == "available").then_some(());
    eventually("the volume is free", is_free).await;
}

const MEDDLED: &[&str] = &[
    "create attachment",
    "create binding",
    "create gateway",
    "create grant",
    "create interface",
    "create key",
    "create route",
    "create rule",
    "update address: port_id !",
    "update endpoint: url",
    "update group: rules",
    "update net: name",
    "update new-router: name",
    "update project: description",
    "update role: name",
    "update service: name",
    "update subnet: name",
    "update user: email",
    "update volume: name",
    "update web-port: security_groups",
    "update web: name",
];

pub async fn every_kind_goes_through_its_life(cloud: Cloud) {
    let rig = Rig::start(cloud, "admin").await;
    let mut turned = Vec::new();
    rig.apply(&everything(&turned)).await;
    rig.assert_settled(&everything(&turned)).await;
    let web = rig.id("web").await;
    for (knobs, changes) in EDITS {
        turned.extend(*knobs);
        rig.apply_as(&everything(&turned), changes).await;
    }
    rig.assert_settled(&everything(&turned)).await;
    assert_eq!(rig.id("web").await, web, "no edit needed another server");
    let provision = rig.provision().await;
    let address = rig.object(Api::Network, "floatingips", "address").await["floating_ip_address"].take();
    assert_eq!(provision["keyValue"], json!({"address": address, "secret": "******"}));
    assert_eq!(provision["deployParameters"][1]["address"], address);

    meddle(&rig).await;
    let before = rig.writes();
    assert_eq!(summary(&rig.drift(false).await["changes"]), MEDDLED);
    assert_eq!(rig.writes(), before, "a check changes nothing");
    assert_eq!(summary(&rig.drift(true).await["repaired"]), MEDDLED);
    assert_eq!(rig.drift(false).await["changes"], Value::Array(Vec::new()));

    // A server joins its group only at boot, so a new group needs a new server, which a repair will not make.
    rig.remove(Api::Compute, &format!("os-server-groups/{}", rig.id("together").await)).await;
    let report = rig.drift(true).await;
    assert_eq!(summary(&report["repaired"]), ["create together"]);
    assert_eq!(summary(&report["changes"]), ["replace db: scheduler_hints !!"]);
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn every_kind_goes_through_its_life_on_the_sandbox() {
    every_kind_goes_through_its_life(Cloud::sandbox()).await;
}
