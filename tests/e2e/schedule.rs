//! `runnel schedule`, which needs no server.

use serde_json::json;

use crate::harness::{Cli, repository};

fn example(name: &str) -> String {
    repository(&format!("examples/workflows/{name}")).display().to_string()
}

#[tokio::test]
async fn a_workflow_is_scheduled_and_drawn() {
    let home = tempfile::tempdir().unwrap();
    let chart = home.path().join("chart.svg");
    let (workflow, machines) = (example("render.dax"), example("machines.json"));
    let arguments = ["schedule", &workflow, "--machines", &machines, "--deadline", "3600", "--json", "--gantt"];
    let found = Cli::new(home.path()).run(&[&arguments[..], &[chart.to_str().unwrap()]].concat()).await.json();
    assert_eq!([&found["cost"], &found["makespan"], &found["lowerBound"]], [0.05, 3255.5, 0.05]);
    assert_eq!(found["machines"][0]["type"], "small");
    assert_eq!(found["machines"][0]["tasks"][0], json!({"id": "prepare", "start": 45.0, "finish": 165.5}));
    assert!(std::fs::read_to_string(chart).unwrap().contains(">prepare: 45.00 to 165.50 s<"));
}

#[tokio::test]
async fn a_deadline_is_met_or_refused_with_the_reason() {
    let home = tempfile::tempdir().unwrap();
    let (workflow, machines) = (example("nine-tasks.json"), example("nine-tasks.machines.json"));
    let run = async |more: &[&str]| {
        Cli::new(home.path())
            .run(&[&["schedule", &workflow, "--machines", &machines, "--deadline"], more].concat())
            .await
    };
    assert!(run(&["30"]).await.ok().contains("Cost 13 on"));
    assert!(run(&["30", "--algorithm", "ic-pcp"]).await.ok().contains("Cost 14 on 4 machines"));
    assert!(run(&["13"]).await.failed(1).contains("the earliest deadline that can be met is 14 s"));
    assert!(run(&["0.5m"]).await.ok().contains("the deadline is 30 s"));
    assert!(run(&["2w"]).await.failed(2).contains("expected a number of seconds"));
}
