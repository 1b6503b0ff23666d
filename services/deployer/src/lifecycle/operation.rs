//! One lifecycle operation on one machine: a shell script or a playbook, with its inputs and outputs.

use anyhow::{Context, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};
use shared_models::{DeployParameter, PlaybookRun};
use topology::software::{DeployedFile, Runner, Step as Operation};

use crate::ansible::{self, Play, Project};
use crate::digest;
use crate::run::{Run, Step};
use crate::software::as_text;
use crate::ssh::{Program, check_line_endings, is_shell, is_variable_name, quote};

/// Where a node's scripts live on a machine. They stay, as a daemon that one starts has this as its folder.
pub fn home(key: &str) -> String {
    format!("/var/lib/runnel/nodes/{}-{}", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), &digest(&key)[..6])
}

/// Runs `operation` of the node `key`, and returns its outputs.
pub async fn perform(
    run: &Run<'_>,
    key: &str,
    machine: &DeployParameter,
    operation: &Operation,
    inputs: Map<String, Value>,
) -> anyhow::Result<Map<String, Value>> {
    let name = format!("{key} {}", operation.name);
    let timeout = run.task.timeout(operation.timeout_seconds.unwrap_or(3600));
    if operation.runner == Runner::Ansible {
        let folder = super::files::playbook(&run.fleet.access, operation);
        let project = Project::read(&folder).map_err(|error| anyhow!("{name}: {error}"))?;
        let options = &PlaybookRun { variables: inputs, ..Default::default() };
        let play = Play { step: &name, project, options, targets: vec![machine], timeout, facts: &operation.outputs };
        return ansible::play(run, &play).await;
    }

    let script = &operation.implementation;
    check_line_endings(&script.text).map_err(|error| anyhow!("{name}: {}: {error}", script.name))?;
    let text =
        if script.text.starts_with("#!") { script.text.clone() } else { format!("#!/bin/bash\n{}", script.text) };
    let mut program = super::files::script(operation)?;
    program = program.starting_with(&script.name, &text).living_in(&home(key)).elevated(true);
    for (input, value) in &inputs {
        let variable = input.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let variable = if is_variable_name(&variable) { variable } else { format!("_{variable}") };
        program = program.variable(&variable, as_text(value));
    }
    if operation.outputs.is_empty() {
        return run.execute(machine, Step::once(&name, program, timeout)).await.map(|()| Map::new());
    }

    // Outputs may be secrets, so they go through a file of root's rather than the recorded output.
    let store = quote(&format!("{}/.outputs-{}", home(key), digest(&operation.name)));
    let wrapper = exporting(operation, &text, &store).with_context(|| name.clone())?;
    run.execute(
        machine,
        Step::once(&name, program.starting_with(&format!("{}.runnel", script.name), &wrapper), timeout),
    )
    .await?;
    let exported = run.query(machine, &Program::system(&format!("cat {store}"))).await?;
    let read = |(output, value): (&String, &str)| {
        let value = value.strip_prefix('=').with_context(|| format!("{name} did not set its output {output}"))?;
        Ok((output.clone(), value.into()))
    };
    operation.outputs.iter().zip(exported.split('\0').chain(std::iter::repeat(""))).map(read).collect()
}

/// A script that runs the implementation in its own shell, and then writes the outputs' variables to `store`.
fn exporting(operation: &Operation, script: &str, store: &str) -> anyhow::Result<String> {
    let first_line = script.lines().next().unwrap_or_default();
    if !is_shell(script) {
        bail!("only a shell script can export outputs");
    }
    if let Some(output) = operation.outputs.iter().find(|output| !is_variable_name(output)) {
        bail!("the output {output} cannot be a shell variable");
    }
    let values: String =
        operation.outputs.iter().map(|output| format!(r#" "${{{output}+=}}${{{output}-}}""#)).collect();
    // The trap is for a script that calls `exit`, and the call for one that sets a trap of its own.
    Ok(format!(
        "{first_line}\nrunnel_save() {{ (set +x; umask 077; printf '%s\\0'{values} >{store}); }} 2>/dev/null\n\
         trap runnel_save EXIT\n. \"${{0%.runnel}}\"\nrunnel_status=$?\nrunnel_save\nexit $runnel_status\n"
    ))
}

/// Puts a node's files in their places.
pub async fn copy_files(
    run: &Run<'_>,
    key: &str,
    machine: &DeployParameter,
    files: &[DeployedFile],
) -> anyhow::Result<()> {
    let copy = |(index, file): (usize, &DeployedFile)| {
        format!("install -D -m 644 \"$RUNNEL_FILES/{index}\" {}\n", quote(&file.path))
    };
    let mut program = Program::system(&files.iter().enumerate().map(copy).collect::<String>());
    for (index, file) in files.iter().enumerate() {
        program = program.file(&index.to_string(), STANDARD.decode(&file.base64)?);
    }
    run.execute(machine, Step::repeatable(&format!("{key} files"), program, run.task.timeout(3600))).await
}
