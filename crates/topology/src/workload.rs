//! What a template leaves to the planner: machines to connect, components to place and deadlines to meet.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Expr, FlavorNeed, ImageNeed, Origin, Path, Topology};

/// The planner's input beyond the resources.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    /// Site settings that the template overrides, in the JSON form of a cloud's own. Each key replaces the cloud's.
    pub site: Map<String, Value>,
    /// The machines that the planner makes reachable, by their names in [`Topology::machines`].
    pub computes: IndexMap<String, Compute>,
    /// What `runnel scale` can resize, in any dialect.
    pub groups: BTreeMap<String, Group>,
    /// Software with no machine of its own, for which the planner leases machines.
    pub components: IndexMap<String, Component>,
    pub connections: Vec<Connection>,
    /// By when every component must have finished.
    pub deadline_seconds: Option<f64>,
    /// Each list's components share one machine.
    pub together: Vec<Vec<String>>,
    /// No two of a list's components share a machine.
    pub apart: Vec<Vec<String>>,
    /// The most machines that the plan may hold.
    pub max_machines: Option<u32>,
    /// The most that the plan may cost, in the price list's unit.
    pub budget: Option<f64>,
    /// The number that each machine keeps for as long as it exists, where the template counts its machines.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub numbers: BTreeMap<String, u32>,
    /// What to try in turn, by a server's path, when the cloud has no host for it. The planner fills this in.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fallbacks: BTreeMap<Path, Vec<Fallback>>,
}

/// Another way to make a server.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fallback {
    pub flavor: String,
    /// The server's own when absent.
    pub zone: Option<String>,
}

/// What expressions call a server's login user, until the planner has chosen the image and put the user there.
pub const LOGIN_USER: &str = "login_user";

/// A server that still lacks its key pair and security group, and perhaps its port and floating address.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Compute {
    pub server: Path,
    /// The ports that the template binds to it, in order, as the server's `ports` lists them. They have no security
    /// groups yet. With none, the planner adds a port according to the site settings.
    pub ports: Vec<Path>,
    /// The subnet of the first of `ports`, if the provision creates it. No router joins it yet.
    pub subnet: Option<Path>,
    /// Overrides whether the site settings give it a floating address.
    pub floating_ip: Option<bool>,
    pub endpoints: Vec<Endpoint>,
    /// Whether it is to be reached from outside, even where the site has a network of its own for machines.
    #[serde(default)]
    pub is_public: bool,
    /// Whether its endpoints say who may reach its SSH port, which is then not opened to everyone.
    #[serde(default)]
    pub restricts_ssh: bool,
}

/// Ports that a security rule must open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// `tcp`, `udp`, `sctp` or `icmp`.
    pub protocol: String,
    /// The first and last port; absent for ICMP.
    pub ports: Option<(u16, u16)>,
    /// The address ranges that may connect. With none, only the provision's own machines may.
    pub sources: Vec<String>,
}

/// A set of like machines or components.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub size: u32,
    pub min: u32,
    pub max: Option<u32>,
}

/// One instance of a node that needs a machine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// The template node that it is an instance of.
    pub node: String,
    /// What it takes of its machine, and the upper bounds on that machine.
    pub need: FlavorNeed,
    pub system: ImageNeed,
    /// Its run time on a flavor of speed 1.
    pub run_seconds: Option<f64>,
    /// Its run times by flavor name, which take precedence.
    pub run_seconds_by_flavor: BTreeMap<String, f64>,
    /// By when it must have finished, counted from the start of the whole.
    pub deadline_seconds: Option<f64>,
    /// Whether it shares its machine with no other component.
    pub alone: bool,
    pub endpoints: Vec<Endpoint>,
    pub origin: Option<Origin>,
}

/// `target` starts once `source` has finished and its data has arrived. Both are components.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub source: String,
    pub target: String,
    /// Sent at the price list's bandwidth when the two are on different machines.
    pub bytes: u64,
    /// Added when the two are on different machines.
    pub latency_seconds: f64,
    pub origin: Option<Origin>,
}

/// What expressions call a component's server until [`Topology::place`] has named the real one.
pub fn future_server(component: &str) -> Path {
    format!("{component}/host")
}

impl Topology {
    /// Puts each component on its machine, whose server has the machine's name: its software runs there, and whatever
    /// reads its host's attributes reads that server's.
    pub fn place(&mut self, homes: &BTreeMap<&str, &str>) {
        let servers: BTreeMap<_, _> = homes.iter().map(|(component, home)| (future_server(component), *home)).collect();
        for expression in self.expressions_mut() {
            expression.rewrite(&mut |part| {
                if let Expr::Attribute { resource, .. } = part
                    && let Some(&server) = servers.get(resource.as_str())
                {
                    server.clone_into(resource);
                }
            });
        }
        let hosts = self.software.nodes.values_mut().map(|node| &mut node.host);
        let replicas = self.software.containers.values_mut().flat_map(|container| &mut container.replicas);
        for host in hosts.chain(replicas) {
            if let Some(&home) = host.component.as_deref().and_then(|component| homes.get(component)) {
                host.machine = Some(home.to_owned());
            }
        }
    }
}
