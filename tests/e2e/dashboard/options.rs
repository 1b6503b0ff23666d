//! The less usual ways: adopting, registering, and the finer settings of clouds, logins and clusters.

use serde_json::json;

use super::{GROUP, Rig, apply, banner, card, state};
use crate::harness::{Runnel, eventually, text};

#[tokio::test]
async fn every_site_setting_is_saved_and_can_be_taken_out_again() {
    let rig = Rig::on(Runnel::start().await).await;
    let cloud = text(&rig.ann.list("/v1/credentials").await[0], "id");
    let site = async || rig.ann.get(&format!("/v1/credentials/{cloud}")).await.ok()["site"].take();
    let browser = rig.browser(&format!("/#/clouds/{cloud}/check")).await;
    browser.finds(&card("Machines can be made here", "Floating IPs")).await;
    browser.open(&rig.review(GROUP).await).await;
    browser.sees("set the site setting “Name servers”").await;
    browser.click("Open the site settings").await;
    for label in ["More site settings", "Add an alias", "Add GPU flavors"] {
        browser.click(label).await;
    }
    for (label, value) in
        [("Size", "t2.small"), ("Flavor", "m1.small"), ("Flavors", "m1.xl*"), ("GPUs", "2"), ("Model", "A100")]
    {
        browser.fill(label, value).await;
    }
    browser.click("Save settings").await;
    browser.sees("Saved").await;
    assert_eq!(site().await["flavorAliases"], json!({"t2.small": "m1.small"}));
    browser.click("Quotas").await;
    browser.finds(&card("Flavors", "GPUs")).await;

    browser.click("Settings").await;
    browser.click("More site settings").await;
    browser.holds("Size", "t2.small").await;
    for label in ["Size", "Flavor"] {
        browser.fill(label, " ").await;
    }
    browser.click("Save settings").await;
    let left =
        eventually("the alias goes", async || Some(site().await).filter(|it| it["flavorAliases"] == json!({}))).await;
    assert_eq!(left["gpuFlavors"]["m1.xl*"]["count"], 2);
    browser.close().await;
}

#[tokio::test]
async fn a_volume_is_adopted_and_a_login_is_overridden() {
    let rig = Rig::on(Runnel::start().await).await;
    let template =
        "heat_template_version: 2018-08-31\nresources:\n  data: {type: OS::Cinder::Volume, properties: {size: 1}}";
    let provision = rig.provide(template, json!({})).await;
    let volume = rig.sandbox.list("volume").remove(0).id;
    rig.ann.succeeded(&rig.ann.post(&format!("/v1/provisions/{provision}/forget"), json!({})).await.ok()).await;
    let browser = rig.browser(&rig.review(template).await).await;
    browser.click("Adopt").await;
    browser.click("Adopt a resource").await;
    browser.fill("Id in the cloud", &volume).await;
    browser.click("Preview").await;
    browser.sees("only half filled in").await;
    browser.choose("Resource", "data").await;
    browser.click("Preview").await;
    browser.sees("1 to adopt").await;
    apply(&browser).await;
    browser.finds(&state("Ready")).await;
    assert_eq!(rig.sandbox.list("volume").len(), 1);

    let provision = rig.provide(GROUP, json!({})).await;
    browser.open(&format!("/#/plans/new?provision={provision}")).await;
    browser.click("Limits and options").await;
    browser.click("Add a login").await;
    browser.fill("User", "keeper").await;
    browser.click("Review plan").await;
    apply(&browser).await;
    browser.click("Machines and outputs").await;
    browser.finds(&card("Machines", "keeper@")).await;
    browser.close().await;
}

#[tokio::test]
async fn machines_are_registered_and_a_swarm_is_asked_for_with_a_registry_login() {
    let rig = Rig::on(Runnel::start().await).await;
    rig.ann.create("/v1/key-pairs", json!({"name": "door"})).await;
    let browser = rig.browser("/").await;
    browser.click("Register machines").await;
    for (label, value) in
        [("Provision name", "old"), ("Machine", "one"), ("Address", "127.0.0.1"), ("User", "ann"), ("Port", "1")]
    {
        browser.fill(label, value).await;
    }
    browser.click("Register").await;
    browser.finds(&card("Machines", "ann@127.0.0.1:1")).await;

    // No machine is there, so the request is read in the page and never sent.
    let keep = "void (window.fetch = ((fetch) => (url, request) => url === 'v1/deployments'
        ? new Promise(() => { window.sent = JSON.parse(request.body) }) : fetch(url, request))(window.fetch))";
    browser.evaluate(keep).await;
    browser.click("Deploy").await;
    browser.choose("What to deploy", "A Docker Swarm").await;
    browser.click("Options").await;
    browser.click("Add a registry login").await;
    for (label, value) in
        [("Registry", "registry.test"), ("User", "ann"), ("Password", " pass "), ("Address between nodes", "floating")]
    {
        browser.fill(label, value).await;
    }
    browser.click_at("//dialog//button[@type='submit']").await;
    browser.confirms("Boolean(window.sent)").await;
    let request: shared_models::DeployRequest = serde_json::from_value(browser.evaluate("sent").await).unwrap();
    let swarm = json!(request.swarm);
    assert_eq!(swarm["registries"], json!([{"server": "registry.test", "username": "ann", "password": " pass "}]));
    assert_eq!(swarm["advertise"], "floating");
    browser.close().await;
}

#[tokio::test]
async fn a_provision_gets_other_credentials_and_a_held_one_leads_to_its_release() {
    let rig = Rig::on(Runnel::start().await).await;
    let provision = rig.provide(GROUP, json!({})).await;
    let file = json!({"text": rig.sandbox.clouds_yaml(), "entry": "sandbox-demo"});
    let other = rig.ann.create("/v1/credentials", json!({"name": "spare", "file": file})).await;
    let browser = rig.browser(&format!("/#/provisions/{provision}/settings")).await;
    browser.click("Use others").await;
    browser.click("Save").await;
    browser.finds(&card("Credentials", "stored cloud spare")).await;
    assert_eq!(rig.ann.list("/v1/provisions").await[0]["cloudId"], other);

    let hold = shared_models::HeatStack { name: "old".into(), id: "1".into() }.hold();
    let mut database = rig.runnel.database.connect().await;
    sqlx::query("UPDATE provisions SET held_by = $1").bind(hold).execute(&mut database).await.unwrap();
    browser.reload().await;
    browser.finds(&format!("{}[not(contains(., '--'))]", banner("It cannot be changed at present"))).await;
    browser.click("Make Heat let go").await;
    for (label, value) in [("Cloud", other.as_str()), ("Stack", "old"), ("Provision name", "shop")] {
        browser.holds(label, value).await;
    }
    browser.confirms("document.querySelector('[name=release]').checked").await;
    browser.fill("Stack", "older").await;
    browser.reload().await;
    browser.holds("Stack", "older").await;
    browser.close().await;
}
