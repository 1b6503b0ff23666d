//! WfCommons' WfFormat, from version 1.5.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Builder, Job, json};
use crate::Error;

#[derive(Deserialize)]
struct Instance {
    workflow: Parts,
}

#[derive(Deserialize)]
struct Parts {
    specification: Specification,
    execution: Execution,
}

#[derive(Deserialize)]
struct Specification {
    tasks: Vec<Task>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    id: String,
    #[serde(default)]
    parents: Vec<String>,
    #[serde(default)]
    children: Vec<String>,
    #[serde(default)]
    input_files: Vec<String>,
    #[serde(default)]
    output_files: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    id: String,
    size_in_bytes: f64,
}

#[derive(Deserialize)]
struct Execution {
    tasks: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    id: String,
    runtime_in_seconds: f64,
}

pub fn read(text: &str, builder: &mut Builder) -> Result<(), Error> {
    let Parts { specification, execution } = json::<Instance>(text, "WfFormat 1.5")?.workflow;
    let mut sizes = HashMap::new();
    for File { id, size_in_bytes } in specification.files {
        let size = builder.amount(size_in_bytes, || format!("the size of file `{id}`"))?;
        if sizes.insert(id.clone(), size).is_some_and(|other| other != size) {
            return Err(Error::Invalid(format!("file `{id}` has two sizes")));
        }
    }
    let mut runtimes = HashMap::new();
    for Record { id, runtime_in_seconds } in execution.tasks {
        let runtime = builder.amount(runtime_in_seconds, || format!("the run time of task `{id}`"))?;
        if runtimes.insert(id.clone(), runtime).is_some() {
            return Err(Error::Invalid(format!("task `{id}` is twice in workflow.execution.tasks")));
        }
    }
    for Task { id, parents, children, input_files, output_files } in specification.tasks {
        let missing = || Error::Invalid(format!("task `{id}` has no run time in workflow.execution.tasks"));
        let runtime = *runtimes.get(&id).ok_or_else(missing)?;
        parents.iter().try_for_each(|parent| builder.depend(parent, &id))?;
        children.iter().try_for_each(|child| builder.depend(&id, child))?;
        let outputs = output_files.into_iter().map(|file| (file.clone(), sizes.get(&file).copied())).collect();
        builder.add(Job { id, runtime, inputs: input_files.into_iter().collect(), outputs })?;
    }
    Ok(())
}
