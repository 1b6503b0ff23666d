//! EC2's networking. A VPC is a network and a router of the same name; a route table is a further router.

use topology::{Expr, Kind, Resource};

use super::routing::ONLY_EXTERNAL;
use super::{ResourceType, Shared, server};
use crate::document::Position;
use crate::expression::port_address;
use crate::heat::build::Build;
use crate::heat::declared::{Declared, borrowed};
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Property, list, text, unimplemented};

const AS_IN_HEAT: &str = "it has no counterpart in Neutron, and Heat ignores it too";
const TAGS: Property = list("Tags").ignored(AS_IN_HEAT);
const VPC: Property = text("VpcId").required();

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        makes: "network and router",
        lower: vpc,
        ..ResourceType::new(
            "AWS::EC2::VPC",
            Kind::Network,
            &[text("CidrBlock").ignored(AS_IN_HEAT), TAGS, unimplemented("InstanceTenancy")],
        )
    },
    ResourceType {
        makes: "subnet, on its VPC's router",
        lower: subnet,
        ..ResourceType::new(
            "AWS::EC2::Subnet",
            Kind::Subnet,
            &[VPC.to("network_id"), text("CidrBlock").required().to("cidr"), text("AvailabilityZone"), TAGS],
        )
    },
    ResourceType {
        lower: network_interface,
        ..ResourceType::new(
            "AWS::EC2::NetworkInterface",
            Kind::Port,
            &[
                text("SubnetId").required(),
                text("PrivateIpAddress"),
                list("GroupSet"),
                text("Description"),
                TAGS,
                unimplemented("SourceDestCheck"),
            ],
        )
    },
    ResourceType {
        lower: |declared| {
            declared
                .build
                .shared
                .borrow_mut()
                .route_tables
                .push((declared.properties.value("VpcId"), declared.path.clone()));
            declared.add(declared.resource())
        },
        ..ResourceType::new("AWS::EC2::RouteTable", Kind::Router, &[VPC, TAGS])
    },
    ResourceType {
        makes: "the subnet's interface, on that router",
        lower: association,
        ..ResourceType::new(
            "AWS::EC2::SubnetRouteTableAssociation",
            Kind::RouterInterface,
            &[text("RouteTableId").required().to("router_id"), text("SubnetId").required().to("subnet_id")],
        )
    },
    ResourceType {
        makes: "nothing",
        lower: |declared| declared.add_anchor(declared.physical_name(), []),
        ..ResourceType::new("AWS::EC2::InternetGateway", Kind::Value, &[TAGS])
    },
    ResourceType {
        makes: "a gateway for each route table of the VPC",
        lower: |declared| {
            declared
                .build
                .shared
                .borrow_mut()
                .gateway_attachments
                .push((declared.properties.value("VpcId"), declared.path.clone()));
            declared.add_anchor(declared.request.name.into(), [])
        },
        ..ResourceType::new(
            "AWS::EC2::VPCGatewayAttachment",
            Kind::Value,
            &[VPC, text("InternetGatewayId"), unimplemented("VpnGatewayId")],
        )
    },
];

/// The path of a part that the resource with this id implies, if it does.
fn part_of(declared: &Declared, id: &Expr, part: &str) -> Option<String> {
    let path = format!("{}/{part}", partial::pointee(id)?);
    declared.build.lowered.borrow().topology.resources.contains_key(&path).then_some(path)
}

fn vpc(declared: &Declared) -> Exports {
    let mut exports = declared.add(declared.resource());
    exports.paths.push(
        declared.add_part("router", Resource::new(Kind::Router).with("name", Expr::attribute(&declared.path, "name"))),
    );
    exports
}

fn subnet(declared: &Declared) -> Exports {
    let network = declared.properties.value("VpcId");
    let router = match part_of(declared, &network, "router") {
        Some(router) => Some(router),
        // Another network of this template has no router to join.
        None if partial::pointee(&network).is_some() => None,
        None => {
            let network = declared.add_part("vpc", borrowed(Kind::Network, network));
            Some(declared.add_part("router", borrowed(Kind::Router, Expr::attribute(network, "name"))))
        }
    };
    let mut exports =
        declared.add(declared.resource()).with("AvailabilityZone", declared.properties.value("AvailabilityZone"));
    exports.paths.extend(router.map(|router| {
        let interface = Resource::new(Kind::RouterInterface)
            .with("router_id", Expr::id_of(router))
            .with("subnet_id", declared.id());
        declared.add_part("interface", interface)
    }));
    exports
}

fn network_interface(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let fixed = [("subnet_id", "SubnetId"), ("ip_address", "PrivateIpAddress")];
    let fixed = partial::map(fixed.into_iter().filter_map(|(to, from)| Some((to, properties.get(from)?))));
    let mut port = server::implied_port(None, Some(fixed), properties.given("GroupSet").cloned());
    port.attributes.extend(properties.get("Description").map(|description| ("description".to_owned(), description)));
    declared.add(port).with("PrivateIpAddress", port_address(&declared.path, 0))
}

/// Heat moves the subnet from the VPC's router. Here it goes to the route table in the first place.
fn association(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let Some(interface) = part_of(declared, &properties.value("SubnetId"), "interface") else {
        return declared.add(declared.resource());
    };
    let table = properties.value("RouteTableId");
    {
        let resources = &mut declared.build.lowered.borrow_mut().topology.resources;
        if let Some(router) = partial::pointee(&table).and_then(|path| resources.get_mut(path)) {
            router.depends_on.remove(&interface);
        }
        if let Some(moved) = resources.get_mut(&interface) {
            moved.attributes.insert("router_id".into(), table);
        }
    }
    declared.add_anchor(declared.request.name.into(), [interface])
}

impl Shared {
    /// Gives each attachment's route tables their gateways. A table may be declared after the attachment.
    pub(in crate::heat) fn connect_gateways(&self, build: &Build) {
        let topology = &mut build.lowered.borrow_mut().topology;
        for (vpc, path) in &self.gateway_attachments {
            let Some(mut attachment) = topology.resources.get(path).cloned() else { continue };
            let at = attachment
                .origin
                .as_ref()
                .map_or_else(|| Position::start_of(&build.reader.bundle.entry), Position::from);
            let blank = Resource {
                kind: Kind::RouterGateway,
                type_name: Kind::RouterGateway.spec().name.into(),
                ..attachment.clone()
            };
            for (_, table) in self.route_tables.iter().filter(|(of, _)| of == vpc) {
                if !build.count(&at) || !build.count_waits(&blank.depends_on, &at) {
                    return;
                }
                let part = format!("{path}/{}", table.replace('/', "."));
                let gateway = blank.clone().with("router_id", Expr::id_of(table)).with("network_id", ONLY_EXTERNAL);
                topology.resources.insert(part.clone(), gateway);
                attachment.depends_on.insert(part);
            }
            topology.resources.insert(path.clone(), attachment);
        }
    }
}
