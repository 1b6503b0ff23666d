//! Two of each service behind balancers, on a Postgres of their own, with a user who has two clouds and a machine.

use std::collections::BTreeMap;
use std::sync::Arc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sandbox::Sandbox;
use serde_json::json;
use service::ServiceName;
use service::postgres::PrivatePostgres;

use super::balancer::Balancer;
use super::{add_cloud, apply, machines};
use crate::harness::{Cli, Client, PASSWORD, Process, TestDatabase, eventually, text};

pub struct Fleet {
    /// A service's two replicas are neighbours, and the gateway's come first.
    pub processes: Vec<Process>,
    /// Through the gateways' balancer.
    pub ann: Client,
    pub cli: Cli,
    /// The cloud `sky`, which is empty between rounds of work.
    pub sky: Sandbox,
    /// What a provision of one machine makes there when nothing goes wrong.
    pub one_provision: BTreeMap<&'static str, usize>,
    /// The id of the provision `host`, whose machine `m1` can be logged in to.
    pub host: String,
    _guests: Sandbox,
    _balancers: Vec<Balancer>,
    postgres: Arc<PrivatePostgres>,
    /// Only for its directory.
    pub files: TestDatabase,
}

impl Fleet {
    pub async fn start(lease_seconds: u32) -> Self {
        let files = TestDatabase::create().await;
        let postgres = Arc::new(PrivatePostgres::start(&files.path(""), &["fsync=off"]).unwrap());
        let (mut processes, mut balancers, mut urls) = (Vec::new(), Vec::new(), Vec::new());
        for service in ServiceName::ALL.map(ServiceName::as_str) {
            let pair = [1, 2].map(|number| Process::new(service, files.path(&format!("{service}-{number}.log")), &[]));
            let balancer = Balancer::start(&[&pair[0].url, &pair[1].url]).await;
            let name = if service == "gateway" { "PUBLIC".into() } else { service.to_uppercase() };
            urls.push((format!("RUNNEL_{name}_URL"), balancer.url.clone()));
            processes.extend(pair);
            balancers.push(balancer);
        }
        for process in &mut processes {
            process.settings.extend(urls.clone());
            process.set(&[
                ("DATABASE_URL", &postgres.url("postgres")),
                ("RUNNEL_DATA_DIR", files.path("").to_str().unwrap()),
                ("RUNNEL_LEASE_SECONDS", &lease_seconds.to_string()),
                ("RUNNEL_STOP_SECONDS", "600"),
                // One process then takes two of an owner's operations at most, so three have to be shared.
                ("RUNNEL_RUNNING_OPERATIONS", "4"),
            ]);
        }
        futures::future::join_all(processes.iter_mut().map(Process::start)).await;
        let admin = processes[0].log_in("admin", PASSWORD).await;
        admin.post("/v1/users", json!({"username": "ann", "password": PASSWORD})).await.ok();
        let ann = processes[1].log_in("ann", PASSWORD).await.at(&balancers[0].url);
        let cli = Cli::new(files.path("")).env("RUNNEL_URL", &ann.url).env("RUNNEL_TOKEN", ann.token());

        let guests = add_cloud(&ann, "guests", sandbox::Config { guests: true, ..Default::default() }).await;
        let host = text(&ann.succeeded(&apply(&ann, "host", "guests", 1).await).await, "subjectId");
        let sky = add_cloud(&ann, "sky", sandbox::Config::default()).await;
        ann.succeeded(&apply(&ann, "sample", "sky", 1).await).await;
        std::fs::write(files.path("one.yaml"), machines(1)).unwrap();
        let one_provision = census(&sky);
        let fleet = Self {
            processes,
            ann,
            cli,
            sky,
            one_provision,
            host,
            _guests: guests,
            _balancers: balancers,
            postgres,
            files,
        };
        fleet.clear_sky().await;
        fleet
    }

    /// Destroys every provision but `host`, and sees that nothing is left of them.
    pub async fn clear_sky(&self) {
        for provision in self.ann.list("/v1/provisions").await.iter().filter(|provision| provision["name"] != "host") {
            self.ann.succeeded(&self.ann.delete(&format!("/v1/provisions/{}", text(provision, "id"))).await.ok()).await;
        }
        eventually("the cloud is empty", async || self.sky.inventory().is_empty().then_some(())).await;
    }

    /// What a command prints on the machine of `host`.
    pub async fn on_host(&self, command: &str) -> String {
        self.cli.run(&["ssh", "host", "m1", "--", command]).await.ok().trim().to_owned()
    }

    /// `SIGINT` is Postgres's fast shutdown, and after `SIGQUIT` it has to recover as from a crash.
    pub async fn stop_postgres(&self, signal: Signal) {
        let file = self.files.path("postgres/data/postmaster.pid");
        let pid = std::fs::read_to_string(&file).unwrap().lines().next().unwrap().parse().unwrap();
        kill(Pid::from_raw(pid), signal).unwrap();
        eventually("Postgres has stopped", async || (!file.exists()).then_some(())).await;
    }

    pub async fn start_postgres(&self) {
        let postgres = self.postgres.clone();
        tokio::task::spawn_blocking(move || postgres.revive()).await.unwrap().unwrap();
    }

    /// How often the processes have logged these words.
    pub fn logged(&self, words: &str) -> usize {
        self.processes.iter().map(|process| process.log().matches(words).count()).sum()
    }
}

/// How many objects of each kind a cloud holds, whatever Runnel believes.
pub fn census(cloud: &Sandbox) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    cloud.inventory().iter().for_each(|item| *counts.entry(item.kind).or_default() += 1);
    counts
}
