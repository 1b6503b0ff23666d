//! A template as Heat's API presents it: stacks that hold resources, without what Runnel implies of them.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use topology::{Expr, Path};

use super::build::{Build, Place, Template};
use super::declared::Declared;
use super::exports::Exports;
use super::partial;
use super::stack::Output;
use crate::document::Node;

/// What a reading notes under [`Options::outline`](crate::Options).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outline {
    /// By the path of the resource that each one is; the root's is empty.
    pub stacks: BTreeMap<Path, StackOutline>,
    /// Each after those that it needs.
    pub resources: IndexMap<Path, ResourceOutline>,
}

/// The root template, a nested one, or a group.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StackOutline {
    pub name: String,
    pub id: String,
    /// Absent for a group.
    pub file: Option<String>,
    pub description: Option<String>,
    /// With the pseudo parameters.
    pub parameters: IndexMap<String, Expr>,
    pub outputs: IndexMap<String, OutputOutline>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OutputOutline {
    pub value: Expr,
    pub description: Option<String>,
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ResourceOutline {
    pub type_name: String,
    pub description: Option<String>,
    /// What `get_resource` gives.
    pub reference: Expr,
    pub properties: IndexMap<String, Expr>,
    pub attributes: IndexMap<String, Expr>,
    pub metadata: Expr,
    /// The resources of its own stack that it waits for.
    pub needs: Vec<Path>,
}

fn with_stack(build: &Build, place: &Place, fill: impl FnOnce(&mut StackOutline)) {
    if build.reader.options.outline && !build.is_exhausted() {
        let stacks = &mut build.lowered.borrow_mut().outline.stacks;
        let stack = stacks.entry(place.prefix.trim_end_matches('/').to_owned()).or_default();
        (stack.name, stack.id) = (place.name.clone(), build.stack_id(place));
        fill(stack);
    }
}

/// Notes a place that holds resources.
pub(super) fn note_place(build: &Build, place: &Place) {
    with_stack(build, place, |_| {});
}

/// Notes an instance of a template.
pub(super) fn note_instance(
    build: &Build,
    place: &Place,
    Template { source, .. }: &Template,
    parameters: &IndexMap<String, Expr>,
    outputs: &IndexMap<String, Output>,
) {
    with_stack(build, place, |stack| {
        let outline = |Output { value, faults, description, .. }: &Output| OutputOutline {
            value: value.clone(),
            description: description.clone(),
            error: faults.first().map(|fault| fault.message.clone()),
        };
        stack.file = Some(source.root.at.file.to_string());
        stack.description = source.get(&source.root, "Description").and_then(Node::written);
        stack.parameters.clone_from(parameters);
        stack.outputs = outputs.iter().map(|(name, output)| (name.clone(), outline(output))).collect();
    });
}

/// Notes a resource that has been lowered.
pub(super) fn note_resource(
    Declared { build, place, request, path, of, properties, .. }: &Declared,
    exports: &Exports,
) {
    if !build.reader.options.outline || build.is_exhausted() {
        return;
    }
    let properties = match of.takes_anything() {
        true => partial::entries(&request.properties).unwrap_or_default(),
        false => properties.values().map(|(name, value)| (name.to_owned(), value)).collect(),
    };
    let attributes = exports.all_attributes(request.at).ok().and_then(|all| partial::entries(&all));
    let is_sibling = |other: &&Path| other.strip_prefix(&place.prefix).is_some_and(|name| !name.contains('/'));
    let resource = ResourceOutline {
        type_name: request.type_name.to_owned(),
        description: request.description.map(str::to_owned),
        reference: exports.reference.clone(),
        properties,
        attributes: attributes.unwrap_or_default(),
        metadata: request.metadata.clone(),
        needs: request.waits.iter().filter(is_sibling).cloned().collect(),
    };
    build.lowered.borrow_mut().outline.resources.insert(path.clone(), resource);
}
