//! What the rest of a template can see of a resource that has been lowered.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use topology::function::heat::Function as F;
use topology::{Expr, Path};

use super::partial::{self, NULL};
use super::types::ResourceType;
use crate::document::Position;
use crate::reader::Reader;
use crate::{Diagnostic, Severity, did_you_mean, entity};

/// The reference and the attributes of a lowered resource.
pub(super) struct Exports {
    pub name: String,
    /// What `Ref` and `get_resource` give.
    pub reference: Expr,
    /// Its type and path. Most of a type's attributes are never read, so each is built when it is asked for.
    pub fields: Option<(&'static ResourceType, Path)>,
    /// These add to the type's, or replace them. An error stands for a nested template's output that fails, which
    /// matters only if it is read.
    pub attributes: IndexMap<String, Result<Expr, Diagnostic>>,
    /// What `resource.NAME` reaches.
    pub members: IndexMap<String, Rc<Exports>>,
    pub unlisted: Unlisted,
    /// What must exist for it to count as created.
    pub paths: Vec<Path>,
}

/// What an attribute that is not listed gives.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Unlisted {
    Refused,
    /// Refused when it is read: the attributes of a group or a nested template are not among those that Heat validates.
    RefusedLate,
    Always(Expr),
    /// The attribute of an `openstack::` entity of this type.
    Entity(String),
    /// A list with that attribute of each member.
    OfMembers,
    /// As `RefusedLate`, but for `outputs` and `outputs_list`, which gather an attribute of each member.
    Outputs,
}

impl Exports {
    /// A resource with no attributes.
    pub fn new(name: &str, reference: Expr, paths: Vec<Path>) -> Self {
        let (attributes, members) = Default::default();
        Self { name: name.to_owned(), reference, fields: None, attributes, members, unlisted: Unlisted::Refused, paths }
    }

    /// A resource that could not be lowered. Anything may be asked of it, so no message needs its name.
    pub fn unknown() -> Self {
        Self { unlisted: Unlisted::Always(Expr::Unknown), ..Self::new("", Expr::Unknown, Vec::new()) }
    }

    pub fn is_unknown(&self) -> bool {
        self.unlisted == Unlisted::Always(Expr::Unknown)
    }

    #[must_use]
    pub fn with(mut self, attribute: &str, value: Expr) -> Self {
        self.attributes.insert(attribute.to_owned(), Ok(value));
        self
    }

    fn names(&self) -> IndexSet<&str> {
        let of_type = self.fields.iter().flat_map(|(of, _)| of.attribute_names()).map(|name| -> &str { name });
        of_type.chain(self.attributes.keys().map(String::as_str)).collect()
    }

    fn lacks(&self, name: &str) -> String {
        format!("`{}` has no attribute `{name}`{}", self.name, did_you_mean(name, self.names()))
    }

    /// An attribute that it has by name.
    pub fn listed(&self, name: &str) -> Option<Result<Expr, Diagnostic>> {
        let of_type = || self.fields.as_ref().and_then(|(of, path)| of.attribute(path, name)).map(Ok);
        self.attributes.get(name).cloned().or_else(of_type)
    }

    pub fn all_attributes(&self, at: &Position) -> Result<Expr, Diagnostic> {
        if self.is_unknown() {
            return Ok(Expr::Unknown);
        }
        if matches!(self.unlisted, Unlisted::Entity(_)) {
            return Err(at.diagnostic(Severity::Error, format!("name the attribute of `{}` that is wanted", self.name)));
        }
        let names = self.names().into_iter().filter(|name| *name != "show");
        let values: Result<Vec<_>, Diagnostic> =
            names.filter_map(|name| Some(self.listed(name)?.map(|value| (name, value)))).collect();
        values.map(partial::map)
    }

    /// An attribute, or the part of it that `path` leads to. A fault that Heat would meet only on reading the attribute
    /// comes as a warning, for the caller to judge.
    pub fn attribute(&self, name: &str, path: &[Expr], reader: &Reader, at: &Position) -> Result<Expr, Diagnostic> {
        let fault = |message: String| at.diagnostic(Severity::Error, message);
        let late_fault = |message: String| at.diagnostic(Severity::Warning, message);
        let follow = |value: &Expr| partial::follow(F::AttributePath, value, path).map_err(|error| fault(error.0));
        let first_of = |path: &[Expr]| {
            let attribute = path.first().and_then(partial::text);
            attribute
                .ok_or_else(|| late_fault(format!("`{name}` must be followed by the name of a member's attribute")))
        };
        let of_members = |attribute: &str, path: &[Expr]| {
            let each =
                self.members.iter().map(|(key, member)| Ok((key, member.attribute(attribute, path, reader, at)?)));
            each.collect::<Result<IndexMap<_, _>, Diagnostic>>()
        };
        if self.fields.as_ref().is_some_and(|(of, _)| of.unavailable.contains(&name)) {
            reader.warning(at, format!("Runnel does not provide the attribute `{name}`, so it is null"));
            return Ok(NULL);
        }
        if let Some(value) = self.listed(name) {
            return follow(&value?);
        }
        match (&self.unlisted, name) {
            (Unlisted::Always(value), _) => Ok(value.clone()),
            (Unlisted::Entity(type_name), _) => {
                follow(&entity::attribute(type_name, &self.paths[0], name).map_err(fault)?)
            }
            (_, name) if let Some(rest) = name.strip_prefix("resource.") => {
                let (key, attribute) =
                    rest.split_once('.').map_or((rest, None), |(key, attribute)| (key, Some(attribute)));
                let member = self.members.get(key).ok_or_else(|| {
                    let severity = if self.unlisted == Unlisted::Refused { Severity::Error } else { Severity::Warning };
                    at.diagnostic(
                        severity,
                        format!("`{}` holds no resource `{key}`{}", self.name, did_you_mean(key, self.members.keys())),
                    )
                })?;
                match attribute {
                    Some(attribute) => member.attribute(attribute, path, reader, at),
                    None if path.is_empty() => Ok(member.reference.clone()),
                    None => member.attribute(&first_of(path)?, &path[1..], reader, at),
                }
            }
            (Unlisted::OfMembers, "attributes") | (Unlisted::Outputs, "outputs") => {
                of_members(&first_of(path)?, &path[1..]).map(partial::map)
            }
            (Unlisted::Outputs, "outputs_list") => {
                Ok(partial::list(of_members(&first_of(path)?, &path[1..])?.into_values()))
            }
            (Unlisted::OfMembers, _) => Ok(partial::list(of_members(name, path)?.into_values())),
            (Unlisted::Refused, _) => Err(fault(self.lacks(name))),
            (Unlisted::RefusedLate | Unlisted::Outputs, _) => Err(late_fault(self.lacks(name))),
        }
    }
}
