//! DRIP's own files.

use serde_json::json;

use super::files::planning_request;
use super::sequences::{files, upload};
use super::{Drip, V0, World, assert_says};
use crate::harness::{PASSWORD, corpus};

fn read(path: &str) -> String {
    std::fs::read_to_string(corpus("drip").join(path)).unwrap()
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn drips_own_files_are_stored_planned_and_transformed() {
    let systems = json!({"ubuntu 16.04": {"image": "ubuntu-22.04"}, "rhel 6.5": {"image": "debian-12"}});
    let world =
        World::of(sandbox::Config::default(), json!({"systems": systems, "flavorAliases": {"t2.medium": "m1.medium"}}))
            .await;
    let ann = &world.ann;
    for name in ["mog-two-components", "mog-input2", "mog-with-compute", "mog-cardiff", "mog-v1", "beia"] {
        let tosca = read(&format!("tosca/{name}.yaml"));
        let (template, plan) = world.plan(&tosca).await;
        assert_eq!(ann.get(&format!("tosca/{template}?format=yml")).await.said(), tosca);
        let merged = ann.get(&format!("planner/{plan}?format=yml")).await.said();
        assert_eq!(ann.send("planner/vereify_plan", &merged).await.said(), "true", "{name}");
        let transformed = ann.get(&format!("tosca/transform/{template}?type=docker_compose")).await;
        assert!(
            transformed.status == 200 || transformed.text.contains("no container that names an image"),
            "{transformed:?}"
        );
        let planned = ann.xml(&format!("{V0}/plan/planning"), &planning_request(&tosca)).await.said();
        upload(ann, files(&planned)).await;
    }
    for (folder, names) in [
        ("playbooks", ["benchmark", "euroargo-conf-local", "install-docker-compose", "minimal", "sysbench"].as_slice()),
        ("compose", &["logging", "mog", "monitoring", "spark", "udp-server", "voting-app"]),
    ] {
        for name in names {
            let text = read(&format!("{folder}/{name}.yaml"));
            let id = ann.upload("deployer/configuration/upload", name, &text).await.id();
            assert_eq!(ann.get(&format!("deployer/configuration/{id}?format=yml")).await.said(), text);
        }
    }
    let invalid = ann.send("deployer/configuration/post", &read("playbooks/invalid-yaml.yaml")).await;
    assert_says(&invalid.failed(400), "not valid YAML");
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn drips_own_requests_register_a_user_and_plan() {
    let world = World::start().await;
    let register = read("v0/register.xml").replace("PLACEHOLDER", PASSWORD);
    let admin = Drip::new(&world.runnel, "admin");
    admin.xml("/manager/v0.0/switch/account/register", &register).await.id_after("Success: ");
    let planned = world.ann.xml(&format!("{V0}/plan/planning"), &read("v0/plan.xml")).await.said();
    assert_says(files(&planned), r#"level="1">"#);
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn drips_own_plans_are_provisioned() {
    let alias = json!({"image": "debian-12"});
    let site =
        json!({"systems": {"ubuntu 16.04": alias, "ubuntu 14.04": alias}, "flavorAliases": {"medium": "m1.small"}});
    let world = World::of(sandbox::Config::default(), site).await;
    for (top, names, machines) in [
        ("ec2_2-level-0", &["ec2_2-level-1"][..], 2),
        ("egi_3-level-0", &["egi_3A-level-1", "egi_3B-level-1"], 3),
        ("plan", &[], 2),
    ] {
        let texts: Vec<String> = names.iter().map(|name| read(&format!("plans/{name}.yaml"))).collect();
        let parts: Vec<_> = names.iter().copied().zip(texts.iter().map(String::as_str)).collect();
        let plan = world.post_plan(&read(&format!("plans/{top}.yaml")), &parts).await;
        let id = world.provision(&plan).await;
        assert_eq!(world.sandbox.list("server").len(), machines, "{top}");
        world.remove(&id, &plan).await;
    }
}
