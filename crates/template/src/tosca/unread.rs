//! Nothing that a template sets is ignored in silence: what neither lowering nor a function has read is reported.

use ipnet::IpNet;
use serde_json::Value;

use super::model::{Class, Model, Place, Template};
use super::properties::Holder;
use super::requirements::is_attachment;
use crate::document::Position;

impl<'m> Model<'m> {
    pub fn report_unread(&'m self) {
        // After an error, lowering has skipped what it would have read.
        if self.log.reader.has_errors() || self.log.is_spent() {
            return;
        }
        for node in self.nodes.iter().filter(|node| !node.is_untyped && self.count(node) > 0) {
            self.report_unread_in(node);
        }
        self.policies.iter().for_each(|policy| self.report_properties(&self.policy(policy)));
    }

    fn report_unread_in(&'m self, node: &'m Template) {
        let is_resource =
            matches!(node.class, Class::Compute | Class::Network | Class::Port | Class::Volume | Class::Implied);
        if is_resource {
            self.report_properties(&self.properties(node, 0));
        } else if !matches!(node.class, Class::Software | Class::Container) {
            return;
        }
        for (name, capability) in &node.of_type.capabilities {
            let Some(holder) = self.capability(node, name, 0) else { continue };
            if capability.of_type.is("tosca.capabilities.Endpoint") {
                for (name, value) in holder.unread() {
                    self.report_endpoint_setting(
                        &format!("`{name}` of {}", holder.label),
                        &value,
                        holder.position(name),
                    );
                }
            } else if is_resource || name == "host" {
                self.report_properties(&holder);
            }
        }
        for (position, link) in node.links.iter().enumerate().filter(|_| is_resource) {
            let holder = self.relationship_at(Place { link: Some((position, 0)), ..node.place(0) });
            holder.filter(|_| is_attachment(link)).inspect(|holder| self.report_properties(holder));
        }
    }

    fn report_properties(&self, holder: &Holder) {
        for (name, _) in holder.unread() {
            self.log.warning(holder.position(name), no_effect(&format!("`{name}` of {}", holder.label)));
        }
    }

    /// An address range on an endpoint is most likely meant to keep others out, so a warning is not enough.
    pub fn report_endpoint_setting(&self, what: &str, value: &Value, at: &Position) {
        if holds_range(value) {
            let advice = "say who may connect with the endpoint's `sources` or a port's `remote_cidr`";
            self.log.unfit(at, format!("{what} holds an address range that Runnel would not enforce; {advice}"));
        } else {
            self.log.warning(at, no_effect(what));
        }
    }
}

fn no_effect(what: &str) -> String {
    format!("{what} has no effect: neither Runnel nor the template reads it")
}

fn holds_range(value: &Value) -> bool {
    match value {
        Value::String(text) => text.split([',', ' ']).any(|part| part.parse::<IpNet>().is_ok()),
        Value::Array(items) => items.iter().any(holds_range),
        Value::Object(entries) => entries.values().any(holds_range),
        _ => false,
    }
}

/// Whether a value says nothing: null, or an empty text, or a list or map of such values.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(entries) => entries.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
