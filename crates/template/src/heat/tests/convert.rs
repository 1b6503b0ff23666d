//! Conversion between the dialects.

use serde_json::{Value, json};

use super::{cfn, hot};
use crate::heat::convert;

#[test]
fn every_key_of_a_resource_is_mapped() {
    let conversion = convert(
        &hot("
parameters:
  size: {type: number, hidden: yes, constraints: [{range: {min: 1}, description: positive}, {modulo: {step: 2, offset: 0}}]}
conditions: {big: {not: {equals: [{get_param: size}, 1]}}}
resources:
  disk:
    type: OS::Cinder::Volume
    description: data
    depends_on: [later]
    condition: big
    deletion_policy: snapshot
    metadata: {owner: {get_param: 'OS::stack_name'}}
    properties: {size: {get_param: size}}
  later: {type: OS::Heat::None}
"),
        None,
    );
    let template: Value = serde_json::from_str(&conversion.text.unwrap()).unwrap();
    assert_eq!(
        template["Parameters"]["size"],
        json!({"Type": "Number", "NoEcho": true, "MinValue": 1, "ConstraintDescription": "positive"})
    );
    assert_eq!(template["Conditions"]["big"], json!({"Fn::Not": [{"Fn::Equals": [{"Ref": "size"}, 1]}]}));
    let disk = json!({
        "Type": "OS::Cinder::Volume", "Description": "data", "DependsOn": "later", "Condition": "big", "DeletionPolicy": "Snapshot",
        "Metadata": {"owner": {"Ref": "AWS::StackName"}}, "Properties": {"size": {"Ref": "size"}},
    });
    assert_eq!(template["Resources"]["disk"], disk);
    assert!(matches!(&conversion.diagnostics[..], [only] if only.message.contains("`modulo` has no counterpart")));
}

#[test]
fn whatever_has_no_counterpart_is_named() {
    let named = |bundle| {
        let conversion = convert(&bundle, None);
        assert_eq!(conversion.text, None);
        conversion.diagnostics.iter().map(|found| found.message.clone()).collect::<Vec<_>>().join("\n")
    };
    let from_hot = named(hot(
        "resources: {a: {type: OS::Neutron::Net, external_id: x}}\noutputs: {o: {value: {digest: [md5, {Ref: a, b: {map_merge: []}}]}}}",
    ));
    assert!(
        from_hot.contains("`external_id` has no counterpart") && from_hot.contains("`digest` has no counterpart"),
        "{from_hot}"
    );
    let from_cfn = named(cfn("Outputs: {O: {Value: [!GetAZs '', {get_param: p}]}}"));
    assert!(from_cfn.contains("`Fn::GetAZs` has no counterpart") && from_cfn.contains("would be a call"), "{from_cfn}");
}
