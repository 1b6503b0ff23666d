//! A Swarm's services as Docker reports them, and the wait until their replicas really run.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;
use shared_models::{ClusterService, ClusterTask, DeployParameter, StepState};
use tokio::time::{Instant, sleep};

use crate::run::{Report, Run, is_ours};
use crate::ssh::Program;

/// A container that fails at once is reported as running for a moment, so replicas must last this long.
const STEADY: Duration = Duration::from_secs(4);
/// How often each replica may fail, as it does while a service that it needs is starting, before the wait gives up.
const FAILURES_PER_REPLICA: usize = 6;
const PAUSE: Duration = Duration::from_secs(2);
const STEP: &str = "wait for the replicas";

/// The script whose output [`Status::read`] takes: of one stack, or of all services.
pub fn inspection(stack: Option<&str>) -> Program {
    Program::system(include_str!("scripts/inspect-services.sh")).variable("STACK", stack.unwrap_or_default())
}

/// Docker's own documents.
#[derive(Deserialize)]
pub struct Status {
    services: Vec<Value>,
    tasks: Vec<Value>,
    nodes: Vec<Value>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Status {
    pub fn read(answer: &str) -> anyhow::Result<Self> {
        serde_json::from_str(answer).context("cannot read Docker's description of the services")
    }

    fn tasks_of<'a>(&'a self, service: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.tasks.iter().filter(|task| task["ServiceID"] == service["ID"])
    }

    /// The tasks that count as replicas: those that should run, and those whose job is done.
    fn current<'a>(&'a self, service: &'a Value) -> Vec<&'a Value> {
        let spec = &service["Spec"];
        let may_end = matches!(text(&spec["TaskTemplate"]["RestartPolicy"]["Condition"]), "none" | "on-failure")
            || mode(service).ends_with("job");
        let is_wanted = |task: &Value| matches!(text(&task["DesiredState"]), "running" | "ready" | "complete");
        let same_place =
            |a: &Value, b: &Value| a["Slot"] == b["Slot"] && (!a["Slot"].is_null() || a["NodeID"] == b["NodeID"]);
        let is_latest = |task: &Value| {
            !self
                .tasks_of(service)
                .any(|other| same_place(task, other) && text(&other["CreatedAt"]) > text(&task["CreatedAt"]))
        };
        let counts =
            |task: &&Value| is_wanted(task) || (may_end && task["Status"]["State"] == "complete" && is_latest(task));
        self.tasks_of(service).filter(counts).collect()
    }

    fn describe(&self, service: &Value) -> ClusterService {
        let (spec, current) = (&service["Spec"], self.current(service));
        let name = text(&spec["Name"]);
        let stated = spec["Mode"]["Replicated"]["Replicas"]
            .as_u64()
            .or(spec["Mode"]["ReplicatedJob"]["TotalCompletions"].as_u64());
        let describe_task = |task: &&Value| {
            let node = self.nodes.iter().find(|node| node["ID"] == task["NodeID"]).unwrap_or(&Value::Null);
            let node =
                node["Spec"]["Labels"]["runnel.machine"].as_str().unwrap_or(text(&node["Description"]["Hostname"]));
            ClusterTask {
                name: task["Slot"].as_u64().map_or_else(|| format!("{name}.{node}"), |slot| format!("{name}.{slot}")),
                node: node.to_owned(),
                state: text(&task["Status"]["State"]).to_owned(),
                error: task["Status"]["Err"].as_str().map(str::to_owned),
            }
        };
        let mut tasks = Vec::from_iter(current.iter().map(describe_task));
        tasks.sort_by(|a, b| a.name.cmp(&b.name));
        let port =
            |port: &Value| format!("{}->{}/{}", port["PublishedPort"], port["TargetPort"], text(&port["Protocol"]));
        ClusterService {
            name: name.to_owned(),
            image: text(&spec["TaskTemplate"]["ContainerSpec"]["Image"])
                .split('@')
                .next()
                .unwrap_or_default()
                .to_owned(),
            mode: mode(service).to_owned(),
            running: tasks.iter().filter(|task| task.state == "running" || task.state == "complete").count() as u32,
            desired: stated.unwrap_or(tasks.len().max(1) as u64) as u32,
            ports: ports(service).map(port).collect(),
            tasks,
        }
    }

    pub fn services(&self) -> Vec<ClusterService> {
        let mut services = Vec::from_iter(self.services.iter().map(|service| self.describe(service)));
        services.sort_by(|a, b| a.name.cmp(&b.name));
        services
    }

    /// Each published port, with its service and its protocol.
    pub fn published(&self) -> Vec<(&str, u16, &str)> {
        let all = self.services.iter().flat_map(|service| ports(service).map(move |port| (service, port)));
        all.filter_map(|(service, port)| {
            Some((text(&service["Spec"]["Name"]), port["PublishedPort"].as_u64()? as u16, text(&port["Protocol"])))
        })
        .collect()
    }

    /// What a service is still waiting for, or an error if waiting is of no use. `failed` gathers its failed tasks.
    fn lack(
        &self,
        service: &Value,
        before: &Self,
        failed: &mut BTreeSet<(String, String)>,
    ) -> Result<Option<String>, String> {
        let described = self.describe(service);
        let is_new = |task: &&Value| !before.tasks.iter().any(|old| old["ID"] == task["ID"]);
        let is_failure = |task: &&Value| matches!(text(&task["Status"]["State"]), "failed" | "rejected");
        let failures = Vec::from_iter(self.tasks_of(service).filter(is_new).filter(is_failure));
        failed.extend(failures.iter().map(|task| (described.name.clone(), text(&task["ID"]).to_owned())));
        let pending = described.tasks.iter().find_map(|task| task.error.as_deref());
        let cause =
            pending.or(failures.last().map(|task| text(&task["Status"]["Err"]))).map(|cause| format!(": {cause}"));
        let ClusterService { name, running, desired, .. } = &described;
        let lack = format!("{name} has {running} of {desired} replicas running{}", cause.unwrap_or_default());

        let update = &service["UpdateStatus"];
        let is_this_update =
            !before.services.iter().any(|old| old["ID"] == service["ID"] && old["UpdateStatus"] == *update);
        let state = text(&update["State"]);
        if is_this_update && (state == "paused" || state.starts_with("rollback")) {
            return Err(format!("{lack}; {}", text(&update["Message"])));
        }
        if running == desired && described.tasks.len() == *desired as usize && state != "updating" {
            return Ok(None);
        }
        let count = failed.iter().filter(|(service, _)| service == name).count();
        let never_again = service["Spec"]["TaskTemplate"]["RestartPolicy"]["Condition"] == "none" && count > 0;
        if never_again || count >= FAILURES_PER_REPLICA * (*desired).max(1) as usize {
            Err(lack)
        } else {
            Ok(Some(lack))
        }
    }
}

fn mode(service: &Value) -> &'static str {
    let modes = [("Global", "global"), ("ReplicatedJob", "replicated-job"), ("GlobalJob", "global-job")];
    modes.iter().find(|(key, _)| service["Spec"]["Mode"].get(key).is_some()).map_or("replicated", |(_, mode)| mode)
}

fn ports(service: &Value) -> impl Iterator<Item = &Value> {
    service["Endpoint"]["Ports"].as_array().into_iter().flatten()
}

/// Waits until every service of `stack`, or the one `service`, runs all its replicas steadily.
pub async fn await_replicas(
    run: &Run<'_>,
    manager: &DeployParameter,
    stack: Option<&str>,
    service: Option<&str>,
    before: &Status,
) -> anyhow::Result<Status> {
    run.begin(manager, STEP).await?;
    let deadline = Instant::now() + super::timeout(run);
    let (mut failed, mut steady) = (BTreeSet::new(), (BTreeSet::new(), Instant::now()));
    let report = loop {
        let mut status = match run.query(manager, &inspection(stack)).await.and_then(|answer| Status::read(&answer)) {
            Ok(status) => status,
            Err(error) if is_ours(&error) => return Err(error),
            Err(_) if run.stop.is_cancelled() => break Report::ended(StepState::Cancelled, "was cancelled"),
            // A manager that is starting containers may be too busy to answer.
            Err(_) if Instant::now() < deadline => {
                sleep(PAUSE).await;
                continue;
            }
            Err(error) => break Report::ended(StepState::Failed, format!("failed: {error:#}")),
        };
        status.services.retain(|candidate| service.is_none_or(|name| candidate["Spec"]["Name"] == name));
        let lacks: Result<Vec<_>, _> =
            status.services.iter().map(|service| status.lack(service, before, &mut failed)).collect();
        let lacks = match lacks {
            Ok(lacks) => Vec::from_iter(lacks.into_iter().flatten()),
            Err(reason) => break Report::ended(StepState::Failed, format!("failed: {reason}")),
        };
        let tasks = status.services.iter().flat_map(|service| status.current(service));
        let tasks =
            BTreeSet::from_iter(tasks.map(|task| (task["ID"].to_string(), task["Status"]["State"].to_string())));
        if !lacks.is_empty() || tasks != steady.0 {
            steady = (tasks, Instant::now());
        } else if steady.1.elapsed() >= STEADY {
            let lines = status
                .services()
                .into_iter()
                .map(|service| format!("{} {}/{}\n", service.name, service.running, service.desired));
            run.conclude(manager, STEP, Report::succeeded(lines.collect::<String>())).await?;
            return Ok(status);
        }
        if Instant::now() >= deadline && (!lacks.is_empty() || Instant::now() >= deadline + STEADY * 2) {
            let reason = if lacks.is_empty() { "the replicas keep restarting".to_owned() } else { lacks.join("; ") };
            break Report::ended(StepState::TimedOut, format!("timed out: {reason}"));
        }
        sleep(PAUSE).await;
    };
    run.conclude(manager, STEP, report).await?;
    anyhow::bail!("the replicas do not run")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(states: &[(&str, &str)]) -> Status {
        let task = |(index, (desired, state)): (usize, &(&str, &str))| {
            let error = (*state == "rejected").then_some("No such image");
            json!({"ID": index.to_string(), "ServiceID": "s", "Slot": 1, "DesiredState": desired, "Status": {"State": state, "Err": error}})
        };
        let service = json!({"ID": "s", "Spec": {"Name": "web", "Mode": {"Replicated": {"Replicas": 1}}}});
        Status { services: vec![service], tasks: states.iter().enumerate().map(task).collect(), nodes: Vec::new() }
    }

    fn lack(now: &Status, before: &Status) -> Result<Option<String>, String> {
        now.lack(&now.services[0], before, &mut BTreeSet::new())
    }

    #[test]
    fn only_a_running_replica_counts_and_only_new_failures_end_the_wait() {
        let (nothing, rejected) = (status(&[]), status(&[("shutdown", "rejected"); FAILURES_PER_REPLICA]));
        assert_eq!(lack(&status(&[("shutdown", "failed"), ("running", "running")]), &nothing), Ok(None));
        assert!(matches!(lack(&status(&[("running", "starting")]), &nothing), Ok(Some(_))));
        assert_eq!(lack(&rejected, &nothing), Err("web has 0 of 1 replicas running: No such image".into()));
        assert!(matches!(lack(&rejected, &rejected), Ok(Some(_))));
    }
}
