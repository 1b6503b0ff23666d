//! The update that gives every resource of a stack the policy Retain, and can do no harm on the way.
//!
//! Heat's preview cannot vouch for it: that calls every resource which refers to another one replaced.

use serde_json::{Map, Value, json};

use super::heat::SCALING_GROUPS;
use crate::fault::{Fault, Result};

/// The pattern under which the update restricts all resources. It fits any name, and is unlike a user's own `*`.
pub const EVERY_RESOURCE: &str = "?*";
const SIZES: [&str; 2] = ["desired_capacity", "DesiredCapacity"];

/// The template with the policy Retain on each of its own resources. That keeps all that is nested in them too.
fn retaining(template: &Value) -> Value {
    let is_hot = template.get("heat_template_version").is_some();
    let (section, key) = if is_hot { ("resources", "deletion_policy") } else { ("Resources", "DeletionPolicy") };
    let mut template = template.clone();
    let resources = template.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
    for resource in resources.filter_map(|(_, resource)| resource.as_object_mut()) {
        resource.insert(key.to_owned(), "Retain".into());
    }
    template
}

pub fn retains_all(template: &Value) -> bool {
    retaining(template) == *template
}

/// Gives a resource that finds its port among a server's `addresses` the port that it has. Heat lists a floating address
/// first there, and with no port, so the lookup that bound one finds nothing the next time.
pub fn pin_port(template: &mut Value, resource: &str, port: &Value) {
    let properties = template.get_mut("resources").and_then(|all| all.get_mut(resource)?.get_mut("properties"));
    let property = properties.and_then(|properties| properties.get_mut("port_id"));
    if let Some(property) = property.filter(|property| property["get_attr"][1] == "addresses") {
        property.clone_from(port);
    }
}

/// The body of the PATCH, for a stack whose nested stacks go `depth` deep.
pub fn update(template: &Value, files: &Value, depth: usize) -> Result<Value> {
    let mut template = retaining(template);
    keep_sizes(&mut template)?;
    let mut changed = Map::new();
    for (name, text) in files.as_object().into_iter().flatten().filter_map(|(name, it)| Some((name, it.as_str()?))) {
        if SCALING_GROUPS.iter().any(|group| text.contains(group)) && SIZES.iter().any(|size| text.contains(size)) {
            let mut document = serde_json::from_str(text).map_err(|_| would_resize().about(name))?;
            keep_sizes(&mut document)?;
            changed.insert(name.clone(), document.to_string().into());
        }
    }
    // A property may have come to evaluate otherwise since the last update. Heat then fails instead of replacing.
    let restrict = |mut level: Value| {
        level["restricted_actions"] = "replace".into();
        json!({EVERY_RESOURCE: level})
    };
    let resources = (0..=depth).fold(json!({}), |inner, _| restrict(inner));
    let environment = json!({"resource_registry": {"resources": resources}});
    // A rollback would put the old policies back, without that restriction.
    Ok(json!({"template": template, "files": changed, "environment": environment, "disable_rollback": true}))
}

fn would_resize() -> Fault {
    Fault::refused("an update could shrink a scaling group to its desired capacity; remove that property from it first")
}

/// Any update takes a scaling group back to its desired capacity, which deletes the members that it has gained since.
/// Without that property it keeps its size.
fn keep_sizes(document: &mut Value) -> Result<()> {
    let is_group = ["type", "Type"].iter().any(|key| SCALING_GROUPS.iter().any(|group| document[key] == *group));
    match document {
        Value::Array(items) => items.iter_mut().try_for_each(keep_sizes),
        Value::Object(entries) => entries.iter_mut().try_for_each(|(key, value)| {
            if is_group && key.eq_ignore_ascii_case("properties") {
                // A function that gives all the properties has only its own name for a key.
                let properties = value.as_object_mut().filter(|it| it.len() > 1).ok_or_else(would_resize)?;
                properties.retain(|name, _| !SIZES.contains(&name.as_str()));
            }
            keep_sizes(value)
        }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_port_that_is_looked_up_in_a_servers_addresses_is_pinned() {
        let bound = |port| json!({"resources": {"address": {"properties": {"port_id": port}}}});
        let pinned = |mut template| {
            pin_port(&mut template, "address", &json!("id"));
            pin_port(&mut template, "absent", &json!("other"));
            template
        };
        assert_eq!(pinned(bound(json!({"get_attr": ["web", "addresses", "net", 0, "port"]}))), bound(json!("id")));
        assert_eq!(pinned(bound(json!({"get_resource": "port"}))), bound(json!({"get_resource": "port"})));
    }

    #[test]
    fn the_update_neither_resizes_a_group_nor_replaces_anything_at_any_depth() {
        let group = |properties| json!({"type": "OS::Heat::AutoScalingGroup", "properties": properties});
        let hot = |resource| json!({"heat_template_version": "rocky", "resources": {"group": resource}});
        let template = hot(group(json!({"min_size": 1, "desired_capacity": 2})));
        let change = update(&template, &json!({"inner.yaml": template.to_string(), "boot.sh": "true"}), 1).unwrap();
        assert!(retains_all(&change["template"]) && !retains_all(&template));
        assert_eq!(change["template"]["resources"]["group"]["properties"], json!({"min_size": 1}));
        assert_eq!(change["files"], json!({"inner.yaml": hot(group(json!({"min_size": 1}))).to_string()}));
        let nested = &change["environment"]["resource_registry"]["resources"][EVERY_RESOURCE][EVERY_RESOURCE];
        assert_eq!(*nested, json!({"restricted_actions": "replace"}));
        assert!(update(&hot(group(json!({"get_param": "all"}))), &json!({}), 0).is_err());
        assert!(update(&json!({}), &json!({"a": "type: OS::Heat::AutoScalingGroup\ndesired_capacity: 1"}), 0).is_err());
    }
}
