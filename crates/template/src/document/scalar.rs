//! What an unquoted scalar means: YAML 1.1 as PyYAML reads it, except that dates stay text.

use std::sync::LazyLock;

use regex::Regex;

use super::Data;

static INTEGER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[-+]?(0b[01_]+|0[0-7_]+|0|[1-9][0-9_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(:[0-5]?[0-9])+)$")
        .expect("the pattern is valid")
});

static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^([-+]?[0-9][0-9_]*\.[0-9_]*([eE][-+][0-9]+)?|\.[0-9][0-9_]*([eE][-+][0-9]+)?|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)$",
    )
    .expect("the pattern is valid")
});

/// The null, boolean or number that `text` spells in YAML. One that JSON could not hold stays text.
pub(super) fn yaml(text: &str) -> Option<Data> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Data::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Data::Bool(true)),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(Data::Bool(false)),
        _ if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => None,
        _ if INTEGER.is_match(text) => integer(text).map(Data::Integer),
        _ if FLOAT.is_match(text) => float(text).map(Data::Float),
        _ => None,
    }
}

/// The same in JSON, where an exponent needs neither a dot nor a sign.
pub(super) fn json(text: &str) -> Option<Data> {
    if text.contains(['e', 'E']) { float(text).map(Data::Float).or_else(|| yaml(text)) } else { yaml(text) }
}

fn integer(text: &str) -> Option<i64> {
    let digits = text.trim_start_matches(['-', '+']).replace('_', "");
    let size = if let Some(binary) = digits.strip_prefix("0b") {
        i128::from_str_radix(binary, 2).ok()?
    } else if let Some(hexadecimal) = digits.strip_prefix("0x") {
        i128::from_str_radix(hexadecimal, 16).ok()?
    } else if digits.starts_with('0') {
        i128::from_str_radix(&digits, 8).ok()?
    } else {
        digits.split(':').try_fold(0_i128, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?))?
    };
    i64::try_from(if text.starts_with('-') { -size } else { size }).ok()
}

pub(super) fn float(text: &str) -> Option<f64> {
    let digits = text.trim_start_matches(['-', '+']).replace('_', "");
    let size = digits.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    size.is_finite().then_some(if text.starts_with('-') { -size } else { size })
}
