//! Refuses a request at once if its preview loses data that it does not consent to losing. The gate holds the operation
//! to the same objects.

use service::{Problem, Result};
use shared_models::{Change, Consent, Loss, ProblemType};

use crate::store::provisions::Provision;

/// How many losses a refusal spells out. Its `losses` has them all.
const QUOTED: usize = 10;

fn in_words(losing: &[(&Change, &Loss)]) -> String {
    let one = |(change, loss): &(&Change, &Loss)| {
        format!("{} loses {} ({loss})", change.path, change.loses.as_deref().unwrap_or("data"))
    };
    let mut each: Vec<_> = losing.iter().take(QUOTED).map(one).collect();
    each.extend((losing.len() > QUOTED).then(|| format!("and {} more", losing.len() - QUOTED)));
    each.join("; ")
}

pub fn check(provision: &Provision, changes: &[Change], consent: Option<&Consent>) -> Result<()> {
    let mut losing: Vec<_> =
        changes.iter().flat_map(|change| change.losses.iter().map(move |loss| (change, loss))).collect();
    if provision.protected && !losing.is_empty() {
        let detail = format!("{} is protected, and this would lose data: {}", provision.name, in_words(&losing));
        return Err(Problem::conflict(detail).of_type(ProblemType::Protected));
    }
    losing.retain(|(_, loss)| !consent.is_some_and(|consent| consent.allows(loss)));
    if losing.is_empty() {
        return Ok(());
    }
    let remedy = match consent {
        Some(Consent { objects: Some(_), .. }) => "That is more than was agreed to, so look at a new preview",
        _ => "That needs your consent (command line: --allow-data-loss; API: allowDataLoss)",
    };
    let losses: Vec<&Loss> = losing.iter().map(|(_, loss)| *loss).collect();
    let problem = Problem::invalid(format!("this would lose data: {}. {remedy}", in_words(&losing)));
    Err(problem.of_type(ProblemType::DataLoss).with("losses", losses))
}
