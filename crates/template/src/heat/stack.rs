//! One instance of a template: its parameters, its resources in order, and its outputs.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use topology::{Context, Expr};

use super::build::{Build, Place, Template};
use super::condition::Condition;
use super::declared::Request;
use super::definition::Definition;
use super::evaluate::Evaluation;
use super::exports::{Exports, Unlisted};
use super::parameter::check_keys;
use super::partial::{NULL, hide};
use super::registry::Implementation;
use super::source::Source;
use super::term::{Term, Within};
use super::version::Version;
use crate::document::{Entry, Node, Position};
use crate::reader::Reader;
use crate::{DeclaredResource, Diagnostic, did_you_mean};

/// The pseudo parameter that gives the public half of the key that Runnel logs in with.
const PUBLIC_KEY: &str = "Runnel::PublicKey";

/// What `resource_facade` shows a nested template of the resource that it makes, by CloudFormation's words.
pub(super) type Facade = HashMap<&'static str, Expr>;

/// What a template's functions can refer to.
pub(super) struct Stack<'a> {
    pub build: &'a Build<'a>,
    pub reader: &'a Reader<'a>,
    pub source: &'a Source,
    pub version: Version,
    pub parameters: IndexMap<String, Expr>,
    pub conditions: IndexMap<String, Condition>,
    /// How many named conditions are being worked out.
    pub chain: Cell<usize>,
    pub facade: Option<Facade>,
    /// The enabled resources. One that is not lowered yet is [`Exports::unknown`].
    resources: IndexMap<String, Rc<Exports>>,
}

/// An output of an instance.
pub(super) struct Output {
    pub value: Expr,
    pub faults: Vec<Diagnostic>,
    pub description: Option<String>,
    pub at: Position,
}

/// What is left of an instance once its resources are in the topology.
pub(super) struct Instance {
    pub resources: IndexMap<String, Rc<Exports>>,
    pub declared: Vec<DeclaredResource>,
    pub outputs: IndexMap<String, Output>,
}

/// Lowers a template at `place`. `given` holds its parameters' values, and `at` is where a missing one is reported.
pub(super) fn instantiate(
    build: &Build,
    template: &Template,
    place: &Place,
    given: IndexMap<String, (Expr, Position)>,
    parent: Option<(Facade, &Position)>,
) -> Instance {
    let (reader, source) = (build.reader, &template.source);
    let (facade, at) = parent.unzip();
    let mut stack = Stack {
        build,
        reader,
        source,
        version: source.version,
        parameters: bind(build, template, place, given, at),
        conditions: IndexMap::new(),
        chain: Cell::new(0),
        facade,
        resources: IndexMap::new(),
    };
    let hidden = stack.parameters.values().filter(|value| super::partial::is_sensitive(value));
    let texts = hidden.filter_map(Expr::constant).flat_map(|value| super::types::deployment::texts_in(&value));
    build.shared.borrow_mut().hidden.extend(texts);
    stack.define_conditions();
    let parsed = source.section("Resources").map(|(name, entry)| (name, entry, Definition::parse(&stack, name, entry)));
    let mut definitions = IndexMap::new();
    for (name, entry, definition) in parsed.filter(|(.., definition)| definition.enabled) {
        if name.contains('/') || name.is_empty() || entry.key.as_str().is_none() {
            reader.error(definition.at, "a resource's name must be a string, without a `/`");
        } else if stack.parameters.contains_key(name) {
            reader.error(definition.at, format!("`{name}` names both a parameter and a resource"));
        }
        definitions.insert(name, definition);
    }
    let declared = definitions.iter().filter_map(|(name, definition)| {
        Some(DeclaredResource { name: (*name).to_owned(), type_name: definition.type_name?.written()? })
    });
    let declared = declared.collect();
    stack.lower_all(definitions, place);
    let outputs =
        source.section("Outputs").filter_map(|(name, entry)| Some((name.to_owned(), stack.output(name, entry)?)));
    let outputs = outputs.collect();
    super::outline::note_instance(build, place, template, &stack.parameters, &outputs);
    Instance { declared, outputs, resources: stack.resources }
}

fn bind(
    build: &Build,
    template: &Template,
    place: &Place,
    mut given: IndexMap<String, (Expr, Position)>,
    parent: Option<&Position>,
) -> IndexMap<String, Expr> {
    let (reader, environment) = (build.reader, &build.environment);
    let pseudo: [(&str, Expr); 3] = match template.source.version.is_hot() {
        true => [
            ("OS::stack_name", place.name.as_str().into()),
            ("OS::stack_id", build.stack_id(place).into()),
            ("OS::project_id", reader.options.project_id.as_str().into()),
        ],
        false => [
            ("AWS::StackName", place.name.as_str().into()),
            ("AWS::StackId", build.arn(place).into()),
            ("AWS::Region", "ap-southeast-1".into()),
        ],
    };
    let default = |name: &str| environment.defaults.get(name).filter(|(value, _)| !value.is_null());
    let pseudo = pseudo.into_iter().chain([(PUBLIC_KEY, Expr::Context(Context::PublicKey))]);
    let overridden =
        pseudo.map(|(name, own)| (name.to_owned(), default(name).map_or(own, |(value, _)| value.clone().into())));
    let mut values: IndexMap<String, Expr> = overridden.collect();
    for (name, parameter) in &template.parameters {
        if build.is_exhausted() {
            values.insert(name.clone(), Expr::Unknown);
            continue;
        }
        let stated = given.swap_remove(name).filter(|(value, _)| *value != NULL);
        let stated = stated.or_else(|| default(name).map(|(value, at)| (value.clone().into(), at.clone())));
        let stated =
            stated.or_else(|| parameter.default.as_ref().map(|node| (node.to_value().into(), node.at.clone())));
        let value = match (stated, parent) {
            (Some((value, at)), _) => build.admit(parameter.take(reader, value, &at), &at),
            (None, _) if reader.options.partial && parent.is_none() || parameter.wanted.is_none() => Expr::Unknown,
            (None, Some(at)) => {
                reader.error(at, format!("the nested template needs a value for `{name}`"));
                Expr::Unknown
            }
            (None, None) => {
                reader.error(
                    &parameter.at,
                    format!("the parameter `{name}` has no value; give one (command line: --param {name}=VALUE)"),
                );
                Expr::Unknown
            }
        };
        let value = hide(value, environment.encrypted.contains(name));
        let path = format!("{}{name}", place.prefix);
        let is_watched = parameter.immutable || reader.options.also_immutable.contains(&path);
        if is_watched && build.hold(path.len() + value.bytes(), &parameter.at) {
            let mut lowered = build.lowered.borrow_mut();
            lowered.topology.guards.immutable.insert(path.clone(), value.clone());
            lowered.immutable_origins.insert(path, parameter.at.clone());
        }
        values.insert(name.clone(), value);
    }
    for (name, (_, at)) in given.into_iter().filter(|_| !build.is_exhausted()) {
        let hint = did_you_mean(&name, template.parameters.keys());
        reader.error(&at, format!("`{}` has no parameter `{name}`{hint}", template.source.root.at.file));
    }
    values
}

/// The positions of the definitions, each after those that it needs. A cycle is reported.
fn order(reader: &Reader, definitions: &IndexMap<&str, Definition>, needs: &[IndexSet<String>]) -> Vec<usize> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<NodeIndex> = needs.iter().map(|_| graph.add_node(())).collect();
    for (node, needed) in nodes.iter().zip(needs) {
        let positions = needed.iter().filter_map(|name| definitions.get_index_of(name.as_str()));
        graph.extend_with_edges(positions.map(|position| (*node, nodes[position])));
    }
    let mut order = Vec::new();
    for mut component in kosaraju_scc(&graph) {
        component.sort_unstable();
        if component.len() > 1 || graph.contains_edge(component[0], component[0]) {
            let members = component.iter().filter_map(|node| definitions.get_index(node.index()));
            let names: Vec<&str> = members.map(|(name, _)| *name).collect();
            let message = format!("these depend on each other in a cycle: {}", names.join(", "));
            reader.error(definitions[component[0].index()].at, message);
        }
        order.extend(component.into_iter().map(NodeIndex::index));
    }
    order
}

impl Stack<'_> {
    /// Whether there is an enabled resource of this name.
    pub fn declares(&self, name: &str) -> bool {
        self.resources.contains_key(name)
    }

    /// Whether there is a resource of this name, enabled or not.
    pub fn mentions(&self, name: &str) -> bool {
        self.source.get(&self.source.root, "Resources").is_some_and(|all| all.get(name).is_some())
    }

    /// The names of all resources, enabled or not.
    pub fn resource_names(&self) -> impl Iterator<Item = &str> {
        self.source.section("Resources").map(|(name, _)| name)
    }

    pub fn exports(&self, name: &str) -> Option<Rc<Exports>> {
        self.resources.get(name).cloned()
    }

    /// The message for a name that is no enabled resource's; `shown` is the name as it may be shown.
    pub fn no_such_resource(&self, name: &str, shown: &str) -> String {
        if self.mentions(name) {
            format!("the resource `{shown}` does not exist here: its condition is false, or is not decided yet")
        } else if self.parameters.contains_key(name) {
            format!("`{shown}` is a parameter, not a resource")
        } else {
            format!("there is no resource `{shown}`{}", did_you_mean(shown, self.resources.keys()))
        }
    }

    /// Lowers each resource after those that it needs. Its definition is let go of at once, to make room for the next.
    fn lower_all(&mut self, definitions: IndexMap<&str, Definition>, place: &Place) {
        let not_yet = Rc::new(Exports::unknown());
        self.resources = definitions.keys().map(|name| ((*name).to_owned(), not_yet.clone())).collect();
        let needs: Vec<_> = definitions.values().map(|definition| definition.needs(self)).collect();
        let order = order(self.reader, &definitions, &needs);
        let mut waiting: Vec<_> = definitions.into_iter().zip(needs).map(Some).collect();
        for index in order {
            let ((name, definition), needs) = waiting[index].take().expect("the order lists each position once");
            if let Some(exports) = self.lower(name, &definition, &needs, place) {
                self.resources[index] = Rc::new(exports);
            }
        }
    }

    fn lower(&self, name: &str, definition: &Definition, needs: &IndexSet<String>, place: &Place) -> Option<Exports> {
        let type_node = definition.type_name?;
        let type_name = type_node.as_str()?;
        let implementation = place.registry.resolve(type_name, name, &type_node.at);
        let implementation = implementation.map_err(|message| self.reader.error(&type_node.at, message)).ok();
        let evaluation = Evaluation::new(self, Within::Value);
        // Neither a placeholder's properties nor those of a resource that exists already are ever computed.
        let is_inert = definition.external_id.is_some()
            || matches!(implementation, Some(Implementation::Type(known)) if known.takes_anything());
        let [properties, metadata, update_policy] =
            [&definition.properties, &definition.metadata, &definition.update_policy];
        // A relation between two entities can be stated at either end, so it says nothing of their order.
        let is_awaited = |name: &&String| {
            let is_relation = matches!(
                (&implementation, &self.resources[*name].unlisted),
                (Some(Implementation::Entity(_)), Unlisted::Entity(_))
            );
            !is_relation || definition.depends_on.iter().any(|node| node.as_str() == Some(name))
        };
        // Past a limit nothing is made, and listing a whole group's paths for each resource would be slow.
        let awaited = needs.iter().filter(|_| !self.build.is_exhausted()).filter(is_awaited);
        let request = Request {
            name,
            type_name,
            at: definition.at,
            node: self.source.get(definition.node, "Properties"),
            properties: if is_inert { NULL } else { evaluation.value(properties) },
            metadata: evaluation.value(metadata),
            update_policy: evaluation.value(update_policy),
            description: self.source.get(definition.node, "Description").and_then(Node::as_str),
            external_id: definition.external_id.as_ref().map(|term| evaluation.value(term)),
            removal: definition.removal,
            waits: awaited.flat_map(|name| self.resources[name].paths.clone()).collect(),
        };
        let mut faults = evaluation.into_errors();
        if faults.is_empty() && !is_inert && !needs.is_empty() {
            faults = self.faults_before_creation(properties);
        }
        faults.into_iter().for_each(|fault| self.reader.report(fault));
        if request.external_id.is_some() && !definition.depends_on.is_empty() {
            self.reader.error(definition.at, format!("`{name}` has an `external_id`, so it cannot depend on anything"));
        }
        if definition.keeps_replaced {
            self.build.lowered.borrow_mut().topology.guards.no_replace.insert(format!("{}{name}", place.prefix));
        }
        Some(request.lower(self.build, place, implementation?))
    }

    /// Heat refuses properties that cannot be computed while every attribute is still null.
    fn faults_before_creation(&self, properties: &Term) -> Vec<Diagnostic> {
        let evaluation = Evaluation::before_creation(self);
        evaluation.value(properties);
        let mut faults = evaluation.into_errors();
        for fault in &mut faults {
            fault.message += " (Heat checks properties before anything exists, when every attribute is null)";
        }
        faults
    }

    fn output(&self, name: &str, entry: &Entry) -> Option<Output> {
        let (reader, source, node) = (self.reader, self.source, &entry.value);
        let keys = self.version.keys(&["Value", "Description"]);
        if self.version.is_hot() && self.facade.is_some() {
            check_keys(reader, node, &keys, "a nested template's output");
        } else {
            for (key, entry) in node.entries().filter(|(key, _)| !keys.contains(key)) {
                reader.warning(
                    &entry.key.at,
                    format!("`{key}` is ignored, as it is by Heat{}", did_you_mean(key, &keys)),
                );
            }
        }
        let Some(value) = source.get(node, "Value").filter(|_| entry.key.as_str().is_some()) else {
            reader.error(
                &entry.key.at,
                format!("the output `{name}` must have a string for its name, and a `{}`", keys[0]),
            );
            return None;
        };
        let condition =
            source.get(node, "Condition").filter(|condition| self.version.has_conditions() && !condition.is_null());
        let evaluation = Evaluation::new(self, Within::Value);
        let computed = match condition.map_or(Some(true), |condition| self.decide(condition)) {
            Some(true) => evaluation.value(&self.parse(value, Within::Value)),
            Some(false) => NULL,
            None => Expr::Unknown,
        };
        let description = source.get(node, "Description").and_then(Node::written);
        Some(Output {
            value: self.build.admit(computed, &value.at),
            faults: evaluation.into_faults(),
            description,
            at: value.at.clone(),
        })
    }
}
