//! A YAML or JSON document as a tree that remembers where each value was written.

mod load;
mod map;
mod respell;
mod scalar;

use std::sync::Arc;

use compact_str::CompactString;
pub use load::{Expanded, Keys, Loaded, RepeatedKey, load, load_among};
pub use map::{Entry, Map};
use serde_json::Value;
use topology::Origin;

use crate::{Diagnostic, Severity, limits};

/// A place in a file. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Position {
    /// Every node has a position, and this pointer is half the size of an `Arc<str>`.
    pub file: Arc<String>,
    pub line: u32,
    pub column: u32,
}

impl Position {
    /// The first character of a file.
    pub fn start_of(file: &str) -> Self {
        Self { file: Arc::new(file.to_owned()), line: 1, column: 1 }
    }

    /// This place as a topology records it.
    pub fn origin(&self) -> Origin {
        Origin { file: self.file.to_string(), line: self.line, column: self.column }
    }

    /// A diagnostic at this place.
    pub fn diagnostic(&self, severity: Severity, message: impl Into<String>) -> Diagnostic {
        let Origin { file, line, column } = self.origin();
        let mut message = message.into();
        // Messages quote names, which a template can make as long as it likes.
        if message.len() > limits::MESSAGE_BYTES {
            let half = limits::MESSAGE_BYTES / 2 - 2;
            let (start, end) = (message.floor_char_boundary(half), message.ceil_char_boundary(message.len() - half));
            message = format!("{}...{}", &message[..start], &message[end..]);
        }
        Diagnostic { severity, message, file, line, column }
    }
}

impl From<&Origin> for Position {
    fn from(origin: &Origin) -> Self {
        Self { file: Arc::new(origin.file.clone()), line: origin.line, column: origin.column }
    }
}

/// A value and its place.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub data: Data,
    pub at: Position,
    note: Option<Box<Note>>,
}

/// What few nodes have. None has both, since a scalar with a tag is always text.
#[derive(Debug, Clone, PartialEq)]
enum Note {
    Tag(CompactString),
    Spelling(CompactString),
}

/// What a [`Node`] holds.
#[derive(Debug, Clone, PartialEq)]
pub enum Data {
    Null,
    Bool(bool),
    Integer(i64),
    /// Always finite.
    Float(f64),
    Text(CompactString),
    List(Vec<Node>),
    Map(Map),
}

impl Data {
    /// The plain value, without tags.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Integer(number) => (*number).into(),
            Self::Float(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Node::to_value).collect(),
            Self::Map(map) => map.iter().map(|(name, entry)| (name, entry.value.to_value())).collect(),
        }
    }
}

impl Node {
    /// An untagged node.
    pub fn new(data: Data, at: Position) -> Self {
        Self { data, at, note: None }
    }

    /// A local tag without its `!`: `Ref` for `!Ref x`.
    pub fn tag(&self) -> Option<&str> {
        if let Some(Note::Tag(tag)) = self.note.as_deref() { Some(tag) } else { None }
    }

    /// Removes the tag, and gives it.
    pub fn take_tag(&mut self) -> Option<String> {
        let tag = self.tag()?.to_owned();
        self.note = None;
        Some(tag)
    }

    /// How a null, boolean or number was spelt: `0644`, `1.10`, `yes`.
    pub fn spelling(&self) -> Option<&str> {
        if let Some(Note::Spelling(text)) = self.note.as_deref() { Some(text) } else { None }
    }

    /// A value from outside any file, as if all of it were written at `at`.
    pub fn from_value(value: &Value, at: &Position) -> Self {
        let data = match value {
            Value::Null => Data::Null,
            Value::Bool(flag) => Data::Bool(*flag),
            Value::Number(number) => {
                number.as_i64().map_or_else(|| Data::Float(number.as_f64().unwrap_or_default()), Data::Integer)
            }
            Value::String(text) => Data::Text(text.into()),
            Value::Array(items) => Data::List(items.iter().map(|item| Self::from_value(item, at)).collect()),
            Value::Object(entries) => {
                let entry = |(name, value): (&String, &Value)| {
                    let key = Self::new(Data::Text(name.into()), at.clone());
                    (name.clone(), Entry { key, value: Self::from_value(value, at) })
                };
                Data::Map(entries.iter().map(entry).collect())
            }
        };
        Self::new(data, at.clone())
    }

    /// The plain value, without tags.
    pub fn to_value(&self) -> Value {
        self.data.to_value()
    }

    pub fn is_null(&self) -> bool {
        self.data == Data::Null
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let Data::List(items) = &self.data { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Data::Map(map) = &self.data { Some(map) } else { None }
    }

    /// A scalar other than null, as its author wrote it.
    pub fn written(&self) -> Option<String> {
        match &self.data {
            Data::Null | Data::List(_) | Data::Map(_) => None,
            Data::Text(text) => Some(text.to_string()),
            _ => Some(self.spelling().map_or_else(|| self.to_value().to_string(), str::to_owned)),
        }
    }

    /// The value under a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key).map(|entry| &entry.value)
    }

    /// A map's entries; none for anything else.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.as_map().into_iter().flat_map(Map::iter)
    }

    /// What sort of value this is, for messages: `a list`, `text`.
    pub fn describe(&self) -> &'static str {
        match self.data {
            Data::Null => "nothing",
            Data::Bool(_) => "a boolean",
            Data::Integer(_) | Data::Float(_) => "a number",
            Data::Text(_) => "text",
            Data::List(_) => "a list",
            Data::Map(_) => "a map",
        }
    }
}
