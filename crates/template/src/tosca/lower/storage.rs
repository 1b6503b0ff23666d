//! Block storage. A volume that is attached to a scalable machine has an instance for each of the machine's.

use topology::{Expr, Kind, Presence, Resource};

use super::Lowering;
use super::sizing::whole_units;
use crate::tosca::model::{Class, Place, Template};
use crate::tosca::requirements::is_attachment;
use crate::units::{Dimension, GIB};

impl<'m> Lowering<'m> {
    pub(super) fn volume(&mut self, node: &'m Template, instance: u32) {
        let log = self.model.log;
        let (path, properties) = (node.instance_name(instance), self.model.properties(node, instance));
        let mut volume = self.resource(node, instance, Kind::Volume);
        if properties.some("volume_id").is_some() {
            if instance > 0 {
                log.error(properties.position("volume_id"), "several instances cannot share one existing volume");
            }
            properties.ignore("size snapshot_id volume_type name", "the volume exists already");
            return self.add(
                path,
                Resource { presence: Presence::Borrowed, ..volume },
                &properties,
                &[("name", "volume_id")],
            );
        }
        if let Some(bytes) = properties.amount("size", Dimension::Size) {
            volume = volume.with("size", whole_units(bytes, GIB).max(1));
        } else if properties.some("size").is_none()
            && properties.some("snapshot_id").is_none()
            && !properties.is_stated("size")
        {
            log.error(&node.at, format!("`{}` needs a `size`, a `snapshot_id` or a `volume_id`", node.name));
        }
        self.add(path, volume, &properties, &["name", "snapshot_id", "volume_type"].map(|name| (name, name)));
    }

    pub(super) fn attach_volumes(&mut self, machine: &'m Template, instance: u32) {
        let model = self.model;
        for (position, link) in machine.links.iter().enumerate().filter(|(_, link)| is_attachment(link)) {
            let volume = &model.nodes[link.target];
            let relationship =
                model.relationship_at(Place { link: Some((position, instance)), ..machine.place(instance) });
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
            relationship
                .ignore("location", "Runnel attaches the volume, and leaves it to an operation to format and mount it");
            let path = volume.instance_name(instance);
            let attachment = Resource { origin: Some(link.at.origin()), ..Resource::new(Kind::VolumeAttachment) }
                .with("server_id", Expr::id_of(machine.instance_name(instance)))
                .with("volume_id", Expr::id_of(&path));
            self.add(format!("{path}/attachment"), attachment, &relationship, &[("device", "device")]);
        }
    }
}
