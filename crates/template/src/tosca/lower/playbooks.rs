//! Playbooks as the Infrastructure Manager runs them, and the Galaxy content that they use.

use std::collections::BTreeMap;

use base64::Engine;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use topology::software::{LIBRARY_DIGEST, Runner, Step};

use super::Lowering;
use crate::document::{Keys, Node, Position, load};
use crate::resolve;
use crate::tosca::model::Template;
use crate::tosca::needs::GalaxyItem;
use crate::tosca::syntax::Parts;

/// The folders beside a template that hold Ansible's roles and collections.
const LIBRARY: [&str; 2] = ["roles", "collections"];

impl<'m> Lowering<'m> {
    /// Takes the roles and collections from the bundle, if any artifact names one, and warns of those that it lacks.
    pub(super) fn library(&mut self) {
        let model = self.model;
        let artifacts = model.nodes.iter().flat_map(|node| node.artifacts.entries()).map(|(_, entry)| &entry.value);
        let named = artifacts.filter_map(|artifact| {
            let file = artifact.part("file");
            Some((GalaxyItem::parse(model.galaxy_kind(artifact)?, &file.written()?), &file.at))
        });
        let named: BTreeMap<GalaxyItem, &Position> = named.collect();
        let Some(at) = named.values().next() else { return };
        let mut library = BTreeMap::new();
        for folder in LIBRARY {
            let root = resolve(&model.log.reader.bundle.entry, folder);
            for (name, content) in model.folder(&root, at) {
                let path = format!("{folder}{}", &name[root.len()..]);
                library.insert(path, base64::prelude::BASE64_STANDARD.encode(content));
            }
        }
        for (item, at) in named {
            let folder = format!("{}/", item.folder());
            if !library.keys().any(|path| path.starts_with(&folder)) {
                let advice =
                    format!("put it in `{folder}` beside the template (command line: or download it with --fetch)");
                model.log.warning(at, format!("playbooks that use `{}` will fail; {advice}", item.source));
                model.needs.borrow_mut().galaxy.insert(item);
            }
        }
        let digest = || hex::encode(Sha256::digest(serde_json::json!(library).to_string()));
        self.library_digest = (!library.is_empty()).then(digest);
        self.out.topology.software.library = library;
    }

    /// Gives a playbook the library, and on one of IM's machines the header and the variables that IM would.
    pub(super) fn prepare_playbook(&self, node: &'m Template, step: &mut Step, at: &Position) {
        if step.runner != Runner::Ansible {
            return;
        }
        if self.model.is_on_im(node) {
            self.rewrite_plays(step, at);
        }
        step.inputs.extend(self.library_digest.as_deref().map(|digest| (LIBRARY_DIGEST.to_owned(), digest.into())));
    }

    /// IM runs each play on the machine, as root, whatever its `hosts` and `connection` say. Inputs are the play's
    /// `vars`, which a role's parameters and `set_fact` override, so they reach Ansible under other names.
    fn rewrite_plays(&self, step: &mut Step, at: &Position) {
        let log = self.model.log;
        let name = &step.implementation.name;
        let root = match load(name, step.implementation.text.as_bytes(), Keys::AsWritten) {
            Ok(loaded) => loaded.root,
            Err(fault) => {
                return log.unfit(at, format!("`{name}` is no playbook: line {}: {}", fault.line, fault.message));
            }
        };
        if let Some(tag) = first_tag(&root) {
            return log
                .unfit(at, format!("`{name}` has the YAML tag `!{tag}`, which the Infrastructure Manager refuses"));
        }
        let Ok(mut plays) = serde_json::from_value::<Vec<Map<String, Value>>>(root.to_value()) else {
            return log.unfit(at, format!("`{name}` is no playbook: it must be a list of plays"));
        };
        let names = step.inputs.keys().chain(step.passed.keys()).filter(|name| is_identifier(name));
        let variables: Map<_, _> =
            names.map(|name| (name.clone(), format!("{{{{ {} }}}}", outer(name)).into())).collect();
        for play in plays.iter_mut().filter(|play| !play.keys().any(|key| key.ends_with("import_playbook"))) {
            play.shift_remove("connection");
            play.insert("hosts".to_owned(), "all".into());
            play.entry("become").or_insert(true.into());
            let own = match play.shift_remove("vars") {
                Some(Value::Array(maps)) => maps,
                other => Vec::from_iter(other),
            };
            let own = own.iter().filter_map(Value::as_object).flat_map(Map::clone);
            play.insert("vars".to_owned(), Value::Object(variables.clone().into_iter().chain(own).collect()));
        }
        step.implementation.text = format!("---\n{:#}\n", serde_json::json!(plays));
        step.inputs = step.inputs.drain(..).map(|(name, value)| (outer(&name), value)).collect();
        step.passed = step.passed.drain(..).map(|(name, output)| (outer(&name), output)).collect();
    }
}

/// The name under which an input reaches Ansible.
fn outer(name: &str) -> String {
    if is_identifier(name) { format!("runnel_input_{name}") } else { name.to_owned() }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

fn first_tag(node: &Node) -> Option<&str> {
    let mut inner = node.entries().map(|(_, entry)| &entry.value).chain(node.as_list().into_iter().flatten());
    node.tag().or_else(|| inner.find_map(first_tag))
}
