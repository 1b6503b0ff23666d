//! Waiting until a machine is ready for work.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use client::{Client, provisioner};
use shared_models::{DeployParameter, EventStatus, OperationKind};
use tokio::time::timeout;

use super::{Run, all, is_ours};
use crate::ssh::{Ending, Program, Session, SshError, Stream, Work, pins};

const CLOUD_INIT_TIMEOUT: Duration = Duration::from_secs(1800);

/// Prints what went wrong in cloud-init, once that has finished. A machine that does not boot with it has no folder.
const AWAIT_CLOUD_INIT: &str = r#"
[ -d /run/cloud-init ] && command -v cloud-init >/dev/null || exit 0
if [ ! -e /run/cloud-init/result.json ]; then
  echo waiting >&2
  if sudo -n true; then sudo -n cloud-init status --wait; else cloud-init status --wait; fi >/dev/null 2>&1
fi
cat /run/cloud-init/result.json 2>/dev/null || true
"#;

impl Run<'_> {
    /// Stops the deployment before it does anything if one of these machines shows another key than its pinned one.
    pub async fn check_host_keys(&self, machines: &[&DeployParameter]) -> anyhow::Result<()> {
        let checks = all(machines.iter().map(|machine| self.check_host_key(machine)));
        self.stop.run_until_cancelled(checks).await.transpose()?;
        self.halted().map_or(Ok(()), |reason| bail!(reason))
    }

    async fn check_host_key(&self, machine: &DeployParameter) -> anyhow::Result<()> {
        if self.fleet.pin_of(&machine.machine_id).await?.is_some()
            && let Err(error) = self.fleet.attempt(machine, None).await
        {
            if is_ours(&error) {
                return Err(error);
            }
            self.halt_on_changed_key(&error);
        }
        Ok(())
    }

    fn halt_on_changed_key(&self, error: &anyhow::Error) {
        // A drain goes on with the other machines.
        if matches!(error.downcast_ref(), Some(SshError::KeyChanged { .. }))
            && self.job.operation.kind != OperationKind::Drain
        {
            self.halted.get_or_init(|| error.to_string());
            self.stop.cancel();
        }
    }

    /// A connection to `machine`, once SSH answers and cloud-init has finished.
    pub async fn reach(&self, machine: &DeployParameter) -> anyhow::Result<Arc<Session>> {
        let mut rebooted = false;
        let ready = async {
            let waiting =
                |reason: &str| self.tell(&machine.name, EventStatus::Info, &format!("waiting for SSH ({reason})"));
            loop {
                let session = self.fleet.wait_for(machine, waiting).await;
                if session.as_ref().is_err_and(|error| matches!(error.downcast_ref(), Some(SshError::Unreachable(_)))) {
                    self.tell_console(machine).await;
                }
                let session = session.inspect_err(|error| self.halt_on_changed_key(error))?;
                match self.booted[&machine.machine_id]
                    .get_or_try_init(|| self.await_cloud_init(machine, &session))
                    .await
                {
                    // cloud-init may reboot a machine as its last act.
                    Err(_) if session.is_closed() && !std::mem::replace(&mut rebooted, true) => {}
                    booted => return booted.map(|()| session),
                }
            }
        };
        self.stop.run_until_cancelled(ready).await.context("the deployment was stopped")?
    }

    /// Tells the end of the console of a machine whose SSH did not answer, once, if the cloud gives it in time.
    async fn tell_console(&self, machine: &DeployParameter) {
        let provision = &self.fleet.access.provision;
        let has_console = machine.server_id.is_some() && provision.asleep(&machine.name).is_none();
        if !has_console || !self.consoles_told.lock().await.insert(machine.machine_id.clone()) {
            return;
        }
        let (peers, call) = (self.job.peers(), provisioner::console(provision.object.id, &machine.name));
        let read = timeout(Duration::from_secs(10), peers.call(call.with("lines", 20)));
        if let Ok(Ok(console)) = read.await
            && !console.log.trim().is_empty()
        {
            let message = format!("the end of its console:\n{}", console.log.trim_end());
            self.tell(&machine.name, EventStatus::Warning, &message);
        }
    }

    /// The output of a script that only looks.
    pub async fn query(&self, machine: &DeployParameter, program: &Program) -> anyhow::Result<String> {
        let answer = async { self.reach(machine).await?.query(program).await };
        answer.await.with_context(|| machine.name.clone())
    }

    async fn await_cloud_init(&self, machine: &DeployParameter, session: &Session) -> anyhow::Result<()> {
        if self.fleet.pin_of(&machine.machine_id).await?.is_some_and(|pin| pin.booted) {
            return Ok(());
        }
        let (mut result, mut told) = (Vec::new(), false);
        let observe = |stream, bytes: &[u8]| match stream {
            Stream::Out => result.extend(bytes.iter().take(65536 - result.len())),
            Stream::Err if std::mem::replace(&mut told, true) => {}
            Stream::Err => self.tell(&machine.name, EventStatus::Info, "waiting for cloud-init"),
        };
        let work = Work::of(&(self.id, "cloud-init"));
        match timeout(CLOUD_INIT_TIMEOUT, work.observe(session, "sh", AWAIT_CLOUD_INIT.as_bytes(), observe)).await {
            Ok(Ending::Exited(0)) => {}
            Ok(Ending::NotStarted(reason)) => bail!(reason),
            Ok(Ending::Lost) => bail!("the connection broke while cloud-init ran"),
            // Images answer a login as the wrong user with a line that names the right one.
            Ok(_) => bail!("it does not run commands: {}", String::from_utf8_lossy(&result).trim()),
            Err(_) => bail!("cloud-init has not finished in {} s", CLOUD_INIT_TIMEOUT.as_secs()),
        }
        let result: serde_json::Value = serde_json::from_slice(&result).unwrap_or_default();
        if result["v1"]["errors"].as_array().is_some_and(|errors| !errors.is_empty()) {
            self.warn(&format!("cloud-init reported errors on {}: {}", machine.name, result["v1"]["errors"])).await?;
        }
        Ok(pins::mark_booted(&self.job.core.db, self.provision_id(), &machine.machine_id).await?)
    }
}
