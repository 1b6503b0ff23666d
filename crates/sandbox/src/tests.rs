//! What only the sandbox does. That it answers as OpenStack does is the contract suite's to show.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{Boot, Config, Sandbox, Verdict};

fn start(config: Config) -> Sandbox {
    Sandbox::start(config).unwrap()
}

fn boot(sandbox: &Sandbox, name: &str) -> String {
    let images = sandbox.call("demo", "GET", "/image/v2/images?name=debian-12", Value::Null).unwrap();
    let server = json!({"name": name, "flavorRef": "2", "imageRef": images["images"][0]["id"], "networks": "none"});
    let created = sandbox.call("demo", "POST", "/compute/v2.1/servers", json!({"server": server})).unwrap();
    created["server"]["id"].as_str().unwrap().into()
}

fn statuses(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.list("server").into_iter().map(|server| server.json["status"].clone()).collect()
}

fn http() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy()
}

async fn log_in(http: &reqwest::Client, sandbox: &Sandbox) -> String {
    let user = json!({"name": "demo", "domain": {"name": "Default"}, "password": crate::PASSWORD});
    let body = json!({"auth": {"identity": {"methods": ["password"], "password": {"user": user}}}});
    let reply = http.post(format!("{}/auth/tokens", sandbox.auth_url())).json(&body).send().await.unwrap();
    reply.headers()["x-subject-token"].to_str().unwrap().into()
}

async fn create_network(sandbox: &Sandbox) -> reqwest::RequestBuilder {
    let http = http().build().unwrap();
    let token = log_in(&http, sandbox).await;
    http.post(format!("{}/network/v2.0/networks", sandbox.url()))
        .header("x-auth-token", token)
        .json(&json!({"network": {}}))
}

#[test]
fn a_fresh_cloud_has_nothing_beyond_the_seed_and_regions_are_apart() {
    let sandbox = start(Config { regions: vec!["One".into(), "Two".into()], ..Config::default() });
    assert_eq!(sandbox.inventory(), []);
    sandbox.call("demo", "POST", "/Two/network/v2.0/networks", json!({"network": {"name": "far"}})).unwrap();
    let near = sandbox.call("demo", "GET", "/network/v2.0/networks?name=far", Value::Null).unwrap();
    assert_eq!(near["networks"], json!([]));
    let found: Vec<_> = sandbox.inventory().into_iter().map(|item| (item.kind, item.region, item.name)).collect();
    assert_eq!(found, [("network", "Two".into(), "far".into())]);
}

#[test]
fn the_operator_decides_how_servers_boot() {
    let sandbox = start(Config::default());
    sandbox.set_boot("slow", Boot::Stuck);
    sandbox.set_boot("bad", Boot::Fail("No room".into()));
    for name in ["good", "slow", "bad"] {
        boot(&sandbox, name);
    }
    assert_eq!(statuses(&sandbox), ["ACTIVE", "BUILD", "ERROR"]);
    sandbox.finish_builds();
    assert_eq!(statuses(&sandbox), ["ACTIVE", "ACTIVE", "ERROR"]);
    assert_eq!(sandbox.list("server")[2].json["fault"]["message"], "No room");
}

#[test]
fn a_deleted_server_lingers_and_counts_against_the_quota() {
    let sandbox = start(Config { delete_time: Duration::from_secs(3600), ..Config::default() });
    let id = boot(&sandbox, "web");
    sandbox.call("demo", "DELETE", &format!("/compute/v2.1/servers/{id}"), Value::Null).unwrap();
    assert_eq!(sandbox.list("server")[0].json["OS-EXT-STS:task_state"], "deleting");
    let limits = sandbox.call("demo", "GET", "/compute/v2.1/limits", Value::Null).unwrap();
    assert_eq!(limits["limits"]["absolute"]["totalRAMUsed"], 2048);
}

#[test]
fn each_service_refuses_over_quota_in_its_own_way() {
    let sandbox = start(Config::default());
    for name in ["network", "gigabytes", "server_groups"] {
        sandbox.set_quota(name, 0).unwrap();
    }
    let status = |path, body| sandbox.call("demo", "POST", path, body).unwrap_err().status;
    assert_eq!(status("/network/v2.0/networks", json!({"network": {}})), 409);
    assert_eq!(status("/volume/v3/volumes", json!({"volume": {"size": 1}})), 413);
    assert_eq!(
        status("/compute/v2.1/os-server-groups", json!({"server_group": {"name": "g", "policy": "affinity"}})),
        403
    );
    assert!(sandbox.set_quota("networks", 1).unwrap_err().to_string().contains("there is no quota `networks`"));
}

#[tokio::test]
async fn a_verdict_decides_the_answer_and_the_effect_apart() {
    let cases = [
        (Verdict::Pass, Some(201), 1),
        (Verdict::FailBefore(503), Some(503), 0),
        (Verdict::FailAfter(502), Some(502), 1),
        (Verdict::Throttle(Some(2)), Some(429), 0),
        (Verdict::ResetAfter, None, 1),
        (Verdict::HoldAnswering(504), Some(504), 0),
    ];
    for (verdict, status, made) in cases {
        let sandbox = start(Config::default());
        let request = create_network(&sandbox).await;
        sandbox.intercept(move |_| verdict);
        let answer = request.send().await.ok().map(|reply| reply.status().as_u16());
        assert_eq!((answer, sandbox.inventory().len(), sandbox.writes().len()), (status, made, 1), "{verdict:?}");
    }
}

#[tokio::test]
async fn a_held_request_lands_after_its_client_has_left() {
    let sandbox = start(Config::default());
    let request = create_network(&sandbox).await;
    sandbox.intercept(|_| Verdict::HoldHanging);
    let client = tokio::spawn(request.send());
    while sandbox.pending() == 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    client.abort();
    assert_eq!(sandbox.inventory(), []);
    assert_eq!(sandbox.release_held(), 1);
    assert_eq!(sandbox.list("network").len(), 1);
}

#[tokio::test]
async fn an_expired_or_revoked_token_is_refused() {
    let expired = start(Config { token_life: Duration::ZERO, ..Config::default() });
    assert_eq!(create_network(&expired).await.send().await.unwrap().status(), 401);
    let revoked = start(Config::default());
    let request = create_network(&revoked).await;
    revoked.revoke_tokens();
    assert_eq!(request.send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn tls_is_trusted_only_with_the_authority() {
    let sandbox = start(Config { tls: true, ..Config::default() });
    assert!(http().build().unwrap().get(sandbox.auth_url()).send().await.is_err());
    let authority = reqwest::Certificate::from_pem(sandbox.authority_pem().unwrap().as_bytes()).unwrap();
    assert!(log_in(&http().tls_certs_only([authority]).build().unwrap(), &sandbox).await.starts_with("gAAAA"));
}

#[tokio::test]
async fn a_reply_can_lose_its_body_and_keep_its_status() {
    for text in ["", "{}"] {
        let sandbox = start(Config::default());
        let request = create_network(&sandbox).await;
        sandbox.intercept(move |_| Verdict::ReplaceBody(text));
        let reply = request.send().await.unwrap();
        assert_eq!((reply.status().as_u16(), reply.text().await.unwrap()), (201, text.to_owned()));
        assert_eq!(sandbox.list("network").len(), 1);
    }
}

/// Makes one of Cinder's objects, and returns its id.
fn store(sandbox: &Sandbox, kind: &str, fields: Value) -> String {
    let made = sandbox.call("demo", "POST", &format!("/volume/v3/{kind}s"), json!({kind: fields})).unwrap();
    made[kind]["id"].as_str().unwrap().into()
}

#[test]
fn a_volumes_contents_follow_its_copies() {
    let sandbox = start(Config::default());
    let volume = store(&sandbox, "volume", json!({"size": 1}));
    let too_early = store(&sandbox, "backup", json!({"volume_id": volume}));
    sandbox.write_disk(&volume, "orders").unwrap();
    let [snapshot, backup] = ["snapshot", "backup"].map(|kind| store(&sandbox, kind, json!({"volume_id": volume})));
    let [first, second, third] = [("snapshot_id", &snapshot), ("backup_id", &backup), ("source_volid", &volume)]
        .map(|(field, source)| store(&sandbox, "volume", json!({field: source})));
    assert_eq!(sandbox.holders_of("orders"), [&*backup, &snapshot, &volume, &first, &second, &third]);

    let restore = json!({"restore": {"volume_id": third}});
    sandbox.call("demo", "POST", &format!("/volume/v3/backups/{too_early}/restore"), restore).unwrap();
    sandbox.call("demo", "DELETE", &format!("/volume/v3/volumes/{volume}?cascade=true"), Value::Null).unwrap();
    assert_eq!(sandbox.holders_of("orders"), [backup, first, second]);
    assert!(sandbox.write_disk(&volume, "more").is_err());
}

#[test]
fn a_servers_contents_go_into_its_image_and_not_through_a_rebuild() {
    let sandbox = start(Config::default());
    let server = boot(&sandbox, "web");
    let act = |body| sandbox.call("demo", "POST", &format!("/compute/v2.1/servers/{server}/action"), body).unwrap();
    sandbox.write_disk(&server, "logs").unwrap();
    let image = act(json!({"createImage": {"name": "copy"}}))["image_id"].as_str().unwrap().to_owned();
    act(json!({"rebuild": {"imageRef": sandbox.list("server")[0].json["image"]["id"]}}));
    assert_eq!(sandbox.holders_of("logs"), [&*image]);
    act(json!({"rebuild": {"imageRef": image}}));
    assert_eq!(sandbox.holders_of("logs"), [image, server]);
}

#[test]
fn a_restore_replaces_the_metadata_that_was_asked_for() {
    let sandbox = start(Config::default());
    let source = store(&sandbox, "volume", json!({"size": 1, "metadata": {"mark": "old"}}));
    let backup = store(&sandbox, "backup", json!({"volume_id": source}));
    store(&sandbox, "volume", json!({"backup_id": backup, "metadata": {"mark": "new", "more": "m"}}));
    assert_eq!(sandbox.list("volume")[1].json["metadata"], json!({"mark": "old", "src_backup_id": backup}));
}

#[test]
fn extensions_add_ways_to_tag() {
    let more_extensions = vec!["tag-creation".into(), "tag-ports-during-bulk-creation".into()];
    let sandbox = start(Config { more_extensions, ..Config::default() });
    let post = |path: &str, body| sandbox.call("demo", "POST", &format!("/network/v2.0/{path}"), body);
    assert_eq!(post("networks", json!({"network": {"tags": ["a"]}})).unwrap_err().status, 400);
    let network = post("networks", json!({"network": {}})).unwrap();
    let port = post("ports", json!({"port": {"network_id": network["network"]["id"], "tags": ["a"]}})).unwrap();
    let tags = format!("ports/{}/tags", port["port"]["id"].as_str().unwrap());
    assert_eq!(post(&tags, json!({"tags": ["a", "b"]})).unwrap(), json!({"tags": ["a", "b"]}));
    assert!(sandbox.call("demo", "GET", "/network/v2.0/extensions/tag-creation", Value::Null).is_ok());
}
