//! Signing in, users, teams, tokens and the stored things; and the keyboard.

use serde_json::json;

use super::browser::{Browser, ENTER, ESCAPE, TAB};
use crate::harness::{Client, PASSWORD, Runnel};

#[tokio::test]
async fn accounts_and_stored_things_are_managed() {
    let runnel = Runnel::start().await;
    let browser = Browser::start(&runnel).await;
    browser.open("/#/users").await;
    browser.fill("Username", "admin").await;
    browser.press(&format!("{TAB}wrong{ENTER}")).await;
    browser.finds("//*[@role='alert']").await;
    browser.sign_in("admin").await;

    // By the keyboard alone: the focus starts at the content, enters a dialog, and comes back from it.
    browser.finds("//td[.='admin']").await;
    browser.press(&format!("{TAB}{ENTER}")).await;
    browser.finds("//dialog[@open]").await;
    browser.press(ESCAPE).await;
    browser.misses("//dialog").await;
    browser.press(ENTER).await;
    browser.finds("//dialog[@open]").await;
    browser.press(&format!("bob{TAB}{PASSWORD}{ENTER}")).await;
    browser.finds("//tr[td='bob'][td='Active']").await;

    browser.click("API tokens").await;
    browser.click("Create token").await;
    browser.fill("Name", "ci").await;
    browser.click("Create").await;
    browser.sees("shown only this once").await;
    let token = browser.evaluate("document.querySelector('.copyable code').textContent").await;
    let script = Client::new(&runnel.url).with_token(token.as_str().unwrap());
    assert_eq!(script.get("/v1/me").await.ok()["username"], "admin");
    browser.click("Delete").await;
    browser.click("Delete").await;
    browser.sees("No API tokens yet").await;

    browser.click("Teams").await;
    browser.click("Create team").await;
    browser.fill("Name", "ops").await;
    browser.click("Create").await;
    browser.click("Add member").await;
    browser.fill("Username", "bob").await;
    browser.click("Add").await;
    browser.finds("//tr[td='bob'][td='Viewer']").await;
    browser.choose("Workspace", "Team ops").await;

    browser.click("Key pairs").await;
    browser.click("Add key pair").await;
    browser.fill("Name", "door").await;
    browser.click("Add").await;
    browser.click("Private key").await;
    assert!(browser.downloaded("door").await.contains("OPENSSH PRIVATE KEY"));
    browser.click("Secret reads").await;
    browser.finds("//tr[td[contains(., 'door')]][td='admin']").await;
    for (page, noun, text) in [("Scripts", "Script", "echo '<b>hi</b>'"), ("Playbooks", "Playbook", "- hosts: all")] {
        browser.click(page).await;
        browser.click(&format!("Add {}", noun.to_lowercase())).await;
        browser.fill("Name", "hello").await;
        browser.fill(noun, text).await;
        browser.click("Add").await;
        browser.click("View").await;
        browser.sees(text).await;
        browser.click("Close").await;
    }
    assert!(runnel.admin.list("/v1/scripts").await.is_empty(), "the script is the team's");

    let background = async || browser.evaluate("getComputedStyle(document.body).backgroundColor").await;
    let first = background().await;
    browser.click("Switch theme").await;
    browser.reload().await;
    browser.finds("//td[.='hello']").await;
    assert_ne!(background().await, first);

    // A viewer sees the team's things, and no button that would be refused.
    let token = browser.evaluate("localStorage.getItem('runnel.token')").await;
    browser.click("Sign out").await;
    browser.sees("Sign in to Runnel").await;
    Client::new(&runnel.url).with_token(token.as_str().unwrap()).get("/v1/me").await.refused(401);
    browser.sign_in("bob").await;
    browser.choose("Workspace", "Team ops").await;
    browser.click("Key pairs").await;
    browser.finds("//td[.='door']").await;
    browser.misses("//button[.='Delete' or .='Private key' or .='Add key pair'] | //a[.='Users']").await;

    // A session that ends asks for the password, and then carries on at the same address.
    let bob = runnel.processes[0].log_in("bob", PASSWORD).await;
    bob.put("/v1/me/password", json!({"currentPassword": PASSWORD, "newPassword": "quite-another-one"})).await.ok();
    browser.open("/#/scripts").await;
    browser.sees("Your session has ended").await;
    browser.fill("Password", "quite-another-one").await;
    browser.click("Sign in").await;
    browser.finds("//td[.='hello']").await;

    browser.open(&format!("/#/provisions/{}", uuid::Uuid::nil())).await;
    browser.sees("Not found").await;
    browser.close().await;
}
