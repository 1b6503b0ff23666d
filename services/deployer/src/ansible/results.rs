//! Stores and announces a playbook's results as they come, and sums them up by host.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value, json};
use service::NewEvent;
use shared_models::{AnsibleOutputId, AnsibleResult, DeployParameter, EventStatus, StepState, Verdict};

use super::Names;
use super::event::{Event, RESULT_LIMIT, Recap, TaskResult, read_result, reason};
use super::messages::before_excerpt;
use crate::run::{Report, Run};

/// The name of the play that Runnel adds to read a lifecycle operation's outputs.
pub const FACTS_PLAY: &str = "Runnel's reading of outputs";
/// Beyond this many bytes of results, a deployment keeps only the start of each. Beyond twice as many, it is stopped.
const DEPLOYMENT_LIMIT: usize = 128 << 20;
const BRIEF_RESULT: usize = 1024;

pub struct Results<'a> {
    run: &'a Run<'a>,
    step: &'a str,
    /// By their names in the inventory.
    machines: HashMap<String, &'a DeployParameter>,
    /// The deployment's number for each of this run's tasks.
    numbers: HashMap<i32, i32>,
    /// Each host that has a result, with its last failure.
    hosts: BTreeMap<String, Option<String>>,
    recap: Option<BTreeMap<String, Recap>>,
    pub facts: Map<String, Value>,
}

impl<'a> Results<'a> {
    pub fn new(run: &'a Run<'a>, step: &'a str, names: &Names) -> Self {
        let machines = names.hosts.iter().cloned().zip(run.fleet.machines()).collect();
        Self { run, step, machines, numbers: HashMap::new(), hosts: BTreeMap::new(), recap: None, facts: Map::new() }
    }

    pub fn machine(&self, host: &str) -> Option<&'a DeployParameter> {
        self.machines.get(host).copied()
    }

    /// Whether Ansible got as far as its recap.
    pub fn is_complete(&self) -> bool {
        self.recap.is_some()
    }

    pub async fn take(&mut self, event: Event) -> anyhow::Result<()> {
        match event {
            Event::Start { play, .. } if play == FACTS_PLAY => {}
            Event::Start { task, .. } => self.announce(&task),
            Event::Secret { value } => self.run.mask.add_from_vault(&value),
            Event::Warning { message } => self.run.warn(before_excerpt(&message)).await?,
            Event::Recap { hosts } => self.recap = Some(hosts),
            Event::Result(done) if done.play == FACTS_PLAY && done.verdict == Verdict::Ok => {
                self.facts = done.result["msg"].as_object().cloned().unwrap_or_default();
            }
            Event::Result(done) => self.store(done).await?,
        }
        Ok(())
    }

    /// Says which task is running, as it may be long before it has a result.
    fn announce(&self, task: &str) {
        let task = self.run.mask.text(task);
        let task = &task[..task.floor_char_boundary(500)];
        self.run
            .job
            .emit(NewEvent::new(EventStatus::Info, format!("{task}: running")).details(json!({"startedTask": task})));
    }

    async fn store(&mut self, done: TaskResult) -> anyhow::Result<()> {
        let run = self.run;
        let label = |text: &str| {
            let text = run.mask.text(text);
            text[..text.floor_char_boundary(500)].to_owned()
        };
        let machine = self.machine(&done.host);
        let host = machine.map_or_else(|| label(&done.host), |machine| machine.name.clone());
        let flavor = machine.and_then(|machine| machine.flavor.as_deref());
        let (task, location) = (label(&done.task), done.location.as_deref().map(label));
        let stored = run.stored_bytes.load(Relaxed);
        anyhow::ensure!(stored < 2 * DEPLOYMENT_LIMIT, "{} was stopped: its results are too many to keep", self.step);
        let budget = if stored < DEPLOYMENT_LIMIT { RESULT_LIMIT } else { BRIEF_RESULT };
        let mut result = read_result(&label(&done.module), run.mask.value(done.result), budget);
        result.truncated |= done.truncated;
        let document = json!(result);
        run.stored_bytes.fetch_add(document.to_string().len(), Relaxed);
        let number = *self.numbers.entry(done.number).or_insert_with(|| run.task_number.fetch_add(1, Relaxed) + 1);

        let id = AnsibleOutputId::generate();
        let mut tx = run.job.begin().await?;
        sqlx::query(
            "INSERT INTO ansible_outputs (id, owner_id, deployment_id, provision_id, host, flavor, play, name,
                                          task_number, location, verdict, command, result)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
        )
        .bind(id)
        .bind(run.job.owner())
        .bind(run.id)
        .bind(run.provision_id())
        .bind(&host)
        .bind(flavor)
        .bind(label(&done.play))
        .bind(&task)
        .bind(number)
        .bind(&location)
        .bind(done.verdict)
        .bind(commands(&label(&done.module), &result))
        .bind(document)
        .execute(&mut *tx)
        .await?;
        for output in result.stdout.iter().chain(result.results.iter().flat_map(|round| &round.stdout)) {
            run.keep_benchmarks(&mut tx, &host, flavor, Some(id), output).await?;
        }
        tx.commit().await?;

        let failure = self.hosts.entry(done.host).or_default();
        let (status, said) = match done.verdict {
            Verdict::Ok => (EventStatus::Info, "ok".to_owned()),
            Verdict::Changed => (EventStatus::Info, "changed".to_owned()),
            Verdict::Skipped => (EventStatus::Info, "skipped".to_owned()),
            Verdict::Ignored => (EventStatus::Info, format!("failed, which is ignored: {}", reason(&result))),
            // Whatever is not known to be fine is a failure.
            _ => {
                let place = location.map(|location| format!(" ({location})")).unwrap_or_default();
                let what =
                    if done.verdict == Verdict::Unreachable { "found the machine unreachable" } else { "failed" };
                *failure = Some(format!("{what} at the task '{task}'{place}: {}", reason(&result)));
                (EventStatus::Warning, format!("{what}: {}", reason(&result)))
            }
        };
        let details = json!({
            "deploymentId": run.id, "ansibleOutputId": id, "task": task, "taskNumber": number, "verdict": done.verdict
        });
        run.job.emit(NewEvent::new(status, format!("{task}: {said}")).about(host).details(details));
        Ok(())
    }

    /// How the playbook went on each host. `error` is what Ansible said if it did not succeed.
    pub fn reports(&self, error: Option<&str>) -> Vec<(String, Report)> {
        let report = |(host, failure): (&String, &Option<String>)| {
            let failure =
                failure.clone().unwrap_or_else(|| format!("failed: {}", error.unwrap_or("no reason was given")));
            let Some(recap) = &self.recap else { return (host.clone(), Report::ended(StepState::Failed, failure)) };
            let Recap { ok, changed, failures, unreachable, skipped } = recap.get(host).copied().unwrap_or_default();
            let stdout =
                format!("ok={ok} changed={changed} skipped={skipped} failed={failures} unreachable={unreachable}\n");
            let report = match (failures, unreachable) {
                (0, 0) => Report::succeeded(""),
                (0, _) => Report::ended(StepState::Unreachable, failure),
                _ => Report::ended(StepState::Failed, failure),
            };
            (host.clone(), Report { stdout, ..report })
        };
        self.hosts.iter().map(report).collect()
    }
}

/// What a search by command looks in.
fn commands(module: &str, result: &AnsibleResult) -> String {
    let all = [&result.cmd].into_iter().chain(result.results.iter().map(|round| &round.cmd));
    all.fold(module.to_owned(), |text, words| text + "\n" + &words.join(" "))
}
