heat_template_version: 2018-08-31
description: What the public templates expect to find in a project.

resources:
  network:
    type: OS::Neutron::Net
    properties: {name: private}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: network}, cidr: 192.168.77.0/24}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: public}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  key:
    type: OS::Nova::KeyPair
    properties: {name: tester}

outputs:
  network: {value: {get_resource: network}}
  subnet: {value: {get_resource: subnet}}
