//! What a client must gather for a template, beside single files.

use std::collections::BTreeSet;

/// Folders and Galaxy content. Only the client can tell whether they exist, and whether it has sent all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Needs {
    /// Names that may be folders. The files inside belong in the bundle as `NAME/PATH`.
    pub folders: BTreeSet<String>,
    /// The roles and collections that the template names and the bundle lacks.
    pub galaxy: BTreeSet<GalaxyItem>,
}

/// Whether Galaxy content is a role or a collection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GalaxyKind {
    Role,
    Collection,
}

/// One entry of a `requirements.yml`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GalaxyItem {
    pub kind: GalaxyKind,
    /// A name on Galaxy, or a URL.
    pub source: String,
    pub version: Option<String>,
    /// What playbooks call it. A collection that comes from a URL says so only itself.
    pub name: Option<String>,
}

impl GalaxyItem {
    /// Reads `SOURCE[,VERSION][|NAME]`, as the Infrastructure Manager writes it.
    pub fn parse(kind: GalaxyKind, text: &str) -> Self {
        let (rest, name) = text.split_once('|').map_or((text, None), |(rest, name)| (rest, Some(name.trim())));
        let (source, version) = rest.split_once(',').map_or((rest, None), |(source, version)| (source, Some(version)));
        let source = source.trim();
        let implied = match kind {
            _ if !source.contains("://") => Some(source),
            GalaxyKind::Role => {
                let last = source.trim_end_matches('/').rsplit('/').next();
                last.map(|last| last.trim_end_matches(".git").trim_end_matches(".tar.gz"))
            }
            GalaxyKind::Collection => None,
        };
        Self {
            kind,
            source: source.to_owned(),
            version: version.map(|version| version.trim().to_owned()),
            name: name.or(implied).map(str::to_owned),
        }
    }

    /// The folder that holds it, from the template's own.
    pub fn folder(&self) -> String {
        match (self.kind, &self.name) {
            (GalaxyKind::Role, name) => format!("roles/{}", name.as_deref().unwrap_or_default()),
            (GalaxyKind::Collection, Some(name)) => {
                format!("collections/ansible_collections/{}", name.replacen('.', "/", 1))
            }
            (GalaxyKind::Collection, None) => "collections/ansible_collections".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_may_have_a_version_and_a_name() {
        for (kind, text, version, folder) in [
            (GalaxyKind::Role, "acme.nfs", None, "roles/acme.nfs"),
            (GalaxyKind::Role, "acme.nfs,v4", Some("v4"), "roles/acme.nfs"),
            (GalaxyKind::Role, "git+https://example.org/a/role-x,main|x", Some("main"), "roles/x"),
            (GalaxyKind::Role, "git+https://example.org/a/role-x.git", None, "roles/role-x"),
            (GalaxyKind::Collection, "acme.tools,3.1.0", Some("3.1.0"), "collections/ansible_collections/acme/tools"),
        ] {
            let item = GalaxyItem::parse(kind, text);
            assert_eq!((item.version.as_deref(), item.folder().as_str()), (version, folder));
        }
    }
}
