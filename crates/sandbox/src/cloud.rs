//! The whole cloud's state, its clock, and the way from a path to a service.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use chrono::Utc;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::api::{Caller, Failure, Reply, Request, Result, Service};
use crate::identity::Token;
use crate::store::{Kind, Row, Store};
use crate::{Boot, Config, compute, guest, identity, image, network, services, volume};

type Work = Box<dyn FnOnce(&mut Cloud) + Send>;

pub struct Cloud {
    pub config: Config,
    pub url: String,
    pub store: Store,
    pub random: StdRng,
    pub tokens: HashMap<String, Token>,
    /// Limits of single projects, by project and name.
    pub quotas: HashMap<(String, String), i64>,
    /// How servers whose names contain a text boot. The last match counts.
    pub boots: Vec<(String, Boot)>,
    /// Builds that wait for the operator: region and server.
    pub stuck: Vec<(usize, String)>,
    /// Rows up to this position are the seed.
    pub seeded_up_to: u64,
    /// The ids of later rows that are part of it too.
    pub seeded_later: HashSet<String>,
    pub guest_site: Option<guest::Site>,
    /// The store's revision when the guests last followed it.
    pub guests_revision: u64,
    timers: BTreeMap<(Instant, u64), (usize, Work)>,
    counter: u64,
}

impl Cloud {
    pub fn new(config: Config, url: String, guest_site: Option<guest::Site>) -> Self {
        Self {
            random: StdRng::seed_from_u64(config.seed),
            config,
            url,
            store: Store::default(),
            tokens: HashMap::new(),
            quotas: HashMap::new(),
            boots: Vec::new(),
            stuck: Vec::new(),
            seeded_up_to: 0,
            seeded_later: HashSet::new(),
            guest_site,
            guests_revision: 0,
            timers: BTreeMap::new(),
            counter: 0,
        }
    }

    pub fn new_id(&mut self) -> String {
        uuid::Builder::from_random_bytes(self.random.random()).into_uuid().to_string()
    }

    /// An id as Keystone writes them.
    pub fn new_hex_id(&mut self) -> String {
        self.new_id().replace('-', "")
    }

    /// A number that has not been given out before.
    pub fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub fn get(&self, kind: Kind, id: &str) -> Result<Row> {
        self.store.get(kind, id).ok_or_else(|| Failure::missing(kind.noun, id))
    }

    /// A row of the caller's project. Another project's is missing, as far as the caller can tell.
    pub fn owned(&self, caller: &Caller, kind: Kind, id: &str) -> Result<Row> {
        self.store.get(kind, id).filter(|row| caller.owns(row)).ok_or_else(|| Failure::missing(kind.noun, id))
    }

    /// Does `work` in the present region after `delay`, and never before the present request is answered.
    pub fn later(&mut self, delay: Duration, work: impl FnOnce(&mut Self) + Send + 'static) {
        let order = self.next_number();
        self.timers.insert((Instant::now() + delay, order), (self.store.region, Box::new(work)));
    }

    pub fn catch_up(&mut self) {
        while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= Instant::now()) {
            let (region, work) = timer.remove();
            self.store.region = region;
            work(self);
            self.store.commit();
        }
        self.store.region = 0;
    }

    /// The root URL of a service in the present region.
    pub fn root(&self, service: &str) -> String {
        match self.store.region {
            0 => format!("{}/{service}", self.url),
            region => format!("{}/{}/{service}", self.url, self.config.regions[region]),
        }
    }

    pub fn handle(&mut self, request: &Request) -> Reply {
        let reply = self
            .transact(request, None)
            .unwrap_or_else(|failure| failure.reply(request.path.split('/').find_map(Service::named)));
        let number = self.next_number();
        let request_id = format!("req-{}", uuid::Uuid::from_u64_pair(self.config.seed, number));
        crate::compute::history::record(self, request, &reply, &request_id);
        reply.with_header("x-openstack-request-id", request_id)
    }

    /// Carries a request out wholly or not at all. Without a `caller`, its token must name one.
    pub fn transact(&mut self, request: &Request, caller: Option<Caller>) -> Result {
        self.store.commit();
        let outcome = self.route(request, caller);
        if outcome.is_err() {
            self.store.roll_back();
        }
        self.store.commit();
        outcome
    }

    fn route(&mut self, request: &Request, caller: Option<Caller>) -> Result {
        let segments = request.segments();
        let segments: Vec<_> = segments.iter().map(String::as_str).collect();
        let region = self.config.regions.iter().position(|region| segments.first() == Some(&region.as_str()));
        self.store.region = region.unwrap_or(0);
        let [name, path @ ..] = &segments[usize::from(region.is_some())..] else { return Err(Failure::no_route()) };
        let service = Service::named(name).ok_or_else(Failure::no_route)?;
        let (prefix, version) = self.version(service, name);
        let path = match path {
            [] if service == Service::Identity => {
                return Ok(Reply::new(300, json!({"versions": {"values": [version]}})));
            }
            [] if matches!(service, Service::Compute | Service::Network) => {
                return Ok(Reply::ok(json!({"versions": [version]})));
            }
            [] => return Ok(Reply::new(300, json!({"versions": [version]}))),
            ["oidc", rest @ ..] if service == Service::Identity => return identity::provider(self, request, rest),
            ["v3", "OS-FEDERATION", "identity_providers", provider, "protocols", protocol, "auth"] => {
                return identity::federated_log_in(self, request, provider, protocol);
            }
            [first, ..] if *first != prefix => return Err(Failure::no_route()),
            [_] if service == Service::Volume => return Ok(Reply::ok(json!({"versions": [version]}))),
            [_] => return Ok(Reply::ok(json!({"version": version}))),
            [_, "auth", "tokens"] if service == Service::Identity && request.method == "POST" => {
                return identity::log_in(self, request);
            }
            [_, rest @ ..] => rest,
        };
        let caller = caller.map_or_else(|| identity::authenticate(self, request), Ok)?;
        match service {
            Service::Identity => identity::route(self, &caller, request, path),
            _ if caller.project.is_empty() => {
                Err(Failure::new(403, "PolicyNotAuthorized", "The token has no project."))
            }
            Service::Compute => compute::route(self, &caller, request, path),
            Service::Network => network::route(self, &caller, request, path),
            Service::Volume => volume::route(self, &caller, request, path),
            Service::Image => image::route(self, &caller, request, path),
            Service::LoadBalancer => services::balancer::route(self, &caller, request, path),
            Service::Dns => services::dns::route(self, &caller, request, path),
            Service::ObjectStore => services::object_store::route(self, &caller, request, path),
            Service::Share => services::share::route(self, &caller, request, path),
            Service::KeyManager => services::secret::route(self, &caller, request, path),
            Service::Alarming => services::alarm::route(self, &caller, request, path),
        }
    }

    /// A service's version as a path segment, and as a discovery document.
    fn version(&self, service: Service, name: &str) -> (&'static str, Value) {
        let (prefix, mut version) = match service {
            Service::Identity => ("v3", json!({"id": "v3.14", "status": "stable"})),
            Service::Compute => (
                "v2.1",
                json!({"id": "v2.1", "min_version": "2.1", "version": format!("2.{}", self.config.compute_version)}),
            ),
            Service::Network => ("v2.0", json!({"id": "v2.0"})),
            Service::Volume => {
                ("v3", json!({"id": "v3.0", "min_version": "3.0", "version": format!("3.{}", volume::VERSION)}))
            }
            Service::Image => ("v2", json!({"id": "v2.15"})),
            Service::LoadBalancer | Service::Dns | Service::Share | Service::Alarming => ("v2", json!({"id": "v2.0"})),
            Service::ObjectStore | Service::KeyManager => ("v1", json!({"id": "v1"})),
        };
        if version["status"].is_null() {
            version["status"] = json!("CURRENT");
        }
        version["links"] = json!([{"rel": "self", "href": format!("{}/{prefix}/", self.root(name))}]);
        (prefix, version)
    }
}

/// The time as most services write it: in whole seconds.
pub fn now() -> String {
    Utc::now().format("%FT%TZ").to_string()
}
