//! Templates whose results were recorded from Heat 27.0.1. `cases/README.md` describes the files.

use serde_json::Value;

use crate::{Bundle, Options, validate};

/// The refusals of Heat's that are accepted here, because AWS allows them.
const ALLOWED_BY_AWS: &[&str] = &[
    "syntax/yaml-short-form-tag",
    "pseudo/no-value",
    "join/number-item",
    "join/number-parameter",
    "join/bad-item-in-property",
];

fn mismatch(case: &Value) -> Option<String> {
    let name = case["name"].as_str().unwrap();
    let mut bundle = Bundle::new("template", case["template"].as_str().unwrap());
    for (name, text) in case["files"].as_object().into_iter().flatten() {
        bundle = bundle.with(name, text.as_str().unwrap());
    }
    let parameters = case["parameters"].as_object().cloned().unwrap_or_default();
    let mut options = Options { name: "demo".into(), parameters, ..Options::default() };
    if let Some(environment) = case.get("environment") {
        bundle = bundle.with("environment", environment.to_string());
        options.environments.push("environment".into());
    }
    let report = validate(&bundle, &options);
    let agrees = match case.get("outputs") {
        _ if name.starts_with("yaql/") => !report.valid && report.diagnostics[0].message.contains("`yaql`"),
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
