//! A playbook's folder: checked, and packed for the sandbox.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use shared_models::PlaybookBundle;

const USUAL_ENTRIES: [&str; 6] = ["site.yml", "site.yaml", "playbook.yml", "playbook.yaml", "main.yml", "main.yaml"];

/// A playbook and the files beside it, all under plain relative paths.
pub struct Project {
    pub entry: String,
    pub files: BTreeMap<String, Vec<u8>>,
    executables: BTreeSet<String>,
}

impl Project {
    /// Checks what a user sent. The error says what is wrong with it.
    pub fn read(sent: &PlaybookBundle) -> Result<Self, String> {
        let mut files: BTreeMap<_, _> =
            sent.files.iter().map(|(path, text)| (path.clone(), text.clone().into())).collect();
        for (path, encoded) in &sent.binary_files {
            let bytes = STANDARD.decode(encoded).map_err(|error| format!("{path} is not base64: {error}"))?;
            if files.insert(path.clone(), bytes).is_some() {
                return Err(format!("{path} is in both files and binaryFiles"));
            }
        }
        check_paths(files.keys())?;
        let entry = match (&sent.entry, Vec::from_iter(files.keys()).as_slice()) {
            (Some(entry), _) | (None, &[entry]) => entry.as_str(),
            (None, _) => USUAL_ENTRIES
                .into_iter()
                .find(|usual| files.contains_key(*usual))
                .ok_or("the folder has no site.yml, playbook.yml or main.yml; say which file is the playbook")?,
        }
        .to_owned();
        if let Some(missing) = sent.executables.iter().chain([&entry]).find(|path| !files.contains_key(*path)) {
            return Err(format!("{missing} is not among the playbook's files"));
        }
        if files[&entry].trim_ascii().is_empty() {
            return Err(format!("the playbook {entry} is empty"));
        }
        Ok(Self { entry, files, executables: sent.executables.iter().cloned().collect() })
    }

    /// A tar archive of the files under `project/`, and of `others` from its root. A host that is `renamed`
    /// gets the `host_vars` of its former name.
    pub fn archive(&self, others: &[(&str, String)], renamed: &BTreeMap<String, String>) -> std::io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        let mut append = |path: &str, contents: &[u8], mode: u32| {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            header.set_mode(mode);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, path, contents)
        };
        for (path, contents) in &self.files {
            if let Some(copy) = for_renamed_host(path, renamed).filter(|copy| !self.files.contains_key(copy)) {
                append(&format!("project/{copy}"), contents, 0o644)?;
            }
            let mode = if self.executables.contains(path) { 0o755 } else { 0o644 };
            append(&format!("project/{path}"), contents, mode)?;
        }
        for (path, contents) in others {
            append(path, contents.as_bytes(), 0o644)?;
        }
        archive.into_inner()
    }
}

/// The path of a file in `host_vars` under its host's new name.
fn for_renamed_host(path: &str, renamed: &BTreeMap<String, String>) -> Option<String> {
    let (folder, file) = path.split_once("host_vars/")?;
    let (host, rest) = file.split_at(file.find(['/', '.']).unwrap_or(file.len()));
    Some(format!("{folder}host_vars/{}{rest}", renamed.get(host)?))
}

/// Refuses a path that would leave its folder, and one that is both a file and a folder.
pub fn check_paths<'a>(paths: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let paths: BTreeSet<&str> = paths.map(String::as_str).collect();
    for path in &paths {
        if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..") || part.len() > 255) {
            return Err(format!("{path:?} is not a plain relative path"));
        }
        if let Some(folder) = path.match_indices('/').map(|(at, _)| &path[..at]).find(|folder| paths.contains(folder)) {
            return Err(format!("{folder} is both a file and the folder of {path}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry_of(paths: &[&str]) -> Result<String, String> {
        let files = paths.iter().map(|path| (path.to_string(), "[]".to_owned())).collect();
        Project::read(&PlaybookBundle { files, ..Default::default() }).map(|project| project.entry)
    }

    #[test]
    fn the_entry_is_the_only_file_or_has_a_usual_name() {
        assert_eq!(entry_of(&["web.yml"]).unwrap(), "web.yml");
        assert_eq!(entry_of(&["roles/a/tasks/main.yml", "site.yml"]).unwrap(), "site.yml");
        assert!(entry_of(&["a.yml", "b.yml"]).unwrap_err().contains("say which"));
    }

    #[test]
    fn paths_stay_inside_the_folder() {
        for path in ["../a", "/a", "a//b", "a/./b", "", "site.yml/b"] {
            assert!(entry_of(&["site.yml", path]).is_err(), "{path}");
        }
    }
}
