//! A provision, its machines and its resources.

use serde_json::{Map, Value};
use shared_models::{DriftSchedule, MachinePower, Power, ProvisionResource, ProvisionResponse, ProvisionStatus};

use super::paragraphs;
use crate::output::{count, table, time, word};

/// The provision's state, machines and outputs.
pub fn summary(provision: &ProvisionResponse) -> String {
    let mut head = match provision.health.status {
        ProvisionStatus::SoftwareFailed
        | ProvisionStatus::SoftwareMissing
        | ProvisionStatus::SoftwareStale
        | ProvisionStatus::CheckFailed => {
            format!("{} needs attention ({})", provision.name, word(&provision.health.status))
        }
        ProvisionStatus::Stopped if provision.power.iter().any(|machine| machine.actual == Power::Running) => {
            format!("{} is partly stopped", provision.name)
        }
        status => format!("{} is {}", provision.name, word(&status)),
    };
    if provision.protected {
        head += if head.ends_with(')') { " and is protected" } else { " and protected" };
    }
    head += ".";
    if let Some(schedule) = &provision.drift_schedule {
        head += &format!(" {}", drift_schedule(schedule));
    }
    if let Some(drift) = provision.drift.as_ref().filter(|drift| !drift.changes.is_empty()) {
        head += &format!(" {} had drifted at {}.", count(drift.changes.len(), "resource"), time(drift.checked_at));
    }
    paragraphs([
        head,
        conditions(provision),
        ties(provision),
        machines(provision),
        outputs(&provision.outputs.key_value),
    ])
}

/// A line for all that is not as declared, and what mends the software.
fn conditions(provision: &ProvisionResponse) -> String {
    let conditions = &provision.health.conditions;
    let mut lines = Vec::from_iter(conditions.iter().map(|condition| format!("- {}", condition.message)));
    let of_software =
        [ProvisionStatus::SoftwareFailed, ProvisionStatus::SoftwareMissing, ProvisionStatus::SoftwareStale];
    if conditions.iter().any(|condition| of_software.contains(&condition.status)) {
        lines.push(format!(
            "`runnel software {0}` has the details, and `runnel deploy {0}` runs what is behind.",
            provision.name
        ));
    }
    lines.join("\n")
}

/// Its hold, its timers, and the provisions that it shares outputs with.
fn ties(provision: &ProvisionResponse) -> String {
    let name = &provision.name;
    let reads = Vec::from_iter(provision.reads.iter().map(|read| format!("{} of {}", read.output, read.provision)));
    let lines = [
        provision.held_by.as_ref().map(|reason| format!("{name} cannot be changed: {reason}")),
        provision.expiry.as_ref().map(|expiry| super::timers::expiry(provision, expiry)),
        provision.hours.as_ref().map(|hours| super::timers::hours(name, hours)),
        (!reads.is_empty()).then(|| format!("It reads the outputs {}.", reads.join(", "))),
        (!provision.read_by.is_empty()).then(|| format!("Its outputs are read by {}.", provision.read_by.join(", "))),
    ];
    Vec::from_iter(lines.into_iter().flatten()).join("\n")
}

/// What a schedule of drift checks does.
pub fn drift_schedule(schedule: &DriftSchedule) -> String {
    format!("Drift is {} every {} s.", if schedule.repair { "repaired" } else { "checked" }, schedule.interval_seconds)
}

fn machines(provision: &ProvisionResponse) -> String {
    if provision.deploy_parameters.is_empty() {
        return String::new();
    }
    // The two columns of power are left out while everything runs, as it should.
    let is_asleep = |it: &MachinePower| (it.wanted, it.actual) != (Power::Running, Power::Running);
    let columns = if provision.power.iter().any(is_asleep) { 8 } else { 6 };
    let rows = provision.deploy_parameters.iter().map(|machine| {
        let via = machine.jump_host.as_ref().map(|jump| &jump.address);
        let (address, user, role) = (&machine.address, &machine.user, &machine.role);
        let power = provision.power.iter().find(|power| power.name == machine.name);
        let (actual, wanted) = (word(&power.map(|it| it.actual)), word(&power.map(|it| it.wanted)));
        let row = [
            machine.name.clone(),
            word(address),
            word(user),
            word(role),
            word(&machine.flavor),
            word(&via),
            actual,
            wanted,
        ];
        row.into_iter().take(columns)
    });
    table(&["machine", "address", "user", "role", "flavor", "via", "power", "wanted"][..columns], rows)
}

/// A line for each output.
pub fn outputs(outputs: &Map<String, Value>) -> String {
    outputs.iter().map(|(name, value)| format!("{name} = {}\n", word(value))).collect()
}

/// A row for each resource, and then what went wrong with any.
pub fn resources(resources: &[ProvisionResource]) -> String {
    if resources.is_empty() {
        return String::new();
    }
    let rows = resources.iter().map(|resource| {
        let state = if resource.borrowed { "borrowed".into() } else { word(&resource.state) };
        [resource.path.clone(), resource.kind.clone(), state, word(&resource.resource_id)]
    });
    let errors =
        resources.iter().filter_map(|resource| Some(format!("{}: {}\n", resource.path, resource.error.as_ref()?)));
    paragraphs([table(&["resource", "kind", "state", "id"], rows), errors.collect()])
}
