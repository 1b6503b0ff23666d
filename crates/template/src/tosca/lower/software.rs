//! Lifecycle operations, as steps for the deployer.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use topology::software::{Host, SoftwareNode, Step, StepOutput};
use topology::{BYTES_PER_DEPENDENCY, Expr};

use super::Lowering;
use crate::document::{Node, Position};
use crate::expression::NULL;
use crate::tosca::functions::OPERATION_OUTPUT;
use crate::tosca::grammar::long;
use crate::tosca::model::{Class, Model, Place, Template};
use crate::tosca::syntax::Parts;

/// The operations of a node and of its relationships, in order.
const INSTALL: &str = "create pre_configure_source pre_configure_target configure post_configure_source \
    post_configure_target start add_target add_source";
const UNINSTALL: &str = "remove_target remove_source stop delete";
const ON_TARGET: [&str; 4] = ["pre_configure_target", "post_configure_target", "add_source", "remove_source"];
const ON_TARGET_IN_IM: [&str; 4] = ["pre_configure_target", "post_configure_target", "add_target", "remove_target"];

impl Model<'_> {
    /// The inputs of an operation, after those of its interface. One that is only declared is left out.
    pub(in crate::tosca) fn inputs<'n>(
        &self,
        interface: &'n Node,
        operation: &'n Node,
        place: Place,
    ) -> IndexMap<String, (Expr, &'n Position)> {
        let all = interface.part("inputs").entries().chain(operation.part("inputs").entries());
        let each = all.filter_map(|(name, entry)| {
            let written = entry.value.default_value()?;
            let value = self.value(written, &crate::tosca::syntax::NOTHING, &format!("`{name}`"), place);
            Some((name.to_owned(), (self.adapt(value, written, &entry.value, &format!("`{name}`")), &written.at)))
        });
        each.collect()
    }
}

impl<'m> Lowering<'m> {
    pub(super) fn host(&self, node: &'m Template, instance: u32) -> Host {
        let base = self.model.base(node);
        let name = Some(base.instance_name(instance));
        if base.is_component() {
            Host { machine: None, component: name }
        } else {
            Host { machine: name, component: None }
        }
    }

    fn is_on_a_machine(&self, node: &'m Template) -> bool {
        let base = self.model.base(node);
        base.is_machine() || base.is_component()
    }

    /// Whether a relationship's operation can run on the machine of this target. Storage that only holds values has
    /// no one machine.
    fn runs_operations(&self, target: &'m Template) -> bool {
        target.class != Class::Implied && self.is_on_a_machine(target)
    }

    pub(super) fn software(&mut self) {
        let model = self.model;
        let mut nodes = IndexMap::new();
        let mut places = HashMap::new();
        for node in &model.nodes {
            if node.has_implementation() && !self.is_on_a_machine(node) {
                model.log.unfit(&node.at, format!("`{}` is on no machine, so its operations cannot run", node.name));
            }
            for instance in 0..model.count(node) {
                nodes.insert(node.instance_name(instance), self.installation(node, instance));
                places.insert(node.instance_name(instance), &node.at);
            }
        }
        self.connect_outputs(&mut nodes, &places);
        self.out.topology.software.nodes = self.without_idle(&nodes, &places);
    }

    fn installation(&self, node: &'m Template, instance: u32) -> SoftwareNode {
        let model = self.model;
        let mut software =
            SoftwareNode { node: node.name.clone(), host: self.host(node, instance), ..SoftwareNode::default() };
        // An entity's relations say nothing of order, and can run in a circle.
        let is_entity = matches!(node.class, Class::Entity(_));
        for link in node.links.iter().filter(|link| link.orders && !is_entity) {
            for target in model.leaves(link.target).into_iter().map(|index| &model.nodes[index]) {
                software
                    .depends_on
                    .extend(self.instances_seen(node, instance, target).map(|far| target.instance_name(far)));
            }
        }
        if !self.is_on_a_machine(node) {
            return software;
        }
        software.install = self.steps(node, instance, INSTALL);
        software.uninstall = self.steps(node, instance, UNINSTALL);
        self.mount(node, instance, &mut software);
        for artifact in node.artifacts.entries().map(|(_, artifact)| &artifact.value) {
            let path = artifact.part("deploy_path").written();
            software.files.extend(path.into_iter().flat_map(|path| model.deployed(artifact, &path)));
        }
        for file in model.promised.borrow().get(&node.index).into_iter().flatten() {
            if !software.files.contains(file) && model.log.spend(file.base64.len(), &node.at) {
                software.files.push(file.clone());
            }
        }
        software
    }

    fn steps(&self, node: &'m Template, instance: u32, operations: &str) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        for operation in operations.split_whitespace() {
            steps.extend(self.step(node, node.interfaces.part("Standard"), operation, node.place(instance)));
            for (position, link) in node.links.iter().enumerate() {
                let (interface, target) = (link.interfaces.part("Configure"), &self.model.nodes[link.target]);
                if interface.part("operations").part(operation).is_null() {
                    continue;
                }
                for far in self.instances_seen(node, instance, target) {
                    let place = Place { link: Some((position, far)), ..node.place(instance) };
                    let Some(mut step) = self.step(node, interface, operation, place) else { continue };
                    step.name = format!("{operation} {}", target.instance_name(far));
                    if steps.iter().any(|other| other.name == step.name) {
                        step.name = format!("{} ({})", step.name, position + 1);
                    }
                    let on_target = if self.model.is_on_im(node) { ON_TARGET_IN_IM } else { ON_TARGET };
                    let is_remote = on_target.contains(&operation) && self.runs_operations(target);
                    step.runs_on = is_remote.then(|| target.instance_name(far));
                    steps.push(step);
                }
            }
        }
        steps
    }

    fn step(&self, node: &'m Template, interface: &Node, name: &str, place: Place) -> Option<Step> {
        let model = self.model;
        let operation = interface.part("operations").part(name);
        let implementation = long(operation.part("implementation").stated()?, "primary");
        if place.link.is_none() && self.is_image_operation(node, operation) {
            return None;
        }
        model.log.keys(&implementation, "an implementation", "primary dependencies timeout operation_host");
        let host = implementation.part("operation_host");
        if host.stated().is_some_and(|host| !matches!(host.as_str(), Some("SELF" | "HOST"))) {
            model.log.warning(&host.at, "`operation_host` has no effect: the operation's name decides where it runs");
        }
        let Some(primary) = implementation.part("primary").stated() else {
            model.log.error(&implementation.at, "an implementation needs a `primary` artifact");
            return None;
        };
        let timeout = implementation.part("timeout");
        let timeout_seconds = timeout.to_value().as_u64().filter(|seconds| *seconds > 0);
        if timeout_seconds.is_none() && !timeout.is_null() {
            model.log.error(&timeout.at, "`timeout` is a whole number of seconds");
        }
        let dependencies = implementation.part("dependencies").items().iter();
        let dependencies = dependencies.flat_map(|file| self.dependency(node, file, name)).collect();
        let (implementation, runner) = self.artifact(node, primary, name)?;
        let (mut inputs, mut passed) = (IndexMap::new(), IndexMap::new());
        for (input, (mut value, at)) in model.inputs(interface, operation, place) {
            if let Some(output) = step_output(&value) {
                passed.insert(input, output);
            } else if value != NULL {
                self.without_operation_outputs(&mut value, at);
                inputs.insert(input, value);
            }
        }
        let (name, outputs) = (name.to_owned(), BTreeSet::new());
        let mut step = Step {
            name,
            runs_on: None,
            runner,
            implementation,
            dependencies,
            inputs,
            passed,
            outputs,
            timeout_seconds,
        };
        self.prepare_playbook(node, &mut step, &primary.at);
        Some(step)
    }

    /// Tells each step which of its variables later steps read.
    fn connect_outputs(&self, nodes: &mut IndexMap<String, SoftwareNode>, places: &HashMap<String, &Position>) {
        let mut wanted = Vec::new();
        for (key, node) in nodes.iter() {
            for (position, step) in node.install.iter().chain(&node.uninstall).enumerate() {
                wanted.extend(step.passed.values().map(|output| (key.clone(), position, output.clone())));
            }
        }
        for (reader, position, StepOutput { node, step, name }) in wanted {
            let earlier = if node == reader {
                position
            } else if nodes[&reader].depends_on.contains(&node)
                || self.predecessors(nodes, &reader, places[&reader], |_| true).contains(node.as_str())
            {
                usize::MAX
            } else {
                0
            };
            let steps =
                nodes.get_mut(&node).into_iter().flat_map(|node| node.install.iter_mut().chain(&mut node.uninstall));
            match steps.take(earlier).find(|candidate| candidate.name == step) {
                Some(producer) => drop(producer.outputs.insert(name)),
                None => {
                    let message =
                        format!("`{reader}` reads `{name}` from `{step}` of `{node}`, which does not run before it");
                    self.model.log.unfit(places[&reader], message);
                }
            }
        }
    }

    /// What a node depends on, directly or by way of nodes that pass the test.
    fn predecessors<'n>(
        &self,
        nodes: &'n IndexMap<String, SoftwareNode>,
        start: &str,
        at: &Position,
        passes: impl Fn(&str) -> bool,
    ) -> BTreeSet<&'n str> {
        let mut found = BTreeSet::new();
        let mut next = Vec::from_iter(nodes.get(start));
        // Each link costs a little, which bounds the time.
        while let Some(node) = next.pop().filter(|node| self.model.log.spend(4 * node.depends_on.len(), at)) {
            for needed in &node.depends_on {
                if found.insert(needed.as_str()) && passes(needed) {
                    next.extend(nodes.get(needed));
                }
            }
        }
        found
    }

    /// Leaves out the nodes that do nothing, and keeps the order that ran through them.
    fn without_idle(
        &self,
        nodes: &IndexMap<String, SoftwareNode>,
        places: &HashMap<String, &Position>,
    ) -> IndexMap<String, SoftwareNode> {
        let steps = nodes.values().flat_map(|node| node.install.iter().chain(&node.uninstall));
        let mut busy: BTreeSet<&str> = steps.filter_map(|step| step.runs_on.as_deref()).collect();
        let works =
            |node: &SoftwareNode| !(node.install.is_empty() && node.uninstall.is_empty() && node.files.is_empty());
        busy.extend(nodes.iter().filter(|(_, node)| works(node)).map(|(key, _)| key.as_str()));
        let kept = nodes.iter().filter(|(key, _)| busy.contains(key.as_str())).map(|(key, node)| {
            let needed = self.predecessors(nodes, key, places[key], |other| !busy.contains(other));
            let depends_on: BTreeSet<String> = needed.intersection(&busy).map(|other| (*other).to_owned()).collect();
            let gained = depends_on.difference(&node.depends_on);
            self.model.log.spend(gained.map(|other| BYTES_PER_DEPENDENCY + other.len()).sum(), places[key]);
            (key.clone(), SoftwareNode { depends_on, ..node.clone() })
        });
        kept.collect()
    }
}

fn step_output(value: &Expr) -> Option<StepOutput> {
    let Expr::Attribute { resource, name } = value else { return None };
    let (node, (step, name)) = (resource.strip_prefix(OPERATION_OUTPUT)?, name.split_once('/')?);
    Some(StepOutput { node: node.to_owned(), step: step.to_owned(), name: name.to_owned() })
}
