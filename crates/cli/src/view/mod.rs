//! Plans, previews and provisions as text.

pub mod changes;
pub mod deployment;
pub mod markdown;
pub mod plan;
pub mod provision;
pub mod software;
pub mod timers;

/// Joins the parts that have anything in them, with a blank line between.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.trim().is_empty()).collect();
    parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n")
}
