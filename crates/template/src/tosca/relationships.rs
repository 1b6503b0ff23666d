//! Relationships as the subject of `get_property` and `get_attribute`.

use std::rc::Rc;

use topology::Expr;

use super::model::{Model, Place};
use super::properties::Holder;
use super::syntax::Parts;
use super::types::{Section, Type};
use crate::did_you_mean;
use crate::document::{Node, Position};

/// One of a topology's `relationship_templates`.
pub(super) struct Named {
    pub of_type: Rc<Type>,
    pub body: Node,
}

/// A relationship whose values can be read.
pub(super) struct Subject<'m> {
    name: &'m str,
    properties: Holder<'m>,
    attributes: &'m Node,
}

impl<'m> Model<'m> {
    pub fn named_relationships(&self, templates: &Node) -> Vec<(String, Named)> {
        let each = templates.entries().filter_map(|(name, entry)| {
            let body = self.copied(&entry.value, templates);
            let of_type = self.types.find(Section::Relationship, body.part("type"))?;
            Some((name.to_owned(), Named { of_type, body }))
        });
        each.collect()
    }

    /// The relationship that `place` is in.
    pub fn own_relationship(&'m self, place: Place) -> Option<Subject<'m>> {
        let link = &self.nodes[place.node?].links[place.link?.0];
        let name = link.template.as_deref().filter(|name| self.scopes[place.scope].relationships.contains_key(*name));
        let properties = self.relationship_at(place)?;
        Some(Subject { name: name.unwrap_or(&link.name), properties, attributes: &link.attributes })
    }

    /// The relationship template of this name. A node of the same name comes first.
    pub fn relationship_named(&'m self, name: &str, place: Place) -> Option<Subject<'m>> {
        let scope = &self.scopes[place.scope];
        let (name, named) = scope.relationships.get_key_value(name).filter(|_| !scope.names.contains_key(name))?;
        // Its values may read SOURCE and TARGET, which only a requirement that uses it gives a meaning.
        let used_at = scope.names.values().map(|index| &self.nodes[*index]).find_map(|node| {
            let position = node.links.iter().position(|link| link.template.as_ref() == Some(name))?;
            Some(Place { link: Some((position, 0)), ..node.place(0) })
        });
        let properties = self.holder(
            format!("the relationship `{name}`"),
            &named.body.at,
            &named.of_type.definition,
            named.body.part("properties"),
            used_at.unwrap_or(Place { scope: place.scope, ..Place::default() }),
        );
        Some(Subject { name, properties, attributes: named.body.part("attributes") })
    }
}

impl<'m> Subject<'m> {
    /// A property's value and its definition.
    pub fn property(&self, name: &str) -> Option<(Expr, &'m Node)> {
        Some((self.properties.get(name)?, self.properties.definition(name)))
    }

    /// An attribute's value and its definition. A property is an attribute too.
    pub fn attribute(&self, model: &Model, name: &str, at: &Position) -> Option<(Expr, &'m Node)> {
        let assigned = self.attributes.part(name);
        let Some(declared) = self.properties.definitions.part("attributes").get(name) else {
            return self.property(name);
        };
        let value = match name {
            "tosca_name" | "tosca_id" => self.name.into(),
            "state" => "started".into(),
            _ if assigned.is_null() && self.properties.some(name).is_some() => self.properties.value(name),
            _ => {
                let label = format!("the attribute `{name}` of {}", self.properties.label);
                model.declared(assigned, declared, label, self.properties.place, at)
            }
        };
        Some((value, declared))
    }

    pub fn lacks(&self, name: &str) -> String {
        let sections = ["properties", "attributes"].map(|key| self.properties.definitions.part(key));
        let hint = did_you_mean(name, sections.into_iter().flat_map(Node::entries).map(|(known, _)| known));
        format!("{} has no `{name}`{hint}", self.properties.label)
    }
}
