//! Flavors, images, boot volumes and costs.

use super::*;
use crate::planning::compare::{Attempt, cheapest};

fn one(need: FlavorNeed, os: &str) -> Topology {
    computes(&[("web", need, os)])
}

#[test]
fn the_smallest_flavor_that_fits_is_taken() {
    let pinned = FlavorNeed { pinned: true, ..size(1, 1, 0) };
    for (need, flavor) in [
        (size(0, 0, 0), "m1.tiny"),
        (size(1, 0, 10), "m1.small"),
        (size(1, 1, 30), "m1.medium"),
        (size(3, 1, 0), "m1.large"),
        (size(1, 17, 0), "r1.large"),
        (pinned, "d1.large"),
    ] {
        assert_eq!(World::new().plan(&one(need, "debian")).value("web", "flavor"), flavor);
    }
}

#[test]
fn prices_and_exclusions_decide_between_flavors() {
    let mut world = World::with_settings(json!({"excludedFlavors": ["m1.x*"]}));
    let flavors = json!({"m1.medium": {"price": 3}, "m1.large": {"price": 2}, "m1.xlarge": {"price": 1}});
    world.set_prices(json!({"currency": "EUR", "billingSeconds": 60, "flavors": flavors}));
    let planned = world.plan(&one(size(2, 1, 0), "debian"));
    assert_eq!(planned.flavors(), ["m1.large"]);
    let cost = planned.summary.cost;
    assert_eq!((cost.per_hour, cost.unit.as_str(), cost.from_price_list), (120.0, "EUR", true));
    assert_says(
        &world.refusal(&one(size(8, 1, 0), "debian")),
        "m1.xlarge (8 vCPU, 16 GiB RAM, 160 GiB disk): excluded",
    );
}

#[test]
fn the_newest_image_that_fits_is_taken_with_its_user() {
    let mut world = World::new();
    world.site.catalog.images.push(Image { snapshot: true, ..image("backup", Some(("ubuntu", "22.04")), 20) });
    world
        .site
        .catalog
        .images
        .push(Image { architecture: Some("aarch64".into()), ..image("arm", Some(("debian", "12")), 21) });
    for (os, id, user) in [
        ("Ubuntu 22.04", "ubuntu-22.04@2", "ubuntu"),
        ("ubuntu", "ubuntu-24.04@3", "ubuntu"),
        ("debian 12.0", "debian-12@4", "debian"),
        ("", "debian-12@4", "debian"),
    ] {
        let planned = world.plan(&one(size(1, 1, 0), os));
        assert_eq!(planned.value("web", "image"), id);
        assert_eq!(planned.topology.machines["web"].user.as_deref(), Some(user));
        assert_eq!(planned.warnings(), "");
    }
}

#[test]
fn an_untagged_image_matches_by_name_with_a_warning() {
    let mut world = World::new();
    let names = ["Rocky-9.4-x86_64", "Rocky-19", "fedora-aarch64"];
    world.site.catalog.images.extend(names.iter().zip(5..).map(|(name, day)| image(name, None, day)));
    let planned = world.plan(&one(size(1, 1, 0), "rocky 9"));
    assert_eq!(planned.value("web", "image"), "Rocky-9.4-x86_64@5");
    assert_eq!(planned.topology.machines["web"].user.as_deref(), Some("rocky"));
    assert_says(&planned.warnings(), "matched by its name");
    assert_says(&world.refusal(&one(size(1, 1, 0), "arch")), "has no image of arch");
}

#[test]
fn every_miss_is_reported_with_the_nearest() {
    let refusal =
        World::new().refusal(&computes(&[("a", size(12, 1, 0), "debian"), ("b", size(1, 1, 0), "ubuntu 22.1")]));
    assert_says(&refusal, "the nearest are m1.xlarge (8 vCPU, 16 GiB RAM, 160 GiB disk): too few cores");
    assert_says(&refusal, "no image of ubuntu 22.1; the nearest are: ubuntu-22.04 (ubuntu 22.04)");
    let refusal = World::new().refusal(&server("m1.smal", "debain-12"));
    assert_says(&refusal, "did you mean `m1.small`?");
    assert_says(&refusal, "did you mean `debian-12`?");
}

#[test]
fn site_aliases_stand_in_for_names_and_systems() {
    let systems = json!({"centos 7": {"image": "debian-12", "user": "admin"}, "ami-1": {"image": "ubuntu-24.04"}});
    let world = World::with_settings(json!({"systems": systems, "flavorAliases": {"t2.small": "m1.small"}}));
    let planned = world.plan(&one(size(1, 1, 0), "CentOS 7"));
    assert_eq!(planned.value("web", "image"), "debian-12@4");
    assert_eq!(planned.topology.machines["web"].user.as_deref(), Some("admin"));
    let planned = world.plan(&server("t2.small", "ami-1"));
    assert_eq!([planned.value("web", "flavor"), planned.value("web", "image")], ["m1.small", "ubuntu-24.04@3"]);
}

#[test]
fn the_look_up_functions_follow_their_own_rules() {
    let mut world = World::new();
    world.site.catalog.images[1].updated_at = "2026-02-01T00:00:00Z".parse().unwrap();
    world.site.catalog.images.push(Image { public: false, ..image("mine", Some(("ubuntu", "22.04")), 31) });
    world.site.catalog.flavors.insert(0, flavor("first", 4, 8192, 999));
    let flavor = Expr::choose(Need::NearestFlavor(size(3, 5, 0)));
    let mut topology = server(flavor.clone(), Expr::choose(Need::PublicImage(system("UBUNTU 22.04"))));
    topology.outputs.insert("flavor".into(), topology::Output { value: Expr::List(vec![flavor]), description: None });
    let planned = world.plan(&topology);
    assert_eq!([planned.value("web", "flavor"), planned.value("web", "image")], ["first", "ubuntu-22.04-old@1"]);
    assert_eq!(planned.topology.outputs["flavor"].value.constant(), Some(json!(["first"])));
}

#[test]
fn a_retired_image_stays_on_its_servers_and_new_ones_get_its_successor() {
    for old in [one(size(1, 1, 0), "debian 12"), server("m1.small", "debian-12")] {
        let mut world = World::new();
        let first = world.apply(&old);
        world.site.catalog.images[3] = image("debian-12", Some(("debian", "12")), 9);
        assert_eq!(world.apply(&old).bytes(), first.bytes());

        let mut grown = old.clone();
        grown.resources.insert("more".into(), old.resources["web"].clone());
        let planned = world.plan(&grown);
        assert_eq!([planned.value("web", "image"), planned.value("more", "image")], ["debian-12@4", "debian-12@9"]);

        world.request.refresh_images = true;
        assert_eq!(world.plan(&old).value("web", "image"), "debian-12@9");
        world.request.refresh_images = false;
        world.previous.as_mut().unwrap().existing.clear();
        assert_eq!(world.plan(&old).value("web", "image"), "debian-12@9", "a server that was never made");
    }
}

#[test]
fn an_image_name_that_several_have_is_refused_with_their_ids() {
    let mut world = World::new();
    world.site.catalog.images.push(image("debian-12", None, 9));
    assert_says(&world.refusal(&server("m1.small", "debian-12")), "debian-12@4, debian-12@9");
}

#[test]
fn a_flavor_is_kept_while_it_is_large_enough() {
    let mut world = World::new();
    assert_eq!(world.apply(&one(size(4, 8, 0), "debian")).summary.cost.difference_per_hour, None);
    let smaller = one(size(1, 1, 0), "debian");
    let kept = world.plan(&smaller);
    assert_eq!((kept.flavors(), kept.summary.cost.difference_per_hour), (vec!["m1.large"], Some(0.0)));
    let grown = world.plan(&one(size(5, 8, 0), "debian"));
    assert_eq!((grown.flavors(), grown.summary.cost.difference_per_hour), (vec!["m1.xlarge"], Some(6.4)));

    world.site.catalog.flavors.retain(|flavor| flavor.name != "m1.large");
    assert_eq!(world.plan(&smaller).flavors(), ["m1.large"], "retired");
    world.request.reoptimise = true;
    assert_eq!(world.plan(&smaller).flavors(), ["m1.small"]);
}

#[test]
fn a_growing_machine_keeps_its_disk_unless_it_is_reoptimised() {
    let mut world = World::new();
    world.site.catalog.flavors.push(flavor("c1.large", 8, 8192, 40));
    world.apply(&one(size(4, 8, 0), "debian"));
    assert_eq!(world.plan(&one(size(8, 8, 0), "debian")).flavors(), ["m1.xlarge"]);

    world.request.reoptimise = true;
    assert_eq!(world.plan(&one(size(8, 8, 0), "debian")).flavors(), ["c1.large"]);
}

#[test]
fn too_little_disk_means_a_boot_volume_in_every_dialect() {
    let mut world = World::new();
    world.site.catalog.flavors.push(flavor("v1.huge", 16, 65536, 0));
    world.site.catalog.images[0].min_disk_gib = 25;
    for (topology, gib) in [
        (server("v1.huge", "debian-12"), 10),
        (server("m1.small", "ubuntu-22.04"), 25),
        (one(size(16, 1, 50), "debian"), 50),
        (one(size(1, 1, 500), "debian"), 500),
    ] {
        let planned = world.plan(&topology);
        assert_eq!(planned.value("web/boot", "size"), gib);
        assert!(planned.value("web/boot", "image").is_string() && planned.value("web", "image").is_null());
        assert_eq!(planned.topology.resources["web"].attributes["block_devices"].references(), ["web/boot"]);
        assert!(planned.topology.machines["web"].user.is_some());
        assert!(planned.summary.cost.items.iter().any(|item| item.path == "web/boot"));
    }
}

#[test]
fn a_boot_volume_outlives_a_change_of_flavor_and_never_shrinks() {
    let mut world = World::new();
    world.apply(&one(size(1, 1, 500), "debian"));
    let planned = world.plan(&one(size(4, 1, 20), "debian"));
    assert_eq!((planned.flavors(), planned.value("web/boot", "size")), (vec!["m1.large"], json!(500)));
}

#[test]
fn the_order_of_a_catalog_does_not_change_the_plan() {
    let topology = computes(&[("a", size(2, 2, 0), "ubuntu"), ("b", size(4, 8, 0), "")]);
    let mut world = World::new();
    let first = world.plan(&topology);
    world.site.catalog.flavors.reverse();
    world.site.catalog.images.reverse();
    assert_eq!(world.plan(&topology).bytes(), first.bytes());
}

#[test]
fn the_cheapest_cloud_that_fits_wins() {
    let attempt = |name: &str, rate: f64, change: fn(&mut Catalog)| {
        let mut world = World::new();
        world.site.name = name.into();
        world.set_prices(json!({"currency": "EUR", "rates": {"core": rate}}));
        change(&mut world.site.catalog);
        Attempt { cloud: name.into(), unit: "EUR".into(), outcome: world.try_plan(&one(size(2, 1, 0), "debian")) }
    };
    let attempts = vec![
        attempt("dear", 4.0, |_| {}),
        attempt("bare", 1.0, |catalog| catalog.images.clear()),
        attempt("full", 2.0, |catalog| {
            catalog.quotas.extend([("cores".into(), shared_models::Quota { used: 9, limit: Some(10) })])
        }),
        attempt("fair", 3.0, |_| {}),
    ];
    let (index, planned) = cheapest(attempts).unwrap();
    let comparison = &planned.summary.comparison;
    assert_eq!(index, 3);
    assert_eq!(comparison.iter().map(|cloud| cloud.cost).collect::<Vec<_>>(), [Some(8.0), None, None, Some(6.0)]);
    assert_says(comparison[2].reason.as_ref().unwrap(), "needs 2 cores, and the quota of `full` leaves 1");
}
