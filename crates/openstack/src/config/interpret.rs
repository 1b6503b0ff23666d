//! Turns the settings of one cloud into a login.

use super::{Imported, Mistake, Place, Setting, Settings};
use crate::{Api, AuthType, CloudLogin};

/// What `{name}` may stand for in a URL or a path. No secret is among them, since a URL is shown.
const PLACEHOLDERS: [&str; 5] = ["region_name", "project_id", "project_name", "interface", "username"];
/// The longest URL or path once they are filled in.
const URL_BYTES: usize = 16 << 10;

pub(super) fn interpret(mut settings: Settings, file: &Place, mut warnings: Vec<Mistake>) -> Result<Imported, Mistake> {
    settings.retain(|_, setting| !setting.value.is_empty());
    fill_placeholders(&mut settings)?;
    let methods = settings.remove("auth_methods");
    let auth_type = settings.remove("auth_type").or(settings.remove("auth_plugin"));
    let auth_type = auth_type.map(|stated| self::auth_type(stated, methods)).transpose()?;
    check_scope(&settings)?;
    let verify = settings.remove("verify").map(truth).transpose()?;
    let insecure = settings.remove("insecure").map(truth).transpose()?;
    // In an openrc, OS_CLOUD names an entry of some clouds.yaml.
    settings.remove("cloud");
    let mut take = |names: &[&str]| {
        let found: Vec<_> = names.iter().filter_map(|name| settings.remove(*name)).collect();
        found.into_iter().next().map(|setting| setting.value)
    };
    let auth_url = take(&["auth_url"]).ok_or_else(|| file.mistake("there is no `auth_url` (OS_AUTH_URL)"))?;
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
        passcode: take(&["passcode"]),
        trust_id: take(&["trust_id"]),
        identity_provider: take(&["identity_provider"]),
        protocol: take(&["protocol"]),
        access_token: take(&["access_token"]),
        client_id: take(&["client_id"]),
        client_secret: take(&["client_secret"]),
        discovery_endpoint: take(&["discovery_endpoint"]),
        access_token_endpoint: take(&["access_token_endpoint"]),
        device_authorization_endpoint: take(&["device_authorization_endpoint"]),
        openid_scope: take(&["openid_scope"]),
        access_token_type: take(&["access_token_type"]),
        code_challenge_method: take(&["code_challenge_method"]),
        region: take(&["region_name"]),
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
            None => warnings.push(setting.place.mistake(format!("`{name}` is not used"))),
        }
    }
    let ca_certificate = ca_certificate.filter(|_| !login.insecure);
    Ok(Imported { login, ca_certificate, client_certificate, client_key, warnings })
}

/// openstacksdk fills in `{region_name}` and its like, which vendors use to give one URL for all their regions.
fn fill_placeholders(settings: &mut Settings) -> Result<(), Mistake> {
    let values = PLACEHOLDERS.map(|name| (name, settings.get(name).map(|setting| setting.value.clone())));
    let is_place = |name: &str| {
        ["auth_url", "cacert", "cert", "key"].contains(&name)
            || name.ends_with("_endpoint_override")
            || name.ends_with("_endpoint")
    };
    for (_, Setting { value: text, place }) in settings.iter_mut().filter(|(name, _)| is_place(name)) {
        for (name, value) in &values {
            let placeholder = format!("{{{name}}}");
            let count = text.matches(&placeholder).count();
            if count == 0 {
                continue;
            }
            let value =
                value.as_ref().ok_or_else(|| place.mistake(format!("this needs `{name}`, which is not set")))?;
            if text.len() + count * value.len() > URL_BYTES {
                return Err(place.mistake(format!("this expands to more than {} KiB", URL_BYTES >> 10)));
            }
            *text = text.replace(&placeholder, value);
        }
    }
    Ok(())
}

/// Left out, a scope that is not a project would give a token for the user's default project.
fn check_scope(settings: &Settings) -> Result<(), Mistake> {
    let advice = "and Runnel works in a project; set `project_id` or `project_name`";
    if let Some(system) = settings.get("system_scope") {
        return Err(system.place.mistake(format!("this asks for a token for the whole system, {advice} instead")));
    }
    let gives_project = |name: &String| {
        ["project_id", "project_name", "tenant_id", "tenant_name", "trust_id"].contains(&name.as_str())
            || name.starts_with("application_credential_")
    };
    match settings.get("domain_id").or(settings.get("domain_name")) {
        Some(domain) if !settings.keys().any(gives_project) => {
            Err(domain.place.mistake(format!("this asks for a token for a whole domain, {advice}")))
        }
        _ => Ok(()),
    }
}

fn auth_type(setting: Setting, methods: Option<Setting>) -> Result<AuthType, Mistake> {
    let plain = |name: &str| name.trim().to_lowercase().trim_start_matches("v3").to_owned();
    let mut names = vec![plain(&setting.value)];
    let mut stated = setting;
    if names == ["multifactor"] {
        stated = methods.ok_or_else(|| stated.place.mistake("`v3multifactor` needs `auth_methods`"))?;
        names = stated.value.split(',').map(plain).collect();
        names.sort();
    }
    match names.join(",").as_str() {
        "password" => Ok(AuthType::Password),
        "applicationcredential" => Ok(AuthType::ApplicationCredential),
        "token" => Ok(AuthType::Token),
        "totp" => Ok(AuthType::Totp),
        "password,totp" => Ok(AuthType::Multifactor),
        "oidcaccesstoken" => Ok(AuthType::OidcAccessToken),
        "oidcpassword" => Ok(AuthType::OidcPassword),
        "oidcclientcredentials" => Ok(AuthType::OidcClientCredentials),
        "oidcdeviceauthz" => Ok(AuthType::OidcDevice),
        _ => Err(stated.place.mistake(format!(
            "the auth type `{}` is not supported; create an application credential in Horizon and use its file",
            stated.value
        ))),
    }
}

fn truth(setting: Setting) -> Result<bool, Mistake> {
    match setting.value.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        other => Err(setting.place.mistake(format!("expected true or false, found `{other}`"))),
    }
}
