//! Each optional kind is created, changed, drifted, repaired, recovered and deleted. The lab runs this too.

use openstack::Api;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::parts::Extra;
use crate::harness::eventually;
use crate::provisioner::rig::{Cloud, Rig, edited, summary};

/// Calls the cloud by hand. `{path}` in the URL is that resource's id, and no body means a deletion.
async fn by_hand(rig: &Rig, api: Api, url: &str, body: Value) {
    let mut parts = Vec::new();
    for part in url.split('/') {
        parts.push(match part.strip_prefix('{') {
            Some(path) => rig.id(path.trim_end_matches('}')).await,
            None => part.to_owned(),
        });
    }
    let (url, hand) = (parts.join("/"), &rig.hand);
    eventually("nothing holds a lock", async || {
        let outcome = match api {
            _ if body.is_null() => hand.delete(api, &url).await.map(|()| Value::Null),
            Api::Identity => hand.patch(api, &url, &body).await,
            Api::Image => hand.patch_by_steps(api, &url, &body).await,
            _ => hand.put_once(api, &url, &body).await,
        };
        (!outcome.as_ref().is_err_and(|error| error.status == Some(409))).then(|| outcome.unwrap())
    })
    .await;
    if body.is_null() {
        eventually("it is gone", async || hand.get(api, &url).await.is_err().then_some(())).await;
    }
}

/// Changes and removes things behind Runnel's back, and gives what a check then has to report.
async fn meddle(rig: &Rig, extra: Extra) -> &'static [&'static str] {
    let call = async |api, url: &str, body| by_hand(rig, api, url, body).await;
    match extra {
        Extra::Balancer => {
            let members = format!("lbaas/pools/{}/members", rig.id("pool").await);
            let found = rig.hand.list(Api::LoadBalancer, &members, "members", &[("address", "10.1.0.101")]).await;
            let member = format!("{members}/{}", found.unwrap()[0]["id"].as_str().unwrap());
            call(Api::LoadBalancer, "lbaas/listeners/{listener}", json!({"listener": {"connection_limit": 7}})).await;
            call(Api::LoadBalancer, &member, Value::Null).await;
            call(Api::LoadBalancer, "lbaas/l7policies/{policy}", Value::Null).await;
            call(Api::LoadBalancer, "lbaas/healthmonitors/{monitor}", Value::Null).await;
            &["create monitor", "create one", "create policy", "create rule", "update listener: connection_limit"]
        }
        Extra::Dns => {
            call(Api::Dns, "zones/{zone}/recordsets/{www}", json!({"records": ["10.9.9.9"]})).await;
            call(Api::Dns, "zones/{zone}/recordsets/{api}", Value::Null).await;
            &["create api", "update www: records"]
        }
        Extra::Containers => {
            let public = [("x-container-read".to_owned(), ".r:*".to_owned())].into_iter().collect();
            rig.hand.post_headers(Api::ObjectStore, "assets", &public).await.unwrap();
            call(Api::ObjectStore, "journal", Value::Null).await;
            &["create logs", "update assets: read"]
        }
        Extra::Shares => {
            call(Api::Share, "shares/{files}", json!({"share": {"display_name": "meddled"}})).await;
            call(Api::Share, "share-networks/{reach}", Value::Null).await;
            &["create reach", "update files: name"]
        }
        Extra::Images => {
            call(Api::Image, "images/{image}", json!([{"op": "replace", "path": "/min_ram", "value": 1}])).await;
            &["update image: min_ram"]
        }
        Extra::Secrets => {
            call(Api::KeyManager, "containers/{bundle}", Value::Null).await;
            &["create bundle"]
        }
        Extra::Alarms => {
            call(Api::Alarming, "alarms/{alarm}", Value::Null).await;
            &["create alarm"]
        }
        Extra::Trunks => {
            let child = json!({"sub_ports": [{"port_id": rig.id("child").await}]});
            call(Api::Network, "trunks/{trunk}/remove_subports", child).await;
            let query = [("target_tenant", "another-neighbour")];
            let found = rig.hand.list(Api::Network, "rbac-policies", "rbac_policies", &query).await.unwrap();
            call(Api::Network, &format!("rbac-policies/{}", found[0]["id"].as_str().unwrap()), Value::Null).await;
            &["create access", "update trunk: sub_ports !"]
        }
        Extra::Qos => {
            call(Api::Network, "qos/policies/{slow}", json!({"policy": {"name": "meddled"}})).await;
            &["update slow: name"]
        }
        Extra::Groups => {
            call(Api::Identity, "groups/{group}", json!({"group": {"name": "meddled"}})).await;
            call(Api::Identity, "{membership}", Value::Null).await;
            &["create membership", "update group: name"]
        }
    }
}

pub async fn lives_its_whole_life(cloud: Cloud, extra: Extra) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let location = format!("http://{}/tiny.raw", listener.local_addr().unwrap());
    let files = axum::Router::new().fallback(async || vec![7u8; 1 << 20]);
    let _files = AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, files).await.unwrap() }));
    let served = if extra == Extra::Images { json!({"image": {"location": location}}) } else { json!({}) };
    let [first, second] = [false, true].map(|is_edited| edited(&extra.resources(is_edited), served.clone()));

    let rig = Rig::start(cloud, extra.user()).await;
    rig.apply(&first).await;
    rig.assert_settled(&first).await;
    rig.apply_as(&second, extra.changes()).await;
    rig.assert_settled(&second).await;

    let meddled = meddle(&rig, extra).await;
    let before = rig.writes();
    assert_eq!(summary(&rig.drift(false).await["changes"]), meddled);
    assert_eq!(rig.writes(), before, "a check changes nothing");
    assert_eq!(summary(&rig.drift(true).await["repaired"]), meddled);
    assert_eq!(rig.drift(false).await["changes"], json!([]));

    let held = rig.leftovers();
    sqlx::query("DELETE FROM provisions").execute(&rig.core.db).await.unwrap();
    rig.client.post("/v1/recoveries", json!({"planId": rig.plan(&second).await})).await.ok();
    rig.assert_settled(&second).await;
    assert_eq!(rig.leftovers(), held);
    rig.destroy_cleanly().await;
}

macro_rules! on_sandbox {
    ($($name:ident: $extra:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            let slowly = sandbox::Config { action_time: std::time::Duration::from_millis(30), page_size: 2, ..Default::default() };
            lives_its_whole_life(Cloud::simulated(slowly), Extra::$extra).await;
        }
    )*};
}

on_sandbox!(
    of_a_balancer: Balancer, of_dns: Dns, of_containers: Containers, of_shares: Shares, of_an_image: Images,
    of_secrets: Secrets, of_an_alarm: Alarms, of_a_trunk: Trunks, of_a_qos_policy: Qos, of_groups_and_domains: Groups
);
