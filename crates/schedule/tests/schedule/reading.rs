//! Workflow and machine files.

use std::{fs, path::Path};

use schedule::{Negatives, Workflow, read_machines, read_workflow, read_workflow_with};

use crate::example;

fn edges(workflow: &Workflow) -> Vec<(&str, &str, f64)> {
    workflow.edges.iter().map(|edge| (edge.from.as_str(), edge.to.as_str(), edge.bytes)).collect()
}

#[test]
fn a_dax_edge_carries_the_files_that_the_child_reads_at_the_parents_sizes() {
    let text = r#"<adag>
        <job id="a" runtime="1.5">
          <uses file="x" link="output" size="10"/><uses name="y" link="output" size="5"/>
          <uses file="unread" link="output" size="100"/><uses file="z" link="output"/>
        </job>
        <job id="b">
          <profile namespace="pegasus" key="runtime">2</profile>
          <uses file="x" link="input" size="999"/><uses file="y" link="input"/><uses file="z" link="input"/>
        </job>
        <child ref="b"><parent ref="a"/><parent ref="a"/></child>
      </adag>"#;
    let reading = read_workflow(text).unwrap();
    assert_eq!(edges(&reading.workflow), [("a", "b", 15.0)]);
    assert_eq!(reading.workflow.tasks[1].runtime, Some(2.0));
    assert_eq!(reading.warnings, ["files with no size are counted as empty: 1, such as `z`"]);
}

#[test]
fn wfformat_takes_dependencies_from_either_side() {
    let text = r#"{"workflow": {
        "specification": {
          "tasks": [{"id": "a", "children": ["b"], "outputFiles": ["x"]}, {"id": "b", "inputFiles": ["x"]},
                    {"id": "c", "parents": ["b"]}],
          "files": [{"id": "x", "sizeInBytes": 7}]},
        "execution": {"tasks": [{"id": "a", "runtimeInSeconds": 1}, {"id": "b", "runtimeInSeconds": 2},
                                {"id": "c", "runtimeInSeconds": 3}]}}}"#;
    assert_eq!(edges(&read_workflow(text).unwrap().workflow), [("a", "b", 7.0), ("b", "c", 0.0)]);
    let error = read_workflow(&text.replace(r#""c", "runtime"#, r#""d", "runtime"#)).unwrap_err();
    assert_eq!(error.to_string(), "task `c` has no run time in workflow.execution.tasks");
}

#[test]
fn bad_numbers_are_refused_with_their_line() {
    let with = |runtime: &str| example("render.dax").replace("120.5", runtime);
    let refusal = |runtime: &str| read_workflow(&with(runtime)).unwrap_err().to_string();
    assert_eq!(refusal("-1"), "line 3: the run time of job `prepare` is negative: -1");
    assert_eq!(refusal("2m"), "line 3: the run time of job `prepare` must be a plain number of seconds, not `2m`");
    let reading = read_workflow_with(&with("-1"), Negatives::Zero).unwrap();
    assert_eq!((reading.workflow.tasks[0].runtime, reading.warnings.len()), (Some(0.0), 1));
}

#[test]
fn a_machines_file_is_checked() {
    let refusal = |from, to| read_machines(&example("machines.json").replace(from, to)).unwrap_err().to_string();
    assert!(refusal("bootSeconds", "bootMinutes").contains("unknown field `bootMinutes`"));
    assert_eq!(refusal("1.9", "0"), "the speed of machine type `medium` must be more than zero, not 0");
    assert_eq!(refusal("large", "small"), "two machine types are named `small`");
}

#[test]
#[ignore = "needs the corpus"]
fn the_workflows_of_the_corpus_have_their_published_sizes() {
    let folder = Path::new(&std::env::var_os("CORPUS").expect("CORPUS names the folder of the public corpora"))
        .join("workflows");
    for (file, tasks, edges, seconds) in [
        ("CyberShake_30.xml", 30, 52, 760.53),
        ("Epigenomics_997.xml", 997, 1234, 3_854_790.77),
        ("Sipht_30.xml", 29, 33, 5546.46),
        ("montage-chameleon-2mass-005d-001.json", 58, 114, 221.7),
        ("seismology-chameleon-100p-001.json", 101, 100, 71.9),
    ] {
        let text = fs::read_to_string(folder.join(file)).unwrap();
        let workflow = read_workflow_with(&text, Negatives::Zero).unwrap().workflow;
        assert_eq!((workflow.tasks.len(), workflow.edges.len()), (tasks, edges), "{file}");
        assert!((workflow.tasks.iter().filter_map(|task| task.runtime).sum::<f64>() - seconds).abs() < 0.05, "{file}");
    }
}
