//! Runs the command line.

use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::TIMEOUT;

/// The command line, with a working and home directory of its own.
#[derive(Clone)]
pub struct Cli {
    home: PathBuf,
    environment: Vec<(String, String)>,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub arguments: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Cli {
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self { home: home.into(), environment: Vec::new() }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The command, for a test that starts or interrupts it itself.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::from(super::command());
        command.args(arguments).current_dir(&self.home).env("HOME", &self.home).envs(self.environment.iter().cloned());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with_input(arguments, "").await
    }

    pub async fn run_with_input(&self, arguments: &[&str], input: &str) -> Ran {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        // A command is free to exit without reading.
        child.stdin.take().unwrap().write_all(input.as_bytes()).await.ok();
        let arguments = arguments.join(" ");
        let ended = tokio::time::timeout(TIMEOUT * 3, child.wait_with_output()).await;
        let output = ended.unwrap_or_else(|_| panic!("runnel {arguments} did not end")).unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { arguments, code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    /// The standard output of a success.
    #[track_caller]
    pub fn ok(self) -> String {
        self.expect(0).stdout
    }

    /// The JSON that a success printed.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// The standard error of a command that exited with `code`.
    #[track_caller]
    pub fn failed(self, code: i32) -> String {
        self.expect(code).stderr
    }

    #[track_caller]
    fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "runnel {}\n{}\n{}", self.arguments, self.stdout, self.stderr);
        self
    }
}
