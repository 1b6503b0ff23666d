//! Servers, their key pairs and their groups.

use super::attribute::{DESCRIPTION, NAME, TAGS, reference};
use super::{
    Attribute as A, Claim, Collection, Home, IdScope, Kind, MarkerPlace, Service, Shape, Spec, Target, Values, items,
};

/// Its id is its name. With no `public_key` the provisioner generates one, and the sensitive field `private_key`
/// holds the other half.
pub(super) static KEY_PAIR: Spec = Spec {
    read_once: Some("servers that exist keep the key that they booted with"),
    claims: |values| Claim::on("key pair", values, &["name"]),
    ..Spec::new(
        "key_pair",
        Home::Collection(&Collection {
            update: None,
            marker: Some(MarkerPlace::Name),
            key: &["name"],
            id_scope: IdScope::User,
            ..Collection::new(Service::Compute, "os-keypairs", "keypair", "keypairs")
        }),
        &[A::fixed("name", Shape::Text), A::fixed("public_key", Shape::Text)],
    )
};

pub(super) static SERVER_GROUP: Spec = Spec::new(
    "server_group",
    Home::Collection(&Collection {
        update: None,
        marker: Some(MarkerPlace::Name),
        ..Collection::new(Service::Compute, "os-server-groups", "server_group", "server_groups")
    }),
    &[
        A::fixed("name", Shape::Text),
        A::fixed("policy", Shape::OneOf(&["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]))
            .required(),
        A::fixed("rules", Shape::Map).cleared_to("{}"),
    ],
);

/// An entry of Nova's `block_device_mapping_v2`. A volume is a resource of its own, so that it carries a marker.
const BLOCK_DEVICE: Shape = Shape::Record(&[
    A::fixed("volume_id", reference(Kind::Volume)),
    // 0 for the disk to boot from.
    A::fixed("boot_index", Shape::Integer),
    A::fixed("device_name", Shape::Text),
    A::fixed("device_type", Shape::Text),
    A::fixed("disk_bus", Shape::Text),
    A::fixed("delete_on_termination", Shape::Flag),
    // With no `volume_id`: a blank local disk of this size and format (`swap`, `ext4`).
    A::fixed("volume_size", Shape::Integer),
    A::fixed("guest_format", Shape::Text),
]);

/// Beside Nova's own fields it has `private_address` (the first fixed one), `public_address` (a floating one, or
/// else the first fixed one), and Heat's `networks`, `addresses` and `first_address`.
pub(super) static SERVER: Spec = Spec {
    is_machine: true,
    derived: Some((&["private_address", "public_address", "networks", "addresses", "first_address"], "ports")),
    data: Some("its disks"),
    snapshots: true,
    held_by: &[Kind::VolumeAttachment],
    claims: server_claims,
    ..Spec::new(
        "server",
        Home::Collection(&Collection {
            details: "/detail",
            marker: Some(MarkerPlace::Metadata),
            ..Collection::new(Service::Compute, "servers", "server", "servers")
        }),
        &[
            NAME,
            DESCRIPTION,
            TAGS,
            A::in_place("metadata", Shape::Map).cleared_to("{}"),
            A::interrupts("flavor", Shape::Reference(Target::Flavor)).required(),
            // Absent when a block device boots.
            A::wipes("image", Shape::Reference(Target::Image)).unreadable(),
            // In the order of the interfaces at boot. With none, Nova picks the project's network.
            A::interrupts("ports", Shape::Set(&reference(Kind::Port))).cleared_to("[]"),
            // Only for a server without `ports`; otherwise the groups belong on the ports.
            A::in_place("security_groups", Shape::Set(&reference(Kind::SecurityGroup))).cleared_to("[\"default\"]"),
            A::fixed("key_name", reference(Kind::KeyPair)).unreadable(),
            // Plain text: the provisioner encodes it.
            A::fixed("user_data", Shape::Text).unreadable(),
            // Heat's resource metadata, which the provisioner adds to packaged user data.
            A::at_creation("boot_metadata", Shape::Map).unreadable(),
            A::fixed("availability_zone", Shape::Text).unreadable(),
            A::fixed("config_drive", Shape::Flag).unreadable(),
            A::fixed("disk_config", Shape::OneOf(&["AUTO", "MANUAL"])).unreadable(),
            // A server group goes under the key `group`, by id.
            A::fixed("scheduler_hints", Shape::Map).unreadable(),
            A::fixed("block_devices", Shape::List(&BLOCK_DEVICE)).unreadable(),
            A::in_place("admin_pass", Shape::Text).unreadable().secret(),
        ],
    )
};

fn server_claims(values: &Values) -> Vec<Claim> {
    let ports = items(values, "ports").iter().map(|port| Claim::new("port", port));
    let volumes = items(values, "block_devices").iter().filter_map(|device| device.get("volume_id"));
    ports.chain(volumes.map(|volume| Claim::new("volume", volume))).collect()
}
