//! What authors are told.

use serde_json::json;

use super::{cfn, errors, hot, messages, valid};
use crate::{Options, Severity, read};

#[test]
fn every_mistake_is_reported_once_in_its_place_with_the_nearest_name() {
    let found = errors(&hot("\
parameters:
  size: {type: string, default: s}
resources:
  a: {type: OS::Nova::Sever}
  b:
    type: OS::Nova::Server
    properties:
      flavour: {get_param: szie}
      image: {get_attr: [a, anything]}
      personality: {/etc/motd: hello}
outputs:
  out: {value: {get_attr: [b, adresses]}}
"));
    let expected = [
        "main.yaml:5:13: error: the resource type `OS::Nova::Sever` is not supported; did you mean `OS::Nova::Server`?",
        "main.yaml:6:3: error: OS::Nova::Server needs `flavor`",
        "main.yaml:9:7: error: OS::Nova::Server has no property `flavour`; did you mean `flavor`?",
        "main.yaml:9:17: error: there is no parameter `szie`; did you mean `size`?",
        "main.yaml:11:7: error: the property `personality` of OS::Nova::Server is not supported",
        "main.yaml:13:17: error: `b` has no attribute `adresses`; did you mean `addresses`?",
    ];
    assert_eq!(found, expected);
}

#[test]
fn each_trap_gets_a_warning() {
    let reading = valid(
        &cfn("\
Parameters:
  Mode: {Type: String, Default: 0644}
Resources:
  A: {Type: OS::Heat::None, Dependson: B}
  B:
    Type: AWS::EC2::Instance
    Properties: {ImageId: i, InstanceType: f, UserData: cfn-hup}
Outputs:
  Out: {Value: {'Fn::Sub': x}, Export: {Name: y}}
"),
        &Options::default(),
    );
    let found = messages(&reading, Severity::Warning);
    let expected = [
        "this is read as octal",
        "did you mean `DependsOn`?",
        "`cfn-hup` will see no changes",
        "passed on as data",
        "`Export` is ignored",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found.iter().zip(expected).for_each(|(found, expected)| assert!(found.contains(expected), "{found}"));
}

#[test]
fn no_message_holds_a_hidden_value() {
    let bundle = cfn("
Parameters:
  Checked: {Type: String, NoEcho: true, AllowedPattern: '\\d+'}
  Number: {Type: Number, NoEcho: 'TRUE'}
  Json: {Type: Json, NoEcho: true}
  Secret: {Type: String, NoEcho: true}
Mappings: {M: {a: {b: c}}}
Resources:
  Net: {Type: OS::Neutron::Subnet, Properties: {network: n, cidr: !Ref Secret, gateway_ip: !Ref Secret}}
  Group: {Type: OS::Heat::ResourceGroup, Properties: {resource_def: {type: !Ref Secret}}}
  Stack: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: !Ref Secret}}
Outputs:
  A: {Value: !FindInMap [M, !Ref Secret, b]}
  B: {Value: !If [!Ref Secret, 1, 2]}
  C: {Value: !GetAtt [!Ref Secret, x]}
  D: {Value: !GetAtt [Net, !Ref Secret]}
  E: {Value: !Select [0, !Ref Secret]}
");
    let parameters = ["Checked", "Number", "Json", "Secret"].map(|name| (name.to_owned(), json!("swordfish")));
    let reading = read(&bundle, &Options { parameters: parameters.into_iter().collect(), ..Options::default() });
    let found = messages(&reading, Severity::Error);
    assert_eq!(found.len(), 12, "{found:#?}");
    assert!(!format!("{:?}{:?}", reading.diagnostics, reading.missing_files).contains("swordfish"), "{found:#?}");
}

#[test]
fn what_aws_allows_is_accepted_and_no_more() {
    let reading = valid(
        &cfn("
Conditions:
  Big: !Equals [1, 2]
  Small: !Not [!Condition Big]
  Both: {'Fn::And': [{Condition: Small}, true]}
Resources:
  V: {Type: OS::Heat::Value, Properties: {value: [!If [Big, x, !Ref 'AWS::NoValue'], !Join [':', [h, 80]]]}}
Outputs:
  Out: {Condition: Both, Value: !GetAtt V.value}
"),
        &Options::default(),
    );
    assert_eq!(reading.known_outputs["Out"], json!(["h:80"]));
    assert!(errors(&cfn("Outputs: {Out: {Value: !Sub x}}"))[0].contains("`Fn::Sub`"));
    assert!(errors(&hot("outputs: {out: {value: !Ref x}}"))[0].contains("only CloudFormation"));
}

#[test]
fn a_partial_reading_checks_all_that_does_not_hang_on_a_parameter() {
    let bundle = hot("
parameters: {count: {type: number}, networks: {type: json}, on_: {type: boolean}}
resources:
  web: {type: OS::Nova::Server, properties: {flavor: f, image: i, networks: {get_param: networks}}}
  group:
    type: OS::Heat::ResourceGroup
    condition: {get_param: on_}
    properties: {count: {get_param: count}, resource_def: {type: OS::Neutron::Net, properties: {nmae: x}}}
outputs: {refs: {value: {get_attr: [group, refs]}}, plain: {value: 1}}
");
    let reading = read(&bundle, &Options { partial: true, ..Options::default() });
    let found = messages(&reading, Severity::Error);
    assert!(matches!(&found[..], [only] if only.contains("`nmae`")), "{found:?}");
    assert_eq!(reading.known_outputs.keys().collect::<Vec<_>>(), ["plain"]);
}

#[test]
fn a_wrong_port_or_protocol_never_widens_an_ec2_rule() {
    let group = |rule: &str| {
        let properties = format!("{{GroupDescription: d, SecurityGroupIngress: [{{CidrIp: 10.0.0.0/8, {rule}}}]}}");
        errors(&cfn(&format!("Resources: {{G: {{Type: AWS::EC2::SecurityGroup, Properties: {properties}}}}}")))
    };
    assert_eq!(group("IpProtocol: icmp, FromPort: -1, ToPort: -1"), [""; 0]);
    for (rule, fault) in [
        ("IpProtocol: tcp, FromPort: -22, ToPort: 22", "`FromPort` must be a whole number from 0 to 65535"),
        ("IpProtocol: tcp, FromPort: 22, ToPort: 70000", "`ToPort` must be a whole number from 0 to 65535"),
        ("IpProtocol: tcp, FromPort: 90, ToPort: 80", "`ToPort` is below the first port"),
        ("IpProtocol: tpc, FromPort: 80, ToPort: 80", "a name such as tcp"),
    ] {
        let found = group(rule);
        assert!(found.len() == 1 && found[0].contains(fault), "{found:?}");
    }
}

#[test]
fn an_empty_group_asks_for_the_files_that_it_would_grow_from() {
    let mut bundle = hot("\
resources:
  group: {type: OS::Heat::AutoScalingGroup, properties: {min_size: 0, max_size: 2, resource: {type: member.yaml}}}
");
    let reading = valid(&bundle, &Options::default());
    assert!(messages(&reading, Severity::Warning)[0].contains("cannot grow: the file `member.yaml` is missing"));
    assert_eq!(Vec::from_iter(reading.missing_files), ["member.yaml"]);
    let member = "resources: {a: {type: member.yaml}, b: {type: disk.yaml, properties: {c: [{get_file: boot.sh}]}}}";
    bundle.files.insert("member.yaml".into(), member.into());
    assert_eq!(Vec::from_iter(valid(&bundle, &Options::default()).missing_files), ["boot.sh", "disk.yaml"]);
}

#[test]
fn what_a_port_or_a_volume_has_already_is_not_dropped_in_silence() {
    let bundle = hot("\
resources:
  server:
    type: OS::Nova::Server
    properties:
      flavor: f
      networks: [{port: p, subnet: s}]
      block_device_mapping_v2: [{volume_id: v, volume_size: 500}]
");
    let found = messages(&valid(&bundle, &Options::default()), Severity::Warning).join("\n");
    assert!(found.contains("`subnet` is ignored beside `port`"), "{found}");
    assert!(found.contains("`volume_size` is ignored beside `volume_id`"), "{found}");
}

#[test]
fn a_user_data_hook_that_is_switched_off_is_left_out_with_a_warning() {
    let bundle = hot("\
resources:
  hook: {type: OS::Heat::None}
  data: {type: OS::Heat::MultipartMime, properties: {parts: [{config: {get_resource: hook}, type: multipart}]}}
");
    assert!(messages(&valid(&bundle, &Options::default()), Severity::Warning)[0].contains("this part is left out"));
}
