//! Compute nodes. The planner picks the flavor and image, and adds what a machine needs to be reached.

use topology::workload::Compute;
use topology::{Expr, FlavorNeed, ImageNeed, Kind, Machine, Need};

use super::Lowering;
use crate::tosca::im::without_site;
use crate::tosca::model::{Template, numbered};

impl<'m> Lowering<'m> {
    pub(super) fn compute(&mut self, node: &'m Template, instance: u32) {
        let model = self.model;
        let (name, properties) = (node.instance_name(instance), model.properties(node, instance));
        let (flavor, image) = self.needs(node);
        if properties.filled("flavor").is_some() && flavor != FlavorNeed::default() {
            model.log.warning(properties.position("flavor"), "`flavor` is used as it is, whatever `host` asks for");
        }
        let mut server = self
            .resource(node, instance, Kind::Server)
            .with("flavor", Expr::choose(Need::Flavor(flavor)))
            .with("image", self.image(node, image));
        if let Some(own) = properties.text("name").or_else(|| properties.text("instance_name")) {
            server = server.with("name", numbered(&own, node.ordinal(instance)));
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
        let named = ["flavor", "image"].into_iter().filter(|name| properties.filled(name).is_some());
        let same = named.chain(["key_name", "availability_zone", "user_data", "metadata"]);
        self.add(name.clone(), server, &properties, &Vec::from_iter(same.map(|name| (name, name))));
        self.attach_volumes(node, instance);
        let floating_ip = properties.flag("floating_ip");
        let compute = Compute { server: name.clone(), ports, subnet, floating_ip, ..Compute::default() };
        self.out.topology.workload.computes.insert(name.clone(), compute);
        self.out.topology.machines.insert(name, machine);
        if node.is_im_machine() {
            self.im_machine(node, instance);
        }
    }

    /// The image that `os` or an artifact names, or else a choice by operating system.
    fn image(&self, node: &'m Template, need: ImageNeed) -> Expr {
        if let Some(reference) = self.model.capability(node, "os", 0).and_then(|os| os.text("image")) {
            return without_site(&reference).into();
        }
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
