//! A form changes what it shows as changed, and keeps the rest of what is stored.

use serde_json::{Value, json};

use super::{GROUP, Rig, state};
use crate::harness::{Runnel, eventually, text};

#[tokio::test]
async fn site_settings_keep_their_rows_through_saves_and_a_colleagues_change() {
    let rig = Rig::on(Runnel::start().await).await;
    let cloud = text(&rig.ann.list("/v1/credentials").await[0], "id");
    let path = format!("/v1/credentials/{cloud}");
    let alias =
        async |size: &str| rig.ann.patch(&path, json!({"site": {"flavorAliases": {size: "m1.small"}}})).await.ok();
    alias("c").await;
    let browser = rig.browser(&format!("/#/clouds/{cloud}/settings")).await;
    let saved_with = async |server: &str| -> Value {
        browser.fill("Name servers", server).await;
        browser.evaluate("document.querySelector('main form').id = 'unsaved'").await;
        browser.click("Save settings").await;
        browser.misses("//form[@id='unsaved']").await;
        rig.ann.get(&path).await.ok()["site"]["flavorAliases"].take()
    };
    browser.click("More site settings").await;
    browser.click("Add an alias").await;
    browser.fill_at("(//input[starts-with(@name, 'flavorAliases.1.')])[1]", "b").await;
    browser.fill_at("(//input[starts-with(@name, 'flavorAliases.1.')])[2]", "m1.medium").await;
    for server in ["192.0.2.1", "192.0.2.2"] {
        assert_eq!(saved_with(server).await, json!({"b": "m1.medium", "c": "m1.small"}));
    }

    browser.fill("Name servers", "192.0.2.3").await;
    alias("d").await;
    browser.click("Save settings").await;
    browser.click("Discard my edits and load theirs").await;
    browser.finds("//input[@value='d']").await;
    assert_eq!(saved_with("192.0.2.4").await, json!({"b": "m1.medium", "c": "m1.small", "d": "m1.small"}));
    browser.close().await;
}

#[tokio::test]
async fn an_update_adds_a_key_to_those_installed_and_an_emptied_margin_is_the_usual_one() {
    let rig = Rig::with_guests().await;
    let first = rig.ann.create("/v1/key-pairs", json!({"name": "first"})).await;
    let second = rig.ann.create("/v1/key-pairs", json!({"name": "second"})).await;
    let plan = json!({"name": "shop", "template": super::bundle(GROUP), "fallbackMargin": 200});
    let plan = rig.ann.create("/v1/plans", plan).await;
    let begun = rig.ann.post("/v1/rollouts", json!({"planId": plan, "keyPairIds": [first]})).await.ok();
    rig.ann.succeeded(&begun).await;
    let provision = text(&rig.ann.list("/v1/provisions").await[0], "id");

    let browser = rig.browser(&format!("/#/plans/new?provision={provision}")).await;
    browser.click("Limits and options").await;
    browser.holds("Stand-in margin (%)", "200").await;
    browser.fill("Stand-in margin (%)", "\u{E003}").await;
    for label in ["Review plan", "Apply", "On each new machine", "Install the key second", "Apply"] {
        browser.click(label).await;
    }
    browser.finds(&state("Ready")).await;
    let read = async || rig.ann.get(&format!("/v1/provisions/{provision}")).await.ok();
    let now = eventually("the plan is applied", async || Some(read().await).filter(|it| it["planId"] != plan)).await;
    let keys = now["keyPairIds"].as_array().unwrap();
    assert!(keys.len() == 2 && keys.contains(&json!(first)) && keys.contains(&json!(second)), "{keys:?}");
    assert_eq!(rig.ann.get(&format!("/v1/plans/{}", text(&now, "planId"))).await.ok()["fallbackMargin"], 25.0);
    browser.close().await;
}

#[tokio::test]
async fn a_raised_allocation_keeps_its_unit_and_its_first_day() {
    let rig = Rig::on(Runnel::start().await).await;
    let prices = json!({"currency": "EUR", "rates": {"core": 1}});
    rig.ann.post("/v1/price-lists", json!({"cloud": "sky", "prices": prices})).await.ok();
    let path = format!("/v1/allocations/{}", text(&rig.ann.list("/v1/credentials").await[0], "id"));
    let grant = json!({"amount": 100, "currency": "EUR", "from": "2024-03-01"});
    eventually("the prices are known", async || rig.ann.put(&path, grant.clone()).await.body.get("id").cloned()).await;
    let browser = rig.browser("/#/usage").await;
    browser.click("Change").await;
    browser.fill("Amount", "200").await;
    browser.click("Set").await;
    browser.sees("of 200 EUR since 2024-03-01").await;
    browser.misses("//button[.='Set allocation']").await;
    browser.close().await;
}
