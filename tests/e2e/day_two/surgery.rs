//! Replacing on purpose, moving, and choosing who leaves a group.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{CLUSTER, TOSCA_CLUSTER, World, assert_says};
use crate::deploying::Rig;
use crate::harness::text;

impl World {
    fn ids(&self) -> BTreeSet<String> {
        self.sandbox.inventory().into_iter().map(|item| item.id).collect()
    }

    async fn machines(&self) -> Vec<String> {
        self.show("p").await["deployParameters"].as_array().unwrap().iter().map(|it| text(it, "name")).collect()
    }

    /// Forgets `p`, recovers it with these further options, and sees that it is whole.
    async fn assert_recovers(&self, options: &str) {
        self.run("destroy p --forget --yes").await.ok();
        let recovery = self.run(&format!("recover p app.yaml --cloud sim --yes --json{options}")).await.json();
        assert!(!recovery.to_string().contains("unknown/"), "{recovery:#}");
        assert_eq!(self.run("plan p app.yaml --json").await.json()["preview"]["changes"], json!([]));
    }
}

#[tokio::test]
async fn a_replacement_needs_consent_and_happens_once() {
    let world = World::with(CLUSTER).await;
    let (before, old) = (world.ids(), world.id("workers/1").await);
    assert_says(&world.run("plan p app.yaml --replace wrokers").await.failed(1), "no resource `wrokers` to replace");
    assert_says(&world.run("apply p app.yaml --replace workers/1 --yes").await.failed(1), "workers/1 would lose data");
    let plan = text(&world.run("plan p app.yaml --replace workers/1 --json").await.json(), "id");
    for _ in 0..2 {
        world.run(&format!("apply p --plan {plan} --allow-data-loss")).await.ok();
        assert_eq!(Vec::from_iter(before.difference(&world.ids())), [&old]);
    }
    assert_eq!(world.sandbox.writes().iter().filter(|call| call.method == "DELETE").count(), 1);

    let whole = world.run("plan p app.yaml --replace workers --json").await.json();
    let changes = whole["preview"]["changes"].as_array().unwrap();
    assert_eq!(changes.iter().filter(|it| it["kind"] == "server" && it["action"] == "replace").count(), 3);
    for path in ["plug", "range"] {
        world.run(&format!("up p app.yaml --replace {path} --yes --allow-data-loss")).await.ok();
        world.run("plan p app.yaml --exit-code").await.ok();
    }
    world.run("protect p").await.ok();
    assert_says(&world.run("apply p app.yaml --replace login --yes --allow-data-loss").await.failed(1), "protected");
}

#[tokio::test]
async fn a_move_keeps_a_volume_and_a_scaled_group_and_renews_their_markers() {
    let world = World::with(CLUSTER).await;
    world.run("scale p workers 2 --yes").await.ok();
    let (before, volume) = (world.ids(), world.id("home").await);
    let renamed = CLUSTER.replace("home", "data").replace("workers", "pool");
    world.runnel.write("app.yaml", &renamed);
    let plan = world.run("plan p app.yaml --size pool=2 --json").await;
    assert_says(&plan.stderr, "--move home=data");
    assert_eq!(plan.json()["preview"]["suggestedMoves"], json!({"home": "data", "workers": "pool"}));
    for (wrong, words) in [
        ("house=data", "has no `house`"),
        ("home=date", "declares no such `date`"),
        ("lan=data", "still declares `lan`"),
    ] {
        assert_says(&world.run(&format!("plan p app.yaml --move {wrong}")).await.failed(1), words);
    }

    for _ in 0..2 {
        world.run("apply p app.yaml --move home=data --move workers=pool --yes").await.ok();
        assert_eq!((world.ids(), world.id("data").await), (before.clone(), volume.clone()));
    }
    assert_eq!(world.machines().await, ["login", "pool/0", "pool/1"]);
    assert_eq!(world.item(&volume).json["metadata"]["runnel:deletion_policy"], "retain");
    world.runnel.write("app.yaml", renamed.replace("count: 3", "count: 2"));
    world.assert_recovers("").await;
}

#[tokio::test]
async fn a_template_moves_a_resource_into_a_nested_one_and_a_shelved_server_gets_its_marker_later() {
    let world = World::with(CLUSTER).await;
    world.run("stop p login --shelve").await.ok();
    let (before, server) = (world.ids(), world.id("login").await);
    let store = "heat_template_version: 2018-08-31
resources: {disk: {type: OS::Cinder::Volume, deletion_policy: Retain, properties: {size: 1}}}
outputs: {id: {value: {get_resource: disk}}}";
    world.runnel.write("store.yaml", store);
    let nested = CLUSTER
        .replace(
            "home: {type: OS::Cinder::Volume, deletion_policy: Retain, properties: {size: 1}}",
            "store: {type: store.yaml}",
        )
        .replace("{get_resource: home}", "{get_attr: [store, id]}")
        .replace("login", "front");
    world.runnel.write("app.yaml", format!("{nested}moved: {{home: store/disk, login: front}}\n"));
    let applied = world.run("apply p app.yaml --yes").await;
    assert_says(&applied.stderr, "front: it keeps its old marker until it takes an edit again");
    assert_says(&applied.ok(), "front is shelved");
    let twice = format!(
        "{}moved: {{home: store/disk, login: front, store: vault}}\n",
        nested.replace("store:", "vault:").replace("[store", "[vault")
    );
    world.apply(&twice).await;
    assert_eq!(world.ids(), before);

    let marker = || world.item(&server).json["metadata"]["runnel:marker"].clone();
    let old = marker();
    world.run("start p").await.ok();
    assert_ne!(marker(), old);
    world.runnel.write("app.yaml", twice.split("moved:").next().unwrap());
    world.assert_recovers("").await;
    world.runnel.write("bad.yaml", format!("{CLUSTER}moved: [home]"));
    assert_says(&world.run("validate bad.yaml").await.failed(1), "`moved` must be a map");
}

#[tokio::test]
async fn a_rollback_undoes_the_move_of_an_apply_that_failed() {
    let world = World::with(CLUSTER).await;
    let (before, volume) = (world.ids(), world.id("home").await);
    let mistake = "  mistake: {type: OS::Cinder::Volume, properties: {size: 1, snapshot_id: 00000000-0000-4000-8000-000000000000}}";
    world.runnel.write("app.yaml", format!("{}{mistake}", CLUSTER.replace("home", "data")));
    world.run("apply p app.yaml --move home=data --yes").await.failed(1);
    assert_eq!(world.id("data").await, volume);
    world.run("apply p --rollback --yes").await.ok();
    assert_eq!((world.ids(), world.id("home").await), (before, volume));
    world.runnel.write("app.yaml", CLUSTER);
    world.assert_recovers("").await;
}

#[tokio::test]
async fn tosca_nodes_move_with_their_instances_and_keep_their_image() {
    let world = World::with(TOSCA_CLUSTER).await;
    // It would be chosen for a machine that the planner took for new.
    world.sandbox.add_image("debian-12-newer", "debian", "12");
    let before = world.ids();
    world
        .runnel
        .write("app.yaml", TOSCA_CLUSTER.replace("home", "data").replace("worker", "node").replace("login", "front"));
    let plan = world.run("plan p app.yaml --move home=data --move worker=node --move login=front --json").await.json();
    let changes = plan["preview"]["changes"].as_array().unwrap();
    let others: Vec<&Value> = changes.iter().filter(|change| change["impact"] != "harmless").collect();
    assert!(others.is_empty(), "{others:#?}");
    world.run(&format!("apply p --plan {}", text(&plan, "id"))).await.ok();
    assert_eq!(world.ids(), before);
    assert_eq!(world.machines().await, ["front", "node", "node-2", "node-3"]);
    assert_eq!(world.item(&world.id("data").await).json["status"], "in-use");
    world.run("plan p app.yaml --exit-code").await.ok();
}

#[tokio::test]
async fn a_member_that_is_removed_by_name_stays_out_in_either_dialect() {
    for (template, group, [first, second, third, fourth]) in [
        (CLUSTER, "workers", ["workers/0", "workers/1", "workers/2", "workers/3"]),
        (TOSCA_CLUSTER, "worker", ["worker", "worker-2", "worker-3", "worker-4"]),
    ] {
        let world = World::with(template).await;
        let staying = [world.id(first).await, world.id(third).await];
        let remove = format!("scale p {group} 2 --remove {second}");
        assert_says(&world.run(&remove).await.failed(1), &format!("delete {second} (server)"));
        assert_says(
            &world.run(&format!("scale p {group} 2 --remove login --yes")).await.failed(1),
            "has no member `login`",
        );
        world.run(&format!("{remove} --yes")).await.ok();
        assert_says(&world.run(&format!("{remove} --yes")).await.failed(1), "has no member");
        world.run("plan p app.yaml --exit-code").await.ok();
        world.run(&format!("scale p {group} 3")).await.ok();
        assert_eq!(world.machines().await, ["login", first, third, fourth]);
        assert_eq!([world.id(first).await, world.id(third).await], staying);

        world.run(&format!("scale p {group} 2 --remove {} --yes", staying[0])).await.ok();
        assert_eq!(world.machines().await, ["login", third, fourth]);
    }
}

#[tokio::test]
async fn a_moved_machine_and_a_moved_node_keep_their_software() {
    let template = "tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    box: {type: tosca.nodes.Compute, properties: {image: debian-12}}
    store:
      type: tosca.nodes.SoftwareComponent
      requirements: [host: box]
      interfaces: {Standard: {operations: {create: create.sh, delete: delete.sh}}}
";
    let rig = Rig::sandbox_cloud().await;
    rig.file("create.sh", "echo created >>/etc/notes");
    rig.file("delete.sh", "echo deleted >>/etc/notes");
    let run = async |command: &str, template: &str| {
        rig.file("app.yaml", template);
        rig.cli.run(&Vec::from_iter(command.split(' '))).await
    };
    run("up p app.yaml", template).await.ok();
    let on_another = template.replace("box", "crate");
    let renamed = on_another.replace("store", "shop");
    for (template, moves) in [(&on_another, "box=crate"), (&renamed, "store=shop")] {
        let plan = run(&format!("plan p app.yaml --move {moves} --json"), template).await.json();
        assert_eq!(plan["preview"]["software"], json!([]));
        assert_says(&run(&format!("apply p --plan {}", text(&plan, "id")), template).await.ok(), "p is ready.");
    }
    run("up p app.yaml --yes", &renamed).await.ok();
    assert_eq!(rig.on("crate", "cat /etc/notes").await, "created");
}
