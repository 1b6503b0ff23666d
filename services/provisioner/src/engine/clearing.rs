//! The order of removals.
//!
//! What is new is made first, and what is old goes once all of that has succeeded. The exception is an old resource
//! that holds something which a new one needs (an address, a port, a name): that one is cleared away just before the
//! new one is made, and whatever stands on it goes before it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::Value;
use shared_models::Fate;
use topology::kind::{Claim, Rule};
use topology::{Kind, Path, Presence, Removal};

use super::decide::{Forced, Going, Options, Purpose, Step, Verdict, kept};
use super::{World, losses};
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::kinds::{Health, driver};
use crate::ledger::{Key, Record};
use crate::store::ownership::Sharer;

/// The ids of the objects that a record's object stands on.
fn uses(record: &Record) -> impl Iterator<Item = &str> {
    record.memory.applied.values().chain(record.memory.observed.get("fixed_ips")).flat_map(texts_in)
}

/// The records that no verdict keeps, each with the way in which it goes; and those of them that a repair holds back.
pub fn going(
    world: &World<'_>,
    verdicts: &BTreeMap<Path, Verdict>,
    options: &Options,
) -> (BTreeMap<Key, Going>, Vec<Going>) {
    let kept = kept(verdicts);
    let (mut going, mut held_back) = (BTreeMap::new(), Vec::new());
    for mut record in world.ledger.all().into_iter().filter(|record| !kept.contains_key(&record.key)) {
        let reason = record.memory.retained_because.clone();
        let is_possible = |removal: &Removal| *removal != Removal::Snapshot || record.kind.spec().snapshots;
        let removal = match world.plan.topology.resources.get(&record.key.0).filter(|now| now.kind == record.kind) {
            _ if reason.is_some() => Removal::Retain,
            // There is nothing to keep of what never worked.
            _ if !record.memory.was_ready => Removal::Delete,
            Some(now) if now.presence == Presence::Absent => Removal::Delete,
            Some(now) if now.presence == Presence::Managed => now.removal,
            _ => options.policies.get(&record.key.0).copied().filter(is_possible).unwrap_or(record.memory.removal),
        };
        if is_declared_inline(world, &kept, &record) {
            // Its row is dropped like that of anything borrowed, and the cloud is left as it is.
            Arc::make_mut(&mut record).borrowed = true;
        }
        let mut it = Going { record, removal, reason, is_handed_over: false, losses: Vec::new() };
        if options.purpose == Purpose::Repair && it.record.holds_data() {
            it.losses.push(losses::of(&world.ledger, &it.record, Fate::Deleted));
            held_back.push(Going { removal: Removal::Delete, ..it });
        } else {
            going.insert(it.record.key.clone(), it);
        }
    }
    // What the data that a repair holds back stands on has to stay with it.
    let mut staying: Vec<Arc<Record>> = held_back.iter().map(|it| it.record.clone()).collect();
    while let Some(record) = staying.pop() {
        let used = uses(&record).filter_map(|id| going.remove(&world.ledger.with_id(id)?.key));
        let used: Vec<Going> = used.collect();
        staying.extend(used.iter().map(|it| it.record.clone()));
        held_back.extend(used);
    }
    retain_what_is_needed(world, &mut going);
    let stays = |sharer: &&Sharer| world.outlasts(sharer, &going);
    let shared: Vec<_> = world.sharers.iter().filter(stays).map(|sharer| &sharer.of).collect();
    for key in shared {
        if let Some(it) = going.get_mut(key).filter(|it| it.removal != Removal::Retain) {
            (it.removal, it.is_handed_over) = (Removal::Retain, true);
        }
    }
    (going, held_back)
}

/// The failed object that will not let go of this record's, if that is on its way out too.
fn failed_host<'a>(world: &World<'_>, going: &'a BTreeMap<Key, Going>, record: &Record) -> Option<&'a Going> {
    let host = world.ledger.with_id(driver(record.kind).host(&record.memory.applied)?)?;
    let has_failed = matches!(driver(host.kind).health(&host.memory.observed), Health::Failed(_));
    going.get(&host.key).filter(|it| has_failed && !it.record.borrowed)
}

/// Whether a resource that stays now has, as an attribute, the very relation that `record` stood for.
fn is_declared_inline(world: &World<'_>, kept: &HashMap<&Key, &Verdict>, record: &Record) -> bool {
    let applied = &record.memory.applied;
    let wanted = |parent| Some(&kept.get(&world.ledger.with_id(applied.text(parent))?.key)?.prepared.partial);
    match record.kind {
        Kind::RouterGateway => wanted("router_id").is_some_and(|router| router.contains_key("external_gateway_info")),
        Kind::FloatingIpAssociation => {
            wanted("floatingip_id").is_some_and(|address| !address.pick(&["port_id", "server_id"]).is_empty())
        }
        Kind::SecurityGroupRule => wanted("security_group_id").is_some_and(|group| {
            let meaning = |rule| Rule::of(rule, applied.text("security_group_id"));
            group.items("rules").iter().filter_map(Value::as_object).any(|rule| meaning(rule) == meaning(applied))
        }),
        _ => false,
    }
}

/// Deleting what a retained resource stands on would fail, or take the retained one along. Nor does Cinder delete the
/// volumes of a server that boots from one, once that server's snapshot rests on them.
fn retain_what_is_needed(world: &World<'_>, going: &mut BTreeMap<Key, Going>) {
    let rests_on_volumes =
        |it: &Going| it.record.kind == Kind::Server && !it.record.memory.applied.contains_key("image");
    let holders = going
        .values()
        .filter(|it| it.removal == Removal::Retain || it.removal == Removal::Snapshot && rests_on_volumes(it));
    let mut holders: Vec<_> = holders.map(|it| (it.record.clone(), it.removal)).collect();
    let is_detaching =
        |it: &&Going| it.record.kind == Kind::VolumeAttachment && it.removal != Removal::Retain && !it.record.borrowed;
    let detached: BTreeSet<String> =
        going.values().filter(is_detaching).map(|it| it.record.memory.applied.text("volume_id").to_owned()).collect();
    while let Some((holder, removal)) = holders.pop() {
        let (path, is_retained) = (&holder.key.0, removal == Removal::Retain);
        let is_needed =
            |used: &Arc<Record>| if is_retained { used.kind != Kind::KeyPair } else { used.kind == Kind::Volume };
        // Only the cloud knows what was attached by hand, or before an adoption or a recovery.
        let cascade = driver(holder.kind).cascade().filter(|_| is_retained);
        let attached = cascade.map(|it| it.attached(&holder.memory.observed)).unwrap_or_default();
        let held = attached.into_iter().filter(|id| !detached.contains(*id));
        for used in uses(&holder).chain(held).filter_map(|id| world.ledger.with_id(id)).filter(is_needed) {
            if let Some(it) = going.get_mut(&used.key).filter(|it| it.removal != Removal::Retain) {
                let reason = if is_retained {
                    format!("{path} is retained, and uses it")
                } else {
                    format!("the snapshot of {path} rests on it")
                };
                (it.removal, it.reason) = (Removal::Retain, Some(reason));
                holders.push((used, Removal::Retain));
            }
        }
    }
}

#[derive(Default)]
pub struct Clearing {
    /// For each record that goes, those that have to go before it.
    pub after: BTreeMap<Key, Vec<Key>>,
    /// For a path, the records that have to be gone before its step.
    pub first: HashMap<Path, BTreeSet<Key>>,
    /// For a path, the records that stay but have to let go of something before those are removed.
    pub releases: HashMap<Path, BTreeSet<Key>>,
    /// All the records in `releases`.
    pub releasing: BTreeSet<Key>,
    /// Subnets that need no delete of their own, each with the network that takes it along.
    pub carriers: HashMap<Key, Key>,
}

/// Claims, by their key, with the record that holds each.
#[derive(Default)]
struct Held<'a>(HashMap<String, Vec<(Claim, &'a Arc<Record>)>>);

impl<'a> Held<'a> {
    fn add(&mut self, record: &'a Arc<Record>, except: &[Claim]) {
        let mut values = record.memory.applied.clone();
        // An address that the cloud picked is just as taken.
        values.extend(record.memory.observed.pick(&["fixed_ips", "floating_ip_address", "cidr"]));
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

impl Clearing {
    /// The records that go before something is made.
    pub fn early(&self) -> BTreeSet<&Key> {
        self.first.values().flatten().collect()
    }

    /// Works out the order, and adds to `forced` whatever stays but cannot stay as it is.
    pub fn plan(
        world: &World<'_>,
        verdicts: &BTreeMap<Path, Verdict>,
        going: &BTreeMap<Key, Going>,
        forced: &mut Forced,
    ) -> Self {
        let mut clearing = Self { after: removal_order(world, going), ..Self::default() };
        let claims_of =
            |path: &Path| (world.plan.topology.resources[path].kind.spec().claims)(&verdicts[path].prepared.partial);
        let (mut by_going, mut given_up) = (Held::default(), Held::default());
        going.values().filter(|it| !it.record.borrowed).for_each(|it| by_going.add(&it.record, &[]));
        let mut standing_on: HashMap<&str, Vec<&Arc<Record>>> = HashMap::new();
        for (path, verdict) in verdicts {
            let Step::Converge(record) = &verdict.step else { continue };
            if matches!(record.kind, Kind::Server | Kind::FloatingIp) && !verdict.differences.is_empty() {
                given_up.add(record, &claims_of(path));
            }
            record.depends_on.iter().for_each(|needed| standing_on.entry(needed).or_default().push(record));
        }

        for (path, verdict) in verdicts {
            if !matches!(verdict.step, Step::Create { .. }) && verdict.differences.is_empty() {
                continue;
            }
            let claims = claims_of(path);
            let mut releases: BTreeSet<Key> = given_up.against(&claims).iter().map(|other| other.key.clone()).collect();
            rebind_moved_addresses(world, verdict, forced, &mut releases);
            let mut pending: Vec<&Key> = by_going.against(&claims).iter().map(|other| &other.key).collect();
            pending.extend(in_the_way(verdict, going));
            let mut first = BTreeSet::new();
            while let Some(key) = pending.pop() {
                if first.insert(key.clone()) {
                    pending.extend(&clearing.after[key]);
                    let standing = standing_on.get(key.0.as_str()).map_or(&[][..], Vec::as_slice);
                    dislodge(world, &going[key].record, standing, forced, &mut releases);
                }
            }
            releases.retain(|key| key.0 != *path);
            clearing.first.insert(path.clone(), first);
            clearing.releasing.extend(releases.iter().cloned());
            clearing.releases.insert(path.clone(), releases);
        }
        let early = clearing.early();
        let late = going.iter().filter(|(key, _)| !early.contains(key));
        clearing.carriers = late.filter_map(|(key, it)| Some((key.clone(), carrier(world, going, it)?))).collect();
        clearing
    }

    /// Refuses a change that needs a snapshot which Nova will not take, or a retained resource out of the way.
    pub fn check(&self, world: &World<'_>, going: &BTreeMap<Key, Going>) -> Result<()> {
        for Going { record, removal, .. } in going.values().filter(|it| !it.record.borrowed) {
            let (path, status) = (&record.key.0, record.memory.observed.text("status"));
            let remedy = match status {
                "SHELVED" | "SHELVED_OFFLOADED" => Some("a shelved server; unshelve it first"),
                "ERROR" => Some("a server in ERROR; mend it, or change the policy"),
                _ => None,
            };
            if let Some(remedy) = remedy.filter(|_| *removal == Removal::Snapshot) {
                return Err(Fault::refused(format!(
                    "{path}: its deletion policy is Snapshot, and Nova takes none of {remedy}"
                )));
            }
            let host = failed_host(world, going, record).filter(|host| host.removal == Removal::Retain);
            if let Some(host) = host.filter(|_| *removal != Removal::Retain) {
                return Err(Fault::refused(format!(
                    "{path}: the cloud detaches nothing from {}, which has failed and is to be retained; \
                     mend it, or change its deletion policy",
                    host.record.key.0
                )));
            }
        }
        let mut pairs = self.first.iter().flat_map(|(path, keys)| keys.iter().map(move |key| (path, &going[key])));
        let Some((path, old)) = pairs.find(|(_, old)| old.removal == Removal::Retain && !old.record.borrowed) else {
            return Ok(());
        };
        let obstacle = if old.is_handed_over { "another provision uses it" } else { "its deletion policy is Retain" };
        Err(Fault::refused(format!(
            "{path}: the present {} has to be deleted to make way for it, but {obstacle}",
            old.record.key.0
        )))
    }
}

/// The network whose delete can do for a subnet's too: both are deleted, and nothing else waits for the subnet to go.
fn carrier(world: &World<'_>, going: &BTreeMap<Key, Going>, subnet: &Going) -> Option<Key> {
    let is_deleted = |it: &Going, kind| it.record.kind == kind && it.removal == Removal::Delete && !it.record.borrowed;
    let network = going.get(&world.ledger.with_id(subnet.record.memory.observed.given("network_id")?)?.key)?;
    let is_only_need = subnet.record.depends_on == std::slice::from_ref(&network.record.key.0);
    (is_deleted(subnet, Kind::Subnet) && is_deleted(network, Kind::Network) && is_only_need)
        .then(|| network.record.key.clone())
}

/// What has to be gone before a resource is made or changed although the two share no claim.
fn in_the_way<'a>(verdict: &Verdict, going: &'a BTreeMap<Key, Going>) -> Vec<&'a Key> {
    match &verdict.step {
        // What never worked only takes up quota.
        Step::Create { replaces: Some(old), .. } if !old.memory.was_ready => {
            going.get_key_value(&old.key).map(|(key, _)| key).into_iter().collect()
        }
        Step::Converge(router) if verdict.changes("external_gateway_info") => {
            let on_gateway = |it: &Going| match it.record.kind {
                Kind::RouterGateway => it.record.memory.applied.text("router_id") == router.id(),
                Kind::FloatingIp | Kind::FloatingIpAssociation => it.record.memory.observed["router_id"] == router.id(),
                _ => false,
            };
            going.iter().filter(|(_, it)| on_gateway(it)).map(|(key, _)| key).collect()
        }
        _ => Vec::new(),
    }
}

/// Neutron leaves a floating address bound to a fixed one that its port has given up, so it has to be bound anew.
fn rebind_moved_addresses(world: &World<'_>, verdict: &Verdict, forced: &mut Forced, releases: &mut BTreeSet<Key>) {
    let Step::Converge(port) = &verdict.step else { return };
    if port.kind != Kind::Port || !verdict.changes("fixed_ips") {
        return;
    }
    let stays = |held: &&Value| {
        verdict.prepared.partial.items("fixed_ips").iter().any(|wanted| match wanted.given("ip_address") {
            Some(address) => held["ip_address"] == address,
            None => wanted["subnet_id"] == held["subnet_id"],
        })
    };
    let kept: Vec<_> =
        port.memory.observed.items("fixed_ips").iter().filter(stays).map(|it| &it["ip_address"]).collect();
    let reason = || format!("the address of {} changes", port.key.0);
    for record in world.ledger.bindings(port.id()) {
        let Record { key, memory, .. } = &*record;
        let is_declared = world.plan.topology.resources.contains_key(&key.0);
        if record.borrowed || !is_declared || kept.contains(&&memory.observed["fixed_ip_address"]) {
            continue;
        }
        if record.kind == Kind::FloatingIpAssociation {
            forced.replaced.entry(key.0.clone()).or_insert_with(reason);
        } else if !memory.applied.pick(&["port_id", "server_id"]).is_empty() {
            forced.rebound.entry(key.0.clone()).or_insert_with(reason);
            releases.insert(key.clone());
        }
    }
}

/// Notes what the early removal of `old` does to the records that stand on it and would otherwise stay.
fn dislodge(
    world: &World<'_>,
    old: &Record,
    standing: &[&Arc<Record>],
    forced: &mut Forced,
    releases: &mut BTreeSet<Key>,
) {
    if old.borrowed {
        return;
    }
    let reason = || format!("{} has to be deleted first", old.key.0);
    let carries_traffic = matches!(old.kind, Kind::RouterInterface | Kind::RouterGateway);
    for record in standing {
        let holds = old.kind.spec().held_by.contains(&record.kind) && uses(record).any(|id| id == old.id());
        if holds || carries_traffic && matches!(record.kind, Kind::Route | Kind::FloatingIpAssociation) {
            forced.replaced.entry(record.key.0.clone()).or_insert_with(reason);
        } else if carries_traffic && record.kind == Kind::FloatingIp {
            forced.rebound.entry(record.key.0.clone()).or_insert_with(reason);
            releases.insert(record.key.clone());
        }
    }
    // Neutron deletes a router's port together with the interface.
    if old.kind == Kind::RouterInterface
        && let Some(port) = world.ledger.with_id(old.memory.applied.text("port_id")).filter(|port| !port.borrowed)
    {
        forced.replaced.entry(port.key.0.clone()).or_insert_with(reason);
    }
}

/// Reverses the stored dependencies. Those come from different plans, so any cycle among them is cut.
fn removal_order(world: &World<'_>, going: &BTreeMap<Key, Going>) -> BTreeMap<Key, Vec<Key>> {
    let keys: Vec<&Key> = going.keys().collect();
    let mut graph = DiGraph::<(), ()>::new();
    let mut by_path: HashMap<&str, Vec<NodeIndex>> = HashMap::new();
    keys.iter().for_each(|key| by_path.entry(&key.0).or_default().push(graph.add_node(())));
    for (index, it) in going.values().enumerate() {
        let needed = it.record.depends_on.iter().filter_map(|path| by_path.get(path.as_str())).flatten();
        graph.extend_with_edges(needed.map(|needed| (*needed, NodeIndex::new(index))));
    }
    // What a failed host will not let go of is freed by the host's deletion, so there the host goes first.
    for (index, it) in going.values().enumerate() {
        let Some(host) = failed_host(world, going, &it.record) else { continue };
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
