//! Components, deadlines and DRIP's files.

use topology::FlavorNeed;

use crate::support::*;

pub const PIPELINE: &str = "
node_templates:
  split:
    type: runnel.nodes.Component
    properties: {run_time: 2 m, run_times: {m1.large: 30 s}}
    requirements:
      - host:
          node_filter:
            capabilities:
              - host: {properties: [{num_cpus: {in_range: [2, 4]}}, {mem_size: [{greater_than: 2 GB}, {less_or_equal: 8 GB}]}]}
              - os: {properties: [{distribution: Debian}, {version: 12}]}
  encode:
    type: runnel.nodes.Component
    capabilities: {scalable: {properties: {default_instances: 2}}}
    requirements: [{input: {node: split, relationship: {properties: {data_size: 5 MB, latency: 20 ms}}}}]
groups: {all: {type: tosca.groups.Root, members: [split, encode]}}
policies:
  - time: {type: runnel.policies.RunTime, targets: [encode], properties: {run_time: 1 h}}
  - whole: {type: runnel.policies.Deadline, properties: {deadline: 2 h}}
  - early: {type: runnel.policies.Deadline, targets: [split], properties: {deadline: 90 s}}
  - apart: {type: runnel.policies.Separate, targets: [all]}
  - limits: {type: runnel.policies.Limits, properties: {max_machines: 3, budget: 1.5}}";

#[test]
fn properties_and_policies_make_a_task_graph() {
    let workload = lowered(PIPELINE).workload;
    let split = &workload.components["split"];
    let need =
        FlavorNeed { vcpus: 2, max_vcpus: Some(4), ram_mib: 2049, max_ram_mib: Some(8192), ..FlavorNeed::default() };
    assert_eq!(split.need, need);
    assert_eq!((split.system.distribution.as_deref(), split.system.version.as_deref()), (Some("debian"), Some("12")));
    assert_eq!((split.run_seconds, split.run_seconds_by_flavor["m1.large"]), (Some(120.0), 30.0));
    assert_eq!((split.deadline_seconds, workload.deadline_seconds), (Some(90.0), Some(7200.0)));
    assert_eq!(workload.components["encode-2"].run_seconds, Some(3600.0));
    let edges: Vec<_> =
        workload.connections.iter().map(|e| (&*e.source, &*e.target, e.bytes, e.latency_seconds)).collect();
    assert_eq!(edges, [("split", "encode", 5_000_000, 0.02), ("split", "encode-2", 5_000_000, 0.02)]);
    assert_eq!(workload.apart, [["split", "encode", "encode-2"]]);
    assert_eq!((workload.max_machines, workload.budget), (Some(3), Some(1.5)));
}

#[test]
fn a_negative_time_or_an_unknown_unit_is_refused() {
    let with =
        |time| format!("node_templates: {{a: {{type: runnel.nodes.Component, properties: {{run_time: {time}}}}}}}");
    assert_refused(&with("-5 s"), &["`run_time` must not be negative"]);
    assert_refused(&with("5 weeks"), &["`run_time` has an unknown unit"]);
}

#[test]
fn drips_components_and_connections_need_no_type_definitions() {
    let topology = lowered(
        "
node_templates:
  ingest:
    type: Switch.nodes.Application.Container.Docker.Ingest
    artifacts: {docker_image: {file: 'example/ingest:1'}}
    properties:
      QoS: {response_time: 40}
      inPort: 2000
      ports_mapping: {first: {host_port: '${inPort}', container_port: 80}}
  encode: {type: Switch.nodes.Application.Container.Docker.Encode, properties: {QoS: {response_time: 2s}}}
  feed:
    type: Switch.nodes.Application.Connection
    properties: {source: {component_name: ingest}, target: {component_name: encode}, latency: 5ms}",
    );
    let deadlines: Vec<_> = topology.workload.components.values().map(|component| component.deadline_seconds).collect();
    assert_eq!(deadlines, [Some(0.04), Some(2.0)]);
    assert_eq!(topology.workload.connections[0].latency_seconds, 0.005);
    let ingest = &topology.software.containers["ingest"];
    assert_eq!(
        (ingest.image.as_str(), ingest.ports[0].published, ingest.ports[0].target),
        ("example/ingest:1", 2000, 80)
    );
}
