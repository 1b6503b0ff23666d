//! The files of an operation, as its runner takes them.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use shared_models::PlaybookBundle;
use shared_models::internal::ProvisionAccess;
use topology::software::{Artifact, LIBRARY_DIGEST, Step};

use crate::software::field;
use crate::ssh::Program;

fn all(operation: &Step) -> impl Iterator<Item = &Artifact> {
    operation.dependencies.iter().chain([&operation.implementation])
}

/// A playbook's folder, with the plan's roles and collections beside the playbook, where Ansible looks for them.
pub fn playbook(access: &ProvisionAccess, operation: &Step) -> PlaybookBundle {
    let entry = &operation.implementation.name;
    let mut folder = PlaybookBundle { entry: Some(entry.clone()), ..Default::default() };
    if operation.inputs.contains_key(LIBRARY_DIGEST) {
        let beside = entry.rfind('/').map_or("", |end| &entry[..=end]);
        let library: BTreeMap<String, String> = field(access, "library");
        folder.binary_files.extend(library.into_iter().map(|(path, content)| (format!("{beside}{path}"), content)));
    }
    for file in all(operation) {
        folder.binary_files.remove(&file.name);
        let files = if file.is_base64 { &mut folder.binary_files } else { &mut folder.files };
        files.insert(file.name.clone(), file.text.clone());
    }
    folder
}

/// A program that has a script's files, but nothing to start yet.
pub fn script(operation: &Step) -> anyhow::Result<Program> {
    let mut program = Program::default();
    for file in all(operation) {
        let content = if file.is_base64 { BASE64_STANDARD.decode(&file.text)? } else { file.text.clone().into_bytes() };
        program = program.file(&file.name, content);
    }
    Ok(program)
}
