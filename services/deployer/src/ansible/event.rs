//! What the callback plugin prints, and how a module's result becomes an [`AnsibleResult`].

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use shared_models::{AnsibleItemResult, AnsibleResult, Invocation, Verdict};

use super::messages::before_excerpt;

/// The most that is kept of one text, and of a whole result.
const TEXT_LIMIT: usize = 64 << 10;
pub const RESULT_LIMIT: usize = 512 << 10;
/// How versions of Ansible say no more than that a command's exit status was not 0.
const EXIT_STATUS_MESSAGES: [&str; 2] = ["non-zero return code", "The command exited with a non-zero return code."];

/// One line from the callback plugin.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum Event {
    /// A task is about to run on its hosts.
    Start {
        play: String,
        task: String,
    },
    Result(TaskResult),
    Warning {
        message: String,
    },
    /// A value from a Vault.
    Secret {
        value: String,
    },
    Recap {
        hosts: BTreeMap<String, Recap>,
    },
}

#[derive(Deserialize)]
pub struct TaskResult {
    pub host: String,
    pub play: String,
    pub task: String,
    pub number: i32,
    pub location: Option<String>,
    pub module: String,
    pub verdict: Verdict,
    pub result: Value,
    #[serde(default)]
    pub truncated: bool,
}

/// Ansible's own count for a host, in which a rescued failure is none.
#[derive(Deserialize, Clone, Copy, Default)]
pub struct Recap {
    pub ok: u32,
    pub changed: u32,
    pub failures: u32,
    pub unreachable: u32,
    pub skipped: u32,
}

/// Sorts a module's return values, already masked, into the model's fields, keeping about `budget` bytes.
pub fn read_result(module: &str, result: Value, budget: usize) -> AnsibleResult {
    let mut reader = Reader { module, budget, truncated: false };
    let Value::Object(mut values) = result else { return AnsibleResult::default() };
    let common = reader.common(&mut values);
    let [start, end, delta] = ["start", "end", "delta"].map(|key| reader.text(values.shift_remove(key)));
    let warnings = reader.texts(values.shift_remove("warnings"));
    // Package modules return `results` too, as a list of texts.
    let is_loop = values.get("results").and_then(Value::as_array).is_some_and(|all| all.iter().all(Value::is_object));
    let mut results = Vec::new();
    if is_loop && let Some(Value::Array(rounds)) = values.shift_remove("results") {
        for mut round in rounds {
            if let Some(round) = round.as_object_mut().filter(|_| reader.spend(100)) {
                results.push(reader.common(round));
            }
        }
    }
    values.retain(|key, _| !key.starts_with("_ansible"));
    let values = reader.map(values);
    let AnsibleItemResult { changed, no_log, msg, cmd, rc, stdout, stderr, invocation, .. } = common;
    let truncated = reader.truncated;
    AnsibleResult {
        changed,
        no_log,
        truncated,
        msg,
        cmd,
        rc,
        stdout,
        stderr,
        warnings,
        start,
        end,
        delta,
        invocation,
        results,
        values,
    }
}

struct Reader<'a> {
    module: &'a str,
    budget: usize,
    truncated: bool,
}

impl Reader<'_> {
    /// Takes the fields that a task's result and a loop's round share.
    fn common(&mut self, values: &mut Map<String, Value>) -> AnsibleItemResult {
        let [changed, failed, skipped, no_log] =
            ["changed", "failed", "skipped", "censored"].map(|key| values.shift_remove(key) == Some(true.into()));
        let variable = values.get("ansible_loop_var").and_then(Value::as_str).unwrap_or("item");
        let item = values.get("_ansible_item_label").or(values.get(variable)).cloned();
        let [msg, stderr, stdout] = ["msg", "stderr", "stdout"].map(|key| self.text(values.shift_remove(key)));
        let msg = msg.map(|msg| before_excerpt(&msg).to_owned());
        let arguments =
            values.shift_remove("invocation").and_then(|mut all| all.get_mut("module_args").map(Value::take));
        let mut arguments = if let Some(Value::Object(arguments)) = arguments { arguments } else { Map::new() };
        arguments.retain(|_, argument| !argument.is_null());
        AnsibleItemResult {
            item: item.filter(|item| self.spend(item.to_string().len())).unwrap_or_default(),
            changed,
            failed,
            skipped,
            no_log,
            msg,
            cmd: self.texts(values.shift_remove("cmd")),
            rc: values.shift_remove("rc").and_then(|rc| rc.as_i64()),
            stdout,
            stderr,
            invocation: Some(Invocation { module_name: self.module.to_owned(), module_args: self.map(arguments) }),
        }
    }

    fn spend(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.budget.min(TEXT_LIMIT);
        self.budget -= if fits { bytes } else { 0 };
        self.truncated |= !fits;
        fits
    }

    fn text(&mut self, value: Option<Value>) -> Option<String> {
        let mut text = match value? {
            Value::Null => return None,
            Value::String(text) => text,
            other => other.to_string(),
        };
        if !self.spend(text.len()) {
            text.truncate(text.floor_char_boundary(self.budget.min(TEXT_LIMIT)));
            self.budget -= text.len();
            text.push_str("\n[output truncated]");
        }
        Some(text)
    }

    fn texts(&mut self, value: Option<Value>) -> Vec<String> {
        let items = if let Some(Value::Array(items)) = value { items } else { Vec::from_iter(value) };
        items.into_iter().map_while(|item| if self.spend(4) { self.text(Some(item)) } else { None }).collect()
    }

    fn map(&mut self, mut values: Map<String, Value>) -> Map<String, Value> {
        values.retain(|key, value| self.spend(key.len() + value.to_string().len()));
        values
    }
}

/// Why a task failed, in a line.
pub fn reason(result: &AnsibleResult) -> String {
    if result.no_log {
        return "its result is hidden by no_log".to_owned();
    }
    let (item, msg, stderr, rc) = match result.results.iter().find(|round| round.failed) {
        Some(round) => (Some(format!("item {}", round.item)), &round.msg, &round.stderr, round.rc),
        None => (None, &result.msg, &result.stderr, result.rc),
    };
    let status = rc.filter(|rc| *rc != 0).map(|rc| format!("exit status {rc}"));
    let msg = msg.clone().filter(|msg| !msg.is_empty() && !EXIT_STATUS_MESSAGES.contains(&msg.as_str()));
    let last_line = stderr.as_deref().and_then(|stderr| stderr.trim().lines().last()).map(str::to_owned);
    let parts: Vec<String> = [item, msg, status, last_line].into_iter().flatten().collect();
    let reason = if parts.is_empty() { "it gave no reason".to_owned() } else { parts.join(": ") };
    reason[..reason.floor_char_boundary(600)].to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_failed_round_of_a_loop_is_the_reason() {
        let rounds = json!({"msg": "One or more items failed", "results": [
            {"n": 1, "ansible_loop_var": "n", "changed": true, "cmd": ["true"], "rc": 0},
            {"n": 2, "ansible_loop_var": "n", "failed": true, "cmd": "exit 3", "rc": 3, "stderr": "a\nno luck\n"},
        ]});
        let result = read_result("shell", rounds, RESULT_LIMIT);
        assert_eq!(result.results[1].cmd, ["exit 3"]);
        assert_eq!(reason(&result), "item 2: exit status 3: no luck");
    }

    #[test]
    fn a_long_result_is_cut_and_says_so() {
        let long = "é".repeat(TEXT_LIMIT);
        let result = read_result("m", json!({"stdout": long, "big": long, "small": 1, "results": ["a"]}), RESULT_LIMIT);
        assert!(result.truncated && result.stdout.unwrap().ends_with("é\n[output truncated]"));
        assert_eq!(Value::from(result.values), json!({"small": 1, "results": ["a"]}));
    }
}
