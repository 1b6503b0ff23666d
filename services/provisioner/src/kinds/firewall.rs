//! Security groups, whose rules are read with them, and rules that are resources of their own.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures::future::try_join_all;
use openstack::{Api, Class};
use serde_json::{Value, json};
use topology::Kind;
use topology::diff::Difference;
use topology::kind::{Rule, Values};

use super::rest::Rest;
use super::{Desired, Draft, Driver, Scope};
use crate::cloud::{SHORTEST_POLL, Site, View};
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::marker::Marker;

const GROUPS: Rest = Rest::new(Kind::SecurityGroup);
const RULES: Rest = Rest::new(Kind::SecurityGroupRule);

/// Rules by what they mean, each with the first spelling of it.
fn by_meaning<'a>(rules: &'a [Value], group: &str) -> BTreeMap<Rule, &'a Value> {
    rules.iter().rev().filter_map(|rule| Some((Rule::of(rule.as_object()?, group), rule))).collect()
}

fn check(rule: &Values) -> Result<()> {
    let body = Rule::of(rule, "self").body();
    let has = |name| body.contains_key(name);
    if has("remote_ip_prefix") && has("remote_group_id") {
        return Err(Fault::refused("a rule takes a remote address range or a remote group, not both"));
    }
    // Dropping the protocol from such a rule would open every port.
    if !has("protocol") && (has("port_range_min") || has("port_range_max")) {
        return Err(Fault::refused("a rule with ports needs a protocol"));
    }
    Ok(())
}

/// Whether a rule, or the group that has it, carries the marker of another provision.
fn is_anothers(cloud: &CloudFacts, rule: &Value, group: &Value) -> bool {
    let is_foreign = |object: &Value| {
        Marker::find(object.text("description")).is_some_and(|marker| Some(marker.prefix) != cloud.prefix)
            && !cloud.ledger.has_known(object.text("id"))
    };
    is_foreign(rule) || is_foreign(group) && !cloud.ledger.has_known(rule.text("id"))
}

/// The rules of other provisions that Neutron would delete along with a group: those in it, and those that name it.
fn rules_of_others<'a>(cloud: &CloudFacts, groups: &'a [Value], id: &str) -> Vec<&'a Value> {
    let in_group = |group: &'a Value| {
        let goes_along = move |rule: &&Value| group["id"] == id || rule["remote_group_id"] == id;
        group.items(RULES.many).iter().filter(goes_along).filter(move |rule| is_anothers(cloud, rule, group))
    };
    groups.iter().flat_map(in_group).collect()
}

pub struct Group;

impl Group {
    /// The group's rules that are neither wanted nor to be left alone.
    fn surplus<'a>(cloud: &CloudFacts, group: &'a Value, applied: &Values, wanted: &Values) -> Vec<(Rule, &'a Value)> {
        let id = group.text("id");
        let (before, now) = (by_meaning(applied.items("rules"), id), by_meaning(wanted.items("rules"), id));
        let is_surplus = |(meaning, rule): &(Rule, &Value)| {
            let is_resource = cloud.ledger.with_id(rule.text("id")).is_some()
                || Marker::find(rule.text("description")).is_some_and(|marker| Some(marker.prefix) != cloud.prefix);
            let is_pruned = match wanted.text("prune") {
                "none" => false,
                "ipv4" => !meaning.ipv6,
                _ => true,
            };
            !now.contains_key(meaning) && !is_resource && (is_pruned || before.contains_key(meaning))
        };
        let rules = group.items(RULES.many).iter();
        rules.filter_map(|rule| Some((Rule::of(rule.as_object()?, id), rule))).filter(is_surplus).collect()
    }

    /// Returns the new rules, if one call made them all.
    async fn add(site: &Site, rules: Vec<Value>) -> Result<Option<Vec<Value>>> {
        match site.client.post(Api::Network, RULES.path, &json!({RULES.many: rules})).await {
            Err(error) if matches!(error.class, Class::Exists | Class::Refused) => {}
            result => return Ok(result?[RULES.many].as_array().cloned()),
        }
        // One duplicate fails a batch, and an operator can switch bulk calls off.
        for rule in rules {
            match site.create(&RULES, RULES.path, rule).await {
                Err(fault) if fault.class != Class::Exists => return Err(fault),
                _ => {}
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl Driver for Group {
    fn kind(&self) -> Kind {
        Kind::SecurityGroup
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        if draft.wanted.unknown.contains("rules") {
            return Ok(());
        }
        let mut seen = BTreeSet::new();
        let mut rules = Vec::new();
        for rule in draft.wanted.values.items("rules").iter().filter_map(Value::as_object) {
            check(rule)?;
            if seen.insert(Rule::of(rule, "self")) {
                rules.push(Value::from(rule.clone()));
            } else {
                draft.warnings.push("two of its rules mean the same, so the cloud holds them as one".into());
            }
        }
        draft.wanted.values.insert("rules".into(), rules.into());
        Ok(())
    }

    async fn usage(&self, _: &Site, values: &Values) -> Result<Vec<(&'static str, u64)>> {
        Ok(vec![("securityGroups", 1), ("securityGroupRules", values.items("rules").len() as u64)])
    }

    fn actual(&self, cloud: &CloudFacts, object: &Value, applied: &Values, wanted: &Values) -> Values {
        let id = object.text("id");
        let present = by_meaning(object.items(RULES.many), id);
        let is_met = |rule: &&Value| rule.as_object().is_some_and(|rule| present.contains_key(&Rule::of(rule, id)));
        let surplus = Self::surplus(cloud, object, applied, wanted).into_iter().map(|(rule, _)| rule.body().into());
        let rules = wanted.items("rules").iter().filter(is_met).cloned().chain(surplus).collect();
        let mut fields = GROUPS.unmarked(object);
        fields.insert("rules".into(), Value::Array(rules));
        fields
    }

    async fn translate(&self, _: &Site, fields: &mut Values, _: &Desired<'_>) -> Result<()> {
        fields.retain(|name, _| name != "rules" && name != "prune");
        Ok(())
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let id = object.text("id");
        let present = by_meaning(object.items(RULES.many), id);
        let missing =
            by_meaning(desired.values.items("rules"), id).into_iter().filter(|(r, _)| !present.contains_key(r));
        let missing: Vec<Value> = missing
            .map(|(meaning, rule)| {
                let mut body = meaning.body();
                body.extend(rule.pick(&["description"]).into_iter().chain(desired.values.pick(&["project_id"])));
                body.insert("security_group_id".into(), id.into());
                body.into()
            })
            .collect();
        // Adding first means that traffic which both the old and the new rules admit is never cut.
        let added = if missing.is_empty() { None } else { Self::add(site, missing).await? };
        let applied = site.ledger.with_id(id).map(|record| record.details.applied.clone()).unwrap_or_default();
        let surplus = Self::surplus(site, object, &applied, desired.values);
        try_join_all(surplus.iter().map(|(_, rule)| RULES.delete(site, rule))).await?;
        let mut fields = GROUPS.fields_to_update(changes, desired);
        self.translate(site, &mut fields, desired).await?;
        let were_rules_only_added = fields.is_empty() && surplus.is_empty();
        GROUPS.update(site, object, fields).await?;
        Ok(added.filter(|_| were_rules_only_added).map(|added| {
            let mut group = object.clone();
            group[RULES.many] = [object.items(RULES.many), &added].concat().into();
            group
        }))
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        // Groups that go together share this list.
        let list = async { GROUPS.list(&site.view(), Scope::Project).await };
        let groups = site.next_list(self.kind(), SHORTEST_POLL, list).await?;
        match rules_of_others(site, &groups, object.text("id")).first() {
            Some(rule) => Err(Fault::in_use(format!("the rule {} of another provision needs it", rule.text("id")))),
            None => GROUPS.delete(site, object).await,
        }
    }

    async fn holders(&self, view: &View<'_>, object: &Value) -> Result<Vec<(Kind, Value)>> {
        let groups = GROUPS.list(view, Scope::Project).await?;
        let rules = rules_of_others(view, &groups, object.text("id")).into_iter();
        let ports = super::driver(Kind::Port).list(view, Scope::Everywhere).await?;
        let holding = ports.iter().filter(|port| port.items("security_groups").contains(&object["id"]));
        let rules = rules.map(|rule| (Kind::SecurityGroupRule, rule.clone()));
        Ok(holding.map(|port| (Kind::Port, port.clone())).chain(rules).collect())
    }
}

pub struct SingleRule;

#[async_trait]
impl Driver for SingleRule {
    fn kind(&self) -> Kind {
        Kind::SecurityGroupRule
    }

    fn is_shareable(&self) -> bool {
        true
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        check(&draft.wanted.values)?;
        let values = &mut draft.wanted.values;
        if draft.wanted.unknown.is_empty() {
            let body = Rule::of(values, "").body();
            *values = values.pick(&["security_group_id", "project_id", "description"]);
            values.extend(body);
        }
        Ok(())
    }

    fn actual(&self, _: &CloudFacts, object: &Value, _: &Values, _: &Values) -> Values {
        let mut fields = RULES.unmarked(object);
        fields.extend(Rule::of(&fields, "").body());
        fields
    }

    async fn equivalent(&self, site: &Site, desired: &Desired<'_>) -> Result<Option<Value>> {
        let id = desired.values.text("security_group_id");
        let group = match site.ledger.with_id(id) {
            Some(record) => Value::clone(&record.details.observed),
            None => GROUPS.read(&site.view(), id).await?.unwrap_or_default(),
        };
        match by_meaning(group.items(RULES.many), id).get(&Rule::of(desired.values, id)) {
            Some(rule) => RULES.read(&site.view(), rule.text("id")).await,
            None => Ok(None),
        }
    }
}
