//! How a deployment comes to stand: its name, whether it replaces the one before it, and its withdrawal.

use serde_json::{Value, json};
use shared_models::{DeployParameter, DeploymentId, DeploymentKind, ProvisionId};
use sqlx::PgConnection;

use super::Standing;
use crate::store::NewDeployment;
use crate::task::{Action, Task};

/// The name of a deployment that was given none: `usual`, or that with a number where another program has it.
pub fn default_name(usual: &str, task: &Task, all: &[Standing]) -> String {
    let Some(own) = program(&task.action) else { return usual.to_owned() };
    let holder = |name: &str| all.iter().find(|other| other.kind() == task.action.kind() && other.name == name);
    let is_same_program = |name: &str| {
        holder(name).map(|other| &other.declared.task).is_some_and(|other| match (&task.source, &other.source) {
            (Some(own), Some(other)) if own == other => true,
            // Its sender named it and did not say where it came from, so the name is all that there is to go by.
            (Some(_), None) if name == usual => true,
            _ => program(&other.action).as_ref() == Some(&own),
        })
    };
    let numbered = (2..all.len() + 2).map(|number| format!("{}-{number}", &usual[..usual.len().min(90)]));
    let names = Vec::from_iter([usual.to_owned()].into_iter().chain(numbered));
    let same = names.iter().find(|name| is_same_program(name));
    same.or_else(|| names.iter().find(|name| holder(name).is_none())).map_or(usual, String::as_str).to_owned()
}

/// What tells one program from another. A Swarm has none here, as its name is its stack's.
fn program(action: &Action) -> Option<Value> {
    match action {
        Action::Playbook(run) => Some(json!(run.folder)),
        Action::Script(run) => Some(json!(run.contents)),
        Action::Kubernetes(run) => run.manifest.as_ref().map(|manifest| json!(manifest)),
        _ => None,
    }
}

/// Makes `new` the standing deployment of its name, unless it is narrower than the one that stands.
pub fn declare(mut new: NewDeployment, all: &[Standing], machines: &[DeployParameter]) -> NewDeployment {
    let standing = all.iter().find(|other| other.kind() == new.task.action.kind() && other.name == new.name);
    match standing.map(|standing| &standing.declared) {
        Some(standing) if !covers(&new.task, &standing.task, machines) => {
            new.task.note = Some(format!(
                "this run is a one-off, as it is narrower than the standing deployment {}, which new machines still get",
                new.name
            ));
            // The very same program on fewer machines counts as that deployment on those.
            if json!(new.task.action) == json!(standing.task.action)
                && covers_machines(&standing.task, &new.task, machines)
            {
                (new.series, new.origin) = (standing.series.clone(), standing.id);
            }
            new
        }
        _ => NewDeployment { pending: true, ..new },
    }
}

/// Whether `new` does all that `old` does, wherever that does it.
fn covers(new: &Task, old: &Task, machines: &[DeployParameter]) -> bool {
    let covers_tasks = match (&new.action, &old.action) {
        (Action::Playbook(new), Action::Playbook(old)) => {
            let is_all = |tags: &[String]| tags.is_empty() || tags.iter().any(|tag| tag == "all");
            let has_tags = match is_all(&old.tags) {
                true => is_all(&new.tags),
                false => is_all(&new.tags) || old.tags.iter().all(|tag| new.tags.contains(tag)),
            };
            let has_hosts = new.limit.as_deref().is_none_or(|limit| limit == "all") || new.limit == old.limit;
            has_tags && has_hosts && new.skip_tags.iter().all(|tag| old.skip_tags.contains(tag))
        }
        _ => true,
    };
    covers_tasks && covers_machines(new, old, machines)
}

fn covers_machines(new: &Task, old: &Task, machines: &[DeployParameter]) -> bool {
    if new.machines.is_empty() || old.machines.is_empty() {
        return new.machines.is_empty();
    }
    // Naming each machine of a node is narrower than naming the node, which also takes in those to come.
    let by_group = |task: &Task, machine: &DeployParameter| {
        task.machines.iter().any(|word| *word == machine.node || Some(word) == machine.role.as_ref())
    };
    let is_covered = |machine: &DeployParameter| {
        by_group(new, machine) || (!by_group(old, machine) && new.machines.contains(&machine.name))
    };
    old.targets(machines).into_iter().all(is_covered)
}

/// Has new machines get a deployment that was pending, in place of all before it.
pub async fn pass_on(tx: &mut PgConnection, id: DeploymentId) -> sqlx::Result<()> {
    let update = "WITH passed AS (
                      UPDATE deployments this SET standing = true, pending = false, standing_since = (
                          SELECT coalesce(min(standing_since), now()) FROM deployments
                          WHERE (provision_id, kind, name) = (this.provision_id, this.kind, this.name) AND standing)
                      WHERE id = $1 AND pending RETURNING provision_id, kind, name)
                  UPDATE deployments SET standing = false, pending = false, script_id = NULL
                  WHERE (provision_id, kind, name) IN (TABLE passed) AND id < $1 AND (standing OR pending)";
    sqlx::query(update).bind(id).execute(tx).await.map(drop)
}

/// Drops the versions of this name that have ended without succeeding, as another is being declared.
pub async fn drop_failed(tx: &mut PgConnection, provision: ProvisionId, new: &NewDeployment) -> sqlx::Result<()> {
    let update = "UPDATE deployments SET pending = false, script_id = NULL
                  WHERE (provision_id, kind, name) = ($1, $2, $3) AND pending AND finished_at IS NOT NULL";
    sqlx::query(update).bind(provision).bind(new.task.action.kind()).bind(&new.name).execute(tx).await.map(drop)
}

/// Ends every version of a standing deployment. Their results stay.
pub async fn withdraw(
    tx: &mut PgConnection,
    provision: ProvisionId,
    kind: DeploymentKind,
    name: &str,
) -> sqlx::Result<()> {
    let update = "UPDATE deployments SET standing = false, pending = false, script_id = NULL
                  WHERE (provision_id, kind, name) = ($1, $2, $3) AND (standing OR pending)";
    sqlx::query(update).bind(provision).bind(kind).bind(name).execute(tx).await.map(drop)
}

#[cfg(test)]
mod tests {
    use shared_models::{PlaybookBundle, PlaybookRun};

    use super::*;
    use crate::standing::Version;
    use crate::testing::machine;

    fn playbook(machines: &[&str], options: Value) -> Task {
        let run: PlaybookRun = serde_json::from_value(options).unwrap();
        Task { machines: machines.iter().map(|word| word.to_string()).collect(), ..Task::new(Action::Playbook(run)) }
    }

    #[test]
    fn only_a_run_that_does_all_of_the_standing_one_replaces_it() {
        let worker = |name| DeployParameter { node: "worker".into(), role: Some("compute".into()), ..machine(name) };
        let machines = [machine("login"), worker("worker-1"), worker("worker-2")];
        let on = |machines| playbook(machines, json!({}));
        let with = |options| playbook(&[], options);
        for (wide, narrow) in [
            (on(&[]), on(&["login", "worker"])),
            (on(&["worker"]), on(&["worker-1", "worker-2"])),
            (on(&["compute", "login"]), on(&["worker"])),
            (on(&[]), with(json!({"limit": "login"}))),
            (with(json!({"tags": ["all"]})), with(json!({"tags": ["a"]}))),
            (with(json!({"tags": ["a", "b"]})), with(json!({"tags": ["a"]}))),
            (with(json!({"skipTags": ["a"]})), with(json!({"skipTags": ["a", "b"]}))),
        ] {
            assert!(covers(&wide, &narrow, &machines) && !covers(&narrow, &wide, &machines));
            assert!(covers(&wide, &wide, &machines) && covers(&narrow, &narrow, &machines));
        }
        assert!(!covers(&on(&["login"]), &on(&["worker"]), &machines));
    }

    #[test]
    fn a_default_name_is_shared_only_by_versions_of_one_program() {
        let from = |source: Option<&str>, text: &str| Task {
            source: source.map(str::to_owned),
            ..playbook(&[], json!({"folder": PlaybookBundle::single(text)}))
        };
        let standing = |name: &str, task| Standing {
            name: name.to_owned(),
            declared: Version { id: None, series: String::new(), task, new_machines_only: false, is_passed_on: true },
            earlier: None,
        };
        let all = [standing("site", from(Some("a"), "one")), standing("site-2", from(Some("b"), "two"))];
        let name = |source, text| default_name("site", &from(source, text), &all);
        assert_eq!(name(Some("a"), "edited"), "site");
        assert_eq!(name(Some("b"), "edited"), "site-2");
        assert_eq!(name(Some("moved"), "two"), "site-2");
        assert_eq!(name(Some("c"), "three"), "site-3");
        assert_eq!(name(None, "three"), "site-3");
    }
}
