//! Gathers a playbook's files, since the server reads nothing but what it is sent.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Component, Path},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use shared_models::PlaybookBundle;

use crate::output;

/// What Ansible looks for beside a playbook without being told.
const CONVENTIONAL: [&str; 18] = [
    "ansible.cfg",
    "requirements.yml",
    "requirements.yaml",
    "roles",
    "collections",
    "group_vars",
    "host_vars",
    "files",
    "templates",
    "vars",
    "tasks",
    "handlers",
    "library",
    "module_utils",
    "action_plugins",
    "filter_plugins",
    "lookup_plugins",
    "test_plugins",
];
const NEVER_SENT: [&str; 6] = [".git", ".hg", ".svn", ".venv", ".tox", "__pycache__"];
/// Far above what a server takes by default: a mistake such as the wrong folder ends here.
const MOST_BYTES: u64 = 256 << 20;
const DEEPEST: usize = 32;

/// A deployment's name for a file or folder, if one can be made of it.
pub fn name_of(path: &Path, entry: Option<&str>) -> Option<String> {
    let path = path.canonicalize().ok()?;
    let stem = |path: &Path| Some(path.file_stem()?.to_string_lossy().into_owned());
    let mut parts = vec![stem(&path)?];
    parts.extend(entry.and_then(|entry| stem(Path::new(entry))));
    // Many folders have a file of such a name, and one must not pass for a newer version of another.
    if path.is_file() && ["site", "main", "playbook"].contains(&parts[0].as_str()) {
        parts.splice(..0, path.parent().and_then(stem));
    }
    let name = parts.join("-").replace(|character: char| !character.is_ascii_alphanumeric() && character != '_', "-");
    let name = name.trim_start_matches(['-', '_']);
    (!name.is_empty()).then(|| name[..name.len().min(100)].to_owned())
}

/// Where a program comes from. In a Git checkout that starts at the checkout's folder, wherever that lies.
pub fn source_of(path: &Path, entry: Option<&str>) -> Option<String> {
    let mut path = path.canonicalize().ok()?;
    path.extend(entry.map(|entry| entry.trim_start_matches("./")));
    let checkout = path.ancestors().find(|folder| folder.join(".git").exists());
    let source = checkout.and_then(|checkout| path.strip_prefix(checkout.parent()?).ok()).unwrap_or(&path);
    Some(source.display().to_string())
}

/// A whole folder; or a file with the conventional folders beside it and the files there that it names.
pub fn read(path: &Path, entry: Option<&str>) -> Result<PlaybookBundle> {
    let mut gathered = Gathered::default();
    let root = if path.is_dir() { path } else { path.parent().unwrap_or(Path::new("")) };
    let root = &Path::new(".").join(root);
    if path.is_dir() {
        gathered.add(root, "")?;
        gathered.sent.entry = entry.map(|entry| entry.trim_start_matches("./").to_owned());
    } else {
        ensure!(entry.is_none(), "--entry is for a folder, and {} is not one", path.display());
        let name = path.file_name().and_then(|name| name.to_str()).context("the playbook's name is not UTF-8")?;
        let text = output::read_text(path)?;
        for conventional in CONVENTIONAL.into_iter().filter(|name| root.join(name).exists()) {
            gathered.add(&root.join(conventional), conventional)?;
        }
        gathered.add(path, name)?;
        // Ansible reads only UTF-8.
        if gathered.sent.binary_files.remove(name).is_some() {
            gathered.sent.files.insert(name.to_owned(), text);
        }
        gathered.add_with_named(root, name)?;
        gathered.sent.entry = Some(name.to_owned());
    }
    gathered.add_requirements(root)?;
    Ok(gathered.sent)
}

#[derive(Default)]
struct Gathered {
    sent: PlaybookBundle,
    bytes: u64,
}

impl Gathered {
    fn has(&self, name: &str) -> bool {
        self.sent.files.contains_key(name) || self.sent.binary_files.contains_key(name)
    }

    /// Adds the file or folder at `path` as `name`. What is there already stays.
    fn add(&mut self, path: &Path, name: &str) -> Result<()> {
        let facts = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        if facts.is_dir() {
            ensure!(name.matches('/').count() < DEEPEST, "{} is nested too deeply; is a link a loop?", path.display());
            for child in std::fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))? {
                let child = child?.path();
                let part = child.file_name().and_then(|part| part.to_str());
                let part = part.with_context(|| format!("the name of {} is not UTF-8", child.display()))?;
                if !child.exists() {
                    output::warn(format_args!("{} is a link to nothing, and is left out", child.display()));
                } else if !NEVER_SENT.contains(&part) {
                    self.add(&child, format!("{name}/{part}").trim_start_matches('/'))?;
                }
            }
        } else if facts.is_file() && !self.has(name) {
            self.bytes += facts.len();
            ensure!(
                self.bytes <= MOST_BYTES,
                "the playbook's files pass {} MiB at {}",
                MOST_BYTES >> 20,
                path.display()
            );
            match String::from_utf8(output::read_bytes(path)?) {
                Ok(text) => self.sent.files.insert(name.to_owned(), text),
                Err(error) => self.sent.binary_files.insert(name.to_owned(), STANDARD.encode(error.as_bytes())),
            };
            self.sent.executables.extend((facts.permissions().mode() & 0o100 != 0).then(|| name.to_owned()));
        }
        Ok(())
    }

    /// Adds `name`, and whatever under `root` a YAML file names, and so on.
    fn add_with_named(&mut self, root: &Path, name: &str) -> Result<()> {
        self.add(&root.join(name), name)?;
        let mut unread = vec![name.to_owned()];
        unread.extend(self.sent.files.keys().filter(|name| name.starts_with("tasks/")).cloned());
        while let Some(name) = unread.pop() {
            let text = self.sent.files.get(&name).cloned().unwrap_or_default();
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            for line in lines {
                // Any word may name a file, but a folder is taken only as what a task copies.
                let is_source = line.contains("src:") || line.contains("src=");
                for word in line.split(|character: char| character.is_whitespace() || "\"'=,[]{}()".contains(character))
                {
                    // What follows `{{ playbook_dir }}` starts with a slash.
                    let word = if line.contains("playbook_dir") { word.trim_start_matches('/') } else { word };
                    let word = word.trim_start_matches("./").trim_end_matches('/');
                    let is_inside = !word.is_empty()
                        && Path::new(word).components().all(|part| matches!(part, Component::Normal(_)));
                    let path = root.join(word);
                    if is_inside && !self.has(word) && (path.is_file() || is_source && path.is_dir()) {
                        self.add(&path, word)?;
                        unread.extend((word.ends_with(".yml") || word.ends_with(".yaml")).then(|| word.to_owned()));
                    }
                }
            }
        }
        Ok(())
    }

    /// Has `ansible-galaxy` fetch what each `requirements.yml` lists, to where Ansible looks beside the playbook.
    fn add_requirements(&mut self, root: &Path) -> Result<()> {
        let places = ["", "roles/", "collections/"].into_iter();
        let names =
            places.flat_map(|folder| ["yml", "yaml"].map(|extension| format!("{folder}requirements.{extension}")));
        let lists = Vec::from_iter(names.filter(|name| self.has(name)));
        if lists.is_empty() {
            return Ok(());
        }
        let fetched = tempfile::tempdir()?;
        for list in lists {
            output::note(format_args!("fetching what {list} lists"));
            let galaxy = Command::new("ansible-galaxy")
                .args(["install", "--force", "-r", &list])
                .current_dir(root)
                .env("ANSIBLE_ROLES_PATH", fetched.path().join("roles"))
                .env("ANSIBLE_COLLECTIONS_PATH", fetched.path().join("collections"))
                .env("LC_ALL", "C.UTF-8")
                .stdin(Stdio::null())
                .output()
                .with_context(|| format!("{list} needs ansible-galaxy; it is in the package ansible-core"))?;
            if !galaxy.status.success() {
                bail!("ansible-galaxy cannot install {list}:\n{}", String::from_utf8_lossy(&galaxy.stderr));
            }
        }
        let beside = self
            .sent
            .entry
            .as_deref()
            .and_then(|entry| entry.rsplit_once('/'))
            .map_or("", |(folder, _)| folder)
            .to_owned();
        for collection in
            subfolders(&fetched.path().join("collections/ansible_collections")).flat_map(|space| subfolders(&space))
        {
            // Often most of a collection, and never run.
            for unused in
                ["tests", "docs", "changelogs"].map(|name| collection.join(name)).iter().filter(|path| path.is_dir())
            {
                std::fs::remove_dir_all(unused)?;
            }
        }
        self.add(fetched.path(), &beside)
    }
}

fn subfolders(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_brings_what_it_uses_and_not_its_other_neighbours() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("web.yml", "- hosts: notes\n  tasks: [{import_tasks: more.yml}]"),
            ("more.yml", "- copy: src=./page.html dest=/srv\n- copy:\n    src: \"{{ playbook_dir }}/static/\""),
            ("page.html", ""),
            ("static/a.css", ""),
            ("roles/r/tasks/main.yml", ""),
            ("notes/private.txt", ""),
            ("unrelated.txt", ""),
        ];
        for (name, text) in files {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let sent = read(&folder.path().join("web.yml"), None).unwrap();
        let expected = ["more.yml", "page.html", "roles/r/tasks/main.yml", "static/a.css", "web.yml"];
        assert_eq!(Vec::from_iter(sent.files.keys()), expected);
        assert_eq!(read(folder.path(), Some("web.yml")).unwrap().files.len(), files.len());
    }
}
