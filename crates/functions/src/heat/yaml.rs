//! Writes YAML that versions 1.1 and 1.2 read alike.

use serde_json::Value;

use super::python;

/// The value as a block-style document.
pub fn write(value: &Value) -> String {
    block(value, "")
}

fn is_block(value: &Value) -> bool {
    (value.is_array() || value.is_object()) && python::truthy(value)
}

/// The value from the cursor on, with `indent` before each further line.
fn block(value: &Value, indent: &str) -> String {
    let deeper = format!("{indent}  ");
    let lines: Vec<String> = match value {
        Value::Array(items) if is_block(value) => {
            items.iter().map(|item| format!("- {}", block(item, &deeper))).collect()
        }
        Value::Object(entries) if is_block(value) => {
            let gap = |value| if is_block(value) { format!("\n{deeper}") } else { " ".to_owned() };
            entries
                .iter()
                .map(|(key, value)| format!("{}:{}{}", inline(key), gap(value), block(value, &deeper)))
                .collect()
        }
        Value::String(text) => vec![literal(text, indent).unwrap_or_else(|| inline(text) + "\n")],
        // Version 1.1 takes `1e+16` for a string unless it has a point.
        Value::Number(number) => match python::numeral(number) {
            numeral if numeral.contains('.') => vec![numeral + "\n"],
            numeral => vec![numeral.replace('e', ".0e") + "\n"],
        },
        other => vec![format!("{other}\n")],
    };
    lines.join(indent)
}

/// Text of several lines as a `|` block, if that form can hold it exactly.
fn literal(text: &str, indent: &str) -> Option<String> {
    let is_printable = |c: char| matches!(c, ' '..='~' | '\n' | '\t') || c.is_alphanumeric();
    let fits = text.contains('\n') && !text.starts_with(char::is_whitespace) && !text.ends_with("\n\n");
    (fits && !indent.is_empty() && text.chars().all(is_printable)).then(|| {
        let lines = text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("{indent}{line}\n") });
        format!("|{}\n{}", if text.ends_with('\n') { "" } else { "-" }, lines.collect::<String>())
    })
}

fn inline(text: &str) -> String {
    const RESERVED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| matches!(c, ' '..='~'))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !RESERVED.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        c if matches!(c, ' '..='~') || c.is_alphanumeric() => c.to_string(),
        c if c <= '\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        c => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn what_could_be_misread_is_quoted() {
        let value =
            json!({"a": ["0644", "no", "x: y", {"run": "one\n\ntwo\n", "n": 1e16}], "b": {}, "c": "OS::Nova::Server"});
        let expected = "a:\n  - \"0644\"\n  - \"no\"\n  - \"x: y\"\n  - run: |\n      one\n\n      two\n    \"n\": 1.0e+16\n\
                        b: {}\nc: OS::Nova::Server\n";
        assert_eq!(super::write(&value), expected);
    }
}
