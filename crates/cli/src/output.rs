//! The terminal and the user's files: tables, questions and reading.

use std::{
    fmt::Display,
    io::{self, ErrorKind, IsTerminal, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;

/// Writes to standard output as it is. A reader that has gone, as `head` does, is no error.
pub fn write(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

/// Writes a line to standard error.
pub fn note(text: impl Display) {
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "{}", printable(text.to_string().trim_end()));
}

/// Writes a warning to standard error.
pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// Text without the control characters by which a cloud's or a machine's words could drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars().filter(|character| !character.is_control() || matches!(character, '\n' | '\t')).collect()
}

/// Whether standard error takes colour.
pub fn colour() -> bool {
    io::stderr().is_terminal() && crate::session::variable("NO_COLOR").is_none()
}

/// Aligned columns under `headers`, which may be empty.
pub fn table<Row: IntoIterator<Item = String>>(headers: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    if !headers.is_empty() {
        table.set_header(headers.iter().map(|header| header.to_uppercase()).collect::<Vec<_>>());
    }
    table.add_rows(rows.into_iter().map(|row| row.into_iter().collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A value as people read it: text without quotes, `-` for null, and JSON for the rest.
pub fn word(value: &impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::String(text) => text,
        Value::Null => "-".into(),
        other => other.to_string(),
    }
}

/// A moment, to the second.
pub fn time(moment: DateTime<Utc>) -> String {
    moment.format("%Y-%m-%d %H:%M:%SZ").to_string()
}

/// `1 machine`, `2 machines`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Any object as a line for each field that has a value.
pub fn fields(object: &impl Serialize) -> String {
    fn flatten(name: String, value: Value, rows: &mut Vec<[String; 2]>) {
        match value {
            Value::Object(map) => {
                let prefix = if name.is_empty() { name } else { name + "." };
                map.into_iter().for_each(|(key, value)| flatten(format!("{prefix}{key}"), value, rows));
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                (1..).zip(items).for_each(|(number, item)| flatten(format!("{name}.{number}"), item, rows));
            }
            Value::Array(items) if items.is_empty() => {}
            Value::Array(items) => rows.push([name, items.iter().map(word).collect::<Vec<_>>().join(", ")]),
            Value::Null => {}
            value => rows.push([name, word(&value)]),
        }
    }
    let mut rows = Vec::new();
    flatten(String::new(), serde_json::to_value(object).unwrap_or_default(), &mut rows);
    table(&[], rows)
}

/// As [`confirm`], unless the user has agreed already, as with `--yes`.
pub fn confirm_unless(has_agreed: bool, question: &str) -> Result<()> {
    if has_agreed { Ok(()) } else { confirm(question) }
}

/// Goes on only if the user agrees.
pub fn confirm(question: &str) -> Result<()> {
    if !io::stdin().is_terminal() {
        bail!("nothing was changed: there is no terminal to ask for consent on; give it with --yes");
    }
    if !matches!(ask(&format!("{question} [y/N]"))?.to_lowercase().as_str(), "y" | "yes") {
        bail!("nothing was changed");
    }
    Ok(())
}

/// Asks for a line of text.
pub fn ask(question: &str) -> Result<String> {
    write!(io::stderr(), "{question} ")?;
    Ok(read_line()?.trim().to_owned())
}

/// Asks for a secret without showing it; with no terminal, it is the next line of standard input.
pub fn ask_secret(what: &str) -> Result<String> {
    let secret =
        if io::stdin().is_terminal() { rpassword::prompt_password(format!("Enter {what}: "))? } else { read_line()? };
    if secret.is_empty() {
        bail!("{what} is needed: type it on a terminal, or give it on standard input");
    }
    Ok(secret)
}

fn read_line() -> Result<String> {
    io::stdin().lines().next().transpose().map(Option::unwrap_or_default).context("cannot read standard input")
}

/// The bytes of a file.
pub fn read_bytes(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    std::fs::read(&path).with_context(|| format!("cannot read {}", path.as_ref().display()))
}

/// The text of a file.
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    let bytes = read_bytes(&path)?;
    let name = path.as_ref().display();
    let text = user_text::decode(&bytes).map_err(|fault| anyhow!("{name}:{}: the file is {fault}", fault.line))?;
    Ok(text.into_owned())
}

/// Writes a file.
pub fn write_file(path: &Path, contents: &str) -> Result<()> {
    std::fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_flattened_and_empty_ones_left_out() {
        let object = json!({"name": "a", "site": {"zone": null, "dns": ["x", "y"], "none": []}, "members": [{"n": 1}]});
        assert_eq!(fields(&object), "name         a\nsite.dns     x, y\nmembers.1.n  1");
    }

    #[test]
    fn escape_sequences_do_not_reach_the_terminal() {
        assert_eq!(printable("a\u{1b}[2J\r\nb"), "a[2J\nb");
    }
}
