//! What a release promises: that later ones open its database and keep its API, and that the API is as documented.

mod compatibility;
mod conformance;
mod stock;
mod upgrade;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::repository;

/// Where each release has a folder of fixtures, named by its version.
const RELEASES: &str = "tests/fixtures/releases";

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths.sort();
    paths
}

fn releases() -> Vec<PathBuf> {
    entries(&repository(RELEASES))
}

fn read_json(path: &Path) -> Value {
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_json::from_str(&text).unwrap()
}
