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
fn what_a_group_copies_to_each_member_counts_at_its_real_size() {
    let group = |name: &str, member: &str| {
        let properties = format!("{{count: 9000, resource_def: {member}}}");
        hot(&format!("resources:\n  ? {name}\n  : {{type: OS::Heat::ResourceGroup, properties: {properties}}}"))
    };
    let small_maps = format!("{{type: OS::Heat::Value, properties: {{value: [{}]}}}}", "{a: 1},".repeat(1000));
    refused(&group("g", &small_maps), "more than 32 MiB of values");
    refused(&group(&"g".repeat(1 << 20), "{type: OS::Heat::None}"), "longer than 1024 bytes");
}

#[test]
fn what_a_server_copies_to_each_port_counts() {
    let (networks, groups) = ("{network: n},".repeat(5000), "g,".repeat(50_000));
    let properties = format!("{{flavor: f, image: i, networks: [{networks}], security_groups: [{groups}]}}");
    refused(
        &hot(&format!("resources: {{s: {{type: OS::Nova::Server, properties: {properties}}}}}")),
        "32 MiB of values",
    );
}

#[test]
fn a_repeat_over_what_is_not_known_yet_is_bounded() {
    let (key, text) = ("@".repeat(100_000), "x".repeat(100_000));
    for template in
        [format!("{{? '{key}' : {{get_resource: n}}}}"), format!("[{}{{get_resource: n}}]", "'@',".repeat(9000))]
    {
        let call = format!("{{repeat: {{for_each: {{'@': [{text}]}}, template: {template}}}}}");
        let resources = "resources: {n: {type: OS::Neutron::Net}}";
        refused(&hot(&format!("{resources}\noutputs: {{o: {{value: {call}}}}}")), "larger than the limit");
    }
}

#[test]
fn patterns_count_at_their_compiled_size() {
    let parameter =
        |pattern: &str| format!("{{type: string, default: a, constraints: [{{allowed_pattern: '{pattern}'}}]}}");
    let huge = parameter(&r"(?=\w{150})".repeat(300));
    refused(&hot(&format!("parameters: {{p: {huge}}}")), "more than 16 MiB once compiled");
    let many: String = (0..10).map(|n| format!("p{n}: {huge},")).collect();
    refused(&hot(&format!("parameters: {{{many}}}")), "patterns take more than 128 MiB");
}

#[test]
fn a_message_does_not_grow_with_the_name_that_it_quotes() {
    let found = errors(&hot(&format!("outputs: {{o: {{value: {{get_param: {}}}}}}}", "é".repeat(1 << 20))));
    assert!(found[0].len() < 2100 && found[0].contains("there is no parameter"), "{:.200}", found[0]);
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
