//! The resource types, template versions and functions that Runnel has.

use axum::Json;
use serde_json::{Map, Value, json};
use template::heat::catalog::{self, TemplateVersion};

use crate::error::{Error, Result};
use crate::session::Session;

const FUNCTIONS: &[(&[&str], &str)] = &[
    (&["get_file"], "A function for including a file inline."),
    (&["get_param"], "Gives a parameter's value, or a part of it."),
    (&["get_resource"], "Gives a resource's id."),
    (&["Ref"], "Gives a parameter's value or a resource's id."),
    (&["get_attr", "Fn::GetAtt"], "Gives an attribute of a resource."),
    (&["resource_facade", "Fn::ResourceFacade"], "Gives a nested template what its parent says of it."),
    (&["list_join", "Fn::Join"], "Joins texts with a delimiter."),
    (&["str_split", "Fn::Split"], "Splits a text at a delimiter."),
    (&["str_replace", "Fn::Replace"], "Replaces placeholders in a text."),
    (&["str_replace_strict"], "Replaces placeholders in a text, each of which must be there."),
    (&["str_replace_vstrict"], "Replaces placeholders in a text, each of which must be there and have a value."),
    (&["if", "Fn::If"], "Chooses between two values by a condition."),
    (&["digest"], "Gives a digest of a text."),
    (&["repeat"], "Makes a list by filling in a template for each item."),
    (&["map_merge"], "Merges maps."),
    (&["map_replace"], "Replaces a map's keys and values."),
    (&["filter"], "Removes values from a list."),
    (&["make_url"], "Builds a URL from its parts."),
    (&["list_concat"], "Joins lists."),
    (&["list_concat_unique"], "Joins lists, and drops repeated items."),
    (&["contains"], "Says whether a list has a value."),
    (&["find_flavor"], "Leaves the choice of a flavor to Runnel's planner."),
    (&["find_image"], "Leaves the choice of an image to Runnel's planner."),
    (&["Fn::GetAZs"], "Gives the availability zones."),
    (&["Fn::Select"], "Gives one item of a list or a map."),
    (&["Fn::Base64"], "Gives its text as it is."),
    (&["Fn::FindInMap"], "Gives a value of the template's mappings."),
    (&["Fn::MemberListToMap"], "Turns a list of numbered members into a map."),
];

pub async fn build_info() -> Json<Value> {
    let revision = json!({"revision": concat!("Runnel ", env!("CARGO_PKG_VERSION"))});
    Json(json!({"api": revision, "engine": revision}))
}

pub async fn list_types(session: Session) -> Result<Json<Value>> {
    let pattern = format!("^(?:{})", session.value("name").unwrap_or_default());
    let pattern = regex::RegexBuilder::new(&pattern).size_limit(1 << 20).build();
    let pattern = pattern.map_err(|_| Error::bad_request("`name` must be a regular expression"))?;
    let mut names = catalog::type_names();
    names.retain(|name| pattern.is_match(name) && session.admits("support_status", "SUPPORTED"));
    if session.flag("with_description")? == Some(true) {
        let described = names.iter().map(|name| json!({"resource_type": name, "description": ""}));
        return Ok(Json(json!({"resource_types": Vec::from_iter(described)})));
    }
    Ok(Json(json!({"resource_types": names})))
}

pub async fn show_type(session: Session) -> Result<Json<Value>> {
    let name = session.part("type");
    catalog::describe_type(name).map(Json).ok_or_else(|| Error::no_such("Resource Type", name))
}

/// A template that has a parameter for each of a type's properties, and an output for each of its attributes.
pub async fn type_template(session: Session) -> Result<Json<Value>> {
    let is_hot = match session.value("template_type").as_deref() {
        Some("hot") => true,
        Some("cfn") | None => false,
        Some(_) => return Err(Error::bad_request("Template type is not supported: it is `cfn` or `hot`")),
    };
    let word = |hot: &'static str, cfn: &'static str| if is_hot { hot } else { cfn };
    let Json(described) = show_type(session).await?;
    let name = described["resource_type"].as_str().and_then(|name| name.rsplit("::").next()).unwrap_or_default();
    let each = |section: &str, make: &dyn Fn(&str, &Value) -> Value| -> Map<String, Value> {
        let entries = described[section].as_object().into_iter().flatten();
        entries.map(|(key, schema)| (key.clone(), make(key, schema))).collect()
    };
    let parameter = |_: &str, schema: &Value| {
        let type_name = match schema["type"].as_str() {
            Some("integer" | "number") => word("number", "Number"),
            Some("boolean") => word("boolean", "Boolean"),
            Some("list" | "map") => word("json", "Json"),
            _ => word("string", "String"),
        };
        let default = schema.get("default").map(|default| (word("default", "Default"), default.clone()));
        [(word("type", "Type"), json!(type_name))].into_iter().chain(default).collect()
    };
    let properties = each("properties", &|key, _| json!({word("get_param", "Ref"): key}));
    let output = |key: &str, _: &Value| json!({word("value", "Value"): {word("get_attr", "Fn::GetAtt"): [name, key]}});
    Ok(Json(json!({
        word("heat_template_version", "HeatTemplateFormatVersion"): word("2016-10-14", "2012-12-12"),
        word("parameters", "Parameters"): each("properties", &parameter),
        word("resources", "Resources"): {
            name: {word("type", "Type"): described["resource_type"], word("properties", "Properties"): properties},
        },
        word("outputs", "Outputs"): each("attributes", &output),
    })))
}

fn names(version: &TemplateVersion) -> impl Iterator<Item = String> {
    [version.date].into_iter().chain(version.alias).map(|name| format!("{}.{name}", version.key))
}

pub async fn list_versions() -> Json<Value> {
    let describe = |version: &TemplateVersion| {
        let (type_name, aliases) = (if version.is_hot { "hot" } else { "cfn" }, Vec::from_iter(names(version).skip(1)));
        json!({"version": names(version).next(), "type": type_name, "aliases": aliases})
    };
    Json(json!({"template_versions": Vec::from_iter(catalog::versions().iter().map(describe))}))
}

pub async fn list_functions(session: Session) -> Result<Json<Value>> {
    let wanted = session.part("version");
    let version = catalog::versions().into_iter().find(|version| names(version).any(|name| name == wanted));
    let version = version.ok_or_else(|| Error::not_found(format_args!("Template with version {wanted} not found")))?;
    let describe = |name: &&str| {
        let description = FUNCTIONS.iter().find(|(names, _)| names.contains(name)).map_or("", |(_, text)| text);
        json!({"functions": name, "description": description})
    };
    Ok(Json(json!({"template_functions": Vec::from_iter(version.functions.iter().map(describe))})))
}
