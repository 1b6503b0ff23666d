//! Decides which records get other paths.

use std::collections::{BTreeMap, BTreeSet};

use shared_models::{Action, AttributeChange, Change, Impact};
use topology::kind::{Identity, MarkerPlace};
use topology::moves::{self, Moves};
use topology::{Kind, Path};

use super::Inputs;
use crate::fault::{Fault, Result};
use crate::kinds::driver;
use crate::ledger::Record;

/// The single resources that move, with warnings about those that cannot. `requested` adds to the plan's own moves.
///
/// A record moves only from a path that no longer declares it to one that does and is empty. So a move can stay in a
/// template for ever, and never takes the place of anything.
pub fn resolve(inputs: &Inputs<'_>, requested: &Moves) -> Result<(Moves, Vec<String>)> {
    let topology = &inputs.plan.topology;
    let mut all = topology.moves.clone();
    all.extend(requested.clone());
    let records = inputs.ledger.all();
    let existing: BTreeSet<Path> = records.iter().map(|record| record.key.path.clone()).collect();
    for old in requested.keys() {
        moves::check(&all, old, &existing, topology).map_err(Fault::refused)?;
    }
    let good_revision = inputs.provision.and_then(|provision| provision.good_revision);
    let (mut resolved, mut taken, mut warnings) = (Moves::new(), BTreeMap::new(), Vec::new());
    for record in records.iter().filter(|record| record.id.is_some()) {
        let (path, kind) = (&record.key.path, record.kind);
        let declares = |path: &Path| topology.resources.get(path).map(|resource| resource.kind);
        if declares(path) == Some(kind) {
            continue;
        }
        // The move of an apply that failed is undone by a return to the earlier template.
        let back = record.details.moved_from.iter().filter(|(_, revision)| *revision == good_revision);
        let mut candidates = moves::destinations(&all, path).chain(back.map(|(path, _)| path.clone()));
        let Some((new, declared)) = candidates.find_map(|new| declares(&new).map(|declared| (new, declared))) else {
            continue;
        };
        if declared != kind {
            warnings.push(format!("{path}: this {kind} is not moved to {new}, which is a {declared}"));
        } else if existing.contains(&new) || *taken.entry(new.clone()).or_insert(path) != path {
            warnings.push(format!("{path}: it is not moved to {new}, which is taken"));
        } else {
            resolved.insert(path.clone(), new);
        }
    }
    Ok((resolved, warnings))
}

/// A record as it is after these moves of single resources, if they change it at all.
pub fn after(record: &Record, moves: &Moves, good_revision: Option<i32>) -> Option<Record> {
    let new = moves.get(&record.key.path).filter(|_| record.id.is_some());
    if new.is_none() && !record.depends_on.iter().any(|path| moves.contains_key(path)) {
        return None;
    }
    let mut record = record.clone();
    record.depends_on = record.depends_on.iter().map(|path| moves.get(path).unwrap_or(path).clone()).collect();
    if let Some(new) = new {
        let (old, details) = (std::mem::replace(&mut record.key.path, new.clone()), &mut record.details);
        let is_in_a_field = record.kind.spec().collection().is_some_and(|it| it.marker == Some(MarkerPlace::Field));
        let has_marker = !record.borrowed && (record.kind.identity() == Identity::Marked || is_in_a_field);
        let marked_as = details.marker_path.take().unwrap_or_else(|| old.clone());
        details.marker_path = Some(marked_as).filter(|path| has_marker && path != new);
        let earlier = details.moved_from.take().filter(|(_, revision)| *revision == good_revision);
        details.moved_from = earlier.or(Some((old, good_revision)));
    }
    Some(record)
}

/// Whether the cloud lets the marker of this kind's objects be changed.
fn takes_new_marker(kind: Kind) -> bool {
    kind.spec().collection().is_some_and(|it| it.marker == Some(MarkerPlace::Metadata) || it.update.is_some())
}

/// Whether a record's object has the marker from before a move, and would take a new one now.
pub fn can_renew_marker(record: &Record) -> bool {
    record.details.marker_path.is_some()
        && takes_new_marker(record.kind)
        && driver(record.kind).can_be_marked(&record.details.observed)
}

/// The changes and the warnings that tell of moves which the ledger has had.
pub fn describe(inputs: &Inputs<'_>, moves: &Moves) -> (Vec<Change>, Vec<String>) {
    let (mut changes, mut warnings) = (Vec::new(), Vec::new());
    for (old, new) in moves {
        let Some(record) = inputs.ledger.generations(new).into_iter().find(|it| !it.borrowed) else { continue };
        if record.details.marker_path.is_some() && !can_renew_marker(&record) {
            let until = if takes_new_marker(record.kind) { " until it takes an edit again" } else { "" };
            warnings.push(format!("{new}: it keeps its old marker{until}, so a recovery would need this move too"));
        }
        let path = AttributeChange {
            name: "path".into(),
            from: old.as_str().into(),
            to: new.as_str().into(),
            unknown: false,
            impact: Impact::Harmless,
            forces_replacement: false,
            drifted: false,
        };
        changes.push(Change {
            path: new.clone(),
            kind: record.kind.spec().name.to_owned(),
            resource_id: record.shown_id().map(str::to_owned),
            action: Action::Move,
            impact: Impact::Harmless,
            reason: None,
            loses: None,
            losses: Vec::new(),
            attributes: vec![path],
        });
    }
    (changes, warnings)
}
