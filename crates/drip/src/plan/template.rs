//! Turns a plan into a TOSCA template for one cloud, so that the planner checks and prices it like any other.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use shared_models::{Catalog, TemplateBundle};

use super::network::Networks;
use super::{Plan, list, name_of, text};
use crate::credentials::OPENSTACK;
use crate::{Error, Result, v1, yaml};

/// The cores and MiB of the sizes that DRIP's planners name: EC2's `t2` family, and two of EGI's.
const SIZES: [(&str, u32, u32); 9] = [
    ("t2.nano", 1, 512),
    ("t2.micro", 1, 1024),
    ("t2.small", 1, 2048),
    ("t2.medium", 2, 4096),
    ("t2.large", 2, 8192),
    ("t2.xlarge", 4, 16384),
    ("t2.2xlarge", 8, 32768),
    ("medium", 2, 4096),
    ("mammoth", 16, 32768),
];

/// A plan as Runnel's planner takes it.
#[derive(Debug)]
pub struct Template {
    pub bundle: TemplateBundle,
    /// What the plan says and the template does not.
    pub warnings: BTreeSet<String>,
}

impl Plan {
    /// Refuses a plan that still lacks a level-1 document.
    pub fn ensure_whole(&self) -> Result<()> {
        match self.parts.iter().find(|part| part.document.is_null()) {
            Some(part) => Err(Error(format!("the plan has no level-1 document for its topology `{}`", part.name))),
            None => Ok(()),
        }
    }

    /// The template that makes this plan's machines on the cloud with this catalog.
    pub fn template(&self, catalog: &Catalog) -> Result<Template> {
        self.ensure_whole()?;
        let (mut nodes, mut warnings, mut policies) = (Map::new(), self.unused(), Vec::new());
        let names = self.machine_names();
        for (part, names) in self.parts.iter().zip(&names) {
            for (component, name) in part.components().iter().zip(names) {
                let mut node = machine(component, catalog)?;
                if part.is_tagged("scaling") {
                    node["capabilities"]["scalable"]["properties"] = json!({"min_instances": 1});
                }
                add(&mut nodes, name.clone(), node)?;
            }
        }
        let networks = Networks::of(self, &names)?;
        match &catalog.site.network {
            Some(existing) if !networks.is_empty() => {
                warnings
                    .insert(format!("the plan's subnets are not made: the site settings put machines on `{existing}`"));
            }
            _ => networks.nodes(&catalog.site).into_iter().try_for_each(|(name, node)| add(&mut nodes, name, node))?,
        }
        let mut clusters =
            self.parts.iter().flat_map(|part| part.components()).filter_map(|it| text(it, &["clusterType"]));
        if clusters.any(|kind| kind.eq_ignore_ascii_case("kubernetes")) {
            policies
                .push(json!({"cluster": {"type": "runnel.policies.Cluster", "properties": {"kind": "kubernetes"}}}));
        }
        let template = json!({
            "tosca_definitions_version": "tosca_simple_yaml_1_3",
            "topology_template": {"node_templates": nodes, "policies": policies},
        });
        let entry = "uploaded-plan.yaml".to_owned();
        let files = [(entry.clone(), yaml::write(&template))].into();
        Ok(Template { bundle: TemplateBundle { entry, files, ..TemplateBundle::default() }, warnings })
    }

    fn unused(&self) -> BTreeSet<String> {
        let (mut warnings, top) = (BTreeSet::new(), self.level_0());
        for part in &self.parts {
            let name = &part.name;
            if let Some(other) = text(&part.entry, &["cloudProvider"]).filter(|it| !it.eq_ignore_ascii_case(OPENSTACK))
            {
                warnings.insert(format!("`{name}` is planned for {other}, and is made on OpenStack"));
            }
            if part.is_tagged("scaled") {
                warnings.insert(format!("`{name}` is tagged `scaled`, and is made as a fixed topology"));
            }
            if part.components().iter().any(|component| text(component, &["script", "installation"]).is_some()) {
                warnings.insert(format!(
                    "`script` and `installation` in `{name}` name files on a DRIP server, and are not run"
                ));
            }
            let mut connections = list(&top, &["connections"]).iter().chain(list(&part.document, &["connections"]));
            if connections.any(|connection| text(connection, &["bandwidth", "latency"]).is_some()) {
                warnings.insert("a connection's `bandwidth` and `latency` are not reserved".to_owned());
            }
        }
        warnings
    }
}

fn add(nodes: &mut Map<String, Value>, name: String, node: Value) -> Result<()> {
    match nodes.insert(name.clone(), node) {
        Some(_) => Err(Error(format!("two things in the plan would both be called `{name}`; rename a component"))),
        None => Ok(()),
    }
}

fn machine(component: &Value, catalog: &Catalog) -> Result<Value> {
    let mut node = json!({"type": "tosca.nodes.Compute"});
    if let Some(role) = text(component, &["role"]) {
        node["properties"]["role"] = v1::native_role(role).into();
    }
    if let Some(size) = text(component, &["nodeType", "nodetype"]) {
        let is_offered =
            catalog.site.flavor_aliases.contains_key(size) || catalog.flavors.iter().any(|it| it.name == size);
        match SIZES.iter().find(|(known, ..)| *known == size && !is_offered) {
            Some((_, cores, mib)) => {
                node["capabilities"]["host"]["properties"] =
                    json!({"num_cpus": cores, "mem_size": format!("{mib} MiB")});
            }
            None => node["properties"]["flavor"] = size.into(),
        }
    }
    if let Some(system) = text(component, &["OStype"]) {
        let is_image = catalog.images.iter().any(|image| image.name == system || image.id == system);
        let lower = system.to_lowercase();
        match Vec::from_iter(lower.split_whitespace())[..] {
            [distribution] if !is_image => {
                node["capabilities"]["os"]["properties"] = json!({"distribution": distribution})
            }
            [distribution, version] | [distribution, version, "lts"]
                if !is_image && version.starts_with(|c: char| c.is_ascii_digit()) =>
            {
                node["capabilities"]["os"]["properties"] = json!({"distribution": distribution, "version": version});
            }
            _ => node["properties"]["image"] = system.into(),
        }
    }
    if !component["ports"].is_null() {
        node["capabilities"]["endpoint"]["properties"] =
            json!({"network_name": "PUBLIC", "ports": open_ports(component)?});
    }
    Ok(node)
}

/// A component's `ports`, which are Runnel's addition: a plan has no other way to open one.
fn open_ports(component: &Value) -> Result<Map<String, Value>> {
    let specification = |port: &Value| {
        let (number, protocol) = port.as_str().map(|text| text.split_once('/').unwrap_or((text, "tcp")))?;
        let number = number.parse::<u16>().ok().filter(|number| *number > 0 && ["tcp", "udp"].contains(&protocol))?;
        Some((format!("{protocol}-{number}"), json!({"protocol": protocol, "target": number})))
    };
    let ports = component["ports"].as_array().and_then(|ports| ports.iter().map(specification).collect());
    ports.ok_or_else(|| Error(format!("the `ports` of `{}` must be a list such as [80, 53/udp]", name_of(component))))
}
