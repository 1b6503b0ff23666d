//! Plan documents, uploaded plans, and scaling.

use serde_json::{Value, json};

use super::files::{FOR_EC2, LINKED, LINKED_PARTS, MERGED, PAIR};
use super::{ONE_MACHINE, TOSCA, World, assert_says, each, openstack};

impl World {
    /// Posts level 0 of a plan, and then level 1 of each topology.
    pub(super) async fn post_plan(&self, top: &str, parts: &[(&str, &str)]) -> String {
        let id = self.ann.send("planner/post/plan.yml", top).await.id();
        for (name, text) in parts {
            assert_eq!(self.ann.send(&format!("planner/post/1/{name}.yml/{id}"), text).await.id(), id);
        }
        id
    }

    async fn scale(&self, provision: &str, topology: &str, copies: u32) -> crate::harness::Reply {
        let request = json!({"scaleTargetID": provision, "scaleTargetName": topology, "numOfInstances": copies});
        self.ann.post("provisioner/scale", request).await
    }

    async fn key_value(&self, provision: &str) -> Value {
        self.ann.get(&format!("provisioner/{provision}")).await.ok()["keyValue"].take()
    }

    pub(super) async fn remove(&self, provision: &str, plan: &str) {
        self.ann.delete(&format!("provisioner/{provision}")).await.said();
        self.ann.delete(&format!("planner/{plan}")).await.said();
        assert_eq!((self.native.list("/v1/plans").await.len(), self.sandbox.inventory().len()), (0, 0));
    }
}

#[tokio::test]
async fn a_plan_reads_as_both_revisions_wrote_it_and_scales() {
    let world = World::start().await;
    let (template, plan) = world.plan(TOSCA).await;
    world.ann.get(&format!("planner/{plan}")).await.failed(400);
    let read = world.ann.get(&format!("planner/{plan}?format=json")).await.ok();
    assert_eq!(each(&read["topologies"], "tag"), ["fixed", "scaling"]);
    assert_eq!(each(&read["components"], "dockers"), ["example/ingest:1", "example/encode:1"]);
    assert_eq!(each(&read["components"], "public_address"), each(&read["components"], "name"));
    assert_eq!(read["encode"]["components"][0], read["components"][1]);
    assert_eq!((&read["subnets"][0]["name"], &read["components"][0]["ports"]), (&json!("s1"), &json!(["8080/tcp"])));
    assert_says(&world.ann.get(&format!("planner/plan/{template}?max_vm=1")).await.failed(400), "machine");

    let id = world.provision(&plan).await;
    assert_says(&world.scale(&id, "ingest", 2).await.failed(400), "encode");
    assert_eq!(world.scale(&id, "encode", 3).await.id(), id);
    assert_eq!(world.provision(&plan).await, id);
    let topologies = &world.key_value(&id).await["topology_main"]["topologies"];
    assert_eq!(
        (each(topologies, "tag"), &topologies[3]["copyOf"]),
        (["fixed", "scaling", "scaled", "scaled"].map(Value::from).into(), &json!("encode"))
    );
    assert_eq!((world.sandbox.list("server").len(), world.ann.ids("planner").await), (4, vec![plan.clone()]));
    assert_eq!(world.ann.get(&format!("provisioner/{id}")).await.ok()["planID"], plan);
    world.remove(&id, &plan).await;
    world.ann.delete(&format!("tosca/{template}")).await.said();
}

#[tokio::test]
async fn an_uploaded_plan_gets_flavors_by_size_and_another_system_only_by_an_alias() {
    let world = World::start().await;
    let plan = world.post_plan(FOR_EC2, &[]).await;
    let refusal = async || world.ann.post("provisioner/provision", world.request(&plan)).await.failed(400);
    assert_says(&refusal().await, "no level-1 document for its topology `pair`");
    assert_says(
        &world.ann.send(&format!("planner/post/1/other/{plan}"), PAIR).await.failed(400),
        "no topology `other`",
    );
    world.ann.send(&format!("planner/post/1/pair/{plan}"), PAIR).await.id();
    assert_says(&refusal().await, "has no image of ubuntu 16.04");
    assert_eq!(world.sandbox.writes().len(), 0);

    let site = json!({"site": {"systems": {"ubuntu 16.04": {"image": "ubuntu-24.04"}}}});
    world.native.patch(&format!("/v1/credentials/{}", world.cloud), site).await.ok();
    let made = world.ann.post("provisioner/provision", world.request(&plan)).await;
    assert_says(&made.warnings(), "planned for EC2");
    let id = made.id();
    let components = &world.key_value(&id).await["pair"]["components"];
    assert_eq!(
        (each(components, "nodeType"), each(components, "OStype")),
        (vec![json!("m1.medium"); 2], vec![json!("ubuntu-24.04"); 2])
    );
    assert_eq!(
        world.ann.get(&format!("planner/{plan}?format=json")).await.ok()["components"][0]["OStype"],
        "Ubuntu 16.04"
    );
    world.remove(&id, &plan).await;
}

#[tokio::test]
async fn sub_topologies_keep_their_machines_and_addresses_and_one_scales() {
    let alias = json!({"image": "debian-12"});
    let site =
        json!({"systems": {"ubuntu 16.04": alias, "ubuntu 14.04": alias}, "flavorAliases": {"medium": "m1.small"}});
    let world = World::of(sandbox::Config::default(), site).await;
    let plan = world.post_plan(LINKED, &LINKED_PARTS).await;
    let id = world.provision(&plan).await;
    let machines = world.native.get(&format!("/v1/provisions/{id}")).await.ok()["deployParameters"].take();
    assert_eq!(each(&machines, "name"), ["core-hand", "edge-hand", "head"]);
    assert_eq!(
        [&machines[0]["fixedAddresses"], &machines[2]["fixedAddresses"]],
        [&json!(["192.168.40.3"]), &json!(["192.168.40.2"])]
    );
    assert_eq!(each(&machines, "flavor"), ["m1.small"; 3]);

    assert_says(&world.scale(&id, "core", 2).await.failed(400), "tagged `scaling`");
    for copies in [3, 2] {
        world.scale(&id, "edge", copies).await.id();
        let mut servers = each(&world.key_value(&id).await["components"], "instanceId");
        servers.dedup();
        assert_eq!([servers.len(), world.sandbox.list("server").len()], [2 + copies as usize; 2]);
    }
    world.remove(&id, &plan).await;

    let merged = world.post_plan(MERGED, &[]).await;
    let id = world.provision(&merged).await;
    assert_eq!(each(&world.key_value(&id).await["site"]["components"], "role"), ["master", "slave"]);
    world.remove(&id, &merged).await;
}

#[tokio::test]
async fn a_plan_goes_to_the_first_named_cloud_that_fits() {
    let world = World::start().await;
    let other = sandbox::Sandbox::start(sandbox::Config::default()).unwrap();
    let site = json!({"flavorAliases": {"huge": "m1.large"}});
    let second = world.ann.post("credentials/cloud", openstack(&other.auth_url(), sandbox::PASSWORD, site)).await.id();
    let uploaded = world.ann.send("planner/post/p", &ONE_MACHINE.replace("t2.small", "huge")).await.id();
    let (_, planned) = world.plan(TOSCA).await;
    for (plan, clouds) in [(uploaded, json!([world.cloud, second])), (planned, json!([second]))] {
        let id =
            world.ann.post("provisioner/provision", json!({"planID": plan, "cloudCredentialsIDs": clouds})).await.id();
        let read = world.ann.get(&format!("provisioner/{id}")).await.ok();
        assert_eq!((&read["planID"], &read["cloudCredentialsIDs"]), (&json!(plan), &json!([second])));
    }
    assert_eq!((world.sandbox.list("server").len(), other.list("server").len()), (0, 3));
}
