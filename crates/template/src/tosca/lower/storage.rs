//! Block storage. A volume that is attached to a scalable machine has an instance for each of the machine's.

use serde_json::Value;
use topology::{Expr, Kind, Presence, Resource};

use super::Lowering;
use super::sizing::whole_units;
use crate::tosca::im::without_site;
use crate::tosca::model::{Class, Place, Template};
use crate::tosca::properties::Holder;
use crate::tosca::requirements::is_attachment;
use crate::units::{Dimension, GIB};

impl<'m> Lowering<'m> {
    pub(super) fn volume(&mut self, node: &'m Template, instance: u32) {
        let log = self.model.log;
        let (path, properties) = (node.instance_name(instance), self.model.properties(node, instance));
        let mut volume = self.resource(node, instance, Kind::Volume);
        if let Some(id) = properties.filled("volume_id") {
            if instance > 0 {
                log.error(properties.position("volume_id"), "several instances cannot share one existing volume");
            }
            properties.ignore("size snapshot_id volume_type name", "the volume exists already");
            volume.presence = Presence::Borrowed;
            return match id {
                Expr::Value(Value::String(url)) if url.starts_with("ost://") => {
                    self.add(path, volume.with("name", without_site(&url)), &properties, &[]);
                }
                _ => self.add(path, volume, &properties, &[("name", "volume_id")]),
            };
        }
        let has_snapshot = properties.filled("snapshot_id").is_some();
        if let Some(bytes) = properties.amount("size", Dimension::Size) {
            if bytes > 0.0 || !has_snapshot {
                volume = volume.with("size", whole_units(bytes, GIB).max(1));
            }
        } else if properties.some("size").is_none() && !has_snapshot && !properties.is_stated("size") {
            log.error(&node.at, format!("`{}` needs a `size`, a `snapshot_id` or a `volume_id`", node.name));
        }
        let mut renamed = Vec::from(["name", "snapshot_id", "volume_type"].map(|name| (name, name)));
        if self.model.types.has_im && properties.filled("volume_type").is_none() && properties.filled("type").is_some()
        {
            renamed.push(("volume_type", "type"));
        }
        self.add(path, volume, &properties, &renamed);
    }

    pub(super) fn attach_volumes(&mut self, machine: &'m Template, instance: u32) {
        let model = self.model;
        for (position, link) in machine.links.iter().enumerate().filter(|(_, link)| is_attachment(link)) {
            let volume = &model.nodes[link.target];
            let relationship =
                model.relationship_at(Place { link: Some((position, instance)), ..machine.place(instance) });
            if volume.class == Class::Implied {
                relationship.inspect(Holder::mark_all_read);
                continue;
            }
            let Some(relationship) = relationship.filter(|_| volume.class == Class::Volume) else {
                if link.relationship.is("tosca.relationships.AttachesTo") {
                    model.log.unfit(
                        &link.at,
                        format!("`{}` is no BlockStorage node, so it cannot be attached", volume.name),
                    );
                }
                continue;
            };
            if volume.owner != Some(machine.index) {
                model.log.unfit(&link.at, format!("`{}` is attached to another machine already", volume.name));
                continue;
            }
            let mut renamed = vec![("device", "device")];
            if machine.is_im_machine() {
                // IM's templates name a disk as `hdb`, which is no device to Nova.
                let is_path = relationship.text("device").is_some_and(|device| device.starts_with("/dev/"));
                renamed.retain(|_| is_path);
            } else {
                let reason = "Runnel attaches the volume, and leaves it to an operation to format and mount it";
                relationship.ignore("location", reason);
            }
            let path = volume.instance_name(instance);
            let attachment = Resource { origin: Some(link.at.origin()), ..Resource::new(Kind::VolumeAttachment) }
                .with("server_id", Expr::id_of(machine.instance_name(instance)))
                .with("volume_id", Expr::id_of(&path));
            self.add(format!("{path}/attachment"), attachment, &relationship, &renamed);
        }
    }
}
