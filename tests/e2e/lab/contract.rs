//! The contract suite, on real OpenStack.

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
}
