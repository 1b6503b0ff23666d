#   runnel --team lab offering add jupyterhub examples/offerings/jupyterhub/template.yaml --cloud CLOUD \
#       --ask password=text --ask cores=2,4,8 --lifetime 30d
tosca_definitions_version: tosca_simple_yaml_1_3

description: A JupyterHub with JupyterLab. Sign in as jovyan, with the password that you choose here.

topology_template:
  inputs:
    password:
      type: string
      sensitive: true
      description: For the hub's administrator. At least 10 letters and digits.
      constraints: [{min_length: 10}]
    cores: {type: integer, default: 2, description: Processor cores.}
    memory: {type: scalar-unit.size, default: 4 GB}
    sources:
      type: list
      entry_schema: string
      default: [0.0.0.0/0]
      description: The address ranges that may reach the hub.

  node_templates:
    server:
      type: tosca.nodes.Compute
      properties: {floating_ip: true}
      capabilities:
        host:
          properties: {num_cpus: {get_input: cores}, mem_size: {get_input: memory}}
        os:
          properties: {distribution: debian, version: "13"}

    hub:
      type: tosca.nodes.WebServer
      capabilities:
        data_endpoint:
          properties: {port: 443, sources: {get_input: sources}}
      requirements:
        - host: server
      interfaces:
        Standard:
          operations:
            create: install.sh
            configure:
              implementation: configure.sh
              inputs:
                PASSWORD: {get_input: password}
                ADDRESS: {get_attribute: [server, public_address]}

  outputs:
    url:
      description: Its certificate is its own, so a browser asks once whether to trust it.
      value:
        concat: ["https://", {get_attribute: [server, public_address]}, /]
    username:
      value: jovyan
