//! A server's power and its console.

use std::time::Duration;

use openstack::{Api, Class};
use serde_json::{Value, json};
use shared_models::Power;
use topology::Kind;
use topology::diff::Difference;

use super::{act, add_fault, is_shelved};
use crate::cloud::Site;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::Record;

/// How many requests may be refused as untimely, or go unanswered.
const MAX_FAILURES: u32 = 8;
/// How many Nova may accept without the server getting there. From paused to stopped takes two.
const MAX_ROUNDS: u32 = 4;

impl Record {
    /// A server's power as it was last read; none for any other kind.
    pub fn power(&self) -> Option<Power> {
        (self.kind == Kind::Server).then(|| match self.details.observed.text("status") {
            "SHELVED" | "SHELVED_OFFLOADED" => Power::Shelved,
            "SHUTOFF" | "PAUSED" | "SUSPENDED" | "RESCUE" => Power::Stopped,
            _ => Power::Running,
        })
    }

    /// Whether it is shelved, and the cloud makes these changes only to a server that has a host.
    pub fn needs_unshelving(&self, changes: &[Difference]) -> bool {
        let is_label = |change: &Difference| matches!(change.attribute.name, "name" | "description");
        self.power() == Some(Power::Shelved) && !changes.iter().all(is_label)
    }
}

/// Nova's action that brings a server at rest closer to `wanted`; none once it is there.
fn next_action(server: &Value, wanted: Power) -> Result<Option<&'static str>> {
    Ok(match (server.text("status"), wanted) {
        ("ACTIVE", Power::Running) | ("SHUTOFF", Power::Stopped) => None,
        (_, Power::Running) if is_shelved(server) => Some("unshelve"),
        _ if is_shelved(server) => None,
        ("ACTIVE" | "SHUTOFF" | "PAUSED" | "SUSPENDED", Power::Shelved) => Some("shelve"),
        ("ACTIVE", _) => Some("os-stop"),
        ("SHUTOFF", _) => Some("os-start"),
        ("PAUSED", _) => Some("unpause"),
        ("SUSPENDED", _) => Some("resume"),
        _ => return Err(unusable(server)),
    })
}

fn unusable(server: &Value) -> Fault {
    let reason = server["fault"].given("message").map(|reason| format!(": {reason}")).unwrap_or_default();
    Fault::refused(format!("its status is {}{reason}", server.text("status")))
}

impl Site {
    async fn server_at_rest(&self, id: &str, timeout: Duration) -> Result<Value> {
        let mut server = self.wait_until_idle(Kind::Server, id, timeout).await?;
        add_fault(self, &mut server).await?;
        Ok(server)
    }

    /// Brings a server to this power, from wherever an earlier try left it. A shelved one counts as stopped.
    pub async fn switch_power(&self, id: &str, wanted: Power, timeout: Duration) -> Result<()> {
        let (mut rounds, mut failures) = (0, 0);
        loop {
            let server = self.server_at_rest(id, timeout).await?;
            let Some(action) = next_action(&server, wanted)? else { return Ok(()) };
            if rounds == MAX_ROUNDS {
                return Err(unusable(&server).about(format_args!("the cloud accepts `{action}`, but does not do it")));
            }
            match act(self, id, action, Value::Null).await {
                Ok(()) => rounds += 1,
                Err(fault) if matches!(fault.class, Class::Unknown | Class::InUse) && failures < MAX_FAILURES => {
                    failures += 1;
                    self.back_off(failures).await?;
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Reboots a running server gently, and one that has failed by force.
    pub async fn reboot(&self, id: &str, timeout: Duration) -> Result<()> {
        let server = self.server_at_rest(id, timeout).await?;
        let manner = match server.text("status") {
            "ACTIVE" => "SOFT",
            "ERROR" => "HARD",
            status => return Err(Fault::refused(format!("it is not running ({status}); start it instead"))),
        };
        act(self, id, "reboot", json!({"type": manner})).await?;
        let server = self.server_at_rest(id, timeout).await?;
        if server["status"] == "ACTIVE" { Ok(()) } else { Err(unusable(&server)) }
    }

    /// The last `lines` lines of a server's console, or all that the cloud has kept.
    pub async fn console(&self, id: &str, lines: Option<u32>) -> Result<String> {
        let length = lines.map_or(json!({}), |lines| json!({"length": lines}));
        let body = json!({"os-getConsoleOutput": length});
        let reply = self.client.post(Api::Compute, &format!("servers/{id}/action"), &body).await?;
        Ok(reply.text("output").to_owned())
    }
}
