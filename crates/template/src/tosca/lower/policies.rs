//! Policies: deadlines, placement, limits, deletion and site settings.

use serde_json::{Map, Value};
use shared_models::SiteSettings;
use topology::kind::Shape;
use topology::software::ClusterKind;
use topology::workload::Component;
use topology::{Expr, Kind, Removal, Resource};

use super::Lowering;
use super::components::{ONLY_COMPONENTS, set_run_times};
use crate::tosca::model::{Class, Policy, Template};
use crate::tosca::properties::Holder;
use crate::tosca::syntax::Parts;
use crate::units::Dimension;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Placement {
    Together,
    Apart,
}

impl<'m> Lowering<'m> {
    /// The deletion policy that targets a node.
    pub(super) fn removal(&self, node: &Template) -> Option<Removal> {
        let policies = self.model.policies_on(node, "runnel.policies.Deletion");
        let stated = |policy: &&'m Policy| self.model.policy(policy).text("policy");
        let first = stated(policies.first()?)?;
        if let Some(other) = policies.iter().find(|policy| stated(policy).is_some_and(|other| other != first)) {
            self.model.log.fatal(other.at, format!("`{}` has the deletion policy {first} already", node.name));
        }
        Some(match first.as_str() {
            "Retain" => Removal::Retain,
            "Snapshot" => Removal::Snapshot,
            _ => Removal::Delete,
        })
    }

    pub(super) fn policies(&mut self) {
        let model = self.model;
        for policy in &model.policies {
            let properties = model.policy(policy);
            if let Some(triggers) = policy.body.part("triggers").stated() {
                model.log.warning(&triggers.at, "triggers have no effect: Runnel watches no metrics");
            }
            let is_targeted = !policy.body.part("targets").items().is_empty();
            let ours = policy.of_type.lineage.iter().find_map(|name| name.strip_prefix("runnel.policies."));
            match ours {
                Some("Limits" | "Cluster" | "Site") if is_targeted => {
                    model.log.error(
                        &policy.body.part("targets").at,
                        "this policy holds for the whole template, and takes no targets",
                    );
                }
                Some("RunTime" | "Colocate" | "Separate" | "Deletion") if !is_targeted => {
                    model.log.error(policy.at, format!("the policy `{}` needs `targets`", policy.name));
                }
                Some("Deadline") => self.deadline(policy, &properties, is_targeted),
                Some("RunTime") => self.change_components(policy, |component| set_run_times(component, &properties)),
                Some("Colocate") => self.place(policy, &properties, Placement::Together),
                Some("Separate") => self.place(policy, &properties, Placement::Apart),
                Some("Limits") => self.limits(&properties),
                Some("Site") => self.site(&properties),
                Some("Cluster") => {
                    let is_swarm = properties.text("kind").is_none_or(|kind| kind == "swarm");
                    self.out.topology.software.cluster =
                        Some(if is_swarm { ClusterKind::Swarm } else { ClusterKind::Kubernetes });
                }
                Some("Deletion") => self.check_deletion(policy, &properties),
                _ if policy
                    .targets
                    .iter()
                    .any(|node| model.scaling(&model.nodes[*node]).is_some_and(|by| by.label == properties.label)) => {}
                _ if policy.of_type.is("tosca.policies.Placement")
                    && properties.filled("availability_zone").is_some() =>
                {
                    self.zone(policy, &properties);
                }
                _ => {
                    properties.mark_all_read();
                    let names = properties.names().into_iter().filter(|name| properties.is_assigned(name));
                    let names: String = names.map(|name| format!(", `{name}`")).collect();
                    let with = names.strip_prefix(',').map(|names| format!(", with its{names}")).unwrap_or_default();
                    let message = format!("a policy of the type `{}` has no effect{with}", policy.of_type.name());
                    model.log.warning(policy.at, message);
                }
            }
        }
    }

    /// Puts the targets' machines in the zone that one of the Infrastructure Manager's placement policies names.
    fn zone(&mut self, policy: &Policy, properties: &Holder) {
        let model = self.model;
        let Some(zone) = properties.text("availability_zone") else { return };
        if policy.targets.is_empty() {
            model.log.error(policy.at, format!("the policy `{}` needs `targets`", policy.name));
        }
        for node in policy.targets.iter().map(|index| &model.nodes[*index]) {
            if node.class != Class::Compute {
                model.log.warning(policy.at, format!("this has no effect on `{}`, which is no machine", node.name));
                continue;
            }
            for instance in 0..model.count(node) {
                let Some(server) = self.out.topology.resources.get_mut(&node.instance_name(instance)) else { continue };
                let before = server.attributes.insert("availability_zone".into(), zone.as_str().into());
                if before.is_some_and(|before| before != zone.as_str().into()) {
                    model.log.error(policy.at, format!("`{}` has another availability zone already", node.name));
                }
            }
        }
    }

    /// A deletion policy that silently missed its target would lose data.
    fn check_deletion(&self, policy: &Policy, properties: &Holder) {
        properties.get("policy");
        for node in policy.targets.iter().map(|index| &self.model.nodes[*index]) {
            let is_resource =
                matches!(node.class, Class::Compute | Class::Volume | Class::Network | Class::Port | Class::Entity(_));
            // An optional volume keeps its policy while it is not wanted.
            let is_optional = node.class == Class::Implied && node.of_type.is("tosca.nodes.Storage.BlockStorage");
            if !is_resource && !is_optional {
                self.model
                    .log
                    .error(policy.at, format!("`{}` is no cloud resource, so it has no deletion policy", node.name));
            }
        }
    }

    fn change_components(&mut self, policy: &Policy, change: impl Fn(&mut Component)) {
        let model = self.model;
        for node in policy.targets.iter().map(|index| &model.nodes[*index]) {
            if !node.is_component() {
                model.log.warning(policy.at, format!("this has no effect on `{}`: {ONLY_COMPONENTS}", node.name));
            }
            for instance in 0..model.count(node) {
                self.out.topology.workload.components.get_mut(&node.instance_name(instance)).map(&change);
            }
        }
    }

    fn deadline(&mut self, policy: &Policy, properties: &Holder, is_targeted: bool) {
        let Some(seconds) = properties.amount("deadline", Dimension::Time) else { return };
        let tighten =
            |deadline: &mut Option<f64>| *deadline = Some(deadline.map_or(seconds, |other| other.min(seconds)));
        if is_targeted {
            self.change_components(policy, |component| tighten(&mut component.deadline_seconds));
        } else if self.out.topology.workload.components.is_empty() {
            properties.ignore("deadline", ONLY_COMPONENTS);
        } else {
            tighten(&mut self.out.topology.workload.deadline_seconds);
        }
    }

    fn limits(&mut self, properties: &Holder) {
        let workload = &mut self.out.topology.workload;
        let machines = properties.number("max_machines").map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        workload.max_machines = machines.into_iter().chain(workload.max_machines).min();
        let budget = properties.known("budget").and_then(|budget| budget.as_f64());
        workload.budget = budget.into_iter().chain(workload.budget).reduce(f64::min);
    }

    /// Components share a machine or avoid each other's; machines do the same with hypervisors, as a server group.
    fn place(&mut self, policy: &Policy, properties: &Holder, placement: Placement) {
        let (model, together) = (self.model, placement == Placement::Together);
        let mut bases: Vec<_> = policy.targets.iter().map(|index| model.base(&model.nodes[*index]).index).collect();
        bases.sort_unstable();
        bases.dedup();
        let bases: Vec<_> = bases.into_iter().map(|index| &model.nodes[index]).collect();
        let names: Vec<_> =
            bases.iter().flat_map(|base| (0..model.count(base)).map(|n| base.instance_name(n))).collect();
        if bases.iter().all(|base| base.is_component()) {
            properties.ignore("strict", "the planner always obeys a policy on components");
            let workload = &mut self.out.topology.workload;
            return if together { &mut workload.together } else { &mut workload.apart }.push(names);
        }
        if !bases.iter().all(|base| base.class == Class::Compute) {
            return model.log.error(policy.at, "the targets must all be on Compute nodes, or all name no host");
        }
        let softness = if properties.flag("strict") == Some(false) { "soft-" } else { "" };
        let group = Resource {
            type_name: policy.of_type.name().to_owned(),
            origin: Some(policy.at.origin()),
            ..Resource::new(Kind::ServerGroup)
        }
        .with("policy", format!("{softness}{}affinity", if together { "" } else { "anti-" }));
        let outer = model.scopes[policy.scope].outer.map(|outer| format!("{}/", model.nodes[outer].name));
        let path = format!("{}{}/group", outer.unwrap_or_default(), policy.name);
        let resources = &mut self.out.topology.resources;
        for name in names {
            let hints = Expr::map([("group", Expr::id_of(&path))]);
            if resources
                .get_mut(&name)
                .and_then(|server| server.attributes.insert("scheduler_hints".into(), hints))
                .is_some()
            {
                model
                    .log
                    .error(policy.at, format!("`{name}` has a placement policy already, and a server can have one"));
            }
        }
        if resources.insert(path, group).is_some() {
            model.log.fatal(policy.at, format!("two placement policies are named `{}`", policy.name));
        }
    }

    fn site(&mut self, properties: &Holder) {
        let shapes = [
            ("cidr", Shape::Cidr),
            ("ssh_sources", Shape::List(&Shape::Cidr)),
            ("dns_servers", Shape::List(&Shape::Address)),
        ];
        for name in properties.names().into_iter().filter(|name| !properties.definition(name).is_null()) {
            let Some(mut value) = properties.known(name) else { continue };
            if let Some(key_pair) =
                value.as_object_mut().filter(|_| name == "jump_host").and_then(|host| host.remove("key_pair"))
            {
                value["keyPair"] = key_pair;
            }
            let shape = shapes.iter().find(|(known, _)| *known == name).map_or(Shape::Any, |(_, shape)| *shape);
            let checked = shape.normalise(&value).and_then(|value| {
                let setting = Map::from_iter([(camel_case(name), value)]);
                let parsed = serde_json::from_value::<SiteSettings>(Value::Object(setting.clone()));
                parsed.map(|_| setting).map_err(|_| "is not a site setting".to_owned())
            });
            match checked {
                Ok(setting) => self.out.topology.workload.site.extend(setting),
                Err(reason) => self.model.log.fatal(properties.position(name), format!("`{name}` {reason}")),
            }
        }
    }
}

fn camel_case(name: &str) -> String {
    let capital =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    let mut words = name.split('_');
    words.next().map(str::to_owned).into_iter().chain(words.map(capital)).collect()
}
