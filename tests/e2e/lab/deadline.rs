//! The example with a deadline, on real OpenStack.

use openstack::Api;
use serde_json::Value;

use super::Lab;
use crate::harness::{Runnel, repository, text};

/// The flavors of the lab's servers, as Nova reports them.
async fn flavors(lab: &Lab) -> Vec<String> {
    let servers = lab.client("demo").list(Api::Compute, "servers/detail", "servers", &[]).await.unwrap();
    assert!(servers.iter().all(|server| server["status"] == "ACTIVE"), "{servers:#?}");
    sorted(servers.iter().map(|server| text(&server["flavor"], "original_name")))
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_tighter_deadline_changes_the_flavors() {
    let lab = Lab::take();
    let runnel = Runnel::start().await;
    let cli = runnel.cli(&runnel.user("ann").await);
    let example = |name: &str| repository(&format!("examples/deadline/{name}")).to_str().unwrap().to_owned();
    cli.run(&["cloud", "add", "lab", "--from", &lab.clouds_yaml(), "--entry", "lab-demo"]).await.ok();
    cli.run(&["price-list", "set", "lab", &example("prices.yaml")]).await.ok();

    let mut seen = Vec::new();
    for minutes in [90, 10] {
        let deadline = format!("deadline={minutes} m");
        let plan: Value =
            cli.run(&["plan", "video", &example("template.yaml"), "--param", &deadline, "--json"]).await.json();
        assert!(plan["schedule"]["makespan"].as_f64().unwrap() <= f64::from(minutes * 60));
        cli.run(&["apply", "video", "--plan", &text(&plan, "id"), "--allow-data-loss"]).await.ok();
        let planned = sorted(plan["machines"].as_array().unwrap().iter().map(|machine| text(machine, "flavor")));
        assert_eq!(flavors(&lab).await, planned);
        seen.push(planned);
    }
    assert_eq!(seen[0], ["m1.small"]);
    assert!(seen[1].iter().any(|flavor| flavor == "m1.large"), "{seen:?}");

    cli.run(&["destroy", "video", "--yes"]).await.ok();
    lab.assert_no_leftovers();
}
