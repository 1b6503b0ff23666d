//! Keeps a small provision from reading everything that a busy project has.

use std::collections::BTreeSet;

use topology::{Kind, Presence};

use crate::cloud::ListFilter;
use crate::decide::Inputs;
use crate::decide::prepare::default_name;
use crate::json::Fields;
use crate::kinds::driver;

/// The most values in one query, which keeps its URL to a few kilobytes. A larger provision reads the whole project.
const MOST_VALUES: usize = 50;

/// What to ask for. A row whose object such a list leaves out is read by its id.
pub fn of(inputs: &Inputs<'_>) -> ListFilter {
    let crowded =
        || Kind::ALL.iter().copied().filter(|kind| kind.spec().collection().is_some_and(|it| it.is_listed_by_name));
    let mut narrowing = ListFilter::default();
    narrowing.names.extend(crowded().filter_map(|kind| Some((kind, names(inputs, kind)?))));
    let records = inputs.ledger.all();
    let devices = records.iter().filter(|record| driver(record.kind).has_ports());
    let devices: Option<Vec<_>> = devices.map(|record| record.id.clone()).collect();
    // Where the whole project is read anyway, that list serves for the devices too.
    let is_all_narrowed = narrowing.names.len() == crowded().count();
    narrowing.devices = devices.filter(|devices| is_all_narrowed && (1..=MOST_VALUES).contains(&devices.len()));
    narrowing
}

/// The names that the provision's objects of this kind have or are to have; none if any is not known.
fn names(inputs: &Inputs<'_>, kind: Kind) -> Option<Vec<String>> {
    let mut names = BTreeSet::new();
    for record in inputs.ledger.all().iter().filter(|record| record.kind == kind && !record.borrowed) {
        names.insert(record.details.observed.given("name")?.to_owned());
    }
    let declared = inputs.plan.topology.resources.iter();
    for (path, resource) in declared.filter(|(_, it)| it.kind == kind && it.presence == Presence::Managed) {
        let stated = resource.attributes.get("name").map_or(Some(serde_json::Value::Null), topology::Expr::constant)?;
        let name = if stated.is_null() { default_name(inputs, path, kind) } else { stated.as_str()?.to_owned() };
        // The empty name would match every object that has none.
        names.insert(Some(name).filter(|name| !name.is_empty())?);
    }
    (names.len() <= MOST_VALUES).then(|| names.into_iter().collect())
}
