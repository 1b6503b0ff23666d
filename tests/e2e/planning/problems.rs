//! The types and the further members of problems, and their descriptions.

use std::collections::BTreeSet;

use sandbox::Boot;

use super::*;
use crate::harness::{Reply, eventually, repository, text};

fn names(list: &Value) -> BTreeSet<String> {
    list.as_array().unwrap().iter().map(|name| name.as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn every_problem_type_is_given_and_described() {
    let world = World::start().await;
    let ann = &world.ann;
    let mut seen = BTreeSet::new();
    let mut expect = |reply: Reply, status: u16, kind: &str| {
        assert_eq!((reply.status, &reply.body["type"]), (status, &json!(kind)), "{reply:?}");
        seen.insert(kind.to_owned());
        reply.body
    };
    let apply = async |plan: &Value| ann.post("/v1/provisions", json!({"planId": plan["id"]})).await;

    expect(ann.get(&format!("/v1/plans/{}", uuid::Uuid::nil())).await, 404, "about:blank");
    ann.create("/v1/teams", json!({"name": "web"})).await;
    expect(ann.post("/v1/teams", json!({"name": "web"})).await, 409, "urn:runnel:name-taken");

    let plan = world.plan(GROUP, json!({})).await.ok();
    world.sandbox.set_quota("ram", 1).unwrap();
    assert_eq!(expect(apply(&plan).await, 422, "urn:runnel:quota")["shortfalls"][0]["quota"], "ramMib");
    world.sandbox.set_quota("ram", -1).unwrap();

    world.sandbox.set_boot("web", Boot::Stuck);
    let operation = apply(&plan).await.ok();
    let deploy = json!({"provisionId": operation["subjectId"], "script": {"contents": "true"}});
    let busy = expect(ann.post("/v1/deployments", deploy).await, 409, "urn:runnel:busy");
    assert_eq!(busy["operationId"], operation["id"]);
    eventually("the server is being built", async || world.servers().pop()).await;
    world.sandbox.set_boot("web", Boot::Normal);
    world.sandbox.finish_builds();
    ann.succeeded(&operation).await;

    let in_use = expect(ann.delete(&format!("/v1/plans/{}", text(&plan, "id"))).await, 409, "urn:runnel:in-use");
    assert_eq!(in_use["usedBy"], json!([{"kind": "provision", "name": "app"}]));

    let rebuild = world.plan(&GROUP.replace("debian, version: '12'", "ubuntu"), json!({})).await.ok();
    expect(apply(&rebuild).await, 422, "urn:runnel:data-loss");

    let preview = ann.create("/v1/previews", json!({"planId": rebuild["id"]})).await;
    world.apply(GROUP, json!({"sizes": {"web": 2}})).await;
    let late = json!({"previewId": preview, "allowDataLoss": true});
    expect(ann.post("/v1/provisions", late).await, 409, "urn:runnel:stale-preview");

    let provision = format!("/v1/provisions/{}", text(&operation, "subjectId"));
    ann.patch(&provision, json!({"protected": true})).await.ok();
    expect(ann.delete(&provision).await, 409, "urn:runnel:protected");
    let outdated = format!("{provision}?unchangedSince=2000-01-01T00:00:00Z");
    expect(ann.patch(&outdated, json!({"protected": false})).await, 409, "urn:runnel:stale-version");

    let elsewhere = crate::harness::Runnel::start().await;
    elsewhere.admin.add_cloud("uni", &world.sandbox).await;
    let same = json!({"name": "app", "template": {"entry": "app.yaml", "files": {"app.yaml": GROUP}}});
    let recovery = json!({"planId": elsewhere.admin.create("/v1/plans", same).await});
    expect(elsewhere.admin.post("/v1/recoveries", recovery).await, 409, "urn:runnel:other-installation");

    let document = ann.get("/openapi.json").await.ok();
    let schemas = &document["components"]["schemas"];
    assert_eq!(seen, names(&schemas["ProblemType"]["enum"]));
    let page = std::fs::read_to_string(repository("docs/api.md")).unwrap();
    for name in seen.iter().chain(schemas["ProblemMembers"]["properties"].as_object().unwrap().keys()) {
        assert!(page.contains(&format!("\n| `{name}` |")), "docs/api.md has no row for {name}");
    }
}

#[test]
fn every_document_has_the_results_of_operations_and_no_loose_reference() {
    for name in ["runnel", "gateway", "planner", "provisioner", "deployer"] {
        let source = std::fs::read_to_string(repository(&format!("openapi/{name}.json"))).unwrap();
        let document: Value = serde_json::from_str(&source).unwrap();
        let referred = source.split("\"#/components/schemas/").skip(1).map(|rest| rest.split_once('"').unwrap().0);
        for schema in referred.chain(["Rollout", "DriftReport", "ProblemMembers"]) {
            assert!(document["components"]["schemas"][schema].is_object(), "{name}.json lacks {schema}");
        }
    }
}
