//! The entry file and all that it imports.

use std::collections::HashMap;
use std::rc::Rc;

use super::syntax::{Log, Parts};
use crate::csar::META;
use crate::did_you_mean;
use crate::document::{Keys, Node, Position};

const VERSIONS: [&str; 4] =
    ["tosca_simple_yaml_1_0", "tosca_simple_yaml_1_1", "tosca_simple_yaml_1_2", "tosca_simple_yaml_1_3"];

const SECTIONS: &str = "tosca_definitions_version tosca_default_namespace namespace template_name template_author \
    template_version metadata description dsl_definitions repositories imports artifact_types data_types \
    capability_types interface_types relationship_types node_types group_types policy_types topology_template";

/// One file of definitions.
pub(super) struct File {
    pub root: Rc<Node>,
    /// The namespace prefixes that it is imported under.
    pub prefixes: Vec<String>,
}

/// Every file once, the entry first.
pub(super) fn gather(log: &Log, entry: &Node) -> Vec<File> {
    let mut files = vec![File { root: Rc::new(entry.clone()), prefixes: Vec::new() }];
    let mut known = HashMap::from([(entry.at.file.clone(), 0)]);
    let mut next = 0;
    while let Some(root) = files.get(next).map(|file| file.root.clone()) {
        check_file(log, &root, next == 0);
        next += 1;
        for import in log.list(root.part("imports"), "`imports`") {
            let Some((imported, prefix)) = load(log, &files, import) else { continue };
            let index = *known.entry(imported.at.file.clone()).or_insert(files.len());
            if index == files.len() {
                files.push(File { root: imported, prefixes: Vec::new() });
            }
            files[index].prefixes.extend(prefix);
        }
    }
    files
}

fn check_file(log: &Log, root: &Node, is_entry: bool) {
    log.keys(root, "a TOSCA file", SECTIONS);
    log.map(root.part("metadata"), "`metadata`");
    for (name, repository) in log.map(root.part("repositories"), "`repositories`").entries() {
        if repository.value.as_str().is_none() {
            log.keys(&repository.value, "a repository", "description url credential");
            if repository.value.get("url").is_none() {
                log.error(&repository.key.at, format!("the repository `{name}` needs a `url`"));
            }
        }
    }
    let Some(version) = root.get("tosca_definitions_version") else { return };
    let written = version.written().unwrap_or_default();
    let name = written.replace("http://docs.oasis-open.org/tosca/ns/simple/yaml/1.", "tosca_simple_yaml_1_");
    match VERSIONS.iter().position(|known| name == *known || name == format!("{known}_0")) {
        None => {
            let hint = did_you_mean(&written, VERSIONS);
            let message =
                format!("the version `{written}` is not supported: Runnel reads {} to 1_3{hint}", VERSIONS[0]);
            log.fatal(&version.at, message);
        }
        Some(0) if is_entry && log.reader.is_archive && !log.reader.bundle.files.contains_key(META) => {
            log.fatal(&version.at, format!("a TOSCA 1.0 archive needs the file {META}"));
        }
        Some(_) => {}
    }
}

/// The address of a repository that any of the files defines.
pub(super) fn repository_url(log: &Log, files: &[File], name: &Node) -> Option<String> {
    let all = || files.iter().flat_map(|file| file.root.part("repositories").entries());
    let wanted = name.written()?;
    let Some((_, found)) = all().find(|(known, _)| *known == wanted) else {
        let hint = did_you_mean(&wanted, all().map(|(known, _)| known));
        log.error(&name.at, format!("there is no repository `{wanted}`{hint}"));
        return None;
    };
    found.value.get("url").unwrap_or(&found.value).written()
}

/// A file's name, or its URL if the definition names a repository.
pub(super) fn location(log: &Log, files: &[File], definition: &Node) -> Option<String> {
    let file = definition.get("file").unwrap_or(definition).written()?;
    Some(match repository_url(log, files, definition.part("repository")) {
        Some(url) if !file.contains("://") => format!("{}/{}", url.trim_end_matches('/'), file.trim_start_matches('/')),
        _ => file,
    })
}

fn load(log: &Log, files: &[File], import: &Node) -> Option<(Rc<Node>, Option<String>)> {
    // Before 1.2, each import has a name of its own.
    let definition = match import.named()[..] {
        [(name, entry)] if name != "file" => &entry.value,
        _ => import,
    };
    if definition.as_map().is_some() {
        log.keys(definition, "an import", "file repository namespace_uri namespace_prefix description");
    }
    let Some(reference) = location(log, files, definition) else {
        log.error(&import.at, "an import needs a `file`");
        return None;
    };
    let at = &definition.at;
    let beside = log.reader.find(&reference, at).is_none().then(|| beside_importer(log, &reference, at)).flatten();
    let root = log.reader.document(beside.unwrap_or(&reference), at, Keys::AsWritten)?;
    Some((root, definition.part("namespace_prefix").written()))
}

/// tosca-parser takes `types/a.yaml`, written in a file of the folder `types`, for that file's neighbour.
fn beside_importer<'r>(log: &Log, reference: &'r str, at: &Position) -> Option<&'r str> {
    let ((folder, name), (own_folder, _)) = (reference.rsplit_once('/')?, at.file.rsplit_once('/')?);
    if reference.contains("://") || !folder.rsplit('/').zip(own_folder.rsplit('/')).all(|(a, b)| a == b) {
        return None;
    }
    log.reader.find(name, at)?;
    log.warning(at, format!("an import is relative to its own file, so this should be `{name}`"));
    Some(name)
}
