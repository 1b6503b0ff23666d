//! Writes a stack's files into a folder.
//!
//! Heat knows each file by the URL that it had on the machine that made the stack. Here each gets a path within the
//! folder, and what names it is rewritten.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use shared_models::TemplateBundle;
use topology::function::heat::yaml;

/// Writes the files, none of which may be there with other contents, and says how to use them.
pub fn write(bundle: &TemplateBundle, folder: &Path) -> Result<String> {
    let files = arranged(bundle);
    for (path, text) in files.iter().map(|(name, text)| (folder.join(name), text)) {
        let is_free = !path.exists() || std::fs::read(&path).is_ok_and(|present| present == text.as_bytes());
        ensure!(is_free, "{} exists already; name another folder", path.display());
    }
    for (path, text) in files.iter().map(|(name, text)| (folder.join(name), text)) {
        let store = || {
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            // Templates and scripts often hold secrets.
            let mut file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
            file.write_all(text.as_bytes())
        };
        store().with_context(|| format!("cannot write {}", path.display()))?;
    }
    let environments = bundle.environments.iter().map(|name| format!(" --env {}", folder.join(name).display()));
    Ok(format!(
        "Wrote the files; use them as {}{}",
        folder.join(&bundle.entry).display(),
        String::from_iter(environments)
    ))
}

/// The text of each file by its new path.
fn arranged(bundle: &TemplateBundle) -> BTreeMap<String, String> {
    let paths = paths(bundle);
    let mut texts: BTreeMap<_, _> =
        bundle.files.iter().map(|(name, text)| (paths[name].clone(), text.clone())).collect();
    let mut waiting: Vec<_> = bundle.environments.iter().chain([&bundle.entry]).cloned().collect();
    let mut done = BTreeSet::new();
    while let Some(name) = waiting.pop() {
        let Some(mut document) = bundle.files.get(&name).and_then(|text| serde_json::from_str(text).ok()) else {
            continue;
        };
        if done.insert(name.clone()) {
            let up = "../".repeat(paths[&name].matches('/').count());
            repoint(&mut document, "", &|name| Some(format!("{up}{}", paths.get(name)?)), &mut waiting);
            texts.insert(paths[&name].clone(), yaml::write(&document));
        }
    }
    texts
}

/// Rewrites the names of files, and notes those of templates. `key` is the one that the value is under.
fn repoint(value: &mut Value, key: &str, path_of: &dyn Fn(&str) -> Option<String>, templates: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| repoint(item, "", path_of, templates)),
        Value::Object(entries) => {
            let is_registry = key == "resource_registry";
            for (name, entry) in entries {
                repoint(entry, if is_registry { key } else { name }, path_of, templates);
            }
        }
        Value::String(name) if ["get_file", "type", "Type", "TemplateURL", "resource_registry"].contains(&key) => {
            let Some(path) = path_of(name) else { return };
            let name = std::mem::replace(name, path);
            // What `get_file` reads stays as it is, byte for byte.
            templates.extend((key != "get_file").then_some(name));
        }
        _ => {}
    }
}

/// A different path within the folder for each file.
fn paths(bundle: &TemplateBundle) -> BTreeMap<String, String> {
    let parts = |name: &str| -> Vec<String> {
        let plain = |part: &str| part.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "_");
        let path = name.split_once("://").map_or(name, |(_, path)| path);
        path.split('/').filter(|part| !["", ".", ".."].contains(part)).map(plain).collect()
    };
    let (urls, plain): (Vec<_>, Vec<_>) = bundle.files.keys().partition(|name| name.contains("://"));
    let split: Vec<_> = urls.iter().map(|name| parts(name)).collect();
    let is_common = |depth: &usize| split.iter().all(|it| it.len() > depth + 1 && it[*depth] == split[0][*depth]);
    let common = (0..split.first().map_or(0, Vec::len)).take_while(is_common).count();
    let (mut paths, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for (name, skipped) in plain.into_iter().map(|name| (name, 0)).chain(urls.into_iter().map(|name| (name, common))) {
        let mut path = parts(name)[skipped..].join("/");
        while path.is_empty() || !taken.insert(path.clone()) {
            path.insert(0, '_');
        }
        paths.insert(name.clone(), path);
    }
    paths
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn files_stay_within_the_folder_and_name_each_other_by_their_new_paths() {
        let files = [
            (
                "file:///home/ada/lib/web.yaml",
                json!({"user_data": {"get_file": "file:///home/ada/boot.json"}}).to_string(),
            ),
            ("file:///home/ada/boot.json", "{ }".to_owned()),
            ("../../etc/passwd", "x".to_owned()),
        ];
        let template = json!({"type": "file:///home/ada/lib/web.yaml"}).to_string();
        let files = files.into_iter().map(|(name, text)| (name.to_owned(), text)).collect();
        let texts = arranged(&shared_models::stack::bundle(template, &json!({}), files));
        let paths = ["boot.json", "environment.yaml", "etc/passwd", "lib/web.yaml", "template.yaml"];
        assert_eq!(Vec::from_iter(texts.keys()), paths);
        assert!(texts["template.yaml"].contains("lib/web.yaml") && !texts["template.yaml"].contains("file:"));
        assert!(texts["lib/web.yaml"].contains("../boot.json"));
        assert_eq!(texts["boot.json"], "{ }");
    }
}
