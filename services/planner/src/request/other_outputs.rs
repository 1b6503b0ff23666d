//! Fetches the outputs of other provisions that a template reads.

use std::collections::BTreeMap;

use client::{Client, provisioner};
use service::{Caller, Core, Problem, Result, Sealed};
use shared_models::{OwnerId, PlanId, ProvisionResponse};
use template::OtherOutputs;
use topology::{Evaluated, OutputRead, Topology};

use crate::gather::Gatherer;
use crate::plans::PLANS;

/// Where one request gets them from.
pub struct Outputs<'a> {
    pub core: &'a Core,
    pub caller: &'a Caller,
    pub gatherer: &'a Gatherer,
    /// The name of the provision that is being planned.
    pub name: &'a str,
    pub provision: Option<&'a ProvisionResponse>,
    /// The plan whose values count in place of the present ones: scaling a group changes nothing else.
    pub pinned_by: Option<PlanId>,
}

impl Outputs<'_> {
    /// Adds to `known` the provisions of those `reads` that have no value. False if there is none to add.
    pub async fn complete(&self, known: &mut OtherOutputs, reads: &[OutputRead]) -> Result<bool> {
        let before = known.len();
        for OutputRead { provision: name, .. } in reads {
            if !known.contains_key(name) {
                known.insert(name.clone(), self.fetch(name).await?);
            }
        }
        Ok(known.len() > before)
    }

    async fn fetch(&self, name: &str) -> Result<Result<BTreeMap<String, Evaluated>, String>> {
        if name == self.name {
            return Ok(Err("a provision cannot read its own outputs".into()));
        }
        let is_read = |output: Option<&String>| {
            let mut reads = self.provision.iter().flat_map(|provision| &provision.reads);
            reads.any(|read| read.provision == name && output.is_none_or(|output| read.output == *output))
        };
        // Such a token would otherwise reach another provision's secrets, and could hold up its destroy.
        let is_narrow = self.caller.has_narrow_token();
        if is_narrow && !is_read(None) {
            return Ok(Err(format!("this API token cannot make `{}` read the outputs of `{name}`", self.name)));
        }
        let found = match service::check_name(name) {
            Ok(()) => self.gatherer.provision(name).await?,
            Err(_) => None,
        };
        let Some(base) = found else { return Ok(Err(format!("there is no provision `{name}` to read an output of"))) };
        let outputs = self.gatherer.peers.call(provisioner::evaluated_outputs::<Evaluated>(base.object.id)).await?;
        let mut outputs: BTreeMap<_, _> = outputs.into_iter().collect();
        outputs.retain(|output, _| !is_narrow || is_read(Some(output)));
        if let Some(plan) = self.pinned_by {
            let pinned = of_plan(self.core, self.gatherer.owner, plan).await?.remove(name);
            outputs.extend(pinned.into_iter().flatten().flatten());
        }
        Ok(Ok(outputs))
    }

    /// Logs each sensitive output that has gone into a plan, as the plan's template may pass it on.
    pub async fn log_secrets(&self, reads: &[OutputRead]) -> Result<()> {
        for OutputRead { provision, output, .. } in reads.iter().filter(|read| read.value.sensitive) {
            let gone = || Problem::conflict(format!("`{provision}` has just been destroyed"));
            let base = self.gatherer.provision(provision).await?.ok_or_else(gone)?;
            let what = format!("sensitive output {output} of {provision}, for a plan of {}", self.name);
            self.core.reveal(self.caller, base.object.owner, base.object.id, &what).await?;
        }
        Ok(())
    }
}

async fn reads_of(core: &Core, owner: OwnerId, plan: PlanId) -> Result<Vec<OutputRead>> {
    let (sealed,): (Sealed,) = PLANS.columns("topology").owned_by(&core.db, owner, plan).await?;
    Ok(core.sealer.open::<Topology>(&sealed)?.reads)
}

/// The outputs that one of an owner's plans was made with, for reading its template again.
pub async fn of_plan(core: &Core, owner: OwnerId, plan: PlanId) -> Result<OtherOutputs> {
    let mut by_provision: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
    for OutputRead { provision, output, value } in reads_of(core, owner, plan).await? {
        by_provision.entry(provision).or_default().insert(output, value);
    }
    Ok(by_provision.into_iter().map(|(provision, outputs)| (provision, Ok(outputs))).collect())
}
