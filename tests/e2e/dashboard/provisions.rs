//! Plans and provisions when things go wrong, are large, or hold markup.

use sandbox::{Boot, Verdict};
use serde_json::{Value, json};
use service::ServiceName;

use super::{GROUP, Rig, apply, bundle, card, node, state};
use crate::harness::{Runnel, eventually, text};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

const SHOP: &str = r#"
heat_template_version: 2018-08-31
description: <img src=x onerror=alert(1)>
parameters:
  range: {type: string, default: 10.1.0.0/24, label: <b>Range</b>}
  secret: {type: string, default: hush-hush, hidden: true}
resources:
  <img src=x onerror=alert(1)>: {type: OS::Neutron::Net, properties: {name: lan}}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: <img src=x onerror=alert(1)>}, cidr: {get_param: range}}
  disk: {type: OS::Cinder::Volume, properties: {size: 1}}
outputs:
  <script>alert(2)</script>: {value: <img src=x onerror=alert(1)>}
  link: {value: "javascript:alert(3)"}
  secret: {value: {get_param: secret}}
"#;

#[tokio::test]
async fn a_failure_is_found_drift_is_repaired_and_markup_stays_text() {
    let rig = Rig::on(Runnel::start().await).await;
    let browser = rig.browser("/#/templates/new").await;

    // A mistake is marked at its line, and mending it in the editor clears the mark.
    browser.fill("Name", "shop").await;
    browser.upload("Upload files", &rig.runnel.write("shop.yaml", SHOP.replace("{size: 1}", "{sise: 1}"))).await;
    browser.finds("//li[@data-line='12'][@class='bad']/em").await;
    browser.finds(&card("Check", "shop.yaml:12:")).await;
    browser.fill("The text of shop.yaml", SHOP).await;
    browser.finds(&card("Check", "Valid")).await;
    browser.click("Save and plan").await;
    browser.fill("<b>Range</b>", "10.7.0.0/24").await;
    browser.click("Review plan").await;

    // The quota shrinks while the request is on its way, so that the refusal is the cloud's own.
    rig.sandbox.intercept(|call| match call.is_write() && call.path.ends_with("/subnets") {
        true => Verdict::HoldHanging,
        false => Verdict::Pass,
    });
    apply(&browser).await;
    eventually("the subnet is asked for", async || (rig.sandbox.pending() > 0).then_some(())).await;
    rig.sandbox.set_quota("subnet", 0).unwrap();
    rig.sandbox.stop_intercepting();
    rig.sandbox.release_held();
    browser.finds(&state("Failed")).await;
    let provision = rig.ann.list("/v1/provisions").await.remove(0);
    let events = rig.ann.events(&json!({"id": provision["operationId"]})).await;
    let failure = events.iter().find(|event| event["status"] == "failed").unwrap();
    browser.click_at(&node("subnet", "failed")).await;
    browser.finds(&format!("//aside[contains(., '{}')]", text(&failure["details"], "requestId"))).await;
    browser.sees(&text(failure, "message")[1..]).await;

    rig.sandbox.set_quota("subnet", 10).unwrap();
    browser.click("Review and retry").await;
    apply(&browser).await;
    browser.finds(&state("Ready")).await;
    browser.finds(&node(MARKUP, "ready")).await;
    assert_eq!(rig.sandbox.list("subnet")[0].json["cidr"], "10.7.0.0/24");

    browser.click("Machines and outputs").await;
    browser.finds(&format!("//tr[td='<script>alert(2)</script>'][td='{MARKUP}']")).await;
    browser.misses("//main//img | //main//script | //a[starts-with(@href, 'javascript')]").await;
    assert!(!browser.text().await.contains("hush-hush"));
    browser.click("Reveal sensitive values").await;
    browser.sees("hush-hush").await;

    let network = format!("/network/v2.0/networks/{}", rig.sandbox.list("network")[0].id);
    rig.sandbox.call("demo", "PUT", &network, json!({"network": {"name": "<i>meddled</i>"}})).unwrap();
    browser.click("Drift").await;
    browser.click("Check now").await;
    browser.finds("//del[.='<i>meddled</i>']/following-sibling::ins[.='lan']").await;
    browser.click("Topology").await;
    browser.finds(&node(MARKUP, "drifted")).await;
    browser.click("Drift").await;
    browser.click("Repair").await;
    browser.finds(&card("Repaired", MARKUP)).await;
    assert_eq!(rig.sandbox.list("network")[0].name, "lan");

    // Editing the stored template so that the volume goes.
    browser.click("Templates").await;
    browser.click("shop").await;
    browser.fill("The text of shop.yaml", &SHOP.replace("  disk:", "  # disk:")).await;
    browser.click("Save and plan").await;
    browser.click("Review plan").await;
    browser.sees("A provision of this name exists").await;
    browser.blames("Provision name").await;
    browser.click("Update shop").await;
    browser.holds("<b>Range</b>", "10.7.0.0/24").await;
    browser.click("Review plan").await;
    browser.finds(&card("Data loss", "disk")).await;
    browser.click("Apply").await;
    browser.fill("Type shop to confirm", "sho").await;
    browser.finds("//dialog//button[@type='submit'][@disabled]").await;
    browser.fill("Type shop to confirm", "shop").await;
    browser.click("Apply and lose data").await;
    browser.finds(&card("Timeline", "deleted")).await;
    browser.finds(&state("Ready")).await;
    assert!(rig.sandbox.list("volume").is_empty());
    browser.close().await;
}

#[tokio::test]
async fn an_operation_is_followed_through_a_reload_and_a_restart_then_scaled_and_cancelled() {
    let mut rig = Rig::on(Runnel::start_separately(&[("RUNNEL_LEASE_SECONDS", "6")]).await).await;
    rig.sandbox.set_boot("web", Boot::Stuck);
    let browser = rig.browser(&rig.review(GROUP).await).await;
    apply(&browser).await;
    browser.finds(&node("web", "creating")).await;
    browser.reload().await;
    browser.finds(&node("web", "creating")).await;
    browser.finds(&node("runnel/network", "ready")).await;

    rig.runnel.process(ServiceName::Gateway).kill();
    browser.sees("Reconnecting").await;
    browser.finds(&node("web", "creating")).await;
    eventually("the server is asked for", async || rig.sandbox.list("server").pop()).await;
    rig.sandbox.finish_builds();
    rig.runnel.process(ServiceName::Gateway).start().await;
    browser.finds(&node("web", "ready")).await;
    browser.finds(&state("Ready")).await;
    browser.misses("//strong[.='Reconnecting']").await;

    browser.click("Scale").await;
    browser.fill("Machines", "2").await;
    browser.click("Scale").await;
    browser.finds(&node("web-2", "creating")).await;
    browser.click("Cancel operation").await;
    browser.click("Stop it").await;
    browser.sees("Apply cancelled").await;
    browser.finds(&state("Cancelled")).await;
    let machines = rig.ann.list("/v1/provisions").await[0]["deployParameters"].as_array().unwrap().len();
    browser.sees(&format!("sky · {machines} machine")).await;
    browser.close().await;
}

#[tokio::test]
async fn a_thousand_resources_fold_and_a_schedule_is_drawn() {
    let rig = Rig::on(Runnel::start().await).await;
    let mut resources = json!({
        "net": {"type": "OS::Neutron::Net"},
        "subnet": {"type": "OS::Neutron::Subnet", "properties": {"network": {"get_resource": "net"}, "cidr": "10.1.0.0/22"}},
        "router": {"type": "OS::Neutron::Router"},
        "interface": {
            "type": "OS::Neutron::RouterInterface",
            "properties": {"router": {"get_resource": "router"}, "subnet": {"get_resource": "subnet"}},
        },
    });
    for index in 0..332 {
        let port = json!({"get_resource": format!("port{index}")});
        let mut add = |name: &str, kind: &str, properties: Value| {
            resources[format!("{name}{index}")] = json!({"type": kind, "properties": properties});
        };
        add("port", "OS::Neutron::Port", json!({"network": {"get_resource": "net"}}));
        add("address", "OS::Neutron::FloatingIP", json!({"floating_network": "public", "port_id": port}));
        add("disk", "OS::Cinder::Volume", json!({"size": 1}));
    }
    let fleet = json!({"heat_template_version": "2018-08-31", "resources": resources}).to_string();
    let plan = rig.ann.create("/v1/plans", json!({"name": "fleet", "template": bundle(&fleet)})).await;
    let browser = rig.browser(&format!("/#/plans/{plan}")).await;
    let nodes = async || browser.evaluate("document.querySelectorAll('.node').length").await;
    browser.sees("1000 planned").await;
    assert_eq!(nodes().await, 7);
    browser.click_at(&node("disk*", "planned")).await;
    browser.click("Unfold 12").await;
    browser.finds(&node("disk11", "planned")).await;
    browser.fill("Find a resource", "port331").await;
    browser.click_at("//aside//li/button[span='port331']").await;
    browser.finds(&node("port331", "planned")).await;
    assert_eq!(nodes().await, 20);
    browser.click("Fold groups").await;
    browser.misses(&node("port331", "planned")).await;

    browser.click("Templates").await;
    browser.click("A deadline").await;
    browser.click("Save and plan").await;
    browser.click("Review plan").await;
    browser.finds(&card("Schedule", "before its deadline of 1 h 30 min")).await;
    browser.click("Change").await;
    browser.click("Limits and options").await;
    browser.fill("Deadline (minutes)", "120").await;
    browser.click("Review plan").await;
    browser.sees("7200 s as asked for, and not the template's 5400 s").await;
    let edge = |selector: &str| format!("document.querySelector('{selector}').getBoundingClientRect().right");
    assert_eq!(browser.evaluate(&format!("{} <= {}", edge("[title^=\"merge:\"]"), edge(".deadline"))).await, true);

    browser.resize(380, 800).await;
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth").await, true);
    browser.finds("//details[@open]//li[b='merge']").await;
    browser.confirms("document.querySelector('.gantt-tasks').checkVisibility()").await;
    browser.click("Menu").await;
    browser.click("Clouds").await;
    browser.finds("//td[.='sky']").await;
    browser.close().await;
}

#[tokio::test]
async fn every_example_plans_and_editing_a_template_leaves_its_plans_alone() {
    let Rig { ann, runnel: _runnel, sandbox: _sandbox } = Rig::on(Runnel::start().await).await;
    let examples = ann.get("/v1/examples").await.ok()["items"].take();
    assert_eq!(examples.as_array().unwrap().len(), 8);
    for example in examples.as_array().unwrap() {
        ann.create("/v1/plans", json!({"name": example["name"], "template": example["template"]})).await;
    }

    let id = ann.create("/v1/templates", json!({"name": "shop", "template": bundle(GROUP)})).await;
    ann.create("/v1/templates", json!({"name": "other", "template": bundle(GROUP)})).await;
    let path = format!("/v1/templates/{id}");
    let first = ann.post("/v1/plans", json!({"name": "shop", "templateId": id})).await.ok();
    ann.put(&path, json!({"name": "shop", "template": bundle("nonsense")})).await.refused(422);
    ann.put(&path, json!({"name": "other", "template": bundle(SHOP)})).await.refused(409);
    assert_eq!(ann.put(&path, json!({"name": "shop", "template": bundle(SHOP)})).await.ok()["dialect"], "hot");
    let again = ann.post("/v1/plans", json!({"name": "shop", "basePlanId": first["id"]})).await.ok();
    assert_eq!(again["resources"], first["resources"]);
    assert_eq!(ann.post("/v1/plans", json!({"name": "shop", "templateId": id})).await.ok()["dialect"], "hot");
}
