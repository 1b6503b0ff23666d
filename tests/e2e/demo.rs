//! `runnel demo`, `runnel sandbox` and the sandbox's guests.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::harness::{Cli, eventually};

/// The command line, with all its temporary files under `folder`.
fn cli(folder: &Path) -> Cli {
    Cli::new(folder).env("TMPDIR", folder.to_str().unwrap())
}

/// Reads standard error up to the line that contains `text`, and then interrupts the process and waits for it.
async fn interrupt_after(mut child: Child, text: &str, meanwhile: impl AsyncFnOnce(&str)) {
    let (mut lines, mut seen) = (BufReader::new(child.stderr.take().unwrap()).lines(), String::new());
    while !seen.contains(text) {
        seen += &lines.next_line().await.unwrap().unwrap_or_else(|| panic!("it ended early:\n{seen}"));
        seen.push('\n');
    }
    meanwhile(&seen).await;
    kill(Pid::from_raw(child.id().unwrap().cast_signed()), Signal::SIGINT).unwrap();
    assert!(child.wait().await.unwrap().success());
}

async fn assert_nothing_is_left(folder: &Path) {
    let files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.is_empty(), "{files:?}");
    // Guests name the folder in their arguments, and Postgres works in it.
    let name = folder.to_str().unwrap();
    let uses_it = |process: &Path| {
        std::fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(folder))
            || std::fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains(name))
    };
    let none_does =
        async || std::fs::read_dir("/proc").unwrap().flatten().all(|entry| !uses_it(&entry.path())).then_some(());
    eventually("the demo's processes are gone", none_does).await;
}

#[tokio::test]
async fn the_demo_shows_its_page_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let ran = cli(folder.path()).run(&["demo", "--once", "--listen", "127.0.0.1:0"]).await;
    assert!(ran.stderr.ends_with("The cloud is empty again.\n"), "{}", ran.stderr);
    assert!(!ran.stderr.to_lowercase().contains("warn"), "{}", ran.stderr);
    let page = ran.ok();
    assert!(page.starts_with("Hello from Runnel!") && page.contains("visit 1, counted on"), "{page}");
    assert_nothing_is_left(folder.path()).await;
}

#[tokio::test]
async fn the_demo_stays_up_until_it_is_interrupted() {
    let folder = tempfile::tempdir().unwrap();
    let demo = cli(folder.path()).command(&["demo", "--listen", "127.0.0.1:0"]).spawn().unwrap();
    interrupt_after(demo, "Ctrl-C stops", async |seen| {
        let address = seen.lines().find_map(|line| line.strip_prefix("The application")).unwrap().trim();
        let page = reqwest::Client::builder().no_proxy().build().unwrap().get(address).send().await.unwrap();
        assert!(page.text().await.unwrap().contains("visit 2"));
    })
    .await;
    assert_nothing_is_left(folder.path()).await;
}

#[tokio::test]
async fn the_demo_names_missing_packages_before_it_starts() {
    let folder = tempfile::tempdir().unwrap();
    let mut demo = tokio::process::Command::new(crate::harness::binary());
    let output = demo.arg("demo").env("PATH", folder.path()).env("TMPDIR", folder.path()).output().await.unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("apt-get install bubblewrap") && message.contains("ansible-core"), "{message}");
    assert_nothing_is_left(folder.path()).await;
}

#[tokio::test]
async fn the_sandbox_writes_credentials_that_work() {
    let folder = tempfile::tempdir().unwrap();
    let earlier = sandbox::Sandbox::start(sandbox::Config::default()).unwrap().clouds_yaml();
    std::fs::write(folder.path().join("clouds.yaml"), earlier).unwrap();
    let arguments = ["sandbox", "--listen", "127.0.0.1:0", "--output", "clouds.yaml", "--quota", "cores=3"];
    interrupt_after(cli(folder.path()).command(&arguments).spawn().unwrap(), "Ctrl-C stops", async |_| {
        let text = std::fs::read_to_string(folder.path().join("clouds.yaml")).unwrap();
        let source = openstack::config::Source { name: "clouds.yaml", text: &text };
        let login = openstack::config::import(source, None, Some("sandbox-demo")).unwrap().login;
        let client = openstack::Client::new(&login, openstack::Options::loopback()).unwrap();
        let limits = client.get(openstack::Api::Compute, "limits").await.unwrap();
        assert_eq!(limits["limits"]["absolute"]["maxTotalCores"], 3);
    })
    .await;
}

#[tokio::test]
async fn the_sandbox_does_not_write_over_real_credentials() {
    let folder = tempfile::tempdir().unwrap();
    let real = "  uni:\n    auth:\n      application_credential_secret: shown-once\n";
    let earlier = sandbox::Sandbox::start(sandbox::Config::default()).unwrap().clouds_yaml();
    for text in [format!("clouds:\n{real}"), format!("{earlier}{real}"), "export OS_PASSWORD=secret\n".into()] {
        std::fs::write(folder.path().join("clouds.yaml"), &text).unwrap();
        let arguments = ["sandbox", "--listen", "127.0.0.1:0", "--output", "clouds.yaml"];
        let message = cli(folder.path()).run(&arguments).await.failed(1);
        assert!(message.contains("clouds.yaml holds more than a sandbox's clouds"), "{message}");
        assert_eq!(std::fs::read_to_string(folder.path().join("clouds.yaml")).unwrap(), text);
    }
}

#[tokio::test]
async fn the_sandbox_refuses_settings_that_make_no_sense() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("--faults", "2", 2, "from 0 to 1"),
        ("--latency", "nan", 2, "seconds"),
        ("--quota", "cpus=1", 1, "no quota `cpus`"),
    ];
    for (option, value, code, reason) in cases {
        let message = cli(folder.path()).run(&["sandbox", "--listen", "127.0.0.1:0", option, value]).await.failed(code);
        assert!(message.contains(reason), "{message}");
    }
}
