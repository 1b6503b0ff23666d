//! What the page says of costs, checks and deployments is so, and each button acts on what it stands beside.

use sandbox::Verdict;
use serde_json::json;

use super::{GROUP, Rig, apply, banner, card, node, state};
use crate::harness::{Runnel, eventually, text};

#[tokio::test]
async fn costs_checks_and_stopped_servers_are_told_as_they_are() {
    let rig = Rig::on(Runnel::start().await).await;
    let prices = json!({"currency": "EUR", "flavors": {"m1.xlarge": {"price": 1}}});
    rig.ann.post("/v1/price-lists", json!({"cloud": "sky", "prices": prices})).await.ok();
    let provision = rig.provide(&GROUP.replace("{image:", "{flavor: m1.small, image:"), json!({})).await;
    let browser = rig.browser("/").await;
    browser.finds("//tr[td='shop'][td[normalize-space()='Not priced']]").await;
    assert!(!browser.text().await.contains("0 EUR"));

    let server = format!("/compute/v2.1/servers/{}/action", rig.sandbox.list("server")[0].id);
    rig.sandbox.call("demo", "POST", &server, json!({"os-stop": null})).unwrap();
    let drift = format!("/v1/provisions/{provision}/drift");
    rig.ann.succeeded(&rig.ann.post(&drift, json!({"repair": true})).await.ok()).await;
    browser.click("Operations").await;
    browser.click_at("//tr[td='Repair']//a[.='shop']").await;
    browser.finds(&state("Stopped")).await;
    browser.finds(&node("web", "stopped")).await;

    rig.sandbox.intercept(|call| if call.path.contains("/servers") { Verdict::FailBefore(403) } else { Verdict::Pass });
    browser.click("Drift").await;
    browser.click("Check now").await;
    browser.finds(&card("Drift", "The last check failed")).await;
    browser.click("Overview").await;
    browser.finds("//tr[td='shop'][td[@data-title='Drift']='Check failed']").await;
    rig.sandbox.stop_intercepting();

    // A long chain of resources opens whole on a laptop's screen.
    let mut resources = json!({"disk0": {"type": "OS::Cinder::Volume", "properties": {"size": 1}}});
    for index in 1..13 {
        let needs = format!("disk{}", (index - 1) / 2 * 2);
        resources[format!("disk{index}")] =
            json!({"type": "OS::Cinder::Volume", "depends_on": needs, "properties": {"size": 1}});
    }
    let chain = json!({"heat_template_version": "2018-08-31", "resources": resources}).to_string();
    let plan = rig.ann.create("/v1/plans", json!({"name": "chain", "template": super::bundle(&chain)})).await;
    browser.resize(1280, 800).await;
    browser.open(&format!("/#/plans/{plan}")).await;
    browser.finds(&node("disk12", "planned")).await;
    browser
        .confirms("(({scrollWidth, clientWidth}) => scrollWidth <= clientWidth)(document.querySelector('.canvas'))")
        .await;
    browser.close().await;
}

const SLOW: &str = "
- hosts: all
  gather_facts: false
  tasks:
    - {name: Take a long time, raw: sleep 600}
";

#[tokio::test]
async fn each_piece_of_work_has_its_own_banner_and_buttons() {
    let rig = Rig::with_guests().await;
    let provision = rig.provide(GROUP, json!({})).await;
    let slow = json!({"provisionId": provision, "name": "slow", "playbook": {"contents": SLOW}, "once": true});
    let slow = rig.ann.post("/v1/deployments", slow).await.ok();
    let browser = rig.browser(&format!("/#/deployments/{}", text(&slow, "subjectId"))).await;
    browser.finds(&banner("Running: Take a long time")).await;

    let flaky = json!({"provisionId": provision, "name": "flaky", "once": true,
        "script": {"contents": "test -e /tmp/mended"}});
    let flaky = rig.ann.finished(&rig.ann.post("/v1/deployments", flaky).await.ok()).await;
    let retry = format!("/v1/deployments/{}/retry", text(&flaky, "subjectId"));
    browser.click("shop").await;
    browser.finds(&banner("Deploying flaky failed")).await;
    rig.sandbox.set_boot("web-2", sandbox::Boot::Stuck);
    let scale = json!({"provisionId": provision, "group": "web", "size": 2});
    let scaling = rig.ann.post("/v1/scalings", scale).await.ok();
    browser.finds(&banner("Scaling in progress")).await;
    browser.click_at(&format!("{}//button[.='Cancel operation']", banner("Deploying slow"))).await;
    browser.sees("This stops Deployment of slow").await;
    browser.click("Stop it").await;
    assert_eq!(rig.ann.finished(&slow).await["state"], "cancelled");
    assert_eq!(rig.ann.get(&format!("/v1/operations/{}", text(&scaling, "id"))).await.ok()["cancelRequested"], false);

    eventually("the second server is asked for", async || (rig.sandbox.list("server").len() == 2).then_some(())).await;
    rig.sandbox.finish_builds();
    rig.ann.succeeded(&scaling).await;
    let mend = json!({"provisionId": provision, "script": {"contents": "touch /tmp/mended"}, "once": true});
    rig.ann.succeeded(&rig.ann.post("/v1/deployments", mend).await.ok()).await;
    for label in ["Deployments", "flaky", "Run again"] {
        browser.click(label).await;
    }
    browser.finds("//h1[.='flaky']").await;
    browser.finds(&state("Succeeded")).await;
    assert!(rig.ann.post(&retry, json!({})).await.refused(409).contains("a later deployment"));
    browser.click("Delete").await;
    browser.click("Delete").await;
    browser.finds("//h1[.='shop']").await;
    browser.close().await;
}

const STUBBORN: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  inputs:
    greeting: {type: string, default: hello}
  node_templates:
    web: {type: tosca.nodes.Compute, properties: {image: debian-12}}
    app:
      type: tosca.nodes.SoftwareComponent
      requirements: [host: web]
      interfaces:
        Standard:
          operations:
            start: {implementation: start.sh, inputs: {greeting: {get_input: greeting}}}
            stop: stop.sh
";

#[tokio::test]
async fn software_is_shown_in_the_review_and_by_machine_and_a_failed_drain_can_be_passed() {
    let rig = Rig::with_guests().await;
    let files = json!({"template.yaml": STUBBORN, "start.sh": "true", "stop.sh": "exit 3"});
    let plan = json!({"name": "shop", "template": {"entry": "template.yaml", "files": files}});
    rig.ann.succeeded(&rig.ann.post("/v1/rollouts", json!({"plan": plan})).await.ok()).await;
    let provision = text(&rig.ann.list("/v1/provisions").await[0], "id");
    let browser = rig.browser(&format!("/#/provisions/{provision}/machines")).await;
    browser.finds("//tr[contains(td, 'web')][td[@data-title='Software']='Current']").await;
    browser.click("Deployments").await;
    browser.finds(&card("Standing deployments", "Get it too")).await;

    browser.click("Update").await;
    browser.fill("greeting", "goodbye").await;
    browser.click("Review plan").await;
    browser.finds(&card("Parameters that change", "goodbye")).await;
    browser.finds(&card("Software that runs", "app start")).await;
    assert!(!browser.text().await.contains("No changes"));

    browser.click("shop").await;
    for button in ["Destroy", "Go on anyway"] {
        browser.click(button).await;
        assert_eq!(rig.sandbox.list("server").len(), 1);
        assert!(!browser.text().await.contains("--ignore"));
        browser.fill("Type shop to confirm", "shop").await;
        browser.click("Destroy").await;
    }
    browser.sees("This provision has been destroyed").await;
    assert!(rig.sandbox.inventory().is_empty());
    browser.close().await;
}

#[tokio::test]
async fn a_review_tells_of_outputs_and_not_of_work_that_is_done() {
    let rig = Rig::on(Runnel::start().await).await;
    let browser = rig.browser(&rig.review(GROUP).await).await;
    apply(&browser).await;
    browser.finds(&state("Ready")).await;
    browser.back().await;
    browser.finds(&banner("The preview is out of date")).await;
    browser.misses("//button[.='Apply']").await;
    browser.click("Preview changes").await;
    browser.sees("No changes").await;

    browser.open(&rig.review(&format!("{GROUP}  outputs: {{motto: {{value: hello}}}}")).await).await;
    browser.finds(&card("Outputs that change", "motto")).await;
    assert!(!browser.text().await.contains("No changes"));
    browser.open("/#/provisions/01a2").await;
    browser.sees("There is no such page").await;
    browser.close().await;
}

#[tokio::test]
async fn a_machine_that_never_came_costs_nothing() {
    let rig = Rig::on(Runnel::start().await).await;
    let prices = json!({"cloud": "sky", "prices": {"currency": "EUR", "rates": {"core": 2, "floatingIp": 0.5}}});
    rig.ann.post("/v1/price-lists", prices).await.ok();
    rig.sandbox.intercept(|call| match call.is_write() && call.path.ends_with("/servers") {
        true => Verdict::FailBefore(403),
        false => Verdict::Pass,
    });
    let browser = rig.browser(&rig.review(GROUP).await).await;
    browser.sees("2.5 EUR").await;
    apply(&browser).await;
    browser.finds(&state("Failed")).await;
    browser.sees("0 machines · 0.5 EUR an hour").await;
    browser.close().await;
}
