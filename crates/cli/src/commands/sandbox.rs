//! `runnel sandbox`.

use std::path::{Path, PathBuf};
use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use sandbox::{Config, Faults, Sandbox};

use crate::{context::Context, output, serve::stop_signal};

/// Serve a simulated OpenStack to rehearse on, and print its clouds.yaml
#[derive(clap::Args)]
pub struct Simulate {
    /// The address to listen on; its password is no secret, so keep it private
    #[arg(long, default_value = "127.0.0.1:5000", value_name = "ADDR")]
    listen: SocketAddr,
    /// Write the clouds.yaml to this file instead of printing it; only an earlier sandbox's is replaced
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a line for each request to this file
    #[arg(long, value_name = "FILE")]
    request_log: Option<PathBuf>,
    /// Give each server a confined guest with a real sshd
    #[arg(long)]
    guests: bool,
    /// Serve HTTPS under a private certificate authority
    #[arg(long)]
    tls: bool,
    /// The names of the regions
    #[arg(long, default_value = "RegionOne", value_delimiter = ',', value_name = "NAMES")]
    regions: Vec<String>,
    /// A limit for every project: cores=20
    #[arg(long = "quota", value_name = "NAME=LIMIT", value_parser = quota)]
    quotas: Vec<(String, i64)>,
    /// How long each request takes
    #[arg(long, default_value = "0", value_name = "TIME", value_parser = seconds)]
    latency: Duration,
    /// How long a server takes to build; deletes and other background work take half of that
    #[arg(long, default_value = "2", value_name = "TIME", value_parser = seconds)]
    boot_time: Duration,
    /// How long a token lasts
    #[arg(long, default_value = "3600", value_name = "TIME", value_parser = seconds)]
    token_life: Duration,
    /// Answer 429 beyond this many requests a second
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rate_limit: Option<u32>,
    /// The chance of each fault in a request: a 429, a 5xx, a lost reply, a late landing
    #[arg(long, default_value = "0", value_name = "CHANCE", value_parser = chance)]
    faults: f64,
    /// The chance that a server ends in ERROR
    #[arg(long, default_value = "0", value_name = "CHANCE", value_parser = chance)]
    failed_boots: f64,
    /// Makes ids and faults repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = crate::arguments::fractional_seconds(text).ok().filter(|seconds| *seconds <= 1e7);
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds from 0 to 10000000, or a time such as 20m")
}

fn chance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).ok_or("expected a number from 0 to 1")
}

fn quota(text: &str) -> Result<(String, i64), &'static str> {
    let pair = text.split_once('=').and_then(|(name, limit)| Some((name.to_owned(), limit.parse().ok()?)));
    pair.ok_or("expected a name and a whole number, as in cores=20")
}

/// A real cloud shows a credential's secret only once, so a file that may hold one is not written over.
fn ensure_replaceable(file: &Path) -> Result<()> {
    let text = if file.is_file() { output::read_text(file)? } else { String::new() };
    let is_written_by_sandbox =
        |line: &str| line == "clouds:" || line.starts_with("  sandbox-") || line.starts_with("    ");
    let is_replaceable =
        text.is_empty() || text.starts_with("clouds:\n  sandbox-") && text.lines().all(is_written_by_sandbox);
    ensure!(is_replaceable, "{} holds more than a sandbox's clouds; name another file", file.display());
    Ok(())
}

impl Simulate {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        self.output.as_deref().map(ensure_replaceable).transpose()?;
        service::telemetry::start_logging(&service::Config { log: "warn".into(), ..Default::default() })?;
        let (stop, defaults) = (stop_signal()?, Config::default());
        let sandbox = Sandbox::start(Config {
            listen: self.listen,
            seed: self.seed.unwrap_or(defaults.seed),
            regions: self.regions,
            tls: self.tls,
            request_log: self.request_log,
            guests: self.guests,
            latency: self.latency,
            boot_time: self.boot_time,
            delete_time: self.boot_time / 2,
            action_time: self.boot_time / 2,
            quotas: self.quotas.into_iter().collect(),
            rate_limit: self.rate_limit,
            token_life: self.token_life,
            faults: Faults { failed_boot: self.failed_boots, ..Faults::each(self.faults) },
            ..defaults
        })?;
        let mut text = sandbox.clouds_yaml();
        let document = serde_json::json!({"authUrl": sandbox.auth_url(), "cloudsYaml": text});
        if let Some(file) = &self.output {
            output::write_file(file, &std::mem::take(&mut text))?;
        }
        context.print(&document, || text)?;
        output::note(format_args!("The sandbox is at {}. Ctrl-C stops it, and it keeps nothing.", sandbox.auth_url()));
        stop.await;
        let (requests, left) = (output::count(sandbox.call_count(), "request"), sandbox.inventory().len());
        output::note(format_args!("It served {requests}, and held {} at the end.", output::count(left, "object")));
        Ok(ExitCode::SUCCESS)
    }
}
