//! A dialog consents to the objects that it has shown, and a refusal offers the way on.

use serde_json::json;

use super::{GROUP, Rig, apply, banner, bundle, card, state};
use crate::harness::{Runnel, eventually};

const DISKS: &str = "
heat_template_version: 2018-08-31
parameters:
  size: {type: number, default: 2}
resources:
  kept: {type: OS::Cinder::Volume, deletion_policy: Retain, properties: {name: kept, size: {get_param: size}}}
  scratch: {type: OS::Cinder::Volume, properties: {name: scratch, size: 1}}
";

/// Holds the page's next request to scale, until `release()` is called.
const HOLD_THE_SCALING: &str = "void (window.fetch = ((fetch) => async (url, request) => {
    if (url === 'v1/scalings' && !window.release) await new Promise((go) => { window.release = go });
    return fetch(url, request);
})(window.fetch))";

#[tokio::test]
async fn a_scale_dialog_that_is_out_of_date_deletes_nothing_unseen() {
    let rig = Rig::on(Runnel::start().await).await;
    let provision = rig.provide(GROUP, json!({})).await;
    let browser = rig.browser(&format!("/#/provisions/{provision}")).await;

    // The dialog sees no loss in going from one machine to two. Before its request arrives, there are four.
    browser.click("Scale").await;
    browser.fill("Machines", "2").await;
    browser.evaluate(HOLD_THE_SCALING).await;
    browser.click("Scale").await;
    browser.confirms("Boolean(window.release)").await;
    let grow = json!({"provisionId": provision, "group": "web", "size": 4});
    rig.ann.succeeded(&rig.ann.post("/v1/scalings", grow).await.ok()).await;
    browser.evaluate("release()").await;
    browser.finds(&banner("Scaling failed")).await;
    assert!(!browser.text().await.contains("--allow"));
    let servers = rig.sandbox.list("server");
    assert_eq!(servers.len(), 4);

    browser.click("Scale again").await;
    browser.fill("Machines", "2").await;
    browser.click("Scale").await;
    browser.finds(&banner("Lost: 2 objects")).await;
    let shown = browser.evaluate("document.querySelector('dialog').innerText").await.to_string();
    browser.fill("Type shop to confirm", "shop").await;
    browser.click("Scale and lose data").await;
    let left =
        eventually("two machines go", async || Some(rig.sandbox.list("server")).filter(|left| left.len() == 2)).await;
    for server in servers {
        assert_eq!(shown.contains(&server.id), left.iter().all(|other| other.id != server.id), "{shown}");
    }
    browser.close().await;
}

#[tokio::test]
async fn losses_are_named_a_stale_review_leads_back_and_leftovers_can_be_deleted() {
    let rig = Rig::on(Runnel::start().await).await;
    let id_of = |name: &str| rig.sandbox.list("volume").into_iter().find(|volume| volume.name == name).unwrap().id;
    let provision = rig.provide(DISKS, json!({})).await;
    let (original, scratch) = (id_of("kept"), id_of("scratch"));
    let browser = rig.browser(&rig.review(&DISKS.replace("default: 2", "default: 1")).await).await;
    browser.finds(&card("Data loss", &original)).await;

    rig.provide(DISKS, json!({"size": 3})).await;
    let confirm = async || {
        browser.click("Apply").await;
        browser.finds(&format!("{}//code[.='{original}']", banner("Retained: 1 object"))).await;
        browser.fill("Type shop to confirm", "shop").await;
        browser.click("Apply").await;
    };
    confirm().await;
    browser.sees("The preview is stale").await;
    browser.click("Preview again").await;
    confirm().await;
    browser.finds(&card("Timeline", "Succeeded")).await;
    browser.finds(&state("Ready")).await;

    browser.click("Retained").await;
    browser.finds(&format!("//tr[td='shop']//code[.='{original}']")).await;
    browser.click("Delete record").await;
    browser.click("Delete").await;
    browser.sees("Nothing is retained").await;

    rig.sandbox.set_quota("gigabytes", 5).unwrap();
    browser.open(&rig.review(&DISKS.replace("default: 2", "default: 50")).await).await;
    browser.sees("Volume space on sky: 49 GiB more needed").await;
    apply(&browser).await;
    browser.finds(&format!("{}[contains(., 'quota')][not(contains(., '--'))]", banner("It failed"))).await;

    browser.open(&format!("/#/provisions/{provision}")).await;
    browser.click("Destroy").await;
    browser.finds(&format!("{}//code[.='{scratch}']", banner("Lost: 1 object"))).await;
    browser.finds(&banner("Retained: 1 object")).await;
    browser.fill("Type shop to confirm", "shop").await;
    browser.click("Destroy").await;
    browser.sees("This provision has been destroyed").await;
    assert_eq!(rig.sandbox.list("volume").len(), 2);

    let template = rig.ann.create("/v1/templates", json!({"name": "disks", "template": bundle(DISKS)})).await;
    rig.ann.create("/v1/plans", json!({"name": "spare", "templateId": template})).await;
    for label in ["Templates", "disks", "Delete", "Delete", "Show the plans"] {
        browser.click(label).await;
    }
    browser.click_at("//tr[td='spare'][td='disks']//button[.='Delete']").await;
    browser.click("Delete").await;
    browser.sees("Deleted this plan for spare").await;
    rig.ann.delete(&format!("/v1/templates/{template}")).await.ok();
    browser.close().await;
}
