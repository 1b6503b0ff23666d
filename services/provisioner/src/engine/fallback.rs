//! Tries the plan's other flavors and zones for a new server for which the cloud has no host.

use std::collections::BTreeMap;

use shared_models::EventStatus;
use topology::kind::Values;
use topology::workload::Fallback;
use topology::{Expr, Removal};

use super::Run;
use crate::decide::prepare::{Declaration, lookup_key};
use crate::fault::Result;
use crate::kinds::driver;
use crate::ledger::{Key, Record};

impl Run<'_> {
    pub(super) async fn create(&self, declaration: &Declaration<'_>, generated: &Values) -> Result<()> {
        let mut result =
            self.create_as(declaration, generated, self.prepare(declaration, &BTreeMap::new()).await?, 0).await;
        let fallbacks = self.world.plan.topology.workload.fallbacks.get(declaration.path);
        for (tries, Fallback { flavor, zone }) in (1..).zip(fallbacks.into_iter().flatten()) {
            let Some(failed) = self.without_host(declaration, tries - 1).filter(|_| result.is_err()) else { break };
            let place = zone.as_ref().map(|zone| format!(" in {zone}")).unwrap_or_default();
            self.emit(
                declaration.path,
                EventStatus::Warning,
                format!("the cloud has no host for it; trying {flavor}{place}"),
            );
            self.remove(&failed, Removal::Delete).await?;
            // A record keeps what each name stood for, so the stand-in is no drift for as long as the plan holds.
            let chosen = declaration.resource.attributes.get("flavor").and_then(Expr::constant).unwrap_or_default();
            let flavor_override =
                BTreeMap::from([(lookup_key("flavor", chosen.as_str().unwrap_or_default()), flavor.clone())]);
            let mut prepared = self.prepare(declaration, &flavor_override).await?;
            prepared.wanted.values.extend(zone.clone().map(|zone| ("availability_zone".to_owned(), zone.into())));
            result = Box::pin(self.create_as(declaration, generated, prepared, tries)).await;
        }
        result
    }

    /// The server that one of this operation's tries made, if the cloud found no host for it.
    fn without_host(&self, declaration: &Declaration<'_>, tries: u32) -> Option<Record> {
        let record =
            self.world.ledger.get(&Key::new(declaration.path, self.world.next_generation(declaration.path) + tries))?;
        let has_no_host = !record.details.was_ready && driver(record.kind).found_no_host(&record.details.observed);
        has_no_host.then(|| Record::clone(&record))
    }
}
