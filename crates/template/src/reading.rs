//! Reads a bundle: finds its dialect, runs that front end, and checks the result.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Map, Value};
use topology::{InvalidResource, PROVISION_BYTES, Path, Topology};

use crate::diagnostic::with_few_suggestions;
use crate::document::{Keys, Node, Position, load};
use crate::reader::{Lowered, Reader};
use crate::{
    Bundle, DeclaredResource, Diagnostic, Dialect, KnownMachine, Needs, ParameterDescription, Severity, did_you_mean,
    entity, heat, is_archive, limits, offline, tosca,
};

/// What a template is read with.
#[derive(Debug, Clone, PartialEq)]
pub struct Options {
    /// The provision's name.
    pub name: String,
    /// Text is converted to a parameter's declared type.
    pub parameters: Map<String, Value>,
    /// The names in the bundle of Heat environments; a later one wins.
    pub environments: Vec<String>,
    /// Lets any parameter go without a value. The topology is then not fit to plan.
    pub partial: bool,
    /// Lets a TOSCA input go without a value, with a warning. The topology is then not fit to plan.
    pub offline: bool,
    pub project_id: String,
    pub zones: Vec<String>,
    /// Sizes that override the template's, by the names in [`Workload::groups`](topology::workload::Workload).
    pub sizes: BTreeMap<String, u32>,
    /// The names in the bundle of TOSCA add-ons; a later one wins.
    pub add_ons: Vec<String>,
    /// The machines that the provision has now, by name.
    pub machines: BTreeMap<String, KnownMachine>,
    pub history: History,
    /// The numbers, counted from 0, that no member of each group takes since its member was removed by name.
    pub retired: BTreeMap<String, BTreeSet<u64>>,
    /// Parameters to hide although the template does not.
    pub hidden: Vec<String>,
    pub other_outputs: crate::OtherOutputs,
    /// Parameters to list in [`Guards::immutable`](topology::Guards) even if the template does not mark them so.
    pub also_immutable: BTreeSet<String>,
    pub identities: shared_models::StackIdentities,
    /// Fills in [`Reading::outline`].
    pub outline: bool,
}

/// What a template's earlier applies have left. It is empty for a new provision.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    /// The cloud's id for each resource that exists.
    pub ids: BTreeMap<Path, String>,
    /// The [`Reading::removed_members`] of the plan that the provision follows.
    pub removed_members: BTreeMap<Path, BTreeSet<u64>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: "provision".into(),
            parameters: Map::new(),
            environments: Vec::new(),
            partial: false,
            offline: false,
            project_id: "project".into(),
            zones: vec!["nova".into()],
            sizes: BTreeMap::new(),
            add_ons: Vec::new(),
            machines: BTreeMap::new(),
            history: History::default(),
            retired: BTreeMap::new(),
            hidden: Vec::new(),
            other_outputs: BTreeMap::new(),
            also_immutable: BTreeSet::new(),
            identities: Default::default(),
            outline: false,
        }
    }
}

/// All that was learnt from a template. Unless it [is valid](Self::is_valid), the topology is incomplete.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reading {
    /// Absent if the entry is no template at all.
    pub dialect: Option<Dialect>,
    pub topology: Topology,
    pub diagnostics: Vec<Diagnostic>,
    pub resources: Vec<DeclaredResource>,
    pub parameters: Vec<ParameterDescription>,
    pub description: Option<String>,
    /// The values that Heat's environments give to its parameters, hidden ones included.
    pub environment_values: Map<String, Value>,
    /// The outputs that are known without a cloud, sensitive ones included.
    pub known_outputs: Map<String, Value>,
    /// Files that the template names and the bundle lacks.
    pub missing_files: BTreeSet<String>,
    /// What else a client should add to the bundle.
    pub needs: Needs,
    /// Where each parameter of [`Guards::immutable`](topology::Guards) is declared.
    pub immutable_origins: HashMap<String, Position>,
    /// For each `OS::Heat::ResourceGroup`, the numbers that no member takes any more.
    pub removed_members: BTreeMap<Path, BTreeSet<u64>>,
    pub outline: heat::outline::Outline,
}

impl Reading {
    /// Whether there is no error.
    pub fn is_valid(&self) -> bool {
        self.diagnostics.iter().all(|diagnostic| diagnostic.severity != Severity::Error)
    }
}

/// Reads a template of any dialect, or a CSAR archive.
pub fn read(bundle: &Bundle, options: &Options) -> Reading {
    with_few_suggestions(|| unpack_and_read(bundle, options))
}

fn unpack_and_read(bundle: &Bundle, options: &Options) -> Reading {
    let archive = bundle.files.get(&bundle.entry).filter(|bytes| is_archive(bytes));
    match archive.map(|bytes| Bundle::from_archive(bytes)) {
        None => read_unpacked(Reader::new(bundle, options)),
        Some(Ok(mut unpacked)) => {
            // An archive is whole in itself: only what it names by URL may come from outside.
            let by_url = bundle.files.iter().filter(|(name, _)| name.contains("://"));
            unpacked.files.extend(by_url.map(|(name, content)| (name.clone(), content.clone())));
            let mut reader = Reader::new(&unpacked, options);
            reader.is_archive = true;
            let mut reading = read_unpacked(reader);
            reading.missing_files.retain(|name| name.contains("://"));
            reading.needs = Needs::default();
            reading
        }
        Some(Err(fault)) => {
            let reader = Reader::new(bundle, options);
            reader.error(&Position::start_of(&bundle.entry), fault.to_string());
            finish(reader, None, Lowered::default())
        }
    }
}

/// The files that a client should add to the bundle, by the names to give them. Added files can name further ones,
/// so ask again until nothing more can be added; a file that is never found is reported by [`read`].
pub fn missing_files(bundle: &Bundle, options: &Options) -> BTreeSet<String> {
    read(bundle, &Options { partial: true, ..options.clone() }).missing_files
}

const VERSION_KEYS: &[(&str, Dialect)] = &[
    ("tosca_definitions_version", Dialect::Tosca),
    ("heat_template_version", Dialect::Hot),
    ("AWSTemplateFormatVersion", Dialect::CloudFormation),
    ("HeatTemplateFormatVersion", Dialect::CloudFormation),
];

fn read_unpacked(reader: Reader) -> Reading {
    let Some((dialect, mut root)) = entry(&reader) else { return finish(reader, None, Lowered::default()) };
    let moves = crate::moved::take(&reader, &mut root);
    if let Some(add_on) = reader.options.add_ons.first().filter(|_| dialect != Dialect::Tosca) {
        reader.error(&Position::start_of(add_on), "an add-on can only be merged into a TOSCA template");
    }
    warn_of_empty_parameters(&reader, &root);
    let mut lowered = if dialect == Dialect::Tosca { tosca::read(&reader, &root) } else { heat::read(&reader, root) };
    entity::lower(&reader, &mut lowered);
    (lowered.topology.moves, lowered.topology.reads) = (moves, reader.output_reads.take());
    for parameter in lowered.parameters.iter_mut().filter(|it| reader.options.hidden.contains(&it.name)) {
        (parameter.hidden, parameter.default) = (true, None);
    }
    set_parents(&mut lowered);
    check(&reader, &lowered);
    finish(reader, Some(dialect), lowered)
}

fn entry(reader: &Reader) -> Option<(Dialect, Node)> {
    let Bundle { entry, files } = reader.bundle;
    let start = Position::start_of(entry);
    if files.len() > limits::FILES || files.values().map(Vec::len).sum::<usize>() > limits::BUNDLE_BYTES {
        let (count, mebibytes) = (limits::FILES, limits::BUNDLE_BYTES >> 20);
        reader.error(&start, format!("a template may come with at most {count} files, of {mebibytes} MiB in all"));
        return None;
    }
    if let Some(name) = files.keys().find(|name| name.len() > limits::FILE_NAME_BYTES) {
        let start = Position::start_of(&format!("{name:.40}..."));
        reader.error(&start, format!("the file's name is longer than {} bytes", limits::FILE_NAME_BYTES));
        return None;
    }
    let Some(content) = files.get(entry) else {
        reader.error(&start, format!("the entry `{entry}` is not among the files"));
        return None;
    };
    let loaded = load(entry, content, Keys::Resolved).map_err(|diagnostic| reader.report(diagnostic)).ok()?;
    let root = loaded.root;
    match VERSION_KEYS.iter().find(|(key, _)| root.get(key).is_some()) {
        Some((_, Dialect::Tosca)) => {
            drop(root);
            return Some((Dialect::Tosca, reader.parse(entry, content, Keys::AsWritten)?));
        }
        Some((_, dialect)) => {
            loaded.repeated_keys.iter().for_each(|key| reader.report(key.warning()));
            return Some((*dialect, root));
        }
        None if root.as_map().is_none() => {
            reader.error(&root.at, format!("a template is a map, and this file holds {}", root.describe()));
        }
        None => {
            let keys = || VERSION_KEYS.iter().map(|(key, _)| *key);
            let mut hints = root.entries().map(|(name, entry)| (&entry.key.at, did_you_mean(name, keys())));
            let (at, hint) = hints.find(|(_, hint)| !hint.is_empty()).unwrap_or((&start, String::new()));
            let keys = keys().collect::<Vec<_>>().join(", ");
            reader.error(at, format!("the template has no version: it needs one of {keys}{hint}"));
        }
    }
    None
}

/// A line such as `label:` in a parameter file is null, which counts as not given.
fn warn_of_empty_parameters(reader: &Reader, root: &Node) {
    let inputs = root.get("topology_template").and_then(|topology| topology.get("inputs"));
    let declared = inputs.or(root.get("parameters")).or(root.get("Parameters")).and_then(Node::as_map);
    for (name, _) in reader.options.parameters.iter().filter(|(_, value)| value.is_null()) {
        if let Some(entry) = declared.and_then(|declared| declared.get(name)) {
            let message = format!("`{name}` is given with no value, so any default applies; write \"\" for empty text");
            reader.warning(&entry.key.at, message);
        }
    }
}

fn set_parents(Lowered { topology, containers, .. }: &mut Lowered) {
    for (path, resource) in &mut topology.resources {
        let mut ancestors = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
        resource.parent = ancestors.find(|ancestor| containers.contains(*ancestor)).map(str::to_owned);
    }
}

fn check(reader: &Reader, lowered: &Lowered) {
    let topology = &lowered.topology;
    let start = Position::start_of(&reader.bundle.entry);
    if topology.resources.len() > limits::RESOURCES {
        return reader.error(&start, format!("the template makes more than {} resources", limits::RESOURCES));
    }
    let mut bytes = 0;
    for resource in topology.resources.values() {
        bytes += resource.bytes();
        if bytes > PROVISION_BYTES {
            return reader.error(&resource.origin.as_ref().map_or(start, Position::from), too_many_values());
        }
    }
    let problems = topology.problems();
    if problems.is_empty() {
        return;
    }
    let had_errors = reader.has_errors();
    let positions: HashMap<_, _> =
        lowered.attribute_positions.iter().map(|it| ((it.path.as_str(), it.name.as_str()), &it.at)).collect();
    for InvalidResource { resource: path, attribute, message, is_in_cycle } in problems {
        let resource = &topology.resources[&path];
        // What a front end refused is missing from the topology, and has been reported once already.
        let is_about_a_value = attribute.as_ref().is_some_and(|name| resource.attributes.contains_key(name));
        if had_errors && !is_about_a_value && !is_in_cycle {
            continue;
        }
        let exact = attribute.and_then(|name| positions.get(&(path.as_str(), name.as_str())).copied().cloned());
        let at = exact.or_else(|| resource.origin.as_ref().map(Position::from));
        reader.error(at.as_ref().unwrap_or(&start), format!("`{path}`: {message}"));
    }
}

pub(crate) fn too_many_values() -> String {
    format!("the template expands to more than {} MiB of values in its resources", PROVISION_BYTES >> 20)
}

fn finish(reader: Reader, dialect: Option<Dialect>, lowered: Lowered) -> Reading {
    let known_outputs = offline::outputs(&reader, &lowered);
    let (diagnostics, missing_files) = reader.finish();
    let Lowered {
        topology,
        resources,
        parameters,
        description,
        environment_values,
        immutable_origins,
        removed_members,
        needs,
        outline,
        ..
    } = lowered;
    Reading {
        dialect,
        topology,
        diagnostics,
        resources,
        parameters,
        description,
        environment_values,
        known_outputs,
        missing_files,
        immutable_origins,
        removed_members,
        needs,
        outline,
    }
}
