//! How the pages are served, and Swagger UI.

use super::browser::Browser;
use crate::harness::{Client, PASSWORD, Runnel};

#[tokio::test]
async fn the_policy_is_enforced_and_swagger_ui_signs_in_and_makes_a_call() {
    let runnel = Runnel::start().await;
    let nobody = Client::new(&runnel.url);
    let script = nobody.get("/assets/main.js").await;
    let holder = nobody.with_header("if-none-match", script.headers["etag"].to_str().unwrap());
    assert_eq!(holder.get("/assets/main.js").await.status, 304);
    assert_eq!(holder.get("/").await.status, 200);
    nobody.get("/assets/nothing.js").await.refused(404);

    let browser = Browser::start(&runnel).await;
    browser.open("/").await;
    browser.sees("Sign in to Runnel").await;
    let as_markup = "(() => { try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name } })()";
    assert_eq!(browser.evaluate(as_markup).await, "TypeError");
    // The browser reports that refusal as a fault.
    browser.faults().await;

    browser.open("/docs/").await;
    browser.finds("//select/option[@value='../openapi.json'][starts-with(., 'Runnel')]").await;
    let route = |path: &str| format!("//div[contains(@class, 'opblock ')][.//span[@data-path='{path}']]");
    let (tokens, me) = (route("/v1/tokens"), route("/v1/me"));
    let answer = "//table[contains(@class, 'live-responses-table')]//pre[contains(., '\"')]";
    browser.click_at(&format!("{tokens}//button")).await;
    browser.click_at(&format!("{tokens}//button[normalize-space()='Try it out']")).await;
    let login = format!(r#"{{"username": "admin", "password": "{PASSWORD}"}}"#);
    browser.fill_at(&format!("{tokens}//textarea"), &login).await;
    browser.click_at(&format!("{tokens}//button[.='Execute']")).await;
    browser.finds(&format!("{tokens}{answer}[contains(., 'expiresAt')]")).await;
    let token =
        browser.evaluate("JSON.parse(document.querySelector('.live-responses-table pre').innerText).token").await;

    browser.click("Authorize").await;
    browser.fill_at("//div[@class='modal-ux']//input", token.as_str().unwrap()).await;
    browser.click("Apply credentials").await;
    browser.click_at("//div[@class='modal-ux']//button[.='Close']").await;
    browser.click_at(&format!("{me}//button")).await;
    browser.click_at(&format!("{me}//button[normalize-space()='Try it out']")).await;
    browser.click_at(&format!("{me}//button[.='Execute']")).await;
    browser.finds(&format!("{me}{answer}[contains(., '\"username\": \"admin\"')]")).await;
    browser.close().await;
}
