//! The whole job on real OpenStack, and the deployer's scenarios on real guests.

use std::process::Command;

use openstack::Api;
use serde_json::json;

use super::{GUEST_CIDR, Lab};
use crate::deploying::{Machines, Rig, cluster, failures, playbooks, scripts};
use crate::harness::{Cli, Runnel, eventually, repository, text};

pub fn example(path: &str) -> String {
    repository(&format!("examples/{path}")).to_str().unwrap().to_owned()
}

/// The command line of a user who has the lab as their cloud, with a network whose addresses the guests hold.
pub async fn on_the_lab(runnel: &Runnel, lab: &Lab) -> Cli {
    let cli = runnel.cli(&runnel.user("ann").await);
    add_the_lab(&cli, lab).await;
    cli
}

async fn add_the_lab(cli: &Cli, lab: &Lab) {
    cli.run(&["cloud", "add", "lab", "--from", &lab.clouds_yaml(), "--entry", "lab-demo", "--cidr", GUEST_CIDR])
        .await
        .ok();
}

/// The body at `url`, once it answers.
pub async fn fetch(url: &str) -> String {
    let client = reqwest::Client::builder().no_proxy().timeout(std::time::Duration::from_secs(5)).build().unwrap();
    eventually(url, async || client.get(url).send().await.ok()?.error_for_status().ok()?.text().await.ok()).await
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn three_machines_from_cloud_add_to_destroy() {
    let lab = Lab::with_guests();
    let runnel = Runnel::start_separately(&[]).await;
    let cli = on_the_lab(&runnel, &lab).await;
    let template = example("three-machines/template.yaml");
    cli.run(&["apply", "trio", &template, "--cloud", "lab", "--yes"]).await.ok();
    cli.run(&["deploy", "trio", "--playbook", &example("three-machines/playbook.yaml")]).await.ok();
    let database = text(&cli.run(&["outputs", "trio", "--json"]).await.json(), "database_address");
    for machine in ["web", "worker", "database"] {
        let seen = cli.run(&["ssh", "trio", machine, "--", "cat /etc/motd"]).await.ok();
        assert_eq!(seen, format!("This is {machine} of trio. The database is at {database}.\n"));
    }
    cli.run(&["destroy", "trio", "--yes"]).await.ok();
    lab.assert_no_leftovers();

    // The same example on a network that exists, and has no router.
    lab.run(&["guests", "off"]);
    let cloud = lab.client("demo");
    let network = cloud.post(Api::Network, "networks", &json!({"network": {"name": "campus"}})).await.unwrap();
    let network = text(&network["network"], "id");
    let subnet = json!({"subnet": {"network_id": network, "cidr": GUEST_CIDR, "ip_version": 4}});
    cloud.post(Api::Network, "subnets", &subnet).await.unwrap();
    let before = lab.leftovers();
    cli.run(&["cloud", "set", "lab", "--network", "campus"]).await.ok();
    cli.run(&["apply", "trio", &template, "--cloud", "lab", "--yes"]).await.ok();
    let count = |kind: &str| lab.leftovers().iter().filter(|[found, ..]| found.contains(kind)).count();
    assert_eq!((count("server"), count("router"), count("floating")), (3, 0, 0), "{:#?}", lab.leftovers());
    cli.run(&["destroy", "trio", "--yes"]).await.ok();
    assert_eq!(lab.leftovers(), before);
    cloud.delete(Api::Network, &format!("networks/{network}")).await.unwrap();
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn two_tiers_come_up_behind_one_address_though_the_cli_is_killed() {
    let lab = Lab::with_guests();
    let runnel = Runnel::start().await;
    let cli = on_the_lab(&runnel, &lab).await;
    let client = runnel.processes[0].log_in("ann", crate::harness::PASSWORD).await;
    let mut up = cli.command(&["up", "shop", &example("two-tier/template.yaml"), "--cloud", "lab"]).spawn().unwrap();
    eventually("the apply has begun", async || client.list("/v1/provisions").await.pop()).await;
    up.kill().await.unwrap();
    let operations = client.list("/v1/operations").await;
    client.succeeded(operations.iter().find(|operation| operation["kind"] == "up").unwrap()).await;

    assert_eq!(lab.leftovers().iter().filter(|[kind, ..]| kind.contains("floating")).count(), 1);
    let url = text(&cli.run(&["outputs", "shop", "--json"]).await.json(), "url");
    assert_eq!(fetch(&url).await, "Today's special: soup\n");
    let destroyed = cli.run(&["destroy", "shop", "--yes"]).await;
    let stopped = |node: &str| destroyed.stderr.find(&format!("{node} stop succeeded")).expect(&destroyed.stderr);
    assert!(stopped("front") < stopped("menu"));
    destroyed.ok();
    lab.assert_no_leftovers();
}

/// The lab's own servers, which no test cuts off.
struct Servers;

impl Machines for Servers {
    fn cut_off_b(&self) {
        panic!("a scenario that cuts a machine off runs on registered guests");
    }
}

/// A Runnel whose user has the lab as their one cloud, and no provision yet.
pub async fn rig_on(lab: &Lab) -> Rig {
    let rig = Rig::new(Box::new(Servers)).await;
    add_the_lab(&rig.cli, lab).await;
    rig
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn hosts_files_follow_the_machines() {
    let lab = Lab::with_guests();
    let (rig, cloud) = (rig_on(&lab).await, lab.client("demo"));
    // Whatever its image, a guest has the one user.
    cluster::hosts_files_follow_the_machines(&rig, "debian", async |kind, id| {
        let (api, collection) =
            if kind == "server" { (Api::Compute, "servers") } else { (Api::Network, "floatingips") };
        let path = format!("{collection}/{id}");
        cloud.delete(api, &path).await.unwrap();
        eventually("it has gone", async || cloud.get(api, &path).await.err()).await;
    })
    .await;
    rig.cli.run(&["destroy", "p", "--yes"]).await.ok();
    let [[kind, volume, _]] = &lab.leftovers()[..] else { panic!("only the data is retained: {:#?}", lab.leftovers()) };
    assert!(kind.contains("volume"), "{kind} {volume}");
}

/// Two guests that OpenStack knows nothing of, and their ids.
struct Guests([String; 2]);

fn shell(script: &str, arguments: &[&str]) -> bool {
    let mut command = Command::new("sh");
    command.args(["-ec", script, "sh"]).args(arguments).env("LAB", repository("tests/lab/guest-lab"));
    command.status().unwrap().success()
}

impl Machines for Guests {
    fn cut_off_b(&self) {
        assert!(shell(r#""$LAB" down "$1""#, &[&self.0[1]]));
    }
}

impl Drop for Guests {
    fn drop(&mut self) {
        shell(r#""$LAB" down "$1"; "$LAB" down "$2""#, &[&self.0[0], &self.0[1]]);
    }
}

/// Guests have no mirror to install sysbench from, so they get this machine's.
const BOOT: &str = r#"
"$LAB" up "$1" "$2"
"$LAB" address "$1" "$3"
sysbench=$(command -v sysbench)
tar -chP "$sysbench" $(ldd "$sysbench" | grep -o '/[^ ]*') | "$LAB" exec "$1" tar -xP --skip-old-files --keep-directory-symlink
"#;

#[tokio::test]
#[ignore = "needs the lab"]
async fn registered_guests_pass_the_deployers_scenarios() {
    let ids = ["a", "b"].map(|name| format!("registered-{name}"));
    let mut rig = Rig::new(Box::new(Guests(ids.clone()))).await;
    let key = text(&rig.cli.run(&["key", "add", "login", "--json"]).await.json()["publicKey"], "key");
    for (id, address) in ids.iter().zip(["198.18.250.71", "198.18.250.72"]) {
        rig.file("guest/hostname", id);
        rig.file("guest/authorized_keys", &key);
        let user_data = rig.file("guest/user-data", "#!/bin/sh\nsleep 5; touch /var/tmp/booted\n");
        assert!(shell(BOOT, &[id, user_data.trim_end_matches("/user-data"), address]));
    }
    let machines = ["a=debian@198.18.250.71", "b=debian@198.18.250.72"];
    rig.cli.run(&[&["register", "p", "--key", "login", "--role", "b=store"], &machines[..]].concat()).await.ok();
    rig.deploy(&["--script", &rig.file("booted.sh", "test -e /var/tmp/booted")]).await.0.ok();

    scripts::a_script_reports_each_host(&mut rig).await;
    playbooks::a_folder_runs_with_its_options(&mut rig).await;
    playbooks::secrets_appear_nowhere(&mut rig).await;
    playbooks::a_playbook_is_confined(&mut rig).await;
    playbooks::the_inventory_works_with_bare_ansible(&mut rig).await;
    playbooks::sysbench_becomes_a_benchmark(&mut rig).await;
    failures::a_failing_task_says_where(&mut rig).await;
    failures::a_cancel_ends_the_remote_work(&mut rig).await;
    failures::a_killed_deployer_resumes_only_what_is_repeatable(&mut rig).await;
    failures::a_changed_host_key_stops_the_run(&mut rig).await;
    failures::an_unreachable_host_hides_no_other(&mut rig).await;
    rig.cli.run(&["destroy", "p", "--yes"]).await.ok();
}
