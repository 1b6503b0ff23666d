//! The section `moved`, by which a template of any dialect says what it has renamed.

use topology::moves::Moves;

use crate::document::{Data, Node};
use crate::limits;
use crate::reader::Reader;

/// CloudFormation writes its sections with a capital.
const SPELLINGS: [&str; 2] = ["moved", "Moved"];

/// Takes the section out of the entry file, as no dialect has it.
pub(crate) fn take(reader: &Reader, root: &mut Node) -> Moves {
    let mut moves = Moves::new();
    let Some(map) = root.as_map().filter(|map| SPELLINGS.iter().any(|name| map.get(name).is_some())) else {
        return moves;
    };
    for section in SPELLINGS.iter().filter_map(|name| root.get(name)).filter(|section| !section.is_null()) {
        if section.as_map().is_none() {
            reader.error(
                &section.at,
                format!("`moved` must be a map of old paths to new ones, not {}", section.describe()),
            );
        }
        for (old, entry) in section.entries() {
            let is_path = |text: &str| (1..=limits::PATH_BYTES).contains(&text.len()) && !text.contains('\0');
            match entry.value.written().filter(|new| is_path(new) && is_path(old)) {
                Some(new) if new == old => reader.error(&entry.key.at, format!("`{old}` is moved to itself")),
                Some(new) => drop(moves.insert(old.to_owned(), new)),
                None => reader.error(&entry.value.at, "a move is written as `old path: new path`"),
            }
        }
    }
    let others = map.iter().filter(|(name, _)| !SPELLINGS.contains(name));
    root.data = Data::Map(others.map(|(name, entry)| (name.to_owned(), entry.clone())).collect());
    moves
}
