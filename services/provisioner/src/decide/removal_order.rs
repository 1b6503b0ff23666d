//! The order of removals.
//!
//! What is new is made first, and what is old goes once all of that has succeeded. The exception is an old resource
//! that holds something which a new one needs (an address, a port, a name): that one is cleared away just before the
//! new one is made, and whatever stands on it goes before it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use topology::kind::{Claim, Routing};
use topology::{Path, Removal};

use super::removals::{failed_host, uses};
use super::{Diff, Forced, Inputs, PlannedRemoval, Step};
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::driver;
use crate::ledger::{Key, Record};

#[derive(Default)]
pub struct RemovalOrder {
    /// For each record that goes, those that have to go before it.
    pub waits_for: BTreeMap<Key, Vec<Key>>,
    /// For a path, the records that have to be gone before its step.
    pub before_step: HashMap<Path, BTreeSet<Key>>,
    /// For a path, the records that stay but have to let go of something before those are removed.
    pub releases: HashMap<Path, BTreeSet<Key>>,
    /// All the records in `releases`.
    pub releasing: BTreeSet<Key>,
    /// The records that need no delete of their own, each with the parent whose deletion takes it along.
    pub deleted_with_parent: HashMap<Key, Key>,
}

/// Claims, by their key, with the record that holds each.
#[derive(Default)]
struct Held<'a>(HashMap<String, Vec<(Claim, &'a Arc<Record>)>>);

impl<'a> Held<'a> {
    fn add(&mut self, record: &'a Arc<Record>, except: &[Claim]) {
        let mut values = record.details.applied.clone();
        // An address that the cloud picked is just as taken.
        values.extend(record.details.observed.pick(record.kind.spec().assigned));
        for claim in (record.kind.spec().claims)(&values).into_iter().filter(|claim| !except.contains(claim)) {
            self.0.entry(claim.key.clone()).or_default().push((claim, record));
        }
    }

    fn against(&self, claims: &[Claim]) -> Vec<&'a Arc<Record>> {
        let rivals = claims.iter().flat_map(|ours| {
            self.0.get(&ours.key).into_iter().flatten().filter(move |(theirs, _)| ours.collides(theirs))
        });
        rivals.map(|(_, record)| *record).collect()
    }
}

impl RemovalOrder {
    /// The records that go before something is made.
    pub fn early(&self) -> BTreeSet<&Key> {
        self.before_step.values().flatten().collect()
    }

    /// Works out the order, and adds to `forced` whatever stays but cannot stay as it is.
    pub fn plan(
        inputs: &Inputs<'_>,
        diffs: &BTreeMap<Path, Diff>,
        removals: &BTreeMap<Key, PlannedRemoval>,
        forced: &mut Forced,
    ) -> Self {
        let mut removal_order = Self { waits_for: dependants_first(inputs, removals), ..Self::default() };
        let claims_of =
            |path: &Path| (inputs.plan.topology.resources[path].kind.spec().claims)(&diffs[path].prepared.partial);
        let (mut by_going, mut released_claims) = (Held::default(), Held::default());
        removals.values().filter(|it| !it.record.borrowed).for_each(|it| by_going.add(&it.record, &[]));
        let mut standing_on: HashMap<&str, Vec<&Arc<Record>>> = HashMap::new();
        for (path, diff) in diffs {
            let Step::Converge(record) = &diff.step else { continue };
            if driver(record.kind).can_release() && !diff.differences.is_empty() {
                released_claims.add(record, &claims_of(path));
            }
            record.depends_on.iter().for_each(|needed| standing_on.entry(needed).or_default().push(record));
        }

        for (path, diff) in diffs {
            if !matches!(diff.step, Step::Create { .. }) && diff.differences.is_empty() {
                continue;
            }
            let claims = claims_of(path);
            let mut releases: BTreeSet<Key> =
                released_claims.against(&claims).iter().map(|other| other.key.clone()).collect();
            rebind_what_comes_loose(inputs, diff, forced, &mut releases);
            let mut pending: Vec<&Key> = by_going.against(&claims).iter().map(|other| &other.key).collect();
            pending.extend(blockers(diff, removals));
            let mut first = BTreeSet::new();
            while let Some(key) = pending.pop() {
                if first.insert(key.clone()) {
                    pending.extend(&removal_order.waits_for[key]);
                    let standing = standing_on.get(key.path.as_str()).map_or(&[][..], Vec::as_slice);
                    force_dependants(inputs, &removals[key].record, standing, forced, &mut releases);
                }
            }
            releases.retain(|key| key.path != *path);
            removal_order.before_step.insert(path.clone(), first);
            removal_order.releasing.extend(releases.iter().cloned());
            removal_order.releases.insert(path.clone(), releases);
        }
        let early = removal_order.early();
        let late = removals.iter().filter(|(key, _)| !early.contains(key));
        removal_order.deleted_with_parent =
            late.filter_map(|(key, it)| Some((key.clone(), deleting_parent(inputs, removals, it)?))).collect();
        removal_order
    }

    /// Refuses a change that needs a resource out of the way which has to stay.
    pub fn check(&self, removals: &BTreeMap<Key, PlannedRemoval>) -> Result<()> {
        let mut pairs =
            self.before_step.iter().flat_map(|(path, keys)| keys.iter().map(move |key| (path, &removals[key])));
        let Some((path, old)) = pairs.find(|(_, old)| old.removal == Removal::Retain && !old.record.borrowed) else {
            return Ok(());
        };
        let obstacle = if old.is_handed_over { "another provision uses it" } else { "its deletion policy is Retain" };
        Err(Fault::refused(format!(
            "{path}: the present {} has to be deleted to make way for it, but {obstacle}",
            old.record.key.path
        )))
    }
}

/// The parent whose delete can do for this one's too: both are deleted, and nothing else waits for this one to go.
fn deleting_parent(
    inputs: &Inputs<'_>,
    removals: &BTreeMap<Key, PlannedRemoval>,
    child: &PlannedRemoval,
) -> Option<Key> {
    let is_deleted = |it: &PlannedRemoval| it.removal == Removal::Delete && !it.record.borrowed;
    let parent_id = child.record.details.observed.given(child.record.kind.spec().deleted_with?)?;
    let parent = removals.get(&inputs.ledger.with_id(parent_id)?.key)?;
    let is_only_need = child.record.depends_on == std::slice::from_ref(&parent.record.key.path);
    (is_deleted(child) && is_deleted(parent) && is_only_need).then(|| parent.record.key.clone())
}

/// What has to be gone before a resource is made or changed although the two share no claim.
fn blockers<'a>(diff: &Diff, removals: &'a BTreeMap<Key, PlannedRemoval>) -> Vec<&'a Key> {
    match &diff.step {
        // What never worked only takes up quota.
        Step::Create { replaces: Some(old), .. } if !old.details.was_ready => {
            removals.get_key_value(&old.key).map(|(key, _)| key).into_iter().collect()
        }
        Step::Converge(record) => {
            let is_blocked_by =
                |it: &PlannedRemoval| driver(record.kind).is_blocked_by(record, &diff.differences, &it.record);
            removals.iter().filter(|(_, it)| is_blocked_by(it)).map(|(key, _)| key).collect()
        }
        _ => Vec::new(),
    }
}

/// Rebinds a resource whose route or address is going away: in place if its kind can, or else by replacement.
fn force_rebinding(record: &Record, reason: String, forced: &mut Forced, releases: &mut BTreeSet<Key>) {
    if record.kind.spec().binding.is_empty() {
        forced.replaced.entry(record.key.path.clone()).or_insert(reason);
    } else {
        forced.rebound.entry(record.key.path.clone()).or_insert(reason);
        releases.insert(record.key.clone());
    }
}

/// Notes what a resource's own change does to the declared records that are bound to it.
fn rebind_what_comes_loose(inputs: &Inputs<'_>, diff: &Diff, forced: &mut Forced, releases: &mut BTreeSet<Key>) {
    let Step::Converge(changed) = &diff.step else { return };
    for record in driver(changed.kind).unbinds(&inputs.ledger, changed, &diff.differences, &diff.prepared.partial) {
        let binding = record.kind.spec().binding;
        let declares_binding = binding.is_empty() || !record.details.applied.pick(binding).is_empty();
        if declares_binding && !record.borrowed && inputs.plan.topology.resources.contains_key(&record.key.path) {
            force_rebinding(&record, format!("the address of {} changes", changed.key.path), forced, releases);
        }
    }
}

/// Notes what the early removal of `old` does to the records that stand on it and would otherwise stay.
fn force_dependants(
    inputs: &Inputs<'_>,
    old: &Record,
    standing: &[&Arc<Record>],
    forced: &mut Forced,
    releases: &mut BTreeSet<Key>,
) {
    if old.borrowed {
        return;
    }
    let reason = || format!("{} has to be deleted first", old.key.path);
    let spec = old.kind.spec();
    for record in standing {
        if spec.held_by.contains(&record.kind) && uses(record).any(|id| id == old.id()) {
            forced.replaced.entry(record.key.path.clone()).or_insert_with(reason);
        } else if (spec.routing, record.kind.spec().routing) == (Routing::Provides, Routing::Needs) {
            force_rebinding(record, reason(), forced, releases);
        }
    }
    let taken_along = spec.cascades_to.and_then(|name| inputs.ledger.with_id(old.details.applied.text(name)));
    if let Some(other) = taken_along.filter(|other| !other.borrowed) {
        forced.replaced.entry(other.key.path.clone()).or_insert_with(reason);
    }
}

/// Reverses the stored dependencies. Those come from different plans, so any cycle among them is cut.
fn dependants_first(inputs: &Inputs<'_>, removals: &BTreeMap<Key, PlannedRemoval>) -> BTreeMap<Key, Vec<Key>> {
    let keys: Vec<&Key> = removals.keys().collect();
    let mut graph = DiGraph::<(), ()>::new();
    let mut by_path: HashMap<&str, Vec<NodeIndex>> = HashMap::new();
    keys.iter().for_each(|key| by_path.entry(&key.path).or_default().push(graph.add_node(())));
    for (index, it) in removals.values().enumerate() {
        let needed = it.record.depends_on.iter().filter_map(|path| by_path.get(path.as_str())).flatten();
        graph.extend_with_edges(needed.map(|needed| (*needed, NodeIndex::new(index))));
    }
    // What a failed host will not let go of is freed by the host's deletion, so there the host goes first.
    for (index, it) in removals.values().enumerate() {
        let Some(host) = failed_host(inputs, removals, &it.record) else { continue };
        let Ok(position) = keys.binary_search(&&host.record.key) else { continue };
        let (host, held) = (NodeIndex::new(position), NodeIndex::new(index));
        while let Some(edge) = graph.find_edge(host, held) {
            graph.remove_edge(edge);
        }
        let dependants: Vec<_> = graph.neighbors(held).collect();
        graph.extend_with_edges(dependants.into_iter().map(|dependant| (host, dependant)));
        graph.add_edge(held, host, ());
    }
    let mut component = vec![0; keys.len()];
    for (number, members) in kosaraju_scc(&graph).iter().enumerate() {
        members.iter().for_each(|node| component[node.index()] = number);
    }
    let before = |node: NodeIndex| {
        let dependants = graph.neighbors(node).filter(|other| component[other.index()] != component[node.index()]);
        (keys[node.index()].clone(), dependants.map(|other| keys[other.index()].clone()).collect())
    };
    graph.node_indices().map(before).collect()
}
