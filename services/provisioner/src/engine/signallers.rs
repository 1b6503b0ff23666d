//! Ends the wait for signals once the resources that were to send them have failed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;

use tokio::sync::watch;
use topology::kind::Identity;
use topology::{Graph, Path, Topology};

use crate::kinds::AwaitedSignals;

type Index<'a> = HashMap<&'a str, Vec<&'a Path>>;

/// The resources that will not be ready in this run.
pub struct Failures<'a> {
    topology: &'a Topology,
    graph: &'a Graph,
    /// Each with the resource whose failure is the cause, which may be itself.
    causes: watch::Sender<BTreeMap<&'a Path, &'a Path>>,
    /// For each path, those that wait for it. Only a run with a failure needs this and the next.
    dependants: OnceLock<Index<'a>>,
    /// For each path, those whose attributes read it.
    readers: OnceLock<Index<'a>>,
}

impl<'a> Failures<'a> {
    pub fn new(topology: &'a Topology, graph: &'a Graph) -> Self {
        Self {
            topology,
            graph,
            causes: watch::Sender::default(),
            dependants: OnceLock::new(),
            readers: OnceLock::new(),
        }
    }

    /// Notes that a resource has failed, and with it all that waits for it.
    pub fn add(&self, failed: &'a Path) {
        let dependants = self.dependants.get_or_init(|| {
            let mut index = Index::new();
            for (path, needs) in &self.graph.needs {
                needs.iter().for_each(|needed| index.entry(needed).or_default().push(path));
            }
            index
        });
        self.causes.send_modify(|causes| {
            let mut pending = vec![failed];
            while let Some(path) = pending.pop() {
                if !causes.contains_key(path) {
                    causes.insert(path, failed);
                    pending.extend(dependants.get(path.as_str()).into_iter().flatten());
                }
            }
        });
    }

    /// Returns, with the reason, once a sender has failed and fewer are left than `waiting` needs signals.
    pub async fn too_few_signallers(&self, waiting: &Path, awaited: &AwaitedSignals) -> String {
        let mut changes = self.causes.subscribe();
        loop {
            if let Some(reason) = self.shortage(waiting, awaited, &changes.borrow_and_update()) {
                return reason;
            }
            changes.changed().await.expect("the sender lives as long as this borrow of it");
        }
    }

    fn shortage(&self, waiting: &Path, awaited: &AwaitedSignals, causes: &BTreeMap<&Path, &Path>) -> Option<String> {
        if causes.is_empty() {
            return None;
        }
        let (lost, left): (Vec<_>, Vec<_>) =
            self.signallers(waiting, awaited).into_iter().partition(|path| causes.contains_key(path));
        let failed: BTreeSet<&str> = lost.iter().map(|path| causes[path].as_str()).collect();
        let who = if left.is_empty() { "nobody is" } else { "too few are" };
        let is_short = !lost.is_empty() && (left.len() as u64) < awaited.count;
        is_short.then(|| format!("{who} left to signal it, as {} failed", Vec::from_iter(failed).join(", ")))
    }

    /// The resources in the cloud that are told where to send the signals, directly or through local values.
    fn signallers(&self, waiting: &Path, awaited: &AwaitedSignals) -> BTreeSet<&'a Path> {
        let resources = &self.topology.resources;
        let readers = self.readers.get_or_init(|| {
            let mut index = Index::new();
            for (path, resource) in resources {
                let read = resource.attributes.values().flat_map(|expr| expr.references());
                read.for_each(|read| index.entry(read).or_default().push(path));
            }
            index
        });
        let target = resources[waiting].attributes.get(awaited.attribute);
        let mut pending = target.map(|expr| expr.references()).unwrap_or_default();
        let (mut seen, mut found) = (BTreeSet::new(), BTreeSet::new());
        while let Some(source) = pending.pop() {
            for reader in readers.get(source).into_iter().flatten().filter(|reader| **reader != waiting) {
                match resources[*reader].kind.identity() {
                    Identity::Local if seen.insert(*reader) => pending.push(reader),
                    Identity::Local => {}
                    Identity::Marked | Identity::Natural => drop(found.insert(*reader)),
                }
            }
        }
        found
    }
}
