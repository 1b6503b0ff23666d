//! Networks, firewalls and logins.

use shared_models::Login;
use topology::Output;
use topology::workload::Endpoint;

use super::*;

fn pair() -> Topology {
    let mut topology = computes(&[("db", size(1, 1, 0), "debian"), ("web", size(1, 1, 0), "debian")]);
    let http = Endpoint { protocol: "tcp".into(), ports: Some((80, 80)), sources: vec!["0.0.0.0/0".into()] };
    topology.workload.computes["web"].endpoints.push(http);
    let value = Expr::attribute("web", "public_address");
    topology.outputs.insert("address".into(), Output { value, description: None });
    topology
}

#[test]
fn a_bare_machine_gets_all_that_it_needs_to_be_reached() {
    let planned =
        World::with_settings(json!({"sshSources": ["192.0.2.0/24"], "dnsServers": ["192.0.2.53"]})).plan(&pair());
    for kind in [Kind::Network, Kind::Subnet, Kind::Router, Kind::RouterInterface, Kind::KeyPair] {
        assert_eq!(planned.paths(kind).len(), 1, "{kind}");
    }
    assert_eq!(planned.paths(Kind::FloatingIp), ["db/floating-ip", "web/floating-ip"]);
    assert_eq!(planned.topology.outputs["address"].value, Expr::attribute("web/floating-ip", "floating_ip_address"));
    let rules = planned.value("runnel/firewall", "rules");
    let from_outside = rules.as_array().unwrap().iter().filter(|rule| rule.get("remote_ip_prefix").is_some());
    let ssh = json!({
        "direction": "ingress", "protocol": "tcp", "remote_ip_prefix": "192.0.2.0/24", "port_range_min": 22, "port_range_max": 22,
    });
    assert_eq!(from_outside.collect::<Vec<_>>(), [&ssh]);
    let groups = |port: &str| planned.topology.resources[port].attributes["security_groups"].references();
    assert_eq!(groups("db/port"), ["runnel/firewall"]);
    assert_eq!(groups("web/port"), ["runnel/firewall", "runnel/endpoints/web"]);
    let address = planned.summary.resources.iter().find(|resource| resource.path == "web/floating-ip").unwrap();
    assert!(address.depends_on.contains(&"runnel/subnet/interface".to_owned()));
    assert_eq!(planned.warnings(), "");
}

#[test]
fn an_existing_network_needs_no_router() {
    let mut world = World::with_settings(json!({"network": "campus"}));
    world.site.catalog.networks.retain(|network| !network.external);
    let planned = world.plan(&pair());
    assert!([Kind::Network, Kind::Router, Kind::FloatingIp].iter().all(|kind| planned.paths(*kind).is_empty()));
    assert_eq!(planned.value("web/port", "network_id"), "id-campus");
    assert_eq!(planned.warnings(), "");

    world.site.catalog.networks[0].unfiltered = true;
    let planned = world.plan(&pair());
    assert!(planned.paths(Kind::SecurityGroup).is_empty());
    assert_says(&planned.warnings(), "no security group protects db, web");
}

#[test]
fn one_floating_address_goes_to_the_public_machine_and_stays_put() {
    let mut topology = pair();
    topology.workload.site.insert("floatingIps".into(), "one".into());
    assert_eq!(World::new().plan(&topology).paths(Kind::FloatingIp), ["web/floating-ip"]);

    let mut world = World::with_settings(json!({"floatingIps": "one"}));
    world.apply(&computes(&[("b", size(1, 1, 0), "")]));
    let planned = world.plan(&computes(&[("a", size(1, 1, 0), ""), ("b", size(1, 1, 0), "")]));
    assert_eq!(planned.paths(Kind::FloatingIp), ["b/floating-ip"]);
}

#[test]
fn settings_that_the_cloud_cannot_meet_are_refused() {
    for (settings, words) in [
        (json!({"network": "campos"}), "did you mean `campus`?"),
        (json!({"externalNetwork": "campus"}), "has no external network `campus`"),
        (json!({"cidr": "10.0.0.0/30"}), "too small for 2 machines"),
        (json!({"zone": "mars"}), "has no zone `mars`"),
    ] {
        assert_says(&World::with_settings(settings).refusal(&pair()), words);
    }
}

#[test]
fn the_clouds_zone_is_for_new_servers_and_the_templates_for_all() {
    let effect = |planned: &Planned| planned.topology.resources["web"].effects.get("availability_zone").copied();
    let planned = World::with_settings(json!({"zone": "nova"})).plan(&pair());
    assert_eq!(
        (planned.value("web", "availability_zone"), effect(&planned)),
        (json!("nova"), Some(topology::Effect::Ignored))
    );
    let mut topology = pair();
    topology.workload.site.insert("zone".into(), "nova".into());
    let planned = World::new().plan(&topology);
    assert_eq!((planned.value("web", "availability_zone"), effect(&planned)), (json!("nova"), None));
}

#[test]
fn a_second_external_network_needs_a_choice_only_of_new_provisions() {
    let mut world = World::new();
    let first = world.apply(&pair());
    world.site.catalog.networks.insert(0, network("other", true));
    assert_eq!(world.plan(&pair()).bytes(), first.bytes());
    world.previous = None;
    assert_says(&world.refusal(&pair()), "several external networks");
}

#[test]
fn what_cannot_be_reached_is_warned_of() {
    let warnings = World::with_settings(json!({"floatingIps": "none"})).plan(&pair()).warnings();
    assert_says(&warnings, "could not log in to db, web: the network is private");
    assert_says(&warnings, "the public endpoints of web cannot be reached");

    let mut topology = server("m1.small", "debian-12");
    let rules = json!([{"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}]);
    topology.resources.insert("group".into(), Resource::new(Kind::SecurityGroup).with("rules", rules));
    topology
        .resources
        .get_mut("web")
        .unwrap()
        .attributes
        .insert("security_groups".into(), vec![Expr::id_of("group")].into());
    topology
        .resources
        .insert("wait".into(), Resource::new(Kind::WaitCondition).with("handle", "x").with("timeout", 9_u64));
    let warnings = World::new().plan(&topology).warnings();
    assert_says(&warnings, "Runnel has no key that is installed there");
    assert_says(&warnings, "no security group rule admits TCP port 22");
    assert_says(&warnings, "`--public-url`");
}

#[test]
fn logins_are_overridden_without_touching_the_server_and_are_kept() {
    let topology = server("m1.small", "debian-12");
    let mut world = World::new();
    let plain = world.apply(&topology);
    let for_all = Login { user: Some("all".into()), key_pair: Some("mine".into()), ..Login::default() };
    let for_web = Login { user: Some("ops".into()), port: Some(2222), ..Login::default() };
    world.request.logins = [("*".into(), for_all), ("web".into(), for_web)].into();
    let changed = world.apply(&topology);
    let web = &changed.topology.machines["web"];
    assert_eq!((web.user.as_deref(), web.key_pair.as_deref(), web.port), (Some("ops"), Some("mine"), Some(2222)));
    assert_eq!(changed.topology.resources, plain.topology.resources);
    assert_eq!(changed.warnings(), "");

    world.request.logins.clear();
    assert_eq!(world.apply(&topology).bytes(), changed.bytes());
    world.request.logins = [("web".into(), Login::default())].into();
    assert_eq!(world.plan(&topology).topology.machines["web"].user.as_deref(), Some("all"));
    world.request.logins = [("wbe".into(), Login { port: Some(1), ..Login::default() })].into();
    assert_says(&world.refusal(&topology), "`wbe`, which is not a machine");
}
