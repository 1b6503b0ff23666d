//! Real signals to a real provisioner process, in the middle of real work. The lab runs these too.

use std::time::{Duration, Instant};

use openstack::{Api, Options};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use service::ServiceName::Provisioner;

use super::rig::Cloud;
use crate::harness::{Client, Runnel, eventually, repository, text};

/// What the three-machine example makes; the project's default group is not counted.
const MADE: [(Api, &str, &str, usize); 8] = [
    (Api::Compute, "servers", "servers", 3),
    (Api::Compute, "os-keypairs", "keypairs", 1),
    (Api::Network, "networks", "networks", 1),
    (Api::Network, "subnets", "subnets", 1),
    (Api::Network, "routers", "routers", 1),
    (Api::Network, "security-groups", "security_groups", 1),
    (Api::Network, "floatingips", "floatingips", 3),
    // Three machines' and the router's.
    (Api::Network, "ports", "ports", 4),
];

struct Site {
    runnel: Runnel,
    ann: Client,
    hand: openstack::Client,
    cloud: Cloud,
}

impl Site {
    async fn start(cloud: Cloud, settings: &[(&str, &str)]) -> Self {
        let runnel = Runnel::start_separately(settings).await;
        let ann = runnel.user("ann").await;
        ann.create("/v1/credentials", json!({"name": "main", "login": cloud.login("demo")})).await;
        Self { hand: openstack::Client::new(&cloud.login("demo"), Options::loopback()).unwrap(), runnel, ann, cloud }
    }

    /// Starts to apply the example, with this much memory for its database.
    async fn begin(&self, memory: &str) -> Value {
        let (file, memory) = (repository("examples/three-machines/template.yaml"), format!("database_memory={memory}"));
        self.runnel.cli(&self.ann).run(&["plan", "trio", file.to_str().unwrap(), "--param", &memory]).await.ok();
        let plan = self.ann.list("/v1/plans").await.remove(0);
        self.ann.post("/v1/provisions", json!({"planId": plan["id"]})).await.ok()
    }

    async fn begin_destroy(&self, applied: &Value) -> Value {
        self.ann.delete(&format!("/v1/provisions/{}", text(applied, "subjectId"))).await.ok()
    }

    /// How often an operation has been taken up; none once it has ended.
    async fn epoch(&self, operation: &Value) -> Option<i64> {
        let query = sqlx::query_scalar("SELECT epoch FROM operations WHERE id = $1::uuid AND finished_at IS NULL");
        query.bind(text(operation, "id")).fetch_optional(&mut self.runnel.database.connect().await).await.unwrap()
    }

    /// Waits until the create request for one of this kind is on its way, or has just been answered.
    async fn asking_for(&self, kind: &str) {
        let mut connection = self.runnel.database.connect().await;
        let deadline = Instant::now() + crate::harness::TIMEOUT;
        let query = || sqlx::query("SELECT FROM resources WHERE kind = $1").bind(kind);
        while query().fetch_optional(&mut connection).await.unwrap().is_none() {
            assert!(Instant::now() < deadline, "no {kind} was asked for");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Counts the project's objects in the cloud itself, and waits for the sweeper if there are too many.
    async fn assert_one_of_each(&self) {
        let project = self.hand.identity().await.unwrap().project_id;
        let is_counted = |object: &&Value| {
            object["name"] != "default" && object.get("project_id").is_none_or(|owner| *owner == project)
        };
        for (api, path, key, expected) in MADE {
            let count = async || self.hand.list(api, path, key, &[]).await.unwrap().iter().filter(is_counted).count();
            assert!(count().await >= expected, "some {key} are missing");
            eventually(&format!("there are just {expected} {key}"), async || (count().await == expected).then_some(()))
                .await;
        }
    }

    async fn assert_nothing_left(&self) {
        eventually("the cloud is empty", async || self.cloud.leftovers().is_empty().then_some(())).await;
    }
}

pub async fn work_resumes_after_a_kill_in_the_middle_of_an_apply(cloud: Cloud) {
    let mut site = Site::start(cloud, &[]).await;
    let apply = site.begin("4 GB").await;
    site.asking_for("server").await;
    site.runnel.process(Provisioner).kill();
    let killed = Instant::now();
    let lease = "SELECT extract(epoch FROM lease_until - now())::float8 FROM operations WHERE id = $1::uuid";
    let mut connection = site.runnel.database.connect().await;
    let lease: f64 = sqlx::query_scalar(lease).bind(text(&apply, "id")).fetch_one(&mut connection).await.unwrap();
    assert!(lease < 10.0, "with default settings, the dead process's lease has {lease} s to run");
    site.runnel.process(Provisioner).start().await;
    eventually("the work is taken up", async || (site.epoch(&apply).await != Some(1)).then_some(())).await;
    println!("work resumed {:.1} s after the kill", killed.elapsed().as_secs_f64());
    site.ann.succeeded(&apply).await;
    site.assert_one_of_each().await;
    site.ann.succeeded(&site.begin_destroy(&apply).await).await;
    site.assert_nothing_left().await;
}

pub async fn twenty_kills_at_random_moments_leave_no_twin_and_no_orphan(cloud: Cloud) {
    let mut site = Site::start(cloud, &[("RUNNEL_LEASE_SECONDS", "3")]).await;
    let (mut random, mut kills) = (StdRng::seed_from_u64(20), 0);
    while kills < 20 {
        let mut operation = Value::Null;
        for memory in [Some("4 GB"), Some("8 GB"), None] {
            operation = match memory {
                Some(memory) => site.begin(memory).await,
                None => site.begin_destroy(&operation).await,
            };
            let mut epoch = 0;
            while kills < 20 {
                // A kill counts only while a process is at work on the operation.
                eventually("it is taken up", async || (site.epoch(&operation).await != Some(epoch)).then_some(()))
                    .await;
                tokio::time::sleep(Duration::from_millis(random.random_range(0..4000))).await;
                let Some(now) = site.epoch(&operation).await else { break };
                site.runnel.process(Provisioner).restart().await;
                (epoch, kills) = (now, kills + 1);
            }
            site.ann.succeeded(&operation).await;
            if memory.is_some() {
                site.assert_one_of_each().await;
            }
        }
        site.assert_nothing_left().await;
    }
}

pub async fn a_process_frozen_past_its_lease_does_no_harm_when_it_thaws(cloud: Cloud) {
    let mut site = Site::start(cloud, &[("RUNNEL_LEASE_SECONDS", "3")]).await;
    for kind in ["port", "server"] {
        let apply = site.begin("4 GB").await;
        site.asking_for(kind).await;
        site.runnel.process(Provisioner).freeze();
        site.runnel.add_replica(Provisioner).await;
        site.ann.succeeded(&apply).await;
        let lost = site.runnel.process(Provisioner).log().matches("cut short").count();
        site.runnel.process(Provisioner).thaw();
        let has_noticed =
            async || (site.runnel.process(Provisioner).log().matches("cut short").count() > lost).then_some(());
        eventually("the thawed process gives the operation up", has_noticed).await;
        site.runnel.processes.pop().unwrap().kill();
        site.assert_one_of_each().await;
        site.ann.succeeded(&site.begin_destroy(&apply).await).await;
        site.assert_nothing_left().await;
    }
}

fn slow_sandbox() -> Cloud {
    let (latency, boot_time) = (Duration::from_millis(30), Duration::from_secs(1));
    Cloud::simulated(sandbox::Config {
        latency,
        jitter: latency,
        boot_time,
        delete_time: boot_time,
        ..Default::default()
    })
}

#[tokio::test]
async fn on_the_sandbox_work_resumes_after_a_kill() {
    work_resumes_after_a_kill_in_the_middle_of_an_apply(slow_sandbox()).await;
}

#[tokio::test]
async fn on_the_sandbox_a_frozen_process_does_no_harm() {
    a_process_frozen_past_its_lease_does_no_harm_when_it_thaws(slow_sandbox()).await;
}
