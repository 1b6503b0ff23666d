//! Filters and tags, which work alike in every collection.

use serde_json::{Value, json};

use super::{Collection, SECURITY_GROUP, default_group, has_extension, is_visible, revise};
use crate::api::{Caller, Failure, Fields, Reply, Request, Result, among, matches_filter, matches_tags};
use crate::cloud::Cloud;
use crate::paging::Listing;
use crate::store::{Hint, Kind};

const NOT_FIELDS: &str = "fields limit marker sort_key sort_dir page_reverse tags tags-any not-tags not-tags-any";

pub(super) fn list(collection: &Collection, cloud: &mut Cloud, caller: &Caller, request: &Request) -> Result {
    let kind = collection.kind;
    if kind.name == SECURITY_GROUP.name {
        // As in Neutron, looking is enough to make a project's default group.
        let asked = request.param("project_id").or(request.param("tenant_id")).filter(|_| caller.admin);
        default_group(cloud, asked.unwrap_or(&caller.project));
    }
    let cloud = &*cloud;
    let defaults = (collection.defaults)();
    let mut filters: Vec<Hint> = Vec::new();
    for (name, _) in request.query.iter().filter(|(name, _)| !among(NOT_FIELDS, name)) {
        if defaults.get(name).is_none() && !among("id description project_id tenant_id revision_number", name) {
            return Err(Failure::invalid(format!("['{name}'] is invalid attribute for filtering")));
        }
        let field = if name == "project_id" { "tenant_id" } else { name };
        if filters.iter().all(|(known, _)| *known != field) {
            filters.push((field, request.params(name)));
        }
    }
    let mut hints = filters.clone();
    hints.extend(request.param("tags").map(|tags| ("tags", tags.split(',').take(1).collect())));
    let wanted = |row: &Value| {
        filters.iter().all(|(field, values)| values.iter().any(|value| matches_filter(&row[field], value)))
            && matches_tags(row, request)
            && is_visible(cloud, caller, kind, row)
    };
    let page =
        Listing::new(kind, hints).page(cloud, request, wanted).map_err(|failure| match request.param("marker") {
            Some(marker) if failure.kind == "MarkerNotFound" => Failure::missing(kind.noun, marker),
            _ => failure,
        })?;
    let (plural, fields) = (collection.plural(), request.params("fields"));
    Ok(Reply::ok(page.linked(cloud, request, &plural, |row| collection.show(cloud, caller, row, &fields))))
}

pub(super) fn tags(cloud: &mut Cloud, kind: Kind, row: &Value, request: &Request, tag: Option<&str>) -> Result {
    let mut tags = row.items("tags").to_vec();
    let position = tags.iter().position(|known| known.as_str() == tag);
    let status = match (request.method.as_str(), tag, position) {
        ("GET", None, _) => return Ok(Reply::ok(json!({"tags": tags}))),
        ("GET", Some(_), Some(_)) => return Ok(Reply::empty(204)),
        ("PUT", None, _) => {
            tags = request.body["tags"].as_array().ok_or_else(|| Failure::invalid("Invalid tags body"))?.clone();
            200
        }
        ("POST", None, _) if has_extension(cloud, "tag-creation") => {
            tags.extend(request.body.list("tags")?.iter().filter(|tag| !row.items("tags").contains(tag)).cloned());
            200
        }
        ("PUT", Some(tag), _) => {
            tags.extend(position.is_none().then(|| json!(tag)));
            201
        }
        ("DELETE", None, _) => {
            tags.clear();
            204
        }
        ("DELETE", Some(_), Some(position)) => {
            tags.remove(position);
            204
        }
        _ => return Err(Failure::missing("Tag", tag.unwrap_or_default())),
    };
    let is_bad =
        |(index, tag): (usize, &Value)| tags[..index].contains(tag) || tag.as_str().is_none_or(|tag| tag.len() > 255);
    if tags.len() > 50 || tags.iter().enumerate().any(is_bad) {
        return Err(super::invalid_input("there can be 50 different tags of at most 255 characters"));
    }
    revise(cloud, kind, row.id(), json!({"tags": tags}));
    Ok(if status == 200 { Reply::ok(json!({"tags": tags})) } else { Reply::empty(status) })
}
