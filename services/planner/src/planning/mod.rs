//! Planning: a template, catalogs, prices and the previous plan in; a topology and its explanation out.
//!
//! Nothing here does I/O, reads a clock or depends on an order of hashing, so the same input gives the same bytes.

mod boot;
mod checks;
pub mod choices;
mod choose;
mod clouds;
pub mod compare;
mod control_plane;
mod cost;
mod draft;
mod fallback;
mod flavor;
pub mod gpu;
mod history;
mod image;
pub mod kept;
mod limits;
pub mod login;
mod moves;
mod placement;
mod reach;
pub mod reading;
pub mod retired;
pub mod site;
mod storable;
mod summary;
#[cfg(test)]
mod tests;
pub mod timing;
mod wiring;
mod zones;

use std::collections::BTreeMap;

use shared_models::{Diagnostic, Dialect, PlanRequest, PlanSummary};
use topology::Topology;
use url::Url;

use self::choices::{Choices, Previous};
use self::choose::Keep;
use self::draft::{Draft, Notes, Sites};
use self::limits::Limits;
use self::reading::Source;
use self::site::Site;

/// All that a plan depends on, beside its template.
pub struct Input<'a> {
    pub request: &'a PlanRequest,
    /// The plan's own cloud.
    pub home: &'a Site,
    /// Those of the clouds that the template names which are stored.
    pub named: &'a BTreeMap<String, Site>,
    pub previous: Option<&'a Previous>,
    /// Where guests would send their signals.
    pub public_url: Option<&'a Url>,
}

/// A plan, before it is stored.
pub struct Planned {
    pub topology: Topology,
    pub choices: Choices,
    pub summary: PlanSummary,
    /// The compute quota that it exceeds, in words.
    pub over_quota: Option<String>,
}

/// Plans a template on one cloud, or lists everything that stands in the way.
pub fn plan(source: Source, input: &Input) -> Result<Planned, Vec<Diagnostic>> {
    let mut notes = Notes::new(&source.entry, source.reading.diagnostics.clone());
    let request = input.request;
    let limits = Limits::of(request, &source.reading.topology.workload);
    limits.warn_of_overrides(&source.reading.topology.workload, &mut notes);
    if !notes.has_errors() {
        clouds::check(&source, input, &mut notes);
    }
    if source.dialect == Some(Dialect::Workflow) && limits.deadline.is_none() {
        notes.error(None, "a workflow is planned for a deadline, and none is given");
    }
    let home = clouds::with_overrides(input.home, &source.reading.topology, &mut notes);
    if notes.has_errors() {
        return Err(Vec::from_iter(notes.diagnostics));
    }
    for warning in &home.catalog.warnings {
        notes.warn(None, format!("`{}`: {warning}", home.name));
    }

    let first_plan = Previous::default();
    let mut draft = Draft {
        topology: source.reading.topology,
        sites: Sites { home: &home, named: input.named },
        previous: input.previous.unwrap_or(&first_plan),
        choices: Choices {
            sizes: source.sizes,
            removed_members: Some(source.reading.removed_members),
            ..Choices::default()
        },
        notes,
    };
    draft.choices.numbers.clone_from(&draft.topology.workload.numbers);
    draft.choices.retired.clone_from(&draft.previous.choices.retired);
    draft.choices.retired.retain(|group, _| draft.topology.workload.groups.contains_key(group));
    let keep = Keep { flavors: !request.reoptimise, images: !request.refresh_images };
    control_plane::raise_need(&mut draft);
    choose::choose(&mut draft, keep);
    let schedule = placement::place(&mut draft, &limits, keep);
    let is_placed = draft.choices.placement.len() == draft.topology.workload.components.len();
    if is_placed {
        login::apply_overrides(&mut draft, &request.logins);
    }
    wiring::wire(&mut draft);
    zones::follow_servers(&mut draft);
    checks::check(&mut draft);
    storable::check(&mut draft);
    draft.topology.moves.extend(request.moves.clone());
    if !draft.topology.software.nodes.is_empty() {
        draft.topology.software.moves.clone_from(&draft.topology.moves);
    }
    if draft.notes.has_errors() {
        return Err(Vec::from_iter(draft.notes.diagnostics));
    }

    control_plane::check(&mut draft);
    login::set_users(&mut draft);
    reach::check_logins(&mut draft);
    reach::check_signals(&mut draft, input.public_url);
    let cost = cost::cost(&mut draft, input.previous.is_some());
    limits.check(&mut draft, &cost, schedule.as_ref());
    let fallback_margin = request.fallback_margin.unwrap_or(fallback::DEFAULT_MARGIN);
    // A budget for one run says nothing of what an hour may cost.
    let spare = limits.budget.map(|budget| if schedule.is_some() { 0.0 } else { budget - cost.per_hour });
    fallback::list(&mut draft, fallback_margin, spare.unwrap_or(f64::INFINITY));
    let graph = draft.topology.graph();
    for problem in graph.as_ref().err().into_iter().flatten() {
        draft.notes.error(draft.origin(&problem.resource).as_ref(), problem.to_string());
    }
    let Some(graph) = graph.ok().filter(|_| !draft.notes.has_errors()) else {
        return Err(Vec::from_iter(draft.notes.diagnostics));
    };
    let over_quota = limits::over_quota(&draft);
    if let Some(shortfall) = &over_quota {
        draft.notes.warn(None, shortfall);
    }

    let summary = PlanSummary {
        cloud: home.name.clone(),
        dialect: source.dialect.unwrap_or_default(),
        resources: summary::resources(&draft, &graph),
        machines: summary::machines(&draft),
        groups: summary::groups(&draft),
        logins: draft.choices.logins.clone(),
        has_software: !draft.topology.software.is_empty(),
        fallback_margin,
        cost,
        comparison: Vec::new(),
        explanation: draft.notes.reasons,
        schedule,
        diagnostics: Vec::from_iter(draft.notes.diagnostics),
    };
    // Nothing reads them after placement, and a workflow has thousands.
    let mut topology = draft.topology;
    topology.workload.components.clear();
    topology.workload.connections.clear();
    Ok(Planned { topology, choices: draft.choices, summary, over_quota })
}
