//! The whole job by clicking alone, from an empty account to an empty cloud.

use sandbox::{Config, Sandbox};

use super::browser::Browser;
use super::{apply, card, node, state};
use crate::harness::Runnel;

const SCRIPT: &str = "cat /etc/motd; echo '<img src=x onerror=alert(1)>'; exit 3";

#[tokio::test]
async fn the_whole_job_is_done_by_clicking() {
    let sandbox = Sandbox::start(Config { guests: true, ..Config::default() }).unwrap();
    let runnel = Runnel::start().await;
    let browser = Browser::signed_in(&runnel, "admin", "/").await;

    browser.sees("Welcome to Runnel").await;
    browser.click("Add a cloud").await;
    browser.fill("Name", "sky").await;
    browser.upload("Choose file", &runnel.write("clouds.yaml", sandbox.clouds_yaml())).await;
    browser.click("Add cloud").await;
    browser.choose("Entry", "sandbox-demo").await;
    browser.click("Add cloud").await;
    browser.finds(&card("Quota use", "Cores")).await;
    browser.click("Prices").await;
    browser.fill("Currency", "EUR").await;
    browser.fill("A core", "0.5").await;
    browser.click("Save prices").await;
    browser.sees("Prices saved").await;

    browser.click("Overview").await;
    browser.click("Three machines").await;
    browser.finds(&card("Check", "Valid")).await;
    browser.click("Save and plan").await;
    browser.fill("Provision name", "trio").await;
    browser.fill("database_memory", "8 GB").await;
    browser.click("Review plan").await;
    browser.finds(&node("database", "create")).await;
    browser.finds("//tr[contains(td[1], 'database')][contains(., '8 GiB')]/td[last()][.='2']").await;
    assert!(sandbox.inventory().is_empty());
    apply(&browser).await;
    browser.finds(&state("Ready")).await;
    browser.finds(&node("database", "ready")).await;
    browser.finds(&card("Timeline", "created")).await;
    assert_eq!(sandbox.list("server").len(), 3);

    browser.click("Machines and outputs").await;
    browser.click_at("//tr[td='web']//button[.='SSH']").await;
    browser.sees("runnel ssh trio web").await;
    browser.click("Close").await;
    let outputs = runnel.admin.list("/v1/provisions").await.remove(0)["keyValue"].take();
    browser.finds(&card("Outputs", outputs["database_address"].as_str().unwrap())).await;

    browser.click("Deploy").await;
    browser.choose("From", "Example: Three machines").await;
    browser.click("Deploy").await;
    browser.click("Say at login which machine this is on worker: changed").await;
    browser.sees("ansible.builtin.copy").await;
    browser.click("Close").await;
    browser.finds(&state("Succeeded")).await;

    browser.click("trio").await;
    browser.click("Deploy").await;
    browser.choose("What to deploy", "A script").await;
    browser.fill("Script", SCRIPT).await;
    browser.click("Deploy").await;
    browser.click("script on web: failed").await;
    browser.sees("This is web of trio").await;
    browser.finds("//dialog//pre[contains(., '<img src=x onerror=alert(1)>')]").await;
    browser.click("Close").await;
    browser.finds(&state("Failed")).await;

    browser.click("Overview").await;
    browser.finds("//tr[td='trio'][td='Software failed'][td='3 EUR']").await;
    browser.click("trio").await;
    browser.click("History").await;
    browser.finds(&card("Revisions", "Succeeded")).await;
    browser.click("Destroy").await;
    browser.finds("//dialog//button[@type='submit'][@disabled]").await;
    browser.fill("Type trio to confirm", "trio").await;
    browser.click("Destroy").await;
    browser.sees("This provision has been destroyed").await;
    assert!(sandbox.inventory().is_empty());
    browser.close().await;
}
