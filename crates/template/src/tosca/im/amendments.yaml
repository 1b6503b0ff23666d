# Where the Infrastructure Manager takes more than the normative types allow. These hold only beside its own types.
data_types:
  tosca.datatypes.network.PortSpec:
    properties:
      protocol: {type: string, default: tcp, constraints: [{valid_values: [tcp, udp, sctp, igmp, icmp]}]}
      remote_cidr: {type: string, required: false}

node_types:
  tosca.nodes.Storage.BlockStorage:
    properties:
      size: {type: scalar-unit.size, constraints: []}
      type: {type: string, required: false}
