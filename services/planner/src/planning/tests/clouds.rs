//! What today's clouds offer and refuse: GPUs, unlisted images, zones, and values that would fail in mid-apply.

use shared_models::{CatalogEntry, Gpus};
use topology::GpuNeed;

use super::*;
use crate::planning::gpu;

fn with_gpus() -> World {
    let mut world = World::new();
    for (name, vcpus, count, model) in [("g.a10", 1, 1, "a10"), ("g.a100", 8, 1, "a100"), ("g.a100x2", 2, 2, "a100")] {
        let gpus = Some(Gpus { count, vendor: None, model: Some(model.into()) });
        world.site.catalog.flavors.push(Flavor { gpus, ..flavor(name, vcpus, 1024, 5) });
    }
    world
}

fn asking(count: u32, vendor: Option<&str>, model: Option<&str>, name: Option<&str>) -> Topology {
    let gpus = Some(GpuNeed { count, vendor: vendor.map(Into::into), model: model.map(Into::into) });
    computes(&[("web", FlavorNeed { gpus, name: name.map(Into::into), ..FlavorNeed::default() }, "")])
}

fn hot(resources: &str) -> Topology {
    let bundle = template::Bundle::new("t.yaml", format!("heat_template_version: 2018-08-31\nresources:{resources}"));
    let reading = template::read(&bundle, &template::Options::default());
    assert!(reading.is_valid(), "{:?}", reading.diagnostics);
    reading.topology
}

#[test]
fn gpus_are_a_requirement_like_cores() {
    let world = with_gpus();
    assert_eq!(world.plan(&asking(1, None, None, None)).flavors(), ["g.a10"]);
    assert_eq!(world.plan(&asking(1, Some("NVIDIA"), Some("Tesla A100"), None)).flavors(), ["g.a100"]);
    assert_eq!(world.plan(&asking(2, None, None, None)).flavors(), ["g.a100x2"]);
    assert_eq!(world.plan(&asking(1, None, None, Some("*x2"))).flavors(), ["g.a100x2"]);
    assert_says(&world.refusal(&asking(1, Some("AMD"), None, None)), "GPUs of another vendor");
    assert_says(&world.refusal(&asking(1, None, None, Some("m1.large"))), "has no GPU");
}

#[test]
fn a_gpu_flavor_is_never_chosen_unasked_but_a_server_keeps_one() {
    let mut world = with_gpus();
    world.set_prices(json!({"currency": "EUR", "rates": {"core": 1, "ramGib": 1}}));
    let topology = computes(&[("web", size(1, 1, 0), "")]);
    assert_eq!(world.plan(&topology).flavors(), ["m1.small"]);

    let hidden = serde_json::from_value(json!({"g.*": {"count": 0}})).unwrap();
    let mut before = with_gpus();
    before.site.catalog.site.gpu_flavors = hidden;
    gpu::apply_settings(&mut before.site.catalog);
    assert_eq!(before.apply(&topology).flavors(), ["g.a10"]);
    world.previous = before.previous;
    assert_eq!(world.plan(&topology).flavors(), ["g.a10"]);
}

#[test]
fn hidden_images_work_by_id_and_community_ones_by_name_but_neither_is_chosen() {
    let mut world = World::new();
    let hidden = Image { hidden: true, ..image("retired", Some(("debian", "12")), 9) };
    let namesake = Image { id: "id-stranger".into(), ..image("debian-12", Some(("debian", "12")), 9) };
    world.site.catalog.unlisted_images = vec![hidden, namesake, image("shared", None, 9)];
    for (reference, id) in [("retired@9", "retired@9"), ("shared", "shared@9"), ("debian-12", "debian-12@4")] {
        assert_eq!(world.plan(&server("m1.small", reference)).value("web", "image"), id);
    }
    assert_says(&world.plan(&server("m1.small", "shared")).warnings(), "is a community image");
    assert_says(&world.refusal(&server("m1.small", "retired")), "has no image `retired`");
    assert_eq!(world.plan(&computes(&[("web", size(1, 1, 0), "debian")])).value("web", "image"), "debian-12@4");
}

#[test]
fn centos_stream_has_its_own_user_however_it_is_spelt() {
    for (name, tags, user) in [
        ("CentOS Stream 9", None, "cloud-user"),
        ("CentOS-Stream-GenericCloud-8", Some(("centos", "8")), "cloud-user"),
        ("centos_stream_10", None, "cloud-user"),
        ("CentOSStream9", None, "cloud-user"),
        ("base", Some(("centos", "9")), "cloud-user"),
        ("base", Some(("CentOS Stream", "9")), "cloud-user"),
        ("CentOS-7-x86_64-GenericCloud-2009", None, "centos"),
    ] {
        let found = crate::planning::image::login_user(&World::new().site, &image(name, tags, 1));
        assert_eq!(found.as_deref(), Some(user), "{name}");
    }
}

#[test]
fn a_boot_volume_is_made_in_its_servers_zone_if_cinder_has_that_and_is_never_moved() {
    let mut world = World::with_settings(json!({"zone": "nova"}));
    let topology = computes(&[("web", size(1, 1, 500), "")]);
    assert_eq!(world.plan(&topology).value("web/boot", "availability_zone"), Value::Null);
    world.site.catalog.volume_zones = vec!["nova".into()];
    let planned = world.plan(&topology);
    assert_eq!(planned.value("web/boot", "availability_zone"), "nova");
    assert_eq!(planned.topology.resources["web/boot"].effects["availability_zone"], topology::Effect::Ignored);
}

#[test]
fn a_new_subnet_without_name_servers_gets_a_warning() {
    let topology = computes(&[("web", size(1, 1, 0), "")]);
    let mut world = World::with_settings(json!({"dnsServers": []}));
    assert_says(&world.apply(&topology).warnings(), "runnel/subnet has no name servers");
    assert_eq!(world.plan(&topology).warnings(), "");
    assert_eq!(World::with_settings(json!({"dnsServers": ["192.0.2.53"]})).plan(&topology).warnings(), "");
}

#[test]
fn a_remote_range_on_ssh_closes_it_to_others_on_that_machine_alone() {
    let mut topology = computes(&[("gate", size(1, 1, 0), ""), ("web", size(1, 1, 0), "")]);
    let gate = &mut topology.workload.computes["gate"];
    let sources = vec!["192.0.2.0/24".to_owned()];
    gate.endpoints.push(topology::workload::Endpoint { protocol: "tcp".into(), ports: Some((22, 22)), sources });
    gate.restricts_ssh = true;
    let planned = World::new().plan(&topology);
    let groups = |port: &str| planned.topology.resources[port].attributes["security_groups"].references();
    assert_eq!(groups("gate/port"), ["runnel/firewall", "runnel/endpoints/gate"]);
    assert_eq!(groups("web/port"), ["runnel/firewall", "runnel/ssh"]);
    assert!(!planned.value("runnel/firewall", "rules").to_string().contains("0.0.0.0/0"));
}

#[test]
fn what_the_cloud_would_refuse_is_refused_in_the_plan() {
    let mut world = World::new();
    let entry = |name: &str| Some(vec![CatalogEntry { id: format!("id-{name}"), name: name.into() }]);
    let catalog = &mut world.site.catalog;
    (catalog.volume_types, catalog.subnet_pools, catalog.volume_zones) = (entry("ssd"), entry("v6"), vec!["a".into()]);
    let topology = hot("
  lan: {type: OS::Neutron::Net}
  range:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: lan}, cidr: 10.40.0.0/24, allocation_pools: [{start: 10.40.0.9, end: 10.41.0.9}]}
  six: {type: OS::Neutron::Subnet, properties: {network: {get_resource: lan}, ip_version: 6, subnetpool: campus}}
  port:
    type: OS::Neutron::Port
    properties: {network: {get_resource: lan}, fixed_ips: [{subnet: {get_resource: range}, ip_address: 10.9.0.5}]}
  outside: {type: OS::Neutron::FloatingIP, properties: {floating_network: campus, port_id: {get_resource: port}}}
  login: {type: OS::Nova::KeyPair, properties: {name: shop.example.org}}
  disk: {type: OS::Cinder::Volume, properties: {size: 1, volume_type: sdd, availability_zone: b}}
  box: {type: OS::Nova::Server, properties: {flavor: m1.small, image: debian-12, availability_zone: nowhere}}");
    let refusal = world.refusal(&topology);
    for words in [
        "is no part of 10.40.0.0/24",
        "has no subnet pool `campus`",
        "10.9.0.5 is outside 10.40.0.0/24",
        "`campus` is no external network",
        "no router joins `lan`",
        "`shop.example.org` is not",
        "has no volume type `sdd`; did you mean `ssd`?",
        "has no volume zone `b`",
        "has no zone `nowhere`",
    ] {
        assert_says(&refusal, words);
    }

    let topology = hot("
  lan: {type: OS::Neutron::Net}
  six: {type: OS::Neutron::Subnet, properties: {network: {get_resource: lan}, ip_version: 6, subnetpool: v6}}
  disk: {type: OS::Cinder::Volume, properties: {size: 1, volume_type: ssd}}");
    assert_eq!(world.apply(&topology).value("six", "subnetpool_id"), "id-v6");
    world.site.catalog.volume_types = entry("nvme");
    assert_says(&world.plan(&topology).warnings(), "`disk` exists, but could not be made again");
}
