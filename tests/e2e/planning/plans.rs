//! Plans against a cloud, and replanning against a provision.

use super::*;
use crate::harness::text;

#[tokio::test]
async fn a_plan_shows_its_graph_and_cost_and_writes_nothing() {
    let world = World::start().await;
    let plan = world.plan(GROUP, json!({"parameters": {"cores": 2}})).await.ok();
    assert_eq!((each(&plan, "flavor"), each(&plan, "user")), (vec![json!("m1.medium")], vec![json!("debian")]));
    assert_eq!((&plan["cost"]["unit"], &plan["cost"]["fromPriceList"]), (&json!("size units"), &json!(false)));
    let mut seen = Vec::new();
    for resource in plan["resources"].as_array().unwrap() {
        assert!(resource["dependsOn"].as_array().unwrap().iter().all(|needed| seen.contains(&needed)), "{resource}");
        seen.push(&resource["path"]);
    }
    assert_eq!(seen.len(), 9);
    assert_eq!(world.ann.get(&format!("/v1/plans/{}", text(&plan, "id"))).await.ok(), plan);
    assert_eq!(world.ann.list("/v1/plans?name=app").await[0]["resources"], json!([]));
    assert!(world.sandbox.writes().is_empty());

    let again = json!({"name": "other", "basePlanId": plan["id"], "parameters": {"count": 2}});
    assert_eq!(each(&world.ann.post("/v1/plans", again).await.ok(), "flavor"), ["m1.medium", "m1.medium"]);
}

#[tokio::test]
async fn a_request_that_makes_no_sense_is_refused_by_name() {
    let world = World::start().await;
    for (more, status, words) in [
        (json!({"cloud": "simm"}), 404, "did you mean `sim`?"),
        (json!({"cloud": "sim", "clouds": ["sim"]}), 422, "not both"),
        (json!({"parameters": {"cores": 99}}), 422, "too few cores"),
        (json!({"sizes": {"web": 5}}), 422, "allows 1 to 4"),
        (json!({"sizes": {"webs": 2}}), 422, "did you mean `web`?"),
        (json!({"logins": {"*": {"user": "-oProxyCommand"}}}), 422, "its user must be"),
        (json!({"logins": {"*": {"keyPair": "mine"}}}), 422, "`mine`, which is not stored"),
        (json!({"deadlineSeconds": -1}), 422, "more than 0"),
        (json!({"budget": 0.1}), 422, "budget of 0.1 size units"),
    ] {
        assert_says(&world.plan(GROUP, more).await.refused(status), words);
    }
    assert!(world.ann.list("/v1/plans").await.is_empty());
}

#[tokio::test]
async fn when_the_operator_retires_an_image_only_new_servers_get_the_new_one() {
    let world = World::start().await;
    world.apply(GROUP, json!({})).await;
    let old = world.sandbox.list("server").remove(0);
    world.sandbox.retire_image("debian-12").unwrap();
    let new_image = world.sandbox.add_image("debian-12", "debian", "12");

    let plan = world.plan(GROUP, json!({})).await.ok();
    assert_eq!(plan["cost"]["differencePerHour"], 0.0);
    assert_eq!(world.ann.post("/v1/previews", json!({"planId": plan["id"]})).await.ok()["changes"], json!([]));

    world.apply(GROUP, json!({"parameters": {"count": 2}})).await;
    let servers = world.sandbox.list("server");
    assert_eq!(servers.len(), 2);
    for server in servers {
        let image = if server.id == old.id { old.json["image"]["id"].clone() } else { json!(new_image) };
        assert_eq!(server.json["image"]["id"], image);
    }
    world.cli.run(&["destroy", "app", "--yes"]).await.ok();
    assert!(world.servers().is_empty());
}

#[tokio::test]
async fn a_flavor_with_no_disk_boots_from_a_volume_that_goes_with_it() {
    let world = World::start().await;
    let template = "\
heat_template_version: 2021-04-16
resources:
  net: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.0.0.0/24}}
  web:
    type: OS::Nova::Server
    properties: {flavor: v1.small, image: debian-12, networks: [{subnet: {get_resource: subnet}}]}
";
    let plan = world.apply(template, json!({})).await;
    assert_says(&plan["diagnostics"].to_string(), "the deployer could not log in to web");
    assert_eq!((world.servers().len(), world.sandbox.list("volume").len()), (1, 1));
    let plan = world.plan(template, json!({})).await.ok();
    assert_eq!(world.ann.post("/v1/previews", json!({"planId": plan["id"]})).await.ok()["changes"], json!([]));
    world.cli.run(&["destroy", "app", "--yes"]).await.ok();
    assert!(world.sandbox.list("volume").is_empty());
}

#[tokio::test]
async fn a_provider_names_a_stored_cloud_and_must_match_it() {
    let world = World::start().await;
    let other = Sandbox::start(sandbox::Config { seed: 7, ..sandbox::Config::default() }).unwrap();
    world.ann.add_cloud("other", &other).await;
    let template = |name: &str, tenant: &str| {
        format!(
            "\
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    site: {{type: openstack::Provider, properties: {{name: {name}, tenant: {tenant}}}}}
    net: {{type: openstack::Network, properties: {{name: far, provider: site}}}}
"
        )
    };
    let on_sim = json!({"cloud": "sim"});
    assert_says(&world.plan(&template("gone", "demo"), on_sim.clone()).await.refused(422), "runnel cloud add gone");
    assert_says(&world.plan(&template("other", "admin"), on_sim.clone()).await.refused(422), "its tenant is `admin`");
    assert_eq!(world.plan(&template("other", "demo"), json!({})).await.ok()["cloud"], "other");
    world.apply(&template("other", "demo"), on_sim).await;
    let has_it = |cloud: &Sandbox| cloud.list("network").iter().any(|network| network.name == "far");
    assert!(has_it(&other) && !has_it(&world.sandbox));
}
