//! Checks each template against its type, whether or not lowering will read it.

use super::artifacts::is_undecided;
use super::grammar;
use super::imports;
use super::model::{Class, Model, Place, Template};
use super::syntax::{NOTHING, Parts, is_among};
use super::types::{Section, Type};
use crate::did_you_mean;
use crate::document::{Entry, Node};

const ARTIFACT: &str =
    "type file repository description deploy_path artifact_version checksum checksum_algorithm properties";

impl Model<'_> {
    pub fn check(&self) {
        for node in self.nodes.iter().filter(|node| !node.is_drip()) {
            self.properties(node, 0).check();
            self.check_capabilities(node);
            self.check_attributes(node);
            self.check_artifacts(node);
            if !node.is_untyped {
                let assigned = node.body.part("interfaces");
                self.check_interfaces(&node.of_type, assigned, &grammar::interfaces(assigned));
            }
            self.check_operations(&node.interfaces, "Standard", node.place(0));
            for (position, link) in node.links.iter().enumerate() {
                let place = Place { link: Some((position, 0)), ..node.place(0) };
                self.relationship_at(place).inspect(|relationship| relationship.check());
                self.check_operations(&link.interfaces, "Configure", place);
            }
            for (_, assignment) in node.body.part("requirements").named() {
                let stated = assignment.value.part("relationship");
                if let Some(link) = node.links.iter().find(|link| link.at == assignment.key.at) {
                    self.check_relationship_interfaces(&link.relationship, stated.part("interfaces"));
                }
            }
        }
        self.policies.iter().for_each(|policy| self.policy(policy).check());
        for scope in &self.scopes {
            self.check_relationship_templates(scope.body.part("relationship_templates"));
            if let Some(workflows) = scope.body.part("workflows").stated() {
                self.log.warning(&workflows.at, "workflows are not run: the requirements decide the order");
            }
        }
    }

    fn check_relationship_templates(&self, templates: &Node) {
        for (name, Entry { key, value }) in self.log.map(templates, "`relationship_templates`").entries() {
            self.log.keys(
                value,
                "a relationship template",
                "type description metadata properties attributes interfaces copy",
            );
            if let Some(of_type) = self.type_of(Section::Relationship, name, &key.at, &self.copied(value, templates)) {
                self.check_relationship_interfaces(&of_type, value.part("interfaces"));
            }
        }
    }

    fn check_capabilities(&self, node: &Template) {
        for (name, Entry { key, value }) in self.log.map(node.body.part("capabilities"), "`capabilities`").entries() {
            let Some(capability) = self.capability(node, name, 0) else {
                if !node.is_untyped {
                    let hint = did_you_mean(name, node.of_type.capabilities.keys());
                    self.log.error(&key.at, format!("`{}` has no capability `{name}`{hint}", node.type_name));
                }
                continue;
            };
            for (stray, entry) in value.entries().filter(|(key, _)| !capability.definition(key).is_null()) {
                self.log.error(&entry.key.at, format!("`{stray}` belongs under `properties`"));
            }
            if value.entries().all(|(key, _)| capability.definition(key).is_null()) {
                self.log.keys(value, "a capability", "properties attributes occurrences");
            }
            capability.check();
        }
    }

    fn check_attributes(&self, node: &Template) {
        let definition = &node.of_type.definition;
        for (name, entry) in self.log.map(node.body.part("attributes"), "`attributes`").entries() {
            let known = || {
                ["attributes", "properties"]
                    .into_iter()
                    .flat_map(|key| definition.part(key).entries())
                    .map(|(name, _)| name)
            };
            if !node.is_untyped && !known().any(|known| known == name) {
                let hint = did_you_mean(name, known());
                self.log.error(&entry.key.at, format!("`{}` has no attribute `{name}`{hint}", node.type_name));
            }
            self.value(&entry.value, &NOTHING, &format!("`{name}`"), node.place(0));
        }
    }

    fn check_artifacts(&self, node: &Template) {
        for item in node.body.part("artifacts").items() {
            self.log.map(item, "`artifacts`");
        }
        for (name, Entry { key, value }) in grammar::artifacts(node.body.part("artifacts")).entries() {
            self.log.keys(value, "an artifact", ARTIFACT);
            let artifact = node.artifacts.part(name);
            match imports::location(self.log, self.files, artifact) {
                None if is_undecided(artifact) => {}
                None => self.log.error(&key.at, format!("the artifact `{name}` needs a `file`")),
                Some(_) if node.class == Class::Container || self.galaxy_kind(artifact).is_some() => {}
                Some(file) if self.log.reader.is_archive && !file.contains("://") => {
                    self.contents(&file, &artifact.part("file").at);
                }
                Some(_) => {}
            }
            if let Some(checksum) = value.part("checksum").stated() {
                self.log.warning(&checksum.at, "the checksum is not verified");
            }
        }
    }

    fn check_relationship_interfaces(&self, of_type: &Type, assigned: &Node) {
        self.check_interfaces(of_type, assigned, &self.relationship_interfaces(assigned));
    }

    /// A template can only fill in the interfaces and operations that its type has. `long` is their long form.
    fn check_interfaces(&self, of_type: &Type, assigned: &Node, long: &Node) {
        let declared = of_type.definition.part("interfaces");
        assigned.entries().for_each(|(_, interface)| self.check_shape_of_interface(&interface.value));
        for (name, Entry { key, value }) in long.entries() {
            let Some(interface) = declared.get(name) else {
                let hint = did_you_mean(name, declared.entries().map(|(known, _)| known));
                self.log.error(&key.at, format!("`{}` has no interface `{name}`{hint}", of_type.name()));
                continue;
            };
            let interface_type = self.types.find(Section::Interface, interface.part("type"));
            let inherited = interface_type.as_ref().map_or(&*NOTHING, |found| &found.definition);
            for (part, word) in [("operations", "operation"), ("notifications", "notification")] {
                let known =
                    || interface.part(part).entries().chain(inherited.part(part).entries()).map(|(name, _)| name);
                for (operation, entry) in
                    value.part(part).entries().filter(|(name, _)| !known().any(|known| known == *name))
                {
                    let hint = did_you_mean(operation, known());
                    self.log.error(&entry.key.at, format!("the interface `{name}` has no {word} `{operation}`{hint}"));
                }
            }
        }
    }

    /// The long form has no place for what is in the wrong shape, so that is refused as it is written.
    fn check_shape_of_interface(&self, interface: &Node) {
        if interface.written().is_some() && self.types.find(Section::Interface, interface).is_some() {
            return;
        }
        let interface = self.log.map(interface, "an interface");
        let operations = self.log.map(interface.part("operations"), "`operations`").entries();
        let direct = interface.entries().filter(|(key, _)| !is_among(key, grammar::INTERFACE));
        for holder in direct.chain(operations).map(|(_, operation)| &operation.value).chain([interface]) {
            self.log.named(holder.part("inputs"), "each of `inputs`");
        }
    }

    /// Computes every operation's inputs, and warns of operations that nothing will run.
    fn check_operations(&self, interfaces: &Node, lifecycle: &str, place: Place) {
        const RUN: &str = "create configure start stop delete pre_configure_source pre_configure_target \
            post_configure_source post_configure_target add_target add_source remove_target remove_source";
        for (name, interface) in interfaces.entries() {
            self.inputs(&interface.value, &NOTHING, place);
            for (operation, Entry { key, value }) in interface.value.part("operations").entries() {
                self.log.keys(value, "an operation", "description implementation inputs outputs");
                self.inputs(&NOTHING, value, place);
                for (variable, output) in self.log.map(value.part("outputs"), "`outputs`").entries() {
                    let is_own = matches!(output.value.items(), [own, _] if own.as_str() == Some("SELF"));
                    if !is_own || lifecycle != "Standard" {
                        let message =
                            format!("`{variable}` sets nothing: only a node's operation can, as [SELF, ATTRIBUTE]");
                        self.log.warning(&output.key.at, message);
                    }
                }
                let is_run = name == lifecycle && is_among(operation, RUN);
                if !is_run && !value.part("implementation").is_null() {
                    self.log
                        .warning(&key.at, format!("`{name}.{operation}` is never run: it is no part of the lifecycle"));
                }
            }
        }
    }
}
