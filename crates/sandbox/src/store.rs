//! Indexed tables of JSON rows, with rollback. No look-up costs more as the tables grow.
//!
//! A field whose name starts with `_` is the simulation's own, and never leaves in a reply.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::api::Fields;

pub type Row = Arc<Value>;

/// The field for what is on a server's own disk or on a volume, and so in a copy of either.
pub const CONTENTS: &str = "_contents";

/// A kind of object, and so a table.
#[derive(Debug, Clone, Copy)]
pub struct Kind {
    /// As in [`crate::Item::kind`].
    pub name: &'static str,
    /// As in a message that it is missing.
    pub noun: &'static str,
    /// Fields to find rows by, each a text or a list of texts.
    pub indexed: &'static [&'static str],
    /// Numeric fields that are summed for each `tenant_id`.
    pub summed: &'static [&'static str],
    /// Whether all regions share it.
    pub global: bool,
}

impl Kind {
    pub const fn new(name: &'static str, noun: &'static str, indexed: &'static [&'static str]) -> Self {
        Self { name, noun, indexed, summed: &[], global: false }
    }
}

#[derive(Default)]
struct Table {
    /// By position, which is the order of creation.
    rows: BTreeMap<u64, Row>,
    positions: HashMap<String, u64>,
    index: HashMap<String, BTreeSet<u64>>,
    sums: HashMap<String, i64>,
}

fn key(field: &str, value: &str) -> String {
    [field, "=", value].concat()
}

impl Table {
    /// Replaces what is at `position`, and returns what was there.
    fn set(&mut self, kind: Kind, position: u64, row: Option<Row>) -> Option<Row> {
        let old = self.rows.remove(&position);
        if let Some(old) = &old {
            self.positions.remove(old.id());
            self.account(kind, position, old, -1);
        }
        if let Some(row) = row {
            self.positions.insert(row.id().to_owned(), position);
            self.account(kind, position, &row, 1);
            self.rows.insert(position, row);
        }
        old
    }

    fn account(&mut self, kind: Kind, position: u64, row: &Value, sign: i64) {
        for field in kind.indexed {
            let value = &row[field];
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for key in values.iter().filter_map(Value::as_str).map(|value| key(field, value)) {
                if sign > 0 {
                    self.index.entry(key).or_default().insert(position);
                } else if let Some(positions) = self.index.get_mut(&key)
                    && positions.remove(&position)
                    && positions.is_empty()
                {
                    self.index.remove(&key);
                }
            }
        }
        for field in kind.summed {
            *self.sums.entry(key(field, row.text("tenant_id"))).or_default() += sign * row.number(field).unwrap_or(0);
        }
    }

    fn count(&self, field: &str, value: &str) -> usize {
        match field {
            "id" => self.positions.contains_key(value).into(),
            _ => self.index.get(&key(field, value)).map_or(0, BTreeSet::len),
        }
    }

    fn positions(&self, field: &str, value: &str, range: Range<u64>) -> Box<dyn DoubleEndedIterator<Item = u64> + '_> {
        match field {
            "id" => {
                Box::new(self.positions.get(value).copied().filter(|position| range.contains(position)).into_iter())
            }
            _ => {
                Box::new(self.index.get(&key(field, value)).map(|set| set.range(range)).into_iter().flatten().copied())
            }
        }
    }
}

/// A field and the values, any one of which a wanted row has.
pub type Hint<'a> = (&'a str, Vec<&'a str>);

#[derive(Default)]
pub struct Store {
    /// The region that reads and writes refer to.
    pub region: usize,
    tables: BTreeMap<(usize, &'static str), Table>,
    next_position: u64,
    undo: Vec<(Kind, u64, Option<Row>)>,
    /// Goes up with every write.
    pub revision: u64,
}

impl Store {
    fn place(&self, kind: Kind) -> (usize, &'static str) {
        (if kind.global { 0 } else { self.region }, kind.name)
    }

    fn table(&self, kind: Kind) -> Option<&Table> {
        self.tables.get(&self.place(kind))
    }

    fn write(&mut self, kind: Kind, position: u64, row: Option<Row>) {
        let old = self.tables.entry(self.place(kind)).or_default().set(kind, position, row);
        self.undo.push((kind, position, old));
        self.revision += 1;
    }

    pub fn position(&self, kind: Kind, id: &str) -> Option<u64> {
        self.table(kind)?.positions.get(id).copied()
    }

    pub fn get(&self, kind: Kind, id: &str) -> Option<Row> {
        self.table(kind)?.rows.get(&self.position(kind, id)?).cloned()
    }

    /// Adds the row, or replaces the one with its `id`.
    pub fn put(&mut self, kind: Kind, row: Value) -> Row {
        self.next_position += 1;
        let (position, row) = (self.position(kind, row.id()).unwrap_or(self.next_position), Arc::new(row));
        self.write(kind, position, Some(row.clone()));
        row
    }

    /// Overwrites some fields of a row, if it is still there.
    pub fn patch(&mut self, kind: Kind, id: &str, changes: Value) {
        if let Some(row) = self.get(kind, id) {
            let mut row = Value::clone(&row);
            row.merge(&changes);
            self.put(kind, row);
        }
    }

    pub fn remove(&mut self, kind: Kind, id: &str) {
        if let Some(position) = self.position(kind, id) {
            self.write(kind, position, None);
        }
    }

    pub fn remove_all(&mut self, kind: Kind, field: &str, value: &str) {
        for row in self.find(kind, field, value) {
            self.remove(kind, row.id());
        }
    }

    /// The rows with this value in an indexed field, oldest first.
    pub fn find(&self, kind: Kind, field: &str, value: &str) -> Vec<Row> {
        self.having(kind, field, value).cloned().collect()
    }

    /// As [`Self::find`], for a reader who may stop early.
    pub fn having(&self, kind: Kind, field: &str, value: &str) -> impl Iterator<Item = &Row> + use<'_> {
        debug_assert!(kind.indexed.contains(&field), "{field} of {} has no index", kind.name);
        self.scan(kind, &[(field, vec![value])], 0..u64::MAX)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Row> {
        self.table(kind).into_iter().flat_map(|table| table.rows.values())
    }

    pub fn count(&self, kind: Kind, field: &str, value: &str) -> usize {
        self.table(kind).map_or(0, |table| table.count(field, value))
    }

    pub fn sum(&self, kind: Kind, field: &str, project: &str) -> i64 {
        self.table(kind).and_then(|table| table.sums.get(&key(field, project)).copied()).unwrap_or(0)
    }

    /// Rows in a range of positions, narrowed by the most telling of the hints. The caller must still filter.
    pub fn scan(
        &self,
        kind: Kind,
        hints: &[Hint],
        range: Range<u64>,
    ) -> Box<dyn DoubleEndedIterator<Item = &Row> + '_> {
        let Some(table) = self.table(kind) else { return Box::new(std::iter::empty()) };
        let best = hints
            .iter()
            .filter(|(field, values)| !values.is_empty() && (*field == "id" || kind.indexed.contains(field)))
            .min_by_key(|(field, values)| values.iter().map(|value| table.count(field, value)).sum::<usize>());
        let positions = match best {
            None => return Box::new(table.rows.range(range).map(|(_, row)| row)),
            Some((field, values)) if values.len() == 1 => table.positions(field, values[0], range),
            Some((field, values)) => {
                let union = values.iter().flat_map(|value| table.positions(field, value, range.clone()));
                Box::new(union.collect::<BTreeSet<_>>().into_iter())
            }
        };
        Box::new(positions.map(|position| &table.rows[&position]))
    }

    /// The position of the newest row so far.
    pub fn mark(&self) -> u64 {
        self.next_position
    }

    /// The region, kind and id of every row made after `mark`.
    pub fn since(&self, mark: u64) -> Vec<(usize, &'static str, Row)> {
        let tables = self.tables.iter();
        tables
            .flat_map(|(&(region, kind), table)| {
                table.rows.range(mark + 1..).map(move |(_, row)| (region, kind, row.clone()))
            })
            .collect()
    }

    pub fn commit(&mut self) {
        self.undo.clear();
    }

    /// Takes back every write since the last commit.
    pub fn roll_back(&mut self) {
        while let Some((kind, position, old)) = self.undo.pop() {
            self.tables.entry(self.place(kind)).or_default().set(kind, position, old);
        }
    }
}

/// The row without the simulation's own fields.
pub fn public(row: &Value) -> Value {
    Value::Object(
        row.entries()
            .filter(|(name, _)| !name.starts_with('_'))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
    )
}
