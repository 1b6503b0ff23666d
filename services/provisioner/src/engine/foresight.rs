//! The values that resources will have once a decision is carried out.

use std::collections::BTreeMap;

use serde_json::Value;
use shared_models::ResourceState;
use topology::kind::Shape;
use topology::{Context, Evaluated, Kind, Path, Scope};

use super::World;
use super::decide::Verdict;
use super::prepare::Prepared;
use crate::addresses::DERIVED;
use crate::kinds::{Health, Identity, driver};

/// What expressions will see, as far as that is certain.
pub struct Foresight<'a> {
    pub world: &'a World<'a>,
    pub verdicts: BTreeMap<Path, Verdict>,
}

impl Scope for Foresight<'_> {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        let Some(verdict) = self.verdicts.get(resource) else { return Evaluated::unknown() };
        let kind = self.world.plan.topology.resources[resource].kind;
        let Prepared { wanted, sensitive, .. } = &verdict.prepared;
        if let Some(record) = verdict.kept() {
            let moves = match name {
                "id" => false,
                _ if record.state == ResourceState::Creating && !verdict.prepared.wanted.values.contains_key(name) => {
                    driver(kind).health(&record.memory.observed) != Health::Ready
                }
                "show" => !verdict.differences.is_empty(),
                _ if DERIVED.contains(&name) => verdict.changes("ports"),
                _ => verdict.changes(name),
            };
            if !moves {
                let field = self.world.ledger.field(record, name);
                return Evaluated { sensitive: field.sensitive || sensitive.contains(name), ..field };
            }
        }
        let is_plain = |name| {
            kind.spec()
                .attribute(name)
                .is_some_and(|a| matches!(a.shape, Shape::Text | Shape::Cidr | Shape::Address | Shape::Any))
        };
        let value = match (name, driver(kind).identity()) {
            ("id", Identity::Natural(id_of)) if wanted.unknown.is_empty() || kind == Kind::KeyPair => {
                id_of(&wanted.values).map(Value::from)
            }
            _ => wanted.values.get(name).filter(|_| is_plain(name)).cloned(),
        };
        Evaluated { value, sensitive: sensitive.contains(name) || name == "id" && sensitive.contains("name") }
    }

    fn context(&self, context: Context) -> Evaluated {
        self.world.facts().context(context)
    }
}
