//! Scaling policies, and the alarms that call them.

use super::attribute::{DESCRIPTION, NAME};
use super::{Attribute as A, Collection, Home, Service, Shape, Spec};

const ADJUSTMENTS: &[&str] = &["change_in_capacity", "exact_capacity", "percent_change_in_capacity"];

/// Changes the size of `group` whenever its sensitive field `url` is posted to.
pub(super) static SCALING_POLICY: Spec = Spec::new(
    "scaling_policy",
    Home::Local,
    &[
        A::fixed("group", Shape::Text).required(),
        A::in_place("adjustment_type", Shape::OneOf(ADJUSTMENTS)).required(),
        A::in_place("adjustment", Shape::Integer).required(),
        A::in_place("min_step", Shape::Integer).cleared_to("0"),
        // Seconds.
        A::in_place("cooldown", Shape::Integer).cleared_to("0"),
    ],
);

const URLS: Shape = Shape::Set(&Shape::Text);

pub(super) static ALARM: Spec = Spec::new(
    "alarm",
    Home::Collection(&Collection {
        id_field: "alarm_id",
        has_unique_names: true,
        ..Collection::new(Service::Alarming, "alarms", "", "")
    }),
    &[
        NAME,
        DESCRIPTION,
        A::fixed("type", Shape::Text).required(),
        // What Aodh calls `TYPE_rule`.
        A::in_place("rule", Shape::Map).required(),
        A::in_place("enabled", Shape::Flag).cleared_to("true"),
        A::in_place("severity", Shape::OneOf(&["low", "moderate", "critical"])).cleared_to("\"low\""),
        A::in_place("repeat_actions", Shape::Flag).cleared_to("false"),
        A::in_place("alarm_actions", URLS).cleared_to("[]"),
        A::in_place("ok_actions", URLS).cleared_to("[]"),
        A::in_place("insufficient_data_actions", URLS).cleared_to("[]"),
        A::in_place("time_constraints", Shape::List(&Shape::Map)).cleared_to("[]"),
    ],
);
