mod cases;
mod convert;
mod corpus;
mod diagnostics;
mod environments;
mod guards;
mod limits;
mod lowering;
mod warnings;

use serde_json::Value;
use topology::{Context, Evaluated, Scope, Topology};

use crate::{Bundle, Options, Reading, Severity, read};

fn hot(body: &str) -> Bundle {
    Bundle::new("main.yaml", format!("heat_template_version: 2021-04-16\n{body}"))
}

fn cfn(body: &str) -> Bundle {
    Bundle::new("main.yaml", format!("AWSTemplateFormatVersion: 2010-09-09\n{body}"))
}

fn messages(reading: &Reading, severity: Severity) -> Vec<String> {
    reading.diagnostics.iter().filter(|found| found.severity == severity).map(ToString::to_string).collect()
}

fn errors(bundle: &Bundle) -> Vec<String> {
    messages(&read(bundle, &Options::default()), Severity::Error)
}

#[track_caller]
fn valid(bundle: &Bundle, options: &Options) -> Reading {
    let reading = read(bundle, options);
    assert_eq!(messages(&reading, Severity::Error), [""; 0]);
    reading
}

#[track_caller]
fn lowered(bundle: &Bundle) -> Topology {
    valid(bundle, &Options::default()).topology
}

/// A cloud on which every field reads `<path.field>`.
struct Named;

impl Scope for Named {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        Evaluated::known(format!("<{resource}.{name}>"))
    }

    fn context(&self, context: Context) -> Evaluated {
        Evaluated::known(format!("<{context:?}>"))
    }
}

#[track_caller]
fn attribute(topology: &Topology, path: &str, name: &str) -> Value {
    let value = topology.resources[path].attributes.get(name);
    value.and_then(|value| value.evaluate(&Named).unwrap().value).unwrap_or_default()
}

#[track_caller]
fn output(topology: &Topology, name: &str) -> Value {
    topology.outputs[name].value.evaluate(&Named).unwrap().value.unwrap()
}
