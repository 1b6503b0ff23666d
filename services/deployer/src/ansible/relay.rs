//! A playbook's only way out: a socket on which the deployer runs commands on the provision's machines.
//!
//! `plugins/connection.py` is the other end, and describes the protocol.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::Deserialize;
use shared_models::DeployParameter;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::version::{Version, mismatch};
use super::{Play, fetched};
use crate::run::{Run, is_ours};
use crate::ssh::{Ending, Program, Session, Stream, Work};

const REQUEST_LIMIT: u64 = 1 << 20;
const REQUESTS_AT_ONCE: usize = 128;

#[derive(Deserialize)]
struct Request {
    machine: Option<String>,
    address: Option<String>,
    user: Option<String>,
    /// Absent in a request to log in anew.
    command: Option<String>,
    /// Set in a request to keep a fetched file under this path.
    keep: Option<String>,
}

pub struct Relay<'a> {
    run: &'a Run<'a>,
    play: &'a Play<'a>,
    work: &'a Work,
    /// The play's machines. This set and the next two hold names.
    targets: HashSet<&'a str>,
    /// Where a command of an earlier run may still be going on.
    interrupted: HashSet<&'a str>,
    touched: Mutex<HashSet<&'a str>>,
}

impl<'a> Relay<'a> {
    pub fn new(run: &'a Run<'a>, play: &'a Play<'a>, work: &'a Work, interrupted: Vec<&'a DeployParameter>) -> Self {
        let targets = play.targets.iter().map(|machine| machine.name.as_str()).collect();
        let interrupted = interrupted.into_iter().map(|machine| machine.name.as_str()).collect();
        Self { run, play, work, targets, interrupted, touched: Mutex::default() }
    }

    /// The machines on which the playbook may have something running.
    pub fn touched(&self) -> Vec<&'a DeployParameter> {
        let touched = self.touched.lock().unwrap_or_else(PoisonError::into_inner);
        let is_touched = |machine: &&DeployParameter| {
            touched.contains(machine.name.as_str()) || self.interrupted.contains(machine.name.as_str())
        };
        self.run.fleet.machines().iter().filter(is_touched).collect()
    }

    /// Answers requests until it is dropped, or Runnel itself fails.
    pub async fn serve(&self, listener: UnixListener) -> anyhow::Error {
        let mut requests = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if requests.len() < REQUESTS_AT_ONCE => match accepted {
                    Ok((stream, _)) => requests.push(self.answer(stream)),
                    Err(error) => return error.into(),
                },
                Some(answered) = requests.next() => if let Err(error) = answered {
                    return error;
                },
            }
        }
    }

    async fn answer(&self, stream: UnixStream) -> anyhow::Result<()> {
        let (input, mut output) = stream.into_split();
        let last = match self.carry_out(BufReader::new(input), &mut output).await {
            Ok(status) => frame(b'x', status.to_string().as_bytes()),
            Err(error) if is_ours(&error) => return Err(error),
            Err(error) => frame(b'u', format!("{error:#}").as_bytes()),
        };
        // Ansible hangs up on a task that it has timed out.
        let _ = output.write_all(&last).await;
        Ok(())
    }

    async fn carry_out(
        &self,
        mut input: BufReader<impl AsyncRead + Unpin>,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> anyhow::Result<i32> {
        let mut line = Vec::new();
        (&mut input).take(REQUEST_LIMIT).read_until(b'\n', &mut line).await?;
        let request: Request = serde_json::from_slice(&line)?;
        if let Some(path) = &request.keep {
            return fetched::keep(self.run, path, input).await.map(|()| 0);
        }
        let machine = find(self.run.fleet.machines(), &request)?;
        let Some(command) = &request.command else {
            self.run.fleet.reset(machine);
            return Ok(0);
        };
        let mut session = self.run.reach(machine).await?;
        if self.touch(machine) {
            if self.targets.contains(machine.name.as_str()) {
                self.run.begin(machine, self.play.step).await?;
            }
            if self.interrupted.contains(machine.name.as_str()) {
                self.work.outlast(&session).await;
            }
            self.check_python(machine, &session).await?;
        }
        if request.user.is_some() && request.user != machine.user {
            session = self.run.fleet.attempt(machine, request.user.as_deref()).await?;
        }
        let framed = |stream, data: &[u8]| frame(if stream == Stream::Out { b'o' } else { b'e' }, data);
        match self.work.run(&session, command, input, output, framed).await {
            Ending::Exited(status) => Ok(status),
            Ending::Signalled(_) => Ok(137),
            Ending::NotStarted(reason) => anyhow::bail!(reason),
            Ending::Lost => anyhow::bail!("the connection broke"),
        }
    }

    /// Warns, before any task runs on `machine`, if this Ansible cannot work with its Python.
    async fn check_python(&self, machine: &DeployParameter, session: &Session) -> anyhow::Result<()> {
        // A machine with no Python can still run `raw` tasks, such as one that installs it.
        let printed = session.query(&Program::new("python3 --version")).await.unwrap_or_default();
        let ansible = self.run.launcher().await?.version;
        match Version::read(&printed).and_then(|python| mismatch(ansible, python, &machine.node)) {
            Some(warning) => self.run.warn(&warning).await,
            None => Ok(()),
        }
    }

    /// Whether this is the first command for `machine`.
    fn touch(&self, machine: &'a DeployParameter) -> bool {
        self.touched.lock().unwrap_or_else(PoisonError::into_inner).insert(machine.name.as_str())
    }
}

/// The machine that a request means. An address only chooses among the provision's own; it is never dialled.
fn find<'a>(machines: &'a [DeployParameter], request: &Request) -> anyhow::Result<&'a DeployParameter> {
    let has_address = |machine: &&DeployParameter| {
        let mut addresses = machine.fixed_addresses.iter().chain(&machine.address).chain(&machine.floating_address);
        addresses.any(|address| request.address.as_ref() == Some(address))
    };
    let found = match &request.machine {
        Some(name) => machines.iter().find(|machine| machine.name == *name),
        None => machines.iter().find(has_address),
    };
    let wanted = request.machine.as_ref().or(request.address.as_ref()).map_or("it", String::as_str);
    found.with_context(|| format!("{wanted} is not a machine of this provision, and a playbook reaches no other"))
}

fn frame(kind: u8, data: &[u8]) -> Vec<u8> {
    [&[kind][..], &(data.len() as u32).to_be_bytes(), data].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::machine;

    #[test]
    fn only_the_provisions_machines_are_found() {
        let machines = [machine("web")];
        let name_of = |machine: Option<&str>, address: &str| {
            let request = Request {
                machine: machine.map(Into::into),
                address: Some(address.into()),
                user: None,
                command: None,
                keep: None,
            };
            find(&machines, &request).ok().map(|machine| machine.name.as_str())
        };
        assert_eq!(name_of(Some("web"), "127.0.0.2"), Some("web"));
        assert_eq!(name_of(None, "127.0.0.1"), Some("web"));
        assert_eq!(name_of(None, "127.0.0.2"), None);
        assert_eq!(name_of(Some("db"), "127.0.0.1"), None);
    }
}
