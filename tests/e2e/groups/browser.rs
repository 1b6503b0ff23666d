//! Offerings, launches, invitations and tokens in the dashboard.

use serde_json::json;

use super::sign_in::with_code;
use super::{Class, LICENCE, TEMPLATE, gone, offering, path};
use crate::dashboard::browser::Browser;
use crate::harness::{Cli, Runnel};

const FITS: &str = "document.documentElement.scrollWidth <= innerWidth";

#[tokio::test]
async fn a_teacher_offers_and_invites_and_a_student_launches_on_a_phone() {
    let class = Class::start().await;
    class.runnel.user("ada").await;
    let template = json!({"entry": "box.yaml", "files": {"box.yaml": TEMPLATE}});
    class.teacher.create("/v1/templates", json!({"name": "box", "template": template})).await;
    class.teacher.create("/v1/scripts", json!({"name": "hello", "contents": "true"})).await;
    let browser = Browser::signed_in(&class.runnel, "teacher", "/").await;
    browser.choose("Workspace", "Team course").await;
    browser.click("Catalog").await;
    browser.click("New offering").await;
    for (label, value) in [
        ("Name", "box"),
        ("licence", LICENCE),
        ("Choices for count", "1..many"),
        ("Sensitive outputs that launchers may read", "token"),
        ("Longest lifetime in hours", "200"),
    ] {
        browser.fill(label, value).await;
    }
    browser.click("The script hello").await;
    browser.click("Publish").await;
    browser.blames("Choices for count").await;
    browser.fill("Choices for count", "1..2").await;
    browser.click("Publish").await;
    browser.sees("Nobody has launched it yet").await;
    browser.click("Teams").await;
    browser.click("Invite").await;
    browser.click("Make link").await;
    browser.sees("shown only this once").await;
    let link = browser.evaluate("document.querySelector('.copyable code').textContent").await;
    browser.click("Sign out").await;
    browser.sees("Sign in to Runnel").await;

    browser.open(link.as_str().unwrap().strip_prefix(&class.runnel.url).unwrap()).await;
    browser.sees("You are invited to the team course").await;
    browser.sign_in("ada").await;
    browser.resize(375, 740).await;
    browser.click("Join team").await;
    browser.sees("EUR an hour").await;
    browser.confirms(FITS).await;
    browser.click("Launch").await;
    browser.fill("Your public SSH key", "-----BEGIN OPENSSH PRIVATE KEY-----").await;
    browser.click("Launch").await;
    browser.sees("is a private key").await;
    browser.fill("Your public SSH key", class.key.trim()).await;
    browser.click("Launch").await;
    browser.click("Show secrets").await;
    browser.sees("for-the-launcher").await;
    browser.confirms(FITS).await;
    let page = browser.text().await;
    assert!(page.contains("ssh ") && !page.contains(LICENCE) && !page.contains("campus"), "{page}");
    browser.click("Extend").await;
    browser.misses("//button[.='Extend']").await;
    browser.click("Stop").await;
    browser.click("Start").await;
    browser.click("Update").await;
    browser.fill("count", "2").await;
    browser.click("Update").await;
    browser.finds("//td[.='box-2']").await;
    browser.resize(1280, 900).await;
    browser.misses("//select[@aria-label='Workspace']").await;
    browser.click("Sign out").await;

    browser.sees("Sign in to Runnel").await;
    browser.sign_in("teacher").await;
    browser.click("Catalog").await;
    browser.click("Manage").await;
    browser.click("New version").await;
    browser.holds("Choices for count", "1..2").await;
    browser.fill("licence", LICENCE).await;
    browser.click("Publish").await;
    browser.finds("//tr[td='ada'][td='1 (outdated)']").await;
    browser.click("Destroy all").await;
    browser.fill("Type box to confirm", "box").await;
    browser.click("Destroy").await;
    browser.sees("Nobody has launched it yet").await;
    assert!(class.sandbox.inventory().is_empty());
    browser.close().await;
}

#[tokio::test]
async fn a_new_version_and_destroy_all_cover_only_what_the_teacher_saw() {
    let class = Class::start().await;
    let template = json!({"entry": "box.yaml", "files": {"box.yaml": TEMPLATE}});
    class.teacher.create("/v1/templates", json!({"name": "another", "template": template})).await;
    let id = class.teacher.create("/v1/offerings", offering(json!({}))).await;
    let (ada, bob) = (class.member("ada", "launcher").await, class.member("bob", "launcher").await);
    let seen = class.launch(&ada, &id).await;
    let browser = Browser::signed_in(&class.runnel, "teacher", &format!("/#/offerings/{id}")).await;
    browser.click("Destroy all").await;
    browser.sees("the machines of ada,").await;
    let unseen = class.launch(&bob, &id).await;
    browser.fill("Type box to confirm", "box").await;
    browser.click("Destroy").await;
    gone(&ada, &seen).await;
    assert_eq!(bob.get(&path(&unseen)).await.ok()["state"], "ready");

    browser.click("New version").await;
    browser.holds("Template", "").await;
    browser.choose("Template", "another").await;
    browser.fill("licence", LICENCE).await;
    let stored = format!("/v1/offerings/{id}");
    class.teacher.patch(&stored, json!({"description": "A colleague's words."})).await.ok();
    browser.reload().await;
    browser.fill("licence", LICENCE).await;
    browser.click("Publish").await;
    browser.click("Discard my edits and load theirs").await;
    browser.holds("Description", "A colleague's words.").await;
    assert_eq!(class.teacher.get(&stored).await.ok()["version"], 1);
    browser.close().await;
}

#[tokio::test]
async fn an_offering_whose_machines_have_no_price_is_not_called_free() {
    let class = Class::start().await;
    let prices = json!({"currency": "EUR", "flavors": {"m1.xlarge": {"price": 1}}});
    class.teacher.post("/v1/price-lists", json!({"cloud": "campus", "prices": prices})).await.ok();
    let files = json!({"box.yaml": TEMPLATE.replace("properties: {image:", "properties: {flavor: m1.small, image:")});
    class.teacher.create("/v1/offerings", offering(json!({"template": {"entry": "box.yaml", "files": files}}))).await;
    class.member("ada", "launcher").await;
    let browser = Browser::signed_in(&class.runnel, "ada", "/").await;
    browser.sees("Not priced").await;
    browser.close().await;
}

#[tokio::test]
async fn a_narrow_token_is_made_and_a_command_line_is_let_in() {
    let runnel = Runnel::start().await;
    runnel.admin.create("/v1/teams", json!({"name": "web"})).await;
    let browser = Browser::signed_in(&runnel, "admin", "/#/tokens").await;
    browser.click("Create token").await;
    browser.fill("Name", "ci").await;
    browser.choose("Access", "Plan only: it also checks for drift, and changes no cloud").await;
    browser.fill("Only this provision", "shop").await;
    browser.choose("Whose provision", "Team web").await;
    browser.click("Create").await;
    browser.finds("//tr[td='Plan only'][td='shop of team web']").await;

    let approve = async |code: &str| {
        browser.open("/#/device").await;
        browser.fill("Code", "BBBB").await;
        browser.click("Log it in").await;
        browser.sees("no such code").await;
        browser.fill("Code", code).await;
        browser.click("Log it in").await;
        browser.sees("It is logged in").await;
    };
    assert!(
        with_code(&Cli::new(runnel.database.path("")), &["login", &runnel.url, "--device"], approve)
            .await
            .contains("as admin")
    );
    browser.close().await;
}
