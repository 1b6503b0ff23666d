//! Builds the tree from a YAML parser's events, within the limits.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_saphyr::granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, Span, StrInput, Tag};

use super::respell::respell;
use super::{Data, Entry, Map, Node, Note, Position, scalar};
use crate::{Diagnostic, Severity, limits};

const MERGE_KEY: &str = "<<";

/// What a map key that looks like a number or a boolean is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    /// By its value in JSON, as in Heat: `on` is `true`.
    Resolved,
    AsWritten,
}

/// A document that could be read.
#[derive(Debug)]
pub struct Loaded {
    /// Null for an empty file.
    pub root: Node,
    pub repeated_keys: Vec<RepeatedKey>,
}

/// A key that its map has had before.
#[derive(Debug)]
pub struct RepeatedKey {
    pub name: String,
    pub at: Position,
    earlier_line: u32,
}

impl RepeatedKey {
    pub fn warning(&self) -> Diagnostic {
        let Self { name, at, earlier_line } = self;
        at.diagnostic(
            Severity::Warning,
            format!("`{name}` is repeated, so its value on line {earlier_line} is ignored"),
        )
    }
}

/// What the documents of one template have expanded to so far. Each may be small and within its own limits.
#[derive(Default)]
pub struct Expanded(Cell<Size>);

/// Reads the one JSON or YAML 1.1 document in a file.
pub fn load(file: &str, bytes: &[u8], keys: Keys) -> Result<Loaded, Diagnostic> {
    load_among(&Expanded::default(), file, bytes, keys)
}

/// As [`load`], for one of several documents that share a limit.
pub fn load_among(all: &Expanded, file: &str, bytes: &[u8], keys: Keys) -> Result<Loaded, Diagnostic> {
    let start = Position::start_of(file);
    if bytes.len() > limits::DOCUMENT_BYTES {
        return Err(error(&start, format!("the file is larger than {} MiB", limits::DOCUMENT_BYTES >> 20)));
    }
    let mut text = user_text::decode(bytes).map_err(|fault| {
        error(&Position { line: fault.line as u32, ..start.clone() }, format!("the file is {fault}"))
    })?;
    loop {
        let before = all.0.get();
        let mut loader = Loader::new(&text, &start, keys, all);
        let fault = match loader.document(&start) {
            Ok(root) => return Ok(Loaded { root, repeated_keys: loader.repeated_keys }),
            Err(fault) if loader.met_bad_syntax() => explain(fault, &text),
            Err(fault) => fault,
        };
        // The text counts against the limit each time that it is read, which bounds the rounds.
        let spent = before.plus(Size { nodes: 0, bytes: text.len() });
        let syntax_error = loader.syntax_error.take().filter(|_| spent.bytes < limits::ALL_EXPANDED_BYTES);
        drop(loader);
        text = syntax_error.and_then(|(kind, index)| respell(&text, &kind, index)).ok_or(fault)?.into();
        all.0.set(spent);
    }
}

/// Names the invisible cause of a syntax error in text that was copied from a web page.
fn explain(mut fault: Diagnostic, text: &str) -> Diagnostic {
    let culprit = text.lines().take(fault.line as usize + 1).position(|line| line.contains('\u{a0}'));
    if let Some(index) = culprit {
        fault.message += &format!("; line {} has a no-break space, which YAML does not take for a space", index + 1);
    }
    fault
}

fn error(at: &Position, message: impl Into<String>) -> Diagnostic {
    at.diagnostic(Severity::Error, message)
}

fn too_deep(at: &Position) -> Diagnostic {
    error(at, format!("values nest more than {} deep", limits::DEPTH))
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

impl Size {
    fn plus(self, other: Self) -> Self {
        Self { nodes: self.nodes + other.nodes, bytes: self.bytes + other.bytes }
    }
}

struct Anchored {
    node: Node,
    size: Size,
    height: usize,
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    file: Arc<String>,
    is_json: bool,
    keys: Keys,
    anchors: HashMap<usize, Anchored>,
    used: Size,
    all: &'a Expanded,
    /// The greatest depth reached within the node that is being read.
    deepest: usize,
    repeated_keys: Vec<RepeatedKey>,
    /// What the parser refused, and at which character.
    syntax_error: Option<(ErrorKind, usize)>,
}

impl<'a> Loader<'a> {
    fn new(text: &'a str, start: &Position, keys: Keys, all: &'a Expanded) -> Self {
        Self {
            parser: Parser::new_from_str(text),
            file: start.file.clone(),
            is_json: serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok(),
            keys,
            anchors: HashMap::new(),
            used: Size::default(),
            all,
            deepest: 0,
            repeated_keys: Vec::new(),
            syntax_error: None,
        }
    }

    fn document(&mut self, start: &Position) -> Result<Node, Diagnostic> {
        let mut root = Node::new(Data::Null, start.clone());
        while let Some((event, span)) = self.next()? {
            if event.is_node() {
                let node = self.node(event, span, 0)?;
                if root.is_null() {
                    root = node;
                } else if !node.is_null() {
                    return Err(error(&node.at, "a second document starts here, and a file may hold only one"));
                }
            }
        }
        Ok(root)
    }

    fn met_bad_syntax(&self) -> bool {
        self.syntax_error.as_ref().is_some_and(|(kind, _)| !matches!(kind, ErrorKind::RecursionLimitExceeded))
    }

    fn position(&self, marker: &Marker) -> Position {
        Position { file: self.file.clone(), line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }

    fn next(&mut self) -> Result<Option<(Event<'a>, Span)>, Diagnostic> {
        let next = self.parser.next().transpose();
        if let Err(fault) = &next {
            self.syntax_error = Some((fault.kind().clone(), fault.marker().index()));
        }
        next.map_err(|fault| match (self.position(fault.marker()), fault.kind()) {
            // The parser looks ahead, so it can meet its own, higher limit before this one is reached.
            (at, ErrorKind::RecursionLimitExceeded) => too_deep(&at),
            (at, cause) => error(&at, format!("not valid YAML or JSON: {cause}")),
        })
    }

    /// The next node of the open list or map, or nothing at its end.
    fn child(&mut self, depth: usize) -> Result<Option<Node>, Diagnostic> {
        loop {
            match self.next()? {
                None | Some((Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _)) => return Ok(None),
                Some((event, span)) if event.is_node() => return self.node(event, span, depth + 1).map(Some),
                Some(_) => {}
            }
        }
    }

    fn charge(&mut self, size: Size, depth: usize, at: &Position) -> Result<(), Diagnostic> {
        self.used = self.used.plus(size);
        let all = self.all.0.get().plus(size);
        self.all.0.set(all);
        self.deepest = self.deepest.max(depth);
        if depth > limits::DEPTH {
            return Err(too_deep(at));
        }
        if self.used.nodes > limits::NODES || self.used.bytes > limits::EXPANDED_BYTES {
            let (nodes, mebibytes) = (limits::NODES, limits::EXPANDED_BYTES >> 20);
            return Err(error(
                at,
                format!("with its aliases expanded, the file exceeds {nodes} values or {mebibytes} MiB"),
            ));
        }
        if all.nodes > limits::ALL_NODES || all.bytes > limits::ALL_EXPANDED_BYTES {
            let (nodes, mebibytes) = (limits::ALL_NODES, limits::ALL_EXPANDED_BYTES >> 20);
            return Err(error(at, format!("the template's files together exceed {nodes} values or {mebibytes} MiB")));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, depth: usize, at: &Position) -> Result<Node, Diagnostic> {
        let anchored = self.anchors.get(&anchor).ok_or_else(|| error(at, "an alias is used inside its own anchor"))?;
        self.charge(anchored.size, depth + anchored.height, at)?;
        Ok(self.anchors[&anchor].node.clone())
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Diagnostic> {
        let at = self.position(&span.tag_start().unwrap_or(span.start));
        if let Some(anchor) = event.alias_id() {
            return self.alias(anchor, depth, &at);
        }
        let (before, deepest_outside) = (self.used, std::mem::take(&mut self.deepest));
        self.charge(Size { nodes: 1, bytes: event.scalar().map_or(0, |(text, _)| text.len()) }, depth, &at)?;
        let mut node = match (&event, event.scalar()) {
            (_, Some((text, style))) => self.scalar(text, style, event.tag(), at)?,
            (Event::SequenceStart { .. }, _) => {
                let mut items: Vec<_> =
                    std::iter::from_fn(|| self.child(depth).transpose()).collect::<Result<_, _>>()?;
                items.shrink_to_fit();
                Node::new(Data::List(items), at)
            }
            _ => Node::new(Data::Map(self.map(depth)?), at),
        };
        if let Some(tag) = event.tag().filter(|tag| tag.core_suffix().is_none() && tag.original() != "!") {
            let written = tag.original();
            match written.strip_prefix("!!") {
                Some(name) => {
                    node.data = with_standard_tag(name, node.data).map_err(|reason| error(&node.at, reason))?
                }
                None => node.note = Some(Box::new(Note::Tag(written.trim_start_matches('!').into()))),
            }
        }
        if let Some(anchor) = event.anchor_id() {
            let size = Size { nodes: self.used.nodes - before.nodes, bytes: self.used.bytes - before.bytes };
            // The copy that is kept takes memory too, and anchors can nest.
            self.charge(size, depth, &node.at)?;
            self.anchors.insert(anchor, Anchored { node: node.clone(), size, height: self.deepest - depth });
        }
        self.deepest = self.deepest.max(deepest_outside);
        Ok(node)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>, at: Position) -> Result<Node, Diagnostic> {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        let text = if matches!(style, ScalarStyle::Plain { implicit: true, .. }) { "" } else { text };
        let resolved = match tag.map(Tag::core_suffix) {
            // In quotes it is a key like any other.
            None if is_plain && text == MERGE_KEY => Some(Data::Text(text.into())),
            None if is_plain && self.is_json => scalar::json(text),
            None if is_plain => scalar::yaml(text),
            None | Some(None | Some("str")) => None,
            Some(Some(wanted)) => match (wanted, scalar::yaml(text)) {
                ("float", _) if let Some(number) = scalar::float(text) => Some(Data::Float(number)),
                ("int", data @ Some(Data::Integer(_))) | ("bool", data @ Some(Data::Bool(_))) => data,
                ("null", _) => Some(Data::Null),
                _ => return Err(error(&at, format!("this value cannot be read as `!!{wanted}`"))),
            },
        };
        Ok(match resolved {
            Some(data) => Node { data, at, note: Some(Box::new(Note::Spelling(text.into()))) },
            None => Node::new(Data::Text(text.into()), at),
        })
    }

    fn map(&mut self, depth: usize) -> Result<Map, Diagnostic> {
        let (mut merged, mut own) = (Map::default(), Map::default());
        while let Some(key) = self.child(depth)? {
            let mut value = self.child(depth)?.unwrap_or_else(|| Node::new(Data::Null, key.at.clone()));
            if value.is_null() {
                value.at = key.at.clone();
            }
            let name = match (&key.data, key.spelling()) {
                (Data::List(_) | Data::Map(_), _) => {
                    return Err(error(&key.at, "a key must be text; a value that starts with `{{` needs quotes"));
                }
                (Data::Text(text), _) => text.clone(),
                (_, Some(spelling)) if self.keys == Keys::AsWritten => spelling.into(),
                _ => key.to_value().to_string().into(),
            };
            // TOSCA's keys are the names of nodes, types and inputs, of which each instance has a copy.
            if self.keys == Keys::AsWritten && name.len() > limits::KEY_BYTES {
                return Err(error(&key.at, format!("a key is longer than {} bytes", limits::KEY_BYTES)));
            }
            if key.spelling() == Some(MERGE_KEY) {
                merge(&mut merged, value)?;
                continue;
            }
            if let Some(earlier) = own.get(&name).filter(|_| self.repeated_keys.len() <= limits::DIAGNOSTICS) {
                let earlier_line = earlier.key.at.line;
                self.repeated_keys.push(RepeatedKey { name: name.to_string(), at: key.at.clone(), earlier_line });
            }
            own.insert(name, Entry { key, value });
        }
        if merged.is_empty() {
            own.shrink_to_fit();
            return Ok(own);
        }
        merged.extend(own);
        Ok(merged)
    }
}

/// A value under one of the tags that only YAML 1.1 has, as it reaches Heat's server in JSON.
fn with_standard_tag(tag: &str, data: Data) -> Result<Data, String> {
    let pair = |item: Node| match item.data {
        Data::Map(map) if map.len() == 1 => {
            let both = map.into_iter().flat_map(|(_, entry)| [entry.key, entry.value]);
            Ok(Node::new(Data::List(both.collect()), item.at))
        }
        _ => Err(format!("each item of `!!{tag}` is a map with one key")),
    };
    match (tag, data) {
        ("timestamp", text @ Data::Text(_)) => Ok(text),
        ("binary", Data::Text(encoded)) => {
            let bytes = STANDARD.decode(encoded.replace(char::is_whitespace, "")).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            Ok(Data::Text(text.ok_or("`!!binary` must hold UTF-8 text in base64, since values travel as JSON")?.into()))
        }
        ("omap" | "pairs", Data::List(items)) => items.into_iter().map(pair).collect::<Result<_, _>>().map(Data::List),
        _ => Err(format!("the tag `!!{tag}` is not supported")),
    }
}

/// Of several merged maps, the earlier wins.
fn merge(into: &mut Map, value: Node) -> Result<(), Diagnostic> {
    match value.data {
        Data::Map(map) => into.extend(map),
        Data::List(maps) => maps.into_iter().rev().try_for_each(|map| merge(into, map))?,
        _ => return Err(error(&value.at, "`<<` merges a map or a list of maps")),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Result<Node, String> {
        load("t.yaml", text.as_bytes(), Keys::Resolved).map(|loaded| loaded.root).map_err(|fault| fault.to_string())
    }

    fn value(text: &str) -> Value {
        read(text).unwrap().to_value()
    }

    #[test]
    fn scalars_follow_yaml_1_1() {
        assert_eq!(
            value("[0755, 0x1F, 0b101, 1_000, 089, 0o17, 22:22, 8080:80, 1.10, 1.0e+3, 1e3, 1.0e3, 2010-09-09]"),
            json!([493, 31, 5, 1000, "089", "0o17", 1342, "8080:80", 1.1, 1000.0, "1e3", "1.0e3", "2010-09-09"])
        );
        assert_eq!(
            value("[yes, Off, y, ~, 'no', !!str 1, !!float 2]"),
            json!([true, false, "y", null, "no", "1", 2.0])
        );
        assert_eq!(
            value("\u{feff}{\n\t\"a\":\t[1e3, true, \"\\ud83d\\ude00\\/\"]\r\n}"),
            json!({"a": [1000.0, true, "😀/"]})
        );
    }

    /// The values are those of Heat's own reader.
    #[test]
    fn what_only_yaml_1_1_allows_is_read() {
        for (text, expected) in [
            ("[-, é, {a: -, -: '-,'}, [-]]", json!(["-", "é", {"a": "-", "-": "-,"}, ["-"]])),
            ("{a:[1], b:{c: 2}, d: 'e:[f]'}", json!({"a": [1], "b": {"c": 2}, "d": "e:[f]"})),
            ("- \"a\"#note\n- [b,#note\n  c#d]#note\n- |#note\n  [-]", json!(["a", ["b", "c#d"], "[-]\n"])),
            ("{a: &k name, *k: 2}", json!({"a": "name", "name": 2})),
            ("{'<<': 1, b: <<}", json!({"<<": 1, "b": "<<"})),
            ("[!!timestamp 2001-01-01, !!binary aGk=, !!omap [{a: 1}]]", json!(["2001-01-01", "hi", [["a", 1]]])),
        ] {
            assert_eq!(value(text), expected, "{text}");
        }
        for text in ["[- a]", "[-[a]]", "{*missing: 1}", "!!binary /w==", "!!set {a}"] {
            assert!(read(text).is_err(), "{text}");
        }
    }

    #[test]
    fn places_spellings_and_tags_are_kept() {
        let root = read("a: 1.10 # note\nb: !Ref 12\nc: !GetAZs\nd:\n").unwrap();
        let node = |key| root.get(key).unwrap();
        assert_eq!(node("a").written().as_deref(), Some("1.10"));
        assert_eq!((node("b").tag(), node("b").as_str()), (Some("Ref"), Some("12")));
        assert_eq!((node("b").at.line, node("b").at.column), (2, 4));
        assert_eq!(node("c").as_str(), Some(""));
        assert!(node("d").is_null());
    }

    #[test]
    fn own_keys_beat_merged_ones_and_the_last_repeat_wins() {
        let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b], x: 3}\n";
        let loaded = load("t.yaml", text.as_bytes(), Keys::Resolved).unwrap();
        assert_eq!(loaded.root.to_value()["c"], json!({"x": 3, "y": 1, "z": 2}));
        assert_eq!(loaded.repeated_keys.len(), 1);
    }

    #[test]
    fn excess_is_refused_by_name() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        let bomb = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
        let chain: String = (1..100).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
        for (text, reason) in [
            (bomb, "aliases expanded"),
            (format!("a0: &a0 x\n{chain}"), "nest more than"),
            (format!("{}{}", "[".repeat(100), "]".repeat(100)), "nest more than"),
            (format!("a: {}", "[".repeat(1000)), "nest more than"),
            ("a: &a [*a]".into(), "own anchor"),
            ("a:\u{a0}1\nb: 2".into(), "line 1 has a no-break space"),
            ("a: 1\n---\nb: 2".into(), "t.yaml:3:1: error: a second document"),
            ("#".repeat(limits::DOCUMENT_BYTES + 1), "larger than"),
        ] {
            let refusal = read(&text).unwrap_err();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
