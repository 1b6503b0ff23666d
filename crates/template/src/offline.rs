//! What can be told of a template without a cloud.

use std::collections::HashMap;

use serde_json::{Map, Value};
use topology::{Budget, Context, Evaluated, Kind, Scope, Topology};

use crate::document::Position;
use crate::reader::{Lowered, Reader};
use crate::{Bundle, Options, Reading, ValidationReport, read};

/// The verdict that `runnel validate` prints.
pub fn validate(bundle: &Bundle, options: &Options) -> ValidationReport {
    read(bundle, &Options { offline: true, ..options.clone() }).into()
}

impl From<Reading> for ValidationReport {
    fn from(reading: Reading) -> Self {
        Self {
            valid: reading.is_valid(),
            diagnostics: reading.diagnostics,
            resources: reading.resources,
            outputs: reading.known_outputs,
        }
    }
}

/// The outputs that need no cloud. One that fails is reported.
pub(crate) fn outputs(reader: &Reader, lowered: &Lowered) -> Map<String, Value> {
    let start = Position::start_of(&reader.bundle.entry);
    let values = Values::of(reader, &lowered.topology, &start);
    let (mut known, mut budget) = (Map::new(), Budget::for_outputs());
    for (name, output) in &lowered.topology.outputs {
        match budget.evaluate(&output.value, &values) {
            Ok(evaluated) => known.extend(evaluated.value.map(|value| (name.clone(), value))),
            Err(fault) => {
                let at = lowered.output_positions.get(name).unwrap_or(&start);
                reader.error(at, format!("the output `{name}` fails: {fault}"));
            }
        }
    }
    known
}

/// The resources that only hold a value.
#[derive(Default)]
struct Values(HashMap<String, Evaluated>);

impl Values {
    fn of(reader: &Reader, topology: &Topology, start: &Position) -> Self {
        let mut values = Self::default();
        if topology.resources.values().all(|resource| resource.kind != Kind::Value) {
            return values;
        }
        // Each value can repeat the one before, so a short chain can grow without bound.
        let mut budget = Budget::for_attributes();
        for path in topology.graph().map(|graph| graph.order).unwrap_or_default() {
            let resource = &topology.resources[&path];
            let Some(value) = resource.attributes.get("value").filter(|_| resource.kind == Kind::Value) else {
                continue;
            };
            let at = resource.origin.as_ref().map_or_else(|| start.clone(), Position::from);
            match budget.evaluate(value, &values) {
                Ok(evaluated) => drop(values.0.insert(path, evaluated)),
                Err(fault) => reader.error(&at, format!("`{path}`: its value fails: {fault}")),
            }
        }
        values
    }
}

impl Scope for Values {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        self.0.get(resource).filter(|_| name == "value").cloned().unwrap_or_default()
    }

    fn context(&self, _: Context) -> Evaluated {
        Evaluated::unknown()
    }
}
