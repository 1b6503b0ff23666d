//! Security groups and their rules.
//!
//! An IPrule becomes part of its group. A GroupRule is a resource of its own, so that two groups can admit each other.

use std::collections::HashMap;

use topology::{Expr, Kind, Presence, Resource};

use super::Output;
use super::model::{Item, Model};
use super::schema::Entity;
use crate::expression::is_unknown;

type Ports = (Option<u64>, Option<u64>);

type Fields = Vec<(&'static str, Option<Expr>)>;

impl Model<'_> {
    fn rule(&self, item: &Item) -> Fields {
        let protocol = self.text(item, "ip_protocol");
        let (min, max) = self.rule_ports(item, protocol.as_deref()).unwrap_or_else(|(property, message)| {
            self.reader.error(item.position(property), message);
            (None, None)
        });
        vec![
            ("direction", item.given("direction")),
            ("protocol", item.given("ip_protocol").filter(|_| protocol.as_deref() != Some("all"))),
            ("port_range_min", min.map(Expr::from)),
            ("port_range_max", max.map(Expr::from)),
            ("remote_ip_prefix", item.given("remote_prefix")),
            ("remote_group_id", self.id_at(item, "remote_group")),
        ]
    }

    /// The first and last port, or ICMP's type and code. A mistake is refused, and never widens the rule.
    fn rule_ports(&self, item: &Item, protocol: Option<&str>) -> Result<Ports, (&'static str, String)> {
        let names = ["port", "port_min", "port_max"];
        let ports = names.map(|name| self.number(item, name).filter(|port| *port > 0));
        let icmp = ["icmp_type", "icmp_code"].map(|name| self.number(item, name));
        let Some(protocol) = protocol.filter(|_| !names.iter().any(|name| is_unknown(&item.value(name)))) else {
            return Ok((None, None));
        };
        let highest = if protocol == "icmp" { 255 } else { 65535 };
        let mut numbers = names.into_iter().chain(["icmp_type", "icmp_code"]).zip(ports.into_iter().chain(icmp));
        if let Some((name, _)) = numbers.find(|(_, number)| number.is_some_and(|number| number > highest)) {
            return Err((name, format!("`{name}` must be between 0 and {highest}")));
        }
        if ports[0].is_some() && ports[1..] != [None, None] {
            self.reader.warning(item.position("port"), "`port` overrides `port_min` and `port_max`");
        }
        let refuse = |property, message: &str| Err((property, message.to_owned()));
        match (protocol, ports, icmp) {
            (_, [None, None, None], [None, None]) => Ok((None, None)),
            ("icmp", [None, None, None], [Some(kind), code]) => Ok((Some(kind), code)),
            (_, _, [Some(_), _] | [_, Some(_)]) => refuse(
                "icmp_type",
                "`icmp_type`, with or without `icmp_code`, goes with the protocol icmp and no ports",
            ),
            ("all", ..) => refuse("ip_protocol", "a rule for all protocols cannot have ports"),
            (_, [Some(port), ..], _) => Ok((Some(port), Some(port))),
            ("icmp", [_, kind, code], _) => Ok((kind.or(Some(0)), code)),
            (_, [_, min, Some(max)], _) if min.unwrap_or(1) <= max => Ok((min.or(Some(1)), Some(max))),
            _ => refuse("port_min", "`port_min` needs a `port_max` that is no lower"),
        }
    }
}

impl<'a> Output<'a> {
    pub(super) fn security_group(&mut self, item: &'a Item) {
        let model = self.model;
        let mut seen = HashMap::new();
        let mut inline = Vec::new();
        for rule in model.sources(item, "group", &[Entity::IPrule, Entity::GroupRule]) {
            let fields = model.rule(rule);
            let first = *seen.entry(serde_json::json!(fields).to_string()).or_insert(rule);
            if first.path != rule.path {
                model.reader.warning(&rule.at, format!("this rule is the same as `{}`, and is dropped", first.path));
                self.fold(rule, Some(item.path.clone()));
            } else if rule.entity == Entity::IPrule && item.presence() != Presence::Borrowed {
                inline.push(Expr::map(fields.iter().filter_map(|(name, value)| Some((*name, value.clone()?)))));
                self.fold(rule, Some(item.path.clone()));
            } else {
                self.add(rule, model.part_of(Some(item), self.separate_rule(rule, fields.clone())));
            }
        }
        // The model has no IPv6, so the cloud's own IPv6 rules are not its to remove.
        let prune = if model.is(item, "manage_all", false) { "none" } else { "ipv4" };
        let attributes = [
            ("name", item.given("name")),
            ("description", item.given("description")),
            ("project_id", model.id_at(item, "project")),
            ("rules", Some(inline.into())),
            ("prune", Some(prune.into())),
        ];
        self.add(item, model.resource(item, Kind::SecurityGroup, &attributes));
    }

    /// A declared group lowers its own rules.
    pub(super) fn rule_of_outside_group(&mut self, item: &Item) {
        if self.model.target(item, "group").is_none() {
            self.add(item, self.separate_rule(item, self.model.rule(item)));
        }
    }

    fn separate_rule(&self, item: &Item, mut fields: Fields) -> Resource {
        let model = self.model;
        let project = model.target(item, "group").and_then(|group| model.id_at(group, "project"));
        fields.extend([("security_group_id", model.id_at(item, "group")), ("project_id", project)]);
        model.resource(item, Kind::SecurityGroupRule, &fields)
    }
}
