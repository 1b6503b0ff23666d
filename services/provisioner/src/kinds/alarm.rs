//! Aodh's alarms.

use async_trait::async_trait;
use serde_json::Value;
use topology::Kind;
use topology::diff::Difference;
use topology::kind::Values;

use super::rest::Rest;
use super::{Desired, Draft, Driver, policy};
use crate::cloud::Site;
use crate::facts::CloudFacts;
use crate::fault::Result;
use crate::json::Fields;

const ALARMS: Rest = Rest::new(Kind::Alarm);
const ACTIONS: [&str; 3] = ["alarm_actions", "ok_actions", "insufficient_data_actions"];

fn rule_field(fields: &impl Fields) -> String {
    format!("{}_rule", fields.text("type"))
}

/// Whether the cloud's value says all that ours does. Aodh adds defaults, turns whole numbers into fractions, and
/// narrows a Gnocchi query to the project.
fn covers(actual: &Value, ours: &Value) -> bool {
    match (actual, ours) {
        (Value::Object(_), Value::Object(ours)) => {
            ours.iter().all(|(name, ours)| name == "query" && ours.is_string() || covers(&actual[name], ours))
        }
        (Value::Array(actual), Value::Array(ours)) => {
            actual.len() == ours.len() && actual.iter().zip(ours).all(|(actual, ours)| covers(actual, ours))
        }
        (Value::Number(actual), Value::Number(ours)) => actual.as_f64() == ours.as_f64(),
        (Value::String(actual), Value::Number(ours)) => actual.parse().ok() == ours.as_f64(),
        _ => actual == ours,
    }
}

pub struct Alarm;

#[async_trait]
impl Driver for Alarm {
    fn kind(&self) -> Kind {
        Kind::Alarm
    }

    /// A policy's URL is its own credential, so Aodh need not be trusted with the user's, as it is under Heat.
    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        for name in ACTIONS {
            for action in draft.wanted.values.get_mut(name).and_then(Value::as_array_mut).into_iter().flatten() {
                if let Some(url) =
                    action.as_str().and_then(|url| url.strip_prefix("trust+")).filter(|url| policy::is_url(url))
                {
                    *action = url.into();
                }
            }
        }
        Ok(())
    }

    fn actual(&self, _: &CloudFacts, object: &Value, applied: &Values, _: &Values) -> Values {
        let mut fields = ALARMS.unmarked(object);
        fields.insert("rule".into(), object[rule_field(object)].clone());
        for (name, ours) in applied.pick(&["rule", "time_constraints"]) {
            if fields.get(&name).is_some_and(|actual| covers(actual, &ours)) {
                fields.insert(name, ours);
            }
        }
        // Aodh puts the id of its trust into such a URL.
        let without_trust = |url: &str| match url.strip_prefix("trust+").and_then(|rest| rest.split_once("://")) {
            Some((scheme, rest)) => {
                format!("trust+{scheme}://{}", rest.split_once(":delete@").map_or(rest, |(_, rest)| rest))
            }
            None => url.to_owned(),
        };
        fields
            .extend(ACTIONS.map(|name| (name.to_owned(), object.texts(name).into_iter().map(without_trust).collect())));
        fields
    }

    async fn translate(&self, _: &Site, fields: &mut Values, desired: &Desired<'_>) -> Result<()> {
        let rule = fields.remove("rule");
        fields.extend(rule.map(|rule| (rule_field(desired.values), rule)));
        Ok(())
    }

    /// A PUT replaces the whole alarm.
    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let mut fields = ALARMS.fields_to_update(changes, desired);
        fields.extend(desired.values.pick(&["rule"]));
        self.translate(site, &mut fields, desired).await?;
        replace(site, object, fields).await.map(|()| None)
    }

    async fn mark(&self, site: &Site, object: &Value, marker: Option<&crate::marker::Marker>) -> Result<()> {
        replace(site, object, ALARMS.fields_to_mark(object, marker)).await
    }
}

async fn replace(site: &Site, object: &Value, changes: Values) -> Result<()> {
    let kept = ["name", "description", "type", "enabled", "severity", "repeat_actions", "state", "time_constraints"];
    let mut whole = object.pick(&[&kept[..], &ACTIONS, &[&rule_field(object)]].concat());
    whole.extend(changes);
    ALARMS.update(site, object, whole).await
}
