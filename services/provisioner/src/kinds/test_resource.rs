//! Heat's resource for trying templates and clients: it takes its time, and fails, on request.

use std::time::Duration;

use async_trait::async_trait;
use chrono::Utc;
use serde_json::{Value, json};
use topology::Kind;

use super::{Desired, Driver, Health};
use crate::cloud::Site;
use crate::fault::{Fault, Result};
use crate::json::Fields;

fn duration(seconds: &Value) -> Duration {
    Duration::try_from_secs_f64(seconds.as_f64().unwrap_or_default()).unwrap_or_default()
}

pub struct TestResource;

#[async_trait]
impl Driver for TestResource {
    fn kind(&self) -> Kind {
        Kind::TestResource
    }

    fn health(&self, object: &Value) -> Health {
        match object.get("until") {
            Some(_) => Health::Busy,
            None if object.is_true("fail") => Health::Failed("it was told to fail".into()),
            None => Health::Ready,
        }
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let id = format!("{}-{}", desired.default_name, desired.marker.serial);
        let action = if site.ledger.with_id(&id).is_some() { "update" } else { "create" };
        let mut object = json!({"id": id, "output": "", "fail": false, "waits": {}});
        desired.values.iter().for_each(|(name, value)| object[name] = value.clone());
        let wait = duration(&object["waits"][action]);
        if wait > desired.timeout {
            return Err(Fault::refused(format!("it would wait for more than {} s", desired.timeout.as_secs())));
        }
        object["until"] = (Utc::now() + wait).timestamp_millis().into();
        Ok(object)
    }

    async fn settle(&self, site: &Site, mut object: Value, _: &Desired<'_>) -> Result<Value> {
        let until = object.as_object_mut().and_then(|fields| fields.remove("until")?.as_i64()).unwrap_or_default();
        site.pause(Duration::from_millis(u64::try_from(until - Utc::now().timestamp_millis()).unwrap_or(0))).await?;
        Ok(object)
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        site.pause(duration(&object["waits"]["delete"]).min(site.settings.resource_timeout)).await
    }
}
