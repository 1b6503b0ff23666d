tosca_definitions_version: tosca_simple_yaml_1_3

description: >
  Every openstack:: entity once. Projects, users and services need an administrator's credentials:
  runnel apply entities examples/entities.yaml --cloud CLOUD --param cloud=CLOUD

topology_template:
  inputs:
    cloud:
      type: string
      description: The name of the stored cloud.
    prefix:
      type: string
      default: example
      description: Starts every name.
    external_network:
      type: string
      default: public
    password:
      type: string
      sensitive: true
      required: false
      description: The new user's password. Without one, the user cannot log in.

  node_templates:
    # An entity with no provider is on the cloud of whatever it names.
    cloud:
      type: openstack::Provider
      properties:
        name: {get_input: cloud}

    team:
      type: openstack::Project
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -team]}
        description: Made by Runnel's example
    ann:
      type: openstack::User
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -ann]}
        email: ann@example.org
        password: {get_input: password}
    membership:
      type: openstack::Role
      properties: {role: member, user: ann, project: team}
    api:
      type: openstack::Service
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -api]}
        type: example
        description: An entry in the catalog
    api_urls:
      type: openstack::EndPoint
      properties:
        service: api
        region: RegionOne
        public_url: https://api.example.org/
        internal_url: https://api.internal.example.org/
        admin_url: https://api.admin.example.org/

    outside:
      type: openstack::Network
      properties:
        provider: cloud
        name: {get_input: external_network}
        managed: false
    front:
      type: openstack::Network
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -front]}
    front_subnet:
      type: openstack::Subnet
      properties:
        name: {concat: [{get_input: prefix}, -front]}
        network_address: 10.40.1.0/24
        dhcp: true
        allocation_start: 10.40.1.10
        allocation_end: 10.40.1.200
        dns_servers: [10.40.1.2]
      # A relation can be a requirement as well as a property, and can be stated at either end.
      requirements:
        - network: front
        - router: router
    back:
      type: openstack::Network
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -back]}
        subnets: [back_subnet]
    back_subnet:
      type: openstack::Subnet
      properties:
        name: {concat: [{get_input: prefix}, -back]}
        network_address: 10.40.2.0/24
        dhcp: true
    router:
      type: openstack::Router
      properties:
        name: {concat: [{get_input: prefix}, -router]}
        admin_state: up
        ext_gateway: outside
    back_leg:
      type: openstack::RouterPort
      properties:
        name: {concat: [{get_input: prefix}, -back-leg]}
        router: router
        subnet: back_subnet
        address: 10.40.2.254
    office_route:
      type: openstack::Route
      properties: {router: router, destination: 10.50.0.0/16, nexthop: 10.40.2.20}

    firewall:
      type: openstack::SecurityGroup
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -firewall]}
        rules: [ssh, way_out, peers]
    ssh:
      type: openstack::IPrule
      properties: {direction: ingress, ip_protocol: tcp, port: 22, remote_prefix: 0.0.0.0/0}
    way_out:
      type: openstack::IPrule
      properties: {direction: egress, ip_protocol: all, remote_prefix: 0.0.0.0/0}
    peers:
      type: openstack::GroupRule
      properties: {direction: ingress, ip_protocol: all, remote_group: firewall}

    # With no public_key, it holds the key that Runnel logs in with.
    key:
      type: ssh::Key
      properties:
        name: {concat: [{get_input: prefix}, -key]}
    debian:
      type: std::OS
      properties: {name: debian, version: "12"}
    spread:
      type: openstack::ServerGroup
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -spread]}
        policy: soft-anti-affinity

    # A Host is a machine with one port on `subnet`.
    gate:
      type: openstack::Host
      properties:
        name: {concat: [{get_input: prefix}, -gate]}
        flavor: {find_flavor: [cloud, 1, 2048]}
        image: {find_image: [cloud, debian]}
        os: debian
        subnet: front_subnet
        key_pair: key
        security_groups: [firewall]
        server_group: spread
    gate_address:
      type: openstack::FloatingIP
      properties: {external_network: outside, port: gate}

    store:
      type: openstack::VirtualMachine
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -store]}
        flavor: {find_flavor: [cloud, 1, 2 GiB]}
        image: {find_image: [cloud, debian]}
        key_pair: key
        security_groups: [firewall]
        server_group: spread
    store_port:
      type: openstack::HostPort
      properties:
        name: {concat: [{get_input: prefix}, -store]}
        vm: store
        subnet: back_subnet
        port_index: 1
        dhcp: false
        address: 10.40.2.20
    data:
      type: openstack::Volume
      properties:
        provider: cloud
        name: {concat: [{get_input: prefix}, -data]}
        size: 1
    data_on_store:
      type: openstack::VolumeAttachment
      properties: {volume: data, vm: store}

  outputs:
    gate:
      value: {get_attribute: [gate_address, ip_address]}
    store:
      value: {get_attribute: [store_port, ip_address]}
    floating_name:
      value: {get_attribute: [gate_address, name]}
    grant:
      value: {get_attribute: [membership, role_id]}
    endpoint:
      value: {get_attribute: [api_urls, service_id]}
