use std::path::{Path, PathBuf};

use serde_json::Value;
use template::{Bundle, Options, Reading, Severity, missing_files, read};
use topology::{Context, Evaluated, Expr, Scope, Topology};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Gathers a template and the files that it names, as the CLI does.
pub fn gather(path: &Path) -> Bundle {
    let mut bundle = Bundle::new(path.file_name().unwrap().to_str().unwrap(), std::fs::read(path).unwrap());
    loop {
        let before = bundle.files.len();
        for name in missing_files(&bundle, &Options::default()) {
            bundle.files.extend(std::fs::read(path.with_file_name(&name)).map(|content| (name, content)));
        }
        if bundle.files.len() == before {
            return bundle;
        }
    }
}

/// A TOSCA file with this `topology_template`, whose first line is line 3. `sections` follow it.
pub fn bundle(topology: &str, sections: &str) -> Bundle {
    let indented: String = topology.trim_start_matches('\n').lines().map(|line| format!("  {line}\n")).collect();
    Bundle::new(
        "t.yaml",
        format!("tosca_definitions_version: tosca_simple_yaml_1_3\ntopology_template:\n{indented}{sections}"),
    )
}

/// A template among the repository's fixtures.
pub fn fixture(name: &str) -> Bundle {
    gather(&repository().join("tests/fixtures").join(name))
}

pub fn parameters(values: Value) -> Options {
    Options { parameters: values.as_object().unwrap().clone(), ..Options::default() }
}

pub fn valid(bundle: &Bundle, options: &Options) -> Reading {
    let reading = read(bundle, options);
    assert!(reading.is_valid(), "{}", template::render(&reading.diagnostics, bundle, false));
    reading
}

pub fn lowered(topology: &str) -> Topology {
    valid(&bundle(topology, ""), &Options::default()).topology
}

/// Asserts that there is one diagnostic of this severity for each fragment, in order.
#[track_caller]
pub fn assert_reports(reading: &Reading, severity: Severity, fragments: &[&str]) {
    let found: Vec<_> =
        reading.diagnostics.iter().filter(|found| found.severity == severity).map(ToString::to_string).collect();
    let match_up =
        found.len() == fragments.len() && found.iter().zip(fragments).all(|(line, part)| line.contains(part));
    assert!(match_up, "expected {fragments:#?}, found {found:#?}");
}

#[track_caller]
pub fn assert_refused(topology: &str, fragments: &[&str]) {
    assert_reports(&read(&bundle(topology, ""), &Options::default()), Severity::Error, fragments);
}

/// The value, with `<path.field>` for whatever only a cloud knows.
pub fn shown(expr: &Expr) -> Value {
    struct Names;
    impl Scope for Names {
        fn attribute(&self, resource: &str, name: &str) -> Evaluated {
            Evaluated::known(format!("<{resource}.{name}>"))
        }

        fn context(&self, context: Context) -> Evaluated {
            Evaluated::known(format!("<{context:?}>"))
        }
    }
    expr.evaluate(&Names).unwrap().shown().unwrap_or_else(|| "<unknown>".into())
}

pub fn attributes(topology: &Topology, path: &str) -> Value {
    let resource =
        topology.resources.get(path).unwrap_or_else(|| panic!("no {path} in {:?}", topology.resources.keys()));
    resource.attributes.iter().map(|(name, value)| (name.clone(), shown(value))).collect()
}
