//! The body of a request for a token: who the user is, and which project the token is for.

use serde_json::{Value, json};

use crate::{AuthType, CloudLogin, Error};

/// The request that a login stands for. A federated login has none until its provider has answered.
pub(crate) fn direct(login: &CloudLogin) -> Result<Value, Error> {
    let with_user = |field: &str, secret: &Option<String>| {
        let mut user = user(login)?;
        user[field] = required(secret, field)?.into();
        Ok::<_, Error>(json!({"user": user}))
    };
    let (password, totp) = (|| with_user("password", &login.password), || with_user("passcode", &login.passcode));
    let identity = match login.method() {
        AuthType::Password => json!({"methods": ["password"], "password": password()?}),
        AuthType::Totp => json!({"methods": ["totp"], "totp": totp()?}),
        AuthType::Multifactor => json!({"methods": ["password", "totp"], "password": password()?, "totp": totp()?}),
        AuthType::Token => return from_token(login, required(&login.token, "token")?),
        AuthType::ApplicationCredential => return from_application_credential(login),
        other => return Err(Error::refused(format!("this release cannot log in with the method {other:?}"))),
    };
    scoped(login, identity)
}

/// The request that trades a token for one of the login's project.
pub(crate) fn from_token(login: &CloudLogin, token: &str) -> Result<Value, Error> {
    scoped(login, json!({"methods": ["token"], "token": {"id": token}}))
}

/// A field that the login cannot do without.
pub(crate) fn required<'a>(value: &'a Option<String>, what: &str) -> Result<&'a str, Error> {
    value.as_deref().ok_or_else(|| Error::refused(format!("the credentials have no {what}")))
}

/// It carries its own project, and Keystone refuses it with a scope.
fn from_application_credential(login: &CloudLogin) -> Result<Value, Error> {
    if login.trust_id.is_some() {
        return Err(Error::refused("an application credential has its own project, and cannot work under a trust"));
    }
    let mut credential = match &login.application_credential_id {
        Some(id) => json!({"id": id}),
        None => {
            let name = required(&login.application_credential_name, "application credential id or name")?;
            json!({"name": name, "user": user(login)?})
        }
    };
    credential["secret"] = required(&login.application_credential_secret, "application credential secret")?.into();
    Ok(json!({"auth": {"identity": {"methods": ["application_credential"], "application_credential": credential}}}))
}

fn scoped(login: &CloudLogin, identity: Value) -> Result<Value, Error> {
    let scope = match (&login.trust_id, &login.project_id, &login.project_name) {
        (Some(_), _, Some(_)) => return Err(Error::refused("a trust decides the project; leave project_name out")),
        // A project id beside it is compared with the token's.
        (Some(trust), ..) => json!({"OS-TRUST:trust": {"id": trust}}),
        (None, Some(id), _) => json!({"project": {"id": id}}),
        (None, None, Some(name)) => {
            json!({"project": {"name": name, "domain": or_default(project_domain(login).or(user_domain(login)))}})
        }
        (None, None, None) => return Ok(json!({"auth": {"identity": identity}})),
    };
    Ok(json!({"auth": {"identity": identity, "scope": scope}}))
}

fn user(login: &CloudLogin) -> Result<Value, Error> {
    if let Some(id) = &login.user_id {
        return Ok(json!({"id": id}));
    }
    let domain = or_default(user_domain(login).or(project_domain(login)));
    Ok(json!({"name": required(&login.username, "username")?, "domain": domain}))
}

fn user_domain(login: &CloudLogin) -> Option<Value> {
    domain(&login.user_domain_id, &login.user_domain_name)
}

fn project_domain(login: &CloudLogin) -> Option<Value> {
    domain(&login.project_domain_id, &login.project_domain_name)
}

fn domain(id: &Option<String>, name: &Option<String>) -> Option<Value> {
    id.as_ref().map(|id| json!({"id": id})).or_else(|| name.as_ref().map(|name| json!({"name": name})))
}

fn or_default(domain: Option<Value>) -> Value {
    domain.unwrap_or_else(|| json!({"id": "default"}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(login: Value) -> Result<Value, Error> {
        direct(&serde_json::from_value(login).unwrap())
    }

    #[test]
    fn a_project_is_looked_for_in_the_users_domain() {
        let sent =
            body(json!({"username": "u", "password": "p", "userDomainName": "uni", "projectName": "lab"})).unwrap();
        assert_eq!(sent["auth"]["scope"], json!({"project": {"name": "lab", "domain": {"name": "uni"}}}));
    }

    #[test]
    fn an_application_credential_is_sent_without_a_scope() {
        let login = json!({"applicationCredentialId": "a", "applicationCredentialSecret": "s", "projectId": "stray"});
        let identity =
            json!({"methods": ["application_credential"], "application_credential": {"id": "a", "secret": "s"}});
        assert_eq!(body(login).unwrap(), json!({"auth": {"identity": identity}}));
    }

    #[test]
    fn a_missing_secret_is_named() {
        assert_eq!(body(json!({"username": "u"})).unwrap_err().message, "the credentials have no password");
    }

    #[test]
    fn a_trust_is_the_scope() {
        let mut login = json!({"token": "t", "trustId": "7"});
        assert_eq!(body(login.clone()).unwrap()["auth"]["scope"], json!({"OS-TRUST:trust": {"id": "7"}}));
        login["projectName"] = "other".into();
        assert!(body(login).unwrap_err().message.starts_with("a trust decides the project"));
    }
}
