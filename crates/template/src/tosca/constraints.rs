//! Constraints on a value.

use std::cmp::Ordering;

use serde_json::Value;

use super::syntax::Parts;
use crate::document::{Data, Node};
use crate::units::Dimension;
use crate::{did_you_mean, limits};

pub(super) const OPERATORS: &str = "equal greater_than greater_or_equal less_than less_or_equal in_range valid_values \
    length min_length max_length pattern schema";

pub(super) fn dimension(primitive: &str) -> Option<Dimension> {
    match primitive.strip_prefix("scalar-unit.")? {
        "size" => Some(Dimension::Size),
        "time" => Some(Dimension::Time),
        "frequency" => Some(Dimension::Frequency),
        _ => Some(Dimension::Bitrate),
    }
}

/// Whether a value of this primitive type meets a constraint, or what is wrong with the constraint.
pub(super) fn holds(operator: &str, operand: &Node, value: &Value, primitive: &str) -> Result<bool, String> {
    let order = |operand: &Node| {
        compare(value, operand, primitive).ok_or_else(|| format!("`{operator}` cannot compare a {primitive} with this"))
    };
    let equals =
        |operand: &Node| compare(value, operand, primitive).map_or(operand.to_value() == *value, Ordering::is_eq);
    let length = || {
        let own = match value {
            Value::String(text) => text.chars().count(),
            Value::Array(items) => items.len(),
            Value::Object(entries) => entries.len(),
            _ => return Err(format!("`{operator}` applies to text, lists and maps")),
        };
        let Data::Integer(bound) = operand.data else { return Err(format!("`{operator}` takes a whole number")) };
        Ok((own as i64).cmp(&bound))
    };
    match (operator, operand.as_list(), value) {
        ("equal", ..) => Ok(equals(operand)),
        ("greater_than", ..) => order(operand).map(Ordering::is_gt),
        ("greater_or_equal", ..) => order(operand).map(Ordering::is_ge),
        ("less_than", ..) => order(operand).map(Ordering::is_lt),
        ("less_or_equal", ..) => order(operand).map(Ordering::is_le),
        ("in_range", Some([_, _]), Value::Array(ends)) if primitive == "range" => {
            let within = |end: &Value| match end.as_str() {
                Some(_) => Ok(is_unbounded(&operand.items()[1])),
                None => holds(operator, operand, end, "integer"),
            };
            ends.iter().try_fold(true, |all, end| Ok(all && within(end)?))
        }
        ("in_range", Some([min, max]), _) => {
            Ok((is_unbounded(min) || order(min)?.is_ge()) && (is_unbounded(max) || order(max)?.is_le()))
        }
        ("in_range", ..) => Err("`in_range` takes [lowest, highest]".into()),
        ("valid_values", Some(allowed), Value::Array(items)) if allowed.iter().all(|one| one.as_list().is_none()) => {
            Ok(items.iter().all(|item| allowed.iter().any(|one| one.to_value() == *item)))
        }
        ("valid_values", Some(allowed), _) => Ok(allowed.iter().any(equals)),
        ("valid_values", ..) => Err("`valid_values` takes a list".into()),
        ("length", ..) => length().map(Ordering::is_eq),
        ("min_length", ..) => length().map(Ordering::is_ge),
        ("max_length", ..) => length().map(Ordering::is_le),
        ("pattern", _, Value::String(text)) => matches(&operand.written().unwrap_or_default(), text),
        ("pattern", ..) => Err("`pattern` applies to text".into()),
        _ => {
            Err(format!("there is no constraint `{operator}`{}", did_you_mean(operator, OPERATORS.split_whitespace())))
        }
    }
}

fn is_unbounded(bound: &Node) -> bool {
    bound.as_str() == Some("UNBOUNDED")
}

fn compare(value: &Value, operand: &Node, primitive: &str) -> Option<Ordering> {
    let written = operand.written()?;
    match (value, dimension(primitive)) {
        (Value::String(text), Some(dimension)) => {
            let (own, other) = (dimension.parse(text).ok()?, dimension.parse(&written).ok()?);
            // `0.1 s` and `100 ms` differ in their last bit.
            if (own - other).abs() <= own * 1e-12 { Some(Ordering::Equal) } else { own.partial_cmp(&other) }
        }
        (Value::String(text), _) if primitive == "version" => Some(version(text)?.cmp(&version(&written)?)),
        (Value::String(text), _) => Some(text.as_str().cmp(&written)),
        (Value::Number(number), _) => {
            number.as_f64()?.partial_cmp(&operand.to_value().as_f64().or_else(|| written.parse().ok())?)
        }
        _ => None,
    }
}

/// A version in the form that orders it: its numbers, whether it is a release, its qualifier and its build.
pub(super) fn version(text: &str) -> Option<([u64; 3], bool, String, u64)> {
    let (main, build) =
        text.split_once('-').map_or(Some((text, 0)), |(main, build)| Some((main, build.parse().ok()?)))?;
    let mut parts = main.split('.').peekable();
    let mut numbers = [parts.next()?.parse().ok()?, 0, 0];
    for number in &mut numbers[1..] {
        *number = parts.next_if(|part| part.parse::<u64>().is_ok()).and_then(|part| part.parse().ok()).unwrap_or(0);
    }
    let qualifier = parts.next();
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_valid = parts.next().is_none() && qualifier.is_none_or(is_word);
    is_valid.then(|| (numbers, qualifier.is_none(), qualifier.unwrap_or_default().to_owned(), build))
}

fn matches(pattern: &str, text: &str) -> Result<bool, String> {
    if pattern.len() > limits::PATTERN_BYTES {
        return Err(format!("a pattern may be at most {} bytes long", limits::PATTERN_BYTES));
    }
    let compiled = crate::pattern::compile(&format!("^(?:{pattern})$"));
    let compiled = compiled.map_err(|fault| format!("this is not a regular expression: {fault}"))?;
    compiled.is_match(text).map_err(|_| format!("the pattern takes more than {} steps", limits::PATTERN_STEPS))
}

/// What a constraint asks, to follow `must`.
pub(super) fn describe(operator: &str, operand: &Node) -> String {
    let each: Vec<_> =
        operand.items().iter().map(|item| item.written().unwrap_or_else(|| item.to_value().to_string())).collect();
    let all = each.join(", ");
    match operator {
        "equal" => format!("be {all}"),
        "greater_than" => format!("be more than {all}"),
        "greater_or_equal" => format!("be at least {all}"),
        "less_than" => format!("be less than {all}"),
        "less_or_equal" => format!("be at most {all}"),
        "in_range" => format!("be between {}", each.join(" and ")),
        "valid_values" => format!("be one of {all}"),
        "length" => format!("have a length of {all}"),
        "min_length" => format!("have a length of at least {all}"),
        "max_length" => format!("have a length of at most {all}"),
        _ => format!("match `{all}`"),
    }
}
