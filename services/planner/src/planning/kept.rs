//! Parameters that a plan takes over from an earlier one.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use shared_models::PlanRequest;
use template::{Options, Reading};

use super::reading::Source;

/// What a request's template declares, whatever values it is given.
fn declarations(request: &PlanRequest) -> Reading {
    let options = Options { partial: true, hidden: request.hidden_parameters.clone(), ..Options::default() };
    request.template.as_ref().map(|template| Source::read(template, &options).reading).unwrap_or_default()
}

/// Gives a request those of `earlier`'s values that its template declares, and that neither it nor its environment sets.
pub fn keep_all(request: &mut PlanRequest, earlier: &PlanRequest) {
    let (old, new) = (declarations(earlier), declarations(request));
    let mut values: Map<String, Value> = old.environment_values.clone();
    values.extend(earlier.parameters.clone());
    values.retain(|name, _| {
        let is_set = request.parameters.contains_key(name) || new.environment_values.contains_key(name);
        !is_set && new.parameters.iter().any(|parameter| parameter.name == *name)
    });
    hide_as_before(request, &old, values.keys());
    request.parameters.extend(values);
}

/// Keeps the values that a request has taken from `earlier` under these names as secret as they were there.
pub fn keep_secret(request: &mut PlanRequest, earlier: &PlanRequest, names: &[String]) {
    hide_as_before(request, &declarations(earlier), names.iter());
}

fn hide_as_before<'a>(request: &mut PlanRequest, old: &Reading, kept: impl Iterator<Item = &'a String>) {
    // Whatever is not known to have been shown counts as hidden.
    let was_shown = |name: &String| old.parameters.iter().any(|parameter| parameter.name == *name && !parameter.hidden);
    let hidden = kept.filter(|name| !was_shown(name)).cloned().chain(request.hidden_parameters.clone());
    request.hidden_parameters = Vec::from_iter(BTreeSet::from_iter(hidden));
}
