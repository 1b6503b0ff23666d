# Runnel's own types. docs/tosca.md describes them.
dsl_definitions:
  text: &text {type: string, required: false}
  texts: &texts {type: list, entry_schema: string, required: false}
  time: &time {type: scalar-unit.time, required: false}
  run_times: &run_times
    run_time: *time
    run_times: {type: map, entry_schema: scalar-unit.time, required: false}
  component: &component
    <<: *run_times
    deadline: *time
    dedicated: {type: boolean, default: false}
  capabilities: &capabilities {scalable: tosca.capabilities.Scalable, endpoint: tosca.capabilities.Endpoint}
  input: &input
    input: {capability: tosca.capabilities.Node, relationship: runnel.relationships.Reads, occurrences: [0, UNBOUNDED]}
  placement: &placement
    derived_from: tosca.policies.Placement
    properties: {strict: {type: boolean, default: true}}

node_types:
  runnel.nodes.Component:
    derived_from: tosca.nodes.SoftwareComponent
    properties: *component
    capabilities: *capabilities
    requirements: [*input]
  runnel.nodes.Container:
    derived_from: tosca.nodes.Container.Application
    properties:
      <<: *component
      image: *text
      command: {type: any, required: false}
      environment: {type: map, required: false}
      ports: {type: list, required: false}
      sources: *texts
    capabilities: *capabilities
    requirements: [*input]

relationship_types:
  runnel.relationships.Reads:
    derived_from: tosca.relationships.DependsOn
    properties: {data_size: {type: scalar-unit.size, required: false}, latency: *time}

policy_types:
  runnel.policies.Colocate: *placement
  runnel.policies.Separate: *placement
  runnel.policies.RunTime:
    derived_from: tosca.policies.Performance
    properties: *run_times
  runnel.policies.Deadline:
    derived_from: tosca.policies.Performance
    properties: {deadline: {type: scalar-unit.time, constraints: [{greater_than: 0 s}]}}
  runnel.policies.Limits:
    properties:
      max_machines: {type: integer, required: false, constraints: [{greater_or_equal: 1}]}
      budget: {type: float, required: false, constraints: [{greater_or_equal: 0}]}
  runnel.policies.Deletion:
    properties: {policy: {type: string, constraints: [{valid_values: [Delete, Retain, Snapshot]}]}}
  runnel.policies.Cluster:
    properties: {kind: {type: string, constraints: [{valid_values: [swarm, kubernetes]}]}}
  runnel.policies.Site:
    properties:
      network: *text
      cidr: *text
      dns_servers: *texts
      external_network: *text
      floating_ips: {<<: *text, constraints: [{valid_values: [all, one, none]}]}
      ssh_sources: *texts
      zone: *text
      systems: {type: map, entry_schema: runnel.datatypes.System, required: false}
      flavor_aliases: {type: map, entry_schema: string, required: false}
      excluded_flavors: *texts
      jump_host: {type: runnel.datatypes.JumpHost, required: false}

data_types:
  runnel.datatypes.System:
    properties: {image: *text, user: *text}
  runnel.datatypes.JumpHost:
    properties:
      address: {type: string}
      port: {type: tosca.datatypes.network.PortDef, required: false}
      user: {type: string}
      key_pair: {type: string}
