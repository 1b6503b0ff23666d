//! Reads workflow and machine files.

mod dax;
mod wfformat;

use std::collections::{BTreeSet, HashMap};

use serde::de::DeserializeOwned;

use crate::{Edge, Error, Machines, Task, Workflow, validate};

/// The tasks of a workflow.
const TASKS: usize = 10_000;
/// The length of a task's id, which each of its edges repeats.
const ID_BYTES: usize = 256;
/// The types in a machines file. A time is kept for each task on each type.
const TYPES: usize = 1_000;

/// A workflow, and what its reader had to assume.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub workflow: Workflow,
    pub warnings: Vec<String>,
}

/// What to do about negative run times and file sizes, which some generated workflows have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Negatives {
    Refuse,
    /// Count them as zero, with a warning.
    Zero,
}

/// Reads Pegasus DAX, WfFormat or the JSON form of [`Workflow`], told apart by content.
pub fn read_workflow(text: &str) -> Result<Reading, Error> {
    read_workflow_with(text, Negatives::Refuse)
}

/// [`read_workflow`], with a choice about negative numbers in DAX and WfFormat.
pub fn read_workflow_with(text: &str, negatives: Negatives) -> Result<Reading, Error> {
    let text = user_text::without_bom(text);
    let mut builder = Builder::new(negatives);
    match text.trim_start().chars().next() {
        Some('<') => dax::read(text, &mut builder)?,
        Some('{') => {
            let keys: HashMap<String, serde::de::IgnoredAny> = json(text, "JSON")?;
            if keys.contains_key("tasks") {
                let workflow: Workflow = json(text, "workflow")?;
                check_count(workflow.tasks.len())?;
                return Ok(Reading { workflow, warnings: Vec::new() });
            }
            wfformat::read(text, &mut builder)?;
        }
        _ => return Err(Error::Invalid("not a workflow: expected Pegasus DAX (XML) or WfFormat (JSON)".into())),
    }
    builder.finish()
}

/// Reads the JSON form of [`Machines`].
pub fn read_machines(text: &str) -> Result<Machines, Error> {
    let machines: Machines = json(user_text::without_bom(text), "machines file")?;
    if machines.types.len() > TYPES {
        return Err(Error::Invalid(format!("there are more than {TYPES} machine types")));
    }
    validate::machines(&machines)?;
    Ok(machines)
}

fn check_count(tasks: usize) -> Result<(), Error> {
    if tasks > TASKS { Err(Error::Invalid(format!("the workflow has more than {TASKS} tasks"))) } else { Ok(()) }
}

fn json<T: DeserializeOwned>(text: &str, what: &str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|error| Error::Invalid(format!("invalid {what}: {error}")))
}

/// A task as both formats give it.
struct Job {
    id: String,
    runtime: f64,
    inputs: BTreeSet<String>,
    /// The size that this job states for each file that it writes, if it states one.
    outputs: HashMap<String, Option<f64>>,
}

/// Gathers jobs and dependencies, and works out the data on each edge.
struct Builder {
    negatives: Negatives,
    zeroed: usize,
    jobs: Vec<Job>,
    /// Parent and child.
    dependencies: BTreeSet<(String, String)>,
}

impl Builder {
    fn new(negatives: Negatives) -> Self {
        Self { negatives, zeroed: 0, jobs: Vec::new(), dependencies: BTreeSet::new() }
    }

    fn add(&mut self, job: Job) -> Result<(), Error> {
        self.jobs.push(job);
        check_count(self.jobs.len())
    }

    fn depend(&mut self, parent: &str, child: &str) -> Result<(), Error> {
        if let Some(id) = [parent, child].into_iter().find(|id| id.len() > ID_BYTES) {
            return Err(Error::Invalid(format!("the task id `{id:.40}...` is longer than {ID_BYTES} bytes")));
        }
        self.dependencies.insert((parent.to_owned(), child.to_owned()));
        Ok(())
    }

    fn amount(&mut self, value: f64, what: impl FnOnce() -> String) -> Result<f64, Error> {
        if value < 0.0 && self.negatives == Negatives::Refuse {
            return Err(Error::Invalid(format!("{} is negative: {value}", what())));
        }
        self.zeroed += usize::from(value < 0.0);
        Ok(value.max(0.0))
    }

    /// An edge carries the parent's outputs that the child reads, at the sizes that the parent states.
    fn finish(self) -> Result<Reading, Error> {
        let jobs: HashMap<&str, &Job> = self.jobs.iter().map(|job| (job.id.as_str(), job)).collect();
        let mut workflow = Workflow::default();
        let mut sizeless = BTreeSet::new();
        for (from, to) in &self.dependencies {
            let find = |id: &str| {
                let unknown = || format!("the dependency of `{to}` on `{from}` names the unknown task `{id}`");
                jobs.get(id).ok_or_else(|| Error::Invalid(unknown()))
            };
            let (parent, child) = (find(from)?, find(to)?);
            // By the shorter list, since a task with many files tends to have many edges too.
            let mut files: Vec<_> = match parent.outputs.len() < child.inputs.len() {
                true => parent.outputs.iter().filter(|(file, _)| child.inputs.contains(*file)).collect(),
                false => child.inputs.iter().filter_map(|file| parent.outputs.get_key_value(file)).collect(),
            };
            files.sort_by_key(|(file, _)| *file);
            sizeless.extend(files.iter().filter(|(_, size)| size.is_none()).map(|(file, _)| *file));
            let bytes = files.iter().filter_map(|(_, size)| **size).fold(0.0, |sum, size| sum + size);
            workflow.edges.push(Edge { from: from.clone(), to: to.clone(), bytes, latency: 0.0 });
        }
        workflow.tasks = self.jobs.iter().map(|job| Task::new(&job.id, job.runtime)).collect();
        let mut warnings = Vec::new();
        if self.zeroed > 0 {
            warnings.push(format!("{} negative run times and file sizes are counted as zero", self.zeroed));
        }
        if let Some(first) = sizeless.first() {
            let count = sizeless.len();
            warnings.push(format!("files with no size are counted as empty: {count}, such as `{first}`"));
        }
        Ok(Reading { workflow, warnings })
    }
}
