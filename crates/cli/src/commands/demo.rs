//! `runnel demo`: the whole job on the sandbox, done with the commands that a user would type.

use std::{
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context as _, Result, bail, ensure};
use sandbox::{Sandbox, guest};
use serde_json::{Value, json};
use service::ServiceName;
use tokio::process::Command;

use crate::{
    context::Context,
    output,
    serve::{Server, stop_signal},
};

/// The examples that are unpacked for the demo and for whoever tries things beside it.
#[derive(rust_embed::Embed)]
#[folder = "../../examples"]
struct Examples;

/// Run a small application on a simulated cloud, with nothing to set up
#[derive(clap::Args)]
pub struct Demo {
    /// Destroy the application and exit once its page has been shown
    #[arg(long)]
    once: bool,
    /// The address of the dashboard and the API [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

impl Demo {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        check_programs()?;
        let mut stop = Box::pin(stop_signal()?);
        let folder =
            tempfile::Builder::new().prefix("runnel-demo-").permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let half_second = Duration::from_millis(500);
        let sandbox = Sandbox::start(sandbox::Config { guests: true, boot_time: half_second, ..Default::default() })?;
        unpack(folder.path(), &sandbox)?;

        output::note("Starting Postgres, Runnel and a simulated OpenStack");
        let usual = ServiceName::Gateway.default_address();
        let port = std::net::TcpListener::bind(usual).map_or(0, |_| usual.port());
        let config = service::Config {
            listen: Some(self.listen.unwrap_or(SocketAddr::new(usual.ip(), port))),
            data_dir: Some(folder.path().join("data")),
            allowed_hosts: "127.0.0.0/8".parse().map_err(anyhow::Error::msg)?,
            log: "error".into(),
            ..Default::default()
        };
        service::telemetry::start_logging(&config)?;
        let mut server = Server::start(&ServiceName::ALL, config).await?;
        let tour = Tour {
            folder: folder.path(),
            url: server.url.clone(),
            password: server.generated_password.take().unwrap_or_default(),
        };
        let outcome = tokio::select! {
            // A Ctrl-C also ends the command that is running, which is then no failure.
            biased;
            () = &mut stop => Ok(if self.once { ExitCode::FAILURE } else { ExitCode::SUCCESS }),
            error = server.broken() => Err(error),
            outcome = tour.take(context, &sandbox, self.once) => outcome,
        };
        server.stop().await;
        outcome
    }
}

/// Names every missing package at once, before anything starts.
fn check_programs() -> Result<()> {
    let programs = guest::PROGRAMS.iter().chain(&[("ansible-playbook", "ansible-core")]);
    let mut missing: Vec<_> = programs.filter(|(name, _)| guest::find_program(name).is_none()).copied().collect();
    // A guest sees only the host's /usr.
    missing.extend((!Path::new("/usr/bin/python3").exists()).then_some(("/usr/bin/python3", "python3")));
    missing.extend(service::postgres::programs(None).err().map(|_| ("initdb", "postgresql")));
    if missing.is_empty() {
        return Ok(());
    }
    let (programs, packages): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
    bail!("the demo needs {}. On Debian or Ubuntu: sudo apt-get install {}", programs.join(", "), packages.join(" "))
}

fn unpack(folder: &Path, sandbox: &Sandbox) -> Result<()> {
    for (name, file) in Examples::iter().filter_map(|name| Examples::get(&name).map(|file| (name, file))) {
        let path = folder.join("examples").join(&*name);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
        std::fs::write(path, file.data)?;
    }
    Ok(std::fs::write(folder.join("clouds.yaml"), sandbox.clouds_yaml())?)
}

struct Tour<'a> {
    folder: &'a Path,
    url: String,
    password: String,
}

impl Tour<'_> {
    /// Without `once`, it never ends.
    async fn take(&self, context: &Context, sandbox: &Sandbox, once: bool) -> Result<ExitCode> {
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(60)).build()?;
        let login =
            http.post(format!("{}/v1/tokens", self.url)).json(&json!({"username": "admin", "password": self.password}));
        let login: Value = login.send().await?.error_for_status()?.json().await?;
        let token = login["token"].as_str().context("the login gave no token")?;

        // Machines on loopback addresses really reach each other. A range by chance lets two demos run at once.
        let [a, b, ..] = uuid::Uuid::new_v4().into_bytes();
        let cidr = format!("127.{}.{b}.0/24", a % 127 + 1);
        // The guests resolve no names, so an address that is reserved for examples will do.
        let site = format!("--cidr {cidr} --dns-servers 192.0.2.53");
        self.show(token, &format!("cloud add sandbox --from clouds.yaml --entry sandbox-demo {site}")).await?;
        self.show(token, "up visits examples/visits/template.yaml --cloud sandbox").await?;
        let outputs = self.command(token, "outputs visits --json")?.stderr(Stdio::inherit()).output().await?;
        let outputs: Value = serde_json::from_slice(&outputs.stdout)?;
        let address = outputs["url"].as_str().context("the application has no output `url`")?;
        output::note(format_args!("\n$ curl {address}"));
        let page = http.get(address).send().await?.error_for_status()?.text().await?;
        context.print(&json!({"url": self.url, "application": address, "page": page}), || page.clone())?;

        if !once {
            let Self { url, password, folder } = self;
            output::note(format_args!(
                "\nThe application   {address}\nThe dashboard     {url}  (user admin, password {password})\n\
                 The API           {url}/docs\nThe examples      {}/examples\n\n\
                 In another terminal, try `runnel login {url}` and then `runnel ssh visits web`.\n\
                 Ctrl-C stops everything and keeps nothing.",
                folder.display()
            ));
            return std::future::pending().await;
        }
        self.show(token, "destroy visits --yes").await?;
        let left: Vec<_> = sandbox.inventory().into_iter().map(|item| format!("{} {}", item.kind, item.id)).collect();
        ensure!(left.is_empty(), "the cloud still has {}", left.join(", "));
        output::note("The cloud is empty again.");
        Ok(ExitCode::SUCCESS)
    }

    /// This same program as a client of the demo's server, whatever the user's own settings are.
    fn command(&self, token: &str, line: &str) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(line.split(' ')).current_dir(self.folder).stdin(Stdio::null()).kill_on_drop(true).env_clear();
        command
            .envs(std::env::vars_os().filter(|(name, _)| ["TERM", "NO_COLOR", "LANG"].iter().any(|kept| name == kept)));
        command.env("HOME", self.folder).env("RUNNEL_URL", &self.url).env("RUNNEL_TOKEN", token);
        Ok(command)
    }

    async fn show(&self, token: &str, line: &str) -> Result<()> {
        output::note(format_args!("\n$ runnel {line}"));
        let status = self.command(token, line)?.stdout(std::io::stderr()).status().await?;
        ensure!(status.success(), "`runnel {line}` failed");
        Ok(())
    }
}
