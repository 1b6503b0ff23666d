//! Key pairs. The names and attributes of their halves are kept as the pair's labels.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shared_models::{KeyPairRequest, Labels};
use utoipa::ToSchema;

use super::Owned;
use crate::{Error, Result};

/// Which half of a pair a key is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "UPPERCASE")]
#[schema(as = keyType)]
pub enum KeyType {
    Private,
    Public,
}

impl KeyType {
    fn field(self) -> &'static str {
        match self {
            Self::Private => "privateKey",
            Self::Public => "publicKey",
        }
    }
}

/// One half of a pair.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = key)]
pub struct Key {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub key_type: Option<KeyType>,
    /// Null in replies for a stored private key.
    pub key: Option<String>,
    /// `domain_name` is the region whose machines it opens.
    pub attributes: Option<BTreeMap<String, String>>,
}

impl Key {
    /// A key with its text, for the machines of a region if one is named.
    pub fn new(key_type: KeyType, key: String, domain: Option<String>) -> Self {
        let attributes = domain.map(|domain| [("domain_name".to_owned(), domain)].into());
        Self { name: None, key_type: Some(key_type), key: Some(key), attributes }
    }

    fn stored(key_type: KeyType, pair: &shared_models::KeyPair) -> Self {
        let prefix = format!("{}.attributes.", key_type.field());
        let attributes = pair.labels.iter().filter_map(|(label, value)| {
            label.strip_prefix(&prefix).map(|attribute| (attribute.to_owned(), value.clone()))
        });
        Self {
            name: Some(pair.labels.get(&format!("{}.name", key_type.field())).unwrap_or(&pair.name).clone()),
            key_type: Some(key_type),
            key: (key_type == KeyType::Public).then(|| pair.public_key.key.clone()),
            attributes: Some(BTreeMap::from_iter(attributes)).filter(|attributes| !attributes.is_empty()),
        }
    }

    /// Gives its text, and adds all else to `labels`.
    fn take(self, key_type: KeyType, labels: &mut Labels) -> Result<String> {
        let field = key_type.field();
        if self.key_type != Some(key_type) {
            return Err(Error(format!("`{field}` must have the `type` {}", serde_json::json!(key_type))));
        }
        labels.extend(self.name.map(|name| (format!("{field}.name"), name)));
        let attributes = self.attributes.into_iter().flatten();
        labels.extend(attributes.map(|(name, value)| (format!("{field}.attributes.{name}"), value)));
        self.key.ok_or_else(|| Error(format!("`{field}` has no `key`")))
    }
}

/// An SSH key pair, or one half of it.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[schema(as = keyPair)]
pub struct KeyPair {
    #[serde(flatten)]
    pub object: Owned,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_key: Option<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_key: Option<Key>,
}

impl KeyPair {
    /// A stored pair, without the text of its private half.
    pub fn stored(object: Owned, pair: &shared_models::KeyPair) -> Self {
        let private_key = pair.has_private_key.then(|| Key::stored(KeyType::Private, pair));
        Self { object, private_key, public_key: Some(Key::stored(KeyType::Public, pair)) }
    }

    /// The region whose machines a stored pair opens.
    pub fn domain(pair: &shared_models::KeyPair) -> Option<&str> {
        pair.labels.get("privateKey.attributes.domain_name").map(String::as_str)
    }

    /// The request that stores it under `name`.
    pub fn into_request(self, name: String) -> Result<KeyPairRequest> {
        if self.private_key.is_none() && self.public_key.is_none() {
            return Err(Error("a key pair needs a `privateKey`, a `publicKey` or both".to_owned()));
        }
        let mut labels = Labels::new();
        let private_key = self.private_key.map(|key| key.take(KeyType::Private, &mut labels)).transpose()?;
        let public_key = self.public_key.map(|key| key.take(KeyType::Public, &mut labels)).transpose()?;
        Ok(KeyPairRequest { name, public_key, private_key, labels })
    }
}
