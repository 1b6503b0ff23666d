#   runnel --team lab offering add slurm examples/offerings/slurm/template.yaml --cloud CLOUD \
#       --ask workers=1..8 --ask cores=1,2,4 --lifetime 2d --max-lifetime 14d
tosca_definitions_version: tosca_simple_yaml_1_3

description: A Slurm cluster with a login node and as many workers as you choose. Update it to change their number.

node_types:
  Daemon:
    derived_from: tosca.nodes.SoftwareComponent
    capabilities:
      # Only the cluster's own machines can reach these.
      endpoint: tosca.capabilities.Endpoint

topology_template:
  inputs:
    workers: {type: integer, default: 2, description: How many machines run jobs.}
    cores: {type: integer, default: 1, description: Processor cores of each worker.}
    memory: {type: scalar-unit.size, default: 2 GB}
    shared_folder: {type: boolean, default: true, description: "Whether all machines share /shared, over NFS."}

  node_templates:
    login:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 1, mem_size: 2 GB}
        os: &debian
          properties: {distribution: debian, version: "13"}

    worker:
      type: tosca.nodes.Compute
      properties: {floating_ip: false}
      capabilities:
        host:
          properties: {num_cpus: {get_input: cores}, mem_size: {get_input: memory}}
        os: *debian
        scalable:
          properties: {min_instances: 1, max_instances: 200, default_instances: {get_input: workers}}

    controller:
      type: Daemon
      capabilities:
        endpoint:
          properties:
            ports:
              slurmctld: {target: 6817}
              srun: {target_range: [60001, 61000]}
              nfs: {target: 2049}
      requirements:
        - host: login
      interfaces:
        Standard:
          operations:
            create:
              implementation: {primary: login.sh, dependencies: [common.sh]}
              inputs:
                SHARED: {get_input: shared_folder}
            configure:
              implementation: {primary: configure.sh, dependencies: [common.sh]}
              inputs: &cluster
                LOGIN: {get_attribute: [login, private_address]}
                WORKERS: {join: [{get_attribute: [worker, private_addresses]}, " "]}
                OWN: {get_attribute: [HOST, private_address]}
                CORES: {get_input: cores}
                SHARED: {get_input: shared_folder}

    executor:
      type: Daemon
      capabilities:
        endpoint:
          properties:
            ports:
              slurmd: {target: 6818}
              # A job's tasks and its own srun talk to each other on ports that they pick.
              jobs: {target_range: [1024, 65535]}
      requirements:
        - host: worker
        - dependency: controller
      interfaces:
        Standard:
          operations:
            create:
              implementation: {primary: worker.sh, dependencies: [common.sh]}
              inputs:
                MUNGE_KEY: {get_operation_output: [controller, Standard, create, MUNGE_KEY]}
                SHARED: {get_input: shared_folder}
            configure:
              implementation: {primary: configure.sh, dependencies: [common.sh]}
              inputs: *cluster

  outputs:
    try:
      value: srun --nodes 1 hostname
