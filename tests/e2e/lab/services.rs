//! The lab's optional services, which `openstack-lab install --with-services` installs.

use std::process::Command;

use openstack::Api;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::Lab;
use crate::contract::{self, Script};
use crate::harness::{Runnel, eventually, repository};
use crate::heat::Project;
use crate::provisioner::rig::{Cloud, Rig};
use crate::services::lives::lives_its_whole_life;
use crate::services::parts::{Extra, network};
use crate::services::{guards, policies};

/// Where guests reach this machine.
const HOST: &str = "198.18.255.254";

fn with(service: &str) -> Lab {
    let lab = Lab::take();
    lab.run(&["services", service]);
    lab
}

async fn project(lab: &Lab, runnel: Runnel) -> Project {
    Project::new(runnel, &std::fs::read_to_string(lab.clouds_yaml()).unwrap(), "lab").await
}

macro_rules! service {
    ($name:ident, $($extra:ident),*) => {
        mod $name {
            use super::*;

            #[tokio::test]
            #[ignore = "needs the lab's optional services"]
            async fn keeps_the_contract() {
                let lab = with(stringify!($name));
                Script::run(lab.login("demo"), lab.login("admin"), contract::services::$name).await;
                lab.assert_no_leftovers();
            }

            #[tokio::test]
            #[ignore = "needs the lab's optional services"]
            async fn its_kinds_live_their_whole_lives() {
                $(lives_its_whole_life(Cloud::Lab(with(stringify!($name))), Extra::$extra).await;)*
            }
        }
    };
}

service!(octavia, Balancer);
service!(designate, Dns);
service!(swift, Containers);
service!(manila, Shares);
service!(barbican, Secrets);
service!(trunks, Trunks, Qos);

#[tokio::test]
#[ignore = "needs the lab"]
async fn images_groups_and_domains_live_their_whole_lives() {
    for extra in [Extra::Images, Extra::Groups] {
        lives_its_whole_life(Cloud::Lab(Lab::take()), extra).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab's optional services"]
async fn swift_keeps_a_container_with_objects_unless_it_is_purged() {
    guards::a_container_with_objects_goes_only_if_purged(Cloud::Lab(with("swift"))).await;
}

#[tokio::test]
#[ignore = "needs the lab's optional services"]
async fn octavia_is_locked_no_more_often_for_fifty_members_than_for_five() {
    let rig = Rig::start(Cloud::Lab(with("octavia")), "demo").await;
    let (many, few) = (guards::locks_taken(&rig, 50).await, guards::locks_taken(&rig, 5).await);
    println!("writes to make and to destroy: {many:?} for fifty members, {few:?} for five");
    assert_eq!(many, few);
}

#[tokio::test]
#[ignore = "needs the lab's optional services"]
async fn octavias_pool_stays_in_step_with_a_group_through_kills() {
    let lab = with("octavia");
    let mut project = project(&lab, Runnel::start_with(&[("RUNNEL_LEASE_SECONDS", "5")]).await).await;
    policies::a_group_and_its_pool_stay_in_step_through_kills(&mut project, &Cloud::Lab(lab)).await;
}

#[tokio::test]
#[ignore = "needs the lab and Heat's agents"]
async fn heats_own_agents_run_a_deployment_whose_output_names_a_volume() {
    let archive = Command::new(repository("tests/lab/heat-agents")).output().unwrap();
    assert!(archive.status.success(), "{}", String::from_utf8_lossy(&archive.stderr));
    let archive = std::fs::read(String::from_utf8(archive.stdout).unwrap().trim()).unwrap();
    let lab = Lab::with_guests();
    let free = async || TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
    let (port, files) = (free().await, free().await);
    let runnel = Runnel::start_with(&[("RUNNEL_PUBLIC_URL", &format!("http://{HOST}:{port}"))]).await;
    let mut project = project(&lab, runnel).await;
    project.furnish().await;

    // The host's address exists once a guest does.
    let bind = async |port| eventually("the bridge is up", async || TcpListener::bind((HOST, port)).await.ok()).await;
    let serve = async {
        let (mut guest, _) = bind(files).await.accept().await.unwrap();
        guest.write_all(&archive).await.unwrap();
        drop(guest);
        let (relay, gateway) = (bind(port).await, project.runnel.url.trim_start_matches("http://"));
        loop {
            let (mut guest, mut gateway) =
                (relay.accept().await.unwrap().0, TcpStream::connect(gateway).await.unwrap());
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut guest, &mut gateway).await });
        }
    };
    let life = async {
        for (word, name) in [("one", "CREATE-one"), ("two", "UPDATE-two")] {
            let parameters = json!({"word": word, "agents": format!("/dev/tcp/{HOST}/{files}")});
            let outputs = project.apply_text("shop", include_str!("deployed.yaml"), parameters).await.unwrap();
            assert_eq!(outputs["said"], format!("running {word}\n"));
            let volumes = lab.client("demo").list(Api::Volume, "volumes/detail", "volumes", &[]).await.unwrap();
            assert_eq!(volumes[0]["name"], name);
        }
        project.destroy("shop").await;
    };
    tokio::select! {
        () = life => {}
        never = serve => never,
    }
    project.destroy("surroundings").await;
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_multi_attach_volume_is_on_two_servers_at_once() {
    let lab = Lab::take();
    let (admin, specs) = (lab.client("admin"), json!({"multiattach": "<is> True"}));
    let shared = json!({"volume_type": {"name": "shared", "extra_specs": specs}});
    admin.post(Api::Volume, "types", &shared).await.unwrap();
    let rig = Rig::start(Cloud::Lab(lab), "demo").await;
    let mut resources = network();
    resources["disk"] = json!({"kind": "volume", "size": 1, "volume_type": "shared"});
    for name in ["one", "two"] {
        let (port, server) = (format!("{name}-port"), format!("@{name}"));
        resources[name] =
            json!({"kind": "server", "flavor": "m1.small", "image": "debian-12", "ports": [format!("@{port}")]});
        resources[port] = json!({"kind": "port", "fixed_ips": [{"subnet_id": "@subnet"}]});
        resources[format!("on-{name}")] =
            json!({"kind": "volume_attachment", "server_id": server, "volume_id": "@disk"});
    }
    rig.apply(&resources).await;
    assert_eq!(rig.object(Api::Volume, "volumes", "disk").await["attachments"].as_array().unwrap().len(), 2);
    rig.assert_settled(&resources).await;
    rig.destroy().await;
    assert!(rig.leftovers().iter().all(|it| it.ends_with(" shared")), "{:?}", rig.leftovers());
}
