//! The public templates, which are read in place, and the manual's table.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::messages;
use crate::heat::{convert, supported_types};
use crate::{Bundle, Options, Severity, missing_files, read};

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn gather(path: &Path, options: &Options) -> Bundle {
    let mut bundle = Bundle::new(path.file_name().unwrap().to_str().unwrap(), fs::read(path).unwrap());
    loop {
        let before = bundle.files.len();
        let missing = missing_files(&bundle, options).into_iter();
        bundle.files.extend(missing.filter_map(|name| Some((name.clone(), fs::read(path.with_file_name(name)).ok()?))));
        if bundle.files.len() == before {
            return bundle;
        }
    }
}

/// How many templates are `valid`, `unsupported` (refused for something named) or `faulty` (a cycle, or
/// an output that names a resource that is not there, on which Heat fails too), and how many convert.
fn verdicts(corpus: &str) -> BTreeMap<&'static str, usize> {
    let folder =
        PathBuf::from(std::env::var_os("CORPUS").expect("CORPUS names the folder of the public corpora")).join(corpus);
    let index = fs::read_to_string(folder.join("index.tsv")).unwrap();
    let options = Options { partial: true, ..Options::default() };
    let mut counts = BTreeMap::new();
    for file in index.lines().skip(1).filter_map(|line| line.split('\t').next()) {
        let bundle = gather(&folder.join(file), &options);
        let errors = messages(&read(&bundle, &options), Severity::Error);
        let faults: Vec<_> = errors.iter().filter(|error| !error.contains(" is not supported")).collect();
        let verdict = match (errors.len(), faults.len()) {
            (0, _) => "valid",
            (_, 0) => "unsupported",
            _ => "faulty",
        };
        let is_heats_too = |fault: &&String| {
            fault.contains("in a cycle") && file.contains("/invalid/") || fault.contains("`IPAddress`")
        };
        assert!(faults.iter().all(is_heats_too), "{faults:?}");
        *counts.entry(verdict).or_default() += 1;
        *counts.entry("convert").or_default() += usize::from(convert(&bundle, None).text.is_some());
    }
    counts
}

#[test]
#[ignore = "needs the corpus"]
fn each_public_template_validates_or_is_refused_by_name() {
    let (cfn, hot) = (verdicts("cfn"), verdicts("hot"));
    assert_eq!(cfn, [("valid", 15), ("unsupported", 6), ("faulty", 6), ("convert", 24)].into());
    assert_eq!(hot, [("valid", 49), ("unsupported", 16), ("convert", 60)].into());
}

#[test]
fn the_manual_lists_the_supported_types() {
    let path = repository("docs/heat-types.md");
    let manual = fs::read_to_string(&path).unwrap();
    let start = manual.find("| Type |").unwrap();
    let end = manual[start..].find("\n\n").map_or(manual.len(), |length| start + length + 1);
    let fresh = format!("{}{}{}", &manual[..start], supported_types(), &manual[end..]);
    if std::env::var_os("RUNNEL_UPDATE_DOCS").is_some() {
        return fs::write(path, fresh).unwrap();
    }
    assert!(manual == fresh, "the table is stale; RUNNEL_UPDATE_DOCS=1 writes:\n{}", supported_types());
}
