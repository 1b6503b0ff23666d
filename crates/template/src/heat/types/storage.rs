//! Cinder's volumes and their attachments.

use topology::function::heat::Function as F;
use topology::{Expr, Kind};

use super::ResourceType;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{flag, integer, map, text};

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        renamed: &[
            ("display_name", "name"),
            ("display_description", "description"),
            ("metadata_values", "metadata"),
            ("attachments_list", "attachments"),
        ],
        as_text: &[
            "availability_zone",
            "size",
            "snapshot_id",
            "volume_type",
            "source_volid",
            "status",
            "created_at",
            "bootable",
            "encrypted",
            "attachments",
            "multiattach",
        ],
        lower: volume,
        ..ResourceType::new(
            "OS::Cinder::Volume",
            Kind::Volume,
            &[
                integer("size").at_least(1).kept(),
                text("name").kept(),
                text("description").kept(),
                text("availability_zone").kept(),
                text("volume_type").kept(),
                text("image").formerly("imageRef").kept(),
                text("snapshot_id").kept(),
                text("source_volid").kept(),
                text("backup_id").kept(),
                map("metadata").kept(),
                map("scheduler_hints").kept(),
                flag("read_only").kept(),
                flag("multiattach"),
            ],
        )
    },
    ResourceType::new(
        "OS::Cinder::VolumeAttachment",
        Kind::VolumeAttachment,
        &[
            text("instance_uuid").required().to("server_id"),
            text("volume_id").required().kept(),
            text("mountpoint").to("device"),
        ],
    ),
];

fn volume(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    declared.at_most_one(properties, &["image", "snapshot_id", "source_volid", "backup_id"]);
    declared.at_least_one(properties, &["size", "snapshot_id", "source_volid", "backup_id"]);
    if declared.is(properties, "multiattach", true) {
        let advice = "`multiattach` is ignored: Cinder goes by the `volume_type` alone, which must allow it";
        declared.warning(properties.place("multiattach"), advice);
    }
    let metadata = partial::list([Expr::attribute(&declared.path, "metadata")]);
    declared
        .add(declared.resource())
        .with("metadata", partial::deferred(F::ListJoin { json: true }, vec!["".into(), metadata]))
}
