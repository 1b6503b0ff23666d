//! What is accepted, and would otherwise go wrong without a word.

use serde_json::{Value, json};

use super::{errors, hot, messages, valid};
use crate::{Bundle, Options, Severity};

const GROUPS: &str = "
resources:
  tokens: {type: OS::Heat::ResourceGroup, properties: {count: 2, resource_def: {type: OS::Heat::RandomString}}}
  pool: {type: OS::Heat::AutoScalingGroup, properties: {min_size: 1, max_size: 2, resource: {type: OS::Heat::None}}}
";

#[test]
fn an_attribute_that_a_group_lacks_spoils_only_an_output() {
    for path in ["[tokens, attributes]", "[tokens, resource.7]", "[pool, renamed]", "[pool, outputs_list]"] {
        let call = format!("{{get_attr: {path}}}");
        let reading = valid(&hot(&format!("{GROUPS}outputs: {{o: {{value: [{call}]}}}}")), &Options::default());
        assert!(messages(&reading, Severity::Warning)[0].contains("the output `o` will be null"), "{path}");
        assert_eq!(reading.known_outputs["o"], Value::Null);
        let user = format!("{GROUPS}  v: {{type: OS::Heat::Value, properties: {{value: {call}}}}}");
        assert_eq!(errors(&hot(&user)).len(), 1, "{path}");
    }
}

#[test]
fn a_parameter_that_is_given_no_value_gets_a_warning_in_every_dialect() {
    let options = Options { parameters: json!({"label": null}).as_object().unwrap().clone(), ..Options::default() };
    for template in [
        "heat_template_version: rocky\nparameters: {label: {type: string, default: a}}",
        "AWSTemplateFormatVersion: 2010-09-09\nParameters: {label: {Type: String, Default: a}}",
        "tosca_definitions_version: tosca_simple_yaml_1_3\ntopology_template: {inputs: {label: {type: string, default: a}}}",
    ] {
        let warnings = messages(&valid(&Bundle::new("t.yaml", template), &options), Severity::Warning);
        let is_expected =
            |found: &String| found.starts_with("t.yaml:2:") && found.contains("`label` is given with no value");
        assert!(warnings.iter().any(is_expected), "{warnings:?}");
    }
}

#[test]
fn a_property_that_the_lowering_never_reads_gets_a_warning() {
    let server = "
resources:
  s:
    type: OS::Nova::Server
    properties:
      flavor: f
      image: i
      block_device_mapping_v2: [{swap_size: 1, volume_type: fast}]
";
    let warnings = messages(&valid(&hot(server), &Options::default()), Severity::Warning);
    assert_eq!(warnings, ["main.yaml:9:48: warning: `volume_type` has no effect here"]);
}
