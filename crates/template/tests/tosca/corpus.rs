//! Other people's files: tosca-parser's samples, and DRIP's.

use std::path::PathBuf;

use template::{Options, read, validate};

use crate::support::{gather, repository};

/// Where Runnel's verdict is not tosca-parser's, and why.
const DIFFERENT: &[(&str, &str)] = &[
    ("custom_types/custom_policy.yaml", "1.1 is a version of the standard, which tosca-parser lacks"),
    ("test_attributes_inheritance.yaml", "it gives a boolean to an integer, which passes only in Python"),
    ("tosca_helloworld_nfv.yaml", "it needs the NFV profile"),
];

fn corpus(name: &str) -> Option<PathBuf> {
    let folder = repository().join("../shared/corpus").join(name);
    if !folder.is_dir() {
        eprintln!("skipped: {} is absent", folder.display());
    }
    folder.is_dir().then_some(folder)
}

#[test]
fn verdicts_are_those_of_tosca_parser() {
    let Some(folder) = corpus("tosca") else { return };
    let verdicts = std::fs::read_to_string(folder.join("verdicts.tsv")).unwrap();
    let mut wrong = Vec::new();
    for row in verdicts.lines().skip(1) {
        let [file, verdict, ..] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let report = validate(&gather(&folder.join(file)), &Options::default());
        let differs = DIFFERENT.iter().any(|(name, _)| file.ends_with(name));
        if report.valid != ((verdict == "valid") != differs) {
            wrong.push(format!("{file} is {verdict} to tosca-parser: {:#?}", report.diagnostics));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_drip_file_can_be_planned() {
    let Some(folder) = corpus("drip/tosca") else { return };
    for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let reading = read(&gather(&file), &Options::default());
        assert!(reading.is_valid(), "{}: {:#?}", file.display(), reading.diagnostics);
        assert!(!reading.diagnostics.is_empty());
        let topology = reading.topology;
        assert!(topology.machines.len() + topology.workload.components.len() >= 2, "{}", file.display());
    }
}
