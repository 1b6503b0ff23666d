//! Types, inputs, functions, imports and diagnostics.

use serde_json::{Value, json};
use template::{Bundle, Options, Severity, missing_files, read, validate};

use crate::support::*;

#[test]
fn every_mistake_is_reported_in_one_pass_at_its_place() {
    assert_refused(
        "
node_templates:
  server:
    type: tosca.nodes.Compute
    capabilities:
      host: {properties: {num_cpu: 2, mem_size: 4 GiG}}
  app: {type: tosca.nodes.WebSever}
  db: {type: DBMS, requirements: [{host: sever}]}
  net: {type: Network, properties: {cidr: 10.0.0.0/33}}
outputs:
  address: {value: {get_attribute: [server, public_adress]}}
  size: {value: {get_inptu: size}}",
        &[
            "t.yaml:7:29: error: the capability `host` of `server` has no property `num_cpu`; did you mean `num_cpus`?",
            "t.yaml:7:51: error: `mem_size` has an unknown unit",
            "t.yaml:8:17: error: there is no node type `tosca.nodes.WebSever`; did you mean `tosca.nodes.WebServer`?",
            "t.yaml:9:44: error: there is no node `sever`; did you mean `server`?",
            "t.yaml:10:45: error: `net/subnet`: `cidr` must be an address range",
            "did you mean `public_address`?",
            "did you mean `get_input`?",
        ],
    );
}

const INPUTS: &str = "
inputs:
  cores: {type: integer, constraints: [{in_range: [1, 8]}]}
  zones: {type: list, entry_schema: string, default: [a]}
  release: {type: version, default: 1.10, constraints: [{greater_than: 1.9}]}
  disk: {type: scalar-unit.size, default: 1 GiB, constraints: [{greater_than: 1 GB}]}
  secret: {type: string, sensitive: true, default: hunter22, constraints: [{pattern: '[a-z]+\\d\\d'}]}
outputs:
  cores: {value: {get_input: cores}}
  zone: {value: {get_input: [zones, 0]}}
  label: {value: {concat: [v, {get_input: release}, '-', {join: [{get_input: zones}, +]}]}}
  piece: {value: {token: ['a:b/c', ':/', 2]}}
  login: {value: {concat: ['me:', {get_input: secret}]}}";

#[test]
fn text_parameters_take_their_declared_types() {
    let reading = valid(&bundle(INPUTS, ""), &parameters(json!({"cores": "4", "zones": "[x, y]"})));
    let expected = json!({"cores": 4, "zone": "x", "label": "v1.10-x+y", "piece": "c", "login": "me:hunter22"});
    assert_eq!(Value::from(reading.known_outputs), expected);
    assert_eq!(shown(&reading.topology.outputs["login"].value), topology::HIDDEN);
    assert_eq!(valid(&bundle(INPUTS, ""), &parameters(json!({"cores": 4.0}))).known_outputs["cores"], json!(4));
    assert!(reading.parameters[0].required && reading.parameters[4].hidden && reading.parameters[4].default.is_none());
}

#[test]
fn a_refused_parameter_is_named_and_never_quoted() {
    let reading = read(&bundle(INPUTS, ""), &parameters(json!({"cores": 9, "secret": "tell-nobody", "zone": "a"})));
    assert_reports(&reading, Severity::Error, &["must be between 1 and 8", "did you mean `zones`?", "must match"]);
    assert!(!format!("{:?}", reading.diagnostics).contains("tell-nobody"));
}

#[test]
fn a_missing_input_is_a_warning_offline_and_an_error_in_a_plan() {
    let report = validate(&bundle(INPUTS, ""), &Options::default());
    assert!(report.valid && !report.outputs.contains_key("cores") && report.outputs["zone"] == "a");
    assert_refused(INPUTS, &["the input `cores` needs a value"]);
}

#[test]
fn a_derived_type_inherits_defaults_and_constraints() {
    let types = "
data_types:
  Size: {properties: {width: {type: integer}, unit: {type: string, default: px}}}
node_types:
  Base: {properties: {level: {type: integer, default: 1, constraints: [{less_than: 5}]}, size: {type: Size}}}
  Child: {derived_from: Base, properties: {level: 3}}";
    let with = |properties: &str| {
        let outputs = "outputs: {both: {value: [{get_property: [n, level]}, {get_property: [n, size, unit]}]}}";
        read(
            &bundle(&format!("node_templates: {{n: {{type: Child, properties: {properties}}}}}\n{outputs}"), types),
            &Options::default(),
        )
    };
    assert_eq!(with("{size: {width: 2}}").known_outputs["both"], json!([3, "px"]));
    assert_reports(
        &with("{level: 5, size: {}}"),
        Severity::Error,
        &["`level` must be less than 5", "`size` needs `width`"],
    );
}

#[test]
fn cycles_are_named() {
    assert_refused(
        "node_templates: {a: {type: WebServer, requirements: [{host: b}]}, b: {type: WebServer, requirements: [{host: a}]}}",
        &["in a cycle: a, b"],
    );
    assert_refused(
        "node_templates: {a: {type: Compute, properties: {user: {get_property: [a, user]}}}}",
        &["depends on itself"],
    );
    let types = "node_types: {A: {derived_from: B}, B: {derived_from: A}}";
    let reading = read(&bundle("node_templates: {a: {type: A}}", types), &Options::default());
    assert_reports(&reading, Severity::Error, &["derives from itself"]);
}

#[test]
fn values_cannot_grow_or_chain_without_bound() {
    let chain = |length: usize, body: fn(usize) -> String| {
        let nodes: String = (0..length)
            .map(|n| format!("  n{n}: {{type: Database, properties: {{name: {}}}}}\n", body(n + 1)))
            .collect();
        let topology = format!(
            "node_templates:\n{nodes}  n{length}: {{type: Database, properties: {{name: {}}}}}",
            "x".repeat(4096)
        );
        format!("{:?}", read(&bundle(&topology, ""), &Options::default()).diagnostics)
    };
    let doubling =
        chain(30, |n| format!("{{concat: [{{get_property: [n{n}, name]}}, {{get_property: [n{n}, name]}}]}}"));
    assert!(doubling.contains("MiB"), "{doubling}");
    assert!(chain(300, |n| format!("{{get_property: [n{n}, name]}}")).contains("refer to each other more than"));
}

#[test]
fn imports_are_discovered_and_an_imported_topology_stands_in_for_a_node() {
    let version = "tosca_definitions_version: tosca_simple_yaml_1_3";
    let topology = "
node_templates:
  store: {type: lib.Store, properties: {cores: 4}}
outputs: {address: {value: {get_attribute: [store, address]}}}";
    let mut files = bundle(topology, "imports: [{file: lib/store.yaml, namespace_prefix: lib}]");
    let asked = |files: &Bundle| Vec::from_iter(missing_files(files, &Options::default()));
    assert_eq!(asked(&files), ["lib/store.yaml"]);
    let store = "
imports: [https://example.org/base.yaml]
node_types: {Store: {derived_from: Base, properties: {cores: {type: integer}}}}
topology_template:
  substitution_mappings: {node_type: Store}
  inputs: {cores: {type: integer}}
  node_templates: {vm: {type: Compute, properties: {role: {concat: [cores-, {get_input: cores}]}}}}
  outputs: {address: {value: {get_attribute: [vm, private_address]}}}";
    files = files.with("lib/store.yaml", format!("{version}{store}"));
    assert_eq!(asked(&files), ["https://example.org/base.yaml"]);
    files = files.with("https://example.org/base.yaml", format!("{version}\nnode_types: {{Base: {{}}}}"));
    let topology = valid(&files, &Options::default()).topology;
    assert_eq!(topology.machines["store/vm"].role.as_deref(), Some("cores-4"));
    assert_eq!(shown(&topology.outputs["address"].value), "<store/vm.private_address>");
}

/// Puts each of a few odd values in place of one value after another.
#[test]
fn no_misshapen_value_panics() {
    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        match value {
            Value::Object(map) => map.iter().for_each(|(key, part)| pointers(part, format!("{at}/{key}"), found)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(n, part)| pointers(part, format!("{at}/{n}"), found))
            }
            _ => {}
        }
        found.push(at);
    }
    let odd = [json!(null), json!(-1), json!(""), json!([[]]), json!({"get_attribute": ["SELF", 0, "x"]})];
    let mut refusals = 0;
    for sample in [crate::software::TWO_TIERS, crate::workload::PIPELINE, INPUTS] {
        let text = &bundle(sample, "").files["t.yaml"];
        let whole = template::document::load("t", text, template::document::Keys::AsWritten).unwrap().root.to_value();
        let mut places = Vec::new();
        pointers(&whole, String::new(), &mut places);
        for (index, place) in places.iter().enumerate() {
            let mut changed = whole.clone();
            *changed.pointer_mut(place).unwrap() = odd[index % odd.len()].clone();
            let files = Bundle::new("t.json", changed.to_string());
            let report = validate(&files, &Options::default());
            assert!(report.diagnostics.iter().all(|found| found.file == "t.json"), "{place}: {:?}", report.diagnostics);
            refusals += usize::from(!report.valid);
        }
    }
    assert!(refusals > 100);
}

#[test]
fn what_is_in_the_wrong_shape_is_refused_rather_than_dropped() {
    let node = |rest: &str| format!("node_templates: {{app: {{type: tosca.nodes.SoftwareComponent, {rest}}}}}");
    for (topology, fault) in [
        (node("interfaces: {Standard: [{create: a.sh}]}"), "an interface must be a map"),
        (node("interfaces: {Standard: a.sh}"), "an interface must be a map"),
        (node("interfaces: {Standard: {operations: [{create: a.sh}]}}"), "`operations` must be a map"),
        (node("interfaces: {Standard: {create: {inputs: [A=1]}}}"), "each of `inputs` must be a map"),
        (node("node_filter: {properties: [num_cpus >= 8]}"), "each of a filter's properties must be a map"),
        ("inputs: {n: {type: integer, default: 9, constraints: [less_than 5]}}".into(), "a constraint must be a map"),
        ("inputs: {n: {type: string, default: a, sensitive: ture}}".into(), "`sensitive` must be true or false"),
    ] {
        assert_refused(&topology, &[fault]);
    }
}

#[test]
fn empty_text_is_no_list() {
    let reading = read(&bundle("inputs: {zones: {type: list}}", ""), &parameters(json!({"zones": ""})));
    assert_reports(&reading, Severity::Error, &["must be written as JSON"]);
}

#[test]
fn one_policy_never_overrides_another_in_silence() {
    let with = |first: &str, second: &str| {
        let policy = |name, policy| {
            format!("{{{name}: {{type: runnel.policies.Deletion, targets: [vm], properties: {{policy: {policy}}}}}}}")
        };
        let policies = [policy("keep", "Retain"), policy(first, second)].join(", ");
        format!("node_templates: {{vm: {{type: tosca.nodes.Compute}}}}\npolicies: [{policies}]")
    };
    assert_refused(&with("drop", "Delete"), &["`vm` has the deletion policy Retain already"]);
    let place = |kind, target| format!("{{p: {{type: runnel.policies.{kind}, targets: [{target}]}}}}");
    let policies = [place("Separate", "a"), place("Colocate", "b")].join(", ");
    let machines = "node_templates: {a: {type: tosca.nodes.Compute}, b: {type: tosca.nodes.Compute}}";
    assert_refused(&format!("{machines}\npolicies: [{policies}]"), &["two placement policies are named `p`"]);
}
