tosca_definitions_version: tosca_simple_yaml_1_3

description: >-
  A video is split, encoded in three parts and merged, all within a deadline. No node names a machine: the planner
  leases the cheapest ones that finish in time.

dsl_definitions:
  small_debian: &small_debian
    node_filter:
      capabilities:
        - host: {properties: [{mem_size: {greater_or_equal: 1 GiB}}]}
        - os: {properties: [{distribution: debian}]}

topology_template:
  inputs:
    deadline: {type: scalar-unit.time, default: 90 m}

  node_templates:
    split:
      type: runnel.nodes.Component
      properties: {run_time: 2 m}
      requirements:
        - host: *small_debian

    encode:
      type: runnel.nodes.Component
      properties: {run_time: 20 m}
      capabilities:
        scalable: {properties: {min_instances: 1, max_instances: 8, default_instances: 3}}
      requirements:
        - host: *small_debian
        - input:
            node: split
            relationship: {type: runnel.relationships.Reads, properties: {data_size: 2 GB}}

    merge:
      type: runnel.nodes.Component
      properties: {run_time: 4 m}
      requirements:
        - host: *small_debian
        - input:
            node: encode
            relationship: {type: runnel.relationships.Reads, properties: {data_size: 500 MB}}

  policies:
    - in_time:
        type: runnel.policies.Deadline
        properties: {deadline: {get_input: deadline}}
