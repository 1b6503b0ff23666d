//! The page follows changes of team, role, password and server, with no reload.

use serde_json::json;

use super::browser::Browser;
use super::{GROUP, Rig, banner, bundle, card};
use crate::harness::{PASSWORD, Runnel};

#[tokio::test]
async fn the_page_follows_teams_roles_passwords_and_restarts() {
    let mut rig = Rig::on(Runnel::start().await).await;
    let team = rig.ann.create("/v1/teams", json!({"name": "ops"})).await;
    let admin = format!("/v1/teams/{team}/members/admin");
    rig.ann.create("/v1/templates", json!({"name": "mine", "template": bundle(GROUP)})).await;
    let browser = Browser::start(&rig.runnel).await;
    browser.open("/#/users").await;
    browser.sign_in("admin ").await;

    browser.click("Add user").await;
    browser.fill("Username", "Ann").await;
    browser.fill("Password", PASSWORD).await;
    browser.click("Add").await;
    browser.sees("The user name ann is taken").await;
    browser.blames("Username").await;
    browser.click("Cancel").await;
    rig.ann.post("/v1/teams", json!({"name": "Ops"})).await.refused(409);

    browser.choose("Workspace", "Everyone (read only)").await;
    browser.click("Templates").await;
    browser.finds("//tr[td='mine'][td[@data-title='Owner']='ann']").await;

    rig.ann.put(&admin, json!({"role": "operator"})).await.ok();
    browser.choose("Workspace", "Team ops").await;
    browser.click("Teams").await;
    browser.click("Add member").await;
    browser.fill("Username", "ann").await;
    browser.click("Add").await;
    browser.sees("ann is in this team already, as operator").await;
    browser.click("Cancel").await;

    browser.open("/#/clouds/new").await;
    browser.finds("//form").await;
    rig.ann.put(&admin, json!({"role": "viewer"})).await.ok();
    browser.sees("You can only read this workspace").await;
    browser.click("Teams").await;
    browser.click("Leave team").await;
    browser.click("Leave").await;
    browser.misses("//option[.='Team ops']").await;

    browser.click("API tokens").await;
    browser.click("Create token").await;
    browser.fill("Name", "ci").await;
    browser.click("Create").await;
    browser.finds("//div[contains(., 'shown only this once')]/following-sibling::section//table").await;

    let first = browser.open_tab("/#/account").await;
    browser.fill("Current password", PASSWORD).await;
    browser.fill("New password", "quite-another-one").await;
    browser.fill("New password again", "quite-another-one").await;
    browser.click("Change password").await;
    browser.sees("Your password is changed").await;
    browser.switch_to(&first).await;
    browser.open("/#/templates/new").await;
    browser.fill("The text of template.yaml", "heat_template_version: 1").await;
    browser.finds(&card("Check", "error")).await;

    rig.runnel.processes[0].kill();
    browser.fill("The text of template.yaml", "heat_template_version: 2018-08-31").await;
    browser.finds(&banner("Reconnecting")).await;
    rig.runnel.processes[0].start().await;
    browser.finds(&card("Check", "Valid")).await;
    browser.misses(&banner("Reconnecting")).await;
    browser.close().await;
}
