//! What the original got wrong, one test for each kind. `trust::drip` has those of access and secrecy.

use reqwest::Method;
use sandbox::Boot;
use serde_json::{Value, json};

use super::client::new_key;
use super::sequences::STAND_IN_DOCKER;
use super::{Drip, ONE_MACHINE, TOSCA, V0, World, assert_says, each, openstack};
use crate::harness::{eventually, text};

#[tokio::test]
async fn samples_hold_no_keys_and_a_posted_id_overwrites_nothing() {
    let world = World::start().await;
    for collection in ["credentials/cloud", "keys", "script", "provisioner", "deployer"] {
        let sample = world.ann.get(&format!("{collection}/sample")).await;
        assert!(
            sample.body.is_object() && !sample.text.contains("BEGIN") && !sample.text.contains("ssh-"),
            "{sample:?}"
        );
    }
    let first = world.ann.post("script", json!({"name": "a b.sh", "contents": "first"})).await.id();
    let second = world.ann.post("script", json!({"id": first, "owner": "admin", "contents": "second"})).await.id();
    let read = world.ann.get(&format!("script/{first}")).await.ok();
    assert_eq!((text(&read, "name").split_once('_').unwrap().1, &read["contents"]), ("a_b.sh", &json!("first")));
    assert_eq!(world.ann.get(&format!("script/{second}")).await.ok()["owner"], "ann");
}

#[tokio::test]
async fn another_sites_page_and_a_head_make_nothing() {
    let world = World::start().await;
    let path = format!("planner/plan/{}", world.ann.send("tosca/post", TOSCA).await.id());
    Drip(world.ann.0.with_header("sec-fetch-site", "cross-site")).get(&path).await.failed(403);
    world.ann.0.send(world.ann.request(Method::HEAD, &path)).await.failed(405);
    assert_eq!(world.ann.ids("planner").await.len(), 0);
    let made = world.ann.send(&path, "").await;
    assert!(made.headers["cache-control"] == "no-store" && !made.headers.contains_key("set-cookie"));
    assert_eq!(vec![made.id()], world.ann.ids("planner").await);
}

#[tokio::test]
async fn a_mistake_is_a_400_that_says_why_and_only_an_unknown_id_a_404() {
    let world = World::start().await;
    let (ann, nil) = (&world.ann, uuid::Uuid::nil().to_string());
    let plan = ann.send("planner/post/p", ONE_MACHINE).await.id();
    let entity = "<!DOCTYPE execute [<!ENTITY a 'b'>]><execute><action>&a;</action></execute>";
    for (reply, words) in [
        (ann.post("credentials/cloud", json!({"cloudProviderName": "ec2"})).await, "`accessKeyId`"),
        (
            ann.post("credentials/cloud", json!({"cloudProviderName": "ec2", "accessKeyId": "a", "keyIDs": [nil]}))
                .await,
            "no key pair",
        ),
        (ann.post("credentials/cloud", openstack(&world.sandbox.auth_url(), "wrong", json!({}))).await, "password"),
        (ann.post("keys", json!({})).await, "`privateKey`"),
        (ann.post("keys", json!({"publicKey": {"type": "PRIVATE", "key": "k"}})).await, "`type`"),
        (ann.upload("tosca/upload", "empty.yaml", "").await, "empty"),
        (ann.send("tosca/post", "a: [").await, "not valid YAML"),
        (ann.post("provisioner/provision", json!({"planID": plan})).await, "`cloudCredentialsIDs`"),
        (ann.post("provisioner/provision", json!({"cloudCredentialsIDs": [world.cloud]})).await, "`planID`"),
        (ann.post("deployer/deploy", json!({"provisionID": nil})).await, "`managerType`"),
        (ann.post("deployer/deploy", json!({"provisionID": nil, "managerType": "nomad"})).await, "`managerType`"),
        (ann.post("deployer/scale", json!({"numOfInstances": -1})).await, "`numOfInstances`"),
        (ann.xml(&format!("{V0}/provision/execute"), entity).await, "DTD"),
        (ann.xml(&format!("{V0}/provision/execute"), "<execute>").await, "not valid XML"),
    ] {
        assert_says(&reply.failed(400), words);
    }
    ann.post("provisioner/provision", world.request(&nil)).await.failed(404);
    ann.post("deployer/deploy", json!({"provisionID": nil, "managerType": "swarm"})).await.failed(404);
    ann.get("keys/58e3946e0fb4f562d84ba1ad").await.failed(404);

    world.sandbox.set_quota("instances", 0).unwrap();
    assert_says(&ann.post("provisioner/provision", world.request(&plan)).await.failed(500), "quota");
}

#[tokio::test]
async fn planning_is_repeatable_and_says_when_nothing_fits() {
    let world = World::start().await;
    let component = |number| {
        format!(
            "    c{number}: {{type: Switch.nodes.Application.Container.Docker.C, properties: {{scaling_mode: multiple}}}}\n"
        )
    };
    let many = format!("{TOSCA}{}", (0..4).map(component).collect::<String>());
    let components = async || {
        let (_, plan) = world.plan(&many).await;
        world.ann.get(&format!("planner/{plan}?format=json")).await.ok()["components"].take()
    };
    let first = components().await;
    assert_eq!((each(&first, "name").len(), &first), (6, &components().await));

    let huge = "      requirements: [{host: {node_filter: {capabilities: {host: {num_cpus: 999}}}}}]\n    encode:";
    let template = world.ann.send("tosca/post", &TOSCA.replace("    encode:", huge)).await.id();
    assert_says(&world.ann.get(&format!("planner/plan/{template}")).await.failed(400), "too few cores");
}

#[tokio::test]
async fn stored_text_comes_back_unharmed() {
    let world = World::start().await;
    let text = "# A note\nz.first: 16.04\nscript: |\n  printf 'a\\n'\n\n  echo  b\na: last\n";
    let id = world.ann.send("deployer/configuration/post", text).await.id();
    assert_eq!(world.ann.get(&format!("deployer/configuration/{id}?format=yml")).await.said(), text);
    let json = world.ann.get(&format!("deployer/configuration/{id}?format=json")).await.said();
    assert_eq!(json, r#"{"z.first":16.04,"script":"printf 'a\\n'\n\necho  b\n","a":"last"}"#);
    let id = world.ann.send("tosca/post", &TOSCA.replace('\n', r"\n")).await.id();
    assert_eq!(world.ann.get(&format!("tosca/{id}?format=other")).await.said(), TOSCA);
}

#[tokio::test]
async fn a_client_that_hangs_up_or_a_server_that_dies_loses_and_repeats_nothing() {
    let mut world = World::start().await;
    let plan = world.ann.send("planner/post/p", ONE_MACHINE).await.id();
    world.sandbox.set_boot("only", Boot::Stuck);
    tokio::select! {
        id = world.provision(&plan) => panic!("{id} was provisioned before its server had booted"),
        _ = eventually("the server is being built", async || world.sandbox.list("server").pop()) => {}
    }
    world.runnel.processes[0].restart().await;
    world.sandbox.finish_builds();
    let id = world.ann.ids("provisioner").await.remove(0);
    let status =
        async || world.ann.get(&format!("provisioner/{id}")).await.ok()["keyValue"]["topologies"][0]["status"].take();
    eventually("it runs", async || (status().await == "running").then_some(())).await;
    assert_eq!((world.provision(&plan).await, world.sandbox.list("server").len()), (id, 1));
}

#[tokio::test]
async fn a_call_of_several_steps_is_finished_without_its_client() {
    let world = World::start().await;
    let plan = world.ann.send("planner/post/p", ONE_MACHINE).await.id();
    world.sandbox.clear_calls();
    // Reading the catalog is the first step, and comes before any operation exists.
    tokio::select! {
        _ = world.provision(&plan) => {}
        () = eventually("the call has begun", async || (world.sandbox.call_count() > 0).then_some(())) => {}
    }
    eventually("the provision is ready", async || world.native.list("/v1/provisions?state=ready").await.pop()).await;
}

#[tokio::test]
async fn a_cancelled_operation_ends_the_call() {
    let world = World::start().await;
    let plan = world.ann.send("planner/post/p", ONE_MACHINE).await.id();
    world.sandbox.set_boot("only", Boot::Stuck);
    let cancel = async {
        let operation =
            eventually("it runs", async || world.native.list("/v1/operations?state=running").await.pop()).await;
        world.native.post(&format!("/v1/operations/{}/cancel", text(&operation, "id")), json!({})).await.ok();
    };
    let (reply, ()) = tokio::join!(world.ann.post("provisioner/provision", world.request(&plan)), cancel);
    assert_says(&reply.failed(500), "was cancelled");
}

#[tokio::test]
async fn deleting_all_stops_machines_and_what_is_in_use_stays() {
    let world = World::start().await;
    let admin = Drip::new(&world.runnel, "admin");
    let cloud =
        admin.post("credentials/cloud", openstack(&world.sandbox.auth_url(), sandbox::PASSWORD, json!({}))).await.id();
    let template = admin.send("tosca/post", TOSCA).await.id();
    let plan = admin.get(&format!("planner/plan/{template}")).await.id();
    admin.post("provisioner/provision", json!({"planID": plan, "cloudCredentialsIDs": [cloud]})).await.id();
    for path in [
        format!("planner/{plan}"),
        format!("tosca/{template}"),
        format!("credentials/cloud/{cloud}"),
        "tosca/all".into(),
    ] {
        assert_says(&admin.delete(&path).await.failed(409), "in use");
    }
    world.ann.delete("provisioner/all").await.failed(403);
    for collection in ["provisioner", "planner", "tosca", "credentials/cloud"] {
        assert_eq!(admin.delete(&format!("{collection}/all")).await.said(), "Done");
    }
    assert!(world.sandbox.inventory().is_empty());
    assert_eq!(admin.ids("credentials/cloud").await, [world.cloud]);
}

#[tokio::test]
async fn every_key_and_the_script_reach_the_machine_and_exit_codes_decide() {
    let world = World::with_guests().await;
    let ann = &world.ann;
    let mut request = world.request(&ann.send("planner/post/p", ONE_MACHINE).await.id());
    let mut keys = Vec::new();
    for field in ["keyPairIDs", "userKeyPairIDs", "deployerKeyPairIDs"] {
        let (_, key) = new_key(&world.native).await;
        request[field] = json!([ann.post("keys", json!({"publicKey": {"type": "PUBLIC", "key": key}})).await.id()]);
        keys.push(key);
    }
    request["scriptID"] = ann.upload("script/upload", "docker.sh", STAND_IN_DOCKER).await.id().into();
    let id = ann.post("provisioner/provision", request).await.id();
    let seen = ann.shell(&id, "echo ERROR; command -v dockerd; cat /home/*/.ssh/authorized_keys").await.remove(0);
    keys.iter()
        .map(|key| key.trim())
        .chain(["ERROR", "/usr/local/bin/dockerd"])
        .for_each(|words| assert_says(&seen, words));

    let failing = ann
        .send("deployer/configuration/post", "- {hosts: all, gather_facts: false, tasks: [shell: exit 3]}")
        .await
        .id();
    let failure = ann
        .post("deployer/deploy", json!({"provisionID": id, "managerType": "ansible", "configurationID": failing}))
        .await
        .failed(500);
    let failed = ann.ids("deployer").await.pop().unwrap();
    assert_says(&failure, &failed);
    let failed = ann.get(&format!("deployer/{failed}")).await.ok();
    assert!(failed["error"].is_string() && failed["ansibleOutputList"][0]["result"]["rc"] == 3, "{failed:#}");

    // A Swarm gets no agent, no registry and no container, and its key goes only to the owner.
    let swarm = ann
        .post("deployer/deploy", json!({"provisionID": id, "managerType": "SWARM", "configurationID": failing}))
        .await;
    assert_says(&swarm.warnings(), "is a playbook");
    let path = format!("deployer/{}", swarm.id());
    assert_eq!(ann.shell(&id, "cat /var/tmp/docker; ls /etc/docker 2>/dev/null || true").await, ["swarm init"]);
    let reads = world.native.list("/v1/secret-reads").await.len();
    let own = ann.get(&path).await.ok();
    assert_says(&text(&own["keyPair"]["privateKey"], "key"), "BEGIN OPENSSH PRIVATE KEY");
    assert_eq!((&own["managerType"], &own["managerInfo"]), (&json!("swarm"), &json!({"services_info": []})));
    let admins = Drip::new(&world.runnel, "admin").get(&path).await.ok();
    assert_eq!((&admins["keyPair"], &admins["managerInfo"]), (&Value::Null, &Value::Null));
    assert_eq!(world.native.list("/v1/secret-reads").await.len(), reads + 1);
}
