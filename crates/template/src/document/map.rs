//! A map of a document. Nearly all have a few entries, so only the large ones pay for an index.

use std::collections::HashMap;

use compact_str::CompactString;

use super::Node;

/// Up to this many entries are searched one by one.
const FEW: usize = 8;

/// A map's entries in the order of the file, with `<<` merges done.
#[derive(Debug, Clone, Default)]
pub struct Map {
    entries: Vec<(CompactString, Entry)>,
    /// Present when there are more than [`FEW`] entries.
    index: Option<Box<Index>>,
}

/// The position of each name.
#[derive(Debug, Clone)]
struct Index(HashMap<CompactString, usize>);

/// One entry of a [`Map`].
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub key: Node,
    pub value: Node,
}

impl Map {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn position(&self, name: &str) -> Option<usize> {
        match &self.index {
            Some(index) => index.0.get(name).copied(),
            None => self.entries.iter().position(|(other, _)| other == name),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.position(name).map(|position| &self.entries[position].1)
    }

    /// Adds an entry at the end, or in the place of the one that has its name.
    pub fn insert(&mut self, name: impl Into<CompactString>, entry: Entry) {
        let name = name.into();
        if let Some(position) = self.position(&name) {
            self.entries[position].1 = entry;
            return;
        }
        if self.entries.is_empty() {
            // Most maps never get a second entry.
            self.entries.reserve_exact(1);
        }
        if let Some(index) = &mut self.index {
            index.0.insert(name.clone(), self.entries.len());
        }
        self.entries.push((name, entry));
        if self.entries.len() == FEW + 1 {
            self.index = Some(Box::new(Index(self.keys().map(CompactString::new).zip(0..).collect())));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.entries.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(name, _)| name.as_str())
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut().map(|(_, entry)| entry)
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
    }
}

/// The order of the entries does not matter.
impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(name, entry)| other.get(name) == Some(entry))
    }
}

impl<N: Into<CompactString>> Extend<(N, Entry)> for Map {
    fn extend<T: IntoIterator<Item = (N, Entry)>>(&mut self, entries: T) {
        entries.into_iter().for_each(|(name, entry)| self.insert(name, entry));
    }
}

impl<N: Into<CompactString>> FromIterator<(N, Entry)> for Map {
    fn from_iter<T: IntoIterator<Item = (N, Entry)>>(entries: T) -> Self {
        let mut map = Self::default();
        map.extend(entries);
        map
    }
}

impl IntoIterator for Map {
    type Item = (CompactString, Entry);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

    use super::*;
    use crate::document::{Data, Position};

    #[test]
    fn it_agrees_with_an_ordered_hash_map_at_every_size() {
        let node = |number| Node::new(Data::Integer(number), Position::start_of("t"));
        let (mut map, mut model) = (Map::default(), IndexMap::new());
        for step in 0..100 {
            // Every third step names an entry that is there already.
            let name = if step % 3 == 2 { step / 9 * 3 } else { step }.to_string();
            let entry = Entry { key: node(0), value: node(step) };
            map.insert(name.clone(), entry.clone());
            model.insert(name, entry);
            assert!(map.iter().eq(model.iter().map(|(name, entry)| (name.as_str(), entry))));
            assert!((0..100).map(|name| name.to_string()).all(|name| map.get(&name) == model.get(&name)));
        }
        assert_eq!(map, model.into_iter().rev().collect());
    }
}
