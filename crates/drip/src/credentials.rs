//! DRIP's credentials as requests to the provisioner. What Runnel has no field for is kept as labels.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use shared_models::{CloudRequest, CredentialsFile, ForeignCredentialsRequest, KeyPairId, Labels, SiteSettings};

use crate::v1::{CloudCredentials, Owned};
use crate::{Error, Result, yaml};

/// The one provider that Runnel drives.
pub const OPENSTACK: &str = "openstack";
/// The label that holds `accessKeyId`.
const ACCESS_KEY: &str = "accessKeyId";
/// What the label of each login key starts with.
const LOGIN_KEY: &str = "loginKey.";
/// EGI's attributes. Any other of a foreign provider's may be a secret.
const PUBLIC_ATTRIBUTES: [&str; 3] = ["myProxyEndpoint", "trustedCertificatesURL", "voms"];

/// The request that stores credentials.
pub enum Request {
    OpenStack(Box<CloudRequest>),
    Foreign(ForeignCredentialsRequest),
}

/// The labels that attach login keys to credentials.
pub fn login_key_labels(keys: &[KeyPairId]) -> Labels {
    keys.iter().map(|id| (format!("{LOGIN_KEY}{id}"), String::new())).collect()
}

/// The login keys that were attached to credentials, oldest first.
pub fn login_keys(labels: &Labels) -> Vec<KeyPairId> {
    labels.keys().filter_map(|label| label.strip_prefix(LOGIN_KEY)?.parse().ok()).collect()
}

/// Translates credentials that are to be stored under `name`, with these login keys.
pub fn request(given: CloudCredentials, name: String, keys: &[KeyPairId]) -> Result<Request> {
    let required = |value: Option<String>, field: &str| {
        value.filter(|text| !text.trim().is_empty()).ok_or_else(|| Error(format!("the credentials have no `{field}`")))
    };
    let provider = required(given.cloud_provider_name, "cloudProviderName")?.trim().to_lowercase();
    let access_key = required(given.access_key_id, ACCESS_KEY)?;
    let mut labels = login_key_labels(keys);
    labels.insert(ACCESS_KEY.to_owned(), access_key.clone());
    let attributes = given.attributes.into_iter().flatten().filter(|(_, value)| !value.is_null());
    if provider != OPENSTACK {
        let (public, mut secrets): (Labels, BTreeMap<_, _>) = attributes
            .map(|(name, value)| (name, text(value)))
            .partition(|(name, _)| PUBLIC_ATTRIBUTES.contains(&&**name));
        labels.extend(public);
        secrets.extend(given.secret_key.map(|secret| ("secretKey".to_owned(), secret)));
        return Ok(Request::Foreign(ForeignCredentialsRequest { name, provider, labels, secrets }));
    }
    let mut settings: Map<_, _> = attributes.map(|(name, value)| (setting_name(&name), value)).collect();
    let site = settings.remove("site").map(site).transpose()?.unwrap_or_default();
    let file = file(settings, access_key, required(given.secret_key, "secretKey")?)?;
    Ok(Request::OpenStack(Box::new(CloudRequest { name, login: None, file: Some(file), site, labels })))
}

fn text(value: Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The name in a `clouds.yaml` of `authUrl`, `authURL`, `auth-url` or `OS_AUTH_URL`.
fn setting_name(attribute: &str) -> String {
    let (mut name, mut after_lower) = (String::new(), false);
    for letter in attribute.strip_prefix("OS_").unwrap_or(attribute).replace('-', "_").chars() {
        name.extend((after_lower && letter.is_ascii_uppercase()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
        after_lower = letter.is_ascii_lowercase();
    }
    if name == "region" { "region_name".to_owned() } else { name }
}

fn site(given: Value) -> Result<SiteSettings> {
    let given = match given {
        Value::String(text) => yaml::to_json("site", &text)?,
        other => other,
    };
    let patch = given.as_object().ok_or_else(|| Error("`site` must be a map of site settings".to_owned()))?;
    SiteSettings::default().patched(patch).map_err(|reason| Error(format!("wrong site settings: {reason}")))
}

/// A `clouds.yaml` of the settings, so that the provisioner checks them as it does any other.
fn file(mut settings: Map<String, Value>, access_key: String, secret: String) -> Result<CredentialsFile> {
    if !settings.contains_key("auth_url") {
        return Err(Error(
            "OpenStack credentials need the attribute `authUrl`, which is Keystone's address".to_owned(),
        ));
    }
    let has_project =
        ["project_name", "project_id", "tenant_name", "tenant_id"].iter().any(|it| settings.contains_key(*it));
    let is_password = match settings.get("auth_type").and_then(Value::as_str) {
        Some(stated) => !stated.to_lowercase().contains("application"),
        None => has_project,
    };
    settings.insert((if is_password { "username" } else { "application_credential_id" }).to_owned(), access_key.into());
    let mut pem = |name: &str| settings.remove(name).map(text);
    let (ca_certificate, client_certificate, client_key) =
        (pem("ca_certificate"), pem("client_certificate"), pem("client_key"));
    Ok(CredentialsFile {
        text: json!({"clouds": {"attributes": settings}}).to_string(),
        password: Some(secret),
        ca_certificate,
        client_certificate,
        client_key,
        ..CredentialsFile::default()
    })
}

/// A stored OpenStack cloud in DRIP's shape, without its login keys.
pub fn describe_cloud(object: Owned, cloud: &shared_models::CloudCredentials) -> CloudCredentials {
    let attributes = json!({
        "authUrl": cloud.auth_url,
        "projectId": cloud.project_id,
        "projectName": cloud.project_name,
        "region": cloud.region,
        "site": cloud.site,
    });
    CloudCredentials {
        object,
        cloud_provider_name: Some(OPENSTACK.to_owned()),
        access_key_id: Some(cloud.labels.get(ACCESS_KEY).unwrap_or(&cloud.username).clone()),
        attributes: attributes.as_object().cloned(),
        ..CloudCredentials::default()
    }
}

/// Another provider's stored credentials in DRIP's shape, without their login keys.
pub fn describe_foreign(object: Owned, foreign: &shared_models::ForeignCredentials) -> CloudCredentials {
    let public = foreign.labels.iter().filter(|(name, _)| PUBLIC_ATTRIBUTES.contains(&name.as_str()));
    let attributes = Map::from_iter(public.map(|(name, value)| (name.clone(), value.as_str().into())));
    CloudCredentials {
        object,
        cloud_provider_name: Some(foreign.provider.clone()),
        access_key_id: foreign.labels.get(ACCESS_KEY).cloned(),
        attributes: Some(attributes).filter(|attributes| !attributes.is_empty()),
        ..CloudCredentials::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translate(provider: &str, attributes: Value) -> Result<Request> {
        let given =
            json!({"cloudProviderName": provider, "accessKeyId": "id", "secretKey": "s", "attributes": attributes});
        request(serde_json::from_value(given).unwrap(), "name".to_owned(), &[])
    }

    fn settings(attributes: Value) -> Value {
        let Ok(Request::OpenStack(cloud)) = translate("OpenStack", attributes) else { panic!("not a cloud") };
        serde_json::from_str::<Value>(&cloud.file.unwrap().text).unwrap()["clouds"]["attributes"].take()
    }

    #[test]
    fn the_access_key_is_a_user_only_where_a_project_is_named() {
        assert_eq!(settings(json!({"authURL": "u"})), json!({"auth_url": "u", "application_credential_id": "id"}));
        assert_eq!(
            settings(json!({"OS_AUTH_URL": "u", "projectName": "p", "region": "r", "site": "cidr: 10.0.0.0/24"})),
            json!({"auth_url": "u", "project_name": "p", "region_name": "r", "username": "id"})
        );
        assert!(translate("openstack", json!({})).err().unwrap().0.contains("`authUrl`"));
    }

    #[test]
    fn unknown_attributes_of_another_provider_are_secrets() {
        let Ok(Request::Foreign(foreign)) = translate("EGI", json!({"voms": "v", "pass": "p"})) else {
            panic!("a cloud")
        };
        assert_eq!(json!(foreign.labels), json!({"accessKeyId": "id", "voms": "v"}));
        assert_eq!(json!(foreign.secrets), json!({"pass": "p", "secretKey": "s"}));
    }
}
