//! Octavia's load balancers, and all that belongs to one.

use super::attribute::{ADMIN_STATE, DESCRIPTION, NAME, TAGS, reference};
use super::{Attribute as A, Claim, Collection, Home, Kind, MarkerPlace, Service, Shape, Spec, States};

const fn collection(path: &'static str, one: &'static str, many: &'static str) -> Collection {
    Collection {
        // Members, monitors and rules have no description.
        marker: Some(MarkerPlace::Tags),
        states: Some(States { field: "provisioning_status", ready: &["ACTIVE"], failed: "ERROR" }),
        ..Collection::new(Service::LoadBalancer, path, one, many)
    }
}

/// Takes its address from `vip_subnet_id`, from `vip_network_id`, or else from the project's only network. A floating
/// address binds to its field `vip_port_id`.
pub(super) static LOAD_BALANCER: Spec = Spec {
    assigned: &["vip_address", "vip_subnet_id"],
    held_by: &[Kind::Listener, Kind::Pool],
    claims: |values| values.get("vip_address").iter().map(|address| Claim::new("address", address)).collect(),
    ..Spec::new(
        "load_balancer",
        Home::Collection(&Collection {
            quota: Some("loadBalancers"),
            ..collection("lbaas/loadbalancers", "loadbalancer", "loadbalancers")
        }),
        &[
            NAME,
            DESCRIPTION,
            ADMIN_STATE,
            TAGS,
            A::fixed("vip_subnet_id", reference(Kind::Subnet)),
            A::fixed("vip_network_id", reference(Kind::Network)),
            A::fixed("vip_address", Shape::Address),
            // The cloud may report a provider under another of its names.
            A::fixed("provider", Shape::Text).unreadable(),
            // A name or an id.
            A::fixed("flavor", Shape::Text).unreadable(),
            A::fixed("availability_zone", Shape::Text),
        ],
    )
};

const LISTENED: &[&str] = &["TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "UDP", "SCTP", "PROMETHEUS"];

pub(super) static LISTENER: Spec = Spec {
    held_by: &[Kind::Pool, Kind::L7Policy],
    claims: |values| {
        let protocol = values.get("protocol").and_then(|protocol| protocol.as_str());
        let transport = protocol.filter(|protocol| ["UDP", "SCTP"].contains(protocol)).unwrap_or("TCP");
        Claim::on(transport, values, &["loadbalancer_id", "protocol_port"])
    },
    ..Spec::new(
        "listener",
        Home::Collection(&Collection {
            quota: Some("listeners"),
            locks: &["loadbalancer_id"],
            listed_parents: &[("loadbalancer_id", "loadbalancers")],
            ..collection("lbaas/listeners", "listener", "listeners")
        }),
        &[
            NAME,
            DESCRIPTION,
            ADMIN_STATE,
            TAGS,
            A::fixed("loadbalancer_id", reference(Kind::LoadBalancer)).required(),
            A::fixed("protocol", Shape::OneOf(LISTENED)).required(),
            A::fixed("protocol_port", Shape::Integer).required(),
            A::in_place("default_pool_id", reference(Kind::Pool)).cleared_to("null"),
            A::in_place("connection_limit", Shape::Integer).cleared_to("-1"),
            A::in_place("allowed_cidrs", Shape::Set(&Shape::Cidr)).cleared_to("[]"),
            A::in_place("default_tls_container_ref", Shape::Text).cleared_to("null"),
            A::in_place("sni_container_refs", Shape::Set(&Shape::Text)).cleared_to("[]"),
        ],
    )
};

const PERSISTENCE: Shape = Shape::Record(&[
    A::in_place("type", Shape::OneOf(&["SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"])).required(),
    A::in_place("cookie_name", Shape::Text),
]);
const ALGORITHMS: &[&str] = &["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"];
const BALANCED: &[&str] = &["TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2", "UDP", "SCTP"];

/// The default pool of `listener_id`, or a pool of `loadbalancer_id` that listeners and policies can name.
pub(super) static POOL: Spec = Spec {
    held_by: &[Kind::PoolMember, Kind::HealthMonitor, Kind::L7Policy],
    claims: |values| Claim::on("default pool", values, &["listener_id"]),
    ..Spec::new(
        "pool",
        Home::Collection(&Collection {
            quota: Some("pools"),
            locks: &["loadbalancer_id", "listener_id"],
            listed_parents: &[("loadbalancer_id", "loadbalancers")],
            ..collection("lbaas/pools", "pool", "pools")
        }),
        &[
            NAME,
            DESCRIPTION,
            ADMIN_STATE,
            TAGS,
            A::fixed("listener_id", reference(Kind::Listener)),
            A::fixed("loadbalancer_id", reference(Kind::LoadBalancer)),
            A::fixed("protocol", Shape::OneOf(BALANCED)).required(),
            A::in_place("lb_algorithm", Shape::OneOf(ALGORITHMS)).required(),
            A::in_place("session_persistence", PERSISTENCE).cleared_to("null"),
            A::in_place("tls_enabled", Shape::Flag).cleared_to("false"),
        ],
    )
};

/// The address comes last, as it may have colons of its own.
const MEMBER_KEY: &[&str] = &["pool_id", "protocol_port", "address"];

/// Known by its address and port, so that a machine's successor at the same address takes its place in the pool.
pub(super) static POOL_MEMBER: Spec = Spec {
    claims: |values| Claim::on("member", values, MEMBER_KEY),
    ..Spec::new(
        "pool_member",
        Home::Collection(&Collection {
            key: MEMBER_KEY,
            marker: None,
            named_by: None,
            quota: Some("poolMembers"),
            locks: &["pool_id"],
            ..collection("lbaas/pools/{pool_id}/members", "member", "members")
        }),
        &[
            NAME,
            ADMIN_STATE,
            TAGS,
            A::fixed("pool_id", reference(Kind::Pool)).required(),
            A::fixed("address", Shape::Address).required(),
            A::fixed("protocol_port", Shape::Integer).required(),
            A::fixed("subnet_id", reference(Kind::Subnet)),
            A::in_place("weight", Shape::Integer).cleared_to("1"),
            A::in_place("monitor_address", Shape::Address).cleared_to("null"),
            A::in_place("monitor_port", Shape::Integer).cleared_to("null"),
        ],
    )
};

const PROBES: &[&str] = &["PING", "TCP", "HTTP", "HTTPS", "TLS-HELLO", "UDP-CONNECT", "SCTP"];

pub(super) static HEALTH_MONITOR: Spec = Spec {
    claims: |values| Claim::on("monitor", values, &["pool_id"]),
    ..Spec::new(
        "health_monitor",
        Home::Collection(&Collection {
            quota: Some("healthMonitors"),
            locks: &["pool_id"],
            listed_parents: &[("pool_id", "pools")],
            ..collection("lbaas/healthmonitors", "healthmonitor", "healthmonitors")
        }),
        &[
            NAME,
            ADMIN_STATE,
            TAGS,
            A::fixed("pool_id", reference(Kind::Pool)).required(),
            A::fixed("type", Shape::OneOf(PROBES)).required(),
            A::in_place("delay", Shape::Integer).required(),
            A::in_place("timeout", Shape::Integer).required(),
            A::in_place("max_retries", Shape::Integer).required(),
            A::in_place("max_retries_down", Shape::Integer).cleared_to("3"),
            A::in_place("http_method", Shape::Text).cleared_to("\"GET\""),
            A::in_place("url_path", Shape::Text).cleared_to("\"/\""),
            A::in_place("expected_codes", Shape::Text).cleared_to("\"200\""),
        ],
    )
};

pub(super) static L7_POLICY: Spec = Spec {
    held_by: &[Kind::L7Rule],
    ..Spec::new(
        "l7_policy",
        Home::Collection(&Collection {
            locks: &["listener_id"],
            ..collection("lbaas/l7policies", "l7policy", "l7policies")
        }),
        &[
            NAME,
            DESCRIPTION,
            ADMIN_STATE,
            TAGS,
            A::fixed("listener_id", reference(Kind::Listener)).required(),
            A::in_place("action", Shape::OneOf(&["REJECT", "REDIRECT_TO_POOL", "REDIRECT_TO_URL"])).required(),
            A::in_place("redirect_pool_id", reference(Kind::Pool)),
            A::in_place("redirect_url", Shape::Text),
            // Octavia renumbers the policies of a listener as others come and go.
            A::in_place("position", Shape::Integer).unreadable(),
        ],
    )
};

const COMPARISONS: &[&str] = &["REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO"];

pub(super) static L7_RULE: Spec = Spec::new(
    "l7_rule",
    Home::Collection(&Collection {
        named_by: None,
        locks: &["l7policy_id"],
        ..collection("lbaas/l7policies/{l7policy_id}/rules", "rule", "rules")
    }),
    &[
        ADMIN_STATE,
        TAGS,
        A::fixed("l7policy_id", reference(Kind::L7Policy)).required(),
        A::in_place("type", Shape::OneOf(&["HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE"])).required(),
        A::in_place("compare_type", Shape::OneOf(COMPARISONS)).required(),
        A::in_place("key", Shape::Text).cleared_to("null"),
        A::in_place("value", Shape::Text).required(),
        A::in_place("invert", Shape::Flag).cleared_to("false"),
    ],
);
