//! The catalog of the Infrastructure Manager's dashboard.

use std::path::{Path, PathBuf};

use template::document::{Keys, Node, load};
use template::{Bundle, Options, missing_files, read, validate};

const PREFIXES: [&str; 2] =
    ["https://raw.githubusercontent.com/grycap/tosca/main/", "https://raw.githubusercontent.com/grycap/tosca/sage/"];
/// Those that are functions, or have a container platform as their host.
const REFUSED: [&str; 3] = ["faas_function.yaml", "k8s_app.yaml", "oscar_function.yaml"];

fn folder() -> PathBuf {
    PathBuf::from(std::env::var_os("CORPUS").expect("CORPUS names the folder of the public corpora")).join("im-tosca")
}

fn listed_as(verdict: &str) -> Vec<String> {
    let index = std::fs::read_to_string(folder().join("index.tsv")).unwrap();
    let rows = index.lines().map(|row| Vec::from_iter(row.split('\t'))).filter(|row| row[2] == verdict);
    let names: Vec<_> = rows.map(|row| row[0].trim_start_matches("templates/").to_owned()).collect();
    assert!(!names.is_empty());
    names
}

fn content(name: &str) -> Option<Vec<u8>> {
    let inside = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
    std::fs::read(folder().join(inside.map_or_else(|| Path::new("templates").join(name), PathBuf::from))).ok()
}

fn gather(entry: &str, options: &Options) -> Bundle {
    let mut bundle = Bundle::new(entry, content(entry).unwrap());
    let mut wanted = options.add_ons.clone();
    loop {
        bundle.files.extend(wanted.into_iter().filter_map(|name| Some((name.clone(), content(&name)?))));
        wanted = missing_files(&bundle, options).into_iter().filter(|name| content(name).is_some()).collect();
        if wanted.is_empty() {
            return bundle;
        }
    }
}

/// What is wrong with the verdicts on a template; nothing if it is valid, and can be planned or is refused by name.
fn faults(entry: &str, add_on: Option<&str>) -> Option<String> {
    let options = Options { add_ons: Vec::from_iter(add_on.map(str::to_owned)), ..Options::default() };
    let bundle = gather(entry, &options);
    let reading = read(&bundle, &options);
    let is_right = if REFUSED.contains(&add_on.unwrap_or(entry)) {
        reading.diagnostics.iter().any(|found| found.message.ends_with("which Runnel does not drive"))
    } else {
        reading.is_valid()
    };
    let shown = || format!("{entry} {add_on:?}\n{}", template::render(&reading.diagnostics, &bundle, false));
    (!is_right || !validate(&bundle, &options).valid).then(shown)
}

#[test]
#[ignore = "needs the corpus"]
fn every_sound_template_is_valid_and_no_other() {
    let wrong: Vec<_> = listed_as("valid").iter().filter_map(|name| faults(name, None)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    for name in listed_as("invalid") {
        assert!(!validate(&gather(&name, &Options::default()), &Options::default()).valid, "{name}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_add_on_merges_into_each_of_its_sound_parents() {
    let (sound, mut wrong, mut merges) = (listed_as("valid"), Vec::new(), 0);
    for name in listed_as("add-on") {
        let root = load(&name, &content(&name).unwrap(), Keys::AsWritten).unwrap().root;
        let parents = root.get("metadata").and_then(|metadata| metadata.get("parents")?.as_list()).unwrap();
        let parents = Vec::from_iter(parents.iter().filter_map(Node::written).filter(|parent| sound.contains(parent)));
        merges += parents.len();
        wrong.extend(parents.iter().filter_map(|parent| faults(parent, Some(&name))));
    }
    assert!(merges > 70, "{merges}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
