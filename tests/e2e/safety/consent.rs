//! Volumes are replaced only with consent, and never in place of the one that has the data.

use openstack::Api;
use serde_json::json;

use super::{assert_says, attachment, losses, machine, volume};
use crate::provisioner::rig::{Cloud, Rig, edited};

pub async fn a_rollback_keeps_the_volume_that_was_in_service(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let good = json!({"disk": volume(2)});
    let bad = json!({"disk": volume(1), "mistake": {"kind": "volume", "size": 1, "snapshot_id": "00000000-0000-4000-8000-000000000000"}});
    rig.apply(&good).await;
    let original = rig.id("disk").await;
    assert_eq!(losses(&rig.preview(&bad).await.ok()), [format!("disk {original} deleted")]);
    rig.failed(&rig.begin(&bad).await).await;
    let successor = rig.id("disk").await;
    assert_ne!(successor, original);

    assert_eq!(losses(&rig.preview(&good).await.ok()), [format!("disk {successor} deleted")]);
    rig.succeeded(&rig.client.post(&rig.at("/rollback").await, json!({"allowDataLoss": true})).await.ok()).await;
    assert_eq!((rig.id("disk").await, rig.count("volume")), (original.clone(), 1));

    // Going on to a size that both could grow to is the same choice.
    rig.failed(&rig.begin(&bad).await).await;
    rig.apply(&json!({"disk": volume(3)})).await;
    assert_eq!((rig.id("disk").await, rig.count("volume")), (original.clone(), 1));
    assert_eq!(rig.volume_becomes(&original, "available").await["size"], 3);
    rig.destroy_cleanly().await;
}

pub async fn a_retained_volume_leaves_service_only_with_consent_and_can_come_back(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    let disk = json!({"kind": "volume", "size": 2, "_removal": "retain"});
    let base = edited(&machine(), json!({"disk": disk, "plug": attachment()}));
    let smaller = edited(&base, json!({"disk": {"size": 1}}));
    rig.apply(&base).await;
    let (original, writes) = (rig.id("disk").await, rig.writes());
    assert_eq!(losses(&rig.preview(&smaller).await.ok()), [format!("disk {original} retained")]);
    assert_says(&rig.request(&smaller, json!({})).await.refused(422), &original);
    rig.set_protected(true).await;
    assert_says(&rig.request(&smaller, json!({"allowDataLoss": true})).await.refused(409), "protected");
    assert_eq!(rig.writes(), writes);

    rig.set_protected(false).await;
    rig.succeeded(&rig.request(&smaller, json!({"consent": {"objects": [original]}})).await.ok()).await;
    let successor = rig.id("disk").await;
    rig.volume_becomes(&original, "available").await;
    assert_eq!(rig.retained().await, [format!("disk {original}")]);

    let back = edited(&base, json!({"disk": {"_removal": "delete"}}));
    let preview = rig.preview_adopting(&back, json!({"disk": original})).await.ok();
    assert_says(&rig.request_previewed(&preview, json!({})).await.refused(422), &successor);
    rig.succeeded(&rig.request_previewed(&preview, json!({"allowDataLoss": true})).await.ok()).await;
    assert_eq!(rig.id("disk").await, original);
    assert_eq!(rig.volume_becomes(&original, "in-use").await["attachments"][0]["server_id"], rig.id("web").await);
    assert!(!rig.retained().await.contains(&format!("disk {original}")));
    rig.assert_settled(&back).await;
    rig.destroy().await;
    rig.remove(Api::Volume, &format!("volumes/{successor}")).await;
    assert_eq!(rig.leftovers(), [""; 0]);
}

#[tokio::test]
async fn no_deletion_policy_lets_a_disk_be_lost_without_consent() {
    let mut rig = Rig::on_sandbox().await;
    for (policy, fate) in [("delete", "deleted"), ("retain", "retained"), ("snapshot", "snapshotted")] {
        rig.name = policy.into();
        let base = json!({"disk": {"kind": "volume", "size": 2, "_removal": policy}});
        rig.apply(&base).await;
        let id = rig.id("disk").await;
        for edit in
            [json!({"disk": {"size": 1}}), json!({"disk": null}), json!({"disk": null, "renamed": base["disk"]})]
        {
            let resources = edited(&base, edit);
            if policy == "retain" && resources == json!({"disk": null}) {
                // It goes on as it was, and only stops being managed.
                assert_eq!(losses(&rig.preview(&resources).await.ok()), [""; 0]);
                continue;
            }
            assert_eq!(losses(&rig.preview(&resources).await.ok()), [format!("disk {id} {fate}")]);
            assert_says(&rig.request(&resources, json!({})).await.refused(422), &id);
        }
    }
}

#[tokio::test]
async fn consent_covers_only_what_matches_all_of_it() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&json!({"data": volume(2), "logs": volume(2)})).await;
    let (data, logs) = (rig.id("data").await, rig.id("logs").await);
    let smaller = json!({"data": volume(1), "logs": volume(1)});
    for request in [
        json!({"consent": {"paths": ["logs"]}}),
        json!({"consent": {"objects": [logs]}}),
        json!({"consent": {"objects": [logs]}, "allowDataLoss": true}),
        json!({"consent": {"objects": [data, logs], "paths": ["logs"]}}),
    ] {
        let refusal = rig.request(&smaller, request).await.refused(422);
        assert!(refusal.contains(&data) && !refusal.contains(&logs), "{refusal}");
    }
    let destroy = rig.at("/destroy").await;
    assert_eq!(
        losses(&rig.client.get(&destroy).await.ok()),
        [format!("data {data} deleted"), format!("logs {logs} deleted")]
    );
    assert_says(&rig.client.post(&destroy, json!({"consent": {"objects": [logs]}})).await.refused(422), &data);
    assert_eq!(rig.provision().await["state"], "ready");

    // What was agreed for one generation says nothing of the next.
    let both = json!({"consent": {"objects": [data, logs]}});
    rig.succeeded(&rig.request(&smaller, both.clone()).await.ok()).await;
    rig.client.post(&destroy, both).await.refused(422);
    assert_eq!(rig.count("volume"), 2);
}
