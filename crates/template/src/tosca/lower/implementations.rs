//! The files that an operation runs, and those that go along with them.

use base64::prelude::{BASE64_STANDARD, Engine};
use topology::software::{Artifact, Runner};

use super::Lowering;
use crate::document::{Node, Position};
use crate::tosca::artifacts::is_undecided;
use crate::tosca::imports::location;
use crate::tosca::model::Template;
use crate::tosca::syntax::Parts;

impl Lowering<'_> {
    /// A file that goes along with an implementation, or all the files of a folder.
    pub(super) fn dependency(&self, node: &Template, reference: &Node, operation: &str) -> Vec<Artifact> {
        if let Some(script) = self.inline_script(reference, operation) {
            return vec![script];
        }
        let Some((definition, file, at)) = self.locate(node, reference) else { return Vec::new() };
        let each = self.model.contents(&file, at).into_iter().map(|(name, content)| match user_text::decode(content) {
            Ok(text) => text_artifact(name, &text, definition).0,
            Err(_) => Artifact { name: relative(name), text: BASE64_STANDARD.encode(content), is_base64: true },
        });
        each.collect()
    }

    fn inline_script(&self, reference: &Node, operation: &str) -> Option<Artifact> {
        let script = reference.as_str().filter(|text| text.contains('\n'))?;
        let text = if self.model.log.spend(script.len(), &reference.at) { script } else { "" };
        Some(Artifact { name: format!("{operation}.sh"), text: text.to_owned(), is_base64: false })
    }

    /// The artifact that a reference stands for, its file, and where that is written.
    fn locate<'n>(&self, node: &'n Template, reference: &'n Node) -> Option<(&'n Node, String, &'n Position)> {
        let model = self.model;
        let definition = reference.as_str().and_then(|name| node.artifacts.get(name)).unwrap_or(reference);
        let at = &definition.get("file").unwrap_or(definition).at;
        let file = location(model.log, model.files, definition);
        let is_pending = reference.as_str().is_some() && is_undecided(definition);
        if file.is_none() && !is_pending {
            model.log.error(at, "this must name a file, or one of the node's artifacts");
        }
        Some((definition, file?, at))
    }

    /// The text that an artifact's name, a file's name or an inline script stands for, and what runs it.
    pub(super) fn artifact(&self, node: &Template, reference: &Node, operation: &str) -> Option<(Artifact, Runner)> {
        let model = self.model;
        if let Some(script) = self.inline_script(reference, operation) {
            return Some((script, Runner::Shell));
        }
        let (definition, file, at) = self.locate(node, reference)?;
        let (name, content) = model.content(&file, at)?;
        let Ok(text) = user_text::decode(content) else {
            model.log.fatal(at, format!("`{name}` is not UTF-8 text; give a binary artifact a `deploy_path`"));
            return None;
        };
        Some(text_artifact(name, &text, definition))
    }
}

/// A file's name in the bundle as a path inside a folder.
fn relative(name: &str) -> String {
    let parts = name.rsplit("://").next().unwrap_or(name).split('/').filter(|part| !matches!(*part, "" | ".."));
    parts.collect::<Vec<_>>().join("/")
}

fn text_artifact(name: &str, text: &str, definition: &Node) -> (Artifact, Runner) {
    let name = relative(name);
    let type_name = definition.part("type").as_str().unwrap_or_default().to_lowercase();
    let mut text = text.to_owned();
    if type_name.contains("ansible") || name.ends_with(".yml") || name.ends_with(".yaml") {
        return (Artifact { name, text, is_base64: false }, Runner::Ansible);
    }
    if name.ends_with(".sh") || text.starts_with("#!") {
        // A shell takes the carriage returns that Windows adds for part of each command.
        text = text.replace("\r\n", "\n");
    }
    if (type_name.contains("python") || name.ends_with(".py")) && !text.starts_with("#!") {
        text.insert_str(0, "#!/usr/bin/env python3\n");
    }
    (Artifact { name, text, is_base64: false }, Runner::Shell)
}
