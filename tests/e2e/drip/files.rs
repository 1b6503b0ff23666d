//! Documents in the forms that DRIP's clients send.

/// Two components that fit on one machine.
pub const TWO_COMPONENTS: &str = "\
tosca_definitions_version: tosca_simple_yaml_1_0
topology_template:
  node_templates:
    camera:
      type: Switch.nodes.Application.Container.Docker.Camera
      artifacts: {docker_image: {file: 'example/camera:2'}}
      properties: {QoS: {response_time: 25ms}}
    mixer:
      type: Switch.nodes.Application.Container.Docker.Mixer
      artifacts: {docker_image: {file: 'example/mixer:2'}}
      properties: {QoS: {response_time: 25ms}}
    signal:
      type: Switch.nodes.Application.Connection
      properties: {source: {component_name: camera}, target: {component_name: mixer}, latency: 10ms}
";

pub const LIST_THE_ROOT: &str = "\
- hosts: all
  become: true
  tasks:
    - {name: ls, command: ls -lah /, register: listing}
    - debug: {var: listing.stdout}
";

/// Level 0 of a plan for another provider, whose one topology is [`PAIR`].
pub const FOR_EC2: &str = "\
userName: operator
topologies:
- {topology: pair, cloudProvider: EC2, domain: Oregon, status: fresh, tag: fixed, copyOf: null}
";

pub const PAIR: &str = "\
subnets: null
components:
- {name: head, type: switch/compute, nodeType: t2.medium, OStype: Ubuntu 16.04, role: master, dockers: null}
- {name: hand, type: switch/compute, nodeType: t2.medium, OStype: Ubuntu 16.04, role: slave, dockers: null}
";

/// Level 0 of a plan with a fixed topology, a scaling one, and a link between them.
pub const LINKED: &str = "\
userName: operator
topologies:
- {topology: core, cloudProvider: EGI, domain: north, status: fresh, tag: fixed}
- {topology: edge, cloudProvider: EGI, domain: north, status: fresh, tag: scaling}
connections:
- name: uplink
  source: {componentName: core.head, portName: eth1, netmask: '24', address: 192.168.40.2}
  target:
    componentName: edge.hand
    portName: eth1
    netmask: '24'
    address: 192.168.40.30
    scalingPool: 192.168.40.30-192.168.40.39
";

/// Level 1 of [`LINKED`], by topology. Each has a machine called `hand`.
pub const LINKED_PARTS: [(&str, &str); 2] = [
    (
        "core",
        "\
connections:
- name: inner
  source: {componentName: head, portName: eth1, netmask: '24', address: 192.168.40.2}
  target: {componentName: hand, portName: eth1, netmask: '24', address: 192.168.40.3}
components:
- name: head
  nodeType: medium
  OStype: Ubuntu 16.04
  role: master
  ethernetPort: [{name: eth1, connectionName: inner.source}]
- name: hand
  nodeType: medium
  OStype: Ubuntu 16.04
  role: slave
  ethernetPort: [{name: eth1, connectionName: inner.target}]
",
    ),
    ("edge", "components: [{name: hand, nodeType: medium, OStype: Ubuntu 16.04, role: slave}]"),
];

/// Both levels in one document.
pub const MERGED: &str = "\
topologies: [{topology: site, cloudProvider: EGI, tag: fixed}]
connections: null
site:
  components:
  - {name: first, nodeType: medium, OStype: Ubuntu 14.04, role: master, VMResourceID: null}
  - {name: second, nodeType: medium, OStype: Ubuntu 14.04, role: slave, VMResourceID: null}
";

/// The body of a v0.0 `planning`, in which a template's line ends are written as `\n`.
pub fn planning_request(tosca: &str) -> String {
    let escaped = tosca.replace('&', "&amp;").replace('<', "&lt;").replace('\n', r"\n");
    format!("<plan><file>{escaped}</file></plan>")
}
