//! Reads what a client sent, be it a template or a workflow, at the sizes that its groups have been scaled to.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::IgnoredAny;
use shared_models::{Catalog, Dialect, PlanRequest, TemplateBundle};
use template::{Bundle, History, Options, OtherOutputs, Reading};
use topology::workload::{Component, Connection};
use topology::{Expr, Topology};

use super::choices::{Previous, Scaled};
use super::draft::Notes;
use super::history;
use super::site::hint;

/// A template that has been read.
#[derive(Clone)]
pub struct Source {
    pub entry: String,
    /// `tosca`, `cloudformation`, `hot` or `workflow`.
    pub dialect: Option<Dialect>,
    pub reading: Reading,
    /// The sizes that override the template's.
    pub sizes: BTreeMap<String, Scaled>,
}

impl Source {
    /// Reads a template as it stands.
    pub fn read(template: &TemplateBundle, options: &Options) -> Self {
        let mut notes = Notes::new(&template.entry, Vec::new());
        let bundle = unpack(template, &mut notes);
        let entry = bundle.files.get(&bundle.entry).and_then(|bytes| user_text::decode(bytes).ok());
        let (dialect, reading) = match entry.as_deref().filter(|text| is_workflow(text)) {
            _ if notes.has_errors() => (None, bare(Topology::default(), notes)),
            Some(text) => (Some(Dialect::Workflow), bare(workflow(text, options, &mut notes), notes)),
            None => {
                let (environments, add_ons) = (template.environments.clone(), template.add_ons.clone());
                let options = Options { environments, add_ons, ..options.clone() };
                let reading = template::read(&bundle, &options);
                (reading.dialect, reading)
            }
        };
        Self { entry: template.entry.clone(), dialect, reading, sizes: BTreeMap::new() }
    }

    /// Reads a template for a plan on the cloud of this catalog, and holds it to the plan before.
    pub fn for_plan(
        template: &TemplateBundle,
        request: &PlanRequest,
        catalog: &Catalog,
        previous: Option<&Previous>,
        other_outputs: OtherOutputs,
    ) -> Self {
        let options = Options {
            other_outputs,
            hidden: request.hidden_parameters.clone(),
            retired: previous.map(|previous| previous.choices.retired.clone()).unwrap_or_default(),
            name: request.name.clone(),
            parameters: request.parameters.clone(),
            project_id: catalog.project_id.clone(),
            zones: catalog.zones.clone(),
            identities: request.identities.clone().unwrap_or_default(),
            ..Options::default()
        };
        let Some(previous) = previous else {
            let history = History { removed_members: options.identities.removed_members.clone(), ..History::default() };
            return Self::scaled(template, request, Options { history, ..options }, None);
        };
        let options = Options { history: history::of(previous, &options), ..options };
        let mut source = Self::scaled(template, request, options.clone(), Some(previous));
        history::warn_of_changed_urls(&mut source.reading, template, previous);
        history::check_immutable(&mut source.reading, previous, &options);
        source
    }

    /// A group keeps the size that it was scaled to until the template states another size, or bounds that exclude it.
    fn scaled(template: &TemplateBundle, request: &PlanRequest, options: Options, previous: Option<&Previous>) -> Self {
        let before = previous.map(|previous| &previous.choices);
        let mut declared = Self::read(template, &options);
        if !declared.reading.is_valid() {
            return declared;
        }
        let groups = &declared.reading.topology.workload.groups;
        let mut notes = Notes::new(&declared.entry, Vec::new());
        let mut sizes = BTreeMap::new();
        for (name, group) in groups {
            let allows = |size: u32| size >= group.min && group.max.is_none_or(|max| size <= max);
            let kept = before.and_then(|before| before.sizes.get(name));
            let kept = kept.filter(|kept| !request.reoptimise && kept.declared == group.size);
            match request.sizes.get(name).copied().or(kept.map(|kept| kept.size).filter(|size| allows(*size))) {
                Some(size) if !allows(size) => {
                    let most = group.max.map_or("or more".to_owned(), |max| format!("to {max}"));
                    notes.error(
                        None,
                        format!("`{name}` cannot have {size} members: the template allows {} {most}", group.min),
                    );
                }
                Some(size) if size != group.size => {
                    sizes.insert(name.clone(), Scaled { size, declared: group.size });
                }
                _ => {}
            }
        }
        for name in request.sizes.keys().chain(request.remove.keys()).filter(|name| !groups.contains_key(*name)) {
            notes.error(None, format!("the template has no scalable group `{name}`{}", hint(name, groups.keys())));
        }
        // Who stays of the counted machines can be told only at the sizes that they will really have.
        let is_counted = !declared.reading.topology.workload.numbers.is_empty();
        let machines = previous.filter(|_| is_counted).map(Previous::machines).unwrap_or_default();
        if notes.has_errors() || sizes.is_empty() && machines.is_empty() {
            declared.reading.diagnostics.extend(notes.diagnostics);
            return declared;
        }
        let scaled = sizes.iter().map(|(name, scaled)| (name.clone(), scaled.size)).collect();
        Self { sizes, ..Self::read(template, &Options { sizes: scaled, machines, ..options }) }
    }

    /// The stored clouds that the template names.
    pub fn clouds(&self) -> BTreeSet<String> {
        // The walk over every expression hands out mutable references.
        let mut topology = self.reading.topology.clone();
        let mut names: BTreeSet<String> = topology.clouds.keys().cloned().collect();
        names.extend(topology.resources.values().filter_map(|resource| resource.cloud.clone()));
        for expr in topology.expressions_mut() {
            expr.walk(&mut |part| {
                if let Expr::Choice(choice) = part {
                    names.extend(choice.cloud.clone());
                }
            });
        }
        names
    }
}

fn unpack(template: &TemplateBundle, notes: &mut Notes) -> Bundle {
    let texts = template.files.iter().map(|(name, text)| (name.clone(), text.clone().into_bytes()));
    let mut files: BTreeMap<_, _> = texts.collect();
    for (name, encoded) in &template.binary_files {
        match STANDARD.decode(encoded) {
            Ok(_) if files.contains_key(name) => {
                notes.error(None, format!("`{name}` is in both `files` and `binaryFiles`"))
            }
            Ok(bytes) => drop(files.insert(name.clone(), bytes)),
            Err(fault) => notes.error(None, format!("`{name}` in `binaryFiles` is not base64: {fault}")),
        }
    }
    Bundle { entry: template.entry.clone(), files }
}

/// No template is XML, or JSON with the key `workflow` or `tasks`.
fn is_workflow(text: &str) -> bool {
    #[derive(Deserialize)]
    struct Workflow {
        #[serde(rename = "workflow", alias = "tasks")]
        _workflow: IgnoredAny,
    }
    let text = text.trim_start();
    text.starts_with('<') || text.starts_with('{') && serde_json::from_str::<Workflow>(text).is_ok()
}

/// A workflow's tasks as components with run times.
fn workflow(text: &str, options: &Options, notes: &mut Notes) -> Topology {
    let mut topology = Topology::default();
    for name in options.parameters.keys() {
        notes.error(None, format!("a workflow has no parameters, but `{name}` is given"));
    }
    let Ok(read) = schedule::read_workflow(text).map_err(|fault| notes.error(None, fault.to_string())) else {
        return topology;
    };
    read.warnings.into_iter().for_each(|warning| notes.warn(None, warning));
    let workload = &mut topology.workload;
    for task in read.workflow.tasks {
        if task.allowed.is_some() {
            notes.error(
                None,
                format!("`{}`: a plan cannot honour `allowed`; give `runtimes` by flavor instead", task.id),
            );
        }
        let component = Component {
            node: "worker".to_owned(),
            run_seconds: task.runtime,
            run_seconds_by_flavor: task.runtimes,
            deadline_seconds: task.deadline,
            ..Component::default()
        };
        if workload.components.insert(task.id.clone(), component).is_some() {
            notes.error(None, format!("two tasks have the id `{}`", task.id));
        }
    }
    workload.connections.extend(read.workflow.edges.into_iter().map(|edge| Connection {
        source: edge.from,
        target: edge.to,
        bytes: edge.bytes.ceil() as u64,
        latency_seconds: edge.latency,
        origin: None,
    }));
    (workload.together, workload.apart) = (read.workflow.together, read.workflow.apart);
    topology
}

/// A reading of a topology that no template front end made.
pub(super) fn bare(topology: Topology, notes: Notes) -> Reading {
    Reading { topology, diagnostics: Vec::from_iter(notes.diagnostics), ..Reading::default() }
}
