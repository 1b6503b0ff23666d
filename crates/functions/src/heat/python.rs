//! How Python reads, writes and compares values. Heat's results are defined by these rules.

use std::fmt::Write;

use serde_json::{Number, Value};

/// `str(value)`.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => repr(other),
    }
}

fn repr(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) => numeral(number),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", listed(items.iter().map(repr))),
        Value::Object(entries) => {
            format!("{{{}}}", listed(entries.iter().map(|(key, value)| format!("{}: {}", quoted(key), repr(value)))))
        }
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escaped = text.chars().map(|c| match c {
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        '\t' => "\\t".into(),
        c if c == quote || c == '\\' => format!("\\{c}"),
        c if c.is_control() => format!("\\x{:02x}", u32::from(c)),
        c => c.to_string(),
    });
    format!("{quote}{}{quote}", escaped.collect::<String>())
}

/// A float keeps its `.0`, and takes an exponent of two digits or more outside `1e-4..1e16`.
pub(super) fn numeral(number: &Number) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return number.to_string() };
    let written = format!("{float:?}");
    match written.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(exponent) => format!("{digits}e-{exponent:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        None => written,
    }
}

/// Text as it is, and anything else as [`json`].
pub fn text_or_json(value: &Value) -> String {
    value.as_str().map_or_else(|| json(value), str::to_owned)
}

/// `json.dumps(value)`: ASCII only, with a space after each comma and colon.
pub fn json(value: &Value) -> String {
    match value {
        Value::Number(number) => numeral(number),
        Value::Array(items) => format!("[{}]", listed(items.iter().map(json))),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| format!("{}: {}", json(&key.as_str().into()), json(value));
            format!("{{{}}}", listed(entries.iter().map(entry)))
        }
        scalar => scalar.to_string().encode_utf16().fold(String::new(), |mut out, unit| {
            match u8::try_from(unit) {
                Ok(byte) if byte < 0x7f => out.push(byte.into()),
                _ => write!(out, "\\u{unit:04x}").expect("a string takes any text"),
            }
            out
        }),
    }
}

/// The value with the keys of every map in order.
pub(super) fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}

/// `left == right`, under which `1`, `1.0` and `true` are the same.
pub fn equal(left: &Value, right: &Value) -> bool {
    identity(left) == identity(right)
}

/// Text that two values share exactly when Python holds them equal.
pub fn identity(value: &Value) -> String {
    match value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float.fract() == 0.0 => format!("{:.0}", float + 0.0),
            _ => number.to_string(),
        },
        Value::Array(items) => format!("[{}]", listed(items.iter().map(identity))),
        Value::Object(entries) => {
            let mut entries: Vec<_> =
                entries.iter().map(|(key, value)| format!("{key:?}:{}", identity(value))).collect();
            entries.sort_unstable();
            format!("{{{}}}", entries.join(","))
        }
        other => other.to_string(),
    }
}

/// `bool(value)`.
pub fn truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
    }
}

/// `int(value)`.
pub fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Bool(flag) => Some(i64::from(*flag)),
        Value::Number(number) => number.as_i64().or_else(|| number.as_f64().map(|float| float as i64)),
        Value::String(text) => bare_numeral(text)?.parse().ok(),
        _ => None,
    }
}

/// A number as it is, and text as an integer if it is one, or else as a float.
pub fn number(value: &Value) -> Option<Value> {
    let Value::String(text) = value else {
        return (value.is_number() || value.is_boolean()).then(|| value.clone());
    };
    let text = bare_numeral(text)?;
    let whole = text.parse::<i64>().map(Number::from).or_else(|_| text.parse::<u64>().map(Number::from));
    whole.ok().or_else(|| Number::from_f64(text.parse().ok()?)).map(Value::Number)
}

/// Drops the spaces around a numeral and the underscores between its digits.
fn bare_numeral(text: &str) -> Option<String> {
    // Python's own limit on the digits of a number.
    const LONGEST: usize = 4300;
    let pieces: Vec<&str> = Some(text.trim()).filter(|text| text.len() <= LONGEST)?.split('_').collect();
    let is_digit = |c: char| c.is_ascii_digit();
    pieces.windows(2).all(|pair| pair[0].ends_with(is_digit) && pair[1].starts_with(is_digit)).then(|| pieces.concat())
}

/// The position that `sequence[index]` reads: a negative index counts from the end.
pub fn position(index: i64, length: usize) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 { length.checked_sub(distance) } else { (distance < length).then_some(distance) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn floats_are_written_as_python_writes_them() {
        let cases =
            [(2.0, "2.0"), (1e15, "1000000000000000.0"), (1e16, "1e+16"), (1.5e-5, "1.5e-05"), (1e-4, "0.0001")];
        for (float, written) in cases {
            assert_eq!(text(&json!(float)), written);
        }
    }

    #[test]
    fn collections_have_one_spelling_as_text_and_another_as_json() {
        let value = json!({"a": [true, null, "it's"], "é": "😀"});
        assert_eq!(text(&value), r#"{'a': [True, None, "it's"], 'é': '😀'}"#);
        assert_eq!(json(&value), r#"{"a": [true, null, "it's"], "\u00e9": "\ud83d\ude00"}"#);
    }

    #[test]
    fn numerals_allow_padding_and_inner_underscores_only() {
        assert_eq!(number(&json!(" 1_000 ")), Some(json!(1000)));
        assert_eq!(number(&json!("1e3")), Some(json!(1000.0)));
        for refused in ["_1", "1__0", "0x10", "", "nan"] {
            assert_eq!(number(&json!(refused)), None, "{refused}");
        }
    }
}
