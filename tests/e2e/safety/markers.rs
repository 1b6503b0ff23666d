//! A marker names one object, and finds it when the records or the replies do not.

use std::collections::HashSet;
use std::sync::Mutex;

use openstack::Api;
use sandbox::Verdict;
use serde_json::{Value, json};

use super::{assert_says, attachment, machine, volume};
use crate::harness::text;
use crate::model::backup::Backup;
use crate::provisioner::rig::{Rig, edited};
use crate::provisioner::scenarios::shop;

impl Rig {
    /// Gives the first create in each collection this verdict.
    fn upset_first_creates(&self, verdict: Verdict) {
        let seen = Mutex::new(HashSet::new());
        self.sandbox().intercept(move |call| {
            let is_create = call.method == "POST" && call.is_write();
            if is_create && seen.lock().unwrap().insert(call.path.clone()) { verdict } else { Verdict::Pass }
        });
    }

    async fn marker(&self, api: Api, collection: &str, path: &str) -> String {
        text(&self.object(api, collection, path).await["metadata"], "runnel:marker")
    }

    async fn restore(&mut self, backup: &Backup) {
        backup.restore(&self.core.db).await;
        self.crash().await;
    }
}

#[tokio::test]
async fn a_retained_server_that_kept_its_marker_is_not_taken_for_a_new_one() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&edited(&machine(), json!({"web": {"_removal": "retain"}}))).await;
    let (old, marker) = (rig.id("web").await, rig.marker(Api::Compute, "servers", "web").await);
    rig.server_action("web", "shelve", "SHELVED").await;
    rig.apply(&json!({})).await;
    assert!(rig.retained().await.contains(&format!("web {old}")));

    rig.upset_first_creates(Verdict::FailAfter(504));
    rig.apply(&machine()).await;
    assert_ne!(rig.id("web").await, old);
    assert_ne!(rig.marker(Api::Compute, "servers", "web").await, marker);

    // Nor does a recovery take it back.
    rig.forget().await;
    rig.recover(&machine()).await.ok();
    rig.destroy().await;
    let servers: Vec<_> = rig.sandbox().list("server").into_iter().map(|server| server.id).collect();
    assert_eq!(servers, [old]);
}

#[tokio::test]
async fn what_was_made_since_a_backup_is_taken_back_after_a_restore() {
    let mut rig = Rig::on_sandbox().await;
    rig.apply(&json!({"disk": volume(2)})).await;
    let backup = Backup::take(&rig.core.db).await;
    let later = edited(&machine(), json!({"disk": volume(1), "plug": attachment()}));
    rig.apply(&later).await;
    let (live, objects) = (rig.id("disk").await, rig.leftovers());

    rig.restore(&backup).await;
    rig.succeeded(&rig.request(&later, json!({})).await.ok()).await;
    assert_eq!((rig.id("disk").await, rig.leftovers()), (live.clone(), objects));
    rig.assert_settled(&later).await;

    // What the template no longer has still goes only with consent, and a destroy leaves none of it.
    rig.restore(&backup).await;
    assert_says(&rig.request(&json!({}), json!({})).await.refused(422), &live);
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_kind_that_restored_rows_never_had_is_taken_back_too() {
    let mut rig = Rig::on_sandbox().await;
    let earlier = json!({"net": {"kind": "network"}});
    rig.apply(&earlier).await;
    let backup = Backup::take(&rig.core.db).await;
    rig.apply(&edited(&machine(), json!({"disk": volume(1)}))).await;
    let (web, disk) = (rig.id("web").await, rig.id("disk").await);

    rig.restore(&backup).await;
    let refusal = rig.request(&earlier, json!({})).await.refused(422);
    assert_says(&refusal, &web);
    assert_says(&refusal, &disk);
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn what_was_retained_since_a_backup_outlasts_a_destroy_after_the_restore() {
    let mut rig = Rig::on_sandbox().await;
    let holders = json!({
        "disk": volume(1),
        "zone": {"kind": "zone", "name": "shop.example.", "email": "dns@shop.example"},
        "bucket": {"kind": "container", "name": "assets"},
    });
    let all = edited(&machine(), holders);
    rig.apply(&all).await;
    let backup = Backup::take(&rig.core.db).await;
    let retain = json!({"_removal": "retain"});
    rig.apply(&edited(&all, json!({"web": retain, "disk": retain, "zone": retain, "bucket": retain}))).await;
    rig.destroy().await;
    let retained = rig.leftovers();
    assert_eq!(retained.len(), 7, "{retained:?}");

    rig.restore(&backup).await;
    rig.destroy().await;
    // The container is not put on record, since without its marker it counts as a namesake.
    assert_eq!((rig.leftovers(), rig.retained().await.len()), (retained, 6));
}

#[tokio::test]
async fn a_policy_that_was_set_since_a_backup_outlasts_the_restore_and_a_repair() {
    let mut rig = Rig::on_sandbox().await;
    let plain = json!({"kept": volume(1), "saved": volume(1), "replaced": volume(2)});
    rig.apply(&plain).await;
    let backup = Backup::take(&rig.core.db).await;
    let retain = json!({"_removal": "retain"});
    let smaller = edited(&plain, json!({"replaced": {"size": 1}}));
    rig.apply(&smaller).await;
    rig.apply(&edited(&smaller, json!({"kept": retain, "saved": {"_removal": "snapshot"}, "replaced": retain}))).await;
    let kept = [rig.id("kept").await, rig.id("replaced").await];

    rig.restore(&backup).await;
    rig.drift(true).await;
    rig.destroy().await;
    let left: HashSet<_> = rig.sandbox().list("volume").into_iter().map(|volume| volume.id).collect();
    assert_eq!((left, rig.count("backup")), (kept.into(), 1));
}

#[tokio::test]
async fn a_create_that_is_answered_without_an_id_is_found_by_its_marker() {
    let rig = Rig::on_sandbox().await;
    let resources = edited(&shop(), json!({"disk": volume(1), "plug": attachment()}));
    rig.apply(&resources).await;
    let kinds = || rig.sandbox().inventory().iter().map(|item| item.kind).collect::<Vec<_>>();
    let expected = kinds();
    rig.destroy_cleanly().await;
    for body in ["", "{}"] {
        rig.upset_first_creates(Verdict::ReplaceBody(body));
        rig.apply(&resources).await;
        assert!(rig.resources().await.iter().all(|resource| !text(resource, "resourceId").is_empty()), "{body:?}");
        assert_eq!(kinds(), expected, "{body:?}");
        rig.assert_settled(&resources).await;
        rig.destroy_cleanly().await;
    }
}

/// A provision with the volume `disk`, and its next plan, which adds `copy` from a backup of that.
async fn about_to_restore_a_volume() -> (Rig, Value) {
    let rig = Rig::on_sandbox().await;
    rig.apply(&json!({"disk": volume(1)})).await;
    let backup = json!({"backup": {"volume_id": rig.id("disk").await}});
    let backup = rig.hand.post(Api::Volume, "backups", &backup).await.unwrap();
    (
        rig,
        json!({"disk": volume(1), "copy": {"kind": "volume", "backup_id": backup["backup"]["id"], "metadata": {"a": "1"}}}),
    )
}

#[tokio::test]
async fn a_volume_from_a_backup_gets_its_own_marker_back() {
    let (rig, resources) = about_to_restore_a_volume().await;
    rig.apply(&resources).await;
    assert_ne!(rig.marker(Api::Volume, "volumes", "copy").await, rig.marker(Api::Volume, "volumes", "disk").await);
    rig.assert_settled(&resources).await;
    let ids = json!({"disk": rig.id("disk").await, "copy": rig.id("copy").await});
    rig.forget().await;
    assert_eq!(rig.recover(&resources).await.ok()["recovered"], ids);
    assert_eq!(rig.changes(&resources).await, [""; 0]);
}

#[tokio::test]
async fn a_volume_from_a_backup_is_found_although_its_reply_and_its_marker_are_lost() {
    let (rig, resources) = about_to_restore_a_volume().await;
    rig.upset_first_creates(Verdict::FailAfter(504));
    rig.apply(&resources).await;
    assert_eq!(rig.count("volume"), 2);
    assert_eq!(rig.object(Api::Volume, "volumes", "copy").await["description"], "");
    rig.destroy().await;
    assert_eq!(rig.count("volume"), 0);
}

#[tokio::test]
async fn a_copy_that_someone_restores_by_hand_is_not_the_provisions() {
    let (rig, resources) = about_to_restore_a_volume().await;
    let restore = json!({"volume": {"backup_id": resources["copy"]["backup_id"]}});
    let theirs = text(&rig.hand.post(Api::Volume, "volumes", &restore).await.unwrap()["volume"], "id");
    rig.volume_becomes(&theirs, "available").await;
    rig.assert_settled(&json!({"disk": volume(1)})).await;
    rig.destroy().await;
    let left: Vec<_> = rig.sandbox().list("volume").into_iter().map(|volume| volume.id).collect();
    assert_eq!(left, [theirs]);
}

#[tokio::test]
async fn a_search_that_may_not_list_a_kind_says_so() {
    let rig = Rig::on_sandbox().await;
    let resources = json!({"net": {"kind": "network"}, "disk": volume(1)});
    rig.apply(&resources).await;
    rig.forget().await;
    let orphans = format!("/v1/credentials/{}/orphans", rig.cloud_id);
    let whole = rig.client.get(&orphans).await.ok();
    assert_eq!((whole["items"].as_array().unwrap().len(), &whole["warnings"]), (2, &json!([])));

    rig.sandbox().intercept(|call| match call.path.ends_with("/volumes/detail") {
        true => Verdict::FailBefore(403),
        false => Verdict::Pass,
    });
    let partial = rig.client.get(&orphans).await.ok();
    assert_eq!(partial["items"].as_array().unwrap().len(), 1);
    assert_says(&partial["warnings"].to_string(), "volume");
    assert_says(&rig.recover(&resources).await.text, "403");
}
