//! Nova and Glance.

use serde_json::{Value, json};

use super::Script;

/// Nobody holds the other half.
const PUBLIC_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g";

pub fn server(changes: Value) -> Value {
    let mut server = json!({"name": "web", "flavorRef": "2", "imageRef": "$image", "networks": "none"});
    server.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    json!({"server": server})
}

pub async fn settled(s: &mut Script, status: &str) {
    s.until("GET compute/servers/$server", json!({"status": status, "OS-EXT-STS:task_state": null})).await;
}

#[rustfmt::skip]
pub async fn servers(s: &mut Script) {
    s.reads("GET image/images?limit=3", json!({"images": ["*", "*", "*"], "next": "*"})).await;
    s.reads("GET image/images/$image", json!({"os_distro": "debian", "os_version": "12", "status": "active", "visibility": "public"})).await;
    s.reads("GET compute/flavors/detail?limit=2", json!([{"name": "m1.tiny"}, {"id": "2", "vcpus": 1, "ram": 2048, "disk": 20}])).await;
    s.reads("GET compute/flavors/8", json!({"extra_specs": {"hw:cpu_policy": "dedicated"}})).await;
    s.reads("GET compute/os-availability-zone", json!([{"zoneName": "nova"}])).await;
    let key = json!({"keypair": {"name": "login", "public_key": PUBLIC_KEY}});
    s.gives("POST compute/os-keypairs", key.clone(), json!({"public_key": PUBLIC_KEY})).await;
    s.refuses("POST compute/os-keypairs", key, "409").await;
    s.refuses("POST compute/os-keypairs", json!({"keypair": {"name": "a.b", "public_key": PUBLIC_KEY}}), "400").await;
    s.make("group", "POST compute/os-server-groups", json!({"server_group": {"name": "near", "policy": "affinity"}})).await;

    let create = "POST compute/servers";
    s.refuses(create, server(json!({"flavorRef": "9"})), "403").await;
    for wrong in [json!({"flavorRef": "m1.small"}), json!({"key_name": "none"}), json!({"tags": ["a/b"]}), json!({"metadata": {"n": 1}}), json!({"networks": "auto"})] {
        s.refuses(create, server(wrong), "400").await;
    }
    s.make_network().await;
    for name in ["first", "second"] {
        s.make(name, "POST network/ports", json!({"port": {"network_id": "$net", "security_groups": []}})).await;
    }
    let mut body = server(json!({"networks": [{"port": "$first"}], "key_name": "login", "tags": ["marked"], "description": "mine", "metadata": {"a": "1"}}));
    body["os:scheduler_hints"] = json!({"group": "$group"});
    s.make("server", create, body.clone()).await;
    settled(s, "ACTIVE").await;
    s.reads("GET compute/servers/$server/os-instance-actions", json!([{"action": "create", "instance_uuid": "$server", "request_id": "*"}])).await;
    s.refuses(create, body, "409").await;
    let expected = json!([{
        "id": "$server", "description": "mine", "metadata": {"a": "1"}, "key_name": "login", "image": {"id": "$image"},
        "flavor": {"original_name": "m1.small", "id": null}, "addresses": {"inside": [{"OS-EXT-IPS:type": "fixed"}]}, "security_groups": null,
    }]);
    s.reads("GET compute/servers/detail?tags=marked", expected).await;
    s.reads("GET compute/servers/detail?tags=marked,other", json!([])).await;
    s.reads("GET compute/servers?name=e", json!([{"name": "web"}])).await;
    s.reads("GET compute/os-server-groups/$group", json!({"policy": "affinity", "rules": {}, "members": ["$server"]})).await;
    s.reads("GET compute/limits", json!({"absolute": {"totalCoresUsed": 1, "totalRAMUsed": 2048, "totalInstancesUsed": 1}})).await;
    s.reads("GET network/ports/$first", json!({"device_id": "$server", "device_owner": "compute:nova"})).await;
    s.gives("PUT compute/servers/$server", json!({"server": {"name": "renamed", "description": null}}), json!({"name": "renamed", "description": null})).await;
    s.gives("POST compute/servers/$server/metadata", json!({"metadata": {"b": "2"}}), json!({"a": "1", "b": "2"})).await;
    s.refuses("PUT compute/servers/$server/tags", json!({"tags": "x"}), "400").await;
    s.gives("PUT compute/servers/$server/tags", json!({"tags": ["x"]}), json!(["x"])).await;

    s.call("POST compute/servers/$server/os-interface", json!({"interfaceAttachment": {"port_id": "$second"}})).await;
    s.refuses("POST compute/servers/$server/os-interface", json!({"interfaceAttachment": {"port_id": "$second"}}), "409").await;
    s.reads("GET compute/servers/$server/os-interface", json!([{"port_id": "$first"}, {"port_id": "$second"}])).await;
    s.call("DELETE compute/servers/$server/os-interface/$second", Value::Null).await;
    s.until("GET network/ports/$second", json!({"device_id": ""})).await;

    let act = "POST compute/servers/$server/action";
    s.call(act, json!({"addSecurityGroup": {"name": "default"}})).await;
    s.reads("GET compute/servers/$server", json!({"security_groups": [{"name": "default"}]})).await;
    s.refuses(act, json!({"resize": {"flavorRef": "2"}}), "400").await;
    s.refuses(act, json!({"os-start": null}), "409").await;
    s.call(act, json!({"os-stop": null})).await;
    settled(s, "SHUTOFF").await;
    // A stopped server stays stopped through a resize and a rebuild.
    s.call(act, json!({"resize": {"flavorRef": "3"}})).await;
    settled(s, "VERIFY_RESIZE").await;
    s.refuses("PUT compute/servers/$server/tags", json!({"tags": []}), "409").await;
    s.call(act, json!({"confirmResize": null})).await;
    settled(s, "SHUTOFF").await;
    s.call(act, json!({"rebuild": {"imageRef": "$image"}})).await;
    settled(s, "SHUTOFF").await;
    s.reads("GET compute/servers/$server", json!({"flavor": {"original_name": "m1.medium"}, "metadata": {"a": "1"}})).await;
    let snapshot = s.call(act, json!({"createImage": {"name": "copy", "metadata": {"mark": "m"}}})).await;
    s.save("snapshot", snapshot.as_str().unwrap());
    s.until("GET image/images/$snapshot", json!({"status": "active"})).await;
    s.reads("GET image/images?mark=m", json!({"images": [{"name": "copy", "visibility": "private", "image_type": "snapshot"}]})).await;
    settled(s, "SHUTOFF").await;
    s.call(act, json!({"shelve": null})).await;
    settled(s, "SHELVED_OFFLOADED").await;
    s.refuses("POST compute/servers/$server/metadata", json!({"metadata": {"c": "3"}}), "409").await;

    s.remove(&["compute/servers/$server"]).await;
    s.until("GET network/ports/$first", json!({"device_id": ""})).await;
    s.remove(&["network/ports/$first", "network/ports/$second", "network/networks/$net", "image/images/$snapshot"]).await;
    s.remove(&["compute/os-server-groups/$group", "compute/os-keypairs/login"]).await;
}
