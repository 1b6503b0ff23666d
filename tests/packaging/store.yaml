# A group whose members each have a volume. Every release must be able to read it.
tosca_definitions_version: tosca_simple_yaml_1_3

topology_template:
  node_templates:
    node:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 1, mem_size: 1 GB}
        os:
          properties: {distribution: debian, version: "12"}
        scalable:
          properties: {min_instances: 1, default_instances: 1, max_instances: 3}
      requirements:
        - local_storage:
            node: data
            relationship:
              type: tosca.relationships.AttachesTo
              properties: {location: /data}

    data:
      type: tosca.nodes.BlockStorage
      properties: {size: 1 GiB}

  outputs:
    address:
      value: {get_attribute: [node, public_address]}
