//! YAML as DRIP's clients send it and expect it.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use template::document::{Keys, Node, load};

use crate::{Error, Result};

/// Restores the line breaks of a text that was sent on one line, with a backslash and `n` for each.
///
/// In a text that has real line breaks, and in JSON, those two characters are the author's and stay.
pub fn unescape(text: &str) -> Cow<'_, str> {
    let is_escaped =
        !text.trim().contains('\n') && text.contains("\\n") && serde_json::from_str::<IgnoredAny>(text).is_err();
    if is_escaped { text.trim().replace("\\r\\n", "\n").replace("\\n", "\n").into() } else { text.into() }
}

/// Puts a text on one line, as v0.0 embeds YAML.
pub fn escape(text: &str) -> String {
    text.replace('\n', "\\n")
}

/// Reads a document within the limits on templates. `file` names it in an error.
pub(crate) fn parse(file: &str, text: &str) -> Result<Node> {
    load(file, text.as_bytes(), Keys::AsWritten).map(|loaded| loaded.root).map_err(|fault| Error(fault.to_string()))
}

/// A stored document as `format=json` shows it: always an object, with a top-level list under the key `---`.
pub fn to_json(file: &str, text: &str) -> Result<Value> {
    let root = parse(file, text)?;
    match root.to_value() {
        map @ Value::Object(_) => Ok(map),
        list @ Value::Array(_) => Ok(json!({"---": list})),
        _ => Err(Error(format!("{file} holds {}, and must be a YAML map or list", root.describe()))),
    }
}

/// A value as YAML text.
pub fn write(value: &Value) -> String {
    // JSON is YAML too.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_text_on_one_line_is_unescaped() {
        assert_eq!(unescape("\n a: 1\\nb: 2\\r\\n\n"), "a: 1\nb: 2\n");
        for kept in ["a: printf 'x\\n'\n\nb: 2\n", r#"{"a": "x\ny"}"#, "a: 1"] {
            assert_eq!(unescape(kept), kept);
        }
    }

    #[test]
    fn json_keeps_numbers_dots_and_order() {
        let json = to_json("f", "z.y: 16.04\na: b c\n").unwrap();
        assert_eq!(json.to_string(), r#"{"z.y":16.04,"a":"b c"}"#);
        assert_eq!(to_json("f", "- hosts: all").unwrap(), json!({"---": [{"hosts": "all"}]}));
        assert_eq!(to_json("f", "words").unwrap_err().0, "f holds text, and must be a YAML map or list");
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let value =
            json!({"a": ["16.10", "no", "0755", "22:22", "", null, 1.5, "x: y", "1_000"], "b": "a ".repeat(80)});
        assert_eq!(to_json("f", &unescape(&escape(&write(&value)))).unwrap(), value);
    }
}
