heat_template_version: 2018-08-31
description: >
  A group of web servers that Runnel can log in to. Try `runnel apply web template.yaml --cloud NAME`, then
  `runnel scale web servers 3`.

parameters:
  external_network: {type: string, default: public}

resources:
  network:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: network}, cidr: 10.20.0.0/24}
  router:
    type: OS::Neutron::Router
    properties:
      external_gateway_info: {network: {get_param: external_network}}
  uplink:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        repeat:
          for_each: {PORT: ["22", "80"]}
          template: {protocol: tcp, port_range_min: PORT, port_range_max: PORT}
  key:
    type: OS::Nova::KeyPair
    properties:
      name: {get_param: OS::stack_name}
      public_key: {get_param: Runnel::PublicKey}
  servers:
    type: OS::Heat::ResourceGroup
    update_policy:
      rolling_update: {max_batch_size: 1}
    properties:
      count: 2
      resource_def:
        type: server.yaml
        properties:
          name: web-%index%
          network: {get_resource: network}
          firewall: {get_resource: firewall}
          key: {get_resource: key}
          external_network: {get_param: external_network}

outputs:
  addresses:
    value: {get_attr: [servers, address]}
