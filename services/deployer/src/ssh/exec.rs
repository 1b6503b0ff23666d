//! Commands on a machine, and how to end them.

use std::time::Duration;

use anyhow::{Context, bail};
use russh::ChannelMsg;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Program, Session, quote};
use crate::digest;

/// After a command has exited, a daemon that it started may hold its output open for good. The output counts as
/// complete after this much silence, or after five times as long.
const LINGER: Duration = Duration::from_secs(2);
const KILL_TIMEOUT: Duration = Duration::from_secs(30);
const QUERY_TIMEOUT: Duration = Duration::from_secs(90);
const QUERY_LIMIT: usize = 32 << 20;

/// One of a command's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// How a command ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(String),
    NotStarted(String),
    /// The connection broke while it ran.
    Lost,
}

/// Marks the commands that belong together, so that they can be found and ended on the machine.
#[derive(Debug, Clone)]
pub struct Work(String);

impl Work {
    /// The same `identity` gives the same mark, so a deployer can find what another one started.
    pub fn of(identity: &impl serde::Serialize) -> Self {
        Self(digest(identity))
    }

    /// Waits until no command of this work is running.
    pub async fn outlast(&self, session: &Session) {
        let wait = format!("while grep -qs 'runnel-work[-]{}' /proc/[0-9]*/cmdline; do echo; sleep 1; done", self.0);
        let _turn = session.turn().await;
        exchange(session, "sh", wait.as_bytes(), &mut tokio::io::sink(), |_, _| Vec::new()).await;
    }

    /// Runs `command` in the login shell. Output goes to `sink`, each piece as `frame` wraps it.
    pub async fn run(
        &self,
        session: &Session,
        command: &str,
        input: impl AsyncRead + Unpin,
        sink: &mut (impl AsyncWrite + Unpin),
        frame: impl FnMut(Stream, &[u8]) -> Vec<u8>,
    ) -> Ending {
        let _turn = session.turn().await;
        // `exit` keeps the marked shell alive as the leader of the command's session.
        let marked =
            format!(r#"exec sh -c '"${{SHELL:-sh}}" -c "$1"; exit' runnel-work-{} {}"#, self.0, quote(command));
        exchange(session, &marked, input, sink, frame).await
    }

    /// Runs `command` and hands each piece of its output to `observe`.
    pub async fn observe(
        &self,
        session: &Session,
        command: &str,
        input: &[u8],
        mut observe: impl FnMut(Stream, &[u8]),
    ) -> Ending {
        let frame = |stream, bytes: &[u8]| {
            observe(stream, bytes);
            Vec::new()
        };
        self.run(session, command, input, &mut tokio::io::sink(), frame).await
    }

    /// Ends every command of this work and all that they started. False if that could not be confirmed.
    pub async fn end(&self, session: &Session) -> bool {
        let script = format!("work={}\n{}", self.0, include_str!("end-work.sh"));
        let command = "sh -c 'if sudo -n true 2>/dev/null; then exec sudo -n sh; else exec sh; fi'";
        let mut sink = tokio::io::sink();
        let ending = exchange(session, command, script.as_bytes(), &mut sink, |_, _| Vec::new());
        timeout(KILL_TIMEOUT, ending).await == Ok(Ending::Exited(0))
    }
}

impl Session {
    /// The output of a short script that only looks. Nothing of it is recorded or masked.
    pub async fn query(&self, program: &Program) -> anyhow::Result<String> {
        let (mut stdout, mut stderr, mut too_long) = (Vec::new(), Vec::new(), false);
        let keep = |stream, bytes: &[u8]| {
            let kept = if stream == Stream::Out { &mut stdout } else { &mut stderr };
            too_long |= kept.len() > QUERY_LIMIT;
            kept.extend(if too_long { &[] } else { bytes });
        };
        let (work, command, input) = (Work::of(&uuid::Uuid::new_v4()), program.command(), program.input());
        let Ok(ending) = timeout(QUERY_TIMEOUT, work.observe(self, &command, input.as_bytes(), keep)).await else {
            work.end(self).await;
            bail!("it gave no answer in {} s", QUERY_TIMEOUT.as_secs());
        };
        match ending {
            Ending::Exited(0) if too_long => bail!("its answer is longer than {QUERY_LIMIT} bytes"),
            Ending::Exited(0) => String::from_utf8(stdout).context("its answer is not text"),
            Ending::NotStarted(reason) => bail!("{reason}"),
            Ending::Lost => bail!("the connection broke"),
            _ => bail!("{}", String::from_utf8_lossy(&stderr).trim().lines().last().unwrap_or("a command failed")),
        }
    }
}

async fn exchange(
    session: &Session,
    command: &str,
    input: impl AsyncRead + Unpin,
    sink: &mut (impl AsyncWrite + Unpin),
    mut frame: impl FnMut(Stream, &[u8]) -> Vec<u8>,
) -> Ending {
    let (mut reader, writer) = match session.channel().await {
        Ok(channel) => channel.split(),
        Err(error) => return Ending::NotStarted(format!("it would not open a session: {error}")),
    };
    if let Err(error) = writer.exec(true, command).await {
        return Ending::NotStarted(format!("the connection broke: {error}"));
    }
    let feed = async {
        // A command need not read its input, so only its ending tells how it went.
        let _ = writer.data(input).await;
        let _ = writer.eof().await;
        std::future::pending().await
    };
    let collect = async {
        let mut ended: Option<(Ending, Instant)> = None;
        loop {
            let message = match &ended {
                None => reader.wait().await,
                Some((_, at)) => {
                    timeout_at((Instant::now() + LINGER).min(*at + LINGER * 5), reader.wait()).await.unwrap_or(None)
                }
            };
            let piece = match message {
                Some(ChannelMsg::Data { data }) => frame(Stream::Out, &data),
                Some(ChannelMsg::ExtendedData { data, .. }) => frame(Stream::Err, &data),
                Some(ChannelMsg::ExitStatus { exit_status }) => {
                    ended = Some((Ending::Exited(exit_status.cast_signed()), Instant::now()));
                    continue;
                }
                Some(ChannelMsg::ExitSignal { signal_name, .. }) => {
                    ended = Some((Ending::Signalled(format!("{signal_name:?}")), Instant::now()));
                    continue;
                }
                Some(ChannelMsg::Failure) => return Ending::NotStarted("it refused to run a command".into()),
                Some(ChannelMsg::Close) | None => return ended.map_or(Ending::Lost, |(ending, _)| ending),
                Some(_) => continue,
            };
            if sink.write_all(&piece).await.is_err() {
                return Ending::Lost;
            }
        }
    };
    let ending = tokio::select! { ending = collect => ending, never = feed => never };
    // Output that nobody reads would hold up the whole connection.
    drop(reader);
    let _ = writer.close().await;
    ending
}
