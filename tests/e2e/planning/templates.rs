//! Stored templates and validation.

use super::*;
use crate::harness::text;

#[tokio::test]
async fn a_stored_template_is_sealed_and_held_by_its_plans() {
    let World { runnel, ann, sandbox: _sandbox, .. } = World::start().await;
    let source = format!("{GROUP}# the-word-is-swordfish\n");
    let body = json!({"name": "web", "template": bundle(&source)});
    let stored = ann.post("/v1/templates", body.clone()).await.ok();
    assert_eq!((&stored["dialect"], &stored["keyValue"]["web"]), (&json!("tosca"), &json!("tosca.nodes.Compute")));
    assert_eq!(stored["parameters"][0]["name"], "cores");
    assert_says(&ann.post("/v1/templates", body).await.refused(409), "web is taken");

    let path = format!("/v1/templates/{}", text(&stored, "id"));
    assert_eq!(ann.get(&path).await.ok(), stored);
    assert_eq!(ann.get(&format!("{path}/source")).await.ok(), bundle(&source));
    runnel.admin.get(&format!("{path}/source")).await.refused(403);
    let bob = runnel.user("bob").await;
    bob.post("/v1/plans", json!({"name": "app", "templateId": stored["id"]})).await.refused(404);

    let plan = ann.create("/v1/plans", json!({"name": "app", "templateId": stored["id"]})).await;
    ann.create("/v1/plans", request(&source, json!({}))).await;
    bob.post("/v1/plans", json!({"name": "app", "basePlanId": plan})).await.refused(404);
    let everything = runnel.database.dump() + &runnel.logs();
    assert!(!everything.contains("swordfish") && !everything.contains(&hex::encode("swordfish")));

    assert_says(&ann.delete(&path).await.refused(409), "plan app");
    ann.delete(&format!("/v1/plans/{plan}")).await.ok();
    ann.delete(&path).await.ok();
    assert!(ann.list("/v1/templates").await.is_empty());
}

#[tokio::test]
async fn mistakes_come_back_with_their_places() {
    let runnel = Runnel::start().await;
    let ann = runnel.user("ann").await;
    let broken = GROUP.replace("mem_size", "mem_sise");
    let verdict = ann.post("/v1/validations", json!({"template": bundle(&broken)})).await.ok();
    assert_eq!((&verdict["valid"], &verdict["diagnostics"][0]["line"]), (&json!(false), &json!(10)));
    assert_eq!(verdict["parameters"].as_array().unwrap().len(), 2);

    let refusal = ann.post("/v1/templates", json!({"name": "web", "template": bundle(&broken)})).await;
    assert_eq!(refusal.body["diagnostics"], verdict["diagnostics"]);
    assert_says(&refusal.refused(422), "app.yaml:10:");

    let garbled = json!({"entry": "app.csar", "binaryFiles": {"app.csar": "not base64!"}});
    assert_says(
        &ann.post("/v1/templates", json!({"name": "web", "template": garbled})).await.refused(422),
        "not base64",
    );
    assert_says(&ann.post("/v1/plans", request(GROUP, json!({}))).await.refused(422), "runnel cloud add");
}
