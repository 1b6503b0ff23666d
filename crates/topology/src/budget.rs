//! Limits on the memory and the time that evaluating a provision's expressions takes.

use serde_json::Value;

use crate::function::size;
use crate::{EvalError, Evaluated, Expr, Scope};

/// The memory that all of a provision's attributes may take. The services hold a dozen copies of them at once.
pub const PROVISION_BYTES: usize = 32 << 20;
/// The memory that all of a provision's outputs may take. A list of provisions carries them all.
pub const OUTPUT_BYTES: usize = 4 << 20;
/// How deep a value may nest. With what encloses it in a row or a reply, it must stay within serde_json's 128 levels.
pub const MAX_DEPTH: usize = 96;
/// What one expression may read and compute on the way to its value.
const EXPRESSION_WORK: usize = 32 << 20;
/// The same for all the expressions under one budget, which bounds their time.
const TOTAL_WORK: usize = 256 << 20;

/// What evaluating has taken, in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    /// Of the results.
    held: usize,
    /// Of every value that was copied or computed on the way.
    work: usize,
}

/// A limit that several expressions share.
#[derive(Debug)]
pub struct Budget {
    /// What the expressions are, for messages.
    subject: &'static str,
    limit: usize,
    spent: Cost,
    is_exceeded: bool,
}

impl Budget {
    /// For results that may take `limit` bytes together.
    pub fn new(subject: &'static str, limit: usize) -> Self {
        Self { subject, limit, spent: Cost::default(), is_exceeded: false }
    }

    pub fn for_attributes() -> Self {
        Self::new("the resources' values", PROVISION_BYTES)
    }

    pub fn for_outputs() -> Self {
        Self::new("the outputs", OUTPUT_BYTES)
    }

    pub fn for_software() -> Self {
        Self::new("the software's inputs", PROVISION_BYTES)
    }

    /// Whether an expression has been refused for the sake of the whole, and not for a fault of its own.
    pub fn is_exceeded(&self) -> bool {
        self.is_exceeded
    }

    /// As [`Expr::evaluate`], out of this budget.
    pub fn evaluate(&mut self, expr: &Expr, scope: &dyn Scope) -> Result<Evaluated, EvalError> {
        self.evaluate_again(expr, scope, &mut Cost::default())
    }

    /// The same for an expression that may have been evaluated before, at `cost`. It counts only once.
    pub fn evaluate_again(&mut self, expr: &Expr, scope: &dyn Scope, cost: &mut Cost) -> Result<Evaluated, EvalError> {
        let earlier = std::mem::take(cost);
        self.spent = Cost { held: self.spent.held - earlier.held, work: self.spent.work - earlier.work };
        let Self { subject, limit, spent, is_exceeded } = self;
        if spent.work > TOTAL_WORK {
            *is_exceeded = true;
            return Err(EvalError(format!("computing {subject} takes more than {} MiB", TOTAL_WORK >> 20)));
        }
        let mut meter = Meter::default();
        let evaluated = expr.evaluate_metered(scope, &mut meter);
        cost.work = meter.copied + meter.computed;
        spent.work += cost.work;
        let evaluated = evaluated?;
        // What is known of a value that is not known whole is kept too, and is no larger than what went into it.
        let held = evaluated.value.as_ref().map_or(cost.work, size::of);
        if spent.held + held > *limit {
            *is_exceeded = true;
            return Err(EvalError(format!("{subject} take more than {} MiB of memory together", *limit >> 20)));
        }
        cost.held = held;
        spent.held += held;
        Ok(evaluated)
    }
}

/// Counts the values that one expression's evaluation goes through.
#[derive(Default)]
pub(crate) struct Meter {
    /// Those that are written in the expression, and so are no larger than it is.
    copied: usize,
    computed: usize,
}

impl Meter {
    pub fn copy(&mut self, value: &Value) -> Value {
        self.copied += size::of(value);
        value.clone()
    }

    /// Counts a value that was read from a resource or came from a function.
    pub fn count(&mut self, evaluated: Evaluated) -> Result<Evaluated, EvalError> {
        self.computed += evaluated.value.as_ref().map_or(0, size::of);
        if self.computed > EXPRESSION_WORK {
            return Err(EvalError(format!("computing it takes more than {} MiB", EXPRESSION_WORK >> 20)));
        }
        Ok(evaluated)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Context;

    /// Every attribute is this value.
    struct Always(Value);

    impl Scope for Always {
        fn attribute(&self, _: &str, _: &str) -> Evaluated {
            Evaluated::known(self.0.clone())
        }

        fn context(&self, _: Context) -> Evaluated {
            Evaluated::unknown()
        }
    }

    fn reads(count: usize) -> Expr {
        Expr::List(vec![Expr::attribute("value", "value"); count])
    }

    fn mebibyte() -> Always {
        Always("x".repeat(1 << 20).into())
    }

    #[test]
    fn one_expression_cannot_read_a_value_without_end() {
        assert!(reads(31).evaluate(&mebibyte()).is_ok());
        assert_eq!(reads(10_000).evaluate(&mebibyte()).unwrap_err().0, "computing it takes more than 32 MiB");
    }

    #[test]
    fn results_count_together_and_each_once() {
        let (mut budget, mut cost) = (Budget::for_outputs(), Cost::default());
        for _ in 0..3 {
            assert!(budget.evaluate_again(&reads(3), &mebibyte(), &mut cost).is_ok());
        }
        let refusal = budget.evaluate(&reads(1), &mebibyte()).unwrap_err();
        assert_eq!(refusal.0, "the outputs take more than 4 MiB of memory together");
        assert!(budget.evaluate(&"small".into(), &mebibyte()).is_ok());
    }

    #[test]
    fn expressions_that_fail_still_use_the_budget_up() {
        let mut budget = Budget::for_outputs();
        let refusals: Vec<_> = (0..10).map(|_| budget.evaluate(&reads(100), &mebibyte()).unwrap_err().0).collect();
        assert_eq!(refusals[9], "computing the outputs takes more than 256 MiB");
    }

    #[test]
    fn a_value_too_deep_to_store_is_refused() {
        let deepest = Always((0..MAX_DEPTH).fold(json!(1), |inner, _| json!([inner])));
        assert!(Expr::attribute("value", "value").evaluate(&deepest).is_ok());
        assert_eq!(reads(1).evaluate(&deepest).unwrap_err().0, "its value nests more than 96 deep");
    }
}
