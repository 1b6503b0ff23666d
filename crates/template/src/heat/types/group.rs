//! Groups of like resources. A group has a set size, which `runnel scale` can override.

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::Value;
use topology::function::heat::Function as F;
use topology::workload::Group;
use topology::{Expr, Kind, Path, Resource, Rolling};

use super::{ResourceType, removed};
use crate::document::{Node, Position};
use crate::heat::declared::{Declared, Request};
use crate::heat::exports::{Exports, Unlisted};
use crate::heat::partial::{self, NULL};
use crate::heat::registry::{Implementation, Registry};
use crate::heat::schema::{Fields, Property, integer, list, map, number, text};
use crate::heat::unused::ask_for_files;
use crate::reader::Reader;

const BATCH_SIZE: Property = integer("max_batch_size").or("1").at_least(1);
const PAUSE: Property = number("pause_time").or("0").at_least(0);
const ROLLING: &[Property] = &[integer("min_in_service").or("0").at_least(0), BATCH_SIZE, PAUSE];
const MEMBER: &[Property] = &[text("type").required(), map("properties").or("{}"), map("metadata").or("{}")];
/// The most resources of a creation batch that each member of the next waits for directly.
const MAX_DIRECT_WAITS: usize = 16;

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        update_policy: &[
            map("rolling_update").of(ROLLING),
            map("batch_create")
                .of(&[BATCH_SIZE, number("pause_time").ignored("each batch starts when the last is complete")]),
        ],
        makes: "a group of any type",
        lower: resource_group,
        ..ResourceType::new(
            "OS::Heat::ResourceGroup",
            Kind::Value,
            &[
                integer("count").or("1").at_least(0),
                text("index_var").or("\"%index%\"").which_is("3 characters or more", |text| text.chars().count() >= 3),
                map("resource_def").required().of(MEMBER),
                list("removal_policies").of(&[list("resource_list")]),
                text("removal_policies_mode").one_of(&["append", "update"]),
            ],
        )
    },
    ResourceType {
        makes: "a group of any type",
        lower: auto_scaling_group,
        ..ResourceType::new(
            "OS::Heat::AutoScalingGroup",
            Kind::Value,
            &[
                map("resource").required().of(MEMBER),
                integer("min_size").required().at_least(0),
                integer("max_size").required().at_least(0),
                integer("desired_capacity").at_least(0),
                integer("cooldown").at_least(0),
                map("rolling_updates").or("{}").of(ROLLING),
            ],
        )
    },
];

/// What a group holds.
pub(super) struct Members<'a> {
    pub type_name: &'a str,
    pub node: Option<&'a Node>,
    /// Each member's properties, from its name. They have been counted against the limits.
    pub properties: &'a dyn Fn(&str) -> Expr,
    pub metadata: Expr,
    /// Absent if a parameter that has no value decides it.
    pub size: Option<Group>,
    /// Numbers that no member takes.
    pub skipped: BTreeSet<u64>,
    pub rolling_update: Option<RollingUpdate>,
    /// How many are created at a time.
    pub creation_batch: Option<u32>,
}

/// How a rolling update proceeds.
#[derive(Clone, Copy)]
pub(super) struct RollingUpdate {
    pub batch_size: u32,
    pub in_service: u32,
    pub pause_seconds: u64,
}

/// A field that counts something.
pub(super) fn count(declared: &Declared, fields: &Fields, name: &str) -> Option<u32> {
    let number = declared.known(fields, name)?.as_i64()?;
    Some(u32::try_from(number.max(0)).unwrap_or(u32::MAX))
}

/// A scaling group's size and bounds, from the properties of these names.
pub(super) fn bounded_size(declared: &Declared, [min, max, desired]: [&str; 3]) -> Option<Group> {
    let properties = &declared.properties;
    let (low, high) = (count(declared, properties, min)?, count(declared, properties, max)?);
    let size = if properties.has(desired) { count(declared, properties, desired)? } else { low };
    if !(low..=high).contains(&size) {
        declared.error(properties.place(desired), format!("its size must lie between `{min}` and `{max}`"));
        return None;
    }
    Some(Group { size, min: low, max: Some(high) })
}

/// An empty group can be scaled up later, from the files that its plan has. A count of 0 also switches a feature off,
/// so what is wrong is only a warning.
fn check_future_member(reader: &Reader, registry: &Registry, type_name: &str, at: &Position) {
    let warn = |fault: String| reader.warning(at, format!("the group cannot grow: {fault}"));
    match registry.resolve(type_name, "0", at) {
        Ok(Implementation::Template { file, at, .. }) => match reader.find(&file, &at) {
            Some(template) => ask_for_files(reader, registry, template),
            None => warn(format!("the file `{file}` is missing")),
        },
        Ok(_) => {}
        Err(fault) => warn(fault),
    }
}

/// Lowers the members, which are named by number, and the group that waits for them all.
pub(super) fn lower(declared: &Declared, members: &Members) -> Option<Exports> {
    let (build, at) = (declared.build, declared.request.at);
    let mut place = declared.inside(None)?;
    place.group = Some(declared.path.clone());
    let group = members.size.map(|group| Group {
        size: build.reader.options.sizes.get(&declared.path).copied().unwrap_or(group.size),
        ..group
    });
    if let Some(group) = group {
        if group.size < group.min || group.max.is_some_and(|max| group.size > max) {
            declared.error(at, format!("it cannot be scaled to {}, which is outside its bounds", group.size));
            return None;
        }
        build.lowered.borrow_mut().topology.workload.groups.insert(declared.path.clone(), group);
    }
    // With no size, one member is lowered so that it is checked.
    let size = group.map_or(1, |group| group.size);
    if members.rolling_update.is_some_and(|rolling_update| rolling_update.in_service >= size && size > 0) {
        declared.warning(at, "a rolling update adds no spare members, so one at a time will be out of service");
    }
    let type_at = members.node.and_then(|node| node.get("type")).map_or(at, |node| &node.at);
    if size == 0 {
        check_future_member(build.reader, &place.registry, members.type_name, type_at);
    }
    let mut exports = IndexMap::new();
    let (mut earlier, mut batch): (Vec<Path>, Vec<Path>) = Default::default();
    let retired = build.reader.options.retired.get(&declared.path);
    let is_skipped = |number: &u64| members.skipped.contains(number) || retired.is_some_and(|it| it.contains(number));
    let names = (0_u64..).filter(|number| !is_skipped(number)).map(|number| number.to_string());
    for (index, name) in (0..size).zip(names) {
        let implementation = place
            .registry
            .resolve(members.type_name, &name, type_at)
            .map_err(|message| build.reader.error(type_at, message))
            .ok()?;
        if let Some(RollingUpdate { batch_size, in_service, pause_seconds }) = members.rolling_update {
            let batch = index / batch_size.min(size.saturating_sub(in_service)).max(1);
            place.rolling = Some(Rolling { group: declared.path.clone(), batch: batch as usize, pause_seconds });
        }
        if members.creation_batch.is_some_and(|batch_size| index % batch_size.max(1) == 0) {
            earlier = std::mem::take(&mut batch);
            if earlier.len() > MAX_DIRECT_WAITS {
                // One barrier between two batches keeps the edges from growing with the square of their size.
                let barrier = Resource { depends_on: earlier.into_iter().collect(), ..Resource::new(Kind::Value) };
                earlier = vec![declared.add_part(&format!("before-{name}"), barrier)];
            }
        }
        let request = Request {
            name: &name,
            type_name: members.type_name,
            at: type_at,
            node: members.node.and_then(|node| node.get("properties")),
            properties: (members.properties)(&name),
            metadata: build.admit(members.metadata.clone(), at),
            update_policy: partial::map::<&str>([]),
            description: None,
            external_id: None,
            removal: None,
            waits: earlier.iter().cloned().collect(),
        };
        let member = request.lower(build, &place, implementation);
        if build.is_exhausted() {
            return None;
        }
        batch.extend(member.paths.clone());
        let known_as = build.reader.options.identities.members.get(&format!("{}{name}", place.prefix)).cloned();
        exports.insert(known_as.unwrap_or(name), Rc::new(member));
    }
    let anchor =
        declared.add_anchor(build.uuid(&place.prefix).into(), exports.values().flat_map(|member| member.paths.clone()));
    let cooldown = ["cooldown", "Cooldown"].iter().find_map(|name| declared.properties.get(name));
    for reference in [build.uuid(&place.prefix), place.name] {
        build.shared.borrow_mut().groups.insert(reference, (declared.path.clone(), cooldown.clone()));
    }
    group.map(|_| Exports { fields: None, members: exports, ..anchor })
}

fn rolling_update(declared: &Declared, policy: &[Fields]) -> Option<RollingUpdate> {
    let policy = policy.first()?;
    Some(RollingUpdate {
        batch_size: count(declared, policy, "max_batch_size")?,
        in_service: count(declared, policy, "min_in_service")?,
        pause_seconds: declared.known(policy, "pause_time")?.as_f64()?.ceil() as u64,
    })
}

fn with_references(exports: Exports) -> Exports {
    let references = || exports.members.iter().map(|(name, member)| (name.clone(), member.reference.clone()));
    let (listed, named) = (partial::list(references().map(|(_, reference)| reference)), partial::map(references()));
    exports.with("refs", listed).with("refs_map", named)
}

fn resource_group(declared: &Declared) -> Exports {
    let (properties, policy) = (&declared.properties, &declared.policy);
    let lowered = || {
        let definition = properties.records("resource_def").first()?;
        let placeholder = Expr::from(declared.known(properties, "index_var")?);
        let given = partial::entries(&definition.value("properties"));
        let given = given.map_or_else(
            || definition.value("properties"),
            |given| partial::map(given.into_iter().filter(|(_, value)| *value != NULL)),
        );
        let members = Members {
            type_name: &declared.name(definition, "type")?,
            node: declared.request.node.and_then(|node| node.get("resource_def")),
            properties: &|name| {
                declared.call(
                    F::Substitute { keys: false },
                    vec![given.clone(), placeholder.clone(), name.into()],
                    "resource_def",
                )
            },
            metadata: definition.value("metadata"),
            size: count(declared, properties, "count").map(|size| Group { size, min: 0, max: None }),
            skipped: removed::numbers(declared),
            rolling_update: rolling_update(declared, policy.records("rolling_update")),
            creation_batch: policy
                .records("batch_create")
                .first()
                .and_then(|batch| count(declared, batch, "max_batch_size")),
        };
        let exports = with_references(lower(declared, &members)?);
        removed::remember(declared, &members.skipped, &exports);
        let names: BTreeSet<String> = members.skipped.iter().map(u64::to_string).collect();
        let exports = exports.with("removed_rsrc_list", Value::from_iter(names).into());
        Some(Exports { unlisted: Unlisted::OfMembers, ..exports })
    };
    lowered().unwrap_or_else(Exports::unknown)
}

fn auto_scaling_group(declared: &Declared) -> Exports {
    let properties = &declared.properties;
    let lowered = || {
        let definition = properties.records("resource").first()?;
        let given = definition.value("properties");
        let members = Members {
            type_name: &declared.name(definition, "type")?,
            node: declared.request.node.and_then(|node| node.get("resource")),
            properties: &|_| declared.build.admit(given.clone(), declared.request.at),
            metadata: definition.value("metadata"),
            size: bounded_size(declared, ["min_size", "max_size", "desired_capacity"]),
            skipped: BTreeSet::new(),
            rolling_update: rolling_update(declared, properties.records("rolling_updates")),
            creation_batch: None,
        };
        let exports = with_references(lower(declared, &members)?);
        let size = Expr::from(exports.members.len() as u64);
        Some(Exports {
            unlisted: Unlisted::Outputs,
            reference: declared.physical_name(),
            ..exports.with("current_size", size)
        })
    };
    lowered().unwrap_or_else(Exports::unknown)
}
