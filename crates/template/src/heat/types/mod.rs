//! Heat's resource types, each as a schema and a lowering to the topology's kinds.

mod compute;
mod config;
mod data;
pub(super) mod deployment;
mod ec2;
mod elb;
mod firewall;
mod group;
mod identity;
mod local;
pub(super) mod nested;
pub(super) mod network;
mod octavia;
mod policy;
mod removed;
mod routing;
mod scaling;
mod server;
mod storage;
mod swift;
mod vpc;

use std::collections::HashMap;

pub(super) use local::PLACEHOLDER;
use topology::function::heat::{Function as F, Type};
use topology::kind::Identity;
use topology::{Expr, Kind, Path};

use super::declared::Declared;
use super::exports::Exports;
use super::partial::{self, NULL};
use super::schema::{Property, Support};

/// Its properties and its metadata.
type LaunchConfiguration = (Vec<(&'static str, Expr)>, Expr);

/// A type that a template can name.
pub(super) struct ResourceType {
    pub name: &'static str,
    /// The kind of the resource at the declaration's own path.
    pub kind: Kind,
    pub properties: &'static [Property],
    pub update_policy: &'static [Property],
    /// The field that `Ref` gives, unless the lowering says otherwise.
    pub reference: &'static str,
    /// Attributes that are the cloud's fields of the same names.
    pub fields: &'static [&'static str],
    /// Attributes that are fields of other names.
    pub renamed: &'static [(&'static str, &'static str)],
    /// Fields that Heat turns into text.
    pub as_text: &'static [&'static str],
    /// Attributes of Heat's that are always null here.
    pub unavailable: &'static [&'static str],
    /// What the manual says it makes, where the kind's name is not enough.
    pub makes: &'static str,
    pub lower: fn(&Declared) -> Exports,
}

impl ResourceType {
    /// A type that makes one resource from the properties that are copied.
    const fn new(name: &'static str, kind: Kind, properties: &'static [Property]) -> Self {
        Self {
            name,
            kind,
            properties,
            update_policy: &[],
            reference: "id",
            fields: &[],
            renamed: &[],
            as_text: &[],
            unavailable: &[],
            makes: "",
            lower: |declared| declared.add(declared.resource()),
        }
    }

    pub fn attribute_names(&self) -> impl Iterator<Item = &'static str> {
        let renamed = self.renamed.iter().map(|(name, _)| name);
        self.fields.iter().chain(renamed).chain(self.as_text).copied().chain(["show"])
    }

    /// An attribute of the resource of this type at `path`.
    pub fn attribute(&self, path: &str, name: &str) -> Option<Expr> {
        let field = |name: &str| Expr::attribute(path, name);
        if name == "show" {
            Some(if self.kind.identity() == Identity::Local { NULL } else { field(name) })
        } else if self.as_text.contains(&name) {
            Some(partial::deferred(F::Parameter(Type::String), vec![field(name)]))
        } else if let Some((_, source)) = self.renamed.iter().find(|(shown, _)| *shown == name) {
            Some(field(source))
        } else {
            self.fields.contains(&name).then(|| field(name))
        }
    }

    /// Whether its properties go unchecked.
    pub fn takes_anything(&self) -> bool {
        self.name == PLACEHOLDER.name
    }
}

/// What resources need to know of each other beyond references and attributes.
#[derive(Default)]
pub(super) struct Shared {
    /// The texts of hidden parameters, which lose their outline once they are computed into something.
    pub hidden: std::collections::BTreeSet<String>,
    /// The text of each software config, by its reference.
    configs: HashMap<String, Expr>,
    /// All that a deployment needs of each software config, by its reference.
    definitions: HashMap<String, Expr>,
    /// The path and the cooldown of each group, by its reference.
    groups: HashMap<String, (Path, Option<Expr>)>,
    /// The pools of each of AWS's load balancers, by its reference.
    balancers: HashMap<String, Vec<elb::Backend>>,
    /// By reference.
    launch_configurations: HashMap<String, LaunchConfiguration>,
    /// Each route table's VPC and path.
    route_tables: Vec<(Expr, Path)>,
    /// Each gateway attachment's VPC and path.
    gateway_attachments: Vec<(Expr, Path)>,
}

pub(super) fn all() -> impl Iterator<Item = &'static ResourceType> {
    let of_heat = [local::TYPES, config::TYPES, nested::TYPES, group::TYPES, scaling::TYPES];
    let of_neutron = [network::TYPES, routing::TYPES, firewall::TYPES];
    let others = [server::TYPES, compute::TYPES, storage::TYPES, identity::TYPES, ec2::TYPES, vpc::TYPES];
    let services = [octavia::TYPES, elb::TYPES, policy::TYPES, data::TYPES, swift::TYPES, deployment::TYPES];
    of_heat.into_iter().chain(of_neutron).chain(others).chain(services).flatten()
}

pub(super) fn named(name: &str) -> Option<&'static ResourceType> {
    all().find(|known| known.name == name)
}

/// The supported resource types as a Markdown table, with what each leaves out.
pub fn table() -> String {
    fn with_support(properties: &[Property], prefix: &str, test: fn(Support) -> bool) -> Vec<String> {
        let each = properties.iter().flat_map(|property| match test(property.support) {
            true => vec![format!("`{prefix}{}`", property.name)],
            false => with_support(property.fields, &format!("{prefix}{}.", property.name), test),
        });
        each.collect()
    }
    let mut types: Vec<_> = all().collect();
    types.sort_by_key(|known| known.name);
    let rows = types.into_iter().map(|known| {
        let makes = if known.makes.is_empty() { known.kind.to_string() } else { known.makes.to_owned() };
        let refused = with_support(known.properties, "", |support| support == Support::Missing).join(", ");
        let ignored = with_support(known.properties, "", |support| matches!(support, Support::Ignored(_))).join(", ");
        let null: Vec<_> = known.unavailable.iter().map(|name| format!("`{name}`")).collect();
        format!("| `{}` | {makes} | {refused} | {ignored} | {} |\n", known.name, null.join(", "))
    });
    let head =
        "| Type | Makes | Refused properties | Ignored, with a warning | Null attributes |\n|---|---|---|---|---|\n";
    head.to_owned() + &rows.collect::<String>()
}
