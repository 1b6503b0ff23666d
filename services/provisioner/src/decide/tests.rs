//! Decisions from tables: no cloud, no database.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use shared_models::{Action, CloudId, Fate, PlanId, ResourceState};
use topology::kind::{Service, Target};
use topology::{Expr, Kind, Removal, Resource, Topology};

use super::{Decision, Inputs, Options, Purpose, decide};
use crate::facts::CloudFacts;
use crate::fault::Result;
use crate::ledger::{Details, Key, Ledger, Record};
use crate::store::provisions::Plan;

/// A provision on one cloud. Each row's object has its path and generation as its id, as in `disk.1`.
struct Table {
    cloud: Arc<CloudFacts>,
    topology: Topology,
}

impl Table {
    fn new() -> Self {
        let cloud = CloudFacts {
            id: CloudId::generate(),
            name: "uni".into(),
            binding: String::new(),
            project: "project".into(),
            services: [Service::Compute, Service::Network, Service::Volume].into(),
            prefix: None,
            ledger: Arc::new(Ledger::default()),
            answers: Default::default(),
        };
        cloud.answers.bound_by_others.set((), Arc::default());
        Self { cloud: Arc::new(cloud), topology: Topology::default() }
    }

    /// Adds a row that was applied with `applied`, and whose object shows those and `observed`.
    fn row(&self, path: &str, kind: Kind, applied: Value, observed: Value, removal: Removal) {
        let generation = self.cloud.ledger.generations(path).len() as u32 + 1;
        let applied = applied.as_object().unwrap().clone();
        let mut object = applied.clone();
        object.extend(observed.as_object().unwrap().clone());
        let is_id = |value: &&str| self.cloud.ledger.with_id(value).is_some();
        let used = applied.values().filter_map(Value::as_str).filter(is_id);
        self.cloud.ledger.put(Record {
            key: Key::new(path, generation),
            kind,
            cloud: self.cloud.id,
            id: Some(format!("{path}.{generation}")),
            state: ResourceState::Ready,
            borrowed: false,
            depends_on: used.map(|id| id.split('.').next().unwrap().to_owned()).collect(),
            details: Details {
                applied,
                observed: Arc::new(object.into()),
                removal,
                was_ready: true,
                ..Details::default()
            },
        });
    }

    fn volume(&self, path: &str, size: u64, removal: Removal) {
        self.row(path, Kind::Volume, json!({"size": size}), json!({"status": "available"}), removal);
    }

    fn declare_volume(&mut self, path: &str, size: u64, removal: Removal) {
        self.topology
            .resources
            .insert(path.into(), Resource { removal, ..Resource::new(Kind::Volume).with("size", size) });
    }

    fn decide(&self, purpose: Purpose) -> Result<Decision> {
        let (id, cloud_id, topology) = (PlanId::generate(), self.cloud.id, self.topology.clone());
        let plan = Plan { id, name: "shop".into(), cloud_id, clouds: BTreeMap::new(), topology };
        let inputs = Inputs {
            installation: uuid::Uuid::nil(),
            provision: None,
            plan: &plan,
            ledger: self.cloud.ledger.clone(),
            clouds: [(cloud_id, self.cloud.clone())].into(),
            tombstones: Vec::new(),
            sharers: Vec::new(),
            serial: 1,
            generations: Default::default(),
            missing: Default::default(),
            warnings: Vec::new(),
            current_plan: None,
            usage: Default::default(),
        };
        decide(&inputs, &Options { purpose, ..Options::default() })
    }

    fn losses(&self, purpose: Purpose) -> Vec<(String, Fate)> {
        let decision = self.decide(purpose).unwrap();
        decision.losses().into_iter().map(|loss| (loss.resource_id.clone(), loss.fate)).collect()
    }
}

fn lost(id: &str, fate: Fate) -> Vec<(String, Fate)> {
    vec![(id.to_owned(), fate)]
}

#[test]
fn replacing_a_volume_is_a_loss_under_every_policy_and_a_repair_holds_it_back() {
    let fates =
        [(Removal::Delete, Fate::Deleted), (Removal::Snapshot, Fate::Snapshotted), (Removal::Retain, Fate::Retained)];
    for (policy, fate) in fates {
        let mut table = Table::new();
        table.volume("disk", 2, policy);
        table.declare_volume("disk", 1, policy);
        assert_eq!(table.losses(Purpose::Apply), lost("disk.1", fate));
        let repair = table.decide(Purpose::Repair).unwrap();
        assert_eq!((repair.changes.len(), repair.withheld.len()), (0, 1));
    }
}

#[test]
fn dropping_a_retained_volume_is_a_loss_only_if_its_use_ends() {
    let mut table = Table::new();
    table.volume("disk", 1, Removal::Retain);
    assert_eq!(table.losses(Purpose::Apply), []);
    table.declare_volume("renamed", 1, Removal::Retain);
    assert_eq!(table.losses(Purpose::Apply), lost("disk.1", Fate::Retained));

    let table = Table::new();
    table.volume("disk", 1, Removal::Retain);
    let attached = json!({"server_id": "theirs", "volume_id": "disk.1"});
    table.row("mount", Kind::VolumeAttachment, attached, json!({"status": "in-use"}), Removal::Delete);
    assert_eq!(table.losses(Purpose::Apply), lost("disk.1", Fate::Retained));
}

#[test]
fn a_return_to_the_old_size_keeps_the_original_and_names_the_successor() {
    let mut table = Table::new();
    table.volume("disk", 2, Removal::Delete);
    table.volume("disk", 1, Removal::Delete);
    table.declare_volume("disk", 2, Removal::Delete);
    assert_eq!(table.losses(Purpose::Apply), lost("disk.2", Fate::Deleted));
}

#[test]
fn a_volume_that_would_go_with_its_server_is_named_or_kept() {
    let table = Table::new();
    let volumes = json!([{"id": "theirs", "delete_on_termination": true}]);
    let observed = json!({"status": "ACTIVE", "os-extended-volumes:volumes_attached": volumes});
    table.row("web", Kind::Server, json!({}), observed, Removal::Delete);
    let answers = &table.cloud.answers;
    answers.ownership.set((Kind::Volume, "theirs".into()), Arc::default());
    answers.ownership.set((Kind::VolumeAttachment, "web.1:theirs".into()), Arc::default());
    assert_eq!(table.losses(Purpose::Destroy), [lost("web.1", Fate::Deleted), lost("theirs", Fate::Deleted)].concat());

    answers.can_spare.set(Kind::Server, true);
    assert_eq!(table.losses(Purpose::DestroyOwn), lost("web.1", Fate::Deleted));
    answers.can_spare.set(Kind::Server, false);
    let refusal = table.decide(Purpose::DestroyOwn).err().unwrap().message;
    assert!(refusal.contains("would delete the volume theirs along with this server"), "{refusal}");
}

#[test]
fn a_failed_server_goes_before_its_attachment_and_a_sound_one_after() {
    for (status, first, then) in [("ACTIVE", "mount", "web"), ("ERROR", "web", "mount")] {
        let table = Table::new();
        table.row("web", Kind::Server, json!({}), json!({"status": status}), Removal::Delete);
        let attached = json!({"server_id": "web.1", "volume_id": "theirs"});
        table.row("mount", Kind::VolumeAttachment, attached, json!({}), Removal::Delete);
        let after = table.decide(Purpose::DestroyOwn).unwrap().removal_order.waits_for;
        assert_eq!(after[&Key::new(then, 1)], [Key::new(first, 1)], "{status}");
        assert_eq!(after[&Key::new(first, 1)], [], "{status}");
    }
}

#[test]
fn all_the_names_that_a_resource_gives_are_asked_for_in_one_round() {
    let mut table = Table::new();
    let server = Resource::new(Kind::Server).with("flavor", "small").with("image", "debian");
    table.topology.resources.insert("web".into(), server.with("ports", vec![Expr::from("door")]));
    assert!(table.decide(Purpose::Apply).is_err());
    let candidates = &table.cloud.answers.candidates;
    let mut asked = candidates.pending();
    asked.sort();
    let expected = [(Target::Kind(Kind::Port), "door"), (Target::Flavor, "small"), (Target::Image, "debian")];
    assert_eq!(asked, expected.map(|(target, text)| (target, text.to_owned())));

    asked.into_iter().for_each(|question| candidates.set(question, Arc::new(vec![json!({"id": "found"})])));
    let changes = table.decide(Purpose::Apply).unwrap().changes;
    assert_eq!(Vec::from_iter(changes.iter().map(|change| change.action)), [Action::Create]);
}

#[test]
fn an_attribute_that_cannot_return_to_a_default_is_said_to_stay() {
    let mut table = Table::new();
    let applied = json!({"name": "lan", "mtu": 1400, "shared": true});
    table.row("lan", Kind::Network, applied.clone(), applied, Removal::Delete);
    table.topology.resources.insert("lan".into(), Resource::new(Kind::Network).with("name", "lan"));
    let Decision { changes, warnings, .. } = table.decide(Purpose::Apply).unwrap();
    assert_eq!(Vec::from_iter(changes[0].attributes.iter().map(|it| (&*it.name, &it.to))), [("shared", &json!(false))]);
    assert!(warnings[0].starts_with("lan: `mtu` is no longer set, and keeps its value"), "{warnings:?}");
}

#[test]
fn no_file_of_the_engine_names_a_kind() {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ["decide", "engine"].into_iter().flat_map(|folder| std::fs::read_dir(source.join(folder)).unwrap());
    for path in files.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("tests.rs")) {
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let named = Kind::ALL.iter().find(|kind| code.contains(&format!("Kind::{kind:?}")));
        assert_eq!(named, None, "{}", path.display());
    }
}
