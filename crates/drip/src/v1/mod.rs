//! The JSON models of v1.0, under their original names and spellings.
//!
//! As in DRIP, one model serves a request and its reply, any field may be null, and unknown fields are ignored.
//! Models that can hold a secret have no `Debug`.

mod ansible;
mod keys;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shared_models::OwnedObject;
use utoipa::ToSchema;

pub use self::ansible::{AnsibleOutput, Benchmark, Whereabouts};
pub use self::keys::{Key, KeyPair, KeyType};

/// What every stored object has. The server sets all of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = ownedObject)]
pub struct Owned {
    #[serde(skip_deserializing)]
    pub id: Option<String>,
    /// The name of a user or a team.
    #[serde(skip_deserializing)]
    pub owner: Option<String>,
    /// When it was made, in milliseconds since 1970.
    #[serde(skip_deserializing)]
    pub timestamp: Option<i64>,
}

impl Owned {
    /// An object's identity, given its owner's name.
    pub fn new(object: &OwnedObject<impl ToString>, owner: String) -> Self {
        Self {
            id: Some(object.id.to_string()),
            owner: Some(owner),
            timestamp: Some(object.created_at.timestamp_millis()),
        }
    }
}

/// Credentials for a cloud.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[schema(as = cloudCredentials)]
pub struct CloudCredentials {
    #[serde(flatten)]
    pub object: Owned,
    /// Only `openstack` is driven.
    pub cloud_provider_name: Option<String>,
    /// For OpenStack: a user name if the attributes name a project, and else an application credential's id.
    pub access_key_id: Option<String>,
    /// Null in replies.
    pub secret_key: Option<String>,
    /// Login keys.
    #[serde(rename = "keyPairIDs")]
    pub key_pair_ids: Option<Vec<String>>,
    /// Another spelling of `keyPairIDs`.
    #[serde(rename = "keyIDs", skip_serializing)]
    pub key_ids: Option<Vec<String>>,
    /// For OpenStack: `authUrl`, `projectName` and the other settings of a `clouds.yaml`, and `site`.
    #[schema(value_type = Option<Object>)]
    pub attributes: Option<Map<String, Value>>,
}

/// A script to run on new machines.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = script)]
pub struct Script {
    #[serde(flatten)]
    pub object: Owned,
    pub name: Option<String>,
    /// Null for anyone but the owner.
    pub contents: Option<String>,
}

/// Provisions a plan.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = provisionRequest)]
pub struct ProvisionRequest {
    #[serde(flatten)]
    pub object: Owned,
    /// In a reply, the plan with its machines' addresses.
    #[serde(rename = "keyValue")]
    #[schema(value_type = Option<Object>)]
    pub key_value: Option<Value>,
    #[serde(rename = "planID")]
    pub plan_id: Option<String>,
    #[serde(rename = "cloudCredentialsIDs")]
    pub cloud_credentials_ids: Option<Vec<String>>,
    /// Public keys to install, as are the next two.
    #[serde(rename = "keyPairIDs")]
    pub key_pair_ids: Option<Vec<String>>,
    #[serde(rename = "userKeyPairIDs")]
    pub user_key_pair_ids: Option<Vec<String>>,
    #[serde(rename = "deployerKeyPairIDs")]
    pub deployer_key_pair_ids: Option<Vec<String>>,
    /// A script to run as root on each new machine.
    #[serde(rename = "scriptID")]
    pub script_id: Option<String>,
}

/// A provision.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[schema(as = provisionResponse)]
pub struct ProvisionResponse {
    #[serde(flatten)]
    pub request: ProvisionRequest,
    pub deploy_parameters: Option<Vec<DeployParameter>>,
    #[serde(rename = "cloudKeyPairIDs")]
    pub cloud_key_pair_ids: Option<Vec<String>>,
}

/// How to reach one machine.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[schema(as = deployParameter)]
pub struct DeployParameter {
    pub ip: Option<String>,
    /// Another spelling of `ip`.
    #[serde(rename = "IP", skip_serializing)]
    pub published_ip: Option<String>,
    /// The SSH port, which DRIP took to be 22.
    pub port: Option<u16>,
    pub user: Option<String>,
    /// `master` or `slave`.
    pub role: Option<String>,
    /// The region. For an existing machine, the `domain_name` of the key that logs in.
    pub cloud_certificate_name: Option<String>,
}

/// Which of the machines with these roles DRIP calls masters: those that manage a cluster, or else the first.
pub fn masters<'a>(roles: impl IntoIterator<Item = Option<&'a str>>) -> Vec<bool> {
    let leads = |role| matches!(role, Some("master" | "manager" | "control-plane"));
    let mut masters = Vec::from_iter(roles.into_iter().map(leads));
    if !masters.is_empty() && !masters.contains(&true) {
        masters[0] = true;
    }
    masters
}

/// DRIP's name for a machine's role.
pub fn role_name(is_master: bool) -> &'static str {
    if is_master { "master" } else { "slave" }
}

/// Runnel's name for one of DRIP's roles.
pub fn native_role(role: &str) -> String {
    Some(role.to_lowercase()).filter(|role| role != "slave").unwrap_or_else(|| "worker".to_owned())
}

/// Deploys to a provision.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = deployRequest)]
pub struct DeployRequest {
    #[serde(flatten)]
    pub object: Owned,
    #[serde(rename = "provisionID")]
    pub provision_id: Option<String>,
    /// `ansible`, `swarm` or `kubernetes`.
    #[serde(rename = "managerType")]
    pub manager_type: Option<String>,
    /// A playbook, a Compose file or a manifest.
    #[serde(rename = "configurationID")]
    pub configuration_id: Option<String>,
}

/// A deployment.
#[derive(Clone, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = deployResponse)]
pub struct DeployResponse {
    #[serde(flatten)]
    pub request: DeployRequest,
    /// For its owner, a cluster's credential in `privateKey.key`.
    pub key_pair: Option<KeyPair>,
    pub ansible_output_list: Option<Vec<AnsibleOutput>>,
    /// Always null; `managerInfo` has the numbers of replicas.
    pub scale: Option<ScaleRequest>,
    /// For its owner, a Swarm's services as they run now, under `services_info`.
    #[schema(value_type = Option<Object>)]
    pub manager_info: Option<Value>,
    /// Why it failed.
    pub error: Option<String>,
}

/// Scales a provision's topology, or a deployment's service.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[schema(as = scaleRequest)]
pub struct ScaleRequest {
    #[serde(flatten)]
    pub object: Owned,
    #[serde(rename = "scaleTargetID")]
    pub scale_target_id: Option<String>,
    pub scale_target_name: Option<String>,
    /// The wanted total.
    #[schema(value_type = Option<u32>)]
    pub num_of_instances: Value,
}

impl ScaleRequest {
    /// The wanted total, which DRIP also takes as text.
    pub fn instances(&self) -> Option<u32> {
        match &self.num_of_instances {
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_u64()?.try_into().ok(),
        }
    }
}

/// An account. It can log in only if all four booleans are true.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[schema(as = user)]
pub struct User {
    pub id: Option<String>,
    pub username: Option<String>,
    /// Null in replies.
    pub password: Option<String>,
    /// `USER` and `ADMIN`.
    pub roles: Option<Vec<String>>,
    pub enabled: Option<bool>,
    pub account_non_expired: Option<bool>,
    pub account_non_locked: Option<bool>,
    pub credentials_non_expired: Option<bool>,
}

impl User {
    /// The four booleans.
    pub fn flags(&self) -> [Option<bool>; 4] {
        [self.enabled, self.account_non_expired, self.account_non_locked, self.credentials_non_expired]
    }
}

impl From<shared_models::User> for User {
    fn from(user: shared_models::User) -> Self {
        let roles = if user.role == shared_models::UserRole::Admin { &["USER", "ADMIN"][..] } else { &["USER"] };
        Self {
            id: Some(user.id.to_string()),
            username: Some(user.username),
            password: None,
            roles: Some(roles.iter().map(ToString::to_string).collect()),
            enabled: Some(!user.disabled),
            account_non_expired: Some(true),
            account_non_locked: Some(true),
            credentials_non_expired: Some(true),
        }
    }
}
