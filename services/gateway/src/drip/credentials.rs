//! `/credentials/cloud` and `/keys`.

use client::Client;
use client::provisioner::{self, CLOUDS, FOREIGN_CREDENTIALS, KEY_PAIRS};
use drip::credentials::{self, OPENSTACK, Request};
use drip::v1::{self, Key, KeyType};
use serde_json::json;
use service::{Access, Json, Path, Problem, Result};
use shared_models::{
    CloudCredentials, CloudUpdate, ForeignCredentials, ForeignCredentialsUpdate, KeyPair, KeyPairId, Labels, OwnerId,
};
use uuid::Uuid;

use super::api::Api;
use super::documents::Upload;
use super::session::{Scope, Session};
use super::{new_name, parse_id};

pub fn add(api: &mut Api) {
    api.post("credentials/cloud", "Store credentials; OpenStack's are tried first", create)
        .takes::<v1::CloudCredentials>();
    api.get("credentials/cloud/{id}", "Read credentials, without their secret", read).gives::<v1::CloudCredentials>();
    api.get("credentials/cloud/sample", "Show sample credentials", sample).gives::<v1::CloudCredentials>();
    api.post(
        "credentials/cloud/upload/{id}",
        "Add a login key, for the region that its file is named after",
        upload_key,
    )
    .takes_file();
    api.post("keys", "Store a key pair", create_key).takes::<v1::KeyPair>();
    api.get("keys/{id}", "Read a key pair, without its private key", read_key).gives::<v1::KeyPair>();
    api.get("keys/sample", "Show a sample key pair", sample_key).gives::<v1::KeyPair>();
}

/// Stored credentials of any provider.
pub enum Credential {
    OpenStack(Box<CloudCredentials>),
    Foreign(ForeignCredentials),
}

impl Credential {
    async fn add_labels(&self, session: &Session, labels: Labels) -> Result<()> {
        match self {
            Self::OpenStack(cloud) => {
                let change = CloudUpdate { labels, ..CloudUpdate::default() };
                session.call(provisioner::update_cloud(cloud.object.id, &change)).await.map(drop)
            }
            Self::Foreign(foreign) => {
                let change = ForeignCredentialsUpdate { labels };
                session.call(provisioner::update_foreign_credentials(foreign.object.id, &change)).await.map(drop)
            }
        }
    }

    pub fn owner(&self) -> OwnerId {
        match self {
            Self::OpenStack(cloud) => cloud.object.owner,
            Self::Foreign(foreign) => foreign.object.owner,
        }
    }

    /// Its login keys that are still stored.
    pub async fn login_keys(&self, session: &Session) -> Result<Vec<KeyPair>> {
        let labels = match self {
            Self::OpenStack(cloud) => &cloud.labels,
            Self::Foreign(foreign) => &foreign.labels,
        };
        let mut keys = Vec::new();
        for id in credentials::login_keys(labels) {
            keys.extend(session.find(KEY_PAIRS.get(id)).await?);
        }
        Ok(keys)
    }

    /// The cloud, if it is one that Runnel can plan for and provision on.
    pub fn driven(self) -> Result<CloudCredentials> {
        match self {
            Self::OpenStack(cloud) => Ok(*cloud),
            Self::Foreign(foreign) => Err(Problem::bad_request(format!(
                "Runnel drives only OpenStack, and the credentials {} are for {}; store some with the provider `{OPENSTACK}`",
                foreign.object.id, foreign.provider
            ))),
        }
    }
}

pub async fn find(session: &Session, id: Uuid) -> Result<Credential> {
    if let Some(cloud) = session.find(CLOUDS.get(id.into())).await? {
        return Ok(Credential::OpenStack(Box::new(cloud)));
    }
    let foreign = session.find(FOREIGN_CREDENTIALS.get(id.into())).await?;
    foreign.map(Credential::Foreign).ok_or_else(|| Problem::not_found(format!("there is no credential {id}")))
}

/// The user's OpenStack clouds, oldest first. There is at least one.
pub async fn clouds(session: &Session) -> Result<Vec<CloudCredentials>> {
    let mut clouds = session.list(CLOUDS.list(), Scope::Own).await?;
    if clouds.is_empty() {
        let none = || {
            Problem::bad_request(format!(
                "store credentials with the provider `{OPENSTACK}` first: a plan is made for a cloud"
            ))
        };
        let foreign = session.list(FOREIGN_CREDENTIALS.list(), Scope::Own).await?.pop().ok_or_else(none)?;
        clouds.push(Credential::Foreign(foreign).driven()?);
    }
    clouds.reverse();
    Ok(clouds)
}

/// The key pairs with these ids, each once. They must be the user's to use.
pub async fn key_pairs(session: &Session, ids: Vec<String>) -> Result<Vec<KeyPair>> {
    let mut pairs = Vec::new();
    for id in ids {
        let pair = session.call(KEY_PAIRS.get(parse_id(&id, "key pair")?)).await?;
        session.caller.require(pair.object.owner, Access::Act)?;
        if !pairs.contains(&pair) {
            pairs.push(pair);
        }
    }
    Ok(pairs)
}

pub async fn store_key(session: &Session, pair: v1::KeyPair) -> Result<KeyPairId> {
    let request = pair.into_request(new_name()).map_err(Problem::bad_request)?;
    Ok(session.call(provisioner::create_key_pair(&request)).await?.object.id)
}

/// Stores key pairs for `then` to use. If that or any of them fails, none is kept.
pub async fn with_new_keys<T, Then: Future<Output = Result<T>>>(
    session: &Session,
    pairs: Vec<v1::KeyPair>,
    then: impl FnOnce(Vec<KeyPairId>) -> Then,
) -> Result<T> {
    let mut ids = Vec::new();
    let outcome = async {
        for pair in pairs {
            ids.push(store_key(session, pair).await?);
        }
        then(ids.clone()).await
    };
    let outcome = outcome.await;
    if outcome.is_err() {
        for id in ids {
            if let Err(problem) = session.delete(KEY_PAIRS.delete(id)).await {
                session.warn(format!("the key pair {id} is left over: {problem}"));
            }
        }
    }
    outcome
}

pub async fn store(session: &Session, given: v1::CloudCredentials, keys: Vec<KeyPairId>) -> Result<Uuid> {
    match credentials::request(given, new_name(), &keys).map_err(Problem::bad_request)? {
        Request::Foreign(request) => {
            session.warn(format!("Runnel drives only OpenStack, so it cannot provision on {}", request.provider));
            Ok(session.call(provisioner::create_foreign_credentials(&request)).await?.object.id.into())
        }
        Request::OpenStack(request) => {
            let cloud = session.call(provisioner::create_cloud(&request)).await?;
            cloud.warnings.iter().for_each(|warning| session.warn(warning));
            Ok(cloud.object.id.into())
        }
    }
}

async fn create(session: Session, Json(mut given): Json<v1::CloudCredentials>) -> Result<String> {
    let ids = [given.key_pair_ids.take(), given.key_ids.take()].map(Option::unwrap_or_default).concat();
    // DRIP documents this as a 400.
    let keys = key_pairs(&session, ids).await.map_err(|problem| match problem.status.as_u16() {
        404 => Problem::bad_request(problem.detail),
        _ => problem,
    })?;
    Ok(store(&session, given, keys.iter().map(|key| key.object.id).collect()).await?.to_string())
}

async fn read(session: Session, Path(id): Path<String>) -> Result<Json<v1::CloudCredentials>> {
    let stored = find(&session, parse_id(&id, "credential")?).await?;
    let described = match &stored {
        Credential::OpenStack(cloud) => credentials::describe_cloud(session.owned(&cloud.object).await?, cloud),
        Credential::Foreign(foreign) => credentials::describe_foreign(session.owned(&foreign.object).await?, foreign),
    };
    let keys = stored.login_keys(&session).await?.iter().map(|key| key.object.id.to_string()).collect();
    Ok(Json(v1::CloudCredentials { key_pair_ids: Some(keys), ..described }))
}

async fn upload_key(session: Session, Path(id): Path<String>, file: Upload) -> Result<String> {
    let id: Uuid = parse_id(&id, "credential")?;
    let credential = find(&session, id).await?;
    session.caller.require(credential.owner(), Access::Act)?;
    let domain = file.name.rsplit_once('.').map_or(&*file.name, |(stem, _)| stem).to_owned();
    let key = Key { name: Some(file.name), ..Key::new(KeyType::Private, file.text, Some(domain)) };
    let pair = v1::KeyPair { private_key: Some(key), ..v1::KeyPair::default() };
    let session = &session;
    let attach = |keys: Vec<KeyPairId>| credential.add_labels(session, credentials::login_key_labels(&keys));
    with_new_keys(session, vec![pair], attach).await?;
    Ok(id.to_string())
}

async fn sample() -> Json<v1::CloudCredentials> {
    let attributes =
        json!({"authUrl": "https://keystone.example.org/v3", "projectName": "PROJECT", "userDomainName": "Default"});
    Json(v1::CloudCredentials {
        cloud_provider_name: Some(OPENSTACK.to_owned()),
        access_key_id: Some("USER NAME".to_owned()),
        secret_key: Some("PASSWORD".to_owned()),
        key_pair_ids: Some(Vec::new()),
        attributes: attributes.as_object().cloned(),
        ..v1::CloudCredentials::default()
    })
}

async fn create_key(session: Session, Json(pair): Json<v1::KeyPair>) -> Result<String> {
    Ok(store_key(&session, pair).await?.to_string())
}

async fn read_key(session: Session, Path(id): Path<String>) -> Result<Json<v1::KeyPair>> {
    let pair = session.call(KEY_PAIRS.get(parse_id(&id, "key pair")?)).await?;
    Ok(Json(v1::KeyPair::stored(session.owned(&pair.object).await?, &pair)))
}

async fn sample_key() -> Json<v1::KeyPair> {
    Json(v1::KeyPair {
        private_key: Some(Key::new(KeyType::Private, "KEY TEXT".to_owned(), Some("REGION".to_owned()))),
        public_key: Some(Key::new(KeyType::Public, "KEY TEXT".to_owned(), None)),
        ..v1::KeyPair::default()
    })
}
