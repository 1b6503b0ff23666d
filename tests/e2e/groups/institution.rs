//! A browser signs in through npm's `oidc-provider`. `make test-sign-in` runs this.

use std::path::PathBuf;
use std::process::Stdio;

use serde_json::json;
use tokio::process::{Child, Command};

use super::{Class, offering, ssh};
use crate::dashboard::browser::Browser;
use crate::harness::{Runnel, eventually, repository, text};

async fn start_provider(issuer: &str, runnel: &Runnel) -> Child {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("institution");
    std::fs::create_dir_all(&folder).unwrap();
    if !folder.join("node_modules/oidc-provider").exists() {
        let install = "install --silent --ignore-scripts --no-audit --no-fund --prefix . oidc-provider@8.8.1";
        assert!(Command::new("npm").args(install.split(' ')).current_dir(&folder).status().await.unwrap().success());
    }
    std::fs::copy(repository("tests/e2e/groups/institution.mjs"), folder.join("institution.mjs")).unwrap();
    let mut node = Command::new("node");
    node.args(["institution.mjs", issuer, &runnel.url]).current_dir(folder).stdout(Stdio::null()).kill_on_drop(true);
    let mut child = node.spawn().unwrap();
    eventually("the provider listens", async || {
        assert!(child.try_wait().unwrap().is_none(), "the provider has ended");
        tokio::net::TcpStream::connect(issuer.trim_start_matches("http://")).await.ok()
    })
    .await;
    child
}

async fn sign_in(browser: &Browser, fault: &str) {
    browser.click("Continue with the university").await;
    browser.fill("Campus name", "ada").await;
    if !fault.is_empty() {
        browser.fill("Fault", fault).await;
    }
    browser.click("Enter").await;
}

#[tokio::test]
#[ignore = "needs npm"]
async fn a_new_person_follows_an_invitation_signs_in_and_launches() {
    let [a, b, c, ..] = uuid::Uuid::new_v4().into_bytes();
    let issuer = format!("http://127.{}.{b}.{c}:13000", a.clamp(1, 254));
    let runnel = Runnel::start_with(&[
        ("RUNNEL_OIDC_ISSUER", &issuer),
        ("RUNNEL_OIDC_CLIENT_ID", "runnel"),
        ("RUNNEL_OIDC_CLIENT_SECRET", "a secret/with:signs"),
        ("RUNNEL_OIDC_NAME", "the university"),
        // The provider gives this claim only at its userinfo endpoint.
        ("RUNNEL_OIDC_REQUIRE", "groups=students"),
    ])
    .await;
    let class = Class::on(runnel).await;
    let mut provider = start_provider(&issuer, &class.runnel).await;
    class.teacher.create("/v1/offerings", offering(json!({}))).await;
    let browser = Browser::start(&class.runnel).await;
    browser.open("/").await;
    sign_in(&browser, "").await;
    browser.sees("ask your team for an invitation").await;

    let link = text(&class.teacher.post("/v1/invitations", json!({})).await.ok(), "url");
    browser.open(link.strip_prefix(&class.runnel.url).unwrap()).await;
    browser.sees("You are invited to the team course, as launcher").await;
    sign_in(&browser, "").await;
    browser.click("Launch").await;
    browser.fill("Your public SSH key", class.key.trim()).await;
    browser.click("Launch").await;
    browser.sees("How to reach it").await;
    let shown = browser.evaluate("document.querySelector('.copyable code').textContent").await;
    assert_eq!(ssh(&class.runnel, &json!({"machines": [{"ssh": shown}]}), "key", "echo in").await.unwrap(), "in\n");
    assert_eq!(browser.evaluate("location.search").await, "");
    browser.click("Sign out").await;

    for (fault, refusal) in [
        ("iss", "is from another issuer"),
        ("aud", "is for another audience"),
        ("nonce", "has the nonce of another sign-in"),
        ("state", "state is wrong"),
        ("replayed", "refused the code, which has expired or been used"),
        ("denied", "did not sign you in (access_denied)"),
        ("expired", "refused the code, which has expired or been used"),
    ] {
        sign_in(&browser, fault).await;
        browser.sees(refusal).await;
    }
    provider.kill().await.unwrap();
    browser.click("Continue with the university").await;
    browser.sees("The identity provider cannot be reached").await;

    // It comes back with another signing key.
    let _provider = start_provider(&issuer, &class.runnel).await;
    sign_in(&browser, "").await;
    browser.sees("You have your share").await;
    browser.close().await;
}
