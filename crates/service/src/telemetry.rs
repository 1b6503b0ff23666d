//! Logs and Prometheus metrics.

use std::io::IsTerminal;
use std::sync::LazyLock;

use anyhow::Context;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing_subscriber::EnvFilter;

use crate::{Config, LogFormat};

/// The process's one recorder, installed on first use.
pub(crate) static METRICS: LazyLock<PrometheusHandle> = LazyLock::new(|| {
    let seconds = [0.001, 0.005, 0.02, 0.1, 0.5, 2.0, 10.0, 60.0, 300.0, 1800.0];
    let builder = PrometheusBuilder::new().set_buckets(&seconds).expect("there are buckets");
    builder.install_recorder().expect("nothing else installs a recorder")
});

/// Sends logs to standard error.
pub fn start_logging(config: &Config) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(format!("sqlx=warn,{}", config.log)).context("RUNNEL_LOG is not a log filter")?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    let started = match config.log_format {
        LogFormat::Json => logs.json().try_init(),
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).try_init(),
    };
    started.map_err(anyhow::Error::from_boxed)
}
