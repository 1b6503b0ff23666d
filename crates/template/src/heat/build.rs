//! What every template of one reading shares: the topology being built, the environment and the limits.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;
use sha2::{Digest, Sha256};
use topology::{BYTES_PER_DEPENDENCY, Expr, PROVISION_BYTES, Path, Removal, Rolling};

use super::environment::Environment;
use super::guards;
use super::parameter::{self, Parameter};
use super::registry::Registry;
use super::source::Source;
use super::types::{Shared, network};
use crate::document::{Keys, Node, Position};
use crate::limits;
use crate::reader::{Lowered, Reader};
use crate::reading::too_many_values;

/// How deep templates and groups may nest, as in Heat.
pub(super) const MAX_DEPTH: usize = 5;
/// The memory that the functions' results, the instances of templates and the dependencies may add up to.
const MAX_EXPANSION: usize = 128 << 20;

/// A template file and its parameters.
pub(super) struct Template {
    pub source: Source,
    pub parameters: IndexMap<String, Parameter>,
}

impl Template {
    pub fn new(reader: &Reader, root: Node) -> Option<Self> {
        let source = Source::new(reader, root)?;
        Some(Self { parameters: parameter::declare(reader, &source), source })
    }
}

/// Where in the nesting a resource is, and what it inherits from there.
#[derive(Clone)]
pub(super) struct Place {
    /// Empty, or a path with a `/` at its end.
    pub prefix: String,
    /// The name that Heat would give this stack.
    pub name: String,
    pub depth: usize,
    pub registry: Rc<Registry>,
    pub waits: BTreeSet<Path>,
    pub removal: Removal,
    pub rolling: Option<Rolling>,
    /// The innermost group around it.
    pub group: Option<Path>,
    /// Where its resources are made, if not in the provision's own cloud.
    pub cloud: Option<String>,
}

/// The state of one reading.
pub(super) struct Build<'a> {
    pub reader: &'a Reader<'a>,
    pub environment: Environment,
    pub lowered: RefCell<Lowered>,
    pub shared: RefCell<Shared>,
    /// Where the hooks and restrictions that have applied to a resource are written.
    pub applied_guards: RefCell<HashSet<Position>>,
    templates: RefCell<HashMap<String, Option<Rc<Template>>>>,
    expansion: Cell<usize>,
    /// The memory that the resources take so far.
    held: Cell<usize>,
    resources: Cell<usize>,
}

impl<'a> Build<'a> {
    pub fn new(reader: &'a Reader<'a>, environment: Environment) -> Self {
        let (lowered, shared, applied_guards, templates, expansion, held, resources) = Default::default();
        Self { reader, environment, lowered, shared, applied_guards, templates, expansion, held, resources }
    }

    /// The place of the root template's resources.
    pub fn root(&self) -> Place {
        Place {
            prefix: String::new(),
            name: self.reader.options.identities.names.get("").unwrap_or(&self.reader.options.name).clone(),
            depth: 0,
            registry: Rc::new(self.environment.registry.clone()),
            waits: BTreeSet::new(),
            removal: Removal::Delete,
            rolling: None,
            group: None,
            cloud: None,
        }
    }

    /// The nested template that `at` names, or an error.
    pub fn template(&self, reference: &str, at: &Position) -> Option<Rc<Template>> {
        let root = self.reader.document(reference, at, Keys::Resolved)?;
        let mut templates = self.templates.borrow_mut();
        let template = templates
            .entry(root.at.file.to_string())
            .or_insert_with(|| Template::new(self.reader, Node::clone(&root)).map(Rc::new));
        template.clone().filter(|template| self.charge(template.source.weight(), at))
    }

    /// A template that another holds as text.
    pub fn inline_template(&self, name: &str, text: &str, at: &Position) -> Option<Rc<Template>> {
        let root = self.charge(text.len(), at).then(|| self.reader.parse(name, text.as_bytes(), Keys::Resolved))??;
        Template::new(self.reader, root).map(Rc::new).filter(|template| self.charge(template.source.weight(), at))
    }

    /// Whether a limit has been passed and reported, so that nothing more is worth computing.
    pub fn is_exhausted(&self) -> bool {
        self.expansion.get() > MAX_EXPANSION
            || self.held.get() > PROVISION_BYTES
            || self.resources.get() > limits::RESOURCES
    }

    /// Counts memory or work against the limit on expansion, and says whether there is room for it.
    pub fn charge(&self, weight: usize, at: &Position) -> bool {
        self.charge_advising(weight, at, "")
    }

    fn charge_advising(&self, weight: usize, at: &Position, advice: &str) -> bool {
        if !self.is_exhausted() {
            self.expansion.set(self.expansion.get() + weight);
            if self.is_exhausted() {
                self.reader.error(at, format!("the template expands to more than {} MiB{advice}", MAX_EXPANSION >> 20));
            }
        }
        !self.is_exhausted()
    }

    /// Counts memory that the topology keeps, and says whether there is room for it.
    pub fn hold(&self, bytes: usize, at: &Position) -> bool {
        if !self.is_exhausted() {
            self.held.set(self.held.get() + bytes);
            if self.is_exhausted() {
                self.reader.error(at, too_many_values());
            }
        }
        !self.is_exhausted()
    }

    /// Counts one more resource, and says whether there is room for it.
    pub fn count(&self, at: &Position) -> bool {
        if !self.is_exhausted() {
            self.resources.set(self.resources.get() + 1);
            if self.is_exhausted() {
                self.reader.error(at, format!("the template makes more than {} resources", limits::RESOURCES));
            }
        }
        !self.is_exhausted()
    }

    /// Counts what one resource waits for, since each member of a group or a nested template, and each part of a
    /// resource, gets its own copy.
    pub fn count_waits(&self, waits: &BTreeSet<Path>, at: &Position) -> bool {
        let advice =
            " with its dependencies; where many resources wait for many others, put one OS::Heat::None between them";
        self.charge_advising(waits.iter().map(|path| BYTES_PER_DEPENDENCY + path.len()).sum(), at, advice)
    }

    /// The value, if it is within the limits.
    pub fn admit(&self, value: Expr, at: &Position) -> Expr {
        let is_too_deep = value.stored_depth() > topology::MAX_DEPTH;
        if is_too_deep {
            self.reader.error(at, "this value nests too deeply");
        }
        if self.charge(value.bytes(), at) && !is_too_deep { value } else { Expr::Unknown }
    }

    /// Stands in for Heat's random identifiers: the same project, provision and path always give the same digits.
    fn digits(&self, path: &str) -> String {
        let options = self.reader.options;
        let stack = options.identities.ids.get("").unwrap_or(&options.name);
        hex::encode(Sha256::digest([&options.project_id, "\n", stack, "\n", path].concat()))
    }

    /// A UUID for whatever is at this path.
    pub fn uuid(&self, path: &str) -> String {
        if let Some(id) = self.reader.options.identities.ids.get(path) {
            return id.clone();
        }
        let d = self.digits(path);
        format!("{}-{}-8{}-a{}-{}", &d[..8], &d[8..12], &d[12..15], &d[15..18], &d[18..30])
    }

    pub fn stack_id(&self, place: &Place) -> String {
        self.uuid(&place.prefix)
    }

    pub fn arn(&self, place: &Place) -> String {
        format!("arn:openstack:heat::{}:stacks/{}/{}", self.reader.options.project_id, place.name, self.stack_id(place))
    }

    /// Heat's `<stack>-<resource>-<12 characters>`.
    pub fn physical_name(&self, place: &Place, name: &str) -> String {
        let path = format!("{}{name}", place.prefix);
        let given = self.reader.options.identities.names.get(&path).cloned();
        given.unwrap_or_else(|| format!("{}-{name}-{}", place.name, &self.digits(&path)[..12]))
    }

    /// The result, with the cloud's objects that turned out to be read.
    pub fn finish(self) -> Lowered {
        self.shared.borrow().connect_gateways(&self);
        guards::warn_of_unused(&self);
        let mut lowered = self.lowered.into_inner();
        let mut parts = BTreeSet::new();
        let of_entities =
            lowered.entities.iter_mut().flat_map(|entity| entity.properties.values_mut().map(|(value, _)| value));
        for expression in lowered.topology.expressions_mut().chain(of_entities) {
            parts.extend(expression.references().into_iter().filter(|path| path.contains('/')).map(str::to_owned));
        }
        for path in parts {
            if let Some(resource) = network::behind_port(&lowered.topology, &path) {
                lowered.topology.resources.insert(path, resource);
            }
        }
        lowered
    }
}
