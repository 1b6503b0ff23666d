//! The data directory: the private Postgres, the master key, and backups.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sandbox::Sandbox;
use serde_json::json;
use service::postgres::PrivatePostgres;

use crate::harness::{Cli, Client, PASSWORD, Process, Runnel, eventually, repository, text};

/// A data directory with a private Postgres, which is stopped in the end even if its server was killed.
struct DataDir {
    path: PathBuf,
    root: tempfile::TempDir,
}

impl DataDir {
    /// It lies in a directory that only we can enter, and its path is too long for a socket.
    fn create() -> Self {
        let root = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir().unwrap();
        Self { path: root.path().join("a long name ".repeat(10)).join("data"), root }
    }

    fn server(&self, serves: &str) -> Process {
        let log = self.root.path().join(format!("{serves}.log"));
        Process::new(serves, log, &[("RUNNEL_DATA_DIR", self.path.to_str().unwrap())])
    }

    /// It names the directory by a relative path.
    fn cli(&self) -> Cli {
        Cli::new(self.root.path()).env("RUNNEL_DATA_DIR", self.path.strip_prefix(&self.root).unwrap().to_str().unwrap())
    }

    fn postgres_pid(&self) -> Option<i32> {
        std::fs::read_to_string(self.path.join("postgres/data/postmaster.pid")).ok()?.lines().next()?.parse().ok()
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        if self.postgres_pid().is_some() {
            drop(PrivatePostgres::start(&self.path, &[]));
        }
    }
}

/// The command line of an operator on the machine of `runnel`.
fn operator(runnel: &Runnel) -> Cli {
    let directory = runnel.database.path("");
    Cli::new(&directory).env("RUNNEL_DATA_DIR", directory.to_str().unwrap()).env("DATABASE_URL", &runnel.database.url())
}

/// Stores a secret, and returns the path that reads it and what that gives.
async fn store_secret(user: &Client) -> (String, serde_json::Value) {
    let path = format!("/v1/key-pairs/{}/private-key", user.create("/v1/key-pairs", json!({"name": "door"})).await);
    let secret = user.get(&path).await.ok();
    (path, secret)
}

fn mode(path: impl AsRef<Path>) -> u32 {
    path.as_ref().metadata().unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn the_private_postgres_outlives_a_kill_and_stops_with_its_last_user() {
    let data = DataDir::create();
    let mut server = data.server("all");
    server.settings.retain(|(name, _)| name != "RUNNEL_ADMIN_PASSWORD");
    server.start().await;
    let password = std::fs::read_to_string(data.path.join("admin-password")).unwrap().trim().to_owned();
    assert_eq!(mode(data.path.join("admin-password")), 0o600);
    let admin = server.log_in("admin", &password).await;
    let (path, secret) = store_secret(&admin).await;
    assert_eq!((mode(&data.path), mode(data.path.join("master.key"))), (0o700, 0o600));

    let postgres = data.postgres_pid().unwrap();
    server.restart().await;
    assert_eq!(data.postgres_pid(), Some(postgres));
    assert_eq!(admin.get(&path).await.ok(), secret);
    assert_eq!(server.log().matches(&password).count(), 0);

    kill(Pid::from_raw(postgres), Signal::SIGKILL).unwrap();
    eventually("Postgres is started again", async || data.postgres_pid().filter(|&pid| pid != postgres)).await;
    eventually("it answers", async || (admin.get(&path).await.body == secret).then_some(())).await;

    let mut second = data.server("provisioner");
    second.start().await;
    assert!(server.stop().await.success());
    assert_eq!(admin.at(&second.url).get(&path).await.ok(), secret);
    assert!(second.stop().await.success());
    assert_eq!(data.postgres_pid(), None);
}

#[tokio::test]
async fn a_missing_or_wrong_master_key_is_refused_at_start() {
    let mut runnel = Runnel::start().await;
    let (file, server) = (runnel.database.path("master.key"), &mut runnel.processes[0]);
    let key = std::fs::read(&file).unwrap();
    server.kill();
    std::fs::remove_file(&file).unwrap();
    assert!(server.try_start().await.unwrap_err().contains("master.key is missing"));
    assert!(!file.exists());
    for (contents, complaint) in [("ab".repeat(32), "wrong master key"), ("hello".into(), "is not a master key")] {
        std::fs::write(&file, contents).unwrap();
        assert!(server.try_start().await.unwrap_err().contains(complaint));
    }
    std::fs::write(&file, key).unwrap();
    server.start().await;
}

#[tokio::test]
async fn after_a_rotation_only_the_new_key_opens_the_secrets() {
    let mut runnel = Runnel::start().await;
    let (path, secret) = store_secret(&runnel.admin).await;
    let script =
        runnel.admin.with_token(&text(&runnel.admin.post("/v1/api-tokens", json!({"name": "ci"})).await.ok(), "token"));
    let (cli, file) = (operator(&runnel), runnel.database.path("master.key"));
    let old_key = std::fs::read_to_string(&file).unwrap();
    assert!(cli.run(&["rotate-key"]).await.failed(1).contains("stop every Runnel server"));

    let server = &mut runnel.processes[0];
    server.stop().await;
    assert_eq!(cli.run(&["rotate-key", "--json"]).await.json()["values"], 2);
    assert!(!std::fs::read_to_string(&file).unwrap().contains(old_key.trim()));
    server.start().await;
    assert_eq!(script.get(&path).await.ok(), secret);
    runnel.admin.get("/v1/me").await.refused(401);

    server.kill();
    std::fs::write(&file, old_key).unwrap();
    assert!(server.try_start().await.unwrap_err().contains("wrong master key"));
    assert!(cli.run(&["backup", "useless.tar"]).await.failed(1).contains("wrong master key"));
}

#[tokio::test]
async fn backup_and_restore_overwrite_nothing() {
    let runnel = Runnel::start().await;
    let cli = operator(&runnel);
    cli.run(&["backup", "runnel.tar"]).await.ok();
    let backup = runnel.database.path("runnel.tar");
    assert_eq!(mode(&backup), 0o600);
    assert!(cli.run(&["backup", "runnel.tar"]).await.failed(1).contains("exists already"));
    assert!(cli.run(&["restore", "runnel.tar"]).await.failed(1).contains("not empty"));

    let (data, whole) = (DataDir::create(), std::fs::read(backup).unwrap());
    assert!(data.cli().run(&["backup", "x.tar"]).await.failed(1).contains("holds no Runnel database"));
    for damaged in [&whole[..whole.len() / 2], &whole[..1024], b"hello", &[7; 2048]] {
        let file = runnel.write("damaged.tar", damaged);
        assert!(data.cli().run(&["restore", &file]).await.failed(1).contains("cannot read the backup"));
    }
    assert!(!data.path.exists());
}

#[tokio::test]
async fn the_operator_can_reset_a_password() {
    let runnel = Runnel::start().await;
    let password = operator(&runnel).run(&["reset-password", "admin"]).await.ok();
    runnel.admin.get("/v1/me").await.refused(401);
    runnel.admin.post("/v1/tokens", json!({"username": "admin", "password": PASSWORD})).await.refused(401);
    runnel.processes[0].log_in("admin", password.trim()).await;
    assert!(operator(&runnel).run(&["reset-password", "nobody"]).await.failed(1).contains("no user nobody"));
}

#[tokio::test]
async fn a_restored_backup_can_log_in_to_an_earlier_provision_and_destroy_it() {
    let sandbox = Sandbox::start(sandbox::Config { guests: true, ..sandbox::Config::default() }).unwrap();
    let (old, new) = (DataDir::create(), DataDir::create());
    let log_in = async |server: &Process| {
        let admin = server.log_in("admin", PASSWORD).await;
        old.cli().env("RUNNEL_URL", &server.url).env("RUNNEL_TOKEN", admin.token())
    };
    let mut server = old.server("all");
    server.start().await;
    let (cli, backup) = (log_in(&server).await, old.root.path().join("runnel.tar"));
    std::fs::write(old.root.path().join("clouds.yaml"), sandbox.clouds_yaml()).unwrap();
    cli.run(&["cloud", "add", "uni", "--from", "clouds.yaml", "--entry", "sandbox-demo"]).await.ok();
    let template = repository("examples/three-machines/template.yaml");
    cli.run(&["apply", "trio", template.to_str().unwrap(), "--yes"]).await.ok();
    cli.run(&["ssh", "trio", "web", "--", "echo before >note"]).await.ok();
    let login = server.log_in("admin", PASSWORD).await;
    let token = login.post("/v1/api-tokens", json!({"name": "leaked"})).await.ok();
    cli.run(&["backup", "runnel.tar"]).await.ok();
    login.delete(&format!("/v1/api-tokens/{}", text(&token, "id"))).await.ok();
    login.delete("/v1/tokens/current").await.ok();
    server.stop().await;
    std::fs::remove_dir_all(&old.path).unwrap();

    new.cli().run(&["restore", backup.to_str().unwrap()]).await.ok();
    assert_eq!(new.postgres_pid(), None);
    let mut server = new.server("all");
    server.start().await;
    for revoked in [login.with_token(&text(&token, "token")), login] {
        revoked.at(&server.url).get("/v1/me").await.refused(401);
    }
    let cli = log_in(&server).await;
    assert_eq!(cli.run(&["ssh", "trio", "web", "--", "cat note"]).await.ok(), "before\n");
    cli.run(&["destroy", "trio", "--yes"]).await.ok();
    assert_eq!(sandbox.inventory().iter().map(|item| &item.name).collect::<Vec<_>>(), [""; 0]);
}
