//! Runs the real binary, or services in this process, each test on a database of its own.
//!
//! The logs of a failed test stay under `target/tmp`, and the test prints where.

mod cli;
mod client;
mod database;
mod receiver;
mod runnel;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use self::cli::{Cli, Ran};
pub use self::client::{Client, Reply};
pub use self::database::TestDatabase;
pub use self::receiver::Receiver;
pub use self::runnel::{Process, Runnel};

/// The only hosts that a test's Runnel may connect to: loopback and the lab's guests.
pub const ALLOWED_HOSTS: &str = "127.0.0.0/8,::1,198.18.0.0/16";
/// The password of `admin` and of every user that the harness makes.
pub const PASSWORD: &str = "correct-horse-battery";
/// How long anything may take on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(180);

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "expected `{words}` in:\n{text}");
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// A path in the public corpora, which are not part of the repository. A test that reads them is `#[ignore]`d, and has
/// `corpus` in its name or its module's.
pub fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CORPUS").expect("CORPUS names the folder of the public corpora")).join(path)
}

/// Waits until `probe` gives a value; `what` names the condition if it never does.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let (deadline, mut pause) = (Instant::now() + TIMEOUT, Duration::from_millis(20));
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

/// The text at `key` of a JSON object, such as its `id`.
pub fn text(value: &serde_json::Value, key: &str) -> String {
    value[key].as_str().unwrap_or_else(|| panic!("no text at {key} in {value:#}")).to_owned()
}

/// The binary, with none of the developer's settings. It dies with the thread that starts it, even if that is killed.
pub fn command() -> std::process::Command {
    let mut command = std::process::Command::new("setpriv");
    command.args(["--pdeathsig", "KILL"]).arg(binary()).stdin(std::process::Stdio::null());
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if ["RUNNEL_", "OS_", "XDG_", "DATABASE_URL"].iter().any(|start| upper.starts_with(start))
            || upper.ends_with("_PROXY")
        {
            command.env_remove(name);
        }
    }
    command.env("RUNNEL_ALLOWED_HOSTS", ALLOWED_HOSTS);
    command
}

/// The `runnel` program that is under test.
pub fn binary() -> PathBuf {
    std::env::var_os("CARGO_BIN_EXE_runnel").expect("cargo names the program").into()
}
