//! What an update may not change, and what it has to remember.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sandbox::{Config, Sandbox};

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
    properties: {image: debian-12, flavor: m1.small, networks: [{subnet: {get_resource: sub}}]}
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
