//! Neutron.

use serde_json::{Value, json};

use super::Script;

fn port(fields: Value) -> Value {
    let mut port = fields;
    port["network_id"] = json!("$net");
    json!({"port": port})
}

#[rustfmt::skip]
pub async fn addressing(s: &mut Script) {
    s.make_network().await;
    s.reads("GET network/networks?description=marked&project_id=$project", json!([{"id": "$net", "subnets": ["$subnet"], "mtu": 1450, "provider:network_type": null}])).await;
    s.reads("GET network/networks?id=$net&id=$public&fields=name", json!([{"name": "inside", "id": null}, {"name": "public"}])).await;
    s.reads("GET network/networks?router:external=true", json!([{"name": "public", "subnets": ["*"]}])).await;
    s.reads("GET network/subnets?network_id=$public", json!([])).await;
    s.refuses("GET network/networks?colour=red", Value::Null, "400").await;
    s.refuses("POST network/networks", json!({"network": {"tags": ["a"]}}), "400").await;
    s.refuses("POST network/networks", json!({"network": {"shared": true}}), "403").await;
    s.refuses("POST network/networks", json!({"network": {"router:external": true}}), "403").await;
    s.make("plain", "POST network/networks", json!({"network": {"shared": false, "router:external": false}})).await;
    s.refuses("PUT network/networks/$net", json!({"network": {"description": "x".repeat(256)}}), "400").await;
    s.refuses("PUT network/networks/$public", json!({"network": {"name": "mine"}}), "403").await;
    s.gives("PUT network/networks/$net/tags", json!({"tags": ["a", "b"]}), json!(["a", "b"])).await;
    s.reads("GET network/networks?tags=a,b", json!([{"id": "$net"}])).await;
    let vlan = json!({"network": {"provider:network_type": "vlan", "provider:physical_network": "physnet1", "provider:segmentation_id": 150}});
    s.make("vlan", "admin POST network/networks", vlan.clone()).await;
    s.refuses("admin POST network/networks", vlan, "409 VlanIdInUse").await;
    s.refuses("GET network/networks/$vlan", Value::Null, "404 NetworkNotFound").await;

    s.reads("GET network/subnets/$subnet", json!({"gateway_ip": "10.1.0.1", "enable_dhcp": true, "allocation_pools": [{"start": "10.1.0.2", "end": "10.1.0.254"}]})).await;
    s.refuses("POST network/subnets", json!({"subnet": {"network_id": "$net", "ip_version": 4, "cidr": "10.1.0.128/25"}}), "400").await;
    s.refuses("POST network/subnets", json!({"subnet": {"network_id": "$net", "cidr": "10.2.0.0/24"}}), "400").await;
    s.refuses("PUT network/subnets/$subnet", json!({"subnet": {"cidr": "10.2.0.0/24"}}), "400").await;
    s.refuses("PUT network/subnets/$subnet", json!({"subnet": {"gateway_ip": "10.1.0.9"}}), "409 GatewayConflictWithAllocationPools").await;
    s.refuses("PUT network/subnets/$subnet", json!({"subnet": {"gateway_ip": 5}}), "400").await;
    let six = json!({"subnet": {"network_id": "$plain", "ip_version": 6, "cidr": "fd00::/64"}});
    s.gives("POST network/subnets", six, json!({"gateway_ip": "fd00::", "allocation_pools": [{"start": "fd00::1", "end": "fd00::ffff:ffff:ffff:ffff"}]})).await;

    let pinned = port(json!({"name": "pinned", "fixed_ips": [{"ip_address": "10.1.0.7"}]}));
    s.make("port", "POST network/ports", pinned.clone()).await;
    s.reads("GET network/ports/$port", json!({"status": "DOWN", "device_id": "", "security_groups": ["*"], "fixed_ips": [{"subnet_id": "$subnet"}]})).await;
    s.refuses("POST network/ports", pinned.clone(), "409 IpAddressAlreadyAllocated").await;
    s.refuses("POST network/ports", port(json!({"fixed_ips": [{"ip_address": "10.9.0.7"}]})), "400 InvalidIpForNetwork").await;
    s.refuses("POST network/ports", json!({"port": {"network_id": "$public"}}), "403").await;
    s.refuses("POST network/ports", port(json!({"security_groups": ["default"]})), "400").await;
    // A batch is all or nothing.
    s.refuses("POST network/ports", json!({"ports": [port(json!({}))["port"], pinned["port"]]}), "409").await;
    s.reads("GET network/ports?network_id=$net", json!([{"id": "$port"}])).await;
    s.reads("GET network/ports?fixed_ips=ip_address%3D10.1.0.7", json!([{"id": "$port"}])).await;
    s.gives("PUT network/ports/$port", json!({"port": {"fixed_ips": [{"subnet_id": "$subnet"}]}}), json!({"fixed_ips": [{"ip_address": "10.1.0.7"}]})).await;
    s.refuses("PUT network/ports/$port", json!({"port": {"port_security_enabled": false}}), "409 PortSecurityPortHasSecurityGroup").await;
    s.gives("PUT network/ports/$port", json!({"port": {"port_security_enabled": false, "security_groups": []}}), json!({"security_groups": []})).await;
    s.refuses("DELETE network/subnets/$subnet", Value::Null, "409 SubnetInUse").await;
    s.refuses("DELETE network/networks/$net", Value::Null, "409 NetworkInUse").await;

    s.call("admin PUT network/quotas/$project", json!({"quota": {"port": 1}})).await;
    s.reads("GET network/quotas/$project/details.json", json!({"port": {"limit": 1, "used": 1}})).await;
    s.refuses("POST network/ports", port(json!({})), "409 OverQuota").await;
    s.call("admin PUT network/quotas/$project", json!({"quota": {"port": -1}})).await;
    s.remove(&["network/ports/$port", "network/networks/$net", "network/networks/$plain", "network/networks/$vlan"]).await;
}

#[rustfmt::skip]
pub async fn routing(s: &mut Script) {
    s.refuses("POST network/routers", json!({"router": {"external_gateway_info": "public"}}), "400").await;
    s.make_network().await;
    s.make("port", "POST network/ports", port(json!({"fixed_ips": [{"ip_address": "10.1.0.7"}]}))).await;
    s.refuses("POST network/routers", json!({"router": {"external_gateway_info": {"network_id": "$net"}}}), "400").await;
    s.refuses("POST network/routers", json!({"router": {"external_gateway_info": {"network_id": "$public", "enable_snat": false}}}), "403").await;
    s.refuses("POST network/routers", json!({"router": {"ha": false}}), "403").await;
    s.make("router", "POST network/routers", json!({"router": {"external_gateway_info": {"network_id": "$public"}}})).await;
    s.reads("GET network/routers/$router", json!({"routes": [], "external_gateway_info": {"enable_snat": true, "external_fixed_ips": [{"ip_address": "*"}]}})).await;
    let floating = json!({"floatingip": {"floating_network_id": "$public", "port_id": "$port"}});
    s.refuses("POST network/floatingips", floating.clone(), "404 ExternalGatewayForFloatingIPNotFound").await;
    let route = json!({"destination": "10.8.0.0/16", "nexthop": "10.1.0.9"});
    let routes = json!({"router": {"routes": [route]}});
    s.refuses("PUT network/routers/$router", routes.clone(), "400 InvalidRoutes").await;

    let by_subnet = json!({"subnet_id": "$subnet"});
    s.gives("PUT network/routers/$router/add_router_interface", by_subnet.clone(), json!({"id": "$router", "port_id": "*"})).await;
    s.refuses("PUT network/routers/$router/add_router_interface", by_subnet.clone(), "400").await;
    s.reads("GET network/ports?device_id=$router", json!([{"device_owner": "network:router_interface", "fixed_ips": [{"ip_address": "10.1.0.1"}]}])).await;
    s.find("leg", "GET network/ports?device_id=$router").await;
    s.refuses("DELETE network/ports/$leg", Value::Null, "409 ServicePortInUse").await;
    s.refuses("DELETE network/routers/$router", Value::Null, "409 RouterInUse").await;
    for _repeat in 0..2 {
        s.gives("PUT network/routers/$router/add_extraroutes", routes.clone(), json!({"routes": [route]})).await;
    }
    s.refuses("PUT network/routers/$router/remove_router_interface", by_subnet.clone(), "409 RouterInterfaceInUseByRoute").await;
    s.gives("PUT network/routers/$router/remove_extraroutes", routes, json!({"routes": []})).await;

    s.make("floating", "POST network/floatingips", floating.clone()).await;
    s.reads("GET network/floatingips?port_id=$port", json!([{"fixed_ip_address": "10.1.0.7", "router_id": "$router"}])).await;
    s.refuses("POST network/floatingips", floating, "409 FloatingIPPortAlreadyAssociated").await;
    s.refuses("POST network/floatingips", json!({"floatingip": {"floating_network_id": "$public", "floating_ip_address": "198.18.9.9"}}), "403").await;
    s.gives("PUT network/floatingips/$floating", json!({"floatingip": {"description": "kept"}}), json!({"port_id": "$port"})).await;
    s.refuses("PUT network/routers/$router/remove_router_interface", by_subnet.clone(), "409 RouterInterfaceInUseByFloatingIP").await;
    s.refuses("PUT network/routers/$router", json!({"router": {"external_gateway_info": null}}), "409 RouterExternalGatewayInUseByFloatingIp").await;
    s.remove(&["network/ports/$port"]).await;
    s.reads("GET network/floatingips/$floating", json!({"port_id": null, "router_id": null})).await;
    s.call("PUT network/routers/$router/remove_router_interface", by_subnet.clone()).await;
    s.refuses("PUT network/routers/$router/remove_router_interface", by_subnet, "404 RouterInterfaceNotFoundForSubnet").await;

    // Removing an interface deletes its port, even one of the user's.
    s.make("own", "POST network/ports", port(json!({}))).await;
    s.call("PUT network/routers/$router/add_router_interface", json!({"port_id": "$own"})).await;
    s.call("PUT network/routers/$router/remove_router_interface", json!({"port_id": "$own"})).await;
    s.refuses("GET network/ports/$own", Value::Null, "404 PortNotFound").await;
    s.remove(&["network/floatingips/$floating", "network/routers/$router", "network/networks/$net"]).await;
}

#[rustfmt::skip]
pub async fn firewall(s: &mut Script) {
    let rule = |mut fields: Value| {
        fields["security_group_id"] = json!("$group");
        fields["direction"] = json!(fields["direction"].as_str().unwrap_or("ingress"));
        json!({"security_group_rule": fields})
    };
    let add = "POST network/security-group-rules";
    s.refuses("POST network/security-groups", json!({"security_group": {"name": "default"}}), "409").await;
    for name in ["group", "other"] {
        s.make(name, "POST network/security-groups", json!({"security_group": {"name": "web"}})).await;
    }
    let egress = json!([{"direction": "egress", "ethertype": "IPv4", "protocol": null}, {"direction": "egress", "ethertype": "IPv6"}]);
    s.reads("GET network/security-groups/$group", json!({"stateful": true, "security_group_rules": egress})).await;
    s.refuses(add, rule(json!({"direction": "egress", "remote_ip_prefix": "0.0.0.0/0"})), "409 SecurityGroupRuleExists").await;
    s.gives(add, rule(json!({"protocol": "TCP", "port_range_min": 1, "port_range_max": 65535})), json!({"protocol": "tcp", "port_range_min": null})).await;
    s.refuses(add, rule(json!({"protocol": "6", "description": "another"})), "409 SecurityGroupRuleExists").await;
    s.gives(add, rule(json!({"protocol": "icmp", "ethertype": "IPv6"})), json!({"protocol": "ipv6-icmp"})).await;
    s.gives(add, rule(json!({"protocol": "icmp", "port_range_min": 0, "remote_ip_prefix": "10.0.0.9"})), json!({"port_range_min": 0, "remote_ip_prefix": "10.0.0.9/32"})).await;
    s.refuses(add, rule(json!({"port_range_min": 22, "port_range_max": 22})), "400 SecurityGroupProtocolRequiredWithPorts").await;
    s.refuses(add, rule(json!({"protocol": "udp", "port_range_min": 53})), "400 SecurityGroupInvalidPortRange").await;
    s.refuses(add, rule(json!({"remote_ip_prefix": "::/0"})), "400 SecurityGroupRuleParameterConflict").await;
    s.make("peer", add, rule(json!({"remote_group_id": "$other"}))).await;
    s.make("offices", "POST network/address-groups", json!({"address_group": {"name": "offices", "addresses": ["192.0.2.0/24"]}})).await;
    // It is no duplicate of the rule for all of TCP from anywhere.
    s.gives(add, rule(json!({"protocol": "tcp", "remote_address_group_id": "$offices"})), json!({"remote_address_group_id": "$offices", "remote_ip_prefix": null})).await;
    s.refuses(add, rule(json!({"remote_address_group_id": "$offices", "remote_group_id": "$other"})), "400 SecurityGroupMultipleRemoteEntites").await;
    s.refuses("DELETE network/address-groups/$offices", Value::Null, "409 AddressGroupInUse").await;
    let mixed = json!([{"security_group_id": "$group", "direction": "ingress"}, {"security_group_id": "$other", "direction": "ingress"}]);
    s.refuses(add, json!({"security_group_rules": mixed}), "400 SecurityGroupNotSingleGroupRules").await;

    s.make_network().await;
    s.make("port", "POST network/ports", port(json!({"security_groups": ["$group"]}))).await;
    s.reads("GET network/ports?security_groups=$group", json!([{"id": "$port"}])).await;
    s.refuses("DELETE network/security-groups/$group", Value::Null, "409 SecurityGroupInUse").await;
    s.remove(&["network/security-groups/$other"]).await;
    s.refuses("GET network/security-group-rules/$peer", Value::Null, "404 SecurityGroupRuleNotFound").await;
    s.remove(&["network/ports/$port", "network/security-groups/$group", "network/address-groups/$offices", "network/networks/$net"]).await;
}

#[rustfmt::skip]
pub async fn tags(s: &mut Script) {
    s.reads("GET network/extensions/standard-attr-tag", json!({"alias": "standard-attr-tag"})).await;
    s.refuses("GET network/extensions/tag-creation", Value::Null, "404").await;
    s.refuses("GET network/extensions/tag-ports-during-bulk-creation", Value::Null, "404").await;
    s.make_network().await;
    // A port's request may have tags, but they take effect only with that last extension.
    s.make("port", "POST network/ports", port(json!({"tags": ["a"]}))).await;
    s.reads("GET network/ports/$port", json!({"tags": []})).await;
    s.call("PUT network/ports/$port/tags", json!({"tags": ["a"]})).await;
    s.call("PUT network/ports/$port/tags/b", Value::Null).await;
    s.reads("GET network/ports?tags=a,b", json!([{"id": "$port", "tags": ["a", "b"]}])).await;
    s.reads("GET network/ports?tags=a,c", json!([])).await;
    s.reads("GET network/ports?tags-any=a,c", json!([{"id": "$port"}])).await;
    s.reads("GET network/networks?tags=a", json!([])).await;
    s.remove(&["network/ports/$port", "network/networks/$net"]).await;
}
