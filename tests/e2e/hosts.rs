//! What a user learns from a host that is no cloud, and whose standing the guard on hosts follows.

use axum::http::StatusCode;
use serde_json::json;
use service::{Config, Core, HostRefused};
use shared_models::OwnerId;

use crate::harness::{Runnel, text};

#[tokio::test]
async fn only_an_enabled_admins_own_objects_may_reach_loopback_by_default() {
    let runnel = Runnel::start().await;
    let ann = text(&runnel.user("ann").await.get("/v1/me").await.ok(), "id");
    let admins_team = runnel.admin.create("/v1/teams", json!({"name": "web"})).await;
    // This core runs no service: its guard is only asked, and nothing is dialled.
    let config = Config { allowed_hosts: Config::default().allowed_hosts, ..runnel.database.config() };
    let core = Core::open(config).await.unwrap();
    let verdict = async |owner: &str| {
        let guard = core.host_guard(owner.parse::<OwnerId>().unwrap()).await.unwrap();
        guard.check("cloud.example.org", "127.0.0.1:5000".parse().unwrap())
    };
    let refused = Err(HostRefused::Internal("cloud.example.org".into()));
    assert_eq!(verdict(&admins_team).await, refused);
    for (change, expected) in [
        (json!({}), &refused),
        (json!({"role": "admin"}), &Ok(())),
        (json!({"disabled": true}), &refused),
        (json!({"disabled": false, "role": "user"}), &refused),
    ] {
        runnel.admin.patch(&format!("/v1/users/{ann}"), change.clone()).await.ok();
        assert_eq!(&verdict(&ann).await, expected, "{change}");
    }
}

#[tokio::test]
async fn the_reply_of_a_host_that_is_no_cloud_is_not_quoted() {
    let runnel = Runnel::start().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let answer = async |uri: axum::http::Uri| {
        let status: StatusCode = uri.path().split('/').nth(1).unwrap().parse().unwrap();
        (status, [("x-openstack-request-id", "private"), ("location", "/private")], r#"{"message": "private"}"#)
    };
    tokio::spawn(async move { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    for status in [200, 302, 400, 401, 404, 500] {
        let login = json!({"authUrl": format!("http://{address}/{status}"), "username": "u", "password": "p"});
        let refusal = runnel.admin.post("/v1/credentials", json!({"name": "no", "login": login})).await.refused(422);
        assert!(refusal.starts_with("cannot log in at") && !refusal.contains("private"), "{refusal}");
    }
}
