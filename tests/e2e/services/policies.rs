//! A balanced group that policies scale.

use std::time::Duration;

use openstack::{Api, Options};
use sandbox::Config;
use serde_json::{Value, json};
use service::ServiceName;

use super::on_sandbox;
use crate::harness::{eventually, repository, text};
use crate::heat::Project;
use crate::provisioner::rig::Cloud;

async fn apply(project: &Project, parameters: Value) -> Value {
    let path = repository("examples/balanced/template.yaml");
    project.apply("shop", path.to_str().unwrap(), &parameters, "demo").await.unwrap();
    project.revealed("shop").await
}

/// How many servers there are, once it is seen that the pool has exactly their addresses.
async fn size_in_step(cloud: &openstack::Client, pool: &str) -> usize {
    let servers = cloud.list(Api::Compute, "servers/detail", "servers", &[]).await.unwrap();
    let address = |server: &Value| text(&server["addresses"].as_object().unwrap().values().next().unwrap()[0], "addr");
    let members = cloud.list(Api::LoadBalancer, &format!("lbaas/pools/{pool}/members"), "members", &[]).await.unwrap();
    let mut served: Vec<_> = servers.iter().map(address).collect();
    let mut balanced: Vec<_> = members.iter().map(|member| text(member, "address")).collect();
    served.sort();
    balanced.sort();
    assert_eq!(served, balanced);
    served.len()
}

async fn succeeded(project: &Project, signal: &Value) {
    assert_eq!(signal["outcome"], "started");
    project.client().await.succeeded(&json!({"id": signal["operationId"]})).await;
}

/// Each scaling is killed once the cloud has begun to change.
pub async fn a_group_and_its_pool_stay_in_step_through_kills(project: &mut Project, cloud: &Cloud) {
    let hand = openstack::Client::new(&cloud.login("demo"), Options::loopback()).unwrap();
    let outputs = apply(project, json!({})).await;
    let pool = text(&outputs, "pool");
    assert_eq!(size_in_step(&hand, &pool).await, 1);
    for (policy, size) in [("grow", 3), ("grow", 4), ("shrink", 2)] {
        let before = cloud.writes();
        let signal = project.post_to(&text(&outputs, policy), json!({"alarm_name": "load"})).await.ok();
        assert_eq!(signal["size"], size);
        eventually("the cloud begins to change", async || (cloud.writes() > before).then_some(())).await;
        project.runnel.process(ServiceName::Provisioner).restart().await;
        succeeded(project, &signal).await;
        assert_eq!(size_in_step(&hand, &pool).await, size);
    }
    assert_eq!(project.revealed("shop").await, outputs, "the URLs last");
    project.destroy("shop").await;
    project.post_to(&text(&outputs, "grow"), json!({})).await.refused(404);
    assert_eq!(cloud.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_group_and_its_pool_stay_in_step_through_kills_on_the_sandbox() {
    let (sandbox, mut project) = on_sandbox(Config { latency: Duration::from_millis(20), ..Config::default() }).await;
    a_group_and_its_pool_stay_in_step_through_kills(&mut project, &Cloud::Sandbox(Box::new(sandbox))).await;
}

#[tokio::test]
async fn signals_are_dropped_while_busy_cooling_down_or_at_a_bound() {
    let (sandbox, project) = on_sandbox(Config::default()).await;
    let outputs = apply(&project, json!({"cooldown": 3600})).await;
    let signal = async |policy| project.post_to(&text(&outputs, policy), json!({})).await.ok();
    assert_eq!(signal("shrink").await["outcome"], "unchanged");

    sandbox.set_boot("", sandbox::Boot::Stuck);
    let (first, second) = tokio::join!(signal("grow"), signal("grow"));
    let (started, dropped) = if first["outcome"] == "started" { (first, second) } else { (second, first) };
    assert_eq!(dropped["outcome"], "busy");
    sandbox.set_boot("", sandbox::Boot::Normal);
    sandbox.finish_builds();
    succeeded(&project, &started).await;
    assert_eq!(signal("shrink").await["outcome"], "coolingDown");
    assert_eq!(sandbox.list("server").len(), 3);

    let mut database = project.runnel.database.connect().await;
    sqlx::query("UPDATE cooldowns SET seconds = 0").execute(&mut database).await.unwrap();
    let at = project.path_of("shop").await;
    let listed = project.client().await.list(&format!("{at}/scaling-policies")).await;
    assert_eq!(
        json!([listed[0]["path"], listed[0]["group"], listed[0]["cooldownSeconds"]]),
        json!(["grow", "web", 3600])
    );
    let by_name =
        async |policy| project.client().await.post(&format!("{at}/scaling-signals"), json!({"policy": policy})).await;
    assert!(by_name("grwo").await.refused(422).contains("it has grow, shrink"));
    succeeded(&project, &by_name("shrink").await.ok()).await;
    assert_eq!([sandbox.list("server").len(), sandbox.list("pool_member").len()], [2, 2]);

    sqlx::query("UPDATE provisions SET expired = true, expires_at = now()").execute(&mut database).await.unwrap();
    assert_eq!(signal("grow").await["outcome"], "asleep");

    let shown = project.cli.run(&["outputs", "shop", "--json"]).await.json();
    assert_eq!(shown["grow"], "******", "the URL is a credential");
    project.post_to(&text(&outputs, "grow").replace("/signals/", "/signals/0"), json!({})).await.refused(404);
}
