//! Networks, subnets, routers, ports and floating addresses.

use topology::{Expr, Kind, Presence, Resource};

use super::model::{Item, Link, Model};
use super::schema::Entity;
use super::{Output, facts};

/// A setting that only an administrator may send is left out while it has its default.
fn unless_default(item: &Item, name: &str) -> Option<Expr> {
    item.given(name).filter(|value| *value != false.into() && *value != 0_u64.into())
}

impl Model<'_> {
    /// A port of `item` on its `subnet`.
    pub(super) fn port(&self, item: &Item, name: Option<Expr>, address: Option<Expr>) -> Resource {
        let subnet = self.target(item, "subnet");
        let fixed = self.id_at(item, "subnet").map(|id| {
            let fields = [("subnet_id", id)].into_iter().chain(address.map(|address| ("ip_address", address)));
            Expr::List(vec![Expr::map(fields)])
        });
        let attributes = [
            ("name", name),
            ("project_id", self.id_at(item, "project").filter(|_| item.entity != Entity::Host)),
            ("network_id", subnet.and_then(|subnet| self.id_at(subnet, "network"))),
            ("fixed_ips", fixed),
        ];
        self.resource(item, Kind::Port, &attributes)
    }
}

impl Output<'_> {
    pub(super) fn network(&mut self, item: &Item) {
        let attributes = [
            ("name", item.given("name")),
            ("project_id", self.model.id_at(item, "project")),
            ("router:external", unless_default(item, "external")),
            ("shared", unless_default(item, "shared")),
            ("provider:physical_network", item.given("physical_network")),
            ("provider:network_type", item.given("network_type")),
            ("provider:segmentation_id", unless_default(item, "segmentation_id")),
        ];
        self.add(item, self.model.resource(item, Kind::Network, &attributes));
    }

    pub(super) fn subnet(&mut self, item: &Item) {
        let model = self.model;
        let (start, end) = (item.given("allocation_start"), item.given("allocation_end"));
        if start.is_some() != end.is_some() {
            let at = item.position(if start.is_some() { "allocation_start" } else { "allocation_end" });
            model.reader.warning(at, "this has no effect: a pool needs both `allocation_start` and `allocation_end`");
        }
        let has_no_gateway = model.is(item, "disable_gateway_ip", true);
        if has_no_gateway && item.given("gateway_ip").is_some() {
            model.reader.error(item.position("gateway_ip"), "`gateway_ip` contradicts `disable_gateway_ip`");
        }
        let pool = start.zip(end).map(|(start, end)| Expr::List(vec![Expr::map([("start", start), ("end", end)])]));
        let attributes = [
            ("name", item.given("name")),
            ("project_id", model.id_at(item, "project")),
            ("network_id", model.id_at(item, "network")),
            ("cidr", item.given("network_address")),
            ("enable_dhcp", item.given("dhcp")),
            ("allocation_pools", pool),
            ("dns_nameservers", item.given("dns_servers")),
            ("gateway_ip", if has_no_gateway { Some("".into()) } else { item.given("gateway_ip") }),
        ];
        self.add(item, model.resource(item, Kind::Subnet, &attributes));
        if let Some(router) = item.links("router").first() {
            self.interface(item, "interface", router, &Link::Declared(item.index));
        }
    }

    pub(super) fn router(&mut self, item: &Item) {
        let model = self.model;
        let attributes = [
            ("name", item.given("name")),
            ("project_id", model.id_at(item, "project")),
            ("admin_state_up", model.text(item, "admin_state").map(|state| (state == "up").into())),
            ("ha", unless_default(item, "ha")),
            ("distributed", unless_default(item, "distributed")),
            ("external_gateway_info", model.id_at(item, "ext_gateway").map(|id| Expr::map([("network_id", id)]))),
            ("exclusive", Some(true.into())),
        ];
        self.add(item, model.resource(item, Kind::Router, &attributes));
        for (index, subnet) in item.links("subnets").iter().enumerate() {
            let id = model.id(subnet);
            let name = id.constant().and_then(|name| name.as_str().map(str::to_owned));
            let name = name.or_else(|| id.references().first().map(|path| (*path).to_owned()));
            let part = format!("interface-{}", name.unwrap_or_else(|| index.to_string()));
            self.interface(item, &part, &Link::Declared(item.index), subnet);
        }
    }

    /// Joins a subnet to a router, unless the template manages neither.
    fn interface(&mut self, owner: &Item, part: &str, router: &Link, subnet: &Link) {
        let model = self.model;
        let ends = [router, subnet].map(|link| model.declared(link));
        if ends.iter().flatten().all(|end| end.presence() == Presence::Borrowed) {
            return;
        }
        let mut interface = Resource {
            cloud: owner.cloud.clone(),
            origin: Some(owner.at.origin()),
            ..Resource::new(Kind::RouterInterface)
                .with("router_id", model.id(router))
                .with("subnet_id", model.id(subnet))
        };
        interface = ends.into_iter().fold(interface, |interface, end| model.part_of(end, interface));
        // One end that is retained must not keep the other from being deleted.
        let is_deleted = |end: &&Item| {
            end.presence() == Presence::Managed && model.resource(end, Kind::Value, &[]).removal == Default::default()
        };
        if ends.iter().flatten().any(is_deleted) {
            interface.removal = Default::default();
        }
        self.add_part(owner, part, interface);
    }

    pub(super) fn route(&mut self, item: &Item) {
        let model = self.model;
        let attributes = [
            ("router_id", model.id_at(item, "router")),
            ("destination", item.given("destination")),
            ("nexthop", item.given("nexthop")),
        ];
        self.add(item, model.part_of(model.target(item, "router"), model.resource(item, Kind::Route, &attributes)));
    }

    pub(super) fn router_port(&mut self, item: &Item) {
        let model = self.model;
        self.add(item, model.port(item, item.given("name"), item.given("address")));
        if item.presence() != Presence::Borrowed {
            let attributes = [("router_id", model.id_at(item, "router")), ("port_id", Some(Expr::id_of(&item.path)))];
            self.add_part(item, "interface", model.resource(item, Kind::RouterInterface, &attributes));
        }
    }

    pub(super) fn host_port(&mut self, item: &Item) {
        let model = self.model;
        let is_borrowed = |machine: &Item| machine.presence() == Presence::Borrowed;
        if item.presence() == Presence::Managed && model.target(item, "vm").is_some_and(is_borrowed) {
            model.reader.error(item.position("vm"), "a port cannot be added to a machine that is not `managed`");
        }
        let address = item.given("address");
        let is_pinned = model.is(item, "dhcp", false);
        if is_pinned && address.is_none() && item.presence() == Presence::Managed {
            model.reader.error(item.position("dhcp"), "`dhcp: false` pins the port's `address`, and it has none");
        } else if model.is(item, "dhcp", true) && address.is_some() {
            model.reader.warning(item.position("address"), "`address` has no effect unless `dhcp` is false");
        }
        let mut port = model.port(item, item.given("name"), address.filter(|_| is_pinned));
        if port.presence == Presence::Managed && model.is(item, "portsecurity", false) {
            port = port.with("port_security_enabled", false).with("security_groups", Vec::new());
        } else if port.presence == Presence::Managed {
            let groups = model.target(item, "vm").and_then(|machine| model.security_groups(machine));
            port.attributes.extend(groups.map(|groups| ("security_groups".to_owned(), groups)));
        }
        self.add(item, port);
    }

    pub(super) fn floating_ip(&mut self, item: &Item) {
        let model = self.model;
        let port = match model.target(item, "port").filter(|port| port.entity == Entity::Host) {
            Some(host) if host.links("subnet").is_empty() => {
                model.reader.error(item.position("port"), format!("`{}` has no `subnet`, and so no port", host.path));
                None
            }
            Some(host) => Some(Expr::id_of(facts::eth0(host))),
            None => model.id_at(item, "port"),
        };
        let is_borrowed = item.presence() == Presence::Borrowed;
        if is_borrowed && item.given("address").is_none() {
            model.reader.error(item.position("managed"), "a floating address that is not managed needs its `address`");
        }
        let attributes = [
            ("name", item.given("address").filter(|_| is_borrowed)),
            ("description", Some(facts::floating_name(model, item))),
            ("project_id", model.id_at(item, "project")),
            ("floating_network_id", model.id_at(item, "external_network")),
            ("floating_ip_address", item.given("address")),
            ("port_id", port),
        ];
        self.add(item, model.resource(item, Kind::FloatingIp, &attributes));
    }
}
