//! The order of resources: their references, their stated dependencies, and the rules that OpenStack adds.

mod implied;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::Value;

use self::implied::{Implied, MAX_STEPS, is_portless};
use crate::{Expr, NothingKnown, Path, Presence, Removal, Resource, Topology};

/// What a path in a set of dependencies takes beside its text.
pub const BYTES_PER_DEPENDENCY: usize = 64;
/// The memory that a [`Graph`] may take, which has a copy of a path for each dependency.
const MAX_BYTES: usize = 128 << 20;

/// Why a topology cannot be provisioned.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{resource}: {message}")]
pub struct InvalidResource {
    pub resource: Path,
    pub attribute: Option<String>,
    pub message: String,
    /// It is one of several that depend on each other.
    pub is_in_cycle: bool,
}

/// What each resource waits for.
#[derive(Debug, Clone)]
pub struct Graph {
    pub needs: BTreeMap<Path, BTreeSet<Path>>,
    /// Every resource, each after all that it needs.
    pub order: Vec<Path>,
}

/// The resources in the order of their paths.
type Resources<'a> = IndexMap<&'a str, &'a Resource>;
/// For each position in [`Resources`], the positions that it waits for.
type Needs = Vec<Vec<usize>>;

impl Topology {
    /// Checks each resource against its kind and orders them, or lists everything that is wrong.
    pub fn graph(&self) -> Result<Graph, Vec<InvalidResource>> {
        let Analysis { resources, needs, order, problems } = Analysis::of(self);
        if !problems.is_empty() {
            return Err(problems);
        }
        let paths: Vec<&str> = resources.into_keys().collect();
        let path = |position: usize| paths[position].to_owned();
        let needs =
            needs.into_iter().enumerate().map(|(own, needed)| (path(own), needed.into_iter().map(path).collect()));
        Ok(Graph { needs: needs.collect(), order: order.into_iter().map(path).collect() })
    }

    /// What [`Self::graph`] would find wrong.
    pub fn problems(&self) -> Vec<InvalidResource> {
        Analysis::of(self).problems
    }
}

struct Analysis<'a> {
    resources: Resources<'a>,
    needs: Needs,
    order: Vec<usize>,
    problems: Vec<InvalidResource>,
}

impl<'a> Analysis<'a> {
    fn of(topology: &'a Topology) -> Self {
        let resources: Resources = topology.resources.iter().map(|(path, it)| (path.as_str(), it)).collect();
        let implied = Implied::index(&resources);
        let (mut needs, mut portless, mut problems) = (Needs::new(), Vec::new(), Vec::new());
        let mut out_of_steps = None;
        for (position, (path, resource)) in resources.iter().enumerate() {
            let mut report = |attribute: Option<&str>, message| {
                problems.push(InvalidResource {
                    resource: (*path).into(),
                    attribute: attribute.map(str::to_owned),
                    message,
                    is_in_cycle: false,
                });
            };
            check(resource, &mut report);
            let mut needed = stated_needs(&resources, resource, &mut report);
            let others = implied.needs(resource).into_iter().filter(|other| other != path);
            needed.extend(others.filter_map(|other| resources.get_index_of(other)));
            needs.push(needed);
            portless.extend(is_portless(resource).then_some(position));
            out_of_steps = out_of_steps.or(implied.is_exhausted().then_some(position));
        }
        let out_of_steps = out_of_steps.or_else(|| implied.await_subnets(&mut needs, &portless).err());
        problems.extend(out_of_steps.map(|position| InvalidResource {
            resource: resources.keys()[position].to_owned(),
            attribute: None,
            message: format!(
                "the order of subnets, ports, routers and addresses takes more than {MAX_STEPS} steps to find; \
                 put fewer subnets on a network, name each floating address's port, or split the template"
            ),
            is_in_cycle: false,
        }));
        for needed in &mut needs {
            needed.sort_unstable();
            needed.dedup();
        }
        if out_of_steps.is_none() {
            problems.extend(check_memory(&resources, &needs));
        }
        let order = order(&resources, &needs, &mut problems);
        Self { resources, needs, order, problems }
    }
}

/// The resource with which the dependencies pass [`MAX_BYTES`].
fn check_memory(resources: &Resources, needs: &Needs) -> Option<InvalidResource> {
    let (paths, mut bytes) = (resources.keys(), 0);
    let position = needs.iter().position(|needed| {
        bytes += needed.iter().map(|other| BYTES_PER_DEPENDENCY + paths[*other].len()).sum::<usize>();
        bytes > MAX_BYTES
    })?;
    let message =
        format!("the dependencies take more than {} MiB; shorten the names, or split the template", MAX_BYTES >> 20);
    Some(InvalidResource { resource: paths[position].to_owned(), attribute: None, message, is_in_cycle: false })
}

/// The positions of what a resource reads, or is said to depend on.
fn stated_needs(
    resources: &Resources,
    resource: &Resource,
    report: &mut impl FnMut(Option<&str>, String),
) -> Vec<usize> {
    let read = resource
        .attributes
        .iter()
        .flat_map(|(name, value)| value.references().into_iter().map(move |target| (Some(name.as_str()), target)));
    let (mut needed, mut missing) = (Vec::new(), BTreeSet::new());
    for (attribute, target) in read.chain(resource.depends_on.iter().map(|target| (None, target.as_str()))) {
        let Some((position, _, found)) = resources.get_full(target) else {
            missing.insert(target);
            continue;
        };
        if let Some(name) = attribute
            && found.presence == Presence::Absent
            && resource.presence != Presence::Absent
        {
            report(attribute, format!("`{name}` uses `{target}`, which is purged"));
        }
        needed.push(position);
    }
    for target in missing {
        report(None, format!("depends on `{target}`, which does not exist"));
    }
    needed
}

fn check(resource: &Resource, report: &mut impl FnMut(Option<&str>, String)) {
    let spec = resource.kind.spec();
    let is_set = |name| resource.attributes.get(name).is_some_and(|value| *value != Expr::Value(Value::Null));
    match resource.presence {
        Presence::Absent => return,
        Presence::Borrowed if is_set("name") => return,
        Presence::Borrowed => {
            return report(None, "is not managed here, so it needs the name or id to look for".into());
        }
        Presence::Managed => {}
    }
    if resource.removal == Removal::Snapshot && !spec.snapshots {
        report(None, format!("a {} has no snapshots; use the deletion policy Delete or Retain", resource.kind));
    }
    for missing in spec.attributes.iter().filter(|attribute| attribute.required && !is_set(attribute.name)) {
        report(Some(missing.name), format!("a {} needs `{}`", resource.kind, missing.name));
    }
    for (name, value) in &resource.attributes {
        let Some(attribute) = spec.attribute(name) else {
            report(Some(name), format!("a {} has no attribute `{name}`", resource.kind));
            continue;
        };
        let checked = value.evaluate(&NothingKnown).map_err(|error| format!("fails: {error}")).and_then(|evaluated| {
            evaluated.value.filter(|value| !value.is_null()).map(|value| attribute.shape.normalise(&value)).transpose()
        });
        if let Err(reason) = checked {
            report(Some(name), format!("`{name}` {reason}"));
        }
    }
}

fn order(resources: &Resources, needs: &Needs, problems: &mut Vec<InvalidResource>) -> Vec<usize> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<_> = needs.iter().map(|_| graph.add_node(())).collect();
    for (node, needed) in nodes.iter().zip(needs) {
        graph.extend_with_edges(needed.iter().map(|target| (*node, nodes[*target])));
    }
    let mut order = Vec::new();
    for mut members in kosaraju_scc(&graph) {
        members.sort_unstable();
        if members.len() > 1 || graph.contains_edge(members[0], members[0]) {
            let paths: Vec<&str> = members.iter().map(|node| resources.keys()[node.index()]).collect();
            let message = format!("these depend on each other in a cycle: {}", paths.join(", "));
            problems.push(InvalidResource {
                resource: paths[0].to_owned(),
                attribute: None,
                message,
                is_in_cycle: true,
            });
        }
        order.extend(members.into_iter().map(NodeIndex::index));
    }
    order
}
