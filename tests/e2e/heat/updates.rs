//! What an update may not change, and what it has to remember.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sandbox::{Config, Sandbox};
use serde_json::json;

use super::Project;
use crate::harness::{Ran, Runnel};

const TEMPLATE: &str = "
heat_template_version: rocky
parameters:
  count: {type: number, default: 3}
  gone: {type: comma_delimited_list, default: ''}
  note: {type: string, default: first}
  secret: {type: string, default: sesame-1, hidden: true, immutable: true}
resources:
  net: {type: OS::Neutron::Net}
  sub: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.4.0.0/24}}
  token: {type: OS::Heat::RandomString, properties: {salt: {get_param: note}}}
  solo:
    type: OS::Nova::Server
    metadata: {note: {get_param: note}, token: {get_attr: [token, value]}}
    properties: {name: solo, image: debian-12, flavor: m1.small, networks: [{subnet: {get_resource: sub}}]}
  disks:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      removal_policies: [{resource_list: {get_param: gone}}]
      resource_def: {type: OS::Cinder::Volume, properties: {name: d%index%, size: 1}}
";

struct Stack {
    project: Project,
    sandbox: Sandbox,
}

impl Stack {
    async fn new() -> Self {
        let sandbox = Sandbox::start(Config::default()).unwrap();
        Self { project: Project::new(Runnel::start().await, &sandbox.clouds_yaml(), "sandbox").await, sandbox }
    }

    async fn apply(&self, template: &str, options: &[&str]) -> Ran {
        let file = self.project.runnel.write("stack.yaml", template);
        let apply = ["apply", "shop", &file, "--cloud", "demo", "--yes", "--allow-data-loss"];
        self.project.cli.run(&[&apply, options].concat()).await
    }

    /// The field of each object of a kind, in order.
    fn all(&self, kind: &str, field: &str) -> Vec<String> {
        let objects = self.sandbox.list(kind).into_iter();
        let mut values: Vec<_> = objects.map(|object| object.json[field].as_str().unwrap().to_owned()).collect();
        values.sort();
        values
    }
}

#[tokio::test]
async fn removed_members_stay_removed_through_updates_and_scaling() {
    let stack = Stack::new().await;
    stack.apply(TEMPLATE, &[]).await.ok();
    stack.apply(TEMPLATE, &["--param", "count=2", "--param", "gone=1"]).await.ok();
    let kept = stack.all("volume", "id");
    stack.apply(TEMPLATE, &["--param", "count=2"]).await.ok();
    assert_eq!(stack.all("volume", "id"), kept);
    stack.project.cli.run(&["scale", "shop", "disks", "3"]).await.ok();
    assert_eq!(stack.all("volume", "name"), ["d0", "d2", "d3"]);

    let first = stack.sandbox.list("volume").into_iter().find(|volume| volume.name == "d0").unwrap();
    stack.apply(TEMPLATE, &["--param", "count=1", "--param", &format!("gone={}", first.id)]).await.ok();
    assert_eq!(stack.all("volume", "name"), ["d2"]);
}

#[tokio::test]
async fn a_server_boots_with_its_metadata_and_outlives_a_change_of_it() {
    let stack = Stack::new().await;
    stack.apply(TEMPLATE, &[]).await.ok();
    let (servers, user_data) = (stack.all("server", "id"), stack.all("server", "OS-EXT-SRV-ATTR:user_data"));
    let booted = String::from_utf8(STANDARD.decode(&user_data[0]).unwrap()).unwrap();
    assert!(booted.contains("filename=\"cfn-init-data\"\n\n{\"note\": \"first\", \"token\": "), "{booted}");

    // The token is made anew, so the metadata is not even known while the change is decided.
    stack.apply(TEMPLATE, &["--param", "note=second"]).await.ok();
    assert_eq!(stack.all("server", "id"), servers);
    stack.apply(&TEMPLATE.replace("image: debian-12", "user_data: other, image: debian-12"), &[]).await.ok();
    assert_ne!(stack.all("server", "id"), servers);
}

#[tokio::test]
async fn an_immutable_parameter_keeps_its_value_and_its_secret() {
    let stack = Stack::new().await;
    stack.apply(TEMPLATE, &["--param", "secret=sesame-2"]).await.ok();
    let writes = stack.sandbox.writes().len();
    let refusal = stack.apply(TEMPLATE, &["--param", "count=1"]).await.failed(1);
    assert!(refusal.contains("the parameter `secret` is immutable") && !refusal.contains("sesame"), "{refusal}");

    // It is the new template that says what is immutable.
    let frozen = TEMPLATE.replace("default: first", "default: other, immutable: true");
    let refusal = stack.apply(&frozen, &["--param", "secret=sesame-2"]).await.failed(1);
    assert!(refusal.contains("the parameter `note` is immutable"), "{refusal}");
    assert_eq!(stack.sandbox.writes().len(), writes);

    stack.project.cli.run(&["scale", "shop", "disks", "4"]).await.ok();
    stack.apply(&TEMPLATE.replace(", immutable: true", ""), &[]).await.ok();
}

/// An environment with these entries under `resources`.
fn restricting(stack: &Stack, resources: &str) -> String {
    stack.project.runnel.write("restricted.env", format!("resource_registry: {{resources: {resources}}}"))
}

#[tokio::test]
async fn restricted_actions_hold_for_an_apply_a_scaling_and_a_repair() {
    let stack = Stack::new().await;
    let restricted = "{solo: {restricted_actions: [update, replace]}, disks: {restricted_actions: update}}";
    let environment = ["--env", &restricting(&stack, restricted)];
    stack.apply(TEMPLATE, &environment).await.ok();
    stack.apply(TEMPLATE, &environment).await.ok();
    let writes = stack.sandbox.writes().len();
    for (from, to, expected) in [
        ("m1.small", "m1.medium", "solo: the action `update` is restricted, and `flavor` would change"),
        ("image: debian-12", "user_data: new, image: debian-12", "solo: the action `replace` is restricted"),
        ("sub}}]", "sub}, fixed_ip: 10.4.0.77}]", "solo: the action `update` is restricted, and solo/port0"),
        ("default: 3", "default: 2", "disks: the action `update` is restricted, and disks/2 would be removed"),
    ] {
        let refusal = stack.apply(&TEMPLATE.replace(from, to), &environment).await.failed(1);
        assert!(refusal.contains(expected), "{refusal}");
    }
    let refusal = stack.project.cli.run(&["scale", "shop", "disks", "4"]).await.failed(1);
    assert!(refusal.contains("disks: the action `update` is restricted"), "{refusal}");
    assert_eq!(stack.sandbox.writes().len(), writes);

    let server = &stack.all("server", "id")[0];
    let renamed = json!({"server": {"name": "renamed"}});
    stack.sandbox.call("demo", "PUT", &format!("/compute/v2.1/servers/{server}"), renamed).unwrap();
    let repair = stack.project.cli.run(&["drift", "shop", "--repair"]).await;
    assert!(repair.stdout.contains("solo"), "{}{}", repair.stdout, repair.stderr);
    assert_eq!(stack.all("server", "name"), ["renamed"]);

    stack.apply(&TEMPLATE.replace("m1.small", "m1.medium"), &[]).await.ok();
    stack.apply(&TEMPLATE.replace("m1.small", "m1.medium"), &environment).await.ok();
    stack.project.destroy("shop").await;
}

#[tokio::test]
async fn a_rollback_keeps_to_the_restrictions_of_its_plan() {
    let stack = Stack::new().await;
    stack.apply(TEMPLATE, &["--env", &restricting(&stack, "{sub: {restricted_actions: update}}")]).await.ok();
    let failing = "cidr: 10.4.0.0/24, enable_dhcp: false}}
  bad:
    type: OS::Neutron::Port
    properties: {fixed_ips: [{ip_address: 10.9.9.9}], network: {get_resource: net}}";
    stack.apply(&TEMPLATE.replace("cidr: 10.4.0.0/24}}", failing), &[]).await.failed(1);
    let refusal = stack.project.cli.run(&["apply", "shop", "--rollback", "--yes"]).await.failed(1);
    assert!(refusal.contains("sub: the action `update` is restricted"), "{refusal}");
}

#[tokio::test]
async fn a_nested_immutable_parameter_keeps_a_value_that_comes_from_the_cloud() {
    let stack = Stack::new().await;
    let inner = "heat_template_version: rocky\nparameters: {key: {type: string, immutable: true}}";
    stack.project.runnel.write("inner.yaml", inner);
    let template = "
heat_template_version: rocky
resources:
  token: {type: OS::Heat::RandomString, properties: {salt: first}}
  app: {type: inner.yaml, properties: {key: {get_attr: [token, value]}}}
";
    stack.apply(template, &[]).await.ok();
    stack.apply(template, &[]).await.ok();
    let refusal = stack.apply(&template.replace("first", "second"), &[]).await.failed(1);
    assert!(refusal.contains("the parameter `app/key` is immutable"), "{refusal}");
}
