//! What the page says of costs, checks and deployments is so, and each button acts on what it stands beside.

use sandbox::Verdict;
use serde_json::json;

use super::{GROUP, Rig, banner, card, node, state};
use crate::harness::{Runnel, text};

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
    let deploy = async |name: &str, kind: &str, contents: &str| {
        let request = json!({"provisionId": provision, "name": name, kind: {"contents": contents}, "once": true});
        rig.ann.post("/v1/deployments", request).await.ok()
    };
    let slow = deploy("slow", "playbook", SLOW).await;
    let browser = rig.browser(&format!("/#/deployments/{}", text(&slow, "subjectId"))).await;
    browser.finds(&banner("Running: Take a long time")).await;

    // It fails the first time only.
    rig.ann.finished(&deploy("flaky", "script", "test -e ~/tried || { touch ~/tried; exit 3; }").await).await;
    rig.sandbox.set_boot("web-2", sandbox::Boot::Stuck);
    let scale = json!({"provisionId": provision, "group": "web", "size": 2});
    let scaling = rig.ann.post("/v1/scalings", scale).await.ok();
    browser.click("shop").await;
    browser.finds(&banner("Scaling in progress")).await;
    browser.click_at(&format!("{}//button[.='Cancel operation']", banner("Deploying slow"))).await;
    browser.sees("This stops Deployment of slow").await;
    browser.click("Stop it").await;
    assert_eq!(rig.ann.finished(&slow).await["state"], "cancelled");
    assert_eq!(rig.ann.get(&format!("/v1/operations/{}", text(&scaling, "id"))).await.ok()["cancelRequested"], false);

    rig.sandbox.finish_builds();
    browser.click_at(&format!("{}//button[.='Run again']", banner("Deploying flaky failed"))).await;
    browser.finds("//h1[.='flaky']").await;
    browser.click("Delete").await;
    browser.click("Delete").await;
    browser.finds("//h1[.='shop']").await;
    browser.close().await;
}
