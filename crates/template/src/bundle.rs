//! The files of a template, and how they name each other.

use std::collections::BTreeMap;

use url::Url;

/// A template with every file that it needs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bundle {
    /// The name of the file to start from.
    pub entry: String,
    /// By name: a path with `/` between its parts, or a URL. See [`resolve`].
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Bundle {
    /// A bundle of one file.
    pub fn new(entry: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        let entry = entry.into();
        Self { files: BTreeMap::from([(entry.clone(), content.into())]), entry }
    }

    /// Adds a file.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(name.into(), content.into());
        self
    }
}

/// The name in a bundle of the file that the file `base` calls `reference`.
///
/// A URL stays as it is. A path is taken from the folder of `base`, and loses its `.` and inner `..` parts.
pub fn resolve(base: &str, reference: &str) -> String {
    if reference.contains("://") {
        return reference.to_owned();
    }
    if let Some(url) = Url::parse(base).ok().filter(|_| base.contains("://")).and_then(|url| url.join(reference).ok()) {
        return url.into();
    }
    let folder = base.rfind('/').filter(|_| !reference.starts_with('/')).map_or("", |end| &base[..=end]);
    let joined = format!("{folder}{reference}");
    let mut parts: Vec<&str> = Vec::new();
    for part in joined.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    format!("{}{}", if joined.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn references_are_relative_to_the_file_that_makes_them() {
        for (base, reference, name) in [
            ("main.yaml", "./lib/a.yaml", "lib/a.yaml"),
            ("lib/a.yaml", "../scripts/x.sh", "scripts/x.sh"),
            ("main.yaml", "../../x.sh", "../../x.sh"),
            ("/srv/main.yaml", "x.sh", "/srv/x.sh"),
            ("lib/a.yaml", "/etc/x", "/etc/x"),
            ("lib/a.yaml", "https://example.org/t.yaml", "https://example.org/t.yaml"),
            ("https://example.org/a/t.yaml", "../u.yaml", "https://example.org/u.yaml"),
        ] {
            assert_eq!(resolve(base, reference), name);
        }
    }
}
