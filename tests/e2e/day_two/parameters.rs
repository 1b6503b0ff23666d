//! Parameters that are shown and kept, and plans for a pipeline.

use serde_json::json;

use super::{World, assert_says};

const HOT: &str = "heat_template_version: 2018-08-31
parameters:
  size: {type: number}
  label: {type: string, default: plain}
  word: {type: string, hidden: true}
resources:
  disk: {type: OS::Cinder::Volume, properties: {size: {get_param: size}, description: {get_param: label}}}
outputs:
  word: {value: {get_param: word}}
";

const TOSCA: &str = "tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  inputs:
    word: {type: string}
  outputs:
    word: {value: {get_input: word}}
";

#[tokio::test]
async fn kept_parameters_are_those_last_applied_and_stay_as_secret_as_they_were() {
    let world = World::new().await;
    world.runnel.write("app.yaml", HOT);
    world.runnel.write("env.yaml", "parameters: {label: from-the-environment}");
    world.run("apply p app.yaml --env env.yaml --param size=1 --param word=canary-kept --yes").await.ok();
    assert_says(&world.run("show p").await.ok(), "size = 1\n  label = from-the-environment\n  word = ******");
    world.run("plan p app.yaml").await.failed(1);
    world.run("plan p app.yaml --keep-params --exit-code").await.ok();
    world.run("plan p app.yaml --keep-params --param size=2 --exit-code").await.failed(3);

    // Neither of these templates hides it, and the second drops the other parameters.
    for template in [&HOT.replace(", hidden: true", ""), TOSCA] {
        world.runnel.write("app.yaml", template);
        let applied = world.run("apply p app.yaml --keep-params --yes --allow-data-loss").await;
        let shown = world.show("p").await;
        assert!(!format!("{applied:?}{shown}").contains("canary"), "{applied:?}{shown}");
        applied.ok();
        assert_eq!(shown["parameters"]["word"], "******");
        assert_eq!(world.run("outputs p word --reveal").await.ok(), "canary-kept\n");
    }
    let request = json!({"name": "p", "basePlanId": world.show("p").await["planId"]});
    let plan = world.ann.create("/v1/plans", request).await;
    assert_eq!(world.ann.get(&format!("/v1/plans/{plan}/inputs")).await.ok()["hidden"], json!(["word"]));
    assert!(!world.runnel.database.dump().contains("canary"));
    world.run("apply p app.yaml --keep-params --param word=open --yes").await.ok();
    assert_eq!(world.show("p").await["parameters"], json!({"word": "open"}));
}

#[tokio::test]
async fn a_plan_as_markdown_keeps_a_templates_text_inside_its_fences() {
    let world = World::new().await;
    world.runnel.write("app.yaml", HOT);
    let ran = world
        .run("plan p app.yaml --param size=1 --param word=canary --param label=```@all --markdown --exit-code")
        .await;
    assert_eq!(ran.code, Some(3));
    assert!(
        ran.stdout.starts_with("### Plan for `p`\n\nChanges: 1 to create; 0 unchanged.\n\n````diff\n+ create disk"),
        "{}",
        ran.stdout
    );
    assert!(!ran.stdout.contains("canary"));
    world.run("plan p app.yaml --markdown --json").await.failed(2);
}
