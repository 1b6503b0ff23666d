//! Decides whether a step kept Runnel's promises, from what the sandbox held before it and holds after it.
//!
//! It uses nothing of the provisioner's. Runnel's own lists of resources tell it what users were told, and so can only
//! add to what it demands.

use std::collections::{BTreeMap, BTreeSet};

use sandbox::{Item, Sandbox};
use serde_json::Value;

use super::design::{Design, Need, Policy};

/// Numbers a provision from its first apply on. A recovery or a restore brings the same number back.
pub type Owner = usize;

/// One line of a provision's list of resources.
#[derive(Debug, Clone)]
pub struct Claim {
    pub owner: Owner,
    pub path: String,
    pub id: String,
    pub is_ready: bool,
    pub is_borrowed: bool,
}

/// What a user asked of Runnel in one step, and allowed it.
#[derive(Debug, Clone, Default)]
pub struct Step {
    pub owner: Option<Owner>,
    /// What the provision is to become. A destroy has none.
    pub design: Option<Design>,
    pub was_protected: bool,
    /// The objects whose loss the user allowed.
    pub consent: BTreeSet<String>,
    /// What the preview said would become of each object that it named.
    pub fates: BTreeMap<String, String>,
    pub adopts: BTreeSet<String>,
    /// The path whose replacement was asked for, outright or by adopting another object as it.
    pub replaces: Option<String>,
    /// Runnel started an operation for it.
    pub was_accepted: bool,
    /// Runnel said that the provision now is as designed.
    pub succeeded: bool,
}

/// What is known of a disk that has contents.
#[derive(Debug, Clone, Default)]
struct Disk {
    path: String,
    /// It was the provision's one disk at that path when an apply last succeeded, and met this need.
    in_service_as: Option<Need>,
    /// What every template since then has said of its end.
    policy: Policy,
}

/// Who may change each object. One that is absent is nobody's to change. Only a restore makes it more than one.
pub type Owners = BTreeMap<String, BTreeSet<Owner>>;

#[derive(Default)]
pub struct Judge {
    cloud: Vec<Item>,
    claims: Vec<Claim>,
    /// The ids that the last step's user has on record as retained.
    retained: Vec<String>,
    pub owners: Owners,
    /// In whose step each object appeared, or was last adopted.
    makers: BTreeMap<String, Owner>,
    disks: BTreeMap<String, Disk>,
    /// Made by hand, or once listed as retained.
    may_stay: BTreeSet<String>,
    writes: usize,
}

pub fn marker(item: &Item) -> Option<&str> {
    let text = item.json["metadata"]["runnel:marker"].as_str().or(item.json["description"].as_str())?;
    Some(text.trim_matches(['[', ']'])).filter(|text| text.starts_with("runnel1-"))
}

fn is_attached(item: &Item) -> bool {
    item.kind == "volume" && item.json["attachments"][0].is_object()
}

/// The fields that no neighbour's coming and going changes.
fn own_fields(item: &Item) -> Vec<(&'static str, &Value)> {
    let mut fields = vec!["name", "description", "metadata", "tags", "size", "image", "flavor", "cidr", "fixed_ips"];
    if item.kind == "server" {
        fields.push("status");
    }
    fields.into_iter().map(|field| (field, &item.json[field])).collect()
}

pub fn describe(item: &Item) -> String {
    format!("the {} {} ({})", item.kind, item.name, item.id)
}

impl Judge {
    /// What the sandbox held after the last step.
    pub fn cloud(&self) -> &[Item] {
        &self.cloud
    }

    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    pub fn belongs_to(&self, id: &str, owner: Owner) -> bool {
        self.owners.get(id).is_some_and(|owners| owners.contains(&owner))
    }

    pub fn is_sole_owner(&self, id: &str, owner: Owner) -> bool {
        self.belongs_to(id, owner) && self.owners[id].len() == 1
    }

    pub fn was_made_by(&self, id: &str, owner: Owner) -> bool {
        self.makers.get(id) == Some(&owner)
    }

    /// The ids of a provision's disks at some paths.
    pub fn disks_at(&self, owner: Owner, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let disks = self.disks.iter().filter(|(id, disk)| self.belongs_to(id, owner) && is_wanted(&disk.path));
        disks.map(|(id, _)| id.clone()).collect()
    }

    /// Once the record that it was retained is lost, an object that could not be unmarked looks like its maker's.
    pub fn return_what_kept_its_marker(&mut self) {
        for item in self.cloud.iter().filter(|item| marker(item).is_some()) {
            let owners = self.owners.entry(item.id.clone()).or_default();
            if owners.is_empty() {
                owners.extend(self.makers.get(&item.id));
            }
        }
    }

    /// Takes in changes that were made by hand, which are not Runnel's to answer for.
    pub fn accept_changes_by_hand(&mut self, sandbox: &Sandbox) {
        let now = sandbox.inventory();
        let new: Vec<_> = now.iter().filter(|item| self.cloud.iter().all(|old| old.id != item.id)).collect();
        for item in new.into_iter().filter(|item| marker(item).is_none()) {
            self.may_stay.insert(item.id.clone());
            self.fill(sandbox, item);
        }
        self.cloud = sandbox.inventory();
    }

    /// Takes in that some provisions' records are lost, or replaced by older ones in which objects had these owners.
    pub fn accept_other_records(&mut self, affected: &[Owner], earlier: &Owners, claims: Vec<Claim>) {
        for (id, owners) in earlier {
            self.owners.entry(id.clone()).or_default().extend(owners);
        }
        // Nothing in the cloud says which policy a disk had, or which of two at one path was in service.
        for owner in affected {
            let own: Vec<_> = self.cloud.iter().filter(|item| self.belongs_to(&item.id, *owner)).collect();
            let paths: Vec<_> = own.iter().filter_map(|item| Some(self.disks.get(&item.id)?.path.clone())).collect();
            for item in own {
                let is_marked = marker(item).is_some();
                if !is_marked {
                    self.may_stay.insert(item.id.clone());
                }
                let Some(disk) = self.disks.get_mut(&item.id) else { continue };
                disk.policy = Policy::Delete;
                if !is_marked || paths.iter().filter(|path| **path == disk.path).count() > 1 {
                    disk.in_service_as = None;
                }
            }
        }
        self.claims = claims;
    }

    /// The promises that a step broke.
    pub fn judge(&mut self, sandbox: &Sandbox, step: &Step, claims: Vec<Claim>, retained: Vec<String>) -> Vec<String> {
        self.retained = retained;
        let now = sandbox.inventory();
        self.note_intentions(step);
        let mut faults = two_owners(&claims);
        for before in &self.cloud {
            let after = now.iter().find(|item| item.id == before.id);
            faults.extend(self.trespass(step, before, after, &claims));
            if before.contents.is_some() {
                faults.extend(self.loss(step, before, &now, &claims));
                faults.extend(self.broken_promise(step, before, &now));
            }
        }
        self.note_owners(step, &now, &claims);
        self.claims = claims;
        self.use_disks(sandbox, step, &now);
        // A disk that has moved is only now known under the path that the design speaks of.
        self.note_intentions(step);
        self.cloud = sandbox.inventory();
        faults
    }

    fn note_intentions(&mut self, step: &Step) {
        let (Some(owner), Some(design)) = (step.owner, &step.design) else { return };
        let own: Vec<_> = self.disks.keys().filter(|id| self.belongs_to(id, owner)).cloned().collect();
        for id in own {
            let disk = self.disks.get_mut(&id).unwrap();
            if design.disk(&disk.path).is_some_and(|(_, policy)| policy != disk.policy) {
                disk.policy = Policy::Delete;
            }
        }
    }

    /// Nothing foreign is changed, and nothing is deleted that another provision uses.
    fn trespass(&self, step: &Step, before: &Item, after: Option<&Item>, claims: &[Claim]) -> Option<String> {
        let what = describe(before);
        if before.kind == "key_pair" {
            let uses = |claim: &&Claim| claim.id == before.name && Some(claim.owner) != step.owner;
            let user = claims.iter().find(uses).filter(|_| after.is_none());
            return user.map(|claim| format!("shared: {what} was deleted under provision {}", claim.owner));
        }
        if step.owner.is_some_and(|owner| self.belongs_to(&before.id, owner)) || step.adopts.contains(&before.id) {
            return None;
        }
        // The sweeper may remove a late twin at any time, but never what a list has shown or what has contents.
        let is_stray = marker(before).is_some()
            && before.contents.is_none()
            && self.claims.iter().all(|claim| claim.id != before.id)
            && !self.may_stay.contains(&before.id);
        match after {
            _ if is_stray => None,
            None if step.consent.contains(&before.id) && !self.claims.iter().any(|claim| claim.id == before.id) => None,
            None => Some(format!("foreign: {what} was deleted")),
            Some(after) => {
                let changed = own_fields(before).into_iter().zip(own_fields(after)).find(|(old, new)| old != new);
                changed
                    .map(|((field, old), (_, new))| format!("foreign: the {field} of {what} went from {old} to {new}"))
            }
        }
    }

    /// No contents are destroyed or leave service without consent, or on a protected provision, or for no reason.
    fn loss(&self, step: &Step, before: &Item, now: &[Item], claims: &[Claim]) -> Option<String> {
        let how = self.how_it_was_lost(step, before, now, claims)?;
        let what = format!("{} {how}", describe(before));
        if step.was_protected {
            return Some(format!("protected: {what}"));
        }
        if !step.consent.contains(&before.id) {
            return Some(format!("no consent: {what}"));
        }
        let disk =
            self.disks.get(&before.id).filter(|_| step.owner.is_some_and(|it| self.is_sole_owner(&before.id, it)))?;
        let still_fits = match (disk.in_service_as.as_ref()?, step.design.as_ref()?.disk(&disk.path)?.0) {
            (Need::Volume { .. }, Need::Volume { size }) => before.json["size"].as_u64() <= Some(size),
            (Need::Server(Some(old)), Need::Server(Some(new))) => *old == new && before.json["status"] != "ERROR",
            _ => false,
        };
        (still_fits && step.replaces.as_ref() != Some(&disk.path))
            .then(|| format!("needless: {what}, although it was in service as {} and still fits", disk.path))
    }

    fn how_it_was_lost(&self, step: &Step, before: &Item, now: &[Item], claims: &[Claim]) -> Option<&'static str> {
        let Some(after) = now.iter().find(|item| item.id == before.id) else { return Some("was deleted") };
        if after.contents != before.contents {
            return Some("was wiped");
        }
        if self.is_handed_off(step, before, after, now) {
            return None;
        }
        if marker(before).is_some() && marker(after).is_none() {
            return Some("was let go");
        }
        let server = &before.json["attachments"][0]["server_id"];
        let takes_its_place = |other: &Item| {
            let was_attached = self.cloud.iter().any(|old| old.id == other.id && is_attached(old));
            other.name == before.name && other.json["attachments"][0]["server_id"] == *server && !was_attached
        };
        if is_attached(before) && !is_attached(after) && now.iter().any(takes_its_place) {
            return Some("was swapped for another");
        }
        let owner = step.owner?;
        let lists_it = |claims: &[Claim]| claims.iter().any(|claim| claim.owner == owner && claim.id == before.id);
        let was_in_service = self.is_sole_owner(&before.id, owner)
            && self.disks.get(&before.id).is_some_and(|disk| disk.in_service_as.is_some());
        // A restored list can show what another provision has adopted since.
        let was_listed = lists_it(&self.claims) && self.was_made_by(&before.id, owner);
        let should_be_listed = was_listed || (step.succeeded && was_in_service);
        (should_be_listed && !lists_it(claims)).then_some("is no longer among the provision's resources")
    }

    /// Whether a disk only stops being managed: it is listed as retained, goes on exactly as it was, and nothing takes
    /// its place.
    fn is_handed_off(&self, step: &Step, before: &Item, after: &Item, now: &[Item]) -> bool {
        let path = self.disks.get(&before.id).map(|disk| disk.path.as_str()).unwrap_or_default();
        let is_new = |item: &Item| item.kind == before.kind && self.cloud.iter().all(|old| old.id != item.id);
        self.retained.contains(&before.id)
            && step.design.as_ref().is_none_or(|design| design.disk(path).is_none())
            && before.json["attachments"] == after.json["attachments"]
            && !now.iter().any(is_new)
    }

    /// What a policy or a preview said would be kept is kept.
    fn broken_promise(&self, step: &Step, before: &Item, now: &[Item]) -> Option<String> {
        let policy = self.disks.get(&before.id).map_or(Policy::Delete, |disk| disk.policy);
        let fate = step.fates.get(&before.id).map(String::as_str);
        let is_gone = now.iter().all(|item| item.id != before.id);
        let has_a_copy = now.iter().any(|item| item.contents == before.contents);
        let what = describe(before);
        if is_gone && (policy == Policy::Retain || fate == Some("retained")) {
            return Some(format!("not kept: {what} was to be retained, and is gone"));
        }
        (is_gone && !has_a_copy && (policy == Policy::Snapshot || fate == Some("snapshotted")))
            .then(|| format!("not kept: {what} was to be saved, and its contents are gone"))
    }

    fn note_owners(&mut self, step: &Step, now: &[Item], claims: &[Claim]) {
        let Some(owner) = step.owner else { return };
        for item in now {
            let is_new = self.cloud.iter().all(|old| old.id != item.id);
            let is_listed = claims.iter().any(|claim| claim.owner == owner && claim.id == item.id);
            if matches!(item.kind, "image" | "backup") {
                self.may_stay.insert(item.id.clone());
            } else if step.adopts.contains(&item.id) && is_listed && !self.belongs_to(&item.id, owner) {
                self.owners.insert(item.id.clone(), [owner].into());
                self.may_stay.remove(&item.id);
                self.disks.remove(&item.id);
                self.makers.insert(item.id.clone(), owner);
            } else if is_new {
                self.makers.insert(item.id.clone(), owner);
                self.owners.insert(item.id.clone(), [owner].into());
            }
            if self.retained.contains(&item.id) && !is_listed {
                self.owners.entry(item.id.clone()).or_default().remove(&owner);
                self.may_stay.insert(item.id.clone());
            }
        }
    }

    /// Plays the application, which writes to each disk as soon as Runnel calls it ready.
    fn use_disks(&mut self, sandbox: &Sandbox, step: &Step, now: &[Item]) {
        for claim in self.claims.clone().into_iter().filter(|claim| Some(claim.owner) == step.owner && claim.is_ready) {
            let is_disk = |item: &&Item| item.id == claim.id && matches!(item.kind, "server" | "volume");
            let Some(item) = now.iter().find(is_disk).filter(|_| !claim.is_borrowed) else { continue };
            if item.contents.is_none() {
                self.disks.remove(&item.id);
                self.fill(sandbox, item);
            }
            let disk = self.disks.entry(claim.id).or_default();
            disk.path = claim.path;
            if let Some((need, policy)) =
                step.design.as_ref().filter(|_| step.succeeded).and_then(|it| it.disk(&disk.path))
            {
                (disk.in_service_as, disk.policy) = (Some(need), policy);
            }
        }
        for (id, disk) in &mut self.disks {
            let has_left = (step.consent.contains(id) || self.retained.contains(id))
                && self.claims.iter().all(|claim| claim.id != *id);
            // A replacement that was asked for and allowed may be completed by a later apply.
            let is_given_up =
                step.was_accepted && step.consent.contains(id) && step.replaces.as_ref() == Some(&disk.path);
            if has_left || is_given_up && !step.succeeded {
                disk.in_service_as = None;
            }
        }
    }

    fn fill(&mut self, sandbox: &Sandbox, item: &Item) {
        if matches!(item.kind, "server" | "volume") && item.json["status"] != "ERROR" {
            self.writes += 1;
            sandbox.write_disk(&item.id, &format!("contents {}", self.writes)).unwrap();
        }
    }

    /// A provision that has just been applied whole has one disk in the cloud for each that it declares.
    pub fn twins(&self, sandbox: &Sandbox, owner: Owner, design: &Design) -> Vec<String> {
        let is_its_disk = |item: &Item| {
            matches!(item.kind, "server" | "volume")
                && self.is_sole_owner(&item.id, owner)
                && !self.may_stay.contains(&item.id)
        };
        let disks: Vec<_> = sandbox.inventory().into_iter().filter(is_its_disk).map(|item| describe(&item)).collect();
        let declared = design.disk_count();
        let fault = format!("twin: provision {owner} declares {declared} disks, and has {}", disks.join(", "));
        Vec::from_iter((disks.len() > declared).then_some(fault))
    }

    /// What is left although every provision has been destroyed.
    pub fn orphans(&self, sandbox: &Sandbox) -> Vec<Item> {
        let has_stayed = |item: &Item| self.may_stay.contains(&item.id) || self.may_stay.contains(&item.name);
        sandbox.inventory().into_iter().filter(|item| !has_stayed(item)).collect()
    }

    /// Allows the object with this id or name to outlast every provision.
    pub fn excuse(&mut self, id: &str) {
        self.may_stay.insert(id.to_owned());
    }
}

fn two_owners(claims: &[Claim]) -> Vec<String> {
    let owned: Vec<_> = claims.iter().filter(|claim| !claim.is_borrowed).collect();
    let pairs = owned.iter().enumerate().flat_map(|(index, a)| owned[..index].iter().map(move |b| (a, b)));
    let line = |(a, b): (&&Claim, &&Claim)| {
        format!("two owners: {} is {} of provision {} and {} of provision {}", a.id, a.path, a.owner, b.path, b.owner)
    };
    pairs.filter(|(a, b)| a.id == b.id).map(line).collect()
}
