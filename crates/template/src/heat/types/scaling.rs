//! AWS's launch configurations, and the groups of instances that are made from them.

use std::collections::BTreeSet;

use regex::Regex;
use topology::function::heat::Function as F;
use topology::workload::Group;
use topology::{Effect, Expr, Kind};

use super::ResourceType;
use super::ec2::{BLOCK_DEVICES, PAIR, TAGS};
use super::group::{self, Members, RollingUpdate, count};
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial::{self, NULL};
use crate::heat::schema::{Fields, Property, integer, list, map, missing, text, unimplemented};

const ROLLING: &[Property] =
    &[integer("MinInstancesInService").or("0"), integer("MaxBatchSize").or("1"), text("PauseTime").or("\"PT0S\"")];
const ZONES: Property = list("AvailabilityZones").required().ignored("Nova picks each server's zone, as under Heat");
const CONFIGURATION: Property = text("LaunchConfigurationName").required();
/// What a launch configuration sets on a server.
const LAUNCHED: [&str; 6] = ["image", "flavor", "key_name", "user_data", "scheduler_hints", "block_devices"];

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        makes: "settings for a group's servers",
        lower: launch_configuration,
        ..ResourceType::new(
            "AWS::AutoScaling::LaunchConfiguration",
            Kind::Value,
            &[
                text("ImageId").required(),
                text("InstanceType").required(),
                text("KeyName"),
                text("UserData"),
                list("SecurityGroups"),
                BLOCK_DEVICES,
                list("NovaSchedulerHints").of(PAIR),
                missing("InstanceId"),
                unimplemented("KernelId"),
                unimplemented("RamDiskId"),
            ],
        )
    },
    ResourceType {
        update_policy: &[map("AutoScalingRollingUpdate").of(ROLLING)],
        makes: "a group of servers",
        lower: |declared| {
            let size = group::bounded_size(declared, ["MinSize", "MaxSize", "DesiredCapacity"]);
            instances(declared, size, "AutoScalingRollingUpdate", &["metering.AutoScalingGroupName"])
        },
        ..ResourceType::new(
            "AWS::AutoScaling::AutoScalingGroup",
            Kind::Value,
            &[
                ZONES,
                CONFIGURATION,
                integer("MinSize").required().at_least(0),
                integer("MaxSize").required().at_least(0),
                integer("DesiredCapacity").at_least(0),
                integer("Cooldown").at_least(0),
                list("VPCZoneIdentifier"),
                TAGS,
                missing("InstanceId"),
                list("LoadBalancerNames"),
                unimplemented("HealthCheckGracePeriod"),
                unimplemented("HealthCheckType"),
            ],
        )
    },
    ResourceType {
        update_policy: &[map("RollingUpdate").of(ROLLING)],
        makes: "a group of servers",
        lower: |declared| {
            let size = count(declared, &declared.properties, "Size").map(|size| Group { size, min: 0, max: None });
            instances(declared, size, "RollingUpdate", &[])
        },
        ..ResourceType::new(
            "OS::Heat::InstanceGroup",
            Kind::Value,
            &[ZONES, CONFIGURATION, integer("Size").required().at_least(0), TAGS, list("LoadBalancerNames")],
        )
    },
];

fn launch_configuration(declared: &Declared) -> Exports {
    let name = declared.build.physical_name(declared.place, declared.request.name);
    let admit = |value| declared.build.admit(value, declared.request.at);
    let settings = declared.properties.values().filter(|(name, _)| *name != "InstanceId");
    let configuration =
        (settings.map(|(name, value)| (name, admit(value))).collect(), admit(declared.request.metadata.clone()));
    declared.build.shared.borrow_mut().launch_configurations.insert(name.clone(), configuration);
    declared.add_anchor(name.into(), [])
}

/// The seconds in an ISO 8601 duration such as `PT1M30S`.
fn seconds(duration: &str) -> Option<u64> {
    let parts = Regex::new(r"^PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?$").ok()?.captures(duration)?;
    (1..=3).try_fold(0_u64, |sum, index| {
        sum.checked_mul(60)?.checked_add(parts.get(index).map_or(Ok(0), |part| part.as_str().parse()).ok()?)
    })
}

fn rolling_update(declared: &Declared, policy: &Fields) -> Option<RollingUpdate> {
    let pause = seconds(declared.known(policy, "PauseTime")?.as_str()?).filter(|seconds| *seconds <= 3600);
    if pause.is_none() {
        declared.error(policy.place("PauseTime"), "`PauseTime` must be a duration such as PT1M30S, of an hour at most");
    }
    let (batch_size, in_service) =
        (count(declared, policy, "MaxBatchSize")?, count(declared, policy, "MinInstancesInService")?);
    Some(RollingUpdate { batch_size, in_service, pause_seconds: pause? })
}

/// The group's own tags, and those by which Heat tells its servers.
fn tags(declared: &Declared, labels: &[&str]) -> Expr {
    let own = declared.properties.records("Tags");
    let is_metered =
        own.iter().filter_map(|tag| partial::text(&tag.value("Key"))).any(|key| key.starts_with("metering."));
    let labels = (!is_metered).then_some(&"metering.groupname").into_iter().chain(labels);
    let labels = labels.map(|key| partial::map([("Key", (*key).into()), ("Value", declared.physical_name())]));
    partial::list(own.iter().map(|tag| partial::map(tag.values())).chain(labels))
}

fn instances(declared: &Declared, size: Option<Group>, policy: &str, labels: &[&str]) -> Exports {
    let properties = &declared.properties;
    let lowered = || {
        let name = declared.known(properties, CONFIGURATION.name)?;
        let found = declared.build.shared.borrow().launch_configurations.get(name.as_str()?).cloned();
        let Some((mut settings, metadata)) = found else {
            declared.error(
                properties.place(CONFIGURATION.name),
                "`LaunchConfigurationName` must be a reference to a launch configuration",
            );
            return None;
        };
        settings.push(("Tags", tags(declared, labels)));
        match &declared.items(properties, "VPCZoneIdentifier")[..] {
            [] => {}
            [subnet] => settings.push(("SubnetId", subnet.clone())),
            _ => declared.error(properties.place("VPCZoneIdentifier"), "`VPCZoneIdentifier` can name only one subnet"),
        }
        let rolling_update =
            declared.policy.records(policy).first().and_then(|policy| rolling_update(declared, policy));
        let members = Members {
            type_name: "AWS::EC2::Instance",
            node: None,
            properties: &|_| declared.build.admit(partial::map(settings.clone()), declared.request.at),
            metadata,
            size,
            skipped: BTreeSet::new(),
            rolling_update,
            creation_batch: None,
        };
        let mut exports = group::lower(declared, &members)?;
        let balanced = super::elb::balance(declared, &exports);
        exports.paths.extend(balanced);
        if rolling_update.is_none() {
            keep_as_launched(declared, &exports);
        }
        let addresses = exports.members.values().map(|member| member.listed("PublicIp")?.ok());
        let addresses = partial::list(addresses.map(|address| address.unwrap_or(NULL)));
        let list =
            if exports.members.is_empty() { NULL } else { declared.call(F::Join, vec![",".into(), addresses], "") };
        Some(Exports { reference: declared.physical_name(), ..exports.with("InstanceList", list) })
    };
    lowered().unwrap_or_else(Exports::unknown)
}

/// With no rolling update, a changed launch configuration applies to new servers alone.
fn keep_as_launched(declared: &Declared, group: &Exports) {
    let resources = &mut declared.build.lowered.borrow_mut().topology.resources;
    for path in group.members.values().flat_map(|member| &member.paths) {
        if let Some(server) = resources.get_mut(path).filter(|resource| resource.kind == Kind::Server) {
            server.effects.extend(LAUNCHED.map(|attribute| (attribute.to_owned(), Effect::Ignored)));
        }
    }
}
