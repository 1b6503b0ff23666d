//! Artifacts: the files and folders of the bundle that are to reach a machine.

use std::ops::Bound;

use base64::Engine;
use topology::Expr;
use topology::software::DeployedFile;

use super::model::{Model, Place, Template};
use super::syntax::{NOTHING, Parts};
use super::types::Section;
use super::{functions, imports};
use crate::document::{Data, Node, Position};
use crate::expression::{self, is_unknown};
use crate::{did_you_mean, resolve};

/// A file's name in the bundle, and its content.
pub(super) type File<'b> = (&'b str, &'b [u8]);

/// Whether an artifact's file waits for an input that has no value.
pub(super) fn is_undecided(artifact: &Node) -> bool {
    functions::call(artifact.part("file")).is_some()
}

impl Model<'_> {
    /// Replaces each function that gives an artifact's `file` or `deploy_path` by its result.
    pub fn compute_artifacts(&mut self) {
        for index in 0..self.nodes.len() {
            let mut artifacts = self.nodes[index].artifacts.clone();
            let Data::Map(all) = &mut artifacts.data else { continue };
            for artifact in all.values_mut() {
                let Data::Map(fields) = &mut artifact.value.data else { continue };
                for field in fields.values_mut() {
                    if let Some(text) = self.computed_text(&field.value, self.nodes[index].place(0)) {
                        field.value = Node::from_value(&text.into(), &field.value.at);
                    }
                }
            }
            self.nodes[index].artifacts = artifacts;
        }
    }

    fn computed_text(&self, written: &Node, place: Place) -> Option<String> {
        functions::call(written)?;
        let value = self.value(written, &NOTHING, "an artifact's setting", place);
        if expression::contains(&value, |part| matches!(part, Expr::Sensitive(_))) {
            self.log.error(&written.at, "an artifact's names are shown to others, so they cannot be sensitive");
            return None;
        }
        let text = value.constant().as_ref().and_then(expression::text).filter(|text| !text.is_empty());
        if text.is_none() && !is_unknown(&value) {
            self.log.error(&written.at, "this must give a text that is known before anything is created");
        }
        text
    }

    /// The path at which the calling node will find an artifact.
    pub fn get_artifact(
        &self,
        owner: &Template,
        name: &str,
        location: Option<&String>,
        place: Place,
    ) -> Result<Expr, String> {
        let artifact = owner.artifacts.get(name).ok_or_else(|| {
            let hint = did_you_mean(name, owner.artifacts.entries().map(|(known, _)| known));
            format!("`{}` has no artifact `{name}`{hint}", owner.name)
        })?;
        if is_undecided(artifact) {
            return Ok(Expr::Unknown);
        }
        let file = artifact.part("file").written().unwrap_or_default();
        if self.is_image(artifact) {
            return Ok(file.into());
        }
        let user = place.node.ok_or("get_artifact gives a path on a machine, so it belongs in a node")?;
        let default = || format!("/var/lib/runnel/artifacts/{}/", owner.name);
        let path = location.cloned().or(artifact.part("deploy_path").written()).unwrap_or_else(default);
        let deployed = self.deployed(artifact, &path);
        let mut promised = self.promised.borrow_mut();
        let files = promised.entry(user).or_default();
        for file in deployed {
            if !files.contains(&file) {
                files.push(file);
            }
        }
        Ok(destination(&path, &file).into())
    }

    /// Whether an artifact names an image in a registry or a cloud, and no file of the bundle.
    pub fn is_image(&self, artifact: &Node) -> bool {
        let of_type = self.types.find(Section::Artifact, artifact.part("type"));
        of_type.is_some_and(|found| found.is("tosca.artifacts.Deployment.Image"))
    }

    /// An artifact as a file or a folder at `path` on a machine.
    pub fn deployed(&self, artifact: &Node, path: &str) -> Vec<DeployedFile> {
        let at = &artifact.get("file").unwrap_or(artifact).at;
        if !path.starts_with('/') {
            self.log.unfit(at, format!("`{path}` must be an absolute path on the machine"));
        }
        let Some(reference) = imports::location(self.log, self.files, artifact) else { return Vec::new() };
        let (root, folder) = (destination(path, &reference), folder_prefix(&reference, at));
        let contents = self.contents(&reference, at).into_iter();
        let each =
            contents.take_while(|(name, _)| self.log.spend(root.len() + name.len(), at)).map(|(name, content)| {
                DeployedFile {
                    path: name.strip_prefix(&folder).map_or_else(|| root.clone(), |inner| format!("{root}/{inner}")),
                    base64: base64::prelude::BASE64_STANDARD.encode(content),
                }
            });
        each.collect()
    }

    /// The file that a reference names, or all the files in the folder that it names.
    pub fn contents(&self, reference: &str, at: &Position) -> Vec<File<'_>> {
        let name = resolve(&at.file, reference);
        let is_file = self.log.reader.bundle.files.contains_key(&name);
        let inside = if is_file || name.is_empty() { Vec::new() } else { self.folder(&name, at) };
        if inside.is_empty() { Vec::from_iter(self.content(reference, at)) } else { inside }
    }

    /// The files in a folder of the bundle. The client is asked for the folder, as it may have sent only some.
    pub fn folder(&self, name: &str, at: &Position) -> Vec<File<'_>> {
        let name = name.trim_end_matches('/');
        self.needs.borrow_mut().folders.insert(name.to_owned());
        let prefix = format!("{name}/");
        let later = self.log.reader.bundle.files.range::<str, _>((Bound::Excluded(&*prefix), Bound::Unbounded));
        let inside = later.take_while(|(name, _)| name.starts_with(&prefix));
        let paid = inside.take_while(|(name, content)| self.log.spend(name.len() + content.len(), at));
        paid.map(|(name, content)| (name.as_str(), content.as_slice())).collect()
    }

    /// A file that is to reach a machine. A template can be validated without it, unless it claims to be an archive.
    pub fn content(&self, reference: &str, at: &Position) -> Option<File<'_>> {
        let reader = self.log.reader;
        let found = reader.find(reference, at);
        match found {
            Some((_, content)) => return found.filter(|_| self.log.spend(content.len(), at)),
            None if reference.contains("://") => {
                let advice = "supply it as a file (command line: --file URL=PATH, --file PREFIX/=FOLDER/ or --fetch)";
                self.log.unfit(at, format!("Runnel fetches no URLs by itself, and lacks `{reference}`; {advice}"));
            }
            None if reader.is_archive => self.log.fatal(at, format!("the archive has no file `{reference}`")),
            None => self.log.unfit(at, format!("the file `{reference}` is missing")),
        }
        None
    }
}

fn folder_prefix(reference: &str, at: &Position) -> String {
    format!("{}/", resolve(&at.file, reference).trim_end_matches('/'))
}

/// Where a file or folder lands. A path that ends in `/` is a folder to put it in.
fn destination(path: &str, reference: &str) -> String {
    let base_name = reference.trim_end_matches('/').rsplit('/').next().filter(|_| path.ends_with('/'));
    format!("{path}{}", base_name.unwrap_or_default())
}
