//! The commands that need no server.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::Cli;

pub(super) fn folder(files: &[(&str, &str)]) -> (TempDir, Cli) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let cli = Cli::new(folder.path());
    (folder, cli)
}

const OUTER: &str = "heat_template_version: 2018-08-31
parameters: {a: {type: string}, b: {type: string}, c: {type: string}}
resources:
  near: {type: lib/inner.yaml}
  mapped: {type: My::Thing}
outputs:
  given: {value: [{get_param: a}, {get_param: b}, {get_param: c}, {get_param: 'OS::stack_name'}]}
  read: {value: [{get_attr: [near, text]}, {get_attr: [mapped, text]}, {get_file: 'https://example.org/motd?v=1'}]}
";
const INNER: &str = "heat_template_version: 2018-08-31\noutputs: {text: {value: {get_file: note.txt}}}";

#[tokio::test]
async fn a_template_is_read_with_all_that_it_names() {
    let (_folder, cli) = folder(&[
        ("app/main.yaml", OUTER),
        ("app/lib/inner.yaml", INNER),
        ("app/lib/note.txt", "near"),
        ("site/env.yaml", "parameters: {a: env, b: env, c: env}\nresource_registry: {'My::Thing': thing.yaml}"),
        ("site/thing.yaml", INNER),
        ("site/note.txt", "mapped"),
        ("values.yaml", "b: 1.10\nc: file"),
        ("motd", "supplied"),
    ]);
    let command = "validate app/main.yaml --json --name shop --env site/env.yaml --params values.yaml --param c=x=y \
                   --file https://example.org/motd?v=1=motd";
    let report = cli.run(&command.split_whitespace().collect::<Vec<_>>()).await.json();
    assert_eq!(
        report["outputs"],
        json!({"given": ["env", "1.10", "x=y", "shop"], "read": ["near", "mapped", "supplied"]})
    );
}

#[tokio::test]
async fn mistakes_are_shown_with_their_line_and_a_path_to_open() {
    let wrong = "heat_template_version: 2018-08-31\nresources:\n  net: {type: OS::Neutron::Nett}\n";
    let (_folder, cli) = folder(&[("app/main.yaml", wrong)]);
    let shown = cli.run(&["validate", "app/main.yaml"]).await.failed(1);
    assert!(
        shown.contains("--> app/main.yaml:3:") && shown.contains("3 |   net: {type: OS::Neutron::Nett}"),
        "{shown}"
    );

    for (file, line) in [("app/main.yaml", 3), ("absent.yaml", 1)] {
        let ran = cli.run(&["validate", file, "--json"]).await;
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!((ran.code, &report["valid"]), (Some(1), &json!(false)));
        assert_eq!(
            [&report["diagnostics"][0]["file"], &report["diagnostics"][0]["line"]],
            [&json!(file), &json!(line)]
        );
    }
}

#[tokio::test]
async fn wrong_usage_exits_with_2() {
    let (_folder, cli) = folder(&[]);
    for command in [
        "apply web",
        "apply web a.yaml --rollback",
        "apply web --rollback --param a=b",
        "validate a.yaml --param nameless",
        "plan web a.yaml --deadline NaN",
        "list nonsense",
        "delete provision web",
    ] {
        cli.run(&command.split(' ').collect::<Vec<_>>()).await.failed(2);
    }
    assert!(cli.run(&["completions", "bash"]).await.ok().contains("--allow-data-loss"));
}

#[tokio::test]
async fn a_file_that_powershell_saved_reads_as_its_utf_8_original() {
    let (folder, cli) = folder(&[]);
    let text = std::fs::read_to_string(crate::harness::repository("examples/three-machines/template.yaml")).unwrap();
    let utf_16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut reports = Vec::new();
    for bytes in [text.as_bytes(), &utf_16] {
        std::fs::write(folder.path().join("saved.yaml"), bytes).unwrap();
        reports.push(cli.run(&["validate", "saved.yaml", "--json"]).await.json());
    }
    assert_eq!(reports[0], reports[1]);
}
