//! Nested templates. Their resources join the one topology, under the path of the resource that names them.

use indexmap::IndexMap;
use topology::function::heat::Function;
use topology::{Expr, Kind};

use super::ResourceType;
use crate::document::Position;
use crate::expression::is_unknown;
use crate::heat::build::{Place, Template};
use crate::heat::declared::Declared;
use crate::heat::definition::REMOVALS;
use crate::heat::exports::{Exports, Unlisted};
use crate::heat::partial::{self, NULL};
use crate::heat::schema::{integer, map, missing, text};
use crate::heat::stack::{Facade, instantiate};
use crate::{Diagnostic, Severity};

/// The output that a nested template can offer in place of its ARN.
const REFERENCE_OUTPUT: &str = "OS::stack_id";

const OWN_TIME_LIMITS: &str = "each resource has its own time limit";

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        makes: "the resources of a nested template",
        lower: stack,
        ..ResourceType::new(
            "AWS::CloudFormation::Stack",
            Kind::Value,
            &[
                text("TemplateURL").required(),
                map("Parameters").or("{}"),
                integer("TimeoutInMinutes").ignored(OWN_TIME_LIMITS),
            ],
        )
    },
    ResourceType {
        makes: "the resources of a nested template, in any region",
        lower: remote_stack,
        ..ResourceType::new(
            "OS::Heat::Stack",
            Kind::Value,
            &[
                text("template").required(),
                map("parameters").or("{}"),
                map("context").of(&[
                    text("region_name"),
                    missing("credential_secret_id"),
                    missing("ca_cert"),
                    missing("insecure"),
                ]),
                integer("timeout").ignored(OWN_TIME_LIMITS),
            ],
        )
    },
];

/// A resource whose type is a template: its properties are the parameters, and the outputs are its attributes.
pub(in crate::heat) fn provider(declared: &Declared, file: &str, at: &Position, entry: &str) -> Exports {
    let (reader, request) = (declared.build.reader, &declared.request);
    let Some(template) = declared.build.template(file, at) else { return Exports::unknown() };
    check_facade(declared, &template, entry);
    let given = arguments(declared, &request.properties, request.at).map(|given| {
        let received = given.into_iter().map(|(name, value)| {
            let at = request.place(&name);
            let value = match template.parameters.get(&name) {
                Some(parameter) => parameter.receive(reader, value, Function::Argument, at),
                None => value,
            };
            (name, (value, at.clone()))
        });
        received.collect()
    });
    let Some(mut exports) =
        given.and_then(|given| nest(declared, &template, given, &declared.inside(Some(entry))?, ""))
    else {
        return Exports::unknown();
    };
    if let Some(Ok(reference)) = exports.attributes.get(REFERENCE_OUTPUT) {
        exports.reference = reference.clone();
    }
    exports
}

/// The values in the property `name`, as a template's parameters take them.
fn parameters(declared: &Declared, template: &Template, name: &str) -> Option<IndexMap<String, (Expr, Position)>> {
    let at = declared.properties.place(name);
    let given = arguments(declared, &declared.properties.value(name), at)?.into_iter().map(|(name, value)| {
        // What is known is converted and checked as it is bound.
        let value = match template.parameters.get(&name).filter(|_| value.constant().is_none()) {
            Some(parameter) => parameter.receive(declared.build.reader, value, Function::Parameter, at),
            None => value,
        };
        (name, (value, at.clone()))
    });
    Some(given.collect())
}

fn stack(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let lowered = || {
        let url = declared.name(properties, "TemplateURL")?;
        let template = declared.build.template(&url, properties.place("TemplateURL"))?;
        nest(declared, &template, parameters(declared, &template, "Parameters")?, &declared.inside(None)?, "Outputs.")
    };
    lowered().unwrap_or_else(Exports::unknown)
}

fn remote_stack(declared: &Declared) -> Exports {
    let (properties, build) = (&declared.properties, declared.build);
    let lowered = || {
        let (text, at) = (declared.name(properties, "template")?, properties.place("template"));
        // Read as the file that it came from, so that its own files are found and its faults have a place.
        let template = match declared.request.node.and_then(|node| node.get("template")?.get("get_file")?.as_str()) {
            Some(file) => build.template(file, at)?,
            None => build.inline_template(&format!("{} ({})", at.file, declared.request.name), &text, at)?,
        };
        let mut place = declared.inside(None)?;
        let region = properties.records("context").first().and_then(|context| declared.name(context, "region_name"));
        place.cloud = region.map(|region| format!("{}{region}", topology::kind::REGION)).or(place.cloud);
        let mut exports = nest(declared, &template, parameters(declared, &template, "parameters")?, &place, "")?;
        let outputs =
            std::mem::take(&mut exports.attributes).into_iter().map(|(name, value)| (name, value.unwrap_or(NULL)));
        Some(exports.with("outputs", partial::map(outputs)).with("stack_name", place.name.into()))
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
    place: &Place,
    output_prefix: &str,
) -> Option<Exports> {
    let (build, request) = (declared.build, &declared.request);
    let removal =
        REMOVALS.into_iter().find(|(_, removal)| Some(*removal) == request.removal).map_or("Delete", |(word, _)| word);
    let facade = Facade::from([
        ("Metadata", request.metadata.clone()),
        ("DeletionPolicy", removal.into()),
        ("UpdatePolicy", request.update_policy.clone()),
    ]);
    let instance = instantiate(build, template, place, given, Some((facade, request.at)));
    let paths = instance.resources.values().flat_map(|exports| exports.paths.clone());
    let mut exports = declared.add_anchor(build.arn(place).into(), paths);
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
