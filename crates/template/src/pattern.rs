//! Regular expressions from templates. A few bytes, such as `\w{200}`, compile to megabytes.

use fancy_regex::{Expr, Regex, RegexBuilder};

use crate::limits;

/// Compiles a pattern that is within the limits.
pub(crate) fn compile(pattern: &str) -> Result<Regex, String> {
    if compiled_bytes(pattern) > limits::COMPILED_PATTERN_BYTES {
        return Err(format!("it would take more than {} MiB once compiled", limits::COMPILED_PATTERN_BYTES >> 20));
    }
    RegexBuilder::new(pattern).backtrack_limit(limits::PATTERN_STEPS).build().map_err(|fault| fault.to_string())
}

/// Roughly the memory that a pattern takes once compiled; nothing for one that cannot be parsed.
pub(crate) fn compiled_bytes(pattern: &str) -> usize {
    Expr::parse_tree(pattern).map_or(0, |tree| estimate(&tree.expr))
}

fn estimate(expr: &Expr) -> usize {
    const UNICODE_CLASSES: [&str; 4] = ["\\w", "\\W", "\\p", "\\P"];
    let children = || expr.children_iter().map(estimate).fold(0, usize::saturating_add);
    match expr {
        Expr::Delegate { inner, .. } if UNICODE_CLASSES.iter().any(|class| inner.contains(class)) => 50_000,
        Expr::Delegate { inner, .. } if inner.contains("\\d") || inner.contains("\\D") => 5_000,
        Expr::Delegate { inner, .. } => 1_000 + 50 * inner.len(),
        Expr::Any { .. } => 1_000,
        Expr::Repeat { lo, hi, .. } => children().saturating_mul(if *hi == usize::MAX { *lo } else { *hi }.max(1)),
        _ => children().saturating_add(100),
    }
}

/// What it counts for, against a limit on memory, to compile a pattern that is not kept.
pub(crate) fn compile_cost(pattern: &str) -> usize {
    if pattern.len() > limits::PATTERN_BYTES {
        0
    } else {
        compiled_bytes(pattern).min(limits::COMPILED_PATTERN_BYTES) / 64
    }
}
