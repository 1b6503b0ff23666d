//! Turns a resource's expressions into the values that its driver takes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use shared_models::ResourceState;
use topology::diff::Wanted;
use topology::kind::Identity;
use topology::kind::{MarkerPlace, Shape, Target, Values};
use topology::{Expr, Graph, HIDDEN, Kind, Path, Presence, Resource, Scope, Topology};

use super::Inputs;
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::{Fields, as_secrets};
use crate::kinds::{Draft, check_offered, driver};
use crate::ledger::{Details, Key, OWN_NAME, Record};
use crate::marker::{ROOM_FOR_TEXT, digest};

/// Among a record's values, and no attribute: the secrets of other resources that have gone into its attributes.
const SECRET_PARTS: &str = "secret parts";

/// The key, among a record's look-ups, of a name in an attribute.
pub fn lookup_key(attribute: &str, name: &str) -> String {
    format!("{attribute} {name}")
}

#[derive(Debug, Clone, Default)]
pub struct Prepared {
    pub wanted: Wanted,
    /// The known values, and the known parts of the others.
    pub partial: Values,
    pub sensitive: BTreeSet<String>,
    pub lookups: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

impl Prepared {
    /// For an object that we have no record of making: what the cloud cannot report is taken to be as declared, even
    /// if its value is not known yet.
    pub fn assume_unreadable_match(&self, kind: Kind) -> Self {
        let mut trusted = self.clone();
        trusted
            .wanted
            .unknown
            .retain(|name| kind.spec().attribute(name).is_some_and(|attribute| !attribute.unreadable));
        trusted
    }
}

/// Masks the values of sensitive attributes in a message, as the cloud may quote what it was sent.
pub fn redact(mut fault: Fault, values: &Values, sensitive: &BTreeSet<String>) -> Fault {
    let whole: Vec<_> = sensitive.iter().filter_map(|name| values.get(name)).flat_map(as_secrets).collect();
    let secrets = whole.iter().flat_map(|secret| [secret.as_str()].into_iter().chain(secret.lines()));
    // Each counts once: a secret `*` is found in every mask, so its repeats would make the message grow without end.
    let longest_first: BTreeSet<_> = secrets.map(|secret| (std::cmp::Reverse(secret.len()), secret)).collect();
    for (_, secret) in longest_first.into_iter().filter(|(_, secret)| !secret.trim().is_empty()) {
        fault.message = fault.message.replace(secret, HIDDEN);
    }
    fault
}

/// The topology's order, in which a resource also waits for any other that it mentions by name.
pub fn dependency_graph(topology: &Topology) -> Result<Graph> {
    let name_of = |resource: &Resource| Some(resource.attributes.get("name")?.constant()?.as_str()?.to_owned());
    let managed = topology.resources.iter().filter(|(_, resource)| resource.presence == Presence::Managed);
    let named: HashMap<_, _> = managed.filter_map(|(path, r)| Some(((r.kind, name_of(r)?), path))).collect();
    let mut mentions = Vec::new();
    for (path, resource) in topology.resources.iter().filter(|_| !named.is_empty()) {
        for (name, expr) in &resource.attributes {
            let Some(attribute) = resource.kind.spec().attribute(name) else { continue };
            for (target, text) in attribute.shape.references_mut(&mut known_parts(expr, &topology::NothingKnown)) {
                let other = target.kind().and_then(|kind| named.get(&(kind, text.clone())));
                mentions.extend(other.filter(|other| **other != path).map(|other| (path.clone(), (*other).clone())));
            }
        }
    }
    let graph = if mentions.is_empty() {
        topology.graph()
    } else {
        let mut topology = topology.clone();
        for (path, other) in mentions {
            topology.resources.entry(path).and_modify(|resource| resource.depends_on.extend([other]));
        }
        topology.graph()
    };
    graph.map_err(|problems| Fault::refused(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")))
}

/// Asks for the flavors, images and external networks that new resources name, which spares most decisions a round.
pub fn ask_ahead(inputs: &Inputs<'_>) {
    for (path, resource) in &inputs.plan.topology.resources {
        let is_new = resource.presence == Presence::Managed && inputs.ledger.generations(path).is_empty();
        let Some(cloud) = inputs.cloud_for(resource).ok().filter(|_| is_new) else { continue };
        for attribute in resource.kind.spec().attributes {
            if let Shape::Reference(target @ (Target::Flavor | Target::Image | Target::ExternalNetwork)) =
                attribute.shape
                && let Some(Value::String(text)) = resource.attributes.get(attribute.name).and_then(Expr::constant)
            {
                cloud.ask_ahead(target, &text);
            }
        }
    }
}

/// The name to create a resource under when the template gives none.
pub fn default_name(inputs: &Inputs<'_>, path: &str, kind: Kind) -> String {
    let name = format!("{}-{}", inputs.plan.name, path.replace('/', "-"));
    // A local resource's name is its id, which has to be unique too.
    let must_be_unique =
        kind.identity() == Identity::Local || kind.spec().collection().is_some_and(|it| it.has_unique_names);
    let unique = inputs.provision.filter(|_| must_be_unique).map(|provision| provision.prefix.marker(path, 0));
    let suffix = unique.map(|marker| format!("-{}", digest(&marker.to_string(), 8))).unwrap_or_default();
    // The end of a long name says most, and a host name has room for 63 characters.
    let skipped = (name.chars().count() + suffix.len()).saturating_sub(63);
    format!("{}{suffix}", name.chars().skip(skipped).collect::<String>().trim_start_matches(['-', '_', '.']))
}

/// The value with null wherever a part is not known.
fn known_parts(expr: &Expr, scope: &dyn Scope) -> Value {
    match expr {
        Expr::List(items) => items.iter().map(|item| known_parts(item, scope)).collect(),
        Expr::Map(entries) => entries.iter().map(|(key, entry)| (key.clone(), known_parts(entry, scope))).collect(),
        _ => expr.evaluate(scope).ok().and_then(|evaluated| evaluated.value).unwrap_or_default(),
    }
}

/// The object that a borrowed resource names.
pub struct Borrowed {
    pub name: String,
    pub is_sensitive: bool,
    pub object: Value,
}

/// One resource of the plan, in its setting.
pub struct Declaration<'a> {
    pub inputs: &'a Inputs<'a>,
    pub cloud: &'a CloudFacts,
    pub path: &'a Path,
    pub resource: &'a Resource,
    pub needs: &'a BTreeSet<Path>,
}

impl<'a> Declaration<'a> {
    pub fn new(inputs: &'a Inputs<'a>, graph: &'a Graph, path: &'a Path) -> Result<Self> {
        let resource = &inputs.plan.topology.resources[path];
        Ok(Self { inputs, cloud: inputs.cloud_for(resource)?, path, resource, needs: &graph.needs[path] })
    }

    pub fn default_name(&self) -> String {
        default_name(self.inputs, self.path, self.resource.kind)
    }

    /// Evaluates the attributes and resolves their references. `earlier` has the look-ups of an existing resource.
    pub fn prepare(&self, scope: &dyn Scope, earlier: &BTreeMap<String, String>) -> Result<Prepared> {
        check_offered(self.cloud, self.resource.kind)?;
        let mut prepared = Prepared::default();
        self.evaluate(scope, &mut prepared)?;
        let (declared, sensitive) = (prepared.partial.clone(), prepared.sensitive.clone());
        let mut finish = || {
            self.resolve(scope, earlier, &mut prepared)?;
            let Prepared { wanted, partial, warnings, .. } = &mut prepared;
            wanted.values = partial.iter().filter(|(name, _)| !wanted.unknown.contains(*name)).map(owned).collect();
            if let Some(Value::String(text)) =
                wanted.values.get_mut("description").filter(|_| self.shares_description())
            {
                if text.chars().count() > ROOM_FOR_TEXT {
                    warnings.push(format!(
                        "its description is cut to {ROOM_FOR_TEXT} characters, to leave room for the marker"
                    ));
                }
                *text = text.chars().take(ROOM_FOR_TEXT).collect::<String>().trim().to_owned();
            }
            driver(self.resource.kind).complete(self.cloud, Draft { path: self.path, wanted, warnings })?;
            partial.retain(|name, _| wanted.unknown.contains(name));
            partial.extend(wanted.values.clone());
            Ok(())
        };
        finish().map_err(|fault| redact(fault, &declared, &sensitive))?;
        Ok(prepared)
    }

    fn shares_description(&self) -> bool {
        self.resource.kind.spec().collection().is_some_and(|it| it.marker == Some(MarkerPlace::Description))
    }

    fn evaluate(&self, scope: &dyn Scope, prepared: &mut Prepared) -> Result<()> {
        let mut parts = Vec::new();
        for attribute in self.resource.kind.spec().attributes {
            let name = attribute.name;
            let Some(expr) = self.resource.attributes.get(name) else { continue };
            let evaluated = self.inputs.usage.evaluate(self.path, name, expr, scope);
            let evaluated = evaluated.map_err(|error| Fault::refused(format!("`{name}`: {error}")))?;
            if evaluated.sensitive || attribute.secret {
                prepared.sensitive.insert(name.to_owned());
            }
            if evaluated.sensitive && self.resource.kind.spec().outputs_repeat_inputs {
                // It may repeat a secret without the text that the secret was put into.
                expr.walk(&mut |part| {
                    let read = matches!(part, Expr::Attribute { .. }).then(|| part.evaluate(scope).ok()).flatten();
                    parts.extend(read.filter(|it| it.sensitive).and_then(|it| it.value));
                });
            }
            let value = match evaluated.value {
                Some(Value::Null) if attribute.required => {
                    return Err(Fault::refused(format!("`{name}` has no value")));
                }
                Some(Value::Null) => None,
                Some(value) => Some(
                    attribute.shape.normalise(&value).map_err(|reason| Fault::refused(format!("`{name}` {reason}")))?,
                ),
                None => {
                    prepared.wanted.unknown.insert(name.to_owned());
                    attribute.shape.normalise(&known_parts(expr, scope)).ok().filter(|parts| !parts.is_null())
                }
            };
            prepared.partial.extend(value.map(|value| (name.to_owned(), value)));
        }
        if !parts.is_empty() {
            prepared.partial.insert(SECRET_PARTS.to_owned(), parts.into());
            prepared.sensitive.insert(SECRET_PARTS.to_owned());
        }
        Ok(())
    }

    /// The ids of the resources that this one waits for, by their ids and by their names. An id may be unknown.
    fn neighbours(&self, scope: &dyn Scope) -> HashMap<(Kind, String), Option<String>> {
        let mut found = HashMap::new();
        for path in self.needs {
            let text = |name| scope.attribute(path, name).value.and_then(|value| Some(value.as_str()?.to_owned()));
            let (kind, id) = (self.inputs.plan.topology.resources[path].kind, text("id"));
            let spellings = [id.clone(), kind.spec().collection().and_then(|it| text(it.named_by?))];
            found.extend(spellings.into_iter().flatten().map(|spelling| ((kind, spelling), id.clone())));
        }
        found
    }

    fn resolve(&self, scope: &dyn Scope, earlier: &BTreeMap<String, String>, prepared: &mut Prepared) -> Result<()> {
        let neighbours = self.neighbours(scope);
        // Every name is tried although one fails, so that all that have yet to be read are asked for together.
        let mut first_failure = None;
        let mut attributes: Vec<_> = self.resource.kind.spec().attributes.iter().collect();
        // The project comes first, as the other names are looked up in it.
        attributes.sort_by_key(|attribute| attribute.name != "project_id");
        for attribute in attributes {
            let project = prepared.partial.given("project_id").unwrap_or(&self.cloud.project).to_owned();
            let Some(value) = prepared.partial.get_mut(attribute.name) else { continue };
            for (target, text) in attribute.shape.references_mut(value) {
                match target.kind().and_then(|kind| neighbours.get(&(kind, text.clone()))) {
                    Some(Some(id)) => text.clone_from(id),
                    Some(None) => drop(prepared.wanted.unknown.insert(attribute.name.to_owned())),
                    None => {
                        let key = lookup_key(attribute.name, text);
                        match self.cloud.resolve(target, text, &project, earlier.get(&key).map(String::as_str)) {
                            Ok(id) => {
                                text.clone_from(&id);
                                prepared.lookups.insert(key, id);
                            }
                            Err(fault) => {
                                first_failure.get_or_insert(fault.about(format_args!("`{}`", attribute.name)));
                            }
                        }
                    }
                }
            }
        }
        first_failure.map_or(Ok(()), Err)
    }

    /// A record, yet to be written, for an object of this resource's that exists already.
    pub fn record_of(&self, object: Value, details: Details) -> Record {
        Record {
            key: Key::new(self.path, self.inputs.next_generation(self.path)),
            kind: self.resource.kind,
            cloud: self.cloud.id,
            id: Some(object.text("id").to_owned()),
            state: ResourceState::Ready,
            borrowed: false,
            depends_on: self.needs.iter().cloned().collect(),
            details: Details { observed: object.into(), was_ready: true, serial: Some(self.inputs.serial), ..details },
        }
    }

    /// The same for what [`find_borrowed`](Self::find_borrowed) has found.
    pub fn borrowed_record(&self, Borrowed { name, is_sensitive, object }: Borrowed) -> Record {
        let mut details =
            Details { lookups: BTreeMap::from([(OWN_NAME.to_owned(), name.clone())]), ..Details::default() };
        if is_sensitive {
            details.applied.insert("name".into(), name.into());
            details.sensitive.insert("name".into());
        }
        let mut record = Record { borrowed: true, ..self.record_of(object, details) };
        // It carries no marker of ours.
        record.details.serial = None;
        record
    }

    /// The object that a borrowed resource names, with the name; none while the name is unknown.
    pub fn find_borrowed(&self, scope: &dyn Scope) -> Result<Option<Borrowed>> {
        let name = self.inputs.usage.evaluate(self.path, "name", &self.resource.attributes["name"], scope);
        let name = name.map_err(|error| Fault::refused(error.0))?;
        let is_sensitive = name.sensitive;
        let Some(name) = name.value.map(|name| name.as_str().map_or_else(|| name.to_string(), str::to_owned)) else {
            return Ok(None);
        };
        let known = self.inputs.ledger.generations(self.path).into_iter().find(|record| {
            record.kind == self.resource.kind
                && record.cloud == self.cloud.id
                && record.details.lookups.get(OWN_NAME) == Some(&name)
        });
        let project = self
            .resource
            .attributes
            .get("project_id")
            .and_then(|project| self.inputs.usage.evaluate(self.path, "project_id", project, scope).ok()?.value);
        let project = project.as_ref().and_then(Value::as_str).unwrap_or(&self.cloud.project);
        let object = match known {
            Some(record) => Value::clone(&record.details.observed),
            None => self.cloud.find(Target::Kind(self.resource.kind), &name, project).map_err(|fault| {
                if is_sensitive { Fault { message: fault.message.replace(&name, HIDDEN), ..fault } } else { fault }
            })?,
        };
        Ok(Some(Borrowed { name, is_sensitive, object }))
    }
}

fn owned((name, value): (&String, &Value)) -> (String, Value) {
    (name.clone(), value.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_text_and_number_of_a_sensitive_value_is_masked() {
        let values = json!({"metadata": {"pin": 48151623, "words": ["sesame", true]}, "name": "web"});
        let fault = Fault::refused("web: 48151623 and sesame are not true");
        let masked = redact(fault, values.as_object().unwrap(), &["metadata".to_owned()].into());
        assert_eq!(masked.message, format!("web: {HIDDEN} and {HIDDEN} are not true"));
    }

    #[test]
    fn a_secret_that_looks_like_the_mask_does_not_make_a_message_grow() {
        let values = json!({"tags": vec!["*"; 100]});
        let masked = redact(Fault::refused("no *"), values.as_object().unwrap(), &["tags".to_owned()].into());
        assert_eq!(masked.message, format!("no {HIDDEN}"));
    }
}
