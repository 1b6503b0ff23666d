//! Storage that many machines reach: Swift's containers, Manila's shares and Glance's images.

use super::attribute::{DESCRIPTION, NAME, TAGS, reference};
use super::{Attribute as A, Claim, Collection, Home, IdScope, Kind, MarkerPlace, Service, Shape, Spec, States};

/// Its id is its name. Its fields are `url`, `root_url`, `host`, `object_count`, `bytes_used` and `headers`.
pub(super) static CONTAINER: Spec = Spec {
    data: Some("its objects"),
    claims: |values| Claim::on("container", values, &["name"]),
    ..Spec::new(
        "container",
        Home::Collection(&Collection {
            key: &["name"],
            id_scope: IdScope::Project,
            marker: Some(MarkerPlace::Field),
            ..Collection::new(Service::ObjectStore, "", "", "")
        }),
        &[
            A::fixed("name", Shape::Text).required(),
            // Swift's access lists.
            A::in_place("read", Shape::Text).cleared_to("\"\""),
            A::in_place("write", Shape::Text).cleared_to("\"\""),
            A::in_place("metadata", Shape::Map).cleared_to("{}"),
            // Unless this is true, one that has objects is not deleted.
            A::in_place("purge", Shape::Flag).unreadable().cleared_to("false"),
        ],
    )
};

const ACCESS_RULE: Shape = Shape::Record(&[
    A::fixed("access_type", Shape::OneOf(&["ip", "user", "cert", "cephx"])).required(),
    A::fixed("access_to", Shape::Text).required(),
    A::fixed("access_level", Shape::OneOf(&["ro", "rw"])).required(),
]);

/// The field `export_locations` lists the paths to mount.
pub(super) static SHARE: Spec = Spec {
    data: Some("everything on it"),
    ..Spec::new(
        "share",
        Home::Collection(&Collection {
            details: "/detail",
            marker: Some(MarkerPlace::Metadata),
            // A share that could not be resized still serves.
            states: Some(States::new(
                &["available", "extending_error", "shrinking_error", "shrinking_possible_data_loss_error"],
                "error",
            )),
            ..Collection::new(Service::Share, "shares", "share", "shares")
        }),
        &[
            NAME,
            DESCRIPTION,
            A::fixed("share_proto", Shape::OneOf(&["NFS", "CIFS", "GLUSTERFS", "HDFS", "CEPHFS", "MAPRFS"])).required(),
            // GiB.
            A::in_place("size", Shape::Integer).required().grows_only(),
            A::in_place("metadata", Shape::Map).cleared_to("{}"),
            A::in_place("is_public", Shape::Flag).cleared_to("false"),
            A::in_place("access_rules", Shape::Set(&ACCESS_RULE)).cleared_to("[]"),
            A::fixed("share_type", Shape::Text).unreadable(),
            A::fixed("share_network_id", reference(Kind::ShareNetwork)),
            A::fixed("snapshot_id", Shape::Text).unreadable(),
        ],
    )
};

pub(super) static SHARE_NETWORK: Spec = Spec {
    held_by: &[Kind::Share],
    ..Spec::new(
        "share_network",
        Home::Collection(&Collection {
            details: "/detail",
            ..Collection::new(Service::Share, "share-networks", "share_network", "share_networks")
        }),
        &[
            NAME,
            DESCRIPTION,
            A::fixed("neutron_net_id", reference(Kind::Network)),
            A::fixed("neutron_subnet_id", reference(Kind::Subnet)),
        ],
    )
};

/// An image that Glance downloads from `location`.
pub(super) static IMAGE: Spec = Spec {
    read_once: Some("servers that exist keep the disk that they were made with"),
    ..Spec::new(
        "image",
        Home::Collection(&Collection {
            marker: Some(MarkerPlace::Field),
            states: Some(States::new(&["active", "deactivated"], "killed")),
            ..Collection::new(Service::Image, "images", "", "images")
        }),
        &[
            NAME,
            TAGS,
            A::fixed("location", Shape::Text).required().unreadable(),
            // A cloud may convert what it downloads.
            A::fixed("disk_format", Shape::Text).required().unreadable(),
            A::fixed("container_format", Shape::Text).required().unreadable(),
            A::in_place("min_disk", Shape::Integer).cleared_to("0"),
            A::in_place("min_ram", Shape::Integer).cleared_to("0"),
            A::in_place("protected", Shape::Flag).cleared_to("false"),
            A::in_place("visibility", Shape::OneOf(&["public", "private", "community", "shared"]))
                .cleared_to("\"shared\""),
            // Further fields, such as `os_distro`.
            A::in_place("properties", Shape::Map).cleared_to("{}"),
        ],
    )
};
