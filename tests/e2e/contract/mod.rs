//! What Runnel relies on OpenStack to do. The same scripts run on the sandbox here and on the real thing in
//! `lab::contract`, so the two cannot drift apart.

pub mod compute;
pub mod identity;
pub mod network;
pub mod newest;
mod script;
pub mod services;
pub mod volume;

use openstack::config::{Source, import};
use sandbox::{Config, Sandbox};

pub use self::script::Script;

async fn holds(part: impl AsyncFnOnce(&mut Script)) {
    let sandbox = Sandbox::start(Config::default()).unwrap();
    let text = sandbox.clouds_yaml();
    let login = |entry| import(Source { name: "clouds.yaml", text: &text }, None, Some(entry)).unwrap().login;
    Script::run(login("sandbox-demo"), login("sandbox-admin"), part).await;
    assert_eq!(sandbox.inventory(), []);
}

#[tokio::test]
async fn the_sandbox_answers_as_keystone() {
    holds(identity::records).await;
}

#[tokio::test]
async fn the_sandbox_answers_as_neutron() {
    holds(network::addressing).await;
    holds(network::routing).await;
    holds(network::firewall).await;
    holds(network::tags).await;
}

#[tokio::test]
async fn the_sandbox_answers_as_nova_and_glance() {
    holds(compute::servers).await;
}

#[tokio::test]
async fn the_sandbox_answers_as_cinder() {
    holds(volume::volumes).await;
    holds(volume::deletion_with_a_server).await;
}

#[tokio::test]
async fn the_sandbox_answers_as_the_optional_services() {
    holds(services::octavia).await;
    holds(services::designate).await;
    holds(services::swift).await;
    holds(services::manila).await;
    holds(services::barbican).await;
    holds(services::trunks).await;
}
