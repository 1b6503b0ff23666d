//! Octavia, Designate, Swift, Manila, Barbican, and Neutron's trunks.

use serde_json::{Value, json};

use super::Script;

async fn unlocked(s: &mut Script) {
    s.until("GET balancer/lbaas/loadbalancers/$balancer", json!({"provisioning_status": "ACTIVE"})).await;
}

#[rustfmt::skip]
pub async fn octavia(s: &mut Script) {
    s.make_network().await;
    s.refuses("POST balancer/lbaas/loadbalancers", json!({"loadbalancer": {"name": "nowhere"}}), "400").await;
    s.make("balancer", "POST balancer/lbaas/loadbalancers", json!({"loadbalancer": {"vip_network_id": "$net", "tags": ["mark"]}})).await;
    unlocked(s).await;
    s.reads("GET balancer/lbaas/loadbalancers", json!([{"vip_subnet_id": "$subnet", "vip_port_id": "*", "vip_address": "*", "tags": ["mark"]}])).await;
    let listener = json!({"listener": {"loadbalancer_id": "$balancer", "protocol": "HTTP", "protocol_port": 80}});
    s.make("listener", "POST balancer/lbaas/listeners", listener.clone()).await;
    unlocked(s).await;
    s.refuses("POST balancer/lbaas/listeners", listener, "409").await;
    let pool = json!({"pool": {"listener_id": "$listener", "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}});
    s.make("pool", "POST balancer/lbaas/pools", pool.clone()).await;
    unlocked(s).await;
    s.refuses("POST balancer/lbaas/pools", pool, "409").await;
    s.reads("GET balancer/lbaas/listeners/$listener", json!({"default_pool_id": "$pool", "loadbalancers": [{"id": "$balancer"}], "connection_limit": -1})).await;
    s.reads("GET balancer/lbaas/pools/$pool", json!({"listeners": [{"id": "$listener"}], "listener_id": null})).await;

    let (members, member) = ("balancer/lbaas/pools/$pool/members", |host: u8| json!({"address": format!("10.1.0.{host}"), "protocol_port": 80}));
    for (query, hosts, left) in [("", [101, 102], vec![101, 102]), ("?additive_only=true", [102, 103], vec![101, 102, 103]), ("", [103, 104], vec![103, 104])] {
        s.call(&format!("PUT {members}{query}"), json!({"members": hosts.map(member)})).await;
        unlocked(s).await;
        s.reads(&format!("GET {members}"), left.into_iter().map(member).collect()).await;
    }
    s.refuses(&format!("POST {members}"), json!({"member": member(104)}), "409").await;
    let monitor = json!({"healthmonitor": {"pool_id": "$pool", "type": "HTTP", "delay": 5, "timeout": 3, "max_retries": 2}});
    s.gives("POST balancer/lbaas/healthmonitors", monitor.clone(), json!({"pools": [{"id": "$pool"}], "url_path": "/", "max_retries_down": 3})).await;
    unlocked(s).await;
    s.refuses("POST balancer/lbaas/healthmonitors", monitor, "409").await;
    s.refuses("DELETE balancer/lbaas/loadbalancers/$balancer", Value::Null, "400").await;
    // A pool takes its members and its monitor with it.
    for target in ["balancer/lbaas/pools/$pool", "balancer/lbaas/listeners/$listener"] {
        s.remove(&[target]).await;
        unlocked(s).await;
    }
    s.remove(&["balancer/lbaas/loadbalancers/$balancer", "network/networks/$net"]).await;
}

#[rustfmt::skip]
pub async fn designate(s: &mut Script) {
    let (zone, active) = (json!({"name": "example.org.", "email": "dns@example.org"}), json!({"status": "ACTIVE"}));
    s.refuses("POST dns/zones", json!({"name": "example.org", "email": "dns@example.org"}), "400").await;
    s.make("zone", "POST dns/zones", zone.clone()).await;
    s.until("GET dns/zones/$zone", json!({"status": "ACTIVE", "ttl": 3600, "type": "PRIMARY"})).await;
    s.refuses("POST dns/zones", zone, "409").await;
    let (create, record) = ("POST dns/zones/$zone/recordsets", |name: &str| json!({"name": name, "type": "A", "records": ["10.1.0.1"]}));
    s.refuses(create, record("www.example.net."), "400").await;
    s.make("www", create, record("www.example.org.")).await;
    s.until("GET dns/zones/$zone/recordsets/$www", active).await;
    s.refuses(create, record("www.example.org."), "409").await;
    s.refuses(create, json!({"name": "www.example.org.", "type": "CNAME", "records": ["example.net."]}), "400").await;
    s.gives("PUT dns/zones/$zone/recordsets/$www", json!({"ttl": 60}), json!({"ttl": 60, "records": ["10.1.0.1"]})).await;
    s.reads("GET dns/recordsets?type=A", json!({"recordsets": [{"id": "$www", "zone_id": "$zone"}]})).await;
    s.remove(&["dns/zones/$zone"]).await;
}

#[rustfmt::skip]
pub async fn swift(s: &mut Script) {
    s.reads("HEAD objects/logs", json!(false)).await;
    s.refuses("PUT objects/logs/today", json!({}), "404").await;
    for path in ["logs", "logs", "logs/today"] {
        s.call(&format!("PUT objects/{path}"), json!({})).await;
    }
    s.reads("GET objects/logs?format=json", json!([{"name": "today"}])).await;
    s.reads("GET objects/logs?format=json&marker=today", json!([])).await;
    s.refuses("DELETE objects/logs", Value::Null, "409").await;
    s.call("DELETE objects/logs/today", Value::Null).await;
    s.remove(&["objects/logs"]).await;
}

#[rustfmt::skip]
pub async fn manila(s: &mut Script) {
    s.make("files", "POST share/shares", json!({"share": {"share_proto": "NFS", "size": 1, "metadata": {"mark": "m"}}})).await;
    s.until("GET share/shares/$files", json!({"status": "available", "is_public": false})).await;
    s.gives("PUT share/shares/$files", json!({"share": {"display_name": "files"}}), json!({"name": "files", "metadata": {"mark": "m"}})).await;
    let (act, allow) = ("POST share/shares/$files/action", json!({"allow_access": {"access_type": "ip", "access_to": "10.1.0.0/24"}}));
    s.refuses(act, json!({"extend": {"new_size": 1}}), "400").await;
    s.gives(act, allow.clone(), json!({"access_level": "rw"})).await;
    s.until("GET share/share-access-rules?share_id=$files", json!([{"state": "active"}])).await;
    s.refuses(act, allow, "400").await;
    s.call(act, json!({"extend": {"new_size": 2}})).await;
    s.until("GET share/shares/$files", json!({"status": "available", "size": 2})).await;
    s.remove(&["share/shares/$files"]).await;
}

#[rustfmt::skip]
pub async fn barbican(s: &mut Script) {
    s.refuses("POST keys/secrets", json!({"payload": "untyped"}), "400").await;
    for name in ["one", "two"] {
        let url = s.call("POST keys/secrets", json!({"name": name, "payload": "hush", "payload_content_type": "text/plain"})).await;
        s.save(name, url.as_str().unwrap().rsplit('/').next().unwrap());
    }
    s.reads("GET keys/secrets/$one", json!({"name": "one", "secret_ref": "*", "id": null, "payload": null, "secret_type": "opaque"})).await;
    s.reads("GET keys/secrets?limit=1", json!({"secrets": [{"name": "*"}], "total": 2, "next": "*"})).await;
    s.remove(&["keys/secrets/$one", "keys/secrets/$two"]).await;
}

#[rustfmt::skip]
pub async fn trunks(s: &mut Script) {
    s.make_network().await;
    for name in ["parent", "child"] {
        s.make(name, "POST network/ports", json!({"port": {"network_id": "$net"}})).await;
    }
    let child = json!({"port_id": "$child", "segmentation_type": "vlan", "segmentation_id": 7});
    s.make("trunk", "POST network/trunks", json!({"trunk": {"port_id": "$parent"}})).await;
    s.refuses("POST network/trunks", json!({"trunk": {"port_id": "$parent"}}), "409").await;
    s.gives("PUT network/trunks/$trunk/add_subports", json!({"sub_ports": [child]}), json!({"sub_ports": [child]})).await;
    s.refuses("DELETE network/ports/$parent", Value::Null, "409").await;
    s.refuses("DELETE network/ports/$child", Value::Null, "409").await;
    s.remove(&["network/trunks/$trunk", "network/ports/$child", "network/ports/$parent", "network/networks/$net"]).await;
}
