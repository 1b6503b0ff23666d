//! Designate's zones and record sets.

use async_trait::async_trait;
use serde_json::Value;
use topology::Kind;
use topology::kind::Values;

use super::rest::Rest;
use super::{Desired, Draft, Driver, is_set, refuse_to_take_along, vanished};
use crate::cloud::{Site, View};
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;

const ZONES: Rest = Rest::new(Kind::Zone);
const RECORD_SETS: Rest = Rest::new(Kind::RecordSet);
/// What the marker leaves of Designate's 160 characters.
const ROOM_FOR_TEXT: usize = 98;

fn cut_description(draft: &mut Draft<'_>) {
    if let Some(Value::String(text)) = draft.wanted.values.get_mut("description")
        && text.chars().count() > ROOM_FOR_TEXT
    {
        draft
            .warnings
            .push(format!("its description is cut to {ROOM_FOR_TEXT} characters, to leave room for the marker"));
        *text = text.chars().take(ROOM_FOR_TEXT).collect::<String>().trim().to_owned();
    }
}

fn absolute(name: &str) -> String {
    format!("{}.", name.trim_end_matches('.').to_lowercase())
}

/// A record's whole name, given its zone's.
fn within(zone: &str, name: &str) -> String {
    match name {
        "" => zone.to_owned(),
        name if name.ends_with('.') => name.to_owned(),
        name => format!("{name}.{zone}"),
    }
}

/// Designate refuses to delete what it is deleting already.
async fn delete(rest: Rest, site: &Site, object: &Value) -> Result<()> {
    match rest.read(&site.view(), object.text("id")).await? {
        Some(now) if now["action"] != "DELETE" || now["status"] == "ERROR" => rest.delete(site, &now).await,
        _ => Ok(()),
    }
}

pub struct Zone;

#[async_trait]
impl Driver for Zone {
    fn kind(&self) -> Kind {
        Kind::Zone
    }

    fn complete(&self, _: &CloudFacts, mut draft: Draft<'_>) -> Result<()> {
        cut_description(&mut draft);
        if let Some(Value::String(name)) = draft.wanted.values.get_mut("name") {
            *name = absolute(name);
        }
        let needed = if draft.wanted.values.text("type") == "SECONDARY" { "masters" } else { "email" };
        if is_set(draft.wanted, needed) { Ok(()) } else { Err(Fault::refused(format!("needs `{needed}`"))) }
    }

    async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        ZONES.named(view, &absolute(name)).await
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        let zone = Values::from_iter([("zone_id".into(), object["id"].clone())]);
        // The list of a zone that is going is refused.
        if object["action"] != "DELETE" {
            refuse_to_take_along(site, Kind::RecordSet, &RECORD_SETS.list_under(&site.view(), &zone).await?).await?;
        }
        delete(ZONES, site, object).await
    }
}

pub struct RecordSet;

#[async_trait]
impl Driver for RecordSet {
    fn kind(&self) -> Kind {
        Kind::RecordSet
    }

    fn complete(&self, _: &CloudFacts, mut draft: Draft<'_>) -> Result<()> {
        cut_description(&mut draft);
        if !is_set(draft.wanted, "name") {
            draft.wanted.values.insert("name".into(), "".into());
        }
        Ok(())
    }

    fn actual(&self, _: &CloudFacts, object: &Value, _: &Values, wanted: &Values) -> Values {
        let mut fields = RECORD_SETS.unmarked(object);
        if object["name"] == within(object.text("zone_name"), wanted.text("name")) {
            fields.extend(wanted.pick(&["name"]));
        }
        fields
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let id = desired.values.text("zone_id");
        let zone = ZONES.read(&site.view(), id).await?.ok_or_else(|| vanished(Kind::Zone, id))?;
        let mut fields = RECORD_SETS.fields_to_create(desired);
        fields.insert("name".into(), within(zone.text("name"), desired.values.text("name")).into());
        RECORD_SETS.create(site, fields).await
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        delete(RECORD_SETS, site, object).await
    }
}
