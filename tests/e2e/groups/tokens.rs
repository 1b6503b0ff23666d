//! Tokens that can only plan, or only touch one provision.

use serde_json::json;

use super::{Class, TEMPLATE};
use crate::harness::{Cli, PASSWORD, Ran, text};

async fn run(cli: &Cli, line: &str) -> Ran {
    cli.run(&line.split(' ').collect::<Vec<_>>()).await
}

/// A class with the provision `other`, and a token of the teacher's, made with `RUNNEL_TEAM` set from an API token.
async fn with_token(options: &str) -> (Class, String) {
    let class = Class::start().await;
    class.runnel.write("box.yaml", TEMPLATE);
    run(&class.teachers_cli(), "apply other box.yaml --param licence=theirs --yes").await.ok();
    let session = text(&class.teacher.post("/v1/api-tokens", json!({"name": "session"})).await.ok(), "token");
    let cli = class.teachers_cli().env("RUNNEL_TOKEN", &session).env("RUNNEL_PASSWORD", PASSWORD);
    let token = run(&cli, &format!("token add ci {options}")).await.ok().trim().to_owned();
    assert!(run(&cli, "token list").await.ok().contains("ci"));
    (class, token)
}

#[tokio::test]
async fn a_plan_only_token_plans_and_checks_and_changes_nothing() {
    let (class, token) = with_token("--plan-only").await;
    let (ci, writes) = (class.teachers_cli().env("RUNNEL_TOKEN", &token), class.sandbox.writes().len());
    class.runnel.write("edited.yaml", TEMPLATE.replace("'key '", "'probe '"));
    for line in [
        "plan other edited.yaml --keep-params --param licence=new",
        "plan other box.yaml --param licence=new --param count=2",
        "plan other box.yaml --keep-params",
        "drift other",
        "show other",
    ] {
        run(&ci, line).await.ok();
    }
    for line in [
        "plan other edited.yaml --keep-params",
        "apply other box.yaml --param licence=new --yes",
        "up new box.yaml --param licence=new",
        "drift other --repair",
        "drift other --every 1h",
        "scale other box 2",
        "stop other",
        "destroy other --yes",
        "outputs other --reveal",
        "ssh other box",
        "key add mine",
    ] {
        assert!(run(&ci, line).await.failed(1).contains("can only plan"), "{line}");
    }
    let (client, id) = (class.teacher.with_token(&token), text(&class.teacher.list("/v1/provisions").await[0], "id"));
    client.post(&format!("/v1/provisions/{id}/drift"), json!([true])).await.refused(400);
    assert_eq!(class.sandbox.writes().len(), writes);
    client.delete("/v1/tokens/current").await.ok();
    client.get("/v1/me").await.refused(401);
}

#[tokio::test]
async fn a_token_for_one_provision_makes_it_and_leaves_the_others_alone() {
    let (class, token) = with_token("--provision shop").await;
    let other = class.teacher.list("/v1/provisions").await.remove(0);
    // It knows its team.
    let client = crate::harness::Client::new(&class.runnel.url).with_token(&token);
    let ci = class.runnel.cli(&client);
    class.runnel.write("hello.sh", "true");
    for line in [
        "up shop box.yaml --param licence=ours",
        "scale shop box 2",
        "deploy shop --script hello.sh",
        "outputs shop --reveal",
        "ssh shop box -- true",
        "drift shop --repair",
        "history shop",
        "show shop",
        "stop shop",
        "start shop",
    ] {
        run(&ci, line).await.ok();
    }
    for kind in ["up", "scale", "deploy"] {
        assert_eq!(class.teacher.list(&format!("/v1/operations?kind={kind}")).await[0]["tokenName"], "ci", "{kind}");
    }
    for collection in ["provisions", "plans", "previews", "operations"] {
        let listed = client.list(&format!("/v1/{collection}?all=true")).await;
        assert!(!listed.is_empty() && listed.iter().all(|item| item["name"] != "other"), "{collection}: {listed:#?}");
    }

    let (id, plan) = (text(&other, "id"), &other["planId"]);
    let own = &client.list("/v1/provisions").await[0]["planId"];
    client.get(&format!("/v1/provisions/{id}")).await.refused(403);
    for list in ["usage", "usage/csv", "history"] {
        let reply = client.get(&format!("/v1/{list}")).await;
        assert!(reply.text.contains("shop") && !reply.text.contains("other"), "{reply:?}");
    }
    for list in ["launches", "secret-reads", "benchmarks", "webhooks"] {
        client.get(&format!("/v1/{list}")).await.refused(403);
    }
    client.delete(&format!("/v1/provisions/{id}")).await.refused(403);
    for (path, body) in [
        ("/v1/plans", json!({"name": "other", "basePlanId": own})),
        ("/v1/plans", json!({"name": "shop", "basePlanId": plan})),
        ("/v1/provisions", json!({"planId": plan})),
        ("/v1/previews", json!({"planId": own, "adopt": {"box": "any"}})),
        ("/v1/rollouts", json!({"plan": {"name": "other", "basePlanId": own}})),
        ("/v1/scalings", json!({"provisionId": id, "group": "box", "size": 2})),
        ("/v1/deployments", json!({"provisionId": id, "script": {"contents": "true"}})),
        ("/v1/key-pairs", json!({"name": "mine"})),
        ("/v1/invitations", json!({})),
    ] {
        client.post(path, body).await.refused(403);
    }
    let key = class.teacher.create("/v1/key-pairs", json!({"name": "door"})).await;
    client.get(&format!("/v1/key-pairs/{key}/private-key")).await.refused(403);
    run(&ci, "destroy shop --yes").await.ok();
    assert_eq!(class.count("server"), 1);
}
