//! Load balancers and DNS names. The planner gives a balancer its network and its public address.

use topology::workload::Endpoint;
use topology::{Expr, Kind, Resource};

use super::Lowering;
use crate::tosca::model::{Class, Template};
use crate::tosca::properties::Holder;

const ALGORITHMS: [&str; 4] = ["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"];

impl Template {
    /// One that runs software on a machine is that software.
    pub fn is_balancer(&self) -> bool {
        self.class == Class::Inert && self.of_type.is("tosca.nodes.LoadBalancer")
    }
}

impl<'m> Lowering<'m> {
    /// Each instance of each application, with its address and the endpoint that it serves.
    fn backends(&self, node: &'m Template) -> Vec<(String, Expr, Endpoint)> {
        let (model, mut found) = (self.model, Vec::new());
        for link in node.links.iter().filter(|link| link.name == "application") {
            let target = &model.nodes[link.target];
            let endpoint = link.capability.as_ref().and_then(|name| model.capability(target, name, 0));
            let endpoint = endpoint.and_then(|holder| self.own_port(&holder)).filter(|it| it.ports.is_some());
            let Some(endpoint) = endpoint else {
                model.log.unfit(&link.at, format!("the endpoint of `{}` needs a `port` to be balanced", target.name));
                continue;
            };
            let base = model.base(target);
            if !(base.class == Class::Compute || base.is_component()) || model.count(base) == 0 {
                model
                    .log
                    .unfit(&link.at, format!("`{}` needs at least one Compute machine to be balanced", target.name));
                continue;
            }
            for instance in 0..model.count(base) {
                let address = model.of_machine(target, instance, "private_address").unwrap_or(Expr::Unknown);
                found.push((target.instance_name(instance), address, endpoint.clone()));
            }
        }
        found
    }

    pub(super) fn balancer(&mut self, node: &'m Template) {
        let (model, name) = (self.model, &node.name);
        let (properties, backends) = (model.properties(node, 0), self.backends(node));
        let Some(client) = model.capability(node, "client", 0) else { return };
        let Some((_, _, first)) = backends.first() else {
            if node.links.iter().all(|link| link.name != "application") {
                model.log.unfit(&node.at, format!("`{name}` needs an `application` to balance"));
            }
            return;
        };
        let stated = properties.text("algorithm").map(|it| it.to_uppercase().replace(['-', ' '], "_"));
        let algorithm = stated.unwrap_or_else(|| ALGORITHMS[0].to_owned());
        if !ALGORITHMS.contains(&algorithm.as_str()) {
            let message = format!("`algorithm` is one of {}", ALGORITHMS.join(", ").to_lowercase());
            model.log.unfit(properties.position("algorithm"), message);
        }
        let front = self.own_port(&client).unwrap_or_else(|| first.clone());
        if backends.iter().any(|(_, _, endpoint)| endpoint.protocol != front.protocol) {
            model.log.unfit(&node.at, format!("`client` and the applications of `{name}` differ in their transport"));
        }
        if client.some("ports").is_some() {
            model.log.unfit(client.position("ports"), "a load balancer listens on one `port`");
        }
        let is_http = client.text("protocol").is_some_and(|protocol| protocol.eq_ignore_ascii_case("http"));
        let protocol = if is_http { "HTTP".to_owned() } else { front.protocol.to_uppercase() };
        let port = |endpoint: &Endpoint| Expr::from(serde_json::json!(endpoint.ports.map(|(port, _)| port)));

        let part = |kind| Resource { origin: Some(node.at.origin()), ..Resource::new(kind) };
        let mut listener = part(Kind::Listener)
            .with("loadbalancer_id", Expr::id_of(name))
            .with("protocol", protocol.as_str())
            .with("protocol_port", port(&front));
        if client.some("sources").is_some() {
            let sources = self.sources(&client, true);
            // Octavia takes an empty list to allow everyone.
            listener = listener.with("admin_state_up", !sources.is_empty());
            listener = listener.with("allowed_cidrs", serde_json::json!(sources));
        }
        let pool = part(Kind::Pool)
            .with("listener_id", Expr::id_of(format!("{name}/listener")))
            .with("protocol", protocol.as_str())
            .with("lb_algorithm", algorithm);
        let of_pool = |kind| part(kind).with("pool_id", Expr::id_of(format!("{name}/pool")));
        let probe = match protocol.as_str() {
            "UDP" => "UDP-CONNECT",
            "SCTP" => "SCTP",
            _ => "TCP",
        };
        let mut monitor = of_pool(Kind::HealthMonitor).with("type", probe);
        for (attribute, value) in [("delay", 5), ("timeout", 3), ("max_retries", 2)] {
            monitor = monitor.with(attribute, serde_json::json!(value));
        }
        let mut parts = vec![("listener".to_owned(), listener), ("pool".into(), pool), ("monitor".into(), monitor)];
        parts.extend(backends.iter().map(|(instance, address, endpoint)| {
            let member = of_pool(Kind::PoolMember).with("address", address.clone());
            (format!("members/{instance}"), member.with("protocol_port", port(endpoint)))
        }));
        let balancer = self.resource(node, 0, Kind::LoadBalancer);
        let resources = &mut self.out.topology.resources;
        resources.insert(name.clone(), balancer);
        resources.extend(parts.into_iter().map(|(part, resource)| (format!("{name}/{part}"), resource)));
        self.dns_name(node, "client", &client);
    }

    /// Points a public endpoint's `dns_name` at the node's public addresses, in the zone that the name is directly in.
    pub(super) fn dns_name(&mut self, node: &'m Template, capability: &str, endpoint: &Holder) {
        let (model, at) = (self.model, endpoint.position("dns_name"));
        let Some(name) = endpoint.text("dns_name").filter(|name| !name.is_empty()) else { return };
        let name = format!("{}.", name.trim_end_matches('.'));
        let Some((_, zone)) = name.split_once('.').filter(|(_, zone)| !zone.is_empty()) else {
            return endpoint.ignore("dns_name", "it names no zone, as `www.example.org` does");
        };
        let count = if node.is_balancer() { 1 } else { model.count(model.base(node)) };
        let addresses = (0..count).filter_map(|instance| model.of_machine(node, instance, "public_address"));
        let addresses: Vec<_> = addresses.collect();
        if !addresses.is_empty() {
            let record = Resource { origin: Some(at.origin()), ..Resource::new(Kind::RecordSet) };
            let record = record.with("zone_id", zone).with("name", name.as_str()).with("type", "A");
            self.out
                .topology
                .resources
                .insert(format!("{}/{capability}/dns", node.name), record.with("records", addresses));
        }
    }
}
