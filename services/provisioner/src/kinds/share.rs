//! Manila's shares, with their access rules.

use std::time::Duration;

use async_trait::async_trait;
use openstack::{Api, Class};
use serde_json::{Value, json};
use tokio::time::Instant;
use topology::diff::Difference;
use topology::kind::Values;
use topology::{Kind, Removal};

use super::rest::{MARKER_KEY, POLICY_KEY, Rest, own_metadata};
use super::server::{marked_metadata, metadata_as_text};
use super::{Desired, Draft, Driver, changed};
use crate::cloud::{Site, View, poll_interval};
use crate::facts::CloudFacts;
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;
use crate::marker::Marker;

const SHARES: Rest = Rest::new(Kind::Share);
const RULE: &[&str] = &["access_type", "access_to", "access_level"];

fn users_metadata(share: &Value) -> Values {
    let mut metadata = share.map("metadata");
    metadata.retain(|key, _| key != MARKER_KEY && key != POLICY_KEY);
    metadata
}

/// Without the keys that Ceph's rules have.
async fn rules(view: &View<'_>, id: &str) -> Result<Vec<Value>> {
    let listed = view.list(Api::Share, "share-access-rules", "access_list", &[("share_id", id)]).await?;
    Ok(listed.iter().map(|rule| rule.pick(&[RULE, &["id", "state"]].concat()).into()).collect())
}

/// The rules, once none is on its way in or out.
async fn settled_rules(site: &Site, id: &str, timeout: Duration) -> Result<Vec<Value>> {
    let since = Instant::now();
    loop {
        let rules = rules(&site.view(), id).await?;
        match rules.iter().find(|rule| !matches!(rule.text("state"), "active" | "error")) {
            None => return Ok(rules),
            Some(rule) if since.elapsed() > timeout => {
                return Err(Fault::refused(format!("the rule for {} is still {}", rule["access_to"], rule["state"])));
            }
            Some(_) => site.pause(poll_interval(since)).await?,
        }
    }
}

async fn set_rules(site: &Site, id: &str, desired: &Desired<'_>) -> Result<()> {
    let wanted = desired.values.items("access_rules");
    let is_met_by = |wanted: &Value, rule: &Value| rule["state"] == "active" && rule.pick(RULE) == wanted.pick(RULE);
    // A rule's level cannot be changed, and two rules cannot name one client, so the old ones go first.
    for rule in settled_rules(site, id, desired.timeout).await? {
        if !wanted.iter().any(|wanted| is_met_by(wanted, &rule)) {
            SHARES.act(site, id, "deny_access", json!({"access_id": rule["id"]})).await?;
        }
    }
    let present = settled_rules(site, id, desired.timeout).await?;
    for rule in wanted.iter().filter(|wanted| !present.iter().any(|rule| is_met_by(wanted, rule))) {
        SHARES.act(site, id, "allow_access", rule.clone()).await?;
    }
    match settled_rules(site, id, desired.timeout).await?.iter().find(|rule| rule["state"] == "error") {
        Some(rule) => Err(Fault::refused(format!("the cloud failed to apply the rule for {}", rule["access_to"]))),
        None => Ok(()),
    }
}

pub struct Share;

#[async_trait]
impl Driver for Share {
    fn kind(&self) -> Kind {
        Kind::Share
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        metadata_as_text(&mut draft.wanted.values);
        Ok(())
    }

    async fn usage(&self, _: &Site, values: &Values) -> Result<Vec<(&'static str, u64)>> {
        Ok(vec![("shares", 1), ("shareGib", values.number("size"))])
    }

    async fn enrich(&self, view: &View<'_>, object: &mut Value, _: &Values) -> Result<()> {
        if matches!(object.text("status"), "creating" | "deleting") {
            return Ok(());
        }
        let id = object.text("id").to_owned();
        let exports = view.list(Api::Share, &format!("shares/{id}/export_locations"), "export_locations", &[]).await;
        let Some(exports) = exports.or_gone()? else { return Ok(()) };
        let mut paths: Vec<_> =
            exports.iter().map(|export| (!export.is_true("preferred"), export.text("path"))).collect();
        paths.sort_unstable();
        object["export_locations"] = paths.into_iter().map(|(_, path)| path).collect();
        object["access_rules"] = rules(view, &id).await?.into();
        Ok(())
    }

    fn has_been_ready(&self, object: &Value) -> bool {
        !matches!(object.text("status"), "" | "creating" | "creating_from_snapshot" | "error" | "deleting")
    }

    fn actual(&self, _: &CloudFacts, object: &Value, _: &Values, _: &Values) -> Values {
        let mut fields = SHARES.unmarked(object);
        fields.insert("metadata".into(), users_metadata(object).into());
        // A rule that is not in force matches none that is wanted.
        let shown = |rule: &Value| if rule["state"] == "active" { rule.pick(RULE) } else { rule.pick(&["access_to"]) };
        fields.insert("access_rules".into(), object.items("access_rules").iter().map(shown).collect());
        fields
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let mut fields = SHARES.fields_to_create(desired);
        fields.remove("access_rules");
        fields.insert("metadata".into(), marked_metadata(desired).into());
        SHARES.create(site, fields).await
    }

    async fn settle(&self, site: &Site, object: Value, desired: &Desired<'_>) -> Result<Value> {
        let mut object = site.wait_until_idle(self.kind(), object.text("id"), desired.timeout).await?;
        self.enrich(&site.view(), &mut object, desired.values).await?;
        Ok(object)
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let id = object.text("id");
        let spelt = |change: &Difference| match change.attribute.name {
            "name" | "description" => Some((format!("display_{}", change.attribute.name), json!(change.to))),
            "is_public" => Some(("is_public".to_owned(), json!(change.to))),
            _ => None,
        };
        SHARES.update(site, object, changes.iter().filter_map(spelt).collect()).await?;
        if changed(changes, "metadata") {
            SHARES.set_metadata(site, id, marked_metadata(desired)).await?;
        }
        if changed(changes, "access_rules") {
            set_rules(site, id, desired).await?;
        }
        if changed(changes, "size") {
            SHARES.act(site, id, "extend", json!({"new_size": desired.values["size"]})).await?;
        }
        Ok(None)
    }

    async fn mark(&self, site: &Site, object: &Value, marker: Option<&Marker>) -> Result<()> {
        let mut metadata = users_metadata(object);
        metadata.extend([own_metadata(marker)]);
        SHARES.set_metadata(site, object.text("id"), metadata).await
    }

    async fn note_policy(&self, site: &Site, object: &Value, policy: Removal) -> Result<()> {
        let mut metadata = object.map("metadata");
        metadata.insert(POLICY_KEY.into(), json!(policy));
        SHARES.set_metadata(site, object.text("id"), metadata).await
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        match SHARES.delete(site, object).await {
            // Manila says 403 of a share that is busy.
            Err(fault) if fault.class == Class::Denied => match SHARES.read(&site.view(), object.text("id")).await? {
                None => Ok(()),
                Some(now) if now["status"] == "deleting" => Ok(()),
                Some(now) if now.text("status").ends_with("ing") => Err(Fault { class: Class::InUse, ..fault }),
                Some(_) => Err(fault),
            },
            result => result,
        }
    }
}
