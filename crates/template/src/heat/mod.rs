//! CloudFormation and HOT, as OpenStack Heat reads them. One evaluator serves both.
//!
//! A file becomes a `Source`; each use of it is a `Stack`, whose values are parsed into terms and evaluated into
//! expressions; each of its resources is checked against its type's schema and lowered to the topology's kinds.

mod build;
pub mod catalog;
mod condition;
mod constraint;
mod convert;
mod declared;
mod definition;
mod edit;
mod environment;
mod evaluate;
mod exports;
mod guards;
pub mod outline;
mod parameter;
mod partial;
mod registry;
mod schema;
mod source;
mod stack;
mod term;
#[cfg(test)]
mod tests;
mod types;
mod unused;
mod version;
mod wildcard;

pub use convert::{Conversion, convert};
pub use edit::{EditError, ResourceDefinition, add_resource};
use indexmap::IndexMap;
use topology::{Expr, Output};
pub use types::table as supported_types;

use self::build::{Build, Template};
use self::environment::Environment;
use crate::Severity;
use crate::document::{Node, Position};
use crate::reader::{Lowered, Reader};

/// Lowers the template whose entry file is `root`.
pub(crate) fn read(reader: &Reader, root: Node) -> Lowered {
    let Some(template) = Template::new(reader, root) else { return Lowered::default() };
    let build = Build::new(reader, Environment::read(reader, &template.parameters));
    let (root, environment) = (&template.source.root, &build.environment);

    let settings =
        environment.parameters.iter().map(|(name, (value, at))| (name.clone(), (value.clone().into(), at.clone())));
    let mut given: IndexMap<String, (Expr, Position)> = settings.collect();
    for (name, value) in &reader.options.parameters {
        let at = template.parameters.get(name).map_or(&root.at, |parameter| &parameter.at);
        let value = partial::hide(value.clone().into(), reader.options.hidden.contains(name));
        given.insert(name.clone(), (value, at.clone()));
    }
    let stated = environment.defaults.iter().chain(&environment.parameters);
    let stated = stated.filter(|(name, (value, _))| template.parameters.contains_key(*name) && !value.is_null());
    let environment_values = stated.map(|(name, (value, _))| (name.clone(), value.clone())).collect();
    let describe = |(name, parameter): (&String, &parameter::Parameter)| {
        let stated =
            [&environment.parameters, &environment.defaults].into_iter().filter_map(|settings| settings.get(name));
        let mut defaults = stated.map(|(value, _)| value.clone()).chain(parameter.default.as_ref().map(Node::to_value));
        parameter
            .describe(defaults.find(|value| !value.is_null()), parameter.hidden || environment.encrypted.contains(name))
    };
    let parameters = template.parameters.iter().map(describe).collect();

    let instance = stack::instantiate(&build, &template, &build.root(), given, None);
    let description = template.source.get(root, "Description").and_then(Node::written);
    {
        let mut lowered = build.lowered.borrow_mut();
        for (name, output) in instance.outputs {
            let is_null = !output.faults.is_empty() && output.faults.iter().all(|it| it.severity == Severity::Warning);
            let value = if is_null { partial::NULL } else { output.value };
            for mut fault in output.faults {
                if fault.severity == Severity::Warning {
                    fault.message = format!("the output `{name}` will be null: {}", fault.message);
                }
                reader.report(fault);
            }
            lowered.output_positions.insert(name.clone(), output.at);
            lowered.topology.outputs.insert(name, Output { value, description: output.description });
        }
    }
    Lowered { resources: instance.declared, parameters, description, environment_values, ..build.finish() }
}
