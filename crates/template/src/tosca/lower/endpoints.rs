//! Endpoints, which the planner turns into security rules.

use serde_json::Value;
use topology::kind::Shape;
use topology::workload::{Compute, Endpoint};

use super::Lowering;
use crate::document::Position;
use crate::tosca::model::{Class, Template};
use crate::tosca::properties::Holder;
use crate::tosca::syntax::is_among;
use crate::tosca::unread::is_blank;

const PROTOCOLS: &str = "tcp udp sctp http https ftp ssh ws wss grpc";
const ANYWHERE: &str = "0.0.0.0/0";
/// The fields of a port that become part of its rule.
const PORT_FIELDS: &str = "protocol source source_range target target_range remote_cidr";

impl<'m> Lowering<'m> {
    pub(super) fn endpoints(&mut self, node: &'m Template) {
        let model = self.model;
        let base = model.base(node);
        let capabilities =
            node.of_type.capabilities.iter().filter(|(_, found)| found.of_type.is("tosca.capabilities.Endpoint"));
        for (name, holder) in capabilities.filter_map(|(name, _)| Some((name, model.capability(node, name, 0)?))) {
            let is_public = match self.exposures.get(&base.index) {
                Some(exposure) => {
                    self.im_endpoint(&holder);
                    exposure.is_public
                }
                None => {
                    self.dns_name(node, name, &holder);
                    self.is_public(&holder)
                }
            };
            let sources = self.sources(&holder, is_public);
            let own = self.own_port(&holder).map(|endpoint| Endpoint { sources: self.own_range(&holder), ..endpoint });
            let listened: Vec<_> = own.into_iter().chain(self.listed_ports(node, &holder)).collect();
            if listened.is_empty() {
                holder.ignore("sources remote_cidr", "the endpoint has no port");
            }
            for mut endpoint in listened {
                let has_own_range = !endpoint.sources.is_empty();
                if !has_own_range {
                    endpoint.sources.clone_from(&sources);
                } else if holder.some("sources").is_some() {
                    model.log.fatal(holder.position("sources"), "give `sources` or `remote_cidr`, not both");
                }
                if self.limits_ssh(base, &endpoint) {
                    match has_own_range {
                        true => self.each_compute(base, |compute| compute.restricts_ssh = true),
                        false => holder.ignore("sources", "the site setting `sshSources` says who may reach SSH"),
                    }
                }
                self.open(node, endpoint, holder.position("port"));
            }
            if holder.flag("floating") == Some(true) {
                if base.class != Class::Compute {
                    holder.ignore("floating", "only a Compute node can ask for a floating address");
                }
                self.each_compute(base, |compute| compute.floating_ip = Some(true));
            }
        }
    }

    fn each_compute(&mut self, machine: &'m Template, change: impl Fn(&mut Compute)) {
        for instance in 0..self.model.count(machine) {
            self.out.topology.workload.computes.get_mut(&machine.instance_name(instance)).map(&change);
        }
    }

    /// Whether an endpoint is the machine's SSH port, and is meant for some addresses only.
    fn limits_ssh(&self, machine: &Template, endpoint: &Endpoint) -> bool {
        let login = self.out.topology.machines.get(&machine.instance_name(0));
        let port = login.and_then(|login| login.port).unwrap_or(22);
        let is_limited = !endpoint.sources.is_empty() && endpoint.sources.iter().all(|source| source != ANYWHERE);
        endpoint.protocol == "tcp" && endpoint.ports == Some((port, port)) && is_limited
    }

    fn is_public(&self, endpoint: &Holder) -> bool {
        let network = endpoint.text("network_name").unwrap_or_default().to_uppercase();
        if network != "PUBLIC" && network != "PRIVATE" {
            endpoint.ignore("network_name", "an endpoint is `PUBLIC` or `PRIVATE`, on all of its machine's networks");
        }
        network == "PUBLIC"
    }

    /// The ranges that may connect. A `sources` that is refused or empty opens nothing.
    pub(super) fn sources(&self, holder: &Holder, is_public: bool) -> Vec<String> {
        if holder.some("sources").is_none() {
            return if is_public { vec![ANYWHERE.to_owned()] } else { Vec::new() };
        }
        let at = holder.position("sources");
        holder
            .texts("sources")
            .into_iter()
            .filter_map(|text| self.range(&text.into(), "each of `sources`", at))
            .collect()
    }

    fn range(&self, value: &Value, what: &str, at: &Position) -> Option<String> {
        let range = Shape::Cidr.normalise(value).map_err(|reason| self.model.log.fatal(at, format!("{what} {reason}")));
        range.ok()?.as_str().map(str::to_owned)
    }

    /// The `remote_cidr` beside an endpoint's own `port`.
    fn own_range(&self, endpoint: &Holder) -> Vec<String> {
        let stated = endpoint.known("remote_cidr").filter(|range| !is_blank(range));
        Vec::from_iter(stated.and_then(|range| self.range(&range, "`remote_cidr`", endpoint.position("remote_cidr"))))
    }

    /// What an endpoint's `protocol` and `port` say that it listens on.
    pub(super) fn own_port(&self, endpoint: &Holder) -> Option<Endpoint> {
        let protocol = endpoint.text("protocol").unwrap_or_default().to_lowercase();
        if protocol == "icmp" {
            return Some(Endpoint { protocol, ports: None, sources: Vec::new() });
        }
        let usual = [("http", 80), ("https", 443)].into_iter().find(|(name, _)| *name == protocol);
        let usual = usual.map(|(_, port)| port).filter(|_| endpoint.some("port").is_none());
        let port = endpoint.known("port").as_ref().and_then(port_number).or(usual)?;
        if !protocol.is_empty() && !is_among(&protocol, PROTOCOLS) {
            self.model.log.warning(endpoint.position("protocol"), format!("`{protocol}` is taken to run over TCP"));
        }
        let transport = if protocol == "udp" || protocol == "sctp" { &protocol } else { "tcp" };
        Some(Endpoint { protocol: transport.to_owned(), ports: Some((port, port)), sources: Vec::new() })
    }

    /// An endpoint's `ports`, each with its own `remote_cidr` as its source.
    fn listed_ports(&self, node: &'m Template, endpoint: &Holder) -> Vec<Endpoint> {
        let (model, at) = (self.model, endpoint.position("ports"));
        let mut found = Vec::new();
        for (name, spec) in endpoint.known("ports").as_ref().and_then(Value::as_object).into_iter().flatten() {
            let single = |key: &str| port_number(&spec[key]).map(|port| (port, port));
            let range = |key: &str| port_number(&spec[key][0]).zip(port_number(&spec[key][1]));
            let ports = match model.is_on_im(node) {
                true => range("source_range").or(single("source")).or(single("target")).or(range("target_range")),
                false => single("target").or(range("target_range")).or(single("source")).or(range("source_range")),
            };
            if model.is_on_im(node) && single("target").is_some_and(|target| Some(target) != ports) {
                model.log.warning(at, format!("`target` of `{name}` has no effect: OpenStack maps no port to another"));
            }
            let fields = spec.as_object().into_iter().flatten();
            for (field, value) in fields.filter(|(field, value)| !is_among(field, PORT_FIELDS) && !is_blank(value)) {
                model.report_endpoint_setting(&format!("`{field}` of the port `{name}`"), value, at);
            }
            let stated = Some(&spec["remote_cidr"]).filter(|range| !is_blank(range));
            let source = stated.and_then(|range| self.range(range, &format!("`remote_cidr` of `{name}`"), at));
            let sources = source.map_or_else(|| self.own_range(endpoint), |source| vec![source]);
            match spec["protocol"].as_str() {
                Some("icmp") => found.push(Endpoint { protocol: "icmp".to_owned(), ports: None, sources }),
                Some(protocol) if protocol != "igmp" && ports.is_some() => {
                    found.push(Endpoint { protocol: protocol.to_owned(), ports, sources });
                }
                _ => model.log.warning(at, format!("`{name}` opens no TCP, UDP or SCTP port")),
            }
        }
        found
    }

    /// Opens a port on every machine that runs the node.
    pub(super) fn open(&mut self, node: &'m Template, endpoint: Endpoint, at: &Position) {
        let base = self.model.base(node);
        if matches!(base.class, Class::Entity(_)) {
            self.model.log.warning(at, format!("`{}` has its own security groups, so open this port there", base.name));
        }
        let workload = &mut self.out.topology.workload;
        for name in (0..self.model.count(base)).map(|instance| base.instance_name(instance)) {
            let of_component = workload.components.get_mut(&name).map(|component| &mut component.endpoints);
            let list = of_component.or(workload.computes.get_mut(&name).map(|compute| &mut compute.endpoints));
            if let Some(list) = list.filter(|list| !list.contains(&endpoint)) {
                list.push(endpoint.clone());
            }
        }
    }
}

fn port_number(value: &Value) -> Option<u16> {
    u16::try_from(value.as_u64()?).ok()
}
