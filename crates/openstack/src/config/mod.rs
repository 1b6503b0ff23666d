//! Reads the credentials files that OpenStack's own tools use. It opens no file and runs nothing.

mod openrc;
#[cfg(test)]
mod tests;
mod yaml;

use std::{collections::BTreeMap, fmt};

use crate::{Api, AuthType, CloudLogin};

/// The size of a credentials file.
const FILE_BYTES: usize = 256 << 10;

/// A file's name, for messages, and its text.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl Source<'_> {
    fn check_size(self) -> Result<(), Problem> {
        let file = Place { file: self.name.to_owned(), position: None };
        let excess = || file.problem(format!("a credentials file has at most {} KiB", FILE_BYTES >> 10));
        if self.text.len() > FILE_BYTES { Err(excess()) } else { Ok(()) }
    }
}

/// A place in a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    /// The line and the column, counted from 1.
    pub position: Option<(u64, u64)>,
}

impl Place {
    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { place: self.clone(), message: message.into() }
    }
}

/// Something wrong with a file. It never quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub place: Place,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place.position {
            Some((line, column)) => write!(formatter, "{}:{line}:{column}: {}", self.place.file, self.message),
            None => write!(formatter, "{}: {}", self.place.file, self.message),
        }
    }
}

impl std::error::Error for Problem {}

/// One set of credentials as a file gives it. The secret may be missing: Horizon leaves passwords out.
#[derive(Debug)]
pub struct Imported {
    pub login: CloudLogin,
    /// The paths of the PEM files that belong in the login's fields of the same names.
    pub ca_certificate: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub warnings: Vec<Problem>,
}

/// The settings of one cloud under their `clouds.yaml` names, with `auth` flattened into the rest.
type Settings = BTreeMap<String, Setting>;

struct Setting {
    value: String,
    place: Place,
}

/// Whether the text is a shell script rather than YAML or JSON.
pub fn is_openrc(text: &str) -> bool {
    openrc::assigns_a_setting(user_text::without_bom(text))
}

/// The names of the entries of a `clouds.yaml`.
pub fn entries(source: Source<'_>) -> Result<Vec<String>, Problem> {
    Ok(yaml::read(source)?.into_keys().collect())
}

/// Reads an openrc, or one entry of a `clouds.yaml` with the same entry of a `secure.yaml` laid over it. The entry need
/// not be named if there is only one.
pub fn import(source: Source<'_>, secure: Option<Source<'_>>, entry: Option<&str>) -> Result<Imported, Problem> {
    let file = Place { file: source.name.to_owned(), position: None };
    if is_openrc(source.text) {
        if entry.is_some() || secure.is_some() {
            return Err(file.problem("this is an openrc, which has no entries and takes no secure.yaml"));
        }
        let (settings, warnings) = openrc::read(source)?;
        return interpret(settings, &file, warnings);
    }
    let mut clouds = yaml::read(source)?;
    let names = clouds.keys().cloned().collect::<Vec<_>>();
    let name = match (entry, names.as_slice()) {
        (_, []) => return Err(file.problem("found neither entries under `clouds:` nor an openrc's OS_ variables")),
        (Some(name), _) => name,
        (None, [only]) => only,
        (None, _) => return Err(file.problem(format!("there are several entries; choose one of {}", names.join(", ")))),
    };
    let unknown = || file.problem(format!("there is no entry `{name}`; choose one of {}", names.join(", ")));
    let mut settings = clouds.remove(name).ok_or_else(unknown)?;
    if let Some(secure) = secure {
        settings.extend(yaml::read(secure)?.remove(name).unwrap_or_default());
    }
    interpret(settings, &file, Vec::new())
}

fn interpret(mut settings: Settings, file: &Place, mut warnings: Vec<Problem>) -> Result<Imported, Problem> {
    settings.retain(|_, setting| !setting.value.is_empty());
    let auth_type = settings.remove("auth_type").or(settings.remove("auth_plugin")).map(auth_type).transpose()?;
    let verify = settings.remove("verify").map(truth).transpose()?;
    let insecure = settings.remove("insecure").map(truth).transpose()?;
    let profile = settings.remove("profile").or(settings.remove("cloud"));
    let mut take = |names: &[&str]| {
        let found: Vec<_> = names.iter().filter_map(|name| settings.remove(*name)).collect();
        found.into_iter().next().map(|setting| setting.value)
    };
    let auth_url = take(&["auth_url"]).ok_or_else(|| match profile {
        Some(profile) => profile.place.problem("vendor profiles are not known here; add the vendor's `auth_url`"),
        None => file.problem("there is no `auth_url` (OS_AUTH_URL)"),
    })?;
    let domain =
        (take(&["domain_id", "default_domain", "default_domain_id"]), take(&["domain_name", "default_domain_name"]));
    let mut domain_of =
        |part: &str| match (take(&[&format!("{part}_domain_id")]), take(&[&format!("{part}_domain_name")])) {
            (None, None) => domain.clone(),
            own => own,
        };
    let ((user_domain_id, user_domain_name), (project_domain_id, project_domain_name)) =
        (domain_of("user"), domain_of("project"));
    let mut login = CloudLogin {
        auth_url,
        auth_type,
        username: take(&["username", "user_name"]),
        user_id: take(&["user_id"]),
        password: take(&["password"]),
        user_domain_name,
        user_domain_id,
        project_id: take(&["project_id", "tenant_id"]),
        project_name: take(&["project_name", "tenant_name"]),
        project_domain_name,
        project_domain_id,
        application_credential_id: take(&["application_credential_id"]),
        application_credential_name: take(&["application_credential_name"]),
        application_credential_secret: take(&["application_credential_secret"]),
        token: take(&["token", "auth_token"]),
        region: take(&["region_name", "regions"]),
        interface: take(&["interface", "endpoint_type"]),
        insecure: verify == Some(false) || insecure == Some(true),
        ..CloudLogin::default()
    };
    let (ca_certificate, client_certificate, client_key) = (take(&["cacert"]), take(&["cert"]), take(&["key"]));
    for (name, setting) in settings {
        match name.strip_suffix("_endpoint_override").and_then(|service| Api::from_type(&service.replace('_', "-"))) {
            Some(api) => drop(login.endpoints.insert(api.to_string(), setting.value)),
            // Versions are discovered.
            None if name.ends_with("_version") => {}
            None => warnings.push(setting.place.problem(format!("`{name}` is not used"))),
        }
    }
    let ca_certificate = ca_certificate.filter(|_| !login.insecure);
    Ok(Imported { login, ca_certificate, client_certificate, client_key, warnings })
}

fn auth_type(setting: Setting) -> Result<AuthType, Problem> {
    match setting.value.to_lowercase().trim_start_matches("v3") {
        "password" => Ok(AuthType::Password),
        "applicationcredential" => Ok(AuthType::ApplicationCredential),
        "token" => Ok(AuthType::Token),
        _ => Err(setting.place.problem(format!(
            "the auth type `{}` is not supported; create an application credential in Horizon and use its file",
            setting.value
        ))),
    }
}

fn truth(setting: Setting) -> Result<bool, Problem> {
    match setting.value.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        other => Err(setting.place.problem(format!("expected true or false, found `{other}`"))),
    }
}
