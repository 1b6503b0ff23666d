//! Holds a template to the plan before: removed members, parameters that may not change, and files from URLs.

use shared_models::TemplateBundle;
use template::document::Position;
use template::{History, Options, Reading, Severity};
use topology::Expr;
use topology::function::heat::python;

use super::choices::Previous;
use super::reading::Source;

/// What a template's groups need to know of the provision.
pub fn of(previous: &Previous, options: &Options) -> History {
    let removed_members = previous.choices.removed_members.clone();
    let removed_members = removed_members.unwrap_or_else(|| read_again(previous, options.clone()).removed_members);
    History { ids: previous.ids.clone(), removed_members }
}

/// Reports each immutable parameter whose value differs from the one that it had. No message quotes a value.
///
/// As in Heat, it is the new template that says which are immutable. The provisioner compares the values that come
/// from the cloud.
pub fn check_immutable(reading: &mut Reading, previous: &Previous, options: &Options) {
    let immutable = &reading.topology.guards.immutable;
    if immutable.is_empty() || !reading.is_valid() {
        return;
    }
    let options = Options { also_immutable: immutable.keys().cloned().collect(), ..options.clone() };
    let before = read_again(previous, options).topology.guards.immutable;
    let has_changed = |(name, value): &(&String, &Expr)| {
        let values = before.get(*name).and_then(Expr::constant).zip(value.constant());
        values.is_some_and(|(old, new)| !python::equal(&old, &new))
    };
    for (name, _) in immutable.iter().filter(has_changed).take(template::limits::DIAGNOSTICS) {
        let message = format!(
            "the parameter `{name}` is immutable, and `{}` was applied with another value; give that value, or remove `immutable`",
            previous.request.name
        );
        reading.diagnostics.push(reading.immutable_origins[name].diagnostic(Severity::Error, message));
    }
}

/// Warns of each file that is named by a URL and is not as it was, since nobody who plans may have edited it.
pub fn warn_of_changed_urls(reading: &mut Reading, template: &TemplateBundle, previous: &Previous) {
    let Some(before) = &previous.request.template else { return };
    let content =
        |bundle: &TemplateBundle, name: &str| bundle.files.get(name).or(bundle.binary_files.get(name)).cloned();
    for url in template.files.keys().chain(template.binary_files.keys()).filter(|name| name.contains("://")) {
        if content(before, url).is_some_and(|old| Some(old) != content(template, url)) {
            let message = format!("`{url}` has changed since `{}` was last applied", previous.request.name);
            reading.diagnostics.push(Position::start_of(url).diagnostic(Severity::Warning, message));
        }
    }
}

/// The template of the plan that the provision follows, with the parameters and sizes that it had.
fn read_again(previous: &Previous, options: Options) -> Reading {
    let Some(template) = &previous.request.template else { return Reading::default() };
    let sizes = previous.choices.sizes.iter().map(|(group, scaled)| (group.clone(), scaled.size)).collect();
    Source::read(template, &Options { parameters: previous.request.parameters.clone(), sizes, ..options }).reading
}
