//! Volumes and their attachments.

use super::attribute::{DESCRIPTION, NAME, reference};
use super::home::text;
use super::{Attribute as A, Claim, Collection, Home, Kind, MarkerPlace, Service, Shape, Spec, States, Target};

pub(super) static VOLUME: Spec = Spec {
    data: Some("everything on it"),
    snapshots: true,
    held_by: &[Kind::VolumeAttachment],
    ..Spec::new(
        "volume",
        Home::Collection(&Collection {
            details: "/detail",
            marker: Some(MarkerPlace::Metadata),
            // A volume is reserved for as long as its server is shelved.
            states: Some(States::new(&["available", "in-use", "reserved"], "error")),
            ..Collection::new(Service::Volume, "volumes", "volume", "volumes")
        }),
        &[
            NAME,
            DESCRIPTION,
            // GiB. That of the source when absent.
            A::in_place("size", Shape::Integer).grows_only(),
            A::in_place("metadata", Shape::Map).cleared_to("{}"),
            A::in_place("read_only", Shape::Flag).cleared_to("false"),
            A::fixed("volume_type", Shape::Text).unreadable(),
            A::fixed("availability_zone", Shape::Text).unreadable(),
            A::fixed("image", Shape::Reference(Target::Image)).unreadable(),
            A::fixed("snapshot_id", Shape::Text).unreadable(),
            A::fixed("source_volid", reference(Kind::Volume)).unreadable(),
            A::fixed("backup_id", Shape::Text).unreadable(),
            A::fixed("scheduler_hints", Shape::Map).unreadable(),
        ],
    )
};

/// The field `device` has the name that the cloud gave the disk.
pub(super) static VOLUME_ATTACHMENT: Spec = Spec {
    host: Some("server_id"),
    claims: |values| {
        let mut claims: Vec<_> = values.get("volume_id").iter().map(|volume| Claim::new("volume", volume)).collect();
        claims.extend(Claim::on("device", values, &["server_id", "device"]));
        claims
    },
    ..Spec::new(
        "volume_attachment",
        Home::Relation(|values| Some(format!("{}:{}", text(values, "server_id")?, text(values, "volume_id")?))),
        &[
            A::fixed("server_id", reference(Kind::Server)).required(),
            A::fixed("volume_id", reference(Kind::Volume)).required(),
            A::fixed("device", Shape::Text).unreadable(),
        ],
    )
};
