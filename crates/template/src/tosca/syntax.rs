//! Reporting, and the small checks of shape that every part of a template needs.

use std::cell::Cell;
use std::sync::LazyLock;

use crate::document::{Data, Entry, Node, Position};
use crate::reader::Reader;
use crate::{did_you_mean, limits};

pub(super) static NOTHING: LazyLock<Node> = LazyLock::new(|| Node::new(Data::Null, Position::start_of("")));

/// Access to a tree in which anything may be missing.
pub(super) trait Parts {
    /// The value under a key, or null.
    fn part(&self, key: &str) -> &Node;
    /// The node, unless it is null.
    fn stated(&self) -> Option<&Node>;
    /// A list's items; a lone value counts as a list of one.
    fn items(&self) -> &[Node];
    /// The entries of a map, or of a list of maps.
    fn named(&self) -> Vec<(&str, &Entry)>;
    /// A definition's `value`, or else its `default`.
    fn default_value(&self) -> Option<&Node>;
}

impl Parts for Node {
    fn part(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(&NOTHING)
    }

    fn stated(&self) -> Option<&Node> {
        (!self.is_null()).then_some(self)
    }

    fn items(&self) -> &[Node] {
        self.as_list().unwrap_or_else(|| if self.is_null() { &[] } else { std::slice::from_ref(self) })
    }

    fn named(&self) -> Vec<(&str, &Entry)> {
        self.items().iter().flat_map(Node::entries).collect()
    }

    fn default_value(&self) -> Option<&Node> {
        self.part("value").stated().or(self.part("default").stated())
    }
}

/// Takes diagnostics, and keeps count of how far the template has expanded.
pub(super) struct Log<'a> {
    pub reader: &'a Reader<'a>,
    /// Turns errors into warnings, for DRIP's files.
    pub is_lenient: bool,
    room: Cell<usize>,
}

impl<'a> Log<'a> {
    const ROOM: usize = 4 * limits::EXPANDED_BYTES;

    pub fn new(reader: &'a Reader<'a>, is_lenient: bool) -> Self {
        Self { reader, is_lenient, room: Cell::new(Self::ROOM) }
    }

    pub fn error(&self, at: &Position, message: impl Into<String>) {
        if self.is_lenient { self.warning(at, message) } else { self.fatal(at, message) }
    }

    /// An error in any file.
    pub fn fatal(&self, at: &Position, message: impl Into<String>) {
        self.reader.error(at, message);
        // Suggesting a name is slow, so reading ends soon after errors have stopped being shown.
        self.room.set(self.room.get().saturating_sub(Self::ROOM / (8 * limits::DIAGNOSTICS)));
    }

    pub fn warning(&self, at: &Position, message: impl Into<String>) {
        self.reader.warning(at, message);
    }

    /// Valid TOSCA that cannot be carried out as it stands: a warning when validating, and an error when planning.
    pub fn unfit(&self, at: &Position, message: impl Into<String>) {
        if self.reader.options.offline || self.reader.options.partial {
            self.warning(at, format!("{}; a plan will be refused", message.into()));
        } else {
            self.fatal(at, message);
        }
    }

    /// Accounts for `bytes` of derived data. Once that says no, callers stop deriving more.
    pub fn spend(&self, bytes: usize, at: &Position) -> bool {
        let before = self.room.replace(self.room.get().saturating_sub(bytes));
        if before > 0 && self.room.get() == 0 {
            self.fatal(at, format!("the template expands to more than {} MiB", Self::ROOM >> 20));
        }
        self.room.get() > 0
    }

    pub fn is_spent(&self) -> bool {
        self.room.get() == 0
    }

    /// Requires a map, or nothing.
    pub fn map<'n>(&self, node: &'n Node, what: &str) -> &'n Node {
        if node.is_null() || node.as_map().is_some() {
            return node;
        }
        self.error(&node.at, format!("{what} must be a map, not {}", node.describe()));
        &NOTHING
    }

    /// Requires a map, a list of maps, or nothing.
    pub fn named<'n>(&self, node: &'n Node, what: &str) -> Vec<(&'n str, &'n Entry)> {
        node.items().iter().flat_map(|item| self.map(item, what).entries()).collect()
    }

    /// Requires a list, or nothing.
    pub fn list<'n>(&self, node: &'n Node, what: &str) -> &'n [Node] {
        if !node.is_null() && node.as_list().is_none() {
            self.error(&node.at, format!("{what} must be a list, not {}", node.describe()));
        }
        node.items()
    }

    /// Requires a map with no keys but these, which are separated by spaces.
    pub fn keys(&self, node: &Node, what: &str, allowed: &str) {
        for (at, message) in unknown_keys(self.map(node, what), what, allowed) {
            self.error(&at, message);
        }
    }
}

pub(super) fn unknown_keys(node: &Node, what: &str, allowed: &str) -> Vec<(Position, String)> {
    let unknown = node.entries().filter(|(key, _)| !is_among(key, allowed));
    let fault = |(key, entry): (&str, &Entry)| {
        (entry.key.at.clone(), format!("{what} has no key `{key}`{}", did_you_mean(key, allowed.split_whitespace())))
    };
    unknown.map(fault).collect()
}

/// Whether a word is one of those in a space-separated list.
pub(super) fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// Roughly the bytes that a copy of this tree takes.
pub(super) fn size(node: &Node) -> usize {
    32 + match &node.data {
        Data::Text(text) => text.len(),
        Data::List(items) => items.iter().map(size).sum(),
        Data::Map(map) => map.iter().map(|(key, entry)| key.len() + size(&entry.value)).sum(),
        _ => 0,
    }
}
