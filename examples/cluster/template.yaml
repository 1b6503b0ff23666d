# A login node with a volume that outlives the cluster, and workers that can be scaled. docs/cluster.md walks through its life.
tosca_definitions_version: tosca_simple_yaml_1_3

topology_template:
  inputs:
    worker_cores: {type: integer, default: 1}
    volume_size: {type: scalar-unit.size, default: 10 GiB}

  node_templates:
    login:
      type: tosca.nodes.Compute
      capabilities:
        os: &debian
          properties: {distribution: debian, version: "12"}
      requirements:
        - local_storage: home

    home:
      type: tosca.nodes.BlockStorage
      properties: {size: {get_input: volume_size}}

    worker:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: {get_input: worker_cores}}
        os: *debian
        scalable:
          properties: {min_instances: 1, default_instances: 2, max_instances: 20}

  policies:
    - keep_home:
        type: runnel.policies.Deletion
        properties: {policy: Retain}
        targets: [home]

  outputs:
    login_address:
      value: {get_attribute: [login, public_address]}
