//! Conditions, which are worked out from parameters alone, and only when something asks.

use std::cell::Cell;

use serde_json::Value;
use topology::Expr;

use super::evaluate::Evaluation;
use super::partial;
use super::stack::Stack;
use super::term::{Call, Term, Within};
use super::version::Op;
use crate::did_you_mean;
use crate::document::{Data, Node, Position};

/// How long a chain of conditions that name each other may be.
const MAX_CHAIN: usize = 32;

/// A named condition.
pub(super) struct Condition {
    term: Term,
    at: Position,
    state: Cell<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unasked,
    InProgress,
    Decided(Option<bool>),
}

impl Stack<'_> {
    pub fn define_conditions(&mut self) {
        let source = self.source;
        for (name, entry) in source.section("Conditions").filter(|_| source.version.has_conditions()) {
            let mut term = self.parse_operand(&entry.value);
            if !matches!(term, Term::Scalar(Data::Bool(_)) | Term::Call(_) | Term::Unknown) {
                let message = format!("the condition `{name}` must be true, false or a call of a condition function");
                self.reader.error(&entry.value.at, message);
                term = Term::Unknown;
            }
            let condition = Condition { term, at: entry.value.at.clone(), state: Cell::new(State::Unasked) };
            self.conditions.insert(name.to_owned(), condition);
        }
    }

    /// Whether a name, a boolean or an inline condition holds. Nothing, if that cannot be told.
    pub fn decide(&self, node: &Node) -> Option<bool> {
        let evaluation = Evaluation::new(self, Within::Condition);
        let holds = evaluation.holds(&evaluation.value(&self.parse_operand(node)), &node.at);
        evaluation.report();
        holds
    }
}

impl Evaluation<'_> {
    /// `not`, `and` or `or`. Every inline operand is computed, but names are followed only until the answer is known.
    pub(super) fn logic(&self, call: &Call, operands: &[Expr]) -> Expr {
        let decisive = call.op == Op::Or;
        let mut answer = Some(!decisive);
        for operand in operands {
            match self.holds(operand, &call.at) {
                Some(holds) if holds == decisive => {
                    answer = Some(decisive);
                    break;
                }
                Some(_) => {}
                None => answer = None,
            }
        }
        answer.map_or(Expr::Unknown, |answer| (answer != (call.op == Op::Not)).into())
    }

    fn holds(&self, operand: &Expr, at: &Position) -> Option<bool> {
        let conditions = &self.stack.conditions;
        let value = self.known(operand, "a condition", at)?;
        match &value {
            Value::Bool(holds) => return Some(*holds),
            Value::Null => {
                self.stack.reader.warning(at, "a condition that is null counts as true");
                return Some(true);
            }
            Value::String(name) if let Some(condition) = conditions.get(name) => {
                return self.named(name, condition, at);
            }
            _ => {}
        }
        let name = partial::shown(operand);
        self.fail(at, format!("there is no condition `{name}`{}", did_you_mean(&name, conditions.keys())));
        None
    }

    fn named(&self, name: &str, condition: &Condition, at: &Position) -> Option<bool> {
        let chain = &self.stack.chain;
        match condition.state.get() {
            State::Decided(holds) => return holds,
            State::InProgress => self.fail(at, format!("the condition `{name}` depends on itself")),
            State::Unasked if chain.get() >= MAX_CHAIN => {
                self.fail(at, format!("conditions name each other more than {MAX_CHAIN} deep"))
            }
            State::Unasked => {
                condition.state.set(State::InProgress);
                chain.set(chain.get() + 1);
                let value = self.known(&self.value(&condition.term), "a condition", &condition.at);
                chain.set(chain.get() - 1);
                if value.as_ref().is_some_and(|value| !value.is_boolean()) {
                    self.fail(&condition.at, format!("the condition `{name}` must give true or false"));
                }
                let holds = value.and_then(|value| value.as_bool());
                condition.state.set(State::Decided(holds));
                return holds;
            }
        };
        None
    }
}
