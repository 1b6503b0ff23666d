//! Reads the cloud for a plan, and works out what applying that would do.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use service::Result;
use shared_models::{Change, OwnerId, ProvisionState, Shortfall, SoftwarePreview};
use tokio_util::sync::CancellationToken;
use topology::moves::Moves;

use super::software::Setup;
use crate::app::App;
use crate::decide::{Adoptions, Decision, Options, Replacements, Step, moves, suggestions};
use crate::engine::{World, check_no_lost_provision, shortfalls};
use crate::forecast::{Forecast, forecast};
use crate::kinds::driver;
use crate::report;
use crate::secrets::Secrets;
use crate::store;
use crate::store::provisions::{Plan, Provision};

/// What a request asks for beside its plan.
#[derive(Default)]
pub struct Asked {
    pub adoptions: Adoptions,
    pub replace: Vec<String>,
    pub moves: Moves,
    /// What an earlier look made of `replace`.
    pub replacements: Option<Replacements>,
}

/// What a look at the cloud found.
#[derive(Serialize, Deserialize)]
pub struct PreviewResult {
    #[serde(flatten)]
    pub adoptions: Adoptions,
    #[serde(default)]
    pub replacements: Replacements,
    /// The new path of each single resource that moves.
    #[serde(default)]
    pub moves: Moves,
    #[serde(default)]
    pub suggested_moves: Moves,
    #[serde(default)]
    pub changed_outputs: Vec<String>,
    pub changes: Vec<Change>,
    pub unchanged: usize,
    pub shortfalls: Vec<Shortfall>,
    pub warnings: Vec<String>,
    /// When the cloud was read, if it showed that applying would neither change nor report anything new.
    pub settled_at: Option<DateTime<Utc>>,
    #[serde(default)]
    pub setup: Setup,
    #[serde(default)]
    pub software: SoftwarePreview,
    /// What `software` is worked out from.
    #[serde(skip)]
    pub forecast: Forecast,
}

impl PreviewResult {
    /// What to ask for to look at the same thing again.
    pub fn again(&self) -> Asked {
        Asked {
            adoptions: self.adoptions.clone(),
            moves: self.moves.clone(),
            replacements: Some(self.replacements.clone()),
            ..Asked::default()
        }
    }
}

pub async fn compute_preview(
    app: &App,
    owner: OwnerId,
    provision: Option<&Provision>,
    plan: &Plan,
    asked: Asked,
) -> Result<PreviewResult> {
    let _slots = app.admission.of_preview(&app.core, owner, provision, plan.topology.resources.len()).await?;
    let began = store::now(&app.core).await?;
    let mut world = World::load(app, owner, provision, plan, &CancellationToken::new()).await?;
    let (moves, mut warnings) = moves::resolve(&world, &asked.moves)?;
    world.assume_moves(&moves);
    world.read_declared().await?;
    let replacements = asked.replacements.map_or_else(|| Replacements::of(&world, &asked.replace), Ok)?;
    let options = Options { adoptions: asked.adoptions, replacements, ..Options::default() };
    let mut decision = world.decide(&options).await?;
    let ((shortfalls, unread), ()) =
        futures::try_join!(shortfalls(&world, &decision), check_no_lost_provision(&world, &decision))?;
    let settled_at = (moves.is_empty() && is_settled(&world, &decision).await?).then_some(began);

    let (mut changes, unrenewed) = moves::describe(&world, &moves);
    let is_only_moved = |moved: &&Change| decision.changes.iter().all(|change| change.path != moved.path);
    let unchanged = decision.unchanged.saturating_sub(changes.iter().filter(is_only_moved).count());
    let suggested_moves = suggestions::moves(&plan.topology, &decision);
    warnings.extend([std::mem::take(&mut decision.warnings), unread, unrenewed].concat());
    warnings.extend(power_warnings(&world, &decision, &moves));
    warnings.extend(suggested_moves.iter().map(|(old, new)| {
        format!(
            "{old} goes, and {new} is made like it. If that is a rename, a move keeps it \
             (command line: --move {old}={new}; API: moves)"
        )
    }));
    let forecast = forecast(&world, &mut decision);
    let changed_outputs = match provision.filter(|it| settled_at.is_none() && it.plan_id != Some(plan.id)) {
        Some(provision) => changed_outputs(&world, &provision.current_plan(&app.core).await?, &forecast),
        None => Vec::new(),
    };
    changes.append(&mut decision.changes);
    Ok(PreviewResult {
        adoptions: options.adoptions,
        replacements: options.replacements,
        moves,
        suggested_moves,
        changed_outputs,
        changes,
        unchanged,
        shortfalls,
        warnings,
        settled_at,
        setup: Setup::default(),
        software: SoftwarePreview::default(),
        forecast,
    })
}

/// The outputs that differ from those of the `current` plan: the provision's own, and then those that it reads.
fn changed_outputs(world: &World<'_>, current: &Plan, forecast: &Forecast) -> Vec<String> {
    let (old, new) = (&current.topology, &world.plan.topology);
    let before = BTreeMap::from_iter(report::outputs(old, &world.actual_values()).0);
    let differs = |name: &&String| match (old.outputs.get(*name), new.outputs.get(*name)) {
        (Some(old), Some(new)) if old.value == new.value => false,
        // One that is only spelt otherwise, as after a move, has nothing to be compared with or has its old value.
        (Some(_), Some(_)) => {
            before[*name].value.as_ref().is_some_and(|value| forecast.outputs.get(*name) != Some(value))
        }
        _ => true,
    };
    let names = BTreeSet::from_iter(old.outputs.keys().chain(new.outputs.keys()));
    let reads = new.reads.iter().filter(|read| !old.reads.contains(read));
    let reads = reads.map(|read| format!("{} of {}", read.output, read.provision));
    names.into_iter().filter(differs).cloned().chain(reads).collect()
}

/// What an apply does to the power of the machines that are not to run.
fn power_warnings(world: &World<'_>, decision: &Decision, moves: &Moves) -> Vec<String> {
    let mut warnings = Vec::new();
    for (path, asleep) in world.provision.iter().flat_map(|provision| provision.wanted_power.iter()) {
        let (path, power) = (moves.get(path).unwrap_or(path), asleep.power);
        let Some(diff) = decision.diffs.get(path) else { continue };
        let what = match &diff.step {
            Step::Create { .. } => "the new one runs until it is set up, and is then",
            Step::Converge(record) if record.needs_unshelving(&diff.differences) => {
                "it is unshelved for the change, and is then"
            }
            Step::Converge(record) if record.details.switched_to != Some(power) => "as was asked earlier, it will be",
            _ => continue,
        };
        warnings.push(format!("{path}: {what} {power}"));
    }
    warnings
}

/// Whether the provision is whole under this very plan, and the cloud and what is on record both agree with it.
async fn is_settled(world: &World<'_>, decision: &Decision) -> Result<bool> {
    let is_as_recorded = world.missing.gone.is_empty()
        && world.reclaimed.keys.is_empty()
        && !world
            .ledger
            .all()
            .iter()
            .any(|record| moves::can_renew_marker(record) || record.details.is_policy_from_cloud)
        && !world.ledger.all().iter().any(|record| driver(record.kind).has_inherited_marker(&record.details.observed));
    // What is stored of a provision with secrets is masked, so it cannot be compared.
    let has_no_secrets = world.ledger.with_secrets(Secrets::is_empty);
    let is_quiet = decision.changes.is_empty() && decision.removals.is_empty() && is_as_recorded && has_no_secrets;
    let Some(provision) = world.provision.filter(|it| is_quiet && it.state == ProvisionState::Ready) else {
        return Ok(false);
    };
    let current = provision.current_plan(&world.app.core).await?;
    let is_same_plan = current.topology == world.plan.topology
        && (current.cloud_id, &current.clouds) == (world.plan.cloud_id, &world.plan.clouds);
    Ok(is_same_plan && report::is_up_to_date(world, provision))
}
