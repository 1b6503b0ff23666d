//! Nova's key pairs and server groups, and its retired spellings of floating addresses.

use topology::{Expr, Kind};

use super::ResourceType;
use super::routing::ONLY_EXTERNAL;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::schema::{flag, list, map, missing, number, text};

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        fields: &["public_key"],
        lower: key_pair,
        ..ResourceType::new(
            "OS::Nova::KeyPair",
            Kind::KeyPair,
            &[
                text("name")
                    .required()
                    .which_is("1 to 255 characters", |text| (1..=255).contains(&text.chars().count()))
                    .kept(),
                text("public_key").kept(),
                flag("save_private_key"),
                text("type").one_of(&["ssh"]),
                missing("user"),
            ],
        )
    },
    ResourceType {
        lower: server_group,
        ..ResourceType::new(
            "OS::Nova::ServerGroup",
            Kind::ServerGroup,
            &[
                text("name").kept(),
                list("policies").or("[\"anti-affinity\"]").one_of(&[
                    "anti-affinity",
                    "affinity",
                    "soft-anti-affinity",
                    "soft-affinity",
                ]),
                map("rules").of(&[number("max_server_per_host").kept()]).kept(),
            ],
        )
    },
    ResourceType {
        renamed: &[("ip", "floating_ip_address"), ("pool", "floating_network_id")],
        lower: |declared| {
            declared.add(
                declared
                    .resource()
                    .with("floating_network_id", declared.properties.get("pool").unwrap_or(ONLY_EXTERNAL.into())),
            )
        },
        ..ResourceType::new("OS::Nova::FloatingIP", Kind::FloatingIp, &[text("pool")])
    },
    ResourceType::new(
        "OS::Nova::FloatingIPAssociation",
        Kind::FloatingIpAssociation,
        &[text("server_id").required().kept(), text("floating_ip").required().to("floatingip_id")],
    ),
];

fn key_pair(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let is_saved = declared.is(properties, "save_private_key", true) && !properties.has("public_key");
    declared
        .add(declared.resource())
        .with("private_key", if is_saved { Expr::attribute(&declared.path, "private_key") } else { "".into() })
}

fn server_group(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let policies = declared.items(properties, "policies");
    if policies.len() != 1 && properties.value("policies") != Expr::Unknown {
        declared.error(properties.place("policies"), "Nova takes exactly one policy");
    }
    declared.add(declared.resource().with("policy", policies.into_iter().next().unwrap_or(Expr::Unknown)))
}
