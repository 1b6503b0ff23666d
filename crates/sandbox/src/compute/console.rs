//! What a server has written to its console.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::api::{Failure, Fields, Reply, Result};

/// Set on a server that never got a host.
pub(super) const HOSTLESS: &str = "_hostless";
/// How often a server has been powered on again since it was built.
pub(super) const RESTARTS: &str = "_restarts";

pub(super) fn read(server: &Value, asked: &Value) -> Result {
    if server.flag(HOSTLESS) || matches!(server.text("status"), "BUILD" | "SHELVED_OFFLOADED") {
        return Err(Failure::conflict("InstanceNotReady", format!("Instance {} is not ready", server.id())));
    }
    let kernel = "[    0.000000] Booting the sandbox's kernel".to_owned();
    let mut lines = vec![kernel.clone()];
    if let Some(fault) = server["fault"].given("message") {
        lines.push(format!("[    0.500000] Kernel panic - not syncing: {fault}"));
    } else {
        // A script that runs with `set -x` shows its own text, and with that whatever secrets it holds.
        let script = BASE64_STANDARD.decode(server.text("_user_data")).unwrap_or_default();
        let script = String::from_utf8_lossy(&script);
        let traced = script.lines().skip_while(|line| !line.starts_with("set -x")).skip(1);
        lines.extend(traced.map(|line| format!("+ {line}")));
        let login = format!("{} login:", server.text("name"));
        lines.push(login.clone());
        lines.extend((0..server.number(RESTARTS).unwrap_or(0)).flat_map(|_| [kernel.clone(), login.clone()]));
    }
    let length = asked.number("length").and_then(|length| usize::try_from(length).ok()).unwrap_or(usize::MAX);
    Ok(Reply::ok(json!({"output": lines[lines.len().saturating_sub(length)..].join("\n") + "\n"})))
}
