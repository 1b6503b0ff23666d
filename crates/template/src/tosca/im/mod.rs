//! What the types of the Infrastructure Manager (IM) and INDIGO mean, where that differs from plain TOSCA.
//!
//! `docs/infrastructure-manager.md` lists the differences.

mod attributes;
mod networks;

pub(super) use self::attributes::TASK_OUTPUT;
pub(super) use self::networks::Exposure;
use super::grammar;
use super::model::{Class, Model, Template};
use super::needs::GalaxyKind;
use super::syntax::Parts;
use crate::document::{Data, Node};
use crate::units::Dimension;

pub(super) const COMPUTE: &str = "tosca.nodes.indigo.Compute";

/// The part of an `ost://HOST/ID` URL that OpenStack knows. Anything else is left as it is.
pub(super) fn without_site(reference: &str) -> &str {
    let within = reference.strip_prefix("ost://").and_then(|rest| rest.split_once('/'));
    within.map_or(reference, |(_, id)| id)
}

impl Template {
    /// Whether its type or an ancestor has this name, under whatever namespace prefix.
    pub fn descends_from(&self, name: &str) -> bool {
        self.of_type.lineage.iter().any(|ancestor| ancestor.ends_with(name))
    }

    pub fn is_im_machine(&self) -> bool {
        self.class == Class::Compute && self.descends_from(COMPUTE)
    }
}

impl Model<'_> {
    /// Whether a node is one of IM's machines, or sits on one.
    pub fn is_on_im(&self, node: &Template) -> bool {
        self.types.has_im && self.base(node).is_im_machine()
    }

    /// Marks the networks, ports and volumes for which IM makes nothing.
    pub fn find_implied(&mut self) {
        if !self.types.has_im {
            return;
        }
        // Whether a port is made follows from its network.
        for class in [Class::Volume, Class::Network, Class::Port] {
            for index in 0..self.nodes.len() {
                let node = &self.nodes[index];
                let is_implied = match node.class {
                    other if other != class => false,
                    Class::Volume => self.is_no_disk(node),
                    Class::Network => self.is_abstract(node),
                    _ => node.links.iter().any(|link| self.nodes[link.target].class == Class::Implied),
                };
                if is_implied {
                    self.nodes[index].class = Class::Implied;
                }
            }
        }
    }

    /// A volume of size 0 is an optional one that is not wanted. IM's own storage types only hold values.
    fn is_no_disk(&self, volume: &Template) -> bool {
        let properties = self.properties(volume, 0);
        let type_name = volume.of_type.name();
        if type_name.contains("tosca.nodes.indigo.") && !type_name.ends_with(".BlockStorage") {
            return true;
        }
        let has_source = ["volume_id", "snapshot_id"].iter().any(|name| properties.filled(name).is_some());
        let is_absent = !has_source && properties.amount("size", Dimension::Size) == Some(0.0);
        if is_absent {
            properties.mark_all_read();
        }
        is_absent
    }

    /// A relationship's interfaces in long form. IM's templates also write `Standard` for `Configure`.
    pub fn relationship_interfaces(&self, assigned: &Node) -> Node {
        let mut interfaces = grammar::interfaces(assigned);
        if let Data::Map(all) = &mut interfaces.data
            && self.types.has_im
            && all.get("Configure").is_none()
        {
            let renamed = |name| if name == "Standard" { "Configure".into() } else { name };
            *all = std::mem::take(all).into_iter().map(|(name, entry)| (renamed(name), entry)).collect();
        }
        interfaces
    }

    /// Whether an artifact names something on Ansible Galaxy.
    pub fn galaxy_kind(&self, artifact: &Node) -> Option<GalaxyKind> {
        let type_name = artifact.part("type").as_str()?;
        let kinds = [("AnsibleGalaxy.role", GalaxyKind::Role), ("AnsibleGalaxy.collection", GalaxyKind::Collection)];
        kinds.into_iter().find(|(ending, _)| type_name.ends_with(ending)).map(|(_, kind)| kind)
    }

    /// What IM would run the node on or as, if that is not a machine.
    pub fn foreign_platform(&self, node: &Template) -> Option<&'static str> {
        let has_part = |part: &str| node.of_type.lineage.iter().any(|name| name.split('.').any(|own| own == part));
        if !self.types.has_im {
            None
        } else if has_part("FaaS") || has_part("Lambda") {
            Some("is a function, for OSCAR or AWS Lambda")
        } else if has_part("Container") && (has_part("Marathon") || has_part("Chronos")) {
            Some("has Mesos as its host")
        } else if node.of_type.is("tosca.nodes.Container.Runtime") && node.host.is_none() {
            Some("has Kubernetes as its host")
        } else if node.descends_from("tosca.nodes.im.AnsibleHost") {
            Some("is a host from which the Infrastructure Manager would run Ansible")
        } else {
            None
        }
    }
}
