//! Templates that would take all the memory or time that there is.

use super::{errors, hot, lowered};
use crate::{Bundle, Options, read};

#[track_caller]
fn refused(bundle: &Bundle, reason: &str) {
    let found = errors(bundle);
    assert!(found.iter().any(|error| error.contains(reason)), "{:?}", &found[..found.len().min(3)]);
}

/// Values `v1` to `vN`, each made of the one before, which `step` calls `LAST`.
fn chain(length: usize, first: &str, step: &str) -> Bundle {
    let link = |n: usize| {
        let value = step.replace("LAST", &format!("{{get_attr: [v{}, value]}}", n - 1));
        format!("  v{n}: {{type: OS::Heat::Value, properties: {{value: {value}}}}}\n")
    };
    let links: String = (1..=length).rev().map(link).collect();
    hot(&format!(
        "resources:\n  net: {{type: OS::Neutron::Net}}\n  v0: {{type: OS::Heat::Value, properties: {{value: {first}}}}}\n{links}"
    ))
}

#[test]
fn values_cannot_grow_without_bound() {
    refused(&chain(60, "x", "{list_join: ['', [LAST, LAST]]}"), "larger than the limit");
    refused(&chain(60, &"x".repeat(100_000), "[LAST, LAST]"), "expands to more than");
    refused(&chain(200, "x", "[LAST]"), "nests too deeply");
    let columns: Vec<String> = (0..30).map(|n| format!("P{n}: [a, b, c]")).collect();
    refused(
        &hot(&format!("outputs: {{o: {{value: {{repeat: {{template: x, for_each: {{{}}}}}}}}}}}", columns.join(", "))),
        "larger than the limit",
    );
}

#[test]
fn a_long_chain_of_resources_is_no_problem() {
    let topology = lowered(&chain(1500, "{get_resource: net}", "{list_join: ['', [LAST, LAST]]}"));
    assert_eq!(topology.resources.len(), 1502);
}

#[test]
fn nesting_cannot_multiply_without_bound() {
    refused(&hot("resources: {again: {type: main.yaml}}"), "nest more than 5 deep");
    let group = |inner: &str| {
        format!("{{type: OS::Heat::ResourceGroup, properties: {{count: 4000000000, resource_def: {inner}}}}}")
    };
    refused(
        &hot(&format!("resources: {{g: {}}}", group(&group("{type: OS::Heat::None}")))),
        "more than 10000 resources",
    );
}

#[test]
fn conditions_and_patterns_are_bounded() {
    let conditions: String = (1..2000).map(|n| format!("  c{n}: {{not: c{}}}\n", n - 1)).collect();
    refused(
        &hot(&format!("conditions:\n  c0: true\n{conditions}outputs: {{o: {{value: 1, condition: c1999}}}}")),
        "more than 32 deep",
    );
    let parameter =
        format!("{{type: string, default: {}, constraints: [{{allowed_pattern: '(a+)+\\1b'}}]}}", "a".repeat(60));
    refused(&hot(&format!("parameters: {{p: {parameter}}}")), "too many steps");
}

#[test]
fn small_files_cannot_expand_without_bound_together() {
    let environment = format!("parameter_defaults: {{a: &a {}, b: [{}]}}", "x".repeat(100_000), "*a,".repeat(100));
    let environments = Vec::from_iter((0..20).map(|n| format!("{n}.env")));
    let bundle = environments.iter().fold(hot(""), |bundle, name| bundle.with(name, environment.as_str()));
    let reading = read(&bundle, &Options { environments, ..Options::default() });
    assert!(reading.diagnostics.iter().any(|found| found.message.contains("files together exceed")));
}

#[test]
fn suggestions_stop_before_they_take_long() {
    let resource = |n| format!("  value{n}: {{type: OS::Heat::None, depends_on: valve{n}}}\n");
    let found = errors(&hot(&format!("resources:\n{}", (0..400).map(resource).collect::<String>())));
    let hinted = found.iter().filter(|error| error.contains("did you mean")).count();
    assert!(found.len() == 400 && (1..400).contains(&hinted), "{hinted} of {}", found.len());
}
