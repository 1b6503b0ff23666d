//! The properties of a node, a capability, a relationship or a policy.

use serde_json::Value;
use topology::Expr;
use topology::workload::Group;

use super::model::{Class, Model, Place, Policy, Template};
use super::syntax::Parts;
use super::unread::is_blank;
use super::values::is_required;
use crate::did_you_mean;
use crate::document::{Node, Position};
use crate::expression::{self, NULL, is_unknown};
use crate::units::Dimension;

/// The most instances that one node can have.
const LARGEST_GROUP: u64 = 1_000;

/// Something with properties: their definitions, and the values that the template assigns.
pub(super) struct Holder<'m> {
    model: &'m Model<'m>,
    /// Names it in messages.
    pub label: String,
    at: &'m Position,
    /// A type's definition.
    pub definitions: &'m Node,
    given: &'m Node,
    pub place: Place,
    /// Whether it takes any property, of any type.
    is_open: bool,
}

impl<'m> Model<'m> {
    pub fn holder(
        &'m self,
        label: String,
        at: &'m Position,
        definitions: &'m Node,
        given: &'m Node,
        place: Place,
    ) -> Holder<'m> {
        Holder { model: self, label, at, definitions, given, place, is_open: false }
    }

    pub fn properties(&'m self, node: &'m Template, instance: u32) -> Holder<'m> {
        let (definitions, given) = (&node.of_type.definition, node.body.part("properties"));
        let holder = self.holder(format!("`{}`", node.name), &node.at, definitions, given, node.place(instance));
        Holder { is_open: node.is_untyped || matches!(node.class, Class::Entity(_)), ..holder }
    }

    pub fn capability(&'m self, node: &'m Template, name: &str, instance: u32) -> Option<Holder<'m>> {
        let definitions = &node.of_type.capabilities.get(name)?.definition;
        let assignment = node.body.part("capabilities").part(name);
        let at = assignment.stated().map_or(&node.at, |stated| &stated.at);
        let label = format!("the capability `{name}` of `{}`", node.name);
        Some(self.holder(label, at, definitions, assignment.part("properties"), node.place(instance)))
    }

    /// The properties of the relationship that `place` is in.
    pub fn relationship_at(&'m self, place: Place) -> Option<Holder<'m>> {
        let node = &self.nodes[place.node?];
        let link = &node.links[place.link?.0];
        let label = format!("the relationship `{}` of `{}`", link.name, node.name);
        Some(self.holder(label, &link.at, &link.relationship.definition, &link.properties, place))
    }

    pub fn policy(&'m self, policy: &'m Policy) -> Holder<'m> {
        // Two policies may have one name, and must not share their values.
        let place = Place { scope: policy.scope, instance: policy.index as u32, ..Place::default() };
        let given = policy.body.part("properties");
        self.holder(format!("the policy `{}`", policy.name), policy.at, &policy.of_type.definition, given, place)
    }

    /// Computes a value once, and refuses one that needs itself.
    pub fn once(&self, place: Place, key: String, at: &Position, compute: impl FnOnce() -> Expr) -> Expr {
        let key = (place, key);
        let known = self.computed.borrow().get(&key).cloned();
        match known {
            Some(Some(value)) if self.log.spend(value.bytes(), at) => value,
            Some(Some(_)) => Expr::Unknown,
            Some(None) => {
                self.log.error(at, format!("{} depends on itself", key.1));
                self.refused()
            }
            None => {
                self.computed.borrow_mut().insert(key.clone(), None);
                let value = compute();
                self.computed.borrow_mut().insert(key, Some(value.clone()));
                value
            }
        }
    }

    /// What states how many of a node there are: a scaling policy, or its `scalable` capability.
    pub fn scaling(&'m self, node: &'m Template) -> Option<Holder<'m>> {
        let states = |holder: &Holder| {
            ["count", "min_instances", "max_instances", "default_instances"].iter().any(|name| holder.is_stated(name))
        };
        let by_policy =
            self.policies_on(node, "tosca.policies.Scaling").into_iter().map(|it| self.policy(it)).find(states);
        by_policy.or_else(|| {
            let mut own = node.of_type.capabilities.iter();
            let (name, _) = own.find(|(_, capability)| capability.of_type.is("tosca.capabilities.Scalable"))?;
            self.capability(node, name, 0).filter(states)
        })
    }

    /// A node's size and its bounds, if it is scalable. A bound that the template does not state is open.
    pub fn group(&'m self, node: &'m Template) -> Option<Group> {
        // DRIP's way to say so states no numbers.
        let by_mode = || {
            let properties = (node.is_drip() && node.is_component()).then(|| self.properties(node, 0));
            properties.filter(|properties| properties.text("scaling_mode").is_some_and(|mode| mode != "single"))
        };
        let holder = self.scaling(node).or_else(by_mode)?;
        let stated = |name| holder.number(name).filter(|_| holder.is_stated(name));
        // The Infrastructure Manager's type gives both bounds a default of 1, which its `count` is not held to.
        let count = stated("count");
        let bound = |name| stated(name).filter(|_| count.is_none() || holder.is_assigned(name));
        let (min, max) = (bound("min_instances"), bound("max_instances"));
        // Its own default of 1 gives way to whatever the node says.
        let usual = stated("default_instances");
        let declared = if holder.is_assigned("count") { count.or(usual) } else { usual.or(count.max(min)) };
        let asked = self.log.reader.options.sizes.get(&node.name).map(|size| u64::from(*size));
        let size = asked.or(declared).or(min).unwrap_or(1);
        let least = if count.is_some() { 0 } else { size.min(1) };
        let (min, highest) = (min.unwrap_or(least), max.unwrap_or(LARGEST_GROUP).min(LARGEST_GROUP));
        if !(min..=highest).contains(&size) {
            let bounds = match size.max(min) > LARGEST_GROUP {
                true => format!("a node has at most {LARGEST_GROUP}"),
                false => format!("it takes {min} to {highest}"),
            };
            let message = format!("`{}` cannot have {size} instances: {bounds}", node.name);
            self.log.fatal(holder.position(if count.is_some() { "count" } else { "default_instances" }), message);
            return Some(Group { size: 1, ..Group::default() });
        }
        Some(Group { size: size as u32, min: min as u32, max: max.map(|_| highest as u32) })
    }

    /// How many instances a node has.
    pub fn count(&'m self, node: &'m Template) -> u32 {
        let base = self.base(node);
        let can_scale = base.class == Class::Compute || base.is_component();
        can_scale.then(|| self.group(base)).flatten().map_or(1, |group| group.size)
    }
}

impl<'m> Holder<'m> {
    pub fn definition(&self, name: &str) -> &'m Node {
        self.definitions.part("properties").part(name)
    }

    pub fn names(&self) -> Vec<&'m str> {
        let defined = self.definitions.part("properties").entries().map(|(name, _)| name);
        let extra = self.given.entries().map(|(name, _)| name).filter(|name| self.definition(name).is_null());
        defined.chain(extra).collect()
    }

    fn written(&self, name: &str) -> Option<&'m Node> {
        let definition = self.definition(name);
        self.given.part(name).stated().or(definition.default_value())
    }

    /// Whether the template or one of its own types gives the value, rather than a built-in default.
    pub fn is_stated(&self, name: &str) -> bool {
        self.written(name).is_some_and(|node| *node.at.file != super::types::BUILT_IN_FILE)
    }

    /// Whether the node itself gives the value, rather than its type.
    pub fn is_assigned(&self, name: &str) -> bool {
        !self.given.part(name).is_null()
    }

    /// Where a property's value is written, or else where its holder is.
    pub fn position(&self, name: &str) -> &'m Position {
        self.written(name).filter(|_| self.is_stated(name)).map_or(self.at, |node| &node.at)
    }

    /// A property's value, which is null if it has none; nothing if there is no such property.
    pub fn get(&self, name: &str) -> Option<Expr> {
        self.mark_read(name);
        self.peek(name)
    }

    /// What is recorded when a property is read. It is the same for all instances.
    fn read_key(&self, name: &str) -> (Place, String) {
        let instance = if self.place.node.is_some() { 0 } else { self.place.instance };
        let link = self.place.link.map(|(position, _)| (position, 0));
        (Place { instance, link, ..self.place }, format!("{name} {}", self.label))
    }

    fn mark_read(&self, name: &str) {
        if self.is_stated(name) {
            self.model.read_properties.borrow_mut().insert(self.read_key(name));
        }
    }

    /// Counts every property as read, where a message has covered the holder as a whole.
    pub fn mark_all_read(&self) {
        self.names().into_iter().for_each(|name| self.mark_read(name));
    }

    /// The properties that say something and that nothing has read, with their values as far as they are known.
    pub fn unread(&self) -> Vec<(&'m str, Value)> {
        let is_read = |name: &str| self.model.read_properties.borrow().contains(&self.read_key(name));
        let unread = self.names().into_iter().filter(|name| self.is_stated(name) && !is_read(name));
        let each = unread.filter_map(|name| match self.peek(name)?.constant() {
            // A type's default that turns something off asks for nothing.
            Some(value) if is_blank(&value) || !self.is_assigned(name) && (value == false || value == 0) => None,
            value => Some((name, value.unwrap_or_default())),
        });
        each.collect()
    }

    /// As [`Self::get`], for a check that gives the value no effect.
    fn peek(&self, name: &str) -> Option<Expr> {
        let definition = self.definition(name);
        let Some(written) = self.written(name) else { return definition.stated().map(|_| NULL) };
        let definition = if self.is_open { &super::syntax::NOTHING } else { definition };
        let compute = || self.model.value(written, definition, &format!("`{name}`"), self.place);
        Some(self.model.once(self.place, format!("`{name}` of {}", self.label), &written.at, compute))
    }

    pub fn value(&self, name: &str) -> Expr {
        self.get(name).unwrap_or(NULL)
    }

    /// A property's value, unless it has none.
    pub fn some(&self, name: &str) -> Option<Expr> {
        self.get(name).filter(|value| *value != NULL)
    }

    /// A property's value, unless it has none or is empty, as an optional input leaves it.
    pub fn filled(&self, name: &str) -> Option<Expr> {
        self.get(name).filter(|value| !value.constant().is_some_and(|known| is_blank(&known)))
    }

    /// A value that shapes the plan, and so must be known when the template is read.
    pub fn known(&self, name: &str) -> Option<Value> {
        let value = self.some(name)?;
        if value.constant().is_none() && !is_unknown(&value) {
            self.model.log.error(self.position(name), format!("`{name}` must be known before anything is created"));
        }
        value.constant()
    }

    /// A known value in the form that Runnel needs, which a derived type may have changed.
    fn read<T>(&self, name: &str, expected: &str, convert: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let found = convert(&self.known(name)?);
        if found.is_none() {
            self.model.log.error(self.position(name), format!("`{name}` must be {expected}"));
        }
        found
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.read(name, "text", expression::text).filter(|text| !text.is_empty())
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.read(name, "a list", |list| list.as_array()?.iter().map(expression::text).collect()).unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        let whole =
            |value: &Value| value.as_f64().filter(|number| number.fract() == 0.0).and_then(|_| rounded_up(value));
        self.read(name, "a whole number", whole)
    }

    /// A number of things that only come whole.
    pub fn at_least(&self, name: &str) -> Option<u32> {
        self.read(name, "a number that is not negative", rounded_up).map(|count| count.try_into().unwrap_or(u32::MAX))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.read(name, "true or false", expression::flag)
    }

    /// A scalar unit, in bytes or seconds.
    pub fn amount(&self, name: &str, dimension: Dimension) -> Option<f64> {
        let parsed = dimension.parse(&self.text(name)?);
        parsed.map_err(|reason| self.model.log.error(self.position(name), format!("`{name}` {reason}"))).ok()
    }

    /// Warns of each of these properties that the template sets.
    pub fn ignore(&self, names: &str, reason: &str) {
        for name in names.split_whitespace().filter(|name| self.is_stated(name) && self.filled(name).is_some()) {
            self.model.log.warning(self.position(name), format!("`{name}` has no effect: {reason}"));
        }
    }

    /// Computes every value, and reports those that are unknown or missing.
    pub fn check(&self) {
        let log = self.model.log;
        let defined = self.definitions.part("properties");
        for (name, entry) in log.map(self.given, "`properties`").entries() {
            if defined.get(name).is_none() && !self.is_open {
                let hint = did_you_mean(name, defined.entries().map(|(known, _)| known));
                log.error(&entry.key.at, format!("{} has no property `{name}`{hint}", self.label));
            }
        }
        for name in self.names() {
            if self.written(name).is_some() {
                self.peek(name);
            } else if defined.get(name).is_some_and(is_required) && !self.is_open {
                log.error(self.at, format!("{} needs the property `{name}`", self.label));
            }
        }
    }
}

fn rounded_up(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_f64().filter(|number| *number >= 0.0).map(|number| number.ceil() as u64))
}
