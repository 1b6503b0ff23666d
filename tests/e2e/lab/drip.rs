//! DRIP's two call sequences on real OpenStack and real guests, and revision B's routes on a real Swarm.

use serde_json::{Value, json};

use super::{GUEST_CIDR, Lab};
use crate::drip::files::{LINKED, LINKED_PARTS};
use crate::drip::sequences::{clean_up, version_0, version_1};
use crate::drip::{each, openstack};
use crate::harness::Runnel;

/// The image is named after the guest's own loopback, so that no registry is asked about it.
const LOAD_IMAGE: &str = "docker load -qi /opt/images/busybox.tar; docker tag lab/busybox:1 localhost:1/busybox:1";
const COMPOSE: &str = "
version: '3.8'
services:
  nap: {image: 'localhost:1/busybox:1', command: sleep 999, deploy: {endpoint_mode: dnsrr}}
";

fn credentials(lab: &Lab, site: Value) -> Value {
    let login = lab.login("demo");
    openstack(&login.auth_url, &login.password.unwrap(), site)
}

/// Every guest is Debian whatever its image, so the login user must be that of Debian.
fn with_guests() -> Value {
    json!({"cidr": GUEST_CIDR, "systems": {"default": {"image": "debian-12"}}})
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn version_1_from_register_to_nothing_left() {
    let (lab, runnel) = (Lab::with_guests(), Runnel::start().await);
    version_1(&runnel, credentials(&lab, with_guests())).await;
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn version_0_forms_a_swarm_whose_services_scale() {
    let (lab, runnel) = (Lab::with_guests(), Runnel::start().await);
    let (user, provision) = version_0(&runnel, credentials(&lab, with_guests()), LOAD_IMAGE).await;

    let compose = user.send("deployer/configuration/post", COMPOSE).await.id();
    let request = json!({"provisionID": provision, "managerType": "swarm", "configurationID": compose});
    let id = user.post("deployer/deploy", request).await.id();
    assert_eq!(user.get(&format!("deployer/{id}/service_names")).await.ok(), json!(["nap"]));
    let scale = json!({"scaleTargetID": id, "scaleTargetName": "nap", "numOfInstances": 2});
    assert_eq!(user.post("deployer/scale", scale).await.id(), id);
    let status = user.get(&format!("deployer/{id}/container_status?service_name=nap")).await.ok();
    let service = &status["managerInfo"]["services_info"][0];
    assert_eq!((&service["name"], &service["running"]), (&json!(format!("{compose}_nap")), &json!(2)));
    assert_eq!(status["configurationID"], compose);
    user.get(&format!("deployer/{id}/container_status?service_name=other")).await.failed(404);

    clean_up(&runnel, &user, "test").await;
    lab.assert_no_leftovers();
}

/// It has no guests, and nothing connects to the plan's addresses.
#[tokio::test]
#[ignore = "needs the lab"]
async fn an_uploaded_plan_gets_its_addresses_and_scales() {
    let (lab, runnel) = (Lab::take(), Runnel::start().await);
    let (native, ann) = (runnel.user("ann").await, crate::drip::Drip::new(&runnel, "ann"));
    let site = json!({"systems": {"ubuntu 16.04": {"image": "ubuntu-22.04"}}});
    let cloud = ann.post("credentials/cloud", credentials(&lab, site)).await.id();
    let plan = ann.send("planner/post/egi", LINKED).await.id();
    for (name, text) in LINKED_PARTS {
        ann.send(&format!("planner/post/1/{name}/{plan}"), text).await.id();
    }
    let id = ann.post("provisioner/provision", json!({"planID": plan, "cloudCredentialsIDs": [cloud]})).await.id();
    ann.post("provisioner/scale", json!({"scaleTargetID": id, "scaleTargetName": "edge", "numOfInstances": 2}))
        .await
        .id();
    let machines = &native.get(&format!("/v1/provisions/{id}")).await.ok()["deployParameters"];
    assert_eq!(
        (each(machines, "flavor"), &machines[3]["fixedAddresses"]),
        (vec![json!("m1.medium"); 4], &json!(["192.168.40.2"]))
    );
    clean_up(&runnel, &ann, "ann").await;
    lab.assert_no_leftovers();
}
