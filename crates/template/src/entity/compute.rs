//! Servers, their keys, their groups and their volumes.

use topology::{Context, Expr, Kind, Machine, Presence, Resource};

use super::model::{Item, Model};
use super::schema::{Entity, MACHINES};
use super::{Output, facts};

impl Model<'_> {
    /// A machine's groups; nothing if it leaves them to the cloud.
    pub(super) fn security_groups(&self, machine: &Item) -> Option<Expr> {
        let groups: Vec<_> = machine.links("security_groups").iter().map(|group| self.id(group)).collect();
        (!groups.is_empty()).then(|| groups.into())
    }

    /// Positive indexes first, in order; then those with none, by the name of their subnet.
    fn ports(&self, machine: &Item) -> Vec<Expr> {
        let eth0 = self.target(machine, "eth0_port").map(|port| port.index);
        let declared = self.sources(machine, "vm", &[Entity::HostPort]);
        let mut ports = Vec::new();
        if !machine.links("subnet").is_empty() {
            ports.push((1, String::new(), facts::eth0(machine)));
        }
        for port in declared.into_iter().filter(|port| port.presence() != Presence::Absent) {
            let unstated = if eth0 == Some(port.index) { 0 } else { u64::MAX };
            let index = self.number(port, "port_index").filter(|index| *index > 0).unwrap_or(unstated);
            let subnet = facts::name_at(self, port, "subnet").constant().map(|name| name.to_string());
            ports.push((index, subnet.unwrap_or_default(), port.path.clone()));
        }
        ports.sort();
        ports.into_iter().map(|(.., path)| Expr::id_of(path)).collect()
    }

    /// A key pair belongs to one cloud, so a key has a copy on each further cloud whose machines use it.
    fn key_cloud(&self, key: &Item) -> Option<String> {
        key.cloud.clone().or_else(|| self.sources(key, "key_pair", MACHINES).first()?.cloud.clone())
    }

    fn key_pair(&self, key: &Item, cloud: Option<String>) -> Resource {
        let public_key = key.given("public_key").unwrap_or(Expr::Context(Context::PublicKey));
        let attributes = [("name", key.given("name")), ("public_key", Some(public_key))];
        Resource { cloud, ..self.resource(key, Kind::KeyPair, &attributes) }
    }
}

impl Output<'_> {
    pub(super) fn machine(&mut self, item: &Item) {
        let model = self.model;
        let is_managed = item.presence() == Presence::Managed;
        if !item.links("subnet").is_empty() && item.presence() != Presence::Borrowed {
            let mut port = model.port(item, Some(facts::eth0_name(item)), None);
            let groups = model.security_groups(item).filter(|_| is_managed);
            port.attributes.extend(groups.map(|groups| ("security_groups".to_owned(), groups)));
            self.add_part(item, "eth0", port);
        }
        let ports = model.ports(item);
        let attributes = [
            ("name", item.given("name")),
            ("flavor", item.given("flavor")),
            ("image", item.given("image")),
            ("user_data", item.given("user_data")),
            ("metadata", item.given("metadata")),
            ("config_drive", item.given("config_drive").filter(|flag| *flag != false.into())),
            ("availability_zone", item.given("availability_zone")),
            ("key_name", is_managed.then(|| self.key_of(item))),
            ("scheduler_hints", model.id_at(item, "server_group").map(|group| Expr::map([("group", group)]))),
            ("security_groups", model.security_groups(item).filter(|_| ports.is_empty())),
            ("ports", (!ports.is_empty()).then(|| ports.into())),
        ];
        self.add(item, model.resource(item, Kind::Server, &attributes));
        if is_managed {
            self.check_project(item);
            self.login(item);
        }
    }

    fn login(&mut self, item: &Item) {
        let model = self.model;
        let stated = item.given("remote_port").and_then(|_| model.number(item, "remote_port"));
        let port = stated.and_then(|port| u16::try_from(port).ok()).filter(|port| *port > 0);
        if stated.is_some() && port.is_none() {
            model.reader.error(item.position("remote_port"), "`remote_port` must be between 1 and 65535");
        }
        // A front end may have said how to log in already.
        let machine = self.topology.machines.entry(item.path.clone()).or_default();
        let known = std::mem::take(machine);
        *machine = Machine {
            server: item.path.clone(),
            node: if known.node.is_empty() { item.path.clone() } else { known.node },
            user: known.user.or(model.text(item, "remote_user")),
            address: known.address.or(item.given("ip")),
            port: known.port.or(port),
            role: known.role.or(model.text(item, "role")),
            key_pair: known.key_pair,
        };
    }

    /// Nova creates a server in the project of the token, whatever else is asked for.
    fn check_project(&mut self, item: &Item) {
        let model = self.model;
        if item.links("project").is_empty() {
            return;
        }
        let name = facts::name_at(model, item, "project").constant().and_then(|name| name.as_str().map(str::to_owned));
        let tenant = model.target(item, "provider").and_then(|provider| model.text(provider, "tenant"));
        let rule = "a server is created in the project that its cloud logs in to";
        match name.zip(tenant) {
            Some((name, tenant)) if name == tenant => {}
            Some(_) => model.reader.error(item.position("project"), format!("{rule}, and that is another `tenant`")),
            None => {
                let message = format!("{rule}; give its provider a `tenant` to have that checked");
                model.reader.warning(item.position("project"), message);
            }
        }
    }

    /// The key pair that a machine names, or else one of its own that holds Runnel's key.
    fn key_of(&mut self, machine: &Item) -> Expr {
        let model = self.model;
        match (model.target(machine, "key_pair"), model.id_at(machine, "key_pair")) {
            (Some(key), _) if model.key_cloud(key) != machine.cloud => {
                let part = machine.cloud.as_deref().unwrap_or("own-cloud");
                Expr::id_of(self.add_part(key, part, model.key_pair(key, machine.cloud.clone())))
            }
            (_, Some(id)) => id,
            (_, None) => {
                let attributes = [("public_key", Some(Expr::Context(Context::PublicKey)))];
                Expr::id_of(self.add_part(machine, "key", model.resource(machine, Kind::KeyPair, &attributes)))
            }
        }
    }

    pub(super) fn key(&mut self, item: &Item) {
        self.add(item, self.model.key_pair(item, self.model.key_cloud(item)));
    }

    pub(super) fn server_group(&mut self, item: &Item) {
        let attributes = ["name", "policy"].map(|name| (name, item.given(name)));
        self.add(item, self.model.resource(item, Kind::ServerGroup, &attributes));
    }

    pub(super) fn volume(&mut self, item: &Item) {
        let names = ["name", "size", "description", "volume_type", "image", "snapshot_id", "availability_zone"];
        self.add(item, self.model.resource(item, Kind::Volume, &names.map(|name| (name, item.given(name)))));
    }

    pub(super) fn volume_attachment(&mut self, item: &Item) {
        let model = self.model;
        let attributes = [
            ("server_id", model.id_at(item, "vm")),
            ("volume_id", model.id_at(item, "volume")),
            ("device", item.given("device")),
        ];
        self.add(item, model.resource(item, Kind::VolumeAttachment, &attributes));
    }
}
