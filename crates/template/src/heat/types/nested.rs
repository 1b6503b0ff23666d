//! Nested templates. Their resources join the one topology, under the path of the resource that names them.

use indexmap::IndexMap;
use topology::{Expr, Kind};

use super::ResourceType;
use crate::document::Position;
use crate::expression::is_unknown;
use crate::heat::build::Template;
use crate::heat::declared::Declared;
use crate::heat::definition::REMOVALS;
use crate::heat::exports::{Exports, Unlisted};
use crate::heat::partial::{self, NULL};
use crate::heat::schema::{integer, map, text};
use crate::heat::stack::{Facade, instantiate};
use crate::{Diagnostic, Severity};

/// The output that a nested template can offer in place of its ARN.
const REFERENCE_OUTPUT: &str = "OS::stack_id";

pub(super) const TYPES: &[ResourceType] = &[ResourceType {
    makes: "the resources of a nested template",
    lower: stack,
    ..ResourceType::new(
        "AWS::CloudFormation::Stack",
        Kind::Value,
        &[
            text("TemplateURL").required(),
            map("Parameters").or("{}"),
            integer("TimeoutInMinutes").ignored("each resource has its own time limit"),
        ],
    )
}];

/// A resource whose type is a template: its properties are the parameters, and the outputs are its attributes.
pub(in crate::heat) fn provider(declared: &Declared, file: &str, at: &Position, entry: &str) -> Exports {
    let (reader, request) = (declared.build.reader, &declared.request);
    let Some(template) = declared.build.template(file, at) else { return Exports::unknown() };
    check_facade(declared, &template, entry);
    let given = arguments(declared, &request.properties, request.at).map(|given| {
        let received = given.into_iter().map(|(name, value)| {
            let at = request.place(&name);
            let value = match template.parameters.get(&name) {
                Some(parameter) => parameter.receive(reader, value, true, at),
                None => value,
            };
            (name, (value, at.clone()))
        });
        received.collect()
    });
    let Some(mut exports) = given.and_then(|given| nest(declared, &template, given, Some(entry), "")) else {
        return Exports::unknown();
    };
    if let Some(Ok(reference)) = exports.attributes.get(REFERENCE_OUTPUT) {
        exports.reference = reference.clone();
    }
    exports
}

fn stack(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let lowered = || {
        let url = declared.name(properties, "TemplateURL")?;
        let template = declared.build.template(&url, properties.place("TemplateURL"))?;
        let at = properties.place("Parameters");
        let given = arguments(declared, &properties.value("Parameters"), at)?.into_iter().map(|(name, value)| {
            // What is known is converted and checked as it is bound.
            let value = match template.parameters.get(&name).filter(|_| value.constant().is_none()) {
                Some(parameter) => parameter.receive(declared.build.reader, value, false, at),
                None => value,
            };
            (name, (value, at.clone()))
        });
        nest(declared, &template, given.collect(), None, "Outputs.")
    };
    lowered().unwrap_or_else(Exports::unknown)
}

fn arguments(declared: &Declared, given: &Expr, at: &Position) -> Option<IndexMap<String, Expr>> {
    let entries = partial::entries(given).or_else(|| (*given == NULL).then(IndexMap::new));
    if entries.is_none() && !is_unknown(given) {
        declared
            .error(at, "a nested template's parameters must be a map whose keys are known before anything is created");
    }
    entries
}

/// A template that replaces one of Heat's own types must be usable wherever that type is.
fn check_facade(declared: &Declared, template: &Template, replaced: &str) {
    let Some(facade) = super::named(replaced) else { return };
    let at = declared.request.at;
    for property in facade.properties.iter().filter(|property| property.required) {
        if !template.parameters.contains_key(property.name) {
            declared.error(at, format!("a template that replaces {replaced} needs the parameter `{}`", property.name));
        }
    }
    for (name, parameter) in &template.parameters {
        let has_default = parameter.default.is_some() || declared.build.environment.defaults.contains_key(name);
        if !has_default && facade.properties.iter().all(|property| property.name != name) {
            declared.error(
                at,
                format!("{replaced} has no property `{name}`, so the template that replaces it needs a default for it"),
            );
        }
    }
}

fn nest(
    declared: &Declared,
    template: &Template,
    given: IndexMap<String, (Expr, Position)>,
    entry: Option<&str>,
    output_prefix: &str,
) -> Option<Exports> {
    let (build, request) = (declared.build, &declared.request);
    let place = declared.inside(entry)?;
    let removal =
        REMOVALS.into_iter().find(|(_, removal)| Some(*removal) == request.removal).map_or("Delete", |(word, _)| word);
    let facade = Facade::from([
        ("Metadata", request.metadata.clone()),
        ("DeletionPolicy", removal.into()),
        ("UpdatePolicy", request.update_policy.clone()),
    ]);
    let instance = instantiate(build, template, &place, given, Some((facade, request.at)));
    let paths = instance.resources.values().flat_map(|exports| exports.paths.clone());
    let mut exports = declared.add_anchor(build.arn(&place).into(), paths);
    exports.fields = None;
    for (name, output) in instance.outputs {
        for fault in &output.faults {
            let message = format!("the output `{name}` fails if it is read: {}", fault.message);
            build.reader.report(Diagnostic { severity: Severity::Warning, message, ..fault.clone() });
        }
        let value = output
            .faults
            .into_iter()
            .min_by_key(|fault| fault.severity != Severity::Error)
            .map_or(Ok(output.value), Err);
        exports.attributes.insert(format!("{output_prefix}{name}"), value);
    }
    Some(Exports { members: instance.resources, unlisted: Unlisted::RefusedLate, ..exports })
}
