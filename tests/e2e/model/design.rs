//! What a user wants a provision to be: the edits that they make to it, and its Heat template.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::{Value, json};

use crate::provisioner::everything::KEYS;

/// The network that every project has before the sequence starts.
pub const NETWORK: &str = "lan";
/// The name of the key pair that several provisions declare.
pub const SHARED_KEY: &str = "team";
pub const GROUP: &str = "pool";
/// The volume whose name is a secret.
const VAULT: &str = "vault";
const VOLUME_PATHS: [&str; 4] = ["data", "logs", "spare", VAULT];
const SERVER_PATHS: [&str; 2] = ["web", "app"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Policy {
    #[default]
    Delete,
    Retain,
    Snapshot,
}

/// How a volume reaches the server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    None,
    Attached,
    /// In the server's block device mapping, with `delete_on_termination`.
    Mapped,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Volume {
    pub size: u64,
    pub policy: Policy,
    pub link: Link,
}

/// What a server keeps its disk through no change of.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Build {
    pub is_ubuntu: bool,
    pub user_data: u32,
    pub has_key: bool,
    /// The id of a volume that is not the provision's, mapped with `delete_on_termination`.
    pub foreign_volume: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Server {
    pub path: &'static str,
    pub build: Build,
    pub policy: Policy,
    pub label: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Group {
    pub size: u32,
    pub member_gib: u64,
}

/// Where a resource that the cloud refuses is put.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mistake {
    BesideTheRest,
    BeforeTheServer,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Design {
    pub volumes: BTreeMap<&'static str, Volume>,
    pub server: Option<Server>,
    pub group: Option<Group>,
    /// The third byte of its own network's range. Without one, the server is on [`NETWORK`].
    pub range: Option<u8>,
    pub mistake: Option<Mistake>,
    /// A bit for each number that no member of the group takes, since its member was removed by name.
    pub retired: u64,
}

/// What a design asks of the disk at a path.
#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    Volume {
        size: u64,
    },
    /// A server with mapped volumes is replaced along with them, so nothing is said of it.
    Server(Option<Build>),
}

fn policy(random: &mut StdRng) -> Policy {
    *[Policy::Delete, Policy::Delete, Policy::Retain, Policy::Snapshot].choose(random).unwrap()
}

fn link(random: &mut StdRng) -> Link {
    *[Link::None, Link::None, Link::Attached, Link::Attached, Link::Attached, Link::Mapped].choose(random).unwrap()
}

/// An edit says what it did, or nothing if the design gives it nothing to work on.
type Edit = fn(&mut Design, &mut StdRng) -> Option<String>;

/// Each with its weight.
const EDITS: &[(u32, Edit)] = &[
    (3, Design::add_volume),
    (4, Design::shrink_volume),
    (1, |design, random| {
        let (path, volume) = design.volumes.iter_mut().choose(random)?;
        volume.size += 1;
        Some(format!("grows {path} to {} GiB", volume.size))
    }),
    (2, |design, random| {
        let path = *design.volumes.keys().choose(random)?;
        design.volumes.remove(path).map(|_| format!("drops {path}"))
    }),
    (1, |design, random| {
        let (old, new) = (*design.volumes.keys().choose(random)?, design.free_volume_path(random)?);
        let volume = design.volumes.remove(old)?;
        design.volumes.insert(new, volume);
        Some(format!("renames {old} to {new}"))
    }),
    (2, |design, random| {
        let (path, volume) = design.volumes.iter_mut().choose(random)?;
        volume.policy = policy(random);
        Some(format!("gives {path} the policy {:?}", volume.policy))
    }),
    (1, |design, random| {
        let (path, volume) = design.volumes.iter_mut().choose(random)?;
        volume.link = link(random);
        Some(format!("gives {path} the link {:?}", volume.link))
    }),
    (3, Design::add_server),
    (1, |design, _| design.server.take().map(|server| format!("drops {}", server.path))),
    (1, |design, _| {
        let server = design.server.as_mut()?;
        server.path = SERVER_PATHS.into_iter().find(|path| *path != server.path)?;
        Some(format!("renames the server to {}", server.path))
    }),
    (2, |design, random| {
        let server = design.server.as_mut()?;
        server.policy = policy(random);
        Some(format!("gives {} the policy {:?}", server.path, server.policy))
    }),
    (5, |design, random| {
        let Server { path, build, label, .. } = design.server.as_mut()?;
        let what = ["image", "user data", "key", "metadata"].choose(random)?;
        match *what {
            "image" => build.is_ubuntu ^= true,
            "user data" => build.user_data += 1,
            "key" => build.has_key ^= true,
            _ => *label += 1,
        }
        Some(format!("changes the {what} of {path}"))
    }),
    (1, |design, random| {
        design.range = random.random_bool(0.7).then(|| random.random_range(1..3));
        Some(format!("sets its own network's range to {:?}", design.range))
    }),
    (2, |design, random| {
        let group = Group { size: random.random_range(0..3), member_gib: random.random_range(1..3) };
        design.group = random.random_bool(0.8).then_some(group);
        Some(format!("sets {GROUP} to {:?}", design.group))
    }),
];

impl Design {
    pub fn random(random: &mut StdRng) -> Self {
        let mut design = Self::default();
        design.add_volume(random);
        if random.random_bool(0.6) {
            design.add_server(random);
        }
        design.group = random.random_bool(0.5).then_some(Group { size: 1, member_gib: 2 });
        design
    }

    /// Makes one random edit, and says which.
    pub fn edit(&mut self, random: &mut StdRng) -> String {
        loop {
            let (_, edit) = EDITS.choose_weighted(random, |(weight, _)| *weight).unwrap();
            if let Some(words) = edit(self, random) {
                return words;
            }
        }
    }

    pub fn free_volume_path(&self, random: &mut StdRng) -> Option<&'static str> {
        VOLUME_PATHS.into_iter().filter(|path| !self.volumes.contains_key(path)).choose(random)
    }

    fn add_volume(&mut self, random: &mut StdRng) -> Option<String> {
        let path = self.free_volume_path(random).filter(|_| self.volumes.len() < 2)?;
        let volume = Volume { size: random.random_range(2..4), policy: policy(random), link: link(random) };
        let words = format!("adds {path}, a {volume:?}");
        self.volumes.insert(path, volume);
        Some(words)
    }

    pub fn shrink_volume(&mut self, random: &mut StdRng) -> Option<String> {
        let (path, volume) = self.volumes.iter_mut().filter(|(_, volume)| volume.size > 1).choose(random)?;
        volume.size -= 1;
        Some(format!("shrinks {path} to {} GiB", volume.size))
    }

    pub fn add_server(&mut self, random: &mut StdRng) -> Option<String> {
        if self.server.is_some() {
            return None;
        }
        let build = Build { has_key: random.random_bool(0.5), ..Build::default() };
        let server = self.server.insert(Server { path: SERVER_PATHS[0], build, policy: policy(random), label: 0 });
        Some(format!("adds a {server:?}"))
    }

    /// What it asks of the disk at a path and of that disk's end, if it declares one there.
    pub fn disk(&self, path: &str) -> Option<(Need, Policy)> {
        if let Some(volume) = self.volumes.get(path) {
            return Some((Need::Volume { size: volume.size }, volume.policy));
        }
        if let Some(server) = self.server.as_ref().filter(|server| server.path == path) {
            let maps_none = self.volumes.values().all(|volume| volume.link != Link::Mapped);
            return Some((Need::Server(maps_none.then(|| server.build.clone())), server.policy));
        }
        let (group, member) = (self.group?, path.strip_prefix(GROUP)?.strip_prefix('/')?);
        let number: u32 = member.parse().ok()?;
        self.members().any(|it| it == number).then_some((Need::Volume { size: group.member_gib }, Policy::Delete))
    }

    /// The numbers of the group's members.
    pub fn members(&self) -> impl Iterator<Item = u32> + use<> {
        let retired = self.retired;
        (0..u64::BITS)
            .filter(move |number| retired & 1 << number == 0)
            .take(self.group.map_or(0, |it| it.size as usize))
    }

    /// Gives the server or a volume another path, and returns the old one and the new.
    pub fn rename(&mut self, random: &mut StdRng) -> Option<(&'static str, &'static str)> {
        if let Some(server) = self.server.as_mut().filter(|_| random.random_bool(0.4)) {
            let new = SERVER_PATHS.into_iter().find(|path| *path != server.path)?;
            return Some((std::mem::replace(&mut server.path, new), new));
        }
        let (old, new) = (*self.volumes.keys().choose(random)?, self.free_volume_path(random)?);
        let volume = self.volumes.remove(old)?;
        self.volumes.insert(new, volume);
        Some((old, new))
    }

    /// How many volumes and servers it declares.
    pub fn disk_count(&self) -> usize {
        self.volumes.len() + usize::from(self.server.is_some()) + self.group.map_or(0, |group| group.size as usize)
    }

    /// The template takes the hidden parameters `password` and `vault_name`.
    pub fn template(&self) -> Value {
        let resource = |kind: &str, policy: Policy, properties: Value| json!({"type": kind, "deletion_policy": format!("{policy:?}"), "properties": properties});
        let plain = |kind: &str, properties: Value| json!({"type": kind, "properties": properties});
        let (mut resources, mut outputs) = (json!({}), json!({}));
        for (path, volume) in &self.volumes {
            resources[path] = resource("OS::Cinder::Volume", volume.policy, json!({"size": volume.size}));
            if *path == VAULT {
                resources[path]["properties"]["name"] = json!({"get_param": "vault_name"});
                outputs["vault"] = json!({"value": {"get_attr": [VAULT, "display_name"]}});
            }
            if let (Some(server), Link::Attached) = (&self.server, volume.link) {
                let ends = json!({"instance_uuid": {"get_resource": server.path}, "volume_id": {"get_resource": path}});
                resources[format!("{path}_plug")] = plain("OS::Cinder::VolumeAttachment", ends);
            }
        }
        if let Some(range) = self.range {
            resources["net"] = plain("OS::Neutron::Net", json!({}));
            let subnet = json!({"network": {"get_resource": "net"}, "cidr": format!("10.9.{range}.0/24")});
            resources["subnet"] = plain("OS::Neutron::Subnet", subnet);
        }
        if let Some(group) = self.group {
            let member = plain("OS::Cinder::Volume", json!({"size": group.member_gib}));
            let retired = Vec::from_iter((0..u64::BITS).filter(|number| self.retired & 1 << number != 0));
            let properties = json!({
                "count": group.size, "resource_def": member,
                "removal_policies": [{"resource_list": retired}], "removal_policies_mode": "update",
            });
            resources[GROUP] = plain("OS::Heat::ResourceGroup", properties);
        }
        if self.mistake.is_some() {
            resources["mistake"] =
                plain("OS::Cinder::Volume", json!({"size": 1, "snapshot_id": "00000000-0000-4000-8000-000000000000"}));
        }
        if let Some(server) = &self.server {
            resources[server.path] = resource("OS::Nova::Server", server.policy, self.server_properties(server));
            if server.build.has_key {
                resources["key"] = plain("OS::Nova::KeyPair", json!({"name": SHARED_KEY, "public_key": KEYS[0]}));
            }
            if self.mistake == Some(Mistake::BeforeTheServer) {
                resources[server.path]["depends_on"] = json!(["mistake"]);
            }
        }
        let hidden = json!({"type": "string", "hidden": true});
        json!({
            "heat_template_version": "2018-08-31", "parameters": {"password": hidden, "vault_name": hidden},
            "resources": resources, "outputs": outputs,
        })
    }

    fn server_properties(&self, Server { build, label, .. }: &Server) -> Value {
        let network = match self.range {
            Some(_) => json!({"subnet": {"get_resource": "subnet"}}),
            None => json!({"network": NETWORK}),
        };
        let mut properties = json!({
            "flavor": "m1.small", "image": if build.is_ubuntu { "ubuntu-24.04" } else { "debian-12" },
            "networks": [network], "metadata": {"label": label.to_string()}, "user_data_format": "RAW",
            "user_data": {"list_join": [" ", [format!("#!/bin/sh\necho {}", build.user_data), {"get_param": "password"}]]},
        });
        if build.has_key {
            properties["key_name"] = json!({"get_resource": "key"});
        }
        let own = self.volumes.iter().filter(|(_, volume)| volume.link == Link::Mapped);
        let ids =
            own.map(|(path, _)| json!({"get_resource": path})).chain(build.foreign_volume.iter().map(|id| json!(id)));
        let mapping: Vec<_> =
            ids.map(|id| json!({"volume_id": id, "boot_index": -1, "delete_on_termination": true})).collect();
        if !mapping.is_empty() {
            properties["block_device_mapping_v2"] = mapping.into();
        }
        properties
    }
}
