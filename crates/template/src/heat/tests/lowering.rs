//! What the resource types become.

use serde_json::{Value, json};
use topology::{Effect, Kind, Presence, Removal};

use super::{Named, attribute, cfn, hot, lowered, output, valid};
use crate::Options;

#[test]
fn a_server_boots_on_implied_ports_that_carry_its_groups() {
    let topology = lowered(&hot("
resources:
  group: {type: OS::Neutron::SecurityGroup}
  web:
    type: OS::Nova::Server
    deletion_policy: Retain
    properties:
      flavor: m1.small
      key_name: ''
      user_data_format: RAW
      user_data: {list_join: [' ', [key, {get_param: 'Runnel::PublicKey'}]]}
      user_data_update_policy: IGNORE
      metadata: {size: 2}
      security_groups: [{get_resource: group}]
      networks: [{uuid: private}, {subnet: back, fixed_ip: 10.0.0.5, floating_ip: some-id}]
      block_device_mapping_v2: [{image: debian-12, volume_size: 5, delete_on_termination: true}, {swap_size: 512}]
"));
    assert_eq!(attribute(&topology, "web", "ports"), json!(["<web/port0.id>", "<web/port1.id>"]));
    assert_eq!(attribute(&topology, "web/port0", "network_id"), "private");
    assert_eq!(
        attribute(&topology, "web/port1", "fixed_ips"),
        json!([{"subnet_id": "back", "ip_address": "10.0.0.5"}])
    );
    assert_eq!(attribute(&topology, "web/port1", "security_groups"), json!(["<group.id>"]));
    assert_eq!(attribute(&topology, "web/floating1", "port_id"), "<web/port1.id>");
    assert_eq!(
        attribute(&topology, "web", "block_devices"),
        json!([{"boot_index": 0, "volume_id": "<web/volume0.id>"}, {"boot_index": -1, "volume_size": 512, "guest_format": "swap"}])
    );
    assert_eq!(attribute(&topology, "web", "key_name"), Value::Null);
    assert_eq!(attribute(&topology, "web", "metadata"), json!({"size": "2"}));
    assert_eq!(attribute(&topology, "web", "user_data"), "key <PublicKey>");
    assert_eq!(topology.resources["web"].effects["user_data"], Effect::Ignored);
    assert_eq!(topology.resources["web/port0"].removal, Removal::Retain);
    assert_eq!(topology.machines["web"].server, "web");
}

#[test]
fn no_rule_is_opened_to_everyone() {
    let topology = lowered(&cfn("
Resources:
  Ec2:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: d
      SecurityGroupIngress: [{IpProtocol: icmp, CidrIp: 10.0.0.0/8}, {IpProtocol: icmp, FromPort: 8, ToPort: -1, SourceSecurityGroupName: g}]
      SecurityGroupEgress: [{IpProtocol: tcp, FromPort: '53', ToPort: '53'}]
  Neutron:
    Type: OS::Neutron::SecurityGroup
    Properties:
      rules: [{remote_group_id: !Ref Ec2}, {remote_mode: remote_group_id}]
"));
    let sources = |path| -> Vec<Value> {
        let rules = attribute(&topology, path, "rules").as_array().unwrap().clone();
        let parts =
            ["direction", "remote_ip_prefix", "remote_group_id", "remote_self", "port_range_min", "port_range_max"];
        rules.iter().map(|rule| parts.iter().filter_map(|part| rule.get(part).cloned()).collect()).collect()
    };
    assert_eq!(
        sources("Ec2"),
        [json!(["ingress", "10.0.0.0/8"]), json!(["ingress", "g", 8]), json!(["egress", 53, 53])]
    );
    assert_eq!(
        sources("Neutron"),
        [json!(["ingress", "<Ec2.id>"]), json!(["ingress", true]), json!(["egress"]), json!(["egress"])]
    );
}

#[test]
fn lists_keep_their_shape_while_their_items_are_unknown() {
    let topology = lowered(&hot("
resources:
  nets: {type: OS::Heat::ResourceGroup, properties: {count: 2, resource_def: {type: OS::Neutron::Net}}}
  last: {type: OS::Neutron::Net}
  web:
    type: OS::Nova::Server
    properties:
      map_merge:
      - {flavor: f, image: i}
      - networks:
          list_concat:
          - repeat: {for_each: {NET: {get_attr: [nets, refs]}}, template: {network: NET}}
          - [{network: {get_resource: last}}, {if: [false, {network: never}]}]
"));
    let networks = ["web/port0", "web/port1", "web/port2"].map(|port| attribute(&topology, port, "network_id"));
    assert_eq!(networks, ["<nets/0.id>", "<nets/1.id>", "<last.id>"]);
    assert!(!topology.resources.contains_key("web/port3"));
}

#[test]
fn a_nested_template_waits_and_is_waited_for_as_a_whole() {
    let child = "
heat_template_version: 2013-05-23
parameters: {network: {type: string}, secret: {type: string, hidden: true}}
resources:
  port: {type: OS::Neutron::Port, properties: {network_id: {get_param: network}, name: {get_param: secret}}}
  other: {type: OS::Heat::None}
outputs:
  mac: {value: {get_attr: [port, mac_address]}}
  range: {value: {get_attr: [port, subnets, 0, cidr]}}
";
    let bundle = hot("
resources:
  first: {type: OS::Heat::None}
  net: {type: OS::Neutron::Net}
  app: {type: lib/child.yaml, depends_on: first, properties: {network: {get_resource: net}, secret: s}}
  after: {type: OS::Heat::Value, properties: {value: {get_attr: [app, mac]}}}
outputs:
  range: {value: {get_attr: [app, range]}}
");
    let topology = lowered(&bundle.with("lib/child.yaml", child));
    let needs = topology.graph().unwrap().needs;
    assert!(
        needs["app/other"].contains("first") && needs["app"].contains("app/other") && needs["after"].contains("app")
    );
    assert_eq!(attribute(&topology, "app/port", "network_id"), "<net.id>");
    assert!(topology.resources["app/port"].attributes["name"].evaluate(&Named).unwrap().sensitive);
    assert_eq!(topology.resources["app/port/subnet0"].presence, Presence::Borrowed);
    assert!(!topology.resources.contains_key("app/port/network"), "nothing reads it");
}

const SCALING: &str = "
Resources:
  Launch: {Type: AWS::AutoScaling::LaunchConfiguration, Properties: {ImageId: i, InstanceType: f}}
  Web:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties: {AvailabilityZones: !GetAZs '', LaunchConfigurationName: !Ref Launch, MinSize: 1, MaxSize: 5, DesiredCapacity: 4}
";

#[test]
fn a_rolling_update_keeps_enough_members_in_service() {
    let policy =
        "    UpdatePolicy: {AutoScalingRollingUpdate: {MaxBatchSize: 3, MinInstancesInService: 2, PauseTime: PT1M5S}}";
    let topology = lowered(&cfn(&format!("{SCALING}{policy}\nOutputs: {{All: {{Value: !GetAtt Web.InstanceList}}}}")));
    let rolling = (0..4).map(|member| topology.resources[&format!("Web/{member}")].rolling.clone().unwrap());
    assert_eq!(
        rolling.map(|rolling| (rolling.batch, rolling.pause_seconds)).collect::<Vec<_>>(),
        [(0, 65), (0, 65), (1, 65), (1, 65)]
    );
    assert!(output(&topology, "All").as_str().unwrap().starts_with("<Web/0.first_address>,<Web/1."));
    assert_eq!(
        (&*topology.machines["Web/3"].node, topology.machines["Web/3"].user.as_deref()),
        ("Web", Some("ec2-user"))
    );
}

#[test]
fn a_group_is_scaled_within_its_bounds_and_keeps_its_servers_as_launched() {
    let sized = |size| Options { sizes: [("Web".to_owned(), size)].into(), ..Options::default() };
    let topology = valid(&cfn(SCALING), &sized(2)).topology;
    assert_eq!(topology.machines.keys().collect::<Vec<_>>(), ["Web/0", "Web/1"]);
    assert_eq!(topology.resources["Web/0"].effects["flavor"], Effect::Ignored);
    assert!(!crate::read(&cfn(SCALING), &sized(6)).is_valid());
}

#[test]
fn a_subnet_joins_its_route_table_and_the_table_gets_the_gateway() {
    let topology = lowered(&cfn("
Resources:
  Vpc: {Type: AWS::EC2::VPC}
  Attach: {Type: AWS::EC2::VPCGatewayAttachment, Properties: {VpcId: !Ref Vpc}}
  Private: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24}}
  Public: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.1.0/24}}
  Table: {Type: AWS::EC2::RouteTable, DependsOn: Public, Properties: {VpcId: !Ref Vpc}}
  Move: {Type: AWS::EC2::SubnetRouteTableAssociation, Properties: {RouteTableId: !Ref Table, SubnetId: !Ref Public}}
  Address: {Type: AWS::EC2::EIP}
Outputs: {Address: {Value: !Ref Address}}
"));
    assert_eq!(attribute(&topology, "Private/interface", "router_id"), "<Vpc/router.id>");
    assert_eq!(attribute(&topology, "Public/interface", "router_id"), "<Table.id>");
    assert_eq!(topology.resources["Attach/Table"].kind, Kind::RouterGateway);
    assert_eq!(output(&topology, "Address"), "<Address.floating_ip_address>");
}

#[test]
fn configs_reach_the_server_as_text_and_the_same_input_gives_the_same_topology() {
    let bundle = hot("
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  users: {type: OS::Heat::CloudConfig, properties: {cloud_config: {write_files: [{permissions: '0644'}]}}}
  script: {type: OS::Heat::SoftwareConfig, properties: {config: {str_replace: {template: '#!/bin/sh\n\n  TELL', params: {TELL: {get_attr: [handle, curl_cli]}}}}}}
  both: {type: OS::Heat::MultipartMime, properties: {parts: [{config: {get_resource: users}}, {config: {get_resource: script}}]}}
  web: {type: OS::Nova::Server, properties: {flavor: f, image: i, user_data_format: RAW, user_data: {get_resource: both}}}
");
    let topology = lowered(&bundle);
    let text = attribute(&topology, "web", "user_data").as_str().unwrap().to_owned();
    assert!(text.contains("#cloud-config\nwrite_files:\n  - permissions: \"0644\"\n"), "{text}");
    assert!(text.contains("#!/bin/sh\n<handle.curl_cli>"), "{text}");
    assert_eq!(
        serde_json::from_str::<topology::Topology>(&serde_json::to_string(&topology).unwrap()).unwrap(),
        lowered(&bundle)
    );
}

#[test]
fn entities_and_their_functions_work_in_both_dialects() {
    let topology = lowered(&cfn("
Resources:
  Net: {Type: openstack::Network, Properties: {name: back}}
  Web:
    Type: OS::Nova::Server
    Properties: {flavor: {find_flavor: {vcpus: 2, ram: 4096}}, image: {find_image: [debian, 12]}, networks: [{network: !Ref Net}]}
"));
    assert_eq!(topology.resources["Net"].kind, Kind::Network);
    assert!(matches!(topology.resources["Web"].attributes["flavor"], topology::Expr::Choice(_)));
    assert_eq!(attribute(&topology, "Web/port0", "network_id"), "<Net.id>");
}

#[test]
fn a_stack_takes_its_template_from_the_files_and_never_from_the_network() {
    let url = "https://templates.invalid/child.template";
    let bundle = cfn(&format!(
        "Resources: {{Kid: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: '{url}', Parameters: {{N: '7'}}}}}}}}\n\
         Outputs: {{Out: {{Value: !GetAtt Kid.Outputs.Got}}}}"
    ));
    assert!(super::errors(&bundle)[0].contains("--file URL=PATH"));
    let child =
        "HeatTemplateFormatVersion: 2012-12-12\nParameters: {N: {Type: Number}}\nOutputs: {Got: {Value: {Ref: N}}}";
    assert_eq!(output(&lowered(&bundle.with(url, child)), "Out"), 7);
}

#[test]
fn large_creation_batches_wait_for_each_other_through_a_barrier() {
    let group = |batch: u32| {
        lowered(&hot(&format!(
            "
resources:
  g:
    type: OS::Heat::ResourceGroup
    update_policy: {{batch_create: {{max_batch_size: {batch}}}}}
    properties: {{count: 200, resource_def: {{type: OS::Neutron::Net}}}}
"
        )))
    };
    assert_eq!(json!(group(2).resources["g/3"].depends_on), json!(["g/0", "g/1"]));
    let large = group(100);
    assert!(large.resources["g/99"].depends_on.is_empty());
    assert_eq!(json!(large.resources["g/199"].depends_on), json!(["g/before-100"]));
    let awaited = &large.resources["g/before-100"].depends_on;
    assert!((0..100).all(|member| awaited.contains(&format!("g/{member}"))));
    assert_eq!(large.resources.values().map(|resource| resource.depends_on.len()).sum::<usize>(), 400);
    assert!(large.graph().is_ok());
}

#[test]
fn an_external_id_can_come_from_a_resource_that_is_written_later() {
    let topology = lowered(&hot("\
resources:
  net: {type: OS::Neutron::Net, external_id: {get_attr: [which, value]}}
  which: {type: OS::Heat::Value, properties: {value: abc}}
"));
    assert_eq!(attribute(&topology, "net", "name"), "abc");
}

#[test]
fn a_server_without_ports_waits_for_the_subnets_unless_one_waits_for_it() {
    let topology = lowered(&hot("\
resources:
  names: {type: OS::Nova::Server, properties: {flavor: f, image: i}}
  other: {type: OS::Nova::Server, properties: {flavor: f, image: i}}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: n, cidr: 10.0.0.0/24, dns_nameservers: [{get_attr: [names, first_address]}]}
"));
    assert_eq!(topology.graph().unwrap().order, ["names", "subnet", "other"]);
}

#[test]
fn an_address_for_a_servers_only_port_waits_for_its_own_router_alone() {
    let awaited_interfaces = |networks: &str| {
        let topology = lowered(&hot(&format!(
            "
resources:
  subnet: {{type: OS::Neutron::Subnet, properties: {{network: own, cidr: 10.0.0.0/24}}}}
  near: {{type: OS::Neutron::RouterInterface, properties: {{router: a, subnet: {{get_resource: subnet}}}}}}
  far: {{type: OS::Neutron::RouterInterface, properties: {{router: b, subnet: other}}}}
  web: {{type: OS::Nova::Server, properties: {{flavor: f, image: i, networks: {networks}}}}}
  address:
    type: OS::Neutron::FloatingIP
    properties: {{floating_network: outside, port_id: {{get_attr: [web, addresses, own, 0, port]}}}}
"
        )));
        let needs = &topology.graph().unwrap().needs["address"];
        ["near", "far"].map(|interface| needs.contains(interface))
    };
    assert_eq!(awaited_interfaces("[{network: own}]"), [true, false]);
    assert_eq!(awaited_interfaces("[{network: own}, {network: unknown}]"), [true, true]);
}
