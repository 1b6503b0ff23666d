//! Types that need no cloud: values, placeholders, random strings and wait conditions.

use serde_json::Value;
use topology::function::heat::{Function as F, Type};
use topology::{Effect, Expr, Kind, Removal, Resource};

use super::ResourceType;
use crate::expression::is_unknown;
use crate::heat::declared::Declared;
use crate::heat::exports::{Exports, Unlisted};
use crate::heat::parameter::TYPES as PARAMETER_TYPES;
use crate::heat::partial::{self, NULL};
use crate::heat::schema::{any, flag, integer, list, map, missing, number, text};
use crate::heat::version::{Release, Version};

const CLASS_NAMES: &[&str] =
    &["lettersdigits", "letters", "lowercase", "uppercase", "digits", "hexdigits", "octdigits"];
const LONGEST_WAIT: i32 = 43_200;

pub(in crate::heat) const PLACEHOLDER: ResourceType =
    ResourceType { makes: "nothing", lower: placeholder, ..ResourceType::new("OS::Heat::None", Kind::Value, &[]) };

pub(super) const TYPES: &[ResourceType] = &[
    PLACEHOLDER,
    ResourceType {
        fields: &["output"],
        lower: test_resource,
        ..ResourceType::new(
            "OS::Heat::TestResource",
            Kind::TestResource,
            &[
                text("value").or("\"test_string\"").to("output"),
                flag("fail").or("false").kept(),
                flag("update_replace").or("false"),
                text("update_replace_value"),
                number("wait_secs").or("0"),
                map("action_wait_secs").of(&[number("create"), number("update"), number("delete")]),
                number("attr_wait_secs").ignored("an attribute is read at once"),
                number("constraint_prop_secs").ignored("a constraint is checked at once"),
                missing("client_name"),
                missing("entity_name"),
            ],
        )
    },
    ResourceType {
        lower: value,
        ..ResourceType::new(
            "OS::Heat::Value",
            Kind::Value,
            &[
                any("value").required(),
                text("type").one_of(&["string", "number", "comma_delimited_list", "json", "boolean"]),
            ],
        )
    },
    ResourceType {
        reference: "value",
        fields: &["value"],
        lower: random_string,
        ..ResourceType::new(
            "OS::Heat::RandomString",
            Kind::RandomString,
            &[
                integer("length").or("32").between(1, 512).kept(),
                text("sequence").one_of(CLASS_NAMES),
                list("character_classes").of(&[
                    text("class").or("\"lettersdigits\"").one_of(CLASS_NAMES),
                    integer("min").or("1").between(1, 512),
                ]),
                list("character_sequences")
                    .of(&[text("sequence").required().to("characters"), integer("min").or("1").between(1, 512).kept()]),
                text("salt").kept(),
            ],
        )
    },
    ResourceType {
        reference: "url",
        ..ResourceType::new("AWS::CloudFormation::WaitConditionHandle", Kind::WaitHandle, &[])
    },
    ResourceType {
        fields: &["curl_cli"],
        renamed: &[("endpoint", "url")],
        lower: handle,
        ..ResourceType::new(
            "OS::Heat::WaitConditionHandle",
            Kind::WaitHandle,
            &[text("signal_transport").one_of(&["TOKEN_SIGNAL", "CFN_SIGNAL"])],
        )
    },
    ResourceType {
        renamed: &[("Data", "data")],
        lower: |declared| wait_condition(declared, "Handle"),
        ..ResourceType::new(
            "AWS::CloudFormation::WaitCondition",
            Kind::WaitCondition,
            &[
                text("Handle").required().to("handle"),
                integer("Timeout").required().between(1, LONGEST_WAIT).to("timeout"),
                integer("Count").or("1").at_least(1).to("count"),
            ],
        )
    },
    ResourceType {
        fields: &["data"],
        lower: |declared| wait_condition(declared, "handle"),
        ..ResourceType::new(
            "OS::Heat::WaitCondition",
            Kind::WaitCondition,
            &[
                text("handle").required().kept(),
                number("timeout").required().between(1, LONGEST_WAIT).kept(),
                integer("count").or("1").at_least(1).kept(),
            ],
        )
    },
];

fn placeholder(declared: &Declared) -> Exports {
    let reference = declared.build.uuid(&declared.path).into();
    // Heat checks nothing of a placeholder, so that it can stand in for a volume that is to be saved.
    let exports = match declared.removal() {
        Removal::Snapshot => {
            Exports::new(declared.request.name, reference, declared.request.waits.iter().cloned().collect())
        }
        _ => declared.add_anchor(reference, []),
    };
    Exports { unlisted: Unlisted::Always(NULL), ..exports }
}

fn test_resource(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let own = |action| properties.records("action_wait_secs").first().and_then(|waits| waits.get(action));
    let waits = ["create", "update", "delete"]
        .map(|action| (action, own(action).unwrap_or_else(|| properties.value("wait_secs"))));
    let mut resource = declared.resource().with("waits", partial::map(waits));
    resource.attributes.extend(properties.get("update_replace_value").map(|value| ("salt".to_owned(), value)));
    if declared.is(properties, "update_replace", true) {
        resource.effects.extend(["output", "fail", "waits"].map(|name| (name.to_owned(), Effect::Replaces)));
    }
    declared.add(resource)
}

fn value(declared: &Declared) -> Exports {
    let value = declared.properties.value("value");
    let is_named = |word| declared.is(&declared.properties, "type", Version::Hot(Release::Wallaby).word(word));
    let wanted: Option<Type> = PARAMETER_TYPES.into_iter().find(|(word, _)| is_named(word)).map(|(_, wanted)| wanted);
    // The type is only checked: the attribute gives the value as it was written.
    let checked =
        wanted.map_or_else(|| value.clone(), |wanted| declared.call(F::Property(wanted), vec![value.clone()], "value"));
    let is_computed_later = matches!(value, Expr::Call { .. }) && !is_unknown(&value);
    let read = if is_computed_later && wanted.is_none() { Expr::attribute(&declared.path, "value") } else { value };
    Exports { reference: declared.physical_name(), ..declared.add(declared.resource().with("value", checked)) }
        .with("value", read)
}

fn characters(class: &str) -> String {
    let ranges: &[_] = match class {
        "letters" => &['a'..='z', 'A'..='Z'],
        "lowercase" => &['a'..='z'],
        "uppercase" => &['A'..='Z'],
        "digits" => &['0'..='9'],
        "hexdigits" => &['0'..='9', 'A'..='F'],
        "octdigits" => &['0'..='7'],
        _ => &['a'..='z', 'A'..='Z', '0'..='9'],
    };
    ranges.iter().cloned().flatten().collect()
}

fn random_string(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let set = |class: Option<Value>, min: Expr| {
        partial::map([
            ("characters", characters(class.as_ref().and_then(Value::as_str).unwrap_or_default()).into()),
            ("min", min),
        ])
    };
    let mut sets: Vec<Expr> = properties.records("character_sequences").iter().map(|record| record.record()).collect();
    sets.extend(
        properties
            .records("character_classes")
            .iter()
            .map(|record| set(declared.known(record, "class"), record.value("min"))),
    );
    // As in Heat, sequences add to the default class unless the list of classes is given, empty.
    if properties.has("sequence") || properties.given("character_classes").is_none() {
        sets.push(set(declared.known(properties, "sequence"), 1_i64.into()));
    }
    let fewest: i64 = sets.iter().filter_map(|set| set.constant()?["min"].as_i64()).sum();
    if sets.is_empty() {
        declared.error(properties.place("character_classes"), "there are no characters to choose from");
    } else if properties
        .value("length")
        .constant()
        .and_then(|length| length.as_i64())
        .is_some_and(|length| length < fewest)
    {
        declared
            .error(properties.place("length"), format!("`length` must be at least {fewest}, the sum of every `min`"));
    }
    declared.add(declared.resource().with("sets", partial::list(sets)))
}

fn handle(declared: &Declared) -> Exports {
    let url = Expr::attribute(&declared.path, "url");
    let signal = partial::list([partial::map([("alarm_url", url.clone())])]);
    // The URL is signed, so any token will do beside it.
    let exports = declared.add(declared.resource()).with("token", "unused".into());
    let exports = exports.with("signal", partial::deferred(F::ListJoin { json: true }, vec!["".into(), signal]));
    if declared.is(&declared.properties, "signal_transport", "CFN_SIGNAL") {
        Exports { reference: url, ..exports }
    } else {
        exports
    }
}

fn wait_condition(declared: &Declared, property: &str) -> Exports {
    let handle = declared.properties.value(property);
    let is_handle = |path: &&str| {
        let lowered = declared.build.lowered.borrow();
        lowered.topology.resources.get(*path).is_some_and(|resource| resource.kind == Kind::WaitHandle)
    };
    if !handle.references().iter().any(is_handle) && !is_unknown(&handle) {
        declared
            .error(declared.properties.place(property), format!("`{property}` must refer to a wait condition handle"));
    }
    let mut resource: Resource = declared.resource();
    if let Some(seconds) = declared.properties.value("timeout").constant().and_then(|timeout| timeout.as_f64()) {
        resource = resource.with("timeout", seconds.ceil() as i64);
    }
    Exports { reference: declared.physical_name(), ..declared.add(resource) }
}
