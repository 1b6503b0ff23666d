//! Cinder, and volumes on servers.

use serde_json::{Value, json};

use super::Script;
use super::compute::{server, settled};

#[rustfmt::skip]
pub async fn volumes(s: &mut Script) {
    s.refuses("POST volume/volumes", json!({"volume": {"size": i64::MAX}}), "400").await;
    let available = json!({"status": "available"});
    s.refuses("POST volume/volumes", json!({"volume": {"name": "sizeless"}}), "400").await;
    s.make("data", "POST volume/volumes", json!({"volume": {"size": 1, "metadata": {"mark": "m"}}})).await;
    s.make("root", "POST volume/volumes", json!({"volume": {"size": 1, "imageRef": "$image"}})).await;
    s.until("GET volume/volumes/$data", available.clone()).await;
    s.until("GET volume/volumes/$root", json!({"status": "available", "bootable": "true"})).await;
    s.reads("GET volume/volumes/detail?metadata=%7B%22mark%22%3A%22m%22%7D", json!([{"id": "$data", "bootable": "false", "attachments": []}])).await;
    s.gives("PUT volume/volumes/$data", json!({"volume": {"name": "data"}}), json!({"name": "data", "metadata": {"mark": "m"}})).await;
    s.refuses("POST volume/volumes/$data/action", json!({"os-extend": {"new_size": 1}}), "400").await;
    s.call("POST volume/volumes/$data/action", json!({"os-extend": {"new_size": 2}})).await;
    s.until("GET volume/volumes/$data", json!({"status": "available", "size": 2})).await;
    s.call("POST volume/volumes/$data/action", json!({"os-update_readonly_flag": {"readonly": true}})).await;
    s.call("PUT volume/volumes/$data/metadata", json!({"metadata": {"other": "o"}})).await;
    s.reads("GET volume/volumes/$data", json!({"metadata": {"readonly": "True", "other": "o", "mark": null}})).await;
    s.reads("GET volume/limits", json!({"absolute": {"totalVolumesUsed": 2, "totalGigabytesUsed": 3}})).await;
    s.make("snapshot", "POST volume/snapshots", json!({"snapshot": {"volume_id": "$data"}})).await;
    s.until("GET volume/snapshots/$snapshot", available.clone()).await;
    s.refuses("DELETE volume/volumes/$data", Value::Null, "400").await;
    s.remove(&["volume/snapshots/$snapshot"]).await;

    let from = |volume| server(json!({
        "flavorRef": "9", "imageRef": "",
        "block_device_mapping_v2": [{"uuid": volume, "source_type": "volume", "destination_type": "volume", "boot_index": 0}],
    }));
    s.refuses("POST compute/servers", from("$data"), "400").await;
    s.make("server", "POST compute/servers", from("$root")).await;
    settled(s, "ACTIVE").await;
    s.reads("GET compute/servers/$server", json!({"image": "", "os-extended-volumes:volumes_attached": [{"id": "$root", "delete_on_termination": false}]})).await;
    s.refuses("POST compute/servers", from("$root"), "400").await;
    let (attach, attachment) = ("POST compute/servers/$server/os-volume_attachments", json!({"volumeAttachment": {"volumeId": "$data"}}));
    s.gives(attach, attachment.clone(), json!({"volumeId": "$data", "serverId": "$server", "device": "*"})).await;
    s.until("GET volume/volumes/$data", json!({"status": "in-use", "attachments": [{"server_id": "$server"}]})).await;
    s.refuses(attach, attachment, "400").await;
    s.refuses("DELETE volume/volumes/$data", Value::Null, "400").await;
    s.refuses("DELETE compute/servers/$server/os-volume_attachments/$root", Value::Null, "400").await;
    s.call("DELETE compute/servers/$server/os-volume_attachments/$data", Value::Null).await;
    s.until("GET volume/volumes/$data", available.clone()).await;
    s.remove(&["compute/servers/$server"]).await;
    s.until("GET volume/volumes/$root", available).await;
    s.remove(&["volume/volumes/$data", "volume/volumes/$root"]).await;
}
