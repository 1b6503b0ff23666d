//! EC2's instances, volumes and elastic addresses.

use indexmap::IndexMap;
use topology::function::heat::{Function as F, UserDataFormat, python};
use topology::{Effect, Expr, Kind, Resource};

use super::routing::ONLY_EXTERNAL;
use super::{ResourceType, server};
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Fields, Property, flag, integer, list, map, text, unimplemented};

/// The login user that Heat has cloud-init make on an instance.
const USER: &str = "ec2-user";
pub(super) const PAIR: &[Property] = &[text("Key").required(), text("Value").required()];
pub(super) const TAGS: Property = list("Tags").of(PAIR);
pub(super) const BLOCK_DEVICES: Property = list("BlockDeviceMappings").of(&[
    text("DeviceName").required(),
    map("Ebs").required().of(&[
        text("SnapshotId").required(),
        text("VolumeSize"),
        flag("DeleteOnTermination").or("true"),
        unimplemented("Iops"),
        unimplemented("VolumeType"),
    ]),
    unimplemented("NoDevice"),
    unimplemented("VirtualName"),
]);

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        renamed: &[
            ("AvailabilityZone", "OS-EXT-AZ:availability_zone"),
            ("PrivateDnsName", "first_address"),
            ("PublicDnsName", "first_address"),
            ("PrivateIp", "first_address"),
            ("PublicIp", "first_address"),
        ],
        makes: "server, with its port and volumes",
        lower: instance,
        ..ResourceType::new(
            "AWS::EC2::Instance",
            Kind::Server,
            &[
                text("ImageId").required().to("image"),
                text("InstanceType").required().to("flavor"),
                text("KeyName").to("key_name"),
                text("AvailabilityZone").to("availability_zone"),
                text("UserData").or("\"\""),
                text("SubnetId"),
                list("SecurityGroups"),
                list("SecurityGroupIds"),
                list("NetworkInterfaces"),
                list("NovaSchedulerHints").of(PAIR),
                list("Volumes").of(&[text("Device").required(), text("VolumeId").required()]),
                TAGS,
                BLOCK_DEVICES,
                unimplemented("DisableApiTermination"),
                unimplemented("KernelId"),
                unimplemented("Monitoring"),
                unimplemented("PlacementGroupName"),
                unimplemented("PrivateIpAddress"),
                unimplemented("RamDiskId"),
                unimplemented("SourceDestCheck"),
                unimplemented("Tenancy"),
            ],
        )
    },
    ResourceType {
        lower: |declared| {
            declared.at_least_one(&declared.properties, &["Size", "SnapshotId"]);
            declared.add(with_tags(declared, declared.resource()))
        },
        ..ResourceType::new(
            "AWS::EC2::Volume",
            Kind::Volume,
            &[
                text("AvailabilityZone").required().to("availability_zone"),
                integer("Size").at_least(1).to("size"),
                text("SnapshotId").to("backup_id"),
                TAGS,
            ],
        )
    },
    ResourceType::new(
        "AWS::EC2::VolumeAttachment",
        Kind::VolumeAttachment,
        &[
            text("InstanceId").required().to("server_id"),
            text("VolumeId").required().to("volume_id"),
            text("Device").required().which_is("one of /dev/vdb to /dev/vdz", is_extra_disk).to("device"),
        ],
    ),
    ResourceType {
        reference: "floating_ip_address",
        renamed: &[("AllocationId", "id")],
        lower: |declared| declared.add(declared.resource().with("floating_network_id", ONLY_EXTERNAL)),
        ..ResourceType::new(
            "AWS::EC2::EIP",
            Kind::FloatingIp,
            &[text("InstanceId").to("server_id"), text("Domain").one_of(&["vpc"])],
        )
    },
    ResourceType {
        lower: association,
        ..ResourceType::new(
            "AWS::EC2::EIPAssociation",
            Kind::FloatingIpAssociation,
            &[
                text("EIP").format("ip_addr").to("floatingip_id"),
                text("AllocationId").to("floatingip_id"),
                text("InstanceId").to("server_id"),
                text("NetworkInterfaceId").to("port_id"),
            ],
        )
    },
];

fn is_extra_disk(device: &str) -> bool {
    matches!(device.strip_prefix("/dev/vd").map(str::as_bytes), Some([b'b'..=b'z']))
}

/// The `Key` and `Value` of each item. A key must be known, since it becomes a key of a map.
fn pairs(declared: &Declared, name: &str) -> Vec<(String, Expr)> {
    let pair = |fields: &Fields| Some((python::text(&declared.known(fields, "Key")?), fields.value("Value")));
    declared.properties.records(name).iter().filter_map(pair).collect()
}

fn with_tags(declared: &Declared, resource: Resource) -> Resource {
    let tags = pairs(declared, "Tags");
    if tags.is_empty() { resource } else { resource.with("metadata", partial::map(tags)) }
}

/// A hint that is given twice becomes a list.
fn with_hints(declared: &Declared, server: Resource) -> Resource {
    let mut hints: IndexMap<String, Vec<Expr>> = IndexMap::new();
    pairs(declared, "NovaSchedulerHints")
        .into_iter()
        .for_each(|(key, value)| hints.entry(key).or_default().push(value));
    if hints.is_empty() {
        return server;
    }
    let hints = hints
        .into_iter()
        .map(|(key, mut values)| (key, if values.len() == 1 { values.remove(0) } else { partial::list(values) }));
    server.with("scheduler_hints", partial::map(hints))
}

fn with_block_devices(declared: &Declared, server: Resource) -> Resource {
    let devices = declared.properties.records(BLOCK_DEVICES.name).iter().enumerate().filter_map(|(index, device)| {
        let (name, disk) = (device.value("DeviceName"), device.records("Ebs").first()?);
        let attributes = [("snapshot_id", disk.get("SnapshotId")), ("size", disk.get("VolumeSize"))];
        let volume =
            server::implied_volume(declared, index, attributes, declared.is(disk, "DeleteOnTermination", true));
        Some(partial::map([("volume_id", volume), ("boot_index", server::boot_index_of(&name)), ("device_name", name)]))
    });
    let devices: Vec<Expr> = devices.collect();
    if devices.is_empty() { server } else { server.with("block_devices", partial::list(devices)) }
}

/// The ports of `NetworkInterfaces`, which holds ids, or maps with an id and an index.
fn interfaces(declared: &Declared) -> Vec<Expr> {
    let numbered =
        declared.items(&declared.properties, "NetworkInterfaces").into_iter().zip(0..).map(|(item, position)| {
            let Some(mut fields) = partial::entries(&item) else { return (position, item) };
            let index = fields.shift_remove("DeviceIndex").and_then(|index| python::integer(&index.constant()?));
            let port = fields.shift_remove("NetworkInterfaceId");
            if index.is_none() || port.is_none() || !fields.is_empty() {
                let message =
                    "a map in `NetworkInterfaces` has a `NetworkInterfaceId`, a `DeviceIndex` and nothing else";
                declared.error(declared.properties.place("NetworkInterfaces"), message);
            }
            (index.unwrap_or(position), port.unwrap_or(Expr::Unknown))
        });
    let mut numbered: Vec<(i64, Expr)> = numbered.collect();
    numbered.sort_by_key(|(index, _)| *index);
    numbered.into_iter().map(|(_, port)| port).collect()
}

fn instance(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let mut server = with_block_devices(declared, with_hints(declared, with_tags(declared, declared.resource())));
    server = server::with_user_data(declared, server, "UserData", UserDataFormat::CfnTools, Some(USER));
    server.effects.insert("image".into(), Effect::Replaces);

    let lists = ["SecurityGroups", "SecurityGroupIds"];
    lists.iter().for_each(|name| declared.at_most_one(properties, &["NetworkInterfaces", name]));
    let groups: Vec<Expr> = lists.iter().filter_map(|name| properties.get(name)).collect();
    let groups = (!groups.is_empty())
        .then(|| declared.call(F::ListConcat { unique: false }, vec![partial::list(groups)], lists[0]));
    let mut ports = interfaces(declared);
    match properties.get("SubnetId") {
        Some(_) if properties.has("NetworkInterfaces") => {
            declared.warning(properties.place("SubnetId"), "`SubnetId` is ignored beside `NetworkInterfaces`")
        }
        Some(subnet) => {
            let port = server::implied_port(None, Some(partial::map([("subnet_id", subnet)])), groups.clone());
            ports.push(Expr::id_of(declared.add_part("port0", port)));
        }
        None => {}
    }
    let attachments = properties.records("Volumes").iter().enumerate().map(|(index, volume)| {
        let attachment = Resource::new(Kind::VolumeAttachment).with("server_id", declared.id());
        declared.add_part(
            &format!("attachment{index}"),
            attachment.with("volume_id", volume.value("VolumeId")).with("device", volume.value("Device")),
        )
    });
    server::add(declared, server, ports, groups, Some(USER), attachments.collect())
}

fn association(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    declared.exactly_one(properties, &["EIP", "AllocationId"]);
    declared.at_least_one(
        properties,
        if properties.surely_has("EIP") { &["InstanceId"] } else { &["InstanceId", "NetworkInterfaceId"] },
    );
    let mut association = declared.resource();
    if properties.has("NetworkInterfaceId") {
        association.attributes.remove("server_id");
    }
    Exports { reference: declared.physical_name(), ..declared.add(association) }
}
