//! Provisions that read each other's outputs.

use serde_json::json;

use super::{World, assert_says};
use crate::harness::text;

const BASE: &str = "heat_template_version: 2018-08-31
parameters:
  members: {type: number, default: 1}
resources:
  lan: {type: OS::Neutron::Net}
  word: {type: OS::Heat::RandomString}
outputs:
  network: {value: {get_resource: lan}}
  word: {value: {get_attr: [word, value]}}
  members: {value: {get_param: members}}
";

const HOT: &str = "heat_template_version: 2018-08-31
resources:
  range: {type: OS::Neutron::Subnet, properties: {network: {get_output: [base, network]}, cidr: 10.1.0.0/24}}
outputs:
  word: {value: {get_output: [base, word]}}
";

const CFN: &str = "AWSTemplateFormatVersion: '2010-09-09'
Parameters:
  Base: {Type: String, Default: base}
Resources: {}
Outputs:
  word: {Value: !GetOutput [!Ref Base, word]}
";

const TOSCA: &str = "tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  outputs:
    word: {value: {get_output: [base, word]}}
";

async fn with_base() -> World {
    let world = World::new().await;
    world.runnel.write("base.yaml", BASE);
    world.run("apply base base.yaml --yes").await.ok();
    world
}

#[tokio::test]
async fn every_dialect_reads_an_output_holds_its_base_and_goes_stale() {
    let world = with_base().await;
    let reveal = async |name: &str| world.run(&format!("outputs {name} word --reveal")).await.ok();
    let word = reveal("base").await;
    for (name, template) in [("hot", HOT), ("cfn", CFN), ("tosca", TOSCA)] {
        world.runnel.write(&format!("{name}.yaml"), template);
        world.run(&format!("validate {name}.yaml")).await.ok();
        assert_says(&world.run(&format!("apply {name} {name}.yaml --yes")).await.ok(), "word = ******");
        assert_eq!(reveal(name).await, word);
    }
    assert!(!world.runnel.database.dump().contains(word.trim()));
    assert_says(&world.run("destroy base --yes").await.failed(1), "the outputs of base are read by cfn, hot, tosca");
    assert_eq!(world.show("base").await["state"], "ready");

    world.run("apply base base.yaml --param members=2 --yes").await.ok();
    assert_eq!(world.show("hot").await["status"], "ready");
    world.run("apply base base.yaml --replace word --yes").await.ok();
    assert_says(&world.run("show hot").await.ok(), "the output word of base has changed");
    assert_eq!(world.run("list").await.ok().matches("stale").count(), 3);
    world.run("plan tosca tosca.yaml --exit-code").await.failed(3);
    assert_says(&world.run("apply hot hot.yaml --yes").await.ok(), "hot is ready.");
    assert_eq!(reveal("hot").await, reveal("base").await);

    world.runnel.write("circle.yaml", format!("{BASE}  back: {{value: {{get_output: [hot, word]}}}}"));
    assert_says(&world.run("apply base circle.yaml --yes").await.failed(1), "which itself builds on base");
    world.runnel.write("cfn.yaml", CFN.replace("!GetOutput [!Ref Base, word]", "none"));
    for command in ["apply cfn cfn.yaml --yes", "destroy hot --yes", "destroy tosca --yes", "destroy base --yes"] {
        world.run(command).await.ok();
    }
    assert_eq!(world.sandbox.inventory(), []);
}

#[tokio::test]
async fn mistakes_are_named_and_neither_a_stranger_nor_a_narrow_token_reads_an_output() {
    let world = with_base().await;
    for (call, words) in [
        ("[base, wort]", "`base` has no output `wort`"),
        ("[bass, word]", "there is no provision `bass`"),
        ("[p, word]", "cannot read its own outputs"),
        ("base", "takes [provision, output]"),
    ] {
        world.runnel.write("app.yaml", HOT.replace("[base, word]", call));
        let refusal = world.run("plan p app.yaml").await.failed(1);
        assert_says(&refusal, words);
        assert_says(&refusal, "app.yaml:5:");
    }
    world.runnel.write("app.yaml", HOT);
    let bob = world.runnel.user("bob").await;
    bob.add_cloud("sim", &world.sandbox).await;
    assert_says(
        &world.runnel.cli(&bob).run(&["plan", "p", "app.yaml"]).await.failed(1),
        "there is no provision `base`",
    );

    let token = world.ann.post("/v1/api-tokens", json!({"name": "ci", "provision": "p"})).await.ok();
    let narrow = world.runnel.cli(&world.ann.with_token(&text(&token, "token")));
    assert_says(&narrow.run(&["plan", "p", "app.yaml"]).await.failed(1), "this API token cannot make `p` read");
    world.run("apply p app.yaml --yes").await.ok();
    narrow.run(&["plan", "p", "app.yaml", "--exit-code"]).await.ok();
}

#[tokio::test]
async fn scaling_takes_in_no_changed_output() {
    let world = with_base().await;
    let group = |count: &str| {
        format!(
            "{{type: OS::Heat::ResourceGroup, properties: {{count: {count}, resource_def: {{type: OS::Cinder::Volume, properties: {{size: 1}}}}}}}}"
        )
    };
    let (theirs, own) = (group("{get_output: [base, members]}"), group("1"));
    world.apply(&format!("heat_template_version: 2018-08-31\nresources:\n  theirs: {theirs}\n  own: {own}")).await;
    world.run("apply base base.yaml --param members=0 --yes").await.ok();
    world.run("scale p own 2 --yes").await.ok();
    assert_eq!((world.sandbox.list("volume").len(), text(&world.show("p").await, "status")), (3, "stale".into()));
}
