//! Every setting of a server, as a flag and as an environment variable. `docs/settings.md` lists them.

mod oidc;

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Command, FromArgMatches, ValueEnum};
use secrecy::SecretString;
use url::Url;

use crate::HostLimit;

/// One of the four services.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub enum ServiceName {
    Gateway,
    Planner,
    Provisioner,
    Deployer,
}

impl ServiceName {
    /// Every service, the gateway first.
    pub const ALL: [Self; 4] = [Self::Gateway, Self::Planner, Self::Provisioner, Self::Deployer];

    /// The name in commands, logs and rows.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Planner => "planner",
            Self::Provisioner => "provisioner",
            Self::Deployer => "deployer",
        }
    }

    /// Where the service listens unless told otherwise.
    pub fn default_address(self) -> SocketAddr {
        SocketAddr::from(([127, 0, 0, 1], 8080 + self as u16))
    }
}

impl std::fmt::Display for ServiceName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// How log lines are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// The settings of a server.
#[derive(Debug, Clone, Args)]
pub struct Config {
    /// The address to listen on [default: 127.0.0.1:8080; 8081 to 8083 for a planner, provisioner or deployer]
    #[arg(long, env = "RUNNEL_LISTEN", value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
    /// Where the master key and the private Postgres are kept [default: ~/.local/share/runnel]
    #[arg(long, env = "RUNNEL_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The gateway's address as users and machines reach it [default: its listening address]
    #[arg(long, env = "RUNNEL_PUBLIC_URL", value_name = "URL", value_parser = http_url)]
    pub public_url: Option<Url>,
    /// The Postgres to use; without it, a private one runs under the data directory
    #[arg(long, env = "DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<SecretString>,
    /// The size of each process's connection pool
    #[arg(long, env = "RUNNEL_DATABASE_CONNECTIONS", default_value_t = 12, value_parser = clap::value_parser!(u32).range(2..))]
    pub database_connections: u32,
    /// The file that holds the master key [default: master.key in the data directory]
    #[arg(long, env = "RUNNEL_MASTER_KEY_FILE", value_name = "FILE")]
    pub master_key_file: Option<PathBuf>,
    /// The password of the user admin, read on the first start only [default: generated; shown on a terminal, else put in a file]
    #[arg(long, env = "RUNNEL_ADMIN_PASSWORD", hide_env_values = true)]
    pub admin_password: Option<SecretString>,
    #[command(flatten)]
    pub oidc: oidc::OidcConfig,
    /// The bearer token that the gateway's /metrics asks for; without one, the gateway shows no metrics
    #[arg(long, env = "RUNNEL_METRICS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub metrics_token: Option<SecretString>,
    /// Where the other services reach the planner
    #[arg(long, env = "RUNNEL_PLANNER_URL", default_value = "http://127.0.0.1:8081", value_parser = http_url)]
    pub planner_url: Url,
    /// Where the other services reach the provisioner
    #[arg(long, env = "RUNNEL_PROVISIONER_URL", default_value = "http://127.0.0.1:8082", value_parser = http_url)]
    pub provisioner_url: Url,
    /// Where the other services reach the deployer
    #[arg(long, env = "RUNNEL_DEPLOYER_URL", default_value = "http://127.0.0.1:8083", value_parser = http_url)]
    pub deployer_url: Url,
    /// The hosts that cloud URLs and SSH addresses may name: names, *.suffixes and address ranges, with commas
    #[arg(long, env = "RUNNEL_ALLOWED_HOSTS", default_value = "*", value_name = "HOSTS")]
    pub allowed_hosts: HostLimit,
    /// The origins whose pages may call the API, with commas; * for any
    #[arg(long, env = "RUNNEL_CORS_ORIGINS", value_delimiter = ',', value_name = "ORIGINS")]
    pub cors_origins: Vec<axum::http::HeaderValue>,
    /// The reverse proxies whose X-Forwarded-For is believed: address ranges, with commas
    #[arg(long, env = "RUNNEL_TRUSTED_PROXIES", value_delimiter = ',', value_name = "RANGES")]
    pub trusted_proxies: Vec<ipnet::IpNet>,
    /// The certificate chain (PEM) with which the gateway serves TLS
    #[arg(long, env = "RUNNEL_TLS_CERTIFICATE", requires = "tls_key", value_name = "FILE")]
    pub tls_certificate: Option<PathBuf>,
    /// That certificate's private key (PEM)
    #[arg(long, env = "RUNNEL_TLS_KEY", requires = "tls_certificate", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// How long the token from a login lasts
    #[arg(long, env = "RUNNEL_LOGIN_TOKEN_MINUTES", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub login_token_minutes: u32,
    /// How many wrong passwords one client may try on one account in five minutes
    #[arg(long, env = "RUNNEL_LOGIN_ATTEMPTS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub login_attempts: u32,
    /// The largest request body
    #[arg(long, env = "RUNNEL_MAX_BODY_MIB", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_body_mib: u16,
    /// How long a connection may take to bring a request's headers, and then its body
    #[arg(long, env = "RUNNEL_READ_TIMEOUT_SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    pub read_timeout_seconds: u32,
    /// The address space of each process that a playbook has on the deployer
    #[arg(long, env = "RUNNEL_PLAYBOOK_MEMORY_MIB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(256..))]
    pub playbook_memory_mib: u32,
    /// The processor time of each process that a playbook has on the deployer
    #[arg(long, env = "RUNNEL_PLAYBOOK_CPU_SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
    pub playbook_cpu_seconds: u32,
    /// How many requests a second one user may send to one process, in bursts of ten seconds' worth
    #[arg(long, env = "RUNNEL_REQUESTS_PER_SECOND", default_value = "500")]
    pub requests_per_second: std::num::NonZeroU32,
    /// How many unfinished operations one owner may have
    #[arg(long, env = "RUNNEL_MAX_OPERATIONS_PER_OWNER", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_operations_per_owner: u32,
    /// How many operations a service runs at once in one process
    #[arg(long, env = "RUNNEL_RUNNING_OPERATIONS", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..))]
    pub running_operations: u32,
    /// How many of one owner's operations a service runs at once
    #[arg(long, env = "RUNNEL_RUNNING_OPERATIONS_PER_OWNER", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..))]
    pub running_operations_per_owner: u32,
    /// How long after a process dies its operations are taken over
    #[arg(long, env = "RUNNEL_LEASE_SECONDS", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    pub lease_seconds: u32,
    /// How long a server that is asked to stop waits for scripts that are running, which cannot be run again
    #[arg(long, env = "RUNNEL_STOP_SECONDS", default_value_t = 45)]
    pub stop_seconds: u32,
    /// How often an operation may be cut short by a crash before it is failed
    #[arg(long, env = "RUNNEL_MAX_CRASHES", default_value_t = 25)]
    pub max_crashes: u32,
    /// The longest wait for one resource, unless a request or a template says otherwise
    #[arg(long, env = "RUNNEL_RESOURCE_TIMEOUT_SECONDS", default_value_t = 1800)]
    pub resource_timeout_seconds: u32,
    /// How long a create request with no known outcome is looked for, in case it lands late
    #[arg(long, env = "RUNNEL_TOMBSTONE_SECONDS", default_value_t = 3600)]
    pub tombstone_seconds: u32,
    /// How long finished operations and their events are kept; 0 keeps them for ever
    #[arg(long, env = "RUNNEL_KEEP_OPERATIONS_DAYS", default_value_t = 90)]
    pub keep_operations_days: u16,
    /// How long previews, and plans that no provision has followed, are kept; 0 keeps them for ever
    #[arg(long, env = "RUNNEL_KEEP_PLANS_DAYS", default_value_t = 90)]
    pub keep_plans_days: u16,
    /// How long the deployer waits for a new machine's SSH
    #[arg(long, env = "RUNNEL_CONNECT_TIMEOUT_SECONDS", default_value_t = 300)]
    pub connect_timeout_seconds: u32,
    /// Run playbooks without bubblewrap, which gives every user the deployer's files and network
    #[arg(long, env = "RUNNEL_UNCONFINED_PLAYBOOKS", value_parser = clap::builder::BoolishValueParser::new())]
    pub unconfined_playbooks: bool,
    /// Whether the gateway serves DRIP's APIs under /drip-api
    #[arg(long, env = "RUNNEL_DRIP_API", default_value = "on", value_name = "on|off", hide_possible_values = true,
        action = clap::ArgAction::Set, value_parser = clap::builder::BoolishValueParser::new())]
    pub drip_api: bool,
    /// Whether the gateway serves Heat's API under /heat
    #[arg(long, env = "RUNNEL_HEAT_API", default_value = "on", value_name = "on|off", hide_possible_values = true,
        action = clap::ArgAction::Set, value_parser = clap::builder::BoolishValueParser::new())]
    pub heat_api: bool,
    /// What to log: a level, or a tracing filter such as info,provisioner=debug
    #[arg(long, env = "RUNNEL_LOG", default_value = "info", value_name = "FILTER")]
    pub log: String,
    /// How log lines are written
    #[arg(long, env = "RUNNEL_LOG_FORMAT", value_enum, default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
}

impl Default for Config {
    /// The documented defaults, whatever the environment says.
    fn default() -> Self {
        let command = Self::augment_args(Command::new("runnel")).mut_args(|argument| argument.env(None));
        Self::from_arg_matches(&command.get_matches_from(["runnel"])).expect("every setting has a default")
    }
}

impl Config {
    /// The data directory, given or default.
    pub fn data_dir(&self) -> PathBuf {
        self.data_dir.clone().unwrap_or_else(|| {
            let shared = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
            shared.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".local/share")).join("runnel")
        })
    }

    /// The master key's file, given or default.
    pub fn master_key_file(&self) -> PathBuf {
        self.master_key_file.clone().unwrap_or_else(|| self.data_dir().join("master.key"))
    }

    /// The address of a service, with no slash at the end. The gateway's is the public URL.
    pub fn url_of(&self, service: ServiceName) -> String {
        let url = match (service, &self.public_url) {
            (ServiceName::Gateway, None) => return format!("http://{}", service.default_address()),
            (ServiceName::Gateway, Some(url)) => url,
            (ServiceName::Planner, _) => &self.planner_url,
            (ServiceName::Provisioner, _) => &self.provisioner_url,
            (ServiceName::Deployer, _) => &self.deployer_url,
        };
        url.as_str().trim_end_matches('/').to_owned()
    }

    /// How long a client may take to send a request.
    pub fn read_timeout(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.read_timeout_seconds.into())
    }

    /// The largest request body, in bytes.
    pub fn max_body(&self) -> usize {
        usize::from(self.max_body_mib) << 20
    }
}

fn http_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| error.to_string())?;
    if matches!(url.scheme(), "http" | "https") {
        Ok(url)
    } else {
        Err("it must start with http:// or https://".into())
    }
}
