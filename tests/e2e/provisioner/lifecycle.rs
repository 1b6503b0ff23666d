//! Previews, history, rollback, schedules, credentials, secrets and signals.

use openstack::Api;
use sandbox::{Boot, Verdict};
use serde_json::json;

use super::rig::{Cloud, Rig, edited, summary, topology};
use super::scenarios::shop;
use crate::harness::{Client, eventually, text};

#[tokio::test]
async fn only_changed_fields_are_sent() {
    let rig = Rig::on_sandbox().await;
    let resources = edited(&shop(), json!({"subnet": {"dns_nameservers": ["10.1.0.53"], "name": "inside"}}));
    rig.apply(&resources).await;
    rig.sandbox().clear_calls();
    rig.apply(&edited(&resources, json!({"subnet": {"dns_nameservers": null}}))).await;
    let bodies: Vec<_> = rig.sandbox().writes().into_iter().map(|call| call.body).collect();
    assert_eq!(bodies, [json!({"subnet": {"dns_nameservers": []}})]);
}

#[tokio::test]
async fn siblings_are_made_in_one_call_and_a_bad_one_fails_alone() {
    let rig = Rig::on_sandbox().await;
    let mut resources = json!({"net": {"kind": "network"}});
    for number in 0..20 {
        resources[format!("s{number}")] =
            json!({"kind": "subnet", "network_id": "@net", "cidr": format!("10.1.{number}.0/24")});
    }
    resources["s7"]["gateway_ip"] = "not an address".into();
    assert!(rig.failed(&rig.begin(&resources).await).await.starts_with("s7: "));
    assert_eq!(rig.count("subnet"), 19);
    assert!(rig.sandbox().writes().iter().any(|call| call.body["subnets"].is_array()));
}

#[tokio::test]
async fn what_moved_since_the_preview_stops_the_apply() {
    let rig = Rig::on_sandbox().await;
    let resources = edited(&shop(), json!({"net": {"name": "one"}}));
    rig.apply(&resources).await;
    let renamed = edited(&resources, json!({"net": {"name": "two"}}));
    let apply = async |preview: &serde_json::Value| {
        rig.client.post("/v1/provisions", json!({"previewId": preview["id"]})).await
    };
    let age = async |interval: &str| {
        let update = sqlx::query("UPDATE previews SET created_at = now() - $1::interval");
        update.bind(interval).execute(&rig.core.db).await.unwrap();
    };

    let preview = rig.preview(&renamed).await.ok();
    rig.remove(Api::Network, &format!("floatingips/{}", rig.id("address").await)).await;
    let before = rig.writes();
    age("1 hour").await;
    assert!(apply(&preview).await.refused(409).contains("would also create address"));
    // One that is fresh enough to be accepted is checked by the operation.
    age("-1 hour").await;
    assert!(rig.failed(&apply(&preview).await.ok()).await.contains("would also create address"));
    assert_eq!(rig.writes(), before);

    let preview = rig.preview(&renamed).await.ok();
    rig.apply(&resources).await;
    assert!(apply(&preview).await.refused(409).contains("stale"));
}

#[tokio::test]
async fn a_rollback_returns_to_the_old_server_that_a_failed_replacement_left_standing() {
    let rig = Rig::on_sandbox().await;
    let good = edited(&shop(), json!({"address": null}));
    let first = rig.apply(&good).await;
    let id = rig.id("web").await;
    rig.sandbox().set_boot("web", Boot::Fail("No valid host was found.".into()));
    let bad =
        edited(&good, json!({"port2": good["port"], "web": {"user_data": "# new", "ports": ["@port2"]}, "port": null}));
    let second = rig.begin(&bad).await;
    rig.failed(&second).await;
    assert_eq!(rig.count("server"), 2, "the old one goes only once the new one works");

    let third = rig.client.post(&rig.at("/rollback").await, json!({})).await.ok();
    rig.succeeded(&third).await;
    assert_eq!((rig.id("web").await, rig.count("server")), (id, 1));
    rig.assert_settled(&good).await;
    let history = rig.client.list(&rig.at("/history?limit=2").await).await;
    let history: Vec<_> =
        history.iter().rev().take(3).map(|it| (it["operationId"].clone(), text(it, "state"))).collect();
    let expected = [(first, "succeeded"), (second, "failed"), (third, "succeeded")];
    assert_eq!(history, expected.map(|(operation, state)| (operation["id"].clone(), state.to_owned())));
}

#[tokio::test]
async fn a_schedule_reports_drift_and_then_repairs_it() {
    let rig = Rig::on_sandbox().await;
    rig.apply(&json!({"net": {"kind": "network"}})).await;
    rig.remove(Api::Network, &format!("networks/{}", rig.id("net").await)).await;
    for (repair, field, networks) in [(false, "changes", 0), (true, "repaired", 1)] {
        rig.client
            .patch(&rig.at("").await, json!({"driftSchedule": {"intervalSeconds": 1, "repair": repair}}))
            .await
            .ok();
        let reported =
            "SELECT result FROM operations WHERE kind = 'drift' AND result -> $1 <> '[]' AND actor_id IS NULL";
        let report: serde_json::Value = eventually("a check has run", async || {
            sqlx::query_scalar(reported).bind(field).fetch_optional(&rig.core.db).await.unwrap()
        })
        .await;
        assert_eq!((summary(&report[field]), rig.count("network")), (vec!["create net".to_owned()], networks));
    }
    let provision = rig.client.patch(&rig.at("").await, json!({"driftSchedule": {"intervalSeconds": 0}})).await.ok();
    assert!(provision["driftSchedule"].is_null());
}

#[tokio::test]
async fn a_provision_spans_regions_and_takes_only_credentials_for_the_same_project() {
    let regions = vec!["RegionOne".into(), "RegionTwo".into()];
    let mut rig = Rig::start(Cloud::simulated(sandbox::Config { regions, ..Default::default() }), "demo").await;
    let add = async |rig: &Rig, name: &str, user, region: &str| {
        let login = shared_models::CloudLogin { region: Some(region.into()), ..rig.cloud.login(user) };
        rig.client.create("/v1/credentials", json!({"name": name, "login": login})).await
    };
    let (far, spare) = (add(&rig, "far", "demo", "RegionTwo").await, add(&rig, "spare", "demo", "RegionOne").await);
    let other_project = add(&rig, "other", "admin", "RegionOne").await;
    rig.clouds.insert("far".into(), far.clone());
    let resources = json!({"here": {"kind": "network"}, "there": {"kind": "network", "_cloud": "far"}});
    rig.apply(&resources).await;
    let regions: Vec<_> = rig.sandbox().list("network").into_iter().map(|it| (it.name, it.region)).collect();
    assert!(regions.contains(&("shop-there".into(), "RegionTwo".into())) && regions.len() == 2, "{regions:?}");

    let mut mistaken = topology(&resources);
    mistaken.clouds.entry("far".into()).or_default().project = Some("admin".into());
    let preview = rig.client.post("/v1/previews", json!({"planId": rig.plan_topology(&mistaken).await})).await;
    assert!(preview.refused(422).contains("project of the cloud far as admin, but it is stored as demo"));

    let main = std::mem::replace(&mut rig.cloud_id, other_project.clone());
    assert!(rig.preview(&resources).await.refused(422).contains("points at another cloud"));
    assert!(
        rig.client
            .patch(&rig.at("").await, json!({"cloudId": other_project}))
            .await
            .refused(422)
            .contains("another cloud")
    );
    for cloud in [&main, &far] {
        assert!(rig.client.delete(&format!("/v1/credentials/{cloud}")).await.refused(409).contains("provision shop"));
    }
    rig.client.patch(&rig.at("").await, json!({"cloudId": spare})).await.ok();
    rig.client.delete(&format!("/v1/credentials/{main}")).await.ok();
    assert_eq!(rig.drift(false).await["changes"], json!([]));
    rig.destroy_cleanly().await;
}

#[tokio::test]
async fn a_sensitive_value_is_shown_only_to_an_owner_who_asks() {
    let rig = Rig::on_sandbox().await;
    let with = |secret: &str| {
        let port = json!({"kind": "port", "network_id": "@net", "security_groups": [{"!": secret}]});
        let outputs = json!({"name": "@net.name", "key": "@key.private_key"});
        (
            json!({"net": {"kind": "network", "name": {"!": secret}}, "key": {"kind": "key_pair"}, "outputs": outputs}),
            port,
        )
    };
    let first = rig.apply(&with("hush-one").0).await;
    let (resources, port) = with("hush-two");
    let mut seen =
        vec![rig.preview(&resources).await.text, rig.preview(&edited(&resources, json!({"port": port}))).await.text];
    let second = rig.apply(&resources).await;
    seen.extend([
        rig.provision().await.to_string(),
        rig.client.get(&rig.at("/outputs").await).await.text,
        rig.database.dump(),
    ]);
    seen.extend([rig.events(&first).await, rig.events(&second).await].concat());
    assert!(seen[0].contains("******") && seen[1].contains("no security group named `******`"), "{seen:?}");
    assert!(seen.iter().all(|text| !text.contains("hush-") && !text.contains("PRIVATE KEY")));
    let revealed = rig.client.get(&rig.at("/outputs?reveal=true").await).await.ok();
    assert!(revealed["name"] == "hush-two" && text(&revealed, "key").contains("PRIVATE KEY"));
}

#[tokio::test]
async fn a_wait_condition_hears_signals_across_a_crash() {
    let mut rig = Rig::on_sandbox().await;
    let waiting = |timeout| {
        json!({
            "handle": {"kind": "wait_handle"},
            "wait": {"kind": "wait_condition", "handle": "@handle.url", "timeout": timeout, "count": 2},
            "outputs": {"url": "@handle.url", "data": "@wait.data"},
        })
    };
    assert_eq!(rig.failed(&rig.begin(&waiting(0)).await).await, "wait: 0 of 2 signals came within 0 s");
    let url = text(&rig.client.get(&rig.at("/outputs?reveal=true").await).await.ok(), "url");
    let path = &url[url.find("/v1/").unwrap()..];
    let signal = async |rig: &Rig, path: &str, body| Client::new(&rig.client.url).post(path, body).await;
    signal(&rig, &format!("{path}00"), json!({})).await.refused(404);

    let apply = rig.begin(&waiting(600)).await;
    eventually("it waits", async || {
        let events = rig.events(&apply).await;
        let mut later = events.iter().skip_while(|event| *event != "wait: the old one is deleted");
        later.any(|event| event.starts_with("wait: replacing")).then_some(())
    })
    .await;
    signal(&rig, path, json!({"status": "FAILURE", "reason": "no disk"})).await.ok();
    assert_eq!(rig.failed(&apply).await, "wait: the guest signalled a failure: no disk");

    let apply = rig.begin(&waiting(600)).await;
    for _ in 0..2 {
        signal(&rig, path, json!({"Status": "SUCCESS", "UniqueId": "a", "Data": "one"})).await.ok();
    }
    rig.crash().await;
    signal(&rig, path, json!({"data": "two"})).await.ok();
    rig.succeeded(&apply).await;
    assert_eq!(rig.provision().await["keyValue"]["data"], r#"{"a":"one","2":"two"}"#);
}

async fn destroyed_but_for_a_tombstone() -> Rig {
    let rig = Rig::on_sandbox().await;
    let is_first = std::sync::atomic::AtomicBool::new(true);
    rig.sandbox().intercept(move |call| {
        match call.is_write() && is_first.swap(false, std::sync::atomic::Ordering::SeqCst) {
            true => Verdict::FailBefore(504),
            false => Verdict::Pass,
        }
    });
    rig.apply(&json!({"net": {"kind": "network"}})).await;
    rig.destroy_cleanly().await;
    rig
}

#[tokio::test]
async fn a_tombstone_keeps_its_cloud_until_it_has_expired_even_if_the_cloud_is_gone() {
    let rig = destroyed_but_for_a_tombstone().await;
    let cloud = format!("/v1/credentials/{}", rig.cloud_id);
    assert!(rig.client.delete(&cloud).await.refused(409).contains("in case a request lands late"));
    rig.sandbox().intercept(|_| Verdict::FailBefore(403));
    sqlx::query("UPDATE tombstones SET created_at = now() - interval '1 day'").execute(&rig.core.db).await.unwrap();
    assert_eq!(rig.client.delete(&cloud).await.status, 204);
}

#[tokio::test]
async fn the_sweeper_drops_a_tombstone_after_its_time_or_much_later_if_it_cannot_look() {
    for (days, verdict) in [(1, Verdict::Pass), (31, Verdict::FailBefore(403))] {
        let rig = destroyed_but_for_a_tombstone().await;
        rig.sandbox().intercept(move |_| verdict);
        let age =
            sqlx::query("UPDATE tombstones SET created_at = now() - make_interval(days => $1), next_sweep = now()");
        age.bind(days).execute(&rig.core.db).await.unwrap();
        let left = async || sqlx::query("SELECT FROM tombstones").fetch_all(&rig.core.db).await.unwrap().len();
        eventually("the tombstone is dropped", async || (left().await == 0).then_some(())).await;
    }
}
