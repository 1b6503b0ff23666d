//! Parameter files.

use serde_json::{Map, Value};

use crate::document::{Data, Keys, Node, load};
use crate::{Diagnostic, Severity, expression};

/// Reads a JSON or YAML map of parameter values, or AWS's list of `ParameterKey` and `ParameterValue`.
///
/// A value that YAML would respell (`1.10`, `0644`, `no`) is kept as text, for the parameter's own type to decide.
pub fn parse_parameters(file: &str, bytes: &[u8]) -> Result<Map<String, Value>, Diagnostic> {
    let loaded = load(file, bytes, Keys::AsWritten)?;
    if let Some(key) = loaded.repeated_keys.first() {
        return Err(key.at.diagnostic(Severity::Error, format!("`{}` is repeated", key.name)));
    }
    let refuse = |node: &Node| node.at.diagnostic(Severity::Error, "a parameter file is a map of names to values");
    match &loaded.root.data {
        // A failed export leaves an empty file, and every default would silently apply.
        Data::Null if bytes.trim_ascii().is_empty() => {
            Err(loaded.root.at.diagnostic(Severity::Error, "the file is empty; write `{}` for no parameters"))
        }
        Data::Null => Ok(Map::new()),
        Data::Map(map) => map.iter().map(|(name, entry)| Ok((name.to_owned(), value(&entry.value)?))).collect(),
        Data::List(items) => {
            let mut values = Map::new();
            for item in items {
                if item.get("UsePreviousValue").is_some_and(|flag| expression::flag(&flag.to_value()) == Some(true)) {
                    let message = "`UsePreviousValue` is not supported; give the parameter its `ParameterValue`";
                    return Err(item.at.diagnostic(Severity::Error, message));
                }
                let pair = item.get("ParameterKey").and_then(Node::written).zip(item.get("ParameterValue"));
                let (name, given) = pair.ok_or_else(|| refuse(item))?;
                if values.insert(name.clone(), value(given)?).is_some() {
                    return Err(item.at.diagnostic(Severity::Error, format!("`{name}` is repeated")));
                }
            }
            Ok(values)
        }
        _ => Err(refuse(&loaded.root)),
    }
}

fn refuse_tags(node: &Node) -> Result<(), Diagnostic> {
    if let Some(tag) = node.tag() {
        return Err(node.at.diagnostic(Severity::Error, format!("`!{tag}` is a YAML tag; put the value in quotes")));
    }
    node.entries().map(|(_, entry)| &entry.value).chain(node.as_list().into_iter().flatten()).try_for_each(refuse_tags)
}

fn value(node: &Node) -> Result<Value, Diagnostic> {
    refuse_tags(node)?;
    let value = node.to_value();
    let canonical = value.to_string();
    let respelt = node.written().filter(|written| !value.is_string() && !written.eq_ignore_ascii_case(&canonical));
    Ok(respelt.map_or(value, Value::from))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_value_is_respelt() {
        let read = parse_parameters("p.yaml", b"version: 20.10\nmode: 0644\ncountry: no\non: true\nsize: 2\nids: [1]");
        let expected = json!({"version": "20.10", "mode": "0644", "country": "no", "on": true, "size": 2, "ids": [1]});
        assert_eq!(Value::from(read.unwrap()), expected);
    }

    #[test]
    fn aws_lists_are_read_and_repeats_refused() {
        let read = parse_parameters("p.json", br#"[{"ParameterKey": "Size", "ParameterValue": "2"}]"#);
        assert_eq!(Value::from(read.unwrap()), json!({"Size": "2"}));
        let pair = r#"{"ParameterKey": "Size", "ParameterValue": "2"}"#;
        assert!(
            parse_parameters("p", format!("[{pair}, {pair}]").as_bytes()).unwrap_err().message.contains("repeated")
        );
        let previous = parse_parameters("p", br#"[{"ParameterKey": "a", "UsePreviousValue": true}]"#);
        assert!(previous.unwrap_err().message.contains("`UsePreviousValue` is not supported"));
        assert!(parse_parameters("p", b"a: {b: [!Ref c]}").unwrap_err().message.contains("YAML tag"));
        assert!(parse_parameters("p", b"\n").unwrap_err().message.contains("is empty"));
        assert_eq!(parse_parameters("p", b"a: 1\na: 2").unwrap_err().to_string(), "p:2:1: error: `a` is repeated");
    }
}
