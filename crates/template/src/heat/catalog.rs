//! The resource types and the template versions that Runnel knows, described as Heat's API describes them.

use serde_json::{Map, Value, json};
use topology::function::heat::Type;

use super::schema::{Property, Rule, Support};
use super::types;
use super::version::{CFN_FUNCTIONS, HOT_FUNCTIONS, HOT_KEY, Op, VERSIONS, Version};

/// The names of the resource types, in order.
pub fn type_names() -> Vec<&'static str> {
    let mut names: Vec<_> = types::all().map(|known| known.name).collect();
    names.sort_unstable();
    names
}

/// A type's properties and attributes. Those that Runnel refuses are left out.
pub fn describe_type(name: &str) -> Option<Value> {
    let known = types::named(name)?;
    let attributes = known.attribute_names().map(|name| (name.to_owned(), json!({"description": ""})));
    Some(json!({
        "resource_type": known.name,
        "properties": schema(known.properties),
        "attributes": Map::from_iter(attributes),
        "support_status": {"status": "SUPPORTED", "message": null, "version": null, "previous_status": null},
    }))
}

fn schema(properties: &[Property]) -> Map<String, Value> {
    let taken = properties.iter().filter(|property| matches!(property.support, Support::Full | Support::Ignored(_)));
    taken.map(|property| (property.name.to_owned(), describe(property))).collect()
}

fn describe(property: &Property) -> Value {
    let type_name = match property.wanted {
        Some(Type::String) => "string",
        Some(Type::Integer) => "integer",
        Some(Type::Number) => "number",
        Some(Type::Boolean) => "boolean",
        Some(Type::List) => "list",
        Some(Type::Map) => "map",
        None => "any",
    };
    // Whether a change replaces the resource is for a preview to say; none is refused.
    let mut described =
        json!({"type": type_name, "required": property.required, "update_allowed": true, "immutable": false});
    if let Support::Ignored(reason) = property.support {
        described["description"] = format!("Ignored: {reason}.").into();
    }
    if let Some(default) = property.default.and_then(|json| serde_json::from_str(json).ok()) {
        described["default"] = default;
    }
    match property.rule {
        Some(Rule::OneOf(words)) => described["constraints"] = json!([{"allowed_values": words}]),
        Some(Rule::Range(min, Some(max))) => described["constraints"] = json!([{"range": {"min": min, "max": max}}]),
        Some(Rule::Range(min, None)) => described["constraints"] = json!([{"range": {"min": min}}]),
        Some(Rule::Format(name)) => described["constraints"] = json!([{"custom_constraint": name}]),
        Some(Rule::Text(..)) | None => {}
    }
    match (property.fields, property.wanted) {
        ([], _) => {}
        (fields, Some(Type::List)) => described["schema"] = json!({"*": {"type": "map", "schema": schema(fields)}}),
        (fields, _) => described["schema"] = schema(fields).into(),
    }
    described
}

/// A version of one of the two dialects.
pub struct TemplateVersion {
    /// The key that states it.
    pub key: &'static str,
    pub date: &'static str,
    pub alias: Option<&'static str>,
    pub is_hot: bool,
    pub functions: Vec<&'static str>,
}

/// Every version, with the functions that it has.
pub fn versions() -> Vec<TemplateVersion> {
    let is_date = |name: &str| name.starts_with(|first: char| first.is_ascii_digit());
    let each = VERSIONS.iter().flat_map(|&(key, names, version)| {
        let dates = names.iter().enumerate().filter(move |(_, name)| is_date(name));
        dates.map(move |(index, date)| TemplateVersion {
            key,
            date,
            alias: names.get(index + 1).copied().filter(|name| !is_date(name)),
            is_hot: key == HOT_KEY,
            functions: functions(version),
        })
    });
    each.collect()
}

fn functions(version: Version) -> Vec<&'static str> {
    let all = CFN_FUNCTIONS.iter().map(|it| it.0).chain(HOT_FUNCTIONS.iter().map(|it| it.0));
    let mut names: Vec<_> = all.chain(["Fn::If", "find_flavor", "find_image"]).collect();
    names.retain(|name| !matches!(version.function(name), None | Some(Op::Removed | Op::Yaql)));
    names.sort_unstable();
    names.dedup();
    names
}
