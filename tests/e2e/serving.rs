//! What every server does: its common routes, its limits, TLS, and the documents that describe it.

use std::collections::BTreeSet;

use clap::Args;
use reqwest::Method;
use serde_json::json;
use service::{Config, ServiceName};

use crate::harness::{Cli, Client, PASSWORD, Process, Runnel, eventually, repository, text};

#[tokio::test]
async fn each_service_stands_alone_and_checks_tokens_itself() {
    let mut runnel =
        Runnel::start_separately(&[("RUNNEL_LOG_FORMAT", "json"), ("RUNNEL_METRICS_TOKEN", "scrape")]).await;
    let ann = runnel.user("ann").await;
    let own_routes = ["/v1/me", "/v1/templates", "/v1/key-pairs", "/v1/playbooks"];
    for (process, route) in runnel.processes.iter().zip(own_routes) {
        let anyone = Client::new(&process.url);
        for path in ["/healthz", "/readyz", "/docs", "/docs/swagger-ui-bundle.js"] {
            anyone.get(path).await.ok();
        }
        assert!(anyone.get("/openapi.json").await.ok()["paths"][route].is_object());
        anyone.get(route).await.refused(401);
        ann.at(&process.url).get(route).await.ok();
        let scraper = if process.serves == "gateway" { anyone.with_token("scrape") } else { anyone.clone() };
        assert!(scraper.get("/metrics").await.text.contains(&format!(r#"route="{route}",status="401""#)));
        anyone.get("/v1/nothing").await.refused(404);
        anyone.put(route, json!({})).await.refused(405);
    }

    let reply = ann.with_header("x-request-id", "trace-me").get("/v1/templates").await;
    assert_eq!(reply.headers["x-request-id"], "trace-me");
    let planner = runnel.process(ServiceName::Planner);
    assert!(planner.log().contains(r#""request_id":"trace-me""#));
    let internal = format!("/internal/plans/{}", uuid::Uuid::nil());
    ann.at(&planner.url).get(&internal).await.refused(403);
    assert!(ann.get(&internal).await.refused(404).contains("no route"));

    assert!(planner.stop().await.success());
    assert_eq!(ann.get("/v1/templates").await.refused(503), "the planner cannot be reached");
    ann.get("/v1/key-pairs").await.ok();
}

#[tokio::test]
async fn the_gateway_shows_its_metrics_only_for_the_operators_token() {
    for (setting, status) in [("", 401), ("scrape\n", 200)] {
        let runnel = Runnel::start_with(&[("RUNNEL_METRICS_TOKEN", setting)]).await;
        let anyone = Client::new(&runnel.url);
        for client in [&anyone, &anyone.with_token(""), &anyone.with_token("scrap"), &runnel.admin] {
            assert!(client.get("/metrics").await.refused(401).contains("RUNNEL_METRICS_TOKEN"));
        }
        assert_eq!(anyone.with_token("scrape").get("/metrics").await.status, status);
    }
}

#[tokio::test]
async fn a_teams_objects_are_for_its_operators_to_change_and_its_viewers_to_see() {
    let runnel = Runnel::start().await;
    let (ann, bob) = (runnel.user("ann").await, runnel.user("bob").await);
    let team = format!("/v1/teams/{}", ann.create("/v1/teams", json!({"name": "web"})).await);
    ann.put(&format!("{team}/members/bob"), json!({"role": "viewer"})).await.ok();
    let for_team = |user: &Client| user.with_header("runnel-team", "web");
    let key = format!("/v1/key-pairs/{}", for_team(&ann).create("/v1/key-pairs", json!({"name": "door"})).await);
    ann.create("/v1/key-pairs", json!({"name": "door"})).await;

    assert_eq!(ann.list("/v1/key-pairs?all=true").await.len(), 2);
    assert_eq!(for_team(&bob).list("/v1/key-pairs").await.len(), 1);
    assert!(bob.list("/v1/key-pairs").await.is_empty());
    for onlooker in [&bob, &runnel.admin] {
        onlooker.get(&key).await.ok();
        onlooker.get(&format!("{key}/private-key")).await.refused(403);
        onlooker.delete(&key).await.refused(403);
        for_team(onlooker).post("/v1/key-pairs", json!({"name": "mine"})).await.refused(403);
    }
    ann.get(&format!("{key}/private-key")).await.ok();
    let reads = for_team(&bob).list("/v1/secret-reads").await;
    assert_eq!(reads.iter().map(|read| &read["actorId"]).collect::<Vec<_>>(), [&ann.get("/v1/me").await.ok()["id"]]);
    ann.delete(&team).await.ok();
    runnel.admin.get(&key).await.refused(404);
}

#[tokio::test]
async fn limits_refuse_clearly() {
    let runnel = Runnel::start_with(&[("RUNNEL_MAX_BODY_MIB", "1"), ("RUNNEL_REQUESTS_PER_SECOND", "1")]).await;
    let ann = runnel.user("ann").await;
    for path in ["/v1/teams", "/v1/scripts"] {
        ann.post(path, json!({"name": "x".repeat(1 << 20)})).await.refused(413);
    }
    ann.get("/v1/operations?limit=0").await.refused(400);
    ann.get("/v1/operations?name=%00").await.refused(422);
    ann.get("/v1/operations/seven").await.refused(400);
    let refusal =
        eventually("the rate is limited", async || Some(ann.get("/v1/me").await).filter(|reply| reply.status != 200));
    refusal.await.refused(429);
    runnel.admin.get("/v1/me").await.ok();
}

#[tokio::test]
async fn only_listed_origins_pass_cors() {
    let runnel = Runnel::start_with(&[("RUNNEL_CORS_ORIGINS", "https://board.example.org")]).await;
    let from = |origin| runnel.admin.with_header("origin", origin);
    let (friend, stranger) = (from("https://board.example.org"), from("https://other.example.org"));
    let preflight = friend.request(Method::OPTIONS, "/v1/key-pairs").header("access-control-request-method", "POST");
    for reply in [friend.send(preflight).await, friend.get("/v1/key-pairs").await] {
        let allowed: Vec<_> = reply.headers.get_all("access-control-allow-origin").iter().collect();
        assert_eq!(allowed, ["https://board.example.org"]);
    }
    assert!(!stranger.get("/v1/key-pairs").await.headers.contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn the_gateway_serves_tls() {
    let runnel = Runnel::start().await;
    let mut secure = Process::new("all", runnel.database.path("tls.log"), &[]);
    let address = secure.url.trim_start_matches("http://").to_owned();
    let made = rcgen::generate_simple_self_signed([address.split(':').next().unwrap().to_owned()]).unwrap();
    let certificate = runnel.write("certificate.pem", made.cert.pem());
    let key = runnel.write("key.pem", rcgen::KeyPair::generate().unwrap().serialize_pem());
    secure.settings.clone_from(&runnel.processes[0].settings);
    secure.set(&[("RUNNEL_LISTEN", &address), ("RUNNEL_TLS_CERTIFICATE", &certificate), ("RUNNEL_TLS_KEY", &key)]);
    assert!(secure.try_start().await.unwrap_err().contains("is not a certificate for the key"));
    runnel.write("key.pem", made.signing_key.serialize_pem());
    secure.start().await;

    // A client that never says hello must not hold up the next.
    let _silent = tokio::net::TcpStream::connect(&address).await.unwrap();
    let (cli, url) =
        (Cli::new(runnel.database.path("")).env("RUNNEL_PASSWORD", PASSWORD), format!("https://{address}"));
    cli.run(&["login", &url, "--username", "admin"]).await.failed(1);
    cli.run(&["login", &url, "--username", "admin", "--cacert", &certificate]).await.ok();
    assert_eq!(text(&cli.run(&["key", "add", "door", "--json"]).await.json(), "name"), "door");
}

#[tokio::test]
async fn the_committed_openapi_documents_are_current() {
    let directory = tempfile::tempdir().unwrap();
    Cli::new(directory.path()).run(&["openapi", "."]).await.ok();
    for name in ["runnel", "gateway", "planner", "provisioner", "deployer"].map(|name| format!("{name}.json")) {
        let fresh = std::fs::read_to_string(directory.path().join(&name)).unwrap();
        let committed = std::fs::read_to_string(repository("openapi").join(&name)).unwrap_or_default();
        assert!(fresh == committed, "openapi/{name} is stale; run: cargo run -- openapi openapi");

        let document: serde_json::Value = serde_json::from_str(&fresh).unwrap();
        let quoted_after =
            |start: &str| fresh.split(start).skip(1).map(|rest| rest.split('"').next().unwrap()).collect::<Vec<_>>();
        for schema in quoted_after("#/components/schemas/") {
            assert!(document["components"]["schemas"][schema].is_object(), "{name} refers to a missing {schema}");
        }
        let mut seen = BTreeSet::new();
        for id in quoted_after(r#""operationId": ""#) {
            assert!(seen.insert(id), "{name} has two operations named {id}");
        }
    }
}

#[test]
fn the_settings_page_lists_every_setting_with_its_default() {
    let page = std::fs::read_to_string(repository("docs/settings.md")).unwrap();
    let mut rows: Vec<_> =
        page.split("## Clients").next().unwrap().lines().filter(|line| line.starts_with("| `")).collect();
    for setting in Config::augment_args(clap::Command::new("serve")).get_arguments() {
        let variable = setting.get_env().unwrap().to_str().unwrap();
        let flag = variable.trim_start_matches("RUNNEL_").to_lowercase().replace('_', "-");
        assert_eq!(setting.get_long().unwrap(), flag, "the page says that a flag is named after its variable");
        let position = rows.iter().position(|row| row.starts_with(&format!("| `{variable}` |")));
        let row = rows.remove(position.unwrap_or_else(|| panic!("docs/settings.md lacks {variable}")));
        if let [default] = setting.get_default_values() {
            assert!(row.contains(&format!("| `{}` |", default.display())), "the default is {default:?}: {row}");
        }
    }
    assert!(rows.is_empty(), "these are not settings: {rows:#?}");
}
