//! Turns the user's credentials file into a whole login, with the files that it names and the secret that it omits.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use openstack::config::{self, Selection, Source};
use shared_models::{AuthType, CloudLogin};

use super::secrets::{self, Lookup};
use crate::{
    output,
    session::{config_home, variable},
};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Where credentials come from.
#[derive(clap::Args)]
pub struct Import {
    /// A clouds.yaml or an openrc; by default the clouds.yaml that the `openstack` client would find
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Which entry of the clouds.yaml; by default the only one, the one called NAME, or OS_CLOUD
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// A secure.yaml; by default the one beside the clouds.yaml, or where the `openstack` client looks
    #[arg(long, value_name = "FILE")]
    secure: Option<PathBuf>,
    /// The region, in place of the file's
    #[arg(long)]
    region: Option<String>,
    /// A certificate authority to trust, in place of the file's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Read the password or secret from standard input, in place of the file's
    #[arg(long)]
    password_stdin: bool,
}

impl Import {
    /// The login for the cloud that is to be called `name`.
    pub async fn login(&self, name: &str) -> Result<CloudLogin> {
        let path = self.from.clone().or_else(|| search("OS_CLIENT_CONFIG_FILE", "clouds", None));
        let path =
            path.context("found no clouds.yaml here, in ~/.config/openstack or in /etc/openstack; use --from")?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let (file_name, text) = (path.to_string_lossy(), output::read_text(&path)?);
        let source = Source { name: &file_name, text: &text };

        let (mut entry, mut secure, mut profiles) = (self.entry.clone(), self.secure.clone(), None);
        if !config::is_openrc(&text) {
            let entries = config::entries(source)?;
            let mut likely = [Some(name.to_owned()), variable("OS_CLOUD")].into_iter().flatten();
            entry = entry.or_else(|| likely.find(|candidate| entries.contains(candidate)));
            if entry.is_none() && entries.len() > 1 {
                bail!("{file_name} has several entries; choose one with --entry: {}", entries.join(", "));
            }
            secure = secure.or_else(|| search("OS_CLIENT_SECURE_FILE", "secure", Some(folder)));
            profiles = usual_file("clouds-public", Some(folder));
        }
        let named_text = |path: PathBuf| output::read_text(&path).map(|text| (path.display().to_string(), text));
        let (secure, profiles) = (secure.map(named_text).transpose()?, profiles.map(named_text).transpose()?);
        let [secure, profiles] =
            [&secure, &profiles].map(|file| file.as_ref().map(|(name, text)| Source { name, text }));
        let selection = Selection { secure, profiles, entry: entry.as_deref(), region: self.region.as_deref() };
        let imported = config::import_selection(source, selection)?;
        imported.warnings.iter().for_each(output::warn);

        let read = |named: Option<String>| named.map(|named| output::read_text(locate(&named, folder))).transpose();
        let mut login = imported.login;
        login.client_certificate = read(imported.client_certificate)?;
        login.client_key = read(imported.client_key)?;
        login.ca_certificate = match &self.cacert {
            Some(path) => {
                login.insecure = false;
                Some(output::read_text(path)?)
            }
            None => read(imported.ca_certificate)?,
        };
        if self.password_stdin && login.method() != AuthType::OidcDevice {
            *login.secret_mut() = None;
        }
        secrets::complete(login, if self.password_stdin { Lookup::AskOnly } else { Lookup::EnvironmentFirst }).await
    }
}

/// The file that the standard client would use, though one in `beside` comes first.
fn search(override_variable: &str, stem: &str, beside: Option<&Path>) -> Option<PathBuf> {
    variable(override_variable).map(PathBuf::from).or_else(|| usual_file(stem, beside))
}

fn usual_file(stem: &str, beside: Option<&Path>) -> Option<PathBuf> {
    let usual = [Some(PathBuf::new()), config_home().map(|home| home.join("openstack")), Some("/etc/openstack".into())];
    let folders = beside.map(Path::to_owned).into_iter().chain(usual.into_iter().flatten());
    let mut candidates =
        folders.flat_map(|folder| EXTENSIONS.map(|extension| folder.join(stem).with_extension(extension)));
    candidates.find(|path| path.is_file())
}

/// The standard client takes a relative path from the working folder; a file that was downloaded with its certificate
/// means the one beside it.
fn locate(named: &str, folder: &Path) -> PathBuf {
    match named.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None if Path::new(named).exists() => named.into(),
        None => folder.join(named),
    }
}
