//! What DRIP's `Switch.nodes.*` types mean. Their files break TOSCA's rules, so values are read where DRIP read them.

use serde_json::Value;
use topology::software::Container;
use topology::workload::{Component, Connection};
use topology::{Expr, ImageNeed, Machine, Need, Resource};

use super::Lowering;
use super::components::ONLY_COMPONENTS;
use super::containers::published_port;
use crate::document::Position;
use crate::expression::{self, flag};
use crate::tosca::model::Template;
use crate::tosca::properties::Holder;
use crate::tosca::syntax::Parts;
use crate::units::Dimension;

impl<'m> Lowering<'m> {
    /// A time, in which a bare number means milliseconds.
    fn drip_seconds(&self, value: &Value, name: &str, at: &Position) -> Option<f64> {
        let text = expression::text(value).filter(|text| !text.trim().is_empty())?;
        let with_unit = if text.trim().parse::<f64>().is_ok() { format!("{text} ms") } else { text };
        Dimension::Time.parse(&with_unit).map_err(|reason| self.model.log.error(at, format!("`{name}` {reason}"))).ok()
    }

    pub(super) fn drip_component(&self, properties: &Holder, component: &mut Component) {
        let quality = properties.known("QoS").unwrap_or_default();
        let deadline = self.drip_seconds(&quality["response_time"], "response_time", properties.position("QoS"));
        component.deadline_seconds = deadline.filter(|seconds| *seconds > 0.0);
        component.alone = properties.text("scaling_mode").is_some_and(|mode| mode != "single");
    }

    pub(super) fn drip_connection(&mut self, node: &'m Template) {
        let model = self.model;
        let properties = model.properties(node, 0);
        properties.ignore("bandwidth jitter multicast QoS", "only a connection's `latency` is planned for");
        let end = |key| {
            let name = properties.known(key).and_then(|end| expression::text(&end["component_name"]));
            model.node_named(node.scope, &name.unwrap_or_default(), properties.position(key))
        };
        let Some((source, target)) = end("source").zip(end("target")) else { return };
        let latency = self.drip_seconds(
            &properties.known("latency").unwrap_or_default(),
            "latency",
            properties.position("latency"),
        );
        let edge = Connection {
            latency_seconds: latency.unwrap_or(0.0),
            origin: Some(node.at.origin()),
            ..Connection::default()
        };
        if !self.connect(source, target, &edge) {
            model.log.warning(&node.at, format!("this connection has no effect: {ONLY_COMPONENTS}"));
        }
    }

    pub(super) fn drip_container(&self, properties: &Holder, container: &mut Container) {
        container
            .environment
            .extend(expression::entries(&properties.value("Environment_variables")).unwrap_or_default());
        // `${inPort}` stands for the property of that name.
        let port = |value: &Value| {
            let text = expression::text(value)?;
            text.strip_prefix("${")
                .and_then(|rest| rest.strip_suffix('}'))
                .map_or(Some(text.clone()), |name| properties.text(name))
        };
        for (name, mapping) in
            properties.known("ports_mapping").as_ref().and_then(Value::as_object).into_iter().flatten()
        {
            let ports = port(&mapping["host_port"]).zip(port(&mapping["container_port"]));
            match ports.and_then(|(host, inner)| published_port(&format!("{host}:{inner}"))) {
                Some(published) => container.ports.push(published),
                None => {
                    self.model.log.warning(properties.position("ports_mapping"), format!("`{name}` names no two ports"))
                }
            }
        }
    }

    pub(super) fn drip_machine(&self, properties: &Holder, server: &mut Resource, machine: &mut Machine) {
        if let Some(size) = properties.text("nodetype").or(properties.text("nodeType")) {
            server.attributes.insert("flavor".into(), size.into());
        }
        if let Some(system) = properties.text("OStype").map(|system| system.to_lowercase()) {
            let mut words = system.split_whitespace().map(str::to_owned);
            let need = ImageNeed { distribution: words.next(), version: words.next(), ..ImageNeed::default() };
            server.attributes.insert("image".into(), Expr::choose(Need::Image(need)));
        }
        machine.role = machine.role.take().map(|role| if role == "slave" { "worker".into() } else { role });
        let earlier = "domain public_address instanceId ethernet_port script installation";
        properties.ignore(earlier, "it describes the machine that DRIP once made");
    }

    /// Multicast does not cross machines, so DRIP puts such an application on one.
    pub(super) fn drip_settings(&mut self) {
        let multicast = self.model.scopes[0].body.part("network_templates").part("network").part("multicast");
        let workload = &mut self.out.topology.workload;
        if flag(&multicast.to_value()) == Some(true) && workload.components.len() > 1 {
            workload.components.values_mut().for_each(|component| component.alone = false);
            workload.together.push(workload.components.keys().cloned().collect());
        }
    }
}
