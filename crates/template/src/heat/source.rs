//! One template file, checked and made ready to instantiate any number of times.

use std::cell::OnceCell;

use topology::function::heat::python;

use super::version::Version;
use crate::did_you_mean;
use crate::document::{Data, Entry, Map, Node};
use crate::reader::Reader;

/// A template whose short forms are written out.
pub(super) struct Source {
    pub version: Version,
    pub root: Node,
    weight: OnceCell<usize>,
}

impl Source {
    /// Checks the version and the sections. Nothing is returned if the version is not known.
    pub fn new(reader: &Reader, mut root: Node) -> Option<Self> {
        let version = Version::of(reader, &root)?;
        review_yaml(reader, Some(version), &mut root);
        let sections = version.sections();
        for (name, entry) in root.entries() {
            let is_map = ["Parameters", "Resources", "Outputs"].iter().any(|word| version.word(word) == name);
            let must_be_map =
                || is_map && python::truthy(&entry.value.to_value()) || name == version.word("Conditions");
            if name == version.word("Conditions") && !version.has_conditions() {
                let needed =
                    if version.is_hot() { "heat_template_version 2016-10-14" } else { "AWSTemplateFormatVersion" };
                reader.error(&entry.key.at, format!("`{name}` needs {needed}"));
            } else if !sections.contains(&name) {
                reader.error(&entry.key.at, format!("Heat has no section `{name}`{}", did_you_mean(name, &sections)));
            } else if entry.value.as_map().is_none() && must_be_map() {
                reader.error(&entry.value.at, format!("`{name}` must be a map, not {}", entry.value.describe()));
            }
        }
        Some(Self { version, root, weight: OnceCell::new() })
    }

    /// What one instance of it costs of the expansion limit.
    pub fn weight(&self) -> usize {
        *self.weight.get_or_init(|| weight(&self.root))
    }

    /// The entries of the section that CloudFormation calls `word`.
    pub fn section(&self, word: &'static str) -> impl Iterator<Item = (&str, &Entry)> {
        self.get(&self.root, word).into_iter().flat_map(Node::entries)
    }

    /// The value under the key that CloudFormation calls `word`.
    pub fn get<'n>(&self, node: &'n Node, word: &'static str) -> Option<&'n Node> {
        node.get(self.version.word(word))
    }
}

/// The work of going through a node. What an instance keeps of it is counted where it is kept.
fn weight(node: &Node) -> usize {
    const NODE: usize = 32;
    NODE + match &node.data {
        Data::Text(text) => text.len(),
        Data::List(items) => items.iter().map(weight).sum(),
        Data::Map(map) => map.iter().map(|(key, entry)| NODE + key.len() + weight(&entry.value)).sum(),
        _ => 0,
    }
}

/// Deals with what YAML has and JSON lacks: tags, and numbers with surprising spellings.
pub(super) fn review_yaml(reader: &Reader, version: Option<Version>, node: &mut Node) {
    match &mut node.data {
        Data::List(items) => items.iter_mut().for_each(|item| review_yaml(reader, version, item)),
        Data::Map(map) => map.values_mut().for_each(|entry| review_yaml(reader, version, &mut entry.value)),
        _ => warn_of_spelling(reader, node),
    }
    expand_tag(reader, version, node);
}

/// Rewrites one of AWS's short forms (`!Ref x`) as the map that it stands for, and refuses any other tag.
fn expand_tag(reader: &Reader, version: Option<Version>, node: &mut Node) {
    let Some(tag) = node.take_tag() else { return };
    let name = if tag == "Ref" || tag == "Condition" { tag.clone() } else { format!("Fn::{tag}") };
    let Some(version) = version.filter(|version| !version.is_hot()) else {
        return reader.error(&node.at, format!("`!{tag}` is a YAML tag, which only CloudFormation templates may have"));
    };
    let is_condition = version.condition_function(&name).is_some() || tag == "Condition" && version.has_conditions();
    if version.function(&name).is_none() && !is_condition {
        let hint = if tag == "Sub" { "; use Fn::Replace or Fn::Join" } else { "" };
        return reader.error(
            &node.at,
            format!("`!{tag}` stands for `{name}`, which this version of Heat's dialect lacks{hint}"),
        );
    }
    let text = |text: &str| Node::new(Data::Text(text.into()), node.at.clone());
    let value = match node.as_str().and_then(|dotted| dotted.split_once('.')).filter(|_| tag == "GetAtt") {
        Some((resource, attribute)) => Node::new(Data::List(vec![text(resource), text(attribute)]), node.at.clone()),
        None => node.clone(),
    };
    node.data = Data::Map(Map::from_iter([(name.clone(), Entry { key: text(&name), value })]));
}

/// Warns of a number that YAML 1.1 reads in a way that few expect. The value may be a secret, and is not quoted.
fn warn_of_spelling(reader: &Reader, node: &Node) {
    let spelling = node.spelling().unwrap_or_default();
    let digits = spelling.trim_start_matches(['-', '+']);
    let trap = match &node.data {
        Data::Integer(_) | Data::Float(_) if digits.contains(':') => "as a number in base 60",
        Data::Integer(_) if digits.len() > 1 && digits.starts_with('0') && !digits.contains(['x', 'b']) => "as octal",
        Data::Float(_) if digits.ends_with('0') && !digits.ends_with(".0") && !digits.contains(['e', 'E']) => {
            "as a number, without its last zero"
        }
        _ => return,
    };
    reader.warning(&node.at, format!("this is read {trap}; put it in quotes to keep it as text"));
}
