//! Compute nodes. The planner picks the flavor and image, and adds what a machine needs to be reached.

use topology::workload::Compute;
use topology::{Expr, FlavorNeed, ImageNeed, Kind, Machine, Need};

use super::Lowering;
use crate::tosca::model::Template;

impl<'m> Lowering<'m> {
    pub(super) fn compute(&mut self, node: &'m Template, instance: u32) {
        let model = self.model;
        let (name, properties) = (node.instance_name(instance), model.properties(node, instance));
        let (flavor, image) = self.needs(node);
        if properties.some("flavor").is_some() && flavor != FlavorNeed::default() {
            model.log.warning(properties.position("flavor"), "`flavor` is used as it is, whatever `host` asks for");
        }
        let mut server = self
            .resource(node, instance, Kind::Server)
            .with("flavor", Expr::choose(Need::Flavor(flavor)))
            .with("image", self.image(node, image));
        if let Some(own) = properties.text("name") {
            server = server.with("name", if instance == 0 { own } else { format!("{own}-{}", instance + 1) });
        }
        let (ports, subnet) = self.bind_ports(node, instance);
        if !ports.is_empty() {
            server = server.with("ports", Expr::List(ports.iter().map(Expr::id_of).collect()));
        }
        let mut machine = Machine {
            server: name.clone(),
            node: node.name.clone(),
            user: properties.text("user"),
            address: None,
            port: properties.number("ssh_port").and_then(|port| u16::try_from(port).ok()),
            role: properties.text("role"),
            key_pair: properties.text("key_pair"),
        };
        if node.is_drip() {
            self.drip_machine(&properties, &mut server, &mut machine);
        }
        let same = ["flavor", "image", "key_name", "availability_zone", "user_data", "metadata"];
        self.add(name.clone(), server, &properties, &same.map(|name| (name, name)));
        self.attach_volumes(node, instance);
        let floating_ip = properties.flag("floating_ip");
        let compute = Compute { server: name.clone(), ports, subnet, floating_ip, endpoints: Vec::new() };
        self.out.topology.workload.computes.insert(name.clone(), compute);
        self.out.topology.machines.insert(name, machine);
    }

    /// The image that an artifact names, or else a choice by operating system.
    fn image(&self, node: &Template, need: ImageNeed) -> Expr {
        let artifact = node.artifacts.entries().find(|(_, artifact)| self.model.is_image(&artifact.value));
        let Some(file) = artifact.and_then(|(_, artifact)| artifact.value.get("file")) else {
            return Expr::choose(Need::Image(need));
        };
        let path = file.written().unwrap_or_default();
        let name = path.rsplit('/').next().unwrap_or_default();
        self.model
            .log
            .warning(&file.at, format!("Runnel uploads no images, so the cloud must have one called `{name}`"));
        name.into()
    }
}
