//! What a dialect's front end is given, and what it hands back.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use compact_str::CompactString;
use indexmap::IndexSet;
use topology::{Path, Topology};

use crate::document::{Expanded, Keys, Node, Position, load_among};
use crate::entity::Declaration;
use crate::{Bundle, DeclaredResource, Diagnostic, Options, ParameterDescription, Severity, limits, resolve};

/// A front end's result.
#[derive(Debug, Default)]
pub struct Lowered {
    pub topology: Topology,
    /// The `openstack::` entities, which are lowered together afterwards because they name each other both ways.
    pub entities: Vec<Declaration>,
    pub resources: Vec<DeclaredResource>,
    pub parameters: Vec<ParameterDescription>,
    pub description: Option<String>,
    pub environment_values: serde_json::Map<String, serde_json::Value>,
    /// Where each output's value is written.
    pub output_positions: HashMap<String, Position>,
    /// Of two for the same attribute, the later counts.
    pub attribute_positions: Vec<AttributePosition>,
    pub needs: crate::Needs,
    /// Where each immutable parameter is declared.
    pub immutable_origins: HashMap<String, Position>,
    /// The groups and nested templates.
    pub containers: BTreeSet<Path>,
    pub removed_members: BTreeMap<Path, BTreeSet<u64>>,
    pub outline: crate::heat::outline::Outline,
}

/// Where a resource's attribute is written, so that a problem with it is shown there and not at the resource.
#[derive(Debug)]
pub struct AttributePosition {
    pub path: CompactString,
    pub name: CompactString,
    pub at: Position,
}

/// What to say of a file that is named by a URL and was not sent.
pub fn missing_url(url: &str) -> String {
    format!("the server fetches no URLs; supply `{url}` as a file (command line: with --fetch or --file URL=PATH)")
}

/// Hands out a bundle's files and collects diagnostics.
pub struct Reader<'a> {
    pub bundle: &'a Bundle,
    pub options: &'a Options,
    /// Whether the bundle came as a CSAR archive, which must be complete.
    pub is_archive: bool,
    pub expanded: Expanded,
    /// What the patterns that are kept take once compiled.
    pub pattern_bytes: Cell<usize>,
    pub output_reads: RefCell<Vec<topology::OutputRead>>,
    errors: RefCell<IndexSet<Diagnostic>>,
    warnings: RefCell<IndexSet<Diagnostic>>,
    missing: RefCell<BTreeSet<String>>,
    documents: RefCell<HashMap<String, Option<Rc<Node>>>>,
}

impl<'a> Reader<'a> {
    pub fn new(bundle: &'a Bundle, options: &'a Options) -> Self {
        Self {
            bundle,
            options,
            is_archive: false,
            expanded: Expanded::default(),
            pattern_bytes: Cell::new(0),
            output_reads: RefCell::default(),
            errors: RefCell::default(),
            warnings: RefCell::default(),
            missing: RefCell::default(),
            documents: RefCell::default(),
        }
    }

    /// Records a diagnostic, unless the same one is there already.
    pub fn report(&self, mut diagnostic: Diagnostic) {
        let list = if diagnostic.severity == Severity::Error { &self.errors } else { &self.warnings };
        let mut list = list.borrow_mut();
        if list.len() == limits::DIAGNOSTICS {
            diagnostic.message = format!("there are more than {} of these; the rest are left out", limits::DIAGNOSTICS);
        }
        if list.len() <= limits::DIAGNOSTICS {
            list.insert(diagnostic);
        }
    }

    pub fn error(&self, at: &Position, message: impl Into<String>) {
        self.report(at.diagnostic(Severity::Error, message));
    }

    pub fn warning(&self, at: &Position, message: impl Into<String>) {
        self.report(at.diagnostic(Severity::Warning, message));
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.borrow().is_empty()
    }

    /// The name and content of the file that `at` calls `reference`. If the bundle lacks it, that is noted for
    /// [`missing_files`](crate::missing_files), but not reported.
    pub fn find(&self, reference: &str, at: &Position) -> Option<(&'a str, &'a [u8])> {
        let name = resolve(&at.file, reference);
        let files = &self.bundle.files;
        let found = files.get_key_value(&name).or_else(|| {
            self.missing.borrow_mut().insert(name);
            // Heat's `files` are keyed by the reference as it is written.
            files.get_key_value(reference)
        });
        found.map(|(name, content)| (name.as_str(), content.as_slice()))
    }

    /// As [`Self::find`], with an error if the file is missing.
    pub fn file(&self, reference: &str, at: &Position) -> Option<(&'a str, &'a [u8])> {
        let found = self.find(reference, at);
        match resolve(&at.file, reference) {
            _ if found.is_some() => {}
            name if name.contains("://") => self.error(at, missing_url(&name)),
            name => self.error(at, format!("the file `{name}` is missing")),
        }
        found
    }

    /// The text of a file, or an error.
    pub fn text(&self, reference: &str, at: &Position) -> Option<&'a str> {
        let (name, content) = self.file(reference, at)?;
        if content.starts_with("\u{feff}".as_bytes()) {
            self.warning(
                at,
                format!("`{name}` starts with a byte order mark, which is passed on and hides a `#!` line"),
            );
        }
        str::from_utf8(content).inspect_err(|_| self.error(at, format!("`{name}` is not UTF-8 text"))).ok()
    }

    /// A file as a tree, or an error. Each file is parsed once.
    pub fn document(&self, reference: &str, at: &Position, keys: Keys) -> Option<Rc<Node>> {
        let (name, content) = self.file(reference, at)?;
        let mut documents = self.documents.borrow_mut();
        documents.entry(name.to_owned()).or_insert_with(|| self.parse(name, content, keys).map(Rc::new)).clone()
    }

    /// Text as a tree, or an error.
    pub fn parse(&self, name: &str, content: &[u8], keys: Keys) -> Option<Node> {
        let loaded =
            load_among(&self.expanded, name, content, keys).map_err(|diagnostic| self.report(diagnostic)).ok()?;
        loaded.repeated_keys.iter().for_each(|key| self.report(key.warning()));
        Some(loaded.root)
    }

    /// The diagnostics in the order of their places, and the files that were asked for in vain.
    pub fn finish(self) -> (Vec<Diagnostic>, BTreeSet<String>) {
        let mut all: Vec<_> = self.errors.into_inner().into_iter().chain(self.warnings.into_inner()).collect();
        all.sort_by_cached_key(|found| (found.file != self.bundle.entry, found.file.clone(), found.line, found.column));
        (all, self.missing.into_inner())
    }
}
