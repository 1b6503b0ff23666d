# Two tiers behind one floating address, installed by lifecycle scripts. Runnel reaches `back` through `web`.
#
#   runnel up shop examples/two-tier/template.yaml --cloud CLOUD
#   runnel outputs shop
tosca_definitions_version: tosca_simple_yaml_1_3

topology_template:
  inputs:
    special: {type: string, default: soup}

  policies:
    - one_address:
        type: runnel.policies.Site
        properties: {floating_ips: one}

  node_templates:
    web:
      type: tosca.nodes.Compute
      capabilities: &small
        host:
          properties: {num_cpus: 1, mem_size: 1 GB}
        os:
          properties: {distribution: debian, version: "12"}

    back:
      type: tosca.nodes.Compute
      capabilities: *small

    menu:
      type: tosca.nodes.SoftwareComponent
      requirements:
        - host: back
      interfaces:
        Standard:
          operations:
            configure:
              implementation: scripts/write-menu.sh
              inputs: {special: {get_input: special}}
            start:
              implementation: scripts/start.sh
              inputs: {unit: menu, program: -m http.server 9000 --directory /srv/menu, port: 9000}
            stop:
              implementation: scripts/stop.sh
              inputs: {unit: menu}

    front:
      type: tosca.nodes.WebServer
      capabilities:
        data_endpoint:
          properties: {port: 8000, network_name: PUBLIC}
      requirements:
        - host: web
        - dependency: menu
      interfaces:
        Standard:
          operations:
            create:
              implementation: scripts/write-front.sh
              inputs: {menu_address: {get_attribute: [back, private_address]}}
            start:
              implementation: scripts/start.sh
              inputs: {unit: front, program: /srv/front/front.py, port: 8000}
            stop:
              implementation: scripts/stop.sh
              inputs: {unit: front}

  outputs:
    url:
      value:
        concat: ["http://", {get_attribute: [web, public_address]}, ":8000/"]
