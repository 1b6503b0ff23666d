//! Which server the CLI talks to, and as whom.

use std::{
    env, fs,
    io::{ErrorKind, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use url::Url;

/// Where `runnel serve` listens unless it is told otherwise.
pub const DEFAULT_URL: &str = "http://127.0.0.1:8080";

/// A server and a token for it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub url: String,
    pub token: Option<String>,
    /// A certificate authority to trust for this server, as PEM text.
    pub ca_certificate: Option<String>,
    /// The id of the API token that `login` made, which `logout` revokes.
    pub token_id: Option<uuid::Uuid>,
}

impl Session {
    /// The stored login, overridden by `RUNNEL_URL`, `RUNNEL_TOKEN` and `RUNNEL_CACERT`.
    pub fn current() -> Result<Self> {
        let (url, token) = (variable("RUNNEL_URL").as_deref().map(normalise).transpose()?, variable("RUNNEL_TOKEN"));
        let stored = if url.is_some() && token.is_some() { Self::stored().unwrap_or(None) } else { Self::stored()? };
        // A stored token is never sent to another server than the one that issued it.
        let stored = stored.filter(|stored| url.as_ref().is_none_or(|url| *url == stored.url));
        let mut session = stored.unwrap_or_else(|| Self { url: url.unwrap_or(DEFAULT_URL.into()), ..Self::default() });
        session.token = token.or(session.token);
        if let Some(path) = variable("RUNNEL_CACERT") {
            session.ca_certificate = Some(crate::output::read_text(path)?);
        }
        if session.token.is_none() {
            bail!("not logged in to {}: run `runnel login`, or set RUNNEL_URL and RUNNEL_TOKEN", session.url);
        }
        Ok(session)
    }

    /// What `runnel login` left, if anything.
    pub fn stored() -> Result<Option<Self>> {
        let path = path()?;
        let hint = || format!("cannot read {}; run `runnel login` again", path.display());
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => serde_json::from_slice(&bytes.with_context(hint)?).with_context(hint),
        }
    }

    /// Keeps the session in a file that only its user can read.
    pub fn store(&self) -> Result<()> {
        let path = path()?;
        let write = || {
            let folder = path.parent().context("it has no folder")?;
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            anyhow::Ok(file.persist(&path)?)
        };
        write().map(drop).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// A server's address in the one spelling that is stored and compared.
pub fn normalise(text: &str) -> Result<String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.with_context(|| format!("`{text}` is not a server's URL, such as {DEFAULT_URL}"))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// An environment variable that is set and not empty.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The user's folder for configuration.
pub fn config_home() -> Option<PathBuf> {
    variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".config")))
}

fn path() -> Result<PathBuf> {
    Ok(config_home().context("there is no home folder to keep the login in")?.join("runnel/session.json"))
}
