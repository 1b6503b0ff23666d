# A Kubernetes cluster: a control plane and a group of workers, with the API and node port 30080 open.
#
#   runnel apply pods examples/kubernetes/template.yaml --cloud CLOUD
#   runnel deploy pods --kubernetes examples/kubernetes/web.yaml
#   runnel kubeconfig pods --output kubeconfig
tosca_definitions_version: tosca_simple_yaml_1_3

topology_template:
  policies:
    - cluster:
        type: runnel.policies.Cluster
        properties: {kind: kubernetes}

  node_templates:
    control:
      type: tosca.nodes.Compute
      properties: {role: control-plane}
      capabilities: &node
        host:
          properties: {num_cpus: 2, mem_size: 4 GB}
        os:
          properties: {distribution: debian, version: "12"}
        endpoint:
          properties: {port: 30080, network_name: PUBLIC}

    worker:
      type: tosca.nodes.Compute
      capabilities:
        <<: *node
        scalable:
          properties: {min_instances: 1, max_instances: 10}
