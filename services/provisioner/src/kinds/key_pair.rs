//! Nova's key pairs. They belong to a user, not to a project, and have no room for a marker but their name.

use std::sync::Arc;

use async_trait::async_trait;
use openstack::Api;
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;

use super::{Desired, Draft, Driver, Scope, Unreadable, delete_at, is_set};
use crate::cloud::{Site, View, object_in};
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::marker::digest;

fn at(name: &str) -> String {
    format!("os-keypairs/{}", openstack::segment(name))
}

/// A public key without its comment.
fn essence(public_key: &str) -> String {
    public_key.split_whitespace().take(2).collect::<Vec<_>>().join(" ")
}

fn public_key<'a>(values: &'a Values, generated: &'a Values) -> &'a str {
    values.given("public_key").unwrap_or_else(|| generated.text("generated_public_key"))
}

fn describe(pair: &Value) -> Value {
    let mut object = pair.pick(&["name", "public_key", "fingerprint", "type"]);
    object.insert("id".into(), pair["name"].clone());
    object.into()
}

fn both_halves(private: String, public: String) -> Values {
    Values::from_iter([("private_key".into(), private.into()), ("generated_public_key".into(), public.into())])
}

pub struct KeyPair;

#[async_trait]
impl Driver for KeyPair {
    fn kind(&self) -> Kind {
        Kind::KeyPair
    }

    fn complete(&self, cloud: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        let wanted = draft.wanted;
        if is_set(wanted, "name") {
            return Ok(());
        }
        // The name follows the key, so that a server's `key_name` changes when the key does.
        match cloud.prefix.as_ref().filter(|_| wanted.unknown.is_empty()) {
            Some(prefix) => {
                let key = digest(&essence(wanted.values.text("public_key")), 8);
                wanted.values.insert("name".into(), format!("{}-{key}", prefix.marker(draft.path, 0)).into());
            }
            None => drop(wanted.unknown.insert("name".into())),
        }
        Ok(())
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        Ok(view.get(Api::Compute, &at(id), "keypair").await?.as_ref().map(describe))
    }

    async fn list(&self, view: &View<'_>, _: Scope) -> Result<Arc<Vec<Value>>> {
        let all = view.list(Api::Compute, "os-keypairs", "keypairs", &[]).await?;
        Ok(Arc::new(all.iter().map(|entry| describe(&entry["keypair"])).collect()))
    }

    async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        Ok(self.read(view, name).await?.into_iter().collect())
    }

    fn actual(&self, _: &CloudFacts, object: &Value, _: &Values, wanted: &Values) -> Values {
        let mut fields = object.pick(&["name", "public_key"]);
        if essence(object.text("public_key")) == essence(wanted.text("public_key")) {
            fields.extend(wanted.pick(&["public_key"]));
        }
        fields
    }

    fn is_made_from(&self, object: &Value, values: &Values, generated: &Values) -> bool {
        essence(object.text("public_key")) == essence(public_key(values, generated))
    }

    fn generate(&self, _: &Site, values: &Values) -> Result<Values> {
        if values.contains_key("public_key") {
            return Ok(Values::new());
        }
        let (private, public) = crate::keys::generate();
        Ok(both_halves(private, public))
    }

    fn adopt(&self, values: &Values, secret: Option<&str>) -> Result<Unreadable> {
        if values.contains_key("public_key") {
            return Ok(Unreadable::default());
        }
        let private = secret.ok_or_else(|| {
            Fault::refused(
                "the template generates this key, so give its private half (command line: --adopt-secret; API: adoptSecrets)",
            )
        })?;
        if private.starts_with("ssh-") {
            // Heat keeps the private half only under `save_private_key`, so the public one may be all that there is.
            return Ok(Unreadable { generated: both_halves(String::new(), private.into()), ..Unreadable::default() });
        }
        let public = crate::keys::public_half(private).map_err(Fault::refused)?;
        Ok(Unreadable { generated: both_halves(format!("{}\n", private.trim_end()), public), ..Unreadable::default() })
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let pair = json!({"name": desired.values["name"], "public_key": public_key(desired.values, desired.generated)});
        let reply = site.client.post(Api::Compute, "os-keypairs", &json!({"keypair": pair})).await?;
        Ok(describe(&object_in(reply, "keypair")?))
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        delete_at(&site.client, Api::Compute, &at(object.text("id"))).await
    }
}
