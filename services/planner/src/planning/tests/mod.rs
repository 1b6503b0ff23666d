//! Planning, tested as the pure function that it is.

mod choices;
mod clouds;
mod control_plane;
mod placement;
mod properties;
mod wiring;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use shared_models::{Catalog, CatalogNetwork, CloudId, Flavor, Image, PlanRequest, Prices, Severity, SiteSettings};
use topology::workload::Compute;
use topology::{Expr, FlavorNeed, ImageNeed, Kind, Machine, Need, Resource, Topology};

use super::choices::Previous;
use super::draft::Notes;
use super::reading::{Source, bare};
use super::site::Site;
use super::{Input, Planned, plan};

/// A cloud, a request and perhaps a provision that exists.
struct World {
    site: Site,
    request: PlanRequest,
    previous: Option<Previous>,
}

impl World {
    fn new() -> Self {
        let sizes = [
            ("m1.xlarge", 8, 16384, 160),
            ("m1.tiny", 1, 512, 1),
            ("m1.small", 1, 2048, 20),
            ("m1.medium", 2, 4096, 40),
            ("m1.large", 4, 8192, 80),
            ("r1.large", 4, 32768, 80),
        ];
        let mut flavors = sizes.map(|(name, vcpus, ram, disk)| flavor(name, vcpus, ram, disk)).to_vec();
        flavors.push(Flavor { pinned: true, ..flavor("d1.large", 4, 8192, 80) });
        let catalog = Catalog {
            flavors,
            images: vec![
                image("ubuntu-22.04", Some(("ubuntu", "22.04")), 2),
                image("ubuntu-22.04-old", Some(("ubuntu", "22.04")), 1),
                image("ubuntu-24.04", Some(("ubuntu", "24.04")), 3),
                image("debian-12", Some(("debian", "12")), 4),
            ],
            zones: vec!["nova".into()],
            networks: vec![network("public", true), network("campus", false)],
            site: SiteSettings { dns_servers: vec!["192.0.2.53".into()], ..SiteSettings::default() },
            ..Catalog::default()
        };
        let auth_url = "http://127.0.0.1:5000/v3".into();
        let site =
            Site { id: CloudId::generate(), name: "lab".into(), auth_url, username: None, catalog, price_list: None };
        Self { site, request: PlanRequest::default(), previous: None }
    }

    fn with_settings(settings: Value) -> Self {
        let mut world = Self::new();
        world.site.catalog.site = serde_json::from_value(settings).unwrap();
        world
    }

    fn set_prices(&mut self, prices: Value) {
        self.site.price_list = Some(serde_json::from_value::<Prices>(prices).unwrap());
    }

    fn try_plan(&self, topology: &Topology) -> Result<Planned, Vec<shared_models::Diagnostic>> {
        let reading = bare(topology.clone(), Notes::new("app.yaml", Vec::new()));
        let source = Source {
            entry: "app.yaml".into(),
            dialect: Some(shared_models::Dialect::Tosca),
            reading,
            sizes: BTreeMap::new(),
        };
        let (request, previous) = (&self.request, self.previous.as_ref());
        let public_url = "http://127.0.0.1:8080".parse().ok();
        plan(
            source,
            &Input { request, home: &self.site, named: &BTreeMap::new(), previous, public_url: public_url.as_ref() },
        )
    }

    fn plan(&self, topology: &Topology) -> Planned {
        self.try_plan(topology).unwrap()
    }

    /// Plans, and takes every resource as made.
    fn apply(&mut self, topology: &Topology) -> Planned {
        let planned = self.plan(topology);
        let choices = serde_json::from_value(json!(planned.choices)).unwrap();
        self.previous = Some(Previous {
            choices,
            existing: planned.topology.resources.keys().cloned().collect(),
            ..Previous::default()
        });
        planned
    }

    /// The errors, one a line.
    fn refusal(&self, topology: &Topology) -> String {
        let errors =
            self.try_plan(topology).err().expect("a refusal").into_iter().filter(|d| d.severity == Severity::Error);
        errors.map(|error| error.message + "\n").collect()
    }
}

fn flavor(name: &str, vcpus: u32, ram_mib: u64, disk_gib: u64) -> Flavor {
    Flavor { id: format!("id-{name}"), name: name.into(), vcpus, ram_mib, disk_gib, ..Flavor::default() }
}

fn image(name: &str, tags: Option<(&str, &str)>, day: u32) -> Image {
    let made = format!("2026-01-{day:02}T00:00:00Z").parse().unwrap();
    let (distribution, version) = tags.map(|(a, b)| (a.to_owned(), b.to_owned())).unzip();
    let (id, name) = (format!("{name}@{day}"), name.to_owned());
    Image { id, name, distribution, version, public: true, created_at: made, updated_at: made, ..Image::default() }
}

fn network(name: &str, external: bool) -> CatalogNetwork {
    CatalogNetwork { id: format!("id-{name}"), name: name.into(), external, unfiltered: false }
}

fn size(vcpus: u32, ram_gib: u64, disk_gib: u64) -> FlavorNeed {
    FlavorNeed { vcpus, ram_mib: ram_gib * 1024, disk_gib, ..FlavorNeed::default() }
}

/// `ubuntu 22.04`, `ubuntu` or nothing.
fn system(words: &str) -> ImageNeed {
    let mut words = words.split_whitespace().map(str::to_owned);
    ImageNeed { distribution: words.next(), version: words.next(), ..ImageNeed::default() }
}

/// Machines as TOSCA leaves them: to be sized and wired.
fn computes(machines: &[(&str, FlavorNeed, &str)]) -> Topology {
    let mut topology = Topology::default();
    for (name, need, os) in machines {
        let (flavor, image) = (Expr::choose(Need::Flavor(need.clone())), Expr::choose(Need::Image(system(os))));
        add_server(&mut topology, name, flavor, image);
        topology.workload.computes.insert((*name).into(), Compute { server: (*name).into(), ..Compute::default() });
    }
    topology
}

/// One server as Heat's dialects leave it.
fn server(flavor: impl Into<Expr>, image: impl Into<Expr>) -> Topology {
    let mut topology = Topology::default();
    add_server(&mut topology, "web", flavor.into(), image.into());
    topology
}

fn add_server(topology: &mut Topology, name: &str, flavor: Expr, image: Expr) {
    topology.resources.insert(name.into(), Resource::new(Kind::Server).with("flavor", flavor).with("image", image));
    topology.machines.insert(name.into(), Machine { server: name.into(), node: name.into(), ..Machine::default() });
}

impl Planned {
    fn value(&self, path: &str, attribute: &str) -> Value {
        self.topology.resources[path].attributes.get(attribute).and_then(Expr::constant).unwrap_or_default()
    }

    fn paths(&self, kind: Kind) -> Vec<&str> {
        self.topology.resources.iter().filter(|(_, r)| r.kind == kind).map(|(path, _)| path.as_str()).collect()
    }

    fn flavors(&self) -> Vec<&str> {
        self.summary.machines.iter().filter_map(|machine| machine.flavor.as_deref()).collect()
    }

    fn warnings(&self) -> String {
        self.summary.diagnostics.iter().map(|warning| warning.message.clone() + "\n").collect()
    }

    fn bytes(&self) -> String {
        serde_json::to_string(&self.topology).unwrap()
    }
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "expected `{words}` in:\n{text}");
}
