//! The values that resources will have once a decision is carried out.

use std::collections::BTreeMap;

use serde_json::Value;
use shared_models::ResourceState;
use topology::kind::Identity;
use topology::kind::{IdScope, Shape};
use topology::{Context, Evaluated, Path, Scope};

use super::Diff;
use super::Inputs;
use super::prepare::Prepared;
use crate::kinds::{Health, driver};
use crate::values;

/// What expressions will see, as far as that is certain.
pub struct PlannedValues<'a> {
    pub inputs: &'a Inputs<'a>,
    pub diffs: BTreeMap<Path, Diff>,
}

impl Scope for PlannedValues<'_> {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        let Some(diff) = self.diffs.get(resource) else { return Evaluated::unknown() };
        let kind = self.inputs.plan.topology.resources[resource].kind;
        let Prepared { wanted, sensitive, .. } = &diff.prepared;
        if let Some(record) = diff.kept() {
            let moves = match name {
                "id" => false,
                _ if record.state == ResourceState::Creating && !diff.prepared.wanted.values.contains_key(name) => {
                    driver(kind).health(&record.details.observed) != Health::Ready
                }
                "show" => !diff.differences.is_empty(),
                _ => match kind.spec().derived {
                    Some((fields, source)) if fields.contains(&name) => diff.changes(source),
                    _ => diff.changes(name),
                },
            };
            if !moves {
                let field = values::field(&self.inputs.ledger, record, name);
                return Evaluated { sensitive: field.sensitive || sensitive.contains(name), ..field };
            }
        }
        let is_plain = |name| {
            kind.spec()
                .attribute(name)
                .is_some_and(|a| matches!(a.shape, Shape::Text | Shape::Cidr | Shape::Address | Shape::Any))
        };
        let value = match (name, kind.identity()) {
            // An id that is a name needs none of the other attributes.
            ("id", Identity::Natural) if wanted.unknown.is_empty() || kind.id_scope() == IdScope::User => {
                kind.spec().natural_id(&wanted.values).map(Value::from)
            }
            _ => wanted.values.get(name).filter(|_| is_plain(name)).cloned(),
        };
        Evaluated { value, sensitive: sensitive.contains(name) || name == "id" && sensitive.contains("name") }
    }

    fn context(&self, context: Context) -> Evaluated {
        self.inputs.actual_values().context(context)
    }
}
