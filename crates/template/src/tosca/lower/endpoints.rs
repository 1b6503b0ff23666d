//! Endpoints, which the planner turns into security rules.

use serde_json::Value;
use topology::kind::Shape;
use topology::workload::Endpoint;

use super::Lowering;
use crate::document::Position;
use crate::tosca::model::{Class, Template};
use crate::tosca::properties::Holder;
use crate::tosca::syntax::is_among;

const PROTOCOLS: &str = "tcp udp sctp http https ftp ssh ws wss grpc";
const ANYWHERE: &str = "0.0.0.0/0";

impl<'m> Lowering<'m> {
    pub(super) fn endpoints(&mut self, node: &'m Template) {
        let model = self.model;
        let capabilities =
            node.of_type.capabilities.iter().filter(|(_, found)| found.of_type.is("tosca.capabilities.Endpoint"));
        for holder in capabilities.filter_map(|(name, _)| model.capability(node, name, 0)) {
            let is_public = holder.text("network_name").is_some_and(|network| network.eq_ignore_ascii_case("PUBLIC"));
            let sources = self.sources(&holder, is_public);
            holder.ignore("dns_name", "Runnel keeps no DNS records");
            let ports = self.listened(&holder);
            if ports.is_empty() {
                holder.ignore("sources", "the endpoint has no port");
            }
            for (protocol, ports) in ports {
                self.open(node, Endpoint { protocol, ports, sources: sources.clone() }, holder.position("port"));
            }
            if holder.flag("floating") == Some(true) {
                let base = model.base(node);
                for instance in 0..model.count(base) {
                    match self.out.topology.workload.computes.get_mut(&base.instance_name(instance)) {
                        Some(compute) => compute.floating_ip = Some(true),
                        None => holder.ignore("floating", "only a Compute node can ask for a floating address"),
                    }
                }
            }
        }
    }

    /// The ranges that may connect. A `sources` that is refused or empty opens nothing.
    pub(super) fn sources(&self, holder: &Holder, is_public: bool) -> Vec<String> {
        if holder.some("sources").is_none() {
            return if is_public { vec![ANYWHERE.to_owned()] } else { Vec::new() };
        }
        let range = |text: String| {
            let range = Shape::Cidr.normalise(&text.into());
            let refuse =
                |reason| self.model.log.fatal(holder.position("sources"), format!("each of `sources` {reason}"));
            range.map_err(refuse).ok()?.as_str().map(str::to_owned)
        };
        holder.texts("sources").into_iter().filter_map(range).collect()
    }

    /// The protocols and ports that an endpoint listens on.
    fn listened(&self, endpoint: &Holder) -> Vec<(String, Option<(u16, u16)>)> {
        let protocol = endpoint.text("protocol").unwrap_or_default().to_lowercase();
        let usual =
            [("http", 80), ("https", 443)].into_iter().find(|(name, _)| *name == protocol).map(|(_, port)| port);
        let port = |value: &Value| u16::try_from(value.as_u64()?).ok();
        let mut found = Vec::new();
        if protocol == "icmp" {
            found.push((protocol, None));
        } else if let Some(port) =
            endpoint.known("port").as_ref().and_then(port).or(usual.filter(|_| endpoint.some("port").is_none()))
        {
            if !protocol.is_empty() && !is_among(&protocol, PROTOCOLS) {
                self.model.log.warning(endpoint.position("protocol"), format!("`{protocol}` is taken to run over TCP"));
            }
            let transport = if protocol == "udp" || protocol == "sctp" { &protocol } else { "tcp" };
            found.push((transport.to_owned(), Some((port, port))));
        }
        for (name, spec) in endpoint.known("ports").as_ref().and_then(Value::as_object).into_iter().flatten() {
            let single = |key: &str| port(&spec[key]).map(|port| (port, port));
            let range = |key: &str| port(&spec[key][0]).zip(port(&spec[key][1]));
            let ports = single("target").or(range("target_range")).or(single("source")).or(range("source_range"));
            match spec["protocol"].as_str().filter(|protocol| *protocol != "igmp" && ports.is_some()) {
                Some(protocol) => found.push((protocol.to_owned(), ports)),
                None => self
                    .model
                    .log
                    .warning(endpoint.position("ports"), format!("`{name}` opens no TCP, UDP or SCTP port")),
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
