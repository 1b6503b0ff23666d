//! Software that names no machine, and the order and data between its parts.

use std::collections::BTreeMap;

use topology::workload::{Component, Connection};

use super::Lowering;
use crate::expression;
use crate::tosca::model::{Class, Place, Template};
use crate::tosca::properties::Holder;
use crate::units::Dimension;

pub(super) const ONLY_COMPONENTS: &str = "the planner schedules only nodes that name no host";

/// Sets a component's run times from a node or a policy.
pub(super) fn set_run_times(component: &mut Component, holder: &Holder) {
    component.run_seconds = holder.amount("run_time", Dimension::Time).or(component.run_seconds);
    let by_flavor = holder.known("run_times").and_then(|times| times.as_object().cloned()).unwrap_or_default();
    let seconds = |(flavor, time)| Some((flavor, Dimension::Time.parse(&expression::text(&time)?).ok()?));
    component.run_seconds_by_flavor.extend(by_flavor.into_iter().filter_map(seconds).collect::<BTreeMap<_, _>>());
}

impl<'m> Lowering<'m> {
    pub(super) fn component(&mut self, node: &'m Template, instance: u32) {
        let properties = self.model.properties(node, instance);
        let is_timed = node.of_type.is("runnel.nodes.Component") || node.of_type.is("runnel.nodes.Container");
        if !node.is_component() {
            if let Some(host) = self.model.capability(node, "host", instance) {
                host.ignore(
                    "num_cpus mem_size disk_size cpu_frequency pinned num_gpus gpu_vendor gpu_model",
                    "its machine's `host` decides the size",
                );
            }
            if let Some(wish) = node.wishes.first() {
                self.model.log.warning(&wish.at, "a filter has no effect on a node that has a host");
            }
            if is_timed {
                properties.ignore("run_time run_times deadline dedicated", ONLY_COMPONENTS);
            }
            return;
        }
        let (need, system) = self.needs(node);
        let mut component =
            Component { node: node.name.clone(), need, system, origin: Some(node.at.origin()), ..Component::default() };
        if is_timed {
            set_run_times(&mut component, &properties);
            component.deadline_seconds = properties.amount("deadline", Dimension::Time);
            component.alone = properties.flag("dedicated") == Some(true);
        } else if node.is_drip() {
            self.drip_component(&properties, &mut component);
        }
        self.out.topology.workload.components.insert(node.instance_name(instance), component);
    }

    /// Any requirement between two components orders them.
    pub(super) fn connections(&mut self, node: &'m Template) {
        let model = self.model;
        if node.class == Class::Connection {
            return self.drip_connection(node);
        }
        for (position, link) in node.links.iter().enumerate().filter(|(_, link)| link.orders) {
            if link.is_hosting || node.is_drip() {
                continue;
            }
            let relationship = model.relationship_at(Place { link: Some((position, 0)), ..node.place(0) });
            let reads = relationship.filter(|_| link.relationship.is("runnel.relationships.Reads"));
            let amount =
                |name, dimension| reads.as_ref().and_then(|reads| reads.amount(name, dimension)).unwrap_or(0.0);
            let edge = Connection {
                bytes: amount("data_size", Dimension::Size).round() as u64,
                latency_seconds: amount("latency", Dimension::Time),
                origin: Some(link.at.origin()),
                ..Connection::default()
            };
            for source in model.leaves(link.target) {
                if !self.connect(&model.nodes[source], node, &edge) {
                    reads.iter().for_each(|reads| reads.ignore("data_size latency", ONLY_COMPONENTS));
                }
            }
        }
    }

    /// Joins every instance of one node's component to every instance of another's, if both have one.
    pub(super) fn connect(&mut self, source: &'m Template, target: &'m Template, edge: &Connection) -> bool {
        let model = self.model;
        let (source, target) = (model.base(source), model.base(target));
        if !source.is_component() || !target.is_component() || source.index == target.index {
            return false;
        }
        for later in 0..model.count(target) {
            for earlier in self.instances_seen(target, later, source) {
                let (source, target) = (source.instance_name(earlier), target.instance_name(later));
                self.out.topology.workload.connections.push(Connection { source, target, ..edge.clone() });
            }
        }
        true
    }
}
