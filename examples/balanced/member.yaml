heat_template_version: wallaby
description: One server, and its place in the pool.
parameters:
  pool: {type: string}
  subnet: {type: string}
resources:
  server:
    type: OS::Nova::Server
    properties: {flavor: m1.small, image: debian-12, networks: [{subnet: {get_param: subnet}}]}
  member:
    type: OS::Octavia::PoolMember
    properties:
      pool: {get_param: pool}
      subnet: {get_param: subnet}
      address: {get_attr: [server, first_address]}
      protocol_port: 8080
