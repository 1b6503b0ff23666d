# What the fuzzed environments and parameter files are read with: a parameter of each type, and types to map.
heat_template_version: 2018-08-31
parameters:
  name: {type: string, default: web, constraints: [{length: {max: 40}}, {allowed_pattern: "[a-z]+"}]}
  count: {type: number, default: 2, constraints: [{range: {min: 0, max: 4}}]}
  ports: {type: comma_delimited_list, default: "22,80"}
  labels: {type: json, default: {}}
  public: {type: boolean, default: false}
  token: {type: string, hidden: true, default: words}
conditions:
  is_public: {get_param: public}
resources:
  net: {type: OS::Neutron::Net, properties: {name: {get_param: name}}}
  disks:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      resource_def: {type: OS::Cinder::Volume, properties: {size: 1, metadata: {get_param: labels}}}
  door:
    type: OS::Neutron::SecurityGroup
    condition: is_public
    properties:
      rules: {repeat: {for_each: {PORT: {get_param: ports}}, template: {protocol: tcp, port_range_min: PORT}}}
outputs:
  login: {value: {list_join: [":", [{get_param: name}, {get_param: token}]]}}
