//! Running a provision that exists: power, timers, surgery, usage and webhooks.

use serde_json::json;

use super::{GROUP, Rig, apply, banner, card, node, state};
use crate::harness::{Runnel, eventually, text};

const DISK: &str = "
heat_template_version: 2018-08-31
parameters:
  size: {type: number, default: 1}
  password: {type: string, hidden: true, default: canary-words}
resources:
  data: {type: OS::Cinder::Volume, properties: {name: data, size: {get_param: size}}}
";

#[tokio::test]
async fn machines_are_shelved_and_started_and_the_cost_and_the_usage_follow() {
    let rig = Rig::on(Runnel::start().await).await;
    let prices = json!({"cloud": "sky", "prices": {"currency": "EUR", "rates": {"core": 2}}});
    rig.ann.post("/v1/price-lists", prices).await.ok();
    let provision = rig.provide(GROUP, json!({})).await;
    let browser = rig.browser(&format!("/#/provisions/{provision}/machines")).await;
    browser.sees("2 EUR an hour").await;
    browser.click("Console").await;
    browser.finds("//dialog//pre").await;
    browser.click("Close").await;

    browser.click("Power").await;
    browser.click("Go ahead").await;
    browser.finds(&card("Machines", "Shelved")).await;
    browser.sees("0 EUR an hour").await;
    assert!(text(&rig.sandbox.list("server")[0].json, "status").starts_with("SHELVED"));
    browser.finds("//button[.='Console'][@disabled]").await;
    browser.finds(&banner("Stopped on purpose")).await;
    browser.click("Overview").await;
    browser.sees("nothing is amiss").await;
    browser.click("shop").await;
    browser.finds(&node("web", "shelved")).await;
    browser.click("Machines and outputs").await;
    browser.click("Change power").await;
    browser.click("Go ahead").await;
    browser.finds(&card("Machines", "Running")).await;
    browser.finds(&state("Ready")).await;
    browser.click("History").await;
    browser.finds(&card("Revisions", "ann")).await;

    browser.click("Usage").await;
    browser.finds(&card("Core hours by provision", "shop")).await;
    browser.choose("Add up by", "User").await;
    browser.finds(&card("Totals", "ann")).await;
    browser.click("Download CSV").await;
    assert!(browser.downloaded("usage-by-user.csv").await.contains("\nann,"));
    browser.click("Set allocation").await;
    browser.fill("Amount", "48").await;
    browser.click("Set").await;
    browser.finds(&card("Allocations", "in 2 days")).await;
    browser.close().await;
}

#[tokio::test]
async fn an_expiry_and_hours_are_set_extended_and_cleared() {
    let rig = Rig::on(Runnel::start().await).await;
    let provision = rig.provide(GROUP, json!({})).await;
    let stored = async |field: &str| rig.ann.get(&format!("/v1/provisions/{provision}")).await.ok()[field].take();
    let browser = rig.browser(&format!("/#/provisions/{provision}/settings")).await;
    browser.click("Set expiry").await;
    browser.fill("Days from now", "2").await;
    browser.choose("Then", "Destroy it, with its data").await;
    browser.fill("Type shop to confirm", "shop").await;
    browser.click("Save").await;
    browser.finds(&banner("Expires soon")).await;
    browser.finds(&card("Expiry", "destroyed in 2 days")).await;
    rig.ann.patch(&format!("/v1/provisions/{provision}"), json!({"protected": true})).await.ok();
    browser.reload().await;
    browser.finds(&card("Expiry", "not destroyed, as it is protected")).await;
    assert!(rig.runnel.cli(&rig.ann).run(&["show", "shop"]).await.ok().contains("not destroyed, as it is protected"));
    browser.click("Extend").await;
    browser.choose("Then", "Shelve its machines").await;
    browser.click("Save").await;
    browser.finds(&card("Expiry", "shelved in 9 days")).await;
    browser.click("Never expire").await;
    browser.finds(&card("Expiry", "does not expire")).await;
    assert!(stored("expiry").await.is_null());

    browser.click("Set hours").await;
    browser.click("Fri").await;
    browser.fill("Time zone", "Europe/Nowhere").await;
    browser.click("Save").await;
    browser.finds("//dialog//*[@role='alert'][contains(., 'Europe/Nowhere')]").await;
    browser.fill("Time zone", "Europe/Lisbon").await;
    browser.click("Save").await;
    browser.finds(&card("Hours", "08:00 to 18:00 (Europe/Lisbon)")).await;
    assert_eq!(stored("hours").await["days"], json!(["mon", "tue", "wed", "thu"]));
    browser.click("Keep no hours").await;
    browser.finds(&card("Hours", "keeps no hours")).await;
    browser.close().await;
}

#[tokio::test]
async fn a_renamed_volume_is_moved_and_then_replaced_on_purpose() {
    let rig = Rig::on(Runnel::start().await).await;
    let provision = rig.provide(DISK, json!({"size": 1})).await;
    let volumes = || Vec::from_iter(rig.sandbox.list("volume").into_iter().map(|volume| volume.id));
    let first = volumes();
    let browser = rig.browser(&rig.review(&DISK.replace("  data:", "  store:")).await).await;
    browser.click("Move instead").await;
    browser.sees("1 to move").await;
    apply(&browser).await;
    browser.finds("//button[@data-path='store'][@data-status='ready']").await;
    browser.finds(&state("Ready")).await;
    assert_eq!(volumes(), first);
    browser.click("Machines and outputs").await;
    browser.finds(&card("Parameters", "Hidden")).await;
    assert!(!browser.text().await.contains("canary"));

    browser.open(&format!("/#/plans/new?provision={provision}")).await;
    browser.click("Review plan").await;
    browser.click("Replace, move or adopt").await;
    browser.click("Replace a resource").await;
    browser.choose("Resource", "store").await;
    browser.click("Preview").await;
    browser.finds(&card("Data loss", &first[0])).await;
    browser.click("Apply").await;
    browser.fill("Type shop to confirm", "shop").await;
    browser.click("Apply and lose data").await;
    eventually("the volume is another", async || (volumes().len() == 1 && volumes() != first).then_some(())).await;
    browser.close().await;
}

#[tokio::test]
async fn the_member_that_was_chosen_leaves() {
    let rig = Rig::on(Runnel::start().await).await;
    let provision = rig.provide(&GROUP.replace("default_instances: 1", "default_instances: 3"), json!({})).await;
    let machines = async || rig.ann.get(&format!("/v1/provisions/{provision}")).await.ok()["deployParameters"].take();
    let before = machines().await;
    let browser = rig.browser(&format!("/#/provisions/{provision}")).await;
    browser.click("Scale").await;
    browser.fill("Machines", "2").await;
    browser.click("Choose who leaves").await;
    browser.click(&text(&before[1], "name")).await;
    browser.click("Scale").await;
    browser.sees(&text(&before[1], "serverId")).await;
    browser.fill("Type shop to confirm", "shop").await;
    browser.click("Scale and lose data").await;
    let after = eventually("one has left", async || Some(machines().await).filter(|now| now[2].is_null())).await;
    assert_eq!([&after[0]["serverId"], &after[1]["serverId"]], [&before[0]["serverId"], &before[2]["serverId"]]);
    browser.close().await;
}

#[tokio::test]
async fn a_webhook_is_added_with_its_topics_and_its_test_is_reported() {
    let rig = Rig::on(Runnel::start().await).await;
    let browser = rig.browser("/#/webhooks").await;
    browser.click("Add webhook").await;
    browser.fill("Name", "ops").await;
    browser.fill("URL", &format!("{}/nowhere", rig.runnel.url)).await;
    browser.click("Drift is found").await;
    browser.click("Add").await;
    browser.sees("whsec_").await;
    assert_eq!(rig.ann.list("/v1/webhooks").await[0]["topics"].as_array().unwrap().len(), 5);
    browser.click("Deliveries").await;
    browser.click("Send a test").await;
    browser.finds("//dialog[contains(., 'answered 404')]").await;
    browser.close().await;
}
