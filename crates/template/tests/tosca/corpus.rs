//! Other people's files: tosca-parser's samples, and DRIP's.

use std::path::PathBuf;

use template::{Options, read, validate};

use crate::support::gather;

/// Where Runnel's verdict is not tosca-parser's, and why.
const DIFFERENT: &[(&str, &str)] = &[
    ("custom_types/custom_policy.yaml", "1.1 is a version of the standard, which tosca-parser lacks"),
    ("test_attributes_inheritance.yaml", "it gives a boolean to an integer, which passes only in Python"),
    ("tosca_helloworld_nfv.yaml", "it needs the NFV profile"),
];

pub fn corpus(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CORPUS").expect("CORPUS names the folder of the public corpora")).join(name)
}

#[test]
#[ignore = "needs the corpus"]
fn verdicts_are_those_of_tosca_parser() {
    let folder = corpus("tosca");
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
#[ignore = "needs the corpus"]
fn every_drip_file_can_be_planned() {
    let folder = corpus("drip/tosca");
    for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let reading = read(&gather(&file), &Options::default());
        assert!(reading.is_valid(), "{}: {:#?}", file.display(), reading.diagnostics);
        assert!(!reading.diagnostics.is_empty());
        let topology = reading.topology;
        assert!(topology.machines.len() + topology.workload.components.len() >= 2, "{}", file.display());
    }
}
