//! A small cluster's life on real OpenStack, with Runnel's own commands alone.

use super::Lab;
use super::deployer::on_the_lab;
use crate::harness::{Runnel, eventually, text};

const CLUSTER: &str = "heat_template_version: 2018-08-31
resources:
  lan: {type: OS::Neutron::Net}
  range: {type: OS::Neutron::Subnet, properties: {network: {get_resource: lan}, cidr: 198.18.128.0/24}}
  key: {type: OS::Nova::KeyPair, properties: {name: cluster, public_key: {get_param: 'Runnel::PublicKey'}}}
  home: {type: OS::Cinder::Volume, deletion_policy: Retain, properties: {size: 1}}
  login:
    type: OS::Nova::Server
    properties: &machine
      image: debian-12
      flavor: m1.small
      key_name: {get_resource: key}
      networks: [{subnet: {get_resource: range}}]
      user_data_format: RAW
  plug:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: login}, volume_id: {get_resource: home}}
  workers:
    type: OS::Heat::ResourceGroup
    properties: {count: 3, resource_def: {type: OS::Nova::Server, properties: *machine}}
";

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_cluster_is_shelved_started_mended_renamed_and_expires_and_keeps_its_volume() {
    let lab = Lab::with_guests();
    let runnel = Runnel::start().await;
    let cli = on_the_lab(&runnel, &lab).await;
    let run = async |command: &str| cli.run(&Vec::from_iter(command.split(' '))).await;
    let id = async |path: &str| {
        let shown = run("show c --json").await.json();
        text(shown["resources"].as_array().unwrap().iter().find(|it| it["path"] == path).unwrap(), "resourceId")
    };
    let power = async || {
        let shown = run("show c --json").await.json();
        let line = |it| format!("{} {}", text(it, "name"), text(it, "actual"));
        Vec::from_iter(shown["power"].as_array().unwrap().iter().map(line))
    };
    let on = async |machine: &str, command: &str| cli.run(&["ssh", "c", machine, "--", command]).await;
    let once_up = async |machine: &str, command: &str| {
        eventually(command, async || Some(on(machine, command).await).filter(|ran| ran.code == Some(0))).await.stdout
    };
    // A guest shares the host's kernel, so its boot is told by when its first process began.
    let boot = "cut -d' ' -f22 /proc/1/stat";

    runnel.write("app.yaml", CLUSTER);
    run("apply c app.yaml --yes").await.ok();
    let volume = id("home").await;
    for machine in ["login", "workers/0", "workers/1", "workers/2"] {
        once_up(machine, &format!("echo {machine} >name && sync")).await;
    }

    let first_boot = once_up("login", boot).await;
    run("stop c --shelve").await.ok();
    run("drift c --repair").await.ok();
    assert_eq!(power().await, ["login shelved", "workers/0 shelved", "workers/1 shelved", "workers/2 shelved"]);
    assert!(run("console c login").await.failed(1).contains("has no console"));
    eventually("the guest is off", async || (on("login", "true").await.code == Some(255)).then_some(())).await;
    assert!(run("start c").await.ok().starts_with("c is ready."));
    assert_eq!(once_up("login", "cat name").await, "login\n");
    let second_boot = once_up("login", boot).await;
    assert_ne!(second_boot, first_boot);
    assert_eq!(run("console c login --lines 1").await.ok().lines().count(), 1);
    run("reboot c login").await.ok();
    eventually("it has rebooted", async || (once_up("login", boot).await != second_boot).then_some(())).await;
    run("stop c workers/2").await.ok();
    assert_eq!(power().await[3], "workers/2 stopped");
    run("start c workers/2").await.ok();

    run("apply c app.yaml --replace workers/0 --yes --allow-data-loss=workers/0").await.ok();
    once_up("workers/0", "test ! -e name").await;
    run("scale c workers 2 --remove workers/1 --yes").await.ok();
    assert_eq!(power().await, ["login running", "workers/0 running", "workers/2 running"]);
    assert_eq!(once_up("workers/2", "cat name").await, "workers/2\n");
    assert_eq!(id("home").await, volume);

    runnel.write("app.yaml", CLUSTER.replace("home", "data").replace("workers", "pool").replace("lan", "net"));
    run("apply c app.yaml --move home=data --move workers=pool --move lan=net --yes").await.ok();
    assert_eq!(id("data").await, volume);
    assert_eq!(once_up("pool/2", "cat name").await, "workers/2\n");
    run("plan c app.yaml --exit-code").await.ok();

    run("expire c --in 2s").await.ok();
    eventually("it is shelved", async || {
        (power().await == ["login shelved", "pool/0 shelved", "pool/2 shelved"]).then_some(())
    })
    .await;
    assert_eq!(id("data").await, volume);
    run("expire c --in 2s --then destroy --yes").await.ok();
    eventually("it is destroyed", async || (run("show c").await.code == Some(1)).then_some(())).await;
    assert_eq!(text(&run("list retained --json").await.json()["items"][0], "resourceId"), volume);
    assert_eq!(Vec::from_iter(lab.leftovers().into_iter().map(|[_, id, _]| id)), [volume]);
}
