//! What a plan learns from the cloud's catalog.

use super::*;
use crate::harness::text;

const SERVER: &str = "
heat_template_version: 2018-08-31
parameters: {image: {type: string}}
resources:
  lan: {type: OS::Neutron::Net}
  range: {type: OS::Neutron::Subnet, properties: {network: {get_resource: lan}, subnetpool: campus, prefixlen: 26}}
  box:
    type: OS::Nova::Server
    properties: {image: {get_param: image}, flavor: m1.small, networks: [{subnet: {get_resource: range}}]}
";

impl World {
    pub(super) fn add_flavor(&self, name: &str, vcpus: u32, ram_mib: u32, specs: Value) {
        let flavor = json!({"flavor": {"id": name, "name": name, "vcpus": vcpus, "ram": ram_mib, "disk": 100}});
        self.sandbox.call("admin", "POST", "/compute/v2.1/flavors", flavor).unwrap();
        let path = format!("/compute/v2.1/flavors/{name}/os-extra_specs");
        self.sandbox.call("admin", "POST", &path, json!({"extra_specs": specs})).unwrap();
    }
}

#[tokio::test]
async fn unlisted_images_and_a_subnet_pool_by_name_apply() {
    let world = World::start().await;
    let pool = json!({"subnetpool": {"name": "campus", "prefixes": ["10.88.0.0/16"], "shared": true}});
    world.sandbox.call("admin", "POST", "/network/v2.0/subnetpools", pool).unwrap();
    let hidden = world.sandbox.add_image("retired", "debian", "11");
    world.sandbox.edit_image("retired", json!({"os_hidden": true})).unwrap();
    world.sandbox.add_image("shared", "debian", "12");
    world.sandbox.edit_image("shared", json!({"visibility": "community"})).unwrap();

    assert_eq!(each(&world.plan(SERVER, json!({"parameters": {"image": "shared"}})).await.ok(), "image"), ["shared"]);
    assert_eq!(each(&world.plan(GROUP, json!({})).await.ok(), "image"), ["debian-12"]);
    world.apply(SERVER, json!({"parameters": {"image": hidden}})).await;
    assert_eq!(text(&world.sandbox.list("server")[0].json["image"], "id"), hidden);
    assert_eq!(world.sandbox.list("subnet")[0].json["cidr"], "10.88.0.0/26");

    let disk = format!("{SERVER}  disk: {{type: OS::Cinder::Volume, properties: {{size: 1, volume_type: fast}}}}");
    assert_says(
        &world.plan(&disk, json!({"parameters": {"image": hidden}})).await.refused(422),
        "no volume type `fast`",
    );
}

#[tokio::test]
async fn gpus_are_read_from_extra_specs_or_a_site_setting() {
    let world = World::start().await;
    world.add_flavor("g1.tiny", 1, 1024, json!({"pci_passthrough:alias": "t4:1"}));
    world.add_flavor("x1.large", 16, 1024, json!({}));
    let asking = |words: &str| GROUP.replace("mem_size:", &format!("{words}, mem_size:"));
    assert_eq!(each(&world.plan(GROUP, json!({})).await.ok(), "flavor"), ["m1.small"]);
    assert_eq!(each(&world.plan(&asking("num_gpus: 1"), json!({})).await.ok(), "flavor"), ["g1.tiny"]);
    assert_says(&world.plan(&asking("gpu_model: A100"), json!({})).await.refused(422), "GPUs of another model");
    world.cli.run(&["cloud", "set", "sim", "--gpu-flavor", "x1.*=2:A100"]).await.ok();
    assert_eq!(each(&world.plan(&asking("gpu_model: A100"), json!({})).await.ok(), "flavor"), ["x1.large"]);
}

#[tokio::test]
async fn a_flavor_without_a_host_gives_way_to_the_next_within_the_margin_and_the_budget() {
    let world = World::start().await;
    world.add_flavor("n1.small", 1, 1024, json!({}));
    world.sandbox.set_boot("m1.small", sandbox::Boot::Fail("No valid host was found.".into()));
    let fallbacks = async |more| each(&world.plan(GROUP, more).await.ok(), "fallbacks");
    assert_eq!(fallbacks(json!({})).await, [json!(["n1.small"])]);
    assert_eq!(fallbacks(json!({"fallbackMargin": 0})).await, [json!([])]);
    assert_eq!(fallbacks(json!({"budget": 1.75})).await, [json!([])]);

    let first = world.apply(GROUP, json!({})).await;
    let servers = world.sandbox.list("server");
    assert_eq!((servers.len(), &servers[0].json["status"]), (1, &json!("ACTIVE")));
    world.cli.run(&["drift", "app"]).await.ok();
    let second = world.apply(GROUP, json!({})).await;
    assert_eq!([each(&first, "flavor"), each(&second, "flavor")], [["m1.small"], ["n1.small"]]);
    assert_eq!(world.servers(), [servers[0].id.clone()]);
}

#[tokio::test]
async fn a_cloud_that_keeps_bound_ports_and_deleted_servers_is_left_empty() {
    let action_time = std::time::Duration::from_millis(300);
    let config = sandbox::Config { soft_delete: true, keeps_bound_ports: true, action_time, ..Default::default() };
    let world = World::of(Runnel::start().await, config).await;
    let lan = |name: &str, cidr: &str| format!("    {name}: {{type: Network, properties: {{cidr: {cidr}}}}}\n");
    let networks = lan("front", "10.1.0.0/24") + &lan("back", "10.2.0.0/24");
    world.apply(&format!("{GROUP}      requirements: [network: front, network: back]\n{networks}"), json!({})).await;
    let servers = world.servers();
    world.apply(&format!("{GROUP}      requirements: [network: front]\n{networks}"), json!({})).await;
    assert_eq!(world.servers(), servers);
    world.cli.run(&["destroy", "app", "--yes"]).await.ok();
    assert_eq!(world.sandbox.inventory(), []);
}
