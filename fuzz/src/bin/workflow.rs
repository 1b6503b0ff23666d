//! Workflows in Pegasus DAX, WfFormat and Runnel's JSON, and machine files. What is read is also scheduled, briefly.
#![no_main]

use std::sync::LazyLock;

use schedule::{Algorithm, Machines, Negatives, Options, Workflow, read_machines, read_workflow, read_workflow_with};

static MACHINES: LazyLock<Machines> =
    LazyLock::new(|| read_machines(include_str!("../../../examples/workflows/machines.json")).unwrap());
static WORKFLOW: LazyLock<Workflow> =
    LazyLock::new(|| read_workflow(include_str!("../../../examples/workflows/render.dax")).unwrap().workflow);

fn solve(workflow: &Workflow, machines: &Machines) {
    let options = Options { algorithm: Algorithm::IcPcp, ..Options::default() };
    if let Err(error) = schedule::solve(workflow, machines, 100_000.0, &options) {
        assert!(!error.to_string().is_empty());
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let negatives = if text.len().is_multiple_of(2) { Negatives::Refuse } else { Negatives::Zero };
    if let Ok(reading) = read_workflow_with(text, negatives) {
        solve(&reading.workflow, &MACHINES);
    } else if let Ok(machines) = read_machines(text) {
        solve(&WORKFLOW, &machines);
    }
});
