# Three machines, described by what they need. Runnel chooses flavors and the image, and adds the network, the
# router, the firewall, a key and floating addresses.
#
#   runnel apply trio examples/three-machines/template.yaml --cloud CLOUD
#   runnel deploy trio --playbook examples/three-machines/playbook.yaml
#   runnel ssh trio database
tosca_definitions_version: tosca_simple_yaml_1_3

topology_template:
  inputs:
    database_memory:
      type: scalar-unit.size
      default: 4 GB

  node_templates:
    web:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 1, mem_size: 512 MB}
        os: &debian
          properties: {type: linux, distribution: debian, version: "12"}

    worker:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 1, mem_size: 2 GB}
        os: *debian

    database:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 2, mem_size: {get_input: database_memory}, disk_size: 30 GB}
        os: *debian

  outputs:
    web_address:
      value: {get_attribute: [web, public_address]}
    database_address:
      value: {get_attribute: [database, private_address]}
