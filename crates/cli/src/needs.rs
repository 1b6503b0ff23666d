//! Adds to a template's files the folders that it names, and its roles and collections from Ansible Galaxy.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use template::{GalaxyItem, GalaxyKind, limits};

use crate::output;

/// A bundle's files, by name.
type Files = BTreeMap<String, Vec<u8>>;

const NEVER_SENT: [&str; 6] = [".git", ".hg", ".svn", ".venv", ".tox", "__pycache__"];
/// Often most of a role or a collection, and never run.
const NEVER_RUN: [&str; 5] = ["tests", "docs", "changelogs", "molecule", ".github"];

/// Adds each file in `folder` as `NAME/PATH`. What is there already stays.
pub fn add_folder(files: &mut Files, name: &str, folder: &Path) -> Result<()> {
    let root = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut bytes: u64 = files.values().map(|content| content.len() as u64).sum();
    let mut unread = vec![(name.to_owned(), root.clone())];
    while let Some((name, path)) = unread.pop() {
        if path.is_dir() {
            ensure!(name.matches('/').count() < limits::DEPTH, "{} is nested too deeply", folder.display());
            for child in std::fs::read_dir(&path).with_context(|| format!("cannot read {}", path.display()))? {
                let child = child?.path();
                let part = child.file_name().and_then(|part| part.to_str());
                let part = part.with_context(|| format!("the name of {} is not UTF-8", child.display()))?;
                // Someone else's folder could hold a link to a private file, which would then be sent along.
                match child.canonicalize() {
                    _ if NEVER_SENT.contains(&part) => {}
                    Ok(real) if real.starts_with(&root) && !path.starts_with(&real) => {
                        unread.push((format!("{name}/{part}"), real));
                    }
                    _ => output::warn(format_args!("{} leads out of its folder, and is left out", child.display())),
                }
            }
        } else if path.is_file() && !files.contains_key(&name) {
            bytes += path.metadata()?.len();
            if files.len() >= limits::FILES || bytes > limits::BUNDLE_BYTES as u64 {
                let (count, mebibytes) = (limits::FILES, limits::BUNDLE_BYTES >> 20);
                bail!("with {}, the template has more than {count} files or {mebibytes} MiB", folder.display());
            }
            files.insert(name, output::read_bytes(&path)?);
        }
    }
    Ok(())
}

/// Has `ansible-galaxy` download roles and collections, with all that they depend on.
pub fn add_from_galaxy(files: &mut Files, items: &BTreeSet<GalaxyItem>) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (roles, collections) = (scratch.path().join("roles"), scratch.path().join("collections"));
    for item in items {
        output::note(format_args!("downloading {} with ansible-galaxy", item.source));
        std::fs::write(scratch.path().join("requirements.yml"), requirements(item)?.to_string())?;
        let galaxy = Command::new("ansible-galaxy")
            .args(["install", "--force", "-r", "requirements.yml"])
            .current_dir(scratch.path())
            .env("ANSIBLE_ROLES_PATH", &roles)
            .env("ANSIBLE_COLLECTIONS_PATH", &collections)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_ALL", "C.UTF-8")
            .stdin(Stdio::null())
            .output()
            .context("roles and collections need ansible-galaxy; it is in the package ansible-core")?;
        let reason = String::from_utf8_lossy(&galaxy.stderr);
        ensure!(galaxy.status.success(), "ansible-galaxy cannot install {}:\n{}", item.source, reason.trim_end());
    }
    let spaces = subfolders(&collections.join("ansible_collections"));
    for installed in subfolders(&roles).into_iter().chain(spaces.iter().flat_map(|space| subfolders(space))) {
        for unused in NEVER_RUN.map(|name| installed.join(name)).iter().filter(|path| path.is_dir()) {
            std::fs::remove_dir_all(unused)?;
        }
    }
    for (name, folder) in [("roles", roles), ("collections", collections)] {
        if folder.is_dir() {
            add_folder(files, name, &folder)?;
        }
    }
    // It holds the time of the download, which would make every plan differ from the last.
    files.retain(|name, _| !name.ends_with("/.galaxy_install_info"));
    Ok(())
}

fn subfolders(folder: &Path) -> Vec<std::path::PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A `requirements.yml` for one item. `ansible-galaxy` also takes local paths, which a template may not give it.
fn requirements(item: &GalaxyItem) -> Result<Value> {
    let is_word = |text: &str, more: &str| {
        text.starts_with(|first: char| first.is_ascii_alphanumeric() || more.contains(first) && first != '/')
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it) || more.contains(it))
    };
    let is_remote = url::Url::parse(item.source.trim_start_matches("git+")).is_ok_and(|url| {
        let is_loopback = matches!(url.host(), Some(url::Host::Ipv4(address)) if address.is_loopback());
        url.scheme() == "https" || url.scheme() == "http" && is_loopback
    });
    let source = &item.source;
    ensure!(is_remote || is_word(source, ""), "`{source}` is neither a name on Ansible Galaxy nor an HTTPS URL");
    let is_sound = item.name.as_deref().is_none_or(|name| is_word(name, ""))
        && item.version.as_deref().is_none_or(|version| is_word(version, "/+<>=!*,"));
    ensure!(is_sound, "the name or the version of `{source}` is not a plain word");
    let (list, mut entry) = match item.kind {
        GalaxyKind::Role => ("roles", json!({"src": source, "name": item.name})),
        GalaxyKind::Collection => ("collections", json!({"name": source})),
    };
    if let Some(version) = &item.version {
        entry["version"] = json!(version);
    }
    Ok(json!({list: [entry]}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_brings_its_files_and_nothing_that_a_link_leads_to_outside() {
        let scratch = tempfile::tempdir().unwrap();
        let pages = scratch.path().join("pages");
        std::fs::create_dir_all(pages.join("inner/.git")).unwrap();
        for file in ["private", "pages/index.html", "pages/inner/a.css", "pages/inner/.git/HEAD"] {
            std::fs::write(scratch.path().join(file), file).unwrap();
        }
        for (target, link) in [("../private", "leak"), ("index.html", "start.html"), ("..", "inner/loop")] {
            std::os::unix::fs::symlink(target, pages.join(link)).unwrap();
        }
        let mut files = Files::new();
        add_folder(&mut files, "site", &pages).unwrap();
        assert_eq!(Vec::from_iter(files.keys()), ["site/index.html", "site/inner/a.css", "site/start.html"]);
    }

    #[test]
    fn a_role_is_downloaded_under_its_name_without_what_never_runs() {
        use std::io::{Read, Write};

        let scratch = tempfile::tempdir().unwrap();
        for (name, text) in [("meta", "dependencies: []"), ("tasks", "[]"), ("tests", "[]")] {
            std::fs::create_dir_all(scratch.path().join("role").join(name)).unwrap();
            std::fs::write(scratch.path().join("role").join(name).join("main.yml"), text).unwrap();
        }
        let archive = Command::new("tar").args(["cz", "role"]).current_dir(&scratch).output().unwrap().stdout;
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let source = format!("http://{}/v1.tar.gz|acme.report", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", archive.len()).unwrap();
            stream.write_all(&archive).unwrap();
        });
        let mut files = Files::new();
        add_from_galaxy(&mut files, &[GalaxyItem::parse(GalaxyKind::Role, &source)].into()).unwrap();
        let expected = ["roles/acme.report/meta/main.yml", "roles/acme.report/tasks/main.yml"];
        assert_eq!(Vec::from_iter(files.keys()), expected);
    }

    #[test]
    fn galaxy_is_given_only_names_and_https_urls() {
        let listed = |text| requirements(&GalaxyItem::parse(GalaxyKind::Role, text)).ok();
        assert_eq!(listed("a.nfs,v4"), Some(json!({"roles": [{"src": "a.nfs", "name": "a.nfs", "version": "v4"}]})));
        assert!(listed("git+https://example.org/x|x").is_some());
        for text in ["/etc", "../x", "git+file:///srv/x|x", "http://example.org/x.tar.gz", "a.b|../x", "a.b,--x", "-r"]
        {
            assert_eq!(listed(text), None, "{text}");
        }
    }
}
