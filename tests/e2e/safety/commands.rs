//! The same promises through the whole server and the command line.

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use super::assert_says;
use crate::harness::{Cli, Client, Ran, Runnel, text};

const POOL: &str = "heat_template_version: 2018-08-31
resources:
  pool:
    type: OS::Heat::ResourceGroup
    properties: {count: 1, resource_def: {type: OS::Cinder::Volume, properties: {size: 1}}}
";

const DISKS: &str = "heat_template_version: 2018-08-31
parameters:
  size: {type: number, default: 2}
resources:
  data: {type: OS::Cinder::Volume, deletion_policy: Retain, properties: {size: {get_param: size}}}
  logs: {type: OS::Cinder::Volume, properties: {size: {get_param: size}}}
";

const SECRETS: [&str; 3] = ["canary-key", "canary-volume", "10.140.0.77"];

const HIDDEN: &str = "heat_template_version: 2018-08-31
parameters:
  key: {type: string, hidden: true}
  volume: {type: string, hidden: true}
  address: {type: string, hidden: true}
resources:
  pair: {type: OS::Nova::KeyPair, properties: {name: {get_param: key}, public_key: {get_param: 'Runnel::PublicKey'}}}
  disk: {type: OS::Cinder::Volume, deletion_policy: Snapshot, properties: {size: 1, name: {get_param: volume}}}
  lan: {type: OS::Neutron::Net}
  range: {type: OS::Neutron::Subnet, properties: {network: {get_resource: lan}, cidr: 10.140.0.0/24}}
  port:
    type: OS::Neutron::Port
    properties: {network: {get_resource: lan}, fixed_ips: [{subnet: {get_resource: range}, ip_address: {get_param: address}}]}
  web:
    type: OS::Nova::Server
    properties: {image: debian-12, flavor: m1.small, key_name: {get_resource: pair}, networks: [{port: {get_resource: port}}]}
outputs:
  key: {value: {get_resource: pair}}
  volume: {value: {get_attr: [disk, display_name]}}
  port: {value: {get_attr: [port, fixed_ips]}}
  address: {value: {get_attr: [web, first_address]}}
  networks: {value: {get_attr: [web, networks]}}
  server: {value: {get_attr: [web, show]}}
";

struct World {
    runnel: Runnel,
    sandbox: Sandbox,
    ann: Client,
    cli: Cli,
}

impl World {
    /// Ann has the sandbox as her cloud, and this template as `app.yaml`.
    async fn with(template: &str) -> Self {
        let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(Config::default()).unwrap());
        let ann = runnel.user("ann").await;
        let file = json!({"text": sandbox.clouds_yaml(), "entry": "sandbox-demo"});
        ann.create("/v1/credentials", json!({"name": "sim", "file": file})).await;
        runnel.write("app.yaml", template);
        Self { cli: runnel.cli(&ann), runnel, sandbox, ann }
    }

    async fn run(&self, command: &str) -> Ran {
        self.cli.run(&command.split(' ').collect::<Vec<_>>()).await
    }

    async fn provision(&self) -> String {
        text(&self.ann.list("/v1/provisions").await[0], "id")
    }

    /// The id of the oldest volume whose name ends so.
    fn volume(&self, name: &str) -> String {
        self.sandbox.list("volume").into_iter().find(|volume| volume.name.ends_with(name)).expect(name).id
    }

    fn volumes(&self) -> Vec<String> {
        self.sandbox.list("volume").into_iter().map(|volume| volume.id).collect()
    }
}

#[tokio::test]
async fn consent_can_be_narrowed_to_paths_and_what_was_retained_is_listed() {
    let world = World::with(DISKS).await;
    world.run("apply shop app.yaml --yes").await.ok();
    let (data, logs) = (world.volume("data"), world.volume("logs"));
    let plan = world.run("plan shop app.yaml --param size=1").await.ok();
    assert!(plan.contains(&data) && plan.contains(&logs), "{plan}");
    let shrink = "apply shop app.yaml --param size=1 --yes";
    assert_says(&world.run(shrink).await.failed(1), "--allow-data-loss");
    assert_says(&world.run(&format!("{shrink} --allow-data-loss=logs")).await.failed(1), &data);
    assert_eq!(world.volumes().len(), 2);

    world.run(&format!("{shrink} --allow-data-loss=data,logs")).await.ok();
    assert_says(&world.run("list retained").await.ok(), &data);
    world.run(&format!("apply shop app.yaml --adopt data={data} --yes --allow-data-loss=data")).await.ok();
    assert!(!world.run("list retained").await.ok().contains(&data));
    world.run("destroy shop --yes").await.ok();
    assert_says(&world.run("list retained").await.ok(), &data);
    assert!(world.volumes().contains(&data));
}

#[tokio::test]
async fn scaling_deletes_only_the_members_that_leave() {
    let world = World::with(&format!("{POOL}  data: {{type: OS::Cinder::Volume, properties: {{size: 1}}}}\n")).await;
    world.runnel.write("older.yaml", POOL);
    world.run("apply shop app.yaml --size pool=2 --yes").await.ok();
    let (data, before) = (world.volume("data"), world.volumes());
    world.run("destroy shop --forget --yes").await.ok();
    world.run("recover shop older.yaml --cloud sim --size pool=2").await.ok();
    for command in ["scale shop pool 3", "scale shop pool 3 --yes", "scale shop pool 1 --yes"] {
        assert_says(&world.run(command).await.failed(1), &data);
    }
    let request = json!({"provisionId": world.provision().await, "group": "pool", "size": 3});
    let scaling = world.ann.post("/v1/scalings", request).await.ok();
    assert_says(&text(&world.ann.finished(&scaling).await, "error"), &data);
    assert_eq!(world.volumes(), before);

    world.run("scale shop pool 3 --yes --allow-data-loss").await.ok();
    assert!(world.volumes().len() == 3 && !world.volumes().contains(&data));
}

#[tokio::test]
async fn a_scaling_loses_no_member_that_its_user_has_not_seen() {
    let world = World::with(POOL).await;
    world.run("apply shop app.yaml --yes").await.ok();
    let provision = world.provision().await;
    let scale_to_two = async |objects: Value| {
        let request = json!({"provisionId": provision, "group": "pool", "size": 2, "consent": {"objects": objects}});
        world.ann.finished(&world.ann.post("/v1/scalings", request).await.ok()).await
    };
    // Ann saw one member, so that two loses none. Then someone else scales.
    world.run("scale shop pool 4").await.ok();
    let (third, fourth) = (world.volume("2"), world.volume("3"));
    for seen in [json!([]), json!([third])] {
        assert_says(&text(&scale_to_two(seen).await, "error"), &fourth);
    }
    world.run("scale shop pool 2").await.failed(1);
    assert_eq!(world.volumes().len(), 4);
    assert_eq!(scale_to_two(json!([third, fourth])).await["state"], "succeeded");
    assert_eq!(world.volumes().len(), 2);
}

#[track_caller]
fn assert_no_secret(place: &str, text: &str) {
    for secret in SECRETS {
        let line = text.lines().find(|line| line.contains(secret) || line.contains(&hex::encode(secret)));
        assert_eq!(line, None, "{secret} is in {place}");
    }
}

#[tokio::test]
async fn a_secret_that_comes_back_from_the_cloud_stays_masked_and_sealed() {
    let world = World::with(HIDDEN).await;
    let [key, volume, address] = SECRETS;
    world.runnel.write("secrets.json", json!({"key": key, "volume": volume, "address": address}).to_string());
    let run = async |command: &str| {
        let ran = world.run(command).await;
        assert_no_secret(command, &format!("{}{}", ran.stdout, ran.stderr));
        ran.ok();
    };
    run("apply shop app.yaml --params secrets.json --yes").await;
    assert_eq!(world.sandbox.list("key_pair")[0].name, key);
    for command in ["show shop", "outputs shop", "drift shop", "plan shop app.yaml --params secrets.json"] {
        run(command).await;
    }
    let (id, admin) = (world.provision().await, &world.runnel.admin);
    for rest in ["", "/resources", "/outputs", "/history"] {
        assert_no_secret(rest, &admin.get(&format!("/v1/provisions/{id}{rest}")).await.ok().to_string());
    }
    admin.post("/v1/inventories", json!({"provisionId": id})).await.refused(403);
    // The owner's inventory needs the address to reach the machine, and neither name.
    let inventory = world.run("inventory shop --no-keys").await.ok();
    assert!(!inventory.contains(key) && !inventory.contains(volume), "{inventory}");
    assert_no_secret(
        "the destroy's preview",
        &world.ann.get(&format!("/v1/provisions/{id}/destroy")).await.ok().to_string(),
    );
    assert_no_secret("the database", &world.runnel.database.dump());
    let revealed = world.run("outputs shop --reveal").await.ok();
    SECRETS.iter().for_each(|secret| assert_says(&revealed, secret));

    run("destroy shop --yes").await;
    let kinds: Vec<_> = world.sandbox.inventory().iter().map(|item| item.kind).collect();
    assert_eq!(kinds, ["backup"]);
    assert_no_secret("the database", &world.runnel.database.dump());
    assert_no_secret("the log", &world.runnel.logs());
}
