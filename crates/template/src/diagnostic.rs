//! Showing diagnostics, and suggesting the name that was meant.

use std::cell::Cell;
use std::collections::HashMap;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::document::{Keys, Node, load};
use crate::expression::flag;
use crate::{Bundle, Diagnostic, Severity, is_archive, limits};

thread_local! {
    /// How many more candidates the reading on this thread may look at; no limit outside a reading.
    static CANDIDATES_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs a reading whose suggestions stop after a while. Without that, a template in which each of many names is
/// misspelt would compare them all with each other.
pub(crate) fn with_few_suggestions<T>(read: impl FnOnce() -> T) -> T {
    CANDIDATES_LEFT.set(Some(limits::SUGGESTION_CANDIDATES));
    let reading = read();
    CANDIDATES_LEFT.set(None);
    reading
}

fn may_compare() -> bool {
    CANDIDATES_LEFT.replace(CANDIDATES_LEFT.get().map(|left| left.saturating_sub(1))) != Some(0)
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<String> {
    const LONGEST: usize = 200;
    let name = name.to_lowercase();
    let length = name.chars().count();
    // A long common prefix, as in `tosca.nodes.`, must not make everything look close.
    let tolerance = (name.rsplit('.').next().unwrap_or_default().len() / 3).clamp(1, 4);
    let close = candidates.into_iter().take_while(|_| may_compare()).filter_map(|candidate| {
        let lower = candidate.as_ref().to_lowercase();
        let is_comparable = length <= LONGEST && lower.chars().count().abs_diff(length) <= tolerance;
        let distance = is_comparable.then(|| strsim::osa_distance(&name, &lower))?;
        (distance <= tolerance).then_some((distance, candidate))
    });
    close.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate.as_ref().to_owned())
}

/// The end of a message about an unknown name: ``; did you mean `x`?``, or nothing.
pub fn did_you_mean<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> String {
    nearest(name, candidates).map(|found| format!("; did you mean `{found}`?")).unwrap_or_default()
}

/// Diagnostics as a compiler prints them, each with its line from `bundle`.
pub fn render(diagnostics: &[Diagnostic], bundle: &Bundle, colour: bool) -> String {
    let archive = bundle.files.get(&bundle.entry).filter(|bytes| is_archive(bytes));
    let unpacked = archive.and_then(|bytes| Bundle::from_archive(bytes).ok());
    let files = &unpacked.as_ref().unwrap_or(bundle).files;
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let mut texts = HashMap::new();
    let each = diagnostics.iter().map(|diagnostic| {
        let text = texts.entry(&diagnostic.file).or_insert_with(|| {
            masked(&files.get(&diagnostic.file).and_then(|bytes| user_text::decode(bytes).ok()).unwrap_or_default())
        });
        format!("{}\n\n", renderer.render(&[group(diagnostic, text)]))
    });
    each.collect()
}

const VALUE_KEYS: [&str; 2] = ["default", "value"];

fn is_password(key: &str) -> bool {
    key.ends_with("password") || key == "token" || key == "admin_pass"
}

/// A file with its passwords and hidden defaults starred out, since diagnostics end up in build logs.
fn masked(text: &str) -> String {
    fn mask(node: &Node, is_secret: bool, lines: &mut [String]) {
        let line = lines.get_mut((node.at.line as usize).wrapping_sub(1));
        if let Some((secret, line)) = is_secret.then(|| node.written()).flatten().zip(line) {
            let start = line.char_indices().nth(node.at.column as usize - 1).map_or(line.len(), |(index, _)| index);
            // A value with escapes or on several lines is not found as it is, so the rest of its line goes.
            let end = line[start..].find(&secret).map_or(line.len(), |offset| start + offset + secret.len());
            line.replace_range(start..end, &"*".repeat(line[start..end].chars().count()));
        }
        let in_metadata = node.get("metadata").and_then(|metadata| metadata.get("sensitive"));
        let marks = [node.get("sensitive"), node.get("hidden"), node.get("NoEcho"), in_metadata]
            .map(|mark| flag(&mark?.to_value()));
        for (key, entry) in node.entries() {
            let key = key.to_lowercase();
            let is_hidden = marks.contains(&Some(true)) && VALUE_KEYS.contains(&key.as_str());
            mask(&entry.value, is_hidden || is_password(&key) && entry.value.written().is_some() || is_secret, lines);
        }
        node.as_list().into_iter().flatten().for_each(|item| mask(item, is_secret, lines));
    }
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    match load("", text.as_bytes(), Keys::AsWritten) {
        Ok(loaded) => mask(&loaded.root, false, &mut lines),
        Err(_) => mask_unparsed(&mut lines),
    }
    lines.join("\n")
}

/// In a file that cannot be read, nothing says which defaults are hidden. All of them go, each to the end of its block.
fn mask_unparsed(lines: &mut [String]) {
    let mut secret_indent = None;
    for line in lines.iter_mut().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        let follows_key = |colon: &usize| {
            let before = line[..*colon].trim_end_matches(['"', '\'', ' ']);
            let key =
                before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default().to_lowercase();
            VALUE_KEYS.contains(&key.as_str()) || is_password(&key)
        };
        let start = if secret_indent.is_some_and(|outer| indent > outer) {
            Some(0)
        } else {
            let colon = line.match_indices(':').map(|(index, _)| index).find(follows_key);
            secret_indent = colon.map(|_| indent);
            colon.map(|colon| colon + 1)
        };
        if let Some(start) = start {
            let stars: String = line[start..].chars().map(|c| if c == ' ' { c } else { '*' }).collect();
            line.replace_range(start.., &stars);
        }
    }
}

fn group<'a>(diagnostic: &'a Diagnostic, text: &'a str) -> Group<'a> {
    let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(diagnostic.message.as_str());
    let (number, column) = (diagnostic.line as usize, diagnostic.column as usize);
    let Some(line) = text.lines().nth(number.saturating_sub(1)) else {
        return title.element(Origin::path(diagnostic.file.as_str()).line(number).char_column(column));
    };
    let start = line.char_indices().nth(column.saturating_sub(1)).map_or(line.len(), |(index, _)| index);
    let word = line[start..].split([' ', ',', ']', '}']).next().unwrap_or_default().trim_end_matches(':');
    let mark = AnnotationKind::Primary.span(start..start + word.len());
    title.element(Snippet::source(line).line_start(number).path(diagnostic.file.as_str()).annotation(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("sever", ["router", "server"]).as_deref(), Some("server"));
        assert_eq!(nearest("Hots", ["host", "os"]).as_deref(), Some("host"));
        assert_eq!(nearest("database", ["router", "server"]), None);
    }

    #[test]
    fn secrets_are_starred_out() {
        let text = "a: {password: hunter2, user: me}\nb: {Default: 'it''s', NoEcho: true}\nc: {default: 1}";
        assert_eq!(
            masked(text),
            format!("a: {{password: *******, user: me}}\nb: {{Default: {}\nc: {{default: 1}}", "*".repeat(22))
        );
    }

    #[test]
    fn secrets_are_starred_out_by_their_metadata_and_in_a_broken_file() {
        assert_eq!(
            masked("a: {default: hunter2, metadata: {sensitive: true}}"),
            "a: {default: *******, metadata: {sensitive: true}}"
        );
        assert_eq!(masked("a: [\nb: {\"Default\": hunter2 x"), "a: [\nb: {\"Default\": ******* *");
        assert_eq!(masked("default:\n  'pin' x\nb: 1"), "default:\n  ***** *\nb: 1");
    }

    #[test]
    fn the_source_line_is_shown_with_the_word_marked() {
        let bundle = Bundle::new("a.yaml", "x: 1\né: sever\n");
        let found =
            Diagnostic { severity: Severity::Error, message: "no".into(), file: "a.yaml".into(), line: 2, column: 4 };
        let shown = render(&[found], &bundle, false);
        assert!(shown.contains("a.yaml:2:4") && shown.contains("2 | é: sever\n  |    ^^^^^"), "{shown}");
    }
}
