//! Scaling policies, and Aodh's alarms that call them.

use topology::{Expr, Kind};

use super::ResourceType;
use crate::expression::is_unknown;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Property, any, flag, integer, list, map, missing, number, text};

/// Each type of adjustment as Heat spells it, and as AWS does.
const ADJUSTMENTS: [(&str, &str); 3] = [
    ("change_in_capacity", "ChangeInCapacity"),
    ("exact_capacity", "ExactCapacity"),
    ("percent_change_in_capacity", "PercentChangeInCapacity"),
];

macro_rules! alarm {
    ($name:literal, $kind:literal, $($rule:expr),*) => {
        ResourceType {
            lower: |declared| alarm(declared, $kind),
            ..ResourceType::new($name, Kind::Alarm, &[
                $($rule,)*
                text("description").kept(),
                flag("enabled").kept(),
                list("alarm_actions").kept(),
                list("ok_actions").kept(),
                list("insufficient_data_actions").kept(),
                flag("repeat_actions").or("true").kept(),
                text("severity").one_of(&["low", "moderate", "critical"]).kept(),
                list("time_constraints").kept(),
                missing("alarm_queues"),
                missing("ok_queues"),
                missing("insufficient_data_queues"),
            ])
        }
    };
}

const COMPARISON: Property = text("comparison_operator").one_of(&["ge", "gt", "eq", "ne", "lt", "le"]);
const THRESHOLD: Property = number("threshold").required();
const PERIODS: Property = integer("evaluation_periods");
const AGGREGATION: Property = text("aggregation_method");
const GRANULARITY: Property = integer("granularity");
const METRIC: Property = text("metric").required();
const RESOURCE_TYPE: Property = text("resource_type").required();
/// The properties that make an alarm's rule, under the same names.
const RULE: &[&str] = &[
    "comparison_operator",
    "threshold",
    "evaluation_periods",
    "aggregation_method",
    "granularity",
    "metric",
    "metrics",
    "resource_type",
    "resource_id",
    "query",
    "event_type",
];

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        reference: "id",
        renamed: &[("alarm_url", "url"), ("signal_url", "url")],
        lower: |declared| policy(declared, ["auto_scaling_group_id", "adjustment_type"]),
        ..ResourceType::new(
            "OS::Heat::ScalingPolicy",
            Kind::ScalingPolicy,
            &[
                text("auto_scaling_group_id").required(),
                text("adjustment_type").required().one_of(&[ADJUSTMENTS[0].0, ADJUSTMENTS[1].0, ADJUSTMENTS[2].0]),
                integer("scaling_adjustment").required().to("adjustment"),
                integer("cooldown").at_least(0).kept(),
                integer("min_adjustment_step").at_least(0).to("min_step"),
            ],
        )
    },
    ResourceType {
        reference: "url",
        renamed: &[("AlarmUrl", "url")],
        lower: |declared| policy(declared, ["AutoScalingGroupName", "AdjustmentType"]),
        ..ResourceType::new(
            "AWS::AutoScaling::ScalingPolicy",
            Kind::ScalingPolicy,
            &[
                text("AutoScalingGroupName").required(),
                text("AdjustmentType").required().one_of(&[ADJUSTMENTS[0].1, ADJUSTMENTS[1].1, ADJUSTMENTS[2].1]),
                integer("ScalingAdjustment").required().to("adjustment"),
                integer("Cooldown").at_least(0).to("cooldown"),
                integer("MinAdjustmentStep").at_least(0).to("min_step"),
            ],
        )
    },
    alarm!(
        "OS::Aodh::GnocchiResourcesAlarm",
        "gnocchi_resources_threshold",
        METRIC,
        RESOURCE_TYPE,
        text("resource_id").required(),
        THRESHOLD,
        COMPARISON,
        PERIODS,
        AGGREGATION,
        GRANULARITY
    ),
    alarm!(
        "OS::Aodh::GnocchiAggregationByMetricsAlarm",
        "gnocchi_aggregation_by_metrics_threshold",
        list("metrics").required(),
        THRESHOLD,
        COMPARISON,
        PERIODS,
        AGGREGATION,
        GRANULARITY
    ),
    alarm!(
        "OS::Aodh::GnocchiAggregationByResourcesAlarm",
        "gnocchi_aggregation_by_resources_threshold",
        METRIC,
        RESOURCE_TYPE,
        text("query").required(),
        THRESHOLD,
        COMPARISON,
        PERIODS,
        AGGREGATION,
        GRANULARITY
    ),
    alarm!("OS::Aodh::PrometheusAlarm", "prometheus", text("query").required(), THRESHOLD, COMPARISON),
    alarm!("OS::Aodh::EventAlarm", "event", text("event_type").or("\"*\""), list("query")),
    alarm!(
        "OS::Aodh::CompositeAlarm",
        "composite",
        map("composite_rule")
            .required()
            .of(&[text("operator").required().one_of(&["or", "and"]), any("rules").required()])
    ),
];

fn policy(declared: &Declared, [group, adjustment]: [&str; 2]) -> Exports {
    let (properties, mut policy) = (&declared.properties, declared.resource());
    let reference = properties.value(group);
    let found = partial::text(&reference).and_then(|name| declared.build.shared.borrow().groups.get(&name).cloned());
    if found.is_none() && !is_unknown(&reference) {
        declared.error(properties.place(group), format!("`{group}` must refer to a group that this template makes"));
    }
    let (path, cooldown) = found.map_or((Expr::Unknown, None), |(path, cooldown)| (path.into(), cooldown));
    if let Some(cooldown) = cooldown {
        policy.attributes.entry("cooldown".into()).or_insert(cooldown);
    }
    let stated = declared.known(properties, adjustment);
    let kind = ADJUSTMENTS.into_iter().find(|(ours, aws)| stated.as_ref().is_some_and(|it| it == ours || it == aws));
    if policy.attributes.contains_key("min_step") && kind.is_some_and(|kind| kind != ADJUSTMENTS[2]) {
        declared.error(properties.place(adjustment), "only a change by percent has a least step");
    }
    declared
        .add(policy.with("group", path).with("adjustment_type", kind.map_or(Expr::Unknown, |(ours, _)| ours.into())))
}

fn alarm(declared: &Declared, kind: &str) -> Exports {
    let properties = &declared.properties;
    let rule = match properties.records("composite_rule").first() {
        Some(rule) => match declared.name(rule, "operator") {
            Some(operator) => partial::map([(operator, rule.value("rules"))]),
            None => Expr::Unknown,
        },
        None => partial::map(RULE.iter().filter_map(|name| Some((*name, properties.get(name)?)))),
    };
    declared.add(declared.resource().with("type", kind).with("rule", rule))
}
