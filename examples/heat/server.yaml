heat_template_version: 2018-08-31
description: One server with a floating address.

parameters:
  name: {type: string}
  network: {type: string}
  firewall: {type: string}
  key: {type: string}
  external_network: {type: string}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_param: network}
      security_groups: [{get_param: firewall}]
  address:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: external_network}
      port_id: {get_resource: port}
  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      flavor: {find_flavor: {vcpus: 1, ram: 2 GiB}}
      image: {find_image: [debian, "12"]}
      key_name: {get_param: key}
      networks: [{port: {get_resource: port}}]
      user_data_format: RAW

outputs:
  address:
    value: {get_attr: [address, floating_ip_address]}
