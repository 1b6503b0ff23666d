//! Users, teams and tokens, through the gateway.

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::harness::{Client, PASSWORD, Reply, Runnel, text};

async fn log_in(runnel: &Runnel, username: &str, password: &str) -> Reply {
    Client::new(&runnel.url).post("/v1/tokens", json!({"username": username, "password": password})).await
}

async fn api_token(user: &Client, name: &str, read_only: bool) -> (String, Client) {
    let made = user.post("/v1/api-tokens", json!({"name": name, "readOnly": read_only})).await.ok();
    (format!("/v1/api-tokens/{}", text(&made, "id")), user.with_token(&text(&made, "token")))
}

async fn path_of(user: &Client) -> String {
    format!("/v1/users/{}", text(&user.get("/v1/me").await.ok(), "id"))
}

#[tokio::test]
async fn only_an_admin_manages_users_and_one_always_remains() {
    let runnel = Runnel::start().await;
    let (admin, ann) = (&runnel.admin, runnel.user("ann").await);
    let new = |name: &str, password: &str| json!({"username": name, "password": password});
    ann.post("/v1/users", new("bob", PASSWORD)).await.refused(403);
    ann.patch(&path_of(&ann).await, json!({"role": "admin"})).await.refused(403);
    ann.get(&path_of(admin).await).await.refused(404);
    assert!(admin.post("/v1/users", new("ann", PASSWORD)).await.refused(409).contains("ann"));
    admin.post("/v1/users", new("bob", "short")).await.refused(422);
    admin.post("/v1/users", new("b\0b", PASSWORD)).await.refused(422);
    admin.post("/v1/users", new("bob@example.org", PASSWORD)).await.ok();

    let names: Vec<_> = admin.list("/v1/users?limit=2").await.iter().map(|user| text(user, "username")).collect();
    assert_eq!(names, ["admin", "ann", "bob@example.org"]);
    assert_eq!(admin.list("/v1/users?name=ann&state=enabled").await.len(), 1);
    assert!(admin.get("/v1/users?state=asleep").await.refused(400).contains("enabled, disabled"));

    let me = path_of(admin).await;
    for change in [json!({"disabled": true}), json!({"role": "user"})] {
        assert!(admin.patch(&me, change).await.refused(409).contains("no admin"));
    }
    admin.delete(&me).await.refused(409);
    admin.delete(&path_of(&ann).await).await.ok();
    ann.get("/v1/me").await.refused(401);
}

#[tokio::test]
async fn disabling_a_user_stops_every_token_at_once() {
    let runnel = Runnel::start().await;
    let ann = runnel.user("ann").await;
    let (path, (_, script)) = (path_of(&ann).await, api_token(&ann, "ci", false).await);
    runnel.admin.patch(&path, json!({"disabled": true})).await.ok();
    ann.get("/v1/me").await.refused(401);
    script.get("/v1/me").await.refused(401);
    log_in(&runnel, "ann", PASSWORD).await.refused(401);

    runnel.admin.patch(&path, json!({"disabled": false})).await.ok();
    ann.get("/v1/me").await.refused(401);
    script.get("/v1/me").await.ok();
    log_in(&runnel, "ann", PASSWORD).await.ok();
}

#[tokio::test]
async fn a_new_password_takes_the_old_one_and_ends_logins() {
    let runnel = Runnel::start().await;
    let ann = runnel.user("ann").await;
    let change = |current: &str| json!({"currentPassword": current, "newPassword": "a-better-one"});
    ann.put("/v1/me/password", change("wrong")).await.refused(403);
    ann.put("/v1/me/password", change(PASSWORD)).await.ok();
    ann.get("/v1/me").await.refused(401);
    log_in(&runnel, "ann", PASSWORD).await.refused(401);
    log_in(&runnel, "ann", "a-better-one").await.ok();
}

#[tokio::test]
async fn signing_out_ends_that_token_alone_in_every_service() {
    let mut runnel = Runnel::start().await;
    let (ann, elsewhere) = (runnel.user("ann").await, runnel.processes[0].log_in("ann", PASSWORD).await);
    let (_, script) = api_token(&ann, "ci", false).await;
    assert_eq!(ann.delete("/v1/tokens/current").await.status, 204);
    runnel.processes[0].restart().await;
    for path in ["/v1/me", "/v1/templates", "/v1/key-pairs", "/v1/playbooks"] {
        ann.get(path).await.refused(401);
        elsewhere.get(path).await.ok();
    }
    ann.delete("/v1/tokens/current").await.refused(401);
    script.delete("/v1/tokens/current").await.ok();
    script.get("/v1/me").await.refused(401);
    assert!(elsewhere.list("/v1/api-tokens").await.is_empty());
}

#[tokio::test]
async fn api_tokens_expire_can_be_revoked_and_can_be_read_only() {
    let runnel = Runnel::start().await;
    let ann = runnel.user("ann").await;
    let ((path, script), (_, reader)) = (api_token(&ann, "ci", false).await, api_token(&ann, "board", true).await);
    script.post("/v1/teams", json!({"name": "web"})).await.ok();
    script.post("/v1/api-tokens", json!({"name": "heir"})).await.refused(403);
    assert_eq!(reader.list("/v1/teams").await.len(), 1);
    assert!(reader.delete(&path).await.refused(403).contains("read-only"));
    assert!(!ann.get("/v1/api-tokens").await.text.contains(script.token()));
    ann.post("/v1/api-tokens", json!({"name": "old", "expiresAt": Utc::now() - TimeDelta::days(1)})).await.refused(422);

    ann.delete(&path).await.ok();
    script.get("/v1/me").await.refused(401);
    let expire = sqlx::query("UPDATE api_tokens SET expires_at = now()");
    expire.execute(&mut runnel.database.connect().await).await.unwrap();
    reader.get("/v1/me").await.refused(401);
}

#[tokio::test]
async fn wrong_passwords_are_limited_for_each_client_and_account() {
    let settings = [("RUNNEL_LOGIN_ATTEMPTS", "3"), ("RUNNEL_TRUSTED_PROXIES", "127.0.0.0/8")];
    let runnel = Runnel::start_with(&settings).await;
    runnel.user("ann").await;
    let unknown = log_in(&runnel, "nobody", "wrong").await.refused(401);
    for _ in 0..3 {
        assert_eq!(log_in(&runnel, "ann", "wrong").await.refused(401), unknown);
    }
    let reply = log_in(&runnel, "ann", PASSWORD).await;
    assert_eq!(reply.headers["retry-after"], "300");
    reply.refused(429);
    log_in(&runnel, "admin", PASSWORD).await.ok();
    let elsewhere = Client::new(&runnel.url).with_header("x-forwarded-for", "198.18.0.7");
    elsewhere.post("/v1/tokens", json!({"username": "ann", "password": PASSWORD})).await.ok();
}

#[tokio::test]
async fn only_a_teams_operators_choose_its_members() {
    let runnel = Runnel::start().await;
    let (ann, bob) = (runnel.user("ann").await, runnel.user("bob").await);
    let team = format!("/v1/teams/{}", ann.create("/v1/teams", json!({"name": "web"})).await);
    let (member, operator) = (|name: &str| format!("{team}/members/{name}"), json!({"role": "operator"}));
    bob.get(&team).await.refused(404);
    bob.with_header("runnel-team", "web").get("/v1/operations").await.refused(404);
    runnel.admin.get(&team).await.ok();
    runnel.admin.put(&member("admin"), operator.clone()).await.refused(403);

    let grown = ann.put(&member("bob"), json!({"role": "viewer"})).await.ok();
    assert_eq!((&grown["members"][1]["username"], &grown["members"][1]["role"]), (&json!("bob"), &json!("viewer")));
    assert!(bob.put(&member("bob"), operator.clone()).await.refused(403).contains("viewer"));
    bob.delete(&member("ann")).await.refused(403);
    assert!(ann.delete(&member("ann")).await.refused(409).contains("no operator"));
    runnel.admin.delete(&path_of(&ann).await).await.refused(409);

    ann.put(&member("bob"), operator).await.ok();
    bob.delete(&member("ann")).await.ok();
    ann.get(&team).await.refused(404);
    bob.delete(&team).await.ok();
    assert!(runnel.admin.list("/v1/teams").await.is_empty());
}

#[tokio::test]
async fn an_idempotency_key_gives_one_effect_however_often_it_is_sent() {
    let runnel = Runnel::start().await;
    let keyed = runnel.admin.with_header("idempotency-key", "first");
    let replies = futures::future::join_all((0..6).map(|_| keyed.post("/v1/teams", json!({"name": "web"})))).await;
    assert!(replies.iter().all(|reply| (reply.status, &reply.body) == (201, &replies[0].body)), "{replies:#?}");
    assert_eq!(runnel.admin.list("/v1/teams").await.len(), 1);
    keyed.post("/v1/teams", json!({"name": "other"})).await.refused(422);

    // A key belongs to one route and one owner, and a refusal does not use it up.
    keyed.post("/v1/api-tokens", json!({"name": "no spaces"})).await.refused(422);
    keyed.post("/v1/api-tokens", json!({"name": "ci"})).await.ok();
    let ann = runnel.user("ann").await.with_header("idempotency-key", "first");
    ann.post("/v1/teams", json!({"name": "web"})).await.refused(409);
}
