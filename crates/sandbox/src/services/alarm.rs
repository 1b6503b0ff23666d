//! Aodh. It keeps alarms, and evaluates none.

use serde_json::{Value, json};

use super::Table;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, public};

const ALARM: Kind = Kind::new("alarm", "Alarm", &["tenant_id"]);

const ALARMS: Table = Table {
    kind: ALARM,
    defaults: || {
        json!({
            "description": "", "enabled": true, "severity": "low", "repeat_actions": false, "state": "insufficient data",
            "alarm_actions": [], "ok_actions": [], "insufficient_data_actions": [], "time_constraints": [],
        })
    },
    required: "name type",
    mutable: "name description type enabled severity repeat_actions state alarm_actions ok_actions \
        insufficient_data_actions time_constraints event_rule composite_rule prometheus_rule \
        gnocchi_resources_threshold_rule gnocchi_aggregation_by_metrics_threshold_rule \
        gnocchi_aggregation_by_resources_threshold_rule",
    fixed: "",
};

fn shown(row: &Value) -> Value {
    let mut shown = public(row);
    shown["alarm_id"] = shown.as_object_mut().and_then(|fields| fields.shift_remove("id")).into();
    shown
}

fn whole(cloud: &mut Cloud, caller: &Caller, asked: &Value) -> Result<Value> {
    let mut row = ALARMS.made(cloud, caller, asked)?;
    let field = format!("{}_rule", row.text("type"));
    let rule =
        row.get_mut(&field).ok_or_else(|| Failure::invalid(format!("{field} must be set for this type of alarm")))?;
    if let Some(threshold) = rule["threshold"].as_f64() {
        rule["threshold"] = threshold.into();
    }
    Ok(row)
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    match (request.method.as_str(), path) {
        ("GET", ["alarms"]) => {
            Ok(Reply::ok(ALARMS.page(cloud, caller, request, |_| true)?.rows.iter().map(|row| shown(row)).collect()))
        }
        ("POST", ["alarms"]) => {
            let row = whole(cloud, caller, &request.body)?;
            Ok(Reply::new(201, shown(&cloud.store.put(ALARM, row))))
        }
        ("GET", ["alarms", id]) => Ok(Reply::ok(shown(&*cloud.owned(caller, ALARM, id)?))),
        ("PUT", ["alarms", id]) => {
            let (old, mut row) = (cloud.owned(caller, ALARM, id)?, whole(cloud, caller, &request.body)?);
            row["id"] = old["id"].clone();
            Ok(Reply::ok(shown(&cloud.store.put(ALARM, row))))
        }
        ("DELETE", ["alarms", id]) => {
            cloud.owned(caller, ALARM, id)?;
            cloud.store.remove(ALARM, id);
            Ok(Reply::empty(204))
        }
        _ => Err(Failure::no_route()),
    }
}
