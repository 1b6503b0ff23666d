//! What Heat's YAML 1.1 reader takes and the YAML 1.2 parser refuses, rewritten so that both read it alike.

use serde_saphyr::granit_parser::ErrorKind;

/// The text with the cause of one such refusal put right; nothing if Heat refuses it too. `index` counts characters.
pub(super) fn respell(text: &str, error: &ErrorKind, index: usize) -> Option<String> {
    let (before, rest) = text.split_at(text.char_indices().nth(index)?.0);
    let (old, new) = match error {
        // `[-, a]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => ("-", "'-'"),
        // `{get_param:[a]}`
        ErrorKind::FlowMappingValueAdjacentCollection => (":", ": "),
        // `"text"#comment`
        ErrorKind::CommentNotSeparated => ("#", " #"),
        // `{*key: value}`, where version 1.2 takes the colon for part of the alias.
        ErrorKind::UnknownAnchor => {
            let alias = rest.split_whitespace().next()?.strip_suffix(':')?;
            return Some(format!("{before}{alias} {}", &rest[alias.len()..]));
        }
        _ => return None,
    };
    Some(format!("{before}{new}{}", rest.strip_prefix(old)?))
}
