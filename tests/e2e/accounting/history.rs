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
