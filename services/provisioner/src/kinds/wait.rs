//! Wait conditions: a guest posts to a signed, expiring URL, and the provision waits for that.
//!
//! A token is `<handle>.<expiry>.<signature>`. Signals are rows, so they are heard across a restart.

use std::time::Duration;

use async_trait::async_trait;
use aws_lc_rs::hmac;
use chrono::Utc;
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;
use uuid::Uuid;

use super::{AwaitedSignals, Desired, Driver, Health, Unreadable};
use crate::cloud::Site;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::store::signals;

/// How long a handle's URL works.
const LIFETIME: chrono::TimeDelta = chrono::TimeDelta::days(7);
const POLL: Duration = Duration::from_millis(300);

fn key(generated: &Values) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, generated.text("signing_key").as_bytes())
}

/// The id of the handle that a token, a URL or an id names.
pub fn handle_of(text: &str) -> Option<Uuid> {
    text.rsplit('/').next()?.split('.').next()?.parse().ok()
}

/// Whether the handle with these generated fields issued `token`, and it has not expired.
pub fn accepts(generated: &Values, token: &str) -> bool {
    let Some((claim, signature)) = token.rsplit_once('.') else { return false };
    let expiry = claim.rsplit('.').next().and_then(|expiry| expiry.parse::<i64>().ok());
    hex::decode(signature).is_ok_and(|signature| hmac::verify(&key(generated), claim.as_bytes(), &signature).is_ok())
        && expiry.is_some_and(|expiry| expiry > Utc::now().timestamp())
}

/// A new signing key, and the URL that it signs for this handle.
fn sign(base_url: &str, handle: Uuid, expiry: i64) -> (Values, String) {
    let generated = Values::from_iter([("signing_key".into(), hex::encode(rand::random::<[u8; 32]>()).into())]);
    let claim = format!("{handle}.{expiry}");
    let signature = hex::encode(hmac::sign(&key(&generated), claim.as_bytes()));
    (generated, format!("{}/v1/signals/{claim}.{signature}", base_url.trim_end_matches('/')))
}

/// The fields `url`, which ends in `route` and works for as long as its resource exists, and `handle`, that resource's id.
pub(super) fn issue_lasting(site: &Site, route: &str) -> Values {
    let handle = Uuid::new_v4();
    let (mut generated, url) = sign(&site.core.public_url(), handle, i64::MAX);
    generated.extend([("url".into(), (url + route).into()), ("handle".into(), handle.to_string().into())]);
    generated
}

fn issue(base_url: &str, expiry: i64) -> Values {
    let (mut generated, url) = sign(base_url, Uuid::new_v4(), expiry);
    // Runnel may be restarting, and a guest's network may come up late.
    let retries = "--retry 120 --retry-delay 2 --retry-all-errors";
    let curl = format!("curl -i --fail {retries} -X POST -H 'Content-Type: application/json' {url}");
    generated.extend([("url".into(), url.into()), ("curl_cli".into(), curl.into())]);
    generated
}

pub struct Handle;

#[async_trait]
impl Driver for Handle {
    fn kind(&self) -> Kind {
        Kind::WaitHandle
    }

    fn generate(&self, site: &Site, _: &Values) -> Result<Values> {
        Ok(issue(site.core.public_url().as_str(), (Utc::now() + LIFETIME).timestamp()))
    }

    async fn create(&self, _: &Site, desired: &Desired<'_>) -> Result<Value> {
        Ok(json!({"id": handle_of(desired.generated.text("url"))}))
    }
}

pub struct Condition;

#[async_trait]
impl Driver for Condition {
    fn kind(&self) -> Kind {
        Kind::WaitCondition
    }

    fn awaited_signals(&self, values: &Values) -> Option<AwaitedSignals> {
        Some(AwaitedSignals { attribute: "handle", count: values.number("count").max(1) })
    }

    /// The machines of an adopted condition have signalled long ago, and will not again.
    fn adopt(&self, _: &Values, data: Option<&str>) -> Result<Unreadable> {
        let data = data.filter(|data| serde_json::from_str::<Values>(data).is_ok()).unwrap_or("{}");
        Ok(Unreadable { fields: Values::from_iter([("data".into(), data.into())]), ..Unreadable::default() })
    }

    fn health(&self, object: &Value) -> Health {
        match object.given("failure") {
            Some(reason) => Health::Failed(reason.to_owned()),
            None if object.get("data").is_some() => Health::Ready,
            None => Health::Busy,
        }
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let is_ours = |id: &Uuid| site.ledger.with_id(&id.to_string()).is_some_and(|r| r.kind == Kind::WaitHandle);
        let handle = handle_of(desired.values.text("handle")).filter(is_ours);
        let handle = handle.ok_or_else(|| Fault::refused("`handle` is not a wait handle of this provision"))?;
        let deadline = Utc::now().timestamp().saturating_add_unsigned(desired.values.number("timeout"));
        Ok(json!({"id": desired.default_name, "handle_id": handle, "deadline": deadline}))
    }

    async fn settle(&self, site: &Site, mut object: Value, desired: &Desired<'_>) -> Result<Value> {
        let handle = handle_of(object.text("handle_id")).unwrap_or_default();
        let count = desired.values.number("count").max(1);
        loop {
            let heard = signals::heard(&site.core, handle).await?;
            if let Some(bad) = heard.iter().find(|signal| !signal.succeeded) {
                object["failure"] = format!("the guest signalled a failure: {}", bad.reason).into();
            } else if heard.len() as u64 >= count {
                let data: Values = heard.into_iter().map(|signal| (signal.id, signal.data)).collect();
                object["data"] = Value::from(data).to_string().into();
            } else if Utc::now().timestamp() > object["deadline"].as_i64().unwrap_or_default() {
                let seconds = desired.values.number("timeout");
                object["failure"] = format!("{} of {count} signals came within {seconds} s", heard.len()).into();
            } else {
                site.pause(POLL).await?;
                continue;
            }
            return Ok(object);
        }
    }

    /// Forgets the failures that it heard, so that a successor on the same handle can succeed.
    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        signals::forget_failures(&site.core, handle_of(object.text("handle_id")).unwrap_or_default()).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_issued_token_is_accepted_and_only_until_it_expires() {
        let token = |generated: &Values| generated.text("url").rsplit('/').next().unwrap().to_owned();
        let now = Utc::now().timestamp();
        let (live, expired) = (issue("http://localhost/", now + 3600), issue("http://localhost", now - 1));
        assert!(accepts(&live, &token(&live)));
        assert!(!accepts(&expired, &token(&expired)));
        assert!(!accepts(&expired, &token(&live)));
        let prolonged = token(&expired).replace(&(now - 1).to_string(), &(now + 3600).to_string());
        assert!(!accepts(&expired, &prolonged));
    }
}
