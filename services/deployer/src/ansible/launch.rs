//! Hands a playbook to `ansible-playbook`, and reads what that prints.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Context;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;
use tokio::process::Command;

use super::inventory::{inventory, literal_yaml};
use super::messages::Messages;
use super::relay::Relay;
use super::results::{FACTS_PLAY, Results};
use super::version::WARNS_OF_DISCOVERY;
use super::{Launcher, Names, Play, Usage, confine};
use crate::mask::Capture;
use crate::run::{OUTPUT_LIMIT, Run};
use crate::task::Action;

/// Above the callback plugin's own limit on a line.
const LINE_LIMIT: u64 = 9 << 20;
const MOST_FORKS: usize = 20;
/// Beside the playbook's folders, so that Ansible finds `group_vars` and `host_vars` there.
const INVENTORY: &str = "project/.runnel-inventory.yml";
const TARGETS: &str = "runnel_targets";
/// Puts the facts of the machines that a run leaves out into the cache that it then reads.
const GATHER: &str = r#""$1" "$2" --inventory .runnel-inventory.yml --extra-vars @../variables.yml --forks 20 \
    ../gather.yml </dev/null >/dev/null || true"#;

/// How `ansible-playbook` ended.
pub struct Exit {
    pub status: Option<i32>,
    /// Masked, and with paths relative to the playbook's folder.
    messages: Messages,
}

impl Exit {
    pub fn error(&self) -> String {
        let text = self.messages.errors.last().unwrap_or(&self.messages.rest);
        match (text.is_empty(), self.status) {
            (false, _) => text[..text.floor_char_boundary(2000)].to_owned(),
            // Bubblewrap reports a signal as a shell does.
            (true, None | Some(137 | 152)) => {
                "ansible-playbook was killed; it may have used up RUNNEL_PLAYBOOK_CPU_SECONDS".to_owned()
            }
            (true, Some(status)) => format!("ansible-playbook exited with status {status}"),
        }
    }

    pub fn warnings(&self) -> &[String] {
        &self.messages.warnings
    }
}

/// Ends a process group when dropped: Ansible's workers outlive it otherwise.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = killpg(group, Signal::SIGKILL);
        }
    }
}

/// Runs the playbook to its end. Dropping the future kills it.
pub async fn ansible_playbook(
    launcher: &Launcher,
    run: &Run<'_>,
    play: &Play<'_>,
    names: &Names,
    relay: &Relay<'_>,
    results: &mut Results<'_>,
) -> anyhow::Result<Exit> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let scratch = tempfile::Builder::new().prefix("runnel-play-").permissions(private).tempdir()?;
    std::fs::create_dir(scratch.path().join("relay"))?;
    let listener = UnixListener::bind(scratch.path().join("relay/socket")).context("cannot open the relay's socket")?;
    let gathering = hosts_to_gather(run, play);
    let mut files = support_files(run, play, names);
    files.extend(gathering_files(gathering.as_deref()));
    let archive = play.project.archive(&files, &names.renamed)?;
    let (mut command, root) = launcher.command(scratch.path(), &run.job.core.config);
    configure(&mut command, &root, run, play);
    if gathering.is_some() {
        command.env("ANSIBLE_CACHE_PLUGIN", "jsonfile").env("ANSIBLE_CACHE_PLUGIN_CONNECTION", root.join("facts"));
    }
    if launcher.version >= WARNS_OF_DISCOVERY && !Usage::of(&play.project).configures_python() {
        command.env("ANSIBLE_PYTHON_INTERPRETER", "/usr/bin/python3");
    }

    let mut child = command.spawn().context("cannot start ansible-playbook")?;
    let mut group = Group(child.id().map(|id| Pid::from_raw(id.cast_signed())));
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), mut stderr) = pipes.context("ansible-playbook has no pipes")?;
    let feed = async move {
        // If the archive is not read, the exit status tells why.
        let _ = stdin.write_all(&archive).await;
        anyhow::Ok(())
    };
    let read_events = async {
        let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
        while (&mut stdout).take(LINE_LIMIT).read_until(b'\n', &mut line).await? > 0 {
            // Modules such as `pause` print lines of their own.
            if let Ok(event) = serde_json::from_slice(&line) {
                results.take(event).await?;
            }
            line.clear();
        }
        Ok(())
    };
    let read_errors = async {
        let (mut kept, mut buffer) = (Capture::new(OUTPUT_LIMIT), vec![0; 8192]);
        while let length @ 1.. = stderr.read(&mut buffer).await? {
            kept.push(&buffer[..length]);
        }
        Ok(kept)
    };
    let wait = async {
        let status = child.wait().await?;
        group.0 = None;
        Ok(status)
    };
    let (_, _, stderr, status) = tokio::select! {
        ended = async { tokio::try_join!(feed, read_events, read_errors, wait) } => ended?,
        error = relay.serve(listener) => return Err(error),
    };
    let stderr = stderr.text(&run.mask).replace(&format!("{}/project/", root.display()), "");
    Ok(Exit { status: status.code(), messages: Messages::read(&stderr) })
}

/// The pattern of the hosts whose facts a deployment's playbook may read although it does not run on them.
fn hosts_to_gather(run: &Run<'_>, play: &Play<'_>) -> Option<String> {
    let pattern = match &play.options.limit {
        Some(_) => "all".to_owned(),
        None if play.targets.len() < run.fleet.machines().len() => format!("all:!{TARGETS}"),
        None => return None,
    };
    let is_whole_deployment = matches!(run.task.action, Action::Playbook(_));
    (is_whole_deployment && Usage::of(&play.project).may_read_other_hosts()).then_some(pattern)
}

fn gathering_files(hosts: Option<&str>) -> Vec<(&'static str, String)> {
    let Some(hosts) = hosts else { return vec![("before.sh", String::new())] };
    // A machine that gives no facts fails only the task that needs them.
    let playbook = json!([{"hosts": hosts, "gather_facts": true, "ignore_unreachable": true, "ignore_errors": true}]);
    vec![("before.sh", GATHER.to_owned()), ("gather.yml", playbook.to_string())]
}

fn support_files(run: &Run<'_>, play: &Play<'_>, names: &Names) -> Vec<(&'static str, String)> {
    let machines = run.fleet.machines();
    let mut inventory = inventory(&run.provision().name, machines, names, &run.fleet.access.outputs, |_, _| Map::new());
    super::im::add_variables(&mut inventory, &run.fleet.access);
    let chosen: HashSet<&String> = play.targets.iter().map(|machine| &machine.name).collect();
    let targets = machines.iter().zip(names.hosts.clone()).filter(|(machine, _)| chosen.contains(&machine.name));
    inventory["all"]["children"][TARGETS]["hosts"] =
        Value::Object(targets.map(|(_, name)| (name, Value::Null)).collect());
    let variables = play.options.variables.clone().into_iter().chain(play.options.secret_variables.clone());
    let facts = play
        .facts
        .iter()
        .enumerate()
        .map(|(index, name)| (name.clone(), json!(format!("{{{{ lookup('vars', runnel_facts[{index}]) }}}}"))));
    let facts = json!([{
        "name": FACTS_PLAY, "hosts": "all", "gather_facts": false, "vars": {"runnel_facts": play.facts},
        "tasks": [{"name": "read the operation's outputs", "debug": {"msg": Map::from_iter(facts)}}],
    }]);
    let mut files = vec![
        (INVENTORY, literal_yaml(&inventory)),
        ("variables.yml", literal_yaml(&Value::Object(variables.collect()))),
        ("facts.yml", facts.to_string()),
        ("vault-password", play.options.vault_password.clone().unwrap_or_default()),
        ("plugins/callback/runnel.py", include_str!("plugins/callback.py").to_owned()),
        ("plugins/connection/ssh.py", include_str!("plugins/connection.py").to_owned()),
        ("home/.ansible/.keep", String::new()),
    ];
    files.extend(confine::system_files());
    files
}

fn configure(command: &mut Command, root: &Path, run: &Run<'_>, play: &Play<'_>) {
    let options = play.options;
    command
        .env("RUNNEL_RELAY", root.join("relay/socket"))
        .env("ANSIBLE_CONNECTION_PLUGINS", root.join("plugins/connection"))
        .env("ANSIBLE_CALLBACK_PLUGINS", root.join("plugins/callback"))
        .env("ANSIBLE_STDOUT_CALLBACK", "runnel")
        .env("ANSIBLE_TRANSPORT", "ssh")
        .env("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true")
        // A node such as `web-app` has a group of that name.
        .env("ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS", "ignore")
        // From version 2.21, a result has the module's arguments only on request.
        .env("ANSIBLE_INJECT_INVOCATION", "true")
        .env("ANSIBLE_NOCOLOR", "true")
        .env("ANSIBLE_VERBOSITY", "0");
    command.arg("--inventory").arg(root.join(INVENTORY));
    command.arg(format!("--extra-vars=@{}", root.join("variables.yml").display()));
    command.arg(format!("--forks={}", play.targets.len().clamp(1, MOST_FORKS)));
    if options.vault_password.is_some() {
        command.env("ANSIBLE_VAULT_PASSWORD_FILE", root.join("vault-password"));
    }
    let is_partial = play.targets.len() < run.fleet.machines().len();
    let limit = limit(options.limit.as_deref(), is_partial);
    command.args(limit.map(|limit| format!("--limit={limit}")));
    command.args(options.check.then_some("--check")).args(options.become_root.then_some("--become"));
    command.args(options.tags.iter().map(|tag| format!("--tags={tag}")));
    command.args(options.skip_tags.iter().map(|tag| format!("--skip-tags={tag}")));
    command.arg(format!("./{}", play.project.entry));
    command.args((!play.facts.is_empty()).then(|| root.join("facts.yml")));
}

/// The user's host pattern, narrowed to the deployment's machines if those are not all.
fn limit(pattern: Option<&str>, is_partial: bool) -> Option<String> {
    match pattern {
        _ if !is_partial => pattern.map(str::to_owned),
        None => Some(format!("{TARGETS},localhost")),
        // Ansible splits at colons only in a pattern that has no comma.
        Some(pattern) => Some(format!("{pattern}{}&{TARGETS}", if pattern.contains(',') { ',' } else { ':' })),
    }
}
