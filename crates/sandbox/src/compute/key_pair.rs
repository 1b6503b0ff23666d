//! Key pairs. They belong to a user, whatever the project.

use serde_json::{Value, json};
use ssh_key::{HashAlg, PublicKey};

use super::Context;
use crate::api::{Failure, Fields, Reply, Result};
use crate::cloud::{Cloud, now};
use crate::store::{Kind, Row};

pub const KEY_PAIR: Kind = Kind::new("key_pair", "Keypair", &["user_id", "tenant_id"]);

pub(super) fn named(cloud: &Cloud, user: &str, name: &str) -> Result<Row> {
    let missing = || Failure::new(404, "KeypairNotFound", format!("Keypair {name} not found for user {user}"));
    cloud.store.get(KEY_PAIR, &format!("{user}/{name}")).ok_or_else(missing)
}

fn view(key: &Value) -> Value {
    json!({"keypair": {
        "name": key["name"], "public_key": key["public_key"], "fingerprint": key["fingerprint"], "type": "ssh",
        "user_id": key["user_id"], "created_at": key["created_at"],
    }})
}

pub(super) fn route(cloud: &mut Cloud, context: &Context, path: &[&str]) -> Result {
    let user = context.request.param("user_id").filter(|_| context.caller.admin).unwrap_or(&context.caller.user);
    match (context.method(), path) {
        ("GET", []) => {
            let keys = cloud.store.having(KEY_PAIR, "user_id", user);
            let keys =
                keys.filter(|key| context.request.param("marker").is_none_or(|marker| key.text("name") > marker));
            let mut keys: Vec<_> = keys.collect();
            keys.sort_by_key(|key| key.text("name"));
            Ok(Reply::ok(json!({"keypairs": keys.into_iter().map(|key| view(key)).collect::<Vec<_>>()})))
        }
        ("GET", [name]) => Ok(Reply::ok(view(&*named(cloud, user, name)?))),
        ("POST", []) => create(cloud, context, user),
        ("DELETE", [name]) => {
            let key = named(cloud, user, name)?;
            cloud.store.remove(KEY_PAIR, key.id());
            Ok(Reply::empty(if context.version >= 2 { 204 } else { 202 }))
        }
        _ => Err(Failure::no_route()),
    }
}

fn create(cloud: &mut Cloud, context: &Context, user: &str) -> Result {
    let asked = context.request.object("keypair")?;
    asked.only(&context.fields(&[(1, "name public_key"), (2, "type"), (10, "user_id")]))?;
    let user = asked.given("user_id").filter(|_| context.caller.admin).unwrap_or(user);
    let (name, text) = (asked.required("name")?, asked.required("public_key")?);
    let punctuation = if context.version >= 92 { "_- @." } else { "_- " };
    if name.len() > 255 || !name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c)) {
        return Err(Failure::invalid("Keypair data is invalid: Keypair name contains unsafe characters"));
    }
    let key = PublicKey::from_openssh(text.trim())
        .map_err(|_| Failure::invalid("Keypair data is invalid: failed to generate fingerprint"))?;
    if named(cloud, user, name).is_ok() {
        return Err(Failure::conflict("KeyPairExists", format!("Key pair '{name}' already exists.")));
    }
    cloud.reserve(&context.caller.project, "key_pairs", 1)?;
    let row = json!({
        "id": format!("{user}/{name}"), "name": name, "public_key": text, "user_id": user, "created_at": now(),
        "fingerprint": key.fingerprint(HashAlg::Sha256).to_string(), "tenant_id": context.caller.project,
    });
    Ok(Reply::new(if context.version >= 2 { 201 } else { 200 }, view(&cloud.store.put(KEY_PAIR, row))))
}
