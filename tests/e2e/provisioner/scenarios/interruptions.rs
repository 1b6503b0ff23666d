//! Interruptions and failures. A create that is accepted but never recorded is the subject of the crash tests.

use std::time::Duration;

use openstack::Api;
use sandbox::{Boot, Verdict};
use serde_json::{Value, json};

use super::{server, shop};
use crate::harness::{eventually, text};
use crate::provisioner::rig::{Cloud, Rig, edited};

pub async fn a_server_in_error_is_replaced_and_the_rest_finish(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    // The lab has one host, so the second member of an anti-affinity group finds none.
    if let Cloud::Sandbox(sandbox) = &rig.cloud {
        sandbox.set_boot("crowded", Boot::Fail("No valid host was found.".into()));
    }
    let apart = json!({"scheduler_hints": {"group": "@apart"}});
    let mut resources =
        edited(&shop(), json!({"apart": {"kind": "server_group", "policy": "anti-affinity"}, "web": apart}));
    resources["second-port"] = resources["port"].clone();
    resources["crowded"] = server("@second-port");
    let resources =
        edited(&resources, json!({"crowded": {"scheduler_hints": {"group": "@apart"}, "_depends_on": ["web"]}}));
    for _ in 0..2 {
        let error = rig.failed(&rig.begin(&resources).await).await;
        assert!(error.starts_with("crowded: ERROR: No valid host"), "{error}");
        assert!(error.contains(" (req-"), "the request that booted it is named: {error}");
        assert_eq!(rig.changes(&resources).await, ["replace crowded"], "it never held data");
        assert_eq!(rig.count("server"), 2);
    }
    let ports = rig.hand.list(Api::Network, "ports", "ports", &[("name", "shop-second-port")]).await.unwrap();
    assert_eq!(ports.len(), 1);
    let provision = rig.provision().await;
    assert_eq!((&provision["state"], &provision["deployParameters"][0]["name"]), (&json!("failed"), &json!("web")));
    rig.destroy_cleanly().await;
}

pub async fn a_server_that_failed_unnoticed_is_destroyed(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    rig.apply(&shop()).await;
    let action = format!("servers/{}/action", rig.id("web").await);
    rig.operator().post(Api::Compute, &action, &json!({"os-resetState": {"state": "error"}})).await.unwrap();
    assert_eq!(rig.object(Api::Compute, "servers", "web").await["status"], "ERROR");
    rig.destroy_cleanly().await;
}

pub async fn a_slow_server_is_waited_for_again(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    if let Cloud::Sandbox(sandbox) = &rig.cloud {
        sandbox.set_boot("web", Boot::Stuck);
    }
    let error = rig.failed(&rig.request(&shop(), json!({"resourceTimeoutSeconds": 0})).await.ok()).await;
    let id = rig.id("web").await;
    assert!(error.contains(&format!("web: server {id} is still BUILD")), "{error}");
    let again = rig.begin(&shop()).await;
    if let Cloud::Sandbox(sandbox) = &rig.cloud {
        assert_eq!(rig.changes(&shop()).await, ["wait web"]);
        sandbox.finish_builds();
    }
    rig.succeeded(&again).await;
    rig.assert_settled(&shop()).await;
    assert_eq!((rig.id("web").await, rig.count("server")), (id, 1));
    rig.destroy_cleanly().await;
}

pub async fn giving_up_halfway_removes_everything(cloud: Cloud) {
    let mut rig = Rig::start(cloud, "demo").await;
    if let Cloud::Sandbox(sandbox) = &rig.cloud {
        sandbox.set_boot("web", Boot::Stuck);
    }
    let apply = rig.begin(&shop()).await;
    eventually("the server is asked for", async || {
        rig.resources().await.iter().any(|it| it["path"] == "web").then_some(())
    })
    .await;
    rig.crash().await;
    rig.destroy().await;
    assert_eq!(rig.finished(&apply).await["state"], "cancelled");
    eventually("nothing is left", async || rig.leftovers().is_empty().then_some(())).await;
}

/// The lab's Neutron caches its verdict on a token, so there the client's own test shows this, through Keystone.
#[tokio::test]
async fn revoked_tokens_are_renewed() {
    let rig = Rig::on_sandbox().await;
    let one = json!({"net": {"kind": "network"}});
    rig.apply(&one).await;
    // Setting a password revokes the user's tokens, even if it is the same one.
    let user = format!("users/{}", rig.hand.identity().await.unwrap().user_id);
    let set_password = async |password: Value| {
        rig.operator().patch(Api::Identity, &user, &json!({"user": {"password": password}})).await.unwrap();
        // Keystone's revocations go by whole seconds.
        tokio::time::sleep(Duration::from_millis(1100)).await;
    };
    set_password(json!(rig.cloud.login("demo").password)).await;
    rig.apply_as(&edited(&one, json!({"net": {"name": "renamed"}})), &["update net: name"]).await;
    set_password(json!("another-password")).await;
    assert!(rig.preview(&one).await.refused(422).contains("401"));
    set_password(json!(rig.cloud.login("demo").password)).await;
    rig.client
        .patch(&format!("/v1/credentials/{}", rig.cloud_id), json!({"login": rig.cloud.login("demo")}))
        .await
        .ok();
    rig.destroy_cleanly().await;
}

pub async fn a_small_quota_is_told_in_advance(cloud: Cloud) {
    let rig = Rig::start(cloud, "demo").await;
    rig.apply(&shop()).await;
    match &rig.cloud {
        Cloud::Sandbox(sandbox) => sandbox.set_quota("cores", 2).unwrap(),
        Cloud::Lab(_) => {
            let at = format!("os-quota-sets/{}", rig.hand.identity().await.unwrap().project_id);
            rig.operator().put(Api::Compute, &at, &json!({"quota_set": {"cores": 2}})).await.unwrap();
        }
    }
    let resized = |flavor| edited(&shop(), json!({"web": {"flavor": flavor}}));
    assert_eq!(rig.preview(&resized("m1.medium")).await.ok()["shortfalls"], json!([]), "only the increase counts");
    let shortfall = json!([{"cloud": "main", "quota": "cores", "needed": 3, "used": 1, "limit": 2}]);
    assert_eq!(rig.preview(&resized("m1.large")).await.ok()["shortfalls"], shortfall);
    let before = rig.writes();
    assert!(rig.request(&resized("m1.large"), json!({})).await.refused(422).contains("3 more needed, 1 of 2 used"));
    let error = rig.failed(&rig.request(&resized("m1.large"), json!({"ignoreQuota": true})).await.ok()).await;
    assert!(error.starts_with("web: over quota"), "{error}");
    assert_eq!(rig.writes(), before + 1, "a refusal for quota is not tried again");
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn unreadable_quotas_are_a_warning() {
    let rig = Rig::on_sandbox().await;
    rig.sandbox()
        .intercept(|call| if call.path.ends_with("/limits") { Verdict::FailBefore(403) } else { Verdict::Pass });
    let preview = rig.preview(&shop()).await.ok();
    assert!(preview["warnings"].to_string().contains("quota"), "{}", preview["warnings"]);
}

#[tokio::test]
async fn hundreds_of_rules_get_through_a_rate_limit_in_few_calls() {
    for retry_after in [true, false] {
        let rig = Rig::start(
            Cloud::simulated(sandbox::Config { rate_limit: Some(8), retry_after, ..Default::default() }),
            "demo",
        )
        .await;
        let rules: Vec<_> =
            (1..=100).map(|port| json!({"protocol": "tcp", "port_range_min": port, "port_range_max": port})).collect();
        let group = json!({"kind": "security_group", "rules": rules});
        let resources = json!({"one": group, "two": group, "three": group});
        rig.apply(&resources).await;
        assert_eq!(rig.count("security_group_rule"), 300);
        rig.sandbox().clear_calls();
        assert_eq!(rig.changes(&resources).await, [""; 0]);
        assert!(
            rig.sandbox().calls().iter().all(|call| call.path.ends_with("/security-groups")),
            "rules are read with their group"
        );
    }
}

#[tokio::test]
async fn a_cancel_stops_new_calls_and_undoes_nothing() {
    let rig = Rig::on_sandbox().await;
    rig.sandbox().set_boot("web", Boot::Stuck);
    let resources = edited(&shop(), json!({"later": {"kind": "network", "_depends_on": ["web"]}}));
    let apply = rig.begin(&resources).await;
    eventually("the server is building", async || (rig.count("server") == 1).then_some(())).await;
    assert_eq!(
        text(&rig.begin(&resources).await, "id"),
        text(&apply, "id"),
        "the same topology joins the running apply"
    );
    assert!(rig.request(&shop(), json!({})).await.refused(409).contains("busy"));
    rig.cancel(&apply).await;
    assert_eq!(rig.finished(&apply).await["state"], "cancelled");
    assert_eq!((rig.count("server"), rig.count("network")), (1, 1));
    rig.sandbox().finish_builds();
    rig.apply(&resources).await;
    assert_eq!((rig.count("server"), rig.count("network")), (1, 2));
}

#[tokio::test]
async fn a_server_that_a_list_leaves_out_is_not_taken_for_gone() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&shop()).await;
    // Without our tag it is in no list that we ask for, as if its cell were down.
    rig.hand.put(Api::Compute, &format!("servers/{}/tags", rig.id("web").await), &json!({"tags": []})).await.unwrap();
    rig.assert_settled(&shop()).await;
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn an_old_cloud_without_tags_or_bulk_calls_is_served_too() {
    let rig = Rig::start(
        Cloud::simulated(sandbox::Config { compute_version: 38, bulk_create: false, ..Default::default() }),
        "demo",
    )
    .await;
    let is_first = std::sync::atomic::AtomicBool::new(true);
    rig.sandbox().intercept(move |call| match call.is_write() && call.path.ends_with("/servers") {
        true if is_first.swap(false, std::sync::atomic::Ordering::SeqCst) => Verdict::FailAfter(504),
        _ => Verdict::Pass,
    });
    let resources = edited(&shop(), json!({"other": {"kind": "network"}}));
    rig.apply(&resources).await;
    rig.assert_settled(&resources).await;
    assert_eq!(rig.count("server"), 1);
    rig.destroy_cleanly().await;
}
