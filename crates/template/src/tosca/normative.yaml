# The types of TOSCA Simple Profile 1.0 to 1.3, as one set. Where the versions differ, it takes the most permissive.
# A property that Runnel adds to a normative type is marked as such.
dsl_definitions:
  text: &text {type: string, required: false}
  secret: &secret {type: string, required: false, sensitive: true}
  whole: &whole {type: integer, required: false, constraints: [{greater_or_equal: 0}]}
  flag: &flag {type: boolean, required: false}
  size: &size {type: scalar-unit.size, required: false}
  port: &port {type: tosca.datatypes.network.PortDef, required: false}
  ports: &ports {type: range, required: false, constraints: [{in_range: [1, 65535]}]}
  texts: &texts {type: list, entry_schema: string, required: false}
  specs: &specs {type: list, entry_schema: tosca.datatypes.network.PortSpec, required: false}
  credential: &credential {type: tosca.datatypes.Credential, required: false}
  any_number: &any_number [0, UNBOUNDED]
  host: &host {capability: tosca.capabilities.Container, relationship: tosca.relationships.HostedOn}

data_types:
  tosca.datatypes.Root: {}
  tosca.datatypes.json: {derived_from: string}
  tosca.datatypes.xml: {derived_from: string}
  tosca.datatypes.Credential:
    properties:
      protocol: *text
      token_type: {type: string, default: password}
      token: {type: string, sensitive: true}
      keys: {type: map, entry_schema: string, required: false, sensitive: true}
      user: *text
  tosca.datatypes.TimeInterval:
    properties: {start_time: {type: timestamp}, end_time: {type: timestamp}}
  tosca.datatypes.network.NetworkInfo:
    properties: {network_name: *text, network_id: *text, addresses: *texts}
  tosca.datatypes.network.PortInfo:
    properties: {port_name: *text, port_id: *text, network_id: *text, mac_address: *text, addresses: *texts}
  tosca.datatypes.network.PortDef: {derived_from: integer, constraints: [{in_range: [1, 65535]}]}
  tosca.datatypes.network.PortSpec:
    properties:
      protocol: {type: string, default: tcp, constraints: [{valid_values: [tcp, udp, sctp, igmp]}]}
      source: *port
      source_range: *ports
      target: *port
      target_range: *ports

artifact_types:
  tosca.artifacts.Root: {}
  tosca.artifacts.File: {}
  tosca.artifacts.Deployment: {}
  tosca.artifacts.Deployment.Image: {derived_from: tosca.artifacts.Deployment}
  tosca.artifacts.Deployment.Image.Container.Docker: {derived_from: tosca.artifacts.Deployment.Image}
  tosca.artifacts.Deployment.Image.VM: {derived_from: tosca.artifacts.Deployment.Image}
  tosca.artifacts.Deployment.Image.VM.ISO: {derived_from: tosca.artifacts.Deployment.Image.VM}
  tosca.artifacts.Deployment.Image.VM.QCOW2: {derived_from: tosca.artifacts.Deployment.Image.VM}
  tosca.artifacts.Implementation: {}
  tosca.artifacts.Implementation.Ansible: {derived_from: tosca.artifacts.Implementation}
  tosca.artifacts.Implementation.Bash: {derived_from: tosca.artifacts.Implementation}
  tosca.artifacts.Implementation.Python: {derived_from: tosca.artifacts.Implementation}
  tosca.artifacts.template: {}
  tosca.artifacts.template.Jinja2: {derived_from: tosca.artifacts.template}
  tosca.artifacts.template.Twig: {derived_from: tosca.artifacts.template}

capability_types:
  tosca.capabilities.Root: {}
  tosca.capabilities.Node: {}
  tosca.capabilities.Attachment: {}
  tosca.capabilities.Network: {properties: {name: *text}}
  tosca.capabilities.Storage: {properties: {name: *text}}
  tosca.capabilities.network.Bindable: {derived_from: tosca.capabilities.Node}
  tosca.capabilities.network.Linkable: {derived_from: tosca.capabilities.Node}
  tosca.capabilities.Container:
    properties:
      name: *text
      num_cpus: {type: integer, required: false, constraints: [{greater_or_equal: 1}]}
      cpu_frequency: {type: scalar-unit.frequency, required: false, constraints: [{greater_or_equal: 0.1 GHz}]}
      disk_size: *size
      mem_size: *size
      pinned: *flag # Runnel's
      num_gpus: *whole # Runnel's
      gpu_vendor: *text # Runnel's
      gpu_model: *text # Runnel's
  tosca.capabilities.Compute: {derived_from: tosca.capabilities.Container}
  tosca.capabilities.Container.Docker:
    derived_from: tosca.capabilities.Container
    properties:
      version: {type: list, entry_schema: version, required: false}
      publish_all: *flag
      publish_ports: *specs
      expose_ports: *specs
      volumes: *texts
      host_id: *text
      volume_id: *text
  tosca.capabilities.Endpoint:
    properties:
      protocol: {type: string, default: tcp}
      port: *port
      secure: {type: boolean, default: false}
      url_path: *text
      port_name: *text
      network_name: {type: string, default: PRIVATE}
      initiator: {type: string, default: source, constraints: [{valid_values: [source, target, peer]}]}
      ports: {type: map, entry_schema: tosca.datatypes.network.PortSpec, required: false, constraints: [{min_length: 1}]}
      sources: *texts # Runnel's
    attributes: {ip_address: *text}
  tosca.capabilities.Endpoint.Admin:
    derived_from: tosca.capabilities.Endpoint
    properties: {secure: {default: true, constraints: [{equal: true}]}}
  tosca.capabilities.Endpoint.Database: {derived_from: tosca.capabilities.Endpoint}
  tosca.capabilities.Endpoint.Public:
    derived_from: tosca.capabilities.Endpoint
    properties:
      network_name: {default: PUBLIC, constraints: [{equal: PUBLIC}]}
      floating: {type: boolean, default: false}
      dns_name: *text
  tosca.capabilities.OperatingSystem:
    properties: {architecture: *text, type: *text, distribution: *text, version: {type: version, required: false}}
  tosca.capabilities.Scalable:
    properties:
      min_instances: {<<: *whole, default: 1}
      max_instances: {<<: *whole, default: 1}
      default_instances: *whole

interface_types:
  tosca.interfaces.Root: {}
  tosca.interfaces.node.lifecycle.Standard:
    operations: {create: , configure: , start: , stop: , delete: }
  tosca.interfaces.relationship.Configure:
    operations:
      pre_configure_source:
      pre_configure_target:
      post_configure_source:
      post_configure_target:
      add_target:
      add_source:
      target_changed:
      remove_target:
      remove_source:

relationship_types:
  tosca.relationships.Root:
    attributes: {tosca_id: *text, tosca_name: *text, state: *text}
    interfaces: {Configure: {type: tosca.interfaces.relationship.Configure}}
  tosca.relationships.DependsOn: {}
  tosca.relationships.HostedOn: {}
  tosca.relationships.ConnectsTo: {properties: {credential: *credential}}
  tosca.relationships.RoutesTo: {derived_from: tosca.relationships.ConnectsTo}
  tosca.relationships.AttachesTo:
    properties: {location: {<<: *text, constraints: [{min_length: 1}]}, device: *text}
  tosca.relationships.network.BindsTo: {derived_from: tosca.relationships.DependsOn}
  tosca.relationships.network.LinksTo: {derived_from: tosca.relationships.DependsOn}

node_types:
  tosca.nodes.Root:
    attributes: {tosca_id: *text, tosca_name: *text, state: *text}
    capabilities: {feature: tosca.capabilities.Node}
    requirements:
      - dependency:
          {capability: tosca.capabilities.Node, relationship: tosca.relationships.DependsOn, occurrences: *any_number}
    interfaces: {Standard: {type: tosca.interfaces.node.lifecycle.Standard}}
  tosca.nodes.Abstract.Compute:
    capabilities: {host: tosca.capabilities.Compute}
  tosca.nodes.Compute:
    derived_from: tosca.nodes.Abstract.Compute
    properties: # All Runnel's
      name: *text
      flavor: *text
      image: *text
      user: *text
      role: *text
      ssh_port: *port
      key_pair: *text
      key_name: *text
      floating_ip: *flag
      availability_zone: *text
      user_data: *text
      metadata: {type: map, entry_schema: string, required: false}
    attributes:
      private_address: *text
      public_address: *text
      networks: {type: map, entry_schema: tosca.datatypes.network.NetworkInfo}
      ports: {type: map, entry_schema: tosca.datatypes.network.PortInfo}
      private_addresses: *texts # Runnel's
      public_addresses: *texts # Runnel's
    capabilities:
      endpoint: tosca.capabilities.Endpoint.Admin
      os: tosca.capabilities.OperatingSystem
      scalable: tosca.capabilities.Scalable
      binding: tosca.capabilities.network.Bindable
    requirements:
      - local_storage:
          capability: tosca.capabilities.Attachment
          relationship: tosca.relationships.AttachesTo
          occurrences: *any_number
      - network: {capability: tosca.capabilities.network.Linkable, occurrences: *any_number} # Runnel's
  tosca.nodes.SoftwareComponent:
    properties: {component_version: {type: version, required: false}, admin_credential: *credential}
    requirements: [{host: *host}]
  tosca.nodes.WebServer:
    derived_from: tosca.nodes.SoftwareComponent
    capabilities:
      data_endpoint: tosca.capabilities.Endpoint
      admin_endpoint: tosca.capabilities.Endpoint.Admin
      host: tosca.capabilities.Compute
  tosca.nodes.WebApplication:
    properties: {context_root: *text}
    capabilities: {app_endpoint: tosca.capabilities.Endpoint}
    requirements: [{host: *host}]
  tosca.nodes.DBMS:
    derived_from: tosca.nodes.SoftwareComponent
    properties: {root_password: *secret, port: *whole}
    capabilities: {host: tosca.capabilities.Compute}
  tosca.nodes.Database:
    properties: {name: *text, port: *whole, user: *text, password: *secret}
    capabilities: {database_endpoint: tosca.capabilities.Endpoint.Database}
    requirements: [{host: *host}]
  tosca.nodes.Container.Runtime:
    derived_from: tosca.nodes.SoftwareComponent
    capabilities: {host: tosca.capabilities.Compute, scalable: tosca.capabilities.Scalable}
  tosca.nodes.Container.Application:
    requirements:
      - host: *host
      - storage: {capability: tosca.capabilities.Storage, occurrences: *any_number}
      - network: {capability: tosca.capabilities.Endpoint, occurrences: *any_number}
  tosca.nodes.Container.Application.Docker: {derived_from: tosca.nodes.Container.Application}
  tosca.nodes.Abstract.Storage:
    properties: {name: *text, size: *size}
  tosca.nodes.Storage.BlockStorage:
    derived_from: tosca.nodes.Abstract.Storage
    properties:
      size: {constraints: [{greater_or_equal: 1 MB}]}
      volume_id: *text
      snapshot_id: *text
      volume_type: *text # Runnel's
    capabilities: {attachment: tosca.capabilities.Attachment}
  tosca.nodes.Storage.ObjectStorage:
    derived_from: tosca.nodes.Abstract.Storage
    properties: {name: {required: true}, maxsize: *size}
    capabilities: {storage_endpoint: tosca.capabilities.Endpoint}
  tosca.nodes.LoadBalancer:
    properties: {algorithm: *text}
    capabilities: {client: tosca.capabilities.Endpoint.Public}
    requirements:
      - application:
          {capability: tosca.capabilities.Endpoint, relationship: tosca.relationships.RoutesTo, occurrences: *any_number}
  tosca.nodes.network.Network:
    properties:
      ip_version: {type: integer, default: 4, constraints: [{valid_values: [4, 6]}]}
      cidr: *text
      start_ip: *text
      end_ip: *text
      gateway_ip: *text
      network_name: *text
      network_id: *text
      segmentation_id: *text
      network_type: *text
      physical_network: *text
      dhcp_enabled: {type: boolean, default: true}
      dns_servers: *texts # Runnel's
    capabilities: {link: tosca.capabilities.network.Linkable}
  tosca.nodes.network.Port:
    properties:
      ip_address: *text
      order: {<<: *whole, default: 0}
      is_default: {type: boolean, default: false}
      ip_range_start: *text
      ip_range_end: *text
    capabilities: {link: tosca.capabilities.network.Linkable}
    requirements:
      - link: {capability: tosca.capabilities.network.Linkable, relationship: tosca.relationships.network.LinksTo}
      - binding: {capability: tosca.capabilities.network.Bindable, relationship: tosca.relationships.network.BindsTo}

group_types:
  tosca.groups.Root:
    interfaces: {Standard: {type: tosca.interfaces.node.lifecycle.Standard}}

policy_types:
  tosca.policies.Root: {}
  tosca.policies.Monitoring: {}
  tosca.policies.Performance: {}
  tosca.policies.Reservation: {}
  tosca.policies.Update: {}
  tosca.policies.Placement: {}
  tosca.policies.Scaling:
    properties: {min_instances: *whole, max_instances: *whole, default_instances: *whole} # All Runnel's
