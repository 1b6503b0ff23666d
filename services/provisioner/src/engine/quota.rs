//! Compares what a decision adds with each project's remaining quota.

use std::collections::BTreeMap;

use shared_models::{CloudId, Shortfall};
use topology::Kind;
use topology::kind::Values;

use super::World;
use crate::cloud::Site;
use crate::decide::{Decision, Step};
use crate::fault::Result;
use crate::kinds::{Scope, driver};

#[derive(Default)]
struct Tally(BTreeMap<CloudId, BTreeMap<&'static str, i64>>);

impl Tally {
    async fn add(&mut self, site: &Site, kind: Kind, values: &Values, sign: i64) -> Result<()> {
        // Only the credentials' own project's quotas can be read.
        if Scope::of(site, values) == Scope::Project {
            for (quota, amount) in driver(kind).usage(site, values).await? {
                *self.0.entry(site.cloud.id).or_default().entry(quota).or_default() += sign * amount.cast_signed();
            }
        }
        Ok(())
    }
}

/// The quotas that are too small, and warnings about those that cannot be read.
///
/// A removal counts only if it comes before the creates; the others free their share too late.
pub async fn shortfalls(world: &World<'_>, decision: &Decision) -> Result<(Vec<Shortfall>, Vec<String>)> {
    let mut tally = Tally::default();
    for (path, diff) in &decision.diffs {
        let resource = &world.plan.topology.resources[path];
        let site = world.site_for(resource)?;
        match &diff.step {
            Step::Create { .. } if diff.prepared.wanted.unknown.contains("project_id") => {}
            Step::Create { .. } => tally.add(site, resource.kind, &diff.prepared.partial, 1).await?,
            Step::Converge(record) if !diff.differences.is_empty() => {
                let mut before = diff.prepared.partial.clone();
                before.extend(diff.differences.iter().map(|it| (it.attribute.name.to_owned(), it.from.clone())));
                tally.add(site, resource.kind, &diff.prepared.partial, 1).await?;
                tally.add(site, resource.kind, &before, -1).await?;
            }
            _ => {}
        }
    }
    let early = decision.removal_order.early();
    for record in early.into_iter().map(|key| &decision.removals[key].record).filter(|record| !record.borrowed) {
        tally.add(world.site_of(record), record.kind, &record.details.applied, -1).await?;
    }

    let (mut shortfalls, mut warnings) = (Vec::new(), Vec::new());
    for (cloud, needs) in tally.0.into_iter().filter(|(_, needs)| needs.values().any(|needed| *needed > 0)) {
        let site = &world.sites[&cloud];
        let (mut quotas, unread) = crate::catalog::quotas(&site.client, |name| needs.contains_key(name)).await;
        let (further, further_unread) =
            crate::catalog::service_quotas(&site.client, |name| needs.contains_key(name)).await;
        quotas.extend(further);
        warnings.extend(unread.into_iter().chain(further_unread));
        for (name, needed) in needs.into_iter().filter(|(_, needed)| *needed > 0) {
            let (Some(quota), needed) = (quotas.get(name), needed.cast_unsigned()) else { continue };
            if let Some(limit) = quota.limit.filter(|limit| quota.used + needed > *limit) {
                shortfalls.push(Shortfall {
                    cloud: site.cloud.name.clone(),
                    quota: name.into(),
                    needed,
                    used: quota.used,
                    limit,
                });
            }
        }
    }
    Ok((shortfalls, warnings))
}
