//! Who did what.

use serde_json::{Value, json};

use super::{World, assert_says};
use crate::harness::text;

#[tokio::test]
async fn history_names_the_person_and_the_token_and_outlives_both_and_the_provision() {
    let world = World::start().await;
    world.run("apply shop app.yaml --yes").await.ok();
    let token = text(&world.ann.post("/v1/api-tokens", json!({"name": "pipeline"})).await.ok(), "token");
    let pipeline = world.runnel.cli(&world.ann.with_token(&token));
    pipeline.run(&["up", "shop", "app.yaml", "--param", "flavor=m1.large", "--yes"]).await.ok();
    pipeline.run(&["destroy", "shop", "--yes"]).await.ok();
    world.run("token delete pipeline").await.ok();

    let operations = world.run("list operations").await.ok();
    ["ann", "pipeline", "update 1 (web)"].iter().for_each(|part| assert_says(&operations, part));
    world.sql("DELETE FROM operations").await;
    let history = world.run("history shop --json").await.json();
    let row = |it: &Value| json!([it["number"], it["state"], it["actorName"], it["tokenName"]]);
    let rows: Value = history["items"].as_array().unwrap().iter().map(row).collect();
    let expected = json!([
        [3, "succeeded", "ann", "pipeline"],
        [2, "succeeded", "ann", "pipeline"],
        [1, "succeeded", "ann", null]
    ]);
    assert_eq!(rows, expected);
    assert_eq!(history["items"][0]["summary"], "destroy shop");
    assert_says(&text(&history["items"][2], "summary"), "create ");

    world.run("apply shop app.yaml --yes").await.ok();
    for (command, entries) in [("history shop --json", 1), ("history shop --all --json", 4)] {
        assert_eq!(world.run(command).await.json()["items"].as_array().unwrap().len(), entries);
    }
    assert_says(&world.run("history shpo").await.failed(1), "did you mean `shop`?");
    let by_id = format!("/v1/history?provisionId={}", text(&history["items"][0], "provisionId"));
    assert_eq!(world.ann.list(&by_id).await.len(), 3);
    assert_eq!(world.runnel.user("bob").await.list(&by_id).await.len(), 0);
}

#[tokio::test]
async fn a_token_for_one_provision_learns_nothing_of_another() {
    let world = World::start().await;
    for name in ["shop", "other"] {
        world.run(&format!("apply {name} app.yaml --yes")).await.ok();
    }
    let narrow = world.ann.with_token(&text(&world.run("token add ci --provision shop --json").await.json(), "token"));
    for path in ["/v1/history", "/v1/usage?all=true", "/v1/usage/csv"] {
        let shown = narrow.get(path).await.text;
        assert!(shown.contains("shop") && !shown.contains("other"), "{path}: {shown}");
    }
    narrow.get("/v1/history?name=other").await.refused(403);
    let webhook = world.ann.create("/v1/webhooks", json!({"name": "ops", "url": world.sandbox.url()})).await;
    narrow.get(&format!("/v1/webhooks/{webhook}/deliveries")).await.refused(403);
}
