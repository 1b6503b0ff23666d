#   runnel --team lab offering add workstation examples/offerings/workstation/template.yaml --cloud CLOUD \
#       --ask cores=1,2,4 --ask memory --lifetime 7d --max-lifetime 90d --then destroy
tosca_definitions_version: tosca_simple_yaml_1_3

description: A Debian machine of your own. What you keep in /data outlives it, and is there in your next one.

topology_template:
  inputs:
    cores: {type: integer, default: 1, description: Processor cores.}
    memory:
      type: string
      default: 2 GB
      description: The least memory that it has.
      constraints: [{valid_values: [2 GB, 4 GB, 8 GB, 16 GB]}]
    volume_size: {type: scalar-unit.size, default: 10 GiB}
    mount_path: {type: string, default: /data, description: Empty leaves the volume attached and not mounted.}
    packages: {type: string, default: git tmux, description: "Debian packages to install, with spaces between."}

  node_templates:
    workstation:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: {get_input: cores}, mem_size: {get_input: memory}}
        os:
          properties: {distribution: debian}
      requirements:
        - local_storage: data

    data:
      type: tosca.nodes.BlockStorage
      properties: {size: {get_input: volume_size}}

    tools:
      type: tosca.nodes.SoftwareComponent
      requirements:
        - host: workstation
      interfaces:
        Standard:
          operations:
            create:
              implementation: install.sh
              inputs:
                PACKAGES: {get_input: packages}
            configure:
              implementation: mount.sh
              inputs:
                VOLUME_ID: {get_attribute: [data, tosca_id]}
                MOUNT_PATH: {get_input: mount_path}
            # What is still in memory reaches the volume before the machine goes.
            stop: flush.sh

  policies:
    - keep_data:
        type: runnel.policies.Deletion
        properties: {policy: Retain}
        targets: [data]
