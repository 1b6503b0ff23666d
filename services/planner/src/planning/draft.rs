//! A plan in the making: what each pass of planning reads and adds to.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use shared_models::{Diagnostic, Flavor, Image, Reason, Severity};
use template::limits::DIAGNOSTICS;
use topology::{Expr, Kind, NothingKnown, Origin, Path, Presence, Resource, Topology};

use super::choices::{Choices, Previous};
use super::site::Site;

/// The clouds that one plan can use.
#[derive(Clone, Copy)]
pub struct Sites<'a> {
    /// The plan's own.
    pub home: &'a Site,
    /// Those that the template names, by name.
    pub named: &'a BTreeMap<String, Site>,
}

impl<'a> Sites<'a> {
    /// The cloud of a resource. Planning starts by checking that every name is known.
    pub fn of(self, cloud: Option<&str>) -> &'a Site {
        cloud.and_then(|name| self.named.get(name)).unwrap_or(self.home)
    }
}

/// What planning has to say.
#[derive(Debug)]
pub struct Notes {
    /// The template's first file, which stands for the template as a whole.
    entry: String,
    pub diagnostics: IndexSet<Diagnostic>,
    /// How many of the diagnostics are errors.
    errors: usize,
    pub reasons: Vec<Reason>,
}

impl Notes {
    pub fn new(entry: &str, diagnostics: Vec<Diagnostic>) -> Self {
        let diagnostics: IndexSet<Diagnostic> = diagnostics.into_iter().collect();
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error).count();
        Self { entry: entry.to_owned(), diagnostics, errors, reasons: Vec::new() }
    }

    pub fn error(&mut self, origin: Option<&Origin>, message: impl Into<String>) {
        self.report(Severity::Error, origin, message.into());
    }

    pub fn warn(&mut self, origin: Option<&Origin>, message: impl Into<String>) {
        self.report(Severity::Warning, origin, message.into());
    }

    /// Explains a decision about one resource, or about the whole plan.
    pub fn explain(&mut self, subject: Option<&str>, message: impl Into<String>) {
        self.reasons.push(Reason { subject: subject.map(str::to_owned), message: message.into() });
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// The members of a group share an origin, and one message serves them all. Each severity has a cap.
    fn report(&mut self, severity: Severity, origin: Option<&Origin>, message: String) {
        let (file, line, column) = origin.map_or((&self.entry, 1, 1), |at| (&at.file, at.line, at.column));
        let mut diagnostic = Diagnostic { severity, message, file: file.clone(), line, column };
        let is_error = severity == Severity::Error;
        let count = if is_error { self.errors } else { self.diagnostics.len() - self.errors };
        if count > DIAGNOSTICS || self.diagnostics.contains(&diagnostic) {
            return;
        }
        if count == DIAGNOSTICS {
            diagnostic.message = format!("there are more than {DIAGNOSTICS} of these; the rest are left out");
        }
        self.errors += usize::from(self.diagnostics.insert(diagnostic) && is_error);
    }
}

/// The state that the passes share.
pub struct Draft<'a> {
    pub topology: Topology,
    pub sites: Sites<'a>,
    pub previous: &'a Previous,
    /// What this plan will hand to the next.
    pub choices: Choices,
    pub notes: Notes,
}

impl<'a> Draft<'a> {
    /// The cloud that a resource is on.
    pub fn site_of(&self, path: &str) -> &'a Site {
        self.sites.of(self.topology.resources.get(path).and_then(|resource| resource.cloud.as_deref()))
    }

    /// Where the template declares a resource.
    pub fn origin(&self, path: &str) -> Option<Origin> {
        self.topology.resources.get(path)?.origin.clone()
    }

    /// The paths of the resources of one kind that the provision makes.
    pub fn managed(&self, kind: Kind) -> Vec<Path> {
        let is_wanted = |resource: &Resource| resource.kind == kind && resource.presence == Presence::Managed;
        self.topology.resources.iter().filter(|(_, resource)| is_wanted(resource)).map(|(p, _)| p.clone()).collect()
    }

    /// The resources that one attribute of a resource reads.
    pub fn follow<'d>(&'d self, resource: &'d Resource, attribute: &str) -> Vec<(&'d str, &'d Resource)> {
        let paths = resource.attributes.get(attribute).map(Expr::references).unwrap_or_default();
        paths.into_iter().filter_map(|path| Some((path, self.topology.resources.get(path)?))).collect()
    }

    /// Adds a resource that the template implies, unless the template has taken its path.
    pub fn add(&mut self, path: &str, resource: Resource) {
        match self.topology.resources.get(path) {
            Some(taken) => {
                let message = format!("the planner needs the name `{path}` for a {}; rename this", resource.kind);
                self.notes.error(taken.origin.as_ref(), message);
            }
            None => {
                self.topology.resources.insert(path.to_owned(), resource);
            }
        }
    }

    /// Sets one attribute of a resource.
    pub fn set(&mut self, path: &str, attribute: &str, value: impl Into<Expr>) {
        if let Some(resource) = self.topology.resources.get_mut(path) {
            resource.attributes.insert(attribute.to_owned(), value.into());
        }
    }

    /// The flavor of a server, once it is chosen.
    pub fn flavor_of(&self, server: &str) -> Option<&Flavor> {
        self.choices.flavors.get(server)
    }

    /// The image that a server starts from, itself or through a volume, once it is chosen.
    pub fn image_of(&self, server: &str) -> Option<&Image> {
        self.image_place(server).map(|place| &self.choices.images[place].image)
    }

    /// The resource whose `image` a server starts from.
    pub fn image_place<'d>(&'d self, server: &'d str) -> Option<&'d str> {
        let volumes = self.follow(self.topology.resources.get(server)?, "block_devices");
        let mut places = [server].into_iter().chain(volumes.into_iter().map(|(path, _)| path));
        places.find(|place| self.choices.images.contains_key(*place))
    }
}

/// An attribute, unless it is absent, null or empty.
pub fn stated<'r>(resource: &'r Resource, attribute: &str) -> Option<&'r Expr> {
    let is_blank = |value: serde_json::Value| value.is_null() || value == "" || value == serde_json::json!([]);
    resource.attributes.get(attribute).filter(|expr| !expr.constant().is_some_and(is_blank))
}

/// An expression as text, if it is known now and may be shown.
pub fn plain_text(expr: &Expr) -> Option<String> {
    let evaluated = expr.evaluate(&NothingKnown).ok().filter(|evaluated| !evaluated.sensitive)?;
    match evaluated.value? {
        serde_json::Value::String(text) => Some(text),
        serde_json::Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The items of a list, however it is spelt; none if it is known only after apply.
pub fn items(expr: &Expr) -> Option<Vec<Expr>> {
    match expr {
        Expr::List(items) => Some(items.clone()),
        Expr::Value(serde_json::Value::Array(values)) => Some(values.iter().cloned().map(Expr::Value).collect()),
        _ => None,
    }
}

/// One field of a record, if it is known now.
pub fn field(record: &Expr, name: &str) -> Option<serde_json::Value> {
    match record {
        Expr::Map(entries) => entries.get(name)?.constant(),
        other => other.constant()?.get(name).cloned(),
    }
    .filter(|value| !value.is_null())
}

/// A whole number, which Heat's dialects may spell as text.
pub fn whole(value: &serde_json::Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.trim().parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_warnings_is_cut_short_and_hides_no_error() {
        let mut notes = Notes::new("app.yaml", Vec::new());
        (0..4 * DIAGNOSTICS).for_each(|number| notes.warn(None, (number / 2).to_string()));
        assert!(!notes.has_errors());
        notes.error(None, "wrong");
        assert!(notes.has_errors());
        assert_eq!(notes.diagnostics.len(), DIAGNOSTICS + 2);
        assert!(notes.diagnostics[DIAGNOSTICS].message.contains("the rest are left out"));
    }
}
