//! The types that a template can use, each with all that it inherits.
//!
//! Libraries of types are often wider than they are sound, so a fault in a type is an error only if the type is used.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;

use super::grammar::{self, DEFINITION};
use super::im;
use super::imports::File;
use super::syntax::{Log, NOTHING, Parts, is_among, size, unknown_keys};
use crate::document::{Keys, Node, Position, load};
use crate::{did_you_mean, entity, limits};

pub(super) const PRIMITIVES: &str = "string integer float boolean timestamp null version range list map any number \
    scalar-unit.size scalar-unit.time scalar-unit.frequency scalar-unit.bitrate";

/// The file that the built-in types count as being in.
pub(super) const BUILT_IN_FILE: &str = "built-in types";

static BUILT_IN: LazyLock<[Node; 2]> =
    LazyLock::new(|| [include_str!("normative.yaml"), include_str!("runnel.yaml")].map(built_in_file));
static IM_AMENDMENTS: LazyLock<Node> = LazyLock::new(|| built_in_file(include_str!("im/amendments.yaml")));

fn built_in_file(text: &str) -> Node {
    load(BUILT_IN_FILE, text.as_bytes(), Keys::AsWritten).expect("the file is valid").root
}

/// Other names that the standard's versions and examples use.
const ALIASES: &[(Section, &str, &str)] = &[
    (Section::Node, "tosca.nodes.BlockStorage", "tosca.nodes.Storage.BlockStorage"),
    (Section::Node, "tosca.nodes.ObjectStorage", "tosca.nodes.Storage.ObjectStorage"),
    (Section::Node, "tosca.nodes.Network", "tosca.nodes.network.Network"),
    (Section::Relationship, "tosca.relationships.AttachTo", "tosca.relationships.AttachesTo"),
    (Section::Policy, "tosca.policies.Placement.Colocate", "runnel.policies.Colocate"),
    (Section::Policy, "tosca.policies.Placement.Antilocate", "runnel.policies.Separate"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Section {
    Node,
    Relationship,
    Capability,
    Data,
    Artifact,
    Interface,
    Group,
    Policy,
}

impl Section {
    const ALL: [Self; 8] = [
        Self::Node,
        Self::Relationship,
        Self::Capability,
        Self::Data,
        Self::Artifact,
        Self::Interface,
        Self::Group,
        Self::Policy,
    ];

    /// The word for one of its types, the prefix of its normative ones, and the keys that only its types have.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Node => ("node", "tosca.nodes", "requirements capabilities interfaces artifacts"),
            Self::Relationship => ("relationship", "tosca.relationships", "interfaces valid_target_types"),
            Self::Capability => ("capability", "tosca.capabilities", "valid_source_types"),
            Self::Data => ("data", "tosca.datatypes", "type constraints key_schema entry_schema"),
            Self::Artifact => ("artifact", "tosca.artifacts", "mime_type file_ext"),
            Self::Interface => ("interface", "tosca.interfaces", "inputs operations notifications"),
            Self::Group => ("group", "tosca.groups", "members targets requirements capabilities interfaces"),
            Self::Policy => ("policy", "tosca.policies", "targets triggers reservation"),
        }
    }
}

pub(super) struct Type {
    /// Its own name, then its ancestors'. A data type's may end with a primitive.
    pub lineage: Vec<String>,
    /// In long form, with what it inherits.
    pub definition: Node,
    pub capabilities: IndexMap<String, Capability>,
    faults: Vec<(Position, String)>,
    is_used: Cell<bool>,
}

/// A capability of a node type.
pub(super) struct Capability {
    pub of_type: Rc<Type>,
    /// Its type's definition, with the node type's refinements.
    pub definition: Node,
}

impl Type {
    pub fn name(&self) -> &str {
        &self.lineage[0]
    }

    /// Whether it is the named type or derives from it.
    pub fn is(&self, ancestor: &str) -> bool {
        self.lineage.iter().any(|name| name == ancestor)
    }

    /// Whether its ancestry is broken, so that it lacks some of what it should have inherited.
    pub fn is_faulty(&self) -> bool {
        !self.faults.is_empty()
    }
}

struct Declared<'a> {
    name: String,
    section: Section,
    /// More than one where a file restates a built-in type.
    bodies: Vec<&'a Node>,
    is_built_in: bool,
}

pub(super) struct Types<'a> {
    log: &'a Log<'a>,
    declared: Vec<Declared<'a>>,
    names: IndexMap<(Section, String), usize>,
    prefixes: HashMap<Arc<String>, &'a str>,
    /// Nothing while a type is being resolved.
    resolved: RefCell<HashMap<usize, Option<Rc<Type>>>>,
    depth: Cell<usize>,
    /// Whether the Infrastructure Manager's types are among them.
    pub has_im: bool,
}

impl<'a> Types<'a> {
    pub fn new(log: &'a Log<'a>, files: &'a [File]) -> Self {
        let (declared, names, prefixes, resolved, depth) = Default::default();
        let has_im = files.iter().any(|file| file.root.part("node_types").get(im::COMPUTE).is_some());
        let mut types = Self { log, declared, names, prefixes, resolved, depth, has_im };
        BUILT_IN.iter().for_each(|root| types.declare(root, &[]));
        entity::type_names().for_each(|name| types.declare_one(Section::Node, name.to_owned(), &NOTHING));
        types.declared.iter_mut().for_each(|declared| declared.is_built_in = true);
        for (section, alias, name) in ALIASES {
            types.names.insert((*section, (*alias).to_owned()), types.names[&(*section, (*name).to_owned())]);
        }
        if has_im {
            types.declare(&IM_AMENDMENTS, &[]);
        }
        files.iter().for_each(|file| types.declare(&file.root, &file.prefixes));
        types.add_short_names(files);
        types
    }

    fn declare(&mut self, root: &'a Node, prefixes: &'a [String]) {
        self.prefixes.extend(prefixes.first().map(|prefix| (root.at.file.clone(), prefix.as_str())));
        for section in Section::ALL {
            let key = format!("{}_types", section.words().0);
            for (name, entry) in self.log.map(root.part(&key), &format!("`{key}`")).entries() {
                let full = prefixes.first().map_or_else(|| name.to_owned(), |prefix| format!("{prefix}.{name}"));
                self.declare_one(section, full.clone(), &entry.value);
                let index = self.names[&(section, full)];
                for alias in prefixes.iter().flat_map(|prefix| [format!("{prefix}.{name}"), format!("{prefix}:{name}")])
                {
                    self.names.entry((section, alias)).or_insert(index);
                }
            }
        }
    }

    fn declare_one(&mut self, section: Section, name: String, body: &'a Node) {
        let index = *self.names.entry((section, name.clone())).or_insert(self.declared.len());
        match self.declared.get_mut(index) {
            None => self.declared.push(Declared { name, section, bodies: vec![body], is_built_in: false }),
            Some(known) if known.is_built_in => known.bodies.push(body),
            Some(known) if known.bodies[0].to_value() == body.to_value() => {}
            Some(known) => {
                let message = format!("`{name}` is defined in `{}` already, and that counts", known.bodies[0].at.file);
                self.log.warning(&body.at, message);
            }
        }
    }

    /// `Compute` and `tosca:Compute` for a normative type, and a prefixed type's own name where that is free.
    fn add_short_names(&mut self, files: &[File]) {
        let mut short = Vec::new();
        for (index, Declared { name, section, .. }) in self.declared.iter().enumerate() {
            let prefixes = files.iter().filter_map(|file| file.prefixes.first().map(String::as_str));
            for rest in prefixes.chain([section.words().1]).filter_map(|p| name.strip_prefix(p)?.strip_prefix('.')) {
                let last = rest.rsplit('.').next().unwrap_or(rest);
                short.extend([(0, *section, rest, index), (1, *section, last, index)]);
            }
        }
        short.sort_by_key(|(rank, ..)| *rank);
        for (_, section, name, index) in short {
            self.names.entry((section, name.to_owned())).or_insert(index);
            self.names.entry((section, format!("tosca:{name}"))).or_insert(index);
        }
    }

    fn index(&self, section: Section, name: &str, at: &Position) -> Option<usize> {
        let own = self.prefixes.get(&at.file).and_then(|p| self.names.get(&(section, format!("{p}.{name}"))));
        // Files in the wild put types in the wrong section, and other tools let them.
        let misfiled = || {
            let mut found = Section::ALL.iter().filter_map(|other| self.names.get(&(*other, name.to_owned())));
            found.find(|index| !self.declared[**index].is_built_in)
        };
        own.or_else(|| self.names.get(&(section, name.to_owned()))).or_else(misfiled).copied()
    }

    /// The type that `name` names, if there is one. This does not count as using it.
    pub fn find(&self, section: Section, name: &Node) -> Option<Rc<Type>> {
        self.resolve(self.index(section, name.as_str()?, &name.at)?)
    }

    /// A built-in type.
    pub fn built_in(&self, section: Section, name: &str) -> Option<Rc<Type>> {
        self.resolve(*self.names.get(&(section, name.to_owned()))?)
    }

    /// The type that `name` names, with its faults reported; or an error.
    pub fn require(&self, section: Section, name: &Node) -> Option<Rc<Type>> {
        let found = self.find(section, name);
        match &found {
            Some(found) if !found.is_used.replace(true) => {
                found.faults.iter().for_each(|(at, message)| self.log.error(at, message));
            }
            None if !self.log.is_spent() => self.log.error(&name.at, self.unknown(section, name)),
            _ => {}
        }
        found
    }

    fn unknown(&self, section: Section, name: &Node) -> String {
        let word = section.words().0;
        let Some(name) = name.as_str() else { return format!("a {word} type's name is text, not {}", name.describe()) };
        let known = self.names.keys().filter(|(other, _)| *other == section).map(|(_, known)| known.as_str());
        let primitives = PRIMITIVES.split_whitespace().filter(|_| section == Section::Data);
        format!("there is no {word} type `{name}`{}", did_you_mean(name, primitives.chain(known)))
    }

    fn resolve(&self, index: usize) -> Option<Rc<Type>> {
        if let Some(known) = self.resolved.borrow().get(&index) {
            return known.clone();
        }
        if self.depth.get() > limits::DEPTH || self.log.is_spent() {
            return None;
        }
        self.resolved.borrow_mut().insert(index, None);
        self.depth.set(self.depth.get() + 1);
        let built = Rc::new(self.build(&self.declared[index]));
        self.depth.set(self.depth.get() - 1);
        self.resolved.borrow_mut().insert(index, Some(built.clone()));
        Some(built)
    }

    fn build(&self, declared: &Declared) -> Type {
        let Declared { name, section, bodies, .. } = declared;
        let mut built = Type {
            lineage: vec![name.clone()],
            definition: NOTHING.clone(),
            capabilities: IndexMap::new(),
            faults: Vec::new(),
            is_used: Cell::new(false),
        };
        if let Some(parent) = self.parent(declared, &mut built) {
            built.lineage.extend(parent.lineage.iter().cloned());
            built.definition = parent.definition.clone();
            built.faults.extend(parent.faults.iter().cloned());
        }
        for body in bodies {
            let own = grammar::type_definition(*section, body);
            if !declared.is_built_in {
                self.check_keys(declared, &own, &mut built.faults);
            }
            built.definition = grammar::merge(&built.definition, &own);
        }
        let mut bytes = size(&built.definition);
        for (name, entry) in built.definition.part("capabilities").entries().filter(|_| *section == Section::Node) {
            let type_name = entry.value.get("type").unwrap_or(&entry.value);
            let Some(of_type) = self.find(Section::Capability, type_name) else {
                built.faults.push((type_name.at.clone(), self.unknown(Section::Capability, type_name)));
                continue;
            };
            built.faults.extend(of_type.faults.iter().cloned());
            let definition = grammar::merge(&of_type.definition, &entry.value);
            if self.log.spend(std::mem::take(&mut bytes) + size(&definition), &bodies[0].at) {
                built.capabilities.insert(name.to_owned(), Capability { of_type, definition });
            }
        }
        self.log.spend(bytes, &bodies[0].at);
        built.faults.truncate(limits::DIAGNOSTICS);
        built
    }

    fn parent(&self, declared: &Declared, built: &mut Type) -> Option<Rc<Type>> {
        let (section, body) = (declared.section, declared.bodies[0]);
        let root_name = format!("{}.Root", section.words().1);
        let root = || self.built_in(section, &root_name).filter(|_| declared.name != root_name);
        // 1.0's own definitions give a data type's primitive under `type`.
        let primitive = body.part("type").stated().filter(|_| section == Section::Data);
        let Some(parent) = primitive.or(body.part("derived_from").stated()) else { return root() };
        if let Some(name) = parent.as_str().filter(|name| is_among(name, PRIMITIVES)) {
            built.lineage.push(name.to_owned());
            return None;
        }
        // A misfiled type names a parent from the section that it belongs in.
        let elsewhere = || {
            let name = parent.as_str().filter(|name| name.contains('.'))?;
            Section::ALL.iter().find_map(|other| self.built_in(*other, name))
        };
        let found = self.find(section, parent).or_else(elsewhere).filter(|found| found.lineage.len() <= limits::DEPTH);
        if found.is_none() {
            let message = match parent.as_str().and_then(|name| self.index(section, name, &parent.at)) {
                Some(_) => {
                    format!("`{}` derives from itself, or through more than {} types", declared.name, limits::DEPTH)
                }
                None => self.unknown(section, parent),
            };
            built.faults.push((parent.at.clone(), message));
        }
        found.or_else(root)
    }

    fn check_keys(&self, declared: &Declared, own: &Node, faults: &mut Vec<(Position, String)>) {
        let (word, _, keys) = declared.section.words();
        let allowed = format!("derived_from version metadata description properties attributes {keys}");
        let unknown = unknown_keys(own, &format!("a {word} type"), &allowed);
        if declared.section == Section::Node && !self.log.is_lenient {
            faults.extend(unknown);
        } else if !self.log.is_lenient {
            unknown.into_iter().for_each(|(at, message)| self.log.warning(&at, message));
        }
        for (_, property) in own.part("properties").entries().filter(|_| !self.log.is_lenient) {
            for (at, message) in unknown_keys(&property.value, "a property definition", DEFINITION) {
                self.log.warning(&at, message);
            }
        }
    }

    pub fn warn_of_unused_faults(&self) {
        let own = (0..self.declared.len()).filter(|index| !self.declared[*index].is_built_in);
        let reported: Vec<_> = self.resolved.borrow().values().flatten().filter(|t| t.is_used.get()).cloned().collect();
        for unused in own.filter_map(|index| self.resolve(index)) {
            let is_new = |fault: &&(Position, String)| !reported.iter().any(|used| used.faults.contains(fault));
            unused.faults.iter().filter(is_new).for_each(|(at, message)| self.log.warning(at, message));
        }
    }
}
