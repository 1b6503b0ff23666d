//! Takes a login from a request, whether it comes as fields or as a file's text.

use openstack::config::{self, Selection, Source};
use service::{Problem, Result};
use shared_models::{AuthType, CloudLogin, CredentialsFile};

/// The request's login, if it has one, and warnings about its file.
pub(super) async fn login(
    login: Option<CloudLogin>,
    file: Option<CredentialsFile>,
) -> Result<Option<(CloudLogin, Vec<String>)>> {
    match (login, file) {
        (Some(_), Some(_)) => Err(Problem::invalid("give `login` or `file`, not both")),
        (None, Some(file)) => tokio::task::spawn_blocking(|| read(file)).await?.map(Some),
        (login, None) => Ok(login.map(|login| (login, Vec::new()))),
    }
}

/// A refusal names the field that would mend it as `missing`, so that a form can ask for it.
fn read(file: CredentialsFile) -> Result<(CloudLogin, Vec<String>)> {
    let source =
        Source { name: if config::is_openrc(&file.text) { "openrc" } else { "clouds.yaml" }, text: &file.text };
    let secure = file.secure.as_deref().map(|text| Source { name: "secure.yaml", text });
    let profiles = file.profiles.as_deref().map(|text| Source { name: "clouds-public.yaml", text });
    let selection = Selection { secure, profiles, entry: file.entry.as_deref(), region: file.region.as_deref() };
    let imported = config::import_selection(source, selection).map_err(|fault| {
        let entries = config::entries(source).unwrap_or_default();
        match Problem::invalid(fault) {
            problem if file.entry.is_none() && entries.len() > 1 => {
                problem.with("missing", "entry").with("entries", entries)
            }
            problem => problem,
        }
    })?;
    let pem = |named: Option<String>, given: Option<String>, field: &str| match (named, given) {
        (Some(path), None) => {
            let detail = format!("the file names {path}, which the server cannot read; send its text as `{field}`");
            Err(Problem::invalid(detail).with("missing", field))
        }
        (_, given) => Ok(given),
    };
    let mut login = imported.login;
    login.insecure &= file.ca_certificate.is_none();
    login.ca_certificate = pem(imported.ca_certificate, file.ca_certificate, "caCertificate")?;
    login.client_certificate = pem(imported.client_certificate, file.client_certificate, "clientCertificate")?;
    login.client_key = pem(imported.client_key, file.client_key, "clientKey")?;
    login.passcode = file.passcode.or(login.passcode);
    if login.method() == AuthType::OidcDevice {
        return Err(Problem::invalid("this file's login needs a code to be confirmed; add it with `runnel cloud add`"));
    }
    let is_passcode = login.method() == AuthType::Totp;
    let secret = login.secret_mut();
    *secret = file.password.or(secret.take());
    if secret.is_none() && !is_passcode {
        let detail = "the file holds no password or secret; send it as `password`";
        return Err(Problem::invalid(detail).with("missing", "password"));
    }
    if login.method().needs_passcode() && login.passcode.is_none() {
        return Err(
            Problem::invalid("this login takes a one-time passcode; send it as `passcode`").with("missing", "passcode")
        );
    }
    Ok((login, imported.warnings.iter().map(ToString::to_string).collect()))
}
