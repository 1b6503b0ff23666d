//! The templates' ways to the further services.

use sandbox::Config;
use serde_json::{Value, json};

use super::on_sandbox;

const TWO_REGIONS: &str = "
heat_template_version: wallaby
resources:
  near: {type: OS::Neutron::Net, properties: {name: near}}
  far:
    type: OS::Heat::Stack
    properties:
      context: {region_name: West}
      template: {get_file: far.yaml}
      parameters: {name: far}
outputs:
  far: {value: {get_attr: [far, outputs, name]}}
";

const FAR: &str = "
heat_template_version: wallaby
parameters: {name: {type: string}}
resources:
  net: {type: OS::Neutron::Net, properties: {name: {get_param: name}}}
outputs:
  name: {value: {get_attr: [net, name]}}
";

#[tokio::test]
async fn a_remote_stack_is_made_in_its_region() {
    let regions = vec!["RegionOne".into(), "West".into()];
    let (sandbox, project) = on_sandbox(Config { regions, ..Config::default() }).await;
    project.runnel.write("far.yaml", FAR);
    let printed = project.apply_text("shop", TWO_REGIONS, json!({})).await.unwrap_err();
    assert!(printed.contains("West") && printed.contains("cloud add"), "{printed}");

    project.add_region(&sandbox, "West").await;
    assert_eq!(project.apply_text("shop", TWO_REGIONS, json!({})).await.unwrap(), json!({"far": "far"}));
    let mut made: Vec<_> = sandbox.list("network").iter().map(|it| format!("{} {}", it.name, it.region)).collect();
    made.sort();
    assert_eq!(made, ["far West", "near RegionOne"]);
    project.destroy("shop").await;
    assert_eq!(sandbox.list("network"), []);
}

#[tokio::test]
async fn an_external_resource_is_read_and_never_written() {
    let (sandbox, project) = on_sandbox(Config::default()).await;
    let zone = json!({"name": "example.org.", "email": "dns@example.org"});
    let zone = sandbox.call("demo", "POST", "/dns/v2/zones", zone).unwrap();
    let template = "
heat_template_version: wallaby
parameters: {id: {type: string}}
resources:
  zone: {type: OS::Designate::Zone, external_id: {get_param: id}}
  www:
    type: OS::Designate::RecordSet
    properties: {zone: {get_resource: zone}, name: www, type: A, records: [10.1.0.1]}
outputs:
  serial: {value: {get_attr: [zone, serial]}}
";
    let outputs = project.apply_text("shop", template, json!({"id": zone["id"]})).await.unwrap();
    assert_eq!((&outputs["serial"], sandbox.list("record_set")[0].name.as_str()), (&json!(1), "www.example.org."));
    project.destroy("shop").await;
    let left: Vec<_> = sandbox.inventory().into_iter().map(|it| (it.kind, it.json["description"].clone())).collect();
    assert_eq!(left, [("zone", Value::Null)]);
}

#[tokio::test]
async fn an_aws_balancer_follows_its_group_and_an_alarm_calls_the_policy() {
    let (sandbox, mut project) = on_sandbox(Config::default()).await;
    project.furnish().await;
    let template = r#"
HeatTemplateFormatVersion: "2012-12-12"
Resources:
  Launch: {Type: "AWS::AutoScaling::LaunchConfiguration", Properties: {ImageId: debian-12, InstanceType: m1.small}}
  Web:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      AvailabilityZones: [nova]
      LaunchConfigurationName: {Ref: Launch}
      MinSize: 2
      MaxSize: 3
      LoadBalancerNames: [{Ref: Front}]
  Front:
    Type: AWS::ElasticLoadBalancing::LoadBalancer
    Properties:
      AvailabilityZones: [nova]
      Listeners: [{LoadBalancerPort: 80, InstancePort: 8080, Protocol: HTTP}]
      HealthCheck: {Target: "HTTP:8080/ping", HealthyThreshold: 2, UnhealthyThreshold: 3, Interval: 10, Timeout: 5}
  Grow:
    Type: AWS::AutoScaling::ScalingPolicy
    Properties: {AutoScalingGroupName: {Ref: Web}, AdjustmentType: ChangeInCapacity, ScalingAdjustment: 1}
  Busy:
    Type: OS::Aodh::PrometheusAlarm
    Properties: {query: load, threshold: 4, alarm_actions: [{Ref: Grow}]}
"#;
    project.apply_text("shop", template, json!({})).await.unwrap();
    assert_eq!(sandbox.list("pool_member").len(), 2);
    assert_eq!(sandbox.list("health_monitor")[0].json["url_path"], "/ping");
    let url = sandbox.list("alarm")[0].json["alarm_actions"][0].clone();
    let signal = project.post_to(url.as_str().unwrap(), json!({})).await.ok();
    project.client().await.succeeded(&json!({"id": signal["operationId"]})).await;
    assert_eq!(sandbox.list("pool_member").len(), 3);
    project.destroy("shop").await;
    assert_eq!(sandbox.list("load_balancer"), []);
}

#[tokio::test]
async fn a_test_resource_fails_on_request() {
    let (_sandbox, project) = on_sandbox(Config::default()).await;
    let template = "
heat_template_version: wallaby
parameters: {fail: {type: boolean}}
resources: {test: {type: OS::Heat::TestResource, properties: {value: fine, fail: {get_param: fail}}}}
outputs: {said: {value: {get_attr: [test, output]}}}
";
    assert!(project.apply_text("shop", template, json!({"fail": true})).await.is_err());
    assert_eq!(project.apply_text("shop", template, json!({"fail": false})).await.unwrap(), json!({"said": "fine"}));
}

#[tokio::test]
async fn a_container_with_no_name_keeps_its_own_through_a_move() {
    let (sandbox, project) = on_sandbox(Config::default()).await;
    let template = "heat_template_version: wallaby\nresources: {logs: {type: OS::Swift::Container}}";
    project.apply_text("shop", template, json!({})).await.unwrap();
    let (name, file) = (sandbox.list("container").remove(0).name, template.replace("logs", "archive"));
    let file = project.runnel.write("moved.yaml", file);
    project.cli.run(&["apply", "shop", &file, "--move", "logs=archive", "--yes"]).await.ok();
    project.cli.run(&["plan", "shop", &file, "--exit-code"]).await.ok();
    assert_eq!(Vec::from_iter(sandbox.list("container").into_iter().map(|it| it.name)), [name]);
    project.destroy("shop").await;
    assert_eq!(sandbox.list("container"), []);
}
