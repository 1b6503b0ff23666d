//! The options that give machines a stored script and stored keys.

use anyhow::Result;
use shared_models::{KeyPair, KeyPairId, Script, ScriptId};

use crate::api::Api;

#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
pub struct SetupOptions {
    /// Run this stored script on each new machine
    #[arg(long, value_name = "NAME")]
    stored_script: Option<String>,
    /// Install this stored public key on every machine, in place of those given before
    #[arg(long = "authorized-key", value_name = "NAME")]
    authorized_keys: Vec<String>,
}

impl SetupOptions {
    pub async fn script_id(&self, api: &Api) -> Result<Option<ScriptId>> {
        let Some(name) = &self.stored_script else { return Ok(None) };
        Ok(Some(api.find::<Script>("/v1/scripts", "script", name).await?.object.id))
    }

    /// None where the provision is to keep its keys.
    pub async fn key_pair_ids(&self, api: &Api) -> Result<Option<Vec<KeyPairId>>> {
        let mut ids = Vec::new();
        for name in &self.authorized_keys {
            ids.push(api.find::<KeyPair>("/v1/key-pairs", "key pair", name).await?.object.id);
        }
        Ok(Some(ids).filter(|ids| !ids.is_empty()))
    }
}
