//! Several environments at once.

use serde_json::{Value, json};

use super::{hot, valid};
use crate::Options;

#[test]
fn a_later_file_wins_unless_a_strategy_merges() {
    let template = "
parameters: {name: {type: string}, hosts: {type: comma_delimited_list}, flat: {type: json}, deep: {type: json}}
resources: {box: {type: Lab::Box}}
outputs:
  all: {value: [{get_param: name}, {get_param: hosts}, {get_param: flat}, {get_param: deep}, {get_attr: [box, text]}]}
";
    let first = "
parameter_merge_strategies: {hosts: merge, flat: merge, deep: deep_merge}
parameters: {name: a, hosts: 'a,b', flat: {k: {x: 1}, j: 1}, deep: {k: {x: [1]}}}
resource_registry: {Lab::Box: OS::Heat::None}
";
    let second = "
parameters: {name: b, hosts: [c], flat: {k: {z: 2}}, deep: {k: {x: [2], z: 2}}}
resource_registry: {Lab::Box: ../lib/box.yaml}
";
    let bundle = hot(template)
        .with("first.yaml", first)
        .with("env/second.yaml", second)
        .with("lib/box.yaml", "heat_template_version: rocky\noutputs: {text: {value: {get_file: note.txt}}}")
        .with("lib/note.txt", "beside the box");
    let options = Options { environments: vec!["first.yaml".into(), "env/second.yaml".into()], ..Options::default() };
    let expected: Value =
        json!(["b", ["a", "b", "c"], {"k": {"z": 2}, "j": 1}, {"k": {"x": [1, 2], "z": 2}}, "beside the box"]);
    assert_eq!(valid(&bundle, &options).known_outputs["all"], expected);
}
