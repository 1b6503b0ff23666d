//! Nothing that a user needs is out of sight, on a laptop or on a phone.

use serde_json::json;

use super::browser::Browser;
use super::{GROUP, Rig, bundle, card, node};
use crate::harness::{Runnel, repository};

/// Waits until an element shows all that it holds without scrolling.
async fn shows_all(browser: &Browser, selector: &str) {
    let fits = "(box) => box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight";
    browser.confirms(&format!("({fits})(document.querySelector('{selector}'))")).await;
}

#[tokio::test]
async fn the_menu_the_machines_a_long_graph_and_the_tabs_are_whole() {
    let rig = Rig::on(Runnel::start().await).await;
    let provision = rig.provide(&GROUP.replace("web:", "front-of-house:"), json!({})).await;
    let browser = rig.browser(&format!("/#/provisions/{provision}/machines")).await;
    browser.resize(1280, 800).await;
    browser.finds(&card("Machines", "front-of-house")).await;
    shows_all(&browser, ".sidebar nav").await;
    shows_all(&browser, "[aria-label=Machines] .scroll").await;
    // Each name and address takes one line.
    browser.confirms("[...document.querySelectorAll('td :is(b, code)')].every((it) => it.offsetHeight < 24)").await;
    browser.resize(390, 800).await;
    shows_all(&browser, ".tabs").await;

    let read = |name: &str| std::fs::read_to_string(repository("examples/balanced").join(name)).unwrap();
    let mut template = bundle(&read("template.yaml"));
    template["files"]["member.yaml"] = read("member.yaml").into();
    let plan = rig.ann.create("/v1/plans", json!({"name": "balanced", "template": template})).await;
    browser.resize(1280, 800).await;
    browser.open(&format!("/#/plans/{plan}")).await;
    browser.finds(&format!("{}[contains(., 'load balancer')]", node("balancer", "planned"))).await;
    shows_all(&browser, ".canvas").await;
    browser.close().await;
}
