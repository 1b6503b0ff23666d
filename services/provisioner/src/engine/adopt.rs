//! Decides whether an existing object can become a declared resource.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use topology::kind::Values;
use topology::{Effect, Path};

use super::decide::{Step, Verdict};
use super::judge::Judge;
use super::prepare::{Prepared, Subject};
use crate::cloud::could_be_id;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Health, Identity, Unreadable, driver};
use crate::ledger::Memory;
use crate::store::{ownership, retained};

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

impl Judge<'_> {
    /// The verdict that adopts the object; none if it is the resource's already, or if there is nothing to take over.
    pub(super) async fn adopt(&self) -> Result<Option<Verdict>> {
        let Subject { world, site, path, resource, .. } = self.subject;
        let (kind, driver) = (resource.kind, driver(resource.kind));
        let given = self.options.adoptions.ids.get(path).map(String::as_str);
        let own: Vec<_> = self.records().into_iter().filter(|record| !record.borrowed).collect();
        let prepared = self.subject.prepare(self.foresight, &BTreeMap::new()).await?;
        let is_local = matches!(driver.identity(), Identity::Local);
        let mut object = match is_local {
            true => serde_json::json!({"id": self.subject.default_name()}),
            false => self.find(given, &prepared.wanted.values).await?,
        };
        let id = object.text("id").to_owned();
        if !is_local && own.iter().any(|record| record.id() == id) {
            return Ok(None);
        }

        let retained_id = if is_local { given.unwrap_or_default() } else { &id };
        let retained = retained::find(&world.app.core, site.cloud.owner, kind, retained_id).await?;
        // A local resource has no id in any cloud, so what was given in its place is its value.
        let secret = self.options.adoptions.secrets.get(path).map(String::as_str).or(given.filter(|_| is_local));
        let Unreadable { fields, generated } = match retained.as_ref().filter(|memory| !memory.generated.is_empty()) {
            Some(memory) => Unreadable { fields: Values::new(), generated: memory.generated.clone() },
            None => driver.adopt(&prepared.wanted.values, secret)?,
        };
        let is_as_good_as_new = fields.is_empty() && generated.is_empty();
        if is_local && (is_as_good_as_new || own.iter().any(|record| record.memory.generated == generated)) {
            return Ok(None);
        }
        // Only what was retained may come back into a path that has moved on.
        if let Some(record) = own.first().filter(|_| retained.is_none()) {
            return Err(Fault::refused(format!("it is the {kind} {} already", record.shown_id().unwrap_or_default())));
        }
        if !is_local {
            self.check_owner(&object, &prepared, retained.as_ref()).await?;
            self.check_fit(&mut object, &prepared, &generated).await?;
        }
        fields.into_iter().for_each(|(name, value)| object[name] = value);

        let memory = Memory {
            applied: prepared.wanted.values.clone(),
            sensitive: prepared.sensitive.clone(),
            generated,
            rebuilds: retained.map_or(0, |memory| memory.rebuilds),
            ..Memory::default()
        };
        let record = self.subject.record_of(object, memory);
        let differences = if is_local { Vec::new() } else { self.compare(&record, &prepared.on_trust(kind)) };
        if let Some(fixed) = differences.iter().find(|difference| difference.effect >= Effect::Wipes) {
            let name = fixed.attribute.name;
            return Err(Fault::refused(format!("the {kind} cannot be adopted: its `{name}` differs and is fixed")));
        }
        Ok(Some(Verdict { prepared, differences, ..Verdict::new(Step::Adopt(Arc::new(record))) }))
    }

    /// The object that the user means, under the id that the cloud itself gives it.
    async fn find(&self, given: Option<&str>, values: &Values) -> Result<Value> {
        let (kind, view) = (self.subject.resource.kind, self.subject.site.glance());
        let id = match (driver(kind).identity(), given) {
            (Identity::Natural(id_of), _) => {
                let natural = id_of(values)
                    .ok_or_else(|| Fault::refused("it can be adopted only together with what it connects"))?;
                if let Some(given) = given.filter(|given| !means(given, &natural)) {
                    return Err(Fault::refused(format!("{given} is not the {kind} that the template declares")));
                }
                natural
            }
            (_, Some(given)) if could_be_id(given) => given.to_owned(),
            (_, Some(given)) => return Err(Fault::refused(format!("the cloud has no {kind} {given} to adopt"))),
            (_, None) => return Err(Fault::refused(format!("give the id of the {kind} to adopt"))),
        };
        let object = driver(kind).read(&view, &id).await?.filter(|object| object.given("id").is_some());
        object.ok_or_else(|| Fault::refused(format!("the cloud has no {kind} {} to adopt", given.unwrap_or("like it"))))
    }

    async fn check_owner(&self, object: &Value, prepared: &Prepared, retained: Option<&Memory>) -> Result<()> {
        let Subject { world, site, resource, .. } = self.subject;
        let (core, kind, id) = (&world.app.core, resource.kind, object.text("id"));
        let project = prepared.wanted.values.given("project_id").unwrap_or(&site.project);
        if let Some(owner) = object.given("project_id").or(object.given("tenant_id")).filter(|owner| *owner != project)
        {
            return Err(Fault::refused(format!("the {kind} {id} belongs to another project, {owner}")));
        }
        let has_owner = || Fault::refused(format!("the {kind} {id} belongs to a provision already"));
        let is_ours = world.ledger.with_id(id).is_some_and(|record| !record.borrowed && record.cloud == site.cloud.id);
        if is_ours || ownership::is_owned(core, site.cloud.id, kind, id).await? {
            return Err(has_owner());
        }
        let marker = driver(kind).marker(object).filter(|marker| Some(&marker.prefix) != site.prefix.as_ref());
        let Some(marker) = marker.filter(|_| retained.is_none()) else { return Ok(()) };
        if marker.is_dated() && !ownership::prefixes_in_use(core, &[marker.prefix.as_str()]).await?.is_empty() {
            // That provision has lost its row with a restored backup, and will take the object back.
            let is_retained_by_another = !ownership::known(core, site.cloud.id, kind, &[id]).await?.is_empty();
            return if is_retained_by_another { Ok(()) } else { Err(has_owner()) };
        }
        if !marker.prefix.is_of_installation(core.installation) && !self.options.adoptions.take_over {
            return Err(Fault::refused(format!(
                "the {kind} {id} carries the marker of another installation of Runnel, which may still manage it; \
                 to adopt it all the same, use --take-over (takeOver)"
            )));
        }
        Ok(())
    }

    async fn check_fit(&self, object: &mut Value, prepared: &Prepared, generated: &Values) -> Result<()> {
        let kind = self.subject.resource.kind;
        let (id, status) = (object.text("id"), object.text("status"));
        if driver(kind).health(object) != Health::Ready || status.starts_with("SHELVED") {
            return Err(Fault::refused(format!("the {kind} {id} is {status}, and cannot be given a marker like that")));
        }
        if !driver(kind).is_made_from(object, &prepared.wanted.values, generated) {
            return Err(Fault::refused(format!("the {kind} cannot be adopted: it has another key")));
        }
        driver(kind).enrich(&self.subject.site.glance(), object, &prepared.wanted.values).await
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
