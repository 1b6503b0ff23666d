//! CSAR archives.

use std::io::{Cursor, Write};

use template::{Bundle, Options, limits, missing_files, validate};
use zip::write::SimpleFileOptions;

use crate::support::*;

fn archive(files: &[(&str, &[u8])]) -> Bundle {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    Bundle::new("app.csar", writer.finish().unwrap().into_inner())
}

fn refusal(bundle: &Bundle) -> String {
    let report = validate(bundle, &Options::default());
    assert!(!report.valid);
    report.diagnostics[0].message.clone()
}

fn entry(script: &str) -> Vec<u8> {
    let topology = format!("node_templates: {{vm: {{type: Compute, interfaces: {{Standard: {{create: {script}}}}}}}}}");
    bundle(&topology, "").files.remove("t.yaml").unwrap()
}

#[test]
fn a_zipped_folder_is_read_through_its_metadata() {
    let files = archive(&[
        ("app/TOSCA-Metadata/TOSCA.meta", b"CSAR-Version: 1.1\r\nEntry-Definitions: Definitions/main.yaml\r\n"),
        ("app/Definitions/main.yaml", &entry("../Scripts/a.sh")),
        ("app/Scripts/a.sh", b"true"),
    ]);
    let software = valid(&files, &Options::default()).topology.software;
    assert_eq!(software.nodes["vm"].install[0].implementation.name, "Scripts/a.sh");
}

#[test]
fn an_archive_names_nothing_outside_itself() {
    for name in ["../a.sh", "/etc/a.sh", "x\\..\\..\\a.sh"] {
        assert!(refusal(&archive(&[("main.yaml", &entry("a.sh")), (name, b"")])).contains("outside the archive"));
    }
    let reaching = archive(&[("main.yaml", &entry("../a.sh"))]).with("../a.sh", "true");
    assert!(refusal(&reaching).contains("the archive has no file `../a.sh`"));
    assert!(missing_files(&reaching, &Options::default()).is_empty());
}

#[test]
fn an_archive_that_unpacks_too_far_is_refused() {
    assert!(
        refusal(&archive(&[("main.yaml", &vec![b' '; limits::BUNDLE_BYTES + 1])])).contains("unpacks to more than")
    );
}
