//! The contract suite, on real OpenStack.

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use super::Lab;
use crate::contract::{Script, compute, identity, network, volume};

async fn holds(part: impl AsyncFnOnce(&mut Script)) {
    let lab = Lab::take();
    Script::run(lab.login("demo"), lab.login("admin"), part).await;
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn keystone_keeps_the_contract() {
    holds(identity::records).await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn neutron_keeps_the_contract() {
    holds(network::addressing).await;
    holds(network::routing).await;
    holds(network::firewall).await;
    holds(network::tags).await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn nova_and_glance_keep_the_contract() {
    holds(compute::servers).await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn cinder_keeps_the_contract() {
    holds(volume::volumes).await;
    holds(volume::deletion_with_a_server).await;
}

#[test]
#[ignore = "needs the standard client, which the lab installs"]
fn the_standard_client_reads_the_sandbox() {
    let sandbox = Sandbox::start(Config::default()).unwrap();
    let images = sandbox.call("demo", "GET", "/image/v2/images", Value::Null).unwrap();
    let server = json!({"name": "web", "flavorRef": "2", "imageRef": images["images"][0]["id"], "networks": "none"});
    sandbox.call("demo", "POST", "/compute/v2.1/servers", json!({"server": server})).unwrap();
    let clouds = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&clouds, sandbox.clouds_yaml()).unwrap();
    for (kind, name) in [("server", "web"), ("network", "public")] {
        let mut client = std::process::Command::new("/usr/bin/openstack");
        client.env_clear().env("OS_CLIENT_CONFIG_FILE", clouds.path()).env("OS_CLOUD", "sandbox-demo");
        let output = client.args([kind, "list", "-f", "value", "-c", "Name"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), name, "{}", String::from_utf8_lossy(&output.stderr));
    }
}
