//! The real server, as one process or as four.

use std::fs::File;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::{Child, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use service::ServiceName;

use super::{Cli, Client, PASSWORD, TestDatabase, eventually};

/// One `runnel serve`. It is killed when dropped.
pub struct Process {
    pub url: String,
    /// What it serves: `all` or a service's name.
    pub serves: String,
    /// Its environment, which a restart reads again.
    pub settings: Vec<(String, String)>,
    log: PathBuf,
    child: Option<Child>,
}

impl Process {
    /// A server that is yet to be started. It takes a loopback address of its own, which a restart keeps.
    pub fn new(serves: &str, log: PathBuf, settings: &[(&str, &str)]) -> Self {
        let [a, b, c, ..] = uuid::Uuid::new_v4().into_bytes();
        let address = format!("{}:18080", Ipv4Addr::new(127, a.clamp(1, 254), b, c));
        let mut process = Self {
            url: format!("http://{address}"),
            serves: serves.to_owned(),
            settings: Vec::new(),
            log,
            child: None,
        };
        process.set(&[("RUNNEL_LISTEN", &address), ("RUNNEL_ADMIN_PASSWORD", PASSWORD)]);
        process.set(settings);
        process
    }

    /// Changes settings for the next start.
    pub fn set(&mut self, settings: &[(&str, &str)]) {
        self.settings.extend(settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
    }

    /// Starts it and waits until it serves, or gives back its log if it exits instead.
    pub async fn try_start(&mut self) -> Result<(), String> {
        assert!(self.child.is_none(), "the {} is running already", self.serves);
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        let (path, earlier) = (self.log.clone(), self.log().len());
        let mut command = super::command();
        command.args(["serve", &self.serves]).envs(self.settings.iter().cloned());
        let child = self.child.insert(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        let started = eventually("the server listens", async || {
            let has_exited = child.try_wait().unwrap().is_some();
            let news = std::fs::read_to_string(&path).unwrap().split_off(earlier);
            if has_exited { Some(Err(news)) } else { news.contains(" is listening on ").then_some(Ok(())) }
        });
        started.await.inspect_err(|_| self.child = None)
    }

    pub async fn start(&mut self) {
        self.try_start().await.unwrap_or_else(|log| panic!("the server did not start:\n{log}"));
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// `kill -9`, and a new start.
    pub async fn restart(&mut self) {
        self.kill();
        self.start().await;
    }

    /// Asks it to stop, and waits until it has.
    pub async fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        let status = eventually("the server stops", async || self.child.as_mut().unwrap().try_wait().unwrap()).await;
        self.child = None;
        status
    }

    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().expect("the server is running").id()
    }

    /// All that it has written, over all its starts.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// A client with a fresh login.
    pub async fn log_in(&self, username: &str, password: &str) -> Client {
        let client = Client::new(&self.url);
        let reply = client.post("/v1/tokens", json!({"username": username, "password": password})).await;
        client.with_token(&super::text(&reply.ok(), "token"))
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A whole Runnel on a database of its own.
pub struct Runnel {
    /// The gateway's address.
    pub url: String,
    pub admin: Client,
    /// The gateway's comes first.
    pub processes: Vec<Process>,
    pub database: TestDatabase,
}

impl Runnel {
    /// One process that serves everything.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// Like [`Runnel::start`], with further environment variables.
    pub async fn start_with(settings: &[(&str, &str)]) -> Self {
        Self::launch(&["all"], settings).await
    }

    /// The four services as separate processes.
    pub async fn start_separately(settings: &[(&str, &str)]) -> Self {
        Self::launch(&ServiceName::ALL.map(ServiceName::as_str), settings).await
    }

    async fn launch(names: &[&str], settings: &[(&str, &str)]) -> Self {
        // Separate services get an empty database, which tests that they can migrate it at the same time.
        let database = if names.len() > 1 { TestDatabase::empty().await } else { TestDatabase::create().await };
        let new = |name: &&str| Process::new(name, database.path(&format!("{name}.log")), &[]);
        let mut processes: Vec<_> = names.iter().map(new).collect();
        let url = processes[0].url.clone();
        let peers =
            processes[1..].iter().map(|peer| (format!("RUNNEL_{}_URL", peer.serves.to_uppercase()), peer.url.clone()));
        let peers: Vec<_> = peers.collect();
        for process in &mut processes {
            process.settings.extend(peers.clone());
            process.set(&[("DATABASE_URL", &database.url()), ("RUNNEL_PUBLIC_URL", &url)]);
            process.set(&[("RUNNEL_DATA_DIR", database.path("").to_str().unwrap())]);
            process.set(settings);
        }
        futures::future::join_all(processes.iter_mut().map(Process::start)).await;
        Self { admin: processes[0].log_in("admin", PASSWORD).await, url, processes, database }
    }

    /// The process that runs a service.
    pub fn process(&mut self, service: ServiceName) -> &mut Process {
        let serves = |process: &&mut Process| ["all", service.as_str()].contains(&process.serves.as_str());
        self.processes.iter_mut().find(serves).unwrap()
    }

    /// Starts one more process of a service, as the last of `processes`. It shares the jobs, and the gateway goes on
    /// calling the first.
    pub async fn add_replica(&mut self, service: ServiceName) -> &mut Process {
        let log = self.database.path(&format!("{service}-{}.log", self.processes.len()));
        let mut replica = Process::new(service.as_str(), log, &[]);
        replica
            .settings
            .extend(self.process(service).settings.iter().filter(|(name, _)| name != "RUNNEL_LISTEN").cloned());
        replica.start().await;
        self.processes.push(replica);
        self.processes.last_mut().unwrap()
    }

    /// Makes a user and logs in.
    pub async fn user(&self, name: &str) -> Client {
        self.admin.post("/v1/users", json!({"username": name, "password": PASSWORD})).await.ok();
        self.processes[0].log_in(name, PASSWORD).await
    }

    /// The command line as `client`'s user, working in the test's directory.
    pub fn cli(&self, client: &Client) -> Cli {
        Cli::new(self.database.path("")).env("RUNNEL_URL", &self.url).env("RUNNEL_TOKEN", client.token())
    }

    /// Writes a file in the test's directory, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.database.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// What all the processes have logged.
    pub fn logs(&self) -> String {
        self.processes.iter().map(Process::log).collect()
    }
}
