# A page that counts its visits: a web machine in front of a store. `runnel demo` runs it.
#
#   runnel up visits examples/visits/template.yaml --cloud CLOUD
tosca_definitions_version: tosca_simple_yaml_1_3

topology_template:
  inputs:
    greeting:
      type: string
      default: Hello from Runnel

  node_templates:
    web:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 1, mem_size: 512 MB}
        os:
          properties: {distribution: debian, version: "12"}

    database:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 1, mem_size: 2 GB, disk_size: 10 GB}
        os:
          properties: {distribution: debian, version: "12"}

    store:
      type: tosca.nodes.SoftwareComponent
      requirements:
        - host: database
      interfaces:
        Standard:
          operations:
            start:
              implementation:
                primary: run.yaml
                dependencies: [visits.py]
              inputs:
                part: store
                addresses: {get_attribute: [database, private_address]}

    site:
      type: tosca.nodes.WebServer
      capabilities:
        data_endpoint:
          properties: {port: 8000, network_name: PUBLIC}
      requirements:
        - host: web
        - dependency: store
      interfaces:
        Standard:
          operations:
            start:
              implementation:
                primary: run.yaml
                dependencies: [visits.py]
              inputs:
                part: site
                addresses:
                  concat: [{get_attribute: [web, private_address]}, " ", {get_attribute: [web, public_address]}]
                store: {get_attribute: [database, private_address]}
                greeting: {get_input: greeting}

  outputs:
    url:
      value:
        concat: ["http://", {get_attribute: [web, public_address]}, ":8000/"]
