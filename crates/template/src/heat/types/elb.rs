//! AWS's load balancer, as one of Octavia's with a listener, a pool and a monitor for each of its listeners.

use topology::{Expr, Kind, Path, Resource};

use super::ResourceType;
use crate::expression::is_unknown;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Fields, integer, list, map, missing, text, unimplemented};

/// A pool, and the port on which its members listen.
#[derive(Clone)]
pub(super) struct Backend {
    pool: Path,
    port: Expr,
}

pub(super) const TYPES: &[ResourceType] = &[ResourceType {
    renamed: &[("DNSName", "vip_address")],
    unavailable: &[
        "CanonicalHostedZoneName",
        "CanonicalHostedZoneNameID",
        "SourceSecurityGroup.GroupName",
        "SourceSecurityGroup.OwnerAlias",
    ],
    makes: "load balancer, with its listeners, pools and monitors",
    lower: balancer,
    ..ResourceType::new(
        "AWS::ElasticLoadBalancing::LoadBalancer",
        Kind::LoadBalancer,
        &[
            list("AvailabilityZones").ignored("Octavia places the balancer"),
            list("Listeners").required().of(&[
                integer("LoadBalancerPort").required().between(1, 65535),
                integer("InstancePort").required().between(1, 65535),
                text("Protocol").required().one_of(&["TCP", "HTTP"]),
                unimplemented("SSLCertificateId"),
                unimplemented("PolicyNames"),
            ]),
            map("HealthCheck").of(&[
                text("Target").required(),
                integer("Interval").required().at_least(1),
                integer("Timeout").required().at_least(1),
                integer("HealthyThreshold").required().between(1, 10),
                integer("UnhealthyThreshold").required().between(1, 10),
            ]),
            list("Instances"),
            list("Subnets"),
            missing("SecurityGroups"),
            unimplemented("AppCookieStickinessPolicy"),
            unimplemented("LBCookieStickinessPolicy"),
        ],
    )
}];

/// The monitor for a check, and the port that it tries.
fn monitor(declared: &Declared, check: &Fields) -> Option<(Resource, i64)> {
    let target = declared.known(check, "Target")?;
    let parsed = target.as_str().and_then(|target| {
        let (protocol, rest) = target.split_once(':')?;
        let (port, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let probes = [("HTTP", "HTTP"), ("HTTPS", "HTTPS"), ("TCP", "TCP"), ("SSL", "TLS-HELLO")];
        let (_, probe) = probes.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(protocol))?;
        Some((probe, port.parse::<u16>().ok()?, path))
    });
    let Some((probe, port, path)) = parsed else {
        declared.error(check.place("Target"), "`Target` must be like `TCP:22` or `HTTP:80/health`");
        return None;
    };
    let copied = [
        ("delay", "Interval"),
        ("timeout", "Timeout"),
        ("max_retries", "HealthyThreshold"),
        ("max_retries_down", "UnhealthyThreshold"),
    ];
    let monitor = Resource::new(Kind::HealthMonitor).with("type", probe);
    let monitor = copied.into_iter().fold(monitor, |monitor, (to, from)| monitor.with(to, check.value(from)));
    let has_path = probe.starts_with("HTTP") && !path.is_empty();
    Some((if has_path { monitor.with("url_path", path) } else { monitor }, port.into()))
}

fn balancer(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let mut balancer = declared.resource();
    match &declared.items(properties, "Subnets")[..] {
        [] => {}
        [subnet] => balancer = balancer.with("vip_subnet_id", subnet.clone()),
        _ => declared.error(properties.place("Subnets"), "`Subnets` can name only one subnet"),
    }
    let mut exports = Exports { reference: declared.physical_name(), ..declared.add(balancer) };
    let check = properties.records("HealthCheck").first().and_then(|check| monitor(declared, check));
    let mut backends = Vec::new();
    for listener in properties.records("Listeners") {
        let (protocol, port) = (listener.value("Protocol"), listener.value("InstancePort"));
        // Named by port, so that dropping one listener leaves the others alone.
        let Some(outer) = declared.known(listener, "LoadBalancerPort") else { continue };
        if exports.paths.contains(&format!("{}/pool{outer}", declared.path)) {
            declared.error(&listener.at, format!("two listeners have the port {outer}"));
        }
        let front =
            Resource::new(Kind::Listener).with("loadbalancer_id", declared.id()).with("protocol", protocol.clone());
        let front = declared.add_part(&format!("listener{outer}"), front.with("protocol_port", outer.clone()));
        let pool = Resource::new(Kind::Pool).with("listener_id", Expr::id_of(front)).with("protocol", protocol);
        let pool = declared.add_part(&format!("pool{outer}"), pool.with("lb_algorithm", "ROUND_ROBIN"));
        if let Some((monitor, checked)) = &check {
            if port.constant().is_some_and(|port| port != *checked) {
                declared
                    .warning(&listener.at, format!("its members are checked on `InstancePort`, and not on {checked}"));
            }
            exports.paths.push(
                declared.add_part(&format!("monitor{outer}"), monitor.clone().with("pool_id", Expr::id_of(&pool))),
            );
        }
        exports.paths.push(pool.clone());
        backends.push(Backend { pool, port });
    }
    for instance in declared.items(properties, "Instances").iter().filter(|instance| !is_unknown(instance)) {
        match partial::pointee(instance) {
            Some(server) => exports.paths.extend(join(declared, &backends, server, &server.replace('/', "-"))),
            None => declared.error(properties.place("Instances"), "each of `Instances` must refer to an instance"),
        }
    }
    if let Some(name) = partial::text(&exports.reference) {
        declared.build.shared.borrow_mut().balancers.insert(name, backends);
    }
    exports
}

/// Adds a server to each pool, as parts that start with `part`.
fn join(declared: &Declared, backends: &[Backend], server: &str, part: &str) -> Vec<Path> {
    let add = |Backend { pool, port }: &Backend| {
        let member = Resource::new(Kind::PoolMember)
            .with("pool_id", Expr::id_of(pool))
            .with("address", Expr::attribute(server, "private_address"))
            .with("protocol_port", port.clone());
        declared.add_part(&format!("{part}/{}", pool.replace('/', "-")), member)
    };
    backends.iter().take_while(|_| !declared.build.is_exhausted()).map(add).collect()
}

/// Puts a group's servers behind its `LoadBalancerNames`, and gives the members' paths.
pub(super) fn balance(declared: &Declared, group: &Exports) -> Vec<Path> {
    const NAMES: &str = "LoadBalancerNames";
    let mut backends = Vec::new();
    for name in declared.items(&declared.properties, NAMES).iter().filter(|name| !is_unknown(name)) {
        match partial::text(name).and_then(|name| declared.build.shared.borrow().balancers.get(&name).cloned()) {
            Some(found) => backends.extend(found),
            None => declared
                .error(declared.properties.place(NAMES), format!("each of `{NAMES}` must refer to a load balancer")),
        }
    }
    let servers = group.members.values().filter_map(|member| partial::pointee(&member.reference));
    let inside = servers.filter_map(|server| Some((server, server.strip_prefix(&declared.path)?.strip_prefix('/')?)));
    inside.flat_map(|(server, part)| join(declared, &backends, server, part)).collect()
}
