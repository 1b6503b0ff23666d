//! Images that Glance downloads. One is made empty, and then told where its data is.

use async_trait::async_trait;
use openstack::{Api, Class};
use serde_json::{Value, json};
use topology::Kind;
use topology::diff::Difference;
use topology::kind::Values;

use super::rest::{MARKER_KEY, Rest};
use super::{Desired, Draft, Driver, Health, vanished};
use crate::cloud::Site;
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::marker::Marker;

const IMAGES: Rest = Rest::new(Kind::Image);

fn is_downloading(image: &Value) -> bool {
    image["status"] != "queued" || image.given("os_glance_import_task").is_some()
}

/// The step that sets a field, or with null removes it.
fn step(name: &str, value: &Value) -> Value {
    let path = format!("/{}", name.replace('~', "~0").replace('/', "~1"));
    if value.is_null() {
        json!({"op": "remove", "path": path})
    } else {
        json!({"op": "add", "path": path, "value": value})
    }
}

async fn patch(site: &Site, image: &Value, steps: Vec<Value>) -> Result<()> {
    site.client.patch_by_steps(Api::Image, &IMAGES.at(image.text("id")), &steps.into()).await?;
    Ok(())
}

pub struct Image;

#[async_trait]
impl Driver for Image {
    fn kind(&self) -> Kind {
        Kind::Image
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        let properties = draft.wanted.values.get_mut("properties").and_then(Value::as_object_mut);
        for value in properties.into_iter().flat_map(Values::values_mut).filter(|value| !value.is_string()) {
            *value = value.to_string().into();
        }
        Ok(())
    }

    /// A failed download leaves the image queued, just as it was before.
    fn health(&self, object: &Value) -> Health {
        match object.text("status") {
            "active" | "deactivated" => Health::Ready,
            status if status == "killed" || object.given("os_glance_failed_import").is_some() => {
                Health::Failed("the cloud could not download it".into())
            }
            _ => Health::Busy,
        }
    }

    /// Glance adds properties of its own, so only those that the template has or had count.
    fn actual(&self, _: &CloudFacts, object: &Value, applied: &Values, wanted: &Values) -> Values {
        let (before, now) = (applied.map("properties"), wanted.map("properties"));
        let names: Vec<&str> = before.keys().chain(now.keys()).map(String::as_str).collect();
        let mut fields = IMAGES.unmarked(object);
        fields.insert("properties".into(), object.pick(&names).into());
        fields
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let mut fields = desired.values.map("properties");
        fields.extend(IMAGES.fields_to_create(desired));
        // One that is protected too early could not be removed if its download failed.
        fields.retain(|name, _| !["properties", "location", "protected"].contains(&name.as_str()));
        IMAGES.create(site, fields).await
    }

    async fn settle(&self, site: &Site, object: Value, desired: &Desired<'_>) -> Result<Value> {
        let id = object.text("id");
        let wait = async |is_done: fn(&Value) -> bool| {
            let has_ended = |image: &Value| self.health(image) != Health::Busy || is_done(image);
            site.wait(self.kind(), id, desired.timeout, has_ended).await?.ok_or_else(|| vanished(self.kind(), id))
        };
        let body = json!({"method": {"name": "web-download", "uri": desired.values["location"]}});
        let mut image = object.clone();
        for tries in 0.. {
            if is_downloading(&image) {
                break;
            }
            match site.client.post(Api::Image, &format!("images/{id}/import"), &body).await {
                Err(error) if error.class == Class::Unknown && tries < 5 => image = wait(|_| true).await?,
                // An earlier request has started it.
                Err(error) if error.class == Class::InUse => break,
                started => {
                    started?;
                    break;
                }
            }
        }
        wait(is_downloading).await?;
        let mut image = wait(|image| !is_downloading(image)).await?;
        if self.health(&image) == Health::Busy {
            // A cloud with one store does not say so itself.
            image["os_glance_failed_import"] = "default".into();
        }
        Ok(image)
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let mut steps = Vec::new();
        for change in changes {
            if change.attribute.name != "properties" {
                steps.push(step(change.attribute.name, &json!(change.to)));
                continue;
            }
            let wanted = desired.values.map("properties");
            let dropped =
                change.from.as_object().into_iter().flat_map(Values::keys).filter(|name| !wanted.contains_key(*name));
            steps.extend(dropped.map(|name| step(name, &Value::Null)));
            steps.extend(wanted.iter().map(|(name, value)| step(name, value)));
        }
        patch(site, object, steps).await.map(|()| None)
    }

    async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        if marker.is_none() && object.given(MARKER_KEY).is_none() {
            return Ok(());
        }
        patch(site, object, vec![step(MARKER_KEY, &json!(marker.map(Marker::to_string)))]).await
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        if object.is_true("protected") {
            return Err(Fault::refused("it is protected; first apply it with `protected: false`"));
        }
        IMAGES.delete(site, object).await
    }
}
