//! Computes a value and checks it against its definition. No message quotes a value, since it may be a secret.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use topology::Expr;

use super::constraints::{self, dimension};
use super::functions::{self, FUNCTIONS};
use super::model::{Model, Place};
use super::syntax::{NOTHING, Parts, is_among};
use super::types::{BUILT_IN_FILE, PRIMITIVES, Section, Type};
use crate::document::{Data, Keys, Node, load_among};
use crate::expression::{self, NULL, hide};
use crate::{did_you_mean, limits};

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\d{4}-\d\d?-\d\d?(([Tt]| +)\d\d?:\d\d(:\d\d(\.\d*)?)? *(Z|[-+]\d\d?(:?\d\d)?)?)?$")
        .expect("the pattern is valid")
});

/// What a definition says that a value is.
pub(super) struct Schema<'d> {
    /// `any` if nothing is known, and `record` for a data type with properties.
    pub primitive: String,
    pub data_type: Option<Rc<Type>>,
    definition: &'d Node,
}

impl Schema<'_> {
    fn own_and_inherited(&self, key: &str) -> [&Node; 2] {
        [self.definition.part(key), self.data_type.as_ref().map_or(&NOTHING, |found| found.definition.part(key))]
    }

    /// The definition of its entries, keys or fields.
    pub fn part(&self, key: &str) -> &Node {
        let [own, inherited] = self.own_and_inherited(key);
        own.stated().unwrap_or(inherited)
    }

    /// Each constraint's operator and operand.
    pub fn constraints(&self) -> Vec<(&str, &Node)> {
        let all = self.own_and_inherited("constraints").into_iter().flat_map(Parts::named);
        all.map(|(operator, entry)| (operator, &entry.value)).collect()
    }
}

/// Where a value comes from, which decides how strictly it is read.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// Written in the template, where it can call functions.
    Written(Place),
    /// A parameter or a function's result, which is only data. Text can spell a list or a map.
    Supplied,
}

pub(super) fn is_sensitive(definition: &Node) -> bool {
    let marks = [definition.part("sensitive"), definition.part("metadata").part("sensitive")];
    marks.iter().any(|mark| expression::flag(&mark.to_value()) == Some(true))
}

impl Model<'_> {
    /// Reads a definition, or the bare name of a type.
    pub fn schema<'d>(&self, definition: &'d Node) -> Schema<'d> {
        let name = if definition.as_map().is_some() { definition.part("type") } else { definition };
        let primitive = |name: &&str| is_among(name, PRIMITIVES);
        if let Some(primitive) = name.as_str().filter(primitive).or(name.is_null().then_some("any")) {
            return Schema { primitive: primitive.to_owned(), data_type: None, definition };
        }
        // IM's library names data types that it does not define, and IM takes any value for those.
        let is_lax = self.types.has_im && name.as_str().is_some_and(|name| name.starts_with("tosca.datatypes."));
        if is_lax && self.types.find(Section::Data, name).is_none() {
            self.log.warning(&name.at, "there is no such data type, so its values are not checked");
            return Schema { primitive: "any".to_owned(), data_type: None, definition };
        }
        let data_type = self.types.require(Section::Data, name);
        let base = data_type.as_ref().map(|found| {
            let has_fields = found.definition.part("properties").entries().next().is_some() && !found.is_faulty();
            found.lineage.last().map(String::as_str).filter(primitive).unwrap_or(if has_fields {
                "record"
            } else {
                "any"
            })
        });
        Schema { primitive: base.unwrap_or("any").to_owned(), data_type: data_type.clone(), definition }
    }

    /// A value that is written in the template. `what` names it in messages.
    pub fn value(&self, node: &Node, definition: &Node, what: &str, place: Place) -> Expr {
        self.conform(node, definition, what, Source::Written(place))
    }

    /// The value, or `Unknown` after an error, so that one mistake is reported once.
    pub fn conform(&self, node: &Node, definition: &Node, what: &str, source: Source) -> Expr {
        if self.depth.get() > 2 * limits::DEPTH {
            self.log
                .fatal(&node.at, format!("values nest or refer to each other more than {} deep", 2 * limits::DEPTH));
            return Expr::Unknown;
        }
        if !self.log.spend(size_of::<Expr>() + what.len() + node.as_str().map_or(0, str::len), &node.at) {
            return Expr::Unknown;
        }
        self.depth.set(self.depth.get() + 1);
        let value = match (source, functions::call(node)) {
            (Source::Written(place), Some((function, arguments))) => {
                self.adapt(self.call(function, arguments, place), node, definition, what)
            }
            _ => self.literal(node, definition, what, source),
        };
        self.depth.set(self.depth.get() - 1);
        if is_sensitive(definition) { hide(value) } else { value }
    }

    /// Checks a computed value, if it is known.
    pub fn adapt(&self, value: Expr, at: &Node, definition: &Node, what: &str) -> Expr {
        let Some(known) = value.constant().filter(|_| !definition.is_null()) else { return value };
        let checked = self.conform(&Node::from_value(&known, &at.at), definition, what, Source::Supplied);
        if expression::contains(&value, |part| matches!(part, Expr::Sensitive(_))) { hide(checked) } else { checked }
    }

    fn literal(&self, node: &Node, definition: &Node, what: &str, source: Source) -> Expr {
        if let Some(tag) = node.tag() {
            self.log.error(&node.at, format!("TOSCA has no tags such as `!{tag}`"));
        }
        if node.is_null() {
            return NULL;
        }
        let schema = self.schema(definition);
        let result = match (schema.primitive.as_str(), &node.data, source) {
            ("list" | "map" | "record" | "range", Data::Text(text), Source::Supplied) => {
                match load_among(&self.log.reader.expanded, &node.at.file, text.as_bytes(), Keys::AsWritten)
                    .ok()
                    .filter(|loaded| matches!(loaded.root.data, Data::List(_) | Data::Map(_)))
                {
                    Some(loaded) => return self.conform(&relocated(loaded.root, node), definition, what, source),
                    None => Err("must be written as JSON, such as [1, 2] or {\"a\": 1}".to_owned()),
                }
            }
            ("list" | "any", Data::List(items), _) => {
                let what = format!("an item of {what}");
                Ok(Expr::List(
                    items.iter().map(|item| self.member(item, schema.part("entry_schema"), &what, source)).collect(),
                ))
            }
            ("map" | "any", Data::Map(_), _) => Ok(self.map(node, &schema, source)),
            ("record", Data::Map(_), _) => Ok(self.record(node, &schema, what, source)),
            (primitive, ..) => self.scalar(node, primitive).map(Expr::Value),
        };
        match result {
            Ok(value) if self.meets(&value, &schema, node, what) => value,
            Ok(_) => self.refused(),
            Err(reason) => {
                let hint = if let [(key, _)] = node.named()[..] { did_you_mean(key, FUNCTIONS) } else { String::new() };
                self.log.error(&node.at, format!("{what} {reason}{hint}"));
                self.refused()
            }
        }
    }

    /// What stands for a value that was refused. A DRIP file is planned all the same, so there it is null.
    pub fn refused(&self) -> Expr {
        if self.log.is_lenient { NULL } else { Expr::Unknown }
    }

    /// A field or an entry. Inside a template's own data types a number is not taken for text, as in other tools.
    fn member(&self, node: &Node, definition: &Node, what: &str, source: Source) -> Expr {
        let is_strict = matches!(source, Source::Written(_)) && *definition.at.file != BUILT_IN_FILE;
        if is_strict
            && node.written().is_some()
            && node.as_str().is_none()
            && self.schema(definition).primitive == "string"
        {
            self.log.error(&node.at, format!("{what} must be text, not {}; put it in quotes", node.describe()));
        }
        self.conform(node, definition, what, source)
    }

    fn map(&self, node: &Node, schema: &Schema, source: Source) -> Expr {
        if let ([(key, entry)], Source::Written(_)) = (&node.named()[..], source) {
            let hint = if key.contains('_') { did_you_mean(key, FUNCTIONS) } else { String::new() };
            if !hint.is_empty() {
                self.log.error(&entry.key.at, format!("there is no function `{key}`{hint}"));
            }
        }
        Expr::map(node.entries().map(|(key, entry)| {
            self.conform(&entry.key, schema.part("key_schema"), &format!("the key `{key}`"), Source::Supplied);
            (key, self.member(&entry.value, schema.part("entry_schema"), &format!("`{key}`"), source))
        }))
    }

    fn record(&self, node: &Node, schema: &Schema, what: &str, source: Source) -> Expr {
        let fields = schema.part("properties");
        for (key, entry) in node.entries().filter(|(key, _)| fields.get(key).is_none()) {
            let hint = did_you_mean(key, fields.entries().map(|(name, _)| name));
            self.log.error(&entry.key.at, format!("{what} has no field `{key}`{hint}"));
        }
        let mut values = Vec::new();
        for (name, field) in fields.entries() {
            match node.part(name).stated().or(field.value.part("default").stated()) {
                Some(value) => values.push((name, self.member(value, &field.value, &format!("`{name}`"), source))),
                None if is_required(&field.value) => self.log.error(&node.at, format!("{what} needs `{name}`")),
                None => {}
            }
        }
        Expr::map(values)
    }

    fn scalar(&self, node: &Node, primitive: &str) -> Result<Value, String> {
        let (value, written) = (node.to_value(), node.written());
        let text = written.as_deref().unwrap_or_default();
        let canonical = value.to_string();
        let is_respelt = value.is_number() && text != canonical;
        let finite = |number: f64| number.is_finite().then(|| Value::from(number));
        let (found, expected) = match primitive {
            // `1.10` and `22:22` are far likelier to be meant as written than as 1.1 and 1342.
            "any" => return Ok(if is_respelt { text.into() } else { value }),

            "string" => (written.clone().map(Value::from), "text"),
            "integer" if let Data::Float(number) = node.data => {
                ((number as i64 as f64 == number).then(|| (number as i64).into()), "a whole number")
            }
            "integer" if value.is_i64() => {
                if is_respelt && (text.starts_with('0') && !text.starts_with("0x") || text.contains(':')) {
                    self.log.warning(
                        &node.at,
                        "YAML reads a number with a leading 0 in base 8, and one with `:` in base 60",
                    );
                }
                return Ok(value);
            }
            "integer" => {
                (value.as_str().and_then(|text| text.trim().parse::<i64>().ok()).map(Value::from), "a whole number")
            }
            "float" | "number" if value.is_number() => return Ok(value),
            "float" | "number" => (text.trim().parse().ok().and_then(finite), "a number"),
            "boolean" => (expression::flag(&value).map(Value::from), "true or false"),
            "timestamp" => (TIMESTAMP.is_match(text).then(|| text.into()), "a time such as 2024-05-17T09:30:00Z"),
            "version" => (constraints::version(text).map(|_| text.into()), "a version such as 22.04 or 1.2.3"),
            "range" => (range(node).then_some(value), "a range such as [1, 4] or [1, UNBOUNDED]"),
            "scalar-unit.size" if self.types.has_im && text.parse::<u64>().is_ok() => {
                self.log.warning(&node.at, "this size has no unit, so it counts as MB");
                return Ok(format!("{text} MB").into());
            }
            "list" => (None, "a list"),
            "null" => (None, "null"),
            _ => match dimension(primitive) {
                Some(dimension) => return dimension.parse(text).map(|_| text.into()),
                None => (None, "a map"),
            },
        };
        let is_shape_wrong = written.is_none() || is_among(primitive, "list map record");
        found.ok_or_else(|| {
            format!(
                "must be {expected}{}",
                if is_shape_wrong { format!(", not {}", node.describe()) } else { String::new() }
            )
        })
    }

    fn meets(&self, value: &Expr, schema: &Schema, node: &Node, what: &str) -> bool {
        for stated in schema.own_and_inherited("constraints") {
            self.log.named(stated, "a constraint");
        }
        let constraints = schema.constraints();
        let Some(known) = constraints.first().and_then(|_| value.constant()) else { return true };
        let mut all_hold = true;
        for (operator, operand) in constraints {
            // Compiling a pattern costs far more than its text suggests.
            let cost = || limits::PATTERN_BYTES.max(crate::pattern::compile_cost(operand.as_str().unwrap_or_default()));
            if operator == "pattern" && !self.log.spend(cost(), &operand.at) {
                return false;
            }
            match constraints::holds(operator, operand, &known, &schema.primitive) {
                _ if operator == "schema" => self.log.warning(&operand.at, "a `schema` constraint is not checked"),
                Ok(true) => {}
                Ok(false) => {
                    self.log.error(&node.at, format!("{what} must {}", constraints::describe(operator, operand)));
                    all_hold = false;
                }
                Err(reason) => self.log.error(&operand.at, reason),
            }
        }
        all_hold
    }
}

pub(super) fn is_required(definition: &Node) -> bool {
    expression::flag(&definition.part("required").to_value()) != Some(false)
}

fn range(node: &Node) -> bool {
    match node.as_list().unwrap_or_default() {
        [min, max] => match (&min.data, &max.data) {
            (Data::Integer(min), Data::Integer(max)) => min <= max,
            (Data::Integer(_), _) => max.as_str() == Some("UNBOUNDED"),
            _ => false,
        },
        _ => false,
    }
}

/// A tree that was parsed from a parameter's text, as if it all stood where `origin` does.
fn relocated(mut node: Node, origin: &Node) -> Node {
    node.at = origin.at.clone();
    node.data = match node.data {
        Data::List(items) => Data::List(items.into_iter().map(|item| relocated(item, origin)).collect()),
        Data::Map(mut map) => {
            for entry in map.values_mut() {
                entry.key.at = origin.at.clone();
                entry.value = relocated(std::mem::replace(&mut entry.value, NOTHING.clone()), origin);
            }
            Data::Map(map)
        }
        scalar => scalar,
    };
    node
}
