//! Swift's containers, which are read and written in headers.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::try_join_all;
use openstack::{Api, Class, Headers, segment};
use serde_json::{Value, json};
use topology::Kind;
use topology::diff::Difference;
use topology::kind::Values;

use super::rest::MARKER_KEY;
use super::server::metadata_as_text;
use super::{Desired, Draft, Driver, Scope, delete_at};
use crate::cloud::{Site, View};
use crate::facts::CloudFacts;
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;
use crate::marker::Marker;

const API: Api = Api::ObjectStore;
const META: &str = "x-container-meta-";
const MARKER_HEADER: &str = "x-container-meta-runnel-marker";
const ACCESS_LISTS: [(&str, &str); 2] = [("read", "x-container-read"), ("write", "x-container-write")];

/// A URL's parser would take these for a step up or none, and so address something else.
fn is_dot_segment(name: &str) -> bool {
    name == "." || name == ".."
}

/// The headers that give a container these attributes. An empty one removes what it names.
fn headers(values: &Values, present: &Value, marker: &Marker) -> Headers {
    let mut headers: Headers =
        present.map("metadata").keys().map(|key| (format!("{META}{key}"), String::new())).collect();
    let metadata = values.map("metadata");
    headers.extend(metadata.keys().map(|key| (format!("{META}{key}"), metadata.text(key).to_owned())));
    headers.extend(ACCESS_LISTS.map(|(name, header)| (header.to_owned(), values.text(name).to_owned())));
    headers.insert(MARKER_HEADER.into(), marker.to_string());
    headers
}

async fn purge(site: &Site, name: &str) -> Result<()> {
    let objects = site.client.list(API, &segment(name), "objects", &[("format", "json")]).await.or_gone()?;
    for chunk in objects.unwrap_or_default().chunks(100) {
        let delete = async |object: &Value| match object.text("name") {
            key if is_dot_segment(key) => Err(Fault::refused(format!("delete its object `{key}` by hand"))),
            key => delete_at(&site.client, API, &format!("{}/{}", segment(name), segment(key))).await,
        };
        let deletes: Vec<_> = chunk.iter().map(delete).collect();
        try_join_all(deletes).await?;
    }
    Ok(())
}

pub struct Container;

#[async_trait]
impl Driver for Container {
    fn kind(&self) -> Kind {
        Kind::Container
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        let values = &mut draft.wanted.values;
        let is_bad = |name: &str| name.is_empty() || name.len() > 256 || name.contains('/') || is_dot_segment(name);
        if values.get("name").and_then(Value::as_str).is_some_and(is_bad) {
            return Err(Fault::refused("a container's name has 1 to 256 bytes and no `/`, and is not `.` or `..`"));
        }
        metadata_as_text(values);
        if let Some(Value::Object(metadata)) = values.get_mut("metadata") {
            let entries = std::mem::take(metadata).into_iter().filter(|(_, value)| value != "");
            // Swift's web server reads `_` as `-`.
            *metadata = entries.map(|(key, value)| (key.to_lowercase().replace('_', "-"), value)).collect();
        }
        for (name, _) in ACCESS_LISTS {
            if let Some(Value::String(list)) = values.get_mut(name) {
                let entries: Vec<_> = list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect();
                *list =
                    entries.join(",").replace(".referrer:", ".r:").replace(".referer:", ".r:").replace(".ref:", ".r:");
            }
        }
        Ok(())
    }

    /// Two provisions never share one: the second would get neither its access lists nor its data's protection.
    fn is_shareable(&self) -> bool {
        false
    }

    async fn read(&self, view: &View<'_>, id: &str) -> Result<Option<Value>> {
        if id.is_empty() || is_dot_segment(id) {
            return Ok(None);
        }
        let Some(mut headers) = view.client.head(API, &segment(id)).await.or_gone()? else { return Ok(None) };
        headers.retain(|name, _| name.starts_with("x-container-"));
        let marker = headers.remove(MARKER_HEADER);
        let metadata =
            headers.iter().filter_map(|(name, value)| Some((name.strip_prefix(META)?.to_owned(), json!(value))));
        let count = |name: &str| headers.get(name).and_then(|text| text.parse::<u64>().ok());
        let root = view.client.root(API).await?;
        let url = url::Url::parse(&root).map_err(|error| Fault::refused(error.to_string()))?;
        let mut object = json!({
            "id": id, "name": id, MARKER_KEY: marker, "metadata": metadata.collect::<Values>(),
            "object_count": count("x-container-object-count"), "bytes_used": count("x-container-bytes-used"),
            "host": url.host_str(), "root_url": root, "url": format!("{root}/{}", segment(id)), "headers": headers,
        });
        for (name, header) in ACCESS_LISTS {
            object[name] = headers.get(header).cloned().unwrap_or_default().into();
        }
        Ok(Some(object))
    }

    /// A list shows no metadata, so each has to be read.
    async fn list(&self, view: &View<'_>, _: Scope) -> Result<Arc<Vec<Value>>> {
        let listed = view.list(API, "", "containers", &[("format", "json")]).await?;
        let read = try_join_all(listed.iter().map(|it| self.read(view, it.text("name")))).await?;
        Ok(Arc::new(read.into_iter().flatten().collect()))
    }

    async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        Ok(Vec::from_iter(self.read(view, name).await?))
    }

    async fn equivalent(&self, site: &Site, desired: &Desired<'_>) -> Result<Option<Value>> {
        let name = desired.values.text("name");
        match self.read(&site.view(), name).await? {
            Some(other) if self.marker(&other).is_none_or(|marker| marker.prefix != desired.marker.prefix) => Err(
                Fault::refused(format!("a container `{name}` exists already; adopt it, or give this one another name")),
            ),
            found => Ok(found),
        }
    }

    fn is_made_from(&self, _: &Value, _: &Values, _: &Values) -> bool {
        true
    }

    /// Swift keeps the time of creation when a container is deleted and made again, so only the marker tells.
    fn is_namesake(&self, object: &Value, before: &Value) -> bool {
        self.marker(before).is_some() && self.marker(object).is_none()
    }

    /// One with no marker is not the work of a request of ours at all.
    fn was_put_to_use(&self, object: &Value, _: &Values) -> bool {
        object.number("object_count") > 0 || self.marker(object).is_none()
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let name = desired.values.text("name");
        let mut headers = headers(desired.values, &Value::Null, desired.marker);
        headers.retain(|_, value| !value.is_empty());
        if !site.client.put_headers(API, &segment(name), &headers).await? {
            return Err(Fault::refused(format!(
                "someone else made the container `{name}` at the same moment; check its metadata and its access lists"
            )));
        }
        let unseen = || Fault::new(Class::Unknown, "the cloud does not show the container that it has made");
        let made = self.read(&site.view(), name).await.map_err(|fault| Fault { class: Class::Unknown, ..fault })?;
        made.ok_or_else(unseen)
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        // What the template leaves unsaid stays as it is.
        let mut values = object.pick(&["read", "write", "metadata"]);
        values.extend(changes.iter().map(|change| (change.attribute.name.to_owned(), json!(change.to))));
        site.client.post_headers(API, &segment(object.text("id")), &headers(&values, object, desired.marker)).await?;
        Ok(None)
    }

    async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        let headers = Headers::from([(MARKER_HEADER.into(), marker.map(Marker::to_string).unwrap_or_default())]);
        Ok(site.client.post_headers(API, &segment(object.text("id")), &headers).await?)
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let name = object.text("id");
        let is_it = |record: &&Arc<crate::ledger::Record>| {
            (record.kind, record.id(), record.cloud) == (self.kind(), name, site.id)
        };
        let purges = site.ledger.all().iter().filter(is_it).any(|record| record.details.applied.is_true("purge"));
        if purges {
            purge(site, name).await?;
        }
        match delete_at(&site.client, API, &segment(name)).await {
            // After a purge, its count of objects only has to catch up.
            Err(fault) if fault.class == Class::InUse && !purges => {
                Err(Fault::refused("it still has objects; delete them, or first apply it with `PurgeOnDelete: true`"))
            }
            result => result,
        }
    }
}
