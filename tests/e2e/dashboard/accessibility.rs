//! axe-core on every view, in both themes and at a phone's width.

use serde_json::json;

use super::browser::Browser;
use super::{GROUP, Rig, bundle};
use crate::harness::{repository, text};

const SERIOUS_PROBLEMS: &str = "axe.run({resultTypes: ['violations']}).then(({violations}) => violations
    .filter(({impact}) => impact === 'serious' || impact === 'critical')
    .map(({id, nodes}) => `${id}: ${nodes[0].html}`))";

/// Checks the page as it stands: light and wide, and then dark and narrow.
async fn check(browser: &Browser, view: &str) {
    browser.misses("//*[@aria-label='Loading']").await;
    for (theme, width) in [("dark", 380), ("light", 1280)] {
        let features = json!([{"name": "prefers-color-scheme", "value": theme}]);
        browser.command("Emulation.setEmulatedMedia", json!({"features": features})).await;
        browser.resize(width, 900).await;
        // Colours are measured, so they must have stopped changing.
        browser.confirms("document.getAnimations().every((one) => !(one instanceof CSSTransition))").await;
        assert_eq!(browser.evaluate(SERIOUS_PROBLEMS).await, json!([]), "{view}, {theme}");
        browser.confirms("document.documentElement.scrollWidth <= innerWidth").await;
    }
}

#[tokio::test]
#[ignore = "needs axe-core from npm: make test-accessibility"]
async fn no_view_has_a_serious_problem() {
    let axe = std::fs::read_to_string(repository("node_modules/axe-core/axe.min.js")).expect("run `npm ci` first");
    let rig = Rig::with_guests().await;
    let ann = &rig.ann;
    let id = async |path: &str| text(&ann.list(path).await[0], "id");
    let provision = rig.provide(GROUP, json!({})).await;
    let failing = json!({"provisionId": provision, "script": {"contents": "exit 3"}});
    let deploy = ann.finished(&ann.post("/v1/deployments", failing).await.ok()).await;
    let template = ann.create("/v1/templates", json!({"name": "shop", "template": bundle(GROUP)})).await;
    let examples = ann.get("/v1/examples").await.ok();
    let timed = examples["items"].as_array().unwrap().iter().find(|example| example["name"] == "deadline").unwrap();
    let schedule = ann.create("/v1/plans", json!({"name": "timed", "template": timed["template"]})).await;
    let review = rig.review(&GROUP.replace("web:", "other:")).await;
    ann.create("/v1/teams", json!({"name": "ops"})).await;
    ann.create("/v1/key-pairs", json!({"name": "door"})).await;
    let promote = format!("/v1/users/{}", text(&ann.get("/v1/me").await.ok(), "id"));
    rig.runnel.admin.patch(&promote, json!({"role": "admin"})).await.ok();
    let cloud = id("/v1/credentials").await;
    let offering = json!({"name": "box", "cloud": "sky", "template": bundle(GROUP)});
    let offering = ann.create("/v1/offerings", offering).await;
    let key = text(&ann.list("/v1/key-pairs").await[0]["publicKey"], "key");
    let launch = ann.create("/v1/launches", json!({"offeringId": offering, "publicKey": key})).await;
    ann.create("/v1/webhooks", json!({"name": "ops", "url": format!("{}/nowhere", rig.runnel.url)})).await;

    let browser = Browser::start(&rig.runnel).await;
    browser.open("/").await;
    browser.sees("Sign in to Runnel").await;
    browser.command("Runtime.evaluate", json!({"expression": axe})).await;
    check(&browser, "signing in").await;
    browser.sign_in("ann").await;

    let lists = "account clouds clouds/new deployments key-pairs operations plans plans/new playbooks retained scripts \
                 teams templates templates/new tokens users usage webhooks benchmarks catalog launches device offerings/new \
                 imports/new secret-reads";
    let mut views: Vec<String> = lists.split(' ').chain([""]).map(str::to_owned).collect();
    views.extend(["", "prices", "check", "settings"].map(|tab| format!("clouds/{cloud}/{tab}")));
    let tabs = ["", "machines", "deployments", "drift", "history", "settings"];
    views.extend(tabs.map(|tab| format!("provisions/{provision}/{tab}")));
    views.extend([
        format!("templates/{template}"),
        format!("plans/{schedule}"),
        format!("offerings/{offering}"),
        format!("launches/{launch}"),
        review.replace("/#/", ""),
        format!("operations/{}", text(&deploy, "id")),
        format!("deployments/{}", text(&deploy, "subjectId")),
    ]);
    for view in views {
        browser.open(&format!("/#/{view}")).await;
        browser.finds("//h1").await;
        check(&browser, &view).await;
    }
    browser.open(&format!("/#/provisions/{provision}/settings")).await;
    for dialog in ["Destroy", "Scale", "Deploy", "Power", "Set expiry", "Set hours"] {
        browser.click(dialog).await;
        browser.finds("//dialog//form").await;
        check(&browser, dialog).await;
        browser.click("Close").await;
    }
    browser.click("Machines and outputs").await;
    for dialog in ["SSH", "Console"] {
        browser.click(dialog).await;
        browser.finds("//dialog//code | //dialog//pre").await;
        check(&browser, dialog).await;
        browser.click("Close").await;
    }
    browser.close().await;
}
