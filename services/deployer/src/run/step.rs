//! One script on one machine: run, timed, ended and recorded.

use std::time::Duration;

use anyhow::bail;
use shared_models::{DeployParameter, StepState};

use super::{Report, Run, is_ours};
use crate::mask::Capture;
use crate::ssh::{Ending, Program, Session, Stream, Work};

/// The most that is kept of each of a step's two outputs.
pub const OUTPUT_LIMIT: usize = 256 << 10;

pub struct Step {
    name: String,
    program: Program,
    timeout: Duration,
    repeatable: bool,
}

impl Step {
    /// A user's script. If the deployer dies while it runs, its outcome is unknown and it is not started again.
    pub fn once(name: &str, program: Program, timeout: Duration) -> Self {
        Self { name: name.to_owned(), program, timeout, repeatable: false }
    }

    /// A script that may run twice.
    pub fn repeatable(name: &str, program: Program, timeout: Duration) -> Self {
        Self { repeatable: true, ..Self::once(name, program, timeout) }
    }
}

impl Run<'_> {
    /// Runs `step` on `machine`, and fails unless it succeeds.
    pub async fn execute(&self, machine: &DeployParameter, step: Step) -> anyhow::Result<()> {
        let work = Work::of(&(self.id, &machine.machine_id, &step.name));
        let earlier = self.earlier(machine, &step.name).await?;
        let interrupted = earlier.as_ref().is_some_and(|earlier| earlier.state == StepState::Running);
        if interrupted && self.stop.is_cancelled() {
            let report = self.end(machine, &work, StepState::Cancelled, "was cancelled").await;
            return self.conclude(machine, &step.name, report).await;
        }
        match earlier.filter(|_| !step.repeatable) {
            Some(_) if interrupted => {
                let reason = "has an unknown outcome: the deployer stopped while it ran. It may still be running, \
                              and is not started again by itself";
                return self.conclude(machine, &step.name, Report::ended(StepState::Unknown, reason)).await;
            }
            Some(earlier) if earlier.state == StepState::Succeeded => return Ok(()),
            Some(earlier) => bail!("{}: {} {}", machine.name, step.name, earlier.error.unwrap_or_default()),
            None => {}
        }
        let reached = self.reach(machine).await;
        let _unbroken = if step.repeatable { None } else { Some(self.job.delay_stop().await) };
        let report = match reached {
            Ok(session) => {
                self.begin(machine, &step.name).await?;
                self.watch(machine, &session, &step, &work, interrupted).await
            }
            Err(error) if is_ours(&error) => return Err(error),
            Err(error) => self.not_reached(&error),
        };
        self.conclude(machine, &step.name, report).await
    }

    /// Whether `machine` can be logged in to. If not, `step` is recorded as not started, with a warning.
    pub async fn reach_or_warn(&self, machine: &DeployParameter, step: &str) -> anyhow::Result<bool> {
        match self.reach(machine).await {
            Ok(_) => Ok(true),
            Err(error) if is_ours(&error) || self.stop.is_cancelled() => Err(error),
            Err(error) => {
                self.tolerate(self.conclude(machine, step, self.not_reached(&error)).await).await?;
                Ok(false)
            }
        }
    }

    fn not_reached(&self, error: &anyhow::Error) -> Report {
        if self.stop.is_cancelled() && self.halted() != Some(error.to_string()) {
            return Report::ended(StepState::Cancelled, "was not started");
        }
        Report::ended(StepState::Unreachable, format!("was not started, as the machine is unreachable: {error:#}"))
    }

    async fn watch(
        &self,
        machine: &DeployParameter,
        session: &Session,
        step: &Step,
        work: &Work,
        interrupted: bool,
    ) -> Report {
        let (mut stdout, mut stderr) = (Capture::new(OUTPUT_LIMIT), Capture::new(OUTPUT_LIMIT));
        let keep = |stream, bytes: &[u8]| if stream == Stream::Out { stdout.push(bytes) } else { stderr.push(bytes) };
        let running = async {
            if interrupted {
                work.outlast(session).await;
            }
            work.observe(session, &step.program.command(), step.program.input().as_bytes(), keep).await
        };
        let ending = self.stop.run_until_cancelled(tokio::time::timeout(step.timeout, running)).await;
        let truncated = stdout.is_truncated() || stderr.is_truncated();
        let (stdout, stderr) = (stdout.text(&self.mask), stderr.text(&self.mask));
        let report = match ending {
            Some(Ok(Ending::Exited(0))) => Report { exit_status: Some(0), ..Report::succeeded("") },
            Some(Ok(Ending::Exited(status))) => {
                let last =
                    stderr.trim().lines().last().map(|line| format!(": {}", &line[..line.floor_char_boundary(400)]));
                let error = format!("exited with status {status}{}", last.unwrap_or_default());
                Report { exit_status: Some(status), ..Report::ended(StepState::Failed, error) }
            }
            Some(Ok(Ending::Signalled(signal))) => Report::ended(StepState::Failed, format!("was ended by {signal}")),
            Some(Ok(Ending::NotStarted(reason))) => self.not_reached(&anyhow::anyhow!(reason)),
            Some(Ok(Ending::Lost)) => {
                Report::ended(StepState::Unknown, "has an unknown outcome: the connection broke while it ran")
            }
            Some(Err(_)) => {
                let reason = format!("did not finish in {} s", step.timeout.as_secs());
                self.end(machine, work, StepState::TimedOut, &reason).await
            }
            None => self.end(machine, work, StepState::Cancelled, "was cancelled").await,
        };
        Report { stdout, stderr, truncated, ..report }
    }

    /// Ends `work` on the machine. The report has `state` only if that is confirmed.
    pub async fn end(&self, machine: &DeployParameter, work: &Work, state: StepState, reason: &str) -> Report {
        match self.fleet.attempt(machine, None).await {
            Ok(session) if work.end(&session).await => Report::ended(state, reason),
            _ => {
                Report::ended(StepState::Unknown, format!("{reason}, but could not be ended: it may still be running"))
            }
        }
    }
}
