//! Templates whose results were recorded from Heat 27.0.1. `cases/README.md` describes the files.

use serde_json::Value;

use crate::heat::convert;
use crate::{Bundle, Options, validate};

/// The refusals of Heat's that are accepted here, because AWS allows them.
const ALLOWED_BY_AWS: &[&str] = &[
    "syntax/yaml-short-form-tag",
    "pseudo/no-value",
    "join/number-item",
    "join/number-parameter",
    "join/bad-item-in-property",
];

/// Outputs that name an attribute which a group or a nested template lacks. Heat makes the stack, and the output is null.
const NULL_WITH_A_WARNING: &[&str] =
    &["group-attribute/4", "group-attribute/6", "nested/unknown-output", "nested/show"];

/// Accidents of Heat's that are not copied.
const NOT_COPIED: &[&str] = &[
    // Heat finds the key while it validates, and loses it once it has stored the template as JSON.
    "findinmap/yaml-number-key-1",
    // Heat takes a string for a list of its letters.
    "get_attr/8",
    // A placeholder's metadata is a string.
    "resource/16",
    // Heat crashes on a template that replaces a type with a property of any type.
    "registry/13",
    // A null in `parameter_defaults` erases a nested template's own default.
    "nested/env-parameters-stay-outside",
    // Heat knows only seven regions, all of them Amazon's.
    "environment/region",
];

fn bundle(case: &Value) -> Bundle {
    let files = case["files"].as_object().into_iter().flatten();
    let bundle = Bundle::new("template", case["template"].as_str().unwrap());
    files.fold(bundle, |bundle, (name, text)| bundle.with(name, text.as_str().unwrap()))
}

fn mismatch(case: &Value) -> Option<String> {
    let name = case["name"].as_str().unwrap();
    let mut bundle = bundle(case);
    let parameters = case["parameters"].as_object().cloned().unwrap_or_default();
    let mut options = Options { name: "demo".into(), parameters, ..Options::default() };
    if let Some(environment) = case.get("environment") {
        bundle = bundle.with("environment", environment.to_string());
        options.environments.push("environment".into());
    }
    let report = validate(&bundle, &options);
    let agrees = match case.get("outputs") {
        _ if name.starts_with("yaql/") => !report.valid && report.diagnostics[0].message.contains("`yaql`"),
        _ if NULL_WITH_A_WARNING.contains(&name) => {
            let is_warned = report.diagnostics.iter().any(|found| found.message.contains("will be null"));
            case["stage"] == "output" && report.valid && is_warned && report.outputs.values().any(Value::is_null)
        }
        _ if NOT_COPIED.contains(&name) => report.valid != case.get("outputs").is_some(),
        Some(outputs) => report.valid && outputs.as_object() == Some(&report.outputs),
        None => report.valid == ALLOWED_BY_AWS.contains(&name),
    };
    let heat = case.get("outputs").unwrap_or(&case["heat_message"]);
    let said: Vec<_> = report.diagnostics.iter().map(ToString::to_string).collect();
    (!agrees).then(|| format!("{name}: Heat gives {heat}, and Runnel {} {said:?}", Value::from(report.outputs)))
}

fn check(lines: &str) {
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mismatches: Vec<String> = cases.iter().filter_map(mismatch).collect();
    assert!(cases.len() > 80 && mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn cloudformation_gives_heats_results() {
    check(include_str!("cases/cfn.jsonl"));
}

#[test]
fn hot_gives_heats_results() {
    check(include_str!("cases/hot.jsonl"));
}

#[test]
fn the_edges_of_every_rule_give_heats_results() {
    check(include_str!("cases/edge.jsonl"));
}

/// A conversion is refused, or else keeps every output.
#[test]
fn converting_a_case_keeps_its_outputs() {
    let mut converted = 0;
    for line in [include_str!("cases/cfn.jsonl"), include_str!("cases/hot.jsonl")].concat().lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();
        for _there_and_back in 0..2 {
            let Some(text) = case.get("outputs").and_then(|_| convert(&bundle(&case), None).text) else { break };
            case["template"] = text.into();
            assert_eq!(mismatch(&case), None, "{}", case["template"]);
            converted += 1;
        }
    }
    assert!(converted > 250, "only {converted} conversions succeeded");
}
