//! Credentials, keys and documents, through both APIs.

use serde_json::{Value, json};

use super::client::new_key;
use super::{Drip, ONE_MACHINE, TOSCA, V0, World, assert_says, each};
use crate::harness::{Runnel, text};

#[tokio::test]
async fn other_providers_are_stored_with_their_keys_and_not_driven() {
    let runnel = Runnel::start().await;
    let (native, ann) = (runnel.user("ann").await, Drip::new(&runnel, "ann"));
    let (private, public) = new_key(&native).await;
    let template = ann.send("tosca/post", TOSCA).await.id();
    assert_says(&ann.get(&format!("planner/plan/{template}")).await.failed(400), "provider `openstack` first");

    let key = format!(r#"<loginKey domain_name="Virginia">{}</loginKey>"#, private.replace('\n', r"\n"));
    let configure = async |provider: &str, children: &str| {
        ann.xml(&format!("{V0}/account/configure/{provider}"), &format!("<configure>{children}</configure>")).await
    };
    assert_says(&configure("ec2", &format!("<key>s</key>{key}")).await.failed(400), "<keyid>");
    configure("ec2", &format!("<keyid>i</keyid><key>s</key>{key}<loginKey>nonsense</loginKey>")).await.failed(400);
    assert_eq!(ann.ids("keys").await.len(), 0);
    let ec2 = configure("ec2", &format!("<keyid>i</keyid><key>s</key>{key}")).await.id_after("Success: ");
    assert_eq!(ann.upload(&format!("credentials/cloud/upload/{ec2}"), "Frankfurt.pem", &private).await.id(), ec2);
    let read = ann.get(&format!("credentials/cloud/{ec2}")).await.ok();
    assert_eq!(
        [&read["cloudProviderName"], &read["accessKeyId"], &read["secretKey"]],
        [&json!("ec2"), &json!("i"), &Value::Null]
    );
    assert_eq!(each(&read["keyPairIDs"], "").len(), 2);
    for (id, domain) in read["keyPairIDs"].as_array().unwrap().iter().zip(["Virginia", "Frankfurt"]) {
        let pair = ann.get(&format!("keys/{}", id.as_str().unwrap())).await.ok();
        assert_eq!(
            (&pair["privateKey"]["attributes"], &pair["privateKey"]["key"]),
            (&json!({"domain_name": domain}), &Value::Null)
        );
        assert_eq!(pair["publicKey"]["key"], public);
    }
    let geni = format!("<geniKey>AAAA</geniKey><geniKeyAlias>a</geniKeyAlias><loginPubKey>{public}</loginPubKey>");
    configure("geni", &geni).await.id_after("Success: ");
    assert_eq!(each(&native.list("/v1/foreign-credentials").await.into(), "provider"), ["geni", "ec2"]);

    let plan = ann.send("planner/post/mine", ONE_MACHINE).await.id();
    for refusal in [
        ann.get(&format!("planner/plan/{template}")).await,
        ann.post("provisioner/provision", json!({"planID": plan, "cloudCredentialsIDs": [ec2]})).await,
        ann.xml(&format!("{V0}/plan/planning"), &format!("<plan><file>{TOSCA}</file></plan>")).await,
    ] {
        assert_says(&refusal.failed(400), "Runnel drives only OpenStack");
    }

    // Machines that exist there can still be registered. Nothing connects to them here.
    let machines = json!([{"IP": "127.0.0.1", "user": "ubuntu", "role": "slave", "cloudCertificateName": "Frankfurt"},
        {"ip": "127.0.0.2", "user": "ubuntu", "role": "master", "cloudCertificateName": "Virginia"}]);
    let mut request = json!({"planID": plan, "cloudCredentialsIDs": [ec2]});
    ann.post("provisioner/post/provision", request.clone()).await.failed(400);
    request["deployParameters"] = machines;
    let id = ann.post("provisioner/post/provision", request).await.id();
    let provision = ann.get(&format!("provisioner/{id}")).await.ok();
    assert_eq!(
        (each(&provision["deployParameters"], "role"), &provision["planID"]),
        (vec![json!("slave"), json!("master")], &json!(plan))
    );
    let key = text(&native.get(&format!("/v1/provisions/{id}")).await.ok()["deployParameters"][0], "keyPair");
    assert_eq!(native.list(&format!("/v1/key-pairs?name={key}")).await[0]["id"], read["keyPairIDs"][1]);
    ann.delete(&format!("planner/{plan}")).await.failed(409);
    ann.delete(&format!("provisioner/{id}")).await.said();
}

#[tokio::test]
async fn an_object_made_through_either_api_is_seen_through_the_other() {
    let world = World::start().await;
    let (ann, native) = (&world.ann, &world.native);
    let (template, plan) = world.plan(TOSCA).await;
    let provision = world.provision(&plan).await;
    for (collection, id) in
        [("credentials", &world.cloud), ("templates", &template), ("plans", &plan), ("provisions", &provision)]
    {
        native.get(&format!("/v1/{collection}/{id}")).await.ok();
    }

    let hot = "heat_template_version: 2021-04-16\nresources: {net: {type: OS::Neutron::Net}}\n";
    let template =
        native.create("/v1/templates", json!({"name": "t", "template": {"entry": "t", "files": {"t": hot}}})).await;
    let plan = native.create("/v1/plans", json!({"name": "own", "templateId": template})).await;
    let applied = native.succeeded(&native.post("/v1/provisions", json!({"planId": plan})).await.ok()).await;
    let key = native.create("/v1/key-pairs", json!({"name": "k"})).await;
    let script = native.create("/v1/scripts", json!({"name": "s", "contents": "true"})).await;
    let playbook = native.create("/v1/playbooks", json!({"name": "p", "contents": "- hosts: all"})).await;
    for (collection, id, pointer, value) in [
        ("tosca", template, "/resources/net/type", json!("OS::Neutron::Net")),
        ("planner", plan.clone(), "/components", json!([])),
        ("provisioner", text(&applied, "subjectId"), "/planID", json!(plan)),
        ("keys", key, "/publicKey/name", json!("k")),
        ("script", script, "/contents", json!("true")),
        ("deployer/configuration", playbook, "/---/0/hosts", json!("all")),
        ("credentials/cloud", world.cloud.clone(), "/attributes/projectName", json!("demo")),
    ] {
        assert!(ann.ids(collection).await.contains(&id), "{collection}");
        assert_eq!(
            ann.get(&format!("{collection}/{id}?format=json")).await.ok().pointer(pointer),
            Some(&value),
            "{collection}"
        );
    }
}

#[tokio::test]
async fn a_template_becomes_a_compose_file() {
    let world = World::start().await;
    let template = world.ann.send("tosca/post", TOSCA).await.id();
    world.ann.get(&format!("tosca/transform/{template}?type=helm")).await.failed(400);
    let id = world.ann.get(&format!("tosca/transform/{template}?type=docker_compose")).await.id();
    let compose = world.ann.get(&format!("deployer/configuration/{id}?format=json")).await.ok();
    let ingest = json!({"image": "example/ingest:1", "environment": {"PRICE": "$$5"}, "ports": ["8080:80/tcp"], "deploy": {"replicas": 1}});
    assert_eq!(
        (&compose["services"]["ingest"], &compose["services"]["encode"]["image"]),
        (&ingest, &json!("example/encode:1"))
    );
}
