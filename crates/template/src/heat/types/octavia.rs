//! Octavia's load balancers. The registry also knows them by their names under `OS::Neutron::LBaaS`.

use topology::Kind;

use super::ResourceType;
use super::network::{ADMIN_STATE, NAME, TAGS};
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::schema::{Property, flag, integer, list, map, missing, text};

const DESCRIPTION: Property = text("description").kept();
const POOL: Property = text("pool").required().to("pool_id");
const PORT: Property = integer("protocol_port").required().between(1, 65535).kept();
const TENANT: Property = missing("tenant_id");

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        fields: &["vip_address", "vip_port_id", "vip_subnet_id", "flavor_id", "pools"],
        ..ResourceType::new(
            "OS::Octavia::LoadBalancer",
            Kind::LoadBalancer,
            &[
                text("vip_subnet").required().to("vip_subnet_id"),
                text("vip_address").format("ip_addr").kept(),
                text("provider").kept(),
                text("flavor").kept(),
                text("availability_zone").kept(),
                NAME,
                DESCRIPTION,
                ADMIN_STATE,
                TENANT,
            ],
        )
    },
    ResourceType {
        fields: &["loadbalancers", "default_pool_id"],
        ..ResourceType::new(
            "OS::Octavia::Listener",
            Kind::Listener,
            &[
                text("loadbalancer").required().to("loadbalancer_id"),
                text("protocol").required().kept(),
                PORT,
                text("default_pool").to("default_pool_id"),
                integer("connection_limit").at_least(-1).kept(),
                list("allowed_cidrs").kept(),
                text("default_tls_container_ref").kept(),
                list("sni_container_refs").kept(),
                NAME,
                DESCRIPTION,
                ADMIN_STATE,
                TENANT,
            ],
        )
    },
    ResourceType {
        fields: &["healthmonitor_id", "listeners", "members"],
        lower: pool,
        ..ResourceType::new(
            "OS::Octavia::Pool",
            Kind::Pool,
            &[
                text("listener").to("listener_id"),
                text("loadbalancer").to("loadbalancer_id"),
                text("protocol").required().kept(),
                text("lb_algorithm").required().kept(),
                map("session_persistence").of(&[text("type").required().kept(), text("cookie_name").kept()]).kept(),
                flag("tls_enabled").kept(),
                NAME,
                DESCRIPTION,
                ADMIN_STATE,
            ],
        )
    },
    ResourceType {
        reference: "cloud_id",
        fields: &["address", "pool_id"],
        ..ResourceType::new(
            "OS::Octavia::PoolMember",
            Kind::PoolMember,
            &[
                POOL,
                text("address").required().format("ip_addr").kept(),
                PORT,
                text("subnet").to("subnet_id"),
                integer("weight").between(0, 256).kept(),
                text("monitor_address").format("ip_addr").kept(),
                integer("monitor_port").between(1, 65535).kept(),
                ADMIN_STATE,
                TAGS,
            ],
        )
    },
    ResourceType {
        fields: &["pools"],
        lower: monitor,
        ..ResourceType::new(
            "OS::Octavia::HealthMonitor",
            Kind::HealthMonitor,
            &[
                POOL,
                text("type").required().kept(),
                integer("delay").required().at_least(0).kept(),
                integer("timeout").required().at_least(0).kept(),
                integer("max_retries").required().between(1, 10).kept(),
                integer("max_retries_down").between(1, 10).kept(),
                text("http_method")
                    .one_of(&["GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH"])
                    .kept(),
                text("url_path").kept(),
                text("expected_codes").kept(),
                ADMIN_STATE,
                TENANT,
            ],
        )
    },
    ResourceType {
        fields: &["rules"],
        lower: policy,
        ..ResourceType::new(
            "OS::Octavia::L7Policy",
            Kind::L7Policy,
            &[
                text("listener").required().to("listener_id"),
                text("action").required().kept(),
                text("redirect_pool").to("redirect_pool_id"),
                text("redirect_url").kept(),
                integer("position").at_least(1).kept(),
                NAME,
                DESCRIPTION,
                ADMIN_STATE,
            ],
        )
    },
    ResourceType {
        lower: rule,
        ..ResourceType::new(
            "OS::Octavia::L7Rule",
            Kind::L7Rule,
            &[
                text("l7policy").required().to("l7policy_id"),
                text("type").required().kept(),
                text("compare_type").required().kept(),
                text("key").kept(),
                text("value").required().kept(),
                flag("invert").kept(),
                ADMIN_STATE,
            ],
        )
    },
];

/// Whether a property is known to be one of these words.
fn is_among(declared: &Declared, name: &str, words: &[&str]) -> Option<bool> {
    let value = declared.properties.value(name).constant()?;
    Some(words.iter().any(|word| value.as_str().is_some_and(|value| value.eq_ignore_ascii_case(word))))
}

fn pool(declared: &Declared) -> Exports {
    declared.at_least_one(&declared.properties, &["listener", "loadbalancer"]);
    if let Some(persistence) = declared.properties.records("session_persistence").first() {
        let needs_name = persistence.value("type").constant().map(|kind| kind == "APP_COOKIE");
        if needs_name == Some(true) && !persistence.has("cookie_name")
            || needs_name == Some(false) && persistence.surely_has("cookie_name")
        {
            declared.error(&persistence.at, "`cookie_name` goes with the type APP_COOKIE, and with no other");
        }
    }
    declared.add(declared.resource())
}

fn monitor(declared: &Declared) -> Exports {
    let mut monitor = declared.resource();
    if is_among(declared, "type", &["HTTP", "HTTPS"]) == Some(false) {
        for name in ["http_method", "url_path", "expected_codes"] {
            if monitor.attributes.remove(name).is_some() {
                declared
                    .warning(declared.properties.place(name), format!("`{name}` is ignored: the check is not by HTTP"));
            }
        }
    }
    declared.add(monitor)
}

fn policy(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    for (action, name) in [("REDIRECT_TO_POOL", "redirect_pool"), ("REDIRECT_TO_URL", "redirect_url")] {
        let is_needed = is_among(declared, "action", &[action]);
        if is_needed == Some(true) && !properties.has(name) || is_needed == Some(false) && properties.surely_has(name) {
            declared
                .error(properties.place(name), format!("`{name}` goes with the action {action}, and with no other"));
        }
    }
    declared.add(declared.resource())
}

fn rule(declared: &Declared) -> Exports {
    if is_among(declared, "type", &["HEADER", "COOKIE"]) == Some(true) {
        declared.at_least_one(&declared.properties, &["key"]);
    }
    declared.add(declared.resource())
}
