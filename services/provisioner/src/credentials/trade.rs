//! Trades a federated login, or one with a one-time passcode, for an application credential, which Runnel can go on
//! using with nobody there.

use openstack::{Api, Class, Client, Error, Identity, segment};
use serde_json::json;
use service::{Problem, Result};
use shared_models::{AuthType, CloudLogin, OwnerId};
use tokio::time::timeout;

use super::{Connections, Reach, trial};

/// What is to be stored of a login that has been tried.
pub(super) struct Trade {
    pub login: CloudLogin,
    pub warning: Option<String>,
    made: Option<Credential>,
}

/// An application credential that Runnel has asked for, and the login that can delete it again.
struct Credential {
    client: Client,
    collection: String,
    name: String,
}

/// A login that the cloud has just accepted.
pub(super) struct Accepted<'a> {
    pub owner: OwnerId,
    /// Runnel's name for the cloud.
    pub name: &'a str,
    pub reach: Reach,
    pub client: &'a Client,
    pub identity: &'a Identity,
}

impl Trade {
    /// Leaves the login as it is.
    pub fn none(login: CloudLogin) -> Self {
        Self { login, warning: None, made: None }
    }

    /// Trades the login if it is of a kind that needs it.
    pub async fn attempt(connections: &Connections, accepted: Accepted<'_>) -> Result<Self> {
        let method = accepted.reach.login.method();
        if !method.is_federated() && !method.needs_passcode() {
            return Ok(Self::none(accepted.reach.login));
        }
        let suffix = &uuid::Uuid::new_v4().simple().to_string()[..8];
        let credential = Credential {
            client: accepted.client.clone(),
            collection: format!("users/{}/application_credentials", segment(&accepted.identity.user_id)),
            name: format!("runnel-{}-{suffix}", accepted.name),
        };
        let silent = |_| Error::new(Class::Unknown, format!("no answer within {} s", trial::LIMIT.as_secs()));
        let outcome = timeout(trial::LIMIT, credential.create_and_try(connections, &accepted)).await;
        let error = match outcome.map_err(silent).and_then(|outcome| outcome) {
            Ok(login) => return Ok(Self { login, warning: None, made: Some(credential) }),
            Err(error) => error,
        };
        credential.delete().await;
        if matches!(error.class, Class::Unknown | Class::Unreachable) {
            return Err(Problem::invalid(format!("cannot get an application credential; try again: {error}")));
        }
        Self::without_credential(accepted, &error).await
    }

    /// Keeps a login that can be repeated, and otherwise the token that it gave.
    async fn without_credential(accepted: Accepted<'_>, refusal: &Error) -> Result<Self> {
        let login = accepted.reach.login;
        let (login, consequence) = match login.method() {
            AuthType::OidcPassword => (login, "your password at the identity provider is stored instead".to_owned()),
            AuthType::OidcClientCredentials => (login, "the client's secret is stored instead".to_owned()),
            _ => {
                let (token, left) = accepted.client.token().await.map_err(Problem::invalid)?;
                let (auth_type, trust_id) = (Some(AuthType::Token), login.trust_id.clone());
                let minutes = left.as_secs() / 60;
                let ending = format!(
                    "this login ends in {minutes} minutes, and then needs new credentials (command line: `runnel cloud rotate`)"
                );
                (CloudLogin { auth_type, token: Some(token), trust_id, ..place_of(&login) }, ending)
            }
        };
        let warning = format!("the cloud gives no application credential that works, so {consequence}: {refusal}");
        Ok(Self { login, warning: Some(warning), made: None })
    }

    /// Deletes what was made, for a login that is not stored after all.
    pub async fn undo(&self) {
        if let Some(credential) = &self.made {
            credential.delete().await;
        }
    }
}

impl Credential {
    /// Keystone also gives credentials that it then refuses: to a user whose roles last only as long as a federated
    /// login, or whose multi-factor rules leave them out.
    async fn create_and_try(&self, connections: &Connections, accepted: &Accepted<'_>) -> Result<CloudLogin, Error> {
        let description = format!("Made by Runnel for its cloud {}", accepted.name);
        let body = json!({"application_credential": {"name": self.name, "description": description}});
        let reply = self.client.post(Api::Identity, &self.collection, &body).await?;
        let field = |name: &str| reply["application_credential"][name].as_str().map(str::to_owned);
        let login = CloudLogin {
            auth_type: Some(AuthType::ApplicationCredential),
            application_credential_id: field("id"),
            application_credential_name: Some(self.name.clone()),
            application_credential_secret: field("secret"),
            ..place_of(&accepted.reach.login)
        };
        let reach = Reach { login: login.clone(), proxy: accepted.reach.proxy.clone() };
        let connection = connections.connect(accepted.owner, reach).await;
        connection.map_err(|problem| Error::new(Class::Unknown, problem.detail))?.client.identity().await?;
        Ok(login)
    }

    /// It is found by its name, since the reply with its id may have been lost.
    async fn delete(&self) {
        let deleted = async {
            let listed = self.client.list(Api::Identity, &self.collection, "application_credentials", &[]).await?;
            for found in listed.iter().filter(|found| found["name"] == self.name) {
                let id = segment(found["id"].as_str().unwrap_or_default());
                self.client.delete(Api::Identity, &format!("{}/{id}", self.collection)).await?;
            }
            Ok::<_, Error>(())
        };
        if !matches!(timeout(trial::LIMIT, deleted).await, Ok(Ok(()))) {
            tracing::info!(
                name = self.name,
                "an application credential whose secret nobody has may be left in a cloud"
            );
        }
    }
}

/// Where a login leads and how it gets there, without who logs in.
fn place_of(login: &CloudLogin) -> CloudLogin {
    let login = login.clone();
    CloudLogin {
        auth_url: login.auth_url,
        project_id: login.project_id,
        region: login.region,
        interface: login.interface,
        endpoints: login.endpoints,
        ca_certificate: login.ca_certificate,
        client_certificate: login.client_certificate,
        client_key: login.client_key,
        insecure: login.insecure,
        ..CloudLogin::default()
    }
}
