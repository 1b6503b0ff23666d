//! Designate's zones, Manila's shares, Barbican's secrets and Glance's images.

use topology::{Expr, Kind};

use super::ResourceType;
use super::network::{NAME, TAGS};
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial::{self, NULL};
use crate::heat::schema::{Property, flag, integer, list, map, missing, text};

const DESCRIPTION: Property = text("description").kept();
const TTL: Property = integer("ttl").at_least(1).kept();
const PRIVATE_KEY: Property = text("private_key_ref");
const PASSPHRASE: Property = text("private_key_passphrase_ref");
/// What Glance keeps as further fields of an image.
const IMAGE_PROPERTIES: [&str; 5] = ["os_distro", "os_version", "architecture", "kernel_id", "ramdisk_id"];

const fn secret_container(
    name: &'static str,
    properties: &'static [Property],
    lower: fn(&Declared) -> Exports,
) -> ResourceType {
    let fields = &["status", "container_ref", "secret_refs", "consumers"];
    ResourceType {
        reference: "container_ref",
        fields,
        lower,
        ..ResourceType::new(name, Kind::SecretContainer, properties)
    }
}

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        fields: &["serial"],
        ..ResourceType::new(
            "OS::Designate::Zone",
            Kind::Zone,
            &[
                text("name").required().kept(),
                text("email").kept(),
                text("type").one_of(&["PRIMARY", "SECONDARY"]).kept(),
                list("primaries").formerly("masters").to("masters"),
                TTL,
                DESCRIPTION,
            ],
        )
    },
    ResourceType::new(
        "OS::Designate::RecordSet",
        Kind::RecordSet,
        &[
            text("zone").required().to("zone_id"),
            text("type").required().kept(),
            list("records").required().kept(),
            NAME,
            TTL,
            DESCRIPTION,
        ],
    ),
    ResourceType {
        fields: &[
            "availability_zone",
            "host",
            "export_locations",
            "share_server_id",
            "created_at",
            "status",
            "project_id",
        ],
        ..ResourceType::new(
            "OS::Manila::Share",
            Kind::Share,
            &[
                text("share_protocol").required().to("share_proto"),
                integer("size").required().at_least(1).kept(),
                text("share_type").kept(),
                text("share_network").to("share_network_id"),
                text("snapshot").to("snapshot_id"),
                map("metadata").kept(),
                flag("is_public").kept(),
                list("access_rules")
                    .or("[]")
                    .of(&[
                        text("access_type").required().kept(),
                        text("access_to").required().kept(),
                        text("access_level").or("\"rw\"").kept(),
                    ])
                    .kept(),
                NAME,
                DESCRIPTION,
            ],
        )
    },
    ResourceType {
        fields: &["segmentation_id", "cidr", "ip_version", "network_type"],
        ..ResourceType::new(
            "OS::Manila::ShareNetwork",
            Kind::ShareNetwork,
            &[
                text("neutron_network").to("neutron_net_id"),
                text("neutron_subnet").to("neutron_subnet_id"),
                NAME,
                DESCRIPTION,
                missing("nova_network"),
                missing("security_services"),
            ],
        )
    },
    ResourceType {
        reference: "secret_ref",
        fields: &["status"],
        lower: secret,
        ..ResourceType::new(
            "OS::Barbican::Secret",
            Kind::Secret,
            &[
                NAME,
                text("payload").kept(),
                text("payload_content_type").one_of(&["text/plain", "application/octet-stream"]).kept(),
                text("payload_content_encoding").one_of(&["base64"]).kept(),
                text("secret_type")
                    .one_of(&["symmetric", "public", "private", "certificate", "passphrase", "opaque"])
                    .kept(),
                text("algorithm").kept(),
                integer("bit_length").at_least(1).kept(),
                text("mode").kept(),
                text("expiration").kept(),
            ],
        )
    },
    secret_container(
        "OS::Barbican::GenericContainer",
        &[
            NAME,
            list("secrets")
                .of(&[text("name").required().kept(), text("ref").required().to("secret_ref")])
                .to("secret_refs"),
        ],
        |declared| declared.add(declared.resource().with("type", "generic")),
    ),
    secret_container(
        "OS::Barbican::CertificateContainer",
        &[NAME, text("certificate_ref"), PRIVATE_KEY, PASSPHRASE, text("intermediates_ref")],
        |declared| typed_container(declared, "certificate"),
    ),
    secret_container(
        "OS::Barbican::RSAContainer",
        &[NAME, text("public_key_ref"), PRIVATE_KEY, PASSPHRASE],
        |declared| typed_container(declared, "rsa"),
    ),
    ResourceType {
        lower: image,
        ..ResourceType::new(
            "OS::Glance::WebImage",
            Kind::Image,
            &[
                text("location").required().kept(),
                text("disk_format").required().kept(),
                text("container_format").required().kept(),
                integer("min_disk").at_least(0).kept(),
                integer("min_ram").at_least(0).kept(),
                flag("protected").kept(),
                text("visibility").or("\"private\"").kept(),
                map("extra_properties"),
                text(IMAGE_PROPERTIES[0]),
                text(IMAGE_PROPERTIES[1]),
                text(IMAGE_PROPERTIES[2]),
                text(IMAGE_PROPERTIES[3]),
                text(IMAGE_PROPERTIES[4]),
                NAME,
                TAGS,
                flag("active"),
                missing("id"),
                missing("owner"),
                missing("members"),
            ],
        )
    },
];

fn secret(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    if properties.surely_has("payload") {
        declared.at_least_one(properties, &["payload_content_type"]);
    }
    // The secret holds what the template gave it, so it is never fetched.
    let payload = match properties.get("payload") {
        Some(_) if properties.has("payload_content_encoding") => None,
        Some(payload) => Some(partial::hide(payload, true)),
        None => Some(NULL),
    };
    let mut secret = declared.resource();
    secret.attributes.entry("payload".into()).and_modify(|payload| *payload = partial::hide(payload.clone(), true));
    payload.into_iter().fold(declared.add(secret), |exports, payload| exports.with("decrypted_payload", payload))
}

/// A container whose properties `NAME_ref` are its secrets.
fn typed_container(declared: &Declared, kind: &str) -> Exports {
    let entries = declared.of.properties.iter().filter_map(|property| {
        let name = property.name.strip_suffix("_ref")?;
        Some(partial::map([("name", name.into()), ("secret_ref", declared.properties.get(property.name)?)]))
    });
    declared.add(declared.resource().with("type", kind).with("secret_refs", partial::list(entries)))
}

fn image(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    if declared.is(properties, "active", false) {
        declared.error(properties.place("active"), "`active: false` is not supported");
    }
    let extra = properties.get("extra_properties").and_then(|extra| partial::entries(&extra));
    if extra.is_none() {
        declared.known(properties, "extra_properties");
    }
    let named = IMAGE_PROPERTIES.iter().filter_map(|name| Some(((*name).to_owned(), properties.get(name)?)));
    let all: Vec<(String, Expr)> = extra.into_iter().flatten().chain(named).collect();
    declared.add(declared.resource().with("properties", partial::map(all)))
}
