# A Docker Swarm: a manager and a group of workers, with port 8080 open on each.
#
#   runnel apply herd examples/swarm/template.yaml --cloud CLOUD
#   runnel deploy herd --swarm examples/swarm/compose.yaml
#   runnel scale herd worker 3
tosca_definitions_version: tosca_simple_yaml_1_3

topology_template:
  policies:
    - cluster:
        type: runnel.policies.Cluster
        properties: {kind: swarm}

  node_templates:
    manager:
      type: tosca.nodes.Compute
      properties: {role: manager}
      capabilities: &node
        host:
          properties: {num_cpus: 1, mem_size: 2 GB}
        os:
          properties: {distribution: debian, version: "12"}
        endpoint:
          properties: {port: 8080, network_name: PUBLIC}

    worker:
      type: tosca.nodes.Compute
      capabilities:
        <<: *node
        scalable:
          properties: {min_instances: 1, default_instances: 2, max_instances: 10}
