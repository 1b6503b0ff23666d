//! What is typed or uploaded reaches the server as it was meant, and is not lost on the way.

use sandbox::Verdict;
use serde_json::{Value, json};

use super::browser::ENTER;
use super::{Rig, apply, bundle, card, state};
use crate::harness::{Runnel, eventually, text};

const NETWORK: &str = "heat_template_version: 2018-08-31
parameters:
  label: {type: string, default: lan}
  secret: {type: string, hidden: true}
  size: {type: number, default: 1, constraints: [{range: {max: 5}}]}
resources:
  net: {type: OS::Neutron::Net, properties: {name: {get_param: label}}}
  disk: {type: OS::Cinder::Volume, properties: {size: {get_param: size}}}
outputs:
  secret: {value: {get_param: secret}}
";

/// Holds the page's next request that stores a template, until `release()` is called.
const HOLD_THE_SAVE: &str = "void (window.fetch = ((fetch) => async (url, request) => {
    if (url === 'v1/templates' && request.method === 'POST') await new Promise((go) => { window.release = go });
    return fetch(url, request);
})(window.fetch))";

#[tokio::test]
async fn a_dropped_folder_is_stored_whole_and_no_save_erases_an_edit() {
    let rig = Rig::on(Runnel::start().await).await;
    let folder = rig.runnel.database.path("stack");
    std::fs::create_dir_all(folder.join("scripts")).unwrap();
    let script = "\u{feff}echo hello\r\n";
    for (path, contents) in
        [("env.yaml", "parameters: {label: wan}"), ("net.yaml", NETWORK), ("scripts/run.ps1", script)]
    {
        std::fs::write(folder.join(path), contents).unwrap();
    }
    let browser = rig.browser("/#/templates/new").await;
    browser.fill("Name", " shop ").await;
    browser.drop_on(".editor", folder.to_str().unwrap()).await;
    browser.finds(&card("Check", "Valid")).await;

    // Typing goes on during the first save.
    browser.evaluate(HOLD_THE_SAVE).await;
    browser.click("Save").await;
    browser.confirms("Boolean(window.release)").await;
    let mine = format!("{NETWORK}# mine");
    browser.fill("The text of net.yaml", &mine).await;
    browser.evaluate("release()").await;
    browser.finds("//h1[.='shop']").await;
    browser.holds("The text of net.yaml", &mine).await;
    let path = format!("/v1/templates/{}", text(&rig.ann.list("/v1/templates").await[0], "id"));
    let source = async || rig.ann.get(&format!("{path}/source")).await.ok();
    let mut stored = source().await;
    assert_eq!((&stored["entry"], &stored["environments"]), (&json!("net.yaml"), &json!(["env.yaml"])));
    assert_eq!(stored["files"]["scripts/run.ps1"], script);

    // Someone else saves first.
    stored["files"]["net.yaml"] = format!("{NETWORK}# theirs").into();
    rig.ann.put(&path, json!({"name": "shop", "template": stored})).await.ok();
    browser.click("Save").await;
    browser.sees("This template has been changed since you began to edit it").await;
    assert_eq!(source().await, stored);
    browser.click("Overwrite theirs").await;
    browser.misses(&state("Unsaved")).await;
    assert_eq!(source().await["files"]["net.yaml"], mine);

    // A key file that cannot be read must not pass for no file, which would generate a key.
    browser.click("Key pairs").await;
    browser.click("Add key pair").await;
    browser.fill("Name", "door").await;
    browser.upload("Choose file", &rig.runnel.write("door.der", [0x30, 0x82, 0xff])).await;
    browser.finds("//dialog//*[@role='alert'][contains(., 'The file door.der is not UTF-8 text')]").await;
    browser.confirms("!document.querySelector('dialog form').checkValidity()").await;
    browser.click("Cancel").await;

    let files = json!({"files": {"site.yml": "- hosts: all", "empty.txt": ""}, "binaryFiles": {"logo.png": "/w=="}});
    rig.ann.create("/v1/playbooks", json!({"name": "site", "folder": files})).await;
    browser.click("Playbooks").await;
    browser.click("View").await;
    browser.finds("//dialog[.//h3='empty.txt'][.//h3='logo.png'][contains(., 'Not text: 1 byte')]").await;
    browser.click("Close").await;
    browser.click("Add playbook").await;
    browser.fill("Name", "nothing").await;
    browser.click("Add").await;
    browser.blames("Playbook").await;
    browser.close().await;
}

#[tokio::test]
async fn an_update_starts_from_the_present_values_and_keeps_what_is_typed() {
    let rig = Rig::on(Runnel::start().await).await;
    let provision = rig.provide(NETWORK, json!({"label": "first", "secret": "hush-hush"})).await;
    let secret =
        async || rig.ann.get(&format!("/v1/provisions/{provision}/outputs?reveal=true")).await.ok()["secret"].take();
    let edited = NETWORK.replace("parameters:", "parameters:\n  extra: {type: string, default: x}");
    rig.ann.create("/v1/templates", json!({"name": "edited", "template": bundle(&edited)})).await;
    let browser = rig.browser(&format!("/#/plans/new?provision={provision}")).await;
    browser.holds("label", "first").await;
    browser.misses("//label[.='extra']").await;

    browser.choose("Template", "edited").await;
    browser.fill("size", "9").await;
    browser.fill("label", &format!("second{ENTER}")).await;
    browser.blames("size").await;
    browser.reload().await;
    browser.holds("label", "second").await;
    browser.holds("extra", "").await;
    browser.fill("size", &format!("2.5{ENTER}")).await;
    browser.sees("takes a whole number, so its fraction is dropped").await;
    browser.sees("Updates the existing provision").await;
    apply(&browser).await;
    eventually("the network is renamed", async || (rig.sandbox.list("network")[0].name == "second").then_some(()))
        .await;
    browser.finds(&state("Ready")).await;
    browser.misses("//button[.='Cancel operation']").await;
    assert_eq!(secret().await, "hush-hush");

    browser.click("Update").await;
    browser.fill("secret", &format!("another-one{ENTER}")).await;
    browser.finds("//h1[.='Plan for shop']").await;
    browser.back().await;
    browser.holds("secret", "another-one").await;
    assert_eq!(browser.evaluate("JSON.stringify(sessionStorage).includes('another-one')").await, false);
    browser.click("Review plan").await;
    apply(&browser).await;
    eventually("the secret changes", async || (secret().await == "another-one").then_some(())).await;
    browser.finds(&state("Ready")).await;

    // A form that was left open does not lift a protection that was set meanwhile.
    let path = format!("/v1/provisions/{provision}");
    browser.click("Settings").await;
    browser.fill("Minutes between drift checks", "60").await;
    rig.ann.patch(&path, json!({"protected": true})).await.ok();
    browser.click("Save settings").await;
    browser.click("Discard my edits and load theirs").await;
    browser.confirms("document.querySelector('[name=guarded]').checked").await;
    assert_eq!(rig.ann.get(&path).await.ok()["driftSchedule"], Value::Null);

    for label in ["Clouds", "sky", "Settings"] {
        browser.click(label).await;
    }
    browser.fill("Name servers", "nowhere").await;
    browser.click("Save settings").await;
    browser.sees("“Name servers”: `nowhere` is not an address").await;
    browser.blames("Name servers").await;

    browser.click("Prices").await;
    browser.click("Import").await;
    browser.upload("Choose file", &rig.runnel.write("prices.yaml", "currency: EUR\nrates: {core: 0.25}\n")).await;
    browser.holds("Price list", "currency: EUR\nrates: {core: 0.25}\n").await;
    browser.click("Import").await;
    browser.holds("A core", "0.25").await;
    rig.sandbox.intercept(|_| Verdict::HangBefore);
    browser.reload().await;
    browser.holds("A core", "0.25").await;
    browser.close().await;
}

#[tokio::test]
async fn a_save_from_an_older_version_is_refused() {
    let Rig { ann, runnel: _runnel, sandbox: _sandbox } = Rig::on(Runnel::start().await).await;
    let cloud = ann.list("/v1/credentials").await.remove(0);
    let since = |object: &Value| format!("?unchangedSince={}", text(object, "updatedAt"));
    let site = format!("/v1/credentials/{}{}", text(&cloud, "id"), since(&cloud));
    ann.patch(&site, json!({"site": {"zone": "nova"}})).await.ok();
    assert_eq!(ann.patch(&site, json!({"site": {"zone": null}})).await.body["type"], "urn:runnel:stale-version");

    let prices = json!({"cloud": "sky", "prices": {"currency": "EUR", "rates": {"core": 1}}});
    let first = ann.post(&format!("/v1/price-lists{}", since(&cloud)), prices.clone()).await.ok();
    ann.post(&format!("/v1/price-lists{}", since(&cloud)), prices.clone()).await.refused(409);
    ann.post(&format!("/v1/price-lists{}", since(&first)), prices).await.ok();
}
