//! Picks the cheapest of several clouds' plans.

use shared_models::{CloudComparison, Diagnostic, Reason, Severity};

use super::Planned;
use super::draft::Notes;
use super::site::rounded;

/// How planning went on one cloud.
pub struct Attempt {
    pub cloud: String,
    pub unit: String,
    pub outcome: Result<Planned, Vec<Diagnostic>>,
}

impl Attempt {
    /// For a cloud whose catalog could not be read.
    pub fn unreachable(cloud: &str, entry: &str, cause: &str) -> Self {
        let mut notes = Notes::new(entry, Vec::new());
        notes.error(None, format!("its catalog could not be read: {cause}"));
        Self { cloud: cloud.to_owned(), unit: String::new(), outcome: Err(Vec::from_iter(notes.diagnostics)) }
    }
}

/// The index and the plan of the cheapest cloud that fits, and the first listed of equals. One whose quota is too
/// small is taken only if no other fits.
pub fn cheapest(attempts: Vec<Attempt>) -> Result<(usize, Planned), Vec<Diagnostic>> {
    let comparison: Vec<_> = attempts.iter().map(compared).collect();
    let is_contest = attempts.len() > 1;
    let (mut plans, mut refusals) = (Vec::new(), Vec::new());
    for (index, Attempt { cloud, outcome, .. }) in attempts.into_iter().enumerate() {
        match outcome {
            Ok(planned) => plans.push((index, planned)),
            Err(diagnostics) => refusals.extend(diagnostics.into_iter().map(|diagnostic| match is_contest {
                true => Diagnostic { message: format!("on `{cloud}`: {}", diagnostic.message), ..diagnostic },
                false => diagnostic,
            })),
        }
    }
    let is_short = |planned: &Planned| planned.over_quota.is_some();
    let best =
        plans.into_iter().min_by(|(_, a), (_, b)| is_short(a).cmp(&is_short(b)).then(cost(a).total_cmp(&cost(b))));
    let (index, mut planned) = best.ok_or(refusals)?;
    if is_contest {
        let among =
            if is_short(&planned) { "though no cloud's quota is large enough" } else { "of the clouds that fit" };
        let message = format!("`{}` is the cheapest {among}", planned.summary.cloud);
        planned.summary.explanation.insert(0, Reason { subject: None, message });
        planned.summary.comparison = comparison;
    }
    Ok((index, planned))
}

/// Of an hour; with a schedule, of one run and of the other resources while it lasts.
fn cost(planned: &Planned) -> f64 {
    let summary = &planned.summary;
    let Some(schedule) = &summary.schedule else { return summary.cost.per_hour };
    let leased = summary.machines.iter().filter(|machine| schedule.machines.iter().any(|m| m.name == machine.name));
    let others = summary.cost.per_hour - leased.filter_map(|machine| machine.per_hour).sum::<f64>();
    rounded(schedule.cost + others * schedule.makespan / 3600.0)
}

fn compared(attempt: &Attempt) -> CloudComparison {
    let (cost, reason) = match &attempt.outcome {
        Ok(planned) => (planned.over_quota.is_none().then(|| cost(planned)), planned.over_quota.clone()),
        Err(diagnostics) => {
            let error = diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error);
            (None, error.map(|error| error.message.clone()))
        }
    };
    CloudComparison { cloud: attempt.cloud.clone(), cost, unit: attempt.unit.clone(), reason }
}
