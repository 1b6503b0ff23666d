heat_template_version: wallaby
description: A group of servers behind a load balancer, with a URL that grows it and one that shrinks it.
parameters:
  cooldown: {type: number, default: 0, description: Seconds after growing in which signals are dropped.}
resources:
  net: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.1.0.0/24}}
  balancer: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: {get_resource: subnet}}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: balancer}, protocol: HTTP, protocol_port: 80}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  web:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 4
      resource:
        type: member.yaml
        properties: {pool: {get_resource: pool}, subnet: {get_resource: subnet}}
  grow:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: web}
      adjustment_type: change_in_capacity
      scaling_adjustment: 2
      cooldown: {get_param: cooldown}
  shrink:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: web}
      adjustment_type: percent_change_in_capacity
      scaling_adjustment: -50
outputs:
  grow: {value: {get_attr: [grow, alarm_url]}}
  shrink: {value: {get_attr: [shrink, signal_url]}}
  pool: {value: {get_resource: pool}}
