//! OS::Nova::Server, and the parts of it that AWS::EC2::Instance shares.

use topology::function::heat::{Function as F, UserDataFormat, python};
use topology::{Effect, Expr, Kind, Machine, Path, Removal, Resource};

use super::{ResourceType, config, deployment, network};
use crate::expression::contains;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial::{self, NULL};
use crate::heat::schema::{Fields, Property, flag, integer, list, map, missing, text};

const NETWORK: &[Property] = &[
    text("network").formerly("uuid"),
    text("subnet").to("subnet_id"),
    text("fixed_ip").format("ip_addr").to("ip_address"),
    text("port"),
    text("floating_ip"),
    text("allocate_network").one_of(&["auto"]),
    map("port_extra_properties").of(network::PORT_EXTRAS),
    missing("tag"),
];
const VOLUME_ID: Property = text("volume_id").kept();
const SNAPSHOT: Property = text("snapshot_id");
const SIZE: Property = integer("volume_size");
const DELETE: Property = flag("delete_on_termination");
const DEVICE: &[Property] = &[text("device_name").required().kept(), VOLUME_ID, SNAPSHOT, SIZE, DELETE];
const DEVICE_V2: &[Property] = &[
    text("device_name").kept(),
    text("device_type").one_of(&["cdrom", "disk"]).kept(),
    text("disk_bus").one_of(&["ide", "lame_bus", "sata", "scsi", "usb", "virtio"]).kept(),
    integer("boot_index").kept(),
    text("image").formerly("image_id"),
    text("volume_type"),
    integer("swap_size").to("volume_size"),
    integer("ephemeral_size").at_least(1).to("volume_size"),
    text("ephemeral_format").one_of(&["ext2", "ext3", "ext4", "xfs", "ntfs"]).to("guest_format"),
    VOLUME_ID,
    SNAPSHOT,
    SIZE,
    DELETE,
];
const NO_POLLING: &str = "Runnel serves a guest only its software deployments";

/// Each update policy, the attribute that it governs, and the values that change what the kind would do.
const POLICIES: [(&str, &str, &str, Effect); 4] = [
    ("flavor_update_policy", "REPLACE", "flavor", Effect::Replaces),
    ("image_update_policy", "REPLACE", "image", Effect::Replaces),
    ("user_data_update_policy", "IGNORE", "user_data", Effect::Ignored),
    ("user_data_update_policy", "REBUILD", "user_data", Effect::Wipes),
];

pub(super) const TYPES: &[ResourceType] = &[ResourceType {
    fields: &["name", "addresses", "networks", "first_address", "accessIPv4", "accessIPv6", "tags"],
    renamed: &[("instance_name", "OS-EXT-SRV-ATTR:instance_name")],
    unavailable: &["console_urls", "os_collect_config"],
    makes: "server, with its ports and volumes",
    lower: server,
    ..ResourceType::new(
        "OS::Nova::Server",
        Kind::Server,
        &[
            text("name").kept(),
            text("flavor").required().kept(),
            text("image").kept(),
            text("key_name").kept(),
            text("availability_zone").kept(),
            text("admin_pass").kept(),
            text("diskConfig").one_of(&["AUTO", "MANUAL"]).to("disk_config"),
            flag("config_drive").kept(),
            list("tags").kept(),
            map("scheduler_hints").kept(),
            map("metadata"),
            list("security_groups"),
            list("networks").of(NETWORK),
            list("block_device_mapping").of(DEVICE),
            list("block_device_mapping_v2").of(DEVICE_V2),
            text("user_data").or("\"\""),
            text("user_data_format").one_of(&["HEAT_CFNTOOLS", "RAW", "SOFTWARE_CONFIG"]),
            text("flavor_update_policy").one_of(&["RESIZE", "REPLACE"]),
            text("image_update_policy").one_of(&["REBUILD", "REPLACE", "REBUILD_PRESERVE_EPHEMERAL"]),
            text("user_data_update_policy").one_of(&["REPLACE", "IGNORE", "REBUILD"]),
            text("software_config_transport").one_of(&[
                "POLL_SERVER_CFN",
                "POLL_SERVER_HEAT",
                "POLL_TEMP_URL",
                "ZAQAR_MESSAGE",
            ]),
            text("admin_user").ignored("the image decides the login user, as it does under Heat"),
            missing("personality"),
            missing("reservation_id"),
            missing("deployment_swift_data"),
        ],
    )
}];

fn server(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let mut server = declared.resource();
    for (_, _, attribute, effect) in
        POLICIES.into_iter().filter(|(policy, value, ..)| declared.is(properties, policy, *value))
    {
        server.effects.insert(attribute.to_owned(), effect);
    }
    if declared.is(properties, "image_update_policy", "REBUILD_PRESERVE_EPHEMERAL") {
        declared
            .warning(properties.place("image_update_policy"), "this is taken as REBUILD, which keeps no local disk");
    }
    if let Some(metadata) = properties.get("metadata") {
        server = server.with("metadata", declared.call(F::ServerMetadata, vec![metadata], "metadata"));
    }
    let format = match declared.known(properties, "user_data_format").as_ref().and_then(|format| format.as_str()) {
        Some("RAW") => UserDataFormat::Raw,
        Some("SOFTWARE_CONFIG") => UserDataFormat::SoftwareConfig,
        _ => UserDataFormat::CfnTools,
    };
    server = with_user_data(declared, with_block_devices(declared, server), "user_data", format, None);

    let groups = properties.get("security_groups");
    let networks = properties.records("networks");
    let mut associations = Vec::new();
    let mut ports = Vec::new();
    for (index, network) in networks.iter().enumerate().take_while(|_| !declared.build.is_exhausted()) {
        let Some(port) = port(declared, network, index, groups.as_ref()) else { continue };
        if let Some(address) = network.get("floating_ip") {
            let association =
                Resource::new(Kind::FloatingIpAssociation).with("floatingip_id", address).with("port_id", port.clone());
            associations.push(declared.add_part(&format!("floating{index}"), association));
        }
        ports.push(port);
    }
    add(declared, server, ports, groups, None, associations)
}

/// The port that an entry of `networks` names or implies.
fn port(declared: &Declared, network: &Fields, index: usize, groups: Option<&Expr>) -> Option<Expr> {
    declared.at_least_one(network, &["network", "port", "subnet", "allocate_network"]);
    declared.at_most_one(network, &["port", "fixed_ip"]);
    if network.has("allocate_network") {
        if network.values().count() > 1 || declared.properties.records("networks").len() > 1 {
            declared.error(
                network.place("allocate_network"),
                "`allocate_network` cannot be combined with anything else in `networks`",
            );
        }
        return None;
    }
    if let Some(port) = network.get("port") {
        if declared.properties.surely_has("security_groups") && network.surely_has("port") {
            declared.error(
                declared.properties.place("security_groups"),
                "`security_groups` cannot be given with a `port`; set them on the port",
            );
        }
        if network.surely_has("port") {
            ignore(declared, network, &["network", "subnet", "port_extra_properties"], "beside `port`");
        }
        return Some(port);
    }
    let fixed = (network.has("subnet") || network.has("fixed_ip")).then(|| network.record());
    let mut port = implied_port(network.get("network"), fixed, groups.cloned());
    if let Some(extras) = network.records("port_extra_properties").first() {
        port.attributes.extend(extras.copied().map(|(name, value, _)| (name.to_owned(), value)));
        port = network::with_extras(declared, extras, port);
    }
    Some(Expr::id_of(declared.add_part(&format!("port{index}"), port)))
}

/// A port with one entry of `fixed_ips`, or none.
pub(super) fn implied_port(network: Option<Expr>, fixed: Option<Expr>, groups: Option<Expr>) -> Resource {
    let attributes = [
        ("network_id", network),
        ("fixed_ips", fixed.map(|fixed| partial::list([fixed]))),
        ("security_groups", groups),
    ];
    attributes
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .fold(Resource::new(Kind::Port), |port, (name, value)| port.with(name, value))
}

/// Adds the server and its machine. It counts as created once `attached` are too.
pub(super) fn add(
    declared: &Declared,
    server: Resource,
    ports: Vec<Expr>,
    groups: Option<Expr>,
    user: Option<&str>,
    attached: Vec<Path>,
) -> Exports {
    let server = match groups {
        _ if !ports.is_empty() => server.with("ports", partial::list(ports)),
        Some(groups) => server.with("security_groups", groups),
        None => server,
    };
    let path = &declared.path;
    let node = declared.place.group.clone().unwrap_or_else(|| path.clone());
    let machine = Machine { server: path.clone(), node, user: user.map(str::to_owned), ..Machine::default() };
    declared.build.lowered.borrow_mut().topology.machines.insert(path.clone(), machine);
    let mut exports = declared.add(server);
    exports.paths.extend(attached);
    exports
}

/// Packages the text of the property `name`, and warns of what will not work as it would under Heat.
pub(super) fn with_user_data(
    declared: &Declared,
    server: Resource,
    name: &str,
    format: UserDataFormat,
    user: Option<&str>,
) -> Resource {
    let (given, at) = (declared.properties.value(name), declared.properties.place(name));
    let metadata = &declared.request.metadata;
    let mentions = |value: &Expr, word: &str| {
        contains(value, |part| matches!(part, Expr::Value(text) if partial::holds(text, word)))
    };
    let config = config::text_of(declared, &given);
    let is_sure = declared.properties.given("user_data_format") != Some(&Expr::Unknown);
    if format == UserDataFormat::CfnTools
        && is_sure
        && (config.is_some() || partial::text(&given).is_some_and(|text| text.starts_with("#cloud-config")))
    {
        declared.warning(
            at,
            "this will be run as a program, which it is not; it needs `user_data_format: RAW` on an OS::Nova::Server",
        );
    }
    let text = config.filter(|_| format != UserDataFormat::CfnTools).unwrap_or(given);
    if format == UserDataFormat::SoftwareConfig {
        // Whichever transport is named, the agent is told to poll a signed URL.
        declared.properties.given("software_config_transport");
    } else if let Some(agent) = ["cfn-hup", "cfn-get-metadata", "os-collect-config"]
        .into_iter()
        .find(|agent| mentions(&text, agent) || mentions(metadata, agent))
    {
        declared.warning(at, format!("`{agent}` will see no changes: {NO_POLLING}"));
    } else if mentions(&text, "cfn-init") {
        declared.warning(
            at,
            format!("`cfn-init` must be in the image, and reads only the metadata given at boot: {NO_POLLING}"),
        );
    }
    if format == UserDataFormat::Raw && metadata.constant().is_none_or(|known| python::truthy(&known)) {
        declared.warning(
            declared.request.at,
            format!("with RAW user data, the guest never sees the resource's metadata: {NO_POLLING}"),
        );
    }
    if format == UserDataFormat::Raw && partial::text(&text).is_some_and(|text| text.is_empty()) {
        return server;
    }
    let package = |metadata: &Expr| {
        declared.call(F::UserData(format), vec![text.clone(), metadata.clone(), user.map_or(NULL, Expr::from)], name)
    };
    let server = server.with("user_data", package(&NULL));
    let known = metadata.constant();
    // While the format hangs on a parameter with no value, deployments have to be checked as if it had an agent.
    if format == UserDataFormat::SoftwareConfig || !is_sure {
        if known.as_ref().is_some_and(|known| known.is_object()) {
            package(metadata);
        }
        return server.with("boot_metadata", deployment::with_agent(declared, metadata));
    }
    if format == UserDataFormat::Raw || known.as_ref().is_some_and(|known| !python::truthy(known) || !known.is_object())
    {
        return server;
    }
    if known.is_some() {
        // This reports it if the two together are more than Nova takes.
        package(metadata);
    }
    // It is kept apart from the user data, since a change of it leaves the server alone.
    server.with("boot_metadata", metadata.clone())
}

/// A volume that a block device implies. Unless it is to go with the server, it outlives the provision, as in Heat.
pub(super) fn implied_volume(
    declared: &Declared,
    index: usize,
    attributes: impl IntoIterator<Item = (&'static str, Option<Expr>)>,
    goes_with_server: bool,
) -> Expr {
    let attributes = attributes.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    let removal = if goes_with_server { Removal::Delete } else { Removal::Retain };
    Expr::id_of(
        declared.add_part(&format!("volume{index}"), Resource { attributes, removal, ..Resource::new(Kind::Volume) }),
    )
}

fn ignore(declared: &Declared, fields: &Fields, names: &[&str], reason: &str) {
    for name in names.iter().filter(|name| fields.has(name)) {
        declared.warning(fields.place(name), format!("`{name}` is ignored {reason}"));
    }
}

/// The first form of block device boots if it is named `vda`.
pub(super) fn boot_index_of(device_name: &Expr) -> Expr {
    let boots = partial::text(device_name).is_some_and(|name| name.trim_start_matches("/dev/") == "vda");
    if boots { 0_i64 } else { -1 }.into()
}

fn block_device(declared: &Declared, device: &Fields, index: usize, is_v2: bool) -> Expr {
    let local = if device.has("ephemeral_size") { "ephemeral_size" } else { "ephemeral_format" };
    declared
        .exactly_one(device, &["volume_id", "snapshot_id", "image", "swap_size", local][..if is_v2 { 5 } else { 2 }]);
    let is_local = device.has("swap_size") || device.has(local);
    let boot_index = if is_v2 { Expr::from(-i64::from(is_local)) } else { boot_index_of(&device.value("device_name")) };
    let mut entry = vec![("boot_index", boot_index)];
    entry.extend(device.copied().map(|(name, value, _)| (name, value)));
    if device.has("swap_size") {
        entry.push(("guest_format", "swap".into()));
    }
    if device.has("snapshot_id") || device.has("image") {
        let attributes = [
            ("size", "volume_size"),
            ("snapshot_id", "snapshot_id"),
            ("image", "image"),
            ("volume_type", "volume_type"),
        ];
        let goes = declared.is(device, DELETE.name, true);
        if !goes {
            declared.warning(
                &device.at,
                "without `delete_on_termination: true`, this volume is left in the cloud when the server is destroyed",
            );
        }
        if device.surely_has("image") {
            declared.at_least_one(device, &["volume_size"]);
        }
        entry.push((
            "volume_id",
            implied_volume(declared, index, attributes.map(|(to, from)| (to, device.get(from))), goes),
        ));
    } else {
        if device.surely_has("volume_id") {
            ignore(declared, device, &["volume_size", "volume_type"], "beside `volume_id`");
        }
        entry.extend(device.get(DELETE.name).map(|flag| (DELETE.name, flag)));
    }
    partial::map(entry)
}

fn with_block_devices(declared: &Declared, server: Resource) -> Resource {
    let properties = &declared.properties;
    let forms = ["block_device_mapping", "block_device_mapping_v2"];
    declared.at_most_one(properties, &forms);
    let is_v2 = properties.has(forms[1]);
    let name = forms[usize::from(is_v2)];
    let devices =
        properties.records(name).iter().enumerate().map(|(index, device)| block_device(declared, device, index, is_v2));
    let devices: Vec<Expr> = devices.collect();
    let indexes: Vec<_> =
        devices.iter().filter_map(|device| Some(partial::entries(device)?.get("boot_index")?.constant())).collect();
    let booting = indexes.iter().filter(|index| **index == Some(0.into())).count();
    if booting == 0 && !properties.has("image") && indexes.iter().all(Option::is_some) {
        declared.error(&properties.at, "a server needs an `image`, or a block device to boot from");
    } else if is_v2 && booting + usize::from(properties.surely_has("image")) > 1 {
        declared
            .error(properties.place(name), "a server boots from one image or volume; give the others `boot_index: -1`");
    }
    if devices.is_empty() { server } else { server.with("block_devices", partial::list(devices)) }
}
