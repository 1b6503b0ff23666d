//! The Infrastructure Manager mounts each volume at its attachment's `location`.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use topology::software::{Artifact, Runner, SoftwareNode, Step};
use topology::{Expr, Presence};

use super::Lowering;
use crate::tosca::model::{Class, Place, Template};
use crate::tosca::requirements::is_attachment;

const SCRIPT: &str = include_str!("mount-volume.sh");

impl<'m> Lowering<'m> {
    /// Gives a volume on one of these machines the steps that mount and unmount it.
    pub(super) fn mount(&self, volume: &'m Template, instance: u32, software: &mut SoftwareNode) {
        let Some(inputs) = self.mount_inputs(volume, instance) else { return };
        if !self.model.log.spend(2 * SCRIPT.len(), &volume.at) {
            return;
        }
        let step = |action: &str| Step {
            name: action.to_owned(),
            runs_on: None,
            runner: Runner::Shell,
            implementation: Artifact { name: "mount-volume.sh".into(), text: SCRIPT.into(), is_base64: false },
            dependencies: Vec::new(),
            inputs: inputs.clone().into_iter().chain([("ACTION".to_owned(), action.into())]).collect(),
            passed: IndexMap::new(),
            outputs: BTreeSet::new(),
            timeout_seconds: None,
        };
        software.install.insert(0, step("mount"));
        software.uninstall.push(step("unmount"));
        // A volume that is mounted inside another must wait for it.
        let (model, machine) = (self.model, self.model.base(volume));
        let path = |inputs: &IndexMap<String, Expr>| Some(format!("{}/", inputs["MOUNT_PATH"].constant()?.as_str()?));
        for other in machine.links.iter().map(|link| &model.nodes[link.target]) {
            let paths = self.mount_inputs(other, instance).as_ref().and_then(path).zip(path(&inputs));
            match paths.filter(|(outer, _)| other.index != volume.index && outer != "swap/") {
                Some((outer, own)) if outer == own => {
                    model.log.unfit(&volume.at, format!("`{}` is mounted at the same `location`", other.name));
                }
                Some((outer, own)) if own.starts_with(&outer) => {
                    software.depends_on.insert(other.instance_name(instance));
                }
                _ => {}
            }
        }
    }

    fn mount_inputs(&self, volume: &'m Template, instance: u32) -> Option<IndexMap<String, Expr>> {
        let model = self.model;
        let machine = &model.nodes[volume.owner.filter(|_| volume.class == Class::Volume && model.is_on_im(volume))?];
        let position = machine.links.iter().position(|link| link.target == volume.index && is_attachment(link))?;
        let attachment =
            model.relationship_at(Place { link: Some((position, instance)), ..machine.place(instance) })?;
        let location = attachment.text("location")?;
        let file_system = attachment.text("fs_type").unwrap_or_else(|| "ext4".to_owned());
        if !file_system.chars().all(|character| character.is_ascii_alphanumeric()) {
            model.log.error(attachment.position("fs_type"), "`fs_type` is the name of a file system, such as ext4");
        }
        let parts: Vec<_> = location.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let is_plain = !location.contains(|character: char| character.is_whitespace() || character == '\\');
        let is_path = location.starts_with('/') && !parts.is_empty() && !parts.contains(&"..") && is_plain;
        if !is_path && file_system != "swap" {
            let message = "`location` must be an absolute path below `/`, with no spaces";
            model.log.unfit(attachment.position("location"), message);
        }
        let location = if file_system == "swap" { "swap".to_owned() } else { format!("/{}", parts.join("/")) };
        let path = volume.instance_name(instance);
        let resource = self.out.topology.resources.get(&path)?;
        let is_blank = resource.presence == Presence::Managed
            && model.properties(volume, instance).filled("snapshot_id").is_none();
        let inputs = [
            ("VOLUME_ID", Expr::id_of(path)),
            ("MOUNT_PATH", location.into()),
            ("FS_TYPE", file_system.into()),
            ("MADE_BLANK", is_blank.into()),
            // A new size runs the step again, which grows the file system.
            ("SIZE_GIB", resource.attributes.get("size").cloned().unwrap_or_else(|| "".into())),
        ];
        Some(inputs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }
}
