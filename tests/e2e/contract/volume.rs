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

#[rustfmt::skip]
pub async fn deletion_with_a_server(s: &mut Script) {
    for name in ["mapped", "spared", "doomed"] {
        s.make(name, "POST volume/volumes", json!({"volume": {"size": 1}})).await;
        s.until(&format!("GET volume/volumes/${name}"), json!({"status": "available"})).await;
    }
    let volume = json!({"uuid": "$mapped", "source_type": "volume", "destination_type": "volume", "boot_index": -1, "delete_on_termination": true});
    // A mapping has to say what boots, although `imageRef` says so too.
    s.refuses("POST compute/servers", server(json!({"block_device_mapping_v2": [volume]})), "400").await;
    let mapping = json!([{"uuid": "$image", "source_type": "image", "destination_type": "local", "boot_index": 0}, volume]);
    s.make("server", "POST compute/servers", server(json!({"block_device_mapping_v2": mapping}))).await;
    settled(s, "ACTIVE").await;
    let attachment = |volume: &str, goes: bool| json!({"volumeAttachment": {"volumeId": volume, "delete_on_termination": goes}});
    for (volume, goes) in [("$spared", true), ("$doomed", false)] {
        s.newest_gives("POST compute/servers/$server/os-volume_attachments", attachment(volume, goes), json!({"delete_on_termination": goes})).await;
        s.until(&format!("GET volume/volumes/{volume}"), json!({"status": "in-use"})).await;
    }
    s.newest_gives("PUT compute/servers/$server/os-volume_attachments/$doomed", attachment("$doomed", true), Value::Null).await;

    // A server in ERROR gives up no volume and takes no label, but a volume can still be told to outlive it.
    s.call("admin POST compute/servers/$server/action", json!({"os-resetState": {"state": "error"}})).await;
    s.refuses("DELETE compute/servers/$server/os-volume_attachments/$spared", Value::Null, "409").await;
    s.reads("GET compute/servers/$server", json!({"status": "ERROR", "OS-SRV-USG:launched_at": "*"})).await;
    s.refuses("PUT compute/servers/$server/metadata", json!({"metadata": {}}), "409").await;
    s.refuses("PUT compute/servers/$server/tags", json!({"tags": []}), "409").await;
    s.newest_gives("PUT compute/servers/$server/os-volume_attachments/$spared", attachment("$spared", false), Value::Null).await;
    s.newest_gives("GET compute/servers/$server/os-volume_attachments/$spared", Value::Null, json!({"delete_on_termination": false})).await;
    let attached = json!({"os-extended-volumes:volumes_attached": [
        {"id": "$mapped", "delete_on_termination": true}, {"id": "$spared", "delete_on_termination": false}, {"id": "$doomed", "delete_on_termination": true},
    ]});
    s.reads("GET compute/servers/$server", attached.clone()).await;
    s.reads("GET compute/servers/detail", json!([attached])).await;

    s.remove(&["compute/servers/$server"]).await;
    s.until("GET volume/volumes/detail", json!([{"id": "$spared", "status": "available"}])).await;
    s.remove(&["volume/volumes/$spared"]).await;
}
