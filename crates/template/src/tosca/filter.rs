//! Node filters: conditions on a node's properties and on those of its capabilities.

use topology::Expr;

use super::constraints::{self, OPERATORS};
use super::model::{Model, Place, Template};
use super::syntax::{NOTHING, Parts, is_among};
use super::types::Section;
use crate::did_you_mean;
use crate::document::{Node, Position};

/// One condition of a filter.
#[derive(Clone)]
pub(super) struct Clause {
    /// A capability's name or type.
    pub capability: Option<Node>,
    pub property: String,
    pub operator: String,
    pub operand: Node,
    pub at: Position,
}

impl Model<'_> {
    pub fn clauses(&self, filter: &Node) -> Vec<Clause> {
        self.log.keys(filter, "a node filter", "properties capabilities");
        let mut clauses = self.conditions(None, filter.part("properties"));
        for (_, entry) in self.log.named(filter.part("capabilities"), "each of a filter's `capabilities`") {
            clauses.extend(self.conditions(Some(&entry.key), entry.value.get("properties").unwrap_or(&entry.value)));
        }
        clauses
    }

    fn conditions(&self, capability: Option<&Node>, properties: &Node) -> Vec<Clause> {
        let mut clauses = Vec::new();
        for (property, entry) in self.log.named(properties, "each of a filter's properties") {
            for condition in entry.value.items() {
                let (operator, operand) = match condition.named()[..] {
                    [(operator, operand)] if is_among(operator, OPERATORS) => (operator, &operand.value),
                    [(other, operand)] if super::functions::call(condition).is_none() => {
                        let hint = did_you_mean(other, OPERATORS.split_whitespace());
                        self.log.error(&operand.key.at, format!("there is no constraint `{other}`{hint}"));
                        continue;
                    }
                    _ => ("equal", condition),
                };
                clauses.push(Clause {
                    capability: capability.cloned(),
                    property: property.to_owned(),
                    operator: operator.to_owned(),
                    operand: operand.clone(),
                    at: entry.key.at.clone(),
                });
            }
        }
        clauses
    }

    /// A clause's operand with its functions computed; nothing if it is not known.
    pub fn operand(&self, clause: &Clause, place: Place) -> Option<Node> {
        let value = self.value(&clause.operand, &NOTHING, &format!("`{}`", clause.property), place);
        Some(Node::from_value(&value.constant()?, &clause.operand.at))
    }

    /// The name under which `node` has the capability that a clause is about.
    pub fn capability_in<'n>(&self, of_type: &'n super::types::Type, wanted: &Node) -> Option<&'n str> {
        let by_type = self.types.find(Section::Capability, wanted);
        let mut all = of_type.capabilities.iter();
        let found = all.find(|(name, capability)| {
            wanted.as_str() == Some(name) || by_type.as_ref().is_some_and(|wanted| capability.of_type.is(wanted.name()))
        });
        found.map(|(name, _)| name.as_str())
    }

    pub fn passes(&self, node: &Template, clauses: &[Clause], place: Place) -> bool {
        let meets = |clause: &Clause| {
            let holder = match &clause.capability {
                Some(wanted) => self.capability(node, self.capability_in(&node.of_type, wanted)?, 0)?,
                None => self.properties(node, 0),
            };
            let value = holder.get(&clause.property).as_ref().and_then(Expr::constant).filter(|v| !v.is_null())?;
            let primitive = self.schema(holder.definition(&clause.property)).primitive;
            constraints::holds(&clause.operator, &self.operand(clause, place)?, &value, &primitive).ok()
        };
        clauses.iter().all(|clause| meets(clause) == Some(true))
    }
}
