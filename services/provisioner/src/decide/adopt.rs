//! Decides whether an existing object can become a declared resource.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use topology::kind::Identity;
use topology::kind::Values;
use topology::{Effect, Path};

use super::diff::Differ;
use super::prepare::{Declaration, Prepared};
use super::{Diff, Step};
use crate::facts::could_be_id;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Unreadable, driver};
use crate::ledger::Details;

/// The existing objects that a request takes over.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Adoptions {
    /// Their ids, as the user gave them.
    #[serde(rename = "adopt")]
    pub ids: BTreeMap<Path, String>,
    /// What the cloud cannot give back of them.
    pub secrets: BTreeMap<Path, String>,
    /// Whether they may carry another installation's marker.
    pub take_over: bool,
}

impl Adoptions {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.ids.keys().chain(self.secrets.keys())
    }

    pub fn has(&self, path: &str) -> bool {
        self.ids.contains_key(path) || self.secrets.contains_key(path)
    }
}

/// Whether an id that a user gave means the relation with this natural id. Heat prints the same parts joined in other
/// ways, only one of them, or a number of its own.
fn means(given: &str, natural: &str) -> bool {
    let parts = |id: &'_ str| id.split([':', '=', ' ']).map(str::to_owned).collect::<Vec<_>>();
    let own = parts(natural);
    let is_heats_number = own.len() > 1 && given.parse::<u64>().is_ok();
    given == natural || is_heats_number || own.len() > 1 && parts(given).iter().all(|part| own.contains(part))
}

impl Differ<'_> {
    /// The diff that adopts the object; none if it is the resource's already, or if there is nothing to take over.
    pub(super) fn adopt(&self) -> Result<Option<Diff>> {
        let Declaration { cloud, path, resource, .. } = self.declaration;
        let (kind, driver) = (resource.kind, driver(resource.kind));
        // An empty id stands for the object that the template's own attributes name.
        let given = self.options.adoptions.ids.get(path).map(String::as_str).filter(|id| !id.is_empty());
        let own: Vec<_> = self.records().into_iter().filter(|record| !record.borrowed).collect();
        let prepared = self.declaration.prepare(self.planned, &BTreeMap::new())?;
        let is_local = matches!(kind.identity(), Identity::Local);
        let mut object = match is_local {
            true => serde_json::json!({"id": self.declaration.default_name()}),
            false => self.find(given, &prepared.wanted.values)?,
        };
        let id = object.text("id").to_owned();
        if !is_local && own.iter().any(|record| record.id() == id) {
            return Ok(None);
        }

        let retained_id = if is_local { given.unwrap_or_default() } else { &id };
        let retained = cloud.ownership(kind, retained_id)?.retained.clone();
        // A local resource has no id in any cloud, so what was given in its place is its value.
        let secret = self.options.adoptions.secrets.get(path).map(String::as_str).or(given.filter(|_| is_local));
        let Unreadable { fields, generated } = match retained.as_ref().filter(|details| !details.generated.is_empty()) {
            Some(details) => Unreadable { fields: Values::new(), generated: details.generated.clone() },
            None => driver.adopt(&prepared.wanted.values, secret)?,
        };
        let is_as_good_as_new = fields.is_empty() && generated.is_empty();
        if is_local && (is_as_good_as_new || own.iter().any(|record| record.details.generated == generated)) {
            return Ok(None);
        }
        // A path that has an object already can only adopt one that was retained earlier.
        if let Some(record) = own.first().filter(|_| retained.is_none()) {
            return Err(Fault::refused(format!("it is the {kind} {} already", record.shown_id().unwrap_or_default())));
        }
        if !is_local {
            self.check_owner(&object, &prepared, retained.as_ref())?;
            self.check_fit(&object, &prepared, &generated)?;
        }
        fields.into_iter().for_each(|(name, value)| object[name] = value);

        let details = Details {
            applied: prepared.wanted.values.clone(),
            sensitive: retained.iter().flat_map(|it| &it.sensitive).chain(&prepared.sensitive).cloned().collect(),
            was_taken_over: self.options.adoptions.take_over || retained.as_ref().is_some_and(|it| it.was_taken_over),
            generated,
            rebuilds: retained.map_or(0, |details| details.rebuilds),
            ..Details::default()
        };
        let record = self.declaration.record_of(object, details);
        let differences =
            if is_local { Vec::new() } else { self.compare(&record, &prepared.assume_unreadable_match(kind)) };
        if let Some(fixed) = differences.iter().find(|difference| difference.effect >= Effect::Wipes) {
            let name = fixed.attribute.name;
            return Err(Fault::refused(format!("the {kind} cannot be adopted: its `{name}` differs and is fixed")));
        }
        Ok(Some(Diff { prepared, differences, ..Diff::new(Step::Adopt(Arc::new(record))) }))
    }

    /// The object that the user means, under the id that the cloud itself gives it.
    fn find(&self, given: Option<&str>, values: &Values) -> Result<Value> {
        let kind = self.declaration.resource.kind;
        let lacking =
            |id: &str| Fault::refused(format!("the cloud has no {kind} {id} to adopt; give its id in the cloud"));
        let id = match (kind.identity(), given) {
            (Identity::Natural, _) => {
                let natural = kind
                    .spec()
                    .natural_id(values)
                    .ok_or_else(|| Fault::refused("it can be adopted only together with what it connects"))?;
                if let Some(given) = given.filter(|given| !means(given, &natural)) {
                    return Err(Fault::refused(format!("{given} is not the {kind} that the template declares")));
                }
                natural
            }
            (_, Some(given)) if could_be_id(given) => given.to_owned(),
            (_, Some(given)) => return Err(lacking(given)),
            (_, None) => return Err(Fault::refused(format!("give the id of the {kind} to adopt"))),
        };
        let object = self.declaration.cloud.object(kind, &id, values)?;
        object.ok_or_else(|| {
            given.map_or_else(|| Fault::refused(format!("the cloud has no {kind} like it to adopt")), lacking)
        })
    }

    fn check_owner(&self, object: &Value, prepared: &Prepared, retained: Option<&Details>) -> Result<()> {
        let Declaration { inputs, cloud, resource, .. } = self.declaration;
        let (kind, id) = (resource.kind, object.text("id"));
        let ownership = cloud.ownership(kind, id)?;
        let project = prepared.wanted.values.given("project_id").unwrap_or(&cloud.project);
        if let Some(owner) = object.given("project_id").or(object.given("tenant_id")).filter(|owner| *owner != project)
        {
            return Err(Fault::refused(format!("the {kind} {id} belongs to another project, {owner}")));
        }
        let has_owner = || Fault::refused(format!("the {kind} {id} belongs to a provision already"));
        let is_ours = inputs.ledger.with_id(id).is_some_and(|record| !record.borrowed && record.cloud == cloud.id);
        if is_ours || ownership.is_owned {
            return Err(has_owner());
        }
        let marker = driver(kind).marker(object).filter(|marker| Some(&marker.prefix) != cloud.prefix.as_ref());
        let Some(marker) = marker.filter(|_| retained.is_none()) else { return Ok(()) };
        if marker.has_clock_serial() && cloud.is_prefix_in_use(&marker.prefix)? {
            // Unless it has retained the object, that provision has lost the row with a restored backup, and will take
            // the object back.
            return if ownership.is_known { Ok(()) } else { Err(has_owner()) };
        }
        if !marker.prefix.is_of_installation(inputs.installation) && !self.options.adoptions.take_over {
            return Err(Fault::refused(format!(
                "the {kind} {id} carries the marker of another installation of Runnel, which may still manage it; \
                 to adopt it all the same, take it over (command line: --take-over; API: takeOver)"
            )));
        }
        Ok(())
    }

    fn check_fit(&self, object: &Value, prepared: &Prepared, generated: &Values) -> Result<()> {
        let kind = self.declaration.resource.kind;
        let (id, status) = (object.text("id"), object.text("status"));
        if !driver(kind).can_be_marked(object) {
            return Err(Fault::refused(format!("the {kind} {id} is {status}, and cannot be given a marker like that")));
        }
        if !driver(kind).is_made_from(object, &prepared.wanted.values, generated) {
            return Err(Fault::refused(format!("the {kind} cannot be adopted: it differs from the template")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relation_is_known_by_the_ids_that_heat_prints() {
        for (given, natural) in [
            ("r:subnet_id=s", "r:subnet_id=s"),
            ("r:s", "r:subnet_id=s"),
            ("r:10.9.0.0/24:10.1.0.9", "r 10.9.0.0/24 via 10.1.0.9"),
            ("v", "s:v"),
            ("f:p", "f:port_id=p"),
            ("42", "f:port_id=p"),
        ] {
            assert!(means(given, natural), "{given}");
        }
        assert!(!means("r:other", "r:subnet_id=s") && !means("key", "key2") && !means("42", "key"));
    }
}
