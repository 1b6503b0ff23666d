//! SSH key pairs.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{KeyPairId, Labels, OwnedObject};

/// Which half of a pair a key is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum KeyType {
    Private,
    Public,
}

/// One half of a key pair.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    /// The pair's name.
    pub name: String,
    #[serde(rename = "type")]
    pub key_type: KeyType,
    /// In OpenSSH's format.
    pub key: String,
}

impl std::fmt::Debug for Key {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Key").field("name", &self.name).field("type", &self.key_type).finish_non_exhaustive()
    }
}

/// Stores a key pair, or generates an Ed25519 one if neither half is given.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KeyPairRequest {
    pub name: String,
    /// One line, as in `authorized_keys`. It follows from the private key where that is given.
    pub public_key: Option<String>,
    /// In OpenSSH's format or PEM, without a passphrase. Runnel needs it only to log in with this pair.
    pub private_key: Option<String>,
    /// Notes of the client's own, which are not secret.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
}

/// A stored key pair. Its private half is read at `/v1/key-pairs/{id}/private-key`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyPair {
    #[serde(flatten)]
    pub object: OwnedObject<KeyPairId>,
    pub name: String,
    pub public_key: Key,
    /// The public key's SHA-256 fingerprint, as `ssh-keygen -l` shows it.
    pub fingerprint: String,
    pub has_private_key: bool,
    /// Notes of the client's own, which are not secret.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Labels,
}
