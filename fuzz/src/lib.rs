//! What the fuzz targets share. A target passes if it returns: any refusal will do, and no panic or hang.

use template::{Bundle, Options, Severity};

/// A HOT template for the targets that fuzz what goes with one.
pub const STACK: &str = include_str!("../templates/stack.yaml");
/// The line that starts a further file within one input. The file's name follows it.
const FILE_MARK: &str = "\n#file ";
/// The file that is taken as a Heat environment.
const ENVIRONMENT: &str = "env.yaml";
/// Starts the names of the files that are taken as TOSCA add-ons.
const ADD_ON: &str = "add-on";

/// The files of one input, so that imports, nested templates and environments are reached too.
pub fn bundle(input: &[u8]) -> Bundle {
    let Ok(text) = str::from_utf8(input) else { return Bundle::new("main.yaml", input) };
    let mut parts = text.split(FILE_MARK);
    let entry = Bundle::new("main.yaml", parts.next().unwrap_or_default());
    parts.filter_map(|part| part.split_once('\n')).fold(entry, |bundle, (name, content)| bundle.with(name, content))
}

/// Reads a bundle as `runnel validate --partial` does, and shows its diagnostics.
pub fn read(bundle: &Bundle) {
    // Heat's API asks for the outline too.
    read_with(bundle, Options { outline: bundle.files[&bundle.entry].len().is_multiple_of(3), ..Options::default() });
}

/// The same, from other options than the defaults.
pub fn read_with(bundle: &Bundle, options: Options) {
    let add_ons = bundle.files.keys().filter(|name| name.starts_with(ADD_ON)).cloned().collect();
    let environments = bundle.files.keys().filter(|name| *name == ENVIRONMENT).cloned().collect();
    // Both ways are reached, since a mutation that adds or drops a byte changes over.
    let partial = !bundle.files[&bundle.entry].len().is_multiple_of(4);
    let reading = template::read(bundle, &Options { environments, add_ons, partial, offline: true, ..options });
    for diagnostic in &reading.diagnostics {
        assert!(!diagnostic.message.is_empty() && diagnostic.line > 0, "{diagnostic:?} lacks a cause or a place");
    }
    let first_error = reading.diagnostics.iter().position(|diagnostic| diagnostic.severity == Severity::Error);
    if let Some(index) = first_error {
        template::render(&reading.diagnostics[index..=index], bundle, false);
    }
}

/// Reads a Heat template, and converts it to the other dialect as `runnel convert` does.
pub fn read_and_convert(input: &[u8]) {
    let bundle = bundle(input);
    read(&bundle);
    template::heat::convert(&bundle, None);
}
